"""Applying and aggregating reviews, and the audit statistics. The sentences are model-written."""

from itertools import permutations
from random import Random

import pytest
from scipy.stats import binomtest

from builder.reviews.applying import ReviewedPairs
from builder.reviews.review import Population, Review, compute_pair_checksum

DUMP_DATE = "2026-08-01"
MINED = ("Күл ҙур.", "Озеро мало.")
CORRECTED = ("Күл ҙур.", "Озеро велико.")
OTHER_CORRECTION = ("Күл ҙур.", "Озеро большое.")
PAIR_IDS = [f"p{number}" for number in range(1000)]


def make_review(reviewer, verdict, target="", shown_pair=None, **fields):
    return Review(
        "p1", verdict, "", target, compute_pair_checksum(shown_pair) if shown_pair else "", reviewer, **fields
    )


def apply_reviews(reviews, rule=None, texts=MINED):
    """Return (verdict, texts, violated rule, is approved) for the single pair "p1"."""
    reviewed = ReviewedPairs(reviews, ["p1"], [texts])
    return (
        reviewed.verdicts[0],
        reviewed.texts[0],
        reviewed.override_rules([rule])[0],
        reviewed.is_reviewer_approved[0],
    )


def make_sample_reviews(verdicts, reviewer="a", first_id=0, seed=0, population=(DUMP_DATE, 1000, "ab")):
    """Return reviews of a random sample. `verdicts` has each verdict's initial, or a space for a skip."""
    verdicts_by_initial = {"g": "good", "m": "minor", "w": "wrong"}
    name = Population(*population).format_sample_name(seed)
    return [
        Review(
            f"p{first_id + index}",
            verdicts_by_initial[initial],
            reviewer=reviewer,
            sample=name,
            position=index + 1,
        )
        for index, initial in enumerate(verdicts)
        if initial != " "
    ]


def summarize_reviews(reviews, date=DUMP_DATE, cleaned_count=1000):
    return ReviewedPairs(reviews, PAIR_IDS, [(pair_id, pair_id) for pair_id in PAIR_IDS]).build_summary(
        date, cleaned_count
    )


@pytest.mark.parametrize(
    ("review", "rule", "expected"),
    [
        (make_review("a", "good"), "numbers", ("good", MINED, None, True)),
        (make_review("a", "minor"), "numbers", ("minor", MINED, "numbers", False)),
        (make_review("a", "minor"), None, ("minor", MINED, None, False)),
        (make_review("a", "minor", CORRECTED[1]), "numbers", ("minor", CORRECTED, None, True)),
        (make_review("a", "wrong"), None, ("wrong", MINED, "review", False)),
        (make_review("a", "wrong", MINED[1]), None, ("wrong", MINED, "review", False)),
        (make_review("a", "wrong", CORRECTED[1]), None, ("wrong", CORRECTED, None, False)),
        (make_review("a", "wrong", CORRECTED[1]), "numbers", ("wrong", CORRECTED, "numbers", False)),
    ],
)
def test_single_review_sets_verdict_text_rule_and_approval(review, rule, expected):
    assert apply_reviews([review], rule) == expected


@pytest.mark.parametrize(
    ("reviews", "verdict", "texts"),
    [
        ([("good",), ("wrong",)], "wrong", MINED),
        ([("good",), ("good",), ("wrong",)], "good", MINED),
        ([("good",), ("minor",), ("wrong",)], "minor", MINED),
        ([("good",), ("minor", CORRECTED[1])], "minor", CORRECTED),
        ([("wrong",), ("minor", CORRECTED[1])], "wrong", MINED),
        (
            [("minor", CORRECTED[1]), ("minor", CORRECTED[1]), ("minor", OTHER_CORRECTION[1])],
            "minor",
            CORRECTED,
        ),
        ([("minor", CORRECTED[1]), ("minor", OTHER_CORRECTION[1])], "minor", OTHER_CORRECTION),
    ],
)
def test_aggregation_is_independent_of_review_order(reviews, verdict, texts):
    votes = [make_review(str(reviewer), *review) for reviewer, review in enumerate(reviews)]
    assert len(votes) >= 2
    for permutation in permutations(votes):
        assert apply_reviews(permutation)[:2] == (verdict, texts)


def test_only_the_latest_review_of_a_reviewer_counts():
    assert (
        apply_reviews(
            [make_review("a", "good", saved=2, sample="doubtful"), make_review("a", "wrong", saved=1)]
        )[0]
        == "good"
    )


def test_review_applies_only_to_text_with_its_checksum():
    reviews = [make_review("a", "wrong", CORRECTED[1], shown_pair=MINED)]
    trimmed = ("Күл.", "Озеро.")
    assert apply_reviews(reviews, texts=trimmed) == (None, trimmed, None, False)
    assert ReviewedPairs(reviews, ["p1"], [trimmed]).build_summary(DUMP_DATE, 1).changed == 1


def test_reviews_of_a_corrected_text_are_chained():
    first = make_review("a", "wrong", CORRECTED[1], shown_pair=MINED)
    assert apply_reviews([first, make_review("b", "good", shown_pair=CORRECTED)], "numbers") == (
        "good",
        CORRECTED,
        None,
        True,
    )
    assert apply_reviews([first, make_review("b", "wrong", shown_pair=CORRECTED)])[2] == "review"
    assert (
        apply_reviews([first, make_review("b", "minor", OTHER_CORRECTION[1], shown_pair=CORRECTED)])[1]
        == OTHER_CORRECTION
    )
    assert apply_reviews([first, make_review("b", "minor", MINED[1], shown_pair=CORRECTED)])[1] == MINED


@pytest.mark.parametrize(
    ("verdict", "rules", "expected"),
    [
        ("good", ["numbers", "numbers", "numbers"], [None, "numbers", "numbers"]),
        ("good", ["weak_match", None, "duplicate"], ["weak_match", None, "duplicate"]),
        ("wrong", [None, "duplicate", "duplicate"], ["review"] * 3),
    ],
)
def test_duplicates_are_kept_once_if_good_and_never_if_wrong(verdict, rules, expected):
    assert (
        ReviewedPairs([make_review("a", verdict)], ["p1"] * 3, [MINED] * 3).override_rules(rules) == expected
    )


def test_summary_counts_all_reviews_but_audits_only_random_samples():
    reviews = [
        Review("p1", "good", sample="doubtful/ab/0", public_name="Айгөл"),
        Review("p2", "wrong", sample="rejected/ab/0"),
        Review("p3", "wrong", target="Иначе."),
        Review("gone", "good"),
    ]
    summary = summarize_reviews(reviews)
    assert (summary.good, summary.minor, summary.wrong, summary.corrected, summary.rejected) == (
        1,
        0,
        2,
        1,
        1,
    )
    assert (summary.gone, summary.names, summary.audits, summary.agreement) == (1, ["Айгөл"], [], None)
    assert summarize_reviews([]) is None


@pytest.mark.parametrize(("good", "minor", "wrong"), [(170, 18, 12), (20, 0, 0), (0, 0, 3)])
def test_confidence_interval_matches_scipy_wilson_interval(good, minor, wrong):
    [audit] = summarize_reviews(make_sample_reviews("g" * good + "m" * minor + "w" * wrong)).audits
    for estimate, success_count in (audit.precision, good + minor), (audit.good, good):
        reference = binomtest(success_count, good + minor + wrong)
        expected = reference.statistic, *reference.proportion_ci(method="wilson")
        assert (estimate.value, estimate.low, estimate.high) == pytest.approx(expected)


def test_audit_uses_verdicts_on_the_uncorrected_text():
    reviews = [review._replace(target="Иначе.") for review in make_sample_reviews("gw")]
    later = Review("p1", "good", reviewer="a", sample="doubtful/cd/0", saved=9)
    [audit] = summarize_reviews([*reviews, later]).audits
    assert (audit.precision.value, audit.good.value) == (0.5, 0)


def test_interval_keeps_its_coverage_with_early_stopping_and_skipped_wrong_pairs():
    rng = Random(0)
    coverage_count = 0
    for _ in range(100):
        [audit] = summarize_reviews(
            make_sample_reviews(rng.choices("gw ", [80, 5, 15], k=rng.randint(40, 150)))
        ).audits
        coverage_count += audit.precision.low <= 0.8 <= audit.precision.high
    assert coverage_count >= 93


def test_samples_of_one_release_are_pooled_and_each_pair_counts_once():
    summary = summarize_reviews(
        make_sample_reviews("gggg")
        + make_sample_reviews("ggw", "b")
        + make_sample_reviews("gg g", "c", first_id=3, seed=1)
    )
    [audit] = summary.audits
    assert (audit.judged, audit.skipped, audit.precision.value) == (6, 1, pytest.approx(5 / 6))
    assert (summary.reviewers, summary.agreement.pairs, summary.agreement.share) == (3, 4, 0.75)


def test_samples_of_different_releases_get_separate_audits():
    earlier = make_sample_reviews("g" * 9, first_id=10, population=("2026-07-01", 1000, "cd"))
    stricter = make_sample_reviews("g" * 5, first_id=20, population=(DUMP_DATE, 600, "ef"))
    another_corpus = make_sample_reviews("g" * 50, first_id=990, population=(DUMP_DATE, 1000, "01"))
    audits = summarize_reviews(
        earlier + stricter + another_corpus + make_sample_reviews("gw"), cleaned_count=999
    ).audits
    assert [(audit.judged, audit.outdated) for audit in audits] == [(2, False), (5, True), (9, True)]


def test_sample_of_a_merge_is_no_audit_of_a_mined_corpus():
    summary = summarize_reviews(make_sample_reviews("ggw", population=("", 1000, "ab")))
    assert (summary.good, summary.audits) == (2, [])


def test_alpha_matches_krippendorff_formula():
    # For two values, alpha is 1 - (verdicts - 1) * disagreements / (good verdicts * wrong verdicts).
    agreement = summarize_reviews(
        make_sample_reviews("gggggggwww") + make_sample_reviews("ggggggwgww", "b")
    ).agreement
    assert (agreement.share, agreement.alpha) == pytest.approx((0.8, 1 - 19 * 2 / (14 * 6)))
    assert (
        summarize_reviews(make_sample_reviews("gg") + make_sample_reviews("gg", "b")).agreement.alpha is None
    )
