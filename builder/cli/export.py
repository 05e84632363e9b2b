"""Write a release's pairs as files for MT toolkits and trainers, or as a glossary."""

import argparse
from pathlib import Path
from typing import Any

import builder
from builder.cli.options import add_workers_option

NAME = "export"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "release", type=Path, metavar="RELEASE", help="a directory that `build`, `align` or `filter` wrote"
    )
    parser.add_argument(
        "--format", required=True, help="moses, tsv, tmx, jsonl, translation, chat or glossary"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--config", metavar="NAME", help="default: the release's default, such as cleaned")
    parser.add_argument(
        "--split",
        action="store_true",
        help="write train, dev and test, which are the splits of the training config",
    )
    parser.add_argument(
        "--max-per-template",
        type=int,
        metavar="N",
        help="keep at most N pairs of each template cluster (bot-generated text)",
    )
    parser.add_argument(
        "--min",
        action="append",
        default=[],
        metavar="SCORE=VALUE",
        help="minimum score of a pair, as in faithfulness=0.9; may be repeated",
    )
    parser.add_argument(
        "--exclude",
        type=Path,
        nargs="+",
        action="extend",
        metavar="FILE",
        help="remove pairs that share a sentence with these test sets",
    )
    parser.add_argument("--direction", help="for chat: such as ba-ru or ru-ba (default: both)")
    parser.add_argument(
        "--prompt", help="for chat: the user's turn, with {source_language}, {target_language} and {text}"
    )
    add_workers_option(parser)


def run_command(**options: Any) -> None:
    builder.export(**options)
