"""Merge a sentence's number tokens into numeric expressions, and add the values that their context allows."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise, zip_longest

from builder.cleaning.text.number_parsing import CURRENCY_SYMBOLS, HYPHENATED_SUFFIX, NumericExpression
from builder.cleaning.text.terms import Term

# The categories of the terms that a number can quantify.
QUANTIFIED_CATEGORIES = {"unit", "currency", "month", "sex"}

_MINUS_SIGN = re.compile(r"(?<![^\s(,…])[−–-]")
_RANGE_SEPARATOR = re.compile(r"\s?[-–—/]\s?|\s\w{1,3}\s|-\w{1,4}\s")
_UNIT_SEPARATOR = re.compile(r"-[^\W\d]{1,4}\s|(?<=\D)\.\s?|\s|-(?=\w{3})")
# Between the tokens of one expression: "2 million", "100 тыс. 500", "twenty-five", "по 100-әр мең".
_TOKEN_SEPARATOR = re.compile(r"\.?\s?|-|(?<=\d)-[^\W\d]{1,3}\s")
# Before the word for a half: "два с половиной", "two and a half".
_HALF_SEPARATOR = re.compile(r"\s(?:[^\W\d]|[^\W\d]{3}\s[^\W\d])\s")
# Between plural numerals: "tens of thousands", "сотни тысяч".
_PLURAL_SEPARATOR = re.compile(r"\s(?:[^\W\d]{2}\s)?")
# A decimal fraction with a space after its decimal mark, as in "372, 2".
_SPACED_DECIMAL = re.compile(r"(\d+)[,.]\s(\d{1,3})(?![.,]?\d)")
# The word between the hour and the minutes that remain until it, as in "5 тула 15 минут" for 4:45.
_SINGLE_WORD = re.compile(r"\s[^\W\d]+\s")

_HALF = Decimal("0.5")
# The words for ten and a dozen multiply a number under 10, as in "два десятка".
_SMALL_MULTIPLIERS = (10, 12)
_MORNING_TAG = ("daypart", "morning")
_POST_MERIDIEM_TAGS = {("daypart", "evening"), ("daylight", "day"), ("daylight", "night")}
_TIME_OF_DAY_TAGS = _POST_MERIDIEM_TAGS | {_MORNING_TAG, ("unit", "hour"), ("unit", "minute")}


def build_numeric_expressions(
    text: str, number_tokens: list[NumericExpression], terms: list[Term]
) -> list[NumericExpression]:
    """Merge `number_tokens`, given in text order, and resolve units, ranges, signs and clock times."""
    token_groups: list[list[NumericExpression]] = []
    for token in number_tokens:
        if token_groups and _is_continuation(text, token_groups[-1][-1], token):
            token_groups[-1].append(token)
        else:
            token_groups.append([token])
    numbers = [_merge_tokens(tokens) for tokens in token_groups]
    if terms:
        _attach_units(text, numbers, terms)
    if len(numbers) > 1:
        for first, second in pairwise(numbers):
            _add_spaced_decimal_value(text, first, second)
        for low, high in find_ranges(text, numbers):
            _expand_abbreviated_range(low, high)
    tags = {tag for term in terms for tag in term.tags}
    for number in numbers:
        start = number.span[0]
        if start and _MINUS_SIGN.match(text, start - 1):
            if ("unit", "degree") in number.unit_tags:
                number.possible_values = {-number.value}
            else:
                # Except before degrees, the sign is as often a dash.
                number.possible_values.add(-number.value)
        elif ("sign", "minus") in tags:
            number.possible_values.add(-number.value)
    if tags & _TIME_OF_DAY_TAGS:
        is_first_hour_morning = _MORNING_TAG in tags and not tags & _POST_MERIDIEM_TAGS
        _add_clock_values(text, numbers, is_first_hour_morning)
    return numbers


def find_ranges(
    text: str, numbers: list[NumericExpression]
) -> Iterator[tuple[NumericExpression, NumericExpression]]:
    """Yield the adjacent numbers that a dash, a slash or a short word joins."""
    for first, second in pairwise(numbers):
        if _RANGE_SEPARATOR.fullmatch(text, first.span[1], second.span[0]):
            yield first, second


def _is_scale_word(token: NumericExpression) -> bool:
    return token.is_word and not token.is_certain and (token.value == 100 or token.value >= 1000)


def _is_continuation(text: str, previous: NumericExpression, token: NumericExpression) -> bool:
    """Return whether `token` continues `previous`, as in "two hundred five" or "3 million 200 thousand"."""
    if previous.is_guess:
        return False
    if previous.is_ambiguous and token.is_ambiguous and 10 <= previous.value < 1000 <= token.value:
        return bool(_PLURAL_SEPARATOR.fullmatch(text, previous.span[1], token.span[0]))
    separator = _TOKEN_SEPARATOR.fullmatch(text, previous.span[1], token.span[0])
    if not separator and token.value == _HALF:
        separator = _HALF_SEPARATOR.fullmatch(text, previous.span[1], token.span[0])
    # A suffix on a scale word ends the expression: "2 миллиондан 3 миллионға" is a range.
    if not separator or (previous.has_suffix and _is_scale_word(previous)):
        return False
    if _is_scale_word(token) and token.value > 100:
        return not previous.is_word or previous.value < token.value
    is_numeral_word = token.is_word and not token.is_certain
    if is_numeral_word and token.value in (*_SMALL_MULTIPLIERS, 100) and previous.value < 10:
        return previous.is_word and previous.value > 0 and separator[0] != "-"
    if token.value == _HALF:
        return token.is_word and not separator[0].startswith("-")
    if previous.is_word and not previous.is_certain and previous.value >= 10:
        # An addend must fit in the trailing zeros of `previous`.
        addend_limit = 10 ** int(previous.value.normalize().as_tuple().exponent)
        return token.value < addend_limit and (token.is_word or previous.value >= 1000)
    return False


def _merge_tokens(tokens: list[NumericExpression]) -> NumericExpression:
    """Evaluate a multi-token number. A multiplier scales the smaller addends before it, or else the last."""
    if len(tokens) == 1:
        token = tokens[0]
        if token.value == _HALF and token.is_word:
            # As in "an hour and a half".
            token.possible_values.add(1 + _HALF)
        return token
    addends: list[Decimal] = []
    for index, token in enumerate(tokens):
        if index > 0 and token.value == _HALF and _is_scale_word(tokens[index - 1]):
            # As in "a million and a half".
            addends.append(_HALF * tokens[index - 1].value)
            continue
        multiplicand = Decimal(0)
        is_multiplier = _is_scale_word(token) or (token.value in _SMALL_MULTIPLIERS and sum(addends) < 10)
        while is_multiplier and addends and (addends[-1] < token.value or not multiplicand):
            multiplicand += addends.pop()
        addends.append(token.value * (multiplicand or 1))
    # "The second half" is not 2.5, but only its morphology would show that.
    is_splittable = len(addends) > 1 and (addends[0] >= 1000 or addends[-1] == _HALF)
    return NumericExpression(
        span=(tokens[0].span[0], tokens[-1].span[1]),
        value=sum(addends, Decimal(0)),
        is_certain=any(token.is_certain for token in tokens),
        is_ambiguous=tokens[-1].is_ambiguous and (tokens[0].is_ambiguous or tokens[-1].value == _HALF),
        is_guess=tokens[-1].is_guess and not tokens[0].is_certain,
        # If the last word is no numeral after all, the others give the value.
        possible_values=set(_merge_tokens(tokens[:-1]).possible_values if tokens[-1].is_guess else ()),
        components=frozenset(addends if is_splittable else ()),
        scale=tokens[-1].value if _is_scale_word(tokens[-1]) else None,
    )


def _attach_units(text: str, numbers: list[NumericExpression], terms: list[Term]) -> None:
    """Attach to each number the currency symbol before it, or else the quantified term after it."""
    units_by_start = {
        term.span[0]: term for term in terms for category, _ in term.tags if category in QUANTIFIED_CATEGORIES
    }
    for number in numbers:
        start, end = number.span
        if text[start - 1 : start] in CURRENCY_SYMBOLS:
            unit_start = start - 1
        else:
            separator = _UNIT_SEPARATOR.match(text, end)
            unit_start = separator.end() if separator else end
        # A compound such as "полгода" is its own unit.
        if unit := units_by_start.get(start) or units_by_start.get(unit_start):
            number.unit_tags = unit.tags
            number.unit_span = unit.span


def _add_spaced_decimal_value(text: str, first: NumericExpression, second: NumericExpression) -> None:
    """Let both numbers of "372, 2 million" match 372.2 million."""
    match = _SPACED_DECIMAL.match(text, first.span[0])
    if match and match.start(2) == second.span[0]:
        value = Decimal(f"{match[1]}.{match[2]}") * (second.scale or 1)
        first.possible_values.add(value)
        second.possible_values.add(value)


def _expand_abbreviated_range(low: NumericExpression, high: NumericExpression) -> None:
    """Expand a range that states its scale or century only once: "2-3 million", "1941-45", "1999/00"."""
    if high.scale and not low.scale:
        low.possible_values |= {value * high.scale for value in low.possible_values}
    elif 1000 <= low.value < 2100 and high.span[1] - high.span[0] <= 2:
        year_count = (high.value - low.value % 100 + 100) % 100
        high.possible_values.add(low.value + year_count)


def _add_clock_values(text: str, numbers: list[NumericExpression], is_first_hour_morning: bool) -> None:
    """Add the 24-hour value of each number that may be an hour on the 12-hour clock."""
    hours = [
        (hour, next_number)
        for hour, next_number in zip_longest(numbers, numbers[1:])
        if 1 <= hour.value <= 12 and (not hour.unit_tags or ("unit", "hour") in hour.unit_tags)
    ]
    for index, (hour, next_number) in enumerate(hours):
        # With an ordinal hour, "30 minutes of the 8th hour" and "half of the 8th" both mean 7:30.
        has_minutes = next_number and (
            next_number.value == _HALF or ("unit", "minute") in next_number.unit_tags
        )
        if has_minutes and HYPHENATED_SUFFIX.fullmatch(text, hour.span[1], next_number.span[0]):
            hour.possible_values.add(hour.value - 1)
            minutes = 60 * next_number.value if next_number.value == _HALF else next_number.value
            next_number.possible_values.add(minutes)
        elif (
            has_minutes
            and not hour.unit_tags
            and _SINGLE_WORD.fullmatch(text, hour.span[1], next_number.span[0])
        ):
            hour.possible_values.add(hour.value - 1)
            next_number.possible_values.add(60 - next_number.value)
        if index > 0 or not is_first_hour_morning:
            hour.possible_values |= {value + 12 for value in hour.possible_values}
