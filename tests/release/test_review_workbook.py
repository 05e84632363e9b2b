import zipfile

import pytest
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

import builder
from builder.release.review import template_sampling
from builder.release.write.mined import write_mined_release
from builder.reviews.applying import ReviewedPairs
from builder.reviews.reading import read_reviews
from testbed.releases import create_mined_corpus, create_pair, create_random_pairs

TEXTS = ["=1+1", "'=A1; -2", "<r>Күл & ҙур</r>", "a_x0041_b", "01.02", "https://example.org", "{=SUM(1)}"]


def fill_workbook(path, cells_by_row):
    """Save a copy of all sheets with new cells in the first, as a spreadsheet would, and return its path."""
    original = CalamineWorkbook.from_path(path)
    sheets = [original.get_sheet_by_name(name).to_python() for name in original.sheet_names]
    for row, cells in zip(sheets[0][1:], cells_by_row, strict=False):
        for name, text in cells.items():
            row[sheets[0][0].index(name)] = text
    with Workbook(path.with_name("filled.xlsx")) as workbook:
        for rows in sheets:
            sheet = workbook.add_worksheet()
            for row_index, row in enumerate(rows):
                for column_index, text in enumerate(row):
                    sheet.write_string(row_index, column_index, f"{text} ")
    return path.with_name("filled.xlsx")


def write_workbook(tmp_path, rows, **options):
    write_mined_release(tmp_path / "release", create_mined_corpus(rows))
    return builder.review(tmp_path / "release", out=tmp_path / "review.xlsx", **options)


def apply_workbook(path, rows):
    texts = [(row["source"], row["target"]) for row in rows]
    return ReviewedPairs(read_reviews([path], ("ba", "ru")), [row["id"] for row in rows], texts)


def test_workbook_has_no_formulas_and_is_read_back_as_audit(tmp_path):
    rows = [create_pair("Күл", text, "Озеро.", index=index) for index, text in enumerate(TEXTS)]
    path = write_workbook(tmp_path, rows).path
    assert b"<f" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml").partition(b"</sheetData>")[0]
    cells = [{"verdict": "good (Верно)"}] * 6 + [{"verdict": "minor", "ru": "=Река.", "public_name": "Айгөл"}]
    reviewed = apply_workbook(fill_workbook(path, cells), rows)
    summary = reviewed.build_summary("2026-08-01", 7)
    assert (summary.good, summary.corrected, summary.reviewers, summary.names) == (6, 1, 1, ["Айгөл"])
    assert summary.audits[0].judged == 7
    assert "=Река." in [target for _, target in reviewed.texts]


def test_template_workbook_is_read_back(tmp_path):
    rows = create_random_pairs()
    path = write_workbook(tmp_path, rows, templates=True).path
    assert apply_workbook(fill_workbook(path, [{"verdict": "wrong"}]), rows).verdicts.count("wrong") == 12


def test_existing_workbook_is_not_overwritten(tmp_path):
    path = write_workbook(tmp_path, create_random_pairs()).path
    with pytest.raises(builder.BuilderError, match="may hold verdicts"):
        builder.review(tmp_path / "release", out=path)


def test_sampled_templates_have_exact_sizes(tmp_path, monkeypatch, capsys):
    pairs = create_random_pairs(stub_count=40)
    release = write_mined_release(tmp_path / "release", create_mined_corpus(pairs)).folder
    expected = builder.review(release, templates=True, out=tmp_path / "all.xlsx").ids
    monkeypatch.setattr(template_sampling, "MAX_SAMPLED_PAIRS", 8)
    assert builder.review(release, templates=True, out=tmp_path / "sampled.xlsx").ids == expected
    assert capsys.readouterr().err.count("Templates: 1, with 40 pairs") == 2
