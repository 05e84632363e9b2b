"""Writing the release of a corpus that was filtered from bitext, or aligned from documents."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from builder.readers.source_record import SourceRecord
from builder.release.bitext_corpus import BitextCorpus
from builder.release.card.bitext import render_bitext_card
from builder.release.directory import OutputDirectory
from builder.release.manifest import BitextManifest, ConfigRecord, SentenceCounts, ThresholdYield
from builder.release.metadata import create_dataset_infos
from builder.release.pair_table import (
    PAIR_TABLE_SCHEMA,
    SCORE_COLUMNS,
    TEXT_COLUMNS,
    rename_columns,
    to_pair_table,
)
from builder.release.parquet import (
    count_rows,
    read_parquet,
    split_into_row_groups,
    write_parquet,
)
from builder.release.percentiles import compute_percentiles
from builder.release.render import render_template, write_text
from builder.release.schema import (
    CHECKS_FILE,
    EXCLUDED_FILE,
    LICENSE_FILE,
    REJECTED_FILE,
    REVIEWS_FILE,
    SCORE_DESCRIPTIONS,
    SHARD_PATTERN,
    Column,
    Config,
    create_training_config,
)
from builder.release.write.finish import finalize_release
from builder.release.write.summary import format_split_sizes, get_split_sizes
from builder.release.write.training import write_shards, write_training_config
from builder.support.errors import BuilderError

ScoreArray = NDArray[np.float32]

# The columns of checks.parquet, which has one row for each row of `default`.
_CHECK_COLUMNS = ("id", "document", *SCORE_COLUMNS, "split", "review")
# The columns of rejected.parquet that follow those of `default`.
_REJECTED_COLUMNS = ("rule", "cause", "id", "document", "review")
# The common ones among the Hub's licence identifiers.
_HUB_LICENCE = re.compile(
    r"cc-by(-nc)?(-sa|-nd)?-4\.0|cc-by(-sa)?-3\.0|cc0-1\.0|odc-by|odbl|mit|apache-2\.0|unlicense"
)


@dataclass(frozen=True)
class BitextResult:
    folder: Path
    read: int
    kept: int
    # Pair counts by rule.
    dropped: dict[str, int]
    # By score column. Only from `filter`.
    threshold_yields: dict[str, list[ThresholdYield]]
    # By language code. Only from `align`.
    sentences: dict[str, SentenceCounts]
    # Row counts of `training`, by split.
    splits: dict[str, int]
    # Sentences that describe the effects of merged releases, reviews or excluded test sets.
    notes: list[str]

    def __str__(self) -> str:
        lines = _format_threshold_yields(self.threshold_yields)
        if self.sentences:
            counts = [f"{code} {side.unaligned:,} of {side.total:,}" for code, side in self.sentences.items()]
            lines.append(f"Unaligned sentences, which found no partner: {', '.join(counts)}.")
        lines += self.notes
        lines.append(format_split_sizes(self.splits))
        kept = f"Kept {self.kept:,} of {self.read:,} pairs in {self.folder}."
        lines.append(_format_dropped(self.dropped) + kept)
        return "\n".join(lines)


def write_bitext_release(output: Path | OutputDirectory, corpus: BitextCorpus) -> BitextResult:
    """Write `corpus` to `output`. A plain path replaces whatever release it holds."""
    if isinstance(output, Path):
        output = OutputDirectory(output, replace=True)
    row_count = sum(count_rows([shard]) if isinstance(shard, Path) else len(shard) for shard in corpus.shards)
    if not row_count:
        raise _create_no_pairs_error(corpus)
    scores = _read_scores(corpus)
    has_cometkiwi = "cometkiwi" in corpus.thresholds or len(scores["cometkiwi"]) > 0
    default = _create_config(corpus)
    training = create_training_config((corpus.source, corpus.target), has_cometkiwi)
    # A source needs its credit if any file of the release holds its text.
    used_sources = [source for source in corpus.sources if corpus.rejected_shards or source.row_count]
    licence, licence_fields = _choose_licence(used_sources)
    is_sample = any(source.sample for source in used_sources)
    hub_fields = {
        "pretty_name": f"{corpus.source.name}–{corpus.target.name} parallel corpus",
        **licence_fields,
        "tags": ["parallel-corpus", "synthetic"] if is_sample else ["parallel-corpus"],
    }
    with output.stage_release() as directory:
        records = _write_configs(directory, corpus, default, training, row_count)
        _write_other_data_files(directory, corpus, default)
        manifest = _create_manifest(corpus, records, scores, licence)
        manifest.sample = is_sample
        write_text(directory / LICENSE_FILE, render_template("licences.md", sources=used_sources))
        configs = [default, training]
        render_card = partial(render_bitext_card, directory, corpus, configs, manifest)
        finalize_release(
            directory, configs, manifest, create_dataset_infos(configs, licence), render_card, hub_fields
        )
    excluded_count = corpus.excluded.pairs if corpus.excluded else 0
    return BitextResult(
        folder=output.path,
        read=row_count + sum(corpus.dropped.values()) + excluded_count,
        kept=row_count,
        dropped=manifest.dropped,
        threshold_yields=manifest.threshold_yields,
        sentences=manifest.sentences,
        splits=get_split_sizes(manifest),
        notes=render_template("bitext-notes.txt", corpus=corpus).splitlines(),
    )


def _create_no_pairs_error(corpus: BitextCorpus) -> BuilderError:
    excluded = f"Excluded as test sentences: {corpus.excluded.pairs:,}. " if corpus.excluded else ""
    message = (
        f"No pair passed the filters, so no release was written. {_format_dropped(corpus.dropped)}{excluded}"
        "Check that the files hold the two languages, or lower the thresholds."
    )
    return BuilderError("\n".join([message, *_format_threshold_yields(corpus.threshold_yields)]))


def _format_dropped(counts: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{rule} {count:,}" for rule, count in counts.items() if count)
    return f"Dropped: {reasons}. " if reasons else ""


def _format_threshold_yields(yields_by_score: Mapping[str, list[ThresholdYield]]) -> list[str]:
    lines = []
    for score, yields in yields_by_score.items():
        cells = [f"{row.threshold:g}: {'≤' if row.is_upper_bound else ''}{row.pairs:,}" for row in yields]
        lines.append(f"Pairs kept with --min {score}=VALUE, by threshold: {'; '.join(cells)}.")
    return lines


def _create_config(corpus: BitextCorpus) -> Config:
    columns = [
        Column(f"{language.code}_text", "string", f"The {language.name} sentence.")
        for language in (corpus.source, corpus.target)
    ]
    origin = "document" if corpus.aligned else "corpus"
    columns.append(Column("source", "string", f"The {origin} that the pair came from."))
    for name, description in SCORE_DESCRIPTIONS.items():
        if name in corpus.thresholds:
            columns.append(Column(name, "float32", description))
    return Config("default", "The pairs that pass every filter.", tuple(columns), default=True)


def _choose_licence(sources: Sequence[SourceRecord]) -> tuple[str, dict[str, str]]:
    """Return the release's licence in words, and as fields of the card's front matter."""
    licences = {source.licence for source in sources}
    common_licence = licences.pop() if len(licences) == 1 else None
    if common_licence:
        hub_id = "-".join(common_licence.lower().split())
        if _HUB_LICENCE.fullmatch(hub_id):
            return common_licence, {"license": hub_id}
    fields = {"license": "other", "license_name": "as-stated-for-each-source", "license_link": LICENSE_FILE}
    return common_licence or "Each source keeps its own licence.", fields


def _create_manifest(
    corpus: BitextCorpus, records: dict[str, ConfigRecord], scores: Mapping[str, ScoreArray], licence: str
) -> BitextManifest:
    return BitextManifest(
        name=corpus.name,
        license=licence,
        languages=(corpus.source, corpus.target),
        default_config=next(iter(records)),
        configs=records,
        command=corpus.command,
        excluded=corpus.excluded,
        reviews=corpus.reviews,
        test_size=corpus.test_size,
        sources=list(corpus.sources),
        merged_sources=list(corpus.merged_sources),
        source_audits=dict(corpus.source_audits),
        dropped=dict(corpus.dropped),
        thresholds={name: float(value) for name, value in corpus.thresholds.items() if value is not None},
        threshold_yields=dict(corpus.threshold_yields),
        sentences=dict(corpus.sentences),
        document_pairs=list(corpus.document_pairs),
        score_percentiles={
            name: compute_percentiles(scores[name]) for name in corpus.thresholds if len(scores[name])
        },
        models={name: dict(signature) for name, signature in corpus.encoders.items()},
        settings=dict(corpus.settings),
    )


def _read_scores(corpus: BitextCorpus) -> dict[str, ScoreArray]:
    """Return the values of each score column that are not null."""
    parts: dict[str, list[ScoreArray]] = {name: [] for name in SCORE_COLUMNS}
    for table in _read_shards(corpus.shards, corpus.codes):
        for name in SCORE_COLUMNS:
            parts[name].append(table[name].drop_null().to_numpy())
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}


def _write_configs(
    directory: Path, corpus: BitextCorpus, default: Config, training: Config, row_count: int
) -> dict[str, ConfigRecord]:
    read_pairs = partial(_read_shards, corpus.shards, corpus.codes)
    record = ConfigRecord.create(SHARD_PATTERN, default.column_names)
    tables = (_apply_text_column_names(table, default) for table in read_pairs())
    record.shards = write_shards(directory, SHARD_PATTERN, default, tables, row_count)
    record.rows = row_count
    return {default.name: record, training.name: write_training_config(directory, training, read_pairs)}


def _write_other_data_files(directory: Path, corpus: BitextCorpus, default: Config) -> None:
    checks_schema = pa.schema(map(PAIR_TABLE_SCHEMA.field, _CHECK_COLUMNS))
    pairs = _read_shards(corpus.shards, corpus.codes)
    write_parquet(directory / CHECKS_FILE, checks_schema, split_into_row_groups(pairs))
    if corpus.rejected_shards:
        schema = pa.schema([*default.schema, *map(PAIR_TABLE_SCHEMA.field, _REJECTED_COLUMNS)])
        rejected = _read_shards(corpus.rejected_shards, corpus.codes)
        renamed = (_apply_text_column_names(table, default) for table in rejected)
        write_parquet(directory / REJECTED_FILE, schema, split_into_row_groups(renamed))
    for name, table in ((REVIEWS_FILE, corpus.reviews_table), (EXCLUDED_FILE, corpus.exclusion_table)):
        if table:
            write_parquet(directory / name, table.schema, split_into_row_groups([table]))


def _apply_text_column_names(pairs: pa.Table, default: Config) -> pa.Table:
    return rename_columns(pairs, dict(zip(TEXT_COLUMNS, default.column_names[:2], strict=True)))


def _read_shards(shards: Sequence[Path | pa.Table], codes: tuple[str, str]) -> Iterator[pa.Table]:
    for shard in shards:
        for table in read_parquet([shard]) if isinstance(shard, Path) else [shard]:
            yield to_pair_table(table, codes)
