"""Language codes: their validation, their BCP 47 tags and their English names."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langcodes import Language

LANGUAGE_CODE = re.compile(r"^[a-z][a-z0-9_-]*$")
# The Wikipedia codes that langcodes rejects or gives to another language: the closest tag, and the name.
_WIKI_LANGUAGES = {
    "als": ("gsw", "Alemannic"),
    "bat-smg": ("sgs", "Samogitian"),
    "bh": ("bho", "Bhojpuri"),
    "cbk-zam": ("cbk", "Chavacano"),
    "eml": ("egl", "Emilian-Romagnol"),
    "fiu-vro": ("vro", "Võro"),
    "isv": ("isv", "Interslavic"),
    "map-bms": ("jv", "Banyumasan"),
    "nrm": ("nrf", "Norman"),
    "roa-rup": ("rup", "Aromanian"),
    "roa-tara": ("nap", "Tarantino"),
    "sh": ("sr-Latn", "Serbo-Croatian"),
    "simple": ("en", "Simple English"),
    "tok": ("tok", "Toki Pona"),
    "zh-classical": ("lzh", "Classical Chinese"),
}
# The Wikipedia codes with a hyphen that are valid tags as they are.
_HYPHENATED_TAGS = ("be-tarask", "nds-nl", "zh-min-nan", "zh-yue")


def parse_language(code: str) -> "Language | None":
    """Return the language of an ISO 639 code, a Wikipedia code or a tag such as pt_br. None if invalid."""
    import langcodes

    if code in _WIKI_LANGUAGES:
        return langcodes.Language.get(_WIKI_LANGUAGES[code][0])
    if not LANGUAGE_CODE.fullmatch(code) or not langcodes.tag_is_valid(code):
        return None
    language = langcodes.Language.get(code)
    # "und" has no language subtag, and "x-mine" only a private one.
    return language if language.language and language.language.isalpha() else None


def get_language_name(code: str) -> str:
    """Return the English name, or `code` itself if it is invalid or reserved for private use."""
    if code in _WIKI_LANGUAGES:
        return _WIKI_LANGUAGES[code][1]
    language = parse_language(code)
    name = language.display_name() if language else code
    return code if name.startswith("Unknown language") else name


def split_code_pair(text: str) -> list[str]:
    """Split "kk-ru" or "zh-yue-en" into two codes. Text that is no such pair is split at every hyphen."""
    code = "|".join([*_WIKI_LANGUAGES, *_HYPHENATED_TAGS, "[^-]+"])
    match = re.fullmatch(f"({code})-({code})", text)
    return list(match.groups()) if match else text.split("-")


def parse_code_pair(text: str) -> tuple[str, str] | None:
    """Return the codes of a pair such as "kk-ru", or None unless it has two different valid codes."""
    match split_code_pair(text):
        case [source, target] if source != target and parse_language(source) and parse_language(target):
            return source, target
    return None
