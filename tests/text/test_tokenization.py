"""The word pattern, in scripts that write vowels as combining marks."""

import pytest

from builder.text.match_keys import compute_word_key
from builder.text.tokenization import WORD


@pytest.mark.parametrize(
    "words",
    [
        ["இலங்கை", "இராணுவம்"],
        ["ශ්\u200dරී", "ලංකාව"],
        ["हिन्दी", "भाषा"],
        ["می\u200cخواهم", "بروم"],
        ["Берли\u0301н", "2020"],
    ],
)
def test_combining_marks_and_joiners_do_not_split_words(words):
    assert WORD.findall(", ".join(words) + "\u200d \u0301_") == words


def test_stored_word_key_omits_combining_marks():
    assert compute_word_key("இலங்கை हिन्दी") == "இலஙகहनद"
