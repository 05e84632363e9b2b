"""Time and peak-memory measurement, and the result type of every speed benchmark."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_MEMORY_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Timing:
    """The builder's time and a baseline's for the same job in one run: wall time, unless `note` differs."""

    job: str
    seconds: float
    baseline: str = ""
    baseline_seconds: float | None = None
    note: str = ""


def measure_wall_time(job: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the minimum wall time, in seconds, of `repeats` runs of `job`."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        job()
        durations.append(time.perf_counter() - start)
    return min(durations)


def measure_time_and_memory(*arguments: object) -> tuple[float, float]:
    """Run Python with `arguments`. Return its wall time in seconds, and its process tree's peak RSS in GB."""
    start = time.perf_counter()
    peak_bytes = max(resident_bytes for _, resident_bytes, _ in _sample_process_tree(arguments))
    return time.perf_counter() - start, peak_bytes / 1e9


@dataclass
class StageUsage:
    cpu_seconds: float = 0
    peak_bytes: int = 0


def measure_stages(stage_message: re.Pattern[str], *arguments: object) -> dict[str, StageUsage]:
    """Run Python with `arguments`. Return its process tree's usage in each stage, and then in "All".

    A stage starts when stderr matches `stage_message`, whose first group is the stage's name.
    """
    stages = {"Starting": StageUsage()}
    total = StageUsage()
    for cpu_seconds, resident_bytes, new_output in _sample_process_tree(arguments):
        increment = max(cpu_seconds - total.cpu_seconds, 0)
        for usage in (next(reversed(stages.values())), total):
            usage.cpu_seconds += increment
            usage.peak_bytes = max(usage.peak_bytes, resident_bytes)
        for name in stage_message.findall(new_output):
            # A stage may end before the next sample, and its time is a divisor.
            stages[name] = StageUsage(cpu_seconds=1e-3, peak_bytes=resident_bytes)
    return stages | {"All": total}


def _sample_process_tree(arguments: tuple[object, ...]) -> Iterator[tuple[float, int, str]]:
    """Run Python, and yield its tree's CPU seconds, its RSS in bytes, and stderr since the last sample."""
    with tempfile.TemporaryDirectory() as directory:
        stderr_path = Path(directory, "stderr")
        with stderr_path.open("wb") as writer, stderr_path.open("rb") as reader:
            command = [sys.executable, *map(str, arguments)]
            process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=writer)
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    process_tree = [process, *process.children(recursive=True)]
                    # User and system time, of each process and of its finished children.
                    cpu_seconds = sum(sum(member.cpu_times()[:4]) for member in process_tree)
                    resident_bytes = sum(member.memory_info().rss for member in process_tree)
                    yield cpu_seconds, resident_bytes, reader.read().decode(errors="replace")
                time.sleep(_MEMORY_POLL_SECONDS)
        if process.returncode:
            stderr = stderr_path.read_text(encoding="utf-8", errors="replace")
            raise RuntimeError(f"Python with {arguments} exited with status {process.returncode}:\n{stderr}")
