"""Each stage of a build and of its update, on `wikibench full`, with static embeddings for LaBSE's layers."""

import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import StageUsage, Timing, measure_stages
from testbed import SHARED
from testbed.wikibench import generate_wikis, get_build_arguments, run_python

_STAGE_MESSAGE = re.compile(r"Stage \d+ of \d+: (\w+)")


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    article_count = 60_000 if large else 2_000
    wikis = generate_wikis("full", scratch / "wikis", "--articles", article_count)
    _, _, *build_arguments = get_build_arguments(wikis, scratch)
    arguments = "-m", "benchmarks.static_labse", *build_arguments, "--workers", 1
    first_build = measure_stages(_STAGE_MESSAGE, *arguments)
    job = f"Rehearsal, {article_count:,} articles"
    for name, usage in first_build.items():
        yield Timing(f"{job}: {name}", usage.cpu_seconds, note=_format_usage(usage))

    run_python(SHARED / "wikibench", "later", wikis)
    update = measure_stages(_STAGE_MESSAGE, *arguments, "--update", scratch / "release")
    for name, usage in update.items():
        first_seconds = first_build[name].cpu_seconds
        note = _format_usage(usage)
        yield Timing(f"{job}, `--update`: {name}", usage.cpu_seconds, "the first build", first_seconds, note)


def _format_usage(usage: StageUsage) -> str:
    return f"CPU time; peak memory {usage.peak_bytes / 1e9:.2f} GB"
