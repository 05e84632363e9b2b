"""Retrieve the candidate translations of whole documents, without running the encoder."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from builder.models.encoder import Vectors
from builder.sentence_alignment.document_features import DocumentBatch
from builder.sentence_alignment.links import Cell
from builder.support.batching import split_into_slices
from builder.text.document import Document
from builder.word_alignment.encoded_sentence import LanguageEncoder, LanguageEncoders

# Each document's nearest neighbours by static embedding, which are then rescored with character n-grams.
_CANDIDATE_COUNT = 12
_MARGIN_NEIGHBOR_COUNT = 4
# Relative to the static embeddings' weight of 1.
_NGRAM_WEIGHT = 2
# These bound the memory of one block of the search, and of the rescoring.
_QUERIES_PER_BLOCK = 512
_CANDIDATES_PER_BLOCK = 4096

Indices = NDArray[np.int64]


def retrieve_candidates(
    sources: Sequence[Document], targets: Sequence[Document], languages: LanguageEncoders
) -> dict[Cell, float]:
    """Return (source index, target index) candidates with their margins, in descending order of margin.

    A margin is the candidate's similarity minus the mean similarity of both documents to their nearest
    neighbours, as in cross-domain similarity local scaling (CSLS).
    """
    source = _build_document_batch(sources, languages[0])
    target = _build_document_batch(targets, languages[1])
    forward = _find_nearest_neighbors(source.static_embeddings, target.static_embeddings)
    backward = _find_nearest_neighbors(target.static_embeddings, source.static_embeddings)
    rows, columns = np.unique(np.hstack([forward, backward[::-1]]), axis=1)
    blocks = split_into_slices(len(rows), _CANDIDATES_PER_BLOCK)
    similarities = np.concatenate(
        [_compute_similarities(source, target, rows[block], columns[block]) for block in blocks]
    )
    source_means = _compute_neighbor_means(rows, similarities)
    target_means = _compute_neighbor_means(columns, similarities)
    margins = similarities - (source_means[rows] + target_means[columns]) / 2
    order = np.argsort(-margins, kind="stable")
    cells = zip(rows[order].tolist(), columns[order].tolist(), strict=True)
    return dict(zip(cells, margins[order].tolist(), strict=True))


def _build_document_batch(documents: Sequence[Document], language: LanguageEncoder) -> DocumentBatch:
    """Return features that have one row per document."""
    texts = [" ".join(document.sentences) for document in documents]
    return DocumentBatch([Document(texts, [False] * len(texts))], language)


def _find_nearest_neighbors(queries: Vectors, keys: Vectors) -> Indices:
    """Return an array of shape (2, candidate): query indices in row 0, and key indices in row 1."""
    count = min(_CANDIDATE_COUNT, len(keys))
    neighbors = np.empty((len(queries), count), np.int64)
    for block in split_into_slices(len(queries), _QUERIES_PER_BLOCK):
        neighbors[block] = np.argpartition(queries[block] @ keys.T, -count)[:, -count:]
    return np.array([np.arange(len(queries)).repeat(count), neighbors.ravel()])


def _compute_similarities(
    source: DocumentBatch, target: DocumentBatch, rows: Indices, columns: Indices
) -> Vectors:
    static_cosines = np.einsum("ij,ij->i", source.static_embeddings[rows], target.static_embeddings[columns])
    ngram_cosines = source.ngram_vectors[rows].multiply(target.ngram_vectors[columns]).sum(axis=1)
    return np.asarray(static_cosines + _NGRAM_WEIGHT * ngram_cosines)


def _compute_neighbor_means(document_indices: Indices, similarities: Vectors) -> Vectors:
    """Return each document's mean over its highest similarities. A missing neighbour counts as 0."""
    order = np.lexsort((-similarities, document_indices))
    sorted_indices = document_indices[order]
    ranks = np.arange(len(order)) - np.searchsorted(sorted_indices, sorted_indices)
    sums = np.bincount(sorted_indices, similarities[order] * (ranks < _MARGIN_NEIGHBOR_COUNT))
    return (sums / _MARGIN_NEIGHBOR_COUNT).astype(np.float32)
