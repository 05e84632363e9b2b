"""The three splits, and the choice of the groups of pairs that fill the held-out ones to a given size."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from builder.release.grouping.batches import HashArray
from builder.support.progress import log_message

SPLITS = ("train", "dev", "test")
TRAIN, DEV, TEST, UNASSIGNED = range(4)
# The fraction that goes to dev without --test-size. The same fraction goes to test.
HELD_OUT_FRACTION = 0.04

SplitArray = NDArray[np.int8]


class HeldOutSize(NamedTuple):
    # The value of --test-size, given or inherited. None selects the default size.
    pair_count: int | None = None
    # Whether it differs from the previous release's, so that pairs of that release may change their split.
    is_changed: bool = False
    # The titles of the articles that the previous release cut into passages, which stay cut at any size.
    cut_articles: frozenset[str] = frozenset()


DEFAULT_SIZE = HeldOutSize()


class Groups(NamedTuple):
    """Sets of pairs that must share a split. Each array has shape (group,)."""

    pair_counts: NDArray[np.int64]
    # A pseudo-random number in [0, 1).
    hash_fractions: NDArray[np.float64]
    # The split in the previous release, or UNASSIGNED.
    previous_splits: SplitArray
    is_movable: NDArray[np.bool_]


def encode_splits(names: pa.Array | pa.ChunkedArray) -> SplitArray:
    """Return the index in SPLITS of each name, or UNASSIGNED for null."""
    return np.array(pc.index_in(names, pa.array(SPLITS)).fill_null(UNASSIGNED), np.int8)


def compute_hash_fractions(
    row_hashes: HashArray, group_by_row: NDArray[np.int32], group_count: int
) -> NDArray[np.float64]:
    """Return a pseudo-random number in [0, 1) for each group, from the minimum hash of its rows."""
    min_hashes = np.full(group_count, np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(min_hashes, group_by_row, row_hashes)
    # Taking the minimum biases the high bits, but the low bits stay uniform.
    return (min_hashes % 2**32) / 2**32


def inherit_splits(row_splits: SplitArray, group_by_row: NDArray[np.int32], group_count: int) -> SplitArray:
    """Return each group's split in the previous release, or UNASSIGNED.

    If groups have merged, train takes precedence, because a model may have been trained on those pairs.
    """
    group_splits = np.full(group_count, UNASSIGNED, np.int8)
    np.minimum.at(group_splits, group_by_row, row_splits)
    return group_splits


def limit_target_size(test_size: int, pair_count: int) -> int:
    """Return `test_size`, or a third of `pair_count` if that is less, so that train is never the smallest."""
    return min(test_size, pair_count // 3)


def select_held_out_groups(
    groups: Groups, current_sizes: Mapping[int, int], target_sizes: Mapping[int, int], corpus_size: int
) -> SplitArray:
    """Return DEV or TEST for the movable groups that bring a split closer to its target, and else TRAIN.

    The sizes are pair counts by split, and `current_sizes` counts only groups that are not movable. A split
    first takes its own previous groups, then new ones, then any others, each in the order of their hashes.
    """
    splits = np.full(len(groups.pair_counts), TRAIN, np.int8)
    for split, direction in ((TEST, -1), (DEV, 1)):
        shortfall = target_sizes[split] - current_sizes[split]
        candidates = np.flatnonzero(groups.is_movable & (splits == TRAIN) & (groups.pair_counts > 0))
        if shortfall <= 0 or not len(candidates):
            continue
        previous = groups.previous_splits[candidates]
        ranks = np.select([previous == split, previous == UNASSIGNED, previous == TRAIN], [0, 1, 2], 3)
        candidates = candidates[np.lexsort((direction * groups.hash_fractions[candidates], ranks))]
        for group in candidates:
            if groups.pair_counts[group] <= shortfall:
                splits[group] = split
                shortfall -= groups.pair_counts[group]
            if not shortfall:
                break
        oversized = candidates[splits[candidates] == TRAIN]
        if shortfall and len(oversized):
            smallest = oversized[np.argmin(groups.pair_counts[oversized])]
            pair_count = groups.pair_counts[smallest]
            is_empty = shortfall == target_sizes[split]
            if pair_count < 2 * shortfall or (is_empty and 3 * pair_count <= corpus_size):
                splits[smallest] = split
    return splits


def log_missed_target(size: HeldOutSize, splits: SplitArray) -> None:
    """Explain why a held-out split is far from --test-size. `splits` has the pairs of the last stage."""
    dev_size, test_size = np.bincount(splits, minlength=len(SPLITS))[[DEV, TEST]]
    target = size.pair_count
    if target is not None and max(abs(dev_size - target), abs(test_size - target)) > target / 2:
        log_message(
            f"--test-size is {target:,}, but validation has {dev_size:,} pairs and test has {test_size:,}. "
            "Documents and pairs that share a sentence stay together, a merged release keeps its own "
            "splits, and neither split takes more than about a third of the corpus."
        )
