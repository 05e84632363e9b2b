"""Parse one token as a number: a numeral word, a Roman numeral, or digits in any common notation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from builder.cleaning.text.terms import Span, Tags, Term
from builder.languages.vocabulary import Vocabulary

_DATE = r"\d{1,2}\.\d{1,2}\.\d{2,4}|\d{4}-[01]\d-[0-3]\d"
_TIME = r"\d{1,2}(?::\d\d)+"
# With thousands separators. The last alternative is the Indian grouping, as in 12,34,567.
_GROUPED = (
    r"[1-9]\d{0,2}(?:\s\d{3}){1,5}(?:[.,]\d+)?|[1-9]\d{0,2}(?:[.,]\d{3}){2,5}|[1-9]\d?(?:,\d\d){1,3},\d{3}"
)
_POWER = r"(?:\d{1,9}(?:[.,]\d{1,9})?\s?[·⋅×xх*]\s?)?[1-9]\d?(?:⁻?[⁰¹²³⁴-⁹]{1,3}|\^[−-]?\d{1,3})"
# One token that is written in digits.
DIGIT_TOKEN_PATTERN = rf"(?:{_POWER}|{_DATE}|{_TIME}|{_GROUPED})(?!\d)|\d{{1,30}}(?:[.,]\d{{1,30}})?"
_NOTATION = re.compile(f"(?P<date>{_DATE})|(?P<time>{_TIME})|(?P<grouped>{_GROUPED})|(?P<power>{_POWER})")
_DIGIT_RUN = re.compile(r"\d+")
# "8.30" may also be a time, or a day and a month.
_DOTTED_TIME_OR_DATE = re.compile(r"\d\d?\.[0-5]\d")
_COMMA_BETWEEN_DIGITS = re.compile(r"(?<=\d),\d")
_POWER_OPERAND = re.compile(r"[−-]?[\d.,]+|[⁻⁰¹²³⁴-⁹]+")
_TO_ASCII_NUMBER = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−,", "0123456789--.")
# The East Asian scripts, from U+2E80, write every number directly after a letter.
_AFTER_LETTER = re.compile(r"(?<=[^\W\d])(?<=[\0-\u2e7f])|(?<=[^\W\d]-)")
_LATIN_LETTERS = re.compile(r"[A-Za-z]{3}")
_SINGLE_LETTER = re.compile(r"[^\W\d]\b")
HYPHENATED_SUFFIX = re.compile(r"-[^\W\d]{1,8}\s?")
CURRENCY_SYMBOLS = set("$€£¥")

_ROMAN_NUMERAL = re.compile(r"(?=.)M{0,3}(?:CM|CD|D?C{0,3})(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})")
# An ordinal such as the French "XIXe".
_SUFFIXED_ROMAN_NUMERAL = re.compile(r"([IVX]{2,6})[a-zè]{1,3}")
# Roman numerals are often typed with the Cyrillic homoglyphs Х and І.
_HOMOGLYPHS_TO_LATIN = str.maketrans("ХІ", "XI")
_ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}


class ParsedNumeral(NamedTuple):
    """The context-independent fields of a word's NumericExpression, in the same order."""

    value: Decimal
    is_certain: bool
    has_suffix: bool
    is_ambiguous: bool
    is_guess: bool = False


@dataclass(slots=True)
class NumericExpression:
    """A number in a sentence, of one token or several."""

    span: Span
    value: Decimal
    # Whether a translation must contain this number. False for a numeral word, which may be an article or an
    # idiom or have a synonym, and for digits inside a name.
    is_certain: bool
    has_suffix: bool = False
    # Whether it is often no number at all, like "one", "both" and the Roman numeral "I".
    is_ambiguous: bool = False
    # Whether it is a word that only begins like a numeral. See `Vocabulary.guess_numerals`.
    is_guess: bool = False
    is_word: bool = False
    # Every value that it may denote, including `value`.
    possible_values: set[Decimal] = field(default_factory=set)
    # Its values if it is read as several consecutive numbers.
    components: frozenset[Decimal] = frozenset()
    # The value of its last word, if that is a scale word such as "million".
    scale: Decimal | None = None
    # The term that it quantifies: a unit, a currency, a month, or men or women.
    unit_tags: Tags = frozenset()
    unit_span: Span | None = None

    def __post_init__(self) -> None:
        self.possible_values.add(self.value)


class NumeralParser:
    """Parses Roman numerals and the numeral words of one vocabulary."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        numerals = [(Decimal(value), pattern) for value, pattern in vocabulary.numerals.items()]
        # Largest value first, since "fourteen" begins with "four".
        numerals.sort(reverse=True)
        suffix = vocabulary.ending if vocabulary.numeral_ending is None else vocabulary.numeral_ending
        # An empty named group after each alternative records which one matched, and where its stem ends.
        self._value_by_group = {f"n{index}": value for index, (value, _) in enumerate(numerals)}
        stems = "|".join(f"(?:{pattern})(?P<n{index}>)" for index, (_, pattern) in enumerate(numerals))
        self._numeral = re.compile(f"(?:{stems or '(?!)'})(?:{suffix})")
        self._numeral_prefix = re.compile(stems) if stems and vocabulary.guess_numerals else None
        self._ambiguous_word = re.compile(vocabulary.ambiguous)

    def parse_word(self, word: str, lowercase_word: str) -> ParsedNumeral | None:
        if word.isupper():
            latin_word = word.translate(_HOMOGLYPHS_TO_LATIN)
            if _ROMAN_NUMERAL.fullmatch(latin_word):
                return _parse_roman_numeral(latin_word)
        match = self._numeral.fullmatch(lowercase_word)
        is_guess = not match
        if is_guess and self._numeral_prefix:
            if roman := _SUFFIXED_ROMAN_NUMERAL.fullmatch(word):
                numeral = _parse_roman_numeral(roman[1])
                return numeral and numeral._replace(is_certain=False, has_suffix=True, is_guess=True)
            match = self._numeral_prefix.match(lowercase_word)
        if not match:
            return None
        group = next(group for group in self._value_by_group if match[group] == "")
        has_suffix = match.end(group) < len(lowercase_word)
        is_ambiguous = bool(self._ambiguous_word.fullmatch(lowercase_word))
        value = self._value_by_group[group]
        return ParsedNumeral(value, False, has_suffix, is_ambiguous, is_guess)


def _parse_roman_numeral(numeral: str) -> ParsedNumeral | None:
    values = [_ROMAN_VALUES[letter] for letter in numeral]
    total = sum(-value if value < next_value else value for value, next_value in pairwise([*values, 0]))
    # A short form such as "CD" is as often an acronym, and a single letter is as often an initial.
    if total >= 100 and len(numeral) <= 3:
        return None
    # "I" is also a pronoun, and a form without the letters of small values, such as "DCCC", an acronym.
    is_ambiguous = numeral == "I" or min(values) >= 50
    is_certain = len(numeral) > 1 and not is_ambiguous
    return ParsedNumeral(Decimal(total), is_certain, has_suffix=False, is_ambiguous=is_ambiguous)


def parse_digit_token(
    text: str, span: Span, money_scales: Mapping[str, int]
) -> tuple[list[NumericExpression], list[Term]]:
    """Parse the match of DIGIT_TOKEN_PATTERN at `span`. Return its numbers, and a date's month term."""
    start, end = span
    token = text[start:end]
    notation = None if token.isdecimal() else _NOTATION.fullmatch(token)
    if not notation or notation["grouped"]:
        number = _parse_decimal(text, span, is_grouped=bool(notation))
        if text[start - 1 : start] in CURRENCY_SYMBOLS:
            _add_money_scale_value(text, number, money_scales)
        return [number], []
    if notation["power"]:
        return [NumericExpression(span, _evaluate_power(token), is_certain=True)], []

    # A date or a time: each nonzero field is a number of its own.
    fields = [
        NumericExpression(match.span(), Decimal(match[0]), is_certain=True)
        for match in _DIGIT_RUN.finditer(text, start, end)
    ]
    month_terms = []
    if notation["date"]:
        _, month, last_field = fields
        month.is_certain = False
        month_terms.append(Term(month.span, frozenset([("month", str(month.value))])))
        has_two_digit_year = token[-3] == "."
        if has_two_digit_year:
            last_field.possible_values |= {last_field.value + 1900, last_field.value + 2000}
    return [number for number in fields if number.value], month_terms


def _add_money_scale_value(text: str, number: NumericExpression, money_scales: Mapping[str, int]) -> None:
    """Read "£5m" as 5,000,000 too. The unscaled value stays, since a translator may copy the token."""
    letter = _SINGLE_LETTER.match(text, number.span[1])
    if letter and (scale := money_scales.get(letter[0].lower())):
        number.possible_values.add(number.value * scale)


def _evaluate_power(token: str) -> Decimal:
    """Evaluate exponential notation, such as "2×10⁶" or "10^-3"."""
    operands = [operand.translate(_TO_ASCII_NUMBER) for operand in _POWER_OPERAND.findall(token)]
    base, exponent = operands[-2:]
    coefficient = operands[0] if len(operands) > 2 else "1"
    return Decimal(coefficient) * Decimal(base) ** int(exponent)


def _is_in_unspaced_list(text: str, span: Span) -> bool:
    """Return whether the token is part of a list such as "3,5,7", whose commas are no decimal marks."""
    return any(_COMMA_BETWEEN_DIGITS.match(text, offset) for offset in (span[0] - 1, span[1]))


def _parse_decimal(text: str, span: Span, is_grouped: bool) -> NumericExpression:
    """Parse an integer or a decimal fraction. `is_grouped` means that it has thousands separators."""
    start, end = span
    token = text[start:end]
    digit_runs = _DIGIT_RUN.findall(token)
    integer_value = Decimal("".join(digit_runs))
    has_fraction = token.count(".") + token.count(",") == 1
    value = Decimal(f"{''.join(digit_runs[:-1])}.{digit_runs[-1]}") if has_fraction else integer_value
    is_in_name = _AFTER_LETTER.match(text, start) or _LATIN_LETTERS.match(text, end)
    number = NumericExpression(span, value, not is_in_name and token != "00")
    if has_fraction and len(digit_runs[-1]) == 3 and 1 <= value < 1000:
        # The separator in "1,428" may be a thousands separator.
        number.possible_values.add(integer_value)
    elif len(token) == 2 and token[1] == "0" and HYPHENATED_SUFFIX.match(text, end):
        # A decade, as in "30-е годы".
        number.possible_values.add(1900 + value)
    if len(digit_runs) > 1:
        is_splittable = all(map(int, digit_runs)) if is_grouped else _DOTTED_TIME_OR_DATE.fullmatch(token)
        if is_splittable or _is_in_unspaced_list(text, span):
            number.components = frozenset(map(Decimal, digit_runs)) - {Decimal(0)}
    return number
