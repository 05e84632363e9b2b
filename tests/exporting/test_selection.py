"""Row selection in `export`: splits, thresholds, template limits and excluded test sets."""

import csv
import gzip
import io
import json
import shutil
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from builder import export
from builder.release import parquet
from builder.release.write.bitext import write_bitext_release
from builder.release.write.mined import write_mined_release
from builder.support.errors import BuilderError
from testbed import ROOT
from testbed.releases import (
    CONFIG_NAMES,
    create_bitext_corpus,
    create_mined_corpus,
    create_pair,
    create_random_pairs,
    read_config_rows,
    read_files,
    read_training_rows,
)
from tests.support import run_cli
from tests.support.exports import SPLITS, export_rows, get_column, read_lines, write_release


@pytest.fixture
def format_1_release(tmp_path):
    shutil.unpack_archive(ROOT / "tests/fixtures/format-1.zip", tmp_path / "format-1")
    return next(path.parent for path in tmp_path.rglob("provenance.parquet"))


def test_splits_are_disjoint_and_complete(tmp_path, monkeypatch):
    pairs = create_random_pairs(article_count=400, pairs_per_article=3, stub_count=100)
    for article in range(0, 300, 2):
        first, second = pairs[3 * article], pairs[3 * article + 3]
        side = ("source", "target")[article % 4 // 2]
        second[side] = first[side].upper().rstrip(".")
    for row in pairs[900:1200]:
        row["target_title"] = f"Статья {int(row['source_title'].split()[1]) // 2}"
    for stub, prose in zip(pairs[1200:], pairs[0:1200:12], strict=True):
        stub.update(source_title=prose["source_title"], target_title=prose["target_title"])
    release = write_release(tmp_path / "release", pairs)
    monkeypatch.setattr(parquet, "ROW_GROUP_SIZE", 200)
    train, dev, test = export_rows(release, tmp_path / "out", split=True)
    assert sorted(map(str, train + dev + test)) == sorted(map(str, read_config_rows(release, "cleaned")))
    for first_split, second_split in combinations((train, dev, test), 2):
        for name in ("ba_title", "ru_title", "ba", "ru"):
            normalized_texts = {text.upper().rstrip(".") for text in get_column(first_split, name)}
            assert normalized_texts.isdisjoint(
                text.upper().rstrip(".") for text in get_column(second_split, name)
            )
    assert sum("Глубина озера" in text for text in get_column(train, "ru")) == 100
    assert all(0 < len(held_out_split) / len(pairs) < 0.08 for held_out_split in (dev, test))


def test_split_assignment_is_stable_across_dumps(release, tmp_path):
    newer = write_release(
        tmp_path / "newer", create_random_pairs(article_count=400, pairs_per_article=4, seed=1)[::-1]
    )
    before = export_rows(release, tmp_path / "out", split=True)
    after = export_rows(newer, tmp_path / "out", split=True)
    for old, new in zip(before[1:], after[1:], strict=True):
        assert old
        assert set(get_column(old, "ba_title")) <= set(get_column(new, "ba_title"))


@pytest.mark.parametrize(("articles", "written"), [(1, 1), (2, 2), (3, 3)])
def test_empty_split_has_no_file_and_removes_stale_file(release, tmp_path, capsys, articles, written):
    export_rows(release, tmp_path / "out", split=True)
    pairs = create_random_pairs(articles, pairs_per_article=1, stub_count=0)
    small = write_mined_release(
        tmp_path / "release", create_mined_corpus(pairs, kept=np.ones(articles, bool))
    ).folder
    split_rows = export_rows(small, tmp_path / "out", split=True)
    assert all(split_rows[:written])
    assert split_rows[written:] == [None] * (3 - written)
    assert ("too few independent article groups" in capsys.readouterr().err) == (written < 3)


@pytest.mark.parametrize("config", CONFIG_NAMES)
def test_passages_of_one_article_are_exported_in_their_own_splits(tmp_path, config):
    release = write_release(tmp_path / "release", create_random_pairs(1, 60, stub_count=0))
    split_rows = export_rows(release, tmp_path / "out", split=True, config=config)
    exported = {row["ba"]: name for name, rows in zip(SPLITS, split_rows, strict=True) for row in rows}
    expected = {row["ba"]: row["split"].replace("validation", "dev") for row in read_training_rows(release)}
    assert exported.items() >= expected.items()


@pytest.mark.parametrize("fixture_name", ["release", "format_1_release"])
def test_every_config_and_selection_has_the_same_splits(request, fixture_name, tmp_path):
    directory = request.getfixturevalue(fixture_name)
    title_splits = set()
    for options in (*({"config": config} for config in CONFIG_NAMES), {"max_per_template": 1}):
        split_rows = zip(SPLITS, export_rows(directory, tmp_path / "out", split=True, **options), strict=True)
        title_splits |= {
            (row["ba_title"], name) for name, rows_in_split in split_rows for row in rows_in_split or ()
        }
    assert len(title_splits) == len(dict(title_splits))
    assert set(dict(title_splits).values()) == set(SPLITS)
    if fixture_name == "release":
        checks = pq.read_table(directory / "checks.parquet").to_pylist()
        assert title_splits == {(row["ba_title"], row["split"]) for row in checks}


@pytest.mark.parametrize("config", CONFIG_NAMES)
def test_faithfulness_threshold_applies_to_every_config(tmp_path, config):
    pairs = [
        row | {"faithfulness": (0.9, 0.89, 1)[index % 3]} for index, row in enumerate(create_random_pairs())
    ]
    faithful = {row["source"] for row in pairs if row["faithfulness"] >= 0.9}
    release = write_release(tmp_path / "release", pairs)
    written = export_rows(release, tmp_path, config=config, min={"faithfulness": 0.9})
    assert get_column(written, "ba") == [
        text for text in get_column(read_config_rows(release, config), "ba") if text in faithful
    ]


def test_format_1_has_no_faithfulness(format_1_release, tmp_path):
    with pytest.raises(BuilderError, match=r"format 1.*Build it again"):
        export_rows(format_1_release, tmp_path / "out", min=["faithfulness=0.9"])


def test_cli_selection_options_combine(release, tmp_path):
    scored = [
        row
        for row in read_config_rows(release, "filtered")
        if row["labse_cos"] >= 0.7 and row["lexical_cos"] >= 0.6
    ]
    stubs = [row for row in scored if "Глубина озера" in row["ru"]]
    (tmp_path / "flores.dev").write_text(scored[0]["ba"] + "\n", encoding="utf-8")
    run_cli(
        *("export", release, "--format", "moses", "--out", tmp_path, "--config", "filtered", "--split"),
        *("--min", "labse_cos=0.7", "--min", "lexical_cos=0.6", "--max-per-template", "2"),
        *("--exclude", tmp_path / "flores.dev"),
    )
    written = [line for name in SPLITS for line in read_lines(tmp_path / f"{name}.ru")]
    assert sorted(written) == sorted(row["ru"] for row in scored[1:] if row not in stubs[2:])


def encode_csv(source, target, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows([["1", source], [target, "2"]])
    return text.getvalue().encode("utf-8-sig")


def encode_tmx(source, target):
    sides = f'<tuv xml:lang="ba"><seg><ph>&lt;b&gt;</ph>{source}</seg></tuv>'
    sides += f'<tuv xml:lang="ru"><seg>{target}</seg></tuv>'
    return f"<tmx><body><tu>{sides}</tu></body></tmx>".encode()


def encode_parquet(source, target):
    sink = io.BytesIO()
    pq.write_table(pa.table({"id": [1], "translation": [{"ba": source, "ru": target}]}), sink)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("windows.txt", lambda source, target: f"{source}\r\n\r\n{target}".encode("utf-8-sig")),
        ("mac.txt", lambda source, target: f"{source}\r{target}\r".encode()),
        ("retyped.txt", lambda source, target: f" «{source.upper()}»\n{target[:-1]} !".encode()),
        ("paragraph.txt", lambda source, target: f"{source} Артабан. {target}".encode()),
        ("pairs.tsv.gz", lambda source, target: gzip.compress(f'"x\t{source}\n{target}\ty\n'.encode())),
        ("commas.csv", lambda source, target: encode_csv(source, target, ",")),
        ("semicolons.csv", lambda source, target: encode_csv(source, target, ";")),
        (
            "pairs.jsonl",
            lambda source, target: json.dumps({"id": 1, "text": [source, {"ru": target}]}).encode(),
        ),
        ("pairs.tmx", encode_tmx),
        (
            "wmt.sgm",
            lambda source, target: f"<doc id=1>\n<seg id=1>{source}</seg>\n<seg id=2>{target}</seg>".encode(),
        ),
        ("pairs.parquet", encode_parquet),
    ],
)
def test_exclusion_matches_either_side_in_every_file_format(release, tmp_path, name, encode):
    cleaned = read_config_rows(release, "cleaned")
    (tmp_path / name).write_bytes(encode(cleaned[0]["ba"], cleaned[1]["ru"]))
    assert export_rows(release, tmp_path / "out", exclude=[tmp_path / name]) == cleaned[2:]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.docx", b"Text", "not known"),
        ("a.txt", b"\n\n", "holds no sentences"),
        ("a.jsonl", b"{", "a.jsonl"),
        ("a.txt.gz", b"\x1f\x8bplain", "a.txt.gz"),
        ("a.parquet", b"plain", "a.parquet"),
    ],
)
def test_an_unreadable_test_set_is_an_error(release, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BuilderError, match=message):
        export_rows(release, tmp_path / "out", exclude=[tmp_path / name])
    assert not (tmp_path / "out").exists()


def test_exclusion_matches_short_joined_and_trimmed_sentences(tmp_path):
    test_set = ["Женат.", "Река (ручей) течёт по степи, где мелеет.", "Там жил А. С. Пушкин.", "Однако, увы."]
    excluded_texts = [
        "Живёт в Уфе. Женат.",
        "Река течет по степи.",
        "Шёл год. Там жил А. С. Пушкин (поэт), пока мог.",
    ]
    kept = ["Женат дважды.", "Это написал А. С. Пушкин.", "Однако, она глубока."]
    release = write_release(
        tmp_path / "release",
        [create_pair("А", "Һөйләм.", text, index=index) for index, text in enumerate(excluded_texts + kept)],
    )
    (tmp_path / "test.ru").write_text("\n".join(test_set), encoding="utf-8")
    assert get_column(export_rows(release, tmp_path, exclude=tmp_path / "test.ru"), "ru") == kept


def test_toolkit_test_set_files_each_exclude_five_pairs(shared, tmp_path):
    directory = shared / "cases/files/test-sets"
    pairs = [
        create_pair("А", row["ba"], row["ru"], index=index)
        for index, row in enumerate(map(json.loads, read_lines(directory / "pairs.ndjson")))
    ]
    release = write_release(
        tmp_path / "release", [*pairs, create_pair("Б", "Башҡа һөйләм.", "Другая фраза.")]
    )
    test_sets = set(directory.iterdir()) - {directory / "EXPECTED.txt"}
    assert test_sets
    for path in test_sets:
        assert export(release, out=tmp_path, format="tsv", exclude=path).removed == {"--exclude": 5}, path


def test_parallel_export_matches_serial_and_links_groups_across_batches(tmp_path):
    pairs = create_random_pairs(article_count=2100, pairs_per_article=10, stub_count=30)
    linking_pairs = [
        create_pair(f"Игеҙәк {index}", row["source"], pairs[index * 10 + 1]["target"])
        for index, row in enumerate(pairs[:3000:10])
    ]
    release = write_release(tmp_path / "release", pairs + linking_pairs)
    test_set = tmp_path / "test.txt"
    test_set.write_text("\n".join(row["target"] for row in pairs[5::2000]), encoding="utf-8")
    options = {
        "format": "moses",
        "config": "precleaned",
        "split": True,
        "max_per_template": 2,
        "exclude": test_set,
    }
    serial_result = export(release, out=tmp_path / "1", workers=1, **options)
    parallel_result = export(release, out=tmp_path / "2", workers=2, **options)
    assert serial_result.removed == parallel_result.removed == {"--exclude": 11, "--max-per-template": 28}
    assert read_files(tmp_path / "1") == read_files(tmp_path / "2")
    train, dev, test = (set(read_lines(tmp_path / f"2/{split}.ba")) for split in ("train", "dev", "test"))
    assert dev and test and train.isdisjoint(dev | test)


def test_bitext_release_is_filtered_by_faithfulness_column(tmp_path):
    corpus = create_bitext_corpus(tmp_path / "shards", scores=("labse", "faithfulness"))
    write_bitext_release(tmp_path / "release", corpus)
    all_rows = export_rows(tmp_path / "release", tmp_path)
    faithful = export_rows(tmp_path / "release", tmp_path, min=["faithfulness=0.9", "faithfulness=0.95"])
    assert faithful == [row for row in all_rows if row["faithfulness"] >= 0.95] != all_rows
