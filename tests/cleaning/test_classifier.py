"""The classifier's settings, and its stability across corpus sizes, with the real LaBSE."""

import numpy as np
import pytest

from builder.cleaning.classifier import PairClassifier
from builder.cleaning.settings import CleaningSettings
from builder.support.workers import WorkerPool
from testbed.splits import read_press_documents
from testbed.translations import read_reference_pairs

NEGATED = "Ул мәктәпте тамамламаған.", "Он окончил школу."


def classify(languages, pairs, other_pairs=(), **settings):
    corpus = [*pairs, *other_pairs]
    return PairClassifier.fit(languages, CleaningSettings(**settings), corpus, WorkerPool(1)).classify(pairs)


def test_skipped_uncertain_rule_is_neither_reported_nor_scored(languages):
    [default] = classify(languages, [NEGATED])
    [skipped] = classify(languages, [NEGATED], skip=("negation",))
    assert default.rule == "negation" and skipped.rule != "negation"
    assert skipped.faithfulness > default.faithfulness


def test_uncertain_rule_applies_if_unmatched_words_is_skipped(languages):
    assert [verdict.rule for verdict in classify(languages, [NEGATED], skip=("unmatched_words",))] == [
        "negation"
    ]


def test_uncertain_rule_is_a_veto_only_in_a_template_cluster(languages):
    pairs = [
        (f"Ул мәктәпте {year} йылда тамамламаған.", f"Он окончил школу в {year} году.")
        for year in range(1950, 1955)
    ]
    assert [verdict.rule for verdict in classify(languages, pairs[:1], min_faithfulness=0)] == [None]
    assert [verdict.rule for verdict in classify(languages, pairs, min_faithfulness=0)] == ["negation"] * 5


@pytest.mark.usefixtures("shared")
def test_verdicts_are_stable_in_a_larger_corpus(languages):
    pairs = [pair for document in read_press_documents("dev") for pair in document[:10]]
    alone = classify(languages, pairs)
    among_news = classify(languages, pairs, read_reference_pairs("news", "ba", "ru")[:8_000])
    is_kept = np.array([[verdict.rule is None for verdict in verdicts] for verdicts in (alone, among_news)])
    assert is_kept[0].mean() >= 0.77
    assert is_kept.all(axis=0).sum() >= 0.97 * is_kept.sum(axis=1).max()
