"""py3langid's naive Bayes model, and its codes for the profiles' languages."""

from functools import cache
from typing import Any

from builder.languages.codes import parse_language
from builder.support.errors import BuilderError

# The languages that py3langid lists under another code.
_MODEL_CODES = {"fil": "tl", "gn": "gug", "ki": "kik", "nb": "no"}
# The class of text that is in no language, such as a table of figures.
_NO_LANGUAGE = "zxx"
# CLDR's distance between languages whose readers understand each other, such as Croatian and Bosnian.
_MAX_VARIETY_DISTANCE = 20


@cache
def load_langid_model(*codes: str) -> Any:
    """Load the model, restricted to `codes` if there are any. The first code is the expected language."""
    from py3langid import langid  # type: ignore[import-untyped]

    model = langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE)
    if unknown_codes := set(codes) - set(model.nb_classes):
        raise BuilderError(
            f"py3langid does not support the language code {min(unknown_codes)!r}. "
            f"Correct vocabulary.kindred in the profile of {codes[0]}."
        )
    if codes:
        model.set_languages(list(codes))
    return model


def get_model_code(code: str) -> str:
    """Return the code that py3langid would use for a profile's language, whether or not it supports it."""
    language = parse_language(code)
    subtag = str(language.language) if language else code
    return _MODEL_CODES.get(subtag, subtag)


@cache
def is_supported_language(code: str) -> bool:
    return get_model_code(code) in load_langid_model().nb_classes


@cache
def list_distinct_languages(code: str, opposite_code: str) -> list[str]:
    """Return the model's codes except `code` and its close varieties. `opposite_code` is always distinct."""
    from langcodes import tag_distance

    def is_variety(other_code: str) -> bool:
        directions = ((code, other_code), (other_code, code))
        return any(tag_distance(*tags, ignore_script=True) <= _MAX_VARIETY_DISTANCE for tags in directions)

    return [
        other_code
        for other_code in load_langid_model().labels
        if other_code not in (code, _NO_LANGUAGE)
        and (other_code == opposite_code or not is_variety(other_code))
    ]
