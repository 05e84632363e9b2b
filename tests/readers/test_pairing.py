"""Which monolingual files are paired, and what their corpus is called."""

import gzip
import zipfile
from pathlib import Path

import pytest

from builder.readers.documents import pair_documents
from builder.readers.sources import find_sources
from builder.support.errors import BuilderError
from tests.readers.helpers import AZ, EN, RECIPE, TSV, read_corpora, write_files


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """The working directory, whose name must not be published."""
    (tmp_path / "private").mkdir()
    monkeypatch.chdir(tmp_path / "private")
    return tmp_path / "private"


def find_corpora(directory, names, arguments):
    write_files(
        directory,
        {name: gzip.compress(EN.encode()) if name.endswith(".gz") else EN for name in names.split()},
    )
    return find_sources(list(map(Path, arguments.split())), RECIPE.languages)


def format_pairs(directory, sources):
    return sorted(
        "+".join(file.path.resolve().relative_to(directory).as_posix() for file in source.files)
        for source in sources
    )


@pytest.mark.parametrize(
    ("names", "arguments", "expected"),
    [
        ("t.en t.az t.en.txt t.az.txt", ".", "t.en+t.az t.en.txt+t.az.txt"),
        ("t.en t.az t_en.txt t_az.txt t-en t-az", ".", "t-en+t-az t.en+t.az t_en.txt+t_az.txt"),
        ("t.en t.az t.en.gz t.az.gz", ".", "t.en+t.az t.en.gz+t.az.gz"),
        ("t.en t.az t.eng t.aze", ".", "t.en+t.az t.eng+t.aze"),
        ("en/t.en en/t.az az/t.en az/t.az", ".", "az/t.en+az/t.az en/t.en+en/t.az"),
        ("t.en t.az t/en.txt t/az.txt", ".", "t.en+t.az t/en.txt+t/az.txt"),
        ("t.en t.az t.en.txt t.az.txt", "t.en.txt", "t.en.txt+t.az.txt"),
        ("t.en t.az t.en.txt t.az.txt", "t.az t.az.txt", "t.en+t.az t.en.txt+t.az.txt"),
        ("t.en t.az t.en.txt t.az.txt", "t.en t.az.txt t.az t.en.txt", "t.en+t.az t.en.txt+t.az.txt"),
        ("t.en t.az t.en.txt t.az.txt", "t.en t.az.txt", "t.en+t.az.txt"),
        ("t.en t.az", "t.en ../private/t.en .", "t.en+t.az"),
        ("en.txt az.txt az/notes.pdf", "en.txt", "en.txt+az.txt"),
    ],
)
def test_files_are_paired_by_naming_style(directory, names, arguments, expected):
    assert format_pairs(directory, find_corpora(directory, names, arguments)) == expected.split()


@pytest.mark.parametrize("extra_name", ["t.en.txt", "t_az.txt", "t.eng", "t"])
def test_unpaired_file_in_directory_is_reported(directory, capsys, extra_name):
    assert format_pairs(directory, find_corpora(directory, f"t.en t.az {extra_name}", ".")) == ["t.en+t.az"]
    assert f" {extra_name} " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("names", "arguments", "message"),
    [
        ("t.en t.az t.en.txt", "t.en t.az t.en.txt", "t.en.txt has no partner. Put t.az.txt beside it"),
        ("t.en t.az t.en.txt", "t.en.txt", "t.en.txt has no partner"),
        ("t.en t_en.txt t.az.txt", ".", "pairing of t.az.txt, t.en, t_en.txt is ambiguous"),
        ("t.en t_en.txt t.az.txt", "t.az.txt", "t_en.txt is ambiguous"),
    ],
)
def test_unpaired_argument_or_ambiguous_pairing_is_refused(directory, names, arguments, message):
    with pytest.raises(BuilderError, match=message):
        find_corpora(directory, names, arguments)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_duplicate_zip_member_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.tsv", TSV)
        archive.writestr("a.tsv", TSV + TSV)
    with pytest.raises(BuilderError, match=r"2 members named a\.tsv"):
        read_corpora([tmp_path / "a.zip"])


@pytest.mark.parametrize(
    ("names", "arguments", "expected"),
    [
        ("en az", "en az", "corpus"),
        ("en.txt az.txt", "./az.txt", "corpus"),
        ("en.txt az.txt", ".", "corpus"),
        ("en.txt az.txt d/.keep", "d/..", "corpus"),
        ("en/1.txt az/1.txt", "en/ az/", "corpus"),
        ("en/a/1.txt az/a/1.txt", ".", "corpus"),
        ("en/1.txt az/1.txt", "az/1.txt", "corpus"),
        ("en/en.txt az/az.txt", "en az", "corpus"),
        ("../en ../az", "../en ../az", "corpus"),
        ("news/en news/az", "news/en", "news"),
        ("news/en/1.txt news/az/1.txt", ".", "news"),
        ("news.en news.az", ".", "news"),
        ("en az", "../private", "private"),
    ],
)
def test_source_name_comes_only_from_typed_components(directory, names, arguments, expected):
    assert [source.name for source in find_corpora(directory, names, arguments)] == [expected]


def test_source_is_not_named_after_home_directory(directory, monkeypatch):
    monkeypatch.setenv("HOME", str(directory))
    monkeypatch.setenv("USERPROFILE", str(directory))
    assert read_corpora(write_files(directory, {"en": EN, "az": AZ}))[0][0] == "corpus"


@pytest.mark.parametrize(
    ("names", "source", "target", "expected"),
    [
        ("en az", "en", "az", "en"),
        ("en/1.txt az/1.txt", "en", "az", "1"),
        ("en/1.txt az/1.txt", ".", ".", "1"),
        ("1.en 1.az d/.keep", "d/..", "d/..", "1"),
    ],
)
def test_document_name_comes_only_from_typed_components(directory, names, source, target, expected):
    write_files(directory, dict.fromkeys(names.split(), EN))
    assert [pair.name for pair in pair_documents(Path(source), Path(target), ["en", "az"]).pairs] == [
        expected
    ]


def test_document_in_wrong_language_directory_is_listed_but_is_no_candidate(directory):
    write_files(directory, dict.fromkeys(["en/1.txt", "az/1.txt", "en/2.az.txt"], EN))
    pairing = pair_documents(Path("en"), Path("az"), ["en", "az"])
    assert [name for name, _ in pairing.sources] == ["1"]
    assert "2.az.txt" in [file.name for file in pairing.all_files]
