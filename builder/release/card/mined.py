"""The card of a release from `build`."""

from builder.release import schema
from builder.release.card.contents import summarize_contents
from builder.release.card.terms import append_terms
from builder.release.corpus import MinedCorpus
from builder.release.manifest import MinedManifest
from builder.release.pair_table import convert_mined_pairs
from builder.release.parquet import split_into_row_groups
from builder.release.percentiles import compute_percentiles
from builder.release.render import render_template
from builder.release.stages import StageTables
from builder.release.thresholds import build_mined_threshold_table


def render_mined_card(
    corpus: MinedCorpus, stages: StageTables, manifest: MinedManifest, citation: str
) -> str:
    pairs = convert_mined_pairs(stages.filtered, corpus.name)
    card = render_template(
        "mined-card.md",
        corpus=corpus,
        stages=stages,
        manifest=manifest,
        schema=schema,
        citation=citation,
        training=schema.create_training_config(corpus.languages),
        contents=summarize_contents(split_into_row_groups([pairs]), len(pairs)),
        thresholds=build_mined_threshold_table(corpus, stages),
        faithfulness_percentiles=compute_percentiles(stages.cleaned["faithfulness"].to_numpy()),
    )
    return append_terms(card)
