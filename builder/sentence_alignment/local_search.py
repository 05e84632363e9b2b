"""Local search that widens one-to-one links where a translator split a sentence or merged several."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from builder.sentence_alignment.link_features import LinkFeatureExtractor
from builder.sentence_alignment.links import Link, SentenceId
from builder.sentence_alignment.similarity_matrix import MIN_MATCH_POSTERIOR, SimilarityMatrix
from builder.sentence_alignment.weights import compute_linear_score
from builder.word_alignment.lexicon import Lexicon

# The maximum sentence count of a link, over both sides: 2-2, 1-3 or 3-1.
MAX_LINK_SIZE = 4
# The prefilter log odds that a move must exceed for its sentences to be encoded.
_MIN_PREFILTER_GAIN = -2.5
# The log odds that a move must exceed to be applied. It is negative because a wrong merge only loses a
# pair, while a missed merge may release a partial translation.
_MIN_GAIN = -0.7


class Move(NamedTuple):
    """A replacement of some links by others."""

    removed: tuple[Link, ...]
    added: tuple[Link, ...]

    def compute_feature_delta(
        self, extract_features: Callable[[Link], Mapping[str, float]]
    ) -> dict[str, float]:
        """Return the summed features of `added` minus those of `removed`."""
        delta: dict[str, float] = {}
        for link in self.removed:
            for name, value in extract_features(link).items():
                delta[name] = delta.get(name, 0) - value
        for link in self.added:
            for name, value in extract_features(link).items():
                delta[name] = delta.get(name, 0) + value
        return delta


class LocalSearch:
    """Greedy local search over one document pair's links, starting from its one-to-one matches."""

    def __init__(self, matrix: SimilarityMatrix, lexicon: Lexicon) -> None:
        self.matrix = matrix
        # The current links, with their match probabilities.
        self.links = {
            Link.from_cell(cell): float(matrix.posteriors[cell])
            for cell in matrix.find_matches(MIN_MATCH_POSTERIOR)
        }
        extractor = LinkFeatureExtractor(matrix, lexicon)
        self._extract_prefilter_features = cache(extractor.extract_prefilter_features)
        self._extract_encoder_features = cache(extractor.extract_encoder_features)
        self._tried_moves: set[Move] = set()

    def select_candidate_moves(self) -> list[Move]:
        """Return the untried moves that pass the prefilter, and mark all current moves as tried."""
        distinct_moves = dict.fromkeys(generate_moves(self.matrix, list(self.links)))
        untried_moves = [move for move in distinct_moves if move not in self._tried_moves]
        self._tried_moves.update(untried_moves)
        return [move for move in untried_moves if self._compute_prefilter_gain(move) > _MIN_PREFILTER_GAIN]

    def apply_best_moves(self, candidate_moves: list[Move]) -> None:
        """Apply moves in order of decreasing gain. The caller must first compute their sentence embeddings.

        A move that overlaps one applied in this call is skipped, and can be selected again.
        """
        gains = {move: self._compute_gain(move) for move in candidate_moves}
        accepted_moves = [move for move in candidate_moves if gains[move] > _MIN_GAIN]
        changed_sentences: set[SentenceId] = set()
        for move in sorted(accepted_moves, key=lambda move: -gains[move]):
            sentences = {sentence for link in move.removed + move.added for sentence in link.sentence_ids}
            if sentences & changed_sentences:
                self._tried_moves.remove(move)
                continue
            changed_sentences |= sentences
            self._apply_move(move, gains[move])

    def _apply_move(self, move: Move, gain: float) -> None:
        previous_probability = max(self.links[link] for link in move.removed)
        for link in move.removed:
            del self.links[link]
        for link in move.added:
            # The one-to-one constraint divided the posterior among the cells of a wide link, so sum them.
            summed_posterior = self.matrix.posteriors[np.ix_(link.source, link.target)].sum()
            # The sum is at least the replaced links' probability, and a positive gain adds to its log odds.
            probability = np.clip(summed_posterior, previous_probability, 1)
            self.links[link] = float(expit(logit(probability) + max(gain, 0)))

    def _compute_prefilter_gain(self, move: Move) -> float:
        delta = move.compute_feature_delta(self._extract_prefilter_features)
        return compute_linear_score(self.matrix.weights.link_prefilter, delta)

    def _compute_gain(self, move: Move) -> float:
        delta = move.compute_feature_delta(self._extract_encoder_features)
        return compute_linear_score(self.matrix.weights.link, delta)


def generate_moves(matrix: SimilarityMatrix, links: list[Link]) -> Iterator[Move]:
    """Yield the moves that extend a link by an adjacent sentence, or merge it with that sentence's link."""
    link_by_sentence = {sentence: link for link in links for sentence in link.sentence_ids}
    for link in links:
        for side, span in enumerate(link):
            for index in (span.start - 1, span.stop):
                extended = link.replace_span(side, _merge_spans(span, range(index, index + 1)))
                if not _is_allowed_link(matrix, extended):
                    continue
                neighbor = link_by_sentence.get((side, index))
                if neighbor is None:
                    yield Move((link,), (extended,))
                    continue
                yield Move((link, neighbor), (extended, *_remove_sentence(neighbor, side, index)))
                merged = Link(
                    _merge_spans(link.source, neighbor.source), _merge_spans(link.target, neighbor.target)
                )
                is_contiguous = merged.size == link.size + neighbor.size
                if index == span.stop and is_contiguous and _is_allowed_link(matrix, merged):
                    yield Move((link, neighbor), (merged,))


def _is_allowed_link(matrix: SimilarityMatrix, link: Link) -> bool:
    return link.size <= MAX_LINK_SIZE and matrix.is_valid_link(link)


def _remove_sentence(link: Link, side: int, index: int) -> list[Link]:
    """Return the link without the first or last sentence of one side, or no link if that side is emptied."""
    span = link[side]
    remainder = span[1:] if index == span.start else span[:-1]
    return [link.replace_span(side, remainder)] if remainder else []


def _merge_spans(first: range, second: range) -> range:
    """Return the smallest span that covers both."""
    return range(min(first.start, second.start), max(first.stop, second.stop))
