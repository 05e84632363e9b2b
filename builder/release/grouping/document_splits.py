"""Splits of a corpus from `align` or `filter`, in which earlier assignments are fixed.

The texts are streamed. Memory holds a few numbers for each pair, and the keys of only those pairs that are
held out, may become so, or are linked to such a pair.
"""

from collections.abc import Callable, Iterator
from math import ceil
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from builder.release.grouping.batches import ROWS_PER_BATCH, HashArray, split_into_batches
from builder.release.grouping.held_out import (
    DEV,
    HELD_OUT_FRACTION,
    TEST,
    TRAIN,
    UNASSIGNED,
    Groups,
    HeldOutSize,
    SplitArray,
    compute_hash_fractions,
    inherit_splits,
    limit_target_size,
    log_missed_target,
    select_held_out_groups,
)
from builder.release.grouping.link_keys import (
    KeyKind,
    LinkKeys,
    extract_text_keys,
    find_connected_groups,
    search_sorted_hashes,
)
from builder.support.progress import create_progress_bar, log_message
from builder.support.workers import WorkerPool

RowMask = NDArray[np.bool_]
# Yields the two text columns of the rows in a mask, in order.
TextReader = Callable[[RowMask], Iterator[pa.Table]]

# The origin of a pair that no release has given a split.
NO_ORIGIN = -1
# Without --test-size, the most pairs that one run adds to each held-out split.
MAX_DEFAULT_SIZE = 2_000
# A document with more than this fraction of the pairs is cut into passages of at most MAX_PASSAGE_SIZE pairs.
MAX_DOCUMENT_FRACTION = 0.2
MAX_PASSAGE_SIZE = 50
# Of more pairs without a document, only a sample may be held out: this many, or 20 for each pair needed.
MAX_CANDIDATE_COUNT = 100_000
_CANDIDATES_PER_HELD_OUT_PAIR = 20
# 2**64 divided by the golden ratio, which spreads the hashes of a document's passages evenly.
_PASSAGE_HASH_STEP = np.uint64(0x9E3779B97F4A7C15)


class SplitInputs(NamedTuple):
    """Each array has shape (pair,)."""

    id_hashes: HashArray
    # 0 if the document is unknown.
    document_hashes: HashArray
    # The splits that must not change, or UNASSIGNED.
    fixed_splits: SplitArray
    # The index of the release that fixed the split. Pairs of one origin have been checked against each other.
    origins: NDArray[np.int16]
    # The splits in the release that is rebuilt, or UNASSIGNED. A new --test-size keeps as many as it can.
    previous_splits: SplitArray


def assign_document_splits(
    inputs: SplitInputs, read_texts: TextReader, size: HeldOutSize, workers: WorkerPool
) -> SplitArray:
    """Return each pair's split, or UNASSIGNED for a copy of a held-out sentence, which must be dropped."""
    row_count = len(inputs.id_hashes)
    documents = Documents(inputs.document_hashes)
    splits = documents.propagate_splits(inputs.fixed_splits)
    is_free = splits == UNASSIGNED
    target_sizes = _compute_target_sizes(splits, size)
    unit_hashes = documents.cut_passages(inputs.id_hashes, choose_passage_size(row_count, size))
    is_candidate = is_free & _sample_candidates(inputs, is_free, max(target_sizes.values()))
    is_held_out = (splits == DEV) | (splits == TEST)
    is_settled = (inputs.origins == inputs.origins[0]).all() and inputs.origins[0] != NO_ORIGIN
    if not is_settled:
        keys = _collect_keys(is_candidate | is_held_out, read_texts, workers)
        is_copy = _find_held_out_copies(keys, splits, inputs.origins)
        is_candidate &= ~is_copy
        splits[is_copy] = UNASSIGNED
        candidate_rows = np.flatnonzero(is_candidate)
        unit_keys = LinkKeys.from_documents(candidate_rows, unit_hashes[candidate_rows])
        keys = LinkKeys.concatenate([keys.select(~is_copy[keys.row_indices]), unit_keys])
        _fill_held_out_splits(splits, is_candidate, keys, unit_hashes, inputs.previous_splits, target_sizes)
        splits[(splits == UNASSIGNED) & ~is_copy] = TRAIN
    log_missed_target(size, splits)
    return splits


class Documents:
    """The rows that have a document, ordered by document and then by row."""

    def __init__(self, document_hashes: HashArray) -> None:
        rows = np.flatnonzero(document_hashes)
        self._rows = rows[np.argsort(document_hashes[rows], kind="stable")]
        self._hashes = document_hashes[self._rows]
        # For each of `_rows`, its document's [start, stop) range in `_rows`.
        self._starts = np.searchsorted(self._hashes, self._hashes, "left")
        self._stops = np.searchsorted(self._hashes, self._hashes, "right")
        self._is_oversized = self._stops - self._starts > MAX_DOCUMENT_FRACTION * len(document_hashes)

    def propagate_splits(self, fixed_splits: SplitArray) -> SplitArray:
        """Give a document's new pairs the split of its preceding fixed pair, or else of the following one."""
        splits = fixed_splits[self._rows]
        indices = np.arange(len(splits))
        is_fixed = splits != UNASSIGNED
        preceding = np.maximum.accumulate(np.where(is_fixed, indices, -1))
        following = np.minimum.accumulate(np.where(is_fixed, indices, len(splits))[::-1])[::-1]
        nearest = np.select(
            [preceding >= self._starts, following < self._stops], [preceding, following], indices
        )
        # A long addition to a document that is cut must not swell the held-out passage before it.
        is_distant = self._is_oversized & (np.abs(nearest - indices) > MAX_PASSAGE_SIZE)
        propagated = fixed_splits.copy()
        propagated[self._rows] = np.where(is_distant, TRAIN, splits[nearest])
        return propagated

    def cut_passages(self, id_hashes: HashArray, passage_size: int) -> HashArray:
        """Return the hash of each row's indivisible unit: its document, its passage, or the pair itself."""
        passage_numbers = (np.arange(len(self._rows)) - self._starts) // passage_size
        offsets = np.where(self._is_oversized, passage_numbers, 0).astype(np.uint64) * _PASSAGE_HASH_STEP
        unit_hashes = id_hashes.copy()
        unit_hashes[self._rows] = self._hashes + offsets
        return unit_hashes


def _compute_default_size(pair_count: int) -> int:
    return min(round(HELD_OUT_FRACTION * pair_count), MAX_DEFAULT_SIZE)


def _compute_target_sizes(splits: SplitArray, size: HeldOutSize) -> dict[int, int]:
    """By default, each held-out split grows by its share of the new pairs."""
    if size.pair_count is not None:
        return dict.fromkeys((DEV, TEST), limit_target_size(size.pair_count, len(splits)))
    counts = np.bincount(splits, minlength=UNASSIGNED + 1).tolist()
    growth = _compute_default_size(counts[UNASSIGNED])
    min_size = limit_target_size(1, len(splits))
    return {split: max(counts[split] + growth, min_size) for split in (DEV, TEST)}


def choose_passage_size(row_count: int, size: HeldOutSize) -> int:
    """Return the largest size at which a whole number of passages is about a held-out split."""
    split_size = _compute_default_size(row_count) if size.pair_count is None else size.pair_count
    split_size = max(limit_target_size(split_size, row_count), 1)
    return ceil(split_size / ceil(split_size / MAX_PASSAGE_SIZE))


def _sample_candidates(inputs: SplitInputs, is_free: RowMask, target_size: int) -> RowMask:
    max_count = max(MAX_CANDIDATE_COUNT, _CANDIDATES_PER_HELD_OUT_PAIR * target_size)
    fraction = max_count / max(int(is_free.sum()), 1)
    # These bits are independent of those that order the groups.
    is_sampled = (inputs.id_hashes >> np.uint64(32)) % np.uint64(2**24) < fraction * 2**24
    was_held_out = (inputs.previous_splits == DEV) | (inputs.previous_splits == TEST)
    return np.asarray(is_sampled | was_held_out | (inputs.document_hashes != 0))


def _collect_keys(is_indexed: RowMask, read_texts: TextReader, workers: WorkerPool) -> LinkKeys:
    """Return all keys of the rows in `is_indexed`, and the keys that other rows share with those."""
    with create_progress_bar("Splitting", len(is_indexed), "pairs") as progress_bar:

        def iter_keys(mask: RowMask) -> Iterator[LinkKeys]:
            rows = np.flatnonzero(mask)
            map_function = workers.map if len(rows) > ROWS_PER_BATCH else map
            start = 0
            for keys in map_function(extract_text_keys, split_into_batches(read_texts(mask))):
                yield keys._replace(row_indices=rows[start + keys.row_indices])
                # Every row has at least one key.
                batch_size = int(keys.row_indices.max()) + 1
                start += batch_size
                progress_bar.update(batch_size)

        parts = [LinkKeys.concatenate(iter_keys(is_indexed))]
        indexed_hashes = np.unique(parts[0].hashes)
        for keys in iter_keys(~is_indexed):
            _, is_shared = search_sorted_hashes(indexed_hashes, keys.hashes)
            parts.append(keys.select(is_shared))
    return LinkKeys.concatenate(parts)


def _find_held_out_copies(keys: LinkKeys, splits: SplitArray, origins: NDArray[np.int16]) -> RowMask:
    """Return the rows that share a sentence with a held-out pair of another origin and another split.

    Of a test pair and a dev pair, the dev pair is the copy.
    """
    keys = keys.select(keys.has_kind(KeyKind.SENTENCE | KeyKind.FRAGMENT))
    is_sentence = keys.has_kind(KeyKind.SENTENCE)
    key_splits = splits[keys.row_indices]
    key_origins = origins[keys.row_indices]
    is_copy = np.zeros(len(splits), bool)
    for split in (TEST, DEV):
        is_held_out = (key_splits == split) & ~is_copy[keys.row_indices]
        for origin in np.unique(key_origins[is_held_out]):
            is_protected = is_held_out & (key_origins == origin)
            matches_sentence = np.isin(keys.hashes, keys.hashes[is_protected & is_sentence])
            matches_fragment = is_sentence & np.isin(keys.hashes, keys.hashes[is_protected & ~is_sentence])
            is_unchecked = (key_origins != origin) | (origin == NO_ORIGIN)
            is_exposed = is_unchecked & (key_splits != split) & (key_splits != TEST)
            is_copy[keys.row_indices[is_exposed & (matches_sentence | matches_fragment)]] = True
    return is_copy


def _fill_held_out_splits(
    splits: SplitArray,
    is_candidate: RowMask,
    keys: LinkKeys,
    unit_hashes: HashArray,
    previous_splits: SplitArray,
    target_sizes: dict[int, int],
) -> None:
    """Hold out groups that consist only of candidates. `splits` is updated in place.

    Where nearly all pairs are linked, weaker links are ignored: templates while a split is under half of its
    target, and also short sentences while it is empty.
    """
    linked_rows, key_rows = np.unique(keys.row_indices, return_inverse=True)
    keys = keys._replace(row_indices=key_rows)
    attempts = (
        (KeyKind(0), target_sizes),
        (KeyKind.TEMPLATE, {split: ceil(target / 2) for split, target in target_sizes.items()}),
        (KeyKind.TEMPLATE | KeyKind.SHORT, {split: min(target, 1) for split, target in target_sizes.items()}),
    )
    for ignored_kinds, min_sizes in attempts:
        sizes = {split: int((splits == split).sum()) for split in target_sizes}
        targets = {split: target_sizes[split] for split in sizes if sizes[split] < min_sizes[split]}
        if not targets or not is_candidate.any():
            return
        strong_keys = keys.select(~keys.has_kind(ignored_kinds))
        group_count, group_by_row = find_connected_groups(len(linked_rows), strong_keys)
        is_free = is_candidate[linked_rows] & (splits[linked_rows] == UNASSIGNED)
        groups = Groups(
            pair_counts=np.bincount(group_by_row, minlength=group_count),
            hash_fractions=compute_hash_fractions(unit_hashes[linked_rows], group_by_row, group_count),
            previous_splits=inherit_splits(previous_splits[linked_rows], group_by_row, group_count),
            is_movable=np.bincount(group_by_row[~is_free], minlength=group_count) == 0,
        )
        selected = select_held_out_groups(groups, sizes, sizes | targets, len(splits))[group_by_row]
        splits[linked_rows[selected != TRAIN]] = selected[selected != TRAIN]
        if KeyKind.SHORT in ignored_kinds and (selected != TRAIN).any():
            log_message("All documents share short sentences, so those may recur in the held-out splits.")
