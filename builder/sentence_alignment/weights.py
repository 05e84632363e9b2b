"""The weights of the aligner's linear models. `python -m benchmarks.fit` writes them to weights.toml."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from builder.models.encoder import Vectors
from builder.support.settings import Settings, read_settings

WEIGHTS_FILE = Path(__file__).with_name("weights.toml")


class Weights(Settings, frozen=True):
    """One table of weights.toml per field. Each maps feature names to weights."""

    # Logistic regression for a cell, without and with the encoder. See similarity_matrix.py.
    prefilter: dict[str, float]
    match: dict[str, float]
    # Logistic regression for a local search move, without and with the encoder. See link_features.py.
    link_prefilter: dict[str, float]
    link: dict[str, float]
    # The CRF for monotonic alignment, without and with the encoder. See monotonic_features.py.
    in_order_prefilter: dict[str, float]
    in_order: dict[str, float]


def load_weights() -> Weights:
    return read_settings(WEIGHTS_FILE, Weights)


def compute_linear_score(weights: Mapping[str, float], features: Mapping[str, float]) -> float:
    """Return the weighted sum of `features`, with no bias."""
    return sum(weights[name] * value for name, value in features.items())


def compute_log_odds(weights: Mapping[str, float], features: Mapping[str, Vectors]) -> Vectors:
    """Return the elementwise weighted sum of `features`, which all have one shape, plus the bias."""
    weighted_sum: Any = sum(weights[name] * values for name, values in features.items())
    log_odds: Vectors = weighted_sum + weights["bias"]
    return log_odds
