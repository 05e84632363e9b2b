"""Input formats, as common tools save them. The sentences are model-written."""

import bz2
import csv
import gzip
import io
import json
import lzma
import unicodedata
from xml.sax.saxutils import escape

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builder.filtering.inputs import find_input_sources
from builder.readers.sentences import read_rows, read_sentences, read_text
from builder.readers.sources import find_sources
from builder.recipes.bitext import load_filter_recipe
from builder.support.errors import BuilderError
from builder.text.normalization import normalize_text
from testbed.documents import build_zip
from tests.readers.helpers import AZ, EN, PAIRS, RECIPE, TSV, build_parquet, read_corpora, write_files

SWAPPED_TSV = "".join(f"{az}\t{en}\n" for en, az in PAIRS)


def format_csv(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def format_tmx(pairs, tags=("en", "az"), attribute="xml:lang"):
    units = ""
    for pair in pairs:
        variants = "".join(
            f'<tuv {attribute}="{tag}"><seg>{escape(text)}</seg></tuv>'
            for tag, text in zip(tags, pair, strict=True)
        )
        units += f"<tu>{variants}</tu>"
    return f"<tmx><header/><body>{units}</body></tmx>"


def format_json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def build_chats(prompt, request_sides):
    """Return a chat for each pair and each of `request_sides`: 0 translates from English, 1 into it."""
    names = ("English", "Azerbaijani")
    chats = []
    for pair in PAIRS:
        for side in request_sides:
            request = prompt.format(text=pair[side], source=names[side], target=names[1 - side])
            messages = [
                {"role": "user", "content": request},
                {"role": "assistant", "content": pair[1 - side]},
            ]
            chats.append({"messages": messages})
    return chats


TEXTS = {"en": EN.splitlines(), "az": AZ.splitlines()}
EQUIVALENT_FORMATS = {
    "moses": {"X.az-en.en": EN, "X.az-en.az": AZ},
    "moses, short names": {"X.az": AZ, "X.en": EN},
    "moses as txt": {"X_en.txt": EN, "X_az.txt": AZ},
    "moses, other codes": {"X.ENG": EN, "X.aze": AZ},
    "moses, compressed": {"X.en.gz": gzip.compress(EN.encode()), "X.az.xz": lzma.compress(AZ.encode())},
    "moses from Windows": {"X.en": "\ufeff" + EN.replace("\n", "\r\n"), "X.az": AZ.rstrip()},
    "moses, blank lines at the end": {"X.en": EN + "\n \n", "X.az": AZ},
    "moses, decomposed": {"X.en": EN.replace(" ", "\xa0"), "X.az": unicodedata.normalize("NFD", AZ)},
    "OPUS zip": {
        "az-en.txt.zip": build_zip(
            {"README": "", "notes.txt": "", "X.az-en.xml": "", "X.az-en.en": EN, "X.az-en.az": AZ}
        )
    },
    "macOS zip": {"a.zip": build_zip({"d/X.en": EN, "d/X.az": AZ, "__MACOSX/d/._X.en": b"\0\xff"})},
    "tsv": {"X.tsv": "en\taz\n" + TSV},
    "tsv, swapped": {"X.tsv": "Azerbaijani \tENGLISH\n" + SWAPPED_TSV},
    "tsv, no header": {"X.tsv": TSV},
    "tsv, swapped, no header": {"X.TSV": SWAPPED_TSV},
    "tsv whose name misleads": {"X.az-en.tsv": TSV},
    "tsv, header of roles": {"X.tsv": "src\ttgt\n" + SWAPPED_TSV},
    "tsv with scores": {
        "X.az-en.txt.bz2": bz2.compress("".join(f"1.07\t{az}\t{en}\n" for en, az in PAIRS).encode())
    },
    "tsv with URLs": {"X.tsv": "".join(f"http://a.az/x\t{en}\t{az}\n" for en, az in PAIRS)},
    "tsv from Windows": {"X.tsv": "\ufeffen\taz\r\n" + TSV.replace("\n", "\t\r\n") + "\t\t\r\n"},
    "tsv from an old Mac": {"X.tsv": TSV.replace("\n", "\r")},
    "tsv under a title": {"X.tsv": "My corpus\n\nen_text\taz_text\n" + TSV},
    "tsv from a spreadsheet": {"X.tsv": format_csv([("en", "az"), *PAIRS], delimiter="\t")},
    "tsv, all quoted": {"X.tsv": format_csv(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL)},
    "tsv, zstd": {"X.tsv.zst": pa.compress(TSV.encode(), "zstd", asbytes=True)},
    "csv": {"X.csv": format_csv(PAIRS)},
    "csv with semicolons": {"X.csv": format_csv([("en", "az"), *PAIRS], delimiter=";")},
    "csv with semicolons, no header": {"X.csv": format_csv(PAIRS, delimiter=";")},
    "csv with decimal commas": {"X.csv": format_csv([(*pair, "0,9") for pair in PAIRS], delimiter=";")},
    "csv from an old Mac": {"X.csv": format_csv(PAIRS, delimiter=";", lineterminator="\r")},
    "csv with Excel's hint": {"X.csv": "sep=;\n" + format_csv(PAIRS, delimiter=";")},
    "Excel's Unicode text": {"X.txt": format_csv(PAIRS, delimiter="\t").encode("utf-16")},
    "the languages' own names": {"X.tsv": "Azərbaycanca\tАнглийский язык\n" + SWAPPED_TSV},
    "fast_align separator": {"X.txt": TSV.replace("\t", " ||| ")},
    "moses, swapped": {"X.en": AZ, "X.az": EN},
    "a header that is wrong": {"X.tsv": "en\taz\n" + SWAPPED_TSV},
    "parallel directories": {"X/en/a/1.txt": EN, "X/az/a/1.txt": AZ},
    "a table in a language's directory": {"en/X.csv": format_csv(PAIRS)},
    "json lines": {
        "X.jsonl": format_json_lines({"id": 1, "translation": {"az": az, "en": en}} for en, az in PAIRS)
    },
    "json": {"X.json": json.dumps(PAIRS, indent=1)},
    "chat": {"X.jsonl": format_json_lines(build_chats("From {source} into {target}.\n\n{text}", [0, 1]))},
    "chat, one way": {
        "X.jsonl": format_json_lines(build_chats("Put into {target}: «{text}»\nBe exact.", [1]))
    },
    "chat, no instruction": {"X.jsonl": format_json_lines(build_chats("{text}", [1, 0]))},
    "chat in parquet": {
        "X.parquet": build_parquet(
            messages=[chat["messages"] for chat in build_chats("{source}: {text}", [0])]
        )
    },
    "tmx": {"X.tmx": format_tmx(PAIRS)},
    "tmx, three letters and entities": {
        "X.tmx": format_tmx(PAIRS, ("eng", "aze")).replace(" very", "&nbsp;very")
    },
    "tmx, line breaks": {"X.tmx": format_tmx(PAIRS).replace(" very ", '<ph x="1"/>very<ut>&lt;br&gt;</ut>')},
    "tmx, regions": {"X.tmx.gz": gzip.compress(format_tmx(PAIRS, ("EN-GB", "az-Latn-AZ"), "lang").encode())},
    "tmx, UTF-16": {"X.tmx": format_tmx(PAIRS).encode("utf-16")},
    "parquet": {
        "X.parquet": build_parquet(id=[1, 2, 3], az=TEXTS["az"], en=TEXTS["en"], en_title=TEXTS["az"])
    },
    "parquet, a release": {
        "X.parquet": build_parquet(en_text=TEXTS["en"], az_text=TEXTS["az"], source=TEXTS["en"])
    },
    "parquet, compressed": {
        "X.parquet.gz": gzip.compress(build_parquet(source=TEXTS["az"], target=TEXTS["en"]))
    },
    "parquet from the Hub": {
        "X.parquet": build_parquet(translation=[{"azj_Latn": az, "eng_Latn": en} for en, az in PAIRS])
    },
}


@pytest.mark.parametrize("files", EQUIVALENT_FORMATS.values(), ids=EQUIVALENT_FORMATS)
def test_every_format_gives_the_same_pairs(tmp_path, files):
    assert read_corpora(write_files(tmp_path, files)) == [("X", *pair) for pair in PAIRS]


TEXT_EDGE_CASES = {
    "only LF ends a line": (
        {"X.en": "a\nb\u2028c\u2029d\x85e\rf\tg\nh\n", "X.az": "1\n2\n3\n"},
        [("a", "1"), ("b c d e f g", "2"), ("h", "3")],
    ),
    "an empty side keeps its line": (
        {"X.en": "a\nb\nc\n", "X.az": "1\n\n3\n"},
        [("a", "1"), ("b", ""), ("c", "3")],
    ),
    "an open quote, null and NA are text": (
        {"X.tsv": '"Wait\tGözlə\nnull\tsıfır\nNA\tyoxdur\nSnow\tQar\n'},
        [('"Wait', "Gözlə"), ("null", "sıfır"), ("NA", "yoxdur"), ("Snow", "Qar")],
    ),
    "a quote closed on a later line joins nothing": (
        {"X.tsv": '"Wait\tGözlə\nnow"\tindi\n'},
        [('"Wait', "Gözlə"), ('now"', "indi")],
    ),
    "quoted speech keeps its quotes": (
        {"X.tsv": '"Wait."\t"Gözlə."\nSnow\tQar\n'},
        [('"Wait."', '"Gözlə."'), ("Snow", "Qar")],
    ),
    "a spreadsheet's line break and tab": (
        {"X.tsv": 'en\taz\n"Wait\nhere"\tGözlə\nSnow\t"Ağ\tqar"\n'},
        [("Wait here", "Gözlə"), ("Snow", "Ağ qar")],
    ),
    "the name orders columns whose letters do not": ({"X.az-en.tsv": "Salam\tHello\n"}, [("Hello", "Salam")]),
    "escapes and mojibake are repaired, and quotes are unchanged": (
        {"X.en": "“A” &amp;amp; &quot;B&quot; AT&T", "X.az": "Çay çox genişdir".encode().decode("cp1252")},
        [('“A” & "B" AT&T', "Çay çox genişdir")],
    ),
    "zero-width characters are removed unless orthographic": (
        {"X.en": "a \u200bb\xadc\u200e", "X.az": "\u200cمی\u200cروم"},
        [("a bc", "می\u200cروم")],
    ),
    "notes may outnumber the rows": (
        {"X.tsv": "# a\n# b\nSnow\tAğ qar\n"},
        [("# a", ""), ("# b", ""), ("Snow", "Ağ qar")],
    ),
    "control characters are removed": ({"X.en": "a\0 b\n", "X.az": "\ufeff\ufeffc\n"}, [("a b", "c")]),
    "a missing value is an empty side": (
        {"X.parquet": build_parquet(en=["a", None], az=["b", "c"])},
        [("a", "b"), ("", "c")],
    ),
    "tmx codes, notes and other languages are not text": (
        {
            "X.tmx": '<tmx><tu><note>n</note><tuv xml:lang="de"><seg>Wort</seg></tuv><tuv xml:lang="en">'
            "<prop>p</prop><seg>A <bpt>&lt;b&gt;</bpt><hi>big</hi><ept>&lt;/b&gt;</ept> word</seg></tuv>"
            '<tuv xml:lang="az"><seg>Söz</seg></tuv></tu>'
            '<tu><tuv xml:lang="en"><seg>Alone</seg></tuv></tu></tmx>'
        },
        [("A big word", "Söz"), ("Alone", "")],
    ),
}


@pytest.mark.parametrize(("files", "pairs"), TEXT_EDGE_CASES.values(), ids=TEXT_EDGE_CASES)
def test_special_characters_keep_pairs_aligned(tmp_path, files, pairs):
    assert [row[1:] for row in read_corpora(write_files(tmp_path, files))] == pairs


INVALID_FILES_BY_MESSAGE = {
    r"X.en has 1,000 lines but .*X.az has 998": {"X.en": "a\n" * 1000, "X.az": "b\n" * 998},
    r"X.en has 3 lines but .*X.az has 2": {"X.en": EN, "X.az": "a\nb\n\n\n"},
    r"X.en has no partner. Put X.az beside it": {"X.en": EN},
    r"X.az, line 2, is not UTF-8": {"X.en": EN, "X.az": "a\nçay\nc\n".encode("cp1254")},
    r"saved as Windows-1251, which put": {
        "X.tsv": "Ҡала ҙур\tЭтот город очень большой и красивый\n".encode("cp1251", "replace") * 9
    },
    r"X.xlsx is not a valid workbook": {"X.xlsx": b"PK"},
    r"X.jsonl, line 2, is not valid JSON": {"X.jsonl": '{"en": "a", "az": "b"}\n{"en"'},
    r"line 2, reaches the limit": {"X.tsv": "a\tb\n" + "x" * 2_000_000},
    r"X.tsv.gz is cut short": {"X.tsv.gz": gzip.compress(TSV.encode())[:-20]},
    r"X.tsv.zst is cut short": {"X.tsv.zst": pa.compress(TSV.encode(), "zstd", asbytes=True)[:-20]},
    r"X.zip is cut short": {"X.zip": build_zip({"X.en": EN, "X.az": AZ})[:-30]},
    r"X.parquet is cut short": {"X.parquet": build_parquet(**TEXTS)[:-30]},
    r"X.zip holds no bitext": {"X.zip": build_zip({"X.de": EN, "X.fr": AZ})},
    r"X.doc does not tell its format": {"X.doc": b"PK"},
    r"ambiguous: nothing shows which column is English": {"X.tsv": "Hello\tSalam\n"},
    r"ambiguous: it has 3 columns of text": {"X.tsv": "Hello\tSalam\tHallo\n"},
    r"has no two columns of text. Put a tab": {"X.txt": EN},
    r"has no az columns among en, de": {"X.tsv": "en\tde\nGreen\tGrün\n"},
    r"has 2 en columns": {"X.parquet": build_parquet(en=["a"], english=["b"], az=["c"])},
    r"line 5, has 3 columns where the table has 2": {"X.tsv": f"en\taz\n{TSV}a\tb\tc\n"},
    r"header on line 4, and rows above it": {"X.tsv": f"{TSV}en\taz\n{TSV}"},
    r"line 3, has a misplaced quote": {"X.csv": 'en,az\n"a,b\nc,d\n'},
    r"X.tmx is not well-formed XML .*line 1": {"X.tmx": format_tmx(PAIRS)[:-20]},
    r"has no az text; its languages are en, tr": {"X.tmx": format_tmx(PAIRS, ("en", "tr"))},
}


@pytest.mark.parametrize(("message", "files"), INVALID_FILES_BY_MESSAGE.items(), ids=INVALID_FILES_BY_MESSAGE)
def test_invalid_file_error_names_file_and_cause(tmp_path, message, files):
    with pytest.raises(BuilderError, match=message):
        read_corpora(write_files(tmp_path, files))


def test_moses_partner_and_directory_corpora_are_discovered(tmp_path):
    write_files(tmp_path, {"a.en": EN, "a.az": AZ, "b.tsv": TSV, "README.txt": "Hello"})
    english = tmp_path / "a.en"
    assert [row[0] for row in read_corpora([english])] == ["a"] * 3
    assert [row[0] for row in read_corpora([tmp_path, english])] == ["a"] * 3 + ["b"] * 3


def test_directory_is_read_recursively_and_skipped_files_are_logged(tmp_path, capsys):
    files = {
        "a.txt": TSV,
        "d/en/1.txt": EN,
        "d/az/1.txt": AZ,
        "d/en/2.txt": EN,
        "n.txt": EN,
        "p.pdf": "",
        ".x": "",
    }
    write_files(tmp_path, files)
    assert [row[0] for row in read_corpora([tmp_path])] == ["a"] * 3 + ["d"] * 3
    messages = capsys.readouterr().err.splitlines()
    for message, expected in zip(messages, ["2.txt has no partner", "n.txt", "p.pdf"], strict=True):
        assert expected in message
    assert read_corpora([tmp_path / "d/az/1.txt"]) == [("d", *pair) for pair in PAIRS]


def test_explicit_separator_is_used(tmp_path):
    paths = write_files(tmp_path, {"X.txt": TSV.replace("\t", " => ")})
    assert read_corpora(paths, separator="=>") == [("X", *pair) for pair in PAIRS]


def test_reference_files_give_the_same_pairs(shared, tmp_path):
    (tmp_path / "r.toml").write_text('name = "r"\nsource = "ba"\ntarget = "ru"', encoding="utf-8")
    recipe = load_filter_recipe(str(tmp_path / "r.toml"))
    directory = shared / "cases/files/as-saved"
    expected_pairs = [tuple(row.values()) for row in read_rows(directory / "pairs.jsonl")]
    assert len(expected_pairs) == 8
    paths = list(directory.glob("[a-z]*"))
    assert len(paths) >= 12
    for path in paths:
        pair_count = 6 if path.is_dir() else 8
        assert [row[1:] for row in read_corpora([path], recipe)] == expected_pairs[:pair_count], path
    assert read_corpora([directory / "russian-windows.zip"], recipe)[0][0] == "Погода"


@pytest.mark.parametrize(
    "files",
    [EQUIVALENT_FORMATS[name] for name in EQUIVALENT_FORMATS if "chat" not in name and "zip" not in name],
)
def test_read_sentences_yields_both_sides_of_every_format(tmp_path, files):
    assert set(map(normalize_text, read_sentences(write_files(tmp_path, files)))) >= {
        *TEXTS["en"],
        *TEXTS["az"],
    }


def test_reference_test_sets_yield_their_sentences(shared):
    directory = shared / "cases/files/test-sets"
    russian = {row["ru"] for row in read_rows(directory / "pairs.ndjson")}
    paths = list(directory.glob("[a-z]*"))
    assert len(paths) >= 6
    for path in paths:
        assert len(russian.intersection(read_sentences([path]))) == 5, path


@pytest.mark.parametrize(
    "files", [{"a.po": 'msgid "a"'}, {"a.doc": "a"}, {"a.txt": '{"en": "a"}'}, {"a.xml": "<a>b</a>"}]
)
def test_unknown_test_set_format_error_names_the_file(tmp_path, files):
    with pytest.raises(BuilderError, match=next(iter(files))):
        list(read_sentences(write_files(tmp_path, files)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1251"])
def test_read_text_detects_encoding_and_normalizes_newlines(tmp_path, encoding):
    text = "Река здесь очень широкая.\n\nЛетом по ней ходят большие пароходы.\n"
    assert read_text(*write_files(tmp_path, {"a.txt": text.replace("\n", "\r\n").encode(encoding)})) == text


def test_read_rows_skips_title_and_refuses_extra_columns(tmp_path):
    table = "Reviews\nID,Verdict,ru\np1, good\n"
    assert list(read_rows(*write_files(tmp_path, {"a.csv": table}))) == [
        {"id": "p1", "verdict": "good", "ru": ""}
    ]
    with pytest.raises(BuilderError, match="line 4, has 4 columns"):
        list(read_rows(*write_files(tmp_path, {"a.csv": table + "p2,minor,Да, так\n"})))


def test_files_named_after_opus_corpora_get_recipe_order_and_licence(tmp_path):
    paths = write_files(tmp_path, {"mine.tsv": TSV, "NLLB.az-en.tsv": TSV, "Tatoeba.az-en.tsv": TSV})
    found = [(source.name, source.record.licence) for source in find_input_sources(paths, RECIPE, [])]
    assert found == [("mine", None), ("Tatoeba", "CC BY 2.0 FR"), ("NLLB", "ODC-By")]


def test_reference_tmx_is_read_in_recipe_order(shared, tmp_path):
    (tmp_path / "r.toml").write_text('name = "r"\nsource = "ru"\ntarget = "ba"', encoding="utf-8")
    recipe = load_filter_recipe(str(tmp_path / "r.toml"))
    [source] = find_sources([shared / "data/parallel/constitution.tmx"], recipe.languages)
    pairs = list(source.read_pairs(recipe.languages))
    assert len(pairs) == 551
    assert not any("ҡ" in russian for russian, _ in pairs)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.lists(st.tuples(*[st.text(" \"',;<&é\u2028\x85a1").map("w{}x".format)] * 2), min_size=1, max_size=5)
)
def test_arbitrary_text_round_trips_through_each_format(tmp_path_factory, pairs):
    rows = [("en", "az"), *pairs]
    files = {
        "raw.tsv": "".join(f"{en}\t{az}\n" for en, az in rows),
        "sheet.tsv": format_csv(rows, delimiter="\t"),
        "sheet.csv": format_csv(rows),
        "memory.tmx": format_tmx(pairs),
    }
    paths = write_files(tmp_path_factory.mktemp("any"), files)
    assert len(paths) == 4
    for path in paths:
        assert [row[1:] for row in read_corpora([path])] == [
            (normalize_text(en), normalize_text(az)) for en, az in pairs
        ]
