"""Exact k-nearest-neighbour search by cosine, one tile of the similarity matrix at a time.

`left` gives the rows of that matrix, and `right` its columns.
"""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from builder.models.encoder import Vectors
from builder.support.batching import split_into_slices
from builder.support.errors import BuilderError
from builder.support.progress import create_progress_bar

# Shape (vector, dimension), of any precision, and possibly memory-mapped.
StoredVectors = NDArray[np.floating[Any]]

# Not a power of two, which would map a tile's columns to the same CPU cache sets.
CPU_TILE_SIZE = 2000
GPU_TILE_SIZE = 8192


class UnitVectors:
    """A view of stored vectors that yields L2-normalised float32 rows on demand. A zero vector stays zero."""

    def __init__(self, stored: StoredVectors) -> None:
        self._stored = stored
        self._inverse_norms = np.zeros((len(stored), 1), dtype=np.float32)
        for rows in split_into_slices(len(stored), CPU_TILE_SIZE):
            norms = np.linalg.norm(stored[rows].astype(np.float32), axis=1, keepdims=True)
            if not np.isfinite(norms).all():
                raise BuilderError(
                    "A sentence vector is not finite. Delete the work directory and run again."
                )
            np.divide(1, norms, out=self._inverse_norms[rows], where=norms > 0)

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Vectors:
        return np.multiply(self._stored[rows], self._inverse_norms[rows], dtype=np.float32)

    def select_rows(self, mask: NDArray[np.bool_]) -> "UnitVectors":
        return UnitVectors(self._stored[mask])

    def compute_cosines(self, indices: NDArray[np.int64], queries: Vectors) -> Vectors:
        """Return the cosine of each unit vector `queries[i]` to the stored vectors `indices[i]`.

        `queries` has shape (query, dimension). `indices` and the result have shape (query, candidate).
        """
        products = self._stored[indices].astype(np.float32) @ queries[:, :, None]
        return np.asarray(products * self._inverse_norms[indices])[:, :, 0]


@contextmanager
def open_thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool with single-threaded BLAS. Multi-threaded BLAS may round differently."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        yield pool


def wait_for_task_groups(task_groups: Iterable[Iterator[None]]) -> None:
    """Consume a lazy sequence of `pool.map` results.

    Each group is submitted before the previous one is awaited, so that no thread idles between groups.
    """
    previous_group: Iterable[None] = ()
    for group in task_groups:
        list(previous_group)
        previous_group = group
    list(previous_group)


def search_exact_on_cpu(
    left: UnitVectors, right: UnitVectors, k: int, threads: int
) -> tuple[Vectors, Vectors]:
    """Return each vector's k highest cosines to the other side, with shapes (left, k) and (right, k).

    Rows ascend, and start with -inf if there are fewer than k neighbours. If `left is right`, a vector is not
    its own neighbour, and only the upper triangle of the matrix is computed.
    """
    left_top = np.full((len(left), k), -np.inf, dtype=np.float32)
    right_top = left_top if left is right else np.full((len(right), k), -np.inf, dtype=np.float32)
    lock = threading.Lock()

    def update_top_k(top_cosines: Vectors, tile: Vectors) -> None:
        # `top_cosines` only increases, so this unlocked read may select too many rows, but never too few.
        improved_rows = np.flatnonzero(tile.max(axis=1) > top_cosines[:, 0])
        cosines = tile[improved_rows]
        cosines.partition(-min(k, tile.shape[1]))
        with lock:
            merged = np.hstack([top_cosines[improved_rows], cosines[:, -k:]])
            top_cosines[improved_rows] = np.sort(merged)[:, -k:]

    def search_tile(row_vectors: Vectors, rows: slice, columns: slice) -> None:
        if left is right and rows == columns:
            tile = row_vectors @ row_vectors.T
            np.fill_diagonal(tile, -np.inf)
        else:
            tile = row_vectors @ right[columns].T
            update_top_k(right_top[columns], tile.T)
        update_top_k(left_top[rows], tile)

    with open_thread_pool(threads) as pool:
        wait_for_task_groups(
            pool.map(partial(search_tile, left[rows], rows), column_blocks)
            for rows, column_blocks in iterate_tile_rows(left, right, CPU_TILE_SIZE)
        )
    return left_top, right_top


def search_exact_with_torch(
    left: UnitVectors, right: UnitVectors, k: int, device: str
) -> tuple[Vectors, Vectors]:
    """Return the same as `search_exact_on_cpu`. `device` stores all of `right`, and one block of `left`."""
    import torch

    left_top = torch.full((len(left), k), -torch.inf, device=device)
    right_top = left_top if left is right else torch.full((len(right), k), -torch.inf, device=device)
    right_blocks = {
        columns.start: torch.from_numpy(right[columns]).to(device)
        for columns in split_into_slices(len(right), GPU_TILE_SIZE)
    }

    def update_top_k(top_cosines: torch.Tensor, tile: torch.Tensor) -> None:
        cosines = tile.topk(min(k, tile.shape[1]), sorted=False).values
        top_cosines.copy_(torch.hstack([top_cosines, cosines]).sort().values[:, -k:])

    for rows, column_blocks in iterate_tile_rows(left, right, GPU_TILE_SIZE):
        row_vectors = torch.from_numpy(left[rows]).to(device)
        for columns in column_blocks:
            tile = row_vectors @ right_blocks[columns.start].T
            if left is right and rows == columns:
                tile.fill_diagonal_(-torch.inf)
            else:
                update_top_k(right_top[columns], tile.T)
            update_top_k(left_top[rows], tile)
    return left_top.cpu().numpy(), right_top.cpu().numpy()


def iterate_tile_rows(
    left: UnitVectors, right: UnitVectors, tile_size: int
) -> Iterator[tuple[slice, list[slice]]]:
    """Yield each row block with its column blocks (the upper triangle if `left is right`). Shows progress."""
    all_column_blocks = split_into_slices(len(right), tile_size)
    tile_rows = [
        (rows, all_column_blocks[block_index:] if left is right else all_column_blocks)
        for block_index, rows in enumerate(split_into_slices(len(left), tile_size))
    ]
    tile_count = sum(len(column_blocks) for _, column_blocks in tile_rows)
    with create_progress_bar("Finding neighbours", tile_count, "tiles") as bar:
        for rows, column_blocks in tile_rows:
            yield rows, column_blocks
            bar.update(len(column_blocks))
