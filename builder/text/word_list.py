"""The known words of a language: those of a document, and those of the bundled list, if there is one."""

import gzip
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

# Letters, with any combining marks of the Indic scripts. It excludes the digits, raised or not.
LETTER = r"(?:[^\W\d_²³¹⁰-₉]|[\u0300-\u036f\u0900-\u0963\u0981-\u0df3])"
HYPHENATED_WORD = re.compile(rf"{LETTER}+(?:-{LETTER}+)*")


class WordList:
    def __init__(self, words: Iterable[str]) -> None:
        self._spellings = set(words)
        self._words = set(map(str.lower, self._spellings))
        self._sorted_words = sorted(self._words)
        # The last component of each hyphenated word.
        self.final_components = {word.rpartition("-")[2] for word in self._words if "-" in word}

    def __bool__(self) -> bool:
        return bool(self._words)

    def __contains__(self, lowercase_word: str) -> bool:
        return lowercase_word in self._words

    def has_prefix(self, lowercase_prefix: str) -> bool:
        index = bisect_left(self._sorted_words, lowercase_prefix)
        return index < len(self._sorted_words) and self._sorted_words[index].startswith(lowercase_prefix)

    def is_common_word(self, word: str) -> bool:
        """Return whether `word` occurs in lowercase, as a name does not."""
        return word.lower() in self._spellings


@cache
def load_word_list(language_code: str) -> WordList:
    """Return the bundled list, or an empty one. `benchmarks/fit/word_lists.py` writes the lists."""
    resource = files("builder.languages") / "words" / f"{language_code}.txt.gz"
    return WordList(gzip.decompress(resource.read_bytes()).decode().split() if resource.is_file() else [])
