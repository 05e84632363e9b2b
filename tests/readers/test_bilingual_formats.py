"""XLIFF, PO, the tables of documents, hidden sheets, and directories with a bad file."""

import io
import zipfile

import pytest

from builder.support.errors import BuilderError
from testbed.documents import build_docx, build_odt, build_zip
from tests.readers.helpers import TSV, build_xlsx, read_corpora, write_files

EXPECTED_PAIRS = [("Snow fell.", "Qar yağdı."), ("It is cold.", "Hava soyuqdur.")]


def build_word_table(rows):
    cells = ("".join(f"<w:tc><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>" for text in row) for row in rows)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"


def build_odt_table(rows):
    cells = ("".join(f"<t:table-cell><t:p>{text}</t:p></t:table-cell>" for text in row) for row in rows)
    return "<t:table>" + "".join(f"<t:table-row>{row}</t:table-row>" for row in cells) + "</t:table>"


FILES = {
    "version1.xlf": '<xliff><file source-language="az-Latn-AZ" target-language="en-GB"><body><group>'
    '<trans-unit><source><g id="1">Qar</g><x id="2"/>yağdı.</source>'
    "<target>Snow <bpt>&lt;b></bpt>fell.</target>"
    "<note>A note.</note><alt-trans><source>Qar</source><target>Draft.</target></alt-trans></trans-unit>"
    '</group><trans-unit><source>Yeni.</source><target state="needs-translation">Yeni.</target></trans-unit>'
    "<trans-unit><source>Boş.</source></trans-unit>"
    '<trans-unit><source>Hava <mrk mtype="term">soyuqdur</mrk>.</source><target>It is cold.</target>'
    "</trans-unit></body></file></xliff>",
    "segmented.sdlxliff": '<xliff><file source-language="en"><trans-unit><source>Snow fell. It is cold.'
    '</source><seg-source><mrk mtype="seg" mid="1">Snow fell.</mrk> '
    '<mrk mtype="seg" mid="2">It is cold.</mrk>'
    '</seg-source><target><mrk mtype="seg" mid="1">Qar yağdı.</mrk> <mrk mtype="seg" mid="2">Hava '
    '<mrk mtype="x-sdl-deleted">çox </mrk>soyuqdur.</mrk></target></trans-unit></file></xliff>',
    "version2.xliff": '<xliff srcLang="en" trgLang="az"><file><unit><mtc:matches><source>Snow</source>'
    "<target>Qar</target></mtc:matches>"
    "<segment><source><pc>Snow</pc> fell.</source><target>Qar yağdı.</target>"
    "</segment><ignorable><source> </source></ignorable><segment><source>It is cold.</source>"
    "<target>Hava soyuqdur.</target></segment></unit></file></xliff>",
    "tagged.po": 'msgid ""\nmsgstr "Language: az\\n"\n\nmsgctxt "weather"\nmsgid ""\n"Snow "\n"fell."\n'
    'msgstr "Qar yağdı."\n\n#, fuzzy\nmsgid "Rain."\nmsgstr "Qar."\n\nmsgid "Hail."\nmsgstr ""\n\n'
    'msgid "It is cold."\nmsgid_plural "They are cold."\nmsgstr[0] "Hava soyuqdur."\nmsgstr[1] "Soyuq."\n\n'
    '#~ msgid "Old."\n#~ msgstr "Köhnə."\n',
    "untagged.po": 'msgid "Qar yağdı."\nmsgstr "Snow fell."\n\n'
    'msgid "Hava soyuqdur."\nmsgstr "It is cold."\n',
    "tables.docx": build_docx(
        build_word_table([["Title"], ["No.", "Azerbaijani", "English"], ["1", "Qar yağdı.", "Snow fell."]])
        + build_word_table([["en", "az"], EXPECTED_PAIRS[1]])
    ),
    "table.odt": build_odt(build_odt_table(EXPECTED_PAIRS)),
}


def read_pairs(paths):
    return [(source, target) for _, source, target in read_corpora(paths)]


@pytest.mark.parametrize("name", FILES)
def test_only_translated_units_are_read(tmp_path, name):
    assert read_pairs(write_files(tmp_path, {name: FILES[name]})) == EXPECTED_PAIRS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.po", FILES["tagged.po"].replace("Language: az", "Language: tr"), "has no az text"),
        ("a.po", 'msgid "Snow"\nQar\n', "not a valid PO file"),
        ("a.docx", build_docx("<w:p><w:r><w:t>Snow</w:t></w:r></w:p>"), "has no table.*`align`"),
    ],
    ids=["other-language", "syntax", "no-table"],
)
def test_file_without_the_pairs_is_refused(tmp_path, name, content, message):
    with pytest.raises(BuilderError, match=message):
        read_pairs(write_files(tmp_path, {name: content}))


def test_hidden_sheet_is_skipped_and_named(tmp_path, capsys):
    workbook = build_xlsx({"A1": "en", "B1": "az", "A2": "Snow", "B2": "Qar"})
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    hidden_sheet = b'<sheet name="Draft" sheetId="2" state="hidden" r:id="r"/></sheets>'
    parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace(b"</sheets>", hidden_sheet)
    assert read_pairs(write_files(tmp_path, {"a.xlsx": build_zip(parts)})) == [("Snow", "Qar")]
    assert "sheet Draft is hidden" in capsys.readouterr().err


def test_bad_files_do_not_stop_a_directory(tmp_path, capsys):
    bad_files = {"b.xlsx": "text", "c.xlf": FILES["version1.xlf"][:-20], "d.tsv": "", "e.docx": "text"}
    write_files(tmp_path, {"a.tsv": TSV, **bad_files})
    assert {name for name, _, _ in read_corpora([tmp_path])} == {"a"}
    messages = capsys.readouterr().err
    assert [name for name in bad_files if name not in messages] == []


def test_one_line_note_in_a_directory_is_not_a_corpus(tmp_path):
    write_files(tmp_path, {"a.tsv": TSV, "note.txt": "We went through the rows; all is fine.\n"})
    assert {name for name, _, _ in read_corpora([tmp_path])} == {"a"}
