"""Rows of CSV, TSV and other delimited text files, with the delimiter and the quoting inferred."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from builder.readers.decoding import MAX_LINE_LENGTH
from builder.readers.input_file import InputFile
from builder.support.errors import BuilderError

Cells = Sequence[str]
# A row's line number, from 1, and its cells.
NumberedRow = tuple[int, Cells]

_SAMPLE_LINE_COUNT = 30
_SAMPLE_LINE_LENGTH = 2000
_QUOTED_CELL = r'"(?:[^"]++|"")*+"'
_TSV_CELL = rf'(?:{_QUOTED_CELL}|[^"\t]*+)'
_VALID_QUOTED_TSV_RECORD = re.compile(rf"{_TSV_CELL}(?:\t{_TSV_CELL})*+")
_RECORD_WITHOUT_UNQUOTED_WORDS = re.compile(rf'(?:{_QUOTED_CELL}|[^\w"]|\d)*+')
# Excel's optional first line, such as "sep=;".
_SEPARATOR_DECLARATION = re.compile(r"sep=(.)\r?")


def detect_separator(file: InputFile) -> str:
    nonblank_lines = filter(str.strip, file.read_lines())
    lines = [line[:_SAMPLE_LINE_LENGTH] for line in islice(nonblank_lines, _SAMPLE_LINE_COUNT)]
    if lines and (declaration := _SEPARATOR_DECLARATION.fullmatch(lines[0])):
        return declaration[1]
    for separator in ("|||", "\t"):
        if 2 * sum(separator in line for line in lines) > len(lines):
            return separator
    # The commas of prose would mislead the sniffer, and so would titles and notes around the table.
    stripped_lines = [re.sub(_QUOTED_CELL + "|, ", "", line).strip() for line in lines]
    delimited_lines = [line for line in stripped_lines if re.search("[\t;,]", line)]
    if 2 * len(delimited_lines) >= len(stripped_lines):
        sniffer = csv.Sniffer()
        # Semicolon-separated files use decimal commas.
        sniffer.preferred = ["\t", ";", ","]
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(delimited_lines), "\t;,").delimiter
    default_separators = ",;" if file.suffix == ".csv" else "\t"
    return max(default_separators, key=lambda separator: sum(separator in line for line in stripped_lines))


def read_delimited_rows(file: InputFile, separator: str) -> Iterator[NumberedRow]:
    """Yield the rows that have text. Quotes are syntax in CSV, and in a TSV that a spreadsheet quoted."""
    if separator in (",", ";") or (separator == "\t" and _is_quoted_tsv(file)):
        yield from _read_quoted_rows(file, separator)
        return
    for line_number, line in enumerate(file.read_lines(), 1):
        cells = line.split(separator)
        if has_text(cells):
            yield line_number, cells


def has_text(cells: Cells) -> bool:
    """Return False for a blank row and for Excel's separator declaration."""
    return "".join(cells).strip() not in ("", "sep=")


def _read_quoted_rows(file: InputFile, separator: str) -> Iterator[NumberedRow]:
    csv.field_size_limit(MAX_LINE_LENGTH)
    lines = (line.replace("\r", " ").rstrip(" ") + "\n" for line in file.read_lines())
    reader = csv.reader(lines, delimiter=separator, strict=True)
    try:
        for cells in reader:
            if has_text(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise BuilderError(
            f"{file}, line {reader.line_num:,}, has a misplaced quote ({error}). "
            "Correct it, or save the table with tabs between its columns."
        ) from error


def _is_quoted_tsv(file: InputFile) -> bool:
    """Return whether the quotes of a TSV are syntax. In most files they are text.

    They are syntax if every record is validly quoted, and either some cell needs quoting or all text has it.
    """
    if not any(b'"' in chunk for chunk in file.read_text_bytes()):
        return False
    needs_quoting = False
    has_unquoted_words = False
    for record in _read_multiline_records(file):
        has_unquoted_words = has_unquoted_words or not _RECORD_WITHOUT_UNQUOTED_WORDS.fullmatch(record)
        if '"' in record:
            if not _VALID_QUOTED_TSV_RECORD.fullmatch(record):
                return False
            tab_count = re.sub(_QUOTED_CELL, "", record).count("\t")
            is_ragged_as_plain_text = any(line.count("\t") != tab_count for line in record.split("\n"))
            needs_quoting = needs_quoting or '""' in record or is_ragged_as_plain_text
    return needs_quoting or not has_unquoted_words


def _read_multiline_records(file: InputFile) -> Iterator[str]:
    """Yield the lines, joined while a quote is open and up to MAX_LINE_LENGTH."""
    lines = file.read_lines()
    for first_line in lines:
        record_lines = [first_line]
        quote_count = first_line.count('"')
        length = len(first_line)
        while quote_count % 2 and length < MAX_LINE_LENGTH:
            line = next(lines, None)
            if line is None:
                break
            record_lines.append(line)
            quote_count += line.count('"')
            length += len(line) + 1
        yield "\n".join(record_lines).rstrip(" \r\n")
