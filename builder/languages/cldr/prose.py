"""The default [prose] table of a language: its base, its date format and the periods that end no sentence."""

import re

from babel import Locale
from babel.numbers import get_decimal_symbol
from langcodes import Language
from msgspec.structs import replace

from builder.languages.cldr.months import list_month_names
from builder.languages.prose import ProseRules, load_base_rules

_INTERNATIONAL_ABBREVIATIONS = ["ca", "prof", "st"]
_QUOTED_ABBREVIATION = re.compile(r"'(\w+)(?:'\.|\.')")
_DAY_WITH_PERIOD = re.compile(r"d\.(?: |$)")


def build_prose_rules(language: Language, locale: Locale | None) -> ProseRules:
    """`language` must have its likely script and territory."""
    is_cyrillic = language.script == "Cyrl"
    rules = ProseRules(
        # The wikis of Russia's languages copy the Russian templates.
        inherits="russian" if is_cyrillic and language.territory == "RU" else "common",
        lookalikes=load_base_rules("russian").lookalikes if is_cyrillic else {},
        leading_abbreviations=_INTERNATIONAL_ABBREVIATIONS,
        # Where it is unknown, two joined sentences do less harm than two halves.
        ordinal_period=language.script == "Latn",
    )
    if locale is None:
        return rules
    date_pattern = locale.date_formats["long"].pattern
    # Date templates are rendered in this order only.
    is_day_month_year = date_pattern.startswith("d MMMM y")
    return replace(
        rules,
        months=list_month_names(locale, "format") if is_day_month_year else [],
        months_alone=list_month_names(locale, "stand-alone") if is_day_month_year else [],
        decimal_mark=get_decimal_symbol(locale),
        leading_abbreviations=rules.leading_abbreviations + _collect_abbreviations(locale, date_pattern),
        ordinal_period=bool(_DAY_WITH_PERIOD.search(date_pattern)),
    )


def _collect_abbreviations(locale: Locale, date_pattern: str) -> list[str]:
    """Return the abbreviated word for "year", and the first part of an era such as "v. Chr."."""
    abbreviations = _QUOTED_ABBREVIATION.findall(date_pattern)
    for era in locale.eras["abbreviated"].values():
        abbreviations += re.findall(r"(\w+)\.\s", era)
    return sorted(set(abbreviations))
