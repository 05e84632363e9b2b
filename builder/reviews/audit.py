"""Estimate corpus precision and inter-annotator agreement from reviews.

The field names of these records are keys of metadata.json.
"""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

from builder.reviews.review import (
    GOOD,
    MINOR,
    SKIPPED,
    WRONG,
    Population,
    Review,
    aggregate_verdicts,
    group_reviews,
    select_votes,
)

# The critical value of a two-sided 95% interval.
_Z_SCORE = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A proportion and its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Audit:
    """The result of reviewing a random sample of `cleaned`."""

    dump_date: str
    # The row count of `cleaned` when the sample was drawn.
    population: int
    # Whether the corpus has since changed by more than its reviews account for.
    outdated: bool
    # Counts of sampled pairs.
    judged: int
    skipped: int
    # The proportion of pairs whose verdict is not "wrong".
    precision: Estimate
    # The proportion whose verdict is "good".
    good: Estimate


@dataclass(frozen=True)
class Agreement:
    # The number of pairs that two or more reviewers judged.
    pairs: int
    # The observed agreement: the probability that two reviewers of a pair give the same verdict.
    share: float
    # Krippendorff's alpha for nominal data. None if all verdicts are the same.
    alpha: float | None


def compute_audits(
    reviews: Iterable[Review], pair_ids: Container[str], dump_date: str, expected_sizes: range
) -> list[Audit]:
    """Return one audit for each sampled release: current ones first, then by latest date and largest sample.

    `pair_ids` and `dump_date` describe the current build. `expected_sizes` are the row counts that its
    `cleaned` could have had without the reviews.
    """
    audits = []
    reviews_by_population = group_reviews(reviews, lambda review: Population.from_sample_name(review.sample))
    for population, sample_reviews in reviews_by_population.items():
        # A sample without a dump date is of a release of `align` or `filter`, which has other sources too.
        if population is None or (dump_date and not population.dump_date):
            continue
        votes = [review for review in sample_reviews if review.verdict != SKIPPED]
        reviews_by_pair = group_reviews(votes, lambda review: review.id)
        judged_count = len(reviews_by_pair)
        # If most of the sampled pairs are no longer mined, the sample describes a different corpus.
        if not votes or 2 * sum(pair_id in pair_ids for pair_id in reviews_by_pair) < judged_count:
            continue
        verdict_counts = Counter(map(_aggregate_uncorrected_verdicts, reviews_by_pair.values()))
        skipped_count = _count_skipped_pairs(sample_reviews)
        audit = Audit(
            dump_date=population.dump_date,
            population=population.size,
            outdated=population.dump_date != dump_date or population.size not in expected_sizes,
            judged=judged_count,
            skipped=skipped_count,
            precision=_estimate_proportion(judged_count - verdict_counts[WRONG], judged_count, skipped_count),
            good=_estimate_proportion(verdict_counts[GOOD], judged_count, skipped_count),
        )
        audits.append(audit)
    return sorted(audits, key=lambda audit: (not audit.outdated, audit.dump_date, audit.judged), reverse=True)


def select_audit_verdicts(reviews: Iterable[Review], audit: Audit) -> dict[str, str]:
    """Return the verdict that `audit` counted for each of its pairs, by pair id."""
    reviews_by_population = group_reviews(reviews, lambda review: Population.from_sample_name(review.sample))
    for population, sample_reviews in reviews_by_population.items():
        if not population or (population.dump_date, population.size) != (audit.dump_date, audit.population):
            continue
        votes = (review for review in sample_reviews if review.verdict != SKIPPED)
        reviews_by_pair = group_reviews(votes, lambda review: review.id)
        verdicts = {key: _aggregate_uncorrected_verdicts(group) for key, group in reviews_by_pair.items()}
        # Two releases can share a date and a size.
        if verdicts and estimate_precision(list(verdicts.values()), audit.skipped) == audit.precision:
            return verdicts
    return {}


def estimate_precision(verdicts: Sequence[str], skipped_count: int) -> Estimate:
    return _estimate_proportion(len(verdicts) - verdicts.count(WRONG), len(verdicts), skipped_count)


def compute_agreement(reviews: Iterable[Review]) -> Agreement | None:
    """Compute Krippendorff's alpha over the texts with several reviewers. Return None if there are none."""
    reviews_by_text = group_reviews(reviews, lambda review: (review.id, review.checksum))
    vote_counts = [
        Counter(vote.verdict for vote in select_votes(group)) for group in reviews_by_text.values()
    ]
    vote_counts = [counts for counts in vote_counts if counts.total() > 1]
    if not vote_counts:
        return None
    pooled_counts = sum(vote_counts, Counter[str]())
    weighted_sum = sum(counts.total() * _compute_pairwise_agreement(counts) for counts in vote_counts)
    observed = weighted_sum / pooled_counts.total()
    expected = _compute_pairwise_agreement(pooled_counts)
    alpha = (observed - expected) / (1 - expected) if expected < 1 else None
    return Agreement(len(vote_counts), observed, alpha)


def _compute_pairwise_agreement(verdict_counts: Counter[str]) -> float:
    """Return the probability that two verdicts, drawn without replacement, are equal."""
    total = verdict_counts.total()
    return sum(count * (count - 1) for count in verdict_counts.values()) / (total * (total - 1))


def _aggregate_uncorrected_verdicts(pair_reviews: Iterable[Review]) -> str:
    return aggregate_verdicts(map(_get_uncorrected_verdict, select_votes(pair_reviews)))


def _get_uncorrected_verdict(review: Review) -> str:
    """Downgrade "good" to "minor" if the review has a correction, since the mined text needed it."""
    return MINOR if review.verdict == GOOD and (review.source or review.target) else review.verdict


def _count_skipped_pairs(reviews: Sequence[Review]) -> int:
    """Count the positions without a verdict, up to the last one in `reviews`, summed over samples.

    A sample is in random order, so stopping early causes no bias, but skipping a pair may.
    """
    skipped_count = 0
    for sample_reviews in group_reviews(reviews, lambda review: review.sample).values():
        last_position = max(review.position for review in sample_reviews)
        # Position 0 means that the review has no position.
        judged_positions = {review.position for review in sample_reviews if review.verdict != SKIPPED} - {0}
        skipped_count += last_position - len(judged_positions)
    return skipped_count


def _estimate_proportion(success_count: int, judged_count: int, skipped_count: int) -> Estimate:
    """Return a Wilson score interval in which each bound assumes the worst case for the skipped pairs."""
    sample_size = judged_count + skipped_count
    low = _compute_wilson_lower_bound(success_count, sample_size)
    high = 1 - _compute_wilson_lower_bound(judged_count - success_count, sample_size)
    return Estimate(success_count / judged_count, low, high)


def _compute_wilson_lower_bound(success_count: int, sample_size: int) -> float:
    margin = _Z_SCORE * sqrt(success_count * (sample_size - success_count) / sample_size + _Z_SCORE**2 / 4)
    return max((success_count + _Z_SCORE**2 / 2 - margin) / (sample_size + _Z_SCORE**2), 0.0)
