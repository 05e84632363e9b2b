"""Tables, in wikitext and in HTML."""

import re
from dataclasses import dataclass

from builder.text.sentinels import BREAK, DELETED
from builder.wiki.prose.limits import MAX_NESTING_DEPTH, LimitExceededError
from builder.wiki.prose.sentinels import PLACEHOLDER_PATTERN, UNCLOSED

# What may precede a wikitext table delimiter on its line: indentation, sentinels and tags.
_LINE_PREFIX = rf"(?:[ \t:{DELETED}{BREAK}]|{PLACEHOLDER_PATTERN}|<[^<>\n]*>)*"
# In both patterns, group 1 matches only in an opening delimiter.
_WIKITEXT_DELIMITER = re.compile(rf"\n{_LINE_PREFIX}(?:(\{{\|)|\|\}})")
_HTML_DELIMITER = re.compile(r"<(?i:(table)(?:\s[^<>]*)?|/table\s*)>")


@dataclass(slots=True)
class _OpenTable:
    # The index of the table's first output part.
    part_index: int
    # The nesting depth of the content so far, including the table itself.
    depth: int = 1


def strip_tables(text: str) -> str:
    """Replace each table with `BREAK`. The content of an unclosed table is kept, after `UNCLOSED`."""
    text = _strip_delimited_tables(text, _WIKITEXT_DELIMITER)
    return _strip_delimited_tables(text, _HTML_DELIMITER)


def _strip_delimited_tables(text: str, delimiter_pattern: re.Pattern[str]) -> str:
    parts = []
    open_tables: list[_OpenTable] = []
    position = 0
    for delimiter in delimiter_pattern.finditer(text):
        parts.append(text[position : delimiter.start()])
        position = delimiter.end()
        if delimiter[1]:
            open_tables.append(_OpenTable(len(parts)))
            parts.append(BREAK + UNCLOSED)
            continue
        if open_tables:
            table = open_tables.pop()
            del parts[table.part_index :]
            if table.depth > MAX_NESTING_DEPTH:
                raise LimitExceededError("nesting")
            if open_tables:
                parent = open_tables[-1]
                parent.depth = max(parent.depth, table.depth + 1)
        parts.append(BREAK)
    parts.append(text[position:])
    return "".join(parts)
