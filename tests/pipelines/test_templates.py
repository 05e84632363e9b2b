"""Verdicts and links that whole template clusters decide, with the real LaBSE. The text is model-written."""

from random import Random

import pyarrow.parquet as pq
import pytest

import builder
from testbed.template_stubs import (
    INCOMPLETE_SHAPE,
    Template,
    build_and_score,
    fill_template,
    generate_stubs,
    get_topic,
)
from tests.support.builds import read_release_rows
from tests.support.filtering import write_recipe, write_tsv

# Its clauses: 0 location, 1 year, 2 product (a lower-case slot), 3 staff, 4 exports, 5 museum, 6 owner.
FACTORY = get_topic("development", "factory")
# The sides have different clauses at the same position, in every article.
SUBSTITUTED_CLAUSE = Template(FACTORY, ([[0], [1], [5]], [[0], [1, 2]]))
CROSSING_BOUNDARIES = Template(FACTORY, ([[0, 1], [3]], [[0], [1, 3]]))
INSERTED_SENTENCE = Template(FACTORY, ([[0], [3, 6]], [[0], [3], [4], [6]]))


def fill_templates(templates, count):
    random = Random(0)
    return [fill_template(template, random) for template in templates for _ in range(count)]


def join_sentences(stub):
    return " ".join(stub.list_sentences(0)), " ".join(stub.list_sentences(1))


def test_cluster_chooses_one_segmentation_and_drops_its_error(tmp_path, new_work):
    stubs = fill_templates([SUBSTITUTED_CLAUSE, CROSSING_BOUNDARIES, INSERTED_SENTENCE], 16)
    scores = build_and_score(stubs, tmp_path, new_work())
    assert scores.incorrect_pairs == []
    assert scores.recalls.keys() == {"1-1", "1-2", "2-2", INCOMPLETE_SHAPE}
    assert min(scores.recalls.values()) >= 0.9
    cleaned = {(row["ba"], row["ru"]) for row in read_release_rows(tmp_path / "release", "cleaned")}
    assert set(map(join_sentences, stubs[16:32])) <= cleaned


def test_random_templates_reach_target_precision_and_recall(tmp_path, new_work):
    scores = build_and_score(generate_stubs("development", 6, 12, seed=0), tmp_path, new_work())
    recalls = [recall for shape, recall in scores.recalls.items() if shape != INCOMPLETE_SHAPE]
    assert scores.precision >= 0.99
    assert len(recalls) >= 3 and min(recalls) >= 0.9


@pytest.fixture(scope="module")
def aligned_pairs():
    """Complete pairs, then pairs whose second clauses differ."""
    complete = Template(FACTORY, ([[1], [5]], [[1, 5]]))
    substituted = Template(FACTORY, ([[1], [5]], [[1, 4]]))
    return [
        list(dict.fromkeys(map(join_sentences, fill_templates([template], 12))))
        for template in (complete, substituted)
    ]


def test_judge_rejects_a_cluster_with_a_substituted_clause(aligned_pairs, new_work):
    complete, substituted = aligned_pairs
    verdicts = builder.judge(complete + substituted, work=new_work(), workers=1)
    assert {verdict.rule for verdict in verdicts[: len(complete)]} == {None}
    assert {(verdict.rule, verdict.cause) for verdict in verdicts[len(complete) :]} == {
        ("template_mismatch", "Заводтың үҙ музейы бар / продукция продаётся за рубеж")
    }


def test_filter_rejects_a_cluster_with_a_substituted_clause(aligned_pairs, tmp_path, new_work):
    complete, substituted = aligned_pairs
    recipe = write_recipe(
        tmp_path, "cleaning = {}\nlabse = { threshold = -1 }", 'source = "ba"\ntarget = "ru"'
    )
    input_path = write_tsv(tmp_path / "pairs.tsv", complete + substituted, "ba\tru")
    builder.filter_bitext(
        recipe, input_path, out=tmp_path / "out", work=new_work(), save_rejected=True, shard_size=5, workers=1
    )
    rejected = pq.read_table(tmp_path / "out/rejected.parquet").to_pylist()
    assert {(row["ba_text"], row["ru_text"]): row["rule"] for row in rejected} == dict.fromkeys(
        substituted, "template_mismatch"
    )


@pytest.mark.parametrize(
    ("target_values", "expected_rule"),
    [(["сосновый ", "дубовый ", "липовый "], "template_mismatch"), ([""], None)],
)
def test_slot_that_varies_on_one_side_is_unmatched_content(new_work, target_values, expected_rule):
    pairs = [
        (f"Күлдән {distance} км алыҫлыҡта урман бар.", f"В {distance} км от озера есть {value}лес.")
        for distance, value in enumerate(target_values * 5, 11)
    ]
    assert {verdict.rule for verdict in builder.judge(pairs, work=new_work(), workers=1)} == {expected_rule}


def test_synonyms_on_one_side_are_not_unmatched_content(new_work):
    pairs = [
        (f"Ауылда {count} кеше йәшәй.", f"В {value} живёт {count} человек.")
        for count, value in enumerate(["деревне", "селе", "посёлке"] * 5, 105)
    ]
    assert {verdict.rule for verdict in builder.judge(pairs, work=new_work(), workers=1)} == {None}


def test_rare_slot_value_opposite_a_known_one_is_a_mismatch(new_work):
    def create_pair(source_value, target_value, year):
        return (
            f"Ул {year} йылда {source_value} фәндәре докторы була.",
            f"С {year} года доктор {target_value} наук.",
        )

    values = [("тарих", "исторических"), ("химия", "химических"), ("иҡтисад", "экономических")]
    frequent = [create_pair(*value, year) for year, value in enumerate(values * 5, 1950)]
    rare = [
        create_pair("тарих", "медицинских", 1990),
        create_pair("химия", "медицинских", 1993),
        create_pair("медицина", "химических", 1991),
        create_pair("медицина", "исторических", 1994),
        create_pair("медицина", "медицинских", 1992),
    ]
    verdicts = builder.judge(frequent + rare, work=new_work(), workers=1)
    assert {verdict.rule for verdict in verdicts[: len(frequent)]} == {None}
    assert [(verdict.rule, verdict.cause) for verdict in verdicts[len(frequent) :]] == [
        ("template_mismatch", "тарих / медицинских"),
        ("template_mismatch", "химия / медицинских"),
        ("template_mismatch", "медицина / химических"),
        ("template_mismatch", "медицина / исторических"),
        (None, None),
    ]
