"""Parallel builds of a wiki large enough for several tasks per pass. Its articles share their sentences."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from random import Random

import psutil
import pytest

from builder import build
from builder.sentence_alignment import mining
from testbed import ROOT
from testbed.releases import read_files
from tests.support.builds import build_articles, read_release_rows
from tests.support.stubs import generate_athlete_stubs

ARTICLE_COUNT = 1300
SCRIPT = """
import sys
import builder

print("started")
result = builder.build(sys.argv[1], out=sys.argv[2], work=sys.argv[3], workers=2, quiet=True)
print(result.rows["precleaned"])
"""


@pytest.fixture(scope="module")
def serial_release(tmp_path_factory, new_work):
    """The release built with one worker. Its recipe is in the parent directory."""
    stubs = [
        [text.removesuffix(".").split(". ") for text in texts]
        for _, _, *texts in generate_athlete_stubs(80)[0]
    ]
    random = Random(0)
    articles = []
    for number in range(ARTICLE_COUNT):
        sampled_stubs = random.sample(stubs, 4)
        texts = (
            " ".join(f"{stub[side][line]}." for line, stub in enumerate(sampled_stubs)) for side in (0, 1)
        )
        articles.append((f"Уйынсы {number}", f"Игрок {number}", *texts))
    return build_articles(tmp_path_factory.mktemp("many"), articles, new_work())


def start_script(serial_release, directory, work):
    (directory / "script.py").write_text(SCRIPT)
    command = [
        sys.executable,
        directory / "script.py",
        serial_release.parent / "mine.toml",
        directory / "release",
        work,
    ]
    return psutil.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture(autouse=True)
def checkout_python_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def test_parallel_build_without_main_guard_matches_serial_build(serial_release, tmp_path, new_work):
    output = start_script(serial_release, tmp_path, new_work()).communicate()
    assert output == (f"started\n{len(read_release_rows(serial_release, 'precleaned'))}\n", "")
    assert read_files(tmp_path / "release") == read_files(serial_release)


def has_cached_alignments(work):
    for path in work.glob("aligned.stage/*/cache.sqlite"):
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as database:
            return database.execute("SELECT count(*) FROM results").fetchone()[0]
    return False


def test_a_killed_build_leaves_no_worker_and_resumes(serial_release, tmp_path, new_work, monkeypatch):
    work = new_work()
    with start_script(serial_release, tmp_path, work) as script:
        while not has_cached_alignments(work):
            assert script.poll() is None, script.stderr.read()
            time.sleep(0.02)
        assert len(script.children()) >= 2
        script.kill()
        # The workers keep these pipes open until they exit.
        script.communicate(timeout=120)
    assert not (tmp_path / "release").exists()
    aligned_pairs = []
    align_document_pairs = mining.align_document_pairs

    def record_and_align(pairs, *args):
        aligned_pairs.extend(pairs)
        return align_document_pairs(pairs, *args)

    monkeypatch.setattr(mining, "align_document_pairs", record_and_align)
    build(serial_release.parent / "mine.toml", out=tmp_path / "release", work=work, workers=1)
    assert len(aligned_pairs) < 0.8 * ARTICLE_COUNT
    assert read_files(tmp_path / "release") == read_files(serial_release)
