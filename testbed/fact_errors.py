"""Synthetic errors in the numbers, months and units of the Russian side of a translation."""

import re
from collections.abc import Sequence

from builder.text.tokenization import Pair


def _build_rotation(words: str) -> dict[str, str]:
    """Map each of the space-separated `words` to the next, and the last to the first."""
    sequence = words.split()
    return dict(zip(sequence, sequence[1:] + sequence[:1], strict=True))


_DIGITS = _build_rotation("0 1 2 3 4 5 6 7 8 9")
_NUMERALS = _build_rotation("один два три четыре пять шесть семь восемь девять десять")
_MONTHS = _build_rotation("января февраля марта апреля мая июня июля августа сентября октября ноября декабря")
_MONTHS |= _build_rotation(
    "январе феврале марте апреле мае июне июле августе сентябре октябре ноябре декабре"
)
_UNITS = _build_rotation("км метров тонн кг га процентов дней часов минут месяцев")
# By the type of edit: the pattern for the text to replace, and the replacements.
_EDITS = {
    "digit": (re.compile(r"\d(?!\d)"), _DIGITS),
    "numeral word": (re.compile(rf"\b(?:{'|'.join(_NUMERALS)})\b"), _NUMERALS),
    "month": (re.compile(rf"\b(?:{'|'.join(_MONTHS)})\b"), _MONTHS),
    "unit": (re.compile(rf"(?<=\d )(?:{'|'.join(_UNITS)})\b"), _UNITS),
}


def generate_fact_errors(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    """Replace the first digit, numeral, month or unit of each Russian side. Group by type of edit."""
    edited_pairs: dict[str, list[Pair]] = {edit: [] for edit in _EDITS}
    for source, russian in pairs:
        for edit, (pattern, replacements) in _EDITS.items():
            if match := pattern.search(russian):
                edited_russian = russian[: match.start()] + replacements[match[0]] + russian[match.end() :]
                edited_pairs[edit].append((source, edited_russian))
    return edited_pairs
