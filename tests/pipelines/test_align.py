"""`align`, on a model-written story and its translation."""

import json
import re
import shutil
import textwrap
from collections import Counter

import pyarrow.parquet as pq
import pytest

import builder
from testbed.releases import read_files, read_training_rows
from tests import support
from tests.support.story import (
    BA_SENTENCES,
    FAITHFUL_PAIRS,
    LINKS,
    RU_SENTENCES,
    get_paragraphs,
    write_document,
)


def read_pairs(release):
    return [(row["ba_text"], row["ru_text"]) for row in pq.read_table(release / "default").to_pylist()]


@pytest.fixture(scope="module")
def work(new_work):
    return new_work()


@pytest.fixture
def align(work, tmp_path):
    return lambda *paths, **options: builder.align(
        *paths, out=tmp_path / "out", work=work, workers=1, **options
    )


def test_two_directories_give_release_that_other_commands_accept(work, tmp_path):
    write_document(tmp_path / "ba/tales/library_ba.docx", get_paragraphs(0))
    write_document(
        tmp_path / "ru/tales/Library.txt", [textwrap.fill(text, 50) + "\n" for text in get_paragraphs(1)]
    )
    write_document(tmp_path / "ru/alone.txt", RU_SENTENCES)
    write_document(tmp_path / "ru/scan.pdf", ["%PDF"])
    out = tmp_path / "out"
    options = ("--work", work, "--licence", "CC BY 4.0", "--save-rejected")
    process_result = support.run_cli("align", tmp_path / "ba", tmp_path / "ru", "--out", out, *options)
    assert "alone.txt" in process_result.stderr and "scan.pdf" in process_result.stderr
    assert read_pairs(out) == FAITHFUL_PAIRS
    assert pq.read_table(out / "rejected.parquet")["rule"].to_pylist() == ["numbers"]
    card = (out / "README.md").read_text(encoding="utf-8")
    assert 'license: "cc-by-4.0"' in card and "tales/library" in card
    assert "Wikipedia" not in card and str(tmp_path) not in card

    builder.export(out, format="tsv", out=tmp_path / "export")
    assert "CC BY 4.0" in (tmp_path / "export/ATTRIBUTION.txt").read_text(encoding="utf-8")
    builder.review(out, out=tmp_path / "page.html")
    assert (tmp_path / "page.html").is_file()
    assert "LICENSE.md" in support.run_cli("publish", "owner/name", "--release", out, "--dry-run").stdout


def test_renamed_documents_keep_their_licence(align, tmp_path):
    for side, code in enumerate(("ba", "ru")):
        first, *rest = get_paragraphs(side)
        write_document(tmp_path / code / "opening.txt", [first])
        write_document(tmp_path / code / "ending.txt", rest)
    align(tmp_path / "ba", tmp_path / "ru", licence="CC BY 4.0")
    for path in [*tmp_path.glob("ba/*.txt"), *tmp_path.glob("ru/*.txt")]:
        path.rename(path.with_stem(f"new-{path.stem}"))
    align(tmp_path / "ba", tmp_path / "ru")
    sources = json.loads((tmp_path / "out/metadata.json").read_bytes())["sources"]
    licences = {source["name"]: source["licence"] for source in sources}
    assert licences == {"new-opening": "CC BY 4.0", "new-ending": "CC BY 4.0"}


def test_rebuild_inherits_reviews_test_sets_and_splits(align, tmp_path):
    documents = (
        write_document(tmp_path / "ba.txt", BA_SENTENCES),
        write_document(tmp_path / "ru.txt", RU_SENTENCES),
    )
    release = align(*documents, lines=True, test_size=2, save_rejected=True).folder
    assert Counter(row["split"] for row in read_training_rows(release))["test"] == 2
    splits = {row["id"]: row["split"] for row in read_training_rows(release)}
    excluded, wrong, *_ = (row for row in read_training_rows(release) if row["split"] == "train")
    [mismatched] = pq.read_table(release / "rejected.parquet").to_pylist()
    corrected_text = mismatched["ru_text"].replace("25", "15")
    reviews = f"id\tverdict\tru\n{wrong['id']}\twrong\t\n{mismatched['id']}\twrong\t{corrected_text}\n"
    (tmp_path / "reviews.tsv").write_text(reviews, encoding="utf-8")
    test_set = write_document(tmp_path / "test.txt", [excluded["ru"]])

    align(*documents, lines=True, reviews=tmp_path / "reviews.tsv", exclude=test_set)
    rows = {row["id"]: row for row in read_training_rows(release)}
    corrected = rows.pop(mismatched["id"])
    assert (corrected["ru"], corrected["review"]) == (corrected_text, "wrong")
    assert corrected["faithfulness"] >= 0.3 and corrected["document"] == corrected["source"]
    del splits[excluded["id"]], splits[wrong["id"]]
    assert {pair_id: row["split"] for pair_id, row in rows.items()} == splits
    files = read_files(release)
    align(*documents, lines=True)
    assert read_files(release) == files


def test_link_indices_are_input_line_indices(align, tmp_path):
    ba, ru = (
        write_document(tmp_path / "ba.txt", ["", *BA_SENTENCES]),
        write_document(tmp_path / "ru.txt", RU_SENTENCES),
    )
    align(ba, ru, lines=True, links=tmp_path / "links")
    parsed_links = [
        tuple(map(json.loads, line.split(":"))) for line in (tmp_path / "links").read_text().splitlines()
    ]
    assert [
        ([BA_SENTENCES[index - 1] for index in source], [RU_SENTENCES[index] for index in target])
        for source, target in parsed_links
    ] == LINKS


def test_captions_get_null_alignments_and_line_split_at_colon_is_merged(align, tmp_path):
    captions = ["Читальный зал", "Вид на библиотеку", "Фарида Галиева с читателями", "Фото из архива"]
    ru = [
        *RU_SENTENCES[:5],
        *captions,
        "В годы войны здесь размещалось вот что:",
        "госпиталь.",
        *RU_SENTENCES[6:],
    ]
    files = write_document(tmp_path / "a.ba.txt", BA_SENTENCES), write_document(tmp_path / "a.ru.txt", ru)
    align(*files, lines=True, links=tmp_path / "links.txt")
    links = (tmp_path / "links.txt").read_text().splitlines()
    assert links[3:9] == ["[3]:[3, 4]", "[]:[5]", "[]:[6]", "[]:[7]", "[]:[8]", "[4]:[9, 10]"]


def test_reordered_sentences_are_aligned(align, tmp_path):
    ba, ru = zip(*FAITHFUL_PAIRS, strict=True)
    reordered = [ru[index] for index in (0, 1, 2, 3, 4, 5, 8, 7, 6, 9, 10, 11)]
    files = write_document(tmp_path / "a.ba.txt", ba), write_document(tmp_path / "a.ru.txt", reordered)
    assert read_pairs(align(*files, lines=True).folder) == FAITHFUL_PAIRS


def test_overwrite_that_loses_pairs_requires_replace(align, tmp_path):
    ba, ru = tmp_path / "ba.txt", tmp_path / "ru.txt"
    align(write_document(ba, BA_SENTENCES[:3]), write_document(ru, RU_SENTENCES[:3]))
    assert align(write_document(ba, get_paragraphs(0)), write_document(ru, get_paragraphs(1))).kept == len(
        FAITHFUL_PAIRS
    )
    with pytest.raises(builder.BuilderError, match=r"lose at least.*--replace"):
        align(write_document(ba, BA_SENTENCES[-1:]), write_document(ru, RU_SENTENCES[-1:]))
    assert align(ba, ru, replace=True).kept == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("ru.txt", b"", "nothing to align"),
        ("ru.doc", b"\xd0\xcf\x11\xe0", "Word 97–2003.*Save it as .docx"),
        ("ru.txt", b"{\\rtf1 text", "RTF group is not closed"),
        ("ru.docx", b"text", "not what its name says"),
        ("ru.txt", b"word " * 3000, "sentence of over 10,000 characters"),
    ],
    ids=range(5),
)
def test_invalid_document_raises_error_and_writes_nothing(align, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(builder.BuilderError, match=message):
        align(write_document(tmp_path / "ba.txt", BA_SENTENCES), tmp_path / name)
    assert not (tmp_path / "out").exists()


def test_links_never_overwrite_a_document(align, tmp_path):
    ba, ru = (
        write_document(tmp_path / "ba.txt", BA_SENTENCES),
        write_document(tmp_path / "ru.txt", RU_SENTENCES),
    )
    with pytest.raises(builder.BuilderError, match="file of its own"):
        align(ba, ru, links=ru)


def test_bad_file_does_not_stop_a_directory(align, tmp_path, capsys):
    for side, code in enumerate(("ba", "ru")):
        write_document(tmp_path / f"in/story.{code}.txt", get_paragraphs(side))
        (tmp_path / f"in/broken.{code}.epub").write_text("Text.")
    align(tmp_path / "in", tmp_path / "in")
    assert read_pairs(tmp_path / "out") == FAITHFUL_PAIRS
    assert "broken.ba.epub" in capsys.readouterr().err


def test_links_cross_a_paragraph_break_that_one_side_lacks(align, tmp_path):
    paragraphs = [
        text.replace("книг. ", "книг.\n").replace("ей стала ", "ей стала\n") for text in get_paragraphs(1)
    ]
    align(
        write_document(tmp_path / "ba.txt", get_paragraphs(0)),
        write_document(tmp_path / "ru.txt", paragraphs),
    )
    assert read_pairs(tmp_path / "out") == FAITHFUL_PAIRS


def test_rule_that_drops_most_pairs_is_named_with_an_example(align, work, tmp_path, capsys):
    rows = [(f"{ba[:-1]} (77).", f"{ru[:-1]} (99).") for ba, ru in FAITHFUL_PAIRS[1:9]] + FAITHFUL_PAIRS[9:]
    ba, ru = zip(*rows, strict=True)
    paths = [write_document(tmp_path / "a.ba.txt", ba), write_document(tmp_path / "a.ru.txt", ru)]
    align(*paths, lines=True)
    builder.filter_bitext("ba-ru", paths, out=tmp_path / "filtered", work=work, workers=1)
    warning = r"the rule `numbers` dropped 8 of the 11 pairs of a\. For example.*\n.*\(77\)\.\n.*\(99\)\."
    assert len(re.findall(warning, capsys.readouterr().err)) == 2


@pytest.mark.parametrize("is_zipped", [False, True])
def test_exported_sample_stays_marked_as_sample(align, tmp_path, is_zipped):
    ba, ru = zip(*FAITHFUL_PAIRS, strict=True)
    release = align(write_document(tmp_path / "a.ba", ba), write_document(tmp_path / "a.ru", ru)).folder
    manifest = json.loads((release / "metadata.json").read_text(encoding="utf-8"))
    assert not manifest["sample"]
    manifest["sample"] = manifest["sources"][0]["sample"] = True
    (release / "metadata.json").write_text(json.dumps(manifest), encoding="utf-8")
    export = tmp_path / "export"
    builder.export(release, format="moses", out=export)
    if is_zipped:
        export = shutil.make_archive(str(export), "zip", export)
    align(export, export, lines=True)
    assert json.loads((release / "metadata.json").read_text(encoding="utf-8"))["sample"]
