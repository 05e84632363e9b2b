"""Align your own documents with their translations, and clean the pairs into a release directory."""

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

NAME = "align"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        type=Path,
        help="a document in the source language (.txt, .docx, .pdf and others), or a directory or zip",
    )
    parser.add_argument(
        "target",
        metavar="TARGET",
        type=Path,
        help="the same in the target language. Files are paired by name, then by content",
    )
    parser.add_argument(
        "--languages",
        metavar="X-Y",
        help="two language codes, or profiles as in crh.toml,ru (default: ba-ru)",
    )
    parser.add_argument("--lines", action="store_true", help="treat each line as one sentence")
    parser.add_argument(
        "--pair-by", choices=("name", "content"), help="pair the files of directories only this way"
    )
    parser.add_argument(
        "--links", metavar="FILE", type=Path, help="also write every link, before cleaning, as [0, 1]:[0]"
    )
    parser.add_argument("--licence", "--license", metavar="TEXT", help="the licence of the documents")
    parser.add_argument("--credit", metavar="TEXT", help="the authors and translators of the documents")
    parser.add_argument(
        "--min-faithfulness", metavar="X", type=float, help="minimum faithfulness, in [0, 1] (default: 0.3)"
    )
    parser.add_argument(
        "--save-rejected", action="store_true", help="also write the dropped pairs, each with its reason"
    )
    add_curation_options(parser)
    add_directory_options(parser)
    add_replace_option(parser)
    add_workers_option(parser)


def run_command(**options: Any) -> None:
    print(builder.align(**options))
