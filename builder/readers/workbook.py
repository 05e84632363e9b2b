"""The sheets of an Excel or OpenDocument workbook, parsed in a subprocess that has a memory limit."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple

from builder.readers.converter_process import SHEET_MARKER
from builder.readers.converters import ConversionError, run_converter
from builder.readers.input_file import InputFile
from builder.support.compression import check_compression_ratio
from builder.support.errors import BuilderError


class Sheet(NamedTuple):
    name: str
    is_hidden: bool
    # The non-empty rows, each with its row number.
    rows: Iterator[tuple[int, list[object]]]


def read_sheets(file: InputFile) -> list[Sheet]:
    memory_advice = "Delete any cells far below or to the right of the table, or save the table as .csv."
    try:
        with file.open_seekable() as stream:
            _check_declared_size(file, stream)
            output = run_converter("workbook", file, stream, memory_advice)
    except ConversionError as error:
        reason = str(error)
        if file.suffix == ".ods":
            # Calamine reports its own limit as an unrecognized format.
            reason += ", or a sheet spans more than the limit of 100,000,000 cells"
        raise BuilderError(f"{file} is not a valid workbook ({reason}). Save it again as .xlsx.") from error
    return list(map(_parse_sheet, output.split(SHEET_MARKER)[1:]))


def _check_declared_size(file: InputFile, stream: IO[bytes]) -> None:
    # An .xls file is not a zip archive, and Calamine reports a corrupt one.
    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError), zipfile.ZipFile(stream) as archive:
        content_bytes = sum(entry.file_size for entry in archive.infolist())
        check_compression_ratio(file, content_bytes, file.path.stat().st_size)


def _parse_sheet(json_lines: bytes) -> Sheet:
    values = map(json.loads, io.BytesIO(json_lines))
    name, is_hidden = next(values)
    return Sheet(name, is_hidden, ((row_number, cells) for row_number, cells in values))
