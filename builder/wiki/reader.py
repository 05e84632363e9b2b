"""Read the pages of a dump and extract their sentences in worker processes."""

import re
from collections.abc import Generator, Iterable, Iterator, Set
from contextlib import closing
from functools import lru_cache, partial
from importlib.metadata import version
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from builder.languages import Profile
from builder.support.batching import batched
from builder.support.cache import Cache
from builder.support.workers import WorkerPool
from builder.wiki.dumps.layouts import DumpPart
from builder.wiki.dumps.links import normalize_title
from builder.wiki.dumps.multistream import Stream, locate_pages
from builder.wiki.dumps.pages import KeyField, Page, extract_page_key, parse_page, scan_pages
from builder.wiki.prose import SentenceExtractor
from builder.wiki.store import ExtractedPage

# Increment this whenever a code change alters the sentences that are extracted from a page.
EXTRACTION_VERSION = 4
# Tasks are small enough to keep every worker busy on a small wiki, and large enough to amortize the IPC.
PAGES_PER_TASK = 24
BYTES_PER_TASK = 256 << 10
# The XML gives the target title of a redirect, but only the wikitext has its #section fragment.
_SECTION_REDIRECT = re.compile(r"[^\[]*\[\[[^\]|#]*#\s*[^\]|\s]")


class _WorkerContext(NamedTuple):
    # (profile, namespaces) as MessagePack. Bytes are hashable, so a worker can memoize the extractor.
    serialized_settings: bytes
    cache: Cache | None


def get_extraction_inputs(profile: Profile) -> tuple[object, ...]:
    """Return everything that determines a page's sentences, other than the page and its dump's namespaces."""
    library_versions = [version(name) for name in ("mwparserfromhell", "razdel")]
    return EXTRACTION_VERSION, library_versions, profile.code, profile.alphabet, profile.prose


class PageReader:
    def __init__(
        self, profile: Profile, namespaces: dict[int, str], workers: WorkerPool, cache: Cache | None = None
    ) -> None:
        """With a `cache`, only the pages that are missing from it are extracted."""
        self._context = _WorkerContext(msgspec.msgpack.encode((profile, namespaces)), cache)
        self._workers = workers

    def read_all_pages(self, path: Path) -> Generator[ExtractedPage, None, None]:
        with closing(scan_pages(path)) as xml_pages:
            yield from self._extract_in_workers(xml_pages, path)

    def read_selected_pages(
        self, part: DumpPart, keys: Set[bytes], key_field: KeyField, *, scan_to_end: bool
    ) -> Generator[ExtractedPage, None, None]:
        """Yield the pages whose `key_field` is in `keys`.

        A part without an index is scanned sequentially. `scan_to_end` continues the scan after the last key
        is found, which is the only way to detect a truncated file.
        """
        if part.index_path:
            locations = locate_pages(part.xml_path, part.index_path, keys, key_field, self._workers.count)
            extract_task = partial(_extract_indexed_pages, self._context, key_field)
            for pages in self._workers.map(extract_task, batched(locations, PAGES_PER_TASK)):
                yield from pages
        else:
            with closing(scan_pages(part.xml_path, self._workers.count)) as xml_pages:
                selected_pages = _select_pages(xml_pages, keys, key_field, scan_to_end)
                yield from self._extract_in_workers(selected_pages, part.xml_path)

    def _extract_in_workers(self, xml_pages: Iterable[bytes], path: Path) -> Iterator[ExtractedPage]:
        extract_task = partial(_extract_xml_pages, self._context, path)
        for pages in self._workers.map(extract_task, _batch_by_size(xml_pages)):
            yield from pages


def _select_pages(
    xml_pages: Iterable[bytes], keys: Set[bytes], key_field: KeyField, scan_to_end: bool
) -> Iterator[bytes]:
    """Yield the first page that matches each key."""
    remaining_keys = set(keys)
    for xml in xml_pages:
        key = extract_page_key(xml, key_field)
        if key in remaining_keys:
            remaining_keys.remove(key)
            yield xml
        if not remaining_keys and not scan_to_end:
            return


def _batch_by_size(xml_pages: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch = []
    batch_bytes = 0
    for xml in xml_pages:
        batch.append(xml)
        batch_bytes += len(xml)
        if batch_bytes >= BYTES_PER_TASK:
            yield batch
            batch = []
            batch_bytes = 0
    if batch:
        yield batch


def _extract_indexed_pages(
    context: _WorkerContext, key_field: KeyField, locations: list[tuple[Stream, bytes]]
) -> list[ExtractedPage]:
    """Decompress and extract the pages at `locations`, a non-empty list of (stream, page key) in one file."""
    xml_pages: list[bytes] = []
    for stream, stream_locations in groupby(locations, itemgetter(0)):
        xml_pages += stream.read_pages({key for _, key in stream_locations}, key_field)
    return _extract_xml_pages(context, stream.xml_path, xml_pages)


def _extract_xml_pages(context: _WorkerContext, path: Path, xml_pages: list[bytes]) -> list[ExtractedPage]:
    """Parse and extract `xml_pages`. `path` is only for error messages."""
    pages = [parse_page(xml, path) for xml in xml_pages]
    if context.cache is None:
        return [_extract_page(page, context.serialized_settings) for page in pages]

    def extract_missing(indices: list[int]) -> list[bytes]:
        extracted_pages = [_extract_page(pages[index], context.serialized_settings) for index in indices]
        return [msgspec.msgpack.encode(page) for page in extracted_pages]

    # The key is the full page content, since revision ids do not change when a user edits a dump.
    cache_keys = [msgspec.json.encode(page).decode() for page in pages]
    serialized_pages = context.cache.get_or_compute(cache_keys, extract_missing)
    return [msgspec.msgpack.decode(serialized, type=ExtractedPage) for serialized in serialized_pages]


@lru_cache(2)
def _get_extractor(serialized_settings: bytes) -> SentenceExtractor:
    profile, namespaces = msgspec.msgpack.decode(serialized_settings, type=tuple[Profile, dict[int, str]])
    return SentenceExtractor(profile, namespaces)


def _extract_page(page: Page, serialized_settings: bytes) -> ExtractedPage:
    """Extract the sentences of an article, or record why `page` is skipped."""
    make_result = partial(ExtractedPage, page.title, page.page_id, page.revision_id)
    if page.namespace != 0:
        return make_result(skip_reason="not_an_article")
    if page.redirect is not None:
        fragment = "#section" if _SECTION_REDIRECT.match(page.text or "") else ""
        return make_result(skip_reason="redirect", redirect_target=normalize_title(page.redirect) + fragment)
    if page.text is None:
        return make_result(skip_reason="page_size")
    result = _get_extractor(serialized_settings).extract_sentences(page.text, page.title)
    skip_reason = result.skip_reason
    if not skip_reason and not result.sentences:
        skip_reason = "no_sentences"
    return make_result(
        skip_reason=skip_reason,
        sentence_count=len(result.sentences),
        serialized_lost_to_templates=msgspec.msgpack.encode(dict(result.lost_to_templates)),
        serialized_sentences=msgspec.msgpack.encode(result.sentences),
    )
