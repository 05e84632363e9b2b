"""One release of a comparison. It keeps a hash and a split for each pair, and reads rows only on request."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from builder.release.check import check_digests
from builder.release.directory import open_release
from builder.release.exclusion import ExclusionSet, read_exclusion_set
from builder.release.grouping.batches import hash_texts
from builder.release.pair_table import TEXT_COLUMNS
from builder.release.reader import read_release_pairs
from builder.release.schema import EXCLUDED_FILE
from builder.support.workers import WorkerPool

SPLITS = ("train", "dev", "test")


class StoredPair(NamedTuple):
    """The fields are columns of PAIR_TABLE_SCHEMA."""

    id: str
    source_text: str
    target_text: str
    source: str
    document: str | None
    review: str | None
    rule: str | None
    cause: str | None


class Snapshot:
    def __init__(self, directory: Path, workers: WorkerPool) -> None:
        self.directory = directory
        self.manifest = open_release(directory)
        self.sources: set[str] = set()
        self.documents: set[str | None] = set()
        self._workers = workers
        hashes = []
        split_codes = []
        for table in read_release_pairs(directory, workers=workers):
            joined_texts = pc.binary_join_element_wise(*table.select(TEXT_COLUMNS).columns, "\0")
            hashes.append(hash_texts(joined_texts.to_pylist()))
            split_codes.append(pc.index_in(table["split"], pa.array(SPLITS)).to_numpy().astype(np.uint8))
            self.sources.update(table["source"].unique().to_pylist())
            self.documents.update(table["document"].unique().to_pylist())
        # Both have one element for each kept pair. A split code is an index into SPLITS.
        self.text_hashes = np.concatenate(hashes)
        self.split_codes = np.concatenate(split_codes)

    def read_kept_pairs(self, mask: NDArray[np.bool_]) -> dict[int, StoredPair]:
        """Return the kept pairs in `mask`, by row index."""
        if not mask.any():
            return {}
        pairs: list[StoredPair] = []
        start = 0
        for table in read_release_pairs(self.directory, with_splits=False, workers=self._workers):
            pairs += _list_pairs(table.filter(mask[start : start + len(table)]))
            start += len(table)
        return dict(zip(np.flatnonzero(mask).tolist(), pairs, strict=True))

    def read_dropped_pairs(self, predicate: Callable[[StoredPair], bool]) -> Iterator[StoredPair]:
        tables = read_release_pairs(
            self.directory, with_dropped=True, with_splits=False, workers=self._workers
        )
        for table in tables:
            yield from filter(predicate, _list_pairs(table.filter(table["rule"].is_valid())))

    def find_excluded(self, pairs: list[StoredPair]) -> NDArray[np.bool_]:
        """Return whether each pair shares a sentence with a test set that this release excludes."""
        exclusion_set = ExclusionSet()
        if EXCLUDED_FILE in self.manifest.files:
            check_digests(self.directory, self.manifest, [EXCLUDED_FILE])
            exclusion_set = read_exclusion_set([self.directory / EXCLUDED_FILE])
        texts = ((pair.source_text, pair.target_text) for pair in pairs)
        return exclusion_set.find_overlaps(texts, self._workers)


def _list_pairs(table: pa.Table) -> Iterator[StoredPair]:
    return map(StoredPair._make, zip(*table.select(StoredPair._fields).to_pydict().values(), strict=True))
