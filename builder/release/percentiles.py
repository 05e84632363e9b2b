"""The score percentiles that metadata.json and the cards list."""

import numpy as np
from numpy.typing import NDArray

PERCENTILES = (1, 5, 10, 25, 50, 75, 90, 95, 99)


def compute_percentiles(scores: NDArray[np.float32]) -> dict[str, float]:
    values = np.percentile(scores, PERCENTILES)
    return {f"p{rank:02}": round(float(value), 4) for rank, value in zip(PERCENTILES, values, strict=True)}
