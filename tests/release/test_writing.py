import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from builder.cleaning.ids import compute_pair_id
from builder.release import parquet
from builder.release.check import check_release
from builder.release.directory import OutputDirectory
from builder.release.stored import StoredRelease, join_revisions
from builder.release.write import training
from builder.release.write.bitext import write_bitext_release
from builder.release.write.mined import write_mined_release
from builder.support.errors import BuilderError
from testbed.releases import (
    CONFIG_NAMES,
    create_bitext_corpus,
    create_mined_corpus,
    create_pair,
    create_random_pairs,
    read_card,
    read_config_rows,
    read_files,
    read_metadata,
)
from tests.support import ROOT, run_cli


@pytest.fixture(scope="module")
def corpus():
    return create_mined_corpus(first_scorer="laser")


@pytest.fixture(scope="module")
def release(tmp_path_factory, corpus):
    directory = tmp_path_factory.mktemp("release") / "release"
    write_mined_release(directory, corpus)
    return directory


@pytest.fixture
def output_directory(release, tmp_path):
    """A directory with a previous release and unrelated user files."""
    directory = shutil.copytree(release, tmp_path / "out")
    for name in ("notes.txt", "cleaned/mine.parquet", ".git/HEAD"):
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text("mine")
    return directory


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_configs_have_expected_columns_and_row_counts(release, corpus):
    text = ["ba_title", "ru_title", "section", "ba", "ru"]
    cleaned = [*text, "ba_sentence_index", "ru_sentence_index"]
    scored = [*cleaned, "laser_cos", "laser_margin", "laser_margin_xling"]
    columns = [text, cleaned, scored, [*scored, "labse_cos", "labse_margin_xling"]]
    configs = read_metadata(release)["configs"]
    assert (
        [list(read_config_rows(release, name)[0]) for name in CONFIG_NAMES]
        == [configs[name]["columns"] for name in CONFIG_NAMES]
        == columns
    )
    assert (
        [configs[name]["rows"] for name in CONFIG_NAMES]
        == [len(read_config_rows(release, name)) for name in CONFIG_NAMES]
        == [112, 101, 101, 99]
    )
    assert [row["labse_cos"] for row in read_config_rows(release, "filtered")] == corpus.scores["labse_cos"][
        corpus.kept
    ].tolist()
    rejected = pq.read_table(release / "rejected.parquet").to_pylist()
    assert {row["ba"] for row in rejected + read_config_rows(release, "filtered")} == set(
        corpus.pairs["source"].to_pylist()
    )
    assert sum(row["rule"] == "two_voice_both_low" for row in rejected) == 2
    assert configs["filtered"]["filter"]["rows_dropped"] == 2
    assert configs["cleaned"]["linked_article_pairs"] == 32
    assert sum(read_metadata(release)["dropped"].values()) == len(rejected) == 13


def test_checks_match_precleaned_rows_and_join_to_configs(release, corpus):
    checks = pq.read_table(release / "checks.parquet")
    key = ["ba_title", "ba_sentence_index"]
    assert checks.column_names == ["id", *key, "faithfulness", "trimmed", "split", "review"]
    assert checks["id"].to_pylist() == [
        compute_pair_id(row["ba"], row["ru"]) for row in read_config_rows(release, "precleaned")
    ]
    assert checks["faithfulness"].to_pylist() == corpus.pairs["faithfulness"].to_pylist()
    assert set(checks["split"].to_pylist()) == {"train", "dev", "test"}
    assert len(pq.read_table(release / "filtered/data.parquet").join(checks, key, join_type="inner")) == 99


def test_stored_release_round_trips_pairs(tmp_path):
    marks = {"source_marks": [[0, 2]], "target_marks": [[0, 3]]}
    duplicates = [
        create_pair("Б", "Ике.", "Два.", rule, index) for index, rule in enumerate(["url", None, "url"])
    ]
    wrong = create_pair(
        "А", "50 км.", "500 км.", "url", cause="50 / 500", review="wrong", trimmed=True, **marks
    )
    corpus = create_mined_corpus([wrong, *duplicates, *create_random_pairs()])
    write_mined_release(tmp_path, corpus)
    stored = StoredRelease(tmp_path)
    stored_rows = stored.pairs.drop_columns("split").to_pylist()
    dropped_by_filter = [row for row in stored_rows if row["rule"] == "two_voice_both_low"]
    assert len(dropped_by_filter) == sum(~corpus.kept) > 0
    for row in dropped_by_filter:
        assert re.fullmatch(r"lexical_margin_xling [\d.]+, labse_margin_xling [\d.]+", row["cause"])
        row.update(rule=None, cause=None)
    assert (stored_rows, stored.serialized_model) == (corpus.pairs.to_pylist(), corpus.serialized_model)
    assert join_revisions(stored.pairs[1:2], stored.provenance)[0]["target_revision_id"] == 9001


def test_provenance_joins_on_titles(release):
    provenance = pq.read_table(release / "provenance.parquet")
    joined = pq.read_table(release / "cleaned/data.parquet").join(
        provenance, ["ba_title", "ru_title"], join_type="inner"
    )
    assert len(joined) == 101
    assert list(provenance.to_pylist()[1].values()) == ["Мәҡәлә 1", "Мәҡәлә 1 (статья)", 1, 1001, 51, 9001]


def test_output_bytes_are_independent_of_chunking(release, corpus, tmp_path):
    chunked = pa.Table.from_batches(corpus.pairs.to_batches(7))
    write_mined_release(tmp_path / "again", replace(corpus, pairs=chunked))
    assert read_files(tmp_path / "again") == read_files(release)


def test_subprocess_writes_identical_bytes_without_importing_datasets(release, tmp_path):
    code = f"""
import sys, pathlib
from builder.release.write.mined import write_mined_release
from testbed.releases import create_mined_corpus
write_mined_release(pathlib.Path({str(tmp_path)!r}), create_mined_corpus(first_scorer="laser"))
assert not {{"datasets", "huggingface_hub"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
    assert read_files(tmp_path) == read_files(release)


@pytest.mark.parametrize("pair_count", [1, 2])
def test_tiny_corpus_without_rejections_is_valid_release(tmp_path, pair_count):
    corpus = create_mined_corpus(
        [create_pair("А", f"Һүҙ {index}.", f"Слово {index}.") for index in range(pair_count)],
        kept=np.ones(pair_count, bool),
    )
    write_mined_release(tmp_path, replace(corpus, lost_to_templates={}, articles={}))
    assert check_release(tmp_path).configs["filtered"].rows == pair_count


def test_empty_corpus_raises_and_writes_nothing(tmp_path):
    with pytest.raises(BuilderError, match="1 were aligned, 0 passed cleaning"):
        write_mined_release(
            tmp_path / "out", create_mined_corpus([create_pair("А", "Бер.", "Два.", rule="url")])
        )
    with pytest.raises(BuilderError, match="No pair passed"):
        write_bitext_release(tmp_path / "out", create_bitext_corpus(tmp_path / "shards", shard_rows=[0]))
    assert list_names(tmp_path) == ["shards"]


def test_bitext_shards_are_independent_of_input_shards(tmp_path, monkeypatch):
    for module in (training, parquet):
        monkeypatch.setattr(module, "ROW_GROUP_SIZE", 2)
    for name, shard_rows in (("first", [30, 0, 20]), ("second", [50])):
        all_rows = pa.concat_tables(
            map(pq.read_table, create_bitext_corpus(tmp_path / "in", scores=["labse"]).shards)
        )
        corpus = create_bitext_corpus(tmp_path / "in", shard_rows, scores=["labse"])
        for path, end, size in zip(corpus.shards, np.cumsum(shard_rows), shard_rows, strict=True):
            pq.write_table(all_rows.slice(end - size, size), path)
        write_bitext_release(tmp_path / name, corpus)
    assert read_files(tmp_path / "first") == read_files(tmp_path / "second")
    shards = [
        pq.read_table(tmp_path / "first" / name)
        for name in check_release(tmp_path / "first").configs["default"].files
    ]
    assert ([len(shard) for shard in shards], pa.concat_tables(shards)) == (
        [40, 10],
        all_rows.drop_columns("split"),
    )
    for expected in (
        "COMET-Kiwi was not run",
        "| NLLB | v1 | ODC-By | 1,000 | 50 |",
        r"| my\|file |  | not known |",
    ):
        assert expected in read_card(tmp_path / "first")


def test_rebuild_removes_old_release_files_and_keeps_user_files(output_directory, tmp_path):
    rejected = tmp_path / "rejected.parquet"
    pq.write_table(pa.table({"en_text": ["a"], "az_text": ["b"], "rule": ["empty"]}), rejected)
    write_bitext_release(
        output_directory, create_bitext_corpus(tmp_path / "shards", rejected_shards=[rejected, rejected])
    )
    user_files = {
        name: content
        for name, content in read_files(output_directory).items()
        if name not in check_release(output_directory).file_names
    }
    assert user_files == dict.fromkeys(("notes.txt", "cleaned/mine.parquet", ".git/HEAD"), b"mine")
    assert len(pq.read_table(output_directory / "rejected.parquet")) == 2
    assert not (output_directory / "scored").exists()
    assert list_names(tmp_path) == ["out", "rejected.parquet", "shards"]


@pytest.mark.parametrize(
    "name", ["README.md", "metadata.json", "cleaned", "scored/data.parquet", "report.html/a"]
)
def test_conflicting_user_file_is_not_overwritten(tmp_path, corpus, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    for operation in (
        lambda output_directory: OutputDirectory(output_directory, replace=True),
        lambda output_directory: write_mined_release(output_directory, corpus),
    ):
        with pytest.raises(BuilderError, match="would be overwritten"):
            operation(tmp_path)
    assert read_files(tmp_path) == {name: b"{}"}


def test_edited_card_passes_check_and_is_not_overwritten(output_directory):
    (output_directory / "README.md").write_text("Mine now")
    check_release(output_directory)
    with pytest.raises(BuilderError, match=r"README\.md has changed"):
        OutputDirectory(output_directory, replace=True)


@pytest.mark.parametrize(
    ("directory", "message"),
    [
        (".", "not part of a release"),
        ("LICENSE/x", "not a directory"),
        ("bashkir_wikipedia_parallel", "named like"),
    ],
)
def test_invalid_output_directory_is_rejected_immediately(directory, message):
    with pytest.raises(BuilderError, match=message):
        OutputDirectory(ROOT / directory, replace=True)


def test_concurrent_write_to_one_directory_is_rejected(output_directory, corpus):
    with (
        pytest.raises(BuilderError, match="Another run"),
        OutputDirectory(output_directory, replace=True).stage_release(),
    ):
        write_mined_release(output_directory, corpus)
    check_release(output_directory)


def test_failure_or_kill_at_any_rename_preserves_previous_release(
    output_directory, tmp_path, tmp_path_factory, monkeypatch
):
    scratch = tmp_path_factory.mktemp("swaps")
    before = read_files(tmp_path)
    real_replace = Path.replace
    write_mined_release(scratch / "next", create_mined_corpus(create_random_pairs(seed=1)))
    for step in count():
        move_counter = count()
        snapshot = scratch / f"killed-at-{step}"

        def replace_or_fail(path, target, move_counter=move_counter, step=step, snapshot=snapshot):
            if next(move_counter) == step:
                # The snapshot is the state that a kill at this point would leave on disk.
                shutil.copytree(tmp_path, snapshot)
                raise PermissionError("in use")
            return real_replace(path, target)

        monkeypatch.setattr(Path, "replace", replace_or_fail)
        try:
            with OutputDirectory(output_directory, replace=True).stage_release() as directory:
                shutil.copytree(scratch / "next", directory, dirs_exist_ok=True)
        except PermissionError:
            OutputDirectory(snapshot / "out", replace=True)
            assert read_files(tmp_path) == read_files(snapshot) == before
        else:
            break
    assert step == 36
    assert read_config_rows(output_directory, "cleaned") == read_config_rows(scratch / "next", "cleaned")


def test_kill_during_staging_leaves_output_unchanged(output_directory, corpus):
    before = read_files(output_directory)
    code = f"""
import os, pathlib
from builder.release.directory import OutputDirectory
output = OutputDirectory(pathlib.Path({str(output_directory)!r}), replace=True)
with output.stage_release() as directory:
    (directory / "README.md").write_text("half")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 9
    assert read_files(output_directory) == before
    write_mined_release(output_directory, corpus)
    assert list_names(output_directory.parent) == ["out"]


@pytest.mark.parametrize(
    ("version", "kind", "pair_count"),
    [
        (1, "mined", 7),
        (1, "bitext", 5),
        (2, "mined", 73),
        (2, "bitext", 5),
        (3, "mined", 71),
        (3, "aligned", 12),
        (3, "bitext", 83),
    ],
)
def test_stored_release_of_every_format_is_readable(tmp_path, corpus, version, kind, pair_count):
    """The text of the stored releases is model-written, and the verdicts in format 3 are arbitrary."""
    shutil.unpack_archive(ROOT / "tests" / "fixtures" / f"format-{version}.zip", tmp_path)
    stored = tmp_path / kind
    assert check_release(stored).format_version == version
    if kind == "mined":
        stored_release = StoredRelease(stored)
        assert stored_release.pairs["source"].to_pylist() == [
            row["ba"] for row in read_config_rows(stored, "precleaned")
        ]
        assert (stored_release.pairs["id"].null_count, stored_release.serialized_model is None) == (
            0,
            version == 1,
        )
    run_cli("export", stored, "--format", "jsonl", "--out", tmp_path / "export")
    exported = (tmp_path / "export" / "corpus.jsonl").read_bytes().splitlines()
    assert len([json.loads(line) for line in exported]) == pair_count
    write_mined_release(stored, corpus)
    assert sorted(read_files(stored)) == sorted(check_release(stored).file_names)
