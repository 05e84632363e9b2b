"""The text layer of a PDF, laid out as hard-wrapped plain text with a form feed at the start of each page."""

import json
import re
from collections import Counter
from importlib.util import find_spec
from itertools import chain, pairwise
from statistics import median
from typing import NamedTuple

from builder.readers.converters import ConversionError, run_converter
from builder.readers.input_file import InputFile, check_document_size
from builder.support.errors import BuilderError
from builder.support.progress import log_message
from builder.text.sentinels import BREAK, FULL_LINE

# A page with fewer characters has at most a page number or a scanner's stamp.
_MIN_PAGE_LENGTH = 40
# Font sizes that differ by more than this fraction belong to different kinds of text.
_FONT_SIZE_TOLERANCE = 0.1
# A paragraph ends where the distance between baselines exceeds the median by this factor.
_MIN_PARAGRAPH_SPACING = 1.3
# A column's right margin is that of the nearby lines that start within an indent of each other.
_MARGIN_SEARCH_LINES = 15
_MAX_INDENT_EMS = 4
# In characters.
_MIN_FULL_LINE_LENGTH = 10
_TYPICAL_WORD_LENGTH = 10
_WORD_LENGTH_TOLERANCE = 4
_FOOTNOTE_START = re.compile(r"\s*[\d*†]")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


class PdfLine(NamedTuple):
    text: str
    # In points, from the lower left corner of the page.
    left: float
    # The origin of the last character.
    right: float
    baseline: float
    font_size: float


def read_pdf_lines(file: InputFile) -> list[str]:
    """Return the lines in the order in which they are drawn, without footnotes."""
    pages = [_merge_line_fragments(page) for page in _read_pages(file)]
    _check_text_layer(file, pages)
    length_by_font_size: Counter[float] = Counter()
    for line in chain.from_iterable(pages):
        length_by_font_size[round(line.font_size, 1)] += len(line.text)
    [(body_font_size, _)] = length_by_font_size.most_common(1)
    distances = [upper.baseline - lower.baseline for page in pages for upper, lower in pairwise(page)]
    max_distance = _MIN_PARAGRAPH_SPACING * median(distances or [0])
    lines = []
    for page in pages:
        lines.append("\f")
        body = _remove_footnotes(page, body_font_size)
        for index, (previous, line) in enumerate(pairwise(body[:1] + body)):
            text = line.text.strip().translate(_LIGATURES) + (FULL_LINE if _is_full(body, index) else "")
            if abs(line.font_size - previous.font_size) > _FONT_SIZE_TOLERANCE * body_font_size:
                is_heading = max(line.font_size, previous.font_size) > body_font_size + 1
                lines += ["", BREAK + text if is_heading and not text[:1].islower() else text]
            elif previous.baseline - line.baseline > max_distance:
                lines += ["", text]
            elif line.left - previous.left > line.font_size / 2 and line.baseline < previous.baseline:
                lines.append(f" {text}")
            else:
                lines.append(text)
    return lines


def _is_full(page: list[PdfLine], index: int) -> bool:
    """Return whether the next word would pass the right margin of the line's column."""
    line = page[index]
    neighbors = page[max(index - _MARGIN_SEARCH_LINES, 0) : index + _MARGIN_SEARCH_LINES]
    max_indent = _MAX_INDENT_EMS * line.font_size
    column = [other for other in neighbors if abs(other.left - line.left) <= max_indent]
    if len(column) < 2 or len(line.text) < _MIN_FULL_LINE_LENGTH:
        return False
    column_left = median(other.left for other in column)
    if (
        index + 1 < len(page)
        and 0.5 < (page[index + 1].left - column_left) / line.font_size <= _MAX_INDENT_EMS
    ):
        # The next line is indented.
        return False
    next_words = page[index + 1].text.split()[:1] if index + 1 < len(page) else []
    # The word may be tied to the one after it by a no-break space, and its letters may be wide.
    word_length = max(map(len, next_words), default=_TYPICAL_WORD_LENGTH) + _WORD_LENGTH_TOLERANCE
    character_width = (line.right - line.left) / len(line.text)
    return line.right + word_length * character_width >= max(other.right for other in column)


def _read_pages(file: InputFile) -> list[list[PdfLine]]:
    if find_spec("pypdfium2") is None:
        raise BuilderError(
            f"{file} needs the documents extra, and pypdfium2 is not installed. "
            'Run `pip install ".[documents]"` in the builder\'s checkout, or save the file as .txt.'
        )
    try:
        with file.open_seekable() as stream:
            output = run_converter("pdf", file, stream, "Save it as .txt, or split it into several files.")
    except ConversionError as error:
        raise BuilderError(
            f"{file} is not a readable PDF ({str(error).rstrip('.')}). Save it again, without a password."
        ) from error
    pages = []
    length = 0
    line_count = 0
    for page in output.splitlines():
        pages.append([PdfLine(*fields) for fields in json.loads(page)])
        length += sum(len(line.text) for line in pages[-1])
        line_count += len(pages[-1])
        check_document_size(file, length, line_count)
    return pages


def _check_text_layer(file: InputFile, pages: list[list[PdfLine]]) -> None:
    empty_count = sum(sum(len(line.text) for line in page) < _MIN_PAGE_LENGTH for page in pages)
    if empty_count == len(pages):
        raise BuilderError(
            f"{file} has no text layer: it is a scanned PDF, or blank. Run OCR on it, for example with "
            "ocrmypdf, and pass the result."
        )
    if empty_count:
        log_message(f"Warning: {empty_count:,} of the {len(pages):,} pages of {file} are blank or scanned.")


def _merge_line_fragments(page: list[PdfLine]) -> list[PdfLine]:
    """PDFium starts a new line after a superscript."""
    merged: list[PdfLine] = []
    for line in page:
        previous = merged[-1] if merged else None
        if previous and abs(line.baseline - previous.baseline) < max(line.font_size, previous.font_size) / 2:
            larger = max(previous, line, key=lambda fragment: fragment.font_size)
            is_word_gap = previous.text[-1].isalpha() and line.text[0].isalnum()
            text = previous.text + (" " if is_word_gap else "") + line.text
            merged[-1] = larger._replace(text=text, left=previous.left, right=line.right)
        else:
            merged.append(line)
    return merged


def _remove_footnotes(page: list[PdfLine], body_font_size: float) -> list[PdfLine]:
    """Remove the small lines below the body text, from the first that starts with a footnote mark."""
    max_font_size = (1 - _FONT_SIZE_TOLERANCE) * body_font_size
    body_baselines = [
        line.baseline
        for line in page
        if line.font_size > max_font_size and len(line.text) >= _MIN_PAGE_LENGTH
    ]
    body_bottom = min(body_baselines, default=0)
    kept = []
    is_footnote = False
    for previous, line in pairwise(page[:1] + page):
        is_below_body = line.font_size <= max_font_size and line.baseline < body_bottom
        continues_footnote = is_footnote and previous.baseline - line.baseline < 2 * line.font_size
        is_footnote = is_below_body and (continues_footnote or bool(_FOOTNOTE_START.match(line.text)))
        if not is_footnote:
            kept.append(line)
    return kept
