"""The command line `SCRATCH [PART]…` of the benchmark modules that have named parts."""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path


def parse_part_arguments(
    module_name: str, known_parts: Collection[str], default_parts: Collection[str]
) -> tuple[Path, list[str]]:
    """Return the scratch directory, which is created, and the part names. Exit with the usage if invalid."""
    part_names = sys.argv[2:] or list(default_parts)
    if len(sys.argv) < 2 or not set(part_names).issubset(known_parts):
        sys.exit(f"usage: python -m {module_name} SCRATCH [{'|'.join(known_parts)}]…")
    scratch = Path(sys.argv[1])
    scratch.mkdir(parents=True, exist_ok=True)
    return scratch, part_names


def run_evaluations(
    module_name: str,
    evaluations: Mapping[str, Callable[[Path], Iterable[str]]],
    default_parts: Collection[str],
) -> None:
    """Print the docstring and the lines of each evaluation that the command line names."""
    scratch, part_names = parse_part_arguments(module_name, evaluations, default_parts)
    for name in part_names:
        print(f"{name}: {evaluations[name].__doc__}")
        for line in evaluations[name](scratch):
            print(f"  {line}", flush=True)
