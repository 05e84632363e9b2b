"""Cuts an article that holds a large part of a mined corpus into passages, which are split like articles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from builder.release.grouping.document_splits import (
    MAX_DOCUMENT_FRACTION,
    Documents,
    RowMask,
    choose_passage_size,
)
from builder.release.grouping.held_out import SPLITS, UNASSIGNED, HeldOutSize, SplitArray, encode_splits
from builder.release.pair_table import replace_columns


class Passages(NamedTuple):
    """The inputs of `assign_splits`."""

    # In the rows of an article that is cut, both titles end in the passage's number.
    pairs: pa.Table
    previous_splits: list[str | None]


def cut_large_articles(
    pairs: pa.Table, previous_splits: Sequence[str | None], size: HeldOutSize, is_in_last_stage: RowMask
) -> Passages:
    """Cut each article with over MAX_DOCUMENT_FRACTION of the last stage, and each that was cut before.

    `pairs` are in PAIR_SCHEMA. Unless `size` has changed, an article that has splits is cut only where
    they change, so that all of them are kept.
    """
    splits = encode_splits(pa.array(previous_splits or [None] * len(pairs), pa.string()))
    titles = pairs["source_title"].combine_chunks().dictionary_encode()
    articles = titles.indices.to_numpy()
    article_count = len(titles.dictionary)
    pair_counts = np.bincount(articles[is_in_last_stage], minlength=article_count)
    has_splits = np.bincount(articles[splits != UNASSIGNED], minlength=article_count) > 0
    was_cut = np.array([title in size.cut_articles for title in titles.dictionary.to_pylist()], bool)
    is_oversized = pair_counts > MAX_DOCUMENT_FRACTION * pair_counts.sum()
    needs_passages = is_oversized & (~has_splits | size.is_changed)
    passage_size = choose_passage_size(int(pair_counts.sum()), size)
    sentence_indices = pairs["source_sentence_index"].to_numpy()
    passage_numbers = np.zeros(len(pairs), np.int64)
    for article in np.flatnonzero(needs_passages | was_cut):
        rows = np.flatnonzero(articles == article)
        rows = rows[np.argsort(sentence_indices[rows], kind="stable")]
        splits[rows] = Documents(np.ones(len(rows), np.uint64)).propagate_splits(splits[rows])
        is_counted = is_in_last_stage[rows] & needs_passages[article]
        passage_numbers[rows] = _number_passages(splits[rows], is_counted, passage_size)
    passage_titles = {
        name: _append_numbers(pairs[name], passage_numbers) for name in ("source_title", "target_title")
    }
    split_names = pa.array(SPLITS).take(pa.array(splits, mask=splits == UNASSIGNED))
    return Passages(replace_columns(pairs, **passage_titles), split_names.to_pylist())


def _number_passages(splits: SplitArray, is_counted: RowMask, passage_size: int) -> NDArray[np.int64]:
    """Number from 1. A passage starts where the split changes, and at every `passage_size`-th counted row."""
    is_start = np.diff(splits, prepend=-1) != 0
    is_start[np.flatnonzero(is_counted)[passage_size::passage_size]] = True
    return np.cumsum(is_start)


def _append_numbers(titles: pa.ChunkedArray, numbers: NDArray[np.int64]) -> pa.ChunkedArray:
    """Append each number but 0 after "#", which no title can contain."""
    suffixes = pa.array(numbers, mask=numbers == 0).cast(pa.string())
    return pc.binary_join_element_wise(titles, suffixes, "#", null_handling="skip")
