"""Validate a release and push it to the Hugging Face Hub."""

import argparse
from pathlib import Path
from typing import Any

import builder

NAME = "publish"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "repository", metavar="OWNER/NAME", help="the dataset repository, which is created if needed"
    )
    parser.add_argument(
        "--release", type=Path, default=Path("release"), metavar="DIR", help="default: release"
    )
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="validate, and list the files to upload; needs no token or network",
    )
    parser.add_argument(
        "--private", action="store_true", help="create the repository as private, and refuse a public one"
    )
    parser.add_argument("--tag", help="default: the dump's date and a digest of the release")
    parser.add_argument("--allow-sample", action="store_true", help="publish the model-written sample")
    parser.add_argument(
        "--replace",
        action="store_true",
        help="allow overwriting another corpus, or files that `publish` did not upload",
    )


def run_command(**options: Any) -> None:
    result = builder.publish(**options)
    if options["dry_run"]:
        for name, size in result.files.items():
            print(f"{size:>14,}  {name}")
    else:
        print(f'load_dataset("{result.repository}", revision="{result.tag}")')
