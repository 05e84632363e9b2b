"""The command line, with LaBSE's layers replaced by its static embeddings: python -m benchmarks.static_labse

Encoding then takes almost no time, so a build shows the cost of everything else. Its pairs are not usable.
"""

from collections.abc import Sequence
from runpy import run_module
from unittest.mock import patch

import numpy as np
from scipy import sparse

from builder.models.encoder import (
    EncodedSentences,
    Signature,
    TokenizedSentences,
    Vectors,
    compute_offsets,
    concatenate_ranges,
    normalize_rows,
)
from builder.models.labse.labse_checkpoint import (
    DIMENSION,
    NAME,
    REVISION,
    WORD_DIMENSION,
    read_token_embeddings,
)
from builder.models.labse.words import tokenize_with_word_spans


class StaticLabse:
    """A word's vector is the sum of its subwords' embeddings, and a sentence's is the sum of its words'."""

    dimension = DIMENSION

    def __init__(self, threads: int = 1) -> None:
        self.signature: Signature = {"name": NAME, "revision": REVISION, "precision": "static"}

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self.encode_tokens(tokenize_with_word_spans(texts)).sentence_vectors.astype(np.float32)

    def encode_tokens(self, sentences: TokenizedSentences) -> EncodedSentences:
        distinct_ids, embedding_rows = np.unique(sentences.token_ids, return_inverse=True)
        embeddings = normalize_rows(read_token_embeddings(distinct_ids))
        starts, stops = sentences.word_spans.T
        first_tokens = compute_offsets(sentences.token_counts).repeat(sentences.word_counts) + starts
        columns = embedding_rows[concatenate_ranges(first_tokens, stops - starts)]
        word_bounds = np.append(0, np.cumsum(stops - starts))
        sentence_bounds = word_bounds[np.append(0, sentences.word_counts.cumsum())]

        def sum_rows(table: Vectors, bounds: np.ndarray) -> Vectors:
            ones = np.ones(len(columns), np.float32)
            return sparse.csr_array((ones, columns, bounds), shape=(len(bounds) - 1, len(table))) @ table

        word_sums = sum_rows(embeddings.reshape(len(embeddings), -1, WORD_DIMENSION).sum(axis=1), word_bounds)
        word_sums *= 127 / np.abs(word_sums).max(axis=1, keepdims=True).clip(1e-6)
        sentence_vectors = normalize_rows(sum_rows(embeddings, sentence_bounds))
        return EncodedSentences(sentence_vectors.astype(np.float16), np.rint(word_sums).astype(np.int8))


if __name__ == "__main__":
    with patch("builder.pipelines.steps.scorers.load_labse", StaticLabse):
        run_module("builder", run_name="__main__")
