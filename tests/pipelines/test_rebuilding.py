"""Cache invalidation: which steps a rebuild recomputes, and which it loads from the work directory."""

import shutil
from collections import Counter

import pytest

from builder import build
from builder.pipelines.steps import engine
from builder.pipelines.steps.scorers import Labse
from builder.scoring.scorer import Scorer
from builder.sentence_alignment import mining
from builder.wiki import reader
from testbed.releases import read_files
from tests.support.builds import build_articles, write_articles, write_recipe
from tests.support.corruption import CORRUPTIONS
from tests.support.stubs import generate_athlete_stubs

ARTICLES = generate_athlete_stubs(3)[0]
STEPS = {
    "extract": (reader, "_extract_page"),
    "learn": (engine, "train_alignment_model"),
    "encode": (Labse, "_encode"),
    "align": (mining, "_serialize_links"),
    "judge": (engine, "classify_mined_pairs"),
    "score": (Scorer, "score_pairs"),
}
# The steps that are recomputed when a stage's directory is lost.
STEPS_BY_STAGE = {
    "articles": set(),
    "pages-ba": set(),
    "labse": {"encode"},
    "learnt": {"learn"},
    "aligned": {"align"},
    "judged": {"judge"},
    "scored": {"score"},
}


@pytest.fixture(scope="module")
def initial_build(tmp_path_factory):
    directory = tmp_path_factory.mktemp("first")
    build_articles(directory, ARTICLES, directory / "work")
    return directory


@pytest.fixture
def rebuild(initial_build, tmp_path, monkeypatch):
    """A function that builds in a copy of `initial_build` and returns each step's call count."""
    shutil.copytree(initial_build, tmp_path, dirs_exist_ok=True)
    call_counts = Counter()
    for step, (owner, name) in STEPS.items():

        def count_call(*args, step=step, original=getattr(owner, name), **options):  # noqa: B008
            call_counts[step] += 1
            return original(*args, **options)

        monkeypatch.setattr(owner, name, count_call)

    def run_build(recipe="", **options):
        build(
            write_recipe(tmp_path, recipe),
            out=tmp_path / "release",
            work=tmp_path / "work",
            workers=1,
            **options,
        )
        return call_counts

    return run_build


@pytest.mark.parametrize(
    ("recipe", "steps"),
    [
        ("", set()),
        ("card.authors = ['Айгөл']", set()),
        ("filter.percentile = 30", set()),
        ("cleaning.skip = ['url']", {"judge"}),
        ("cleaning.skip = ['numbers', 'dates', 'opposites', 'names', 'unmatched_words']", {"judge", "score"}),
        ("fold = false", {"learn", "encode", "align", "judge", "score"}),
    ],
)
def test_recipe_change_recomputes_only_dependent_steps(rebuild, recipe, steps):
    assert rebuild(recipe).keys() == steps


def test_an_update_extracts_and_aligns_only_the_article_that_changed(rebuild, tmp_path):
    *titles, ba, ru = ARTICLES[0]
    edited = [(*titles, ba.partition(". ")[2], ru), *ARTICLES[1:]]
    write_articles(tmp_path / "dumps", edited, date="20260901")
    call_counts = rebuild(update=tmp_path / "release")
    assert (call_counts["extract"], call_counts["learn"], call_counts["align"], call_counts["encode"]) == (
        1,
        0,
        1,
        0,
    )


def corrupt_files(directory, corruption):
    files = [path for path in directory.rglob("*") if path.is_file()]
    assert files
    for file in files:
        file.write_bytes(CORRUPTIONS[corruption](file.read_bytes()))


@pytest.mark.parametrize("stage", STEPS_BY_STAGE)
def test_only_corrupt_stage_is_recomputed(initial_build, rebuild, tmp_path, stage):
    corrupt_files(tmp_path / "work" / f"{stage}.stage", "another file")
    assert rebuild().keys() == STEPS_BY_STAGE[stage]
    assert read_files(tmp_path / "release") == read_files(initial_build / "release")


@pytest.mark.parametrize("corruption", ["empty", "cut in half", "ends in zeros"])
def test_fully_corrupt_cache_gives_identical_release(initial_build, rebuild, tmp_path, corruption):
    corrupt_files(tmp_path / "work", corruption)
    assert rebuild().keys() >= {"learn", "judge", "score"}
    assert read_files(tmp_path / "release") == read_files(initial_build / "release")
