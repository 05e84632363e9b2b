"""The curator's decisions, in every command: test sets to exclude, and speakers' reviews."""

from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from builder.cleaning.classifier import Verdict
from builder.cleaning.ids import compute_pair_id
from builder.cleaning.verdicts import ClassifiedPair
from builder.languages import Profile
from builder.release.corpus import PAIR_SCHEMA, ExclusionSummary
from builder.release.exclusion import read_exclusion_set
from builder.release.pair_table import list_text_pairs, replace_columns, replace_rows
from builder.release.schema import EXCLUDED_FILE, REVIEWS_FILE
from builder.reviews.applying import REVIEW_RULE, ReviewedPairs, find_reviewed_indices
from builder.reviews.reading import create_reviews_table, read_reviews
from builder.reviews.review import Review
from builder.sentence_alignment.mining import MinedPair
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair

# Returns, for each pair, the columns that depend on its text, such as `rule`, `cause` and the scores.
Rescorer = Callable[[Sequence[Pair]], pa.Table]

_REVIEW_CAUSE = "a speaker's verdict"
_VERDICT_SCHEMA = pa.schema(
    map(PAIR_SCHEMA.field, ("rule", "cause", "faithfulness", "source_marks", "target_marks"))
)


class Curation:
    """The constructor reads the files, so that an invalid one fails before the slow stages."""

    def __init__(
        self,
        test_sets: Sequence[Path],
        review_files: Sequence[Path],
        profiles: Sequence[Profile],
        workers: WorkerPool,
    ) -> None:
        self._profiles = profiles
        self._codes = (profiles[0].code, profiles[1].code)
        self._workers = workers
        self.exclusion_set = read_exclusion_set(test_sets)
        reviews = read_reviews(review_files, self._codes)
        # The release stores the reviews, so a correction could otherwise publish a test sentence.
        overlaps = self.find_excluded([(review.source, review.target) for review in reviews])
        self.reviews = [
            review._replace(source="", target="") if has_overlap else review
            for review, has_overlap in zip(reviews, overlaps, strict=True)
        ]

    @property
    def reviews_table(self) -> pa.Table | None:
        return create_reviews_table(self.reviews, self._codes) if self.reviews else None

    @property
    def exclusion_table(self) -> pa.Table | None:
        return self.exclusion_set.to_table() if self.exclusion_set.names else None

    @property
    def has_corrections(self) -> bool:
        return any(review.source or review.target for review in self.reviews)

    @property
    def arguments(self) -> list[str]:
        """The options that repeat this curation in a copy of the release. They hold no name of the user's."""
        arguments = []
        if self.reviews:
            arguments += ["--reviews", REVIEWS_FILE]
        if self.exclusion_set.names:
            arguments += ["--exclude", EXCLUDED_FILE]
        return arguments

    def find_excluded(self, pairs: Sequence[Pair]) -> NDArray[np.bool_]:
        return self.exclusion_set.find_overlaps(pairs, self._workers)

    def find_reviewed_indices(self, pairs: pa.Table) -> NDArray[np.int64]:
        """Return the rows of a batch that `apply_reviews` may change."""
        if not self.reviews:
            return np.empty(0, np.int64)
        return np.array(
            find_reviewed_indices(self.reviews, pairs["id"].to_pylist(), list_text_pairs(pairs)), np.int64
        )

    def summarize_exclusion(self, pair_count: int) -> ExclusionSummary | None:
        names = self.exclusion_set.names
        return ExclusionSummary(files=list(names), pairs=pair_count) if names else None

    def apply_reviews(
        self, pairs: pa.Table, rescore: Rescorer, reviews: Sequence[Review] | None = None
    ) -> tuple[pa.Table, ReviewedPairs]:
        """Correct pairs, score those again, and let the verdicts override the rules.

        `pairs` has the columns id, source_text, target_text, rule, cause and review, and those of `rescore`.
        `reviews` replaces this curation's own.
        """
        reviews = self.reviews if reviews is None else reviews
        reviewed = ReviewedPairs(reviews, pairs["id"].to_pylist(), list_text_pairs(pairs), self._profiles)
        if corrected_indices := np.flatnonzero(reviewed.is_corrected).tolist():
            corrected_texts = [reviewed.texts[index] for index in corrected_indices]
            sources, targets = zip(*corrected_texts, strict=True)
            rescored = rescore(corrected_texts)
            columns = dict(zip(rescored.column_names, rescored.columns, strict=True))
            corrected = replace_columns(
                pairs.take(corrected_indices), source_text=sources, target_text=targets, **columns
            )
            pairs = replace_rows(pairs, np.array(corrected_indices), corrected)
        # A pair that a review removed from a merged release is decided again by all of its reviews.
        rules = [
            None if rule == REVIEW_RULE and verdict else rule
            for rule, verdict in zip(pairs["rule"].to_pylist(), reviewed.verdicts, strict=True)
        ]
        final_rules = reviewed.override_rules(rules)
        causes = map(_choose_cause, pairs["cause"].to_pylist(), final_rules)
        verdicts = [
            new or old for new, old in zip(reviewed.verdicts, pairs["review"].to_pylist(), strict=True)
        ]
        return replace_columns(pairs, rule=final_rules, cause=list(causes), review=verdicts), reviewed


def _choose_cause(cause: str | None, final_rule: str | None) -> str | None:
    if final_rule == REVIEW_RULE:
        return _REVIEW_CAUSE
    return cause if final_rule else None


class CuratedMinedPairs(NamedTuple):
    # The untrimmed pair of each row of `table`.
    mined: list[MinedPair]
    # The columns of PAIR_SCHEMA that do not locate a pair, with the texts in source_text and target_text.
    table: pa.Table
    excluded: ExclusionSummary | None
    reviewed: ReviewedPairs


def curate_mined_pairs(
    curation: Curation,
    mined: Sequence[MinedPair],
    classified: Sequence[ClassifiedPair],
    classify: Callable[[Sequence[Pair]], list[Verdict]],
) -> CuratedMinedPairs:
    """Remove the pairs that hold a test sentence before or after trimming, then apply the reviews."""
    mined = [pair.get_mined_pair(mined) for pair in classified]
    is_trimmed = [pair.texts != untrimmed.texts for pair, untrimmed in zip(classified, mined, strict=True)]
    is_excluded = curation.find_excluded([pair.texts for pair in mined])
    trimmed_texts = [pair.texts for pair in compress(classified, is_trimmed)]
    is_excluded[np.flatnonzero(is_trimmed)] |= curation.find_excluded(trimmed_texts)
    table = _create_verdict_table([pair.verdict for pair in classified])
    columns = {
        "id": pa.array([compute_pair_id(*pair.texts) for pair in mined], pa.string()),
        "source_text": pa.array([pair.texts[0] for pair in classified], pa.string()),
        "target_text": pa.array([pair.texts[1] for pair in classified], pa.string()),
        "trimmed": pa.array(is_trimmed, pa.bool_()),
        "review": pa.nulls(len(mined), pa.string()),
    }
    for name, values in columns.items():
        table = table.append_column(name, values)
    table, reviewed = curation.apply_reviews(
        table.filter(~is_excluded), lambda pairs: _create_verdict_table(classify(pairs))
    )
    excluded = curation.summarize_exclusion(int(is_excluded.sum()))
    return CuratedMinedPairs(list(compress(mined, ~is_excluded)), table, excluded, reviewed)


def _create_verdict_table(verdicts: Sequence[Verdict]) -> pa.Table:
    return pa.Table.from_pylist([verdict._asdict() for verdict in verdicts], _VERDICT_SCHEMA)
