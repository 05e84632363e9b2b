"""Test sets that hold no sentence."""

import pytest

from builder.readers.sentences import read_sentences
from builder.support.errors import BuilderError
from tests.readers.helpers import EN, build_parquet, build_xlsx, write_files

WITHOUT_SENTENCES = [
    ("a.txt", ""),
    ("a.txt", "\ufeff \n"),
    ("a.txt", "1\n2.5\n…\n---\n"),
    ("a.txt", "ba\tru\n"),
    ("a.tsv", "id\tSource text\tTarget text\n1\t\t\n"),
    ("a.tsv", "Башкирский\tРусский\n"),
    ("a.tsv", "bak_Cyrl\trus_Cyrl\n"),
    ("a.csv", "premise,hypothesis\r\n"),
    ("a.csv", "sentence\n"),
    ("a.csv", '"Bashkir";"Russian"\n1;2\n'),
    ("a.jsonl", '{"ba": "", "id": 1}\n'),
    ("a.json", "[]"),
    ("a.xlsx", build_xlsx({"A1": "ba", "B1": "ru"})),
    ("a.parquet", build_parquet(ba=["1", "?"])),
    ("a.tmx", "<tmx><tu><tuv><seg>12</seg></tuv></tu></tmx>"),
    ("a.sgm", "<doc><seg id=1>.</seg></doc>"),
]


@pytest.mark.parametrize(("name", "content"), WITHOUT_SENTENCES, ids=range(len(WITHOUT_SENTENCES)))
def test_file_without_sentences_is_refused(tmp_path, name, content):
    valid_path, path = write_files(tmp_path, {"valid.txt": EN, f"d/{name}": content})
    with pytest.raises(BuilderError, match=f"{name} holds no sentences"):
        list(read_sentences([valid_path, path]))
    with pytest.raises(BuilderError, match=f"d holds no sentences .*{name}"):
        list(read_sentences([path.parent]))


@pytest.mark.parametrize("text", ["Сәләм", "Hello", "Yes.", "Bashkir is a Turkic language", "Ҡала ҙур"])
def test_single_short_sentence_is_accepted(tmp_path, text):
    paths = write_files(tmp_path, {"a.txt": text, "b.tsv": f"ba\tru\n{text}\t\n"})
    assert text in read_sentences(paths[:1])
    assert text in read_sentences(paths[1:])


def test_empty_file_beside_valid_one_is_reported(tmp_path, capsys):
    write_files(tmp_path, {"a.txt": EN, "b.txt": ""})
    assert set(read_sentences([tmp_path])) >= set(EN.splitlines())
    assert "b.txt holds no sentences" in capsys.readouterr().err
