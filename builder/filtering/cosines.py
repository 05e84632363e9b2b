"""Cosine similarities of pairs, with an LRU cache of sentence vectors."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from builder.cleaning.text_checker import skip_identity_folding
from builder.models.encoder import Encoder
from builder.models.labse.folding import Folding
from builder.support.batching import batched

# At 3 kB a vector, a full cache takes about 600 MB. It must be even, so that no batch splits a pair.
MAX_CACHED_SENTENCES = 200_000
# The vectors of this many pairs fit in a core's cache.
_BLOCK_PAIRS = 64


class CosineScorer:
    def __init__(self, encoder: Encoder, foldings: Sequence[Folding]) -> None:
        self.signature = encoder.signature
        self._encoder = encoder
        self._source_folding, self._target_folding = map(skip_identity_folding, foldings)
        # Each sentence's row of `_vectors`, the least recently used first.
        self._row_by_text: OrderedDict[str, int] = OrderedDict()

    @cached_property
    def _vectors(self) -> NDArray[np.float32]:
        """Allocated on first use, so that reading the input does not need this memory too."""
        return np.empty((MAX_CACHED_SENTENCES, self._encoder.dimension), np.float32)

    def score(self, sources: Sequence[str], translations: Sequence[str]) -> NDArray[np.float32]:
        folded_pairs = zip(
            _fold_texts(sources, self._source_folding),
            _fold_texts(translations, self._target_folding),
            strict=True,
        )
        interleaved_texts = chain.from_iterable(folded_pairs)
        cosines = []
        for batch in batched(interleaved_texts, MAX_CACHED_SENTENCES):
            rows = self._encode_into_cache(batch)
            for start in range(0, len(rows), 2 * _BLOCK_PAIRS):
                vectors = self._vectors[rows[start : start + 2 * _BLOCK_PAIRS]]
                cosines.append((vectors[::2] * vectors[1::2]).sum(axis=1))
        return np.concatenate(cosines)

    def _encode_into_cache(self, texts: list[str]) -> list[int]:
        """Encode the texts that are not cached, and return each text's row of `_vectors`."""
        row_by_text = self._row_by_text
        uncached_texts = []
        for text in dict.fromkeys(texts):
            if text in row_by_text:
                row_by_text.move_to_end(text)
            else:
                uncached_texts.append(text)
        if uncached_texts:
            vectors = self._encoder.encode(uncached_texts)
            for text in uncached_texts:
                if len(row_by_text) < MAX_CACHED_SENTENCES:
                    row = len(row_by_text)
                else:
                    _, row = row_by_text.popitem(last=False)
                row_by_text[text] = row
            self._vectors[[row_by_text[text] for text in uncached_texts]] = vectors
        return [row_by_text[text] for text in texts]


def _fold_texts(texts: Sequence[str], folding: Folding | None) -> Iterable[str]:
    return map(folding.apply, texts) if folding else texts
