"""The numeral words of a language, from CLDR's spell-out rules and compact number formats."""

import re
from collections import defaultdict
from contextlib import suppress

from babel import Locale
from langcodes import Language
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from builder.languages.cldr.patterns import build_stem_patterns, normalize_form

FormsByValue = dict[int, set[str]]

# The values that some language writes as one word.
_SPELLED_VALUES = (*range(100), *range(100, 1000, 100), *range(1000, 11_000, 1000))
_SCALES = tuple(10**exponent for exponent in range(2, 13))
# These select a scale word's plural forms.
_MULTIPLIERS = (2, 5)
# A shorter abbreviation, such as "K" or "t.", is more often a unit or an initial.
_MIN_ABBREVIATION_LENGTH = 3
_ONE_WORD = re.compile(r"[^\s\d.,'’=>-]+")
# A scale word that precedes its number, as in Swahili, is omitted: the number parser could not apply it.
_COMPACT_FORMAT = re.compile(r"(0+)([^0]+)")


def collect_numerals(language: Language, locale: Locale | None) -> FormsByValue:
    """Return the one-word cardinals, ordinals and scale words. Each form has one value."""
    forms_by_value = collect_scale_words(locale) if locale else {}
    if engine := _load_engine(language):
        for value, forms in _spell_numerals(engine).items():
            forms_by_value.setdefault(value, set()).update(forms)
    return forms_by_value


def collect_scale_words(locale: Locale) -> FormsByValue:
    """Read the words for "thousand", "million" and so on from formats such as "00 million"."""
    forms_by_value: FormsByValue = defaultdict(set)
    for formats_by_plural_form in locale.compact_decimal_formats.values():
        for formats in formats_by_plural_form.values():
            for magnitude, number_format in formats.items():
                match = _COMPACT_FORMAT.fullmatch(number_format.pattern.replace("'", ""))
                if not match:
                    continue
                zeros, suffix = match.groups()
                form = normalize_form(suffix)
                is_abbreviation = form.isascii() or "." in suffix or form != form.upper()
                if _ONE_WORD.fullmatch(form) and (
                    len(form) >= _MIN_ABBREVIATION_LENGTH or not is_abbreviation
                ):
                    forms_by_value[int(magnitude) // 10 ** (len(zeros) - 1)].add(form)
    return dict(forms_by_value)


def build_numeral_patterns(forms_by_value: FormsByValue) -> dict[str, str]:
    """Return the `numerals` table. A form that is listed under several values keeps the smallest."""
    patterns = {}
    seen_forms: set[str] = set()
    for value, forms in sorted(forms_by_value.items()):
        if new_forms := forms - seen_forms:
            patterns[str(value)] = "|".join(build_stem_patterns(new_forms))
        seen_forms |= forms
    return patterns


def _load_engine(language: Language) -> RbnfEngine | None:
    supported = RbnfEngine.get_supported_languages()
    for identifier in (f"{language.language}_{language.script}", str(language.language)):
        if identifier in supported:
            return RbnfEngine.for_language(identifier)
    return None


def _spell_numerals(engine: RbnfEngine) -> FormsByValue:
    forms_by_value: FormsByValue = defaultdict(set)
    for value in _SPELLED_VALUES:
        spellings = _spell(engine, value, FormatPurpose.CARDINAL) | _spell(
            engine, value, FormatPurpose.ORDINAL
        )
        forms_by_value[value].update(filter(_ONE_WORD.fullmatch, spellings))
    for scale in _SCALES:
        # What follows the multiplier: one word in "two million", but not in "two hundred thousand".
        remainders = [
            {
                spelling.removeprefix(multiplier_form)
                for spelling in _spell(engine, multiplier * scale, FormatPurpose.CARDINAL)
                for multiplier_form in forms_by_value[multiplier]
                if spelling.startswith(multiplier_form)
            }
            for multiplier in _MULTIPLIERS
        ]
        separate_words = {form for form in set().union(*remainders) if form.startswith(" ")}
        # Without a space, only what every multiplier leaves is a word.
        forms = map(str.strip, separate_words | set.intersection(*remainders))
        forms_by_value[scale].update(filter(_ONE_WORD.fullmatch, forms))
    return forms_by_value


def _spell(engine: RbnfEngine, value: int, purpose: FormatPurpose) -> set[str]:
    """Return the spellings of `value` in every case and gender. Some languages have no rules for ordinals."""
    with suppress(ValueError, RbnfError):
        return set(map(normalize_form, engine.format_number(value, purpose).text_by_ruleset.values()))
    return set()
