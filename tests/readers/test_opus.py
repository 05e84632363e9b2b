"""Faults in OPUS corpora, served from a loopback server, and errors while pooling."""

import zipfile

import duckdb
import pyarrow as pa
import pytest

import builder
from builder.filtering import pool
from builder.support.errors import BuilderError
from testbed.documents import build_zip
from tests.readers.helpers import write_files
from tests.support.file_server import FileServer
from tests.support.filtering import install_stub_models, read_bitext_metadata, read_bitext_pairs, write_recipe

ARCHIVE = "server/OPUS-A/v1/moses/az-en.txt.zip"
# The stub encoder gives each of these pairs a cosine of 1.
PAIRS = [(f"Book number {index}", f"Kitab nömrə {index}") for index in range(8)]


def build_archive(english_replacements=None, azerbaijani_replacements=None):
    """Return a Moses zip of PAIRS, with the lines at the given indices replaced."""
    english = {index: pair[0].encode() for index, pair in enumerate(PAIRS)} | (english_replacements or {})
    azerbaijani = {index: pair[1].encode() for index, pair in enumerate(PAIRS)}
    azerbaijani |= azerbaijani_replacements or {}
    members = {"A.az-en.en": b"\n".join(english.values()), "A.az-en.az": b"\n".join(azerbaijani.values())}
    return build_zip(members, zipfile.ZIP_STORED)


@pytest.fixture
def filter_opus(tmp_path, monkeypatch):
    install_stub_models(monkeypatch)
    recipe = write_recipe(tmp_path, 'rules = ["identical_sides"]\nopus = [{name = "A", version = "v1"}]')
    options = {"out": tmp_path / "out", "work": tmp_path / "work", "workers": 1, "save_rejected": True}
    with FileServer(tmp_path / "server") as server:
        yield lambda: builder.filter_bitext(recipe, opus=server.url, **options)


def test_unreadable_lines_are_dropped_and_counted(filter_opus, tmp_path):
    english = {0: b"\xff\xfeBook", 2: b"x" * 3_000_000, 3: b"Book \xc3", 7: b"x" * 1_000_000}
    write_files(tmp_path, {ARCHIVE: build_archive(english, {3: b"\x80", 5: b"Kitab \xed\xa0\x80"})})
    # The second run reads the counts from the cached pool.
    for _ in range(2):
        result = filter_opus()
        assert read_bitext_pairs(tmp_path / "out") == [PAIRS[1], PAIRS[4], PAIRS[6]]
        assert {rule: count for rule, count in result.dropped.items() if count} == {
            "encoding": 3,
            "too_long": 2,
        }
        assert read_bitext_metadata(tmp_path / "out")["sources"][0]["counts"]["read"] == 8
        assert "| encoding | 3 |" in (tmp_path / "out/README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "is_kept"),
    [
        (None, False),
        (b"<html>", False),
        (build_archive().replace(b"number 3", b"number 9"), False),
        (build_archive({8: b"One more"}), True),
        (build_zip({"README": "No bitext."}), True),
    ],
    ids=["missing", "not a zip", "wrong CRC", "unequal line counts", "no corpus"],
)
def test_unusable_archive_error_names_corpus_and_remedy(filter_opus, tmp_path, content, is_kept):
    write_files(tmp_path, {ARCHIVE: content} if content else {})
    with pytest.raises(BuilderError, match=r"OPUS corpus A: .* --skip-corpus A\.$"):
        filter_opus()
    assert (tmp_path / "work/opus/A-v1.az-en.zip").exists() == is_kept


def test_duckdb_memory_exhaustion_is_not_reported_as_full_disk(tmp_path, monkeypatch):
    pool.write_table(pa.table({"text": ["a"]}), tmp_path / "0.parquet")
    monkeypatch.setattr(pool, "_MEMORY_LIMIT", "20MB")
    query = "SELECT list(range) FROM range(100_000_000)"
    with (
        pytest.raises(BuilderError, match="ran out of memory") as error,
        pool.open_parquet_view(tmp_path) as view,
    ):
        view.sql(query).to_arrow_reader(10).read_all()
    assert "disk" not in str(error.value)


def test_duckdb_spill_exhaustion_is_reported_as_full_disk(tmp_path, monkeypatch):
    pool.write_table(pa.table({"text": ["a"]}), tmp_path / "0.parquet")
    monkeypatch.setattr(pool, "_MEMORY_LIMIT", "20MB")
    with (
        pytest.raises(BuilderError, match="out of disk space") as error,
        pool.open_parquet_view(tmp_path) as view,
    ):
        view.execute("SET max_temp_directory_size = '1MB'")
        view.execute("CREATE TABLE t AS SELECT hash(range) FROM range(20_000_000)")
    assert isinstance(error.value.__cause__, duckdb.OutOfMemoryException)
