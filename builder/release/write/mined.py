"""Writing the release of a corpus mined from Wikipedia."""

from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from builder.release import schema
from builder.release.card.mined import render_mined_card
from builder.release.corpus import PAIR_SCHEMA, MinedCorpus
from builder.release.directory import OutputDirectory
from builder.release.grouping.template_clusters import (
    MIN_LARGE_CLUSTER_SIZE,
    ClusterSummary,
    summarize_clusters,
)
from builder.release.manifest import MinedManifest, TemplateClusterRecord, record_files
from builder.release.metadata import (
    create_dataset_infos,
    create_mined_manifest,
    list_mined_configs,
    render_citation,
    render_loading_script,
)
from builder.release.pair_table import convert_mined_pairs
from builder.release.parquet import rename_side_columns, split_into_row_groups, write_parquet
from builder.release.percentiles import compute_percentiles
from builder.release.render import write_text
from builder.release.report.page import render_report
from builder.release.stages import StageTables, build_stage_tables
from builder.release.write.finish import compute_content_version, finalize_release
from builder.release.write.summary import BuildResult, create_build_result
from builder.release.write.training import write_training_config
from builder.support.errors import BuilderError
from builder.support.workers import SERIAL_POOL, WorkerPool


def write_mined_release(
    output: Path | OutputDirectory, corpus: MinedCorpus, workers: WorkerPool = SERIAL_POOL
) -> BuildResult:
    """Write `corpus` to `output`. A plain path replaces whatever release it holds."""
    if isinstance(output, Path):
        output = OutputDirectory(output, replace=True)
    configs = list_mined_configs(corpus)
    stages = build_stage_tables(corpus, workers)
    _require_pairs(stages)
    clusters = summarize_clusters(stages.cleaned, workers)
    manifest = _create_manifest(corpus, stages, clusters)
    tags = ["wikipedia", "parallel-corpus"]
    if corpus.sample:
        tags.append("synthetic")
    hub_fields = {"pretty_name": corpus.title, "license": "cc-by-sa-4.0", "tags": tags}
    with output.stage_release() as directory:
        _write_data_files(directory, corpus, stages)
        pairs = convert_mined_pairs(stages.filtered, corpus.name)
        manifest.configs[schema.TRAINING_CONFIG] = write_training_config(
            directory, configs[-1], lambda: [pairs]
        )
        version = compute_content_version(record_files(directory, {}), corpus.dump_date)
        citation = render_citation(corpus, version)
        write_text(directory / schema.LOADING_SCRIPT_FILE, render_loading_script(corpus))
        for name, text in corpus.recipe_files.items():
            write_text(directory / name, text)
        write_text(directory / schema.REPORT_FILE, render_report(corpus, stages, clusters, manifest))
        infos = create_dataset_infos(configs, schema.LICENSE, citation)
        render_card = partial(render_mined_card, corpus, stages, manifest, citation)
        finalize_release(directory, configs, manifest, infos, render_card, hub_fields)
    return create_build_result(corpus, stages, manifest, output.path)


def _require_pairs(stages: StageTables) -> None:
    if not len(stages.filtered):
        advice = "Lower the filter's thresholds." if len(stages.cleaned) else "Build from more articles."
        raise BuilderError(
            f"No pairs are left, so no release was written: {len(stages.precleaned):,} were aligned, "
            f"{len(stages.cleaned):,} passed cleaning, and none the filter. {advice}"
        )


def _create_manifest(corpus: MinedCorpus, stages: StageTables, clusters: ClusterSummary) -> MinedManifest:
    manifest = create_mined_manifest(corpus)
    for name, table in stages.by_config.items():
        manifest.configs[name].rows = len(table)
    cleaned = manifest.configs["cleaned"]
    cleaned.linked_article_pairs = stages.cleaned_article_count
    cleaned.trimmed_pairs = len(stages.cleaned.filter(pc.field("trimmed")))
    filter_record = manifest.configs["filtered"].filter
    assert filter_record
    filter_record.rows_dropped = stages.drop_counts[schema.FILTER_RULE]
    filter_record.thresholds = corpus.thresholds
    return replace(
        manifest,
        sample=corpus.sample,
        command=corpus.command,
        update=corpus.update,
        excluded=corpus.excluded,
        reviews=corpus.reviews,
        test_size=corpus.held_out_size.pair_count,
        articles=corpus.articles,
        folding=corpus.folding,
        respelling=corpus.respelling,
        dump_checksums=corpus.dump_checksums,
        settings=corpus.settings,
        dropped=stages.drop_counts,
        score_percentiles={column: compute_percentiles(values) for column, values in corpus.scores.items()},
        template_clusters=TemplateClusterRecord(
            MIN_LARGE_CLUSTER_SIZE, clusters.large_count, clusters.pairs_in_large
        ),
    )


def _write_data_files(directory: Path, corpus: MinedCorpus, stages: StageTables) -> None:
    def write_table(name: str, table: pa.Table, file_schema: pa.Schema | None = None) -> None:
        table = _apply_language_codes(table, corpus)
        write_parquet(directory / name, file_schema or table.schema, split_into_row_groups([table]))

    schemas = {config.name: config.schema for config in schema.create_mined_configs(corpus)}
    for name, table in stages.by_config.items():
        write_table(schema.MINED_FILES[name], table, schemas[name])
    rejected_schema = pa.schema([*schemas["cleaned"], PAIR_SCHEMA.field("rule"), PAIR_SCHEMA.field("cause")])
    write_table(schema.REJECTED_FILE, stages.rejected, rejected_schema)
    write_table(schema.CHECKS_FILE, stages.precleaned, schema.create_checks_config(corpus).schema)
    marks = stages.precleaned.select(["id", "source_marks", "target_marks"])
    has_source_marks = pc.list_value_length(pc.field("source_marks")) > 0
    has_target_marks = pc.list_value_length(pc.field("target_marks")) > 0
    write_table(schema.MARKS_FILE, marks.filter(has_source_marks | has_target_marks))
    write_table(schema.PROVENANCE_FILE, corpus.provenance)
    if corpus.reviews_table:
        write_table(schema.REVIEWS_FILE, corpus.reviews_table)
    if corpus.exclusion_table:
        write_table(schema.EXCLUDED_FILE, corpus.exclusion_table, corpus.exclusion_table.schema)
    (directory / schema.ALIGNMENT_MODEL_FILE).write_bytes(corpus.serialized_model)


def _apply_language_codes(table: pa.Table, corpus: MinedCorpus) -> pa.Table:
    return rename_side_columns(table, {"source": corpus.source.code, "target": corpus.target.code})
