"""File hashes, atomic writes, disk space and disk-full errors."""

import errno
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tqdm import tqdm

from builder.support.errors import BuilderError

StrPath = str | os.PathLike[str]
_PARTIAL_FILE_NAME = re.compile(r"\..+\.(?P<process_id>\d{1,9})\.partial")
# The messages of POSIX, SQLite and Windows. Libraries usually pass on the message but not the errno.
_DISK_FULL_MESSAGES = (
    os.strerror(errno.ENOSPC),
    os.strerror(errno.EFBIG),
    "quota exceeded",
    "disk is full",
    "not enough space on the disk",
)


def compute_file_hash(path: Path, algorithm: str = "sha256", prefix: bytes = b"") -> str:
    """Return the hex digest of `prefix` followed by the file's content. git prefixes a blob's header."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, prefix)).hexdigest()


def compute_file_checksum(path: Path, algorithm: str = "sha256") -> str:
    """Return the algorithm and the hex digest, such as "sha1:0beec7b5"."""
    return f"{algorithm}:{compute_file_hash(path, algorithm)}"


def measure_directory_size(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*"))


def describe_disk_shortage(directory: Path, required_bytes: int) -> str | None:
    """Return a clause with both sizes if the disk of `directory` has less than `required_bytes` free."""
    directory = directory.absolute()
    existing_directory = next(path for path in (directory, *directory.parents) if path.exists())
    free_bytes = shutil.disk_usage(existing_directory).free
    if free_bytes >= required_bytes:
        return None
    required = tqdm.format_sizeof(required_bytes, "B")
    return f"{required} more in {directory}, but its disk has {tqdm.format_sizeof(free_bytes, 'B')} free"


@contextmanager
def translate_disk_full_errors(directory: Path) -> Iterator[None]:
    """Convert a disk-full error of a block that writes in `directory` into a BuilderError."""
    try:
        yield
    except BuilderError:
        raise
    except Exception as error:
        if not any(message in str(error) for message in _DISK_FULL_MESSAGES):
            raise
        filename = getattr(error, "filename", None)
        full_directory = Path(filename).parent if filename else directory
        raise BuilderError(
            f"The disk that holds {full_directory} is full, or its file size limit was reached. Free some "
            "space there or choose another directory, then run again; finished work is kept."
        ) from error


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `path` only if the block succeeds."""
    partial_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with translate_disk_full_errors(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        _delete_orphaned_partial_files(path.parent)
        try:
            yield partial_path
            partial_path.replace(path)
        finally:
            partial_path.unlink(missing_ok=True)


def _delete_orphaned_partial_files(directory: Path) -> None:
    """Delete the temporary files of writers that were killed."""
    for path in directory.glob(".*.partial"):
        match = _PARTIAL_FILE_NAME.fullmatch(path.name)
        if match and not _is_process_running(int(match["process_id"])):
            with suppress(OSError):
                path.unlink()


def _is_process_running(process_id: int) -> bool:
    if sys.platform == "win32":
        # Windows has no signal 0, but it refuses to delete a file that is being written.
        return process_id == os.getpid()
    try:
        os.kill(process_id, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
