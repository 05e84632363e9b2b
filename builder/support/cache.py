"""A persistent key-value cache in SQLite, shared between processes and between builds."""

import hashlib
import sqlite3
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from builder.support.batching import batched
from builder.support.errors import BuilderError
from builder.support.filesystem import translate_disk_full_errors

Result = TypeVar("Result")
# The size to which eviction reduces one cache. The largest, a full build's encodings, is well under it.
MAX_CACHE_BYTES = 16 << 30
_MAX_ATTEMPTS = 8
_KEYS_PER_QUERY = 500
_SECONDS_PER_DAY = 86400
_SETUP_SQL = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, day_used INTEGER, crc INTEGER, value BLOB);
"""
_EVICTION_SQL = """
DELETE FROM results WHERE rowid IN (
    SELECT id FROM (
        SELECT rowid id, day_used, sum(length(value)) OVER (ORDER BY day_used DESC, rowid) cumulative_bytes
        FROM results
    ) WHERE cumulative_bytes > ? AND day_used < ?
)"""


@dataclass(frozen=True)
class Cache:
    """Holds no open connection, so it can be pickled, and workers may use it concurrently.

    A corrupt entry or database counts as a cache miss, so a stored value may have to be computed again.
    """

    path: Path

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Return the values of the keys that are present, and mark them as used today."""
        keys_by_digest = {_hash_key(key): key for key in keys}
        if not keys_by_digest:
            return {}
        return self._run_transaction(lambda database: _select_values(database, keys_by_digest))

    def put(self, values: Mapping[str, bytes]) -> None:
        if not values:
            return
        today = _get_day_number()
        rows = []
        for key, value in values.items():
            digest = _hash_key(key)
            rows.append((digest, today, _compute_crc(digest, value), value))
        query = "REPLACE INTO results VALUES (?, ?, ?, ?)"
        self._run_transaction(lambda database: database.executemany(query, rows))

    def get_or_compute(
        self,
        keys: Sequence[str],
        compute: Callable[[list[int]], Iterable[bytes]],
        batch_size: int = sys.maxsize,
    ) -> list[bytes]:
        """Return the value of each key, computing and storing those that are missing.

        `compute` receives indices into `keys`, one for each distinct missing key and at most `batch_size`
        in a call. Each batch is stored before the next is computed.
        """
        values = self.get(keys)
        missing_indices = {key: index for index, key in enumerate(keys) if key not in values}
        for batch in batched(missing_indices, batch_size):
            indices = [missing_indices[key] for key in batch]
            computed = dict(zip(batch, compute(indices), strict=True))
            self.put(computed)
            values |= computed
        return [values[key] for key in keys]

    def evict_least_recently_used(self) -> None:
        """Reduce the values to MAX_CACHE_BYTES in total, but keep every entry that was used today."""
        if self.path.stat().st_size > MAX_CACHE_BYTES:
            parameters = (MAX_CACHE_BYTES, _get_day_number())
            self._run_transaction(lambda database: database.execute(_EVICTION_SQL, parameters))

    def _run_transaction(self, transaction: Callable[[sqlite3.Connection], Result]) -> Result:
        """Retry with backoff: another process may be creating the file, or replacing a corrupt one."""
        for attempt in range(_MAX_ATTEMPTS):
            try:
                with translate_disk_full_errors(self.path.parent):
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    with closing(sqlite3.connect(self.path, timeout=600)) as database, database:
                        database.executescript(_SETUP_SQL)
                        return transaction(database)
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                last_error = error
                if is_corruption(error):
                    delete_database(self.path)
                time.sleep(0.01 * 2**attempt)
        raise BuilderError(
            f"Could not use the cache {self.path}: {last_error}. "
            "If the disk is not full, delete the file and run again."
        ) from last_error


def _select_values(database: sqlite3.Connection, keys_by_digest: Mapping[bytes, str]) -> dict[str, bytes]:
    today = _get_day_number()
    values = {}
    day_updates = []
    for digests in batched(keys_by_digest, _KEYS_PER_QUERY):
        placeholders = ",".join("?" * len(digests))
        query = f"SELECT key, day_used, crc, value FROM results WHERE key IN ({placeholders})"
        for digest, day_used, crc, value in database.execute(query, digests):
            # A corrupt database may return any row, with values of any type.
            if digest in keys_by_digest and isinstance(value, bytes) and crc == _compute_crc(digest, value):
                values[keys_by_digest[digest]] = value
                if day_used != today:
                    day_updates.append((today, digest))
    if day_updates:
        database.executemany("UPDATE results SET day_used = ? WHERE key = ?", day_updates)
    return values


def is_corruption(error: Exception) -> bool:
    """Return whether `error` indicates a corrupt database, as opposed to a lock or an I/O error.

    A corrupt schema gives the generic SQLITE_ERROR.
    """
    primary_code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    return primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def delete_database(path: Path) -> None:
    """Delete a SQLite database with its journal files."""
    for suffix in ("-wal", "-shm", "-journal", ""):
        # Windows refuses while another process has the file open. That process detects the corruption too.
        with suppress(OSError):
            path.with_name(path.name + suffix).unlink()


def _hash_key(key: str) -> bytes:
    return hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=16).digest()


def _compute_crc(digest: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(digest))


def _get_day_number() -> int:
    return int(time.time() // _SECONDS_PER_DAY)
