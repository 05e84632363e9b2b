"""A vectorised fast path for text repairs: Arrow's regex engine finds the texts that need none."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ftfy.badness import BADNESS_RE

from builder.languages import Profile
from builder.text.word_list import load_word_list

# Latin, Cyrillic, punctuation and currency signs. All are printable, and any sequence of them is in NFC.
_PLAIN_CHARACTERS = (
    " -~\xa1-\xac\xae-\u02ff\u0400-\u0482\u048a-\u052f\u2010-\u2027\u2030-\u203a\u20a0-\u20bf№"
)
_CHARACTER_CLASS_OR_LAYOUT = re.compile(r"(\[[^]]+])|\s+|#.*")
# ftfy's heuristic for RE2, which has no verbose mode, and whose \w is ASCII only.
_MOJIBAKE = _CHARACTER_CLASS_OR_LAYOUT.sub(r"\1", BADNESS_RE.pattern).replace(r"\w", r"[\pL\pN_]")
# Matches every text that `normalize_text` changes.
NORMALIZATION_PREFILTER = f"[^{_PLAIN_CHARACTERS}]|&|  |^ | $|{_MOJIBAKE}"
# The characters of tool marks, footnote marks and optional hyphens, and a flattened mark as in "end.1".
_MARK = r"[~<*\[¹²³¬]|\D\.\d"


def build_repair_prefilter(profile: Profile) -> str:
    """Return an RE2 pattern that matches every text that the TextRepairer of `profile` changes."""
    characters = list(profile.prose.lookalikes)
    if load_word_list(profile.code):
        characters.append("-")
    return "|".join([NORMALIZATION_PREFILTER, _MARK, *map(re.escape, characters)])


def repair_matching_texts(texts: Sequence[str], repair: Callable[[str], str], prefilter: str) -> list[str]:
    """Return `repair` of each text. It is called only on those that match the RE2 pattern `prefilter`."""
    try:
        is_match = pc.match_substring_regex(pa.array(texts, pa.large_string()), prefilter)
    except (UnicodeEncodeError, pa.ArrowInvalid):
        # A text has a lone surrogate, or the installed ftfy uses syntax that RE2 lacks.
        return list(map(repair, texts))
    repaired = list(texts)
    for index in np.flatnonzero(is_match).tolist():
        repaired[index] = repair(texts[index])
    return repaired
