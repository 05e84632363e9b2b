"""The aligner's input: document pairs, and lazily read collections of them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

from builder.text.document import Document
from builder.text.tokenization import Pair

# Bounds the memory of one similarity matrix: 4,000 source sentences by 4,000 target sentences.
MAX_CELLS = 16_000_000
_TASK_CELL_COUNT = MAX_CELLS // 8


class DocumentPair(NamedTuple):
    source: Document
    target: Document

    @property
    def sentence_counts(self) -> tuple[int, int]:
        return len(self.source.sentences), len(self.target.sentences)

    def select_spans(self, source_span: range, target_span: range) -> "DocumentPair":
        return DocumentPair(
            _slice_document(self.source, source_span), _slice_document(self.target, target_span)
        )


class DocumentCollection(NamedTuple):
    """Document pairs that each worker reads for itself, by index."""

    titles: Sequence[Pair]
    # For each pair, (source sentence count, target sentence count).
    sentence_counts: Sequence[tuple[int, int]]
    read_pairs: Callable[[Sequence[int]], list[DocumentPair]]

    @classmethod
    def from_pairs(cls, pairs: Sequence[DocumentPair]) -> "DocumentCollection":
        """Return an in-memory collection with empty titles."""
        sentence_counts = [pair.sentence_counts for pair in pairs]
        return cls([("", "")] * len(pairs), sentence_counts, partial(_select_pairs, pairs))

    @property
    def oversized_count(self) -> int:
        """The number of pairs that exceed MAX_CELLS."""
        return sum(prod(counts) > MAX_CELLS for counts in self.sentence_counts)

    @property
    def alignable_indices(self) -> list[int]:
        """The indices of the pairs that have no empty side and at most MAX_CELLS cells."""
        return [index for index, counts in enumerate(self.sentence_counts) if 0 < prod(counts) <= MAX_CELLS]

    def group_into_tasks(self, indices: Iterable[int], sentences_per_task: int) -> list[list[int]]:
        """End each task once it reaches `sentences_per_task` or, to bound memory, _TASK_CELL_COUNT."""
        tasks: list[list[int]] = []
        sentence_count = 0
        cell_count = 0
        for index in indices:
            if not tasks or sentence_count >= sentences_per_task or cell_count >= _TASK_CELL_COUNT:
                tasks.append([])
                sentence_count = 0
                cell_count = 0
            tasks[-1].append(index)
            sentence_count += sum(self.sentence_counts[index])
            cell_count += prod(self.sentence_counts[index])
        return tasks


def _slice_document(document: Document, span: range) -> Document:
    window = slice(span.start, span.stop)
    return Document(document.sentences[window], document.continues_previous[window], document.is_contiguous)


def _select_pairs(pairs: Sequence[DocumentPair], indices: Sequence[int]) -> list[DocumentPair]:
    return [pairs[index] for index in indices]
