"""LaBSE as an ONNX graph, built directly from its weights so that the conversion needs no torch.

A batch holds sentences of one length, so the graph has no padding and no attention mask. In int8,
activations are quantized per token, which makes a sentence's vector independent of its batch.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from builder.models.encoder import Vectors
from builder.models.labse.labse_checkpoint import DIMENSION, WORD_DIMENSION, WORD_LAYER, map_weights

# GELU never falls below -0.17, so its output needs only 12 of the 256 quantization levels for negatives.
_GELU_MAX_NEGATIVE_MAGNITUDE = 0.17
_GELU_ZERO_POINT = 12


def build_labse_graph(directory: Path, int8: bool) -> bytes:
    """Return the serialized ONNX model.

    Its input `embeddings` is the sum of BERT's three embeddings, of shape (sentence, token, DIMENSION).
    Its outputs are `sentences`, of shape (sentence, DIMENSION) and not yet normalised, and `tokens`, the
    states after WORD_LAYER layers, of shape (sentence × token, 1, WORD_DIMENSION).
    """
    return _GraphBuilder(directory, int8).serialize()


class _LinearInput(NamedTuple):
    """The input of a linear layer. In int8, `values` are quantized, with one `scale` for each token."""

    # Names of node outputs.
    values: str
    scale: str = ""
    zero_point: int = 0
    # The SmoothQuant factor that each channel was divided by, and that the weights must be multiplied by.
    smoothing: Vectors | None = None


class _GraphBuilder:
    """Each `add_…` method appends nodes to the graph and returns the name of its output."""

    def __init__(self, directory: Path, int8: bool) -> None:
        self.config = json.loads((directory / "config.json").read_bytes())
        self.weights = map_weights(directory / "model.safetensors")
        self.head_weights = map_weights(directory / "2_Dense/model.safetensors")
        self.int8 = int8
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        sentence_count = self.add_node("Shape", "embeddings", end=1)
        self.batch_shape = self.add_node("Concat", sentence_count, [-1, DIMENSION], axis=0)

    def serialize(self) -> bytes:
        cls_states = self.add_encoder()
        projected = self.add_node("MatMul", cls_states, self.head_weights["linear.weight"].T)
        projected = self.add_node("Add", projected, self.head_weights["linear.bias"])
        self.nodes.append(helper.make_node("Tanh", [projected], ["sentences"]))
        inputs = [helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, None)]
        outputs = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("sentences", "tokens")
        ]
        graph = helper.make_graph(self.nodes, "labse", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString())

    def add_encoder(self) -> str:
        """Add BERT's layers and the `tokens` output. Return the last layer's [CLS] states."""
        norm_name = "embeddings.LayerNorm"
        hidden = self.add_layer_norm(self.add_node("Reshape", "embeddings", [-1, DIMENSION]), norm_name)
        layer_count = self.config["num_hidden_layers"]
        for layer_index in range(layer_count):
            if layer_index == WORD_LAYER:
                thirds = self.add_node("Reshape", hidden, [-1, DIMENSION // WORD_DIMENSION, WORD_DIMENSION])
                self.nodes.append(helper.make_node("ReduceSum", [thirds, self.add_constant([1])], ["tokens"]))
            layer_name = f"encoder.layer.{layer_index}"
            is_last = layer_index == layer_count - 1
            hidden = self.add_attention(hidden, norm_name, f"{layer_name}.attention", first_only=is_last)
            hidden = self.add_feed_forward(hidden, layer_name)
            norm_name = f"{layer_name}.output.LayerNorm"
        return hidden

    def add_attention(self, hidden: str, norm_name: str, name: str, first_only: bool) -> str:
        """`norm_name` is the layer norm that produced `hidden`."""
        tokens = self.quantize_layer_norm_output(hidden, norm_name)
        # Softmax cancels the key bias, and the value bias is folded into the output bias.
        keys = self.add_linear(tokens, f"{name}.self.key")
        values = self.add_linear(tokens, f"{name}.self.value")
        if first_only:
            # The sentence vector depends only on the first token, so the last layer skips the others.
            by_sentence = self.add_node("Reshape", hidden, self.batch_shape)
            hidden = self.add_node("Gather", by_sentence, np.int64(0), axis=1)
            tokens = self.quantize_layer_norm_output(hidden, norm_name)
        queries = self.add_linear(tokens, f"{name}.self.query")
        queries = self.add_node("Add", queries, self.weights[f"{name}.self.query.bias"])
        attended = self.add_node(
            "MultiHeadAttention",
            self.add_node("Reshape", queries, self.batch_shape),
            self.add_node("Reshape", keys, self.batch_shape),
            self.add_node("Reshape", values, self.batch_shape),
            num_heads=self.config["num_attention_heads"],
            domain="com.microsoft",
        )
        attended = self.add_node("Reshape", attended, [-1, DIMENSION])
        dense_name = f"{name}.output.dense"
        output = self.add_linear(self.quantize_symmetrically(attended), dense_name)
        value_bias = self.weights[f"{name}.self.value.bias"]
        folded_bias = (self.weights[f"{dense_name}.weight"] * value_bias).sum(axis=1)
        output = self.add_node("Add", output, self.weights[f"{dense_name}.bias"] + folded_bias)
        return self.add_layer_norm(self.add_node("Add", output, hidden), f"{name}.output.LayerNorm")

    def add_feed_forward(self, hidden: str, layer_name: str) -> str:
        up_name = f"{layer_name}.intermediate.dense"
        down_name = f"{layer_name}.output.dense"
        tokens = self.quantize_layer_norm_output(hidden, f"{layer_name}.attention.output.LayerNorm")
        intermediate = self.add_linear(tokens, up_name)
        intermediate = self.add_node("Add", intermediate, self.weights[f"{up_name}.bias"])
        intermediate = self.add_node("Gelu", intermediate)
        output = self.add_linear(self.quantize_gelu_output(intermediate), down_name)
        output = self.add_node("Add", output, self.weights[f"{down_name}.bias"])
        return self.add_layer_norm(self.add_node("Add", output, hidden), f"{layer_name}.output.LayerNorm")

    def add_layer_norm(self, hidden: str, name: str) -> str:
        gain = self.weights[f"{name}.weight"]
        bias = self.weights[f"{name}.bias"]
        return self.add_node("LayerNormalization", hidden, gain, bias, epsilon=self.config["layer_norm_eps"])

    def quantize_layer_norm_output(self, hidden: str, norm_name: str) -> _LinearInput:
        if not self.int8:
            return _LinearInput(hidden)
        # A few outlier channels dominate. SmoothQuant with alpha = 0.5 moves their scale into the weights.
        gain = self.weights[f"{norm_name}.weight"]
        bias = self.weights[f"{norm_name}.bias"]
        smoothing = np.sqrt(3 * np.abs(gain) + np.abs(bias))
        smoothed = self.add_node("Mul", hidden, 1 / smoothing)
        return self.quantize_symmetrically(smoothed)._replace(smoothing=smoothing)

    def quantize_symmetrically(self, hidden: str) -> _LinearInput:
        if not self.int8:
            return _LinearInput(hidden)
        max_magnitude = self.add_node("ReduceMax", self.add_node("Abs", hidden), [1])
        scale = self.add_node("Mul", max_magnitude, np.float32(1 / 127))
        return self.quantize(hidden, scale, 128)

    def quantize_gelu_output(self, hidden: str) -> _LinearInput:
        if not self.int8:
            return _LinearInput(hidden)
        max_value = self.add_node("ReduceMax", hidden, [1])
        scale = self.add_node("Mul", max_value, np.float32(1 / (255 - _GELU_ZERO_POINT)))
        scale = self.add_node("Max", scale, np.float32(_GELU_MAX_NEGATIVE_MAGNITUDE / _GELU_ZERO_POINT))
        return self.quantize(hidden, scale, _GELU_ZERO_POINT)

    def quantize(self, hidden: str, scale: str, zero_point: int) -> _LinearInput:
        """`scale` has shape (token, 1)."""
        scales = self.add_node("Reshape", scale, [-1])
        zero_points = self.add_node("Expand", np.uint8(zero_point), self.add_node("Shape", scales))
        quantized = self.add_node("QuantizeLinear", hidden, scales, zero_points, axis=0)
        return _LinearInput(quantized, scale, zero_point)

    def add_linear(self, tokens: _LinearInput, name: str) -> str:
        """Add the layer's matrix product, without its bias."""
        weight = self.weights[f"{name}.weight"]
        if not self.int8:
            return self.add_node("MatMul", tokens.values, weight.T)
        if tokens.smoothing is not None:
            weight = weight * tokens.smoothing
        # Processors without VNNI add each two adjacent products in 16 bits, so that sum must fit too.
        adjacent_sums = weight[:, ::2] + weight[:, 1::2]
        weight_scales = np.abs(np.hstack([weight, adjacent_sums])).max(axis=1) / np.float32(127)
        quantized_weight = np.rint(weight / weight_scales[:, None]).astype(np.int8)
        product = self.add_node(
            "MatMulIntegerToFloat",
            tokens.values,
            quantized_weight.T,
            np.float32(1),
            weight_scales,
            np.uint8(tokens.zero_point),
            # Without the weights' zero points, ONNX Runtime 1.23 to 1.28 aborts on a processor without VNNI.
            np.zeros(len(weight_scales), np.int8),
            domain="com.microsoft",
        )
        return self.add_node("Mul", product, tokens.scale)

    def add_node(self, operator: str, *inputs: object, **attributes: Any) -> str:
        """An input that is not a name becomes a constant."""
        input_names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        output_name = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, input_names, [output_name], **attributes))
        return output_name

    def add_constant(self, value: object) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
