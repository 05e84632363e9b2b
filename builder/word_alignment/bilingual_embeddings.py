"""Bilingual word embeddings, each the scaled sum of the embeddings of the word's hashed character n-grams.

They are trained by noise-contrastive estimation, so that the log of a word's mean exponentiated dot product
with a sentence's words, plus its null alignment, estimates their pointwise mutual information. Unlike a stem
lexicon, they relate synonyms and rare word forms.
"""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from builder.models.encoder import Vectors
from builder.text.tokenization import fold_case

BUCKET_COUNT = 20_000
# The tables store integer multiples of this.
RESOLUTION = 0.1
# Dot products are clipped to this magnitude before they are exponentiated.
MAX_SCORE = 20
_PREFIX_LENGTHS = 2, 3, 4, 5, 6, 7, 9
_SUFFIX_LENGTH = 3
_INFIX_LENGTH = 4
_INFIX_OFFSETS = 2, 3, 4
_CACHED_WORD_COUNT = 100_000


def hash_ngrams(word: str) -> list[int]:
    """Return the buckets of the whole word, its suffix, its prefixes and its first infixes."""
    word = fold_case(word)
    ngrams = [f"<{word}>", f"{word[-_SUFFIX_LENGTH:]}>"]
    ngrams += [f"<{word[:length]}" for length in _PREFIX_LENGTHS if length <= len(word)]
    ngrams += [
        word[offset : offset + _INFIX_LENGTH]
        for offset in _INFIX_OFFSETS
        if offset + _INFIX_LENGTH <= len(word)
    ]
    return [zlib.crc32(ngram.encode()) % BUCKET_COUNT for ngram in ngrams]


class EmbeddingTable:
    """One language's embeddings. Column 0 is the score of a word's null alignment."""

    def __init__(self, rows: NDArray[np.int8]) -> None:
        """`rows` has shape (BUCKET_COUNT, 1 + dimension)."""
        self.rows = rows
        self._embed_word = lru_cache(_CACHED_WORD_COUNT)(self._sum_ngram_rows)

    def embed_words(self, words: Sequence[str]) -> Vectors:
        """Return an array of shape (word, 1 + dimension)."""
        return np.array(list(map(self._embed_word, words)))

    def _sum_ngram_rows(self, word: str) -> Vectors:
        buckets = hash_ngrams(word)
        total = self.rows[buckets].sum(axis=0, dtype=np.float32)
        return np.asarray(total * (RESOLUTION / len(buckets) ** 0.5))


# The source language's, then the target language's.
BilingualEmbeddings = tuple[EmbeddingTable, EmbeddingTable]
