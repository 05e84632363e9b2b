"""The repairs on NTREX, which neither the word lists nor the rules were fitted on."""

import random
import re

import pytest

from builder.filtering.row_repairs import RowRepairer
from builder.languages import load_profile_pair
from builder.text.hyphenation import join_line_end_fragments
from builder.text.normalization import normalize_text
from builder.text.word_list import load_word_list
from testbed.translations import read_reference_pairs

SYLLABLE_BOUNDARY = re.compile(r"(?<=[^\W\d]{2})(?=[^\W\daeiouаәеёиоөуүыэюяьъй][аәеёиоөуүыэюя][^\W\d])")


@pytest.fixture(scope="module")
def pairs(shared):
    return [tuple(map(normalize_text, pair)) for pair in read_reference_pairs("ntrex", "ba", "ru")]


@pytest.mark.parametrize(("side", "code"), [(0, "ba"), (1, "ru")])
def test_dehyphenation_restores_words_and_compounds(pairs, side, code):
    generator = random.Random(0)
    words = " ".join(pair[side] for pair in pairs).split()
    broken_words = list(words)
    for index in generator.sample(range(len(words)), len(words) // 5):
        if "-" in words[index]:
            broken_words[index] = re.sub(r"(?<=[^\W\d]-)(?=[^\W\d])", "\n", words[index], count=1)
        elif boundaries := list(SYLLABLE_BOUNDARY.finditer(words[index])):
            offset = generator.choice(boundaries).start()
            broken_words[index] = f"{words[index][:offset]}-\n{words[index][offset:]}"
    restored_words = join_line_end_fragments(" ".join(broken_words), load_word_list(code)).split()
    is_restored_by_kind = {True: [], False: []}
    for word, broken_word, restored_word in zip(words, broken_words, restored_words, strict=True):
        if broken_word != word:
            is_restored_by_kind["-" in word].append(restored_word == word)
    compound_recall, word_recall = (sum(flags) / len(flags) for flags in is_restored_by_kind.values())
    assert compound_recall >= 0.9
    assert word_recall >= 0.995


def test_paragraph_rows_give_back_their_sentence_pairs(pairs):
    sentence_pairs = [pair for pair in pairs if all(text.endswith(".") for text in pair)]
    rows = [
        tuple(map(" ".join, zip(*sentence_pairs[start : start + 8], strict=True)))
        for start in range(0, len(sentence_pairs), 8)
    ]
    aligned_pairs = RowRepairer(*load_profile_pair("ba-ru")).repair_rows(rows)
    assert len(set(aligned_pairs) & set(sentence_pairs)) >= 0.95 * len(sentence_pairs)
