"""The table with which the report's search finds letters that the reader's keyboard lacks."""

import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from builder.languages import Profile

_KEYBOARD_FILE = Path(__file__).with_name("keyboard.toml")


def build_letter_variants(texts: Iterable[str], profiles: Iterable[Profile]) -> dict[str, str]:
    """Map a lower-case letter of a query to the other letters of `texts` that it matches.

    The relation is not symmetric: «к» matches «ҡ», but «ҡ» matches only itself.
    """
    keyboard: dict[str, str] = tomllib.loads(_KEYBOARD_FILE.read_text(encoding="utf-8"))
    homoglyphs = defaultdict(set)
    for profile in profiles:
        for homoglyph, letter in profile.prose.lookalikes.items():
            if homoglyph.islower():
                homoglyphs[letter].add(homoglyph)
                homoglyphs[homoglyph].add(letter)
    variants = defaultdict(list)
    for letter in sorted(set("".join(texts))):
        lower_letter = letter.lower()[0]
        typed_letters = {lower_letter, *keyboard.get(lower_letter, "")}
        base_letter = unicodedata.normalize("NFKD", lower_letter)[0]
        if base_letter.isascii() and base_letter.isalnum():
            typed_letters.add(base_letter)
        typed_letters.update(*(homoglyphs[typed] for typed in typed_letters))
        for typed in sorted(typed_letters):
            if typed.upper() != letter and typed != letter:
                variants[typed].append(letter)
    return {typed: "".join(letters) for typed, letters in variants.items()}
