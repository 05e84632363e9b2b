"""Recognize a verb that a suffix negates, by stem shape, suffix order and vowel harmony."""

import re

from builder.languages.vocabulary import NegatedVerb


class NegatedVerbParser:
    """Segments a word into the stem and the suffixes that a profile's `negation.verb` table describes."""

    def __init__(self, grammar: NegatedVerb) -> None:
        self._stem = re.compile(grammar.stem)
        paradigms = [
            f"(?:{slots[0]})" + "".join(f"(?:{slot})?" for slot in slots[1:])
            for slots in grammar.paradigms
            if slots
        ]
        # A lookahead, so that overlapping candidates are all found.
        self._suffix_start = re.compile(f"(?=(?:{'|'.join(paradigms) or '(?!)'})$)")
        self._suffix_vowels_by_stem_vowel = {
            stem_vowel: suffix_vowels
            for stem_vowels, suffix_vowels in grammar.vowel_harmony.items()
            for stem_vowel in stem_vowels
        }

    def is_negated_verb(self, lowercase_word: str) -> bool:
        for match in self._suffix_start.finditer(lowercase_word):
            stem = lowercase_word[: match.start()]
            if self._stem.fullmatch(stem) and self._is_harmonic(stem, lowercase_word[match.start() :]):
                return True
        return False

    def _is_harmonic(self, stem: str, suffixes: str) -> bool:
        """Return whether the last vowel of `stem` allows the first vowel of `suffixes`."""
        stem_vowels = self._find_vowels(stem)
        suffix_vowels = self._find_vowels(suffixes)
        if not stem_vowels or not suffix_vowels:
            return True
        return suffix_vowels[0] in self._suffix_vowels_by_stem_vowel[stem_vowels[-1]]

    def _find_vowels(self, text: str) -> list[str]:
        return [letter for letter in text if letter in self._suffix_vowels_by_stem_vowel]
