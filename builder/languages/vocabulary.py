"""The [vocabulary] table of a profile, used by the aligner and the cleaning rules.

A pattern is a regular expression that matches a whole word in lowercase, with ё replaced by е.
The field names are the keys of the TOML table.
"""

import re
from collections.abc import Iterable
from itertools import chain

from builder.support.settings import Settings


class NegatedVerb(Settings, frozen=True):
    """The morphology of a verb that a suffix negates. A word that fits it is an explicit negation."""

    # Pattern for a possible verb stem.
    stem: str = r"\w{2,}"
    # Sequences of patterns, one for each suffix slot. Only the first slot, the negation, is required.
    paradigms: tuple[tuple[str, ...], ...] = ()
    # The last vowel of a stem, to the vowels that may be first in its suffixes. The keys list every vowel.
    vowel_harmony: dict[str, str] = {}


class Negation(Settings, frozen=True):
    # Pattern for explicit negation, such as "not".
    stated: str = ""
    # Pattern for words that may translate an explicit negation, such as "without" and "unknown".
    implied: str = ""
    # Pattern for the `implied` words that modify a noun. They cannot translate a sentence-final negated verb.
    attributive: str = ""
    verb: NegatedVerb = NegatedVerb()


class Vocabulary(Settings, frozen=True):
    # Letters that are rare in LaBSE's training data, and their replacements in its input.
    folding: dict[str, str] = {}
    # Substitutions for the phonetic keys of names: a spelling, and its sound in Cyrillic or Latin letters.
    sounds: dict[str, str] = {}
    # Pattern for the suffixes of a name or a numeral.
    ending: str = ""
    # Pattern for the suffixes of a numeral. None means the same as `ending`.
    numeral_ending: str | None = None
    # Pattern for words that identify the language: function words, or words with its own letters or suffixes.
    typical_words: str = ""
    # Code to name, for related languages that may be confused with this one.
    kindred: dict[str, str] = {}
    # Letters that no `kindred` language has.
    own_letters: str = ""
    # Pattern for words that identify a `kindred` language. They decide the language of short sentences.
    kindred_words: str = ""
    # What the language's letters become when they are decoded with the wrong code page.
    misread_letters: str = ""
    # Pattern for the start of boilerplate, such as an infobox line or a maintenance notice.
    service_text: str = ""
    # Trimming patterns for words that cannot end a sentence, and for those that begin a required segment.
    unfinished: str = ""
    completing: str = ""
    # The same sentences in every profile, translated and in order, to test an encoder before a build.
    known_sentences: tuple[str, ...] = ()
    # Value to pattern. 100 and values from 1000 up multiply the preceding number.
    numerals: dict[str, str] = {}
    # Whether a word that only begins with a numeral may be an inflected form of it. Such a word matches its
    # counterpart, but never causes a mismatch.
    guess_numerals: bool = False
    # Suffix letter to multiplier, for amounts of money such as "£5m".
    money_scales: dict[str, int] = {}
    # Key to pattern, for capitalized words that are translated rather than transliterated.
    # Profiles share the keys. A match may be followed by `ending`.
    names: dict[str, str] = {}
    # Category to value to pattern. Two sides are compared only in the categories that both profiles define.
    contrasts: dict[str, dict[str, str]] = {}
    # Unit to pattern. Units are compared only where they follow equal numbers.
    units: dict[str, str] = {}
    negation: Negation = Negation()
    # Pattern for words and phrases that only resemble a numeral, a negation or a value of `contrasts`.
    idioms: str = ""
    # Pattern for numerals and values of `contrasts` that often mean something else, such as "may" and "one".
    # They match their counterpart, but cause a mismatch only in the context of a date or a quantity.
    ambiguous: str = ""

    def collect_term_patterns(self) -> dict[str, dict[str, str]]:
        """Return category to value to pattern, for `contrasts`, `units`, `negation` and `idioms` together."""
        builtin_categories = {
            "unit": self.units,
            "negation": {"stated": self.negation.stated, "implied": self.negation.implied},
            "idiom": {"": self.idioms},
        }
        return self.contrasts | builtin_categories

    def __post_init__(self) -> None:
        validate_patterns([self.ending, self.numeral_ending or "", self.typical_words, self.kindred_words])
        validate_patterns([self.service_text, self.unfinished, self.completing, self.ambiguous])
        validate_patterns([self.negation.attributive, self.negation.verb.stem])
        validate_patterns(chain.from_iterable(self.negation.verb.paradigms))
        for patterns in (self.numerals, self.names, *self.collect_term_patterns().values()):
            validate_patterns(patterns.values())
        for value in self.numerals:
            if not re.fullmatch(r"\d+(\.\d+)?", value):
                raise ValueError(f"each key of numerals must be a number, got {value!r}")
        for spelling, replacement in (*self.folding.items(), *self.sounds.items()):
            if not (spelling and (spelling + replacement).isalpha()):
                raise ValueError(
                    f"folding and sounds must map letters to letters, got {spelling!r} to {replacement!r}"
                )


def validate_patterns(patterns: Iterable[str]) -> None:
    """Raise ValueError for the first of `patterns` that does not compile."""
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression ({error})") from error
