"""The overwrite check and what a rebuild inherits, through `build` and `align`, with the real LaBSE."""

import json
import re
import shutil
from html import escape

import pyarrow.parquet as pq
import pytest

from builder import BuilderError, align, build
from builder.release.stored import StoredRelease
from testbed import ROOT
from testbed.releases import read_card, read_files, read_metadata
from tests.support.builds import read_release_rows

SAMPLE = ROOT / "builder/recipes/sample"
RECIPE = "source = 'ba'\ntarget = 'ru'\nlaser = false\n"


@pytest.fixture(scope="module")
def work(new_work):
    return new_work()


@pytest.fixture(scope="module")
def original(tmp_path_factory, work):
    out = tmp_path_factory.mktemp("original")
    return build(dumps=SAMPLE, laser=False, out=out, work=work, workers=1).folder


@pytest.fixture
def release(original, tmp_path):
    return shutil.copytree(original, tmp_path / "release")


@pytest.fixture
def rebuild(release, work):
    def run_build(*recipe, **options):
        defaults = {"dumps": SAMPLE, "laser": False, "out": release, "work": work, "workers": 1}
        return build(*recipe, **defaults | options).folder

    return run_build


def copy_dumps(directory, date="20260801", link_count=None):
    """Copy the sample's dumps under another date, with only the first `link_count` language links."""
    directory.mkdir()
    for path in SAMPLE.iterdir():
        text = path.read_text(encoding="utf-8")
        if "langlinks" in path.name:
            text = text.replace("2026-08-01", f"{date[:4]}-{date[4:6]}-{date[6:]}")
            for link in re.findall(r"\(\d+,'ru',", text)[link_count:] if link_count else ():
                text = text.replace(link, link.replace("'ru'", "'de'"))
        (directory / path.name.replace("20260801", date)).write_text(text, encoding="utf-8")
    return directory


def write_file(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def get_sentences(release):
    return {row[code] for row in read_release_rows(release, "precleaned") for code in ("ba", "ru")}


@pytest.mark.parametrize("is_update", [False, True])
def test_trial_build_is_refused_before_encoding(rebuild, release, original, tmp_path, is_update):
    options = {
        "dumps": copy_dumps(tmp_path / "dumps", link_count=1),
        "update": release if is_update else None,
    }
    with pytest.raises(
        BuilderError, match=r"of 73 pairs.*lose at least 6\d.*cleaned/data\.parquet.*--replace"
    ):
        rebuild(**options, work=tmp_path / "work")
    assert not list((tmp_path / "work").glob("aligned.stage"))
    assert read_files(release) == read_files(original)
    assert len(read_release_rows(rebuild(**options, replace=True), "cleaned")) < 10


def test_build_that_loses_under_half_of_the_pairs_needs_no_flag(rebuild, tmp_path):
    rebuilt = rebuild(dumps=copy_dumps(tmp_path / "dumps", link_count=11))
    assert 37 <= len(read_release_rows(rebuilt, "cleaned")) < 73


def test_threshold_that_loses_most_pairs_is_refused(rebuild, release, original, tmp_path):
    pairs = StoredRelease(release).pairs.to_pylist()
    scores = sorted(row["faithfulness"] for row in pairs if not row["rule"])
    threshold = scores[-10]
    recipe = write_file(tmp_path / "strict.toml", f"{RECIPE}cleaning.min_faithfulness = {threshold}")
    with pytest.raises(BuilderError, match="lose at least"):
        rebuild(recipe)
    assert read_files(release) == read_files(original)


@pytest.mark.parametrize("is_update", [False, True])
def test_older_dump_is_refused(rebuild, release, tmp_path, is_update):
    options = {"dumps": copy_dumps(tmp_path / "dumps", "20260701"), "update": release if is_update else None}
    with pytest.raises(BuilderError, match="from the dumps of 2026-08-01 to 2026-07-01"):
        rebuild(**options)
    assert read_metadata(rebuild(**options, replace=True))["dump_date"] == "2026-07-01"


def test_second_reviewer_adds_to_the_stored_reviews(rebuild, release, tmp_path):
    pair_id = next(row["id"] for row in StoredRelease(release).pairs.to_pylist() if not row["rule"])
    rebuild(reviews=write_file(tmp_path / "first.csv", f"id,verdict\n{pair_id},wrong\n"))
    rebuild(reviews=write_file(tmp_path / "second.csv", f"id,verdict\n{pair_id},good\n"))
    reviewed = read_files(release)
    assert sorted(row["verdict"] for row in read_release_rows(release, "reviews")) == ["good", "wrong"]
    assert [row["rule"] for row in read_release_rows(release, "rejected")].count("review") == 1
    assert read_files(rebuild()) == reviewed
    assert not (rebuild(replace=True) / "reviews.parquet").exists()


def test_reviewers_whose_files_share_a_name_stay_apart_across_builds(rebuild, release, tmp_path):
    def review(directory, verdict):
        rebuild(reviews=write_file(tmp_path / directory / "reviews.csv", f"id,verdict\np1,{verdict}\n"))
        return sorted(row["verdict"] for row in read_release_rows(release, "reviews"))

    review("first", "wrong")
    assert review("second", "good") == ["good", "wrong"]
    assert review("second-moved", "good") == ["good", "wrong"]
    assert review("first", "minor") == ["good", "minor"]


def test_test_sets_stay_excluded_without_their_files(rebuild, release, original, tmp_path):
    first, second = (row["ba"] for row in read_release_rows(original, "cleaned")[3:5])
    test_sets = [write_file(tmp_path / "dev.txt", first), write_file(tmp_path / "test.txt", second)]
    excluded = read_files(rebuild(exclude=test_sets))
    test_sets[1].unlink()
    assert read_files(rebuild()) == excluded
    updated = rebuild(update=release, exclude=test_sets[0], out=tmp_path / "updated")
    assert get_sentences(updated).isdisjoint({first, second})
    assert read_metadata(updated)["excluded"] == {"files": ["dev.txt", "test.txt"], "pairs": 2}
    assert pq.read_schema(updated / "excluded.parquet").names == ["digest", "is_sentence"]
    repeated = rebuild(exclude=release / "excluded.parquet", out=tmp_path / "repeated")
    assert read_files(repeated) == excluded
    assert {first, second} <= get_sentences(rebuild(replace=True))


@pytest.mark.parametrize("is_update", [False, True])
def test_release_without_digests_requires_all_of_its_test_sets(rebuild, release, tmp_path, is_update):
    sentences = [row["ba"] for row in read_release_rows(release, "cleaned")[3:5]]
    test_sets = [write_file(tmp_path / f"set{index}/test.txt", text) for index, text in enumerate(sentences)]
    manifest = read_metadata(rebuild(exclude=test_sets))
    manifest["excluded"]["files"] = ["test.txt", "test.txt"]
    del manifest["files"]["excluded.parquet"]
    (release / "excluded.parquet").unlink()
    write_file(release / "metadata.json", json.dumps(manifest))
    update = release if is_update else None
    with pytest.raises(BuilderError, match=r"lacks test\.txt.*--exclude"):
        rebuild(update=update, exclude=test_sets[0])
    assert get_sentences(rebuild(update=update, exclude=test_sets)).isdisjoint(sentences)


def test_test_sentence_matches_through_entities_homoglyphs_and_mojibake(rebuild, original, tmp_path):
    sentences = [row["ba"] for row in read_release_rows(original, "cleaned") if "һ" in row["ba"]][:4]
    spellings = [
        sentences[0].replace("һ", "h").replace("ә", "ə").replace("ү", "y").replace("ҡ", "қ"),
        escape(f'"{sentences[1]}"'),
        f"&laquo {sentences[2]}&raquo;",
        sentences[3].encode().decode("latin-1"),
    ]
    rebuilt = rebuild(exclude=write_file(tmp_path / "test.txt", "\n".join(spellings)))
    assert get_sentences(rebuilt).isdisjoint(sentences)
    assert read_metadata(rebuilt)["excluded"]["pairs"] == 4


@pytest.mark.parametrize("is_update", [False, True])
def test_unnamed_recipe_is_the_releases_own(rebuild, release, tmp_path, is_update):
    text = f"{RECIPE}cleaning.min_faithfulness = 0.6\ncard.authors = ['Айгөл']"
    stored_recipe = (rebuild(write_file(tmp_path / "own.toml", text)) / "recipe/recipe.toml").read_bytes()
    rebuild(update=release if is_update else None)
    assert (release / "recipe/recipe.toml").read_bytes() == stored_recipe
    assert read_metadata(release)["settings"]["cleaning"]["min_faithfulness"] == 0.6
    assert "Curated by Айгөл" in read_card(release)


def test_update_keeps_the_bundled_recipe_and_the_first_scorer(work, tmp_path):
    options = {"out": tmp_path / "release", "work": work, "workers": 1}
    build("sample", **options)
    manifest = read_metadata(build(update=options["out"], **options).folder)
    assert (manifest["sample"], manifest["first_voice"]) == (True, "lexical")


@pytest.fixture
def align_sample(original, work, tmp_path):
    pairs = read_release_rows(original, "filtered")[:12]

    def run_align(source_count=12, target_count=12, **options):
        source = write_file(tmp_path / "a.ba.txt", "\n".join(row["ba"] for row in pairs[:source_count]))
        target = write_file(tmp_path / "a.ru.txt", "\n".join(row["ru"] for row in pairs[:target_count]))
        return align(source, target, lines=True, out=tmp_path / "aligned", work=work, workers=1, **options)

    return run_align


def test_align_counts_unaligned_sentences(align_sample):
    result = align_sample(target_count=4)
    assert "ba 8 of 12, ru 0 of 4" in str(result)
    assert "| Bashkir | 12 | 8 |" in read_card(result.folder)


def test_align_rebuild_inherits_licence_and_credit(align_sample):
    align_sample(licence="CC BY 4.0", credit="A translator")
    [source] = read_metadata(align_sample(credit="Another").folder)["sources"]
    assert (source["licence"], source["credit"]) == ("CC BY 4.0", "Another")
    assert read_metadata(align_sample(replace=True).folder)["sources"][0]["licence"] is None


def test_links_overwrite_only_links_that_align_wrote(align_sample, release, tmp_path):
    notes = write_file(tmp_path / "notes.md", "# Notes\n")
    before = read_files(release)
    for path in (
        notes,
        release / "checks.parquet",
        release / "reviews.parquet",
        tmp_path / "aligned/README.md",
    ):
        with pytest.raises(BuilderError, match="--links"):
            align_sample(links=path, replace=True)
    assert (read_files(release), notes.read_text()) == (before, "# Notes\n")
    gold = write_file(tmp_path / "gold.txt", "[0, 1, 2, 3]:[77]\n")
    with pytest.raises(BuilderError, match="--replace"):
        align_sample(links=gold)
    align_sample(links=gold, replace=True)
    align_sample(links=gold, target_count=11)
    assert gold.read_text().endswith("[11]:[]\n")
