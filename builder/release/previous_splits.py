"""The splits that a rebuild, an update or a merge takes from an earlier release."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from builder.release.grouping.held_out import HeldOutSize
from builder.release.manifest import AnyManifest, BitextManifest
from builder.release.pair_index import PairIndex
from builder.release.reader import read_release_pairs
from builder.release.schema import TRAINING_CONFIG
from builder.support.errors import BuilderError
from builder.support.progress import log_message
from builder.support.workers import WorkerPool

_SPLIT_SCHEMA = pa.schema({"split": pa.string()})


class PreviousSplits:
    """The constructor reads all that is needed, since the new release may replace the files.

    `manifest` is that of the release in `directory`, or None if nothing is inherited.
    """

    def __init__(
        self, directory: Path, manifest: AnyManifest | None, test_size: int | None, workers: WorkerPool
    ) -> None:
        if test_size is not None and test_size < 0:
            raise BuilderError(f"test_size must be at least 0, got {test_size}.")
        tables: Iterable[pa.Table] = _read_previous_pairs(directory, manifest, workers)
        cut_articles: frozenset[str] = frozenset()
        if manifest and manifest.kind == "mined":
            tables = [table.select(["id", "document", "split"]) for table in tables]
            cut_articles = _find_cut_documents(tables)
        self._index = PairIndex(tables, _SPLIT_SCHEMA)
        stored_size = manifest.test_size if manifest else None
        is_changed = manifest is not None and test_size not in (None, stored_size)
        self.size = HeldOutSize(stored_size if test_size is None else test_size, is_changed, cut_articles)
        if is_changed:
            log_message(
                f"--test-size differs from that of {directory}, so pairs move into or out of train. "
                "Do not test a model that was trained on the old splits on the new ones."
            )

    @property
    def arguments(self) -> list[str]:
        return [] if self.size.pair_count is None else ["--test-size", str(self.size.pair_count)]

    def find_splits(self, ids: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
        """Return the previous split of each of `ids`, or null for a new pair."""
        return self._index.find_rows(ids)["split"]


def read_inheritable_pairs(
    directory: Path, manifest: AnyManifest, with_dropped: bool, workers: WorkerPool
) -> Iterator[pa.Table]:
    """As `read_release_pairs`, but without the splits that `export` gave to an old release from `align`."""
    is_split_by_sentence = (
        isinstance(manifest, BitextManifest)
        and manifest.is_aligned
        and TRAINING_CONFIG not in manifest.configs
    )
    if is_split_by_sentence:
        log_message(
            f"{directory} stores no splits, so its documents get new ones, which differ from `export`'s."
        )
    return read_release_pairs(
        directory, with_dropped=with_dropped, with_splits=not is_split_by_sentence, workers=workers
    )


def _find_cut_documents(tables: Iterable[pa.Table]) -> frozenset[str]:
    """Return the documents that have pairs in more than one split."""
    assignments: set[tuple[str, str]] = set()
    for table in tables:
        assignments.update(zip(table["document"].to_pylist(), table["split"].to_pylist(), strict=True))
    split_counts = Counter(document for document, _ in assignments)
    return frozenset(document for document, count in split_counts.items() if count > 1)


def _read_previous_pairs(
    directory: Path, manifest: AnyManifest | None, workers: WorkerPool
) -> Iterator[pa.Table]:
    if manifest is None:
        return
    try:
        yield from read_inheritable_pairs(directory, manifest, manifest.kind == "mined", workers)
    except BuilderError as error:
        # A rebuild is the remedy for a release whose files were deleted.
        log_message(f"The earlier splits cannot be kept. {error}")
