"""Merges two adjacent pairs that fail only because their sides have different sentence boundaries."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from builder.cleaning.classifier import PairClassifier, Verdict
from builder.cleaning.features import LengthRatios
from builder.cleaning.trimming import TrimResult, is_acceptable_repair
from builder.sentence_alignment.local_search import MAX_LINK_SIZE
from builder.sentence_alignment.mining import MinedPair, concatenate_pairs
from builder.support.batching import batched
from builder.text.tokenization import Pair
from builder.word_alignment.encoded_sentence import concatenate_sentences
from builder.word_alignment.word_matching import WordAlignment

# A pair is unbalanced if its log length ratio differs from the corpus median by more than this.
_MAX_BALANCED_EXCESS = 0.15
# The words that one pair lacks must show in the length ratio of the other.
_MIN_PARTNER_EXCESS = 0.05
# A merged pair must score within this of a valid half, so that the half cannot mask an invalid neighbour.
_MAX_FAITHFULNESS_DROP = 0.15
# The alignment coverage that must cross between the halves: that of two or three translated words.
_MIN_CROSSING_COVERAGE = 1.1
# These show that the sides contradict each other, which no merge repairs.
_CONTRADICTION_RULES = ("names", "template_mismatch")


class MergeCandidate(NamedTuple):
    halves: tuple[Pair, Pair]
    merged: Pair
    # The merged pair's faithfulness must exceed this.
    min_faithfulness: float


def find_boundary_mismatches(
    pairs: Sequence[MinedPair], results: Sequence[TrimResult], median_ratios: LengthRatios
) -> Iterator[tuple[int, MergeCandidate]]:
    """Yield adjacent pairs that have excess text on opposite sides, with the index of the first.

    At least one of the two must be unbalanced, and rejected or trimmed.
    """
    excesses = [LengthRatios.from_pair(pair.texts).characters - median_ratios.characters for pair in pairs]
    needs_repair = [
        abs(excess) > _MAX_BALANCED_EXCESS and (result.verdict.rule is not None or result.texts != pair.texts)
        for excess, result, pair in zip(excesses, results, pairs, strict=True)
    ]
    for first in range(len(pairs) - 1):
        second = first + 1
        if not pairs[second].continues_previous or not (needs_repair[first] or needs_repair[second]):
            continue
        if excesses[first] * excesses[second] >= 0:
            continue
        if min(abs(excesses[first]), abs(excesses[second])) < _MIN_PARTNER_EXCESS:
            continue
        if any(results[index].verdict.rule in _CONTRADICTION_RULES for index in (first, second)):
            continue
        merged = concatenate_pairs([pairs[first], pairs[second]])
        if merged.link.size > MAX_LINK_SIZE:
            continue
        valid_scores = [
            results[index].verdict.faithfulness for index in (first, second) if not needs_repair[index]
        ]
        min_faithfulness = max(valid_scores, default=0) - _MAX_FAITHFULNESS_DROP
        yield first, MergeCandidate((pairs[first].texts, pairs[second].texts), merged.texts, min_faithfulness)


def classify_merges(classifier: PairClassifier, candidates: Sequence[MergeCandidate]) -> list[Verdict | None]:
    """Return the verdict of each merged pair that is accepted, and None for the others."""
    cluster_sizes = _preselect_merges(classifier, candidates)
    merged_pairs = [candidate.merged for candidate in cluster_sizes]
    analyses = classifier.analyze(merged_pairs, list(cluster_sizes.values()))
    accepted = {
        candidate: analysis.verdict
        for candidate, analysis in zip(cluster_sizes, analyses, strict=True)
        if is_acceptable_repair(analysis) and analysis.verdict.faithfulness > candidate.min_faithfulness
    }
    return [accepted.get(candidate) for candidate in candidates]


def _preselect_merges(
    classifier: PairClassifier, candidates: Sequence[MergeCandidate]
) -> dict[MergeCandidate, int]:
    """Return the candidates that are worth encoding, each with the smaller cluster size of its halves.

    They pass the text rules, pass the classifier on the concatenated word vectors of their halves, and have
    word links between the halves.
    """
    pair_rules = classifier.text_checker.pair_rules
    candidates = [candidate for candidate in candidates if not pair_rules.find_violation(*candidate.merged)]
    halves = [half for candidate in candidates for half in candidate.halves]
    clusters = classifier.statistics.template_clusters
    half_sizes = map(clusters.get_size, clusters.extractor.extract(halves))
    source_halves = classifier.languages[0].encode_sentences([source for source, _ in halves])
    target_halves = classifier.languages[1].encode_sentences([target for _, target in halves])
    preselected = {}
    for candidate, sources, targets, sizes in zip(
        candidates, batched(source_halves, 2), batched(target_halves, 2), batched(half_sizes, 2), strict=True
    ):
        cluster_size = min(sizes)
        analysis = classifier.analyze_encoded(
            concatenate_sentences(sources), concatenate_sentences(targets), cluster_size
        )
        if analysis.verdict.rule or not analysis.match:
            continue
        crossing = _compute_crossing_coverage(analysis.match, len(sources[0].words), len(targets[0].words))
        if crossing >= _MIN_CROSSING_COVERAGE:
            preselected[candidate] = cluster_size
    return preselected


def _compute_crossing_coverage(match: WordAlignment, source_boundary: int, target_boundary: int) -> float:
    """Return the coverage between one half's source and the other's target, in the stronger direction.

    The boundaries are the word counts of the first half. Without such links a merge only dilutes an error.
    """
    forward = match.weighted_links[:source_boundary, target_boundary:].sum()
    backward = match.weighted_links[source_boundary:, :target_boundary].sum()
    return float(max(forward, backward))
