"""`align` pairs files by content, on parts of a model-written story and on model-written reports."""

import json

import pytest

import builder
from builder.sentence_alignment.document import DocumentPair
from builder.sentence_alignment.document_matching import score_given_pairs
from builder.text.document import Document
from tests.support.story import FAITHFUL_PAIRS, write_document

# Each is (Bashkir sentences, Russian sentences).
FOUNDING, WAR, TODAY = (
    tuple(zip(*FAITHFUL_PAIRS[span], strict=True)) for span in (slice(1, 4), slice(4, 6), slice(8, 11))
)
FOOTER = (
    "Беҙҙең яңылыҡтарға социаль селтәрҙәрҙә яҙылығыҙ.",
    "Подписывайтесь на наши новости в социальных сетях.",
)


def create_report(cases, recoveries, tests):
    source = f"Тәүлек эсендә {cases} кеше ауырыған, {recoveries} кеше һауыҡҡан һәм {tests} тест яһалған."
    target = f"За сутки заболели {cases} человек, выздоровели {recoveries}, сделано {tests} тестов."
    return [source], [target]


@pytest.fixture
def pair_files(new_work, tmp_path):
    def run_align(sources, targets, **options):
        for side, (code, documents) in enumerate((("ba", sources), ("ru", targets))):
            for name, document in documents.items():
                write_document(tmp_path / code / f"{name}.txt", document[side])
        out = tmp_path / "out"
        builder.align(tmp_path / "ba", tmp_path / "ru", out=out, work=new_work(), workers=1, **options)
        return json.loads((out / "metadata.json").read_text(encoding="utf-8"))["document_pairs"]

    return run_align


def get_summaries(records):
    return [f"{record['source_file']} {record['target_file']} {record['paired_by']}" for record in records]


def test_content_pairs_the_files_that_names_leave(pair_files, capsys):
    records = pair_files(
        {"a": FOUNDING, "alone": create_report(11, 12, 13), "today": TODAY},
        {"today": TODAY, "x": WAR, "y/z": FOUNDING},
    )
    assert get_summaries(records) == ["a.txt y/z.txt content", "today.txt today.txt name"]
    assert 0.6 < records[0]["score"] <= 1 and records[1]["score"] is None
    log = capsys.readouterr().err
    assert "alone.txt" in log and "x.txt" in log


def test_coinciding_numbered_names_are_ignored(pair_files):
    records = pair_files({1: FOUNDING, 2: WAR, 3: TODAY, 4: ([], [])}, {1: WAR, 2: TODAY, 4: FOUNDING})
    assert get_summaries(records) == ["1.txt 4.txt content", "2.txt 1.txt content", "3.txt 2.txt content"]


def test_numbered_names_stand_where_content_agrees(pair_files):
    sources = {1: FOUNDING, 2: WAR, 3: TODAY}
    targets = {1: FOUNDING, 2: WAR, 3: create_report(11, 12, 13), 4: TODAY}
    expected = ["1.txt 1.txt name", "2.txt 2.txt name", "3.txt 4.txt content"]
    assert get_summaries(pair_files(sources, targets)) == expected
    assert get_summaries(pair_files(sources, targets, pair_by="name", replace=True))[2] == "3.txt 3.txt name"


def test_numbered_names_stand_in_a_language_that_the_encoder_lacks(languages):
    names = ["Галиева", "Салават", "Иркутск", "Бородино"]
    continues_previous = [False] * 4
    pairs = [
        DocumentPair(
            Document([f"Жыпты мырҡа {name} щөбөл.", *["Ҡырзы пөфтө жәмпи."] * 3], continues_previous),
            Document([f"Вчера обсуждали слово {name}.", *["Погода была плохой."] * 3], continues_previous),
        )
        for name in names
    ]
    assert score_given_pairs(pairs, languages) is not None
    shifted = [DocumentPair(pair.source, pairs[index - 1].target) for index, pair in enumerate(pairs)]
    assert score_given_pairs(shifted, languages) is None


def test_pair_by_content_ignores_equal_names(pair_files):
    records = pair_files({"a": FOUNDING, "b": TODAY}, {"a": TODAY, "b": FOUNDING}, pair_by="content")
    assert get_summaries(records) == ["a.txt b.txt content", "b.txt a.txt content"]


def test_reports_that_differ_in_numbers_and_untranslated_copies_are_no_partners(pair_files):
    sources = {"a": create_report(31, 42, 953), "b": create_report(64, 75, 886), "c": (FOUNDING[1], None)}
    targets = {"x": create_report(17, 28, 739), "y": create_report(31, 42, 953), "z": FOUNDING}
    assert get_summaries(pair_files(sources, targets)) == ["a.txt y.txt content"]


def test_directories_that_share_only_a_footer_are_refused(pair_files, tmp_path):
    def add_footer(document):
        return [*document[0], FOOTER[0]], [*document[1], FOOTER[1]]

    sources = {1: add_footer(FOUNDING), 2: add_footer(create_report(11, 12, 13))}
    with pytest.raises(builder.BuilderError, match=r"No document in .* has a partner"):
        pair_files(sources, {1: add_footer(TODAY), 2: add_footer(WAR)})
    assert not (tmp_path / "out").exists()
