"""LaBSE in torch, for a GPU."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from builder.models.encoder import (
    EncodedSentences,
    Signature,
    TokenizedSentences,
    Vectors,
    compute_offsets,
    concatenate_ranges,
)
from builder.models.labse.labse_checkpoint import NAME, WORD_DIMENSION, WORD_LAYER, create_labse_tokenizer
from builder.models.runtime.batches import Batch, Runtime
from builder.models.runtime.request_batcher import RequestBatcher
from builder.models.runtime.transformer import Bert, CheckpointWeights
from builder.support.workers import count_usable_cores

# Concurrent requests are merged up to this many tokens, whose float32 word states take 256 MiB.
_MAX_MERGED_TOKENS = 1 << 18


class TorchLabse:
    """Words are pooled on the device, and concurrent calls of `encode_tokens` share forward passes."""

    def __init__(
        self, directory: Path, revision: str, precision: Literal["float16", "float32"], device: str
    ) -> None:
        config = json.loads((directory / "config.json").read_bytes())
        self.signature: Signature = {"name": NAME, "revision": revision, "precision": precision}
        self.dimension: int = config["hidden_size"]
        self._runtime = Runtime(device, precision, count_usable_cores())
        self._tokenize = create_labse_tokenizer(directory)
        self._bert = Bert(
            CheckpointWeights(load_file(directory / "model.safetensors"), self._runtime), config
        )
        dense_weights = CheckpointWeights(load_file(directory / "2_Dense/model.safetensors"), self._runtime)
        self._dense = dense_weights.build_linear("linear")
        self._batcher = RequestBatcher(self._encode_requests, _count_tokens, _MAX_MERGED_TOKENS)

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self._runtime.run(lambda batch: self._forward(batch)[0], self._tokenize, texts, self.dimension)

    def encode_tokens(self, sentences: TokenizedSentences) -> EncodedSentences:
        if not len(sentences.token_counts):
            sentence_vectors = np.empty((0, self.dimension), np.float16)
            return EncodedSentences(sentence_vectors, np.empty((0, WORD_DIMENSION), np.int8))
        return self._batcher.submit(sentences).result()

    def _encode_requests(self, requests: list[TokenizedSentences]) -> list[EncodedSentences]:
        merged = TokenizedSentences._make(np.concatenate(arrays) for arrays in zip(*requests, strict=True))
        encoded = self._encode_sentences(merged)
        sentence_stops = np.cumsum([len(request.token_counts) for request in requests])
        word_stops = np.cumsum([len(request.word_spans) for request in requests])
        sentence_vectors = np.split(encoded.sentence_vectors, sentence_stops[:-1])
        word_vectors = np.split(encoded.word_vectors, word_stops[:-1])
        return list(map(EncodedSentences, sentence_vectors, word_vectors))

    def _encode_sentences(self, sentences: TokenizedSentences) -> EncodedSentences:
        runtime = self._runtime
        ranks, batches = runtime.build_sorted_batches(sentences.token_ids, sentences.token_counts)
        sentence_batches, state_batches = zip(*runtime.run_batches(self._forward, batches), strict=True)
        sentence_vectors = torch.cat(sentence_batches)[runtime.upload(ranks)]

        first_rows = compute_offsets(np.concatenate([batch.lengths for batch in batches]))[ranks]
        word_spans = sentences.word_spans + first_rows.repeat(sentences.word_counts)[:, None]
        word_vectors = self._pool_words(torch.cat(state_batches), word_spans)

        # Attention spreads a non-finite token state to the sentence vector, so one sum checks both.
        wait_for_sum = runtime.start_download(sentence_vectors.sum())
        wait_for_sentences = runtime.start_download(sentence_vectors.half())
        wait_for_words = runtime.start_download(word_vectors)
        runtime.check_finite(wait_for_sum().numpy())
        return EncodedSentences(wait_for_sentences().numpy(), wait_for_words().numpy())

    def _pool_words(self, states: Tensor, word_spans: NDArray[np.int64]) -> Tensor:
        """Sum the rows of `states`, of shape (token, WORD_DIMENSION), in each span, and quantize to int8."""
        starts, stops = word_spans.T
        token_counts = stops - starts
        token_rows = self._runtime.upload(concatenate_ranges(starts, token_counts))
        offsets = self._runtime.upload(np.append(0, token_counts.cumsum()))
        # Unlike index_add, embedding_bag is deterministic on a GPU.
        sums = functional.embedding_bag(token_rows, states, offsets, mode="sum", include_last_offset=True)
        max_magnitudes = sums.abs().amax(dim=1, keepdim=True).clamp_(min=1e-6)
        return sums.mul_(127 / max_magnitudes).round_().to(torch.int8)

    def _forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return float32 sentence vectors, and float32 token states of shape (token, WORD_DIMENSION)."""
        for layer_index, (first_states, states) in enumerate(self._bert.iter_layer_states(batch)):
            if layer_index == WORD_LAYER and states is not None:
                word_states = states.view(len(states), -1, WORD_DIMENSION).sum(dim=1, dtype=torch.float32)
            cls_states = first_states
        return functional.normalize(self._dense(cls_states).float().tanh()), word_states


def _count_tokens(sentences: TokenizedSentences) -> int:
    return len(sentences.token_ids)
