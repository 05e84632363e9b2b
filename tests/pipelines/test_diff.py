import csv
import json
import zipfile
from random import Random

import pytest

import builder
from builder.release.exclusion import read_exclusion_set
from builder.release.write.mined import write_mined_release
from testbed import ROOT
from testbed.releases import create_mined_corpus, create_pair, create_random_pairs
from tests.support import run_cli

LAKE = create_pair("Күл", "Күлдең тәрәнлеге 5 метрға етә.", "Глубина озра достигает 5 метров.")


@pytest.fixture
def write_release(tmp_path):
    def write(name, pairs, splits=None, **changes):
        kept = create_mined_corpus(pairs).kept | True
        previous_splits = splits or ["train"] * len(pairs)
        corpus = create_mined_corpus(pairs, kept=kept, previous_splits=previous_splits, **changes)
        write_mined_release(tmp_path / name, corpus)
        return tmp_path / name

    return write


def create_kept_pairs(article_count):
    return [pair | {"rule": None} for pair in create_random_pairs(article_count, 2, 0)]


def edit_pair(pair, **texts):
    edited = pair | texts
    return create_pair(pair["source_title"], edited["source"], edited["target"], edited["rule"], index=9)


def test_each_change_has_its_reason(write_release, tmp_path):
    pairs = create_kept_pairs(8)
    test_set = tmp_path / "test.txt"
    test_set.write_text(pairs[4]["source"], encoding="utf-8")
    new_pairs = [
        pairs[0] | {"rule": "numbers", "cause": "5 / ∅"},
        pairs[1] | {"target": f"Да, {pairs[1]['target']}", "review": "minor"},
        pairs[2] | {"target": pairs[2]["target"][:-9]},
        edit_pair(pairs[5], target=f"{pairs[5]['target']} 7", rule="numbers"),
        *pairs[8:],
        edit_pair(LAKE, target="Глубина озера достигает 5 метров."),
        create_pair("Яңы", "Яңы һөйләм.", "Новое предложение."),
    ]
    # pairs[9] is restored, and the article of pairs[10] and pairs[11] is held out.
    old_pairs = [*pairs[:9], pairs[9] | {"rule": "url"}, *pairs[10:], LAKE]
    old_splits = ["test" if pair in pairs[10:12] else "train" for pair in old_pairs]
    old = write_release("old", old_pairs, old_splits)
    new = write_release("new", new_pairs, exclusion_table=read_exclusion_set([test_set]).to_table())
    result = builder.diff(old, new)
    assert {change.old_id or change.id: (change.change, change.reason) for change in result.changes} == {
        pairs[0]["id"]: ("removed", "NEW drops it: numbers"),
        pairs[1]["id"]: ("edited", "a reviewer corrected it"),
        pairs[2]["id"]: ("edited", "trimmed differently"),
        pairs[3]["id"]: ("removed", "NEW did not align it"),
        pairs[4]["id"]: ("removed", "NEW excludes it as a test sentence"),
        pairs[5]["id"]: ("removed", "NEW drops another version of it: numbers"),
        pairs[6]["id"]: ("removed", "NEW has no pair of its document"),
        pairs[7]["id"]: ("removed", "NEW has no pair of its document"),
        pairs[9]["id"]: ("added", "OLD drops it: url"),
        pairs[10]["id"]: ("moved", "from test to train"),
        pairs[11]["id"]: ("moved", "from test to train"),
        LAKE["id"]: ("edited", "the input text changed"),
        new_pairs[-1]["id"]: ("added", "OLD has no pair of its document"),
    }
    assert result.counts == {"added": 2, "removed": 6, "edited": 3, "moved": 2, "unchanged": 5}
    printed = run_cli("diff", old, new).stdout
    for expected in ("(ru: озра → озера)", "(5 / ∅)", "in train in NEW: 2.", "1 more removed"):
        assert expected in printed


def test_adjacent_changed_words_are_one_edit(write_release):
    edited = edit_pair(LAKE, target="Глубина озра достигает 5 метров весной.")
    [change] = builder.diff(write_release("old", [LAKE]), write_release("new", [edited])).changes
    assert change.detail == "ru: метров. → метров весной."


def test_random_typos_are_single_edits_in_any_order(write_release):
    rng = Random(0)
    pairs = create_kept_pairs(100)

    def insert_typo(text):
        offset = rng.randrange(len(text))
        return f"{text[:offset]}щ{text[offset:]}"

    expected = {}
    new_pairs = pairs[100:]
    for pair in pairs[:100]:
        sides = rng.choice([["source"], ["target"], ["source", "target"]])
        new_pairs.append(edit_pair(pair, **{side: insert_typo(pair[side]) for side in sides}))
        expected[new_pairs[-1]["id"]] = pair["id"]
    rng.shuffle(new_pairs)
    result = builder.diff(write_release("old", pairs), write_release("new", new_pairs))
    assert {change.id: change.old_id for change in result.changes} == expected


def test_template_sibling_and_extra_copy_are_not_edits(write_release):
    [pair, _] = create_kept_pairs(1)
    sibling = create_pair("Башҡа күл", LAKE["source"].replace("5", "7"), LAKE["target"].replace("5", "7"))
    copy = pair | {"source_sentence_index": 5}
    result = builder.diff(write_release("old", [pair, LAKE]), write_release("new", [pair, copy, sibling]))
    assert result.counts == {"added": 2, "removed": 1, "edited": 0, "moved": 0, "unchanged": 1}


@pytest.mark.parametrize("kind", ["mined", "bitext"])
def test_stored_formats_can_be_compared(tmp_path, kind):
    for version in "12":
        with zipfile.ZipFile(ROOT / f"tests/fixtures/format-{version}.zip") as archive:
            archive.extractall(tmp_path / version)
    first, second = tmp_path / "1" / kind, tmp_path / "2" / kind
    identical = builder.diff(first, first)
    assert not identical.changes and identical.counts["unchanged"]
    forward = builder.diff(first, second).counts
    backward = builder.diff(second, first).counts
    assert (forward["added"], forward["removed"]) == (backward["removed"], backward["added"])
    assert sum(forward.values()) - forward["added"] == identical.counts["unchanged"]


def test_output_file_keeps_text_as_text_and_is_never_overwritten(write_release, tmp_path):
    texts = '=1+1;@A1 "ҙ"', "\t-2\n\x1b[31m"
    old = write_release("old", [LAKE])
    new = write_release("new", [LAKE, create_pair("+А", *texts)])
    for name, delimiter in (("a.csv", ","), ("a.TSV", "\t")):
        assert "\x1b" not in str(builder.diff(old, new, out=tmp_path / name))
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            [row] = csv.DictReader(file, delimiter=delimiter)
        assert (row["document"], row["ba_text"], row["ru_text"]) == ("'+А", "'=1+1;'@A1 \"ҙ\"", "' -2 [31m")
    builder.diff(old, new, out=tmp_path / "a.jsonl")
    content = (tmp_path / "a.jsonl").read_bytes()
    assert (json.loads(content)["ba_text"], json.loads(content)["ru_text"]) == texts
    for name, message in (("a.jsonl", "never overwrites"), ("a.xls", "must end in")):
        with pytest.raises(builder.BuilderError, match=message):
            builder.diff(new, old, out=tmp_path / name)
    assert (tmp_path / "a.jsonl").read_bytes() == content


def test_other_language_pair_and_non_release_are_refused(write_release, tmp_path):
    old = write_release("old", [LAKE])
    with pytest.raises(builder.BuilderError, match=r"is ba-ru and .* is tt-ru"):
        builder.diff(old, write_release("new", [LAKE], language="tt"))
    with pytest.raises(builder.BuilderError, match="not a release"):
        builder.diff(old, tmp_path)
