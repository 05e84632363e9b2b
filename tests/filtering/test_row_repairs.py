"""Rows that are not one sentence pair each. The texts are model-written."""

import random

import pytest

from builder.filtering.row_repairs import RowRepairer
from builder.languages import load_profile_pair
from builder.sentence_alignment.gale_church import align_by_length
from tests.support.story import FAITHFUL_PAIRS

REPAIRER = RowRepairer(*load_profile_pair("ba-ru"))


def test_paragraph_row_is_split_and_aligned():
    pairs = FAITHFUL_PAIRS[1:]
    row = tuple(" ".join(side) for side in zip(*pairs, strict=True))
    assert REPAIRER.repair_rows([row]) == pairs


@pytest.mark.parametrize("seed", range(20))
def test_length_alignment_keeps_every_sentence_in_order(seed):
    generator = random.Random(seed)
    source, target = (
        [f"{index}{'a' * generator.randint(0, 200)}" for index in range(generator.choice([1, 3, 90]))]
        for _ in range(2)
    )
    source_texts, target_texts = zip(*align_by_length(source, target), strict=True)
    assert (" ".join(source_texts).split(), " ".join(target_texts).split()) == (source, target)


def test_row_numbers_are_removed_unless_the_translation_has_them():
    one_sided = [(f"{number}. {ba}", ru) for number, (ba, ru) in enumerate(FAITHFUL_PAIRS, 5)]
    assert REPAIRER.repair_rows(one_sided) == FAITHFUL_PAIRS
    two_sided = [(f"{number}. {ba}", f"{number}. {ru}") for number, (ba, ru) in enumerate(FAITHFUL_PAIRS, 5)]
    assert REPAIRER.repair_rows(two_sided) == two_sided


def test_speech_is_joined_to_its_lead_in_up_to_the_reporting_clause():
    rows = [
        ("Ул:", "Он сказал:"),
        ("— Һаумы!", "— Здравствуй!"),
        ("Мин ҡайттым, — тине.", "Я вернулся."),
        ("— Ин.", "— Входи."),
        ("Кәрәк:", "Нужно:"),
        ("— икмәк;", "— хлеб;"),
    ]
    assert REPAIRER.repair_rows(rows) == [
        ("Ул: — Һаумы! Мин ҡайттым, — тине.", "Он сказал: — Здравствуй! Я вернулся."),
        *rows[3:],
    ]
