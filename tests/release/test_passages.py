"""The splits of a mined release in which one article holds over a fifth of the pairs."""

from collections import Counter
from itertools import groupby
from random import Random

import pyarrow as pa
import pytest

from builder.release.manifest import read_manifest
from builder.release.previous_splits import PreviousSplits
from builder.release.reader import read_release_pairs
from builder.release.write.mined import write_mined_release
from builder.support.workers import SERIAL_POOL
from testbed.releases import create_mined_corpus, create_pair, create_random_pairs, create_sentence


def create_article(title, pair_count):
    rng = Random(title)
    return [
        create_pair(title, create_sentence(rng, 0), create_sentence(rng, 1), index=2 * index)
        for index in range(pair_count)
    ]


@pytest.fixture
def write_splits(tmp_path):
    release = tmp_path / "release"

    def write(pairs, test_size=None):
        """Build or rebuild the release. Return the split of every pair, by id."""
        manifest = read_manifest(release) if release.exists() else None
        previous = PreviousSplits(release, manifest, test_size, SERIAL_POOL)
        splits = previous.find_splits(pa.array([pair["id"] for pair in pairs])).to_pylist()
        write_mined_release(
            release, create_mined_corpus(pairs, previous_splits=splits, held_out_size=previous.size)
        )
        tables = read_release_pairs(release, with_dropped=True)
        return {row["id"]: row["split"] for table in tables for row in table.to_pylist()}

    return write


def test_only_large_article_is_cut_into_contiguous_passages(write_splits):
    large = create_article("Large", 200)
    small = create_article("Small", 40)
    splits = write_splits([*large, *small])
    runs = [(split, len(list(run))) for split, run in groupby(splits[pair["id"]] for pair in large)]
    assert {split for split, _ in runs} == {"train", "dev", "test"}
    assert len(runs) < 12
    assert len({splits[pair["id"]] for pair in small}) == 1


def test_passages_keep_their_splits_in_a_larger_corpus(write_splits):
    large = create_article("Large", 60)
    splits = write_splits(large, test_size=10)
    assert write_splits(large) == splits
    test_pair = next(pair for pair in large if splits[pair["id"]] == "test")
    [inserted] = create_article("Inserted", 1)
    inserted |= {name: test_pair[name] for name in ("source_title", "target_title")}
    inserted["source_sentence_index"] = test_pair["source_sentence_index"] + 1
    updated = write_splits([*large[1:], inserted, *create_random_pairs(80)])
    assert all(updated[pair["id"]] == splits[pair["id"]] for pair in large[1:])
    assert updated[inserted["id"]] == "test"


def test_stored_whole_article_is_cut_only_for_a_new_test_size(write_splits):
    large = create_article("Large", 60)
    write_splits(large, test_size=0)
    assert set(write_splits(large).values()) == {"train"}
    counts = Counter(write_splits(large, test_size=10).values())
    assert 5 <= counts["dev"] <= 20 and 5 <= counts["test"] <= 20


def test_small_article_that_copies_a_held_out_pair_is_not_cut(write_splits):
    pairs = create_random_pairs(stub_count=0)
    splits = write_splits(pairs)
    test_pair = next(pair for pair in pairs if splits[pair["id"]] == "test")
    train_pair = next(pair for pair in pairs if splits[pair["id"]] == "train")
    copy = create_pair(train_pair["source_title"], test_pair["source"], test_pair["target"], index=9)
    assert write_splits([*pairs, copy])[test_pair["id"]] == "train"
