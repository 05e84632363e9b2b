"""Co-occurrence counts of source and target terms over sentence pairs, and association measures on them.

A term matrix is a sparse (pair, term) matrix with one entry for each term of a sentence.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from builder.support.batching import split_into_slices

_PAIRS_PER_BLOCK = 5_000


@dataclass(frozen=True)
class Cooccurrences:
    """A sparse contingency table. Each cell is a source term and a target term that share a pair."""

    # Shape (cell,), in no particular order.
    source_ids: NDArray[np.int32]
    target_ids: NDArray[np.int32]
    joint_counts: NDArray[Any]
    # The marginal counts, of shape (source term,) and (target term,).
    source_counts: NDArray[Any]
    target_counts: NDArray[Any]
    # The number of pairs, or the sum of their weights.
    total_count: float

    def select_cells(self, mask: NDArray[np.bool_]) -> "Cooccurrences":
        """Return the cells where `mask` is true. The marginal counts stay unchanged."""
        return replace(
            self,
            source_ids=self.source_ids[mask],
            target_ids=self.target_ids[mask],
            joint_counts=self.joint_counts[mask],
        )

    def compute_ochiai(self) -> NDArray[Any]:
        """Return each cell's Ochiai coefficient, c(s, t) / sqrt(c(s) c(t)), in [0, 1]."""
        marginal_products = self.source_counts[self.source_ids] * self.target_counts[self.target_ids]
        return np.asarray(self.joint_counts / np.sqrt(marginal_products))

    def compute_phi(self) -> NDArray[Any]:
        """Return each cell's phi coefficient: the Pearson correlation of its two terms' occurrences."""
        source_rate = self.source_counts[self.source_ids] / self.total_count
        target_rate = self.target_counts[self.target_ids] / self.total_count
        covariance = self.joint_counts / self.total_count - source_rate * target_rate
        variance_product = source_rate * (1 - source_rate) * target_rate * (1 - target_rate)
        return np.asarray(covariance / np.sqrt(variance_product).clip(min=1e-9))

    def build_table(self, cell_values: NDArray[Any]) -> sparse.coo_array:
        """Return `cell_values` as a (source term, target term) matrix, sorted by row and then column."""
        shape = len(self.source_counts), len(self.target_counts)
        table = sparse.csr_array((cell_values, (self.source_ids, self.target_ids)), shape=shape)
        return table.sorted_indices().tocoo()


def count_cooccurrences(
    source: sparse.csr_array, target: sparse.csr_array, weights: NDArray[np.float32] | None = None
) -> Cooccurrences:
    """Count the pairs that contain each two terms. `source` and `target` are binary term matrices.

    With `weights`, of shape (pair,), a pair counts as its weight, and the counts are float32.
    """
    pair_weights = np.ones(source.shape[0]) if weights is None else weights
    transposed = source.T if weights is None else sparse.csr_array(source.T * weights)
    joint = (transposed @ target).tocoo()
    return Cooccurrences(
        source_ids=joint.row,
        target_ids=joint.col,
        joint_counts=joint.data,
        source_counts=pair_weights @ source,
        target_counts=pair_weights @ target,
        total_count=float(pair_weights.sum()),
    )


class LinkCandidates(NamedTuple):
    """Source and target words of the same pair whose terms have a cell in a table. Shape (candidate,)."""

    # Indices into the stored entries of the two term matrices.
    source_entries: NDArray[np.int32]
    target_entries: NDArray[np.int32]
    # Indices into the table's cells.
    cells: NDArray[np.int32]


def compute_cell_keys(table: sparse.coo_array) -> NDArray[np.int64]:
    """Return each cell's row-major flat index. The keys of a sorted table ascend."""
    return np.asarray(table.row.astype(np.int64) * table.shape[1] + table.col)


def split_pair_blocks(pair_count: int, cell_keys: NDArray[np.int64]) -> list[slice]:
    """Return the row slices to pass to `find_link_candidates` one at a time; none for an empty table."""
    return split_into_slices(pair_count, _PAIRS_PER_BLOCK) if len(cell_keys) else []


def find_link_candidates(
    source: sparse.csr_array, target: sparse.csr_array, cell_keys: NDArray[np.int64]
) -> LinkCandidates:
    """Look up each pair's Cartesian product of source and target entries in the ascending `cell_keys`."""
    # For each source entry: its pair, and the number of target entries in that pair.
    pair_indices = np.repeat(np.arange(source.shape[0]), np.diff(source.indptr))
    target_lengths = np.diff(target.indptr)[pair_indices]
    target_offsets = target.indptr[pair_indices] - np.cumsum(target_lengths) + target_lengths
    source_entries = np.repeat(np.arange(source.nnz), target_lengths)
    target_entries = np.arange(len(source_entries)) + np.repeat(target_offsets, target_lengths)

    query_keys = source.indices[source_entries].astype(np.int64) * target.shape[1]
    query_keys += target.indices[target_entries]
    cells = np.minimum(np.searchsorted(cell_keys, query_keys), len(cell_keys) - 1)
    has_cell = cell_keys[cells] == query_keys
    return LinkCandidates(
        source_entries[has_cell].astype(np.int32),
        target_entries[has_cell].astype(np.int32),
        cells[has_cell].astype(np.int32),
    )
