"""Input files that are read without regard to language: test sets, tables with a header, and plain text."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import langcodes

from builder.readers.columns import is_generic_header
from builder.readers.delimited import Cells
from builder.readers.input_file import InputFile, list_files, require_file
from builder.readers.side_order import LETTER
from builder.readers.tables import STRUCTURED_TABLE_READERS, TABLE_SUFFIXES, pad_rows, read_tables
from builder.readers.tmx import read_translation_units
from builder.support.errors import BuilderError
from builder.support.progress import log_message

# Limits on one test set or reviews file, since callers hold these in memory. FLORES has 2,009 rows.
MAX_ROWS = 2_000_000
MAX_TOTAL_LENGTH = 200_000_000

_XML_SUFFIXES = {".tmx", ".xml", ".xlf", ".xliff", ".sdlxliff"}
_SGML_SUFFIXES = {".sgm", ".sgml"}
_PLAIN_TEXT_SUFFIX = re.compile(
    r"|\.(?:te?xt|dev|devtest|test|train|valid|src|tr?gt?|ref|source|target|(?:de)?tok|raw)?\d*"
)
# Matches a stripped line of XML, HTML, JSON or binary data.
_STRUCTURED_LINE = re.compile(r'<[?!]|<\w[^<>]*>.*</|<\w[^<>]*>$|\[?\s*\{\s*["\\]|[\[{]$|.*\0')
# An SGML segment may omit its end tag.
_SGML_SEGMENT = re.compile(r"<seg\b[^<>]*>((?:[^<]++|<(?!/?seg\b))*+)", re.IGNORECASE)
_LINE_NUMBER = re.compile(r"\s*\d+[.):]?\s+")
_DELIMITER = re.compile(r"[\t,;|]")


def read_text(path: Path) -> str:
    """Return the whole text of a file, with LF line endings."""
    return require_file(path).read_text()


def read_rows(path: Path) -> Iterator[dict[str, str]]:
    """Yield each row of a table, keyed by lowercase column name. Titles above the header are skipped."""
    file = require_file(path)
    _check_line_count(file)
    _check_size(file, (cells for table in read_tables(file) for _, cells in table.rows))
    yield from parse_rows(file)


def parse_rows(file: InputFile) -> Iterator[dict[str, str]]:
    """Like `read_rows`, but without its size limits, which take a pass over the whole file."""
    for table in read_tables(file):
        if table.is_hidden:
            log_message(f"Skipped a sheet: {table.label} is hidden. Unhide it to have it read.")
            continue
        multicell_rows = (cells for _, cells in table.rows if sum(bool(cell.strip()) for cell in cells) > 1)
        header = table.header or next(multicell_rows, None)
        if header is None:
            raise BuilderError(f"{table.label} has no header. Name its columns in its first line.")
        for cells in pad_rows(table, len(header)):
            yield {name.strip().lower(): cell.strip() for name, cell in zip(header, cells, strict=False)}


def read_sentences(paths: Sequence[Path]) -> Iterator[str]:
    """Yield every text of the test sets at `paths`. An ambiguous line gives each of its interpretations.

    A path that holds no sentence is an error.
    """
    for path in paths:
        files = list_files(path)
        for file in files:
            _check_line_count(file)
            _check_size(file, chain.from_iterable(_read_row_groups(file)))
        empty_files = [file for file in files if not _has_sentence(file)]
        if len(empty_files) == len(files):
            names = "".join(f" ({file} has none)" for file in empty_files[:1] if file.path != path)
            raise BuilderError(
                f"{path} holds no sentences{names}: it is empty, or has only a header, numbers or "
                "punctuation. Check that it is the right test set."
            )
        for file in empty_files:
            log_message(f"Warning: {file} holds no sentences.")
        for file in files:
            yield from filter(None, map(str.strip, _read_texts(file)))


def _check_size(file: InputFile, rows: Iterable[Cells]) -> None:
    """Scan `rows` ahead of the caller, whose processing is much slower."""
    total_length = 0
    for row_count, cells in enumerate(rows, 1):
        total_length += len(cells) + sum(map(len, cells))
        if row_count > MAX_ROWS or total_length > MAX_TOTAL_LENGTH:
            raise _make_size_error(file)


def _check_line_count(file: InputFile) -> None:
    """Refuse a line-based file with too many rows without parsing it."""
    if file.suffix in STRUCTURED_TABLE_READERS.keys() | _XML_SUFFIXES:
        return
    if sum(chunk.count(b"\n") for chunk in file.read_text_bytes()) > MAX_ROWS:
        raise _make_size_error(file)


def _make_size_error(file: InputFile) -> BuilderError:
    return BuilderError(
        f"{file} exceeds the limit of {MAX_ROWS:,} rows or {MAX_TOTAL_LENGTH:,} characters for a test set or "
        "reviews file. Split it, or check that it is the right file."
    )


def _has_sentence(file: InputFile) -> bool:
    """Return whether any row has a letter, other than a header."""
    for rows in _read_row_groups(file):
        rows_with_letters = (cells for cells in rows if any(map(LETTER.search, cells)))
        first_rows = list(islice(rows_with_letters, 2))
        if len(first_rows) > 1:
            return True
        if first_rows and not is_generic_header(_DELIMITER.split("\t".join(first_rows[0]))):
            return True
    return False


def _read_row_groups(file: InputFile) -> list[Iterator[Cells]]:
    """Return the rows of each sheet. In other formats, a row is a line, segment or translation unit."""
    if file.suffix in TABLE_SUFFIXES:
        return [(cells for _, cells in table.rows) for table in read_tables(file)]
    if file.suffix in _XML_SUFFIXES:
        return [([segment.text for segment in unit] for unit in read_translation_units(file))]
    if file.suffix in _SGML_SUFFIXES:
        return [([html.unescape(match[1])] for match in _SGML_SEGMENT.finditer(file.read_text()))]
    if not _is_plain_text(file):
        raise BuilderError(
            f"The format of {file} is not known, or does not match its suffix. Pass plain text as .txt, or "
            f"one of {', '.join(sorted(TABLE_SUFFIXES | _XML_SUFFIXES | _SGML_SUFFIXES))}."
        )
    return [([line] for line in filter(str.strip, file.read_lines()))]


def _read_texts(file: InputFile) -> Iterator[str]:
    if file.suffix in TABLE_SUFFIXES | _XML_SUFFIXES | _SGML_SUFFIXES:
        return (cell for rows in _read_row_groups(file) for cells in rows for cell in cells)
    return _read_plain_texts(file)


def _is_plain_text(file: InputFile) -> bool:
    if not _is_plain_text_suffix(file.suffix):
        return False
    first_line = next(filter(str.strip, file.read_lines()), "")
    return not _STRUCTURED_LINE.match(first_line.strip())


def _is_plain_text_suffix(suffix: str) -> bool:
    """Accept .txt, .devtest, .ba or .bak_Cyrl, but not .doc: most three letters are some language's code."""
    if _PLAIN_TEXT_SUFFIX.fullmatch(suffix):
        return True
    tag = suffix.removeprefix(".")
    if not langcodes.tag_is_valid(tag):
        return False
    language = langcodes.Language.get(tag).prefer_macrolanguage()
    return len(language.language or "") == 2 or bool(language.script)


def _read_plain_texts(file: InputFile) -> Iterator[str]:
    """Yield each line whole, split at each common delimiter, and without a leading line number."""
    for line in filter(None, map(str.strip, file.read_lines())):
        interpretations = {line, *line.splitlines(), *line.split("\t"), *line.split("|||"), *line.split(";")}
        if line_number := _LINE_NUMBER.match(line):
            interpretations.add(line[line_number.end() :])
        yield from sorted(interpretations)
    # The file may be a table with commas or quotes, or prose that only resembles one.
    with suppress(BuilderError):
        yield from (cell for _, cells in read_tables(file)[0].rows if len(cells) > 1 for cell in cells)
