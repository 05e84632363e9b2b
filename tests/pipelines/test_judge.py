"""`builder.judge`, with the real LaBSE. The text is model-written."""

import json
from functools import partial
from random import Random

import pytest

import builder

PARALLEL = "Музей ҡаланың үҙәгендә урынлашҡан.", "Музей расположен в центре города."
NUMBER_MISMATCH = "Ауылда 50 кеше йәшәй.", "В селе живёт 500 человек."
NAME_MISMATCH = "Яҙыусы оҙаҡ Ҡазанда йәшәгән.", "Писатель долго жил в Самаре."
ADDED_CLAUSE = (
    "Мәктәп бинаһы һуғыштан һуң ҡыҙыл кирбестән төҙөлгән.",
    "Здание школы построено после войны из красного кирпича, а позднее в нём открыли больницу.",
)
CONTRADICTIONS = {
    "negation": ("Ул мәктәпте тамамламаған.", "Он окончил школу."),
    "question": ("Был күперҙе һуғыштан һуң төҙөгәндәрме?", "Этот мост построили после войны."),
    "nations": ("Китап француз теленә тәржемә ителгән.", "Книга переведена на английский язык."),
    "opposites": ("Ауыл йылғаның һул ярында урынлашҡан.", "Село расположено на правом берегу реки."),
    "length_ratio": (
        PARALLEL[0],
        f"{PARALLEL[1][:-1]}, где каждое лето проходят большие ярмарки и концерты.",
    ),
    "names": NAME_MISMATCH,
}
# The reference cases that the classifier keeps although they are labelled as wrong.
KNOWN_FAILURES = {"roles-swapped-1", "short-clause-lost-3", "same-topic-1"}


@pytest.fixture(scope="module")
def judge(new_work):
    return partial(builder.judge, work=new_work(), workers=1)


def get_marked_text(pair, verdict):
    sides = zip(pair, (verdict.source_marks, verdict.target_marks), strict=True)
    return [[text[start:stop] for start, stop in marks] for text, marks in sides]


def test_verdict_has_rule_cause_and_marks(judge):
    parallel, numbers, names, added, repeated = judge(
        iter([PARALLEL, list(NUMBER_MISMATCH), NAME_MISMATCH, ADDED_CLAUSE, PARALLEL])
    )
    assert (parallel.rule, parallel.cause) == (None, None)
    assert 0.8 < parallel.faithfulness <= 1
    assert repeated == parallel
    assert (numbers.rule, numbers.cause, numbers.faithfulness) == ("numbers", "50 / 500", 0)
    assert get_marked_text(NUMBER_MISMATCH, numbers) == [["50"], ["500"]]
    assert (names.rule, names.cause) == ("names", "Ҡазанда / Самаре")
    assert added.rule == "unmatched_words" and added.faithfulness < 0.2
    assert "больницу" in added.cause and "больницу" in get_marked_text(ADDED_CLAUSE, added)[1]
    assert "кирпича" not in get_marked_text(ADDED_CLAUSE, added)[1]


@pytest.mark.parametrize(
    "pair",
    [
        ("Ауылда матур урындар аҙ түгел.", "В селе немало красивых мест."),
        ("Ул саҡ йығылманы.", "Он чуть не упал."),
        (
            "Был мәсьәлә Дәүләт Йыйылышы ултырышында ҡаралды.",
            "Этот вопрос рассмотрен на заседании Госсобрания.",
        ),
        ("Уның атаһы Бөйөк Ватан һуғышында ҡатнашҡан.", "Его отец участвовал в Великой Отечественной войне."),
        ("Быйыл Хөкүмәт яңы закон ҡабул итте.", "В этом году Правительство приняло новый закон."),
    ],
)
def test_idioms_and_capitalised_common_words_are_kept(judge, pair):
    assert [verdict.rule for verdict in judge([pair])] == [None]


@pytest.mark.parametrize(("rule", "pair"), CONTRADICTIONS.items())
def test_rejected_pair_is_reported_under_the_uncertain_rule_that_fired(judge, rule, pair):
    [verdict] = judge([pair])
    assert verdict.rule == rule
    assert verdict.faithfulness < 0.35 and verdict.cosine is not None


def test_verdicts_are_independent_of_input_order(judge):
    pairs = [PARALLEL, NUMBER_MISMATCH, NAME_MISMATCH, ADDED_CLAUSE]
    assert judge(pairs[::-1])[::-1] == judge(pairs)


def test_single_pair_and_empty_input(judge):
    assert [verdict.rule for verdict in judge([PARALLEL])] == [None]
    assert judge([]) == []


def test_empty_and_wordless_sides_are_dropped(judge):
    pairs = [("", ""), ("", PARALLEL[1]), (PARALLEL[0], " \n"), ("…", "?!"), ("Эйе.", "***"), ("_", "🙂")]
    outcomes = [(bool(verdict.rule), verdict.faithfulness) for verdict in judge(pairs)]
    assert outcomes == [(True, 0)] * len(pairs)


def test_overlong_pair_is_rejected_without_encoding(judge):
    random = Random(0)

    def make_pair(word_count):
        return [" ".join(random.choices(side[:-1].split(), k=word_count)) for side in PARALLEL]

    too_long, long = judge([make_pair(5_000), make_pair(120)])
    assert too_long.rule == "too_long" and too_long.cosine is None
    assert long.rule != "too_long" and 0 <= long.faithfulness <= 1


def test_unpaired_surrogate_rejects_only_its_pair(judge):
    assert [verdict.rule for verdict in judge([(PARALLEL[0], f"\ud83d{PARALLEL[1]}"), PARALLEL])] == [
        "encoding",
        None,
    ]


def test_languages_need_no_profile(judge):
    source = "Die Brücke wurde nach dem Krieg aus Stein gebaut."
    targets = (
        "Le pont a été construit en pierre après la guerre.",
        "Le chat dort toute la journée sur le canapé.",
    )
    parallel, unrelated = judge([(source, target) for target in targets], "de-fr")
    assert parallel.rule is None and unrelated.rule == "unmatched_words"


@pytest.mark.parametrize(
    "pairs", [PARALLEL, "ab", [PARALLEL, PARALLEL[:1]], [(*PARALLEL, "")], [(None, "")], [(b"a", b"b")]]
)
def test_malformed_pair_is_reported_with_its_index(judge, pairs):
    with pytest.raises(builder.BuilderError, match=r"Pair \d is .* two strings"):
        judge(pairs)


@pytest.mark.parametrize("languages", ["ba", "ba-ba", "ba-ru-tt", ("absent.toml", "ru")])
def test_invalid_language_pair_is_rejected(judge, languages):
    with pytest.raises(builder.BuilderError, match=r"not two languages|absent\.toml"):
        judge([PARALLEL], languages)


def test_reference_cases_are_classified_as_labelled(judge, shared):
    cases = list(map(json.loads, (shared / "cases/pairs.jsonl").read_text(encoding="utf-8").splitlines()))
    verdicts = judge([(case["ba"], case["ru"]) for case in cases])
    misclassified_ids = [
        case["id"]
        for case, verdict in zip(cases, verdicts, strict=True)
        if case["keep"] == bool(verdict.rule)
    ]
    assert len(cases) > len(KNOWN_FAILURES)
    assert set(misclassified_ids) <= KNOWN_FAILURES


def test_unusual_characters_get_a_verdict(judge):
    random = Random(0)
    fragments = [*"İß½²٣ǅﬁ\u0301\u00ad\u200b\ue000\0\t中ь-(«.", " ", " ", " ҡала ", " город ", " 12 "]
    pairs = [
        [f"{start} {''.join(random.choices(fragments, k=6))}." for start in ("Был", "Это")] for _ in range(40)
    ]
    verdicts = judge(pairs)
    assert len(verdicts) == 40
    assert all(0 <= verdict.faithfulness <= 1 for verdict in verdicts)
