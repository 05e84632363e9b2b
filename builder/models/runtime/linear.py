"""Linear layers that use the fastest kernel for their device and precision.

On a CPU that is ONNX Runtime's: torch has no fast int8 matrix product for most processors, and its float32
product runs at under half the speed on AMD processors.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from builder.models.runtime.batches import Runtime
from builder.models.runtime.onnx_session import create_operator_session, create_session_options

Layer = Callable[[Tensor], Tensor]


def build_linear_layer(weight: Tensor, bias: Tensor, runtime: Runtime) -> Layer:
    """Return a layer for inputs of shape (row, input size). `weight` has shape (output size, input size)."""
    weight = runtime.load_weight(weight)
    bias = runtime.load_weight(bias)
    if runtime.precision == "int8":
        return _build_int8_layer(weight, bias)
    if runtime.device == "cpu" and runtime.precision == "float32":
        constants = {"matrix": weight.contiguous().numpy(), "bias": bias.numpy()}
        return _build_onnx_layer("Gemm", np.float32, constants, transB=1)
    return partial(functional.linear, weight=weight, bias=bias)


def _build_int8_layer(weight: Tensor, bias: Tensor) -> Layer:
    """Use dynamic per-row quantization, so that no sentence depends on the others in its batch."""
    weight_scales = _compute_row_scales(weight)
    constants = {
        "matrix": (weight / weight_scales).round_().to(torch.int8).T.contiguous().numpy(),
        "input_scale": np.ones(1, dtype=np.float32),
        "weight_scales": weight_scales[:, 0].numpy(),
        "input_zero_point": np.full(1, 128, dtype=np.uint8),
        # Without these, ONNX Runtime 1.23 to 1.28 aborts on a processor without VNNI.
        "weight_zero_points": np.zeros(len(weight), dtype=np.int8),
    }
    multiply = _build_onnx_layer("MatMulIntegerToFloat", np.uint8, constants, domain="com.microsoft")

    def apply_layer(inputs: Tensor) -> Tensor:
        input_scales = _compute_row_scales(inputs)
        # 128 is the zero point, and 0.5 makes the truncating cast round to nearest.
        quantized = (inputs / input_scales).add_(128.5).to(torch.uint8)
        return multiply(quantized).mul_(input_scales).add_(bias)

    return apply_layer


def _compute_row_scales(rows: Tensor) -> Tensor:
    """Return symmetric int8 quantization scales of shape (row, 1)."""
    max_magnitudes = torch.maximum(rows.amax(dim=1, keepdim=True), rows.amin(dim=1, keepdim=True).neg_())
    return max_magnitudes.clamp_(min=1e-12).div_(127)


def _build_onnx_layer(
    operator: str, input_dtype: type, constants: Mapping[str, NDArray[Any]], **attributes: Any
) -> Layer:
    options = create_session_options()
    # A model has many sessions, and each would otherwise keep its own memory arena.
    options.enable_cpu_mem_arena = False
    session = create_operator_session(operator, input_dtype, constants, options, **attributes)
    return lambda rows: torch.from_numpy(session.run(None, {"rows": rows.numpy()})[0])
