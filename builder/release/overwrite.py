"""The one check of whether a write may replace a stored release, in a directory or on the Hub.

Without --replace, a write is refused if it holds another corpus, goes back to an older dump, loses over
half of the stored pairs, or loses a review or a test set. The sample may be replaced unless it was reviewed.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from builder.release.exclusion import read_exclusion_set
from builder.release.manifest import Manifest, read_manifest
from builder.release.parquet import read_parquet
from builder.release.schema import EXCLUDED_FILE, REVIEWS_FILE
from builder.reviews.reading import read_reviews
from builder.support.errors import BuilderError


class CorpusIdentity(NamedTuple):
    """What two releases of one corpus have in common."""

    kind: str
    name: str
    codes: tuple[str, str]
    is_only_sample: bool

    @classmethod
    def from_manifest(cls, manifest: Manifest) -> "CorpusIdentity":
        return cls(manifest.kind, manifest.name, manifest.codes, manifest.is_only_sample)


class OverwriteGuard:
    """Raises BuilderError for a write that would lose a stored release.

    `check_release` is the complete check. The other methods apply a part of it as soon as a command's
    inputs allow, before the slow stages. With `stored=None` there is nothing to protect, and all pass.
    `get_path` returns the local path of a stored file, and `location` and `remedy` go into the message.
    """

    def __init__(
        self, stored: Manifest | None, get_path: Callable[[str], Path], location: str, remedy: str
    ) -> None:
        is_disposable = stored is not None and stored.is_only_sample and REVIEWS_FILE not in stored.files
        self._stored = None if is_disposable else stored
        self._get_path = get_path
        self._location = location
        self._remedy = remedy

    def check_identity(self, identity: CorpusIdentity) -> None:
        if self._stored and identity != CorpusIdentity.from_manifest(self._stored):
            raise self._create_error(self._stored, "replace it with another corpus")

    def check_dump_date(self, dump_date: str | None) -> None:
        """`dump_date` is as 2026-08-01."""
        stored = self._stored
        if stored and stored.dump_date and dump_date and dump_date < stored.dump_date:
            raise self._create_error(stored, f"go back from the dumps of {stored.dump_date} to {dump_date}")

    def check_candidates(self, count_candidates: Callable[[pa.Table], int]) -> None:
        """`count_candidates` counts the rows of a batch of stored pairs that the inputs could still yield."""
        if self._stored:
            batches = read_parquet(self._get_data_paths(self._stored))
            self._check_pair_loss(
                self._stored, sum(len(batch) - count_candidates(batch) for batch in batches)
            )

    def check_pairs(self, paths: Sequence[Path], text_columns: Sequence[str]) -> None:
        """`paths` are parquet files that hold the new pairs, or a superset of them, in `text_columns`."""
        if not self._stored:
            return
        stored_batches = list(_hash_pairs(self._get_data_paths(self._stored), self._stored.text_columns))
        if not stored_batches:
            return
        stored_hashes, copy_counts = np.unique(np.concatenate(stored_batches), return_counts=True)
        is_lost = np.ones(len(stored_hashes), bool)
        for hashes in _hash_pairs(paths, text_columns):
            indices = np.searchsorted(stored_hashes, hashes).clip(max=len(stored_hashes) - 1)
            is_lost[indices[stored_hashes[indices] == hashes]] = False
        self._check_pair_loss(self._stored, int(copy_counts[is_lost].sum()))

    def check_release(self, directory: Path) -> None:
        """Compare the complete new release in `directory` with the stored one."""
        if not self._stored:
            return
        new = read_manifest(directory)
        self.check_identity(CorpusIdentity.from_manifest(new))
        self.check_dump_date(new.dump_date)
        if _get_data_digests(new) != _get_data_digests(self._stored):
            self.check_pairs([directory / name for name in new.default.files], new.text_columns)
        self._check_reviews(self._stored, new, directory)
        self._check_test_sets(self._stored, new, directory)

    def _check_pair_loss(self, stored: Manifest, lost_count: int) -> None:
        if 2 * lost_count > stored.default.rows:
            raise self._create_error(stored, f"lose at least {lost_count:,} of them")

    def _check_reviews(self, stored: Manifest, new: Manifest, directory: Path) -> None:
        """A reviewer may change a verdict, so reviews are compared by reviewer and pair."""
        if REVIEWS_FILE not in stored.files or not self._get_path(REVIEWS_FILE).is_file():
            return
        stored_reviews = read_reviews([self._get_path(REVIEWS_FILE)], stored.codes)
        new_reviews = read_reviews([directory / REVIEWS_FILE], new.codes) if REVIEWS_FILE in new.files else []
        new_keys = {(review.reviewer, review.id) for review in new_reviews}
        lost_count = sum((review.reviewer, review.id) not in new_keys for review in stored_reviews)
        if lost_count:
            raise self._create_error(stored, f"lose {lost_count:,} of the reviews in its {REVIEWS_FILE}")

    def _check_test_sets(self, stored: Manifest, new: Manifest, directory: Path) -> None:
        if not stored.excluded:
            return
        if EXCLUDED_FILE in stored.files and self._get_path(EXCLUDED_FILE).is_file():
            stored_digests = read_exclusion_set([self._get_path(EXCLUDED_FILE)]).sentence_digests
            new_paths = [directory / EXCLUDED_FILE] if EXCLUDED_FILE in new.files else []
            is_covered = stored_digests <= read_exclusion_set(new_paths).sentence_digests
        else:
            is_covered = new.excluded is not None and set(stored.excluded.files) <= set(new.excluded.files)
        if not is_covered:
            names = ", ".join(stored.excluded.files)
            raise self._create_error(stored, f"no longer exclude all of its test sets ({names})")

    def _get_data_paths(self, stored: Manifest) -> list[Path]:
        """Return the files of the default config. One that was deleted holds nothing to lose."""
        return [path for path in map(self._get_path, stored.default.files) if path.is_file()]

    def _create_error(self, stored: Manifest, consequence: str) -> BuilderError:
        return BuilderError(
            f"{self._location} holds {stored.name}, of {stored.default.rows:,} pairs, and this would "
            f"{consequence}. These files would go: {', '.join(sorted(stored.file_names))}. "
            f"{self._remedy}, or add --replace."
        )


def _get_data_digests(manifest: Manifest) -> list[str]:
    return [manifest.files[name].sha256 for name in manifest.default.files]


def _hash_pairs(paths: Sequence[Path], text_columns: Sequence[str]) -> Iterator[NDArray[np.uint64]]:
    """Yield a 64-bit hash of each row's two texts, a batch at a time."""
    import duckdb

    with duckdb.connect() as database:
        for batch in read_parquet(paths, list(text_columns)):
            texts = database.from_arrow(batch.rename_columns(["source_text", "target_text"]))
            yield np.asarray(texts.select("hash(source_text, target_text) AS hash").fetchnumpy()["hash"])
