"""Which verdicts and neighbours `build --update` takes from the previous release."""

import shutil

import numpy as np
import pytest

from builder import build
from builder.cleaning import stored_verdicts
from builder.cleaning.trimming import Trimmer
from builder.pipelines.steps.update_state import deserialize_update_state
from builder.scoring import scorer
from testbed import ROOT
from testbed.releases import read_files
from tests.support.builds import read_release_rows, write_articles, write_recipe
from tests.support.stubs import generate_athlete_stubs

ARTICLES, *_ = generate_athlete_stubs(26)
NEW_PAIR = "Ҡалала яңы стадион төҙөлә.", "В городе строится новый стадион."
# One article is deleted, and one is added.
LATER_ARTICLES = [*ARTICLES[1:], ("Стадион", "Стадион", *NEW_PAIR)]


@pytest.fixture(scope="module")
def work(new_work):
    return new_work()


@pytest.fixture(scope="module")
def first_release(tmp_path_factory, work):
    directory = tmp_path_factory.mktemp("first")
    write_articles(directory / "dumps", ARTICLES)
    return build(write_recipe(directory), out=directory / "release", work=work, workers=1).folder


@pytest.fixture
def update(tmp_path_factory, first_release, new_work, monkeypatch):
    """A function that updates a release with no cached stage. It returns the release and the judged pairs."""
    classified_pairs = []
    classify_and_trim = Trimmer.classify_and_trim

    def record_pairs(trimmer, pairs):
        classified_pairs.extend(pairs)
        return classify_and_trim(trimmer, pairs)

    monkeypatch.setattr(Trimmer, "classify_and_trim", record_pairs)

    def run_update(articles=LATER_ARTICLES, recipe=lambda text: text, release=first_release, **options):
        classified_pairs.clear()
        directory = tmp_path_factory.mktemp("update")
        write_articles(directory / "dumps", articles, date="20260901")
        path = write_recipe(directory)
        path.write_text(recipe(path.read_text(encoding="utf-8")), encoding="utf-8")
        options = {"work": new_work(), "workers": 1} | options
        return build(path, update=release, out=directory / "release", **options).folder, list(
            classified_pairs
        )

    return run_update


def count_distinct_pairs(release):
    return len({(row["ba"], row["ru"]) for row in read_release_rows(release, "precleaned")})


def test_most_results_are_reused_and_work_directory_changes_no_byte(update, work, capsys):
    release, classified_pairs = update()
    # The deleted article also leaves a few small template clusters smaller.
    assert NEW_PAIR in classified_pairs
    assert 1 < len(classified_pairs) < count_distinct_pairs(release) / 4
    assert capsys.readouterr().err.count("scorer's neighbours of the unchanged sentences") == 2
    assert read_files(update(work=work)[0]) == read_files(release)


def test_reused_neighbours_give_the_margins_of_a_search_in_full(update, monkeypatch):
    updated = read_release_rows(update()[0], "filtered")
    monkeypatch.setattr(scorer, "is_update_faster", lambda *_: False)
    expected = read_release_rows(update()[0], "filtered")
    for column in ("lexical_margin", "lexical_margin_xling", "labse_margin_xling"):
        np.testing.assert_allclose(
            [row[column] for row in updated], [row[column] for row in expected], atol=1e-5
        )


def test_changed_cleaning_settings_classify_every_pair(update):
    release, classified_pairs = update(recipe=lambda text: text + "cleaning.min_faithfulness = 0.9")
    assert len(classified_pairs) >= count_distinct_pairs(release)


def test_changed_profile_classifies_every_pair(update, tmp_path):
    profile = shutil.copy(ROOT / "builder/languages/ru.toml", tmp_path / "ru.toml")
    text = profile.read_text(encoding="utf-8")
    assert text.count("[vocabulary.names]\n") == 1
    profile.write_text(text.replace("[vocabulary.names]\n", "[vocabulary.names]\nother = 'друг'\n"), "utf-8")
    release, classified_pairs = update(recipe=lambda text: text.replace("'ru'", f"'{profile}'"))
    assert len(classified_pairs) >= count_distinct_pairs(release)


def test_drift_accumulates_over_updates(update, monkeypatch):
    monkeypatch.setattr(stored_verdicts, "MAX_CORPUS_DRIFT", 0.06)
    release, classified_pairs = update(ARTICLES[1:])
    assert len(classified_pairs) < count_distinct_pairs(release) / 4
    release, classified_pairs = update(ARTICLES[2:], release=release)
    assert len(classified_pairs) >= count_distinct_pairs(release)


def test_stored_verdicts_hold_no_text_of_an_excluded_pair(tmp_path, work):
    def read_stored_results(**options):
        release = build("sample", out=tmp_path / "release", work=work, workers=1, **options).folder
        _, results = deserialize_update_state((release / "learnt.bin").read_bytes())
        return b"".join(results.contents.values())

    stored_results = read_stored_results()
    sentences = [row["ba"] for row in read_release_rows(tmp_path / "release", "cleaned")]
    trimmed_sentence = next(text for text in sentences if text.encode() in stored_results)
    (tmp_path / "test.txt").write_text(trimmed_sentence, encoding="utf-8")
    assert trimmed_sentence.encode() not in read_stored_results(exclude=tmp_path / "test.txt")
