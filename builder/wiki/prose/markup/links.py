"""Links. File, category and interlanguage links are removed; other links are replaced with their labels."""

import re
from collections.abc import Iterable

import mwparserfromhell
from mwparserfromhell.nodes import ExternalLink, Wikilink
from mwparserfromhell.wikicode import Wikicode

from builder.languages.prose import normalize_template_name
from builder.text.sentinels import BREAK, DELETED, PLACEHOLDER
from builder.wiki.prose.markup.paragraphs import is_block_level
from builder.wiki.prose.sentinels import UNCLOSED

_PREFIXED_LINK_START = re.compile(r"\[\[([^\[\]|:\n]{1,40}):")
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*|simple")
# Interwiki prefixes that match _LANGUAGE_CODE.
_NON_LANGUAGE_PREFIXES = {"doi", "hdl", "irc", "mw", "rfc", "voy", "wmf", "wp"}
_IMAGE_NAME = re.compile(r"[^\[\]|:\n]{1,240}\.(?:jpe?g|png|svg|gif|tiff?|webp) ?[|\]]", re.IGNORECASE)
# A link to a file under one of these is shown as its label.
_INLINE_FILE_PREFIXES = {"media", "медиа"}
# An external link is matched as one token, so that its "]" is not counted as half of a "]]".
_BRACKET_TOKEN = re.compile(r"\[\[|\]\]|\[(?:https?:)?//[^\[\]\n]*\]")
_MAX_CAPTION_DEPTH = 4
# Nearly every link has this form and needs no parser. Group 1 is the label.
_SIMPLE_LINK = re.compile(r"\[\[(?:[^\[\]|\n]+\||:)?([^\[\]|\n]+)\]\]")
_COMPLEX_LINK = re.compile(r"\[(?:\[|//|[a-zA-Z]+:)(?:[^\[\]\n]|\[[^\[\]\n]*\]|\n(?!\n)){1,2000}\]\]?")
# The part of a title that MediaWiki's pipe trick omits from the label.
_DISAMBIGUATOR = re.compile(r" ?\([^()]*\)$|, .*")
# mwparserfromhell backtracks over unclosed brackets and tags, which takes superlinear time.
_MAX_OPENING_BRACKETS = 8


class HiddenLinkFilter:
    """Removes the links that MediaWiki does not render as text: files, categories and interlanguage links."""

    def __init__(
        self,
        file_namespaces: Iterable[str],
        category_namespaces: Iterable[str],
        language_codes: Iterable[str],
    ) -> None:
        self._hidden_namespaces = set(map(normalize_template_name, [*file_namespaces, *category_namespaces]))
        self._language_codes = set(language_codes)

    def strip_links(self, text: str) -> str:
        parts = []
        position = 0
        search_start = 0
        while opening := _PREFIXED_LINK_START.search(text, search_start):
            search_start = opening.end()
            is_interlanguage = self._is_language_code(opening[1].strip())
            if not is_interlanguage and not self._is_hidden_namespace(opening):
                continue
            parts.append(text[position : opening.start()])
            end = _find_link_end(text, opening.end())
            if end is None:
                parts.append(UNCLOSED)
                end = opening.end()
            elif is_interlanguage and "|" in text[opening.end() : end]:
                # The editor meant the label as part of the sentence, but MediaWiki hides it.
                parts.append(PLACEHOLDER)
            else:
                parts.append(BREAK if is_block_level(text, opening.start(), end) else DELETED)
            position = end
            search_start = end
        parts.append(text[position:])
        return "".join(parts)

    def _is_hidden_namespace(self, opening: re.Match[str]) -> bool:
        """A dump's header lists no aliases, so a file is also recognized by its suffix."""
        prefix = normalize_template_name(opening[1])
        if prefix in self._hidden_namespaces:
            return True
        return prefix not in _INLINE_FILE_PREFIXES and bool(_IMAGE_NAME.match(opening.string, opening.end()))

    def _is_language_code(self, prefix: str) -> bool:
        if prefix.lower() in self._language_codes:
            return True
        return bool(_LANGUAGE_CODE.fullmatch(prefix)) and prefix not in _NON_LANGUAGE_PREFIXES


def replace_links_with_labels(text: str) -> str:
    # `split` keeps the captured label, and is faster than `sub` with a group reference.
    text = "".join(_SIMPLE_LINK.split(text))
    return _COMPLEX_LINK.sub(_render_complex_link, text)


def can_parse_in_linear_time(wikitext: str) -> bool:
    """Return whether `wikitext` has few opening brackets, or has them only in simple links."""
    if wikitext.count("[") + wikitext.count("{") <= _MAX_OPENING_BRACKETS:
        return True
    remainder = _SIMPLE_LINK.sub("", wikitext)
    return "[" not in remainder and "{" not in remainder


def _find_link_end(text: str, position: int) -> int | None:
    """Return the end offset of the link that is open at `position`, or None if unclosed or too deep."""
    depth = 1
    for token in _BRACKET_TOKEN.finditer(text, position):
        if token[0] == "]]":
            depth -= 1
            if depth == 0:
                return token.end()
        elif token[0] == "[[":
            depth += 1
            if depth > _MAX_CAPTION_DEPTH:
                return None
    return None


def _render_complex_link(link: re.Match[str]) -> str:
    if not can_parse_in_linear_time(link[0]) or link[0].count("<") > _MAX_OPENING_BRACKETS:
        return PLACEHOLDER
    return _render_labels(mwparserfromhell.parse(link[0], skip_style_tags=True))


def _render_labels(wikicode: Wikicode) -> str:
    parts = []
    for node in wikicode.nodes:
        if isinstance(node, Wikilink):
            label = _render_labels(node.text or node.title)
            parts.append(label if node.text else _DISAMBIGUATOR.sub("", label))
        elif isinstance(node, ExternalLink) and node.brackets:
            label = _render_labels(node.title).strip() if node.title else ""
            parts.append(DELETED + label)
        else:
            parts.append(str(node))
    return "".join(parts)
