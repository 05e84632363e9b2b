"""Keys under which two spellings of one sentence compare equal."""

import re
import unicodedata

from builder.text.tokenization import fold_case

# Unlike WORD, this omits combining marks. Releases store digests of the keys, so it must never change.
_ALPHANUMERIC_RUN = re.compile(r"[^\W_]+")
_DIGIT = re.compile(r"\d")
# NFKC would turn 10² into 102, so an exponent is marked first.
_EXPONENT = re.compile(r"(?<=\d)(?=[⁺⁻⁰¹²³⁴-⁹])")
# NFKC would turn 1½ into 11/2.
_MIXED_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
# Unlike a dash, U+2212 is a sign even before a space.
_SPACED_MINUS = re.compile(r"−\s+")
_DIGIT_GROUP_SPACE = re.compile(r"(?<=\d)\s(?=\d{3}(?!\d))")
_SPACED_OPERATOR = re.compile(r"(?<=\d)\s*([-/:+×^])\s*(?=\d)")
_SYMBOL = r"[%‰°$¢£¥₠-⃀+±×÷<>=≈≠≤≥]"
_NUMERIC_TOKEN = re.compile(rf"(?:(?<![\w.,!?)-])[-.])?\d+(?:[-./:^]+\d+)*|{_SYMBOL}")
_NUMERIC_PUNCTUATION = str.maketrans(dict.fromkeys("‐‑‒–—−", "-") | {",": ".", "⁄": "/"})
_STRESS_ACCENTS = re.compile("[\u0300\u0301]")
# Each class holds case-folded letters that look alike in lower or in upper case, as h, һ and Н do.
# Releases store digests of the resulting keys, so a class must never change.
_HOMOGLYPH_CLASSES = "аaα вbβ сc еeëε һhнη кkκ мmμ оoο рpρ тtτ хxχ уyүυ іiι јj ѕs әəǝ өɵθѳ ҡқ ңӊ ҫç ӑă ӗĕ ӳÿ"
_HOMOGLYPHS = {ord(letter): letters[0] for letters in _HOMOGLYPH_CLASSES.split() for letter in letters}


def compute_word_key(text: str) -> str:
    """Return the case-folded letters and digits of `text`, with ё as е.

    The keys of a text's parts concatenate to the key of the text.
    """
    folded = fold_case(unicodedata.normalize("NFKC", text).casefold())
    return "".join(_ALPHANUMERIC_RUN.findall(folded))


def compute_duplicate_key(text: str) -> str:
    """Return the deduplication key of `text`.

    Case, spacing, punctuation and ё for е are ignored. Signs, decimal marks, exponents and symbols such as
    % are not, so «1,5 км» differs from «15 км», and «-5» from «+5».
    """
    word_key = compute_word_key(text)
    if not word_key:
        return text.strip()
    if not _DIGIT.search(word_key):
        return word_key
    return " ".join([word_key, *_extract_numeric_tokens(text)])


def _extract_numeric_tokens(text: str) -> list[str]:
    """Return the numbers and symbols of `text`, with decimal marks, dashes and digit groups normalised."""
    text = _MIXED_FRACTION.sub(" ", _EXPONENT.sub("^", text))
    text = _SPACED_MINUS.sub("−", unicodedata.normalize("NFKC", text))
    text = text.translate(_NUMERIC_PUNCTUATION)
    text = _DIGIT_GROUP_SPACE.sub("", text)
    text = _SPACED_OPERATOR.sub(r"\1", text)
    return _NUMERIC_TOKEN.findall(text)


def fold_homoglyphs(word_key: str) -> str:
    """Remove stress accents from a word key, and map Latin, Greek and Cyrillic homoglyphs to one letter."""
    unstressed = _STRESS_ACCENTS.sub("", unicodedata.normalize("NFD", word_key))
    return unicodedata.normalize("NFC", unstressed).translate(_HOMOGLYPHS)
