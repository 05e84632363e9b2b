"""`diff` on synthetic releases of two sizes. The times are CPU times, and include start-up."""

import resource
from collections.abc import Iterator
from pathlib import Path
from random import Random

import pyarrow as pa

from benchmarks.timing import Timing, measure_time_and_memory
from builder.release.write.bitext import write_bitext_release
from testbed.releases import create_bitext_corpus, create_sentence


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    for pair_count in (50_000, 500_000) if large else (5_000, 50_000):
        old = scratch / f"old-{pair_count}"
        new = scratch / f"new-{pair_count}"
        _write_releases(old, new, pair_count)
        start = _get_child_cpu_seconds()
        options = ["--out", scratch / f"{pair_count}.csv", "--workers", 1]
        _, peak_gigabytes = measure_time_and_memory("-m", "builder", "diff", old, new, *options)
        seconds = _get_child_cpu_seconds() - start
        yield Timing(f"diff, {pair_count:,} pairs", seconds, note=f"CPU time; {peak_gigabytes:.2f} GB")


def _write_releases(old: Path, new: Path, pair_count: int) -> None:
    """In `new`, 5% of the pairs are removed, 5% are added, and 5% have a typo on both sides."""
    rng = Random(0)
    changed_count = pair_count // 20
    rows = [
        {
            "source_text": create_sentence(rng, 0),
            "target_text": create_sentence(rng, 1),
            "source": "NLLB",
            "document": str(index // 10),
            "split": "train",
        }
        for index in range(pair_count + changed_count)
    ]
    _write_release(old, rows[:pair_count])
    rows = rows[changed_count:]
    for row in rows[::20]:
        row["source_text"] = f"А{row['source_text']}"
        row["target_text"] = f"А{row['target_text']}"
    _write_release(new, rows)


def _write_release(directory: Path, rows: list[dict[str, str]]) -> None:
    corpus = create_bitext_corpus(directory.parent / "shards", shards=[pa.Table.from_pylist(rows)])
    write_bitext_release(directory, corpus)


def _get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
