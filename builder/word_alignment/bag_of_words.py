"""Sparse bag-of-words features that need no encoder: stems and hashed character n-grams, with IDF weights."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from builder.languages.vocabulary import Vocabulary
from builder.text.tokenization import WORD
from builder.word_alignment.lexicon import hash_stem
from builder.word_alignment.phonetic_keys import compute_phonetic_keys

CHAR_NGRAM_BUCKETS = 1 << 16
_NGRAM_SIZES = (3, 4)
_ROLLING_HASH_BASE = np.uint32(1_000_003)
# Knuth's multiplicative hash: the top 16 bits of the product are the bucket.
_BUCKET_MULTIPLIER = np.uint32(2_654_435_761)


class BagOfWords:
    """Binary (text, feature) matrices. The features of a text do not depend on the other texts."""

    def __init__(self, texts: Sequence[str], vocabulary: Vocabulary) -> None:
        self.words, self._word_matrix = build_term_matrix(map(WORD.findall, texts))
        self._vocabulary = vocabulary
        stem_hashes = np.fromiter(map(hash_stem, self.words), np.int64)
        self.stem_ids, self._stem_columns = np.unique(stem_hashes, return_inverse=True)

    def project_word_features(self, word_features: sparse.csr_array) -> sparse.csr_array:
        """Return the binary (text, feature) matrix of the features that any word of a text has.

        `word_features` has shape (word, feature), with the rows in the order of `words`.
        """
        text_features = self._word_matrix @ word_features
        text_features.data[:] = 1
        return text_features

    @cached_property
    def stems(self) -> sparse.csr_array:
        """Shape (text, stem), with the columns in the order of `stem_ids`."""
        return self.project_word_features(build_one_hot_matrix(self._stem_columns, len(self.stem_ids)))

    @cached_property
    def char_ngrams(self) -> sparse.csr_array:
        """The hashed character n-grams of the words' phonetic keys. Shape (text, CHAR_NGRAM_BUCKETS)."""
        phonetic_keys = compute_phonetic_keys(self.words, self._vocabulary.sounds)
        return self.project_word_features(_hash_char_ngrams(phonetic_keys))


def build_term_matrix(sentences: Iterable[Iterable[str]]) -> tuple[list[str], sparse.csr_array]:
    """Return the distinct terms in order of first occurrence, and the (sentence, term) incidence matrix."""
    term_ids: defaultdict[str, int] = defaultdict(count().__next__)
    rows = [list(map(term_ids.__getitem__, terms)) for terms in sentences]
    return list(term_ids), build_incidence_matrix(rows, len(term_ids))


def build_incidence_matrix(rows: Sequence[Sequence[int]], column_count: int) -> sparse.csr_array:
    """Return a matrix with an entry of 1 for each column index in `rows`, keeping order and duplicates."""
    columns = np.fromiter(chain.from_iterable(rows), np.int32)
    row_offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    values = np.ones(len(columns), np.float32)
    return sparse.csr_array((values, columns, row_offsets), shape=(len(rows), column_count))


def build_one_hot_matrix(columns: NDArray[np.int64], column_count: int) -> sparse.csr_array:
    """Return a matrix whose row i has a single 1, at `columns[i]`."""
    values = np.ones(len(columns), np.float32)
    row_offsets = np.arange(len(columns) + 1, dtype=np.int32)
    return sparse.csr_array(
        (values, columns.astype(np.int32), row_offsets), shape=(len(columns), column_count)
    )


def count_document_frequencies(features: sparse.csr_array) -> NDArray[np.int32]:
    """Return the document frequency of each column of a binary (text, feature) matrix."""
    return np.bincount(features.indices, minlength=features.shape[1]).astype(np.int32)


def compute_idf_vectors(
    features: sparse.csr_array, document_frequencies: NDArray[np.int32], text_count: int
) -> sparse.csr_array:
    """Return the binary (text, feature) matrix `features` with smoothed IDF weights and L2-normalised rows.

    `document_frequencies` has shape (feature,), and was counted over `text_count` texts.
    """
    idf = np.log((text_count + 1) / (document_frequencies[features.indices] + 0.5)).astype(np.float32)
    idf_matrix = sparse.csr_array((idf, features.indices, features.indptr), shape=features.shape)
    return normalize_sparse_rows(idf_matrix)


def normalize_sparse_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """L2-normalise the rows of `matrix`, overwriting its values, and return it."""
    squares = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), shape=matrix.shape)
    norms = np.maximum(np.sqrt(squares.sum(axis=1)), 1e-9)
    matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    return matrix


def _hash_char_ngrams(words: list[str]) -> sparse.csr_array:
    """Return the (word, CHAR_NGRAM_BUCKETS) n-gram counts. Each word is padded with a space at both ends."""
    padded_words = [f" {word} " for word in words]
    code_points = np.frombuffer("".join(padded_words).encode("utf-32-le"), np.uint32)
    lengths = list(map(len, padded_words))
    word_indices: NDArray[np.int32] = np.repeat(np.arange(len(words), dtype=np.int32), lengths)
    rows = []
    columns = []
    # hashes[i] is the polynomial hash of the n-gram that starts at character i.
    hashes = code_points
    for size in range(2, max(_NGRAM_SIZES) + 1):
        hashes = hashes[:-1] * _ROLLING_HASH_BASE + code_points[size - 1 :]
        if size in _NGRAM_SIZES:
            is_within_word = word_indices[: len(hashes)] == word_indices[size - 1 :]
            rows.append(word_indices[size - 1 :][is_within_word])
            columns.append(((hashes[is_within_word] * _BUCKET_MULTIPLIER) >> 16).astype(np.int32))
    coordinates = np.concatenate(rows), np.concatenate(columns)
    values = np.ones(len(coordinates[0]), np.float32)
    return sparse.csr_array((values, coordinates), shape=(len(words), CHAR_NGRAM_BUCKETS))
