"""Limits on compressed and oversized input."""

import bz2
import gzip
import json
import lzma
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from builder.readers import json_records
from builder.readers.docx_text import read_docx
from builder.readers.input_file import InputFile
from builder.readers.sources import find_sources
from builder.support.errors import BuilderError
from builder.text.sentinels import BREAK
from testbed.documents import build_docx, build_epub, build_odt, build_zip
from tests.readers.helpers import (
    PAIRS,
    RECIPE,
    TSV,
    build_ods,
    build_parquet,
    build_xlsx,
    read_corpora,
    write_files,
)
from tests.support import ROOT

MEGABYTE = 1_000_000
# Reads one file in each of the given roles, within 1 GB and 30 CPU seconds, and prints each error.
READER_SCRIPT = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from builder.languages import load_profile
from builder.readers.document_formats import read_document_lines
from builder.readers.input_file import InputFile
from builder.readers.language_names import NamedLanguage
from builder.readers.sentences import read_rows, read_sentences
from builder.readers.sources import find_sources
from builder.support.errors import BuilderError

path = Path(sys.argv[1])
languages = NamedLanguage(load_profile("en")), NamedLanguage(load_profile("az"))
readers = {
    "corpus": lambda: find_sources([path], languages)[0].read_pairs(languages),
    "document": lambda: read_document_lines(InputFile(path)),
    "test set": lambda: read_sentences([path]),
    "reviews": lambda: read_rows(path),
}
for role in sys.argv[2:]:
    try:
        for _ in readers[role]():
            pass
    except BuilderError as error:
        print(error)
"""


def compress_repeated(unit, megabytes, prefix="", compress=gzip.compress):
    """Return a stream of concatenated members, which is much faster to build than one long member."""
    member = compress(unit.encode() * (4 * MEGABYTE // len(unit.encode())))
    return compress(prefix.encode()) + member * (megabytes // 4)


def compress_zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def repeat_value(text, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), [text])


def build_nested_entities():
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    return f'<!DOCTYPE tmx [<!ENTITY e0 "ha">{entities}]><tmx a="&e10;"/>'


ALL_ROLES = ["corpus", "document", "test set", "reviews"]
TABLE_ROLES = ["corpus", "test set"]
# By file name: a function that builds the content, the ways of reading it, and the limit that is named.
OVERSIZED = {
    "blank.txt.gz": (lambda: compress_repeated("\n", 2000), ALL_ROLES, "500:1"),
    "short-blank.txt.gz": (lambda: compress_repeated("\r\n", 200), ALL_ROLES, "16 MB of blank"),
    "rows.tsv.bz2": (lambda: compress_repeated("ə\tə\n", 400, compress=bz2.compress), ["corpus"], "500:1"),
    "rows.tsv.xz": (lambda: compress_repeated("ə\tə\n", 400, compress=lzma.compress), ["corpus"], "500:1"),
    "rows.tsv.zst": (lambda: compress_repeated("ə\tə\n", 4000, compress=compress_zstd), ["corpus"], "500:1"),
    "rows.txt.gz": (lambda: compress_repeated("ab\tcd\n", 200), ALL_ROLES[1:], ",000,000"),
    "nested.zip": (lambda: build_zip({"a.tsv.gz": compress_repeated("a\tb\n", 400)}), TABLE_ROLES, "500:1"),
    "member.zip": (lambda: build_zip({"a.tsv": b"a" * 260 * MEGABYTE}), ["corpus"], "500:1"),
    "spaces.json.gz": (lambda: compress_repeated(" ", 200, "["), TABLE_ROLES, "16 MB of blank"),
    "string.json.gz": (lambda: compress_repeated("a", 200, '["'), TABLE_ROLES, "10,000,000 characters"),
    "lists.json.gz": (lambda: compress_repeated("[],", 200, '{"a": ['), ["corpus"], "10,000,000 characters"),
    "keys.jsonl": (lambda: "".join(f'{{"k{n}": "a"}}\n' for n in range(20_000)), ["test set"], "10,000 keys"),
    "attribute.tmx.gz": (lambda: compress_repeated("a", 200, '<tmx a="'), TABLE_ROLES, "4 MB for one XML"),
    "comment.xlf.gz": (lambda: compress_repeated("a", 200, "<x><!--"), ["test set"], "4 MB for one XML"),
    "depth.tmx.gz": (lambda: compress_repeated("<a>", 200), TABLE_ROLES, "1,000 nested"),
    "empty.tmx.gz": (lambda: compress_repeated("<tu/>\n", 200, "<tmx>"), ["corpus"], "with no text"),
    "empty.docx": (lambda: build_docx("<w:r/>" * 5 * MEGABYTE), ["document"], "with no text"),
    "entities.tmx": (build_nested_entities, TABLE_ROLES, "XML entity"),
    "segments.sgm.gz": (lambda: compress_repeated("<seg>a", 200), ["test set"], "50,000,000 characters"),
    "paragraphs.docx": (
        lambda: build_docx("<w:p><w:t>a</w:t></w:p>" * 2 * MEGABYTE),
        ["document"],
        "1,000,000 lines",
    ),
    "large.docx": (lambda: build_docx(" " * 201 * MEGABYTE), ["document"], "200 MB of XML"),
    "large.odt": (lambda: build_odt(" " * 201 * MEGABYTE), ["document", "corpus"], "200 MB of XML"),
    "large.epub": (lambda: build_epub(["a" * 51 * MEGABYTE]), ["document"], "50,000,000 characters"),
    "large.html.gz": (lambda: compress_repeated("<p>a", 200), ["document"], "50,000,000 characters"),
    "large.rtf.gz": (lambda: compress_repeated("a", 200, "{\\rtf1 "), ["document"], "50,000,000 characters"),
    "lines.md.gz": (lambda: compress_repeated("ab\n", 8), ["document"], "1,000,000 lines"),
    "lines.srt.gz": (lambda: compress_repeated("ab\n", 8), ["document"], "1,000,000 lines"),
    "large.po.gz": (lambda: compress_repeated("#a\n", 200), ["corpus"], "50,000,000 characters"),
    "entities.fb2": (build_nested_entities, ["document"], "XML entity"),
    "sparse.xlsx": (lambda: build_xlsx({"A1": "en", "XFD1048576": "az"}), TABLE_ROLES, "MB of memory"),
    "far.xlsx": (lambda: build_xlsx({"XFD1048576": "az"}), ["reviews"], "MB of memory"),
    "shared.xlsx": (
        lambda: build_xlsx({f"A{row}": None for row in range(1, 50_000)}, "a" * 30_000),
        ["corpus"],
        "MB of memory",
    ),
    "repeated.ods": (lambda: build_ods([(1_000_000, [(16_000, "a")])]), ["corpus"], "cells"),
    "sparse.ods": (
        lambda: build_ods([(1, [(1, "a")]), (900_000, [(1, None)]), (1, [(90, None), (1, "b")])]),
        ["corpus"],
        "MB of memory",
    ),
    "cell.parquet": (
        lambda: build_parquet(en=repeat_value("a" * 2 * MEGABYTE, 10_000)),
        TABLE_ROLES,
        "1,000,000",
    ),
    "dictionary.parquet": (
        lambda: build_parquet(en=repeat_value("a" * 900_000, 10_000), az=["b"] * 10_000),
        TABLE_ROLES,
        "exceeds",
    ),
    "rows.parquet": (lambda: build_parquet(en=repeat_value("a", 70 * MEGABYTE)), TABLE_ROLES, "500:1"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory limit")
@pytest.mark.parametrize("name", OVERSIZED)
def test_oversized_input_is_refused_within_one_gigabyte(tmp_path, name):
    build_content, roles, limit = OVERSIZED[name]
    [path] = write_files(tmp_path, {name: build_content()})
    command = [sys.executable, "-c", READER_SCRIPT, path, *roles]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stderr
    messages = process.stdout.splitlines()
    assert len(messages) == len(roles)
    for message in messages:
        assert name in message and "the limit" in message and limit in message


def test_repetitive_corpus_is_streamed_past_the_exempt_size(tmp_path):
    row = "\t".join(" ".join(side * 3) for side in zip(*PAIRS, strict=True)) + "\n"
    paths = write_files(tmp_path, {"a.txt.gz": compress_repeated(row.replace("\t", "|||"), 300)})
    [source] = find_sources(paths, RECIPE.languages)
    assert sum(1 for _ in source.read_pairs(RECIPE.languages)) > 500_000


def test_highly_compressed_small_corpus_is_read(tmp_path):
    paths = write_files(tmp_path, {"a.tsv.xz": lzma.compress(TSV.encode() * 10_000)})
    [source] = find_sources(paths, RECIPE.languages)
    assert sum(1 for _ in source.read_pairs(RECIPE.languages)) == 30_000


def test_workbooks_with_distant_cell_or_empty_padding_are_read(tmp_path):
    header = [(1, "en"), (1, "az"), (16_000, None)]
    row = [(1, "Snow"), (1, "Qar"), (16_000, None)]
    files = {
        "a.xlsx": build_xlsx({"A1": "en", "B1": "az", "A500000": "Snow", "B500000": "Qar"}),
        "a.ods": build_ods([(1, header), (1, row), (1_000_000, [(16_000, None)])]),
    }
    assert read_corpora(write_files(tmp_path, files)) == [("a", "Snow", "Qar")] * 2


@pytest.mark.parametrize("layout", ["array", "indented", "lines"])
def test_json_longer_than_the_window_is_streamed(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(json_records, "MAX_RECORD_LENGTH", 1000)
    monkeypatch.setattr(json_records, "_REFILL_LENGTH", 1000)
    records = [[f"Snow {index}", f"Qar {index}"] for index in range(20_000)]
    layouts = {
        "array": json.dumps(records),
        "indented": json.dumps(records, indent=2),
        "lines": "\n".join(map(json.dumps, records)),
    }
    [path] = write_files(tmp_path, {"a.json": layouts[layout]})
    assert list(json_records.read_json_records(InputFile(path))) == list(enumerate(records, 1))


@pytest.mark.parametrize(
    "content", ['[\n["a", "b"],', '[\n["a", "b"]', '[\n["a"] ["b"]]', '[\n["a"],]', '\n["a']
)
def test_invalid_json_array_is_refused_with_its_line_number(tmp_path, content):
    [path] = write_files(tmp_path, {"a.json": content})
    with pytest.raises(BuilderError, match="line 2, is not valid JSON"):
        list(json_records.read_json_records(InputFile(path)))


def test_docx_reader_converts_breaks_and_skips_non_body_text(tmp_path):
    body = (
        "<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>a</w:t><w:tab/><w:t>b</w:t><w:noBreakHyphen/>"
        '<w:br w:type="page"/><w:t>c</w:t><w:br/><w:instrText>PAGE</w:instrText><w:t>d</w:t>'
        "<w:txbxContent><w:p><w:r><w:t>box</w:t></w:r></w:p></w:txbxContent></w:r>"
        "<w:del><w:r><w:delText>deleted</w:delText></w:r></w:del><w:ins><w:r><w:t>e</w:t></w:r></w:ins>"
        "<w:moveFrom><w:r><w:t>moved</w:t></w:r></w:moveFrom></w:p>"
        "<w:tbl><w:tr><w:tc><w:p><w:r><w:t>f</w:t></w:r></w:p></w:tc></w:tr></w:tbl>"
    )
    [path] = write_files(tmp_path, {"a.docx": build_docx(body)})
    assert read_docx(InputFile(path)).lines == ["a\tb-c", "de", f"{BREAK}f"]
