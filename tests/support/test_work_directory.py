"""Stages, caches, atomic writes and settings files."""

import errno
import io
import os
import random
import subprocess
import sys
from functools import partial

import pytest

import builder
from builder.support import cache as cache_module
from builder.support.cache import Cache
from builder.support.errors import BuilderError
from builder.support.filesystem import compute_file_checksum, write_atomically
from builder.support.progress import log_message
from builder.support.work_directory import (
    WorkDirectory,
    compute_fingerprint,
    get_cached_checksum,
    open_work_directory,
)
from builder.support.workers import WorkerPool
from tests.support import ROOT
from tests.support.corruption import CORRUPTIONS

VALUES = {f"key {index}": random.Random(index).randbytes(index * 300) for index in range(100)}


@pytest.fixture
def cache(tmp_path):
    return WorkDirectory(tmp_path).open_stage("results").cache


def verify_and_extend(cache, shard_index):
    """Return whether every cached value is correct, and add one of 20 shards of VALUES."""
    cached_values = cache.get(VALUES)
    cache.put(dict(list(VALUES.items())[shard_index::20]))
    return cached_values.items() <= VALUES.items()


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_cache_returns_only_valid_values_and_can_be_refilled(cache, corruption):
    cache.put(VALUES)
    cache.path.write_bytes(CORRUPTIONS[corruption](cache.path.read_bytes()))
    assert cache.get(VALUES).items() < VALUES.items()
    cache.put(VALUES)
    assert cache.get(VALUES) == VALUES


def test_overwritten_cache_bytes_never_yield_wrong_values(cache):
    cache.put(dict(list(VALUES.items())[:20]))
    original = cache.path.read_bytes()
    generator = random.Random(0)
    header_offsets = range(0, 100, 4)
    schema_offsets = range(3900, 4096, 9)
    random_offsets = generator.sample(range(len(original)), 20)
    for offset in [*header_offsets, *schema_offsets, *random_offsets]:
        cache.path.write_bytes(original[:offset] + generator.randbytes(4) + original[offset + 4 :])
        assert verify_and_extend(cache, 1)


def test_workers_share_an_initially_corrupt_cache(cache):
    cache.path.write_bytes(b"<html>" * 999)
    with WorkerPool(3) as workers:
        for _ in range(2):
            assert list(workers.map(partial(verify_and_extend, cache), range(20))) == [True] * 20
    assert cache.get(VALUES) == VALUES


def test_oversized_cache_evicts_least_recently_used_entries(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(cache_module, "MAX_CACHE_BYTES", 250)
    for day, key in enumerate("abcd"):
        monkeypatch.setattr(cache_module, "_get_day_number", lambda day=day: day)
        with open_work_directory(tmp_path):
            cache.get("a")
            cache.put({key: bytes(100)})
    assert cache.get("abcd").keys() == {"a", "d"}
    with open_work_directory(tmp_path):
        cache.put({"e": bytes(999)})
    assert cache.get("abcde").keys() == {"a", "d", "e"}


def test_stage_retains_recent_keys_and_the_newest_large_key(tmp_path):
    work = WorkDirectory(tmp_path)
    work.open_stage("pairs", "first")
    (tmp_path / "pairs.stage/.DS_Store").touch()
    sizes = {"august": 1000, "september": 990, "a": 1, "b": 1, "c": 1, "d": 1}
    stages = {}
    for key, size in sizes.items():
        stages[key] = work.open_stage("pairs", key)
        stages[key].save("result", bytes(size))
    assert [key for key in sizes if stages[key].load("result", bytes)] == ["september", "b", "c", "d"]


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_checksum_cache_is_recomputed(tmp_path, monkeypatch, corruption):
    monkeypatch.setenv("BUILDER_CACHE", str(tmp_path))
    file = ROOT / "LICENSE"
    database_path = tmp_path / "checksums.sqlite"
    get_cached_checksum(file)
    database_path.write_bytes(CORRUPTIONS[corruption](database_path.read_bytes()))
    assert get_cached_checksum(file) == compute_file_checksum(file)


def test_atomic_write_deletes_partial_files_of_dead_processes_only(tmp_path):
    crashing_script = f"""
import os, pathlib
from builder.support.filesystem import write_atomically
with write_atomically(pathlib.Path({str(tmp_path)!r}, "corpus.tmx")) as partial:
    partial.touch()
    os._exit(9)
"""
    subprocess.run([sys.executable, "-c", crashing_script], cwd=ROOT)
    assert len(list(tmp_path.iterdir())) == 1
    with write_atomically(tmp_path / "a") as outer:
        outer.touch()
        with write_atomically(tmp_path / "b") as inner:
            inner.touch()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_disk_full_error_names_the_directory(tmp_path, cache, monkeypatch):
    for block in write_atomically(tmp_path / "file"), open_work_directory(tmp_path):
        with pytest.raises(BuilderError, match=f"{tmp_path.name} is full"), block:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    monkeypatch.setattr(cache_module, "_SETUP_SQL", cache_module._SETUP_SQL + "PRAGMA max_page_count = 4;")
    with pytest.raises(BuilderError, match=f"{cache.path.parent.name} is full"):
        Cache(cache.path).put(VALUES)


@pytest.mark.parametrize("path", [r"C:\Users\Aigul\dumps", r"D:\temp\new", r"wikis\dumps", r".\fresh"])
def test_double_quoted_windows_path_in_a_recipe_gets_a_hint(tmp_path, path):
    recipe = tmp_path / "mine.toml"
    recipe.write_text(f'source = "ba"\ntarget = "ru"\ndumps = "{path}"\n')
    with pytest.raises(BuilderError, match=r"backslash.*single quotes"):
        builder.build(recipe, out=tmp_path / "out", work=tmp_path / "work")


def test_fingerprint_distinguishes_non_utf8_paths():
    names = ["a\udcff", "a\udcfe", "a\\udcff", "a\ufffd", "a?"]
    assert len({compute_fingerprint({name: [name]}, b"bytes") for name in names}) == len(names)
    assert compute_fingerprint({"a\udcff": 1, "b": 2}) == compute_fingerprint({"b": 2, "a\udcff": 1})


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_non_utf8_path_can_be_checksummed_and_logged(tmp_path, monkeypatch):
    path = tmp_path / os.fsdecode(b"corpus\xff.txt")
    path.write_text("text")
    assert get_cached_checksum(path) == compute_file_checksum(path)
    stderr = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    monkeypatch.setattr(sys, "stderr", stderr)
    log_message(f"Reading {path.name}")
    assert stderr.buffer.getvalue() == b"Reading corpus\\udcff.txt\n"
