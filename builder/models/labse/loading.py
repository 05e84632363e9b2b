"""Loads LaBSE on a GPU if there is one, and otherwise on the CPU."""

from builder.models.encoder import TokenEncoder
from builder.models.labse.labse_checkpoint import REVISION, download_labse
from builder.models.labse.on_cpu import OnnxLabse
from builder.models.runtime.device import is_gpu_available


def load_labse(threads: int, precise: bool = False) -> TokenEncoder:
    """Use float16 on a GPU and int8 on a CPU, or float32 on either if `precise` is set."""
    if is_gpu_available():
        from builder.models.labse.on_gpu import TorchLabse

        return TorchLabse(download_labse(), REVISION, "float32" if precise else "float16", "cuda")
    return OnnxLabse("float32" if precise else "int8", threads)
