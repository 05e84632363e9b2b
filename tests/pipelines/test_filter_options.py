"""Thresholds, skipped corpora, inherited licences and private names in `filter`, with stub encoders."""

import re
import shutil
from contextlib import chdir

import pytest

import builder
from builder.cli import main
from builder.release.write.mined import write_mined_release
from testbed.releases import create_mined_corpus, create_pair, read_card, read_files
from tests.support.filtering import (
    install_stub_models,
    read_bitext_metadata,
    read_bitext_pairs,
    read_bitext_rows,
    write_recipe,
    write_tsv,
)

PAIRS = [
    ("Ҡыҙҙар ҡыҙыҡлы китап уҡый.", "Девочки читают интересную книгу."),
    ("Беҙ иртәгә диңгеҙгә барабыҙ.", "Завтра мы поедем на море."),
    ("Көҙ көнө ямғыр йыш яуа.", "Осенью часто идёт дождь."),
    ("Һыу бик һалҡын.", "Вода очень холодная."),
]
# The stub encoder reads each pair's cosine from its source text.
SCORED_PAIRS = [(f"0.{cosine} 0.{cosine}", f"text {cosine}") for cosine in (72, 82, 87, 92, 97)]


@pytest.fixture(autouse=True)
def stub_encoders(monkeypatch):
    install_stub_models(monkeypatch)


@pytest.fixture
def run_filter(tmp_path):
    def run(*paths, settings="", out="out", **options):
        recipe = write_recipe(tmp_path, f"rules = []\n{settings}", 'source = "ba"\ntarget = "ru"')
        return builder.filter_bitext(
            recipe, paths, out=tmp_path / out, work=tmp_path / "work", workers=1, **options
        )

    return run


def write_corpus(path, pairs=PAIRS):
    path.parent.mkdir(exist_ok=True)
    return write_tsv(path, pairs, "ba\tru")


def write_release(directory, pairs=PAIRS[:2], **changes):
    mined_pairs = [create_pair(f"Title {index}", *texts) for index, texts in enumerate(pairs)]
    return write_mined_release(directory, create_mined_corpus(mined_pairs, **changes)).folder


def get_licences(release):
    return {source["name"]: source["licence"] for source in read_bitext_metadata(release)["sources"]}


def test_threshold_yields_equal_the_counts_of_runs_at_those_thresholds(run_filter, tmp_path):
    corpus = write_corpus(tmp_path / "a.tsv", [*SCORED_PAIRS, ("0.82 0.82", "TEXT 82!")])
    result = run_filter(corpus, min={"labse": 0.9})
    yields = {row.threshold: row.pairs for row in result.threshold_yields["labse"]}
    assert yields == {0.7: 5, 0.8: 4, 0.85: 3, 0.9: 2, 0.95: 1}
    assert "0.8: 4; 0.85: 3" in str(result)
    assert "| `labse` | 0.900 (used) | 2 |" in read_card(result.folder)
    assert "--min labse=0.9" in read_bitext_metadata(result.folder)["command"]
    for threshold, pair_count in yields.items():
        assert run_filter(corpus, min=f"labse={threshold}", replace=True).kept == pair_count


def test_yield_below_the_labse_threshold_is_an_upper_bound_with_kiwi(run_filter, tmp_path):
    corpus = write_corpus(tmp_path / "a.tsv", SCORED_PAIRS)
    result = run_filter(corpus, settings="labse.threshold = 0.9\ncometkiwi.threshold = 0.9")
    assert "0.85: ≤3; 0.9: 2" in str(result)
    assert {row.pairs for row in result.threshold_yields["cometkiwi"]} == {2}


def test_error_for_an_empty_result_shows_the_yields(run_filter, tmp_path):
    with pytest.raises(builder.BuilderError, match=r"(?s)No pair passed.*0\.95: 1"):
        run_filter(write_corpus(tmp_path / "a.tsv", SCORED_PAIRS), min={"labse": 0.99})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--min", "bleu=0.5"], "no score 'bleu'"),
        (["--min", "cometkiwi=0.5", "--no-comet"], "no score 'cometkiwi'"),
        (["--min", "labse=85"], "got 85"),
        (["--min", "0.8"], "SCORE=VALUE"),
        (["--skip-corpus", "NLBB"], "'NLBB'.*NLLB"),
    ],
)
def test_invalid_option_is_refused_before_any_download(tmp_path, capsys, options, message):
    directories = ["--out", str(tmp_path / "out"), "--work", str(tmp_path / "work")]
    assert main(["filter", "en-az", "--opus", "http://127.0.0.1:9", *directories, *options]) == 1
    assert re.search(message, capsys.readouterr().err)


def test_duplicates_differ_by_their_figures(run_filter, tmp_path):
    pairs = [(f"Юл {figure} км.", f"Путь {figure} км.") for figure in ("1,5", "15", "-5", "+5", "1.5")]
    assert read_bitext_pairs(run_filter(write_corpus(tmp_path / "a.tsv", pairs)).folder) == pairs[:4]


def test_rebuild_inherits_each_sources_licence(run_filter, tmp_path):
    first = write_corpus(tmp_path / "first.tsv", PAIRS[:3])
    second = write_corpus(tmp_path / "second.tsv", PAIRS[3:])
    licensed = read_files(run_filter(first, licence="CC0 1.0", credit="A collector").folder)
    assert read_files(run_filter(first).folder) == licensed
    assert get_licences(run_filter(first, second).folder) == {"first": "CC0 1.0", "second": None}
    assert get_licences(run_filter(first, replace=True).folder) == {"first": None}


def test_bare_licence_relabels_stored_sources_only_if_all_share_one(run_filter, tmp_path, capsys):
    first = write_corpus(tmp_path / "first.tsv", PAIRS[:3])
    second = write_corpus(tmp_path / "second.tsv", PAIRS[3:])
    run_filter(first, licence="CC0 1.0")
    for _ in range(2):
        release = run_filter(first, second, licence="MIT").folder
        assert get_licences(release) == {"first": "CC0 1.0", "second": "MIT"}
        assert "These keep their stored one: first." in capsys.readouterr().err
    assert set(get_licences(run_filter(first, second, licence={"first": "MIT"}).folder).values()) == {"MIT"}
    assert set(get_licences(run_filter(first, second, licence="ODC-By").folder).values()) == {"ODC-By"}


def test_renamed_sources_are_matched_by_their_pairs(run_filter, tmp_path):
    def write_corpora(**pairs_by_name):
        return [write_corpus(tmp_path / f"{name}.tsv", pairs) for name, pairs in pairs_by_name.items()]

    run_filter(*write_corpora(first=PAIRS[:2], second=PAIRS[2:]), licence={"first": "CC0", "second": "MIT"})
    paths = write_corpora(added=SCORED_PAIRS, news=PAIRS[2:], tales=PAIRS[:2])
    expected = {"added": "ODC-By", "news": "MIT", "tales": "CC0"}
    assert get_licences(run_filter(*paths, licence="ODC-By").folder) == expected
    joined = run_filter(paths[0], *write_corpora(joined=PAIRS)).folder
    assert get_licences(joined) == {"added": "ODC-By", "joined": None}


def test_trial_is_refused_before_scoring(run_filter, tmp_path, monkeypatch):
    run_filter(write_corpus(tmp_path / "a.tsv"))
    encoded_texts = install_stub_models(monkeypatch)
    with pytest.raises(builder.BuilderError, match="lose at least 3"):
        run_filter(write_corpus(tmp_path / "a.tsv", PAIRS[:1]))
    assert not encoded_texts["int8"]


def test_reviews_files_and_untyped_directory_names_are_not_published(run_filter, tmp_path):
    data = tmp_path / "Айгөл-private"
    write_corpus(data / "news.tsv", PAIRS[2:])
    release = write_release(data / "release")
    write_corpus(release / "returned/Салауат.tsv")
    for directory in (data, release):
        (directory / "Салауат.csv").write_text("id,verdict,ba,ru\np1,minor,Һыу.,Вода.\n", encoding="utf-8")
    with chdir(data):
        result = run_filter(".")
    assert sorted(read_bitext_pairs(result.folder)) == sorted(PAIRS)
    published = b"".join(read_files(result.folder).values()).decode(errors="ignore") + str(
        read_bitext_rows(result.folder)
    )
    assert "Салауат" not in published
    assert "Айгөл" not in published


@pytest.mark.parametrize(
    "route",
    ["release", "link", "export", "export without data", "export renamed", "export zipped", "two merges"],
)
def test_filtered_sample_needs_allow_sample(run_filter, tmp_path, route):
    source = write_release(tmp_path / "sample", sample=True)
    if route.startswith("export"):
        builder.export(source, format="tsv", out=tmp_path / "export")
        source = tmp_path / "export"
    if route == "export without data":
        (source / "ATTRIBUTION.yaml").unlink()
    if route == "link":
        (tmp_path / "link").symlink_to(source / "cleaned")
        source = tmp_path / "link"
    if route == "export renamed":
        source = (source / "corpus.tsv").rename(source / "wiki.tsv")
    if route == "export zipped":
        source = shutil.make_archive(tmp_path / "archive", "zip", source)
    if route == "two merges":
        source = run_filter(source, out="first").folder
    merged = run_filter(source, write_corpus(tmp_path / "own.tsv", PAIRS[2:])).folder
    assert "model-written" in read_card(merged)
    with pytest.raises(builder.BuilderError, match="--allow-sample"):
        builder.publish("owner/name", release=merged, dry_run=True)
    assert builder.publish("owner/name", release=merged, dry_run=True, allow_sample=True).files
    # Unlike the sample itself, it holds real pairs, and is protected.
    with pytest.raises(builder.BuilderError, match="--replace"):
        run_filter(write_corpus(tmp_path / "other.tsv", [("Юл.", "Путь.")]))


def test_reviews_file_is_no_source_in_a_zip_or_by_name(run_filter, tmp_path):
    corpus = write_corpus(tmp_path / "data/news.tsv")
    reviews = tmp_path / "data/Aigul.csv"
    reviews.write_text("id,verdict,ba,ru\np1,minor,Һыу.,Вода.\n", encoding="utf-8")
    for paths in ([shutil.make_archive(tmp_path / "archive", "zip", corpus.parent)], [corpus, reviews]):
        release = run_filter(*paths).folder
        assert b"Aigul" not in b"".join(read_files(release).values())


def test_zipped_release_is_refused_by_name(run_filter, tmp_path):
    archive = shutil.make_archive(tmp_path / "archive", "zip", write_release(tmp_path / "mined"))
    with pytest.raises(builder.BuilderError, match="holds a release"):
        run_filter(archive)


@pytest.mark.parametrize("has_data_file", [True, False])
def test_two_releases_in_one_export_directory_keep_their_credits(run_filter, tmp_path, has_data_file):
    mined = write_release(tmp_path / "mined")
    own = run_filter(write_corpus(tmp_path / "own.tsv", PAIRS[2:]), licence="MIT", out="own").folder
    directory = tmp_path / "export"
    builder.export(mined, format="tsv", out=directory)
    if not has_data_file:
        (directory / "ATTRIBUTION.yaml").unlink()
    builder.export(own, format="tmx", out=directory)
    attribution = (directory / "ATTRIBUTION.txt").read_text(encoding="utf-8")
    for expected in ("CC BY-SA 4.0", "oldid=1001", "own: MIT", "corpus.tsv: 2", "corpus.tmx: 2"):
        assert attribution.count(expected) == 1
    (directory / "ATTRIBUTION.txt").rename(tmp_path / "moved.txt")
    merged = run_filter(directory).folder
    assert get_licences(merged) == {"bashkir-russian-wikipedia-parallel": "CC BY-SA 4.0", "test": "MIT"}
    builder.export(own, format="tsv", out=directory)
    assert "oldid" not in (directory / "ATTRIBUTION.txt").read_text(encoding="utf-8")


def test_renamed_export_file_keeps_its_attribution(run_filter, tmp_path):
    directory = tmp_path / "export"
    builder.export(write_release(tmp_path / "mined"), format="tsv", out=directory)
    shutil.move(directory / "corpus.tsv", directory / "wikipedia.tsv")
    builder.export(run_filter(write_corpus(tmp_path / "own.tsv")).folder, format="tsv", out=directory)
    assert "oldid=1001" in (directory / "ATTRIBUTION.txt").read_text(encoding="utf-8")
