"""Merges of adjacent pairs, with the real LaBSE. The text is model-written."""

import pytest

from builder.cleaning.classifier import PairClassifier
from builder.cleaning.merging import MergeCandidate, classify_merges
from builder.cleaning.settings import CleaningSettings
from builder.support.workers import SERIAL_POOL

MOVED_CLAUSE = (
    ("Музей ҡаланың үҙәгендә асылған, унда боронғо китаптар һаҡлана.", "Музей открылся в центре города."),
    (
        "Йәй көнө унда туристар күп килә.",
        "В нём хранятся старинные книги, летом туда приходит много туристов.",
    ),
)
ADDED_PHRASE = (
    (
        "Һуғыш йылдарында музейҙың коллекциялары Өфөгә күсерелгән һәм унда оҙаҡ ваҡыт һаҡланған.",
        "В годы войны коллекции музея были перевезены в Уфу и долго хранились там.",
    ),
    ("Бина ремонтланған.", "Здание было отремонтировано весной."),
)


@pytest.mark.parametrize(("halves", "is_accepted"), [(MOVED_CLAUSE, True), (ADDED_PHRASE, False)])
def test_merge_needs_words_that_cross_the_boundary(languages, halves, is_accepted):
    merged = tuple(map(" ".join, zip(*halves, strict=True)))
    classifier = PairClassifier.fit(languages, CleaningSettings(), halves, SERIAL_POOL)
    [merged_verdict] = classifier.classify([merged])
    [verdict] = classify_merges(classifier, [MergeCandidate(halves, merged, 0)])
    assert merged_verdict.rule is None
    assert (verdict is not None) == is_accepted
