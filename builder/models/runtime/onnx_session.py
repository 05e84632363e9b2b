"""Single-threaded ONNX Runtime sessions, with int8 matrix products that are fast and exact."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from builder.support.work_directory import open_shared_stage

# The official builds send telemetry to Microsoft unless this is set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

# The sum of two products of this and a uint8 fits in 16 bits, so it is exact on any processor.
MAX_SAFE_INT8 = 64
_OVERFLOW_PROBE_GRAPH = """
<ir_version: 9, opset_import: ["" : 17]>
probe (uint8[4, 16] rows, int8[16, 16] matrix) => (int32[4, 16] sums) { sums = MatMulInteger(rows, matrix) }
"""
_MATMUL_GRAPH = """
<ir_version: 9, opset_import: ["" : 17]>
products (uint8[N, D] rows, int8[D, M] matrix) => (int32[N, M] sums) {
    zero = Constant<value = uint8 {128}>()
    sums = MatMulInteger(rows, matrix, zero)
}
"""
_PROVIDERS = ["CPUExecutionProvider"]


def create_session_options(weights_are_bounded: bool = False) -> Any:
    """Set `weights_are_bounded` if no sum of two adjacent int8 products can overflow 16 bits."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not weights_are_bounded and _detect_int8_overflow():
        # Exact on every processor, but under half as fast on those that do not need it.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return options


def open_session(model_path: Path, disabled_optimizers: list[str]) -> Any:
    """Open a graph whose int8 weights are bounded so that their products cannot overflow."""
    options = create_session_options(weights_are_bounded=True)
    return onnxruntime.InferenceSession(
        model_path, options, _PROVIDERS, disabled_optimizers=disabled_optimizers
    )


@cache
def load_int8_matmul() -> Callable[[NDArray[np.int8], NDArray[np.int8]], NDArray[np.int32]]:
    """Return an int8 matrix product, which is exact if the right factor is within ±MAX_SAFE_INT8."""
    session = _open_text_graph(_MATMUL_GRAPH)

    def multiply(rows: NDArray[np.int8], matrix: NDArray[np.int8]) -> NDArray[np.int32]:
        # Flipping the sign bit adds 128, the graph's zero point.
        inputs = {"rows": rows.view(np.uint8) ^ 128, "matrix": matrix}
        product: NDArray[np.int32] = session.run(None, inputs)[0]
        return product

    return multiply


def create_operator_session(
    operator: str, input_dtype: type, constants: Mapping[str, NDArray[Any]], options: Any, **attributes: Any
) -> Any:
    """Return a session of one `operator` node, whose inputs are the 2-D input "rows" and then `constants`."""
    from onnx import TensorProto, helper

    # The constants are external initializers, because serializing large matrices takes seconds.
    placeholders = []
    for name, array in constants.items():
        data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        placeholder = TensorProto(
            name=name, dims=array.shape, data_type=data_type, data_location=TensorProto.EXTERNAL
        )
        placeholder.external_data.add(key="location", value=name)
        placeholders.append(placeholder)
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in constants.values()]
    options.add_external_initializers(list(constants), values)
    input_type = helper.np_dtype_to_tensor_dtype(np.dtype(input_dtype))
    graph = helper.make_graph(
        [helper.make_node(operator, ["rows", *constants], ["result"], **attributes)],
        operator,
        [helper.make_tensor_value_info("rows", input_type, [None, None])],
        [helper.make_tensor_value_info("result", TensorProto.FLOAT, [None, None])],
        placeholders,
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    return onnxruntime.InferenceSession(model.SerializeToString(), options, _PROVIDERS)


def _open_text_graph(graph_text: str) -> Any:
    """Open a graph written in ONNX's textual syntax."""

    def serialize_graph() -> bytes:
        from onnx.parser import parse_model

        return bytes(parse_model(graph_text).SerializeToString())

    # Cached on disk, because importing onnx takes a second.
    model = open_shared_stage("small-graphs", graph_text).load_or_compute("model", bytes, serialize_graph)
    return onnxruntime.InferenceSession(model, create_session_options(weights_are_bounded=True), _PROVIDERS)


@cache
def _detect_int8_overflow() -> bool:
    """Return True on x86 processors without VNNI, which add two int8 products in 16 bits."""
    max_inputs = {"rows": np.full((4, 16), 255, np.uint8), "matrix": np.full((16, 16), 127, np.int8)}
    sums = _open_text_graph(_OVERFLOW_PROBE_GRAPH).run(None, max_inputs)[0]
    return bool((sums != 16 * 255 * 127).any())
