"""Collect the visible text of a formatted document as lines, and the cells of its tables."""

import re
from enum import Enum, auto

from builder.readers.input_file import InputFile, check_document_size
from builder.text.sentinels import BREAK

_SCRIPT_CHARACTERS = "0123456789+-−–"
_SUPERSCRIPTS = str.maketrans(_SCRIPT_CHARACTERS, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
_SUBSCRIPTS = str.maketrans(_SCRIPT_CHARACTERS, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋")
# Raised text such as "[1]" or "*" is a footnote mark wherever it stands.
_RAISED_FOOTNOTE_MARK = re.compile(r"\s*(?:\[[^\[\]]{1,12}\]|\(?\d{1,3}\)|[*†‡]+)")


class TextStyle(Enum):
    PLAIN = auto()
    SUPERSCRIPT = auto()
    SUBSCRIPT = auto()
    HIDDEN = auto()


class TextCollector:
    """Enforces the size limits of a document as its text arrives.

    A line that starts with BREAK opens or follows a heading, list item or table cell. It never continues the
    sentence of the previous line.
    """

    def __init__(self, file: InputFile) -> None:
        self.lines: list[str] = []
        # Indexed by table, row and column. A nested table is part of its cell's text.
        self.tables: list[list[list[str]]] = []
        self._file = file
        self._line_parts: list[str] = []
        self._length = 0
        self._starts_block = False
        self._table_depth = 0
        self._cell_start = 0

    def add_text(self, text: str, style: TextStyle = TextStyle.PLAIN) -> None:
        """Raised and lowered digits become Unicode superscripts and subscripts, so 10⁶ is not read as 106."""
        if style is TextStyle.HIDDEN:
            return
        if style is TextStyle.SUPERSCRIPT:
            text = _RAISED_FOOTNOTE_MARK.sub("", text).translate(_SUPERSCRIPTS)
        elif style is TextStyle.SUBSCRIPT:
            text = text.translate(_SUBSCRIPTS)
        self._length += len(text)
        check_document_size(self._file, self._length)
        self._line_parts.append(text)

    def end_line(self) -> None:
        line = "".join(self._line_parts).replace("\n", " ")
        self._line_parts.clear()
        if self._starts_block and line.strip():
            line = BREAK + line.lstrip()
            self._starts_block = False
        self.lines.append(line)
        check_document_size(self._file, self._length, len(self.lines))

    def end_nonblank_line(self) -> None:
        if any(map(str.strip, self._line_parts)):
            self.end_line()
        self._line_parts.clear()

    def separate_blocks(self) -> None:
        self.end_nonblank_line()
        self._starts_block = True

    def start_table(self) -> None:
        self._table_depth += 1
        if self._table_depth == 1:
            self.tables.append([[]])

    def end_table(self) -> None:
        self._table_depth -= 1

    def start_cell(self) -> None:
        self.separate_blocks()
        if self._table_depth == 1:
            self._cell_start = len(self.lines)

    def end_cell(self) -> None:
        self.separate_blocks()
        if self._table_depth == 1:
            self.tables[-1][-1].append("\n".join(self.lines[self._cell_start :]).replace(BREAK, ""))

    def add_empty_cells(self, count: int) -> None:
        if self._table_depth == 1:
            self.tables[-1][-1].extend([""] * count)

    def end_row(self) -> None:
        if self._table_depth == 1:
            self.tables[-1].append([])
