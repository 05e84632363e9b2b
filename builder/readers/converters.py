"""Run a native converter in a subprocess with a memory limit and a timeout. See `converter_process.py`."""

import os
import re
import subprocess
import sys
from typing import IO, Literal

from builder.readers import converter_process
from builder.readers.input_file import InputFile
from builder.support.errors import BuilderError

# The memory limit is BASE_MEMORY_BYTES plus a multiple of the file's size on disk.
BASE_MEMORY_BYTES = 500_000_000
MEMORY_BYTES_PER_FILE_BYTE = 50
# Likewise the timeout, for the size of the content.
BASE_TIMEOUT_SECONDS = 120
TIMEOUT_SECONDS_PER_MEGABYTE = 30

# How Rust, Python and PyO3 report a failed allocation, and Calamine a sheet that it will not allocate.
_OUT_OF_MEMORY = re.compile(
    "memory allocation|capacity overflow|MemoryError|PyObject pointer is null|Cell limit exceeded"
)


class ConversionError(Exception):
    """The converter refused the file. The message is its reason."""


def run_converter(
    format_name: Literal["workbook", "pdf"], file: InputFile, stream: IO[bytes], memory_advice: str
) -> bytes:
    """Return the converter's output for `stream`, which holds the content of `file`."""
    max_memory_bytes = BASE_MEMORY_BYTES + MEMORY_BYTES_PER_FILE_BYTE * file.path.stat().st_size
    # -P keeps the script's directory out of sys.path.
    command = [sys.executable, "-P", converter_process.__file__, format_name, str(max_memory_bytes)]
    os.lseek(stream.fileno(), 0, os.SEEK_SET)
    timeout = BASE_TIMEOUT_SECONDS + TIMEOUT_SECONDS_PER_MEGABYTE * os.fstat(stream.fileno()).st_size / 10**6
    try:
        process = subprocess.run(command, stdin=stream, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise BuilderError(
            f"Reading {file} exceeded the timeout of {timeout:,.0f} s for its size. "
            "Save it again, or convert it to text."
        ) from None
    if process.returncode == 0:
        return process.stdout
    stderr = process.stderr.decode("utf-8", "replace").strip()
    # A negative status is a signal, from an abort or from the kernel's out-of-memory killer.
    if process.returncode < 0 or _OUT_OF_MEMORY.search(stderr):
        raise BuilderError(
            f"{file} exceeds the limit of {max_memory_bytes // 10**6:,} MB of memory for its size. "
            + memory_advice
        )
    raise ConversionError(stderr.rpartition("\n")[2])
