"""The glossary format of `export`."""

import csv
from itertools import combinations

from builder import export
from testbed.releases import (
    create_pair,
    create_random_pairs,
)
from tests.support.exports import read_lines, write_release


def test_glossary_has_titles_and_words_and_ignores_template_text(tmp_path):
    words = dict(
        zip(
            ["ҡала", "йылға", "күл", "тау", "урман", "юл", "Өфө"],
            ["город", "река", "озеро", "гора", "лес", "дорога", "Уфа"],
            strict=True,
        )
    )
    pairs = create_random_pairs(article_count=0, stub_count=50)
    for index, sentence_words in enumerate(combinations(words, 3)):
        pairs.append(
            create_pair(
                "=Ер",
                " ".join(sentence_words),
                f"{' '.join(map(words.get, sentence_words[::-1]))}.",
                index=index,
            )
        )
    pairs.append(create_pair("Өфө", "Өфө — ҡала.", "Уфа — город.", target_title="Уфа"))
    export(write_release(tmp_path / "release", pairs), out=tmp_path, format="glossary")
    entries = list(csv.DictReader(read_lines(tmp_path / "glossary.tsv"), delimiter="\t"))
    assert {row["ba"]: row["ru"] for row in entries if row["kind"] == "word"} == words
    assert [list(row.values()) for row in entries if row["ba"] in ("Өфө", " =Ер")] == [
        [" =Ер", " =Ер (статья)", "title", "0", "", ""],
        ["Өфө", "Уфа", "title", "1", "Өфө — ҡала.", "Уфа — город."],
        ["Өфө", "Уфа", "word", "16", "Өфө — ҡала.", "Уфа — город."],
    ]


def test_glossary_of_pair_without_words_contains_only_title(tmp_path):
    export(
        write_release(tmp_path / "release", [create_pair("А", "1.", "2.")]), out=tmp_path, format="glossary"
    )
    assert len(read_lines(tmp_path / "glossary.tsv")) == 2
