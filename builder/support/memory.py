"""Returning freed memory to the operating system."""

import ctypes
import sys


def release_free_memory() -> None:
    """glibc keeps freed heap pages, which the large arrays of a later step cannot reuse."""
    if sys.platform == "linux" and (trim_heap := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim_heap(0)
