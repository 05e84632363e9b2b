"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import Any


def add_directory_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("release"),
        help="the release directory (default: release)",
    )
    parser.add_argument(
        "--work",
        metavar="DIR",
        type=Path,
        help="directory for downloads and cached results (default: in the cache)",
    )


def add_replace_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--replace",
        action="store_true",
        help="overwrite the release in --out even if data is lost, and inherit nothing from it",
    )


def add_curation_options(parser: argparse.ArgumentParser) -> None:
    file_option_settings: dict[str, Any] = {"metavar": "FILE", "nargs": "+", "action": "extend"}
    parser.add_argument(
        "--exclude",
        **file_option_settings,
        help="test sets whose sentences are excluded from every file of the release",
    )
    parser.add_argument(
        "--reviews", **file_option_settings, help="review files with speakers' verdicts and corrections"
    )
    parser.add_argument(
        "--test-size",
        metavar="N",
        type=int,
        help="pairs to aim for in each of validation and test (default: the stored release's, else 4%%)",
    )


def add_workers_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workers", metavar="N", type=parse_positive_int, help="number of CPU cores to use (default: all)"
    )


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be an integer of at least 1, got {text!r}")
    return int(text)
