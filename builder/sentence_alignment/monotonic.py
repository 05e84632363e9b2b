"""Monotonic alignment: a CRF selects all links jointly, for a translation that keeps the sentence order."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from itertools import product

import numpy as np
from scipy.special import expit

from builder.sentence_alignment.forward_backward import get_link_bounds, run_forward_backward
from builder.sentence_alignment.links import Cell, Link, SentenceId
from builder.sentence_alignment.monotonic_features import MonotonicFeatureExtractor
from builder.sentence_alignment.similarity_matrix import MIN_MATCH_POSTERIOR, SimilarityMatrix
from builder.sentence_alignment.weights import compute_linear_score
from builder.word_alignment.lexicon import Lexicon

# The key in weights.toml of the CRF's weight for adjacent links.
ADJACENCY_WEIGHT_KEY = "unbroken"
# A document pair is monotonic if it has this many matches, they cover this fraction of each side's
# characters, and this fraction of consecutive matches have increasing target indices.
_MIN_MATCH_COUNT = 8
_MIN_MATCHED_FRACTION = 0.6
_MIN_INCREASING_FRACTION = 0.9
_MAX_LINK_SIZE = 5
# Candidate links are generated around the cells with at least this HMM posterior.
_MIN_SEED_POSTERIOR = 0.02
# A candidate link with a lower prefilter posterior is pruned, and not encoded.
MIN_CANDIDATE_POSTERIOR = 0.002
# A link with at least this prefilter posterior is fixed: it is accepted without being encoded.
_MIN_FIXED_POSTERIOR = 0.98
# The CRF score that forces a fixed link into the alignment.
_FIXED_LINK_SCORE = 100.0
# The minimum CRF posterior of a selected link, and the minimum HMM posterior of a match out of order.
_MIN_SELECTED_POSTERIOR = 0.2
_MIN_REORDERED_POSTERIOR = 0.6
# The sides of a link with at most this score show no similarity.
_MAX_DISSIMILAR_SCORE = -3
# Subtracted from the score of a link that crosses a paragraph break.
_PARAGRAPH_BREAK_PENALTY = 2.0


def is_monotonic(matrix: SimilarityMatrix) -> bool:
    matches = np.array(matrix.find_matches(MIN_MATCH_POSTERIOR))  # (match, side)
    if len(matches) < _MIN_MATCH_COUNT:
        return False
    matched_fraction = min(
        features.character_counts[matched_indices].sum() / features.character_counts.sum()
        for features, matched_indices in zip(matrix.sides, matches.T, strict=True)
    )
    increasing_fraction = (np.diff(matches[:, 1]) > 0).mean()
    return bool(matched_fraction >= _MIN_MATCHED_FRACTION and increasing_fraction >= _MIN_INCREASING_FRACTION)


class MonotonicLattice:
    """The candidate links of one document pair, scored in two passes.

    The constructor runs the CRF on prefilter features, to fix or prune most candidates. The caller must then
    encode the sentences of `uncertain_links`, and call `decode_links`.
    """

    def __init__(self, matrix: SimilarityMatrix, lexicon: Lexicon) -> None:
        self.matrix = matrix
        self._extractor = MonotonicFeatureExtractor(matrix, lexicon)
        self._reordered_links = _find_reordered_links(matrix)
        candidates = _exclude_overlapping(generate_candidate_links(matrix), self._reordered_links)
        weights = matrix.weights.in_order_prefilter
        scores = {
            link: compute_linear_score(weights, self._extractor.extract_prefilter_features(link))
            - _PARAGRAPH_BREAK_PENALTY * _count_paragraph_breaks(matrix, link)
            for link in candidates
        }
        posteriors = _compute_link_posteriors(scores, weights)
        self._fixed_links = {
            link: posterior for link, posterior in posteriors.items() if posterior >= _MIN_FIXED_POSTERIOR
        }
        unpruned_links = [link for link in candidates if posteriors[link] >= MIN_CANDIDATE_POSTERIOR]
        self.uncertain_links = _exclude_overlapping(unpruned_links, self._fixed_links)

    def decode_links(self) -> dict[Link, float]:
        """Select non-overlapping links by greedy posterior decoding. Return their match probabilities."""
        weights = self.matrix.weights.in_order
        scores = {
            link: compute_linear_score(weights, self._extractor.extract_encoder_features(link))
            - _PARAGRAPH_BREAK_PENALTY * _count_paragraph_breaks(self.matrix, link)
            for link in self.uncertain_links
        }
        similar_scores = {link: score for link, score in scores.items() if score > _MAX_DISSIMILAR_SCORE}
        ranked_links = [*self._reordered_links.items(), *self._fixed_links.items()]
        ranked_links += self._rank_with_match_probabilities(self._compute_posteriors(similar_scores))
        if len(similar_scores) < len(scores):
            # A link that only its position supports ranks last, so it can fill a gap but cannot take a
            # sentence from a neighbor. Its match probability comes from its own score alone.
            gap_links = _rank_by_posterior(self._compute_posteriors(scores))
            ranked_links += [(link, expit(scores[link])) for link in gap_links]
        selected_links = {}
        aligned_sentences: set[SentenceId] = set()
        for link, probability in ranked_links:
            if aligned_sentences.isdisjoint(link.sentence_ids):
                selected_links[link] = min(float(probability), 1)
                aligned_sentences.update(link.sentence_ids)
        return selected_links

    def _compute_posteriors(self, scores: dict[Link, float]) -> dict[Link, float]:
        """Return the posteriors of the links in `scores`, given that none may cross a fixed link."""
        all_scores = scores | dict.fromkeys(self._fixed_links, _FIXED_LINK_SCORE)
        posteriors = _compute_link_posteriors(all_scores, self.matrix.weights.in_order)
        return {link: posteriors[link] for link in scores}

    def _rank_with_match_probabilities(self, posteriors: Mapping[Link, float]) -> list[tuple[Link, float]]:
        """A link's match probability is the highest marginal probability of any of its cells."""
        cell_marginals = np.zeros_like(self.matrix.posteriors)
        for link, posterior in posteriors.items():
            cell_marginals[np.ix_(link.source, link.target)] += posterior
        return [
            (link, cell_marginals[np.ix_(link.source, link.target)].max())
            for link in _rank_by_posterior(posteriors)
        ]


def _find_reordered_links(matrix: SimilarityMatrix) -> dict[Link, float]:
    """Return the confident matches that the translator moved out of order, with their HMM posteriors."""
    matches = matrix.find_matches(_MIN_REORDERED_POSTERIOR)
    reordered_matches = set(matches) - set(find_longest_increasing_subsequence(matches))
    return {Link.from_cell(cell): matrix.posteriors[cell] for cell in sorted(reordered_matches)}


def _rank_by_posterior(posteriors: Mapping[Link, float]) -> list[Link]:
    """Return the links that reach _MIN_SELECTED_POSTERIOR, most probable first."""
    links = [link for link, posterior in posteriors.items() if posterior >= _MIN_SELECTED_POSTERIOR]
    return sorted(links, key=lambda link: -posteriors[link])


def _exclude_overlapping(links: Iterable[Link], accepted_links: Iterable[Link]) -> list[Link]:
    aligned_sentences = {sentence for link in accepted_links for sentence in link.sentence_ids}
    return [link for link in links if aligned_sentences.isdisjoint(link.sentence_ids)]


def _compute_link_posteriors(scores: Mapping[Link, float], weights: Mapping[str, float]) -> dict[Link, float]:
    if not scores:
        return {}
    bounds = get_link_bounds(list(scores))
    marginals = run_forward_backward(bounds, np.array(list(scores.values())), weights[ADJACENCY_WEIGHT_KEY])
    return dict(zip(scores, marginals.posteriors.tolist(), strict=True))


def generate_candidate_links(matrix: SimilarityMatrix) -> list[Link]:
    """Return every valid link of at most _MAX_LINK_SIZE sentences that contains a seed cell.

    The seeds are the cells that reach _MIN_SEED_POSTERIOR, and the diagonal neighbors of each match.
    """
    seeds = {(row, column) for row, column in np.argwhere(matrix.posteriors >= _MIN_SEED_POSTERIOR).tolist()}
    for row, column in matrix.find_matches(MIN_MATCH_POSTERIOR):
        seeds.add((row - 1, column - 1))
        seeds.add((row + 1, column + 1))
    max_added_sentences = _MAX_LINK_SIZE - 2
    extensions = [
        extension
        for extension in product(range(max_added_sentences + 1), repeat=4)
        if sum(extension) <= max_added_sentences
    ]
    bounds = {
        (row - source_before, row + 1 + source_after, column - target_before, column + 1 + target_after)
        for row, column in seeds
        for source_before, source_after, target_before, target_after in extensions
    }
    links = (
        Link(range(source_start, source_stop), range(target_start, target_stop))
        for source_start, source_stop, target_start, target_stop in sorted(bounds)
    )
    return [link for link in links if matrix.is_valid_link(link) or _is_valid_across_break(matrix, link)]


def _is_valid_across_break(matrix: SimilarityMatrix, link: Link) -> bool:
    """In contiguous documents, a link may cross one paragraph break if its other side is one sentence."""
    has_words = all(
        features.document.is_contiguous
        and span.start >= 0
        and span.stop <= len(features.stem_counts)
        and all(features.stem_counts[span.start : span.stop].tolist())
        for features, span in zip(matrix.sides, link, strict=True)
    )
    return has_words and min(map(len, link)) == 1 and _count_paragraph_breaks(matrix, link) == 1


def _count_paragraph_breaks(matrix: SimilarityMatrix, link: Link) -> int:
    return sum(
        features.document.continues_previous[span.start + 1 : span.stop].count(False)
        for features, span in zip(matrix.sides, link, strict=True)
    )


def find_longest_increasing_subsequence(cells: list[Cell]) -> list[Cell]:
    """Return a longest chain of cells in which both indices strictly increase, in O(n log n) time."""
    # tails[k] is the cell with the lowest target index that ends a chain of k + 1 cells.
    tails: list[Cell] = []
    predecessors: dict[Cell, Cell | None] = {}
    # Descending target order within a row keeps two cells of that row out of one chain.
    for cell in sorted(cells, key=lambda cell: (cell[0], -cell[1])):
        length = bisect_left(tails, cell[1], key=lambda tail: tail[1])
        predecessors[cell] = tails[length - 1] if length else None
        if length == len(tails):
            tails.append(cell)
        else:
            tails[length] = cell
    chain = []
    current = tails[-1] if tails else None
    while current is not None:
        chain.append(current)
        current = predecessors[current]
    return chain[::-1]
