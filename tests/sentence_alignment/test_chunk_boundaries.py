"""Chunking of long document pairs."""

import pytest

from builder.sentence_alignment.chunking import ChunkedDocuments
from builder.sentence_alignment.document import DocumentPair
from builder.text.document import Document
from testbed.translations import read_reference_pairs


@pytest.mark.usefixtures("shared")
def test_chunk_boundaries_are_aligned_despite_missing_chapter(languages):
    ba, ru = map(list, zip(*read_reference_pairs("news", "ba", "ru")[:3000], strict=True))
    del ru[1000:1400]
    pair = DocumentPair(*(Document(side, [True] * len(side)) for side in (ba, ru)))
    chunk_starts = [
        (source.start, target.start)
        for _, (source, target) in ChunkedDocuments([pair], languages).chunk_locations
    ]
    assert len(chunk_starts) >= 9
    assert all(row - column == (400 if row > 1000 else 0) for row, column in chunk_starts)
