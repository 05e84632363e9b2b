"""The card of a release from `align` or `filter`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from builder.release import schema
from builder.release.bitext_corpus import BitextCorpus
from builder.release.card.contents import summarize_contents
from builder.release.card.terms import append_terms
from builder.release.manifest import BitextManifest
from builder.release.pair_table import TEXT_COLUMNS, rename_columns, to_pair_table
from builder.release.parquet import read_parquet
from builder.release.render import render_template
from builder.release.thresholds import ThresholdTable, build_threshold_table, find_audited_pairs

# The corpora of OPUS that were mined from web crawls.
_WEB_MINED_CORPUS = re.compile(r"(Multi)?(NLLB|CCMatrix|CCAligned|HPLT|ParaCrawl|MaCoCu|XLEnt)\b")


def render_bitext_card(
    directory: Path, corpus: BitextCorpus, configs: Sequence[schema.Config], manifest: BitextManifest
) -> str:
    """`directory` holds the data files, and `manifest` has their content version."""
    default, training = configs
    stages = corpus.sources[0].counts
    # Only a corpus from OPUS has a version and no list of revisions.
    opus_names = [
        source.name for source in corpus.sources if source.version and not source.notice and source.row_count
    ]
    card = render_template(
        "bitext-card.md",
        corpus=corpus,
        manifest=manifest,
        schema=schema,
        default=default,
        training=training,
        totals={stage: sum(source.counts[stage] for source in corpus.sources) for stage in stages},
        contents=summarize_contents(
            _read_training_pairs(directory, training, manifest), manifest.default.rows
        ),
        thresholds=_build_faithfulness_table(directory, corpus),
        opus_names=opus_names,
        web_mined_names=list(filter(_WEB_MINED_CORPUS.match, opus_names)),
    )
    return append_terms(card)


def _read_training_pairs(
    directory: Path, training: schema.Config, manifest: BitextManifest
) -> Iterator[pa.Table]:
    new_names = dict(zip(training.column_names[1:3], TEXT_COLUMNS, strict=True))
    records = manifest.configs[training.name].splits
    for split, name in schema.TRAINING_SPLIT_NAMES.items():
        file_names = records[name].files if name in records else []
        for table in read_parquet(directory / file_name for file_name in file_names):
            table = table.append_column("split", pa.repeat(split, len(table)))
            yield to_pair_table(rename_columns(table, new_names))


def _build_faithfulness_table(directory: Path, corpus: BitextCorpus) -> ThresholdTable | None:
    """Return None if no pair has a faithfulness."""
    [scores] = pq.read_table(directory / schema.CHECKS_FILE, columns=["faithfulness"]).columns
    if scores.null_count == len(scores):
        return None
    audited = None
    if corpus.reviews_table:
        is_reviewed = pc.field("id").isin(corpus.reviews_table["id"].unique())
        paths = [directory / schema.CHECKS_FILE, directory / schema.REJECTED_FILE]
        reviewed = [
            pq.read_table(path, columns=["id", "faithfulness"], filters=is_reviewed)
            for path in paths
            if path.exists() and "faithfulness" in pq.read_schema(path).names
        ]
        audited = find_audited_pairs(corpus.reviews, corpus.reviews_table, pa.concat_tables(reviewed))
    return build_threshold_table(scores.to_numpy(), audited)
