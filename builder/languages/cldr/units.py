"""The names of the units of length, area and mass, which translators convert."""

import re
from typing import Literal

from babel import Locale
from babel.units import format_unit

from builder.languages.cldr.patterns import build_inflected_pattern, normalize_form

# By the keys of a profile's `units`.
_CLDR_UNITS = {
    "km": "length-kilometer",
    "m": "length-meter",
    "cm": "length-centimeter",
    "mm": "length-millimeter",
    "inch": "length-inch",
    "foot": "length-foot",
    "mile": "length-mile",
    "km2": "area-square-kilometer",
    "m2": "area-square-meter",
    "ha": "area-hectare",
    "kg": "mass-kilogram",
}
# Their symbols are words of many languages, such as "in", "mi" and "ha".
_UNITS_WITHOUT_SYMBOL = {"inch", "foot", "mile", "ha"}
# These select a name's plural forms.
_AMOUNTS = (1, 2, 5)
_NAME_AFTER_AMOUNT = re.compile(r"\d ?(\D+)")


def build_unit_patterns(locale: Locale) -> dict[str, str]:
    """Return the `units` table. A unit has no entry if the locale has only its international symbol."""
    patterns = {}
    for key, unit in _CLDR_UNITS.items():
        names = _collect_names(locale, unit, "long") - _collect_names(Locale("root"), unit, "long")
        if not names:
            continue
        if key not in _UNITS_WITHOUT_SYMBOL:
            names |= _collect_names(locale, unit, "short")
        patterns[key] = "|".join(map(build_inflected_pattern, sorted(names)))
    return patterns


def _collect_names(locale: Locale, unit: str, length: Literal["long", "short"]) -> set[str]:
    texts = [normalize_form(format_unit(amount, unit, length, locale=locale)) for amount in _AMOUNTS]
    return {match[1] for match in map(_NAME_AFTER_AMOUNT.fullmatch, texts) if match}
