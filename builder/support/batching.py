"""Splitting sequences into batches."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def batched(items: Iterable[Item], batch_size: int) -> Iterator[list[Item]]:
    """Like `itertools.batched` of Python 3.12, but yield lists."""
    iterator = iter(items)
    while batch := list(islice(iterator, batch_size)):
        yield batch


def split_into_slices(item_count: int, slice_size: int) -> list[slice]:
    """Return consecutive slices of at most `slice_size` items that cover `range(item_count)`."""
    return [slice(start, min(start + slice_size, item_count)) for start in range(0, item_count, slice_size)]
