"""The GPU benchmark's baselines: torch's own modules in float32, on padded batches."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from builder.support.batching import batched
from testbed.laser import FULL_LASER2, FULL_LASER3

PADDED_BATCH_SIZE = 32
_PAD_ID = 1
_LASER_VOCABULARY_SIZE = 50_004


@torch.inference_mode()
def run_padded_batches(
    model: nn.Module, tokenize: Callable[[Sequence[Any]], list[list[int]]], device: str, texts: Sequence[Any]
) -> None:
    """Run `model` on batches sorted by length, as laser_encoders and unbabel-comet do."""
    sentences = sorted(map(torch.tensor, tokenize(texts)), key=len, reverse=True)
    for batch in batched(sentences, PADDED_BATCH_SIZE):
        token_ids = pad_sequence(batch, batch_first=True, padding_value=_PAD_ID).to(device)
        model(token_ids, list(map(len, batch))).cpu()


class PaddedLaser2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        embedding_size, hidden_size, layer_count = FULL_LASER2.values()
        self.embedding = nn.Embedding(_LASER_VOCABULARY_SIZE, embedding_size)
        self.lstm = nn.LSTM(embedding_size, hidden_size, layer_count, bidirectional=True)

    def forward(self, token_ids: Tensor, lengths: list[int]) -> Tensor:
        states, _ = self.lstm(pack_padded_sequence(self.embedding(token_ids), lengths, batch_first=True))
        padded_states, _ = pad_packed_sequence(states, padding_value=-torch.inf)
        return padded_states.amax(dim=0)


class PaddedLaser3(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        hidden_size, feed_forward_size, layer_count = FULL_LASER3.values()
        self.embedding = nn.Embedding(_LASER_VOCABULARY_SIZE, hidden_size)
        block = nn.TransformerEncoderLayer(hidden_size, 4, feed_forward_size, batch_first=True)
        self.blocks = nn.TransformerEncoder(block, layer_count, enable_nested_tensor=False)

    def forward(self, token_ids: Tensor, lengths: list[int]) -> Tensor:
        states: Tensor = self.blocks(self.embedding(token_ids), src_key_padding_mask=token_ids == _PAD_ID)
        return states[:, 0]


class PaddedKiwi(nn.Module):
    """COMET-Kiwi's encoder in transformers, without the scalar mix and the head."""

    def __init__(self, directory: Path) -> None:
        from transformers import XLMRobertaConfig, XLMRobertaModel

        super().__init__()
        config = XLMRobertaConfig.from_pretrained(directory)
        self.encoder = XLMRobertaModel(config, add_pooling_layer=False)

    def forward(self, token_ids: Tensor, lengths: list[int]) -> Tensor:
        states: Tensor = self.encoder(token_ids, attention_mask=token_ids != _PAD_ID).last_hidden_state
        return states[:, 0]
