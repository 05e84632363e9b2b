"""The text of HTML, Markdown, EPUB, FB2 and ODT documents: one event handler, and a dialect for each."""

import codecs
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from lxml import etree
from markdown_it import MarkdownIt

from builder.readers.decoding import detect_encoding
from builder.readers.input_file import CHUNK_BYTES, InputFile, check_document_size
from builder.readers.styled_text import TextCollector, TextStyle
from builder.readers.xml_stream import parse_xml
from builder.readers.zip_package import open_package, strip_namespaces
from builder.support.errors import BuilderError


class _Dialect(NamedTuple):
    """Local element names, by their effect on the text."""

    paragraphs: set[str]
    # A sentence never continues into or out of these elements.
    blocks: set[str]
    skipped: set[str]
    line_break: str = ""
    spaces: tuple[str, ...] = ()
    # The names of a table, a row and a cell, if `filter` reads the format's tables.
    table: tuple[str, str, str] = ("", "", "")


_HTML = _Dialect(
    paragraphs={"p", "div", "pre", "blockquote", "section", "article", "main", "center", "hr", "body"},
    blocks={
        *(f"h{level}" for level in range(1, 7)),
        *("li", "dt", "dd", "td", "th", "ul", "ol", "caption", "figcaption", "header", "address", "summary"),
    },
    skipped={
        *("title", "script", "style", "noscript", "template", "svg", "math", "iframe", "rt", "rp", "del"),
        *("nav", "aside", "footer", "button", "select", "textarea", "annotation"),
    },
    line_break="br",
)
_FB2 = _Dialect(
    paragraphs={"p", "v"},
    blocks={"title", "subtitle", "section", "epigraph", "text-author", "td", "th"},
    skipped={"description", "binary", "stylesheet"},
)
_ODT = _Dialect(
    paragraphs={"p"},
    blocks={"h", "list-item"},
    skipped={
        *("note", "annotation", "tracked-changes", "frame", "custom-shape", "master-styles", "meta"),
        *("hidden-text", "ruby-text", "number", "table-of-content", "number-style", "date-style"),
    },
    line_break="line-break",
    spaces=("s", "tab"),
    table=("table", "table-row", "table-cell"),
)
_ELEMENT_STYLES = {"sup": TextStyle.SUPERSCRIPT, "sub": TextStyle.SUBSCRIPT}
# Matches a word of `role`, `epub:type`, `type` or `class` that marks a note, a page number or a menu.
_SKIPPED_ROLE = re.compile(
    r"(?:doc-)?(?:noteref|(?:foot|end|rear)notes?|pagebreak|toc)|footnote-ref|sdfootnoteanc|navigation"
)
_CSS_CLASS_RULE = re.compile(r"(?:(?<=[},/])|^)\s*+\w*+\.([\w-]++)\s*+(?=(?:,[^{}]{0,500})?\{([^{}]*+)\})")
_CSS_MEDIA_RULE = re.compile(r"@media[^{}]*+\{(?:[^{}]*+\{[^{}]*+\})*+")
_CSS_STYLES = {
    re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|mso-list\s*:\s*Ignore"): TextStyle.HIDDEN,
    re.compile(r"vertical-align\s*:\s*super"): TextStyle.SUPERSCRIPT,
    re.compile(r"vertical-align\s*:\s*sub"): TextStyle.SUBSCRIPT,
}
_DECLARED_ENCODING = re.compile(rb"""<(?:meta[^<>]*charset|\?xml[^<>]*encoding)=["']?([\w-]+)""", re.I)
# In XHTML such an element may close itself. An HTML parser would read the rest of the file as its content.
_SELF_CLOSED_ELEMENT = re.compile(r"<(title|script|style|textarea|iframe)\b[^<>]*/>")
_MARKDOWN_FRONT_MATTER = re.compile(r"\A---\n.*?\n(?:---|\.\.\.)\n", re.DOTALL)
_MARKDOWN_FOOTNOTE = re.compile(r"^\[\^[^\]\s]+\]:.*(?:\n {4}.*)*|\[\^[^\]\s]+\]", re.MULTILINE)


def read_html(file: InputFile) -> TextCollector:
    handler = _MarkupHandler(file, _HTML)
    _parse_html(_decode_markup(file, file.read_text_bytes()), handler)
    return handler.collector


def read_markdown(file: InputFile) -> TextCollector:
    """Front matter, fenced code, images and footnotes are left out. An indented paragraph is not code."""
    text = _MARKDOWN_FOOTNOTE.sub("", _MARKDOWN_FRONT_MATTER.sub("", file.read_text().replace("\0", "")))
    check_document_size(file, len(text), text.count("\n"))
    # A line break stays one, since a file may have a paragraph on each line.
    parser = MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"]).disable("code")
    handler = _MarkupHandler(file, _HTML._replace(skipped=_HTML.skipped | {"pre", "s"}))
    _parse_html(parser.render(text), handler)
    return handler.collector


def read_epub(file: InputFile) -> TextCollector:
    """Return the text of the spine's linear items, in reading order."""
    handler = _MarkupHandler(file, _HTML)
    with open_package(file) as package:
        container = dict(reversed(package.list_elements("META-INF/container.xml")))
        root_part = container["rootfile"]["full-path"]
        elements = package.list_elements(root_part)
        parts = {
            item["id"]: posixpath.normpath(
                posixpath.join(posixpath.dirname(root_part), unquote(item["href"]))
            )
            for name, item in elements
            if name == "item" and "nav" not in item.get("properties", "").split()
        }
        for part in sorted(package.part_names):
            if part.endswith(".css"):
                handler.add_stylesheet(b"".join(package.read_chunks(part)).decode("utf-8-sig", "replace"))
        for name, reference in elements:
            if name == "itemref" and reference.get("linear") != "no" and reference["idref"] in parts:
                _parse_html(_decode_markup(file, package.read_chunks(parts[reference["idref"]])), handler)
    return handler.collector


def read_fb2(file: InputFile) -> TextCollector:
    handler = _MarkupHandler(file, _FB2)
    for _ in parse_xml(file, file.read_text_bytes(), handler):
        pass
    return handler.collector


def read_odt(file: InputFile) -> TextCollector:
    handler = _MarkupHandler(file, _ODT)
    with open_package(file) as package:
        if "styles.xml" in package.part_names:
            package.parse_part("styles.xml", handler)
        # Only the styles of that part are needed.
        handler.collector = TextCollector(file)
        package.parse_part("content.xml", handler)
    return handler.collector


def _decode_markup(file: InputFile, chunks: Iterator[bytes]) -> str:
    """Valid UTF-8 overrides a declared encoding: editors re-encode a page and leave its declaration."""
    content = bytearray()
    for chunk in chunks:
        content += chunk
        check_document_size(file, len(content))
    if b"\0" not in content[:CHUNK_BYTES]:
        with suppress(UnicodeDecodeError):
            return content.decode("utf-8-sig")
        if declaration := _DECLARED_ENCODING.search(content[:CHUNK_BYTES]):
            with suppress(UnicodeDecodeError, LookupError):
                return codecs.decode(content, declaration[1].decode())
    try:
        return content.decode(detect_encoding(file, [bytes(content)]))
    except UnicodeDecodeError as error:
        raise BuilderError(f"{file} is not UTF-8 text, or is encrypted. Save it as UTF-8.") from error


def _parse_html(markup: str, handler: "_MarkupHandler") -> None:
    """libxml2 supplies the end tags that HTML may omit. It loads no other file."""
    parser = etree.HTMLParser(target=_HtmlTarget(handler), encoding="utf-8", huge_tree=True)
    parser.feed(_SELF_CLOSED_ELEMENT.sub("", markup).encode() + b" ")
    parser.close()
    handler.collector.separate_blocks()


def _find_css_style(declarations: str) -> TextStyle | None:
    return next((style for pattern, style in _CSS_STYLES.items() if pattern.search(declarations)), None)


def _find_odt_style(properties: dict[str, str]) -> TextStyle | None:
    if properties.get("display") == "none":
        return TextStyle.HIDDEN
    position = properties.get("text-position", "0")
    if position.startswith(("sub", "-")):
        return TextStyle.SUBSCRIPT
    return None if position.startswith("0") else TextStyle.SUPERSCRIPT


class _MarkupHandler:
    def __init__(self, file: InputFile, dialect: _Dialect) -> None:
        self.collector = TextCollector(file)
        self._dialect = dialect
        # The local name and the effective style of each open element.
        self._open_elements = [("", TextStyle.PLAIN)]
        # By CSS class or ODT style name.
        self._named_styles: dict[str, TextStyle | None] = {}
        self._defined_style_name = ""
        self._stylesheet_parts: list[str] = []

    def add_stylesheet(self, css: str) -> None:
        """Read the unconditional rules whose selector is one class."""
        for class_name, declarations in _CSS_CLASS_RULE.findall(_CSS_MEDIA_RULE.sub("", css)):
            if style := _find_css_style(declarations):
                self._named_styles[class_name] = style

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(" ")[2].rpartition(":")[2]
        attributes = strip_namespaces(attributes)
        if name == "style" and self._dialect is _ODT:
            self._defined_style_name = attributes.get("name", "")
            parent_style = self._named_styles.get(attributes.get("parent-style-name", ""))
            self._named_styles[self._defined_style_name] = parent_style
        elif self._open_elements[-1][0] == "style" and attributes.keys() & {"display", "text-position"}:
            self._named_styles[self._defined_style_name] = _find_odt_style(attributes)
        style = self._open_elements[-1][1]
        if style is not TextStyle.HIDDEN:
            style = self._find_own_style(name, attributes) or style
        self._open_elements.append((name, style))
        if style is TextStyle.HIDDEN:
            return
        self._separate_text(name)
        if name == self._dialect.line_break:
            self.collector.end_line()
        elif name in self._dialect.spaces:
            self.collector.add_text(" ")
        elif name == self._dialect.table[0]:
            self.collector.start_table()
        elif name == self._dialect.table[2]:
            self.collector.start_cell()
        elif name == "covered-table-cell":
            self.collector.add_empty_cells(1)

    def _find_own_style(self, name: str, attributes: dict[str, str]) -> TextStyle | None:
        if name in self._dialect.skipped:
            return TextStyle.HIDDEN
        if not attributes:
            return _ELEMENT_STYLES.get(name)
        if self._dialect is _FB2:
            is_note = attributes.get("type") == "note" or attributes.get("name") in ("notes", "comments")
            return TextStyle.HIDDEN if is_note else None
        if name in ("html", "body"):
            # A page may hide its body until a script has run.
            return None
        roles = " ".join(attributes.get(key, "") for key in ("role", "epub:type", "class")).split()
        if "hidden" in attributes or any(map(_SKIPPED_ROLE.fullmatch, roles)):
            return TextStyle.HIDDEN
        is_raised = self._open_elements[-1][1] is TextStyle.SUPERSCRIPT
        if is_raised and name == "a" and "#" in attributes.get("href", ""):
            return TextStyle.HIDDEN
        styles: Iterable[TextStyle | None] = [
            _find_css_style(attributes.get("style", "")),
            *map(self._named_styles.get, attributes.get("class", "").split()),
            self._named_styles.get(attributes.get("style-name", "")),
            _ELEMENT_STYLES.get(name),
        ]
        return next(filter(None, styles), None)

    def end_element(self, name: str) -> None:
        name, style = self._open_elements.pop()
        if name == "style":
            self.add_stylesheet("".join(self._stylesheet_parts))
            self._stylesheet_parts.clear()
        if style is TextStyle.HIDDEN:
            return
        self._separate_text(name)
        if name == self._dialect.table[0]:
            self.collector.end_table()
        elif name == self._dialect.table[1]:
            self.collector.end_row()
        elif name == self._dialect.table[2]:
            self.collector.end_cell()

    def _separate_text(self, name: str) -> None:
        if name in self._dialect.blocks:
            self.collector.separate_blocks()
        elif name in self._dialect.paragraphs:
            self.collector.end_nonblank_line()

    def add_text(self, text: str) -> None:
        name, style = self._open_elements[-1]
        if name == "style":
            self._stylesheet_parts.append(text)
        elif name == "pre" and style is not TextStyle.HIDDEN:
            *lines, rest = text.split("\n")
            for line in lines:
                self.collector.add_text(line)
                self.collector.end_line()
            self.collector.add_text(rest)
        else:
            self.collector.add_text(re.sub(r"[ \t\r\n]+", " ", text), style)


class _HtmlTarget:
    """Adapts a handler to the parser target interface of lxml."""

    def __init__(self, handler: _MarkupHandler) -> None:
        self.start = handler.start_element
        self.end = handler.end_element
        self.data = handler.add_text

    def close(self) -> None:
        pass
