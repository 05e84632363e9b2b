"""Soft word alignment of two encoded sentences, from contextual vectors, phonetic keys and lexicons."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from rapidfuzz.distance import JaroWinkler
from rapidfuzz.process import cdist

from builder.models.encoder import Vectors
from builder.word_alignment.encoded_sentence import EncodedSentence
from builder.word_alignment.lexicon import Lexicon

# Unrelated words reach this Jaro-Winkler similarity, so only the excess over it counts.
_PHONETIC_BASELINE = 0.75
_PHONETIC_WEIGHT = 1.2
_LEXICON_WEIGHT = 0.5
# Of the softmax over a word's similarities.
_INVERSE_TEMPERATURE = 16
# Similarity above this adds nothing to a word's coverage.
_MAX_COVERAGE_SIMILARITY = 0.8


class WordAlignment:
    """Each matrix has shape (source word, target word)."""

    def __init__(
        self,
        source: EncodedSentence,
        target: EncodedSentence,
        lexicons: Sequence[Lexicon],
        own_weight: float = 1,
    ) -> None:
        """`own_weight` is this pair's weight in the lexicons' training, which their lookups leave out."""
        self.source = source
        self.target = target
        self.sides = source, target
        self.cosines: Vectors = source.vectors @ target.vectors.T
        self.phonetic_similarity: Vectors = cdist(
            source.phonetic_keys, target.phonetic_keys, scorer=JaroWinkler.similarity
        )
        # For each lexicon: the statistics of the source words and of the target words.
        self.translations = [
            lexicon.lookup_translations(source.words, target.words, own_weight) for lexicon in lexicons
        ]
        # The geometric mean of p(target | source) and p(source | target), maximised over the lexicons.
        products = [
            forward.probabilities * backward.probabilities.T for forward, backward in self.translations
        ]
        self.lexicon_probabilities: Vectors = np.sqrt(np.max(products, axis=0))
        self.similarity: Vectors = (
            self.cosines
            + _PHONETIC_WEIGHT * np.maximum(self.phonetic_similarity - _PHONETIC_BASELINE, 0)
            + _LEXICON_WEIGHT * np.sqrt(self.lexicon_probabilities)
        )
        # The geometric mean of the row and column softmaxes, each with a null alignment of similarity 0.
        # It is near 1 where two words are each other's best match by a clear margin.
        weights = np.exp(_INVERSE_TEMPERATURE * self.similarity)
        row_totals = weights.sum(axis=1, keepdims=True) + 1
        column_totals = weights.sum(axis=0) + 1
        self.links: Vectors = weights / np.sqrt(row_totals) / np.sqrt(column_totals)

    @cached_property
    def weighted_links(self) -> Vectors:
        """The links, weighted by similarity."""
        return self.links * np.clip(self.similarity, 0, _MAX_COVERAGE_SIMILARITY)

    @cached_property
    def coverage(self) -> tuple[Vectors, Vectors]:
        """For each side, each word's alignment coverage: the sum of its weighted links."""
        return self.weighted_links.sum(axis=1), self.weighted_links.sum(axis=0)

    @cached_property
    def link_mass(self) -> tuple[Vectors, Vectors]:
        """For each side, the sum of each word's links, capped at 1."""
        return np.minimum(self.links.sum(axis=1), 1), np.minimum(self.links.sum(axis=0), 1)

    @property
    def sentence_cosine(self) -> float:
        """The cosine of the two sentence vectors."""
        return float(self.source.sentence_vector @ self.target.sentence_vector)
