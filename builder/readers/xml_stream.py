"""Streaming XML parsing with expat, within limits on token size, nesting depth, empty markup and entities."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Protocol
from xml.parsers import expat

from builder.support.errors import BuilderError

# Expat buffers a whole tag, comment or declaration, and parses it again with each chunk.
MAX_TOKEN_BYTES = 4_000_000
MAX_DEPTH = 1000
MAX_ELEMENTS_WITHOUT_TEXT = 1_000_000
MAX_ENTITY_LENGTH = 256

_CUSTOM_ENTITY_REFERENCE = re.compile(r"&(?!#|(?:amp|lt|gt|quot|apos);)[^\s;&]+;")


class XmlHandler(Protocol):
    def start_element(self, name: str, attributes: dict[str, str]) -> None: ...

    def end_element(self, name: str) -> None: ...

    def add_text(self, text: str) -> None: ...


def parse_xml(
    file: object, chunks: Iterable[bytes], handler: XmlHandler, namespace_separator: str | None = None
) -> Iterator[None]:
    """Send the events of `chunks` to `handler`. Yield after each chunk, so the caller can drain its results.

    `file` is for error messages. With `namespace_separator`, element names start with their namespace URI.
    """
    parser = _create_parser(file, handler, namespace_separator)
    received_bytes = 0
    parsed_bytes = 0
    try:
        for chunk in chunks:
            parser.Parse(chunk)
            received_bytes += len(chunk)
            parsed_bytes = max(parsed_bytes, parser.CurrentByteIndex)
            if received_bytes - parsed_bytes > MAX_TOKEN_BYTES:
                raise _make_limit_error(file, f"{MAX_TOKEN_BYTES // 10**6} MB for one XML tag or comment")
            yield
        parser.Parse(b"", True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise BuilderError(f"{file} is not well-formed XML ({error}). Export it again, as UTF-8.") from error
    yield


def _create_parser(file: object, handler: XmlHandler, namespace_separator: str | None) -> expat.XMLParserType:
    depth = 0
    elements_since_text = 0

    def start_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth, elements_since_text
        depth += 1
        elements_since_text += 1
        if depth > MAX_DEPTH:
            raise _make_limit_error(file, f"{MAX_DEPTH:,} nested XML elements")
        if elements_since_text > MAX_ELEMENTS_WITHOUT_TEXT:
            raise _make_limit_error(
                file, f"{MAX_ELEMENTS_WITHOUT_TEXT:,} consecutive XML elements with no text"
            )
        handler.start_element(name, attributes)

    def end_element(name: str) -> None:
        nonlocal depth
        depth -= 1
        handler.end_element(name)

    def add_text(text: str) -> None:
        nonlocal elements_since_text
        if not text.isspace():
            elements_since_text = 0
        handler.add_text(text)

    def check_entity(_name: str, _is_parameter: bool, value: str | None, *_: str | None) -> None:
        if value and (len(value) > MAX_ENTITY_LENGTH or _CUSTOM_ENTITY_REFERENCE.search(value)):
            raise _make_limit_error(
                file, f"{MAX_ENTITY_LENGTH} characters, and no nesting, for an XML entity"
            )

    parser = expat.ParserCreate(namespace_separator=namespace_separator)
    parser.buffer_text = True
    parser.StartElementHandler = start_element
    parser.EndElementHandler = end_element
    parser.CharacterDataHandler = add_text
    parser.EntityDeclHandler = check_entity
    # Some tools write HTML entities without declaring them. No DTD is ever fetched.
    parser.UseForeignDTD(True)
    parser.SkippedEntityHandler = lambda name, _: handler.add_text(html.unescape(f"&{name};"))
    return parser


def _make_limit_error(file: object, limit: str) -> BuilderError:
    return BuilderError(
        f"{file} exceeds the limit of {limit}. Export it again, or check that it is the right file."
    )
