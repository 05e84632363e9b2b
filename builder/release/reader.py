"""Reading the pairs of a release of any kind and format, in PAIR_TABLE_SCHEMA."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from builder.release.check import check_digests
from builder.release.directory import open_release
from builder.release.grouping.splits import assign_splits
from builder.release.manifest import BitextManifest, MinedManifest
from builder.release.pair_table import convert_mined_pairs, replace_columns, to_pair_table
from builder.release.parquet import read_parquet, split_into_row_groups
from builder.release.schema import CHECKS_FILE, REJECTED_FILE
from builder.release.stored import StoredRelease
from builder.support.workers import SERIAL_POOL, WorkerPool


def read_release_pairs(
    directory: Path,
    *,
    with_dropped: bool = False,
    with_splits: bool = True,
    workers: WorkerPool = SERIAL_POOL,
) -> Iterator[pa.Table]:
    """Yield the pairs of the release's last stage, in order, in tables of at most ROW_GROUP_SIZE rows.

    `with_dropped` adds the dropped pairs that the release stores: in their places if it was mined, and
    otherwise at the end. A bitext release before format 3 stores no splits. They are computed as `export`
    always did, which takes a pass over the text, unless `with_splits` is false.
    """
    manifest = open_release(directory)
    if isinstance(manifest, MinedManifest):
        pairs = _read_mined_pairs(StoredRelease(directory, workers))
        yield from split_into_row_groups([pairs if with_dropped else pairs.filter(pairs["rule"].is_null())])
        return
    if CHECKS_FILE in manifest.files:
        yield from _read_bitext_pairs(directory, manifest)
    else:
        yield from _read_legacy_bitext_pairs(directory, manifest, with_splits, workers)
    if with_dropped and REJECTED_FILE in manifest.files:
        for table in _read_verified_files(directory, manifest, [REJECTED_FILE]):
            yield _convert_bitext_pairs(table, manifest)


def _read_mined_pairs(stored: StoredRelease) -> pa.Table:
    pairs = stored.pairs
    # Only `filtered` stores LaBSE's cosine, and its rows are those of `pairs` that have no rule.
    [cosines] = pa.concat_tables(
        read_parquet([stored.get_verified_path(stored.manifest.configs["filtered"].file)], ["labse_cos"])
    ).columns
    is_kept = pairs["rule"].is_null().combine_chunks()
    labse = pc.replace_with_mask(pa.nulls(len(pairs), pa.float32()), is_kept, cosines.combine_chunks())
    return convert_mined_pairs(pairs.append_column("labse", labse), stored.manifest.name)


def _read_bitext_pairs(directory: Path, manifest: BitextManifest) -> Iterator[pa.Table]:
    text_tables = _read_verified_files(directory, manifest, manifest.default.files)
    check_tables = _read_verified_files(directory, manifest, [CHECKS_FILE])
    for texts, checks in zip(text_tables, check_tables, strict=True):
        for name in (*manifest.text_columns, "source"):
            checks = checks.append_column(name, texts[name])
        yield to_pair_table(checks, manifest.codes)


def _read_legacy_bitext_pairs(
    directory: Path, manifest: BitextManifest, with_splits: bool, workers: WorkerPool
) -> Iterator[pa.Table]:
    splits = None
    if with_splits:
        tables = _read_verified_files(directory, manifest, manifest.default.files)
        texts = (table.select(manifest.text_columns).rename_columns(["source", "target"]) for table in tables)
        splits = assign_splits(texts, (), workers)
    start = 0
    for table in _read_verified_files(directory, manifest, manifest.default.files):
        pairs = _convert_bitext_pairs(table, manifest)
        if splits is not None:
            pairs = replace_columns(pairs, split=splits.slice(start, len(pairs)))
        start += len(pairs)
        yield pairs


def _convert_bitext_pairs(table: pa.Table, manifest: BitextManifest) -> pa.Table:
    if manifest.is_aligned and "document" not in table.column_names:
        table = table.append_column("document", table["source"])
    return to_pair_table(table, manifest.codes)


def _read_verified_files(
    directory: Path, manifest: BitextManifest, file_names: Sequence[str]
) -> Iterator[pa.Table]:
    check_digests(directory, manifest, file_names)
    return split_into_row_groups(read_parquet(directory / name for name in file_names))
