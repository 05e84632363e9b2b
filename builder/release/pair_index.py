"""Lookup of pairs by id, in a few bytes for each pair."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from builder.release.grouping.batches import HashArray
from builder.release.grouping.link_keys import search_sorted_hashes


def parse_ids(ids: pa.Array | pa.ChunkedArray) -> HashArray:
    """Return the 60-bit hash that each id spells."""
    return np.fromiter((int(pair_id[1:], 16) for pair_id in ids.to_pylist()), np.uint64, len(ids))


class PairIndex:
    """Maps the `key` column of `tables`, which holds pair ids, to the columns of `schema`."""

    def __init__(self, tables: Iterable[pa.Table], schema: pa.Schema, key: str = "id") -> None:
        hash_parts = [np.empty(0, np.uint64)]
        value_parts = [schema.empty_table()]
        for table in tables:
            hash_parts.append(parse_ids(table[key]))
            value_parts.append(table.select(schema.names).cast(schema))
        hashes = np.concatenate(hash_parts)
        order = np.argsort(hashes, kind="stable")
        self._hashes = hashes[order]
        self._values = pa.concat_tables(value_parts).take(order).combine_chunks()

    def find_rows(self, ids: pa.Array | pa.ChunkedArray) -> pa.Table:
        """Return the first row with each of `ids`, or a row of nulls."""
        indices, is_found = search_sorted_hashes(self._hashes, parse_ids(ids))
        return self._values.take(pa.array(indices, mask=~is_found))
