"""Negation mismatches whose remaining negation was written by a human translator."""

import re
from collections.abc import Iterable

from builder.text.tokenization import Pair

# Excludes the idioms "not only", "no less than" and "more than once", which negate nothing.
_RUSSIAN_NEGATION = re.compile(r"\bне (?!только|просто|менее|более|раз\b)")
_BASHKIR_NEGATION = re.compile(r"(?<!ғына)(?<!генә) түгел\b|(?<=\w\w)м[аә](?=ған|гән|й\b|ясаҡ|йәсәк)")


def build_negation_contrasts(pairs: Iterable[Pair]) -> dict[str, list[tuple[Pair, Pair]]]:
    """Return (translation, copy with one side's negation deleted), keyed by the unedited language.

    A pair is selected by the side that is edited, and by nothing else. The other side therefore has whatever
    negation the translator chose, whether or not its profile lists that form.
    """
    bashkir_contrasts = []
    russian_contrasts = []
    for bashkir, russian in pairs:
        affirmative_russian, deletion_count = _RUSSIAN_NEGATION.subn("", russian)
        if deletion_count == 1:
            bashkir_contrasts.append(((bashkir, russian), (bashkir, affirmative_russian)))
        affirmative_bashkir, deletion_count = _BASHKIR_NEGATION.subn("", bashkir)
        if deletion_count == 1:
            russian_contrasts.append(((bashkir, russian), (affirmative_bashkir, russian)))
    return {"Bashkir": bashkir_contrasts, "Russian": russian_contrasts}
