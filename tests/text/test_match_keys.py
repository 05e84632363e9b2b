"""Deduplication keys, and the homoglyph folding of test-set keys."""

import pytest

from builder.languages import load_profile
from builder.release.exclusion import read_exclusion_set
from builder.text.match_keys import compute_duplicate_key, compute_word_key, fold_homoglyphs


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1,5 км", "15 км"),
        ("1.5 km", "15 km"),
        ("-5", "+5"),
        ("Днём −5 градусов", "Днём 5 градусов"),
        ("Счёт 1:2", "Счёт 12"),
        ("1/2 часа", "1-2 часа"),
        ("Дома 1, 5", "Дома 1,5"),
        ("Дома 1 и 23", "Дома 12 и 3"),
        ("10² м", "102 м"),
        ("Рост 5%", "Рост 5"),
        ("Днём − 4", "Днём 4"),
        ("1½ часа", "11/2 часа"),
        ("Цена $5", "Цена €5"),
        ("x < 5", "x > 5"),
        ("Only .5 left", "Only 5 left"),
    ],
)
def test_different_figures_have_different_keys(first, second):
    assert compute_duplicate_key(first) != compute_duplicate_key(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Ещё 1,5 км.", "еще 1.5 КМ"),
        ("В 1941—1945 годах", "В 1941 - 1945 годах!"),
        ("Около 1 000 человек", "Около 1000 человек"),
        ("Самолёт Ту-154", "Самолет Ту 154"),
        ("Днём −5", "днем -5"),
        ("Население — 5 человек", "Население: 5 человек."),
        ("Рост 5 %", "Рост 5%"),
        ("Площадь 5 м²", "Площадь 5 м2"),
    ],
)
def test_spellings_of_one_figure_share_a_key(first, second):
    assert compute_duplicate_key(first) == compute_duplicate_key(second)


def test_folding_covers_every_lookalike_of_the_profiles():
    lookalikes = load_profile("ba").prose.lookalikes
    assert lookalikes
    for latin, cyrillic in lookalikes.items():
        assert fold_homoglyphs(compute_word_key(latin)) == fold_homoglyphs(compute_word_key(cyrillic))


def test_stored_digests_are_stable(tmp_path):
    """Releases store these digests, so a change would let their test sentences return."""
    (tmp_path / "test.txt").write_text("Ҡала hәм ауыл (1,5 км), ё-моё.", encoding="utf-8")
    digests = read_exclusion_set([tmp_path / "test.txt"]).to_table()["digest"].to_pylist()
    assert [digest.hex() for digest in digests] == [
        "141bc3725992c1d4",
        "39300a07c2031c94",
        "52afd0ef06140530",
        "6914e0eb183bdc06",
        "add99ff99a8e03b9",
        "c24872cfad2f00b6",
        "d71c3cdd67dc0cb7",
    ]
