"""`build` against the baseline pipeline, on one worker and on all, with a warm cache, and as an update."""

import shutil
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.timing import Timing, measure_time_and_memory, measure_wall_time
from builder.models.labse.labse_checkpoint import download_labse
from builder.support.workers import count_usable_cores
from testbed import SHARED
from testbed.translations import read_reference_pairs
from testbed.wikibench import build_release, generate_wikis, get_build_arguments, run_python

_ENCODE_SCRIPT = """
import sys, pyarrow.parquet as pq
from sentence_transformers import SentenceTransformer

model = SentenceTransformer(sys.argv[1])
pairs = pq.read_table(sys.argv[2])
for code in "ba", "ru":
    model.encode(pairs[code].unique().to_pylist())
"""


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    # Download and convert LaBSE first, so that no timing includes that one-off cost.
    run_python(
        "-m", "builder", "build", "sample", "--out", scratch / "sample", "--work", scratch / "sample-work"
    )
    yield from _time_against_baseline(scratch / "baseline", 120 if large else 20)
    yield from _time_parallel_build(scratch / "cores", 600 if large else 60)
    if large:
        yield from _time_large_build(scratch / "scale", 2600)


def _time_against_baseline(scratch: Path, article_count: int) -> Iterator[Timing]:
    wikis = generate_wikis("scale", scratch / "wikis", "--articles", article_count)
    first_seconds = _time_build(wikis, scratch)
    baseline_script = SHARED / "wikibench/stock.py"
    baseline_seconds = measure_wall_time(
        lambda: run_python(baseline_script, wikis, scratch / "baseline.parquet")
    )
    job = f"`build --no-laser`, {article_count} articles"
    yield Timing(job, first_seconds, "baseline pipeline", baseline_seconds)

    recipe = scratch / "stricter.toml"
    recipe.write_text('source = "ba"\ntarget = "ru"\n[filter]\npercentile = 10\n', encoding="utf-8")
    elapsed = measure_wall_time(lambda: build_release(wikis, scratch, recipe))
    yield Timing(f"{job}, new filter setting", elapsed, "the first build", first_seconds)

    reviews = _write_reviews(scratch)
    test_set = _write_test_set(scratch)
    elapsed = _time_build(wikis, scratch, "--reviews", reviews, "--exclude", test_set)
    yield Timing(f"{job}, `--reviews` and `--exclude`", elapsed, "the first build", first_seconds)

    elapsed = _time_build(wikis, scratch, "--encoder", download_labse())
    cleaned_file = scratch / "release/cleaned/data.parquet"
    baseline_seconds = measure_wall_time(
        lambda: run_python("-c", _ENCODE_SCRIPT, download_labse(), cleaned_file)
    )
    job = f"`build`, {article_count} articles, LaBSE as `--encoder`"
    yield Timing(job, elapsed, "sentence-transformers, only encoding", baseline_seconds)


def _write_reviews(scratch: Path) -> Path:
    """Write a reviews file that approves every fifth pair of the release in `scratch`."""
    pair_ids = pq.read_table(scratch / "release/checks.parquet")["id"].to_pylist()
    rows = [f"{pair_id},good\n" for pair_id in pair_ids[::5]]
    path = scratch / "reviews.csv"
    path.write_text("id,verdict\n" + "".join(rows), encoding="utf-8")
    return path


def _write_test_set(scratch: Path) -> Path:
    sentences = chain.from_iterable(read_reference_pairs("flores-dev", "ba", "ru"))
    path = scratch / "test.txt"
    path.write_text("\n".join(sentences), encoding="utf-8")
    return path


def _time_parallel_build(scratch: Path, article_count: int) -> Iterator[Timing]:
    wikis = generate_wikis("scale", scratch / "wikis", "--articles", article_count)
    serial_seconds = _time_build(wikis, scratch, "--workers", 1)
    shutil.rmtree(scratch / "work")
    parallel_seconds = _time_build(wikis, scratch)
    job = f"`build --no-laser`, {article_count} articles, {count_usable_cores()} workers"
    yield Timing(job, parallel_seconds, "one worker", serial_seconds)
    yield _time_with_cached_encodings(job, wikis, scratch)

    run_python(SHARED / "wikibench", "later", wikis)
    update_seconds = _time_build(wikis, scratch, "--update", scratch / "release")
    job = f"`build --update`, {article_count} articles, a month later"
    yield Timing(job, update_seconds, "the first build", parallel_seconds)


def _time_large_build(scratch: Path, article_count: int) -> Iterator[Timing]:
    wikis = generate_wikis("scale", scratch / "wikis", "--articles", article_count, "--unlinked", 10)
    elapsed, peak_gigabytes = measure_time_and_memory(*get_build_arguments(wikis, scratch))
    job = f"`build --no-laser`, {article_count:,} articles"
    yield Timing(job, elapsed, note=f"peak memory {peak_gigabytes:.1f} GB")
    yield _time_with_cached_encodings(job, wikis, scratch)


def _time_with_cached_encodings(job: str, wikis: Path, scratch: Path) -> Timing:
    keep_only_encodings(scratch / "work")
    serial_seconds = _time_build(wikis, scratch, "--workers", 1)
    keep_only_encodings(scratch / "work")
    parallel_seconds = _time_build(wikis, scratch)
    return Timing(f"{job}, encodings cached", parallel_seconds, "one worker", serial_seconds)


def keep_only_encodings(work: Path) -> None:
    """Delete every stage of the work directory except LaBSE's encodings."""
    for stage_directory in set(work.glob("*.stage")) - {work / "labse.stage"}:
        shutil.rmtree(stage_directory)


def _time_build(wikis: Path, scratch: Path, *options: object) -> float:
    return measure_wall_time(lambda: run_python(*get_build_arguments(wikis, scratch), *options))
