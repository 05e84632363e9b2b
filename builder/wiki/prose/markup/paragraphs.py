"""Group lines into paragraphs. Each list item is a separate paragraph."""

import re
from collections.abc import Iterator

from builder.text.sentinels import BREAK, DELETED, PLACEHOLDER
from builder.wiki.prose.sentinels import HEADING, PLACEHOLDER_PATTERN, UNCLOSED

# A leading space marks preformatted text, which is treated as a list item.
_LIST_MARKERS = "*#:; "
_BLOCK_MARKERS = _LIST_MARKERS + "=|!"
_TEXTLESS_LINE = re.compile(rf"(?:[\s{DELETED}]|{PLACEHOLDER_PATTERN})*")
_CITATION = re.compile(r"\. [—–-] (?:\d+ \w{1,3}\.|[\w.-]+[:,] (?:.{0,60}, )?\d{4})| // |ISBN")
_NEXT_CHARACTER = re.compile(r"\s{0,9}(.?)")
_MIN_ITEM_WORDS = 3


def iter_paragraphs(text: str) -> Iterator[str]:
    """Yield each paragraph as one line, `HEADING` for each heading, and "" for each rejected list item."""
    paragraph_lines: list[str] = []
    previous_item = ""
    for line in text.replace(BREAK, "\n\n" + DELETED).split("\n"):
        first_character = line[:1]
        if first_character.isalpha() or not _is_paragraph_separator(line, paragraph_lines):
            paragraph_lines.append(line)
            previous_item = ""
            continue
        if paragraph_lines:
            yield _truncate_at_unclosed_markup(" ".join(paragraph_lines))
            paragraph_lines = []
        if first_character == "=":
            yield HEADING
            previous_item = ""
        elif first_character and first_character in _LIST_MARKERS and line.strip():
            # ";" marks the term of a definition list, which is not prose.
            if first_character != ";":
                yield _extract_item_text(line, previous_item)
            previous_item = line
    if paragraph_lines:
        yield _truncate_at_unclosed_markup(" ".join(paragraph_lines))


def is_block_level(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` starts a line or follows other markup, and is not mid-sentence."""
    match = _NEXT_CHARACTER.match(text, end)
    next_character = match[1] if match else ""
    sentence_continues = next_character and (next_character.islower() or next_character in ".,)—")
    return text[start - 1 : start] in "\n}]" and not sentence_continues


def _is_paragraph_separator(line: str, paragraph_lines: list[str]) -> bool:
    """Return whether `line` ends the paragraph that consists of `paragraph_lines`.

    Separators are empty lines, headings, list items, horizontal rules, rows of a malformed table or template,
    and lines that contain only sentinels, unless these interrupt a sentence.
    """
    if not line or line[0] in _BLOCK_MARKERS or line.startswith("----"):
        return True
    if _TEXTLESS_LINE.fullmatch(line):
        return not (paragraph_lines and _is_unterminated(paragraph_lines[-1]))
    return False


def _is_unterminated(line: str) -> bool:
    """Return whether `line` ends in the middle of a sentence."""
    last_character = line.rstrip(" " + DELETED)[-1:]
    return last_character.isalnum() or last_character in ("", ",", ";", "(", "—")


def _extract_item_text(line: str, previous_item: str) -> str:
    """Return the text of a list item, or "" if it is a table row, a citation or too short."""
    item_text = _truncate_at_unclosed_markup(line.lstrip(_LIST_MARKERS))
    if line[0] == " " and item_text.startswith(("|", "!")):
        return ""
    if len(item_text.split(maxsplit=_MIN_ITEM_WORDS)) < _MIN_ITEM_WORDS or _CITATION.search(item_text):
        return ""
    # When one sentence spans a list, its last item ends in a period but is only a fragment.
    is_sibling = line[0] in "*#" and _get_list_depth(line) == _get_list_depth(previous_item)
    if is_sibling and _is_unterminated(previous_item):
        return PLACEHOLDER + item_text
    return item_text


def _get_list_depth(line: str) -> int:
    return len(line) - len(line.lstrip("*#:"))


def _truncate_at_unclosed_markup(paragraph: str) -> str:
    """Replace everything from the first `UNCLOSED` onwards with `PLACEHOLDER`."""
    prefix, separator, _ = paragraph.partition(UNCLOSED)
    return prefix + PLACEHOLDER if separator else prefix
