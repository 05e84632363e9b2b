"""A streaming reader of the translated segments of XLIFF 1.2 and 2 files."""

from collections.abc import Iterator

from builder.readers.input_file import InputFile
from builder.readers.tmx import Segment, TranslationUnitHandler, stream_units

# Suggestions from a translation memory or a machine, and the white space between segments.
_SKIPPED_ELEMENTS = {"alt-trans", "matches", "glossary", "ignorable", "header", "originalData"}
_UNIT_ELEMENTS = {"trans-unit", "segment"}
_SIDE_ELEMENTS = {"source", "seg-source", "target"}
# The target of a unit in such a state is a copy of the source, or is known to be wrong.
_UNTRANSLATED_STATES = {"new", "needs-translation", "needs-adaptation", "needs-l10n", "rejected"}


def read_xliff_units(file: InputFile) -> Iterator[list[Segment]]:
    """Yield each source segment with its target. A tag is "" if the file does not state the language."""
    return stream_units(file, _XliffHandler(file))


class _XliffHandler(TranslationUnitHandler):
    """Passes each side, and each of its <mrk mtype="seg"> elements, to the base class as a <seg>."""

    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        self._source_tag = ""
        self._target_tag = ""
        self._skipped_depth = 0
        # For each open <mrk>, whether it is a segment.
        self._open_markers: list[bool] = []
        self._side = ""
        self._marker_id = ""
        # By the id of the marker, which is "" for the text outside all markers, and then by side.
        self._texts: dict[str, dict[str, str]] = {}

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        is_untranslated = name == "target" and attributes.get("state") in _UNTRANSLATED_STATES
        is_deleted = attributes.get("mtype") == "x-sdl-deleted"
        if self._skipped_depth or name in _SKIPPED_ELEMENTS or is_untranslated or is_deleted:
            self._skipped_depth += 1
        elif name in ("xliff", "file"):
            self._source_tag = attributes.get("source-language", attributes.get("srcLang", self._source_tag))
            self._target_tag = attributes.get("target-language", attributes.get("trgLang", self._target_tag))
        elif name in _SIDE_ELEMENTS:
            if name == "target":
                self._target_tag = attributes.get("xml:lang", self._target_tag)
            self._side = name
            super().start_element("seg", {})
        elif name == "mrk":
            self._open_markers.append(attributes.get("mtype") == "seg")
            if self._open_markers[-1]:
                self._marker_id = f"#{attributes.get('mid')}"
                super().start_element("seg", {})
        else:
            super().start_element(name, {"type": attributes.get("ctype", "")})

    def end_element(self, name: str) -> None:
        name = name.rpartition(":")[2]
        if self._skipped_depth:
            self._skipped_depth -= 1
        elif name in _SIDE_ELEMENTS:
            self._store_segment("")
        elif name == "mrk":
            if self._open_markers.pop():
                self._store_segment(self._marker_id)
        elif name in _UNIT_ELEMENTS:
            self._complete_units()
        else:
            super().end_element(name)

    def add_text(self, text: str) -> None:
        if not self._skipped_depth:
            super().add_text(text)

    def _store_segment(self, marker_id: str) -> None:
        super().end_element("seg")
        if self.current_unit:
            self._texts.setdefault(marker_id, {})[self._side] = self.current_unit.pop().text

    def _complete_units(self) -> None:
        for texts in self._texts.values():
            source = texts.get("source") or texts.get("seg-source", "")
            if target := texts.get("target", "").strip():
                self.completed_units.append(
                    [Segment(self._source_tag, source), Segment(self._target_tag, target)]
                )
        self._texts.clear()
