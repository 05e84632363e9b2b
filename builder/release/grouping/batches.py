"""Batching of rows for worker processes, and the compact hashes that the workers return."""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from builder.support.workers import Result, Task, WorkerPool

Columns = dict[str, list[Any]]
HashArray = NDArray[np.uint64]
# Arrow compiles the masking regexes in each call, which takes as long as masking 1,000 sentences.
ROWS_PER_BATCH = 8_000
# A single batch takes less time in this process than a running worker needs to import this package.
_MIN_PARALLEL_BATCHES = 2


def map_batches(
    function: Callable[[Task], Result], batches: Iterable[Task], workers: WorkerPool
) -> list[Result]:
    """Apply `function` to each batch, in order. Use `workers` only if there are enough batches."""
    remaining_batches = iter(batches)
    first_batches = list(islice(remaining_batches, _MIN_PARALLEL_BATCHES))
    if len(first_batches) < _MIN_PARALLEL_BATCHES:
        return [function(batch) for batch in first_batches]
    return list(workers.map(function, chain(first_batches, remaining_batches)))


def split_into_batches(tables: Iterable[pa.Table]) -> Iterator[Columns]:
    """Yield the rows as lists by column, because pickling a slice of a table copies the whole table."""
    for table in tables:
        for start in range(0, len(table), ROWS_PER_BATCH):
            yield table.slice(start, ROWS_PER_BATCH).to_pydict()


def hash_texts(texts: Iterable[str], namespace: str = "") -> HashArray:
    """Return a 64-bit BLAKE2b hash of each text. Equal texts in different namespaces hash differently."""
    personalization = namespace.encode()
    digests = (blake2b(text.encode(), digest_size=8, person=personalization).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")
