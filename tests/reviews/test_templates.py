"""Verdicts on templates. The sentences are model-written."""

import pytest

from builder.languages import load_profile
from builder.reviews.applying import ReviewedPairs, TemplateSummary, find_reviewed_indices
from builder.reviews.review import Review
from builder.reviews.templates import compute_template_id, create_template

PROFILES = [load_profile("ba"), load_profile("ru")]


def create_member(village, district, count, target_slots=()):
    target_village, target_district, target_count = target_slots or (village, district, count)
    return (
        f"{village} ауылы {district} янында, унда {count} кеше йәшәй.",
        f"Деревня {target_village} лежит у города {target_district}, в ней {target_count} человек.",
    )


MEMBERS = [
    create_member(*slots)
    for slots in [
        ("Аблай", "Бирск", 5),
        ("Карамалы", "Сибай", 70),
        ("Тукан", "Белорецк", 41),
        ("Шаран", "Учалы", 9),
    ]
]
TEMPLATE_ID = compute_template_id(create_template(MEMBERS))


def apply_verdict(verdict, texts, rules, other_reviews=()):
    reviews = [Review(TEMPLATE_ID, verdict, sample="random/2026-08-01/4/ab/0", position=1), *other_reviews]
    reviewed = ReviewedPairs(reviews, [f"p{index}" for index in range(len(texts))], texts, PROFILES)
    return reviewed, reviewed.override_rules(rules)


def test_template_id_is_stable():
    # Stored reviews hold such ids. A change of the masks needs a migration.
    assert TEMPLATE_ID == "t4a35d7513c612ef4"


def test_wrong_template_removes_members_of_another_corpus():
    new_member = create_member("Яңы Урал", "Өфө", "1 200")
    other_wording = new_member[0], new_member[1].replace("Деревня", "Река")
    texts = [new_member, other_wording]
    assert apply_verdict("wrong", texts, [None, None])[1] == ["review", None]
    assert find_reviewed_indices([Review(TEMPLATE_ID, "wrong")], ["p0", "p1"], texts) == [0]


@pytest.mark.parametrize(
    "target_slots", [("Миндяк", "Баймак", 13), ("Зилаир", "Баймак", 12), ("Баймак", "Миндяк", 12)]
)
@pytest.mark.parametrize("rule", ["punctuation", "unmatched_words", "template_mismatch"])
def test_good_template_does_not_restore_different_figure_or_name(target_slots, rule):
    reviewed, rules = apply_verdict(
        "good", [*MEMBERS, create_member("Миндяк", "Баймак", 12, target_slots)], [rule] * 5
    )
    assert rules == [None] * 4 + [rule]
    assert reviewed.is_reviewer_approved == [True] * 4 + [False]


def test_good_template_does_not_override_name_or_number_rule():
    reviewed, rules = apply_verdict("good", MEMBERS, ["names", "numbers", "weak_match", None])
    assert (rules, reviewed.verdicts) == (["names", "numbers", None, None], [None, None, "good", "good"])
    assert reviewed.build_summary("2026-08-01", 8).templates == TemplateSummary(
        good=1, minor=0, wrong=0, covered=2, share=0.25, removed=0, restored=1
    )


def test_own_review_outranks_template_which_is_no_audit():
    reviewed, rules = apply_verdict("wrong", MEMBERS, [None] * 4, [Review("p0", "good")])
    summary = reviewed.build_summary("2026-08-01", 1)
    assert rules == [None, "review", "review", "review"]
    assert (summary.audits, summary.good, summary.wrong, summary.gone, summary.templates.removed) == (
        [],
        1,
        0,
        0,
        3,
    )
