"""Links: spans of source and target sentences that translate each other."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from builder.sentence_alignment.document import DocumentPair
from builder.text.tokenization import Pair

# (source sentence index, target sentence index)
Cell = tuple[int, int]
# (side, sentence index)
SentenceId = tuple[int, int]


class Link(NamedTuple):
    source: range
    target: range

    @classmethod
    def from_cell(cls, cell: Cell) -> "Link":
        source_index, target_index = cell
        return cls(range(source_index, source_index + 1), range(target_index, target_index + 1))

    @property
    def size(self) -> int:
        """The sentence count over both sides."""
        return len(self.source) + len(self.target)

    @property
    def sentence_ids(self) -> list[SentenceId]:
        return [(side, index) for side, span in enumerate(self) for index in span]

    def replace_span(self, side: int, span: range) -> "Link":
        return Link(self.source, span) if side else Link(span, self.target)

    def get_texts(self, pair: DocumentPair) -> Pair:
        source = " ".join(pair.source.sentences[self.source.start : self.source.stop])
        target = " ".join(pair.target.sentences[self.target.start : self.target.stop])
        return source, target


def add_null_alignments(links: Sequence[Link], source_count: int, target_count: int) -> Iterator[Link]:
    """Yield `links`, each preceded by null alignments for the unaligned sentences directly before it.

    A null alignment has one empty span. Those at the ends of the documents come last.
    """
    aligned_source = {index for link in links for index in link.source}
    aligned_target = {index for link in links for index in link.target}
    end_sentinel = Link.from_cell((source_count, target_count))
    for link in [*links, end_sentinel]:
        for index in _find_unaligned_run(link.source.start, aligned_source):
            yield Link(range(index, index + 1), range(0))
        for index in _find_unaligned_run(link.target.start, aligned_target):
            yield Link(range(0), range(index, index + 1))
        if link is not end_sentinel:
            yield link


def _find_unaligned_run(stop: int, aligned_indices: set[int]) -> range:
    """Return the longest run of unaligned indices that ends just before `stop`."""
    start = stop
    while start > 0 and start - 1 not in aligned_indices:
        start -= 1
    return range(start, stop)
