"""Time sentence-transformers' ONNX and OpenVINO backends. labse.py runs this in a separate environment."""

import json
import os
import sys
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def main(model_name: str, scratch: Path) -> None:
    from sentence_transformers import SentenceTransformer, export_dynamic_quantized_onnx_model

    texts = json.loads((scratch / "texts.json").read_bytes())
    onnx_directory = str(scratch / "onnx")
    exported = SentenceTransformer(model_name, backend="onnx", model_kwargs={"export": True})
    exported.save(onnx_directory)
    export_dynamic_quantized_onnx_model(exported, "avx512_vnni", onnx_directory, file_suffix="int8")
    models = {
        "ONNX int8": SentenceTransformer(
            onnx_directory, backend="onnx", model_kwargs={"file_name": "onnx/model_int8.onnx"}
        ),
        "OpenVINO": SentenceTransformer(model_name, backend="openvino", model_kwargs={"export": True}),
    }
    seconds_by_setting = {}
    for backend, model in models.items():
        model.encode(texts[:8])
        for batch_size in (8, 32):
            start = time.perf_counter()
            model.encode(texts, batch_size=batch_size)
            seconds_by_setting[f"{backend} in batches of {batch_size}"] = time.perf_counter() - start
    print(json.dumps(seconds_by_setting))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
