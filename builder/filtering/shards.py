"""Each shard's rule violations and scores, stored on disk so that a run can resume."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from builder.cleaning.classifier import build_classifier_key
from builder.cleaning.corpus_rules import DOMINATED_TEMPLATE_VERDICT
from builder.cleaning.corpus_statistics import CorpusStatistics, estimate_corpus_statistics
from builder.cleaning.text_checker import build_text_key
from builder.filtering.cascade import (
    SCORES_VERSION,
    Cascade,
    RowViolations,
    ScoringJob,
    ShardResults,
    ShardScorer,
)
from builder.filtering.dominated_templates import KeptRows, find_dominated_rows
from builder.filtering.pool import PairPool
from builder.filtering.ray_cluster import RayScorer
from builder.filtering.recipe import FilterRecipe
from builder.filtering.text_rules import find_text_violations, select_filter_rules
from builder.models.labse.labse_checkpoint import build_model_key
from builder.support.progress import create_progress_bar, log_message
from builder.support.work_directory import WorkDirectory
from builder.support.workers import WorkerPool

# The corpus statistics are estimated from at most this many pairs.
_STATISTICS_SAMPLE_SIZE = 100_000


class _ModelResults(NamedTuple):
    """One model's stored results for one shard."""

    # Serialized float32 arrays, by score name.
    scores: dict[str, bytes]
    violations: RowViolations


class ShardResultStore:
    """Keyed by model and not by threshold, so that new thresholds or rules cost only the missing scores."""

    def __init__(self, pool: PairPool, recipe: FilterRecipe, cascade: Cascade, work: WorkDirectory) -> None:
        self.cascade = cascade
        self._pool = pool
        self._shard_paths = pool.shard_paths
        self._recipe = recipe
        self._profiles = recipe.source, recipe.target
        self._work = work
        self._enabled_rules = select_filter_rules(recipe)
        # By shard index. It is known once all shards are scored.
        self._dominated_rows: dict[int, list[int]] = {}
        self._statistics: CorpusStatistics | None = None
        self._text_stage = work.open_stage(
            "rules", pool.digest, build_text_key(self._profiles, self._enabled_rules, bool(recipe.cleaning))
        )
        inputs = SCORES_VERSION, pool.digest, recipe.foldings
        classifier_key = None
        if recipe.cleaning:
            classifier_key = build_classifier_key(self._profiles, recipe.classifier_settings)
        self._model_stages = {
            model: work.open_stage(
                f"{model}-scores",
                inputs,
                build_model_key(signature),
                classifier_key if model == "fast" else None,
            )
            for model, signature in cascade.signatures.items()
        }

    def apply_text_rules(self, scorer: ShardScorer | RayScorer, workers: WorkerPool) -> None:
        """Apply the text rules to the shards that have no stored result, on the cluster if there is one."""
        pending_paths = {
            index: path
            for index, path in enumerate(self._shard_paths)
            if self._text_stage.load(path.stem, RowViolations) is None
        }
        if isinstance(scorer, RayScorer):
            results = scorer.check_shards((index, _read_texts(path)) for index, path in pending_paths.items())
        else:
            violations_by_shard = workers.map(partial(_check_shard, self._recipe), pending_paths.values())
            results = zip(pending_paths, violations_by_shard, strict=True)
        with create_progress_bar("Rules", len(pending_paths), "shards") as bar:
            for index, violations in results:
                self._text_stage.save(pending_paths[index].stem, violations)
                bar.update()

    def score_shards(self, scorer: ShardScorer | RayScorer, workers: WorkerPool) -> None:
        """Compute and store the scores that are missing, then find the dominated template clusters."""
        shard_count = len(self._shard_paths)
        pending_indices = [
            index for index in range(shard_count) if any(self.cascade.iter_unscored_rows(self._load(index)))
        ]
        log_message(f"Shards to score: {len(pending_indices):,} of {shard_count:,}.")
        statistics = self._get_statistics(workers) if pending_indices and self._recipe.cleaning else None
        jobs = (
            ScoringJob(_read_texts(self._shard_paths[index]), self._load(index)) for index in pending_indices
        )
        with create_progress_bar("Scoring", len(pending_indices), "shards") as bar:
            for results in scorer.score_shards(jobs, statistics):
                self._save_scores(results)
                bar.update()
        if "template_mismatch" in self._enabled_rules:
            self._dominated_rows = self._find_dominated_rows(workers)

    def read_results(self, shard_index: int) -> ShardResults:
        """Return a shard's results after every rule but `duplicate`. The shards must have been scored."""
        results = self._load(shard_index).copy_scores()
        for row in self._dominated_rows.get(shard_index, ()):
            results.record_verdict(row, DOMINATED_TEMPLATE_VERDICT)
        return results

    def score_texts(
        self, texts: pa.Table, scorer: ShardScorer | RayScorer, workers: WorkerPool
    ) -> ShardResults:
        """Return the results of pairs that are not in the pool, such as corrections. They are not stored."""
        names = [name for model in self._model_stages for name in self._list_score_names(model)]
        scores = {name: np.full(len(texts), np.nan, np.float32) for name in names}
        job = ScoringJob(texts, ShardResults(0, find_text_violations(self._recipe, texts), {}, scores))
        statistics = self._get_statistics(workers) if self._recipe.cleaning else None
        [results] = scorer.score_shards(iter([job]), statistics)
        return results

    def _get_statistics(self, workers: WorkerPool) -> CorpusStatistics:
        """Lazy, because a run that finds all its results stored needs no statistics."""
        if self._statistics is None:
            pairs = self._pool.sample_pairs(_STATISTICS_SAMPLE_SIZE)
            self._statistics = estimate_corpus_statistics(pairs, self._profiles, workers)
        return self._statistics

    def _find_dominated_rows(self, workers: WorkerPool) -> dict[int, list[int]]:
        stage = self._work.open_stage("templates", self._text_stage.key, self._model_stages["fast"].key)

        def compute_rows() -> dict[int, list[int]]:
            extractor = self._get_statistics(workers).template_clusters.extractor
            return find_dominated_rows(
                self._iter_kept_rows(), extractor, stage.directory / "scratch", workers
            )

        return stage.load_or_compute("dominated", dict[int, list[int]], compute_rows)

    def _iter_kept_rows(self) -> Iterator[KeptRows]:
        for shard_index, path in enumerate(self._shard_paths):
            results = self._load(shard_index)
            rows = np.flatnonzero(results.passed_mask)
            yield KeptRows(shard_index, path, rows, results.scores["faithfulness"][rows])

    def _load(self, shard_index: int) -> ShardResults:
        """Return what is stored for a shard. Scores that are missing or corrupt are NaN."""
        path = self._shard_paths[shard_index]
        text_violations = self._text_stage.load_or_compute(
            path.stem, RowViolations, partial(_check_shard, self._recipe, path)
        )
        results = ShardResults(shard_index, text_violations, {}, {})
        unscored = np.full(pq.read_metadata(path).num_rows, np.nan, np.float32).tobytes()
        for model, stage in self._model_stages.items():
            stored = stage.load(path.stem, _ModelResults) or _ModelResults({}, {})
            results.classifier_violations.update(stored.violations)
            for name in self._list_score_names(model):
                results.scores[name] = np.frombuffer(stored.scores.get(name, unscored), np.float32)
        return results

    def _save_scores(self, results: ShardResults) -> None:
        for model, stage in self._model_stages.items():
            scores = {name: results.scores[name].tobytes() for name in self._list_score_names(model)}
            violations = results.classifier_violations if model == "fast" else {}
            stage.save(self._shard_paths[results.shard_index].stem, _ModelResults(scores, violations))

    def _list_score_names(self, model: str) -> list[str]:
        return [model, "faithfulness"] if model == "fast" and self._recipe.cleaning else [model]


def _check_shard(recipe: FilterRecipe, shard_path: Path) -> RowViolations:
    return find_text_violations(recipe, _read_texts(shard_path))


def _read_texts(shard_path: Path) -> pa.Table:
    return pq.ParquetFile(shard_path).read(["source_text", "target_text"])
