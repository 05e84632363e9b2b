"""Respelling of LaBSE's input, with LaBSE's real tokenizer. The text is model-written."""

from random import Random

import pytest

from builder import BuilderError
from builder.languages import load_profile
from builder.models.labse.folding import Folding
from builder.text.tokenization import WORD

BASHKIR = Folding.from_profile(load_profile("ba"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Уның менән өс бала килде.", "Аның белән өч бала килде."),
        ("Уҡыусылар һыу өсөн сыҡҡан.", "Укучылар су өчен чыккан."),
        ("СССР, ҠДР, iPhone, 5ҡ", "СССР, КДР, iPhone, 5к"),
        ("Уның менəн", "Аның белән"),
        ("Салават Сибайҙа", "Салават Сибайда"),
    ],
)
def test_bashkir_is_respelled_toward_tatar(text, expected):
    assert BASHKIR.apply(text) == expected


def test_respelling_preserves_word_count_and_separators():
    random = Random(0)
    fragments = [*"ҡғҙҫһңәөүйсыеİß½ǅ\u0301_-.", " ", " ", "Йы", "тар", "ыу", "менән", "12", "с" * 60]
    for _ in range(500):
        text = "".join(random.choices(fragments, k=12))
        assert WORD.split(BASHKIR.apply(text)) == WORD.split(text), text


def test_profile_without_respelling_is_only_folded():
    assert Folding(BASHKIR.letters).apply("Уның менән Ҡыҙҙар") == "Уның менән Кыззар"
    assert Folding().apply("Ҡыҙҙар") == "Ҡыҙҙар"


def test_rule_cannot_delete_a_whole_word(tmp_path):
    path = tmp_path / "xx.toml"
    path.write_text('code = "xx"\nname = "X"\n[respelling]\nrules = [[".+", "", -9]]', encoding="utf-8")
    assert Folding.from_profile(load_profile(str(path))).apply("one two") == "one two"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('words = { a = "b c" }', "one word to one word"),
        ('rules = [["a", "b c", 0]]', "must consist of letters"),
        ('rules = [["(", "b", 0]]', "not a regular expression"),
        ('rules = [["a", "b"]]', "length 3"),
    ],
)
def test_invalid_respelling_is_rejected(tmp_path, table, message):
    path = tmp_path / "xx.toml"
    path.write_text(f'code = "xx"\nname = "X"\n[respelling]\n{table}', encoding="utf-8")
    with pytest.raises(BuilderError, match=message):
        load_profile(str(path))
