"""Joined sentences, and the causes that remain after failed trims. The text is model-written."""

import pytest

import builder
from builder.cleaning.classifier import PairClassifier
from builder.cleaning.settings import CleaningSettings
from builder.cleaning.trimming import Trimmer
from builder.sentence_alignment.aligner import build_prefilter_matrices, encode_all_sentences
from builder.sentence_alignment.document import DocumentCollection, DocumentPair
from builder.sentence_alignment.join_pruning import prune_joins
from builder.sentence_alignment.links import Link
from builder.sentence_alignment.training import train_alignment_model
from builder.sentence_alignment.weights import load_weights
from builder.support.workers import SERIAL_POOL
from builder.text.document import Document
from tests.support.builds import build_articles, read_release_rows
from tests.support.filtering import read_bitext_rows

PARALLEL = [
    ("Музей 1920 йылда ҡаланың үҙәгендә асылған.", "Музей открылся в 1920 году в центре города."),
    (
        "Һуғыш йылдарында музейҙың коллекциялары Өфөгә күсерелгән һәм унда 1946 йылға тиклем һаҡланған.",
        "В годы войны коллекции музея были перевезены в Уфу и хранились там до 1946 года.",
    ),
    ("Хәҙер музейҙа 40 меңдән ашыу экспонат бар.", "Сейчас в музее более 40 тысяч экспонатов."),
]
UNTRANSLATED = "Музей был закрыт."
SPLIT_SOURCE = "Китапхана 1935 йылда асылған, унда 12 кеше эшләй."
SPLIT_TARGETS = ["Библиотека открыта в 1935 году.", "В ней работают 12 человек."]
SOURCE_TEXT = " ".join([*(source for source, _ in PARALLEL), SPLIT_SOURCE])
TARGET_TEXT = " ".join([PARALLEL[0][1], PARALLEL[1][1], UNTRANSLATED, PARALLEL[2][1], *SPLIT_TARGETS])
EXPECTED_PAIRS = [*PARALLEL, (SPLIT_SOURCE, " ".join(SPLIT_TARGETS))]


@pytest.mark.parametrize(
    ("source", "targets", "expected_span"),
    [
        (PARALLEL[1][0], [PARALLEL[1][1], UNTRANSLATED], range(1)),
        (PARALLEL[1][0], [UNTRANSLATED, PARALLEL[1][1]], range(1, 2)),
        (SPLIT_SOURCE, SPLIT_TARGETS, range(2)),
        (SPLIT_SOURCE, [*SPLIT_TARGETS, UNTRANSLATED], range(2)),
        (SPLIT_SOURCE, [SPLIT_TARGETS[0], UNTRANSLATED, SPLIT_TARGETS[1]], None),
    ],
    ids=["after", "before", "translated", "after a join", "inside a join"],
)
def test_join_keeps_only_sentences_with_counterparts(languages, source, targets, expected_span):
    pairs = [DocumentPair(Document([source], [False]), Document(targets, [True] * len(targets)))]
    model = train_alignment_model(
        DocumentCollection.from_pairs(pairs), languages, load_weights(), SERIAL_POOL
    )
    [matrix] = build_prefilter_matrices(pairs, languages, model, load_weights())
    encode_all_sentences([matrix], languages)
    pruned = prune_joins({Link(range(1), range(len(targets))): 0.8}, matrix, model.lexicon)
    assert pruned == ({Link(range(1), expected_span): 0.8} if expected_span else {})


def test_build_leaves_out_a_short_untranslated_sentence(tmp_path, new_work):
    release = build_articles(tmp_path, [("Музей", "Музей", SOURCE_TEXT, TARGET_TEXT)], new_work())
    assert [(row["ba"], row["ru"]) for row in read_release_rows(release, "cleaned")] == EXPECTED_PAIRS


def test_align_leaves_out_a_short_untranslated_sentence(tmp_path, new_work):
    (tmp_path / "ba.txt").write_text(SOURCE_TEXT, encoding="utf-8")
    (tmp_path / "ru.txt").write_text(TARGET_TEXT, encoding="utf-8")
    builder.align(tmp_path / "ba.txt", tmp_path / "ru.txt", out=tmp_path / "out", work=new_work(), workers=1)
    assert [(row["ba_text"], row["ru_text"]) for row in read_bitext_rows(tmp_path / "out")] == EXPECTED_PAIRS


@pytest.mark.parametrize(
    ("pair", "expected_rule", "expected_marks"),
    [
        (
            (
                "Ташлы (рус. Ташлы) — Башҡортостандың Баймаҡ районындағы ауыл.",
                "Ташлы (башк. Ташлы) — деревня в Учалинском районе Башкортостана.",
            ),
            "names",
            (["Баймаҡ"], ["Учалинском"]),
        ),
        (
            ("Ташлы (рус. Ташлы) ауылында 50 кеше йәшәй.", "В селе Ташлы живёт 70 человек (с 1935 года)."),
            "numbers",
            (["50"], ["70"]),
        ),
        # The trim of the tail leaves "300" unmatched, which is no cause of its own.
        (
            ("Ауылда ике урам бар, унда 300 кеше йәшәй.", "В селе есть две улицы, там живёт 500 человек."),
            "numbers",
            (["300"], ["500"]),
        ),
    ],
)
def test_failed_trim_reports_the_remaining_cause(languages, pair, expected_rule, expected_marks):
    classifier = PairClassifier.fit(languages, CleaningSettings(), [pair, *PARALLEL], SERIAL_POOL)
    [(texts, verdict)] = Trimmer(classifier).classify_and_trim([pair])
    source_words = [pair[0][start:stop] for start, stop in verdict.source_marks]
    target_words = [pair[1][start:stop] for start, stop in verdict.target_marks]
    assert (texts, verdict.rule, (source_words, target_words)) == (pair, expected_rule, expected_marks)
