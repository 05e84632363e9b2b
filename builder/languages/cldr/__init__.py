"""The default tables of a profile, from Unicode CLDR as Babel and unicode-rbnf distribute it.

Import this package lazily: a pair of bundled profiles needs neither library.
"""

from babel import Locale, localedata
from langcodes import Language

from builder.languages.cldr.months import build_month_patterns
from builder.languages.cldr.numerals import build_numeral_patterns, collect_numerals, collect_scale_words
from builder.languages.cldr.prose import build_prose_rules
from builder.languages.cldr.units import build_unit_patterns
from builder.languages.prose import ProseRules
from builder.languages.vocabulary import Vocabulary


def load_default_tables(language: Language) -> tuple[ProseRules, Vocabulary]:
    """Return the [prose] table, not yet merged with its base, and the [vocabulary] table."""
    likely = language.maximize()
    locale = _find_locale(likely)
    forms_by_value = collect_numerals(likely, locale)
    if likely.script == "Cyrl":
        # These languages borrow the words from a million up, of which a locale may list only the short forms.
        for value, forms in collect_scale_words(Locale("ru")).items():
            if value >= 1_000_000:
                forms_by_value.setdefault(value, set()).update(forms)
    numerals = build_numeral_patterns(forms_by_value)
    months = build_month_patterns(locale) if locale else {}
    # A month's name may be an ordinary word, the word for 1 an article, and one character part of any word.
    characters = sorted(
        form for value in range(10) for form in forms_by_value.get(value, ()) if len(form) == 1
    )
    ambiguous_patterns = [*months.values(), numerals.get("1", ""), *characters]
    vocabulary = Vocabulary(
        numerals=numerals,
        guess_numerals=True,
        contrasts={"month": months} if months else {},
        units=build_unit_patterns(locale) if locale else {},
        ambiguous="|".join(filter(None, ambiguous_patterns)),
    )
    return build_prose_rules(likely, locale), vocabulary


def _find_locale(language: Language) -> Locale | None:
    """Return the locale of the language itself. `Locale.parse` would fall back to a related one."""
    for identifier in (f"{language.language}_{language.script}", str(language.language)):
        if localedata.exists(identifier):
            return Locale.parse(identifier)
    return None
