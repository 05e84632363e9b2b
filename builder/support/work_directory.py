"""The directories for downloads, converted models and the intermediate results of pipeline stages."""

import hashlib
import json
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs
from filelock import FileLock, Timeout

from builder.support.cache import Cache
from builder.support.errors import BuilderError
from builder.support.filesystem import (
    compute_file_checksum,
    measure_directory_size,
    translate_disk_full_errors,
    write_atomically,
)
from builder.support.progress import log_message

Value = TypeVar("Value")
DEFAULT_RECENT_KEY_COUNT = 3
_CRC_BYTES = 4
_LARGE_FILE_BYTES = 1 << 30


def get_cache_directory() -> Path:
    """Return the directory that holds the models and each recipe's default work directory."""
    return Path(os.environ.get("BUILDER_CACHE") or platformdirs.user_cache_dir("bashkir-wikipedia-parallel"))


def compute_fingerprint(*inputs: object) -> str:
    """Return a 20-digit hex digest of built-in values, dataclasses and msgspec structs."""
    try:
        serialized = msgspec.json.encode(inputs, order="deterministic")
    except UnicodeEncodeError:
        # A path that is not UTF-8 holds surrogate escapes, which msgspec cannot encode.
        serialized = json.dumps(msgspec.to_builtins(inputs), sort_keys=True).encode()
    return hashlib.sha256(serialized).hexdigest()[:20]


def get_cached_checksum(path: Path, algorithm: str = "sha256") -> str:
    """Return `compute_file_checksum(path, algorithm)`, cached until the file's size or timestamps change."""
    stat = path.stat()

    def compute_checksum(_: list[int]) -> list[bytes]:
        if stat.st_size > _LARGE_FILE_BYTES:
            log_message(f"Computing the checksum of {path.name}. The result is cached.")
        return [compute_file_checksum(path, algorithm).encode()]

    key = repr((path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, algorithm))
    [checksum] = Cache(get_cache_directory() / "checksums.sqlite").get_or_compute([key], compute_checksum)
    return checksum.decode()


@dataclass(frozen=True)
class Stage:
    """The stored results of one pipeline stage for one set of inputs."""

    directory: Path

    @property
    def key(self) -> str:
        """The fingerprint of the inputs."""
        return self.directory.name

    @property
    def cache(self) -> Cache:
        """A per-item cache, for inputs that are not part of the stage's key, such as single sentences."""
        return Cache(self.directory / "cache.sqlite")

    def load(self, name: str, value_type: type[Value]) -> Value | None:
        """Return the value saved as `name`, or None if it is missing or corrupt."""
        with suppress(FileNotFoundError, msgspec.DecodeError):
            content = (self.directory / name).read_bytes()
            serialized = content[_CRC_BYTES:]
            if content[:_CRC_BYTES] == _compute_crc(serialized):
                return msgspec.msgpack.decode(serialized, type=value_type)
        return None

    def save(self, name: str, value: object) -> None:
        """Write `value` atomically, as a CRC-32 followed by MessagePack."""
        serialized = msgspec.msgpack.encode(value)
        with write_atomically(self.directory / name) as partial_path:
            partial_path.write_bytes(_compute_crc(serialized) + serialized)

    def load_or_compute(self, name: str, value_type: type[Value], compute: Callable[[], Value]) -> Value:
        value = self.load(name, value_type)
        if value is None:
            value = compute()
            self.save(name, value)
        return value

    def record_checksum(self, name: str) -> None:
        """Mark the file `name`, which the caller wrote into this stage, as complete."""
        self.save(f"{name}.checksum", get_cached_checksum(self.directory / name))

    def has_valid_checksum(self, name: str) -> bool:
        """Return whether the file `name` matches the checksum that `record_checksum` stored."""
        recorded_checksum = self.load(f"{name}.checksum", str)
        path = self.directory / name
        return bool(recorded_checksum) and path.is_file() and recorded_checksum == get_cached_checksum(path)


def _compute_crc(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CRC_BYTES)


class WorkDirectory:
    """Holds a directory `NAME.stage/KEY` for each stage and each recent set of its inputs."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    def open_stage(
        self, name: str, *inputs: object, recent_key_count: int = DEFAULT_RECENT_KEY_COUNT
    ) -> Stage:
        """Return the stage `name` for `inputs`, and evict its results for older inputs.

        `inputs` must cover everything that the stage reads, plus a version number to increment whenever its
        results change. The `recent_key_count` most recently used keys are kept, including this one.
        """
        directory = self.path / f"{name}.stage" / compute_fingerprint(*inputs)
        directory.mkdir(parents=True, exist_ok=True)
        now = time.time_ns()
        os.utime(directory, ns=(now, now))
        _evict_old_keys(directory, recent_key_count)
        return Stage(directory)


def _evict_old_keys(current_directory: Path, retained_count: int) -> None:
    """Delete the siblings of `current_directory` that are not among the `retained_count` newest.

    Also keep the most recently used sibling whose size is at least 50% of the largest sibling's, so that
    trial runs never evict a full build.
    """
    siblings = [
        path for path in current_directory.parent.iterdir() if path.is_dir() and path != current_directory
    ]
    siblings.sort(key=lambda path: -path.stat().st_mtime_ns)
    if len(siblings) < retained_count:
        return
    sizes = {path: measure_directory_size(path) for path in siblings}
    max_size = max(sizes.values())
    newest_large = next(path for path in siblings if 2 * sizes[path] >= max_size)
    for path in siblings[retained_count - 1 :]:
        if path != newest_large:
            shutil.rmtree(path, ignore_errors=True)


def open_shared_stage(name: str, *inputs: object) -> Stage:
    """Return a stage that all work directories share, such as a converted model."""
    return WorkDirectory(get_cache_directory()).open_stage(name, *inputs)


@contextmanager
def open_work_directory(path: Path) -> Iterator[WorkDirectory]:
    """Lock the directory for one run; a second run waits. The OS releases the lock if the run is killed."""
    if path.is_file():
        raise BuilderError(f"{path} is a file. --work must be a directory.")
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / "builder.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log_message(
            f"Another run is using {path}. Waiting for it; give --work another directory to run both at once."
        )
        lock.acquire()
    try:
        with translate_disk_full_errors(path):
            yield WorkDirectory(path)
        # Evict only after the run, when every entry that it needed is marked as used.
        for cache_path in path.glob("*.stage/*/cache.sqlite"):
            Cache(cache_path).evict_least_recently_used()
    finally:
        lock.release()
