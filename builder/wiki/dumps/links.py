"""Interlanguage links, parsed from the SQL dump of a wiki's `langlinks` table."""

import re
import unicodedata
from pathlib import Path

from builder.support.compression import make_corrupt_file_error
from builder.support.errors import BuilderError
from builder.wiki.dumps.chunks import LANGLINKS_AND_INDEX_LIMIT, read_chunks

# A title has at most 255 bytes, so this overlap between chunks holds any row.
_OVERLAP_BYTES = 2048
# (ll_from, 'll_lang', 'll_title'), to be formatted with the language.
_ROW_PATTERN = rb"\((\d{1,18}), ?'%b', ?'((?:[^'\\]|\\.|'')*+)'\)"
_DATABASE_COMMENT = re.compile(rb"^-- Host: .*Database: (\w+)", re.MULTILINE)
_COMPLETION_COMMENT = re.compile(rb"-- Dump completed on (\d{4})-(\d\d)-(\d\d)")
_SQL_ESCAPE = re.compile(rb"\\(.)|'(')", re.DOTALL)


def read_links(path: Path, wiki: str, language: str) -> dict[int, str]:
    """Return the linked title in `language`, including any #section, by the page id in `wiki`."""
    row_pattern = re.compile(_ROW_PATTERN % re.escape(language.encode()))
    titles = {}
    buffer = b""
    for chunk in read_chunks(path, limit=LANGLINKS_AND_INDEX_LIMIT):
        if not buffer:
            _check_first_chunk(chunk, path, wiki)
        buffer = buffer[-_OVERLAP_BYTES:] + chunk
        for page_id, escaped_title in row_pattern.findall(buffer):
            title = normalize_title(_SQL_ESCAPE.sub(rb"\1\2", escaped_title).decode(errors="replace"))
            if title:
                titles[int(page_id)] = title
    last_line = buffer.rstrip().rpartition(b"\n")[2]
    if not (last_line.endswith(b";") or last_line.startswith(b"--")):
        raise make_corrupt_file_error(path, "its last SQL statement is incomplete")
    return titles


def normalize_title(title: str) -> str:
    """Return the canonical title. MediaWiki reads underscores as spaces and capitalises the first letter."""
    words = unicodedata.normalize("NFC", title).replace("_", " ").split()
    title = " ".join(words).lstrip(": ").rstrip("#")
    initial = title[:1].title()
    # A letter such as ß, whose title case has two letters, stays as it is.
    return initial + title[1:] if len(initial) == 1 else title


def read_completion_date(path: Path) -> str | None:
    """Return the date, as YYYYMMDD, on which the table was dumped."""
    buffer = b""
    for chunk in read_chunks(path, limit=LANGLINKS_AND_INDEX_LIMIT):
        buffer = buffer[-_OVERLAP_BYTES:] + chunk
    match = _COMPLETION_COMMENT.search(buffer[-_OVERLAP_BYTES:])
    return b"".join(match.groups()).decode() if match else None


def _check_first_chunk(chunk: bytes, path: Path, wiki: str) -> None:
    if b"langlinks" not in chunk:
        raise BuilderError(f"{path} is not a langlinks table in UTF-8. Download {wiki}'s langlinks.sql.gz.")
    match = _DATABASE_COMMENT.search(chunk)
    if match and match[1].decode() != wiki:
        raise create_wrong_wiki_error(path, match[1].decode(), wiki)


def create_wrong_wiki_error(path: Path, actual_wiki: str, expected_wiki: str) -> BuilderError:
    return BuilderError(
        f"{path} is a dump of {actual_wiki}, not of {expected_wiki}. Replace it with {expected_wiki}'s file."
    )
