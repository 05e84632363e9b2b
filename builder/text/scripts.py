"""What the writing systems differ in: letter case, word spacing, digits and sentence terminators.

The public strings are the bodies of character classes. A class with a wide range takes milliseconds to
compile, so compile it on first use.
"""

import re
import unicodedata
from functools import cache

IDEOGRAPHS = r"\u3400-\u9fff"
HANGUL_SYLLABLES = r"\uac00-\ud7a3"
# Chinese and Japanese, which put no space between words or sentences.
UNSPACED_SCRIPTS = rf"\u3040-\u30ff{IDEOGRAPHS}"
# These end a sentence wherever they stand, since no abbreviation uses them.
UNSPACED_TERMINATORS = "。！？"
SCRIPT_TERMINATORS = "।॥۔؟։።፧။។།" + UNSPACED_TERMINATORS


# The Latin, Greek, Cyrillic and Armenian blocks.
_CASED_CODE_POINTS = (*range(0x590), *range(0x1E00, 0x2000))
_NON_ASCII_DIGIT = re.compile(r"[^\D0-9]|[٫٬]")
_ARABIC_SEPARATORS = {"٫": ".", "٬": ","}


@cache
def list_lowercase_letters() -> str:
    """Return the lowercase letters of every script whose sentences start with a capital."""
    return "".join(letter for letter in map(chr, _CASED_CODE_POINTS) if unicodedata.category(letter) == "Ll")


def is_caseless_letter(character: str) -> bool:
    """Return whether it is a letter that has no capital to start a sentence, as in Arabic or Georgian."""
    return character.isalpha() and not character.isupper() and character.title() == character


def to_ascii_digits(text: str) -> str:
    """Replace the digits and the number separators of any script. Character offsets do not change."""
    return _NON_ASCII_DIGIT.sub(lambda match: _ARABIC_SEPARATORS.get(match[0]) or str(int(match[0])), text)


def estimate_letter_count(text: str) -> int:
    """Return the length of `text` in an alphabet, where an ideograph takes 3 letters and a syllable 2."""
    ideograph_count = len(re.findall(f"[{IDEOGRAPHS}]", text))
    syllable_count = len(re.findall(f"[{HANGUL_SYLLABLES}]", text))
    return len(text) + 2 * ideograph_count + syllable_count
