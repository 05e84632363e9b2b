"""A streaming reader of the records of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterator

from builder.readers.input_file import InputFile
from builder.support.errors import BuilderError

# The limit on one item of a top-level array, or on any other top-level value, in characters.
MAX_RECORD_LENGTH = 10_000_000

_REFILL_LENGTH = 1_000_000
_WHITESPACE = re.compile(r"[ \t\r\n\ufeff]*")
_DECODER = json.JSONDecoder()


def read_json_records(file: InputFile) -> Iterator[tuple[int, object]]:
    """Yield the values of a JSON Lines file, or the items of a top-level array, numbered from 1."""
    if file.suffix != ".json" and next(file.read_lines(), "").strip() != "[":
        return _read_json_lines(file)
    return enumerate(_JsonStream(file).read_records(), 1)


def _read_json_lines(file: InputFile) -> Iterator[tuple[int, object]]:
    for line_number, line in enumerate(file.read_lines(), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise BuilderError(
                f"{file}, line {line_number:,}, is not valid JSON ({error}). Correct it."
            ) from error
        yield line_number, record


class _JsonStream:
    """Decodes values from a sliding window of at least MAX_RECORD_LENGTH characters."""

    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._chunks = file.read_text_chunks()
        self._window = ""
        self._offset = 0
        self._discarded_line_count = 0
        self._is_exhausted = False

    def read_records(self) -> Iterator[object]:
        """Yield the items of the file's only array, or else each of its top-level values."""
        if self._peek() == "[" and not self._has_second_value():
            yield from self._read_array_items()
            if self._peek():
                raise self._make_syntax_error("Extra data", self._offset)
        while self._peek():
            yield self._read_value()

    def _has_second_value(self) -> bool:
        try:
            _, end = _DECODER.raw_decode(self._window[self._offset : self._offset + _REFILL_LENGTH])
        except (ValueError, RecursionError):
            return False
        return self._skip_whitespace(self._offset + end) < len(self._window)

    def _read_array_items(self) -> Iterator[object]:
        self._offset += 1
        is_first = True
        while (character := self._peek()) != "]":
            if not is_first:
                if character != ",":
                    raise self._make_syntax_error("Expecting ',' or ']'", self._offset)
                self._offset += 1
            is_first = False
            yield self._read_value()
        self._offset += 1

    def _read_value(self) -> object:
        self._peek()
        try:
            value, self._offset = _DECODER.raw_decode(self._window, self._offset)
        except json.JSONDecodeError as error:
            is_cut_by_window = error.pos - self._offset >= MAX_RECORD_LENGTH or "Unterminated" in error.msg
            if is_cut_by_window and not self._is_exhausted:
                raise BuilderError(
                    f"{self._file} exceeds the limit of {MAX_RECORD_LENGTH:,} characters for a record. "
                    "Save it as JSON Lines, with one pair on each line."
                ) from error
            raise self._make_syntax_error(error.msg, error.pos) from error
        except (ValueError, RecursionError) as error:
            raise self._make_syntax_error(str(error), self._offset) from error
        return value

    def _peek(self) -> str:
        """Skip whitespace and return the next character, or "" at the end of the file."""
        while True:
            self._offset = self._skip_whitespace(self._offset)
            if self._is_exhausted or len(self._window) - self._offset > MAX_RECORD_LENGTH:
                return self._window[self._offset : self._offset + 1]
            self._refill_window()

    def _skip_whitespace(self, offset: int) -> int:
        match = _WHITESPACE.match(self._window, offset)
        return match.end() if match else offset

    def _refill_window(self) -> None:
        self._discarded_line_count += self._window.count("\n", 0, self._offset)
        parts = [self._window[self._offset :]]
        length = len(parts[0])
        for chunk in self._chunks:
            parts.append(chunk)
            length += len(chunk)
            if length > MAX_RECORD_LENGTH + _REFILL_LENGTH:
                break
        else:
            self._is_exhausted = True
        self._window = "".join(parts)
        self._offset = 0

    def _make_syntax_error(self, message: str, offset: int) -> BuilderError:
        line_number = self._discarded_line_count + self._window.count("\n", 0, offset) + 1
        return BuilderError(f"{self._file}, line {line_number:,}, is not valid JSON ({message}). Correct it.")
