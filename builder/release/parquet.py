"""Parquet I/O. Written files suit the Hub's dataset viewer, and their bytes depend only on their rows."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

# The viewer requires row groups of at most 100 MB.
ROW_GROUP_SIZE = 50_000


def write_parquet(path: Path, schema: pa.Schema, groups: Iterable[pa.Table]) -> None:
    path.parent.mkdir(exist_ok=True)
    with pq.ParquetWriter(path, schema, compression="zstd", write_page_index=True) as writer:
        for group in groups:
            writer.write_table(group.select(schema.names).cast(schema).combine_chunks())


def split_into_row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Yield the rows of `tables` in groups of ROW_GROUP_SIZE. The last group may be smaller."""
    buffered: list[pa.Table] = []
    for table in tables:
        buffered.append(table)
        while sum(map(len, buffered)) >= ROW_GROUP_SIZE:
            combined = pa.concat_tables(buffered)
            yield combined.slice(0, ROW_GROUP_SIZE)
            buffered = [combined.slice(ROW_GROUP_SIZE)]
    if any(map(len, buffered)):
        yield pa.concat_tables(buffered)


def read_parquet(paths: Iterable[Path], columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Yield the rows of all `paths`, in tables of at most ROW_GROUP_SIZE rows."""
    for path in paths:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            for batch in file.iter_batches(ROW_GROUP_SIZE, columns=columns):
                yield pa.Table.from_batches([batch])


def rename_side_columns(table: pa.Table, prefixes: Mapping[str, str]) -> pa.Table:
    """Rename per-language columns. {"source": "ba"} maps `source` to `ba`, `source_title` to `ba_title`."""
    suffixes = ("", "_title", "_sentence_index", "_marks", "_page_id", "_revision_id")
    new_names = {old + suffix: new + suffix for old, new in prefixes.items() for suffix in suffixes}
    return table.rename_columns([new_names.get(name, name) for name in table.column_names])


def count_rows(paths: Iterable[Path]) -> int:
    return sum(pq.read_metadata(path).num_rows for path in paths)
