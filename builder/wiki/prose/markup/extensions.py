"""Comments and extension tags, which MediaWiki removes before it parses any other markup."""

import re

from builder.text.sentinels import BREAK, DELETED, PLACEHOLDER
from builder.wiki.prose.sentinels import UNCLOSED

_INVISIBLE_TAGS = "ref indicator includeonly section templatestyles phonos"
_BLOCK_TAGS = (
    "references gallery imagemap timeline graph mapframe poem pre templatedata inputbox"
    " categorytree charinsert"
)
_UNRENDERABLE_TAGS = "math chem ce hiero score source syntaxhighlight maplink langconvert"
_REPLACEMENTS_BY_TAG = {
    **dict.fromkeys(_INVISIBLE_TAGS.split(), DELETED),
    **dict.fromkeys(_BLOCK_TAGS.split(), BREAK),
    **dict.fromkeys(_UNRENDERABLE_TAGS.split(), PLACEHOLDER),
    "nowiki": DELETED,
}
# Group 1 is the tag name, or None for a comment.
_OPENING = re.compile(rf"<(?:!--|((?ai:{'|'.join(_REPLACEMENTS_BY_TAG)}))(?:\s[^<>]*|/)?>)")
# Group 1 is "/" in a closing tag and empty in an opening tag.
_TAG_PATTERNS = {name: re.compile(rf"<(/?)(?ai:{name})(?:\s[^<>]*)?>") for name in _REPLACEMENTS_BY_TAG}
_LINE_END = re.compile(r"[ \t]*\n")
_ESCAPE_MARKUP = {ord(character): f"&#{ord(character)};" for character in "<>[]{}|'=*:_!"}


def strip_extensions(text: str) -> str:
    """Remove comments, and replace extension elements with sentinels. The content of <nowiki> is escaped."""
    parts = []
    position = 0
    last_comment_end = text.rfind("-->")
    while opening := _OPENING.search(text, position):
        parts.append(text[position : opening.start()])
        if opening[1]:
            replacement, position = _replace_element(text, opening)
            parts.append(replacement)
        elif opening.end() > last_comment_end:
            parts.append(UNCLOSED)
            position = opening.end()
        else:
            position = _find_comment_end(text, opening)
    parts.append(text[position:])
    return "".join(parts)


def _find_comment_end(text: str, opening: re.Match[str]) -> int:
    end = text.index("-->", opening.end()) + len("-->")
    # A comment on a line of its own is removed with the line, so it does not split a paragraph.
    if text[opening.start() - 1] == "\n" and (line_end := _LINE_END.match(text, end)):
        return line_end.end()
    return end


def _replace_element(text: str, opening: re.Match[str]) -> tuple[str, int]:
    """Return the replacement for the element that starts at `opening`, and the element's end offset."""
    name = opening[1].lower()
    if opening[0].endswith("/>"):
        return _REPLACEMENTS_BY_TAG[name], opening.end()
    next_tag = _TAG_PATTERNS[name].search(text, opening.end())
    if not next_tag or not next_tag[1]:
        return UNCLOSED, opening.end()
    if name == "nowiki":
        content = text[opening.end() : next_tag.start()]
        return DELETED + content.translate(_ESCAPE_MARKUP), next_tag.end()
    return _REPLACEMENTS_BY_TAG[name], next_tag.end()
