"""HTML tags and entities."""

import html
import re
from collections import defaultdict
from html.entities import html5

from builder.text.sentinels import BREAK, DELETED, PLACEHOLDER

_INLINE_TAGS = (
    "abbr b bdi bdo big cite code data del dfn em font i ins kbd mark noinclude onlyinclude q rb ruby"
    " s samp small span strike strong sub sup time tt u var wbr"
)
_BLOCK_TAGS = "blockquote center dd div dl hr ol p ul"
_REPLACEMENTS_BY_TAG = {
    **dict.fromkeys(_INLINE_TAGS.split(), ""),
    **dict.fromkeys(_BLOCK_TAGS.split(), BREAK),
    "br": " ",
}
# The equivalent wikitext of the tags that open a list item, a table cell or a heading.
_WIKITEXT_BY_TAG = {"li": "\n*", "dt": "\n;", "caption": "\n|", "td": "\n|", "th": "\n|", "tr": "\n|"}
_WIKITEXT_BY_TAG |= {f"h{level}": "\n=" for level in range(1, 7)}
# Group 1 is "/" in a closing tag, and group 2 is the tag name.
_TAG = re.compile(r"<(/?)([a-zA-Z]+\d?)(?:\s[^<>]*|/)?>")
_RUBY_ANNOTATION = re.compile(r"<(?i:r[tp])>[^<]*</\w+>")
_HIDDEN_STYLE = re.compile(r"display ?: *none|visibility ?: *hidden")
_SUB_OR_SUPERSCRIPT = re.compile(r"<(?i:(su[bp]))(?:\s[^<>]*)?>([^<]*)</(?i:\1)>")
_NUMERIC_CONTENT = re.compile(r"[\d+−–()-]+")
_DIGIT_TABLES_BY_TAG = {
    "sup": str.maketrans("0123456789+−–-()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾"),
    "sub": str.maketrans("0123456789+−–-()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₍₎"),
}
_ENTITY = re.compile(r"&(#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z]\w{1,31});")


def strip_tags(text: str) -> str:
    """Remove HTML tags and hidden elements. An unknown tag becomes `PLACEHOLDER`."""
    text = _strip_hidden_elements(text)
    text = _RUBY_ANNOTATION.sub(DELETED, text)
    text = _SUB_OR_SUPERSCRIPT.sub(_render_sub_or_superscript, text)
    return _TAG.sub(_replace_tag, text)


def decode_entities(text: str) -> str:
    """Decode HTML entities. Whitespace becomes a plain space, and an unknown entity becomes `PLACEHOLDER`."""
    return _ENTITY.sub(_decode_entity, text.replace("&nbsp;", " "))


def _strip_hidden_elements(text: str) -> str:
    """Replace each element that an inline style hides, including its content, with `DELETED`."""
    if not _HIDDEN_STYLE.search(text):
        return text
    parts = []
    position = 0
    for start, end in sorted(_find_hidden_spans(text)):
        if start >= position:
            parts.append(text[position:start])
        position = max(position, end)
    parts.append(text[position:])
    return DELETED.join(parts)


def _find_hidden_spans(text: str) -> list[tuple[int, int]]:
    """Return the (start, end) offsets of the hidden elements. The spans may overlap."""
    stacks_by_name: dict[str, list[re.Match[str]]] = defaultdict(list)
    spans = []
    for tag in _TAG.finditer(text):
        open_tags = stacks_by_name[tag[2].lower()]
        if not tag[1]:
            open_tags.append(tag)
        elif open_tags:
            opening = open_tags.pop()
            if _HIDDEN_STYLE.search(opening[0]):
                spans.append((opening.start(), tag.end()))
    return spans


def _render_sub_or_superscript(element: re.Match[str]) -> str:
    """Convert numeric content to Unicode sub- or superscripts, so that 10<sup>6</sup> does not become 106."""
    content = decode_entities(element[2]).strip()
    is_footnote_marker = content.startswith("[") and content.endswith("]")
    if is_footnote_marker:
        return DELETED
    if _NUMERIC_CONTENT.fullmatch(content):
        return content.translate(_DIGIT_TABLES_BY_TAG[element[1].lower()])
    follows_digit = element.string[element.start() - 1].isdecimal()
    would_merge_numbers = follows_digit and any(map(str.isdecimal, content))
    return PLACEHOLDER if would_merge_numbers else element[0]


def _replace_tag(tag: re.Match[str]) -> str:
    name = tag[2].lower()
    if name in _WIKITEXT_BY_TAG:
        return BREAK if tag[1] else _WIKITEXT_BY_TAG[name]
    replacement = _REPLACEMENTS_BY_TAG.get(name, PLACEHOLDER)
    # DELETED keeps a following space or list marker from moving to the start of the line, where it is markup.
    starts_line = tag.string[tag.start() - 1] == "\n"
    return DELETED + replacement if starts_line else replacement


def _decode_entity(entity: re.Match[str]) -> str:
    if not entity[1].startswith("#") and entity[0][1:] not in html5:
        return PLACEHOLDER
    character = html.unescape(entity[0])
    return " " if character.isspace() else character
