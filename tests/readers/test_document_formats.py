"""The sentences that are read from each document format. The texts are model-written."""

import gzip
import random

import pytest

from builder.readers import converters, pdf_text
from builder.readers.documents import pair_documents
from builder.support.errors import BuilderError
from testbed.documents import DOCUMENT_WRITERS, build_docx, build_epub, build_odt, build_pdf, build_zip
from tests.readers.helpers import read_sentences, write_files

SENTENCES = ["A litre holds 10⁶ cells of H₂O.", "The order was published in Ufa today.", "It is warm."]
HTML_BODY = (
    "<nav><a href=/>Home</a></nav><p>A litre holds 10<sup>6</sup> cells<span hidden> maybe</span> of "
    'H<sub>2</sub>O.<sup><a href="#n1">1</a></sup><p>The order was <span class="gone">not </span>'
    '<em>published</em><br>in Ufa<span epub:type="pagebreak">7</span>\ntoday.<script>var a;</script>'
    '<div style="display: none"><p>Accept cookies.</div><li>It is&nbsp;warm.<aside>A note.</aside>'
)
STYLESHEET = "p.gone, .other {display: none} @media print {.wide {display: none}}"


def build_run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


DOCUMENTS = {
    "a.html": f'<title>Page</title><style>{STYLESHEET}</style><div class="wide">{HTML_BODY}</div>',
    "saved-page.txt": f"<!DOCTYPE html><style>{STYLESHEET}</style>{HTML_BODY}".encode("utf-16"),
    "a.html.gz": gzip.compress(f"<style>{STYLESHEET}</style>{HTML_BODY}".encode()),
    "a.epub": build_epub([f"<html><head><title/></head><body>{HTML_BODY}</body></html>"], STYLESHEET),
    "a.md": "---\ntitle: Page\n---\nA **litre** holds 10<sup>6</sup> cells of H₂O.[^1] ![A jar](a.png)\n\n"
    "> The [order](a.md) was ~~not~~ _published_\n> in `Ufa` today.\n\n```\ncode\n```\n- It is warm.\n\n"
    "[^1]: A note.\n",
    "a.fb2": '<?xml version="1.0" encoding="windows-1251"?><FictionBook xmlns:l="link"><description><p>Blurb.'
    "</p></description><body><p>A litre holds 10<sup>6</sup> cells of H<sub>2</sub>O.<a l:href='#1' "
    "type='note'>1</a></p><poem><v>The order was published</v><v>in Ufa today.</v></poem><p>It is warm.</p>"
    "</body><body name='notes'><p>A note.</p></body><binary>AAAA</binary></FictionBook>",
    "a.odt": build_odt(
        "<t:tracked-changes><t:p>Deleted.</t:p></t:tracked-changes>"
        '<t:p>A litre holds 10<t:span t:style-name="up">6</t:span> cells<t:span t:style-name="gone"> maybe'
        '</t:span> of H<t:span t:style-name="down">2</t:span>O.<t:note><t:p>A note.</t:p></t:note></t:p>'
        "<t:p>The order<t:s/>was published<t:line-break/>in Ufa today.</t:p><t:h>It is warm.</t:h>",
        '<t:style t:name="up"><t:text-properties t:text-position="super 58%"/></t:style>'
        '<t:style t:name="down"><t:text-properties t:text-position="-33% 58%"/></t:style>'
        '<t:style t:name="gone"><t:text-properties t:display="none"/></t:style>',
    ),
    "rtf.doc": r"{\rtf1\ansi{\header Page head\par}{\listtext\pard\plain 1.\tab}A litre holds 10{\super 6}"
    r" cells\v  maybe\v0  of H\sub 2\nosupersub O.{\footnote A note.}\par The {\field{\*\fldinst{HYPERLINK "
    r'"a.html"}}{\fldrslt order}} was {\deleted not }published\line in Ufa today.\par It is warm.\cell\row}',
    "a.docx": build_docx(
        "<w:p>"
        + build_run("A litre holds 10", '<w:vanish w:val="0"/>')
        + build_run("6", '<w:vertAlign w:val="superscript"/>')
        + build_run(" cells", "<w:rPrChange><w:rPr><w:vanish/></w:rPr></w:rPrChange>")
        + build_run(" maybe", '<w:rStyle w:val="Remark"/>')
        + build_run(" of H")
        + build_run("2", '<w:vertAlign w:val="subscript"/>')
        + build_run("O.")
        + build_run("[1]", '<w:vertAlign w:val="superscript"/>')
        + "</w:p><w:p><w:pPr><w:rPr><w:del/></w:rPr></w:pPr>"
        + build_run("The order was published in ")
        + f"</w:p><w:p><w:del><w:r><w:br/></w:r></w:del>{build_run('Ufa today. It is warm.')}</w:p>",
        '<w:style w:styleId="Base"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:styleId="Remark"><w:basedOn w:val="Base"/></w:style>',
    ),
    "a.vtt": "WEBVTT\n\nNOTE a remark\n\nintro\n00:01.000 --> 00:02.000 align:start\n<v Ann>A litre holds\n"
    "10⁶ cells of H₂O.\n\nsecond cue\n00:03.000 --> 00:04.000\n[music]\nThe order was published in\n\n"
    "00:04.100 --> 00:05.000\n<i>Ufa</i> today.\n- It is warm.\n",
    "subtitles.txt": "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}A litre holds...\n\n2\n"
    "00:00:09,000 --> 00:00:10,000\n...10⁶ cells of H₂O.\n\n3\n00:00:11,000 --> 00:00:12,000\n"
    "- The order was published in Ufa today.\n- It is warm.\n",
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_only_visible_body_text_is_read(tmp_path, name):
    [path] = write_files(tmp_path, {name: DOCUMENTS[name]})
    assert read_sentences(path, "en") == SENTENCES


@pytest.mark.parametrize("suffix", DOCUMENT_WRITERS)
def test_random_paragraphs_survive_each_format(tmp_path, suffix):
    generator = random.Random(0)
    words = ["river", "Ufa", "flows", "through", "ancient", "north-east", "1936", "valley", "and", "R&D"]
    sentences = [
        f"The {' '.join(generator.choices(words, k=generator.randint(3, 25)))} ends." for _ in range(400)
    ]
    paragraphs = [" ".join(sentences[start : start + 4]) for start in range(0, 400, 4)]
    [path] = write_files(tmp_path, {f"a{suffix}": DOCUMENT_WRITERS[suffix](paragraphs)})
    assert read_sentences(path, "en") == sentences


@pytest.mark.parametrize("name", [*DOCUMENTS, "a.pdf"])
def test_corrupt_document_is_read_or_refused_by_name(tmp_path, name):
    generator = random.Random(name)
    content = DOCUMENTS.get(name) or DOCUMENT_WRITERS[".pdf"](SENTENCES)
    content = content if isinstance(content, bytes) else content.encode()
    for _ in range(3 if name == "a.pdf" else 60):
        start = generator.randrange(len(content))
        stop = start + generator.choice([1, 20, len(content)])
        [path] = write_files(tmp_path, {name: content[:start] + generator.randbytes(1) + content[stop:]})
        try:
            assert all(read_sentences(path, "en"))
        except BuilderError as error:
            assert name in str(error)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", '<meta charset="koi8-r"><p>Ёлка растёт.'.encode("koi8-r")),
        ("a.html", '<meta charset="windows-1251"><p>Ёлка растёт.'.encode()),
        ("a.rtf", r"{\rtf1\ansi\ansicpg1251 Ёлка растёт.}".encode("cp1251")),
    ],
    ids=["declared", "stale-declaration", "unescaped"],
)
def test_encoding_of_markup_is_detected(tmp_path, name, content):
    assert read_sentences(*write_files(tmp_path, {name: content})) == ["Ёлка растёт."]


def test_text_after_many_unclosed_tags_is_read(tmp_path):
    [path] = write_files(tmp_path, {"a.html": "<font size=2>It is warm.<br>" * 3000})
    assert read_sentences(path, "en") == ["It is warm."] * 3000


def test_files_that_a_document_points_to_are_not_read(tmp_path):
    [other_path] = write_files(tmp_path, {"other.txt": "Outside text."})
    doctype = f'<!DOCTYPE a [<!ENTITY other SYSTEM "{other_path.as_uri()}">]>'
    files = {
        "a.fb2": f"{doctype}<FictionBook><body><p>It is warm.&other;</p></body></FictionBook>",
        "a.html": '<p>It is warm.</p><iframe src="other.txt"></iframe><object data="other.txt"></object>',
    }
    assert [read_sentences(path, "en") for path in write_files(tmp_path, files)] == [["It is warm."]] * 2


def test_pdf_heads_footnotes_and_line_end_hyphens_are_removed(tmp_path):
    pages = [
        [
            (800, 9, "Annual report"),
            (700, 12, "The library opened in the old school, and a second li-"),
            (686, 12, "brary was later built on the other side of the river in"),
            (100, 9, "1 A footnote on the school."),
            (50, 9, "Page 1"),
        ],
        [
            (800, 9, "Annual report"),
            (700, 12, "Ufa. It is open every day of the working week."),
            (50, 9, "Page 2"),
        ],
    ]
    assert read_sentences(*write_files(tmp_path, {"a.pdf": build_pdf(pages)}), "en") == [
        "The library opened in the old school, and a second library was later built on the other side of the "
        "river in Ufa.",
        "It is open every day of the working week.",
    ]


def test_scanned_pdf_is_refused_as_such(tmp_path):
    with pytest.raises(BuilderError, match=r"scan\.pdf has no text layer: it is a scanned PDF"):
        read_sentences(*write_files(tmp_path, {"scan.pdf": build_pdf([[], [(50, 9, "2")]])}))


def test_pdf_without_the_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(pdf_text, "find_spec", lambda _: None)
    with pytest.raises(BuilderError, match=r"pip install \"\.\[documents\]\""):
        read_sentences(*write_files(tmp_path, {"a.pdf": build_pdf([[]])}))


def test_converter_is_stopped_at_its_timeout(tmp_path, monkeypatch):
    monkeypatch.setattr(converters, "BASE_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr(converters, "TIMEOUT_SECONDS_PER_MEGABYTE", 0)
    with pytest.raises(BuilderError, match=r"a\.pdf exceeded the timeout"):
        read_sentences(*write_files(tmp_path, {"a.pdf": build_pdf([[]])}))


def test_editable_copy_of_a_document_is_preferred(tmp_path):
    write_files(tmp_path, dict.fromkeys(["a.ba.pdf", "a.ba.txt", "a.ru.html", "a.ru.odt"], ""))
    [pair] = pair_documents(tmp_path, tmp_path, ["ba", "ru"]).pairs
    assert (pair.source.name, pair.target.name) == ("a.ba.txt", "a.ru.odt")


def test_zipped_fb2_is_one_document(tmp_path):
    files = {"book.fb2.zip": build_zip({"123.fb2": DOCUMENTS["a.fb2"]}), "book.txt": ""}
    [pair] = pair_documents(*write_files(tmp_path, files), ["ba", "ru"]).pairs
    assert (pair.source.name, pair.target.name) == ("123.fb2", "book.txt")
