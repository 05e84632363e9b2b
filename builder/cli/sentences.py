"""Print the prose of one dump as JSON Lines: title, index, section, text."""

import argparse
import sys
from pathlib import Path
from typing import Any

import builder
from builder.cli.options import add_workers_option

NAME = "sentences"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dump", type=Path, metavar="DUMP", help="a MediaWiki dump: .xml, .xml.bz2 or .xml.gz")
    parser.add_argument(
        "--lang", required=True, help="a language code, such as ba or kk, or the path of a profile"
    )
    add_workers_option(parser)


def run_command(**options: Any) -> None:
    import msgspec

    for sentence in builder.sentences(**options):
        sys.stdout.buffer.write(msgspec.json.encode(sentence) + b"\n")
