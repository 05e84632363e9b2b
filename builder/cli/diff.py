"""List the pairs that were added, removed, edited or moved between splits from one release to another."""

import argparse
from pathlib import Path
from typing import Any

import builder
from builder.cli.options import add_workers_option

NAME = "diff"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", type=Path, help="the earlier release directory")
    parser.add_argument("new", metavar="NEW", type=Path, help="the later release directory")
    parser.add_argument(
        "--out", metavar="FILE", type=Path, help="write every change to a new .csv, .tsv or .jsonl file"
    )
    add_workers_option(parser)


def run_command(**options: Any) -> None:
    print(builder.diff(**options))
