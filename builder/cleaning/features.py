"""The input features of the faithfulness network: one row for each word."""

from functools import cache
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from builder.cleaning.embedding_features import compute_embedding_features
from builder.models.encoder import Vectors
from builder.text.tokenization import WORD, Pair
from builder.word_alignment.bilingual_embeddings import BilingualEmbeddings
from builder.word_alignment.encoded_sentence import EncodedSentence
from builder.word_alignment.word_matching import WordAlignment

# Additive smoothing of both lengths, since one extra word in a short sentence is not an extra clause.
_SMOOTHING_CHARACTERS = 20
_SMOOTHING_WORDS = 3
# A span is a gap if its share of the coverage is below this fraction of its share of the text.
_EXPECTED_COVERAGE_FRACTION = 0.7
# The bounds of a gap's length, as fractions of the sentence.
_MIN_GAP_LENGTH = 0.2
_MAX_GAP_LENGTH = 0.7
_MIN_GAP_SCORE = -0.3
# Added for each end of a gap that is at punctuation, where clauses begin and end.
_PUNCTUATION_BONUS = 0.04
# Occurrence counts saturate here, so that a corpus larger than any in training gives no unseen values.
_MAX_OCCURRENCE_COUNT = 200
# Indices into the first axis of the stacked word-pair matrices. Those before _SIMILARITY are its components.
_SIMILARITY = 3
_CONTEXT_SIMILARITY = 5


class LengthRatios(NamedTuple):
    """Smoothed log ratios of the source length to the target length."""

    characters: float
    words: float

    @classmethod
    def from_pair(cls, pair: Pair) -> "LengthRatios":
        source, target = pair
        character_ratio = (len(source) + _SMOOTHING_CHARACTERS) / (len(target) + _SMOOTHING_CHARACTERS)
        source_word_count = len(WORD.findall(source))
        target_word_count = len(WORD.findall(target))
        word_ratio = (source_word_count + _SMOOTHING_WORDS) / (target_word_count + _SMOOTHING_WORDS)
        return cls(log(character_ratio), log(word_ratio))


class PairFeatures(NamedTuple):
    # Shape (source words + target words, features).
    rows: Vectors
    # For each row, the row of the most similar word of the other side.
    partners: NDArray[np.intp]
    source_length: int


def compute_pair_features(
    match: WordAlignment,
    median_ratios: LengthRatios,
    check_features: tuple[Vectors, Vectors],
    embeddings: BilingualEmbeddings | None,
) -> PairFeatures:
    """`check_features` are each side's word features from UncertainChecker, of shape (features, words).

    The features are symmetric in the sides, so that one network reads both, in any language pair.
    """
    ratios = LengthRatios.from_pair((match.source.text, match.target.text))
    excess_ratios = np.subtract(ratios, median_ratios)
    source_summary = _compute_sentence_features(match, 0)
    target_summary = _compute_sentence_features(match, 1)
    weighted_links = match.links * np.maximum(match.similarity, 0)
    source_length, target_length = weighted_links.shape
    # For each word pair, how well the neighbours of the two words match each other.
    context_similarity = (
        _build_neighbour_kernel(source_length) @ weighted_links @ _build_neighbour_kernel(target_length)
    )
    matrices = np.array(
        [
            match.cosines,
            match.phonetic_similarity,
            match.lexicon_probabilities,
            match.similarity,
            match.links,
            context_similarity,
        ]
    )
    source_features = _compute_word_features(
        match, 0, matrices, [match.sentence_cosine, *excess_ratios, *source_summary, *target_summary]
    )
    target_features = _compute_word_features(
        match,
        1,
        matrices.transpose(0, 2, 1),
        [match.sentence_cosine, *-excess_ratios, *target_summary, *source_summary],
    )
    word_features = np.vstack([source_features, target_features])
    embedding_features = compute_embedding_features(match, embeddings)
    rows = np.hstack([word_features, np.hstack(check_features).T, embedding_features])
    partners = np.append(match.similarity.argmax(axis=1) + source_length, match.similarity.argmax(axis=0))
    return PairFeatures(rows, partners, source_length)


def _compute_sentence_features(match: WordAlignment, side: int) -> list[float]:
    sentence = match.sides[side]
    coverage = match.coverage[side]
    length_shares = sentence.word_lengths / sentence.word_lengths.sum()
    return [
        log(len(coverage)),
        length_shares @ coverage,
        length_shares @ match.link_mass[side],
        _compute_max_gap_score(sentence, coverage),
    ]


def _compute_word_features(
    match: WordAlignment, side: int, matrices: Vectors, shared_features: list[float]
) -> Vectors:
    """Return one side's features, of shape (words, features). The network depends on the column order.

    `matrices` has shape (6, words of this side, words of the other side). A word's partner is the most
    similar word of the other side. `shared_features` is appended to every row.
    """
    sentence = match.sides[side]
    other_sentence = match.sides[1 - side]
    word_count = len(sentence.words)
    other_word_count = len(other_sentence.words)
    word_indices = np.arange(word_count)
    partners = matrices[_SIMILARITY].argmax(axis=1)
    # The distortion: the distance between the partners of consecutive words.
    jumps = np.diff(partners, prepend=-1, append=other_word_count)
    jumps_before = jumps[:-1]
    jumps_after = jumps[1:]
    columns = [
        *matrices[:, word_indices, partners],
        *matrices[:_SIMILARITY].max(axis=2),
        # The partner's own best scores.
        *matrices[: _SIMILARITY + 1].max(axis=1)[:, partners],
        match.coverage[side],
        match.link_mass[side],
        *sentence.shape_flags,
        # Whether the word and its partner are both capitalized, and both numeric.
        *(sentence.shape_flags * other_sentence.shape_flags[:, partners]),
        np.log(sentence.word_lengths),
        np.log1p(sentence.subword_counts),
        np.log(other_sentence.word_lengths[partners]),
        sentence.punctuation_flags[:-1],
        sentence.punctuation_flags[1:],
        sentence.sentence_initial_flags,
        np.tanh(jumps_before / 3),
        np.tanh(jumps_after / 3),
        1 / (1 + np.abs(jumps_before)),
        1 / (1 + np.abs(jumps_after)),
        # The distance from the diagonal.
        np.abs((word_indices + 0.5) / word_count - (partners + 0.5) / other_word_count),
        # The best context similarity to any word, which need not be the partner.
        matrices[_CONTEXT_SIMILARITY].max(axis=1),
        *_compute_lexicon_features(match, side),
    ]
    shared_columns = np.array(shared_features)[:, None].repeat(word_count, 1)
    return np.vstack([np.array(columns), shared_columns], dtype=np.float32).T


def _compute_lexicon_features(match: WordAlignment, side: int) -> list[Vectors]:
    """Return seven feature columns of shape (words,) for each lexicon."""
    columns = []
    for lookups in match.translations:
        forward = lookups[side]
        backward = lookups[1 - side]
        columns += [
            np.log1p(np.minimum(forward.occurrence_counts, _MAX_OCCURRENCE_COUNT)),
            forward.translated_share,
            forward.top_translation_share,
            forward.probabilities.max(axis=1),
            np.sqrt(np.minimum(forward.probabilities.sum(axis=1), 1)),
            np.sqrt(backward.probabilities.max(axis=0)),
            # The log likelihood of IBM Model 1, which separates small probabilities from 0.
            np.log(backward.probabilities.sum(axis=0) + 0.002),
        ]
    return columns


@cache
def _build_neighbour_kernel(word_count: int) -> Vectors:
    """Return a (word_count, word_count) band matrix: 0.5 at distance 1, 0.25 at distance 2, otherwise 0."""
    distances = np.abs(np.arange(word_count) - np.arange(word_count)[:, None])
    weight_by_distance = np.array([0, 0.5, 0.25, 0], np.float32)
    return np.asarray(weight_by_distance[np.minimum(distances, 3)])


def _compute_max_gap_score(sentence: EncodedSentence, coverage: Vectors) -> float:
    """Return the largest deficit of any span against its expected share of the alignment coverage."""
    cumulative_length = _compute_cumulative_shares(sentence.word_lengths)
    cumulative_coverage = _compute_cumulative_shares(sentence.word_lengths * coverage + 1e-9)
    cumulative_deficit = _EXPECTED_COVERAGE_FRACTION * cumulative_length - cumulative_coverage
    bonus = _PUNCTUATION_BONUS * sentence.punctuation_flags
    # Both have shape (start boundary, end boundary).
    span_lengths = cumulative_length - cumulative_length[:, None]
    gap_scores = (cumulative_deficit + bonus) - (cumulative_deficit - bonus)[:, None]
    is_candidate = (span_lengths > _MIN_GAP_LENGTH) & (span_lengths < _MAX_GAP_LENGTH)
    return float(gap_scores.max(where=is_candidate, initial=_MIN_GAP_SCORE))


def _compute_cumulative_shares(values: Vectors) -> Vectors:
    """Return the prefix sums of `values`, scaled to run from 0 to 1. The shape is (len(values) + 1,)."""
    prefix_sums = np.cumsum(np.append(0, values))
    return np.asarray(prefix_sums / prefix_sums[-1])
