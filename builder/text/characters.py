"""Character-level cleanup: NFC, stress accents, invisible characters, special spaces and homoglyphs."""

import re
import unicodedata
from collections.abc import Mapping

from builder.text.sentinels import DELETED, PLACEHOLDER

_SPACES = r"\t\x0b\x0c\r\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_INVISIBLE = r"\x00\x07\x08\x0e-\x1b\x7f-\x9f\xad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
# Surrogates, the private use area and the replacement character.
_UNREADABLE = r"\ud800-\uf8ff\ufffd"
_ACCENTS = r"\u0300\u0301\u0340\u0341"
_SPECIAL_CHARACTER = re.compile(rf"[{_SPACES}{_INVISIBLE}{_UNREADABLE}{_ACCENTS}ѐѝЀЍ]")
_CHARACTER_CLASS = re.compile(
    rf"(?P<space>[{_SPACES}])|(?P<unreadable>[{_UNREADABLE}])|(?P<accent>[{_ACCENTS}])"
)
# A zero-width joiner or non-joiner is part of the spelling in Persian, Sinhala and other such scripts.
_SPELLING_JOINER = re.compile(r"(?<=[\u0600-\u109f])[\u200c\u200d]")
_UNSTRESSED_LETTERS = {"ѐ": "е", "ѝ": "и", "Ѐ": "Е", "Ѝ": "И"}
_CYRILLIC = r"\u0400-\u052f"
_CYRILLIC_LETTERS = "".join(filter(str.islower, map(chr, range(0x400, 0x530))))
# A character after which an accent marks stress. With an acute accent, г and к form distinct letters.
_STRESSABLE_CHARACTER = re.compile(rf"(?![гкГК])[{_CYRILLIC}{DELETED}\u0308]")
# NFC takes quadratic time in a run of combining marks, so the text is normalized in short chunks.
_NORMALIZATION_CHUNK = re.compile(r".{1,200}(?:\s|$)|.{1,200}", re.DOTALL)


def clean_characters(text: str) -> str:
    """Return `text` in NFC, without Cyrillic stress accents or invisible characters.

    Special spaces become plain spaces, and unreadable characters become `PLACEHOLDER`.
    """
    text = text.replace("\xa0", " ")
    text = _SPECIAL_CHARACTER.sub(_replace_special_character, text)
    if unicodedata.is_normalized("NFC", text):
        return text
    return "".join(unicodedata.normalize("NFC", chunk) for chunk in _NORMALIZATION_CHUNK.findall(text))


def _replace_special_character(match: re.Match[str]) -> str:
    if _SPELLING_JOINER.match(match.string, match.start()):
        return match[0]
    character_class = _CHARACTER_CLASS.match(match[0])
    if not character_class:
        return _UNSTRESSED_LETTERS.get(match[0], "")
    if character_class.lastgroup == "accent":
        return "" if _STRESSABLE_CHARACTER.match(match.string, match.start() - 1) else match[0]
    return " " if character_class.lastgroup == "space" else PLACEHOLDER


class HomoglyphNormalizer:
    """Replaces foreign homoglyphs, such as Latin "c" in a Cyrillic word, with letters of the alphabet."""

    def __init__(self, alphabet: str, homoglyphs: Mapping[str, str]) -> None:
        """`homoglyphs` maps a foreign letter to a native one. Targets outside `alphabet` are ignored.

        An empty `alphabet` stands for all Cyrillic letters.
        """
        alphabet = alphabet or _CYRILLIC_LETTERS
        self._alphabet = set(alphabet + alphabet.upper())
        self._homoglyphs = {
            foreign: native for foreign, native in homoglyphs.items() if native in self._alphabet
        }
        self._translation_table = str.maketrans(self._homoglyphs)
        foreign_class = re.escape("".join(self._homoglyphs))
        native_class = re.escape("".join(sorted(self._alphabet)))
        # A homoglyph next to a native letter. "(?!)" never matches.
        pattern = f"[{foreign_class}](?:(?<=[{native_class}].)|(?=[{native_class}]))"
        self._script_boundary = re.compile(pattern if self._homoglyphs else "(?!)")

    def normalize_words(self, text: str) -> str:
        """Replace the homoglyphs in every mixed-script word of `text`."""
        parts = []
        position = 0
        while match := self._script_boundary.search(text, position):
            start, end = match.span()
            while start > position and text[start - 1].isalpha():
                start -= 1
            while end < len(text) and text[end].isalpha():
                end += 1
            parts.append(text[position:start])
            parts.append(self._normalize_word(text[start:end]))
            position = end
        parts.append(text[position:])
        return "".join(parts)

    def _normalize_word(self, word: str) -> str:
        foreign_letters = "".join(letter for letter in word if letter not in self._alphabet)
        if not set(foreign_letters) <= self._homoglyphs.keys():
            return word
        foreign_count = len(foreign_letters)
        could_be_stem = foreign_count > 3 or (foreign_count > 1 and foreign_letters.isupper())
        if could_be_stem and word.startswith(foreign_letters):
            # Keep a Latin name or Roman numeral with a native suffix, such as "XXв" or "Expoла".
            return word if word[foreign_count:].islower() else word.translate(self._translation_table)
        native_letters = [letter for letter in word if letter in self._alphabet]
        if len(native_letters) == 1 and foreign_count > 2 and native_letters[0] in self._homoglyphs.values():
            # Keep a Latin word in which the single native letter is the homoglyph.
            return word
        return word.translate(self._translation_table)
