"""The steps of `build`: from Wikipedia dumps to a release."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.pipelines.steps.arguments import Paths, to_paths, validate_arguments
from builder.pipelines.steps.articles import (
    build_document_collection,
    collect_pair_origins,
    iter_article_texts,
)
from builder.pipelines.steps.command_context import run_command
from builder.pipelines.steps.curation import CuratedMinedPairs, curate_mined_pairs
from builder.pipelines.steps.disk_space import warn_of_disk_shortage
from builder.pipelines.steps.engine import MiningEngine
from builder.pipelines.steps.inheritance import CurationOptions, Inheritance, choose_recipe, load_inheritance
from builder.pipelines.steps.languages import complete_profiles
from builder.pipelines.steps.scorers import (
    FirstScorer,
    Labse,
    LexicalFirstScorer,
    load_first_scorer,
    load_or_compute_scores,
)
from builder.pipelines.steps.update import PreviousRelease
from builder.pipelines.steps.update_state import PreviousResults, ReusableResults, serialize_update_state
from builder.recipes.build import BuildOptions, BuildRecipe
from builder.release.corpus import PAIR_SCHEMA, MinedCorpus
from builder.release.directory import OutputDirectory
from builder.release.overwrite import OverwriteGuard
from builder.release.pair_table import list_text_pairs, rename_columns, replace_columns
from builder.release.stored import StoredRelease
from builder.release.write.mined import write_mined_release
from builder.release.write.summary import BuildResult
from builder.reviews.applying import REVIEW_RULE, REVIEW_RULE_DESCRIPTION
from builder.scoring.filter import compute_keep_mask
from builder.scoring.scorer import KNN_K, Scores
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath
from builder.support.memory import release_free_memory
from builder.support.progress import log_message, log_to_file
from builder.support.work_directory import WorkDirectory, get_cache_directory, open_work_directory
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair
from builder.wiki.dumps.finding import Dumps, find_dumps, resolve_contact
from builder.wiki.linked import read_linked_articles
from builder.wiki.store import LinkedArticles

LOG_FILE = "build.log"
STAGE_NAMES = ("Reading", "Learning", "Aligning", "Classifying", "Scoring", "Writing")


@dataclass(frozen=True)
class _BuildInputs:
    recipe: BuildRecipe
    inheritance: Inheritance
    previous: PreviousRelease | None
    laser_directory: Path | None
    guard: OverwriteGuard


@validate_arguments
def build(
    recipe: StrPath | None = None,
    *,
    dumps: StrPath | None = None,
    date: str | None = None,
    contact: str | None = None,
    out: StrPath = "release",
    work: StrPath | None = None,
    laser: bool | None = None,
    laser_dir: StrPath | None = None,
    encoder: StrPath | None = None,
    fold: bool | None = None,
    exclude: Paths = (),
    reviews: Paths = (),
    test_size: int | None = None,
    update: StrPath | None = None,
    workers: int | None = None,
    replace: bool = False,
    quiet: bool = False,
) -> BuildResult:
    """Mine sentence pairs from Wikipedia dumps into a release. An option of None is the recipe's.

    With no `recipe`, an update or a rebuild takes the release's own, and any other build takes ba-ru.
    """
    options = BuildOptions(
        dumps=os.fspath(dumps) if dumps else None,
        date=date,
        contact=contact,
        laser=True if laser is None and laser_dir else laser,
        encoder=os.fspath(encoder) if encoder else None,
        fold=fold,
        exclude=to_paths(exclude),
        reviews=to_paths(reviews),
    )
    with run_command(quiet), WorkerPool(workers) as pool:
        output = OutputDirectory(Path(out), replace)
        updated = StoredRelease(Path(update), pool) if update else None
        plan = choose_recipe(None if recipe is None else os.fspath(recipe), options, updated, output)
        previous = PreviousRelease(updated) if updated else None
        if previous:
            plan = previous.adapt_recipe(plan)
        # This validates the contact before any model is downloaded.
        resolve_contact(plan.settings.dumps, plan.settings.contact)
        output.guard.check_identity(plan.identity)
        curation = CurationOptions.from_arguments(plan.settings.exclude, plan.settings.reviews, test_size)
        profiles = (plan.source, plan.target)
        inheritance = load_inheritance(curation, profiles, output, plan.identity, pool, updated=updated)
        inputs = _BuildInputs(
            plan, inheritance, previous, Path(laser_dir) if laser_dir else None, output.guard
        )
        work_path = Path(work or get_cache_directory() / "work" / plan.work_name)
        return _run_stages(inputs, work_path, output, pool)


def _run_stages(
    inputs: _BuildInputs, work_path: Path, output: OutputDirectory, workers: WorkerPool
) -> BuildResult:
    with log_to_file(work_path / LOG_FILE):
        with open_work_directory(work_path) as work:
            corpus = _mine_corpus(inputs, work, workers)
        _start_stage("Writing")
        return write_mined_release(output, corpus, workers)


def _start_stage(name: str) -> None:
    release_free_memory()
    log_message(f"Stage {STAGE_NAMES.index(name) + 1} of {len(STAGE_NAMES)}: {name}")


def _mine_corpus(inputs: _BuildInputs, work: WorkDirectory, workers: WorkerPool) -> MinedCorpus:
    settings = inputs.recipe.settings
    profiles = (inputs.recipe.source, inputs.recipe.target)
    previous = inputs.previous
    neural_scorer = _load_neural_scorer(inputs, work, workers)

    _start_stage("Reading")
    dumps, articles = _read_articles(inputs, work, workers)
    documents = build_document_collection(articles)
    if not documents.alignable_indices:
        raise _create_no_pairs_error(len(articles), [])
    profiles = complete_profiles(profiles, partial(iter_article_texts, articles))
    labse = Labse(profiles, settings.fold, work, workers)

    _start_stage("Learning")
    engine = MiningEngine(documents, labse, work, workers)
    serialized_model = (previous and previous.get_reusable_model(labse)) or engine.train_model(articles.key)
    curated, verdicts, baseline_key = _align_and_classify(inputs, engine, serialized_model)
    cleaned = _list_cleaned_pairs(curated, len(articles))

    _start_stage("Scoring")
    previous_results = previous.load_scoring_results() if previous else PreviousResults()
    first_scorer = neural_scorer or LexicalFirstScorer(
        profiles, serialized_model, cleaned, work, previous_results.results, baseline_key
    )
    scores, neighbours = load_or_compute_scores(
        cleaned, first_scorer, labse, work, workers.count, previous_results
    )
    log_message(
        f"LaBSE encoded {labse.encoded_sentence_count:,} sentences for {len(cleaned):,} cleaned pairs."
    )
    return MinedCorpus(
        **_describe_inputs(inputs, dumps, first_scorer, labse),
        **_describe_pairs(inputs, dumps, articles, curated, scores),
        serialized_model=serialize_update_state(serialized_model, verdicts, neighbours),
        articles=_count_articles(articles, documents.oversized_count),
        lost_to_templates=articles.lost_to_templates,
    )


def _align_and_classify(
    inputs: _BuildInputs, engine: MiningEngine, serialized_model: bytes
) -> tuple[CuratedMinedPairs, ReusableResults, object]:
    """Return the pairs after exclusions and reviews, and their verdicts for the next update.

    The third value is a key that stays the same until an update classifies every pair again.
    """
    cleaning = inputs.recipe.settings.cleaning
    curation = inputs.inheritance.curation
    _start_stage("Aligning")
    mined = engine.align_documents(serialized_model)

    _start_stage("Classifying")
    verdicts_key = engine.build_verdicts_key(cleaning)
    previous_verdicts = inputs.previous.load_verdicts(verdicts_key) if inputs.previous else None
    classification, verdicts = engine.clean_changed_pairs(mined, cleaning, previous_verdicts)
    verdicts = verdicts.withhold_excluded([pair.texts for pair in mined], curation.find_excluded)
    curated = curate_mined_pairs(curation, mined, *classification)
    return curated, ReusableResults().add(verdicts_key, verdicts), (verdicts_key, verdicts.baseline)


def _list_cleaned_pairs(curated: CuratedMinedPairs, article_count: int) -> list[Pair]:
    cleaned = list_text_pairs(curated.table.filter(pc.field("rule").is_null()))
    if not cleaned:
        raise _create_no_pairs_error(article_count, curated.table["rule"].to_pylist())
    return cleaned


def _load_neural_scorer(inputs: _BuildInputs, work: WorkDirectory, workers: WorkerPool) -> FirstScorer | None:
    recipe = inputs.recipe
    return load_first_scorer(
        (recipe.source, recipe.target),
        work,
        workers.count,
        laser=recipe.settings.laser,
        laser_dir=inputs.laser_directory,
        encoder=recipe.settings.encoder,
    )


def _read_articles(
    inputs: _BuildInputs, work: WorkDirectory, workers: WorkerPool
) -> tuple[Dumps, LinkedArticles]:
    """Find and read the dumps. Stop as soon as their date or their titles show that --out would be lost."""
    recipe = inputs.recipe
    settings = recipe.settings
    dumps = find_dumps(
        settings.dumps,
        settings.date,
        *recipe.codes,
        work.path / "dumps",
        settings.contact,
        check_date=lambda date: inputs.guard.check_dump_date(_to_iso_date(date)),
    )
    warn_of_disk_shortage(dumps, work)
    articles = read_linked_articles(dumps, recipe.source, recipe.target, work, workers)
    titles = pa.array([title for title_pair in articles.read_titles() for title in title_pair], pa.string())

    def count_pairs_with_article(stored_pairs: pa.Table) -> int:
        # Either title is enough, since one wiki may have renamed its page.
        has_source = pc.field(f"{recipe.source.code}_title").isin(titles)
        has_target = pc.field(f"{recipe.target.code}_title").isin(titles)
        return len(stored_pairs.filter(has_source | has_target))

    inputs.guard.check_candidates(count_pairs_with_article)
    return dumps, articles


def _count_articles(articles: LinkedArticles, oversized_count: int) -> dict[str, int]:
    counts = dict(articles.counts)
    if oversized_count:
        counts["skipped_too_long_to_align"] = oversized_count
    return counts


def _create_tables(curated: CuratedMinedPairs, articles: LinkedArticles) -> tuple[pa.Table, pa.Table]:
    """Return the table of all pairs, and the provenance of their articles."""
    locations, provenance = collect_pair_origins(curated.mined, articles)
    table = rename_columns(curated.table, {"source_text": "source", "target_text": "target"})
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return replace_columns(pa.Table.from_pylist(locations, PAIR_SCHEMA), **columns), provenance


def _describe_pairs(
    inputs: _BuildInputs, dumps: Dumps, articles: LinkedArticles, curated: CuratedMinedPairs, scores: Scores
) -> dict[str, Any]:
    """Apply the filter, and return the fields of MinedCorpus that describe the pairs."""
    thresholds = inputs.recipe.settings.filter.compute_thresholds(scores)
    is_cleaned = curated.table["rule"].is_null().to_numpy()
    is_approved = np.array(curated.reviewed.is_reviewer_approved)[is_cleaned]
    pairs, provenance = _create_tables(curated, articles)
    return {
        "pairs": pairs,
        "provenance": provenance,
        "scores": scores,
        "thresholds": thresholds,
        "kept": compute_keep_mask(scores, thresholds) | is_approved,
        "excluded": curated.excluded,
        "reviews": curated.reviewed.build_summary(_to_iso_date(dumps.date), int(is_cleaned.sum())),
        "update": inputs.previous.count_changes(pairs) if inputs.previous else None,
        "previous_splits": inputs.inheritance.splits.find_splits(pairs["id"]).to_pylist(),
    }


def _describe_inputs(
    inputs: _BuildInputs, dumps: Dumps, first_scorer: FirstScorer, labse: Labse
) -> dict[str, Any]:
    """Return the fields of MinedCorpus that record the inputs."""
    recipe = inputs.recipe
    settings = recipe.settings
    curation = inputs.inheritance.curation
    splits = inputs.inheritance.splits
    command = recipe.format_command(
        dumps.date,
        is_update=inputs.previous is not None,
        curation_arguments=[*curation.arguments, *splits.arguments],
    )
    return {
        "name": recipe.name,
        "source": recipe.source,
        "target": recipe.target,
        "sample": settings.sample,
        "card": settings.card,
        "recipe_files": recipe.files,
        "reviews_table": curation.reviews_table,
        "exclusion_table": curation.exclusion_table,
        "held_out_size": splits.size,
        "command": command,
        "dump_date": _to_iso_date(dumps.date),
        "dump_checksums": dumps.checksums,
        "first_scorer": settings.first_scorer,
        "encoders": first_scorer.signatures | {"labse": labse.signature},
        "embedding_dim": first_scorer.dimension,
        "knn_k": KNN_K,
        "folding": labse.folded_letters,
        "respelling": labse.respellings,
        "percentile": None if settings.filter.thresholds else settings.filter.percentile,
        "rules": settings.cleaning.rule_descriptions | {REVIEW_RULE: REVIEW_RULE_DESCRIPTION},
        "settings": msgspec.to_builtins({"cleaning": settings.cleaning, "filter": settings.filter}),
    }


def _to_iso_date(date: str) -> str:
    return f"{date[:4]}-{date[4:6]}-{date[6:]}"


def _create_no_pairs_error(article_count: int, rules: Sequence[str | None]) -> BuilderError:
    if rules:
        dropped = ", ".join(f"{rule} {count:,}" for rule, count in Counter(rules).most_common())
        reason = f"cleaning dropped all that were aligned ({dropped})"
    else:
        reason = "no sentences translate each other"
    return BuilderError(
        f"No pairs: in {article_count:,} linked pairs of articles, {reason}. Nothing was written. "
        "Check that the dumps are of the recipe's languages."
    )
