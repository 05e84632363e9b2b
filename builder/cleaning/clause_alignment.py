"""Aligns the clause templates of a bot-written source text with those of its target text."""

from collections.abc import Iterable, Iterator, Sequence
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from builder.cleaning.clause_scorer import ClauseScorer
from builder.cleaning.clauses import count_masks
from builder.sentence_alignment.links import Cell, Link

# The clause templates of the source and of the target, in order.
TemplateLists = tuple[tuple[str, ...], tuple[str, ...]]
# From this score two clauses match wherever they are. From the lower one, they match beside another match.
_MIN_ANCHOR_SCORE = 0.55
_MIN_ADJACENT_SCORE = 0.2
# Subtracted from each score in the chain of anchors, so that several poor matches cannot displace a good one.
_ANCHOR_COST = 0.35
# A link takes an adjacent clause if that raises its cosine, less this weight times its length imbalance.
_IMBALANCE_WEIGHT = 0.1
_LENGTH_SMOOTHING = 10
_MIN_EXTENSION_GAIN = 0.02
# Before the weaker matches are linked, an extension must gain more, or it would take one of their clauses.
_MIN_ANCHOR_EXTENSION_GAIN = 0.12
# A clause that is still unaligned at the end may be taken at no gain, or at this loss if it supplies a slot.
_MIN_SLOT_EXTENSION_GAIN = -0.05
_MAX_EXTENSION_ROUNDS = 5
# The score that forces an existing link into a monotonic chain.
_FIXED_SCORE = 100.0


class Extension(NamedTuple):
    """A link, and the same link with an adjacent unaligned clause."""

    link: Link
    extended: Link
    side: int
    clause_index: int


class ClauseAlignment:
    """Links between runs of clauses. A clause that is in no link has no counterpart."""

    def __init__(self, templates: TemplateLists, scorer: ClauseScorer) -> None:
        self.templates = templates
        self.links: list[Link] = []
        # False if a link has an extension that did not clearly improve it.
        self.is_certain = True
        self._scorer = scorer
        sources, targets = templates
        # Both have shape (source clause, target clause).
        self._scores = np.array([[scorer.score(source, target) for target in targets] for source in sources])
        self._is_outranked = np.array(
            [[scorer.is_outranked(source, target) for target in targets] for source in sources]
        )

    def get_texts(self, link: Link) -> tuple[str, str]:
        sources, targets = self.templates
        return ", ".join(sources[index] for index in link.source), ", ".join(
            targets[index] for index in link.target
        )

    def list_unaligned(self, side: int) -> list[int]:
        aligned = {index for link in self.links for index in link[side]}
        return [index for index in range(len(self.templates[side])) if index not in aligned]

    def compute_imbalance(self, link: Link) -> float:
        """Return the distance of the link's log length ratio from that of the corpus."""
        source, target = self.get_texts(link)
        log_ratio = log((len(source) + _LENGTH_SMOOTHING) / (len(target) + _LENGTH_SMOOTHING))
        return abs(log_ratio - self._scorer.statistics.log_length_ratio)

    def add_anchors(self) -> None:
        """Link the clauses that clearly match: first those in order, then the reordered ones."""
        is_candidate = (self._scores >= _MIN_ANCHOR_SCORE) & ~self._is_outranked
        # Weaker matches take part in the chain, so that similar neighbours keep their order.
        chain = find_best_chain(np.where(self._is_outranked, 0, self._scores - _ANCHOR_COST))
        self.links += [Link.from_cell(cell) for cell in chain if is_candidate[cell]]
        while (remaining := is_candidate & self._get_unaligned_mask()).any():
            row, column = np.argwhere(remaining)[self._scores[remaining].argmax()].tolist()
            self.links.append(Link.from_cell((row, column)))

    def add_adjacent_links(self) -> None:
        """Link the clauses that their position supports, and that no better partner contradicts."""
        is_candidate = (self._scores >= _MIN_ADJACENT_SCORE) & ~self._is_outranked
        while self._add_monotonic_links(is_candidate & self._get_adjacent_mask()):
            pass

    def add_tentative_links(self) -> None:
        """Link the outranked clauses too: one may be a part of the other, which an extension completes."""
        self._add_monotonic_links((self._scores >= _MIN_ADJACENT_SCORE) & self._get_adjacent_mask())

    def remove_outranked_links(self) -> None:
        self.links = [link for link in self.links if not self._scorer.is_outranked(*self.get_texts(link))]

    def iter_extensions(self) -> Iterator[Extension]:
        for side in (0, 1):
            unaligned = self.list_unaligned(side)
            for link in self.links:
                span = link[side]
                for index in (span.start - 1, span.stop):
                    if index in unaligned:
                        extended_span = range(min(span.start, index), max(span.stop, index + 1))
                        yield Extension(link, link.replace_span(side, extended_span), side, index)

    def apply_best_extensions(self, min_gain: float) -> bool:
        """Extend each link by at most one clause that clearly improves it. Return whether any was."""
        return self._apply_extensions(self.iter_extensions(), min_gain)

    def apply_uncertain_extensions(self) -> None:
        """Extend links by clauses that fit their lengths, and whose words LaBSE may not know."""
        extensions = [
            extension
            for extension in self.iter_extensions()
            if self.compute_imbalance(extension.extended) < self.compute_imbalance(extension.link)
            and not self._scorer.find_usual_partner(
                extension.side, self.templates[extension.side][extension.clause_index]
            )
        ]
        with_slots = list(filter(self._supplies_missing_slot, extensions))
        has_added_slot = self._apply_extensions(with_slots, _MIN_SLOT_EXTENSION_GAIN)
        has_added_clause = self._apply_extensions(extensions, 0)
        self.is_certain = not (has_added_slot or has_added_clause)

    def _supplies_missing_slot(self, extension: Extension) -> bool:
        """Return whether the extension adds a name or a number of which the other side has more."""
        side = extension.side
        mask_counts = list(map(count_masks, self.get_texts(extension.link)))
        added_count = count_masks(self.templates[side][extension.clause_index])
        return added_count > 0 and mask_counts[side] < mask_counts[1 - side]

    def _apply_extensions(self, extensions: Iterable[Extension], min_gain: float) -> bool:
        gains = {
            extension: self._score_link(extension.extended) - self._score_link(extension.link)
            for extension in extensions
        }
        accepted = [extension for extension, gain in gains.items() if gain > min_gain]
        for link, extended, side, index in sorted(accepted, key=lambda extension: -gains[extension]):
            if link in self.links and index in self.list_unaligned(side):
                self.links[self.links.index(link)] = extended
        return bool(accepted)

    def _score_link(self, link: Link) -> float:
        cosine = self._scorer.compute_cosine(*self.get_texts(link))
        return cosine - _IMBALANCE_WEIGHT * self.compute_imbalance(link)

    def _get_unaligned_mask(self) -> NDArray[np.bool_]:
        mask = np.zeros(self._scores.shape, np.bool_)
        mask[np.ix_(self.list_unaligned(0), self.list_unaligned(1))] = True
        return mask

    def _get_adjacent_mask(self) -> NDArray[np.bool_]:
        """Return the cells that are near a link or an end of the texts: at most one clause is skipped."""
        row_count, column_count = self._scores.shape
        mask = np.zeros(self._scores.shape, np.bool_)
        ends = [Link.from_cell((-1, -1)), Link.from_cell((row_count, column_count))]
        for source, target in self.links + ends:
            for row_skip, column_skip in ((0, 0), (0, 1), (1, 0)):
                after = source.stop + row_skip, target.stop + column_skip
                before = source.start - 1 - row_skip, target.start - 1 - column_skip
                for row, column in (after, before):
                    if 0 <= row < row_count and 0 <= column < column_count:
                        mask[row, column] = True
        return mask

    def _add_monotonic_links(self, is_candidate: NDArray[np.bool_]) -> bool:
        """Add the best candidates that cross neither each other nor a link. Return whether there was any."""
        is_candidate = is_candidate & self._get_unaligned_mask()
        if not is_candidate.any():
            return False
        gains = np.where(is_candidate, self._scores, 0)
        for link in self.links:
            gains[link.source.start, link.target.start] = _FIXED_SCORE
        cells = [cell for cell in find_best_chain(gains) if is_candidate[cell]]
        self.links += map(Link.from_cell, cells)
        return bool(cells)


def find_best_chain(gains: NDArray[np.float64]) -> list[Cell]:
    """Return the strictly increasing cells with the highest sum of positive `gains` (Needleman-Wunsch)."""
    row, column = gains.shape
    totals = np.zeros((row + 1, column + 1))
    for index, row_gains in enumerate(gains):
        totals[index + 1, 1:] = np.maximum.accumulate(
            np.maximum(totals[index, 1:], totals[index, :-1] + row_gains)
        )
    cells = []
    while row and column:
        if totals[row, column] == totals[row - 1, column]:
            row -= 1
        elif totals[row, column] == totals[row, column - 1]:
            column -= 1
        else:
            row -= 1
            column -= 1
            cells.append((row, column))
    return cells[::-1]


def align_clauses(
    template_lists: Iterable[TemplateLists], scorer: ClauseScorer
) -> dict[TemplateLists, ClauseAlignment]:
    """Align each distinct item. They advance together only to fill the encoder's batches."""
    distinct_lists = list(dict.fromkeys(template_lists))
    scorer.prefetch_with_competitors(
        [{template for lists in distinct_lists for template in lists[side]} for side in (0, 1)]
    )
    alignments = [ClauseAlignment(templates, scorer) for templates in distinct_lists]
    passes = (
        (ClauseAlignment.add_anchors, _MIN_ANCHOR_EXTENSION_GAIN),
        (ClauseAlignment.add_adjacent_links, _MIN_EXTENSION_GAIN),
        (ClauseAlignment.add_tentative_links, _MIN_EXTENSION_GAIN),
    )
    for add_links, min_gain in passes:
        for alignment in alignments:
            add_links(alignment)
        _extend_links(alignments, scorer, min_gain)
    for alignment in alignments:
        alignment.remove_outranked_links()
        alignment.apply_uncertain_extensions()
    return dict(zip(distinct_lists, alignments, strict=True))


def _extend_links(alignments: Sequence[ClauseAlignment], scorer: ClauseScorer, min_gain: float) -> None:
    for _ in range(_MAX_EXTENSION_ROUNDS):
        texts = [
            alignment.get_texts(extension.extended)
            for alignment in alignments
            for extension in alignment.iter_extensions()
        ]
        for side in (0, 1):
            scorer.prefetch(side, (pair[side] for pair in texts))
        alignments = [alignment for alignment in alignments if alignment.apply_best_extensions(min_gain)]
