"""The splits of corpora from `align` and `filter`, on synthetic sentences."""

from collections import Counter
from itertools import groupby
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from builder.release.grouping import document_splits
from builder.release.grouping.batches import hash_texts
from builder.release.grouping.document_splits import NO_ORIGIN, SplitInputs, assign_document_splits
from builder.release.grouping.held_out import DEV, TEST, TRAIN, UNASSIGNED, HeldOutSize
from builder.support.workers import SERIAL_POOL
from testbed.releases import create_sentence


def create_rows(document_sizes, seed=0):
    """`document_sizes` maps each name, or None for pairs without a document, to its number of pairs."""
    rng = Random(seed)
    return [
        {"source": create_sentence(rng, 0), "target": create_sentence(rng, 1), "document": document}
        for document, size in document_sizes.items()
        for _ in range(size)
    ]


def assign_splits(rows, test_size=None):
    """A row may fix its `split`, and then has the `origin` 0 unless it states another."""
    texts = pa.Table.from_pylist(rows).select(["source", "target"])
    inputs = SplitInputs(
        id_hashes=hash_texts(row["source"] + row["target"] for row in rows),
        document_hashes=np.array(
            [hash_texts([row["document"]])[0] if row["document"] else 0 for row in rows], np.uint64
        ),
        fixed_splits=np.array([row.get("split", UNASSIGNED) for row in rows], np.int8),
        origins=np.array([row.get("origin", 0 if "split" in row else NO_ORIGIN) for row in rows], np.int16),
        previous_splits=np.full(len(rows), UNASSIGNED, np.int8),
    )
    size = HeldOutSize(test_size)
    return assign_document_splits(inputs, lambda mask: iter([texts.filter(mask)]), size, SERIAL_POOL).tolist()


def fix_splits(rows, splits):
    return [row | {"split": split} for row, split in zip(rows, splits, strict=True)]


def get_values_by_split(rows, splits, key):
    return [
        {row[key] for row, split in zip(rows, splits, strict=True) if split == expected}
        for expected in (TRAIN, DEV, TEST)
    ]


def assert_disjoint(sets):
    assert all(sets)
    assert len(set.union(*sets)) == sum(map(len, sets))


@pytest.mark.parametrize("seed", range(5))
def test_splits_share_no_document_or_sentence(seed):
    rng = Random(seed)
    rows = create_rows({f"{seed}/{index}": rng.randint(1, 20) for index in range(40)}, seed)
    for _ in range(10):
        rng.choice(rows)["target"] = rng.choice(rows)["target"]
    splits = assign_splits(rows, test_size=30)
    for key in ("document", "source", "target"):
        assert_disjoint(get_values_by_split(rows, splits, key))
    assert 22 <= splits.count(DEV) <= 38 and 22 <= splits.count(TEST) <= 38


def test_only_document_over_a_fifth_is_cut_into_contiguous_passages():
    rows = create_rows({"book": 800, "essay": 200})
    splits = assign_splits(rows, test_size=100)
    held_out_runs = [len(list(run)) for split, run in groupby(splits[:800]) if split != TRAIN]
    assert sum(held_out_runs) == 200 and min(held_out_runs) >= 50
    assert len(set(splits[800:])) == 1


@pytest.mark.parametrize(
    ("pair_count", "test_size", "expected"),
    [(500, None, 20), (500, 7, 7), (500, 0, 0), (30, 1000, 10), (3, None, 1), (2, None, 0)],
)
def test_held_out_size(pair_count, test_size, expected):
    counts = Counter(assign_splits(create_rows({None: pair_count}), test_size))
    assert (counts[DEV], counts[TEST], counts[TRAIN]) == (expected, expected, pair_count - 2 * expected)


def test_sampled_candidates_are_checked_against_all_pairs(monkeypatch):
    monkeypatch.setattr(document_splits, "MAX_CANDIDATE_COUNT", 100)
    rows = create_rows({None: 900})
    for index in range(400):
        rows[index]["target"] = rows[index + 400]["target"]
    splits = assign_splits(rows, test_size=4)
    assert_disjoint(get_values_by_split(rows, splits, "target"))


def test_chapters_that_all_share_a_short_sentence_are_still_held_out(capsys):
    rows = create_rows({f"chapter {index}": 10 for index in range(25)})
    for row in rows[::10]:
        row["target"] = "Не знаю."
    assert_disjoint(get_values_by_split(rows, assign_splits(rows), "document"))
    assert "share short sentences" in capsys.readouterr().err


def test_edited_pairs_take_the_split_of_their_passage():
    rows = create_rows({"book": 300})
    splits = assign_splits(rows, test_size=30)
    edited = fix_splits(rows, splits)
    edited_index = splits.index(TEST) + 5
    edited[edited_index] = create_rows({"book": 1}, seed=1)[0]
    assert assign_splits(edited, test_size=30) == splits


def test_copy_of_held_out_sentence_from_another_origin_is_dropped():
    first = fix_splits(create_rows({None: 3}), [TRAIN, DEV, TEST])
    second = [row | {"origin": 1} for row in fix_splits(create_rows({None: 3}, seed=1), [TRAIN, DEV, TEST])]
    new = create_rows({"book": 2, None: 1}, seed=2)
    second[0]["source"] = first[1]["source"].upper()
    second[1]["target"] = first[2]["target"]
    new[0]["target"] = f"Шла война. {first[2]['target']}"
    new[2]["source"] = first[0]["source"]
    expected = [TRAIN, DEV, TEST, UNASSIGNED, UNASSIGNED, TEST, UNASSIGNED, TRAIN, TRAIN]
    assert assign_splits([*first, *second, *new], test_size=1) == expected
