"""The word pattern, and the types of sentence pairs and character spans."""

import re
import unicodedata
from itertools import chain

# The code points that include the combining marks of all scripts in current use. A full scan slows start-up.
_MARK_BLOCKS = (range(0x300, 0x3100), range(0xA600, 0xAC00), range(0x11000, 0x12000), range(0x1E000, 0x1EA00))
# `\w` excludes these, though they are the vowels of many scripts.
COMBINING_MARKS = "".join(
    character for character in map(chr, chain(*_MARK_BLOCKS)) if unicodedata.category(character)[0] == "M"
)
# A mark, or a zero-width joiner or non-joiner inside a word, as in Sinhala and Persian. The lookahead
# skips the large character class after most words.
_WORD_EXTENDER = rf"(?=[^\0-\u02ff])[\u200c\u200d]?(?:[{COMBINING_MARKS}]|(?<=[\u200c\u200d])[^\W_])"
# Starts with a letter or a digit.
WORD = re.compile(rf"[^\W_]++(?:{_WORD_EXTENDER}[^\W_]*+)*+")
# A source text and its target text.
Pair = tuple[str, str]
# The start and stop offsets of a substring, in characters.
Span = tuple[int, int]


def fold_case(text: str) -> str:
    """Return `text` in lower case with ё as е: the form that a profile's patterns are matched against."""
    return text.lower().replace("ё", "е")
