"""k-NN search over many vectors on a CPU: int8 candidate search with exact rescoring.

The vectors are projected by PCA and quantised to int8, and their products select each query's candidates.
Exact cosines then rank those. A query whose candidates may miss a neighbour falls back to the exact search.
"""

import threading
from functools import partial

import numpy as np
from numpy.typing import NDArray

from builder.models.encoder import Vectors
from builder.models.runtime.onnx_session import MAX_SAFE_INT8, load_int8_matmul
from builder.scoring.neighbours import (
    UnitVectors,
    iterate_tile_rows,
    open_thread_pool,
    search_exact_on_cpu,
    wait_for_task_groups,
)
from builder.support.batching import split_into_slices

TILE_SIZE = 1008
CANDIDATES_PER_NEIGHBOUR = 4
_RESCORE_BLOCK_SIZE = 32
# The fraction of the variance to retain, not counting the largest component, which all sentences share and
# which is always kept. LaBSE retains a third of its dimensions.
_RETAINED_VARIANCE = 0.98
# The maximum number of vectors from each side.
_PCA_SAMPLE_SIZE = 4000
# A candidate is packed into one int64, so that one sort ranks the candidates of many queries. From the high
# bits down: the query's index in the tile, the approximate score plus _SCORE_OFFSET, the candidate's index.
_INDEX_BITS = 28
_SCORE_BITS = 23
_QUERY_SHIFT = _INDEX_BITS + _SCORE_BITS
_SCORE_OFFSET = 1 << (_SCORE_BITS - 1)


class Int8Search:
    """Searches within and between `source` and `target`. No result depends on the number of threads."""

    def __init__(self, source: UnitVectors, target: UnitVectors, k: int, threads: int) -> None:
        self._k = k
        self._threads = threads
        with open_thread_pool(threads) as pool:
            projection = _fit_projection(source, target)
            # A unit vector's coordinates then reach the int8 limit at four standard deviations.
            self._scale = MAX_SAFE_INT8 / 4 * projection.shape[1] ** 0.5

            def quantize_block(side: UnitVectors, rows: slice) -> NDArray[np.int8]:
                rounded = np.rint(side[rows] @ projection * self._scale)
                codes = rounded.clip(-MAX_SAFE_INT8, MAX_SAFE_INT8).astype(np.int8)
                return np.ascontiguousarray(codes.T)

            # For each side, blocks of shape (component, at most TILE_SIZE vectors).
            self._code_blocks = {
                side: list(pool.map(partial(quantize_block, side), split_into_slices(len(side), TILE_SIZE)))
                for side in (source, target)
            }

    def search_neighbours(self, left: UnitVectors, right: UnitVectors) -> tuple[Vectors, Vectors]:
        """Return the k highest cosines of each `left` and each `right` vector, ascending: shape (vector, k).

        `left` and `right` are each `source` or `target`.
        """
        capacity = CANDIDATES_PER_NEIGHBOUR * self._k
        left_candidates = _CandidateLists(len(left), capacity)
        right_candidates = left_candidates if left is right else _CandidateLists(len(right), capacity)
        multiply_int8 = load_int8_matmul()

        def search_tile(row_codes: NDArray[np.int8], rows: slice, columns: slice) -> None:
            tile = multiply_int8(row_codes, self._code_blocks[right][columns.start // TILE_SIZE])
            if left is right and rows == columns:
                np.fill_diagonal(tile, -_SCORE_OFFSET)
            else:
                right_candidates.merge_tile(tile, columns, rows, query_axis=1)
            left_candidates.merge_tile(tile, rows, columns, query_axis=0)

        def get_row_codes(rows: slice) -> NDArray[np.int8]:
            return np.ascontiguousarray(self._code_blocks[left][rows.start // TILE_SIZE].T)

        with open_thread_pool(self._threads) as pool:
            wait_for_task_groups(
                pool.map(partial(search_tile, get_row_codes(rows), rows), column_blocks)
                for rows, column_blocks in iterate_tile_rows(left, right, TILE_SIZE)
            )
        left_top = self._rescore_candidates(left_candidates, left, right)
        if left is right:
            return left_top, left_top
        return left_top, self._rescore_candidates(right_candidates, right, left)

    def _rescore_candidates(
        self, candidates: "_CandidateLists", queries: UnitVectors, database: UnitVectors
    ) -> Vectors:
        """Return each query's k highest exact cosines to `database`, ascending. Shape (query, k)."""
        top_cosines = np.empty((len(queries), self._k), np.float32)
        needs_exact_search = np.empty(len(queries), bool)

        def rescore_block(rows: slice) -> None:
            scores, indices = candidates.unpack_rows(rows)
            approximate = scores / self._scale**2
            exact = database.compute_cosines(indices, queries[rows])
            top_cosines[rows] = np.sort(exact)[:, -self._k :]
            # No unlisted vector outscores the last candidate in int8. The candidates' approximation errors
            # estimate how much higher its exact cosine can be.
            errors = exact - approximate
            unlisted_bound = approximate[:, 0] + errors.mean(axis=1) + 3 * errors.std(axis=1)
            needs_exact_search[rows] = unlisted_bound > top_cosines[rows, 0]

        with open_thread_pool(self._threads) as pool:
            list(pool.map(rescore_block, split_into_slices(len(queries), _RESCORE_BLOCK_SIZE)))
        if needs_exact_search.any():
            # Within one side a query retrieves itself as its nearest neighbour, which the slice drops.
            search_k = self._k + 1 if queries is database else self._k
            exact_queries = queries.select_rows(needs_exact_search)
            exact_top, _ = search_exact_on_cpu(exact_queries, database, search_k, self._threads)
            top_cosines[needs_exact_search] = exact_top[:, : self._k]
        return top_cosines


class _CandidateLists:
    """Each query's `capacity` packed candidates with the highest approximate scores so far, ascending."""

    def __init__(self, query_count: int, capacity: int) -> None:
        # Zero marks an empty entry.
        self._packed = np.zeros((query_count, capacity), np.int64)
        self._capacity = capacity
        self._lock = threading.Lock()

    def unpack_rows(self, queries: slice) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the candidates' approximate scores and their indices, each of shape (query, capacity)."""
        offset_scores, indices = np.divmod(self._packed[queries], 1 << _INDEX_BITS)
        return offset_scores - _SCORE_OFFSET, indices

    def merge_tile(self, tile: NDArray[np.int32], queries: slice, candidates: slice, query_axis: int) -> None:
        """Merge in a tile of scores, with `queries` along `query_axis` and `candidates` along the other."""
        lists = self._packed[queries]
        capacity = self._capacity
        candidate_axis = 1 - query_axis
        min_scores = self._compute_min_scores(lists, tile, candidate_axis)
        cells = np.flatnonzero(tile >= np.expand_dims(min_scores, candidate_axis))
        coordinates = np.divmod(cells, tile.shape[1])
        scores = tile.ravel()[cells].astype(np.int64) + _SCORE_OFFSET
        indices = coordinates[candidate_axis] + candidates.start
        entries = np.sort((coordinates[query_axis] << _QUERY_SHIFT) | (scores << _INDEX_BITS) | indices)
        query_indices, packed_candidates = np.divmod(entries, 1 << _QUERY_SHIFT)

        # Scatter each query's best entries into one row. Rank 0 is its highest score.
        improved_queries, entry_counts = np.unique(query_indices, return_counts=True)
        entry_rows = np.repeat(np.arange(len(improved_queries)), entry_counts)
        group_stops = np.repeat(entry_counts.cumsum(), entry_counts)
        ranks = group_stops - 1 - np.arange(len(entries))
        is_kept = ranks < capacity
        new_lists = np.zeros((len(improved_queries), capacity), np.int64)
        new_lists[entry_rows[is_kept], ranks[is_kept]] = packed_candidates[is_kept]
        with self._lock:
            lists[improved_queries] = np.sort(np.hstack([lists[improved_queries], new_lists]))[:, capacity:]

    def _compute_min_scores(
        self, lists: NDArray[np.int64], tile: NDArray[np.int32], candidate_axis: int
    ) -> NDArray[np.int32]:
        """Return for each query a score below which no cell of `tile` can enter its list."""
        # A list's minimum only increases, so this unlocked read may admit too many cells, but never too few.
        min_scores = ((lists[:, 0] >> _INDEX_BITS) - _SCORE_OFFSET).astype(np.int32)
        if not lists[:, 0].all() and tile.shape[candidate_axis] >= self._capacity:
            # Some list is not full. The maxima of `capacity` disjoint parts of the tile suffice to fill it.
            parts = np.array_split(tile, self._capacity, axis=candidate_axis)
            part_maxima = [part.max(axis=candidate_axis) for part in parts]
            min_scores = np.maximum(min_scores, np.min(part_maxima, axis=0))
        return min_scores


def _fit_projection(*sides: UnitVectors) -> Vectors:
    """Return a (dimension, component) projection: uncentred PCA, then a fixed random rotation.

    The rotation equalises the components' variances, so that one quantisation scale suits them all.
    """
    sample = np.vstack([side[np.arange(0, len(side), len(side) // _PCA_SAMPLE_SIZE + 1)] for side in sides])
    # In ascending order of variance.
    variances, components = np.linalg.eigh(sample.T @ sample)
    cumulative_variance = variances[:-1].cumsum()
    drop_count = np.searchsorted(cumulative_variance, (1 - _RETAINED_VARIANCE) * cumulative_variance[-1])
    # With a flat spectrum, as of hashed features, dropping components costs more accuracy than it saves time.
    if drop_count > len(components) / 4:
        components = components[:, drop_count:]
    component_count = components.shape[1]
    rotation, _ = np.linalg.qr(np.random.RandomState(0).standard_normal((component_count, component_count)))
    return np.asarray(components @ rotation, np.float32)
