"""End sections, such as notes, further reading and external links."""

import re
from collections.abc import Iterable

_HEADING = re.compile(r"\n(={1,6})([^\n]*)")
_MAX_HEADING_LEVEL = 6
_LIST_ITEM = re.compile(r"\n[*#:][^\n]*")
_WORD = re.compile(r"[^\W\d_]+")
# Separates the parts of a compound heading such as "Notes and sources".
_CONJUNCTION = re.compile(r"[,/]| \w{1,3} ")


class EndSectionFilter:
    def __init__(self, headings: Iterable[str]) -> None:
        self._end_headings = set(map(_normalize_heading, headings))

    def strip_sections(self, text: str) -> str:
        """Remove the bodies and subsections of end sections.

        Every other heading, and that of the end section, is reduced to "==", since any heading ends the lead.
        """
        lead, *fields = _HEADING.split(text)
        parts = [lead]
        top_level = _MAX_HEADING_LEVEL
        # The level of the end section that is being removed, if any.
        removed_level = None
        for equals_signs, heading, body in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            level = len(equals_signs)
            top_level = min(top_level, level)
            if removed_level is not None and level > removed_level:
                continue
            removed_level = None
            parts.append("\n==")
            if not self._is_end_heading(heading):
                parts.append(body)
            elif level <= max(top_level, 2):
                removed_level = level
            else:
                # A subsection named "Literature" is often about a country's literature, so its prose is kept.
                parts.append(_LIST_ITEM.sub("\n", body))
        return "".join(parts)

    def _is_end_heading(self, heading: str) -> bool:
        if _normalize_heading(heading) in self._end_headings:
            return True
        return all(_normalize_heading(part) in self._end_headings for part in _CONJUNCTION.split(heading))


def _normalize_heading(heading: str) -> str:
    """Return only the letters of `heading`, in lowercase."""
    return "".join(_WORD.findall(heading.lower()))
