"""The transformer encoder that LaBSE, LASER3 and COMET-Kiwi share. It needs no attention mask."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from builder.models.runtime.attention import compute_self_attention
from builder.models.runtime.batches import Batch, Runtime
from builder.models.runtime.linear import Layer, build_linear_layer

ACTIVATIONS: dict[str, Layer] = {
    "relu": torch.relu_,
    "gelu": functional.gelu,
    "gelu_accurate": partial(functional.gelu, approximate="tanh"),
}


class CheckpointWeights:
    """The tensors of a checkpoint under one name prefix. Builds layers from them for `runtime`."""

    def __init__(self, tensors: Mapping[str, Tensor], runtime: Runtime, prefix: str = "") -> None:
        self.runtime = runtime
        self._tensors = tensors
        self._prefix = prefix

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._tensors

    def __getitem__(self, name: str) -> Tensor:
        return self._tensors[self._prefix + name]

    def select_prefix(self, name: str) -> "CheckpointWeights":
        return CheckpointWeights(self._tensors, self.runtime, f"{self._prefix}{name}.")

    def build_embedding(self, name: str) -> Layer:
        return partial(functional.embedding, weight=self.runtime.load_weight(self[f"{name}.weight"]))

    def build_linear(self, *names: str) -> Layer:
        """Fuse the named linear layers into one, whose output is the concatenation of theirs."""
        weights = [self[f"{name}.weight"] for name in names]
        biases = [self[f"{name}.bias"] for name in names]
        # torch.cat would copy a single matrix.
        weight = torch.cat(weights) if len(names) > 1 else weights[0]
        return build_linear_layer(weight, torch.cat(biases), self.runtime)

    def build_layer_norm(self, name: str, epsilon: float) -> Layer:
        weight = self.runtime.load_weight(self[f"{name}.weight"])
        bias = self.runtime.load_weight(self[f"{name}.bias"])
        return lambda states: functional.layer_norm(states, weight.shape, weight, bias, epsilon)


@dataclass(frozen=True)
class TransformerBlock:
    """A transformer encoder layer. Layer norm follows each sublayer, or with `pre_norm` precedes it."""

    head_count: int
    # Returns the concatenation of queries, keys and values.
    qkv_projection: Layer
    output_projection: Layer
    attention_norm: Layer
    up_projection: Layer
    activation: Layer
    down_projection: Layer
    feed_forward_norm: Layer
    pre_norm: bool = False

    def __call__(self, states: Tensor, batch: Batch, first_only: bool = False) -> Tensor:
        """`states` has shape (token, hidden size). With `first_only`, return only sentences' first rows."""
        attention_input = self.attention_norm(states) if self.pre_norm else states
        attended = self._attend(attention_input, batch, first_only)
        residual = states[batch.starts] if first_only else states
        states = self.output_projection(attended).add_(residual)
        if self.pre_norm:
            return self._apply_feed_forward(self.feed_forward_norm(states)).add_(states)
        states = self.attention_norm(states)
        return self.feed_forward_norm(self._apply_feed_forward(states).add_(states))

    def _attend(self, states: Tensor, batch: Batch, first_only: bool) -> Tensor:
        projections = self.qkv_projection(states).view(len(states), 3, self.head_count, -1)
        return compute_self_attention(projections, batch, first_only)

    def _apply_feed_forward(self, states: Tensor) -> Tensor:
        return self.down_projection(self.activation(self.up_projection(states)))


class Bert:
    """BERT or XLM-RoBERTa, from weights and a config as transformers saves them."""

    def __init__(self, weights: CheckpointWeights, config: Mapping[str, Any]) -> None:
        epsilon = config["layer_norm_eps"]
        embeddings = weights.select_prefix("embeddings")
        # RoBERTa's positions start at its padding id plus one.
        first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        positions = embeddings["position_embeddings.weight"][first_position:]
        token_type = embeddings["token_type_embeddings.weight"][0]
        self._position_embeddings = weights.runtime.load_weight(positions + token_type)
        self._token_embedding = embeddings.build_embedding("word_embeddings")
        self._embedding_norm = embeddings.build_layer_norm("LayerNorm", epsilon)
        self._blocks = [
            _build_bert_block(weights.select_prefix(f"encoder.layer.{layer_index}"), config)
            for layer_index in range(config["num_hidden_layers"])
        ]

    def iter_layer_states(self, batch: Batch) -> Iterator[tuple[Tensor, Tensor | None]]:
        """Yield (first-token states, all token states) after the embeddings and after each block.

        The last block computes only the first tokens, so its second item is None.
        """
        embeddings = self._token_embedding(batch.token_ids).add_(self._position_embeddings[batch.positions])
        states = self._embedding_norm(embeddings)
        yield states[batch.starts], states
        for block in self._blocks[:-1]:
            states = block(states, batch)
            yield states[batch.starts], states
        yield self._blocks[-1](states, batch, first_only=True), None


def _build_bert_block(weights: CheckpointWeights, config: Mapping[str, Any]) -> TransformerBlock:
    epsilon = config["layer_norm_eps"]
    return TransformerBlock(
        head_count=config["num_attention_heads"],
        qkv_projection=weights.select_prefix("attention.self").build_linear("query", "key", "value"),
        output_projection=weights.build_linear("attention.output.dense"),
        attention_norm=weights.build_layer_norm("attention.output.LayerNorm", epsilon),
        up_projection=weights.build_linear("intermediate.dense"),
        activation=ACTIVATIONS[config["hidden_act"]],
        down_projection=weights.build_linear("output.dense"),
        feed_forward_norm=weights.build_layer_norm("output.LayerNorm", epsilon),
    )
