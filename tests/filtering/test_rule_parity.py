"""`build`, `filter` and `builder.judge` give the same verdicts, with the real LaBSE. Model-written text."""

from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

import builder
from builder.cleaning.corpus_rules import DOMINATED_TEMPLATE_VERDICT
from builder.cleaning.rules import RULES, RuleStage
from builder.cleaning.settings import CleaningSettings
from builder.languages import load_profile_pair
from builder.pipelines.steps.engine import MiningEngine
from builder.pipelines.steps.scorers import Labse
from builder.sentence_alignment.links import Link
from builder.sentence_alignment.mining import MinedPair
from builder.support.work_directory import WorkDirectory
from builder.support.workers import WorkerPool
from tests.support.filtering import read_bitext_metadata, read_bitext_rows, write_recipe, write_tsv
from tests.support.stubs import JOB_TEMPLATE, SLOTS, generate_athlete_stubs

PARALLEL = "Музей ҡаланың үҙәгендә урынлашҡан.", "Музей расположен в центре города."
ADDED_CLAUSE = (
    "Мәктәп бинаһы һуғыштан һуң ҡыҙыл кирбестән төҙөлгән.",
    "Здание школы построено после войны из красного кирпича, а позднее в нём открыли больницу.",
)
NEAR_DUPLICATE = PARALLEL[0], "Музей расположен в центре города!"
COMPLETE_PAIRS = [
    (
        f"Ул {source_city} тыуған һәм Өфө нефть институтын тамамлаған.",
        f"Родился в {target_city} и окончил Уфимский нефтяной институт.",
    )
    for source_city, target_city in SLOTS["city"]
]
# Each passes on its own, with a faithfulness of about 0.7.
INCOMPLETE_PAIRS = [(source, target.replace(".", " после армии.")) for source, target in COMPLETE_PAIRS]
SLOT_MISMATCH = (
    JOB_TEMPLATE[0].format(year=2001, job="табип"),
    JOB_TEMPLATE[1].format(year=2001, job="художником"),
)
EXPECTED_RULES = {
    PARALLEL: None,
    SLOT_MISMATCH: "template_mismatch",
    # It has a slot mismatch too, but the text stage comes first.
    (SLOT_MISMATCH[0], f"{SLOT_MISMATCH[1]} ()"): "punctuation",
    ("Ауылда 50 кеше йәшәй.", "В селе живёт 500 человек."): "numbers",
    ("Яҙыусы оҙаҡ Ҡазанда йәшәгән.", "Писатель долго жил в Самаре."): "names",
    ADDED_CLAUSE: "unmatched_words",
    ("Эйе.", "***"): "empty_side",
    # Over the token limit but under the word limit, and the reverse.
    (" ".join([PARALLEL[0].rstrip(".")] * 40), " ".join([PARALLEL[1].rstrip(".")] * 30)): "too_long",
    (PARALLEL[0], " ".join(["и"] * 201)): "too_long",
}
_, PARALLEL_STUBS, _ = generate_athlete_stubs(60, [JOB_TEMPLATE])
CORPUS = [*EXPECTED_RULES, *COMPLETE_PAIRS, *INCOMPLETE_PAIRS, *sorted(PARALLEL_STUBS)]


def classify_with_build(pairs, work_path, skip=()):
    """Run the classification pass of `build` on `pairs`, as if the aligner were certain of each."""
    link = Link(range(1), range(1))
    mined = [MinedPair(index, link, pair, 1.0, False) for index, pair in enumerate(pairs)]
    work = WorkDirectory(work_path)
    with WorkerPool(1) as workers:
        labse = Labse(load_profile_pair("ba-ru"), True, work, workers)
        engine = MiningEngine(SimpleNamespace(titles=[]), labse, work, workers)
        return [
            pair.verdict for pair in engine.clean_pairs(mined, CleaningSettings(trim=False, skip=skip)).pairs
        ]


def run_filter(pairs, directory, work_path, skip=()):
    """Return the release directory. The shards are small, so that every large cluster spans several."""
    settings = f"cleaning = {{ skip = {list(skip)} }}\nlabse = {{ threshold = -1 }}"
    recipe = write_recipe(directory, settings, 'source = "ba"\ntarget = "ru"')
    input_path = write_tsv(directory / "pairs.tsv", pairs, "ba\tru")
    release = directory / "release"
    builder.filter_bitext(
        recipe, input_path, out=release, work=work_path, save_rejected=True, shard_size=5, workers=1
    )
    return release


def get_pair(row):
    return row["ba_text"], row["ru_text"]


@pytest.fixture(scope="module")
def build_verdicts(new_work):
    return dict(zip(CORPUS, classify_with_build(CORPUS, new_work()), strict=True))


def test_corpus_exercises_every_stage(build_verdicts):
    assert {pair: build_verdicts[pair].rule for pair in EXPECTED_RULES} == EXPECTED_RULES
    assert {build_verdicts[pair].rule for pair in COMPLETE_PAIRS} == {None}
    assert {build_verdicts[pair] for pair in INCOMPLETE_PAIRS} == {DOMINATED_TEMPLATE_VERDICT}
    assert build_verdicts[SLOT_MISMATCH].cause == "табип / художником"


def test_judge_verdicts_equal_build_verdicts(build_verdicts, new_work):
    assert builder.judge(CORPUS, work=new_work(), workers=1) == list(build_verdicts.values())


def test_filter_verdicts_equal_build_verdicts(build_verdicts, tmp_path, new_work):
    release = run_filter(CORPUS, tmp_path, new_work())
    rejected = {get_pair(row): row for row in pq.read_table(release / "rejected.parquet").to_pylist()}
    assert {pair: (row["rule"], row["cause"]) for pair, row in rejected.items()} == {
        pair: (verdict.rule, verdict.cause) for pair, verdict in build_verdicts.items() if verdict.rule
    }
    assert {get_pair(row): row["faithfulness"] for row in read_bitext_rows(release)} == pytest.approx(
        {pair: verdict.faithfulness for pair, verdict in build_verdicts.items() if not verdict.rule}
    )
    assert {(rejected[pair]["faithfulness"], rejected[pair]["labse"]) for pair in INCOMPLETE_PAIRS} == {
        (0, None)
    }
    expected_rules = {name for name, rule in RULES.items() if RuleStage.ALIGNMENT not in rule.stages}
    assert read_bitext_metadata(release)["dropped"].keys() == expected_rules | {
        "low_labse",
        "low_faithfulness",
    }


def test_filter_rerun_reuses_stored_corpus_stage(tmp_path, new_work, monkeypatch):
    work_path = new_work()
    expected_rows = read_bitext_rows(run_filter(CORPUS, tmp_path, work_path))
    monkeypatch.delattr("builder.filtering.shards.find_dominated_rows")
    assert read_bitext_rows(run_filter(CORPUS, tmp_path, work_path)) == expected_rows


@pytest.mark.parametrize(
    ("skip", "duplicate_count"), [((), 2), (("duplicate",), 0), (("template_mismatch", "too_long"), 2)]
)
def test_skip_has_same_effect_on_build_and_filter(tmp_path, new_work, skip, duplicate_count):
    pairs = [*CORPUS, PARALLEL, NEAR_DUPLICATE]
    verdicts = classify_with_build(pairs, new_work(), skip)
    release = run_filter(pairs, tmp_path, new_work(), skip)
    kept_pairs = list(map(get_pair, read_bitext_rows(release)))
    assert kept_pairs == [pair for pair, verdict in zip(pairs, verdicts, strict=True) if not verdict.rule]
    assert (INCOMPLETE_PAIRS[0] in kept_pairs) == ("template_mismatch" in skip)
    drop_counts = read_bitext_metadata(release)["dropped"]
    assert drop_counts.get("duplicate", 0) == duplicate_count
    # `too_long` is required, so skipping it has no effect.
    assert drop_counts["too_long"] == 2
    assert RULES.keys() - drop_counts.keys() == {"weak_match", *skip} - {"too_long"}
