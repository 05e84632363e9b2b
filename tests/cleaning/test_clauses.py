"""Clause splitting, clause statistics and the monotonic chain. The text is model-written."""

from itertools import combinations
from random import Random

import numpy as np
import pytest

from builder.cleaning.clause_alignment import find_best_chain
from builder.cleaning.clauses import ClauseSplitter, estimate_clause_statistics
from builder.cleaning.masking import NAME_MASK, NUMBER_MASK
from builder.text.tokenization import WORD


def list_templates(text, corpus=()):
    splitter, _ = ClauseSplitter.fit_and_split(corpus)
    [clauses] = splitter.split_texts([text])
    return [clause.template.replace(NAME_MASK, "N").replace(NUMBER_MASK, "#") for clause in clauses]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Длина 4,5 км, ширина 2 м; мост узок.", ["N # км", "ширина # м", "мост узок"]),
        ("Ташлы (башк. Ташлы, тат. Ташлы) — село. В нём 5 улиц.", ["N — село", "N нём # улиц"]),
        ("Его открыл А. С. Галин в 1950 г. по плану.", ["N открыл N в # г. по плану"]),
        ("Он жил в Уфе, Казани, Москве.", ["N жил в N, N, N"]),
        ("वह गाँव में रहता है, खेती करता है।", ["वह गाँव में रहता है", "खेती करता है"]),
        ("(…)", []),
    ],
)
def test_clause_templates(text, expected):
    assert list_templates(text) == expected


def test_first_word_is_masked_only_if_it_is_a_name():
    names = [f"Ак{suffix}" for suffix in "абвгдежзиклм"]
    corpus = [f"{name} впадает в озеро. Питание снеговое." for name in names] * 4
    assert list_templates(corpus[0], corpus) == ["N впадает в озеро", "питание снеговое"]


def test_random_texts_give_ordered_spans_that_are_bounded_by_words():
    random = Random(0)
    fragments = [" мост", " Уфа", " 12", " г.", " (", ")", " —", ", ", "; ", ". ", "\n", ",", "_", NAME_MASK]
    texts = ["".join(random.choices(fragments, k=random.randrange(20))) for _ in range(2000)]
    span_count = 0
    _, clauses_by_text = ClauseSplitter.fit_and_split(texts)
    for text, clauses in zip(texts, clauses_by_text, strict=True):
        offsets = [offset for clause in clauses for offset in clause.span]
        assert offsets == sorted(offsets), text
        for start, stop in (clause.span for clause in clauses):
            span_count += 1
            assert WORD.match(text[start]) and WORD.match(text[stop - 1]), text
    assert span_count > 2000


def test_only_repeated_clauses_make_a_pair_templated():
    stubs = [(f"Оҙонлоғо {length} км.", f"Длина {length} км.") for length in range(10, 15)]
    prose = (
        "Оҙонлоғо 7 км, ярҙарында элек тирмәндәр торған.",
        "Длина 7 км, на берегах прежде стояли мельницы.",
    )
    statistics, _ = estimate_clause_statistics([*stubs, prose])
    assert list(map(statistics.is_templated_pair, statistics.split_pairs([stubs[0], prose]))) == [True, False]


def test_best_chain_equals_brute_force():
    for seed in range(50):
        gains = np.random.default_rng(seed).normal(size=(3, 4))
        best_total = max(
            gains[list(rows), list(columns)].sum()
            for size in range(4)
            for rows in combinations(range(3), size)
            for columns in combinations(range(4), size)
        )
        assert sum(gains[cell] for cell in find_best_chain(gains)) == pytest.approx(best_total)
