"""Dump file names, and the layouts: the sets of files that together hold all pages of a wiki.

The content name of a file is the part after its date, without the compression suffix: "langlinks.sql" for
"bawiki-20260801-langlinks.sql.gz".
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_PAGE_RANGE = r"(-p\d+p\d+)?"
# The pattern of the content names of each layout, fastest to read first.
_LAYOUT_PATTERNS = [
    rf"pages-articles-multistream\d+\.xml{_PAGE_RANGE}",
    r"pages-articles-multistream\.xml",
    # The content export. A part that holds a single page is named by its revision range.
    r"p\d+(p\d+|r\d+r\d+)\.xml",
    rf"pages-articles\d+\.xml{_PAGE_RANGE}",
    r"pages-articles\.xml",
    rf"pages-meta-current\d+\.xml{_PAGE_RANGE}",
    r"pages-meta-current\.xml",
]
DATE_PATTERN = r"[0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2}|latest"
_FILE_NAME = re.compile(rf"(?P<wiki>\w+)-(?P<date>{DATE_PATTERN})-(?P<content_name>.+?)(\.bz2|\.gz)?")


class DumpPart(NamedTuple):
    """An XML file of pages, with its multistream index if it has one."""

    xml_path: Path
    index_path: Path | None = None


@dataclass(frozen=True)
class Dumps:
    """The local dump files of a source wiki and a target wiki."""

    # YYYYMMDD.
    date: str
    source: list[DumpPart]
    target: list[DumpPart]
    # The source wiki's langlinks table.
    langlinks_path: Path
    # By file name, such as "sha1:0beec7b5".
    checksums: dict[str, str]


class DumpFileName(NamedTuple):
    wiki: str
    # YYYYMMDD or "latest".
    date: str
    content_name: str


def get_database_name(language_code: str) -> str:
    """Return the database name of a language's Wikipedia, such as "bawiki"."""
    return f"{language_code.replace('-', '_')}wiki"


def parse_file_name(file_name: str) -> DumpFileName | None:
    match = _FILE_NAME.fullmatch(file_name)
    if not match:
        return None
    return DumpFileName(match["wiki"], match["date"].replace("-", ""), match["content_name"])


def group_by_layout(content_names: Collection[str]) -> Iterator[list[str]]:
    """For each layout that occurs in `content_names`, yield the names of its XML parts in page order."""
    for pattern in _LAYOUT_PATTERNS:
        part_names = [name for name in content_names if re.fullmatch(pattern, name)]
        if part_names:
            yield sorted(part_names, key=_extract_numbers)


def _extract_numbers(content_name: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", content_name)]


def get_index_name(part_name: str) -> str | None:
    """Return the content name of the index of a multistream part, or None for another layout."""
    index_name, match_count = re.subn(r"multistream(\d*)\.xml", r"multistream-index\1.txt", part_name)
    return index_name if match_count else None


def find_missing_part_number(part_names: list[str]) -> int | None:
    """Return the first gap in the part numbers of a split dump."""
    numbers = {int(number) for name in part_names for number in re.findall(r"[a-z](\d+)\.xml-", name)}
    return next((number for number in range(1, len(numbers) + 1) if number not in numbers), None)
