"""Helpers that write a release, export it and read the result."""

import json

from builder import export
from builder.release.write.mined import write_mined_release
from testbed.releases import (
    create_mined_corpus,
)

SPLITS = ("train", "dev", "test")


def write_release(directory, pairs):
    write_mined_release(directory, create_mined_corpus(pairs))
    return directory


def read_lines(path):
    return path.read_bytes().decode().splitlines()


def export_rows(release, out, **options):
    """Export as JSON Lines. Return the rows, or with `split` each split's rows (None if it has no file)."""
    export(release, out=out, **{"format": "jsonl"} | options)
    names = SPLITS if options.get("split") else ["corpus"]
    paths = [out / f"{name}.jsonl" for name in names]
    split_rows = [list(map(json.loads, read_lines(path))) if path.exists() else None for path in paths]
    return split_rows if options.get("split") else split_rows[0]


def get_column(pairs, name):
    return [row[name] for row in pairs]
