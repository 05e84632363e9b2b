"""The CPU time to read a 500-page book in each format, up to its sentences."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Timing
from builder.languages import load_profile
from builder.readers.document_formats import read_document_lines
from builder.readers.input_file import InputFile
from builder.text.running_heads import remove_running_heads
from builder.text.segmentation import DocumentSegmenter
from testbed.documents import DOCUMENT_WRITERS, paginate_paragraphs
from testbed.translations import read_reference_pairs

_PAGE_COUNT = 500
_SENTENCES_PER_PARAGRAPH = 4


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    """CPU time, that of subprocesses included, is less disturbed by other jobs than wall time."""
    russian = [target for _, target in read_reference_pairs("news", "ba", "ru")]
    # The PDF writer embeds no font, so it has only Latin letters.
    english = [source for source, _ in read_reference_pairs("ntrex", "en", "ru")] * 10
    for suffix, write_document in DOCUMENT_WRITERS.items():
        code = "en" if suffix == ".pdf" else "ru"
        content = write_document(_select_paragraphs(english if code == "en" else russian))
        path = scratch / f"book{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        segmenter = DocumentSegmenter(load_profile(code))
        start = _get_cpu_seconds()
        lines = read_document_lines(InputFile(path))
        reader_seconds = _get_cpu_seconds() - start
        document = segmenter.segment_lines(remove_running_heads(lines))
        seconds = _get_cpu_seconds() - start
        note = f"CPU time; the format's reader {reader_seconds:.2f} s; {len(document.sentences):,} sentences"
        yield Timing(f"Read a {_PAGE_COUNT}-page {suffix} book", seconds, note=note)


def _select_paragraphs(sentences: list[str]) -> list[str]:
    paragraphs = [
        " ".join(sentences[start : start + _SENTENCES_PER_PARAGRAPH])
        for start in range(0, len(sentences), _SENTENCES_PER_PARAGRAPH)
    ]
    return paragraphs[: len(paragraphs) * _PAGE_COUNT // len(paginate_paragraphs(paragraphs))]


def _get_cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system
