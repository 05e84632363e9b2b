"""Reading back a mined release. Format 1 is upgraded here, so no other module knows about it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from builder.cleaning.ids import compute_pair_id
from builder.release.check import check_digests
from builder.release.corpus import PAIR_SCHEMA
from builder.release.directory import open_release
from builder.release.grouping.splits import assign_splits
from builder.release.manifest import MinedManifest
from builder.release.parquet import rename_side_columns
from builder.release.schema import (
    ALIGNMENT_MODEL_FILE,
    CHECKS_FILE,
    MARKS_FILE,
    MINED_FILES,
    PROVENANCE_FILE,
    REJECTED_FILE,
)
from builder.support.errors import BuilderError
from builder.support.workers import SERIAL_POOL, WorkerPool

Row = dict[str, Any]
_TEXT_COLUMNS = ("source_title", "source", "target")
_PAIRS_WITH_SPLIT = PAIR_SCHEMA.append(pa.field("split", pa.string()))
_CHECK_COLUMNS = ("id", "source_title", "source_sentence_index", "faithfulness", "trimmed", "split", "review")


class StoredRelease:
    """Its tables have `source` and `target` in column names where the files have language codes.

    Format 1 has no checks, marks, causes or model. Its ids and splits are computed, and the rest is null.
    """

    def __init__(self, directory: Path, workers: WorkerPool = SERIAL_POOL) -> None:
        manifest = open_release(directory)
        if not isinstance(manifest, MinedManifest):
            raise BuilderError(
                f"{directory} was not mined from Wikipedia. Name a directory that `build` wrote."
            )
        self.directory = directory
        self.manifest = manifest
        self._workers = workers
        self._is_format_1 = manifest.format_version == 1

    @cached_property
    def checks(self) -> pa.Table:
        """The columns of checks.parquet, with one row for each precleaned pair."""
        return self.pairs.select(_CHECK_COLUMNS) if self._is_format_1 else self._read_table(CHECKS_FILE)

    @cached_property
    def pairs(self) -> pa.Table:
        """Every precleaned pair, in order, with the columns of PAIR_SCHEMA and `split`."""
        pairs = self._read_pairs_in_order()
        columns = _get_columns(pairs)
        if self._is_format_1:
            ids = map(compute_pair_id, pairs["source"].to_pylist(), pairs["target"].to_pylist())
            columns["id"] = pa.array(ids, pa.string())
            columns["split"] = assign_splits([pairs], (), self._workers)
        else:
            marks = self._read_table(MARKS_FILE)
            columns |= _get_columns(marks.take(pc.index_in(self.checks["id"], marks["id"])))
            columns |= _get_columns(self.checks)
        arrays = [columns.get(name, pa.nulls(len(pairs))) for name in _PAIRS_WITH_SPLIT.names]
        return pa.table(arrays, _PAIRS_WITH_SPLIT.names).cast(_PAIRS_WITH_SPLIT)

    @cached_property
    def provenance(self) -> pa.Table:
        return self._read_table(PROVENANCE_FILE)

    @property
    def has_faithfulness(self) -> bool:
        return not self._is_format_1

    @property
    def serialized_model(self) -> bytes | None:
        """The serialized alignment model."""
        return None if self._is_format_1 else self.get_verified_path(ALIGNMENT_MODEL_FILE).read_bytes()

    def get_verified_path(self, name: str) -> Path:
        check_digests(self.directory, self.manifest, [name])
        return self.directory / name

    def _read_pairs_in_order(self) -> pa.Table:
        """Return the rows of filtered and rejected in the order of precleaned."""
        tables = [self._read_table(MINED_FILES["filtered"]), self._read_table(REJECTED_FILE)]
        pairs = pa.concat_tables(tables, promote_options="default")
        # precleaned has no sentence indices, so an article's equal pairs are matched to it in their order.
        ranks = np.argsort(_sort_indices(self._read_table(MINED_FILES["precleaned"]), _TEXT_COLUMNS))
        return pairs.take(_sort_indices(pairs, [*_TEXT_COLUMNS, "source_sentence_index"])[ranks])

    def _read_table(self, name: str) -> pa.Table:
        prefixes = dict(zip(self.manifest.codes, ("source", "target"), strict=True))
        return rename_side_columns(pq.read_table(self.get_verified_path(name)), prefixes)


def join_revisions(pairs: pa.Table, provenance: pa.Table) -> list[Row]:
    """Return the pairs, each with the page ids and revision ids of its articles."""
    articles = provenance.take(pc.index_in(pairs["source_title"], provenance["source_title"]))
    return [article | pair for article, pair in zip(articles.to_pylist(), pairs.to_pylist(), strict=True)]


def _sort_indices(table: pa.Table, columns: Sequence[str]) -> NDArray[np.uint64]:
    """Return the row indices of a stable ascending sort."""
    return np.asarray(pc.sort_indices(table, [(name, "ascending") for name in columns]))


def _get_columns(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))
