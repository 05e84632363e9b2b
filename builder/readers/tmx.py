"""A streaming reader of TMX translation memories. It also finds the segments of XLIFF and WMT XML files."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from builder.readers.decoding import MAX_LINE_LENGTH
from builder.readers.input_file import InputFile
from builder.readers.xml_stream import parse_xml
from builder.support.errors import BuilderError

# `source` and `target` are XLIFF elements.
_SEGMENT_ELEMENTS = {"seg", "source", "target"}
_PLACEHOLDER_ELEMENTS = {"ph", "x"}
# Inline codes hold the formatting of the original document, which is not part of the segment's text.
_INLINE_CODE_ELEMENTS = {"bpt", "ept", "it", "ut", *_PLACEHOLDER_ELEMENTS}
_MAX_INLINE_CODE_LENGTH = 200
_LINE_BREAK_CODE = re.compile(
    r"^(?:lb|pb|cb)\b|</?(?:br|p|li|div|t[dh]|h\d)\b|\\(?:line|par|tab|n)\b|\n", re.IGNORECASE
)
# Marks the position of an inline code that separates words. XML text cannot contain NUL.
_BOUNDARY_MARKER = "\0"
_MARKERS_BETWEEN_WORDS = re.compile(r"(?<=[^\s\0(«“\[])\0+(?=[\w(«“])")
# A format without <tu> elements is yielded in units of this size, to bound memory use.
_MAX_SEGMENTS_PER_UNIT = 1000


class Segment(NamedTuple):
    language_tag: str
    text: str


def read_translation_units(file: InputFile) -> Iterator[list[Segment]]:
    """Yield the segments of each translation unit."""
    return stream_units(file, TranslationUnitHandler(file))


def stream_units(file: InputFile, handler: "TranslationUnitHandler") -> Iterator[list[Segment]]:
    for _ in parse_xml(file, file.read_text_bytes(), handler):
        yield from handler.completed_units
        handler.completed_units.clear()
    if handler.current_unit:
        yield handler.current_unit


class TranslationUnitHandler:
    def __init__(self, file: InputFile) -> None:
        self.completed_units: list[list[Segment]] = []
        self.current_unit: list[Segment] = []
        self._file = file
        self._language_tag = ""
        # None outside a segment.
        self._segment_parts: list[str] | None = None
        self._segment_length = 0
        self._inline_code = ""
        self._inline_code_depth = 0

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        local_name = name.rpartition(":")[2]
        if local_name == "tuv":
            self._language_tag = attributes.get("xml:lang") or attributes.get("lang", "")
        elif local_name in _SEGMENT_ELEMENTS:
            self._segment_parts = []
            self._segment_length = 0
        elif local_name in _INLINE_CODE_ELEMENTS:
            self._inline_code_depth += 1
            self._inline_code = attributes.get("type", "") + " "

    def end_element(self, name: str) -> None:
        local_name = name.rpartition(":")[2]
        if local_name in _SEGMENT_ELEMENTS and self._segment_parts is not None:
            text = _MARKERS_BETWEEN_WORDS.sub(" ", "".join(self._segment_parts))
            self.current_unit.append(Segment(self._language_tag, text.replace(_BOUNDARY_MARKER, "")))
            self._segment_parts = None
        elif local_name in _INLINE_CODE_ELEMENTS:
            self._inline_code_depth -= 1
            if local_name in _PLACEHOLDER_ELEMENTS or _LINE_BREAK_CODE.search(self._inline_code):
                self.add_text(_BOUNDARY_MARKER)
        if local_name == "tu" or len(self.current_unit) >= _MAX_SEGMENTS_PER_UNIT:
            self.completed_units.append(self.current_unit)
            self.current_unit = []

    def add_text(self, text: str) -> None:
        if self._inline_code_depth:
            self._inline_code = (self._inline_code + text)[:_MAX_INLINE_CODE_LENGTH]
        elif self._segment_parts is not None:
            self._segment_parts.append(text)
            self._segment_length += len(text)
            if self._segment_length >= MAX_LINE_LENGTH:
                raise BuilderError(
                    f"A segment of {self._file} reaches the limit of {MAX_LINE_LENGTH:,} characters. "
                    "Export the translation memory with sentence segmentation."
                )
