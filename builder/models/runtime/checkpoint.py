"""Reads torch's pickled checkpoints without executing code from them."""

import argparse
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import torch


class _IgnoredValue:
    """A placeholder for a pickled training value that inference does not read."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


_SAFE_GLOBALS: list[Any] = [
    # fairseq's settings.
    argparse.Namespace,
    # Logged losses and scores.
    (_IgnoredValue, "numpy.dtype"),
    (_IgnoredValue, "numpy.core.multiarray.scalar"),
    (_IgnoredValue, "numpy._core.multiarray.scalar"),
]


def read_checkpoint(path: Path) -> Any:
    """Raise ValueError if the file is corrupt or refers to a class outside the allow-list."""
    # Files from before torch 1.6 are not zip archives, so they have no CRCs and cannot be memory-mapped.
    is_archive = zipfile.is_zipfile(path)
    if is_archive:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise ValueError("its zip checksum does not match")
    try:
        with torch.serialization.safe_globals(_SAFE_GLOBALS):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=is_archive)
    except (RuntimeError, EOFError) as error:
        raise ValueError("it is truncated, or is not a checkpoint") from error
    except pickle.UnpicklingError as error:
        # torch's own message is long, and suggests unsafe loading.
        unsafe_global = re.search(r"GLOBAL (\S+)", str(error))
        if unsafe_global:
            raise ValueError(f"it refers to {unsafe_global[1]}, which is not known to be safe") from error
        raise ValueError("it is not a checkpoint") from error
