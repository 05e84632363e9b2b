"""Forward-backward in log space for a conditional random field (CRF) over monotonic alignments.

An alignment is a set of links that neither overlap nor cross. Its log weight is the sum of its links'
scores, plus `adjacency_weight` for each link that starts exactly where another ends, on both sides.
One long gap, such as a page of captions, therefore costs less than many short ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from builder.sentence_alignment.links import Link


class CrfMarginals(NamedTuple):
    # For each link, the posterior probability that the alignment contains it.
    posteriors: NDArray[np.float64]
    # The expected number of links that start exactly where another ends.
    expected_adjacency_count: float
    # The log partition function: the log of the summed weight of all alignments.
    log_partition: float


class _ForwardScores(NamedTuple):
    # For each link, the log weight of all partial alignments that it can extend, with the adjacency weight.
    prefixes: NDArray[np.float64]
    # For each link, the log weight of those that end exactly at its start, without the adjacency weight.
    adjacent_prefixes: NDArray[np.float64]
    log_partition: float


def get_link_bounds(links: Sequence[Link]) -> NDArray[np.int_]:
    """Return the links' sentence bounds, with shape (side, start/stop, link)."""
    return np.array([[[span.start, span.stop] for span in link] for link in links]).transpose(1, 2, 0)


def run_forward_backward(
    bounds: NDArray[np.int_], scores: NDArray[np.float64], adjacency_weight: float
) -> CrfMarginals:
    """Run CRF forward-backward. `adjacency_weight` must be positive.

    `bounds` has shape (side, start/stop, link) and `scores` has shape (link,).
    """
    forward = _run_forward_pass(bounds, scores, adjacency_weight)
    # The backward pass is the forward pass over the reversed documents.
    reversed_bounds = bounds.max(axis=(1, 2), keepdims=True) - bounds[:, ::-1]
    backward = _run_forward_pass(reversed_bounds, scores, adjacency_weight)
    suffixes = backward.prefixes
    log_link_and_suffix = scores + suffixes - forward.log_partition
    posteriors = np.exp(forward.prefixes + log_link_and_suffix)
    adjacency_posteriors = np.exp(forward.adjacent_prefixes + adjacency_weight + log_link_and_suffix)
    return CrfMarginals(posteriors, float(adjacency_posteriors.sum()), forward.log_partition)


def _run_forward_pass(
    bounds: NDArray[np.int_], scores: NDArray[np.float64], adjacency_weight: float
) -> _ForwardScores:
    source_starts, source_stops = bounds[0]
    target_starts, target_stops = bounds[1]
    # Both tables are indexed by (source position, target position). They hold the log weight of the partial
    # alignments that end exactly there, and of those that end there or earlier, including the empty one.
    ending_at = np.full((source_stops.max() + 1, target_stops.max() + 1), -np.inf)
    ending_by = np.zeros_like(ending_at)
    prefixes = np.empty_like(scores)
    # `ending_by` counts an adjacent prefix once already, so only exp(adjacency_weight) - 1 is added.
    adjacency_excess = np.log(np.expm1(adjacency_weight))
    links_by_source_stop = np.split(np.argsort(source_stops), np.bincount(source_stops).cumsum()[:-1])
    for row, link_indices in enumerate(links_by_source_stop):
        starts = source_starts[link_indices], target_starts[link_indices]
        prefixes[link_indices] = np.logaddexp(ending_by[starts], ending_at[starts] + adjacency_excess)
        extended = prefixes[link_indices] + scores[link_indices]
        np.logaddexp.at(ending_at[row], target_stops[link_indices], extended)
        previous_row = ending_by[row - 1] if row else 0
        ending_by[row] = np.logaddexp(previous_row, np.logaddexp.accumulate(ending_at[row]))
    return _ForwardScores(prefixes, ending_at[source_starts, target_starts], float(ending_by[-1, -1]))
