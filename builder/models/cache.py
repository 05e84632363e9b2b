"""A disk cache of encodings, so that no sentence is encoded twice."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from builder.models.encoder import Encoder
from builder.support.cache import Cache
from builder.support.progress import create_progress_bar

# Encodings are stored after this many sentences: about half a minute of work on a laptop.
_BATCH_SIZE = 4096


class CachedEncodings:
    """Maps texts to serialized encodings, each of which starts with a float16 sentence vector."""

    def __init__(self, cache: Cache, encode: Callable[[list[str]], list[bytes]]) -> None:
        self._cache = cache
        self._encode = encode

    def get(self, texts: Sequence[str]) -> list[bytes]:
        """Return each text's encoding, computing and storing those that are missing."""

        def encode_missing(indices: list[int]) -> list[bytes]:
            return self._encode([texts[index] for index in indices])

        return self._cache.get_or_compute(texts, encode_missing, _BATCH_SIZE)

    def get_sentence_vectors(self, texts: Sequence[str], dimension: int, label: str) -> NDArray[np.float16]:
        """Return an array of shape (text, dimension). `label` names the progress bar."""
        vectors = np.empty((len(texts), dimension), np.float16)
        with create_progress_bar(label, len(texts), "sentences") as bar:
            for start in range(0, len(texts), _BATCH_SIZE):
                encodings = self.get(texts[start : start + _BATCH_SIZE])
                rows = [np.frombuffer(encoding, np.float16, dimension) for encoding in encodings]
                vectors[start : start + len(rows)] = rows
                bar.update(len(rows))
        return vectors


def create_sentence_cache(cache: Cache, encoder: Encoder) -> CachedEncodings:
    """Return a cache whose encodings hold only the sentence vector."""

    def encode_to_bytes(texts: list[str]) -> list[bytes]:
        return [vector.tobytes() for vector in encoder.encode(texts).astype(np.float16)]

    return CachedEncodings(cache, encode_to_bytes)
