"""Write a page on which a speaker rates and corrects a release's pairs."""

import argparse
from pathlib import Path
from typing import Any

import builder
from builder.cli.options import parse_positive_int

NAME = "review"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("release", metavar="RELEASE", type=Path, help="a release directory")
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        required=True,
        help="a page such as review.html, or a workbook such as review.xlsx",
    )
    parser.add_argument(
        "--sample", metavar="N", type=parse_positive_int, default=200, help="number of items (default: 200)"
    )
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help="random seed of the sample (default: 0)"
    )
    sampling_group = parser.add_mutually_exclusive_group()
    sampling_group.add_argument(
        "--doubtful", action="store_true", help="the lowest-confidence pairs, instead of a random sample"
    )
    sampling_group.add_argument(
        "--rejected", action="store_true", help="the rejected pairs most likely to be correct"
    )
    sampling_group.add_argument(
        "--templates", action="store_true", help="the largest template clusters; a verdict covers all members"
    )


def run_command(**options: Any) -> None:
    builder.review(**options)
