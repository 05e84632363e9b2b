"""Train, dev and test splits of a mined release, which share no article, sentence or sentence template.

Pairs that share one of these are linked in a graph. Each connected component, a group, goes to one split.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from builder.release.grouping.batches import Columns, HashArray, hash_texts, map_batches, split_into_batches
from builder.release.grouping.held_out import (
    DEFAULT_SIZE,
    DEV,
    HELD_OUT_FRACTION,
    SPLITS,
    TEST,
    TRAIN,
    UNASSIGNED,
    Groups,
    HeldOutSize,
    SplitArray,
    compute_hash_fractions,
    encode_splits,
    inherit_splits,
    limit_target_size,
    log_missed_target,
    select_held_out_groups,
)
from builder.release.grouping.link_keys import LinkKeys, extract_text_keys, find_connected_groups
from builder.support.workers import SERIAL_POOL, WorkerPool

# A group with more articles would dominate a held-out split, so it goes to train.
MAX_HELD_OUT_GROUP_ARTICLES = 10
_TITLE_COLUMNS = ("source_title", "target_title")
_INPUT_COLUMNS = ("source", "target", *_TITLE_COLUMNS, "rule")


class _BatchKeys(NamedTuple):
    """The keys that link a batch's pairs to others, hashed so that a million pairs fit in memory."""

    # Both have shape (row,).
    article_hashes: HashArray
    is_kept: NDArray[np.bool_]
    keys: LinkKeys


def assign_splits(
    tables: Iterable[pa.Table],
    previous_splits: Sequence[str | None] = (),
    workers: WorkerPool = SERIAL_POOL,
    size: HeldOutSize = DEFAULT_SIZE,
    is_in_last_stage: NDArray[np.bool_] | None = None,
) -> pa.Array:
    """Return the split name of every pair of a release. The assignment does not depend on row order.

    `tables` have `source` and `target`, and for a mined release `source_title`, `target_title` and `rule`.
    `previous_splits` has each pair's split in the previous release, or None. A pair keeps that split
    unless it would leak, or `size` has changed. Sizes count the rows of `is_in_last_stage`.
    """
    batches = map_batches(_extract_batch_keys, split_into_batches(map(_select_inputs, tables)), workers)
    if not batches:
        return pa.array([], pa.string())
    article_hashes = np.concatenate([batch.article_hashes for batch in batches])
    is_counted = np.concatenate([batch.is_kept for batch in batches])
    if is_in_last_stage is not None:
        is_counted = is_in_last_stage
    group_count, group_by_row = find_connected_groups(len(article_hashes), _concatenate_keys(batches))
    row_splits = encode_splits(pa.array(previous_splits or [None] * len(article_hashes), pa.string()))

    _, article_first_rows = np.unique(article_hashes, return_index=True)
    article_counts = np.bincount(group_by_row[article_first_rows], minlength=group_count)
    is_eligible = article_counts <= MAX_HELD_OUT_GROUP_ARTICLES
    inherited_splits = np.where(is_eligible, inherit_splits(row_splits, group_by_row, group_count), TRAIN)
    groups = Groups(
        pair_counts=np.bincount(group_by_row[is_counted], minlength=group_count),
        hash_fractions=compute_hash_fractions(article_hashes, group_by_row, group_count),
        previous_splits=inherited_splits,
        is_movable=is_eligible & ((inherited_splits == UNASSIGNED) | size.is_changed),
    )
    group_splits = (
        _assign_by_hash(groups) if size.pair_count is None else _assign_by_size(groups, size.pair_count)
    )
    if not groups.pair_counts[group_splits == TRAIN].any():
        group_splits[:] = TRAIN
    log_missed_target(size, group_splits[group_by_row[is_counted]])
    return pa.array(SPLITS).take(group_splits[group_by_row])


def _select_inputs(table: pa.Table) -> pa.Table:
    return table.select([name for name in _INPUT_COLUMNS if name in table.column_names])


def _assign_by_hash(groups: Groups) -> SplitArray:
    """Hold out HELD_OUT_FRACTION of the movable groups for dev, and as many for test.

    If that leaves one without kept pairs, it takes the movable train group nearest to its hash range,
    unless that is train's last group.
    """
    is_dev = groups.hash_fractions < HELD_OUT_FRACTION
    is_test = groups.hash_fractions >= 1 - HELD_OUT_FRACTION
    splits = np.select([~groups.is_movable, is_dev, is_test], [groups.previous_splits, DEV, TEST], TRAIN)
    has_kept_pairs = groups.pair_counts > 0
    for held_out_split, find_nearest in ((DEV, np.argmin), (TEST, np.argmax)):
        is_empty = not (has_kept_pairs & (splits == held_out_split)).any()
        is_train = has_kept_pairs & (splits == TRAIN)
        candidates = np.flatnonzero(groups.is_movable & is_train)
        if is_empty and len(candidates) and is_train.sum() > 1:
            splits[candidates[find_nearest(groups.hash_fractions[candidates])]] = held_out_split
    return splits.astype(np.int8)


def _assign_by_size(groups: Groups, test_size: int) -> SplitArray:
    splits = np.where(groups.is_movable, TRAIN, groups.previous_splits).astype(np.int8)
    current_sizes = {split: int(groups.pair_counts[splits == split].sum()) for split in (DEV, TEST)}
    corpus_size = int(groups.pair_counts.sum())
    target_sizes = dict.fromkeys((DEV, TEST), limit_target_size(test_size, corpus_size))
    selected = select_held_out_groups(groups, current_sizes, target_sizes, corpus_size)
    return np.where(groups.is_movable, selected, splits)


def _extract_batch_keys(columns: Columns) -> _BatchKeys:
    row_indices = np.arange(len(columns["source"]))
    keys = [extract_text_keys({name: columns[name] for name in ("source", "target")})]
    for name in _TITLE_COLUMNS:
        if name in columns:
            keys.append(LinkKeys.from_documents(row_indices, hash_texts(columns[name], name)))
    # A bitext release before format 3 has no titles, and each source sentence counts as an article.
    article_hashes = hash_texts(columns.get("source_title", columns["source"]))
    rules = columns.get("rule", [None] * len(article_hashes))
    is_kept = np.array([rule is None for rule in rules])
    return _BatchKeys(article_hashes, is_kept, LinkKeys.concatenate(keys))


def _concatenate_keys(batches: Sequence[_BatchKeys]) -> LinkKeys:
    """Concatenate the keys of all batches, adding each batch's offset to its row indices."""
    parts = []
    row_offset = 0
    for batch in batches:
        parts.append(batch.keys._replace(row_indices=row_offset + batch.keys.row_indices))
        row_offset += len(batch.is_kept)
    return LinkKeys.concatenate(parts)
