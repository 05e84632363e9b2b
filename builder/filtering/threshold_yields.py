"""How many pairs `filter` would keep at other thresholds, one score at a time."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from builder.filtering.cascade import is_at_least
from builder.filtering.pool import open_parquet_view
from builder.release.manifest import ThresholdYield

Mask = NDArray[np.bool_]

_GRIDS = {
    "labse": (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95),
    "cometkiwi": (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.875, 0.9),
    "faithfulness": (0.1, 0.3, 0.5, 0.7, 0.9),
}
# Lower LaBSE thresholds would make most pairs of a web-mined corpus candidates, and each needs a key.
_MAX_LABSE_DECREASE = 0.21


class ThresholdSweep:
    """Collects, shard by shard, the pairs that some alternative threshold would keep, and counts them."""

    def __init__(self, thresholds: Mapping[str, float]) -> None:
        self._thresholds = thresholds
        self._grids = {score: _create_grid(score, threshold) for score, threshold in thresholds.items()}

    def find_candidates(
        self, scores: Mapping[str, NDArray[np.float32]], passes_rules: Mask
    ) -> tuple[pa.Table, Mask]:
        """Return a shard's table of candidates, without their keys, and the shard's rows that it holds.

        A score is null unless the pair passes every other threshold. A pair that the cascade did not score
        with a later model counts as passing that threshold, and is marked `is_unscored`.
        """
        is_unscored = {score: np.isnan(values) for score, values in scores.items()}
        may_pass = {
            score: is_at_least(scores[score], threshold) | is_unscored[score]
            for score, threshold in self._thresholds.items()
        }
        columns = {"is_unscored": pa.array(np.any(list(is_unscored.values()), axis=0))}
        is_candidate = np.zeros(len(passes_rules), bool)
        for score, grid in self._grids.items():
            is_counted = passes_rules & is_at_least(scores[score], grid[0])
            for other_score in may_pass.keys() - {score}:
                is_counted &= may_pass[other_score]
            columns[score] = pa.array(scores[score].astype(np.float64), mask=~is_counted)
            is_candidate |= is_counted
        return pa.table(columns).filter(is_candidate), is_candidate

    def count_yields(self, directory: Path) -> dict[str, list[ThresholdYield]]:
        """`directory` holds the candidate tables, with a `key` column that is equal for duplicates."""
        yields = {}
        with open_parquet_view(directory) as database:
            for score, grid in self._grids.items():
                counts = ", ".join(
                    f"count(*) FILTER (score >= {threshold!r}::DOUBLE), "
                    f"count(*) FILTER (score >= {threshold!r}::DOUBLE AND is_unscored)"
                    for threshold in grid
                )
                distinct_pairs = (
                    f"SELECT max({score}) AS score, bool_and(is_unscored) AS is_unscored "
                    f"FROM pairs WHERE {score} IS NOT NULL GROUP BY key"
                )
                [row] = database.execute(f"SELECT {counts} FROM ({distinct_pairs})").fetchall()
                yields[score] = [
                    ThresholdYield(threshold, pair_count, is_upper_bound=unscored_count > 0)
                    for threshold, pair_count, unscored_count in zip(grid, row[::2], row[1::2], strict=True)
                ]
        return yields


def _create_grid(score: str, threshold: float) -> list[float]:
    """Return the thresholds to count at, in ascending order, with the one in force."""
    min_threshold = threshold - _MAX_LABSE_DECREASE if score == "labse" else -1
    return sorted({float(threshold), *(value for value in _GRIDS[score] if value >= min_threshold)})
