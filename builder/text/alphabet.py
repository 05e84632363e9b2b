"""Infer a language's alphabet from a sample of its text."""

import re
import string
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from builder.text.scripts import HANGUL_SYLLABLES, UNSPACED_SCRIPTS
from builder.text.tokenization import WORD

MAX_SAMPLE_TEXTS = 2_000
# In a smaller sample, common letters are still missing.
_MIN_LETTER_COUNT = 2_000
# A rarer letter is taken for one of foreign words. Words with it are too few to change a language check.
_MIN_LETTER_FREQUENCY = 0.001
# A language that is written in one of these may use any of its letters, if only in loanwords.
_BASIC_ALPHABETS = (string.ascii_lowercase, "абвгдеёжзийклмнопрстуфхцчшщъыьэюя")
# Their characters are too many to list.
_LARGE_SCRIPT = f"[{UNSPACED_SCRIPTS}{HANGUL_SYLLABLES}]"


def infer_alphabet(texts: Iterable[str]) -> str:
    """Return the sorted letters and marks of the uncapitalized words of the first MAX_SAMPLE_TEXTS `texts`.

    Return "" if the sample is too small, or is Chinese, Japanese or Korean.
    """
    words = WORD.findall(" ".join(islice(texts, MAX_SAMPLE_TEXTS)))
    counts = Counter("".join(word for word in words if word == word.lower()))
    letter_counts = Counter({letter: count for letter, count in counts.items() if not letter.isnumeric()})
    if letter_counts.total() < _MIN_LETTER_COUNT:
        return ""
    min_count = _MIN_LETTER_FREQUENCY * letter_counts.total()
    letters = {letter for letter, count in letter_counts.items() if count >= min_count}
    for basic_alphabet in _BASIC_ALPHABETS:
        if 2 * sum(map(letter_counts.__getitem__, basic_alphabet)) > letter_counts.total():
            letters.update(basic_alphabet)
    alphabet = "".join(sorted(letters))
    return "" if re.search(_LARGE_SCRIPT, alphabet) else alphabet
