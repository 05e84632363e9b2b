"""Text repair, attribution and overwrite protection in `filter`. The LaBSE stub accepts every pair."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import builder
from builder.cli import main
from builder.readers.source_record import SourceRecord
from builder.release.bitext_corpus import BitextCorpus
from builder.release.corpus import Language
from builder.release.write.bitext import write_bitext_release
from builder.release.write.mined import write_mined_release
from testbed.releases import create_mined_corpus, create_pair
from tests.support.filtering import (
    install_stub_models,
    read_bitext_metadata,
    read_bitext_pairs,
    read_bitext_rows,
    write_recipe,
    write_tsv,
)

MINED_PAIRS = [
    ("Ҡыҙҙар ҡыҙыҡлы китап уҡый.", "Девочки читают интересную книгу."),
    ("Беҙ иртәгә диңгеҙгә барабыҙ.", "Завтра мы поедем на море."),
]
USER_PAIRS = [
    ("Көҙ көнө ямғыр йыш яуа.", "Осенью часто идёт дождь."),
    ("Һыу бик һалҡын.", "Вода очень холодная."),
]


@pytest.fixture(autouse=True)
def stub_models(monkeypatch):
    install_stub_models(monkeypatch)


@pytest.fixture
def run_filter(tmp_path):
    recipe = write_recipe(tmp_path, languages='source = "ba"\ntarget = "ru"')

    def filter_paths(*paths, recipe=recipe, out="out", **options):
        options |= {"out": str(tmp_path / out), "work": str(tmp_path / "work"), "workers": 1, "comet": False}
        return builder.filter_bitext(recipe, paths, **options).folder

    return filter_paths


@pytest.fixture
def mined_release(tmp_path):
    pairs = [create_pair(f"Title {index}", *texts) for index, texts in enumerate(MINED_PAIRS)]
    write_mined_release(
        tmp_path / "mined", create_mined_corpus([*pairs, create_pair("Other", *USER_PAIRS[0], rule="url")])
    )
    return tmp_path / "mined"


@pytest.fixture
def user_file(tmp_path):
    return write_tsv(tmp_path / "own.tsv", USER_PAIRS, "ba\tru")


def read_licence_terms(release):
    return {
        source["name"]: (source["licence"], source["credit"])
        for source in read_bitext_metadata(release)["sources"]
    }


def read_revision_urls(file):
    return set(re.findall(r"https://\w+\.wikipedia\.org/\S+oldid=\d+", file.read_text(encoding="utf-8")))


def test_quiet_api_call_returns_counts(tmp_path, capsys):
    file = write_tsv(tmp_path / "a.tsv", [("It is late.", "Artıq gecdir."), ("it is late", "artıq gecdir")])
    result = builder.filter_bitext(
        "en-az", str(file), comet=False, out=tmp_path / "o", work=tmp_path / "w", quiet=True
    )
    assert (result.read, result.kept, result.dropped["duplicate"]) == (2, 1, 1)
    assert capsys.readouterr() == ("", "")


def test_licences_and_attribution_survive_merging_twice_and_exporting(
    run_filter, mined_release, user_file, tmp_path
):
    first = run_filter(mined_release, user_file, licence="CC0 1.0", credit="A. Collector")
    assert read_bitext_pairs(first) == MINED_PAIRS + USER_PAIRS
    wikipedia, user_terms = read_licence_terms(first).values()
    assert (wikipedia[0], "contributors" in wikipedia[1], user_terms) == (
        "CC BY-SA 4.0",
        True,
        ("CC0 1.0", "A. Collector"),
    )
    assert 'license_name: "' in (first / "README.md").read_text(encoding="utf-8")
    second = run_filter(first, out="second", licence="MIT")
    assert (read_bitext_rows(second), read_licence_terms(second)) == (
        read_bitext_rows(first),
        read_licence_terms(first),
    )
    assert (second / "LICENSE.md").read_bytes() == (first / "LICENSE.md").read_bytes()
    for name, release in (("direct", mined_release), ("merged", second)):
        builder.export(release, format="tsv", out=tmp_path / name)
    assert (
        read_revision_urls(tmp_path / "merged/ATTRIBUTION.txt")
        == read_revision_urls(tmp_path / "direct/ATTRIBUTION.txt")
        != set()
    )


@pytest.mark.parametrize("format", ["moses", "tsv", "tmx", "jsonl", "translation", "chat", None])
def test_exported_files_are_read_back_with_their_licence(run_filter, mined_release, tmp_path, format):
    if format:
        builder.export(mined_release, format=format, out=tmp_path / "export")
    out = run_filter(tmp_path / "export" if format else mined_release / "cleaned/data.parquet")
    assert read_bitext_pairs(out) == MINED_PAIRS
    assert 'license: "cc-by-sa-4.0"' in (out / "README.md").read_text(encoding="utf-8")
    assert read_revision_urls(out / "LICENSE.md")


def test_cli_licence_applies_to_named_source(user_file, tmp_path, capsys):
    other = write_tsv(tmp_path / "other.tsv", MINED_PAIRS, "ba\tru")
    recipe = write_recipe(tmp_path, languages='source = "ba"\ntarget = "ru"')
    command = [
        "filter",
        *map(str, (recipe, user_file, other, "--out", tmp_path / "o", "--work", tmp_path / "w")),
    ]
    assert main([*command, "--licence", "own=MIT", "--credit", "https://a.example/?id=1"]) == 0
    assert read_licence_terms(tmp_path / "o") == {
        "own": ("MIT", "https://a.example/?id=1"),
        "other": (None, "https://a.example/?id=1"),
    }
    assert main([*command, "--licence", "onw=MIT"]) == 1
    assert "the sources are own, other" in capsys.readouterr().err


def test_overwrite_that_loses_pairs_requires_replace(run_filter, mined_release, user_file, tmp_path):
    with pytest.raises(builder.BuilderError, match=r"another corpus.*cleaned/data\.parquet"):
        run_filter(user_file, out="mined")
    run_filter(user_file)
    assert len(read_bitext_rows(run_filter(user_file, mined_release))) == 4
    one_pair = write_tsv(tmp_path / "one.tsv", USER_PAIRS[:1], "ba\tru")
    with pytest.raises(builder.BuilderError, match=r"lose at least 3.*--replace"):
        run_filter(one_pair)
    assert read_bitext_pairs(run_filter(user_file)) == USER_PAIRS
    (tmp_path / "elsewhere").mkdir()
    with pytest.raises(builder.BuilderError, match="--replace"):
        run_filter(write_tsv(tmp_path / "elsewhere/own.tsv", MINED_PAIRS, "ba\tru"))
    assert read_bitext_pairs(tmp_path / "out") == USER_PAIRS


def test_input_directory_may_contain_output_directory(run_filter, user_file, tmp_path):
    assert read_bitext_metadata(run_filter(tmp_path)) == read_bitext_metadata(run_filter(tmp_path))


def test_pair_over_labse_token_limit_is_dropped(run_filter, tmp_path):
    long = tuple(f"{text.rstrip('.')} " * 60 for text in USER_PAIRS[0])
    out = run_filter(
        write_tsv(
            tmp_path / "a.tsv", [long, tuple(f"{text.rstrip('.')} " * 12 for text in USER_PAIRS[1])], "ba\tru"
        ),
        save_rejected=True,
    )
    assert pq.read_table(out / "rejected.parquet", columns=["rule", "cause"]).to_pylist() == [
        {"rule": "too_long", "cause": "ba, ru"}
    ]


@pytest.mark.parametrize(
    ("case", "kept_count", "forbidden_pattern"),
    [
        ("changed-figure", 2, r"\d"),
        ("long-tail", 2, "old town"),
        ("moses-escapes", 4, "&"),
        ("replacement-char", 3, "\ufffd"),
        ("swapped-files", 11, r"[əşı].*\t"),
        ("tmx-line-break", 3, "largestcity|böyükşəh"),
        ("turkish", 2, "bridge|library"),
        ("wrong-codepage", 2, "[þýð]"),
        ("zero-width", 4, "\u200b"),
    ],
)
def test_en_az_repairs_or_drops_what_labse_would_pass(
    run_filter, shared, case, kept_count, forbidden_pattern
):
    pairs = read_bitext_pairs(run_filter(shared / "cases/files" / case, recipe="en-az"))
    assert len(pairs) == kept_count
    assert not [pair for pair in pairs if re.search(forbidden_pattern, "\t".join(pair))]


def test_in_memory_corpus_round_trips_through_filter(run_filter, tmp_path):
    source, target = zip(*USER_PAIRS, strict=True)
    table = pa.table({"ba_text": source, "ru_text": target, "source": ["a_", "b"], "faithfulness": [0.5, 1]})
    corpus = BitextCorpus(
        name="documents",
        source=Language("ba", "Bashkir"),
        target=Language("ru", "Russian"),
        command="",
        shards=[table.append_column("split", [["train", "test"]])],
        sources=[
            SourceRecord(name=name, licence="MIT", notice=f"By {name}.", counts={"kept": 1})
            for name in ("a_", "b")
        ],
        thresholds={"faithfulness": None},
        encoders={},
        settings={},
    )
    aligned = write_bitext_release(tmp_path / "aligned", corpus).folder
    assert read_bitext_rows(aligned) == table.to_pylist()
    assert (run_filter(aligned) / "LICENSE.md").read_bytes() == (aligned / "LICENSE.md").read_bytes()
