"""Mine sentence pairs from Wikipedia dumps into a release directory."""

import argparse
from pathlib import Path
from typing import Any

import builder
from builder.cli.options import (
    add_curation_options,
    add_directory_options,
    add_replace_option,
    add_workers_option,
)

NAME = "build"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipe",
        metavar="RECIPE",
        nargs="?",
        help="a pair such as kk-ru, sample, or a TOML file (default: the stored release's own, else ba-ru)",
    )
    parser.add_argument(
        "--dumps", metavar="DIR|URL", help="dump directory or server (default: dumps.wikimedia.org)"
    )
    parser.add_argument(
        "--date",
        metavar="YYYYMMDD",
        help="the dumps' date, or latest (default: 20260801 while the server has it, then the newest)",
    )
    parser.add_argument(
        "--contact",
        metavar="ADDRESS",
        help="e-mail address, URL or User:Name, which Wikimedia asks for; sent only to the dump server",
    )
    add_directory_options(parser)
    add_replace_option(parser)
    _add_scorer_options(parser)
    add_curation_options(parser)
    parser.add_argument(
        "--update",
        metavar="RELEASE",
        help="build from a newer dump with RELEASE's trained model, recomputing only what changed",
    )
    add_workers_option(parser)


def _add_scorer_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--laser",
        action=argparse.BooleanOptionalAction,
        help="score with LASER (default), or with the lexical scorer",
    )
    parser.add_argument(
        "--laser-dir",
        metavar="DIR",
        type=Path,
        help="a directory of Meta's LASER files (default: download them)",
    )
    parser.add_argument(
        "--encoder",
        metavar="MODEL",
        help="a sentence-transformers model, by name or path, to use instead of LASER",
    )
    parser.add_argument(
        "--no-fold",
        dest="fold",
        action="store_false",
        default=None,
        help="give LaBSE the raw text, with no letters folded",
    )


def run_command(**options: Any) -> None:
    print(builder.build(**options))
