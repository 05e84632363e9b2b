"""Turn the consecutive rows of a user's corpus into sentence pairs."""

from collections.abc import Sequence
from itertools import chain

from builder.filtering.plain_text import (
    NORMALIZATION_PREFILTER,
    build_repair_prefilter,
    repair_matching_texts,
)
from builder.languages import Profile
from builder.sentence_alignment.gale_church import align_by_length
from builder.text.list_markers import remove_unshared_row_markers
from builder.text.normalization import normalize_text
from builder.text.segmentation import DocumentSegmenter
from builder.text.speech import group_speech_pairs
from builder.text.tokenization import Pair

# A row is a paragraph if its sides average this many characters and sentences.
_MIN_PARAGRAPH_LENGTH = 300
_MIN_PARAGRAPH_SENTENCES = 3
# A row of two sentences a side is split only from this length.
_MIN_LONG_ROW_LENGTH = 700


class RowRepairer:
    def __init__(self, source: Profile, target: Profile) -> None:
        self._source = DocumentSegmenter(source)
        self._target = DocumentSegmenter(target)
        self._source_prefilter = build_repair_prefilter(source)
        self._target_prefilter = build_repair_prefilter(target)

    def repair_rows(self, rows: Sequence[Pair]) -> list[Pair]:
        """Split paragraphs, repair the text, remove one-sided list markers and join speech to its lead-in."""
        rows = remove_unshared_row_markers(rows)
        sources = repair_matching_texts(
            [source for source, _ in rows], self._source.repair_text, self._source_prefilter
        )
        targets = repair_matching_texts(
            [target for _, target in rows], self._target.repair_text, self._target_prefilter
        )
        pairs: list[Pair] = []
        for row, repaired_row in zip(rows, zip(sources, targets, strict=True), strict=True):
            pairs += self._split_paragraph(row) or [repaired_row]
        return [_join_pairs(pairs[group.start : group.stop]) for group in group_speech_pairs(pairs)]

    def _split_paragraph(self, row: Pair) -> list[Pair] | None:
        """Return the repaired and aligned sentences of `row`, or None if it is no paragraph."""
        source, target = row
        mean_length = (len(source) + len(target)) / 2
        if mean_length < _MIN_PARAGRAPH_LENGTH:
            return None
        source_sentences = self._source.segment_lines(source.split("\n")).sentences
        min_count = 2 if mean_length >= _MIN_LONG_ROW_LENGTH else _MIN_PARAGRAPH_SENTENCES
        if len(source_sentences) < min_count:
            return None
        target_sentences = self._target.segment_lines(target.split("\n")).sentences
        if len(target_sentences) < min_count:
            return None
        return align_by_length(source_sentences, target_sentences)


def normalize_rows(rows: Sequence[Pair]) -> list[Pair]:
    """Apply only `normalize_text`, to the rows of a published corpus."""
    texts = repair_matching_texts(list(chain.from_iterable(rows)), normalize_text, NORMALIZATION_PREFILTER)
    return list(zip(texts[::2], texts[1::2], strict=True))


def _join_pairs(pairs: Sequence[Pair]) -> Pair:
    if len(pairs) == 1:
        return pairs[0]
    return " ".join(source for source, _ in pairs), " ".join(target for _, target in pairs)
