"""Detects a GPU and optional packages. torch takes seconds to import, so the driver is checked first."""

import ctypes
import sys
from functools import cache
from importlib.util import find_spec

from builder.support.errors import BuilderError
from builder.support.progress import log_message

_MODULES_BY_EXTRA = {"torch": ("torch", "sentencepiece", "sacremoses"), "encoder": ("sentence_transformers",)}


@cache
def is_gpu_available() -> bool:
    """Return whether torch can run on an NVIDIA GPU. An empty CUDA_VISIBLE_DEVICES hides them all."""
    if not (find_spec("torch") and _has_nvidia_driver()):
        return False
    import torch

    if not torch.cuda.is_available():
        return False
    try:
        # A GPU that is too old for this build of torch is reported as available, and fails on first use.
        torch.ones(1, device="cuda").sum().item()
    except RuntimeError as error:
        log_message(f"torch cannot use the GPU, falling back to the CPU: {str(error).splitlines()[0]}")
        return False
    return True


def require_extra(extra: str, model: str, alternative: str) -> None:
    """Raise unless `extra` is installed. `alternative` tells the user how to run without `model`."""
    missing_modules = [name for name in _MODULES_BY_EXTRA[extra] if not find_spec(name)]
    if missing_modules:
        raise BuilderError(
            f"{model} needs the {extra} extra, and {missing_modules[0]} is not installed. "
            f'Run `pip install ".[{extra}]"` in the builder\'s checkout, or {alternative}.'
        )


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
