"""One-to-one matching of the pairs of two releases: by equal text, by id, and by similar text."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel

from builder.release.diff.snapshot import StoredPair
from builder.release.grouping.batches import HashArray

# By row index.
Pairs = Mapping[int, StoredPair]
BlockingKey = Callable[[StoredPair], Hashable]

# The minimum normalized Indel similarity of the changed side if the other is equal, and of both otherwise.
_MIN_ONE_SIDE_SIMILARITY = 0.6
_MIN_BOTH_SIDES_SIMILARITY = 0.85
# A pair is compared with this many pairs on each side of its position in a block, so matching is linear.
_WINDOW_RADIUS = 4
_AFFIX_LENGTH = 24
# An edit of both sides must stay in its document: bots write near-identical pairs in different articles.
_BLOCKING_KEYS: tuple[BlockingKey, ...] = (
    lambda pair: pair.source_text,
    lambda pair: pair.target_text,
    lambda pair: (pair.source, pair.document, pair.source_text[:_AFFIX_LENGTH]),
    lambda pair: (pair.source, pair.document, pair.target_text[-_AFFIX_LENGTH:]),
    lambda pair: (pair.source, pair.document),
)


def match_equal_hashes(old: HashArray, new: HashArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the old and new indices of equal hashes. The nth copy in `old` matches the nth in `new`."""
    _, old_indices, new_indices = np.intersect1d(
        _add_occurrence_ranks(old), _add_occurrence_ranks(new), return_indices=True
    )
    return old_indices, new_indices


def _add_occurrence_ranks(hashes: HashArray) -> HashArray:
    order = np.argsort(hashes, kind="stable")
    sorted_hashes = hashes[order]
    ranks = np.arange(len(hashes)) - np.searchsorted(sorted_hashes, sorted_hashes)
    distinct_hashes = hashes.copy()
    distinct_hashes[order] += ranks.astype(np.uint64)
    return distinct_hashes


def match_ids(old: Pairs, new: Pairs) -> dict[int, int]:
    """Return the old index for each new index whose pair has the same id."""
    matches: dict[int, int] = {}
    for old_indices, new_indices in _find_blocks(old, new, lambda pair: pair.id):
        matches.update(zip(new_indices, old_indices, strict=False))
    return matches


def match_similar_texts(old: Pairs, new: Pairs) -> dict[int, int]:
    """Return the old index for each new index whose pair is an edit of it. The most similar match first."""
    unmatched_old = dict(old)
    unmatched_new = dict(new)
    matches = {}
    for key in _BLOCKING_KEYS:
        candidates = [
            (-similarity, old_index, new_index)
            for block in _find_blocks(unmatched_old, unmatched_new, key)
            for old_index, new_index in _list_window_candidates(*block)
            if (similarity := _compute_similarity(old[old_index], new[new_index]))
        ]
        for _, old_index, new_index in sorted(candidates):
            if old_index in unmatched_old and new_index in unmatched_new:
                matches[new_index] = old_index
                del unmatched_old[old_index], unmatched_new[new_index]
    return matches


def _find_blocks(old: Pairs, new: Pairs, key: BlockingKey) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the old and the new indices of each key that both have."""
    old_blocks = defaultdict(list)
    for index, pair in old.items():
        old_blocks[key(pair)].append(index)
    new_blocks = defaultdict(list)
    for index, pair in new.items():
        if key(pair) in old_blocks:
            new_blocks[key(pair)].append(index)
    for value, new_indices in new_blocks.items():
        yield old_blocks[value], new_indices


def _list_window_candidates(old_indices: list[int], new_indices: list[int]) -> Iterator[tuple[int, int]]:
    for position, new_index in enumerate(new_indices):
        centre = position * len(old_indices) // len(new_indices)
        for old_index in old_indices[max(centre - _WINDOW_RADIUS, 0) : centre + _WINDOW_RADIUS + 1]:
            yield old_index, new_index


def _compute_similarity(old: StoredPair, new: StoredPair) -> float:
    """Return the similarity of the less similar side, or 0 if `new` is too different to be an edit."""
    has_equal_side = old.source_text == new.source_text or old.target_text == new.target_text
    cutoff = _MIN_ONE_SIDE_SIMILARITY if has_equal_side else _MIN_BOTH_SIDES_SIMILARITY
    similarity = Indel.normalized_similarity(old.source_text, new.source_text, score_cutoff=cutoff)
    if not similarity:
        return 0
    return min(similarity, Indel.normalized_similarity(old.target_text, new.target_text, score_cutoff=cutoff))
