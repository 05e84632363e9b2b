"""LASER2's BiLSTM and LASER3's transformer, built from Meta's checkpoints without fairseq.

Both map a batch to unnormalised sentence vectors of shape (sentence, dimension). Token states have shape
(token, dimension), with the sentences concatenated, longest first, and no padding.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from builder.models.laser.tokenizer import PAD_ID
from builder.models.runtime.batches import Batch, Runtime
from builder.models.runtime.linear import Layer, build_linear_layer
from builder.models.runtime.transformer import ACTIVATIONS, CheckpointWeights, TransformerBlock

_LAYER_NORM_EPSILON = 1e-5
# fairseq's position ids start after its padding id.
_FIRST_POSITION = PAD_ID + 1


class Laser2:
    """A stacked BiLSTM with max pooling."""

    prepend_bos = False

    def __init__(self, checkpoint: Mapping[str, Any], runtime: Runtime) -> None:
        settings = checkpoint["params"]
        weights = CheckpointWeights(checkpoint["model"], runtime)
        self.vocabulary_size, embedding_dimension = weights["embed_tokens.weight"].shape
        lstm = nn.LSTM(
            embedding_dimension,
            settings.get("hidden_size", 512),
            settings.get("num_layers", 1),
            bidirectional=settings.get("bidirectional", False),
            device="meta",
        )
        lstm.load_state_dict({name: weights[f"lstm.{name}"] for name in lstm.state_dict()}, assign=True)
        self.dimension = lstm.hidden_size * _count_directions(lstm)
        self._runtime = runtime
        self._embed_tokens = weights.build_embedding("embed_tokens")
        self._lstm = (
            _CpuLstm(lstm, runtime)
            if runtime.device == "cpu"
            else lstm.to(runtime.device, runtime.dtype).eval()
        )

    def __call__(self, batch: Batch) -> Tensor:
        # A PackedSequence is time-major: every sentence's first token, then every second token, and so on.
        time_steps, sentence_indices = np.nonzero(np.arange(batch.lengths[0])[:, None] < batch.lengths)
        sentence_offsets = batch.lengths.cumsum() - batch.lengths
        time_major_order = self._runtime.upload(sentence_offsets[sentence_indices] + time_steps)
        embeddings = self._embed_tokens(batch.token_ids[time_major_order])
        batch_sizes = torch.from_numpy(np.bincount(time_steps))
        time_major_states = self._lstm(PackedSequence(embeddings, batch_sizes))[0].data
        states = torch.empty_like(time_major_states).index_copy_(0, time_major_order, time_major_states)
        return batch.apply_max_pooling(states)


def _count_directions(lstm: nn.LSTM) -> int:
    return 2 if lstm.bidirectional else 1


class _CpuLstm:
    """`nn.LSTM` reimplemented on the runtime's linear layers, which are faster on a CPU and support int8."""

    def __init__(self, lstm: nn.LSTM, runtime: Runtime) -> None:
        self._hidden_size = lstm.hidden_size
        projections = [
            (
                build_linear_layer(input_weight, input_bias, runtime),
                build_linear_layer(hidden_weight, hidden_bias, runtime),
            )
            for input_weight, hidden_weight, input_bias, hidden_bias in lstm.all_weights
        ]
        direction_count = _count_directions(lstm)
        # For each layer and direction: the input projection and the recurrent projection.
        self._layers = [
            projections[start : start + direction_count]
            for start in range(0, len(projections), direction_count)
        ]

    def __call__(self, packed: PackedSequence) -> tuple[PackedSequence]:
        states = packed.data
        batch_sizes = packed.batch_sizes.tolist()
        for layer in self._layers:
            outputs = []
            for direction, (project_input, project_hidden) in enumerate(layer):
                step_inputs = torch.split(project_input(states), batch_sizes)
                outputs.append(self._run_direction(step_inputs, project_hidden, reverse=direction == 1))
            states = torch.cat(outputs, dim=1)
        return (PackedSequence(states, packed.batch_sizes),)

    def _run_direction(self, step_inputs: tuple[Tensor, ...], project_hidden: Layer, reverse: bool) -> Tensor:
        """Return the time-major hidden states. A step's input has shape (active sentence, 4 * hidden)."""
        hidden_states, cell_states = step_inputs[0].new_zeros((2, len(step_inputs[0]), self._hidden_size))
        outputs = []
        for inputs in reversed(step_inputs) if reverse else step_inputs:
            active_count = len(inputs)
            gates = project_hidden(hidden_states[:active_count]).add_(inputs)
            input_gate, forget_gate, cell_gate, output_gate = gates.chunk(4, dim=1)
            cell = cell_states[:active_count].mul_(forget_gate.sigmoid())
            cell.add_(input_gate.sigmoid().mul_(cell_gate.tanh()))
            hidden = output_gate.sigmoid().mul_(cell.tanh())
            hidden_states[:active_count] = hidden
            outputs.append(hidden)
        if reverse:
            outputs.reverse()
        return torch.cat(outputs)


class Laser3:
    """A fairseq transformer encoder, pooled at <s> or by the maximum."""

    def __init__(self, checkpoint: Mapping[str, Any], runtime: Runtime) -> None:
        settings = vars(checkpoint["cfg"]["model"])
        state_dict = checkpoint["model"]
        weights = CheckpointWeights(
            state_dict, runtime, "encoder." if "decoder.version" in state_dict else ""
        )
        self.vocabulary_size, self.dimension = weights["embed_tokens.weight"].shape
        if "layer_norm.weight" in weights:
            # A final layer norm marks a model that was trained with one extra token, <mask>.
            self.vocabulary_size -= 1
        self.prepend_bos = bool(settings["prepend_bos"])
        self._pools_at_bos = settings["sentemb_criterion"] == "cls"
        if self._pools_at_bos and not self.prepend_bos:
            raise ValueError("sentemb_criterion 'cls' pools at <s>, but prepend_bos is false")
        self._embed_tokens = weights.build_embedding("embed_tokens")
        self._embedding_scale = 1 if settings.get("no_scale_embedding") else math.sqrt(self.dimension)
        self._embed_positions = _build_position_embedding(weights, settings, self.dimension)
        self._embedding_norm = _load_optional_norm(weights, "layernorm_embedding")
        self._final_norm = _load_optional_norm(weights, "layer_norm")
        self._blocks = [
            _load_block(weights.select_prefix(f"layers.{layer_index}"), settings)
            for layer_index in range(settings["encoder_layers"])
        ]

    def __call__(self, batch: Batch) -> Tensor:
        states = self._embed_tokens(batch.token_ids).mul_(self._embedding_scale)
        states = self._embedding_norm(states.add_(self._embed_positions(batch)))
        for block in self._blocks[:-1]:
            states = block(states, batch)
        # When pooling at <s>, the last block computes only each sentence's first token.
        states = self._final_norm(self._blocks[-1](states, batch, self._pools_at_bos))
        return states if self._pools_at_bos else batch.apply_max_pooling(states)


def _load_optional_norm(weights: CheckpointWeights, name: str) -> Layer:
    return (
        weights.build_layer_norm(name, _LAYER_NORM_EPSILON) if f"{name}.weight" in weights else nn.Identity()
    )


def _load_block(weights: CheckpointWeights, settings: Mapping[str, Any]) -> TransformerBlock:
    return TransformerBlock(
        head_count=settings["encoder_attention_heads"],
        qkv_projection=weights.select_prefix("self_attn").build_linear("q_proj", "k_proj", "v_proj"),
        output_projection=weights.build_linear("self_attn.out_proj"),
        attention_norm=weights.build_layer_norm("self_attn_layer_norm", _LAYER_NORM_EPSILON),
        up_projection=weights.build_linear("fc1"),
        activation=ACTIVATIONS[settings.get("activation_fn", "relu")],
        down_projection=weights.build_linear("fc2"),
        feed_forward_norm=weights.build_layer_norm("final_layer_norm", _LAYER_NORM_EPSILON),
        pre_norm=settings["encoder_normalize_before"],
    )


def _build_position_embedding(
    weights: CheckpointWeights, settings: Mapping[str, Any], dimension: int
) -> Callable[[Batch], Tensor]:
    """Return the function that gives a batch's position embeddings: zero, learned or sinusoidal."""
    runtime = weights.runtime
    if settings.get("no_token_positional_embeddings"):
        zeros = runtime.load_weight(torch.zeros(dimension))
        return lambda _: zeros
    if settings.get("encoder_learned_pos"):
        table = runtime.load_weight(weights["embed_positions.weight"][_FIRST_POSITION:])
        # Positions beyond the table use its last row, where fairseq would raise an error.
        return lambda batch: table[batch.positions.clamp(max=len(table) - 1)]
    frequency_count = dimension // 2
    log_frequencies = torch.arange(frequency_count) * -(math.log(10000) / (frequency_count - 1))
    frequencies = log_frequencies.exp().to(runtime.device)

    def compute_sinusoids(batch: Batch) -> Tensor:
        positions = torch.arange(int(batch.lengths[0]), device=runtime.device) + _FIRST_POSITION
        angles = positions[:, None] * frequencies
        return torch.hstack([angles.sin(), angles.cos()]).to(runtime.dtype)[batch.positions]

    return compute_sinusoids
