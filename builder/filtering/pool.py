"""Pool the pairs of all sources, remove exact duplicates out of core, and write them as shards."""

import glob
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from builder.filtering.opus import OpusSource
from builder.filtering.recipe import FilterRecipe
from builder.filtering.row_repairs import RowRepairer, normalize_rows
from builder.readers.input_file import check_path_encoding
from builder.readers.sources import Source
from builder.support.errors import BuilderError
from builder.support.filesystem import compute_file_hash, translate_disk_full_errors, write_atomically
from builder.support.progress import create_progress_bar, log_message
from builder.support.work_directory import WorkDirectory, compute_fingerprint, get_cached_checksum
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair

# Increment it when the same files would give other pairs.
POOL_VERSION = 3
SHARD_SIZE = 10_000
# The pair classifier mostly runs on laptops, where a shard of this size takes a few minutes.
CLASSIFIER_SHARD_SIZE = 2_000
# Limits on a batch that a worker normalizes, in pairs and in characters.
_MAX_BATCH_PAIRS = 25_000
_MAX_BATCH_LENGTH = 20_000_000
# A row may give several pairs, but fewer than it has characters.
_POSITIONS_PER_BATCH = 2**32
_MEMORY_LIMIT = "1500MB"


@dataclass(frozen=True)
class PairPool:
    """The pairs of all sources, as Parquet shards. They are distinct unless the recipe skips `duplicate`.

    The columns are source_text, target_text, origin (an index into the sources) and position (input order).
    """

    directory: Path
    # For each source, the pairs read, including duplicates and unreadable pairs.
    read_counts: list[int]
    shard_hashes: list[str]
    # For each source, the pairs that the reader dropped, by reason: `encoding` or `too_long`.
    drop_counts: list[dict[str, int]]

    @property
    def shard_paths(self) -> list[Path]:
        return [_get_shard_path(self.directory, index) for index in range(len(self.shard_hashes))]

    @property
    def digest(self) -> str:
        """A digest of the shards' content, so that cached scores survive any change that keeps the pairs."""
        return compute_fingerprint(self.shard_hashes)

    def has_valid_shards(self) -> bool:
        return all(
            path.is_file() and compute_file_hash(path) == expected_hash
            for path, expected_hash in zip(self.shard_paths, self.shard_hashes, strict=True)
        )

    def sample_pairs(self, size: int) -> list[Pair]:
        """Return the `size` pairs with the lowest hash, so that adding a few pairs changes little."""
        query = "SELECT source_text, target_text FROM pairs ORDER BY md5(source_text || target_text) LIMIT ?"
        with open_parquet_view(self.directory) as database:
            return list(database.execute(query, [size]).fetchall())


def pool_sources(
    sources: Sequence[Source], recipe: FilterRecipe, shard_size: int, work: WorkDirectory, workers: WorkerPool
) -> PairPool:
    """Return the pool of `sources`, from the work directory if it is cached and valid."""
    check_path_encoding(work.path)
    inputs = [
        (
            get_cached_checksum(file.path),
            file.location.name,
            source.release_source_name,
            type(source).__name__,
        )
        for source in sources
        for file in source.files
    ]
    languages = [
        (language.names, language.profile.alphabet, language.profile.prose) for language in recipe.languages
    ]
    deduplicate = recipe.cleaning is None or "duplicate" in recipe.cleaning.rule_descriptions
    stage = work.open_stage(
        "pool", POOL_VERSION, inputs, languages, recipe.separator, shard_size, deduplicate
    )
    shard_directory = stage.directory / "shards"
    batch_directory = stage.directory / "parts"
    if cached := stage.load("contents", tuple[list[int], list[str], list[dict[str, int]]]):
        pool = PairPool(shard_directory, *cached)
        if pool.has_valid_shards():
            return pool
    for stale_directory in (shard_directory, batch_directory):
        shutil.rmtree(stale_directory, ignore_errors=True)
    read_counts, drop_counts = _write_batches(sources, recipe, batch_directory, workers)
    log_message(
        f"Read {sum(read_counts):,} pairs. {'Removing duplicates' if deduplicate else 'Sorting them'}."
    )
    shard_paths = _write_shards(batch_directory, shard_directory, shard_size, deduplicate)
    shard_hashes = [compute_file_hash(path) for path in shard_paths]
    shutil.rmtree(batch_directory)
    stage.save("contents", (read_counts, shard_hashes, drop_counts))
    return PairPool(shard_directory, read_counts, shard_hashes, drop_counts)


class _Batch(NamedTuple):
    path: Path
    source_index: int
    # Among the batches of all sources.
    batch_index: int
    pairs: list[Pair]
    # None for the pairs of OPUS or of a release, which are only normalized.
    repairer: RowRepairer | None


def _write_batches(
    sources: Sequence[Source], recipe: FilterRecipe, directory: Path, workers: WorkerPool
) -> tuple[list[int], list[dict[str, int]]]:
    """Write the normalized pairs to `directory`. Return each source's read count and drop counts."""
    drop_counts = [Counter[str]() for _ in sources]
    repairer = RowRepairer(recipe.source, recipe.target)

    def read_batches() -> Iterator[_Batch]:
        batch_indices = count()
        for source_index, source in enumerate(sources):
            source_pairs = source.read_pairs(recipe.languages, recipe.separator, drop_counts[source_index])
            is_published = isinstance(source, OpusSource) or source.release_source_name
            for pairs in _batch_pairs(source_pairs):
                batch_index = next(batch_indices)
                path = directory / f"{batch_index:012}.parquet"
                yield _Batch(path, source_index, batch_index, pairs, None if is_published else repairer)

    read_counts = [0] * len(sources)
    with create_progress_bar("Reading", None, "pairs") as bar:
        for source_index, pair_count in workers.map(_write_batch, read_batches()):
            read_counts[source_index] += pair_count
            bar.update(pair_count)
    for source_index, counts in enumerate(drop_counts):
        read_counts[source_index] += counts.total()
    nonempty_names = {source.name for source, total in zip(sources, read_counts, strict=True) if total}
    for source in sources:
        if source.name not in nonempty_names:
            raise BuilderError(f"{source.files[0]} holds no pairs. Correct it or omit it.")
    if not any(directory.glob("*.parquet")):
        raise BuilderError("No pair could be read: every line is too long or not UTF-8. Check the input.")
    return read_counts, [dict(counts) for counts in drop_counts]


def _batch_pairs(pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
    """Yield batches that are bounded both in pairs and in characters."""
    batch = []
    length = 0
    for pair in pairs:
        batch.append(pair)
        length += len(pair[0]) + len(pair[1])
        if len(batch) == _MAX_BATCH_PAIRS or length > _MAX_BATCH_LENGTH:
            yield batch
            batch = []
            length = 0
    if batch:
        yield batch


def _write_batch(batch: _Batch) -> tuple[int, int]:
    """Normalize and write the non-empty pairs. Return the source index and their count."""
    repair_rows = batch.repairer.repair_rows if batch.repairer else normalize_rows
    pairs = [pair for pair in repair_rows(batch.pairs) if pair != ("", "")]
    columns = {
        "source_text": pa.array([source for source, _ in pairs], pa.string()),
        "target_text": pa.array([target for _, target in pairs], pa.string()),
        "origin": np.full(len(pairs), batch.source_index, np.int32),
        "position": np.arange(len(pairs), dtype=np.int64) + batch.batch_index * _POSITIONS_PER_BATCH,
    }
    write_table(pa.table(columns), batch.path)
    return batch.source_index, len(pairs)


def _write_shards(
    batch_directory: Path, shard_directory: Path, shard_size: int, deduplicate: bool
) -> Iterator[Path]:
    """Write the pairs, without exact duplicates if `deduplicate`, and yield each shard's path.

    They are sorted by the side with more repeats, so copies of a sentence share a shard and are encoded once.
    """
    with open_parquet_view(batch_directory) as database:
        [(distinct_source_count, distinct_target_count)] = database.execute(
            "SELECT approx_count_distinct(source_text), approx_count_distinct(target_text) FROM pairs"
        ).fetchall()
        sort_column = "source_text" if distinct_source_count <= distinct_target_count else "target_text"
        if deduplicate:
            query = (
                "SELECT source_text, target_text, min(origin) AS origin, min(position) AS position "
                "FROM pairs GROUP BY ALL"
            )
        else:
            query = "SELECT source_text, target_text, origin, position FROM pairs"
        sorted_pairs = database.sql(f"{query} ORDER BY {sort_column}, position")
        for shard_index, record_batch in enumerate(sorted_pairs.to_arrow_reader(shard_size)):
            path = _get_shard_path(shard_directory, shard_index)
            write_table(pa.table(record_batch), path)
            yield path


def _get_shard_path(directory: Path, shard_index: int) -> Path:
    return directory / f"{shard_index:06}.parquet"


def write_table(table: pa.Table, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        pq.write_table(table, temporary_path, compression="zstd", compression_level=1, use_dictionary=False)


@contextmanager
def open_parquet_view(directory: Path) -> Iterator[Any]:
    """Yield a DuckDB connection whose view `pairs` is the Parquet files in `directory`. It spills there."""
    import duckdb

    spill_directory = directory / "spill"
    shutil.rmtree(spill_directory, ignore_errors=True)
    # Each thread needs part of the memory limit, so their number is fixed.
    config: dict[str, Any] = {
        "memory_limit": _MEMORY_LIMIT,
        "temp_directory": str(spill_directory),
        "threads": 4,
    }
    with (
        _explain_duckdb_errors(directory),
        translate_disk_full_errors(directory),
        duckdb.connect(config=config) as database,
    ):
        database.execute("SET enable_progress_bar = false")
        files = str(Path(glob.escape(str(directory))) / "*.parquet")
        database.read_parquet(files, hive_partitioning=False).create_view("pairs")
        yield database


@contextmanager
def _explain_duckdb_errors(directory: Path) -> Iterator[None]:
    """Distinguish out-of-memory from disk errors. Arrow's reader re-raises DuckDB's errors as OSError."""
    import duckdb

    try:
        yield
    except (duckdb.Error, OSError, MemoryError) as error:
        reason = str(error).partition("\n")[0].rstrip(".") or "allocation failed"
        # DuckDB also raises OutOfMemoryException when its spill files have used up the free disk space.
        if "max_temp_directory_size" in str(error):
            raise BuilderError(
                f"Sorting the pairs in {directory} ran out of disk space ({reason}). "
                "Free some space, or set --work to a directory on a larger disk."
            ) from error
        if isinstance(error, duckdb.OutOfMemoryException | MemoryError) or "Out of Memory" in reason:
            raise BuilderError(
                f"Sorting the pairs ran out of memory ({reason}). It needs up to {_MEMORY_LIMIT} of RAM. "
                "Close other programs or raise the memory limit of the process, then run again."
            ) from error
        if isinstance(error, duckdb.IOException):
            raise BuilderError(
                f"Sorting the pairs in {directory} failed with an I/O error ({reason}). "
                "Check that directory, or set --work to another."
            ) from error
        raise
