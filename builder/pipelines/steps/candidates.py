"""The candidate pairs of `align` or `filter` on disk, with the changes that the last steps make to them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from builder.cleaning.corpus_rules import build_duplicate_key
from builder.release.grouping.batches import Columns, HashArray, hash_texts, map_batches, split_into_batches
from builder.release.grouping.document_splits import NO_ORIGIN, RowMask, SplitInputs
from builder.release.grouping.held_out import UNASSIGNED, encode_splits
from builder.release.pair_index import parse_ids
from builder.release.pair_table import CANDIDATE_SCHEMA, TEXT_COLUMNS, replace_rows
from builder.release.parquet import count_rows, read_parquet
from builder.release.previous_splits import PreviousSplits
from builder.reviews.applying import REVIEW_RULE
from builder.support.workers import WorkerPool


class CandidateStore:
    """Pairs in CANDIDATE_SCHEMA. Each pass streams the file, and substitutes the rows that were replaced."""

    def __init__(self, path: Path, tables: Iterable[pa.Table]) -> None:
        self._path = path
        with pq.ParquetWriter(path, CANDIDATE_SCHEMA) as writer:
            for table in tables:
                writer.write_table(table)
        self.row_count = count_rows([path])
        self._replaced_indices = np.empty(0, np.int64)
        self._replacements = CANDIDATE_SCHEMA.empty_table()

    def set_replacements(self, indices: NDArray[np.int64], rows: pa.Table) -> None:
        """`indices` are in ascending order."""
        self._replaced_indices = indices
        self._replacements = rows

    def read_batches(
        self, columns: Iterable[str] = CANDIDATE_SCHEMA.names
    ) -> Iterator[tuple[slice, pa.Table]]:
        """Yield each batch with its range of row indices."""
        columns = list(columns)
        start = 0
        for table in read_parquet([self._path], columns):
            stop = start + len(table)
            first, last = np.searchsorted(self._replaced_indices, [start, stop])
            if first < last:
                rows = self._replacements.select(columns)[first:last]
                table = replace_rows(table, self._replaced_indices[first:last] - start, rows)
            yield slice(start, stop), table
            start = stop

    def read_rows(self, mask: RowMask, columns: Iterable[str]) -> Iterator[pa.Table]:
        return (table.filter(mask[rows]) for rows, table in self.read_batches(columns))

    def find_kept_rows(self) -> RowMask:
        is_kept = np.zeros(self.row_count, bool)
        for rows, table in self.read_batches(["rule"]):
            is_kept[rows] = table["rule"].is_null().to_numpy()
        return is_kept


def find_duplicates(store: CandidateStore, is_kept: RowMask, workers: WorkerPool) -> RowMask:
    """Return the kept rows that repeat the id or the text of a preferred row."""
    ranks = np.zeros(store.row_count, np.int8)
    is_compared = is_kept.copy()
    id_hashes = np.zeros(store.row_count, np.uint64)
    for rows, table in store.read_batches(["id", "split", "rule", "review", "is_merged"]):
        is_merged = table["is_merged"].to_numpy()
        is_removed = pc.equal(table["rule"], REVIEW_RULE).fill_null(False).to_numpy()
        splits = encode_splits(table["split"])
        # In order of preference: the pairs of merged releases, held-out ones first; those that a review
        # removed from them; reviewed pairs; the rest.
        preferences = [
            is_removed,
            is_merged & (splits != UNASSIGNED),
            is_merged,
            table["review"].is_valid().to_numpy(),
        ]
        ranks[rows] = np.select(preferences, [2, -splits, 1, 3], 4)
        is_compared[rows] |= is_merged & is_removed
        id_hashes[rows] = parse_ids(table["id"])
    batches = split_into_batches(store.read_rows(is_compared, TEXT_COLUMNS))
    text_hashes = np.concatenate(
        [np.empty(0, np.uint64), *map_batches(_hash_duplicate_keys, batches, workers)]
    )
    order = np.argsort(ranks[is_compared], kind="stable")
    ordered_rows = np.flatnonzero(is_compared)[order]
    is_duplicate = np.zeros(store.row_count, bool)
    for hashes in (text_hashes[order], id_hashes[ordered_rows]):
        _, first_indices = np.unique(hashes, return_index=True)
        is_duplicate[np.delete(ordered_rows, first_indices)] = True
    return is_duplicate & is_kept


def _hash_duplicate_keys(columns: Columns) -> HashArray:
    return hash_texts(
        map(build_duplicate_key, zip(columns["source_text"], columns["target_text"], strict=True))
    )


def collect_split_inputs(store: CandidateStore, is_kept: RowMask, previous: PreviousSplits) -> SplitInputs:
    """A pair's split is fixed by its input release, or else by the release that is rebuilt."""
    parts = []
    rebuilt_origin = np.iinfo(np.int16).max
    for table in store.read_rows(is_kept, ["id", "document", "split", "origin"]):
        input_splits = encode_splits(table["split"])
        previous_splits = encode_splits(previous.find_splits(table["id"]))
        fixed_splits = input_splits
        if not previous.size.is_changed:
            fixed_splits = np.where(input_splits == UNASSIGNED, previous_splits, input_splits)
        origins = np.select(
            [fixed_splits == UNASSIGNED, fixed_splits == previous_splits],
            [NO_ORIGIN, rebuilt_origin],
            table["origin"].fill_null(NO_ORIGIN).to_numpy(),
        )
        document_hashes = _hash_documents(table["document"])
        parts.append(
            SplitInputs(
                parse_ids(table["id"]),
                document_hashes,
                fixed_splits,
                origins.astype(np.int16),
                previous_splits,
            )
        )
    return SplitInputs(*map(np.concatenate, zip(*parts, strict=True)))


def _hash_documents(documents: pa.ChunkedArray) -> HashArray:
    """Return the hash of each name, or 0 for null."""
    names = documents.unique().drop_null()
    hashes = pa.array(hash_texts(names.to_pylist(), "document")).take(pc.index_in(documents, names))
    return np.asarray(hashes.fill_null(0))
