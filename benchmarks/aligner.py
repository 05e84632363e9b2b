"""Time the aligner without its encoder, on one core, against that of version 0.1.0."""

import io
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.build import keep_only_encodings
from benchmarks.timing import Timing
from builder.sentence_alignment.mining import mine_pairs
from builder.sentence_alignment.training import train_alignment_model
from testbed.wikibench import generate_wikis, get_build_arguments

_REPOSITORY_ROOT = Path(__file__).parents[1]
# Version 0.1.0, and its mining function as it is named in that commit.
_BASELINE_COMMIT = "26c5960"
_BASELINE_FUNCTION = "builder.mining.mine:mine"
# Usage: "MODULE:FUNCTION…" ARGUMENT…. Runs a builder command, and prints the duration of each call of those
# functions. They are wrapped before the CLI is imported, so that its imports get the wrappers.
_TIMING_SCRIPT = """
import importlib, sys, time

def wrap_with_timer(function):
    def call(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        print("seconds", time.perf_counter() - start)
        return result
    return call

for qualified_name in sys.argv[1].split():
    module_name, function_name = qualified_name.split(":")
    module = importlib.import_module(module_name)
    setattr(module, function_name, wrap_with_timer(getattr(module, function_name)))
sys.exit(importlib.import_module("builder.cli").main(sys.argv[2:]))
"""


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    article_count = 240 if large else 20
    wikis = generate_wikis("scale", scratch / "wikis", "--articles", article_count, "--unlinked", 0)
    baseline_root = scratch / "old"
    archive = subprocess.check_output(["git", "archive", _BASELINE_COMMIT, "builder"], cwd=_REPOSITORY_ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(baseline_root, filter="data")
    [baseline_seconds] = _time_functions(baseline_root, [_BASELINE_FUNCTION], wikis, baseline_root)
    functions = [
        f"{function.__module__}:{function.__name__}" for function in (train_alignment_model, mine_pairs)
    ]
    training_seconds, mining_seconds = _time_functions(_REPOSITORY_ROOT, functions, wikis, scratch / "new")
    label = f"aligning {article_count} articles, every encoding cached, one core"
    yield Timing(label, mining_seconds, "0.1.0", baseline_seconds)
    total_seconds = training_seconds + mining_seconds
    yield Timing("the same with training on all of them", total_seconds, "0.1.0", baseline_seconds)


def _time_functions(source_root: Path, functions: Sequence[str], wikis: Path, scratch: Path) -> list[float]:
    """Return the seconds of each call in a second build, which reuses only the first build's encodings."""
    arguments = [
        str(argument) for argument in get_build_arguments(wikis, scratch)[2:] if argument != "--replace"
    ]
    command = [sys.executable, "-c", _TIMING_SCRIPT, " ".join(functions), *arguments]
    environment = os.environ | {"PYTHONPATH": str(source_root)}
    subprocess.run(command, cwd=source_root, env=environment, capture_output=True, check=True)
    keep_only_encodings(scratch / "work")
    result = subprocess.run(
        [*command, "--workers", "1"], cwd=source_root, env=environment, capture_output=True, check=True
    )
    return [float(line.split()[1]) for line in result.stdout.splitlines() if line.startswith(b"seconds")]
