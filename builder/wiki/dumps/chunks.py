"""Reading a dump file, compressed or not, in chunks and with a limit on its decompressed size."""

import io
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import indexed_bzip2

from builder.support.compression import open_decompressed, report_corruption
from builder.support.errors import BuilderError

# Larger than a decompressed bz2 block of ordinary text.
CHUNK_BYTES = 1 << 20
_PREFIX_READ_BYTES = 1 << 12
# Each thread prefetches bz2 blocks, and a repetitive block expands from a few bytes to 45 MB.
_MIN_BYTES_PER_THREAD = 1 << 16
# What indexed_bzip2 raises for corrupt data. It is faster than the bz2 module and can use threads.
_BZ2_ERRORS = (RuntimeError, ValueError)


class SizeLimit(NamedTuple):
    """A file is refused once its content exceeds both `allowed_bytes` and `max_ratio` times its own size."""

    allowed_bytes: int
    max_ratio: int


XML_LIMIT = SizeLimit(allowed_bytes=256 << 20, max_ratio=200)
# For langlinks tables and indexes, whose rows are kept in memory and compress less than pages do.
LANGLINKS_AND_INDEX_LIMIT = SizeLimit(allowed_bytes=64 << 20, max_ratio=30)


def read_chunks(
    path: Path, thread_count: int = 1, limit: SizeLimit = XML_LIMIT
) -> Generator[bytes, None, None]:
    """Yield the decompressed content of `path`."""
    with path.open("rb") as file, report_corruption(path, *_BZ2_ERRORS):
        file_size = path.stat().st_size
        if path.suffix == ".bz2":
            reader = indexed_bzip2.open(file, min(thread_count, file_size // _MIN_BYTES_PER_THREAD + 1))
        else:
            reader = open_decompressed(file, path.suffix)
        yield from _read_limited_chunks(reader, path, file_size, limit)


def read_prefix(path: Path, terminator: bytes) -> bytes:
    """Return a decompressed prefix of `path` that contains `terminator`, or else its first chunk.

    This uses the bz2 module, because indexed_bzip2 would decompress far past the terminator.
    """
    prefix = b""
    with path.open("rb") as file, report_corruption(path), open_decompressed(file, path.suffix) as reader:
        while terminator not in prefix and len(prefix) < CHUNK_BYTES:
            data = reader.read(_PREFIX_READ_BYTES)
            if not data:
                break
            prefix += data
    return prefix


def read_stream_chunks(path: Path, start: int, stop: int) -> Generator[bytes, None, None]:
    """Yield the decompressed content of the bz2 streams between two byte offsets of a multistream file."""
    with path.open("rb") as file:
        file.seek(start)
        compressed = io.BytesIO(file.read(stop - start))
    with report_corruption(path, *_BZ2_ERRORS):
        yield from _read_limited_chunks(indexed_bzip2.open(compressed, 1), path, stop - start, XML_LIMIT)


def _read_limited_chunks(reader: Any, path: Path, compressed_size: int, limit: SizeLimit) -> Iterator[bytes]:
    max_size = max(limit.allowed_bytes, limit.max_ratio * compressed_size)
    size = 0
    with reader:
        while chunk := reader.read(CHUNK_BYTES):
            size += len(chunk)
            if size > max_size:
                raise BuilderError(
                    f"{path} decompresses to more than {max_size >> 20:,} MiB, over {limit.max_ratio} times "
                    "its compressed size. Download it again, or decompress it yourself if you trust it."
                )
            yield chunk
