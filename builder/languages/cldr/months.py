"""The month names of a language."""

import re

from babel import Locale

from builder.languages.cldr.patterns import build_inflected_pattern, escape_form, normalize_form

_MONTH_NUMBERS = range(1, 13)
# The root locale's name for a month that has no translation.
_UNTRANSLATED_MONTH = re.compile(r"m\d\d|month \d+")


def list_month_names(locale: Locale, context: str) -> list[str]:
    """`context` is "format" for the names that follow a day, or "stand-alone"."""
    names = [locale.months[context]["wide"][month] for month in _MONTH_NUMBERS]
    return [] if _UNTRANSLATED_MONTH.fullmatch(names[0].lower()) else names


def build_month_patterns(locale: Locale) -> dict[str, str]:
    """Return the set `month` of `contrasts`: each month's names with any ending."""
    names_by_month = {month: _collect_month_names(locale, month) for month in _MONTH_NUMBERS}
    if not all(names_by_month.values()):
        return {}
    all_names = set().union(*names_by_month.values())
    return {
        str(month): "|".join(_build_name_pattern(name, all_names - names) for name in sorted(names))
        for month, names in names_by_month.items()
    }


def _collect_month_names(locale: Locale, month: int) -> set[str]:
    """Return the full names, and a name with a number, such as "5月"."""
    names = {normalize_form(locale.months[context]["wide"][month]) for context in ("format", "stand-alone")}
    short_name = normalize_form(locale.months["format"]["abbreviated"][month])
    if str(month) in short_name and not short_name.isdecimal():
        names.add(short_name)
    return {name for name in names if not (_UNTRANSLATED_MONTH.fullmatch(name) or name.isdecimal())}


def _build_name_pattern(name: str, other_names: set[str]) -> str:
    if name[0].isdecimal():
        # The optional space makes it a phrase, which can span a number and a word.
        return re.sub(r"^(\d+) ?", r"\1 ?", escape_form(name)) + ("" if name[-1] == "月" else r"[^\W\d]*")
    # Czech "červen" is June, and "červenec" is July.
    similar_names = sorted(other for other in other_names if other.startswith(name) and " " not in other)
    exclusions = "".join(
        f"(?!{re.escape(other[: len(name) + 1])})" for other in similar_names if other != name
    )
    return exclusions + build_inflected_pattern(name)
