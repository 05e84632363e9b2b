"""Removes from a wide link each sentence that has no counterpart of its own.

The link scorers sum over a link's sentences, so a short untranslated one changes their score little.
"""

from math import log

import numpy as np
from numpy.typing import NDArray

from builder.sentence_alignment.links import Link, SentenceId
from builder.sentence_alignment.similarity_matrix import SimilarityMatrix
from builder.text.document import Document
from builder.word_alignment.encoded_sentence import EncodedSentence, concatenate_sentences
from builder.word_alignment.lexicon import Lexicon
from builder.word_alignment.word_matching import WordAlignment

# A joined sentence needs this support: its exclusive coverage, plus what it adds to the link's weighted
# cosine and length balance. The support of an untranslated sentence is about 0.
_MIN_SUPPORT = 0.08
_COSINE_WEIGHT = 0.5
_IMBALANCE_WEIGHT = 0.1
# Characters added to both sides of a length ratio.
_LENGTH_SMOOTHING = 10
# Unrelated words reach the lower similarity, and translations the higher one.
_MIN_SIMILARITY = 0.15
_MAX_SIMILARITY = 0.8
_NAME_STEM_LENGTH = 6
_MIN_TOPIC_SENTENCES = 10
_WordMask = NDArray[np.bool_]


def prune_joins(links: dict[Link, float], matrix: SimilarityMatrix, lexicon: Lexicon) -> dict[Link, float]:
    """Return `links` with their match probabilities. The sentences of the wide links must be encoded."""
    pruned_links = {}
    for link, probability in links.items():
        if pruned := _prune_link(link, matrix, lexicon):
            pruned_links[pruned] = probability
    return pruned_links


def _prune_link(link: Link, matrix: SimilarityMatrix, lexicon: Lexicon) -> Link | None:
    """Remove the least supported sentence repeatedly. Return None if that would leave a gap in a side."""
    while link.size > 2:
        supports = _compute_supports(link, matrix, lexicon)
        side, index = min(supports, key=supports.__getitem__)
        if supports[side, index] >= _MIN_SUPPORT:
            break
        span = link[side]
        if index not in (span[0], span[-1]):
            return None
        link = link.replace_span(side, span[1:] if index == span[0] else span[:-1])
    return link


def _compute_supports(link: Link, matrix: SimilarityMatrix, lexicon: Lexicon) -> dict[SentenceId, float]:
    """Return the evidence of a counterpart for each sentence that shares its side with another."""
    sentences = [[matrix.encodings[side][index] for index in span] for side, span in enumerate(link)]
    source, target = map(concatenate_sentences, sentences)
    alignment = WordAlignment(source, target, [lexicon])
    link_score = _score_sides(source, target, matrix)
    supports = {}
    for side, span in enumerate(link):
        if len(span) == 1:
            continue
        sentence_by_word = np.repeat(span, [len(sentence.words) for sentence in sentences[side]])
        is_evidence = ~_flag_topic_names(alignment.sides[side], matrix.sides[side].document)
        for index in span:
            rest = concatenate_sentences([matrix.encodings[side][other] for other in span if other != index])
            ablated_score = _score_sides(source, rest, matrix) if side else _score_sides(rest, target, matrix)
            coverage = _compute_exclusive_coverage(alignment, side, sentence_by_word == index, is_evidence)
            supports[side, index] = coverage + link_score - ablated_score
    return supports


def _compute_exclusive_coverage(
    alignment: WordAlignment, side: int, is_own: _WordMask, is_evidence: _WordMask
) -> float:
    """Return by how much a sentence matches words of the other side better than the rest of its side does.

    The excess similarity is summed over the characters of both sides, and divided by the sentence's length.
    """
    # Shape (words of the other side, words of this side).
    similarity = np.minimum(alignment.similarity if side else alignment.similarity.T, _MAX_SIMILARITY)
    baseline = similarity[:, ~is_own].max(axis=1, initial=_MIN_SIMILARITY, keepdims=True)
    excess = np.maximum(similarity[:, is_own] - baseline, 0) * is_evidence[is_own]
    own_lengths = alignment.sides[side].word_lengths[is_own]
    other_lengths = alignment.sides[1 - side].word_lengths
    return float((excess.max(axis=0) @ own_lengths + excess.max(axis=1) @ other_lengths) / own_lengths.sum())


def _flag_topic_names(sentence: EncodedSentence, document: Document) -> _WordMask:
    """Flag the names that so many sentences of `document` contain that they identify none."""

    def is_topic_name(word: str) -> bool:
        stem = word[:_NAME_STEM_LENGTH]
        return stem[0].isupper() and sum(stem in text for text in document.sentences) >= _MIN_TOPIC_SENTENCES

    return np.array(list(map(is_topic_name, sentence.words)))


def _score_sides(source: EncodedSentence, target: EncodedSentence, matrix: SimilarityMatrix) -> float:
    log_ratio = log((len(source.text) + _LENGTH_SMOOTHING) / (len(target.text) + _LENGTH_SMOOTHING))
    cosine = float(source.sentence_vector @ target.sentence_vector)
    return _COSINE_WEIGHT * cosine - _IMBALANCE_WEIGHT * abs(log_ratio - matrix.log_length_ratio)
