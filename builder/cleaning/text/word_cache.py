"""Memoization for functions that are called on every word of a corpus."""

from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")
_MAX_WORDS = 200_000


class _WordCache(dict[str, Value]):
    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function

    def __missing__(self, word: str) -> Value:
        if len(self) >= _MAX_WORDS:
            self.clear()
        value = self[word] = self._function(word)
        return value


def memoize_by_word(function: Callable[[str], Value]) -> Callable[[str], Value]:
    """Like `lru_cache`, but a hit updates no linked list. A full cache is emptied."""
    return _WordCache(function).__getitem__
