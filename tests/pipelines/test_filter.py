"""The `filter` command, with the real LaBSE. The sentences are model-written."""

import json
import shutil
import zipfile

import numpy as np
import pyarrow.parquet as pq
import pytest

from builder.cli import main
from builder.models.labse.loading import load_labse
from tests.support import run_cli
from tests.support.file_server import FileServer
from tests.support.filtering import (
    BASHKIR_PAIRS,
    generate_numbered_pairs,
    read_bitext_metadata,
    read_bitext_pairs,
    read_bitext_rows,
    start_filter,
    wait_for_shards,
    write_recipe,
    write_tsv,
)

TRANSLATIONS = [
    ("The library opens at nine in the morning.", "Kitabxana səhər saat doqquzda açılır."),
    ("Baku is the capital of Azerbaijan.", "Bakı Azərbaycanın paytaxtıdır."),
    ("Water boils at 100 degrees.", "Su 100 dərəcədə qaynayır."),
    ("We will go to the sea tomorrow.", "Biz sabah dənizə gedəcəyik."),
]
UNRELATED = ("The train was very late again.", "Nənəm hər yay gilas mürəbbəsi bişirir.")
COPIED = ("This sentence was never translated.",) * 2
RUSSIAN = ("The library is closed on Sundays.", "Библиотека закрыта по воскресеньям.")


@pytest.fixture
def run_filter(tmp_path, capsys):
    """A function that runs `filter` into tmp_path/out and returns its stdout and stderr."""

    def run_command(*args, fails=False):
        status = main(
            ["filter", *map(str, args), "--out", str(tmp_path / "out"), "--work", str(tmp_path / "work")]
        )
        messages = "".join(capsys.readouterr())
        assert status == fails, messages
        return messages

    return run_command


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    directory = tmp_path_factory.mktemp("odd [1] it's a=b")
    first = write_tsv(
        directory / "first.tsv",
        [TRANSLATIONS[1], UNRELATED, TRANSLATIONS[0], TRANSLATIONS[1], ("No partner.", "")],
    )
    second = write_tsv(directory / "second.tsv", [COPIED, TRANSLATIONS[0], RUSSIAN, *TRANSLATIONS[2:]])
    options = "--no-comet", "--save-rejected", "--shard-size", 3, "--work", directory / "work"
    run_cli("filter", "en-az", first, second, *options, "--out", directory / "out")
    return directory / "out"


def test_keeps_translations_in_input_order_under_their_first_source(release):
    kept = [(row["source"], (row["en_text"], row["az_text"])) for row in read_bitext_rows(release)]
    assert kept == [
        ("first", TRANSLATIONS[1]),
        ("first", TRANSLATIONS[0]),
        ("second", TRANSLATIONS[2]),
        ("second", TRANSLATIONS[3]),
    ]
    assert list(read_bitext_rows(release)[0]) == ["en_text", "az_text", "source", "labse"]


def test_labse_score_matches_its_row(release):
    encoder = load_labse(threads=2, precise=True)
    english = encoder.encode([row["en_text"] for row in read_bitext_rows(release)])
    azerbaijani = encoder.encode([row["az_text"] for row in read_bitext_rows(release)])
    scores = [row["labse"] for row in read_bitext_rows(release)]
    assert scores == pytest.approx((english * azerbaijani).sum(axis=1), abs=0.015)
    assert min(scores) >= 0.9


def test_counts_every_drop_by_reason_and_every_stage_by_source(release):
    assert {rule: count for rule, count in read_bitext_metadata(release)["dropped"].items() if count} == {
        "duplicate": 2,
        "empty_side": 1,
        "identical_sides": 1,
        "target_language": 1,
        "low_labse": 1,
    }
    assert [source["counts"] for source in read_bitext_metadata(release)["sources"]] == [
        {"read": 5, "distinct": 4, "rules": 3, "labse": 2},
        {"read": 5, "distinct": 4, "rules": 2, "labse": 2},
    ]
    rejected = pq.read_table(release / "rejected.parquet").to_pylist()
    assert [(row["rule"], row["en_text"], row["labse"] is None) for row in rejected] == [
        ("low_labse", UNRELATED[0], False),
        ("empty_side", "No partner.", True),
        ("identical_sides", COPIED[0], True),
        ("target_language", RUSSIAN[0], True),
    ]


def test_the_release_loads_exports_and_passes_the_checks_of_publish(release, tmp_path):
    from datasets import load_dataset

    copy = shutil.copytree(release, tmp_path / "copy")
    assert load_dataset(str(copy), split="train", cache_dir=str(tmp_path)).to_list() == read_bitext_rows(
        release
    )
    card = (release / "README.md").read_text(encoding="utf-8")
    assert "--no-comet" in card
    assert str(release.parent) not in card + json.dumps(read_bitext_metadata(release))
    run_cli("publish", "owner/name", "--release", release, "--dry-run")
    run_cli("export", release, "--format", "moses", "--out", tmp_path / "moses")
    [english] = (tmp_path / "moses").glob("*.en")
    assert english.read_text(encoding="utf-8").splitlines() == [
        row["en_text"] for row in read_bitext_rows(release)
    ]


def test_kiwi_filters_what_labse_kept(run_filter, tmp_path):
    from builder.models.kiwi.loading import load_kiwi
    from testbed.kiwi import write_kiwi_dir

    expected = load_kiwi(str(write_kiwi_dir(tmp_path / "kiwi")), 1).score(*zip(*TRANSLATIONS, strict=True))
    threshold = float(np.median(expected))
    recipe = write_recipe(tmp_path, f'[cometkiwi]\nmodel = "kiwi"\nthreshold = {threshold}')
    run_filter(recipe, write_tsv(tmp_path / "a.tsv", [*TRANSLATIONS, UNRELATED]))
    assert {row["en_text"]: row["cometkiwi"] for row in read_bitext_rows(tmp_path / "out")} == pytest.approx(
        {en: score for (en, _), score in zip(TRANSLATIONS, expected, strict=True) if score >= threshold},
        abs=1e-5,
    )
    counts = read_bitext_metadata(tmp_path / "out")["sources"][0]["counts"]
    assert counts == {"read": 5, "distinct": 5, "rules": 5, "labse": 4, "cometkiwi": 2}


def test_bashkir_is_folded_language_checked_and_unsupported_by_kiwi(run_filter, tmp_path):
    good = ("Ҡыҙҙар ҡыҙыҡлы китап уҡый.", "Девочки читают интересную книгу.")
    russian = ("Вчера мы долго гуляли по старому городу.", "Вчера мы очень долго гуляли по старому городу.")
    recipe = write_recipe(tmp_path, "[cometkiwi]", 'source = "ba"\ntarget = "ru"')
    file = write_tsv(tmp_path / "a.tsv", [good, russian], "ba\tru")
    assert "does not cover the language 'ba'" in run_filter(recipe, file, fails=True)
    assert not (tmp_path / "work").exists()
    run_filter(recipe, file, "--no-comet")
    [row] = read_bitext_rows(tmp_path / "out")
    assert (row["ba_text"], row["ru_text"]) == good
    folded, target = load_labse(2).encode(["Кызлар кызыклы китап укый.", good[1]])
    assert row["labse"] == pytest.approx(folded @ target, abs=1e-5)


def test_ba_ru_runs_classifier_and_reuses_embeddings_for_new_source(run_filter, tmp_path, monkeypatch):
    files = [
        write_tsv(tmp_path / f"{index}.tsv", pairs, "ba\tru")
        for index, pairs in enumerate((BASHKIR_PAIRS, BASHKIR_PAIRS[::-1]))
    ]
    run_filter("ba-ru", files[0], "--save-rejected")
    kept = read_bitext_rows(tmp_path / "out")
    assert list(kept[0]) == ["ba_text", "ru_text", "source", "labse", "faithfulness"]
    assert read_bitext_pairs(tmp_path / "out") == BASHKIR_PAIRS[:2]
    extra_clause, number_mismatch = pq.read_table(tmp_path / "out/rejected.parquet").to_pylist()
    assert (extra_clause["rule"], number_mismatch["rule"], number_mismatch["cause"]) == (
        "unmatched_words",
        "numbers",
        "50 / 500",
    )
    assert extra_clause["faithfulness"] < 0.5 < min(row["faithfulness"] for row in kept)
    monkeypatch.delattr("builder.models.labse.on_cpu.OnnxLabse._session")
    assert "Shards to score: 1 of 1" in run_filter("ba-ru", *files[::-1])
    assert read_bitext_pairs(tmp_path / "out") == BASHKIR_PAIRS[1::-1]


def test_english_in_azerbaijani_column_is_dropped_regardless_of_score(run_filter, tmp_path):
    reworded = ("The meeting was moved to Monday.", "They have rescheduled the session for Monday.")
    recipe = write_recipe(tmp_path, "[labse]\nthreshold = 0.0")
    assert "target_language 1." in run_filter(
        recipe, write_tsv(tmp_path / "a.tsv", [reworded, TRANSLATIONS[0]]), "--no-comet"
    )
    assert [row["en_text"] for row in read_bitext_rows(tmp_path / "out")] == [TRANSLATIONS[0][0]]


def test_a_language_needs_no_profile(run_filter, tmp_path):
    recipe = write_recipe(tmp_path, languages='source = { code = "de", name = "German" }\ntarget = "en"')
    pair = ("Die Bibliothek öffnet um neun Uhr morgens.", TRANSLATIONS[0][0])
    run_filter(recipe, "--no-comet", write_tsv(tmp_path / "a.tsv", [pair], "German\tEnglish"))
    assert [(row["de_text"], row["en_text"]) for row in read_bitext_rows(tmp_path / "out")] == [pair]


def test_downloads_pinned_opus_corpora_and_resumes_interrupted_download(run_filter, tmp_path):
    for corpus, pairs in {"B/v2": TRANSLATIONS[:2], "A/v1": TRANSLATIONS[1:]}.items():
        directory = tmp_path / f"server/OPUS-{corpus}/moses"
        directory.mkdir(parents=True)
        with zipfile.ZipFile(directory / "az-en.txt.zip", "w") as archive:
            archive.writestr("README", "Not bitext.")
            for code, texts in zip(("en", "az"), zip(*pairs, strict=True), strict=True):
                archive.writestr(f"{corpus[0]}.az-en.{code}", "\n".join(texts))
    opus = 'opus = [{name = "B", version = "v2", licence = "CC0"}, {name = "A", version = "v1"}]'
    with FileServer(tmp_path / "server") as server:
        arguments = write_recipe(tmp_path, opus), "--no-comet", "--opus", server.url
        server.inject_failures("az-en.txt.zip", (200, {}), "drop")
        assert "is not a whole zip file" in run_filter(*arguments, fails=True)
        assert any("Range" in request.headers for request in server.requests)
        run_filter(*arguments)
    assert [row["source"] for row in read_bitext_rows(tmp_path / "out")] == ["B", "B", "A", "A"]
    sources = read_bitext_metadata(tmp_path / "out")["sources"]
    assert [(source["version"], source["licence"]) for source in sources] == [("v2", "CC0"), ("v1", None)]
    assert "Shards to score: 0 of 1" in run_filter(*arguments)


def test_killed_run_resumes_without_missing_or_duplicate_rows(run_filter, tmp_path):
    file = write_tsv(tmp_path / "a.tsv", generate_numbered_pairs(60))
    run_filter("en-az", file, "--no-comet")
    expected_rows = read_bitext_rows(tmp_path / "out")
    assert len(expected_rows) > 20
    options = "--no-comet", "--shard-size", 5, "--workers", 1
    with start_filter(
        "en-az", file, *options, "--out", tmp_path / "new", "--work", tmp_path / "w"
    ) as process:
        wait_for_shards(process, tmp_path / "w", 3)
        process.kill()
    assert not (tmp_path / "new").exists()
    process_result = run_cli(
        "filter", "en-az", file, *options, "--out", tmp_path / "new", "--work", tmp_path / "w"
    )
    assert " of 12." in process_result.stderr
    assert "12 of 12" not in process_result.stderr
    assert read_bitext_rows(tmp_path / "new") == expected_rows


def test_line_count_mismatch_writes_no_corpus(run_filter, tmp_path):
    (tmp_path / "c.en").write_text("a\n" * 10, encoding="utf-8")
    (tmp_path / "c.az").write_text("b\n" * 8, encoding="utf-8")
    assert "has 10 lines but" in run_filter("en-az", tmp_path / "c.en", "--no-comet", fails=True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("extra", "pairs", "message"),
    [
        ("treshold = 1", TRANSLATIONS, "unknown field `treshold`"),
        ("[labse]\nthreshold = 90", TRANSLATIONS, "labse.threshold"),
        ('rules = ["spelling"]', TRANSLATIONS, "no rule 'spelling'"),
        ('[aliases]\ntr = ["tur"]', TRANSLATIONS, "aliases names 'tr'"),
        ("", [], "a.tsv holds no pairs"),
        ("", [COPIED], "No pair passed"),
    ],
)
def test_invalid_recipe_or_empty_result_reports_error(run_filter, tmp_path, extra, pairs, message):
    file = write_tsv(tmp_path / "a.tsv", pairs)
    assert message in run_filter(write_recipe(tmp_path, extra), file, "--no-comet", fails=True)
    assert not (tmp_path / "out").exists()
