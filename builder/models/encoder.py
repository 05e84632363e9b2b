"""The sentence encoder protocols, and the array types that they take and return."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
TokenIds = NDArray[np.int64]
# A model's `name`, `revision` and `precision`, as a release records them.
Signature = Mapping[str, str]


class Encoder(Protocol):
    @property
    def signature(self) -> Signature: ...

    @property
    def dimension(self) -> int: ...

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Return an L2-normalised row for each text. On a CPU, a row does not depend on the other texts."""


class TokenizedSentences(NamedTuple):
    """Sentences as concatenated arrays, which are cheap to pickle and to upload to a GPU."""

    # Shape (token,), including each sentence's [CLS] and [SEP].
    token_ids: TokenIds
    # Shape (sentence,).
    token_counts: NDArray[np.int64]
    # Shape (word, start/stop): token indices within the word's sentence, where [CLS] has index 0.
    word_spans: NDArray[np.int64]
    # Shape (sentence,).
    word_counts: NDArray[np.int64]


class EncodedSentences(NamedTuple):
    # Shape (sentence, dimension), L2-normalised.
    sentence_vectors: NDArray[np.float16]
    # Shape (word, word dimension): the sum of the word's token states, scaled to a largest magnitude of
    # 127. An empty span gives a zero row.
    word_vectors: NDArray[np.int8]


class TokenEncoder(Encoder, Protocol):
    def encode_tokens(self, sentences: TokenizedSentences) -> EncodedSentences:
        """Return sentence vectors and contextual word vectors from one forward pass. Thread-safe."""


def concatenate_token_ids(sentences: Sequence[Sequence[int]]) -> tuple[TokenIds, NDArray[np.int64]]:
    """Return all token ids in one array, and each sentence's token count."""
    token_counts = np.fromiter(map(len, sentences), np.int64, len(sentences))
    token_ids = np.fromiter(chain.from_iterable(sentences), np.int64, token_counts.sum())
    return token_ids, token_counts


def compute_offsets(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the exclusive prefix sum: the start index of each segment of a concatenated array."""
    return np.asarray(counts.cumsum() - counts)


def concatenate_ranges(starts: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the concatenation of `range(start, start + count)` for each start and count."""
    shifts = (starts - compute_offsets(counts)).repeat(counts)
    return np.asarray(np.arange(len(shifts)) + shifts)


def normalize_rows(vectors: Vectors) -> Vectors:
    """Scale each row to unit L2 norm. A zero row stays zero."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(norms, 1e-12), dtype=np.float32)
