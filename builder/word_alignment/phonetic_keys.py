"""Phonetic keys: a coarse transliteration under which names and loanwords match across scripts."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from builder.text.tokenization import fold_case

# Letters that transliteration interchanges share a symbol. A profile's `sounds` table adds its own letters.
_LETTERS_BY_SYMBOL = {
    "a": "aая",
    "b": "bб",
    "d": "dд",
    "f": "fф",
    "g": "gг",
    "i": "eiyеэиый",
    "k": "cqkк",
    "l": "lл",
    "m": "mм",
    "n": "nн",
    "p": "pп",
    "r": "rр",
    "s": "shсхцчшщ",
    "t": "tт",
    "u": "ouоую",
    "v": "vwв",
    "z": "jzзж",
    "": "ъь",
}
_SYMBOL_TABLE = {ord(letter): symbol for symbol, letters in _LETTERS_BY_SYMBOL.items() for letter in letters}
_DOUBLED_LETTER = re.compile(r"([a-z])(?=\1)")
_NON_ASCII_RUN = re.compile(r"[^\0-\x7f]+")


def compute_phonetic_keys(words: Sequence[str], replacements: Mapping[str, str]) -> list[str]:
    """Return one key for each word. `replacements` is the profile's `sounds` table, and is applied first.

    The words are processed as one string, which is many times faster than one at a time.
    """
    text = fold_case(" ".join(words))
    for spelling, replacement in replacements.items():
        text = text.replace(spelling, replacement)
    text = text.translate(_SYMBOL_TABLE)
    if not text.isascii():
        text = _NON_ASCII_RUN.sub(_strip_diacritics, text)
    return _DOUBLED_LETTER.sub("", text).split(" ")[: len(words)]


def _strip_diacritics(match: re.Match[str]) -> str:
    """Return the symbols of the matched text's base letters."""
    decomposed = unicodedata.normalize("NFKD", match[0])
    return "".join(filter(str.isalnum, decomposed)).translate(_SYMBOL_TABLE)
