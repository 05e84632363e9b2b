"""The scoring cascade: fast LaBSE on all pairs, precise LaBSE near the threshold, COMET-Kiwi above it.

If the recipe has a `[cleaning]` table, the pair classifier replaces the fast model and supplies its cosine.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from builder.cleaning.classifier import PairClassifier, Verdict
from builder.cleaning.corpus_statistics import CorpusStatistics
from builder.filtering.cosines import CosineScorer
from builder.filtering.recipe import FilterRecipe
from builder.models.encoder import Signature
from builder.models.kiwi.loading import load_kiwi
from builder.models.labse.loading import load_labse
from builder.models.labse.words import create_word_cache
from builder.support.batching import batched
from builder.support.cache import Cache
from builder.text.tokenization import Pair
from builder.word_alignment.encoded_sentence import create_language_encoders

Mask = NDArray[np.bool_]
ScoreArray = NDArray[np.float32]
# The violated rule and the cause, by row index.
RowViolations = dict[int, tuple[str, str]]

# Increment when models with the same signature would give other scores.
SCORES_VERSION = 1
# The word vectors of this many pairs take some tens of megabytes.
_CLASSIFIER_BATCH_SIZE = 500
# By the fast model's precision: how far below and above the threshold a score may be on the wrong side of it.
_RESCORE_MARGINS = {"int8": (0.007, 0.004), "float16": (0.002, 0.002)}


class PairScorer(Protocol):
    @property
    def signature(self) -> Signature: ...

    def score(self, sources: Sequence[str], translations: Sequence[str]) -> ScoreArray: ...


class ShardResults(NamedTuple):
    """The violations and scores that are known so far for one shard."""

    shard_index: int
    text_violations: RowViolations
    classifier_violations: RowViolations
    # Under "fast", "precise", "cometkiwi" and "faithfulness": each row's score, or NaN if it has none.
    # Faithfulness is the classifier's probability that each side says all that the other says.
    scores: dict[str, ScoreArray]

    @property
    def passed_mask(self) -> Mask:
        """Whether each row has no violation."""
        passed = np.ones(len(self.scores["fast"]), np.bool_)
        passed[[*self.text_violations, *self.classifier_violations]] = False
        return passed

    def copy_scores(self) -> Self:
        """Return these results with writable scores. Arrays from disk or from the network are read-only."""
        return self._replace(scores={name: values.copy() for name, values in self.scores.items()})

    def record_verdict(self, row: int, verdict: Verdict) -> None:
        self.scores["fast"][row] = np.nan if verdict.cosine is None else verdict.cosine
        self.scores["faithfulness"][row] = verdict.faithfulness
        if verdict.rule:
            self.classifier_violations[row] = verdict.rule, verdict.cause or ""


class ScoringJob(NamedTuple):
    # The source and target columns of a shard.
    texts: pa.Table
    results: ShardResults


@dataclass(frozen=True)
class Cascade:
    """Decides which model scores which rows."""

    labse_threshold: float
    # Of "fast", "precise" and, if it is enabled, "cometkiwi".
    signatures: Mapping[str, Signature]

    @property
    def rescore_band(self) -> tuple[float, float]:
        """The closed interval of fast scores in which the precise model rescores a pair."""
        margin_below, margin_above = _RESCORE_MARGINS[self.signatures["fast"]["precision"]]
        return round(self.labse_threshold - margin_below, 6), round(self.labse_threshold + margin_above, 6)

    @property
    def column_signatures(self) -> dict[str, Signature]:
        """The signature of the model behind each score column of the release."""
        fast = self.signatures["fast"]
        precision = f"{fast['precision']}, and {self.signatures['precise']['precision']} near the threshold"
        signatures: dict[str, Signature] = {"labse": {**fast, "precision": precision}}
        if "cometkiwi" in self.signatures:
            signatures["cometkiwi"] = self.signatures["cometkiwi"]
        return signatures

    def iter_unscored_rows(self, results: ShardResults) -> Iterator[tuple[str, Mask]]:
        """Yield each model that has rows left to score, with those rows.

        The rows of a model depend on the previous models' scores, which the caller fills in between steps.
        """
        for model, required_rows in self._iter_required_rows(results):
            unscored_rows = required_rows & np.isnan(results.scores[model])
            if unscored_rows.any():
                yield model, unscored_rows

    def get_score_column(self, name: str, results: ShardResults) -> ScoreArray:
        """Return the values of the release's score column `name`."""
        if name == "labse":
            return np.where(
                self._is_near_threshold(results), results.scores["precise"], results.scores["fast"]
            )
        return results.scores[name]

    def _iter_required_rows(self, results: ShardResults) -> Iterator[tuple[str, Mask]]:
        passed = results.passed_mask
        yield "fast", passed
        yield "precise", passed & self._is_near_threshold(results)
        if "cometkiwi" in self.signatures:
            yield (
                "cometkiwi",
                passed & is_at_least(self.get_score_column("labse", results), self.labse_threshold),
            )

    def _is_near_threshold(self, results: ShardResults) -> Mask:
        min_score, max_score = self.rescore_band
        return (min_score <= results.scores["fast"]) & (results.scores["fast"] <= max_score)


def is_at_least(scores: ScoreArray, threshold: float) -> Mask:
    # Compared in float64, as users of the column would: float32(0.9) is slightly less than 0.9.
    return scores.astype(np.float64) >= threshold


def _open_null_cache(_: Signature) -> Cache:
    return Cache(Path(":memory:"))


class ShardScorer:
    """Holds the models and runs the cascade, both in a local run and in each worker of a cluster."""

    def __init__(
        self, recipe: FilterRecipe, threads: int, open_cache: Callable[[Signature], Cache] = _open_null_cache
    ) -> None:
        """`open_cache` opens the cache of word embeddings, which is keyed by the model signature only."""
        self._recipe = recipe
        self._open_cache = open_cache
        self._labse = load_labse(threads, precise=False)
        foldings = list(recipe.foldings.values())
        self._scorers: dict[str, PairScorer] = {
            "fast": CosineScorer(self._labse, foldings),
            "precise": CosineScorer(load_labse(threads, precise=True), foldings),
        }
        if recipe.kiwi_model:
            self._scorers["cometkiwi"] = load_kiwi(recipe.kiwi_model, threads)
        signatures = {model: dict(scorer.signature) for model, scorer in self._scorers.items()}
        self.cascade = Cascade(recipe.thresholds["labse"], signatures)

    def score_shards(
        self, jobs: Iterator[ScoringJob], statistics: CorpusStatistics | None
    ) -> Iterator[ShardResults]:
        return (self.score_shard(job, statistics) for job in jobs)

    def score_shard(self, job: ScoringJob, statistics: CorpusStatistics | None) -> ShardResults:
        """Fill in the missing scores. `statistics` is None if the recipe has no `[cleaning]` table."""
        results = job.results.copy_scores()
        for model, rows in self.cascade.iter_unscored_rows(results):
            if model == "fast" and statistics:
                self._classify_rows(job.texts, np.flatnonzero(rows).tolist(), statistics, results)
            else:
                sources, targets = job.texts.filter(rows).to_pydict().values()
                results.scores[model][rows] = self._scorers[model].score(sources, targets)
        return results

    def _classify_rows(
        self, texts: pa.Table, rows: list[int], statistics: CorpusStatistics, results: ShardResults
    ) -> None:
        """Write the cosine, the faithfulness and any violation of each of `rows` into `results`."""
        encodings = create_word_cache(self._open_cache(self._labse.signature), self._labse.encode_tokens)
        languages = create_language_encoders([self._recipe.source, self._recipe.target], encodings)
        classifier = PairClassifier(languages, self._recipe.classifier_settings, statistics)
        for batch in batched(rows, _CLASSIFIER_BATCH_SIZE):
            verdicts = classifier.apply_pair_rules(list_pairs(texts.take(batch)))
            for row, verdict in zip(batch, verdicts, strict=True):
                results.record_verdict(row, verdict)


def list_pairs(texts: pa.Table) -> list[Pair]:
    """Return the rows of a table whose two columns are the source and the target."""
    sources, targets = texts.to_pydict().values()
    return list(zip(sources, targets, strict=True))
