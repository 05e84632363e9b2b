"""Encodings of file contents and file names. The sentences are model-written."""

import gzip
import os
import sys

import pytest

import builder
from builder.readers.input_file import CHUNK_BYTES, list_files
from builder.readers.sentences import read_rows, read_sentences, read_text
from builder.support.errors import BuilderError
from testbed.documents import build_zip
from tests.readers.helpers import AZ, EN, TSV, read_corpora, write_files

ASCII_LINE = "The river is very wide, see http://example.org/?page one.\n"
RUSSIAN = "Река здесь очень широкая.\nЛетом по ней ходят большие пароходы.\n"
ENGLISH = "“It’s the best thing that they have ever seen in the town,” she said to the teacher.\n" * 3
CONTAINERS = {
    "a.txt": lambda content: content,
    "a.txt.gz": gzip.compress,
    "a.zip": lambda content: build_zip({"a.txt": content}),
}


def read_decoded(directory, content, name="a.txt"):
    [path] = write_files(directory, {name: CONTAINERS[name](content)})
    [file] = list_files(path)
    return file.read_text()


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("prefix_line_count", [0, 4_000, 50_000])
@pytest.mark.parametrize(
    ("suffix", "encoding"),
    [("", "utf-8"), ("Ağdam\n", "utf-8"), (RUSSIAN, "cp1251"), (ENGLISH, "cp1252"), (RUSSIAN, "utf-16-le")],
    ids=["ascii", "utf-8", "cp1251", "cp1252", "utf-16"],
)
def test_ascii_prefix_does_not_affect_detection(tmp_path, name, prefix_line_count, suffix, encoding):
    text = ASCII_LINE * prefix_line_count + suffix
    assert read_decoded(tmp_path, text.encode(encoding), name) == text


def test_only_multibyte_character_may_span_two_chunks(tmp_path):
    text = "a" * (CHUNK_BYTES - 1) + "ğ\n"
    assert read_decoded(tmp_path, text.encode()) == text


def test_nul_byte_does_not_affect_utf8_detection(tmp_path):
    text = "\0" + ASCII_LINE * 5_000 + "Ağdam\n"
    assert read_decoded(tmp_path, text.encode()) == text


@pytest.mark.parametrize(
    ("content", "line_number"),
    [
        (ASCII_LINE.encode() * 30_000 + b"\xff\n", "30,001"),
        (ENGLISH.encode("cp1252")[:80] + b"\n" + ASCII_LINE.encode() * 30_000 + "Ağdam\n".encode(), "1"),
        (AZ.encode() * 10_000 + b"a\xffb\n", "30,001"),
        (ASCII_LINE.encode() * 30_000 + RUSSIAN.encode("koi8-r"), "30,001"),
        (AZ.encode() + "ğ".encode()[:1], "4"),
    ],
    ids=["after ASCII", "before UTF-8", "after UTF-8", "unsupported code page", "truncated character"],
)
def test_invalid_byte_is_refused_with_its_line_number(tmp_path, content, line_number):
    with pytest.raises(BuilderError, match=f"a.txt, line {line_number}, is not UTF-8"):
        read_decoded(tmp_path, content)


def test_utf8_zip_member_name_is_not_reinterpreted(tmp_path):
    paths = write_files(tmp_path, {"a.zip": build_zip({"/café.tsv": TSV})})
    assert read_corpora(paths)[0][0] == "café"


def test_zip_member_name_with_invalid_utf8_is_refused(tmp_path):
    content = build_zip({"é.tsv": TSV}).replace("é.tsv".encode(), b"\xff\xfe.tsv")
    with pytest.raises(BuilderError, match=r"\\xff\\xfe.tsv in .*a.zip is not valid UTF-8"):
        read_corpora(write_files(tmp_path, {"a.zip": content}))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not allow such names")
@pytest.mark.parametrize("name", [b"d/caf\xe9.txt", b"d/caf\xe9/a.txt"])
def test_path_with_invalid_utf8_is_refused(tmp_path, name):
    [path, other] = write_files(tmp_path, {os.fsdecode(name): TSV, "en.txt": EN})
    options = {"out": tmp_path / "out", "work": tmp_path / "work"}
    calls = [
        lambda: builder.filter_bitext("en-az", [path], comet=False, **options),
        lambda: builder.filter_bitext("en-az", [tmp_path / "d"], comet=False, **options),
        lambda: builder.align(other, path, languages="en-az", **options),
        lambda: list(read_sentences([tmp_path / "d"])),
        lambda: list(read_rows(path)),
        lambda: read_text(path),
    ]
    for call in calls:
        with pytest.raises(BuilderError, match=r"caf\\xe9.* is not valid UTF-8"):
            call()
