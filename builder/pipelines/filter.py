"""The steps of `filter`: from corpora that are already aligned to a release."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from dataclasses import replace as replace_dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace as replace_fields

from builder.filtering.cascade import Cascade, ShardScorer
from builder.filtering.credits import (
    apply_stated_terms,
    check_term_names,
    find_explicit_terms,
    find_renamed_sources,
    inherit_terms,
)
from builder.filtering.inputs import find_input_sources
from builder.filtering.merging import InputRelease, MergedPairs, find_input_releases
from builder.filtering.opus import OPUS_BASE_URL, download_opus_corpora
from builder.filtering.pool import CLASSIFIER_SHARD_SIZE, SHARD_SIZE, pool_sources
from builder.filtering.ray_cluster import RayScorer, open_cluster
from builder.filtering.recipe import FilterRecipe
from builder.filtering.selection import (
    Selection,
    count_merged_stages,
    create_empty_selection,
    create_outcome_table,
    select_pairs,
)
from builder.filtering.shards import ShardResultStore
from builder.models.encoder import Signature
from builder.models.kiwi.loading import check_kiwi
from builder.models.labse.folding import describe_foldings
from builder.pipelines.steps.arguments import (
    Paths,
    Thresholds,
    parse_thresholds,
    to_paths,
    validate_arguments,
)
from builder.pipelines.steps.command_context import run_command
from builder.pipelines.steps.curation import Rescorer
from builder.pipelines.steps.finishing import Finisher, open_scratch_directory
from builder.pipelines.steps.inheritance import CurationOptions, Inheritance, load_inheritance
from builder.pipelines.steps.languages import complete_filter_recipe
from builder.pipelines.steps.scorers import open_encoding_cache
from builder.readers.source_record import SourceRecord
from builder.readers.sources import Source
from builder.recipes.bitext import FilterOptions, Terms, load_filter_recipe
from builder.release.bitext_corpus import BitextCorpus
from builder.release.corpus import Language
from builder.release.directory import OutputDirectory
from builder.release.overwrite import CorpusIdentity
from builder.release.pair_table import SCORE_COLUMNS, TEXT_COLUMNS, to_candidate_table
from builder.release.parquet import read_parquet
from builder.release.public_names import get_public_name
from builder.release.write.bitext import BitextResult
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath
from builder.support.work_directory import (
    WorkDirectory,
    get_cache_directory,
    get_cached_checksum,
    open_work_directory,
)
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair


@validate_arguments
def filter_bitext(
    recipe: StrPath,
    files: Paths = (),
    *,
    out: StrPath = "release",
    work: StrPath | None = None,
    replace: bool = False,
    min: Thresholds = (),
    skip_corpus: Sequence[str] = (),
    reclean: bool = False,
    exclude: Paths = (),
    reviews: Paths = (),
    test_size: int | None = None,
    separator: str | None = None,
    licence: Terms | None = None,
    credit: Terms | None = None,
    comet: bool = True,
    comet_dir: StrPath | None = None,
    ray: str | None = None,
    opus: str = OPUS_BASE_URL,
    save_rejected: bool = False,
    workers: int | None = None,
    shard_size: int | None = None,
    quiet: bool = False,
) -> BitextResult:
    """Clean and merge aligned corpora into a release. With no `files`, download the recipe's from OPUS."""
    options = FilterOptions(
        comet=comet,
        comet_dir=comet_dir,
        separator=separator,
        licence=licence,
        credit=credit,
        thresholds=parse_thresholds(min),
        reclean=reclean,
        skipped_corpora=[skip_corpus] if isinstance(skip_corpus, str) else skip_corpus,
    )
    curation = CurationOptions.from_arguments(exclude, reviews, test_size)
    with run_command(quiet), ExitStack() as stack:
        plan = load_filter_recipe(os.fspath(recipe), options)
        paths = to_paths(files)
        _check_inputs(plan, paths, shard_size)
        output = OutputDirectory(Path(out), replace)
        work = Path(
            work or get_cache_directory() / "work" / f"filter-{plan.name}-{'files' if paths else 'opus'}"
        )
        sources = find_input_sources(paths, plan, [output.path, work])
        releases = find_input_releases(sources, plan.codes, reclean)
        identity = _check_sources(plan, sources, releases, output)
        plan = complete_filter_recipe(plan, sources)
        worker_pool = stack.enter_context(WorkerPool(workers))
        profiles = (plan.source, plan.target)
        inheritance = load_inheritance(curation, profiles, output, identity, worker_pool, inputs=releases)
        work_directory = stack.enter_context(open_work_directory(work))
        run = _FilterRun(plan, output, inheritance, save_rejected, work_directory, worker_pool)
        scorer = None
        if not sources or _select_unmerged_sources(sources, releases):
            scorer = stack.enter_context(open_cluster(ray, plan)) if ray else run.load_scorer()
        sources = sources or download_opus_corpora(plan, opus, work_directory.path / "opus")
        return run.write_release(paths, sources, releases, scorer, shard_size)


@dataclass(frozen=True)
class _FilterRun:
    recipe: FilterRecipe
    output: OutputDirectory
    inheritance: Inheritance
    save_rejected: bool
    work: WorkDirectory
    workers: WorkerPool

    def load_scorer(self) -> ShardScorer:
        return ShardScorer(self.recipe, self.workers.count, partial(open_encoding_cache, self.work, "labse"))

    def write_release(
        self,
        paths: list[Path],
        sources: list[Source],
        releases: list[InputRelease],
        scorer: ShardScorer | RayScorer | None,
        shard_size: int | None,
    ) -> BitextResult:
        """`scorer` is None if every source is a release that passes as it is."""
        with open_scratch_directory(self.work) as scratch:
            merged = MergedPairs(releases, self.recipe.codes, scratch, self.workers)
            selection = create_empty_selection(self.recipe)
            rescore: Rescorer = _create_null_scores
            if scorer:
                unmerged = _select_unmerged_sources(sources, releases)
                selection, rescore = self._classify_sources(unmerged, merged, scorer, shard_size)
            records = _describe_sources(sources, self.recipe, selection, merged)
            renamed = find_renamed_sources(records, self.output, self._read_candidates(merged, selection))
            explicit_terms = find_explicit_terms(sources, self.recipe)
            records = inherit_terms(records, self.output.stored, renamed, explicit_terms)
            cascade = scorer.cascade if scorer else None
            corpus = _create_corpus(self.recipe, paths, sources, records, cascade, selection)
            corpus = replace_dataclass(
                corpus,
                merged_sources=list(merged.source_counts),
                encoders=corpus.encoders or _get_score_models(releases),
            )
            finisher = Finisher(
                self.output, self.inheritance, rescore, self.save_rejected, scratch, self.workers
            )
            return finisher.write_release(corpus, self._read_candidates(merged, selection))

    def _classify_sources(
        self,
        sources: list[Source],
        merged: MergedPairs,
        scorer: ShardScorer | RayScorer,
        shard_size: int | None,
    ) -> tuple[Selection, Rescorer]:
        recipe = self.recipe
        curation = self.inheritance.curation
        shard_size = shard_size or (CLASSIFIER_SHARD_SIZE if recipe.cleaning else SHARD_SIZE)
        pool = pool_sources(sources, recipe, shard_size, self.work, self.workers)
        if not curation.has_corrections:
            self.output.guard.check_pairs([merged.path, *pool.shard_paths], TEXT_COLUMNS)
        results = ShardResultStore(pool, recipe, scorer.cascade, self.work)
        results.apply_text_rules(scorer, self.workers)
        results.score_shards(scorer, self.workers)

        def rescore_pairs(pairs: Sequence[Pair]) -> pa.Table:
            texts = pa.table(list(zip(*pairs, strict=True)), TEXT_COLUMNS)
            outcomes = create_outcome_table(
                results.score_texts(texts, scorer, self.workers), scorer.cascade, recipe
            )
            return _create_null_scores(pairs, outcomes)

        names = [source.name for source in sources]
        needs_rejected = self.save_rejected or bool(curation.reviews)
        return select_pairs(
            pool, names, results, recipe, self.work.path / "selection", needs_rejected
        ), rescore_pairs

    def _read_candidates(self, merged: MergedPairs, selection: Selection) -> Iterator[pa.Table]:
        yield from read_parquet([merged.path])
        for table in read_parquet(filter(None, [selection.kept, selection.rejected])):
            yield merged.restore_identities(to_candidate_table(table, self.recipe.codes))


def _select_unmerged_sources(sources: list[Source], releases: list[InputRelease]) -> list[Source]:
    merged_files = {
        source.files for release in releases if release.merged_config for source in release.sources
    }
    return [source for source in sources if source.files not in merged_files]


def _create_null_scores(pairs: Sequence[Pair], known: pa.Table | None = None) -> pa.Table:
    """Return the columns of `known`, and nulls for the other scores, which were those of another text."""
    columns = {name: pa.nulls(len(pairs), pa.float32()) for name in SCORE_COLUMNS}
    if known:
        columns |= zip(known.column_names, known.columns, strict=True)
    return pa.table(columns)


def _get_score_models(releases: list[InputRelease]) -> dict[str, Signature]:
    """Return, for each score column, the model of the first release that has it."""
    return {
        name: signature
        for release in reversed(releases)
        for name, signature in release.manifest.models.items()
        if name in SCORE_COLUMNS
    }


def _check_sources(
    recipe: FilterRecipe, sources: list[Source], releases: list[InputRelease], output: OutputDirectory
) -> CorpusIdentity:
    """Return the identity of the corpus. `sources` is empty if they are still to be downloaded."""
    if recipe.kiwi_model and (not sources or _select_unmerged_sources(sources, releases)):
        check_kiwi(recipe.kiwi_model, recipe.source.code, recipe.target.code)
    check_term_names([source.name for source in sources or recipe.opus], recipe)
    is_only_sample = bool(sources) and all(source.record.sample for source in sources)
    identity = CorpusIdentity("bitext", recipe.name, recipe.codes, is_only_sample)
    output.guard.check_identity(identity)
    return identity


def _check_inputs(recipe: FilterRecipe, paths: list[Path], shard_size: int | None) -> None:
    if not (paths or recipe.opus):
        if recipe.skipped_corpora:
            raise BuilderError("--skip-corpus leaves no corpus to filter.")
        raise BuilderError(f"{recipe.label} lists no OPUS corpora. Name the files to filter after it.")
    if shard_size is not None and shard_size < 1:
        raise BuilderError(f"shard_size must be at least 1, got {shard_size}.")


def _describe_sources(
    sources: list[Source], recipe: FilterRecipe, selection: Selection, merged: MergedPairs
) -> list[SourceRecord]:
    """Return one record for each source name, with its stated terms and its counts."""
    records = {source.name: apply_stated_terms(source, recipe) for source in sources}
    described = []
    for name, record in records.items():
        counts = Counter(count_merged_stages(merged.source_counts[name], recipe))
        counts.update(selection.counts.get(name, {}))
        described.append(replace_fields(record, counts=dict(counts)))
    return described


def _create_corpus(
    recipe: FilterRecipe,
    paths: list[Path],
    sources: list[Source],
    records: list[SourceRecord],
    cascade: Cascade | None,
    selection: Selection,
) -> BitextCorpus:
    input_paths = dict.fromkeys(file.path for source in sources for file in source.files)
    # A file that was passed over, such as a reviews file, may have a private name.
    used_paths = [path for path in paths if path.is_dir() or path in input_paths]
    arguments = [recipe.label, *map(get_public_name, used_paths), *recipe.options]
    settings: dict[str, object] = {"rules": list(recipe.rules)}
    if recipe.cleaning:
        settings["cleaning"] = recipe.cleaning
    if cascade:
        settings["rescored_band"] = list(cascade.rescore_band)
    settings |= describe_foldings(recipe.foldings)
    settings["input_checksums"] = [
        {"file": get_public_name(path), "checksum": get_cached_checksum(path)} for path in input_paths
    ]
    return BitextCorpus(
        name=recipe.name,
        source=Language(recipe.source.code, recipe.source.name),
        target=Language(recipe.target.code, recipe.target.name),
        command=f"python -m builder filter {shlex.join(arguments)}",
        sources=records,
        thresholds=recipe.thresholds,
        threshold_yields=selection.threshold_yields,
        encoders=cascade.column_signatures if cascade else {},
        settings=settings,
        dropped=selection.dropped,
        rules=selection.descriptions,
    )
