"""Writing the `training` config, which every kind of release has, and the shards of any large config."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from math import ceil
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from builder.release.manifest import ConfigRecord, SplitRecord
from builder.release.pair_table import TEXT_COLUMNS, rename_columns
from builder.release.parquet import ROW_GROUP_SIZE, split_into_row_groups, write_parquet
from builder.release.schema import TRAINING_PATTERN, TRAINING_SHARD_PATTERNS, TRAINING_SPLIT_NAMES, Config

GROUPS_PER_SHARD = 20


def write_training_config(
    directory: Path, config: Config, read_pairs: Callable[[], Iterable[pa.Table]]
) -> ConfigRecord:
    """`read_pairs` yields the last stage in PAIR_TABLE_SCHEMA, on each call. Empty splits get no file."""
    row_counts: Counter[str] = Counter()
    for table in read_pairs():
        row_counts.update(
            {row["values"]: row["counts"] for row in pc.value_counts(table["split"]).to_pylist()}
        )
    new_names = dict(zip(TEXT_COLUMNS, config.column_names[1:3], strict=True))
    record = ConfigRecord.create(TRAINING_PATTERN, config.column_names)
    for split, name in TRAINING_SPLIT_NAMES.items():
        if not row_counts[split]:
            continue
        tables = (
            rename_columns(table.filter(pc.field("split") == split), new_names) for table in read_pairs()
        )
        files = write_shards(directory, TRAINING_SHARD_PATTERNS[name], config, tables, row_counts[split])
        record.splits[name] = SplitRecord(files, row_counts[split])
        record.shards += files
        record.rows += row_counts[split]
    return record


def write_shards(
    directory: Path, pattern: str, config: Config, tables: Iterable[pa.Table], row_count: int
) -> list[str]:
    """Write the `row_count` rows of `tables` as files that match `pattern`, and return their names."""
    shard_count = ceil(row_count / (ROW_GROUP_SIZE * GROUPS_PER_SHARD))
    names = [pattern.replace("*", f"{index:05}-of-{shard_count:05}") for index in range(shard_count)]
    groups = split_into_row_groups(table.select(config.column_names) for table in tables)
    for name in names:
        write_parquet(directory / name, config.schema, islice(groups, GROUPS_PER_SHARD))
    return names
