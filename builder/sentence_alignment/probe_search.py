"""Rank the sentences of a document as translations of a few probe sentences, without the encoder."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from builder.models.encoder import Vectors, normalize_rows
from builder.sentence_alignment.document_features import DocumentBatch

# A sentence's context includes this many sentences on either side.
_CONTEXT_RADIUS = 2
# On the scale of a cosine: the cost of a match at the opposite end, and of a log length ratio of 1.
_POSITION_PENALTY = 0.4
_LENGTH_PENALTY = 0.2


class ProbeFeatures(NamedTuple):
    """The fields of DocumentFeatures that need no alignment model."""

    character_counts: Vectors
    static_embeddings: Vectors
    ngram_vectors: sparse.csr_array


def split_probe_features(batch: DocumentBatch) -> Iterator[ProbeFeatures]:
    """Yield the features of each document of `batch`."""
    start = 0
    for document in batch.documents:
        rows = slice(start, start + len(document.sentences))
        yield ProbeFeatures(
            batch.character_counts[rows], batch.static_embeddings[rows], batch.ngram_vectors[rows]
        )
        start = rows.stop


def rank_probe_matches(
    probed: ProbeFeatures, probe_indices: NDArray[np.int64], other: ProbeFeatures
) -> NDArray[np.int64]:
    """Return the sentence indices of `other`, best first, with shape (probe, sentence)."""
    static_cosines = probed.static_embeddings[probe_indices] @ other.static_embeddings.T
    context_cosines = _embed_contexts(probed)[probe_indices] @ _embed_contexts(other).T
    ngram_cosines = (other.ngram_vectors @ probed.ngram_vectors[probe_indices].T).toarray().T
    distances = np.abs(_compute_positions(probed)[probe_indices, None] - _compute_positions(other))
    log_ratios = _compute_log_lengths(probed)[probe_indices, None] - _compute_log_lengths(other)
    similarity = static_cosines + context_cosines + np.sqrt(ngram_cosines)
    penalties = _POSITION_PENALTY * distances + _LENGTH_PENALTY * np.abs(log_ratios)
    return np.argsort(penalties - similarity, kind="stable")


def _embed_contexts(features: ProbeFeatures) -> Vectors:
    embeddings = features.static_embeddings
    sums = embeddings.copy()
    for offset in range(1, _CONTEXT_RADIUS + 1):
        sums[offset:] += embeddings[:-offset]
        sums[:-offset] += embeddings[offset:]
    return normalize_rows(sums)


def _compute_positions(features: ProbeFeatures) -> Vectors:
    """Return each sentence's midpoint, as a fraction of the document's characters."""
    lengths = features.character_counts
    return np.asarray((lengths.cumsum() - lengths / 2) / lengths.sum())


def _compute_log_lengths(features: ProbeFeatures) -> Vectors:
    """Lengths are relative to the document's mean, which cancels the languages' usual ratio."""
    return np.asarray(np.log(features.character_counts / features.character_counts.mean()))
