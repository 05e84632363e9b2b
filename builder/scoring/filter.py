"""The two-scorer filter: a pair is dropped only if both scorers' margins are below their thresholds."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from builder.scoring.scorer import Scores
from builder.support.settings import Settings

_MARGIN_SUFFIX = "_margin_xling"
_FIRST_SCORERS = {"laser", "lexical", "encoder"}


class MarginFilter(Settings, frozen=True):
    """A recipe's [filter] table."""

    percentile: float = 5
    # Fixed thresholds by scorer name. They override `percentile`.
    thresholds: dict[str, float] = {}

    def __post_init__(self) -> None:
        if not 0 <= self.percentile <= 100:
            raise ValueError(f"percentile must be between 0 and 100, got {self.percentile:g}")
        scorers = set(self.thresholds)
        is_complete = len(scorers) == 2 and "labse" in scorers and scorers & _FIRST_SCORERS
        if scorers and not is_complete:
            raise ValueError(
                "thresholds must name labse and the first scorer (laser, lexical or encoder), "
                f"got {', '.join(self.thresholds)}"
            )

    def compute_thresholds(self, scores: Scores) -> dict[str, float]:
        """Return the threshold for each cross-lingual margin column of `scores`."""
        columns = [column for column in scores if column.endswith(_MARGIN_SUFFIX)]
        if self.thresholds:
            return {column: self.thresholds[column.removesuffix(_MARGIN_SUFFIX)] for column in columns}
        return {
            column: float(np.percentile(scores[column].astype(np.float64), self.percentile))
            for column in columns
        }


def compute_keep_mask(scores: Scores, thresholds: Mapping[str, float]) -> NDArray[np.bool_]:
    """Return whether each pair reaches the threshold in at least one column. Shape (pair,)."""
    passes = [scores[column].astype(np.float64) >= threshold for column, threshold in thresholds.items()]
    return np.asarray(np.any(passes, axis=0))
