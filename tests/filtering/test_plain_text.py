"""The fast path must skip only texts that the repairs would leave unchanged."""

import sys
import unicodedata

import ftfy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builder.filtering.plain_text import (
    NORMALIZATION_PREFILTER,
    build_repair_prefilter,
    repair_matching_texts,
)
from builder.languages import load_profile
from builder.text.normalization import normalize_text
from builder.text.repairs import TextRepairer

FRAGMENTS = [
    *(
        "слово",
        "информа",
        "ции",
        "hәм",
        "söz",
        "Şəki",
        "word",
        "слово.1",
        "2.5",
        "км²",
        "дом¹",
        "[1]",
        "<f0>",
        "~~~",
    ),
    *("&amp;", "Ã©", "Ð¿", "вЂ", "РІ", "ü“ə", "Ã", "é", "e\u0301", "\u200b", "\ud800", "\n", "\xa0", "\xad"),
    *" -.,*¬«»“”—…№€°5",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.characters(max_codepoint=0x530), max_size=5).map("".join)


def find_skipped_texts(texts, prefilter):
    return list(filter(None, repair_matching_texts(texts, lambda _: "", prefilter)))


@pytest.mark.parametrize("code", ["az", "ba", "ru"])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(texts=st.lists(TEXTS, min_size=20, max_size=30))
def test_fast_path_equals_repairing_every_text(code, texts):
    profile = load_profile(code)
    repairs = {
        NORMALIZATION_PREFILTER: normalize_text,
        build_repair_prefilter(profile): TextRepairer(profile).repair_text,
    }
    for batch in (texts, [text for text in texts if "\ud800" not in text]):
        for prefilter, repair in repairs.items():
            assert repair_matching_texts(batch, repair, prefilter) == list(map(repair, batch))


def test_no_skipped_character_needs_normalization():
    texts = [f"a{chr(code)}a" for code in range(sys.maxunicode // 16) if not 0xD800 <= code < 0xE000]
    skipped = find_skipped_texts(texts, NORMALIZATION_PREFILTER)
    assert len(skipped) > 900
    assert all(normalize_text(text) == text and not unicodedata.combining(text[1]) for text in skipped)


def test_prefilter_agrees_with_ftfy_on_character_pairs():
    characters = "aA5 çüşğÇŞİÜÃÂÐвРСЂ«»“”°€№²¦œ§"
    texts = [f"a{first}{second}ə" for first in characters for second in characters if first + second != "  "]
    expected = [text for text in texts if not ftfy.badness.is_bad(text)]
    assert find_skipped_texts(texts, NORMALIZATION_PREFILTER) == expected
