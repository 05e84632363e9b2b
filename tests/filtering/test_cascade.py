"""The scoring cascade and its caches, with stub models."""

from collections import Counter

import pytest

from builder import filter_bitext
from builder.cleaning import text_checker
from builder.filtering import cosines, pool, shards
from tests.support.filtering import (
    install_stub_models,
    read_bitext_metadata,
    read_bitext_rows,
    write_recipe,
    write_tsv,
)


@pytest.fixture
def filter_runner(tmp_path, monkeypatch):
    """Runs `filter`, and returns the inputs of each model and the scores of the kept pairs."""

    def run_filter(pairs, threshold=0.9, extra="rules = []", name="a.tsv", **options):
        model_inputs = install_stub_models(monkeypatch)
        recipe = write_recipe(tmp_path, f"labse = {{ threshold = {threshold} }}\n{extra}")
        options = {
            "out": tmp_path / "out",
            "work": tmp_path / "work",
            "shard_size": 4,
            "workers": 1,
        } | options
        filter_bitext(recipe, write_tsv(tmp_path / name, pairs), replace=True, **options)
        return model_inputs, {row["az_text"]: row["labse"] for row in read_bitext_rows(tmp_path / "out")}

    return run_filter


KIWI = "rules = []\n[cometkiwi]"
SCORES = ["0.5 0.5", "0.898 0.903", "0.901 0.899", "0.9 0.9", "0.95 0.951"]
PAIRS = [("word", text) for text in SCORES]


def test_precise_model_rescores_near_threshold_and_kiwi_scores_only_kept_pairs(filter_runner):
    model_inputs, kept = filter_runner(PAIRS, extra=KIWI)
    # In float32, 0.9 is just under the threshold, and users who compare the column with 0.9 would see that.
    assert kept == pytest.approx({"0.898 0.903": 0.903, "0.95 0.951": 0.95})
    assert sorted(model_inputs["float32"]) == [*sorted(SCORES[1:4]), "word"]
    assert sorted(model_inputs["kiwi"]) == sorted(kept)


def test_new_settings_compute_only_missing_scores(filter_runner):
    _, first = filter_runner(PAIRS)
    model_inputs, kept = filter_runner(PAIRS, 0.95)
    assert (model_inputs["int8"], model_inputs["float32"]) == ([], ["word", "0.95 0.951"])
    assert kept == pytest.approx({"0.95 0.951": 0.951})
    model_inputs, kept = filter_runner(PAIRS, extra=KIWI)
    assert (model_inputs["int8"], model_inputs["float32"], len(model_inputs["kiwi"])) == ([], [], 2)
    assert kept == first


def test_changed_input_file_is_reread(filter_runner):
    filter_runner([("word", "0.95 0.95")])
    assert filter_runner([("word", "0.96 0.96")])[1] == pytest.approx({"0.96 0.96": 0.96})


def test_each_distinct_sentence_is_encoded_once(filter_runner):
    model_inputs, kept = filter_runner(
        [(f"word{index}", f"0.9{digit} 0") for index in range(5) for digit in range(3, 9)]
    )
    assert len(kept) == 6
    assert len(model_inputs["int8"]) == 5 + 6


def test_repeated_side_is_encoded_once_with_small_vector_cache(filter_runner, monkeypatch):
    monkeypatch.setattr(cosines, "MAX_CACHED_SENTENCES", 8)
    model_inputs, _ = filter_runner(
        [(f"word{index}-{digit}", f"0.9{digit}5 0") for index in range(5) for digit in range(1, 10)]
    )
    assert set(Counter(model_inputs["int8"]).values()) == {1}


@pytest.mark.parametrize(
    ("change", "invalidated_stages"),
    [
        ({"threshold": 0.91, "licence": "MIT", "save_rejected": True}, set()),
        ({"extra": 'rules = ["url"]'}, {"rules"}),
        ({"name": "b.tsv"}, {"pool"}),
        ({"version": (pool, "POOL_VERSION")}, {"pool"}),
        ({"version": (text_checker, "RULES_VERSION")}, {"rules"}),
        ({"version": (shards, "SCORES_VERSION")}, {"fast-scores", "precise-scores"}),
        ({"pairs": PAIRS[1:]}, {"pool", "rules", "fast-scores", "precise-scores"}),
    ],
)
def test_change_invalidates_only_dependent_stages(
    filter_runner, tmp_path, monkeypatch, change, invalidated_stages
):
    filter_runner(PAIRS)
    before = set(tmp_path.glob("work/*.stage/*"))
    change = dict(change)
    with monkeypatch.context() as patch:
        if version := change.pop("version", None):
            patch.setattr(*version, -1)
        filter_runner(**{"pairs": PAIRS} | change)
    assert {path.parent.stem for path in set(tmp_path.glob("work/*.stage/*")) - before} == invalidated_stages
    model_inputs, _ = filter_runner(PAIRS)
    assert not model_inputs["int8"]


@pytest.mark.parametrize(("file_pattern", "kept_fraction"), [("*", 0), ("*", 0.5), ("*.parquet", 0.5)])
def test_corrupt_cached_results_are_recomputed(filter_runner, tmp_path, file_pattern, kept_fraction):
    filter_runner([*PAIRS, ("word", "")])
    expected_metadata = read_bitext_metadata(tmp_path / "out")
    for path in sorted(tmp_path.glob("work/*/**/*")):
        if path.is_dir():
            for directory in (path, path.parent):
                (directory / ".DS_Store").write_bytes(b"\0")
        elif path.match(file_pattern):
            path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    filter_runner([*PAIRS, ("word", "")])
    assert read_bitext_metadata(tmp_path / "out") == expected_metadata
