"""`build --update`, from the sample to its next month's dumps."""

import json
import re
import shutil

import pytest

from builder import BuilderError, build
from builder.pipelines.steps.update_state import deserialize_update_state
from builder.release.check import check_release
from builder.release.stored import StoredRelease
from testbed import ROOT
from testbed.releases import read_card, read_files, read_metadata
from tests.support.builds import read_release_rows

DELETED, UNLINKED, EDITED = "Ҡурай", "Ҡымыҙ", "Өфө"
ADDED = "Ҡалала яңы стадион төҙөлә.", "В городе строится новый стадион."
EDITS = {
    "bawiki-20260801-langlinks.sql": [(r"\(8,.*\n", ""), ("2026-08-01", "2026-09-01")],
    "bawiki-20260801-pages-articles.xml": [
        (rf"(?s)<page>\s*<title>{DELETED}<.*?</page>", ""),
        ("(?=Ҡалала театрҙар)", f"{ADDED[0]} "),
    ],
    "ruwiki-20260801-pages-articles.xml": [("(?=В городе работают театры)", f"{ADDED[1]} ")],
}


@pytest.fixture(scope="module")
def work(new_work):
    return new_work()


@pytest.fixture(scope="module")
def august_release(tmp_path_factory, work):
    return build("sample", out=tmp_path_factory.mktemp("august"), work=work, workers=1).folder


@pytest.fixture(scope="module")
def update(tmp_path_factory, work):
    """A function that updates a release from a dump directory with both months."""
    dumps = shutil.copytree(ROOT / "builder/recipes/sample", tmp_path_factory.mktemp("wikis") / "dumps")
    for name, edits in EDITS.items():
        text = (dumps / name).read_text(encoding="utf-8")
        for old, new in edits:
            text, count = re.subn(old, new, text)
            assert count == 1, old
        (dumps / name.replace("20260801", "20260901")).write_text(text, encoding="utf-8")

    def run_update(release, recipe="sample", **options):
        defaults = {"dumps": dumps, "out": tmp_path_factory.mktemp("updated"), "work": work, "workers": 1}
        return build(recipe, update=release, **defaults | options)

    return run_update


@pytest.fixture(scope="module")
def september_result(august_release, update):
    return update(august_release)


def read_pairs_by_id(release):
    return {row["id"]: row for row in StoredRelease(release).pairs.to_pylist()}


def read_model(release):
    serialized_model, _ = deserialize_update_state((release / "learnt.bin").read_bytes())
    return serialized_model


def test_unchanged_articles_keep_their_pairs_ids_and_splits(august_release, september_result):
    def read_unchanged_pairs(release):
        return {
            pair_id: (row["source"], row["target"], row["split"])
            for pair_id, row in read_pairs_by_id(release).items()
            if row["source_title"] not in (DELETED, UNLINKED, EDITED)
        }

    assert read_unchanged_pairs(september_result.folder) == read_unchanged_pairs(august_release)
    assert {split for *_, split in read_unchanged_pairs(august_release).values()} > {"train"}
    assert read_model(september_result.folder) == read_model(august_release)


def test_pair_id_is_stable_when_sentence_is_inserted_before_it(august_release, september_result):
    [old] = [
        row
        for row in read_pairs_by_id(august_release).values()
        if row["source"].startswith("Ҡалала театрҙар")
    ]
    assert (
        read_pairs_by_id(september_result.folder)[old["id"]]["source_sentence_index"]
        == old["source_sentence_index"] + 1
    )


def test_pairs_of_deleted_pages_and_links_are_removed(august_release, september_result):
    for name in ("precleaned", "provenance"):
        before = {row["ba_title"] for row in read_release_rows(august_release, name)}
        after = {row["ba_title"] for row in read_release_rows(september_result.folder, name)}
        assert before - after == {DELETED, UNLINKED}


def test_the_counts_are_printed_and_on_the_card(august_release, september_result):
    old = {(row["ba"], row["ru"]) for row in read_release_rows(august_release, "cleaned")}
    new = {(row["ba"], row["ru"]) for row in read_release_rows(september_result.folder, "cleaned")}
    assert ADDED in new - old
    counts = (
        rf"2026-08-01.* gained {len(new - old)} pairs?, lost {len(old - new)} and kept {len(old & new)}\."
    )
    assert re.search(counts, str(september_result)) and re.search(counts, read_card(september_result.folder))
    assert re.search("--date 20260901 .*--update", read_card(september_result.folder))


def test_update_changes_every_config_version(august_release, september_result):
    old = read_metadata(august_release)["configs"]
    new = read_metadata(september_result.folder)["configs"]
    assert old
    assert all(old[name]["version"] != new[name]["version"] for name in old)


def test_in_place_update_with_cold_cache_gives_identical_bytes(
    august_release, september_result, update, tmp_path
):
    release = shutil.copytree(august_release, tmp_path / "release")
    update(release, out=release, work=tmp_path / "work")
    assert read_files(release) == read_files(september_result.folder)


def test_update_inherits_reviews(august_release, update, work, tmp_path):
    first, second = [pair_id for pair_id, row in read_pairs_by_id(august_release).items() if not row["rule"]][
        :2
    ]
    (tmp_path / "old.csv").write_text(f"id,verdict,ru\n{first},minor,Исправлено.\n", encoding="utf-8")
    (tmp_path / "new.csv").write_text(f"id,verdict\n{second},wrong\n", encoding="utf-8")
    release = tmp_path / "release"
    build("sample", reviews=tmp_path / "old.csv", out=release, work=work, workers=1)
    update(release, reviews=tmp_path / "new.csv", out=release)
    check_release(release)
    updated_pairs = read_pairs_by_id(update(release).folder)
    assert (updated_pairs[first]["target"], updated_pairs[first]["rule"]) == ("Исправлено.", None)
    assert updated_pairs[second]["rule"] == "review" and updated_pairs[second]["cause"]


def test_update_inherits_exclusions(august_release, update, work, tmp_path):
    sentence = read_release_rows(august_release, "cleaned")[0]["ba"]
    test_set = tmp_path / "devtest.txt"
    test_set.write_text(sentence, encoding="utf-8")
    release = build("sample", exclude=test_set, out=tmp_path / "release", work=work, workers=1).folder
    assert sentence not in [row["ba"] for row in read_release_rows(update(release).folder, "precleaned")]


def test_mismatched_or_missing_release_is_rejected(august_release, update, tmp_path):
    with pytest.raises(BuilderError, match="ba-ru corpus, not tt-ru"):
        update(august_release, "tt-ru")
    shutil.unpack_archive(ROOT / "tests/fixtures/format-2.zip", tmp_path)
    for name in ("absent", "bitext"):
        with pytest.raises(BuilderError, match=name):
            update(tmp_path / name)


def test_update_retrains_model_of_release_without_respelling(august_release, update, tmp_path, capsys):
    assert read_metadata(august_release)["respelling"]["ba"]["toward"] == "Tatar"
    assert "respelled toward Tatar" in read_card(august_release)
    stored_model = read_model(august_release)
    assert read_model(update(august_release).folder) == stored_model

    old_release = shutil.copytree(august_release, tmp_path / "release")
    metadata = read_metadata(old_release)
    del metadata["respelling"]
    (old_release / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
    assert read_model(update(old_release).folder) != stored_model
    assert "trains a new alignment model" in capsys.readouterr().err


def test_corrupt_model_error_names_file(august_release, update, tmp_path):
    [model] = shutil.copytree(august_release, tmp_path / "release").glob("*.bin")
    model.write_bytes(model.read_bytes()[:-20])
    with pytest.raises(BuilderError, match=model.name):
        update(model.parent)
