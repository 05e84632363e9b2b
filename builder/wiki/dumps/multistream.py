"""Random access to multistream dumps, whose index gives the offset of each page's bz2 stream of 100 pages."""

import re
from collections.abc import Generator, Iterator, Set
from contextlib import closing
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from builder.support.compression import make_corrupt_file_error
from builder.support.errors import BuilderError
from builder.wiki.dumps.chunks import LANGLINKS_AND_INDEX_LIMIT, read_chunks, read_stream_chunks
from builder.wiki.dumps.pages import KeyField, extract_page_key, split_pages, unescape_xml

# Far more than the compressed size of 100 pages.
MAX_STREAM_BYTES = 256 << 20
# Wikimedia writes 100.
MAX_STREAM_PAGES = 100_000
_MAX_INDEX_LINE_BYTES = 4096
# A line is `offset:page_id:title`. Each pattern captures the offset and the key.
_INDEX_LINE_PATTERNS = {
    "id": re.compile(rb"(\d{1,18}):(\d+):.*"),
    "title": re.compile(rb"(\d{1,18}):\d+:([^\r\n]*)"),
}


class Stream(NamedTuple):
    """The bz2 stream between the byte offsets `start` and `stop` of a multistream file."""

    xml_path: Path
    index_path: Path
    start: int
    stop: int

    def read_pages(self, keys: Set[bytes], field: KeyField) -> Iterator[bytes]:
        """Yield the XML of the pages whose `field` is in `keys`, and stop decompressing after the last."""
        remaining_keys = set(keys)
        with closing(self._read_chunks()) as chunks:
            for page_xml in split_pages(chunks, self.xml_path, require_closing_tag=False):
                key = extract_page_key(page_xml, field)
                if key in remaining_keys:
                    remaining_keys.remove(key)
                    yield page_xml
                if not remaining_keys:
                    # Read one more chunk, because a bz2 block's CRC is verified only at its end.
                    next(chunks, None)
                    return
        raise self._create_mismatch_error()

    def verify_as_last_stream(self, expected_page_count: int) -> None:
        """Detect a truncated index or dump, which would otherwise lose its last pages silently."""
        pages = split_pages(self._read_chunks(), self.xml_path, require_closing_tag=True)
        if sum(1 for _ in pages) != expected_page_count:
            raise self._create_mismatch_error()

    def _read_chunks(self) -> Generator[bytes, None, None]:
        with self.xml_path.open("rb") as file:
            file.seek(self.start)
            has_bz2_signature = file.read(3) == b"BZh"
        if not has_bz2_signature or not 0 < self.stop - self.start <= MAX_STREAM_BYTES:
            raise self._create_mismatch_error()
        return read_stream_chunks(self.xml_path, self.start, self.stop)

    def _create_mismatch_error(self) -> BuilderError:
        return BuilderError(
            f"{self.index_path} does not match {self.xml_path.name}: one is truncated or from another dump. "
            "Download both again, or delete the index to read the pages without it."
        )


def locate_pages(
    dump_path: Path, dump_index_path: Path, keys: Set[bytes], field: KeyField, thread_count: int = 1
) -> Iterator[tuple[Stream, bytes]]:
    """Yield (stream, key) for each of `keys` that the index lists, in the order of the dump."""
    dump_size = dump_path.stat().st_size
    stream = Stream(dump_path, dump_index_path, 0, dump_size)
    stream_keys: list[bytes] = []
    entries = chain.from_iterable(_read_index(dump_index_path, field, thread_count))
    for offset_digits, stream_entries in groupby(entries, itemgetter(0)):
        offset = int(offset_digits)
        if offset >= dump_size:
            raise make_corrupt_file_error(dump_path, "its index lists pages past its end")
        if offset < stream.start:
            raise make_corrupt_file_error(dump_index_path, "its offsets are not in ascending order")
        # The previous stream stops where this one starts.
        yield from _select_requested(stream._replace(stop=offset), stream_keys, keys)
        stream = stream._replace(start=offset)
        stream_keys = list(map(itemgetter(1), islice(stream_entries, MAX_STREAM_PAGES + 1)))
        if len(stream_keys) > MAX_STREAM_PAGES:
            raise make_corrupt_file_error(
                dump_index_path, f"it lists more than {MAX_STREAM_PAGES:,} pages in one stream"
            )
    stream.verify_as_last_stream(len(stream_keys))
    yield from _select_requested(stream, stream_keys, keys)


def _select_requested(
    stream: Stream, stream_keys: list[bytes], requested_keys: Set[bytes]
) -> list[tuple[Stream, bytes]]:
    distinct_keys = dict.fromkeys(filter(requested_keys.__contains__, stream_keys))
    return [(stream, key) for key in distinct_keys]


def _read_index(path: Path, field: KeyField, thread_count: int) -> Iterator[list[tuple[bytes, bytes]]]:
    """Yield batches of (offset, key). Titles in the index are XML-escaped."""
    partial_line = b""
    for chunk in chain(read_chunks(path, thread_count, LANGLINKS_AND_INDEX_LIMIT), [b"\n"]):
        lines, _, partial_line = (partial_line + chunk).rpartition(b"\n")
        if len(partial_line) > _MAX_INDEX_LINE_BYTES:
            raise make_corrupt_file_error(
                path, f"it is not a list of pages: a line exceeds {_MAX_INDEX_LINE_BYTES:,} bytes"
            )
        yield _INDEX_LINE_PATTERNS[field].findall(unescape_xml(lines))
