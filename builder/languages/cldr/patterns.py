"""From the word forms that CLDR lists to the patterns of a profile."""

import re
from collections.abc import Iterable

# A shorter word followed by letters is usually another word, as "maison" is.
_MIN_INFLECTED_LENGTH = 4
# A word this long may change its last letter when it is inflected.
_MIN_TRUNCATED_LENGTH = 6


def normalize_form(form: str) -> str:
    """Return `form` as patterns match it: in lowercase, with ё as е and İ as i, without a final period."""
    return " ".join(form.replace("İ", "i").lower().replace("ё", "е").split()).removesuffix(".")


def escape_form(form: str) -> str:
    """Escape `form` but not its spaces, which a pattern uses for any separator of two words."""
    return " ".join(map(re.escape, re.split(r"\.? |-", form)))


def build_stem_patterns(forms: Iterable[str]) -> list[str]:
    """Return a pattern for each form, and for the stem of each long form when a letter follows it."""
    patterns = set()
    for form in forms:
        patterns.add(escape_form(form))
        if len(form) >= _MIN_TRUNCATED_LENGTH:
            patterns.add(escape_form(form[:-1]) + "(?=.)")
    return sorted(patterns, key=lambda pattern: (-len(pattern.removesuffix("(?=.)")), pattern))


def build_inflected_pattern(form: str) -> str:
    """Return a pattern for `form` with any ending. A short word and a phrase take none."""
    if len(form) < _MIN_INFLECTED_LENGTH or re.search("[ -]", form):
        return escape_form(form)
    return f"(?:{'|'.join(build_stem_patterns([form]))}).*"
