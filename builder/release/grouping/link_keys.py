"""The hashed keys that link pairs which must share a split, and the connected components of those links."""

from collections.abc import Collection, Iterable, Sequence
from enum import IntFlag
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from builder.cleaning.masking import mask_names_and_numbers
from builder.release.grouping.batches import Columns, HashArray, hash_texts
from builder.release.grouping.overlap import compute_segment_key, extract_match_keys, split_segments

# In letters. A shorter segment of a longer template is an artefact of initials and abbreviations.
_MIN_TEMPLATE_SEGMENT_LENGTH = 8
# In letters. Shorter sentences, such as «Не знаю.», recur in every chapter of a novel.
_MIN_LONG_KEY_LENGTH = 20


class KeyKind(IntFlag):
    DOCUMENT = 1
    SENTENCE = 2
    # Links its pair only to a pair that has the same hash as a sentence.
    FRAGMENT = 4
    TEMPLATE = 8
    # Set in addition on a sentence or a fragment.
    SHORT = 16


class LinkKeys(NamedTuple):
    """Each array has shape (key,)."""

    row_indices: NDArray[np.int64]
    hashes: HashArray
    kinds: NDArray[np.uint8]

    @classmethod
    def from_documents(cls, row_indices: NDArray[np.int64], hashes: HashArray) -> "LinkKeys":
        return cls(row_indices, hashes, np.full(len(hashes), KeyKind.DOCUMENT, np.uint8))

    @classmethod
    def concatenate(cls, parts: Iterable["LinkKeys"]) -> "LinkKeys":
        empty = cls.from_documents(np.empty(0, np.int64), np.empty(0, np.uint64))
        row_indices, hashes, kinds = zip(empty, *parts, strict=True)
        return cls(np.concatenate(row_indices), np.concatenate(hashes), np.concatenate(kinds))

    def select(self, mask: NDArray[np.bool_]) -> "LinkKeys":
        return LinkKeys(self.row_indices[mask], self.hashes[mask], self.kinds[mask])

    def has_kind(self, kinds: KeyKind) -> NDArray[np.bool_]:
        """Return whether each key has any of `kinds`."""
        return np.asarray(self.kinds & np.uint8(kinds) != 0)


def extract_text_keys(columns: Columns) -> LinkKeys:
    """Return the sentence, fragment and template keys of the texts in all `columns` of a batch."""
    parts = []
    for texts in columns.values():
        sentence_keys, fragment_keys = zip(*map(extract_match_keys, texts), strict=True)
        templates = mask_names_and_numbers(pa.array(texts)).to_pylist()
        template_keys = [_extract_template_keys(template) for template in templates]
        parts.append(_hash_keys(sentence_keys, "sentence", KeyKind.SENTENCE))
        parts.append(_hash_keys(fragment_keys, "sentence", KeyKind.FRAGMENT))
        parts.append(_hash_keys(template_keys, "pattern", KeyKind.TEMPLATE))
    return LinkKeys.concatenate(parts)


def find_connected_groups(row_count: int, keys: LinkKeys) -> tuple[int, NDArray[np.int32]]:
    """Return the number of connected components, and the component index of each row.

    Each key gives its row an edge to the first row that has the same hash, other than as a fragment.
    """
    anchors = keys.select(~keys.has_kind(KeyKind.FRAGMENT))
    unique_hashes, first_key_indices = np.unique(anchors.hashes, return_index=True)
    hash_indices, is_found = search_sorted_hashes(unique_hashes, keys.hashes)
    from_rows = keys.row_indices[is_found]
    to_rows = anchors.row_indices[first_key_indices[hash_indices[is_found]]]
    is_edge = from_rows != to_rows
    weights = np.ones(is_edge.sum(), dtype=bool)
    adjacency = coo_array((weights, (from_rows[is_edge], to_rows[is_edge])), shape=(row_count, row_count))
    group_count, group_by_row = connected_components(adjacency, directed=False)
    return group_count, group_by_row


def search_sorted_hashes(
    sorted_hashes: HashArray, hashes: HashArray
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return the index of each of `hashes` in `sorted_hashes`, and whether it is there."""
    if not len(sorted_hashes):
        return np.zeros(len(hashes), np.intp), np.zeros(len(hashes), bool)
    indices = np.searchsorted(sorted_hashes, hashes).clip(max=len(sorted_hashes) - 1)
    return indices, sorted_hashes[indices] == hashes


def _extract_template_keys(template: str) -> list[str]:
    """Return the key of the whole template and, if it has several segments, the key of each long one."""
    segment_keys = [compute_segment_key(segment) for segment in split_segments(template)]
    keys = ["".join(segment_keys)]
    if len(segment_keys) > 1:
        keys += [key for key in segment_keys if len(key) >= _MIN_TEMPLATE_SEGMENT_LENGTH]
    return keys


def _hash_keys(keys_by_row: Sequence[Collection[str]], namespace: str, kind: KeyKind) -> LinkKeys:
    row_indices = np.repeat(np.arange(len(keys_by_row)), list(map(len, keys_by_row)))
    keys = list(chain.from_iterable(keys_by_row))
    is_short = np.fromiter(map(len, keys), np.int64, len(keys)) < _MIN_LONG_KEY_LENGTH
    kinds = np.where(is_short, int(kind | KeyKind.SHORT), int(kind)).astype(np.uint8)
    return LinkKeys(row_indices, hash_texts(keys, namespace), kinds)
