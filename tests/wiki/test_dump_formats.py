"""The `sentences` command, and the parsers of pages, indexes and links."""

import bz2
import gzip
import json
import subprocess
import sys
from collections import deque
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builder.support.errors import BuilderError
from builder.wiki.dumps.links import normalize_title, read_completion_date, read_links
from builder.wiki.dumps.multistream import locate_pages
from builder.wiki.dumps.pages import extract_page_key, parse_page, scan_pages, split_pages
from testbed.wikis import Page, build_multistream_dump, render_dump_xml, render_langlinks_sql
from tests.support import ROOT, run_cli, run_failing_cli

PAGES = [
    Page(f"Тау {number}", f"Тауҙың бейеклеге {number} метр.\n== Тарих ==\nУны күптән беләләр.")
    for number in range(200)
]
XML = render_dump_xml("bawiki", enumerate(PAGES, 1))
deterministic_settings = settings(derandomize=True, max_examples=60, deadline=None, database=None)
texts_with_metacharacters = st.lists(
    st.sampled_from([*"аҡb '\"\\,();&<>%:", "</page>", "&amp;", "),(7,'ru','"])
).map("".join)


def extract_sentences(path, *options):
    output = run_cli("sentences", path, *(options or ["--lang", "ba"])).stdout
    return [json.loads(line) for line in output.splitlines()]


def write_file(directory, name, data):
    (directory / name).write_bytes(data)
    return directory / name


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("one.xml.bz2", bz2.compress(XML)),
        ("many.xml.bz2", build_multistream_dump("bawiki", enumerate(PAGES, 1))[0]),
        ("ҡыҫылған.xml.gz", gzip.compress(XML)),
        (
            "windows.xml",
            b'\xef\xbb\xbf<?xml version="1.0" encoding="utf-8"?>\n' + XML.replace(b"\n", b"\r\n"),
        ),
    ],
    ids=range(4),
)
def test_sentences_keep_their_order_in_every_file_format(tmp_path, name, data):
    assert extract_sentences(write_file(tmp_path, name, data)) == [
        {"title": f"Тау {number}", "index": index, "section": section, "text": text}
        for number in range(200)
        for index, section, text in [
            (0, "lead", f"Тауҙың бейеклеге {number} метр."),
            (1, "facts", "Уны күптән беләләр."),
        ]
    ]


def test_non_articles_are_skipped_and_counted(tmp_path):
    text = "Был тау бик бейек."
    pages = [
        Page("Буш"),
        Page("Тау: һырт", text),
        Page("Ҡалып:Тау", text, 10),
        Page("Т", text, redirect="Тау"),
    ]
    process = run_cli(
        "sentences",
        write_file(tmp_path, "a.xml", render_dump_xml("bawiki", enumerate(pages))),
        "--lang",
        "ba",
    )
    assert json.loads(process.stdout) == {"title": "Тау: һырт", "index": 0, "section": "lead", "text": text}
    assert "no_sentences 1, not_an_article 1, redirect 1" in process.stderr


def test_custom_profile_uses_the_namespace_names_of_the_dump(tmp_path):
    profile = write_file(tmp_path, "mine.toml", b'code = "cv"\nname = "Chuvash"\n')
    page = Page("Атӑл", "[[Сӑн:Атӑл.jpg|thumb|Ку сӑн ӳкерчӗк.]]\nАтӑл вӑрӑм юханшыв.")
    path = write_file(
        tmp_path, "a.xml", render_dump_xml("cvwiki", [(1, page)]).replace("Файл".encode(), "Сӑн".encode())
    )
    assert [row["text"] for row in extract_sentences(path, "--lang", profile)] == ["Атӑл вӑрӑм юханшыв."]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.xml.bz2", build_multistream_dump("bawiki", enumerate(PAGES))[0][:-300], "cut short"),
        ("a.xml.bz2", bz2.compress(XML[:-200]), "cut short"),
        ("a.xml.gz", gzip.compress(XML)[:-30], "cut short"),
        ("a.xml.bz2", XML, "damaged"),
        ("a.xml", b"", "empty or not a MediaWiki dump"),
        ("a.xml", XML.decode().encode("utf-16"), "UTF-8"),
        ("a.xml", b'<!DOCTYPE m [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>' + XML, "entities"),
        ("a.xml", XML.replace(b"== ", b"&b;", 1), "'Тау 0' is malformed: undefined entity"),
    ],
    ids=range(8),
)
def test_invalid_dump_gives_an_error_and_no_output(tmp_path, name, data, cause):
    process = run_cli("sentences", write_file(tmp_path, name, data), "--lang", "ba", check=False)
    assert (process.returncode, process.stdout) == (1, "")
    assert name in process.stderr
    assert cause in process.stderr


def test_missing_dump_is_an_error(tmp_path):
    assert "is not a file" in run_failing_cli("sentences", tmp_path / "absent.xml", "--lang", "ba")


def test_closed_stdout_ends_the_command_without_an_error(tmp_path):
    path = write_file(tmp_path, "a.xml.bz2", build_multistream_dump("bawiki", enumerate(PAGES * 40))[0])
    command = [sys.executable, "-m", "builder", "sentences", path, "--lang", "ba", "--workers", "2"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["title"] == "Тау 0"
        process.stdout.close()
        assert b"rror" not in process.stderr.read()
    assert process.returncode == 0


@deterministic_settings
@given(
    st.lists(st.tuples(texts_with_metacharacters, texts_with_metacharacters), max_size=5), st.integers(1, 400)
)
def test_split_pages_is_independent_of_the_chunk_size(pages, size):
    xml = render_dump_xml("bawiki", enumerate(Page(*page) for page in pages))
    chunks = [xml[start : start + size] for start in range(0, len(xml), size)]
    page_xmls = split_pages(chunks, Path(), require_closing_tag=True)
    assert [
        (extract_page_key(page, "title").decode(), parse_page(page, Path()).text) for page in page_xmls
    ] == pages


@deterministic_settings
@given(
    st.lists(st.tuples(st.sampled_from(["ru", "rue", "tt"]), texts_with_metacharacters)),
    st.sampled_from([",", ",\n"]),
)
def test_langlinks_round_trip_in_both_sql_layouts(tmp_path_factory, rows, separator):
    rows = [(number, *row) for number, row in enumerate(rows)]
    path = write_file(
        tmp_path_factory.getbasetemp(), "links.sql", render_langlinks_sql("bawiki", rows, separator)
    )
    expected = {number: normalize_title(title) for number, language, title in rows if language == "ru"}
    assert read_links(path, "bawiki", "ru") == {number: title for number, title in expected.items() if title}


def test_langlinks_rows_survive_chunk_boundaries(tmp_path):
    rows = [(number, "ru", f"Река {number}") for number in range(100_000)]
    links = read_links(
        write_file(tmp_path, "links.sql", render_langlinks_sql("bawiki", rows)), "bawiki", "ru"
    )
    assert links == {number: title for number, _, title in rows}


@pytest.mark.parametrize(
    ("name", "language"), [("berlin-ba", "ba"), ("berlin-ru", "ru"), ("berlin-tt", "tt")]
)
def test_real_pages_whose_header_names_another_wiki_are_extracted(shared, name, language):
    rows = extract_sentences(shared / f"data/wikipedia/{name}.xml.bz2", "--lang", language)
    assert len(rows) > 100
    assert [(row["title"], row["index"]) for row in rows] == [
        ("Берлин", number) for number in range(len(rows))
    ]


@pytest.mark.parametrize(
    ("name", "count"), [("aawiki-20260101-pages-meta-current", 507), ("ruwiki-2020-head", 24)]
)
def test_real_dumps_yield_the_expected_page_count(shared, name, count):
    path = shared / f"data/wikipedia/{name}.xml.bz2"
    assert len({parse_page(xml, path).page_id for xml in scan_pages(path)}) == count


@pytest.mark.parametrize("field", ["id", "title"])
def test_real_index_locates_every_page(shared, field):
    index, xml = sorted((shared / "data/wikipedia").glob("enwiktionary*"))
    pages = {extract_page_key(page, field): page for page in scan_pages(xml)}
    located = list(locate_pages(xml, index, pages.keys(), field))
    assert len(located) == 300
    for stream, key in located[::33]:
        assert list(stream.read_pages({key}, field)) == [pages[key]]


def test_real_langlinks_table_yields_every_nonempty_title(shared):
    path = shared / "data/wikipedia/avwiki-latest-langlinks.sql.gz"
    sql = gzip.decompress(path.read_bytes())
    assert len(read_links(path, "avwiki", "ru")) == sql.count(b",'ru','") - sql.count(b",'ru','')")


def write_repetitive_file(path, header, unit, mebibytes=1024):
    """Write concatenated compressed streams that hold `header`, then `unit` repeated to `mebibytes`."""
    compress = bz2.compress if path.suffix == ".bz2" else gzip.compress
    path.write_bytes(compress(header) + compress(unit * ((1 << 20) // len(unit))) * mebibytes)
    return path


@pytest.mark.parametrize(
    ("suffix", "unit"),
    [(".gz", b" "), (".bz2", b" "), (".gz", b"<page>" + b"a" * 999 + b"</page>")],
    ids=range(3),
)
def test_xml_with_an_excessive_compression_ratio_is_refused(tmp_path, suffix, unit):
    path = write_repetitive_file(tmp_path / f"pages.xml{suffix}", XML[:-200], unit, 300)
    with pytest.raises(BuilderError, match=f"{path.name} decompresses to more than 256 MiB"):
        deque(scan_pages(path), maxlen=0)


def test_langlinks_with_an_excessive_compression_ratio_is_refused(tmp_path):
    path = write_repetitive_file(tmp_path / "links.sql.gz", render_langlinks_sql("bawiki", []), b" ")
    with pytest.raises(BuilderError, match="decompresses to more than 64 MiB"):
        read_links(path, "bawiki", "ru")
    with pytest.raises(BuilderError, match="decompresses to more than 64 MiB"):
        read_completion_date(path)


@pytest.mark.parametrize(
    ("unit", "message"),
    [
        (b"5:1:A\n", "more than 100,000 pages in one stream"),
        (b"5:1:A\n6:1:A\n", "not in ascending order"),
        (b"\n", "decompresses to more than 64 MiB"),
        (b"5", "not a list of pages"),
    ],
)
def test_unbounded_index_is_refused(tmp_path, unit, message):
    xml_path = write_file(tmp_path, "pages.xml.bz2", bz2.compress(XML))
    index_path = write_repetitive_file(tmp_path / "index.txt.gz", b"", unit)
    with pytest.raises(BuilderError, match=message):
        list(locate_pages(xml_path, index_path, {b"A"}, "title"))


@pytest.mark.parametrize(
    "markup",
    [b"<a/>" * 300_000, b"<a %b/>" % b" ".join(b'a%d=""' % index for index in range(50_000))],
    ids=["elements", "attributes"],
)
def test_page_with_excessive_markup_is_refused_before_parsing(markup):
    with pytest.raises(BuilderError, match="XML tags"):
        parse_page(b"<page><title>A</title><ns>0</ns><id>1</id>" + markup, Path())
