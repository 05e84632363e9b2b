"""Number formats for templates."""

import re

from builder.languages.prose import ProseRules

# Group 1 is the integer part, and group 2 is the fractional part.
_NUMBER = re.compile(r"(\d+)(?:[.,](\d+))?")
_GROUPING_SPACE = re.compile(r"(?<=\d)(?:\s|&nbsp;)(?=\d{3})")
_GROUPING_COMMA = re.compile(r",(?=\d{3}(?!\d))")
_AMOUNT = re.compile(r"[−+-]?\d[\d .,]*")
_RANGE_SEPARATORS = {"-": "—", "–": "—", "—": "—", "to": "—", "to(-)": "—", "x": " × ", "by": " × "}
_ROMAN_VALUES = {"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40}
_ROMAN_VALUES |= {"X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}


def format_number(text: str, decimal_mark: str) -> str:
    """Rewrite every number in `text` with spaces as thousands separators and with `decimal_mark`."""

    def format_match(number: re.Match[str]) -> str:
        fraction = decimal_mark + number[2] if number[2] else ""
        return _group_digits(number[1]) + fraction

    return _NUMBER.sub(format_match, _GROUPING_SPACE.sub("", text))


def format_measure(rules: ProseRules, first: str, second: str = "", third: str = "", fourth: str = "") -> str:
    """Format the positional arguments of {{convert}}: an amount (5|km) or a range (5|to|8|km).

    Return "" if the unit has no label, an amount is not numeric, or there are two units (5|ft|6|in).
    """
    if second in _RANGE_SEPARATORS:
        amounts = [first, third]
        unit = fourth
    elif fourth and _AMOUNT.fullmatch(third):
        return ""
    else:
        amounts = [first]
        unit = second
    if unit not in rules.unit_labels or not all(map(_AMOUNT.fullmatch, amounts)):
        return ""
    separator = _RANGE_SEPARATORS.get(second, "")
    quantity = separator.join(_format_amount(amount, rules.decimal_mark) for amount in amounts)
    return f"{quantity} {_select_unit_label(rules, unit, quantity)}"


def format_roman(text: str) -> str:
    """Return the Roman numeral for `text`, or "" if it is not an integer in [1, 9999]."""
    remainder = parse_small_integer(text) or 0
    numeral = ""
    for symbol, value in _ROMAN_VALUES.items():
        symbol_count, remainder = divmod(remainder, value)
        numeral += symbol * symbol_count
    return numeral


def parse_small_integer(text: str) -> int | None:
    """Return the value of a string of one to four digits, or None for any other `text`."""
    return int(text) if text.isdecimal() and len(text) <= 4 else None


def _format_amount(amount: str, decimal_mark: str) -> str:
    """Format an amount that is written in English notation, such as "-12,500.5"."""
    ungrouped = _GROUPING_COMMA.sub("", amount)
    return format_number(ungrouped, decimal_mark).replace("-", "−")


def _select_unit_label(rules: ProseRules, unit: str, quantity: str) -> str:
    """Return the first plural form whose `plural_forms` pattern matches `quantity`, or else the last form."""
    *labels, default_label = rules.unit_labels[unit].split("|")
    for label, pattern in zip(labels, rules.plural_forms, strict=False):
        if re.search(pattern, quantity):
            return label
    return default_label


def _group_digits(digits: str) -> str:
    """Separate thousands with spaces. As in Russian typography, a four-digit number is not grouped."""
    if len(digits) <= 4:
        return digits
    groups = [digits[max(end - 3, 0) : end] for end in range(len(digits), 0, -3)]
    return " ".join(reversed(groups))
