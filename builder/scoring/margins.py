"""Artetxe and Schwenk's ratio margin: a pair's cosine over its sentences' mean k-NN cosine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from builder.models.encoder import Vectors
from builder.models.runtime.device import is_gpu_available
from builder.scoring.incremental_search import ExactSearch, PreviousSearch, update_top_cosines
from builder.scoring.neighbours import (
    CPU_TILE_SIZE,
    StoredVectors,
    UnitVectors,
    search_exact_on_cpu,
    search_exact_with_torch,
)
from builder.support.batching import split_into_slices
from builder.support.workers import count_usable_cores

# The floor of the denominator. A mean cosine of zero or less would make a margin infinite or flip its sign.
MIN_MEAN_COSINE = 1e-3
# With fewer vectors on a side, the exact search is as fast as the int8 search.
MIN_VECTORS_FOR_INT8_SEARCH = 10_000
# The two cross-lingual searches, then the two monolingual ones.
_DIRECTIONS = ((0, 1), (1, 0), (0, 0), (1, 1))

# Has the contract of `search_exact_on_cpu`, with `k` bound.
NeighbourSearch = Callable[[UnitVectors, UnitVectors], tuple[Vectors, Vectors]]


@dataclass(frozen=True)
class PairScores:
    """The first three fields have shape (pair,), and each is named like the suffix of its release column."""

    cos: NDArray[np.float32]
    # With neighbours from the other language.
    margin_xling: NDArray[np.float32]
    # With neighbours from the sentence's own language, excluding the sentence itself.
    margin: NDArray[np.float32] | None
    # For each of _DIRECTIONS that was searched, ascending cosines of shape (distinct sentence, k).
    top_cosines: list[Vectors]


def compute_pair_scores(
    source_vectors: StoredVectors,
    target_vectors: StoredVectors,
    source_rows: ArrayLike,
    target_rows: ArrayLike,
    *,
    monolingual: bool,
    k: int = 4,
    threads: int | None = None,
    previous: PreviousSearch | None = None,
) -> PairScores:
    """Score each pair (source_rows[i], target_rows[i]). `monolingual` adds the monolingual margin.

    The vectors have shape (distinct sentence, dimension), so duplicates are not each other's neighbours.
    `previous` must come from a call with the same encoders, `monolingual` and `k`.
    """
    source = UnitVectors(source_vectors)
    target = UnitVectors(target_vectors)
    threads = threads or count_usable_cores()
    if previous:
        directions = _DIRECTIONS if monolingual else _DIRECTIONS[:2]
        top_cosines = update_top_cosines(
            (source, target), directions, previous, k, _choose_exact_search(threads)
        )
    else:
        top_cosines = _search_in_full(source, target, monolingual, k, threads)

    source_indices = np.asarray(source_rows, dtype=np.intp)
    target_indices = np.asarray(target_rows, dtype=np.intp)
    cosines = np.empty(len(source_indices), dtype=np.float32)
    for block in split_into_slices(len(cosines), CPU_TILE_SIZE):
        products = source[source_indices[block]] * target[target_indices[block]]
        cosines[block] = products.sum(axis=1).clip(-1, 1)

    def compute_margin(source_neighbours: Vectors, target_neighbours: Vectors) -> NDArray[np.float32]:
        source_means = _average_finite_values(source_neighbours)[source_indices]
        target_means = _average_finite_values(target_neighbours)[target_indices]
        means = _average_finite_values(np.column_stack([source_means, target_means]))
        # With no neighbour on either side, the margin equals the cosine.
        denominators = np.maximum(np.nan_to_num(means, nan=1), MIN_MEAN_COSINE)
        return np.asarray(cosines / denominators, dtype=np.float32)

    monolingual_margin = compute_margin(*top_cosines[2:]) if monolingual else None
    return PairScores(cosines, compute_margin(*top_cosines[:2]), monolingual_margin, top_cosines)


def _search_in_full(
    source: UnitVectors, target: UnitVectors, monolingual: bool, k: int, threads: int
) -> list[Vectors]:
    search = choose_search(source, target, k, threads)
    top_cosines = list(search(source, target))
    if monolingual:
        top_cosines += [search(side, side)[0] for side in (source, target)]
    return top_cosines


def _choose_exact_search(threads: int) -> ExactSearch:
    if is_gpu_available():
        return partial(search_exact_with_torch, device="cuda")
    return partial(search_exact_on_cpu, threads=threads)


def choose_search(source: UnitVectors, target: UnitVectors, k: int, threads: int) -> NeighbourSearch:
    """Return the fastest k-NN search within and between `source` and `target` on this machine."""
    if is_gpu_available() or min(len(source), len(target)) < MIN_VECTORS_FOR_INT8_SEARCH:
        search_exactly = _choose_exact_search(threads)
        return lambda left, right: search_exactly(left, right, k)
    from builder.scoring.int8_search import Int8Search

    return Int8Search(source, target, k, threads).search_neighbours


def _average_finite_values(rows: Vectors) -> NDArray[np.float32]:
    """Return the mean of each row's finite values, or NaN if it has none."""
    is_finite = np.isfinite(rows)
    with np.errstate(invalid="ignore"):
        return np.asarray(rows.sum(axis=1, where=is_finite) / is_finite.sum(axis=1), dtype=np.float32)
