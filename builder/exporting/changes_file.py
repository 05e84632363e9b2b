"""The file that `diff --out` writes."""

import csv
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from builder.release.diff.changes import Change
from builder.support.errors import BuilderError
from builder.support.filesystem import write_atomically

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_DELIMITERS, ".jsonl")
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
# In some locales, a spreadsheet also starts a cell after a semicolon.
_FORMULA_START = re.compile(r"""(^|;)(?=[\s"']*[-=+@])""")


def check_changes_path(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise BuilderError(f"--out must end in one of {', '.join(_SUFFIXES)}, got {path}.")
    # Even an earlier diff is refused, since the user may have annotated it.
    if os.path.lexists(path):
        raise BuilderError(f"{path} exists, and diff never overwrites. Delete it, or give another --out.")


def write_changes(path: Path, changes: Iterable[Change], codes: tuple[str, str]) -> None:
    columns = [
        *("change", "id", "reason", "detail", "source", "document", "split"),
        *(f"{code}_text" for code in codes),
        *("old_id", "old_split"),
        *(f"old_{code}_text" for code in codes),
    ]
    rows = map(_flatten_change, changes)
    delimiter = _DELIMITERS.get(path.suffix.lower())
    # Without a byte order mark, Excel reads the file in a legacy encoding.
    encoding = "utf-8-sig" if delimiter else "utf-8"
    with write_atomically(path) as temporary_path:
        with temporary_path.open("w", encoding=encoding, newline="") as file:
            if delimiter:
                writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
                writer.writerow(columns)
                writer.writerows(map(_escape_cell, row) for row in rows)
            else:
                records = (dict(zip(columns, row, strict=True)) for row in rows)
                file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        # The file may have been created during the comparison.
        check_changes_path(path)


def replace_control_characters(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(" ", text)


def _flatten_change(change: Change) -> list[str | None]:
    return [
        *(
            change.change,
            change.id,
            change.reason,
            change.detail,
            change.source,
            change.document,
            change.split,
        ),
        *(change.texts or (None, None)),
        *(change.old_id, change.old_split),
        *(change.old_texts or (None, None)),
    ]


def _escape_cell(text: str | None) -> str:
    """Return `text` on one line, with an apostrophe wherever a spreadsheet would start a formula."""
    return _FORMULA_START.sub(r"\1'", replace_control_characters(text)) if text else ""
