"""Remove what editors, OCR and translation tools leave in users' texts, for `align` and `filter` alike."""

import re

from builder.languages import Profile
from builder.text.characters import HomoglyphNormalizer
from builder.text.hyphenation import remove_inline_hyphens, remove_optional_hyphens
from builder.text.normalization import normalize_text
from builder.text.word_list import LETTER, load_word_list

# How hunalign marks the sentences that it joined.
_JOIN_MARK = re.compile(r"(?<!~)~~~(?!~)")
# OmegaT's shortcuts for formatting, such as <f0>, </t12> and <br1/>. <h1> to <h6> are HTML.
_OMEGAT_TAG = re.compile(r"</?(?!h[1-6]>)[a-z]{1,2}\d{1,3}>")
_OMEGAT_EMPTY_TAG = re.compile(r"(?:<[a-z]{1,2}\d{1,3}/>)+")
_WORD_END = rf"(?:(?<={LETTER}{{3}})|(?<=[.,;:!?…»”\"%]))"
_RAISED_DIGIT = "[⁰¹²³⁴-⁹]"
# "[1]", "[2, 3]" or "[4][5]", unless it is an index such as "a[1]" or a list number.
_BRACKETED_MARK = (
    rf"(?:{_WORD_END}|(?<=\d{{4}})|(?<=\))|(?<=\S) )(?:\[\^?\d{{1,3}}(?:[,;–-] ?\d{{1,3}}){{0,9}}\])+"
)
# "[a]", "[*]" or "[прим. 1]", directly after a word.
_LABELLED_MARK = rf"{_WORD_END}\[(?:[a-z]|\*+|{LETTER}{{1,5}}\.? \d{{1,3}})\]"
# A raised number is an exponent after a number or a symbol, and ² or ³ also after what may be a unit.
_NO_UNIT = rf"(?<={LETTER}{{5}})|(?<=[,;:!?…»”])|(?<={LETTER}{{3}}\.)|(?<=[\d)»]\.)"
_RAISED_NUMBERS = rf"{_RAISED_DIGIT}{{1,3}}+(?:,{_RAISED_DIGIT}{{1,3}}+)*"
_RAISED_MARK = rf"(?:{_WORD_END}(?![²³](?!{_RAISED_DIGIT}))|{_NO_UNIT}){_RAISED_NUMBERS}"
_MAX_UNIT_LENGTH = 20
_NUMBER_AND_UNIT = re.compile(rf"\d ?{LETTER}+$")
# A raised number that lost its formatting, between two sentences. A shorter word may be an abbreviation.
_FLATTENED_MARK = rf"(?:(?<={LETTER}{{5}}\.)|(?<=[»”]\.))\d{{1,2}}(?=$| (?P<next_letter>{LETTER}))"
_FOOTNOTE_MARK = re.compile(rf"(?:{_BRACKETED_MARK}|{_LABELLED_MARK}|{_RAISED_MARK}|{_FLATTENED_MARK})(?!\w)")
_ASTERISK_MARK = re.compile(rf"{_WORD_END}\*{{1,3}}(?=$|[\s.,;:!?»])")
_MAY_HAVE_MARK = re.compile(rf"[~<*[]|{_RAISED_DIGIT}|\.\d")


class TextRepairer:
    def __init__(self, profile: Profile) -> None:
        self._language_code = profile.code
        self._homoglyphs = HomoglyphNormalizer(profile.alphabet, profile.prose.lookalikes)

    def repair_text(self, text: str) -> str:
        """Apply `normalize_text`, remove tool marks and footnote marks, and repair broken words."""
        text = normalize_text(remove_optional_hyphens(text))
        if _MAY_HAVE_MARK.search(text):
            text = _OMEGAT_EMPTY_TAG.sub(_replace_empty_tag, _OMEGAT_TAG.sub("", text))
            text = " ".join(remove_footnote_marks(_JOIN_MARK.sub(" ", text)).split())
        text = self._homoglyphs.normalize_words(text)
        return remove_inline_hyphens(text, load_word_list(self._language_code))


def remove_footnote_marks(text: str) -> str:
    if not _MAY_HAVE_MARK.search(text):
        return text
    text = _FOOTNOTE_MARK.sub(_replace_footnote_mark, text)
    # Any other asterisk shows that they are emphasis, a formula or censorship.
    unmarked_text = _ASTERISK_MARK.sub("", text)
    return text if "*" in unmarked_text else unmarked_text


def _replace_footnote_mark(match: re.Match[str]) -> str:
    preceding_text = match.string[max(match.start() - _MAX_UNIT_LENGTH, 0) : match.start()]
    is_exponent = match[0] in ("²", "³") and _NUMBER_AND_UNIT.search(preceding_text)
    return match[0] if is_exponent or (match["next_letter"] or "").islower() else ""


def _replace_empty_tag(match: re.Match[str]) -> str:
    """An empty tag between two words stands for a tab or a line break."""
    next_character = match.string[match.end() : match.end() + 1]
    previous_character = match.string[max(match.start() - 1, 0) : match.start()]
    return " " if next_character.isalnum() and previous_character not in "(«“[" else ""
