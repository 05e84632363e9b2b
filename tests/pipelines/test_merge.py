"""Merging, splits, reviews and test sets in `filter`. The LaBSE stub accepts every pair."""

import csv
import json
import shutil
from collections import Counter
from itertools import product
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import builder
from builder.cleaning.ids import compute_pair_id
from builder.cli import main
from builder.release.check import check_release
from builder.release.reader import read_release_pairs
from builder.release.write.mined import write_mined_release
from testbed.releases import (
    STUB_TEMPLATES,
    create_mined_corpus,
    create_random_pairs,
    create_sentence,
    read_files,
    read_metadata,
    read_training_rows,
)
from tests.support import ROOT
from tests.support.filtering import install_stub_models, write_recipe, write_tsv

LANGUAGES = 'source = "ba"\ntarget = "ru"'


@pytest.fixture(autouse=True)
def encoded_texts(monkeypatch):
    return install_stub_models(monkeypatch)


@pytest.fixture
def run_filter(tmp_path):
    recipe = write_recipe(tmp_path, 'rules = ["identical_sides"]', LANGUAGES)

    def filter_paths(*paths, out="out", recipe=recipe, **options):
        result = builder.filter_bitext(
            recipe, paths, out=tmp_path / out, work=tmp_path / "work", workers=1, **options
        )
        check_release(result.folder)
        assert (
            result.read
            == result.kept
            + sum(result.dropped.values())
            + (read_metadata(result.folder)["excluded"] or {"pairs": 0})["pairs"]
        )
        return result.folder

    return filter_paths


@pytest.fixture
def wiki(tmp_path):
    corpus = create_mined_corpus(create_random_pairs(article_count=40, pairs_per_article=3))
    return write_mined_release(tmp_path / "wiki", corpus).folder


def create_pairs(count, seed):
    rng = Random(f"memory {seed}")
    return [(create_sentence(rng, 0), create_sentence(rng, 1)) for _ in range(count)]


def write_memory(directory, pairs, name="memory"):
    return write_tsv(directory / f"{name}.tsv", pairs, "ba\tru")


def write_reviews(path, rows, sample=""):
    """`rows` are (id, verdict) or (id, verdict, corrected Russian text)."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "verdict", "ru", "sample", "position"])
        writer.writerows([*[*row, ""][:3], sample, position] for position, row in enumerate(rows, 1))
    return path


def index_rows(release):
    return {row["id"]: row for row in read_training_rows(release)}


def get_splits(release):
    return {pair_id: row["split"] for pair_id, row in index_rows(release).items()}


def read_stored_text(release):
    contents = [
        json.dumps(pq.read_table(release / name).to_pylist(), default=repr, ensure_ascii=False)
        if name.endswith(".parquet")
        else content.decode()
        for name, content in read_files(release).items()
    ]
    return "\n".join(contents)


def test_merge_carries_every_column_and_encodes_only_new_pairs(run_filter, wiki, tmp_path, encoded_texts):
    memory = run_filter(write_memory(tmp_path, create_pairs(50, 0)), out="memory")
    encoded_texts["int8"].clear()
    merged = run_filter(wiki / "training", memory)
    assert index_rows(merged) == index_rows(wiki) | index_rows(memory)
    assert set(get_splits(wiki).values()) == {"train", "validation", "test"}
    assert encoded_texts["int8"] == []
    assert read_metadata(merged)["merged_sources"] == ["bashkir-russian-wikipedia-parallel", "memory"]
    assert "OPUS" not in (merged / "README.md").read_text(encoding="utf-8")
    new_pairs = create_pairs(5, 1)
    again = run_filter(merged, write_memory(tmp_path, new_pairs, "new"), out="again")
    assert index_rows(again).items() >= index_rows(merged).items()
    assert len(encoded_texts["int8"]) == 2 * len(new_pairs)


def test_reclean_classifies_again_and_keeps_ids_and_splits(run_filter, wiki, encoded_texts):
    rows = index_rows(run_filter(wiki / "filtered", reclean=True))
    assert encoded_texts["int8"]
    assert {pair_id: (row["document"], row["split"], row["labse"]) for pair_id, row in rows.items()} == {
        pair_id: (row["document"], row["split"], 1) for pair_id, row in index_rows(wiki).items()
    }


def test_single_split_of_bitext_release_is_classified_as_a_file(run_filter, tmp_path):
    memory = run_filter(write_memory(tmp_path, create_pairs(50, 0)), out="memory")
    train_rows = {key: row for key, row in index_rows(memory).items() if row["split"] == "train"}
    assert index_rows(run_filter(*memory.glob("training/train-*"))) == train_rows


def test_copy_of_held_out_sentence_never_enters_train(run_filter, wiki, tmp_path):
    test_row = next(row for row in read_training_rows(wiki) if row["split"] == "test")
    [(source, target), *others] = create_pairs(30, 0)
    copies = [
        (test_row["ba"], test_row["ru"]),
        (source, test_row["ru"].upper()),
        (f"{test_row['ba']} {source}", target),
    ]
    file = write_memory(tmp_path, [*copies, *others])
    merged = run_filter(file, wiki / "filtered", save_rejected=True)
    assert get_splits(merged).items() >= get_splits(wiki).items()
    assert len(index_rows(merged)) == len(index_rows(wiki)) + len(others)
    rules = pq.read_table(merged / "rejected.parquet")["rule"].to_pylist()
    assert rules == ["duplicate", "held_out_copy", "held_out_copy"]
    files = read_files(merged)
    assert read_files(run_filter(file, wiki / "filtered", save_rejected=True)) == files


@pytest.mark.parametrize("is_merge", [False, True])
def test_correction_into_a_held_out_sentence_leaves_train(run_filter, tmp_path, is_merge):
    file = write_memory(tmp_path, create_pairs(50, 0))
    release = run_filter(file, out="memory")
    splits = get_splits(release)
    rows_by_split = {row["split"]: row for row in read_training_rows(release)}
    corrected_id = rows_by_split["train"]["id"]
    reviews = write_reviews(tmp_path / "reviews.csv", [(corrected_id, "minor", rows_by_split["test"]["ru"])])
    del splits[corrected_id]
    path, out = (release, "merged") if is_merge else (file, "memory")
    for options in ({"reviews": reviews}, {}):
        corrected = run_filter(path, out=out, **options)
        assert get_splits(corrected) == splits
        assert read_metadata(corrected)["dropped"]["held_out_copy"] == 1


def test_pair_that_two_releases_share_stays_held_out(run_filter, wiki, tmp_path):
    test_row = next(row for row in read_training_rows(wiki) if row["split"] == "test")
    file = write_memory(tmp_path, [(test_row["ba"], test_row["ru"]), *create_pairs(5, 0)])
    merged = run_filter(run_filter(file, out="memory", test_size=0), wiki)
    assert index_rows(merged)[test_row["id"]] == test_row


def test_documents_of_one_name_stay_distinct(run_filter, wiki, tmp_path):
    other = write_mined_release(tmp_path / "other", create_mined_corpus(create_random_pairs(seed=1))).folder
    documents = Counter(row["document"] for row in read_training_rows(run_filter(wiki, other)))
    assert 0 < documents["Мәҡәлә 1"] <= 3 and 0 < documents["Мәҡәлә 1 (2)"] <= 5


def test_release_in_the_other_direction_is_swapped(run_filter, wiki, tmp_path):
    (tmp_path / "reversed").mkdir()
    recipe = write_recipe(tmp_path / "reversed", languages='source = "ru"\ntarget = "ba"')
    assert index_rows(run_filter(wiki / "filtered", recipe=recipe)) == index_rows(wiki)


def test_splits_survive_rebuild_until_test_size_changes(run_filter, tmp_path):
    first = write_memory(tmp_path, create_pairs(100, 0))
    second = write_memory(tmp_path, create_pairs(100, 1), "second")
    splits = get_splits(run_filter(first, test_size=10))
    assert Counter(splits.values()) == {"train": 80, "validation": 10, "test": 10}
    release = run_filter(second, first)
    assert get_splits(release).items() >= splits.items()
    assert Counter(get_splits(release).values()) == {"train": 180, "validation": 10, "test": 10}
    assert read_metadata(release)["command"].endswith("--test-size 10")
    grown = get_splits(run_filter(second, first, test_size=25))
    assert Counter(grown.values()) == {"train": 150, "validation": 25, "test": 25}
    assert all(grown[pair_id] == split for pair_id, split in splits.items() if split != "train")
    assert sorted(path.name for path in (run_filter(first, test_size=0) / "training").iterdir()) == [
        "train-00000-of-00001.parquet"
    ]
    with pytest.raises(builder.BuilderError, match="test_size must be at least 0, got -1"):
        run_filter(first, test_size=-1)


@pytest.fixture
def reviewed(run_filter, tmp_path):
    """A release with a good, a wrong, a corrected and a restored pair, and one excluded sentence."""
    pairs = [*create_pairs(40, 0), ("Ёк-макарёк!", "Ёк-макарёк!")]
    ids = [compute_pair_id(*pair) for pair in pairs]
    rows = [(ids[0], "good"), (ids[1], "wrong"), (ids[2], "wrong", "Исправленный текст."), (ids[40], "good")]
    reviews = write_reviews(tmp_path / "Private Name.csv", rows, "random//40/ab/0")
    (tmp_path / "flores.txt").write_text(pairs[3][1], encoding="utf-8")
    file = write_memory(tmp_path, pairs)
    return run_filter(file, out="reviewed", reviews=reviews, exclude=tmp_path / "flores.txt"), pairs, ids


def assert_reviews_applied(release, pairs, ids):
    rows = index_rows(release)
    assert [rows[ids[index]]["review"] for index in (0, 2, 4, 40)] == ["good", "wrong", None, "good"]
    assert rows[ids[2]]["ru"] == "Исправленный текст."
    assert ids[1] not in rows
    metadata = read_metadata(release)
    counts = [
        metadata["reviews"][key] for key in ("good", "wrong", "corrected", "rejected", "gone", "changed")
    ]
    assert counts == [2, 2, 1, 1, 0, 0]
    audit = metadata["source_audits"]["memory"]
    assert (audit["judged"], audit["precision"]["value"], audit["outdated"]) == (4, 0.5, False)
    assert metadata["excluded"]["files"] == ["flores.txt"]
    stored_text = read_stored_text(release)
    assert pairs[0][1] in stored_text and pairs[3][1] not in stored_text and "Private" not in stored_text


def test_rebuild_inherits_reviews_and_test_sets(run_filter, reviewed, tmp_path):
    release, pairs, ids = reviewed
    assert_reviews_applied(release, pairs, ids)
    assert read_metadata(release)["reviews"]["audits"][0]["judged"] == 4
    assert index_rows(release)[ids[2]]["labse"] == 1
    files = read_files(release)
    assert read_files(run_filter(tmp_path / "memory.tsv", out="reviewed")) == files
    assert_reviews_applied(
        run_filter(tmp_path / "memory.tsv", out="reviewed", save_rejected=True), pairs, ids
    )
    assert len(index_rows(run_filter(tmp_path / "memory.tsv", out="reviewed", replace=True))) == 40


def test_merge_applies_its_inputs_reviews_and_test_sets_to_new_copies(run_filter, reviewed, wiki, tmp_path):
    release, pairs, ids = reviewed
    copies = write_memory(tmp_path, [*pairs[:4], *create_pairs(3, 1)], "copies")
    merged = run_filter(copies, release, wiki, save_rejected=True)
    assert_reviews_applied(merged, pairs, ids)
    assert Counter(row["source"] for row in read_training_rows(merged))["copies"] == 3
    assert read_metadata(merged)["reviews"]["audits"] == []
    assert_reviews_applied(run_filter(merged, out="twice"), pairs, ids)


def test_review_page_of_a_merge_gives_an_audit_by_source(run_filter, wiki, tmp_path, capsys):
    file = write_memory(tmp_path, create_pairs(100, 0))
    merged = run_filter(wiki, file)
    page = builder.review(merged, out=tmp_path / "page.html", sample=40)
    rows = index_rows(merged)
    verdicts = [(pair_id, "wrong" if rows[pair_id]["source"] == "memory" else "good") for pair_id in page.ids]
    reviews = write_reviews(tmp_path / "reviews.csv", verdicts, f"random//{len(rows)}/ab/0")
    arguments = [
        tmp_path / "recipe.toml",
        wiki,
        file,
        "--out",
        merged,
        "--work",
        tmp_path / "work",
        "--reviews",
        reviews,
    ]
    assert main(["filter", *map(str, arguments), "--workers", "1"]) == 0
    audits = read_metadata(merged)["source_audits"]
    precisions = {source: audit["precision"]["value"] for source, audit in audits.items()}
    assert precisions == {"bashkir-russian-wikipedia-parallel": 1, "memory": 0}
    assert sum(audit["judged"] for audit in audits.values()) == 40
    assert "Precision of memory: 0.0%" in capsys.readouterr().out


def test_wrong_template_is_removed_from_merged_and_new_pairs(run_filter, wiki, tmp_path):
    workbook = builder.review(wiki, templates=True, out=tmp_path / "templates.xlsx")
    reviews = write_reviews(tmp_path / "reviews.csv", [(workbook.ids[0], "wrong")])
    member = tuple(template.format(name="Асликуль", number=8) for template in STUB_TEMPLATES)
    merged = run_filter(wiki, write_memory(tmp_path, [member, *create_pairs(3, 0)]), reviews=reviews)
    assert read_metadata(merged)["reviews"]["templates"]["removed"] == 13
    assert not [row for row in read_training_rows(merged) if row["ru"].startswith("Глубина озера")]


@pytest.mark.parametrize(
    ("format_version", "kind"), [*product([1, 2, 3], ["mined", "bitext"]), (3, "aligned")]
)
def test_stored_release_merges_with_what_it_has(run_filter, tmp_path, encoded_texts, format_version, kind):
    shutil.unpack_archive(ROOT / f"tests/fixtures/format-{format_version}.zip", tmp_path / "stored")
    stored = tmp_path / "stored" / kind
    options = {"recipe": "en-az"} if read_metadata(stored)["languages"][0]["code"] == "en" else {}
    merged = pa.concat_tables(read_release_pairs(run_filter(stored, **options))).to_pylist()
    expected = pa.concat_tables(read_release_pairs(stored)).to_pylist()
    assert expected and all(row in merged for row in expected)
    assert not any(encoded_texts.values())


def test_export_of_training_config_has_its_splits_and_columns(run_filter, wiki, tmp_path):
    for index, release in enumerate([wiki, run_filter(wiki, write_memory(tmp_path, create_pairs(50, 0)))]):
        out = tmp_path / f"export-{index}"
        builder.export(release, format="jsonl", config="training", split=True, min="labse=0.7", out=out)
        exported = {
            row["id"]: (split, list(row))
            for split, stem in (("train", "train"), ("validation", "dev"), ("test", "test"))
            for row in map(json.loads, (out / f"{stem}.jsonl").read_text(encoding="utf-8").splitlines())
        }
        rows = [row for row in read_training_rows(release) if (row["labse"] or 0) >= 0.7]
        assert exported == {row["id"]: (row["split"], list(row)[:-1]) for row in rows}
        result = builder.export(release, format="tmx", config="training", out=out)
        assert list(result.files.values()) == [len(read_training_rows(release))]
