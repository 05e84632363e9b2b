"""The reference documents, each through the command that its case.json names."""

import json

import pyarrow.parquet as pq
import pytest

import builder
from testbed.translations import SHARED

CASE_NAMES = sorted(path.parent.name for path in SHARED.glob("cases/documents/*/case.json"))
# A case lists the pairs of the body text only.
HEADING_PAIRS = {"markdown": 1}


@pytest.fixture(scope="module")
def work(new_work):
    return new_work()


def test_reference_cases_are_found(shared):
    assert len(CASE_NAMES) >= 29


@pytest.mark.parametrize("name", CASE_NAMES)
def test_reference_case_gives_the_expected_pairs(shared, work, tmp_path, name):
    directory = shared / "cases/documents" / name
    case = json.loads((directory / "case.json").read_text(encoding="utf-8"))
    command, first_argument, second_argument = case["command"]
    options = {"out": tmp_path / "out", "work": work, "workers": 1}
    if command == "align":
        builder.align(directory / first_argument, directory / second_argument, **options)
    else:
        builder.filter_bitext(first_argument, [directory / second_argument], **options)
    rows = pq.read_table(tmp_path / "out/default").to_pylist()
    pairs = [[row["ba_text"], row["ru_text"]] for row in rows]
    assert [pair for pair in pairs if pair in case["expect_pairs"]] == case["expect_pairs"]
    assert len(pairs) <= len(case["expect_pairs"]) + HEADING_PAIRS.get(name, 0)
    kept_text = "\n".join(map("\n".join, pairs))
    assert [text for text in case["forbid_text"] if text in kept_text] == []
