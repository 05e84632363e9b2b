"""The sizes and the examples of a release's splits, computed in one pass over its pairs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.release.card.examples import select_examples
from builder.release.pair_table import TEXT_COLUMNS
from builder.release.schema import TRAINING_SPLIT_NAMES
from builder.release.stored import Row

_MAX_EXAMPLE_CANDIDATES = 2000


@dataclass(frozen=True)
class Contents:
    # By the name of each non-empty split of `training`: "pairs", and the word count of each of TEXT_COLUMNS.
    split_sizes: dict[str, Counter[str]]
    # From `train` only, since a card would publish a held-out pair to every web crawler.
    examples: list[Row]

    @property
    def total_size(self) -> Counter[str]:
        return sum(self.split_sizes.values(), Counter())


def summarize_contents(tables: Iterable[pa.Table], pair_count: int) -> Contents:
    """`tables` hold `pair_count` rows in PAIR_TABLE_SCHEMA."""
    stride = pair_count // _MAX_EXAMPLE_CANDIDATES + 1
    sizes: dict[str, Counter[str]] = defaultdict(Counter)
    candidates = []
    for table in tables:
        for split in table["split"].unique().to_pylist():
            pairs = table.filter(pc.field("split") == split)
            sizes[split].update(
                {column: _count_words(pairs[column]) for column in TEXT_COLUMNS}, pairs=len(pairs)
            )
            if split == "train":
                candidates += pairs.take(np.arange(0, len(pairs), stride)).to_pylist()
    split_sizes = {name: sizes[split] for split, name in TRAINING_SPLIT_NAMES.items() if split in sizes}
    return Contents(split_sizes, select_examples(candidates))


def _count_words(texts: pa.ChunkedArray) -> int:
    """Count the whitespace-separated tokens, as `wc -w` does."""
    tokens = pc.list_flatten(pc.utf8_split_whitespace(texts))
    return int(pc.sum(pc.not_equal(tokens, ""), min_count=0).as_py())
