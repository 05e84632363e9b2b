"""Rule-based sentence boundary detection.

One regular expression marks the unambiguous boundaries. Each remaining candidate is decided by the profile's
abbreviation lists or, where they do not apply, by razdel.
"""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from razdel.segmenters import sokr
from razdel.segmenters.sentenize import SentSplit, sentenize

from builder.languages.prose import ProseRules
from builder.text.enclosures import protect_enclosed_spaces
from builder.text.scripts import (
    SCRIPT_TERMINATORS,
    UNSPACED_TERMINATORS,
    is_caseless_letter,
    list_lowercase_letters,
)
from builder.text.sentinels import BREAK, PROTECTED_SPACE

# These may also stand inside a sentence.
_AMBIGUOUS_TERMINATORS = ".!?…"
TERMINATORS = _AMBIGUOUS_TERMINATORS + SCRIPT_TERMINATORS
CLOSING_PUNCTUATION = "»”“\"’')]」』）"

# The token before a period, with up to two abbreviated tokens that precede it: "г", "н. э", "И.И".
_ABBREVIATION = re.compile(r"(?<![\w°/-])(?:(?:\w{1,3}\. ?){1,2}|\w )?\w+$")
_FIRST_WORD = re.compile(r"[\w-]+(?![\w.-])")
# A terminator of the enclosed text only: "реформа (1861 г.) Александра", "роман «Что делать?» Чернышевского".
_ENCLOSED_TERMINATOR = re.compile(r"(?:\b\w{1,4}\.\)|\w \([^()]*\)|\w «[^«»]*[!?]»)$")
# An initial or an abbreviation in a script without capitals: one letter, with its vowel signs and any
# consonants that a virama silences, as in "ஏ" and "எம்". Korean has whole words of one character.
_CASELESS_INITIAL = re.compile(r"(?:^|[ .(])[\u0590-\u10ff](?:[^\w .]|\w[्্்್്්])*$")
_ORDINAL_NUMBER = re.compile(r"(?:^|[ (/–-])\d{1,3}$")
_SCRIPT_TERMINATOR = re.compile(f"[{SCRIPT_TERMINATORS}]")
# Short speech, titles and asides, which are not split.
_SCRIPT_ENCLOSURE = "|".join(
    rf"\{opening}[^{opening}{closing}\n]{{0,60}}\{closing}"
    for opening, closing in ("()", "（）", "「」", "『』", "《》")
)
# Group 1 is a run of terminators and closing marks. A space must follow, unless the script has none.
_SCRIPT_BOUNDARY = re.compile(
    rf"{_SCRIPT_ENCLOSURE}|([{SCRIPT_TERMINATORS}][{TERMINATORS}]*+[»”\"’')）」』]*+)"
    rf"(?: |(?<=[{UNSPACED_TERMINATORS}])|(?<=[{UNSPACED_TERMINATORS}].))(?=[^\s{BREAK}])"
)
# After quoted speech, unless kana continue the sentence, as in 「はい。」と.
_QUOTED_SENTENCE_END = re.compile(rf"(?<=[{UNSPACED_TERMINATORS}][」』])(?:[^\W\u3040-\u30ff]|「)")
# Such as "z. B."
_SPACED_ABBREVIATION = re.compile(r"[a-z]\. [A-Z]\.")
# The number of characters that the rules see on each side of a candidate boundary.
_CONTEXT_LENGTH = 40


def ends_sentence(text: str) -> bool:
    """Return whether `text` ends with a sentence terminator of any script, before any closing marks."""
    return text.rstrip(CLOSING_PUNCTUATION + " ").endswith(tuple(TERMINATORS))


class _LetterClasses(NamedTuple):
    """The bodies of two character classes."""

    lowercase: str
    uppercase: str

    @classmethod
    def from_alphabet(cls, alphabet: str) -> "_LetterClasses":
        """An empty `alphabet` stands for every cased letter."""
        letters = alphabet or list_lowercase_letters()
        # The uppercase of ß is two letters, and a caseless letter has none.
        lowercase = [letter for letter in letters if not is_caseless_letter(letter) and letter.islower()]
        uppercase = [letter.upper() for letter in lowercase if len(letter.upper()) == 1]
        return cls(re.escape("".join(lowercase)) or "a-z", re.escape("".join(uppercase)) or "A-Z")


class SentenceSplitter:
    def __init__(self, rules: ProseRules, alphabet: str) -> None:
        self._alphabet = alphabet
        self._leading_abbreviations = _normalize_abbreviations(rules.leading_abbreviations)
        self._trailing_abbreviations = _normalize_abbreviations(rules.trailing_abbreviations)
        self._abbreviations_after_names = _normalize_abbreviations(rules.abbreviations_after_names)
        self._units = _normalize_abbreviations(rules.units)
        self._non_abbreviations = _normalize_abbreviations(rules.not_abbreviations)
        self._sentence_openers = set(rules.sentence_openers)
        self._opener_suffixes = tuple(word[1:] for word in self._sentence_openers if word.startswith("*"))
        self._has_ordinal_period = rules.ordinal_period
        self._lettered_nouns = tuple(rules.lettered_nouns)
        abbreviations = (
            self._leading_abbreviations
            | self._trailing_abbreviations
            | self._abbreviations_after_names
            | sokr.SOKRS
            | sokr.INITIALS
        )
        last_tokens = {abbreviation.rpartition(".")[2] for abbreviation in abbreviations}
        ambiguous_tokens = last_tokens - self._non_abbreviations
        letters = _LetterClasses.from_alphabet(alphabet)
        self._unambiguous_boundary = _compile_unambiguous_boundary(letters, ambiguous_tokens)
        self._unspaced_terminator = _compile_unspaced_terminator(letters)
        self._candidate_boundary = _compile_candidate_boundary(letters)

    def split(self, text: str) -> list[list[str]]:
        """Return the sentences of each line. `text` must have single spaces, and none at a line's ends."""
        text = protect_enclosed_spaces(text)
        text = self._unambiguous_boundary.sub("." + BREAK, text)
        text = self._candidate_boundary.sub(self._resolve_candidate, text)
        if _SCRIPT_TERMINATOR.search(text):
            text = _SCRIPT_BOUNDARY.sub(_resolve_script_boundary, text)
        text = text.replace(PROTECTED_SPACE, " ")
        return [line.split(BREAK) for line in text.split("\n")]

    def insert_missing_spaces(self, text: str) -> str:
        """Insert the missing space after a sentence terminator, except in a name such as Яндекс.Карты."""
        return self._unspaced_terminator.sub(self._append_missing_space, text)

    def _append_missing_space(self, match: re.Match[str]) -> str:
        text = match.string
        end = match.end()
        left_word = text[max(end - _CONTEXT_LENGTH, 0) : end].rpartition(" ")[2]
        is_capitalized = left_word.lstrip('«"“(')[0].isupper()
        is_name = is_capitalized and not self._has_sentence_opener(text[end : end + _CONTEXT_LENGTH])
        return match[0] if is_name or "/" in left_word else match[0] + " "

    def _resolve_candidate(self, match: re.Match[str]) -> str:
        """Return the matched text, with its final space replaced by `BREAK` if a sentence ends there."""
        text = match.string
        end = match.end()
        window = text[max(end - _CONTEXT_LENGTH, 0) : end - 1]
        left = window.rpartition("\n")[2].rpartition(BREAK)[2]
        right = text[end : end + _CONTEXT_LENGTH]
        return match[0][:-1] + BREAK if self._is_boundary(left, right) else match[0]

    def _is_boundary(self, left: str, right: str) -> bool:
        """Return whether a sentence ends at the space between the contexts `left` and `right`."""
        next_character = right[0]
        if next_character.islower() and not is_caseless_letter(next_character):
            # A foreign name such as iPhone may start a sentence.
            return next_character not in self._alphabet and right[1:2].isupper() and left[-5:-1].isalpha()
        if left[-1] == ".":
            is_boundary = self._classify_period(left[:-1], right)
            if is_boundary is not None:
                return is_boundary
        if left[-1] in ")»" and _ENCLOSED_TERMINATOR.search(left):
            return self._has_sentence_opener(right)
        # razdel misses a terminator before two closing marks, and splits a title from the brackets after it.
        if left[-1] in CLOSING_PUNCTUATION and (next_character.isupper() or next_character == "("):
            return next_character != "("
        if is_caseless_letter(next_character):
            return True
        return not sentenize.join(SentSplit(left[:-1], left[-1], " " + right, buffer=left[:-1]))

    def _classify_period(self, left: str, right: str) -> bool | None:
        """Return whether the period after `left` ends a sentence, or None if no profile rule applies."""
        preceding_text, _, last_word = left.rpartition(" ")
        if preceding_text and self._has_sentence_opener(right):
            return True
        if _CASELESS_INITIAL.search(last_word) or (self._has_ordinal_period and _ORDINAL_NUMBER.search(left)):
            return False
        if _SPACED_ABBREVIATION.match(f"{last_word.lstrip('(')}. {right}"):
            return False
        if last_word[-1:].isupper() and last_word[-2:-1] in '.(«"“':
            previous_word = preceding_text.rpartition(" ")[2]
            return len(last_word) == 1 and self._is_letter_label(last_word, previous_word, right)
        capital_follows = right.lstrip('«"“—– ')[:1].isupper()
        match = _ABBREVIATION.search(left[-_CONTEXT_LENGTH // 2 :])
        if not match:
            # "25 °C." and "1990-х." end a sentence; "Ж.-П." and "чл.-корр." do not.
            return True if capital_follows and last_word[-1:].isalpha() and ".-" not in last_word else None
        tokens = _normalize_abbreviation(match[0]).split(".")
        # Longest suffix first: "до.н.э", "н.э", "э".
        for start in range(len(tokens)):
            abbreviation = ".".join(tokens[start:])
            is_unit = abbreviation in self._units and preceding_text[-1:].isdigit()
            if is_unit or abbreviation in self._trailing_abbreviations:
                # An acronym usually continues the sentence: "долл. США".
                return capital_follows and not (right[:2].isalpha() and right[:2].isupper())
            if abbreviation in self._leading_abbreviations:
                return False
        if tokens[-1] in self._abbreviations_after_names:
            # After a name, as in "Ғафури исем. Башҡорт театры", the token abbreviates "named after".
            # Elsewhere it is an ordinary word.
            previous_word = preceding_text.rpartition(" ")[2]
            return capital_follows and not previous_word.lstrip('«"“(')[:1].isupper()
        return True if capital_follows and tokens[-1] in self._non_abbreviations else None

    def _has_sentence_opener(self, text: str) -> bool:
        """Return whether the first word of `text` matches the profile's `sentence_openers`."""
        match = _FIRST_WORD.match(text)
        if not match:
            return False
        return match[0] in self._sentence_openers or match[0].endswith(self._opener_suffixes)

    def _is_letter_label(self, letter: str, previous_word: str, right: str) -> bool:
        """Return whether a capital `letter` is a label or numeral ("витамин С", "Пётр I"), not an initial."""
        if not right[0].isupper() or right[1:2] == "." or previous_word.endswith(".") or not previous_word:
            return False
        is_foreign = letter.lower() not in self._alphabet and right[0].lower() in self._alphabet
        return is_foreign or previous_word.lower().startswith(self._lettered_nouns)


def _resolve_script_boundary(match: re.Match[str]) -> str:
    """Return the text of a match of _SCRIPT_BOUNDARY, with `BREAK` after it if a sentence ends there."""
    if match[1]:
        return match[1] + BREAK
    return match[0] + BREAK if _QUOTED_SENTENCE_END.match(match.string, match.end()) else match[0]


def _compile_unambiguous_boundary(letters: _LetterClasses, abbreviations: set[str]) -> re.Pattern[str]:
    """Match ". " after a year, a closing mark or a non-abbreviation, and before a capital, a digit or «."""
    lowercase, uppercase = letters
    # A lookbehind must have a fixed width, so there is one for each abbreviation length.
    not_after_abbreviation = ""
    for _, words in groupby(sorted(abbreviations, key=lambda word: (len(word), word)), len):
        alternatives = "|".join(map(re.escape, words))
        not_after_abbreviation += rf"(?<!\b(?i:{alternatives})\.)"
    max_abbreviation_length = max(map(len, abbreviations))
    after_long_word = rf"(?<=[{lowercase}]{{{max_abbreviation_length + 1}}}\.)"
    after_short_word = rf"(?<=[{lowercase}]{{2}}\.){not_after_abbreviation}"
    left_context = rf"(?<=[»)]\.)|(?<=\d{{4}}\.)|{after_long_word}|{after_short_word}"
    return re.compile(rf"\.(?= [{uppercase}A-Z\d«])(?:{left_context}) ")


def _compile_unspaced_terminator(letters: _LetterClasses) -> re.Pattern[str]:
    """Match a terminator after a word, a closing mark or a year, and directly before a capitalized word."""
    lowercase, uppercase = letters
    after_word = rf"(?<=[{lowercase}]{{3}}.)|(?<=[{uppercase}][{lowercase}]{{2}}.)"
    left_context = rf"{after_word}|(?<=[»)]\.)|(?<=\d{{4}}\.)"
    return re.compile(rf"[.!?](?=[{uppercase}][{lowercase} ])(?:{left_context})")


def _compile_candidate_boundary(letters: _LetterClasses) -> re.Pattern[str]:
    """Match a terminator, closing marks and a space, unless before a lowercase letter or between initials."""
    lowercase, uppercase = letters
    between_initials = rf"(?<=\b[{uppercase}]\.) [{uppercase}]\."
    closing_marks = f"[{re.escape(CLOSING_PUNCTUATION)}]{{0,4}}"
    return re.compile(
        rf"[{_AMBIGUOUS_TERMINATORS}](?!{between_initials}){closing_marks}(?! [{lowercase}]) (?=\S)"
    )


def _normalize_abbreviation(abbreviation: str) -> str:
    """Return the lookup key of an abbreviation: "Н. Э." becomes "н.э"."""
    return ".".join(abbreviation.lower().replace(".", " ").split())


def _normalize_abbreviations(abbreviations: Iterable[str]) -> set[str]:
    return set(map(_normalize_abbreviation, abbreviations))
