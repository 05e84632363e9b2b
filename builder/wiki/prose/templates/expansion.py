"""Template expansion. Each template is rendered, deleted, or replaced with a placeholder.

Arguments are parsed only for the templates that are rendered.
"""

import fnmatch
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from builder.languages.prose import ProseRules, normalize_template_name
from builder.text.sentinels import BREAK, DELETED
from builder.wiki.prose.limits import MAX_NESTING_DEPTH, MAX_SENTENCE_CHARS, LimitExceededError
from builder.wiki.prose.markup.paragraphs import is_block_level
from builder.wiki.prose.sentinels import UNCLOSED, TemplatePlaceholders
from builder.wiki.prose.templates.arguments import parse_arguments
from builder.wiki.prose.templates.rendering import TemplateRenderer

_RAW_NAME = re.compile(r"[^|{}]{0,255}")
# Each nesting level is scanned and parsed again, so this bounds the running time.
_MAX_RENDER_DEPTH = 10

# (start offset, end offset or None if unclosed, nesting depth). A plain tuple is faster to create.
_TemplateSpan = tuple[int, int | None, int]


class _TemplateInfo(NamedTuple):
    # The normalized name. That of a parser function ends in a colon.
    name: str
    is_renderable: bool
    is_deleted: bool


class TemplateExpander:
    def __init__(self, rules: ProseRules, template_namespaces: Iterable[str]) -> None:
        self._renderer = TemplateRenderer(rules)
        self._ignored_prefixes = {
            "subst",
            "safesubst",
            "msg",
            *map(normalize_template_name, template_namespaces),
        }
        self._deleted_names = set(map(normalize_template_name, rules.vanish))
        self._deleted_globs = [name for name in self._deleted_names if "*" in name]
        self._classify_template_cached = lru_cache(maxsize=20_000)(self._classify_template)

    def expand_templates(
        self, text: str, title: str, placeholders: TemplatePlaceholders, depth: int = 0
    ) -> str:
        """Replace every template in `text`. `title` is the value of {{PAGENAME}}."""
        if "{" not in text:
            return text
        parts = []
        position = 0
        for start, end, _ in _find_outermost_templates(text):
            parts.append(text[position:start])
            if end is None:
                parts.append(UNCLOSED)
                position = start + len("{{")
            else:
                parts.append(self._expand_template(text, start, end, title, placeholders, depth))
                position = end
        parts.append(text[position:])
        return "".join(parts)

    def _expand_template(
        self, text: str, start: int, end: int, title: str, placeholders: TemplatePlaceholders, depth: int
    ) -> str:
        """Return the replacement for the template `text[start:end]`."""
        raw_name = _RAW_NAME.match(text, start + 2)
        name, is_renderable, is_deleted = self._classify_template_cached(raw_name[0] if raw_name else "")
        if is_deleted:
            return DELETED
        if is_renderable and end - start <= MAX_SENTENCE_CHARS and depth < _MAX_RENDER_DEPTH:
            content = self.expand_templates(text[start + 2 : end - 2], title, placeholders, depth + 1)
            if name.endswith(":"):
                # The first argument of a parser function follows the colon.
                arguments = parse_arguments("1=" + content.partition(":")[2])
            else:
                arguments = parse_arguments(content.partition("|")[2])
            arguments["PAGENAME"] = title
            rendered = self._renderer.render_template(name, arguments)
            if rendered is not None:
                return rendered or DELETED
        # An infobox spans several lines, or directly precedes the capital or bold title that starts the text.
        precedes_text = text[end : end + 1].isupper() or text.startswith("'''", end)
        could_be_infobox = precedes_text or text.find("\n", start, end) >= 0
        if could_be_infobox and is_block_level(text, start, end):
            return BREAK
        return placeholders.create_placeholder(name.rstrip(":") or "?")

    def _classify_template(self, raw_name: str) -> _TemplateInfo:
        name = normalize_template_name(raw_name.replace(DELETED, ""))
        prefix, colon, remainder = name.partition(":")
        if colon and prefix.strip() in self._ignored_prefixes:
            return self._classify_template(remainder)
        if colon and prefix and name not in self._deleted_names and not self._renderer.has_patterns(name):
            # The profile does not list the full name, so treat it as a parser function.
            name = prefix + colon
        if self._renderer.has_patterns(name):
            return _TemplateInfo(name, is_renderable=True, is_deleted=False)
        matches_glob = any(fnmatch.fnmatchcase(name, glob) for glob in self._deleted_globs)
        return _TemplateInfo(
            name, is_renderable=False, is_deleted=matches_glob or name in self._deleted_names
        )


def _find_outermost_templates(text: str) -> list[_TemplateSpan]:
    """Match braces with a stack. The templates after an unclosed "{{" still count as outermost."""
    spans: list[_TemplateSpan] = []
    # The indices into `spans` of the templates that are still open.
    open_indices: list[int] = []
    opening = text.find("{{")
    closing = text.find("}}")
    while opening >= 0 or (closing >= 0 and open_indices):
        if opening >= 0 and (opening < closing or closing < 0):
            open_indices.append(len(spans))
            spans.append((opening, None, 0))
            opening = text.find("{{", opening + 2)
            continue
        if open_indices:
            index = open_indices.pop()
            depth = 1
            if index < len(spans) - 1:
                depth += max(nested_depth for _, _, nested_depth in spans[index:])
            if depth > MAX_NESTING_DEPTH:
                raise LimitExceededError("nesting")
            # The closed template replaces the spans that are nested in it.
            start = spans[index][0]
            spans[index:] = [(start, closing + 2, depth)]
        closing = text.find("}}", closing + 2)
    return spans
