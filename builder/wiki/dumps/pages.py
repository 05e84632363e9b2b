"""MediaWiki's XML export format. Pages are split as bytes, so that only the requested ones are parsed."""

import html
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from builder.support.compression import make_corrupt_file_error
from builder.support.errors import BuilderError
from builder.wiki.dumps.chunks import read_chunks, read_prefix
from builder.wiki.prose import MAX_PAGE_BYTES

# Escaping expands a byte of wikitext to at most six bytes of XML, and a page has other elements too.
MAX_PAGE_XML_BYTES = 7 * MAX_PAGE_BYTES
_DUMP_CLOSING_TAG = b"</mediawiki>"
_PAGE_CLOSING_TAG = b"</page>"

# The element by which a page is looked up: a link names its source by id and its target by title.
KeyField = Literal["id", "title"]
_KEY_PATTERNS = {field: re.compile(rf"<{field}>([^<]*)<".encode()) for field in ("id", "title")}
# The metadata of a page, which is the elements before its first <revision>, fits in this many bytes.
_METADATA_BYTES = 4096
# A parsed element or attribute takes many times the memory of its XML. A revision has about 30 tags.
_MAX_TAG_COUNT = 200_000
_OVERSIZED_TAG = re.compile(rb"<\w[^<>]{4096}")
_XML_ENTITY = re.compile(rb"&(?:amp|quot|apos|lt|gt|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")


class Header(NamedTuple):
    """The <siteinfo> element of a dump."""

    # The database name, such as "bawiki", if the dump gives one.
    wiki: str | None
    namespaces: dict[int, str]


class Page(NamedTuple):
    title: str
    page_id: int
    revision_id: int
    namespace: int
    # The title of the redirect's target.
    redirect: str | None
    # None if the page exceeds MAX_PAGE_XML_BYTES.
    text: str | None


def read_header(path: Path) -> Header:
    prefix = read_prefix(path, b"</siteinfo>").partition(b"<page")[0]
    if b"<!DOCTYPE" in prefix or b"<!ENTITY" in prefix:
        raise BuilderError(
            f"{path} declares a DOCTYPE or XML entities, which are refused: no Wikimedia dump has them. "
            "Use an unaltered dump."
        )
    if b"<mediawiki" not in prefix:
        raise BuilderError(
            f"{path} is empty or not a MediaWiki dump. Give a pages-articles file as Wikimedia publishes it: "
            "UTF-8 XML named .xml, .xml.bz2 or .xml.gz."
        )
    header_xml = re.split(rb"(?<=</siteinfo>)|</mediawiki>", prefix)[0]
    root = _parse_xml(header_xml + _DUMP_CLOSING_TAG, path, "its header")
    names = {element.get("key", ""): element.text for element in root.iterfind(".//{*}namespace")}
    namespaces = {int(key): name for key, name in names.items() if name and re.fullmatch(r"-?\d{1,9}", key)}
    return Header(root.findtext(".//{*}dbname"), namespaces)


def scan_pages(path: Path, thread_count: int = 1) -> Generator[bytes, None, None]:
    """Yield the XML of every page of a dump file, as `split_pages` does."""
    with closing(read_chunks(path, thread_count)) as chunks:
        yield from split_pages(chunks, path, require_closing_tag=True)


def split_pages(chunks: Iterable[bytes], path: Path, *, require_closing_tag: bool) -> Iterator[bytes]:
    """Yield the XML of each page without its closing tag, or only the metadata of an oversized page.

    With `require_closing_tag`, the chunks must end with </mediawiki>. `path` is for error messages.
    """
    buffer = b""
    # Not empty while the rest of an oversized page is being skipped.
    oversized_metadata = b""
    for chunk in chunks:
        *pages, buffer = (buffer + chunk).split(_PAGE_CLOSING_TAG)
        if pages and oversized_metadata:
            pages[0] = oversized_metadata
            oversized_metadata = b""
        yield from map(_strip_before_page_tag, pages)
        if oversized_metadata or len(buffer) > MAX_PAGE_XML_BYTES:
            oversized_metadata = oversized_metadata or _extract_metadata(buffer)
            # The closing tag may straddle two chunks.
            buffer = buffer[-_METADATA_BYTES:]
    if oversized_metadata or b"<page>" in buffer:
        raise make_corrupt_file_error(path, "it ends in the middle of a page")
    if require_closing_tag and _DUMP_CLOSING_TAG not in buffer:
        raise make_corrupt_file_error(path, "its closing tag is missing")


def extract_page_key(page_xml: bytes, field: KeyField) -> bytes:
    """Return the unescaped text of the page's `field` element, without parsing the page."""
    match = _KEY_PATTERNS[field].search(page_xml, 0, _METADATA_BYTES)
    return unescape_xml(match[1]) if match else b""


def unescape_xml(text: bytes) -> bytes:
    return _XML_ENTITY.sub(lambda match: html.unescape(match[0].decode()).encode(), text)


def parse_page(page_xml: bytes, path: Path) -> Page:
    """Parse an item of `split_pages`, and take its last revision. `path` is for error messages."""
    title = extract_page_key(page_xml, "title").decode(errors="replace")
    description = f"page {title!r}"
    if _has_excessive_markup(page_xml):
        raise make_corrupt_file_error(
            path, f"{description} has more than {_MAX_TAG_COUNT:,} XML tags or a tag over 4,096 bytes"
        )
    page = _parse_xml(page_xml + _PAGE_CLOSING_TAG, path, description)
    redirect = page.find("redirect")
    revisions = page.findall("revision")
    try:
        return Page(
            title=page.findtext("title", ""),
            page_id=_parse_int64(page.findtext("id", "")),
            revision_id=_parse_int64(revisions[-1].findtext("id", "0")) if revisions else 0,
            namespace=_parse_int64(page.findtext("ns", "")),
            redirect=None if redirect is None else redirect.get("title", ""),
            text=revisions[-1].findtext("text", "") if revisions else None,
        )
    except ValueError as error:
        raise make_corrupt_file_error(path, f"{description} lacks a number in <id> or <ns>") from error


def _has_excessive_markup(page_xml: bytes) -> bool:
    # Most pages are too short to need the scan.
    if len(page_xml) <= _MAX_TAG_COUNT:
        return False
    return page_xml.count(b"<") > _MAX_TAG_COUNT or _OVERSIZED_TAG.search(page_xml) is not None


def _parse_int64(text: str) -> int:
    number = int(text)
    if number.bit_length() > 63:
        raise ValueError(text)
    return number


def _strip_before_page_tag(text: bytes) -> bytes:
    return text[max(text.find(b"<page>"), 0) :]


def _extract_metadata(text: bytes) -> bytes:
    return _strip_before_page_tag(text)[:_METADATA_BYTES].partition(b"<revision>")[0]


def _parse_xml(text: bytes, path: Path, description: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise make_corrupt_file_error(path, f"the XML of {description} is malformed: {error}") from error
