"""Selects the rows of a config to export, and assigns them to splits."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from builder.release.check import check_digests
from builder.release.directory import open_release
from builder.release.exclusion import read_exclusion_set
from builder.release.grouping.batches import HashArray
from builder.release.grouping.held_out import encode_splits
from builder.release.grouping.template_clusters import compute_cluster_hashes
from builder.release.pair_table import SCORE_COLUMNS, TEXT_COLUMNS, rename_columns
from builder.release.parquet import count_rows, read_parquet
from builder.release.public_names import get_public_name
from builder.release.reader import read_release_pairs
from builder.release.schema import TRAINING_CONFIG
from builder.release.stored import StoredRelease
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath
from builder.support.progress import create_progress_bar, log_message
from builder.support.workers import WorkerPool

FAITHFULNESS = "faithfulness"

RowMask = NDArray[np.bool_]


class SelectedPairs:
    """A row mask over one config. Each pass streams the config, so its text is never all in memory."""

    def __init__(self, directory: Path, config: str | None, workers: WorkerPool) -> None:
        self._workers = workers
        self.directory = directory
        self.manifest = open_release(directory)
        self.config = config or self.manifest.default_config
        if self.config not in self.manifest.configs:
            known_names = ", ".join(self.manifest.configs)
            raise BuilderError(
                f"{directory} has no config {self.config!r}. Give --config one of: {known_names}."
            )
        # `training` is read from the last stage, which has its pairs in order, and their titles.
        stage = self.manifest.last_stage if self.config == TRAINING_CONFIG else self.config
        files = self.manifest.configs[stage].files
        check_digests(directory, self.manifest, files)
        self._paths = [directory / file for file in files]
        self.row_count = count_rows(self._paths)
        if not self.row_count:
            raise BuilderError(
                f"The config {self.config} of {directory} has no pairs, so nothing was written."
            )
        self.selection_mask = np.ones(self.row_count, dtype=bool)
        # The selection options as command-line arguments, and the number of pairs that each removed.
        self.options = ["--config", self.config]
        self.removed_counts: dict[str, int] = {}

    def read_batches(
        self, progress_label: str, columns: list[str] | None = None, row_mask: RowMask | None = None
    ) -> Iterator[pa.Table]:
        start = 0
        with create_progress_bar(progress_label, self.row_count, "pairs") as progress_bar:
            for table in read_parquet(self._paths, columns):
                yield table if row_mask is None else table.filter(row_mask[start : start + len(table)])
                start += len(table)
                progress_bar.update(len(table))

    def read_training_batches(self) -> Iterator[pa.Table]:
        """Yield the rows of `read_batches` with the columns of the `training` config."""
        columns = self.manifest.configs[TRAINING_CONFIG].columns
        new_names = dict(zip(TEXT_COLUMNS, columns[1:3], strict=True))
        for table in read_release_pairs(self.directory):
            yield rename_columns(table, new_names).select(columns)

    def read_rows(
        self, progress_label: str, columns: list[str], row_mask: RowMask | None = None
    ) -> Iterator[tuple[Any, ...]]:
        for table in self.read_batches(progress_label, columns, row_mask):
            yield from zip(*(table[name].to_pylist() for name in columns), strict=True)

    def apply_thresholds(self, thresholds: Mapping[str, float]) -> None:
        score_masks = [
            self._read_scores(score) >= np.float32(threshold) for score, threshold in thresholds.items()
        ]
        row_mask = np.all(score_masks, axis=0)
        self._apply_mask(
            row_mask, "--min", [f"{score}={threshold}" for score, threshold in thresholds.items()]
        )

    def exclude_test_sets(self, test_sets: Sequence[StrPath]) -> None:
        exclusion_set = read_exclusion_set(test_sets)
        text_pairs = self.read_rows("Excluding", self.manifest.text_columns)
        overlap_mask = exclusion_set.find_overlaps(text_pairs, self._workers)
        self._apply_mask(~overlap_mask, "--exclude", [get_public_name(file) for file in test_sets])

    def limit_template_clusters(self, max_cluster_size: int) -> None:
        self._apply_mask(
            self.find_first_in_clusters(max_cluster_size), "--max-per-template", [str(max_cluster_size)]
        )

    def find_first_in_clusters(self, max_cluster_size: int) -> RowMask:
        """Return a mask of the first `max_cluster_size` selected rows of each template cluster."""
        row_indices = np.flatnonzero(self.selection_mask)
        row_indices = row_indices[np.argsort(self._cluster_hashes[row_indices], kind="stable")]
        sorted_hashes = self._cluster_hashes[row_indices]
        ranks_in_cluster = np.arange(len(row_indices)) - np.searchsorted(sorted_hashes, sorted_hashes)
        mask = np.zeros(self.row_count, dtype=bool)
        mask[row_indices[ranks_in_cluster < max_cluster_size]] = True
        return mask

    def get_split_indices(self) -> NDArray[np.int8]:
        """Return each row's index in SPLITS. It depends on neither the config nor the selection."""
        if self.manifest.kind != "mined":
            tables = read_release_pairs(self.directory, workers=self._workers)
            return np.concatenate([encode_splits(table["split"]) for table in tables])
        return encode_splits(self._read_checks("split"))

    def _apply_mask(self, row_mask: RowMask, option: str, values: list[str]) -> None:
        self.options += [word for value in values for word in (option, value)]
        self.removed_counts[option] = int(np.count_nonzero(self.selection_mask & ~row_mask))
        log_message(f"Pairs removed by {option}: {self.removed_counts[option]:,}.")
        self.selection_mask &= row_mask
        if not self.selection_mask.any():
            raise BuilderError(
                f"No pairs are left after {option}, so nothing was written. Relax that option."
            )

    @cached_property
    def _cluster_hashes(self) -> HashArray:
        return compute_cluster_hashes(
            self.read_batches("Clustering templates", self.manifest.text_columns), self._workers
        )

    @cached_property
    def _release(self) -> StoredRelease:
        return StoredRelease(self.directory, self._workers)

    def _read_column(self, name: str) -> pa.ChunkedArray:
        return pa.concat_tables(self.read_batches(f"Reading {name}", [name]))[0]

    def _read_scores(self, score: str) -> NDArray[np.float32]:
        if self.config == TRAINING_CONFIG:
            return self._read_training_scores(score)
        is_mined = self.manifest.kind == "mined"
        if is_mined and score == FAITHFULNESS:
            return np.asarray(self._read_faithfulness())
        scores = self.manifest.score_columns
        if score not in scores:
            known_names = dict.fromkeys(
                [FAITHFULNESS, *scores] if is_mined and self._release.has_faithfulness else scores
            )
            raise BuilderError(
                f"This release has no score {score!r}. Give --min one of: {', '.join(known_names)}."
            )
        configs_with_score = [
            name for name, config in self.manifest.configs.items() if score in config.columns
        ]
        if self.config not in configs_with_score:
            raise BuilderError(
                f"The config {self.config} has no column {score}. Add --config {configs_with_score[0]}."
            )
        return np.asarray(self._read_column(score))

    def _read_training_scores(self, score: str) -> NDArray[np.float32]:
        known_names = [
            name for name in self.manifest.configs[TRAINING_CONFIG].columns if name in SCORE_COLUMNS
        ]
        if score not in known_names:
            raise BuilderError(
                f"The config {TRAINING_CONFIG} has no score {score!r}. "
                f"Give --min one of: {', '.join(known_names)}."
            )
        return np.concatenate([table[score].to_numpy() for table in self.read_training_batches()])

    def _read_faithfulness(self) -> pa.ChunkedArray:
        if not self._release.has_faithfulness:
            raise BuilderError(
                f"{self.directory} is a release of format 1, which has no {FAITHFULNESS}. "
                "Build it again to get that score."
            )
        return self._read_checks(FAITHFULNESS)

    def _read_checks(self, name: str) -> pa.ChunkedArray:
        """Return the column `name` of a mined release's checks, for each row of the config."""
        checks = self._release.checks
        if self.config == "precleaned":
            return checks[name]
        title_column = self.manifest.title_columns[0]
        index_column = f"{self.manifest.codes[0]}_sentence_index"
        config_keys = _join_keys(self._read_column(title_column), self._read_column(index_column))
        check_keys = _join_keys(checks["source_title"], checks["source_sentence_index"])
        return checks[name].take(pc.index_in(config_keys, check_keys))


def _join_keys(titles: pa.ChunkedArray, sentence_indices: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(titles, sentence_indices.cast(pa.string()), "\0")
