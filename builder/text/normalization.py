"""Normalisation of the text of users' files: encoding repair, invisible characters, spaces and NFC."""

import re
import unicodedata

import ftfy

# Quotes, character widths and ligatures stay as the translator wrote them.
_FTFY_CONFIG = ftfy.TextFixerConfig(
    unescape_html=True,
    uncurl_quotes=False,
    fix_character_width=False,
    fix_latin_ligatures=False,
    explain=False,
)
_INVISIBLE = re.compile(
    # Control codes other than white space, soft hyphens, zero-width spaces, and what XML cannot hold.
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff\ufffe\uffff]"
    # Joiners and direction marks are spelling in some scripts, but not in Latin or Cyrillic.
    "|(?<![^\x00-\u052f\u2000-\u206f])[\u200c-\u200f\u202a-\u202e\u2066-\u2069]"
)
# ftfy would read the line break U+0085 as a Windows-1252 ellipsis.
_NEXT_LINE = re.compile("(?<![\x80-\xff])\x85")


def normalize_text(text: str) -> str:
    """Repair mojibake and HTML entities, remove invisible characters, collapse spaces and apply NFC."""
    text = text.strip()
    if _may_need_repair(text):
        text = ftfy.fix_text(_NEXT_LINE.sub(" ", text), _FTFY_CONFIG)
    if not text.isprintable() or "  " in text:
        text = " ".join(_INVISIBLE.sub("", text).split())
    return unicodedata.normalize("NFC", text.strip())


def _may_need_repair(text: str) -> bool:
    """A cheap test that lets most text skip ftfy."""
    if "&" in text:
        return True
    if text.isascii():
        return False
    return not text.isprintable() or ftfy.badness.is_bad(text)
