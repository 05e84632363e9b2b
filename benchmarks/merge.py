"""Splitting and merging in `filter`, with stub encoders and synthetic pairs that are all kept.

Each job runs in one process, and its time is CPU time, which other load on the machine affects little.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random
from unittest.mock import patch

from benchmarks.bitext import StubEncoder
from benchmarks.timing import Timing
from builder.pipelines.filter import filter_bitext
from testbed.releases import create_sentence

_RECIPE = 'name = "synthetic"\nsource = "ba"\ntarget = "ru"\nrules = []\nlabse = { threshold = -1 }\n'
_NEW_PAIR_COUNT = 1_000


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    (scratch / "recipe.toml").write_text(_RECIPE, encoding="utf-8")
    new_file = _write_pairs(scratch / "new.tsv", _NEW_PAIR_COUNT)
    for pair_count in (50_000, 500_000) if large else (50_000,):
        file = _write_pairs(scratch / f"pairs-{pair_count}.tsv", pair_count)
        release = scratch / f"release-{pair_count}"
        yield _measure_filter(f"filter and split {pair_count:,} pairs", release, file)
        job = f"merge a release of {pair_count:,} pairs with {_NEW_PAIR_COUNT:,} new ones"
        yield _measure_filter(job, scratch / f"merged-{pair_count}", release, new_file)


def _write_pairs(path: Path, pair_count: int) -> Path:
    rng = Random(path.name)
    with path.open("w", encoding="utf-8") as file:
        file.write("ba\tru\n")
        file.writelines(f"{create_sentence(rng, 0)}\t{create_sentence(rng, 1)}\n" for _ in range(pair_count))
    return path


def _measure_filter(job: str, output_directory: Path, *inputs: Path) -> Timing:
    process = subprocess.Popen([sys.executable, "-m", "benchmarks.merge", output_directory, *inputs])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"The job {job!r} exited with status {process.returncode}.")
    # Linux gives ru_maxrss in kilobytes.
    note = f"CPU time; peak memory {usage.ru_maxrss / 1e6:.2f} GB"
    return Timing(job, usage.ru_utime + usage.ru_stime, note=note)


def main(output_directory: Path, *inputs: Path) -> None:
    scratch = output_directory.parent
    with patch("builder.filtering.cascade.load_labse", StubEncoder):
        filter_bitext(
            scratch / "recipe.toml",
            inputs,
            out=output_directory,
            work=scratch / "work",
            workers=1,
            quiet=True,
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
