"""Regression bounds on mining quality. Each bound is within a few pairs of the measured value.

The tests build a fixed subset of each benchmark wiki, since the whole wikis take ten minutes. The subsets
contain only articles that no weight was trained on. A subset yields a smaller lexicon, so its scores differ
from those that benchmarks/quality.py reports.
"""

import pytest

from builder import build
from builder.models.cache import CachedEncodings
from testbed.wikibench import (
    collect_training_sentences,
    count_kept_berlin_pairs,
    generate_wikis,
    is_held_out,
    score_pairs,
    subset_wikis,
)


@pytest.fixture(scope="module")
def training_sentences(shared, tmp_path_factory):
    return collect_training_sentences(tmp_path_factory.mktemp("training"))


@pytest.fixture
def evaluate_subset(training_sentences, tmp_path, new_work, monkeypatch):
    """A function that builds the held-out articles that `is_selected` accepts, and returns their metrics."""
    # The texts that a cold build would encode, whatever the shared cache contains.
    requested_texts = set()
    get_encodings = CachedEncodings.get

    def record_and_get_encodings(self, texts):
        requested_texts.update(texts)
        return get_encodings(self, texts)

    monkeypatch.setattr(CachedEncodings, "get", record_and_get_encodings)

    def build_and_score(kind, is_selected, recipe="ba-ru"):
        wikis = subset_wikis(
            generate_wikis(kind, tmp_path / "wikis"),
            lambda index, article: is_selected(index, article) and is_held_out(article, training_sentences),
        )
        release_directory = tmp_path / "release"
        result = build(recipe, dumps=wikis, out=release_directory, work=new_work(), laser=False, workers=1)
        metrics = score_pairs(wikis, release_directory / "cleaned/data.parquet")
        metrics["encodings_per_pair"] = len(requested_texts) / result.rows["cleaned"]
        print(kind, metrics, f"{result.rows['cleaned']} pairs")
        return metrics

    return build_and_score


def find_below_minimum(metrics, minimums):
    return {name: metrics[name] for name, minimum in minimums.items() if metrics[name] < minimum}


def find_above_maximum(metrics, maximums):
    return {name: metrics[name] for name, maximum in maximums.items() if metrics[name] > maximum}


def test_template_stubs_are_aligned_joined_and_trimmed(evaluate_subset):
    metrics = evaluate_subset("bots", lambda index, _: index < 240)
    assert metrics["precision"] >= 0.99
    min_recalls = {
        "plain": 0.99,
        "joined": 0.95,
        "two_by_two": 0.95,
        "brackets_cut": 0.97,
        "clause_cut": 0.97,
    }
    assert not find_below_minimum(metrics["right_found"], min_recalls)


def test_perturbed_pairs_are_kept_less_often_than_unedited_pairs(evaluate_subset):
    metrics = evaluate_subset(
        "edits", lambda index, article: index % 6 == 0 or "wikipedia" in dict(article["right"])
    )
    recalls = metrics["right_found"]
    assert not find_below_minimum(recalls, {"wikipedia": 0.875, "news": 0.875})

    keep_rates = metrics["wrong_kept"]
    max_keep_rates = {
        "clause_added": 0.08,
        "name_added": 0.06,
        "negation": 0.1,
        "swap": 0.25,
        "phrase_added": 0.4,
        "phrase_cut": 0.67,
        "word": 0.78,
    }
    assert keep_rates.keys() == max_keep_rates.keys()
    assert not find_above_maximum(keep_rates, max_keep_rates)

    # A classifier that ignores a kind of edit has a gap of 0, however low its keep rate is.
    # Most of the perturbed pairs are news, so the unedited news is the baseline.
    gaps = {edit: recalls["news"] - keep_rate for edit, keep_rate in keep_rates.items()}
    min_gaps = {
        "clause_added": 0.73,
        "name_added": 0.8,
        "negation": 0.73,
        "swap": 0.58,
        "phrase_added": 0.42,
        "phrase_cut": 0.2,
        # A known weakness: the measured gap is 0.16, so most changed words are not detected.
        "word": 0.11,
    }
    assert not find_below_minimum(gaps, min_gaps)


def test_bashkir_held_out_precision_and_recall(evaluate_subset):
    metrics = evaluate_subset("quality", lambda index, article: article["kind"] == "prose" or index % 4 == 0)
    minimums = {"prose_precision": 0.968, "prose_recall": 0.86, "prose_f1": 0.912, "stub_f1": 0.985}
    assert not find_below_minimum(metrics, minimums)
    maximums = {
        "wrong_facts_kept": 0.045,
        "partial_kept": 0.2,
        "not_in_the_article": 0.01,
        "encodings_per_pair": 3.55,
    }
    assert not find_above_maximum(metrics, maximums)


def test_tatar_held_out_precision_and_recall(evaluate_subset):
    metrics = evaluate_subset("tatar", lambda _index, _article: True, "tt-ru")
    assert not find_below_minimum(metrics, {"prose_precision": 0.94, "prose_recall": 0.915, "prose_f1": 0.93})


@pytest.mark.usefixtures("shared")
def test_real_article_keeps_faithful_pairs_and_rejects_near_misses(tmp_path, new_work):
    new_work().rename(tmp_path / "work")
    counts = count_kept_berlin_pairs(tmp_path)
    print(counts)
    kept_faithful, total_faithful = counts["faithful"]
    assert kept_faithful / total_faithful >= 0.885
    kept_near_misses, total_near_misses = counts["near_misses"]
    assert kept_near_misses / total_near_misses <= 0.04
