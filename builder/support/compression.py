"""Decompression by file suffix, the limit on expansion, and errors for corrupt files."""

import bz2
import errno
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from builder.support.errors import BuilderError

# Natural text compresses about 5:1, and gzip compresses one sentence pair, repeated, about 300:1.
MAX_COMPRESSION_RATIO = 500
# Content up to this size may have any compression ratio.
RATIO_EXEMPT_BYTES = 256_000_000


class CorruptFileError(BuilderError):
    """A file is truncated, fails its checksum or is not in the format that its suffix names."""


def _open_zstd(stream: Any) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(stream, "zstd")


DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
}


def open_decompressed(stream: Any, suffix: str) -> Any:
    """Wrap `stream` in the decompressor for `suffix`. Return it unchanged for any other suffix."""
    decompressor = DECOMPRESSORS.get(suffix.lower())
    return decompressor(stream) if decompressor else stream


def check_compression_ratio(file: object, content_bytes: int, compressed_bytes: int) -> None:
    """Raise BuilderError if `file` expands like a decompression bomb."""
    if content_bytes > max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * compressed_bytes):
        raise BuilderError(
            f"{file} exceeds the limit on compressed input: it expands to over "
            f"{RATIO_EXEMPT_BYTES // 10**6} MB, at a ratio above {MAX_COMPRESSION_RATIO}:1. "
            "If it is the right file, pass its content as uncompressed text."
        )


def make_corrupt_file_error(file: object, detail: str) -> CorruptFileError:
    return CorruptFileError(
        f"{file} is cut short, damaged or not what its name says ({detail}). Copy or download it again."
    )


@contextmanager
def report_corruption(file: object, *extra_errors: type[Exception]) -> Iterator[None]:
    """Convert decompression errors in the block to a CorruptFileError that names `file`.

    `extra_errors` are the exception types by which another library reports corruption.
    """
    errors: tuple[type[Exception], ...] = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
    try:
        yield
    except MemoryError as error:
        raise BuilderError(
            f"Reading {file} exceeded the memory limit of this process. "
            "If it is the right file, pass its content as uncompressed text."
        ) from error
    except errors + extra_errors as error:
        # An operating system error, such as a full disk, has an errno and says nothing about the file.
        # EINVAL is the exception: `zipfile` seeks to a negative offset that a corrupt archive states.
        if getattr(error, "errno", None) not in (None, 0, errno.EINVAL):
            raise
        raise make_corrupt_file_error(file, str(error).rstrip(".!")) from error
