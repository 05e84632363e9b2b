"""Pairing of documents by name, and sentence extraction from .txt and .docx files."""

import textwrap

import docx
import pytest
from docx.oxml import OxmlElement

import builder
from builder.readers.documents import pair_documents
from tests.readers.helpers import read_sentences
from tests.support.story import (
    RU_SENTENCES,
    get_paragraphs,
    write_document,
)


def test_one_directory_may_contain_both_languages(tmp_path):
    for name in "1.ba.txt", "1.ru.docx", "ba/2.txt", "ru/2.txt", "3.ba", "3.ru", "notes.txt":
        write_document(tmp_path / name, ["Text."])
    pairs = pair_documents(tmp_path, tmp_path, ["ba", "ru"]).pairs
    assert [(name, source.name, target.name) for name, source, target in pairs] == [
        ("1", "1.ba.txt", "1.ru.docx"),
        ("3", "3.ba", "3.ru"),
        ("2", "2.txt", "2.txt"),
    ]
    write_document(tmp_path / "1_ba.docx", ["Text."])
    with pytest.raises(builder.BuilderError, match="same document by name"):
        pair_documents(tmp_path, tmp_path, ["ba", "ru"])


@pytest.mark.parametrize("width", [50, 60, 72, 100, 1000])
@pytest.mark.parametrize(("gap", "indent"), [("\n\n", ""), ("\n", "    "), ("\n", "")])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("cp1251", "\r\n")])
def test_sentences_are_independent_of_wrapping_and_encoding(tmp_path, width, gap, indent, encoding, newline):
    text = gap.join(textwrap.fill(text, width, initial_indent=indent) for text in get_paragraphs(1))
    (tmp_path / "ru.txt").write_text(text, encoding=encoding, newline=newline)
    assert read_sentences(tmp_path / "ru.txt") == RU_SENTENCES


def test_words_hyphenated_at_line_end_are_rejoined(tmp_path):
    lines = ["Кто-то принёс в библио-", "теку карту, а потом кто-", "то повесил её в чита-", "льном зале."]
    assert read_sentences(write_document(tmp_path / "ru.txt", lines)) == [
        "Кто-то принёс в библиотеку карту, а потом кто-то повесил её в читальном зале."
    ]


def test_list_items_are_separate_sentences(tmp_path):
    lines = ["Читатель обязан:", "а) беречь книги;", "б) возвращать их в срок;", "в) соблюдать тишину."]
    assert read_sentences(write_document(tmp_path / "ru.txt", lines)) == lines


def test_docx_tables_and_tracked_insertions_are_read(tmp_path):
    document = docx.Document()
    document.add_heading(RU_SENTENCES[0])
    paragraph = document.add_paragraph(RU_SENTENCES[1])
    insertion = OxmlElement("w:ins")
    insertion.append(paragraph.add_run(f" {RU_SENTENCES[2]}").element)
    paragraph._p.append(insertion)
    document.add_table(1, 1).cell(0, 0).text = RU_SENTENCES[3]
    document.save(tmp_path / "ru.docx")
    assert read_sentences(tmp_path / "ru.docx") == RU_SENTENCES[:4]
