"""Writing, checking, reviewing and exporting a synthetic release. Command timings include start-up."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import Timing, measure_wall_time
from builder.release.write.mined import write_mined_release
from builder.support.workers import WorkerPool
from testbed.releases import create_mined_corpus, create_random_pairs
from testbed.wikibench import run_python

EXPORT_FORMATS = ("moses", "tsv", "tmx", "jsonl", "translation", "chat", "glossary")


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    pair_count = 500_000 if large else 20_000
    # A rule drops a tenth of the prose, so this leaves about `pair_count` cleaned pairs.
    pairs = create_random_pairs(
        article_count=pair_count // 10, pairs_per_article=10, stub_count=pair_count // 10
    )
    corpus = create_mined_corpus(pairs)
    test_set = scratch / "test-set.txt"
    test_set.write_text("\n".join(pair["source"] for pair in pairs[:2000]), encoding="utf-8")
    del pairs
    release = scratch / "release"

    def write_release() -> None:
        with WorkerPool() as workers:
            write_mined_release(release, corpus, workers)

    yield Timing(f"write a release, with its report, {pair_count:,} pairs", measure_wall_time(write_release))
    for job, arguments in _list_commands(release, test_set, scratch).items():
        elapsed = measure_wall_time(partial(run_python, "-m", "builder", *arguments))
        yield Timing(f"{job}, {pair_count:,} pairs", elapsed)


def _list_commands(release: Path, test_set: Path, scratch: Path) -> dict[str, list[object]]:
    """Return the command-line arguments of each job."""
    commands: dict[str, list[object]] = {
        "publish --dry-run": ["publish", "owner/name", "--release", release, "--dry-run"],
        "review": ["review", release, "--out", scratch / "random.html"],
        "review --doubtful": ["review", release, "--doubtful", "--out", scratch / "doubtful.html"],
    }
    export = ["export", release, "--out", scratch / "export"]
    for file_format in EXPORT_FORMATS:
        commands[f"export {file_format}"] = [*export, "--format", file_format]
    commands["export moses --split"] = [*export, "--format", "moses", "--split"]
    selection = ["--config", "filtered", "--min", "faithfulness=0.7", "--exclude", test_set]
    grouping = ["--split", "--max-per-template", 100]
    commands["export tmx with every option"] = [*export, "--format", "tmx", *selection, *grouping]
    return commands
