"""Detect a sentence that is not in its expected language, by alphabet, marker words and py3langid."""

import re
from typing import Literal

from builder.cleaning.text.word_cache import memoize_by_word
from builder.languages import Profile
from builder.languages.codes import get_language_name
from builder.text.langid_model import (
    get_model_code,
    is_supported_language,
    list_distinct_languages,
    load_langid_model,
)
from builder.text.tokenization import WORD, fold_case
from builder.text.word_list import load_word_list

# The log-likelihood ratio over the expected language that a related (`kindred`) language must exceed.
# Short sentences do not reach it on py3langid's scores alone.
_RELATED_LANGUAGE_MARGIN = 5.0
# The same, for a sentence with no marker word and no foreign letter, where py3langid alone often errs.
_MARGIN_WITHOUT_EVIDENCE = 12.0
# What each match of the profile's `kindred_words` adds to that ratio.
_RELATED_WORD_BONUS = 10.0
# The same ratio for any language at all, where the profiles list none.
_ANY_LANGUAGE_MARGIN = 15.0
_MAX_SAMPLE_CHARACTERS = 400
# The subject of a definition, before a dash or a gloss in brackets.
_DEFINED_NAME = re.compile(r"\W*\w+(?: [—–-] | \()")
_UNKNOWN_LANGUAGE = "another alphabet"


class LanguageIdentifier:
    """Distinguishes `expected` from `opposite`, the pair's other language, and from related languages."""

    def __init__(self, expected: Profile, opposite: Profile) -> None:
        self._code = expected.code
        self._alphabet = frozenset(expected.alphabet)
        own_letters = re.escape(expected.vocabulary.own_letters)
        self._own_letter = re.compile(f"[{own_letters}]" if own_letters else "(?!)")
        alphabet = re.escape(expected.alphabet)
        self._foreign_letter = re.compile(f"[^{alphabet}]" if alphabet else "(?!)")
        self._marker_word = re.compile(expected.vocabulary.typical_words)
        self._opposite_name = opposite.name
        self._opposite_only_letters = frozenset(opposite.alphabet if self._alphabet else "") - self._alphabet
        self._opposite_marker_word = re.compile(opposite.vocabulary.typical_words)
        self._related_names_by_code = expected.vocabulary.kindred
        self._related_marker_word = re.compile(expected.vocabulary.kindred_words or "(?!)")
        self._classify_word_cached = memoize_by_word(self._classify_word)
        self._has_marker_words = bool(expected.vocabulary.typical_words)
        self._opposite_alphabet = frozenset(opposite.alphabet)
        is_described = self._related_names_by_code or (
            self._has_marker_words and opposite.vocabulary.typical_words
        )
        self._general_identifier = None if is_described else _GeneralIdentifier(expected, opposite)
        # The most recent text, and its result. `filter` sorts the copies of a sentence next to each other.
        self._previous: tuple[str, str | None] = ("", None)

    def detect_other_language(self, text: str, plain_words: list[str]) -> str | None:
        """Return the name of the language of `text`, or None if it appears to be the expected one.

        `plain_words` are its lowercase words outside quotes and parentheses, which excludes names.
        """
        previous_text, language = self._previous
        if text != previous_text:
            language = self._identify_language(text, plain_words)
            self._previous = text, language
        return language

    def _identify_language(self, text: str, plain_words: list[str]) -> str | None:
        if len(plain_words) < 2:
            words = [word for word in WORD.findall(fold_case(text)) if word.isalpha()]
            if not self._opposite_only_letters.isdisjoint("".join(plain_words)):
                return self._opposite_name
            if self._alphabet and words and not any(map(self._alphabet.issuperset, words)):
                return _UNKNOWN_LANGUAGE
        else:
            general = self._general_identifier
            if general and general.is_supported and (name := general.detect_other_language(plain_words)):
                return name
            if self._is_opposite_language(plain_words):
                return self._opposite_name
            if self._is_mostly_foreign(plain_words):
                return self._detect_related_language(text, plain_words) or _UNKNOWN_LANGUAGE
        return self._detect_related_language(text, plain_words)

    def _is_opposite_language(self, words: list[str]) -> bool:
        votes = list(map(self._classify_word_cached, words))
        opposite_count = votes.count("opposite")
        if opposite_count <= 1 or opposite_count <= votes.count("expected"):
            return False
        if self._has_marker_words:
            return True
        # The other language's marker words may be words of this one too, and none of its own outvotes them.
        general = self._general_identifier
        has_own_letter = self._opposite_alphabet and not self._opposite_alphabet.issuperset("".join(words))
        if not general or general.is_supported or has_own_letter:
            return False
        return general.is_opposite_likeliest(words)

    def _is_mostly_foreign(self, words: list[str]) -> bool:
        """Return whether over half of `words` contain a letter outside the alphabet."""
        if not self._foreign_letter.search("".join(words)):
            return False
        return 2 * sum(map(self._alphabet.issuperset, words)) < len(words)

    def _classify_word(self, word: str) -> Literal["expected", "opposite", "neutral"]:
        word = fold_case(word)
        if self._marker_word.fullmatch(word):
            return "expected"
        if self._opposite_marker_word.fullmatch(word):
            return "opposite"
        return "neutral"

    def _detect_related_language(self, text: str, plain_words: list[str]) -> str | None:
        if not self._related_names_by_code or not plain_words:
            return None
        # Fast path: py3langid is slow, and most sentences contain a letter that the related languages lack.
        letters = "".join(plain_words)
        has_foreign_letter = self._foreign_letter.search(letters)
        if self._own_letter.search(letters) and not has_foreign_letter:
            return None
        sample = _select_common_words(text[:_MAX_SAMPLE_CHARACTERS])
        # A short sentence may be valid in both languages. It passes if all of its words are known.
        if all(map(load_word_list(self._code).__contains__, sample)):
            return None
        model = load_langid_model(self._code, *self._related_names_by_code)
        log_likelihoods = dict(model.rank(" ".join(sample) + " "))
        best_code = max(self._related_names_by_code, key=log_likelihoods.__getitem__)
        marker_count = sum(1 for word in sample if self._related_marker_word.fullmatch(word))
        margin = log_likelihoods[best_code] - log_likelihoods[self._code] + _RELATED_WORD_BONUS * marker_count
        has_evidence = marker_count > 0 or has_foreign_letter
        min_margin = _RELATED_LANGUAGE_MARGIN if has_evidence else _MARGIN_WITHOUT_EVIDENCE
        return self._related_names_by_code[best_code] if margin > min_margin else None


def _select_common_words(text: str) -> list[str]:
    """Return in lowercase the words of `text` that are not names. The first is capitalized in any case."""
    words = WORD.findall(text)
    is_first_word_common = not _DEFINED_NAME.match(text)
    return [
        word.lower()
        for index, word in enumerate(words)
        if word.islower() or (index == 0 and is_first_word_common)
    ]


class _GeneralIdentifier:
    """Compares a language with all of py3langid's, for a pair that lacks marker words."""

    def __init__(self, expected: Profile, opposite: Profile) -> None:
        self._code = expected.code
        self._model_code = get_model_code(expected.code)
        self._opposite_model_code = get_model_code(opposite.code)

    @property
    def is_supported(self) -> bool:
        return is_supported_language(self._code)

    def detect_other_language(self, words: list[str]) -> str | None:
        """Return the name of a language that is clearly likelier. The expected one must be supported."""
        log_likelihoods = _compute_log_likelihoods(words)
        codes = list_distinct_languages(self._model_code, self._opposite_model_code)
        best_code = max(codes, key=log_likelihoods.__getitem__)
        margin = log_likelihoods[best_code] - log_likelihoods[self._model_code]
        return get_language_name(best_code) if margin > _ANY_LANGUAGE_MARGIN else None

    def is_opposite_likeliest(self, words: list[str]) -> bool:
        return next(iter(_compute_log_likelihoods(words))) == self._opposite_model_code


def _compute_log_likelihoods(words: list[str]) -> dict[str, float]:
    """Return the score of each of py3langid's languages, from the highest to the lowest."""
    return dict(load_langid_model().rank(" ".join(words)[:_MAX_SAMPLE_CHARACTERS] + " "))
