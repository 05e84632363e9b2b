"""Convert the workbook or PDF on stdin to JSON Lines on stdout, within a memory limit.

Calamine holds each sheet as a dense matrix, and aborts its process if an allocation fails. One stray cell can
cost gigabytes, and so can one compressed stream in PDFium. So `converters.py` runs this file as a script. It
imports nothing from `builder`.

Usage: converter_process.py workbook|pdf MAX_MEMORY_BYTES
A workbook gives a form feed and [name, is hidden] for each sheet, then [row number, cells] for each of its
non-empty rows. A PDF gives, for each page, a list of the fields of `pdf_text.PdfLine`.
"""

import ctypes
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

SHEET_MARKER = b"\f"
# The output ends once it passes `input_file.MAX_DOCUMENT_LENGTH`, for which the caller refuses the file.
_MAX_PDF_LENGTH = 50_000_000
# PDFium replaces a hyphen and the line break after it with U+0002 or U+FFFE.
_PDF_LINE = re.compile("[^\r\n\x02\ufffe]+[\x02\ufffe]?")
_SCRIPT_CANDIDATE = re.compile(r"(?<=\S)[-−+0-9]")
_SUPERSCRIPTS = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_SUBSCRIPTS = str.maketrans("0123456789+-−", "₀₁₂₃₄₅₆₇₈₉₊₋₋")
# A raised or lowered character is at least this far from the baseline, as a fraction of the font size.
_MIN_SCRIPT_OFFSET = 0.07
_MAX_SCRIPT_SIZE_RATIO = 0.9


def _convert_workbook(content: bytes) -> Iterator[bytes]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
        for sheet in workbook.sheets_metadata:
            name = sheet.name
            yield SHEET_MARKER + _encode_line([name, sheet.visible != SheetVisibleEnum.Visible])
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for row_number, row in enumerate(rows, 1):
                if row.count("") < len(row):
                    yield _encode_line([row_number, row])


def _convert_pdf(content: bytes) -> Iterator[bytes]:
    import pypdfium2

    length = 0
    for page in pypdfium2.PdfDocument(content):
        lines = list(_read_pdf_lines(page.get_textpage()))
        page.close()
        yield _encode_line(lines)
        length += sum(len(text) for text, *_ in lines)
        if length > _MAX_PDF_LENGTH:
            return


def _read_pdf_lines(text_page: Any) -> Iterator[tuple[str, float, float, float, float]]:
    from pypdfium2 import raw

    def locate_character(index: int) -> tuple[float, float, float]:
        """Return the left edge, the baseline and the font size, in points."""
        left = ctypes.c_double()
        baseline = ctypes.c_double()
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetCharOrigin(text_page, index, left, baseline)
        raw.FPDFText_GetMatrix(text_page, index, matrix)
        return left.value, baseline.value, raw.FPDFText_GetFontSize(text_page, index) * abs(matrix.d or 1)

    character_count = text_page.count_chars()
    text = text_page.get_text_range()
    if len(text) != character_count:
        code_points = (raw.FPDFText_GetUnicode(text_page, index) for index in range(character_count))
        text = "".join(
            chr(code) if code < 0xD800 or 0xDFFF < code < 0x110000 else " " for code in code_points
        )
    for line in _PDF_LINE.finditer(text):
        letter = re.search(r"[^\W\d]", line[0]) or re.search(r"\S", line[0])
        if not letter:
            continue
        left, _, _ = locate_character(line.end() - len(line[0].lstrip()))
        right, _, _ = locate_character(line.start() + len(line[0].rstrip()) - 1)
        _, baseline, font_size = locate_character(line.start() + letter.start())
        characters = list(line[0].replace("\x02", "-").replace("\ufffe", "-"))
        for candidate in _SCRIPT_CANDIDATE.finditer(line[0]):
            _, own_baseline, own_size = locate_character(line.start() + candidate.start())
            is_offset = abs(own_baseline - baseline) > _MIN_SCRIPT_OFFSET * font_size
            if is_offset and own_size < _MAX_SCRIPT_SIZE_RATIO * font_size:
                table = _SUPERSCRIPTS if own_baseline > baseline else _SUBSCRIPTS
                characters[candidate.start()] = candidate[0].translate(table)
        yield "".join(characters), left, right, baseline, font_size


def _encode_line(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, default=str).encode() + b"\n"


def _limit_memory(max_bytes: int) -> None:
    """Only Linux enforces the limit. Elsewhere, the process ends when an allocation fails."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # This fails if a lower limit is already in force.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))


def main() -> int:
    convert = {"workbook": _convert_workbook, "pdf": _convert_pdf}[sys.argv[1]]
    _limit_memory(int(sys.argv[2]))
    try:
        sys.stdout.buffer.writelines(convert(sys.stdin.buffer.read()))
    except Exception as error:
        sys.stderr.buffer.write((str(error) or type(error).__name__).encode())
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
