"""Updates each sentence's k highest cosines after sentences were added and removed.

Only a new sentence, or one that lost a neighbour, is searched against the whole corpus. The others are
compared with the added and the removed sentences alone.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from builder.models.encoder import Vectors
from builder.scoring.neighbours import StoredVectors, UnitVectors

# Has the contract of `search_exact_on_cpu`, with the arguments `left`, `right` and `k`.
ExactSearch = Callable[[UnitVectors, UnitVectors, int], tuple[Vectors, Vectors]]
# The side of the queries and the side of their neighbours: 0 for source, 1 for target.
Direction = tuple[int, int]
NEW_ROW = -1
# A cosine that is computed again may differ by this much, because of rounding in a GPU's encoder.
_COSINE_TOLERANCE = 1e-3
# A search in full is faster once this fraction of the products would have to be computed.
_MAX_PRODUCT_FRACTION = 0.25


class SideChanges(NamedTuple):
    # Each current sentence's row in the previous search, or NEW_ROW.
    previous_rows: NDArray[np.intp]
    removed_vectors: StoredVectors

    @property
    def is_new(self) -> NDArray[np.bool_]:
        return np.asarray(self.previous_rows == NEW_ROW)


class PreviousSearch(NamedTuple):
    changes: Sequence[SideChanges]
    # For each direction, ascending cosines of shape (previous sentence, k).
    top_cosines: Sequence[Vectors]


def is_update_faster(sentence_count: int, added_count: int, removed_count: int, k: int) -> bool:
    """A removed sentence was the neighbour of about `k` others, which are searched again."""
    return added_count + (1 + k) * removed_count < _MAX_PRODUCT_FRACTION * sentence_count


def update_top_cosines(
    sides: Sequence[UnitVectors],
    directions: Sequence[Direction],
    previous: PreviousSearch,
    k: int,
    search: ExactSearch,
) -> list[Vectors]:
    """Return ascending cosines of shape (sentence, k) for each direction. Its reverse must be one too."""
    # One more than k, because a vector that is searched within its own side retrieves itself.
    added_results = {
        (added_side, side): search(
            sides[added_side].select_rows(previous.changes[added_side].is_new), sides[side], k + 1
        )
        for added_side, side in directions
    }
    results = []
    for (query_side, side), previous_top in zip(directions, previous.top_cosines, strict=True):
        queries = sides[query_side]
        changes = previous.changes[query_side]
        neighbour_columns = slice(k) if query_side == side else slice(1, None)
        top_cosines = previous_top[changes.previous_rows]
        _, to_removed = search(UnitVectors(previous.changes[side].removed_vectors), queries, 1)
        has_lost_neighbour = (to_removed[:, 0] > top_cosines[:, 0] - _COSINE_TOLERANCE) & ~changes.is_new

        _, to_added = added_results[side, query_side]
        top_cosines = np.sort(np.hstack([top_cosines, to_added]))[:, -k:]
        from_added, _ = added_results[query_side, side]
        top_cosines[changes.is_new] = from_added[:, neighbour_columns]
        searched_again, _ = search(queries.select_rows(has_lost_neighbour), sides[side], k + 1)
        top_cosines[has_lost_neighbour] = searched_again[:, neighbour_columns]
        results.append(top_cosines)
    return results
