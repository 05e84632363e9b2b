"""Time each feature against its baseline: python -m benchmarks [NAME…] [--large]"""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.timing import Timing

BENCHMARK_NAMES = (
    "build",
    "rehearsal",
    "aligner",
    "align",
    "pairing",
    "readers",
    "bitext",
    "release",
    "diff",
    "merge",
    "labse",
    "laser",
    "gpu",
    "dumps",
    "wikitext",
    "margins",
    "indexes",
)


def format_table_row(timing: Timing) -> str:
    baseline = ""
    speedup = ""
    if timing.baseline_seconds:
        baseline = f"{timing.baseline}: {timing.baseline_seconds:.2f} s"
        speedup = f"{timing.baseline_seconds / timing.seconds:.1f}×"
    return f"| {timing.job} | {timing.seconds:.2f} s | {baseline} | {speedup} | {timing.note} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARK_NAMES)} (default: all)"
    )
    parser.add_argument("--large", action="store_true", help="use the large inputs")
    arguments = parser.parse_args()
    unknown_names = set(arguments.names) - set(BENCHMARK_NAMES)
    if unknown_names:
        parser.error(f"NAME must be one of {', '.join(BENCHMARK_NAMES)}, got {min(unknown_names)!r}.")
    print("| Job | Time | Baseline | Speed-up | Note |\n| --- | ---: | --- | ---: | --- |")
    for name in arguments.names or BENCHMARK_NAMES:
        benchmark = import_module(f"benchmarks.{name}")
        with tempfile.TemporaryDirectory() as scratch:
            for timing in benchmark.measure(Path(scratch), arguments.large):
                print(format_table_row(timing), flush=True)


if __name__ == "__main__":
    main()
