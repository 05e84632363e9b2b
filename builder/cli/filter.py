"""Clean and merge corpora that are already aligned, from OPUS or your own files, into a release directory."""

import argparse
import re
from pathlib import Path
from typing import Any

import builder
from builder.cli.options import (
    add_curation_options,
    add_directory_options,
    add_replace_option,
    add_workers_option,
    parse_positive_int,
)

NAME = "filter"
_PATHS_HELP = (
    "tables, Moses files, TMX, XLIFF, PO, releases, exports, directories or zips. "
    "Default: the recipe's OPUS corpora"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipe", metavar="RECIPE", help="a language pair such as ba-ru, en-az or kk-ru, or a TOML file"
    )
    # With nargs="*", argparse would reject paths that follow an option.
    paths_argument = parser.add_argument(
        "files", metavar="PATH", nargs="+", type=Path, default=[], help=_PATHS_HELP
    )
    paths_argument.required = False
    parser.usage = "%(prog)s RECIPE [PATH ...] [options]"
    add_directory_options(parser)
    add_replace_option(parser)
    add_curation_options(parser)
    parser.add_argument(
        "--reclean",
        action="store_true",
        help="classify the pairs of input releases again (default: they pass as they are)",
    )
    parser.add_argument(
        "--min",
        metavar="SCORE=VALUE",
        action="append",
        help="override the recipe's labse, cometkiwi or faithfulness threshold; may be repeated",
    )
    parser.add_argument(
        "--skip-corpus",
        metavar="NAME",
        nargs="+",
        action="extend",
        help="omit these OPUS corpora of the recipe",
    )
    parser.add_argument("--separator", metavar="MARK", help="column delimiter (default: tab, |||, ; or ,)")
    _add_terms_options(parser)
    parser.add_argument(
        "--no-comet", dest="comet", action="store_false", help="skip COMET-Kiwi and omit its column"
    )
    parser.add_argument("--comet-dir", metavar="DIR", type=Path, help="a local copy of COMET-Kiwi")
    parser.add_argument(
        "--ray", metavar="ADDRESS", help="score on the Ray cluster whose head is at HOST:PORT"
    )
    parser.add_argument("--opus", metavar="URL", help="a mirror of OPUS's file server")
    parser.add_argument(
        "--save-rejected", action="store_true", help="also write the dropped pairs, each with its reason"
    )
    add_workers_option(parser)
    parser.add_argument(
        "--shard-size",
        metavar="N",
        type=parse_positive_int,
        help="pairs scored per checkpoint (default: 10000, or 2000 with the pair classifier)",
    )


def _add_terms_options(parser: argparse.ArgumentParser) -> None:
    source_option_settings: dict[str, Any] = {
        "metavar": "[SOURCE=]TEXT",
        "action": "append",
        "type": _parse_source_value,
    }
    parser.add_argument(
        "--licence",
        "--license",
        help="the licence of your own files, or of one source",
        **source_option_settings,
    )
    parser.add_argument(
        "--credit", help="the authors of your own files, or of one source", **source_option_settings
    )


def _parse_source_value(text: str) -> tuple[str, str]:
    """Parse [SOURCE=]TEXT. A URL in TEXT may contain "=", but a source name contains no "/"."""
    match = re.fullmatch(r"([^=/]+)=(.*)", text)
    return (match[1], match[2]) if match else ("", text)


def run_command(**options: Any) -> None:
    for name in ("licence", "credit"):
        options[name] = dict(options.get(name, ()))
    print(builder.filter_bitext(**options))
