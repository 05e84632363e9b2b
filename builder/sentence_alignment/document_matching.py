"""Match documents one to one by content: retrieve candidates without the encoder, then verify them."""

from collections.abc import Iterable, Sequence
from statistics import median

import numpy as np

from builder.sentence_alignment.document import DocumentPair
from builder.sentence_alignment.document_retrieval import retrieve_candidates
from builder.sentence_alignment.document_scoring import DocumentScorer
from builder.sentence_alignment.links import Cell
from builder.text.document import Document
from builder.word_alignment.encoded_sentence import LanguageEncoders

# The score from which content alone shows that two documents are a pair.
MIN_CONTENT_SCORE = 0.52
# A candidate needs a positive margin, unless it is among this many best: few documents give noisy margins.
_MIN_CANDIDATE_COUNT = 40
# A margin also suffices if it is at most this far below this percentile of the matches' margins.
_MARGIN_TOLERANCE = 0.08
_MARGIN_PERCENTILE = 10
# Each round verifies at most one candidate of each document.
_MAX_ROUND_COUNT = 6
# A pairing is coincidental if a sample of this size has a lower median score.
_PAIRING_SAMPLE_SIZE = 30
_MIN_MEDIAN_SCORE = 0.4
# Retrieval often agrees with fewer given pairs by chance.
_MIN_RETRIEVED_COUNT = 4


def match_documents(
    sources: Sequence[Document], targets: Sequence[Document], languages: LanguageEncoders
) -> dict[Cell, float]:
    """Return the matches as (source index, target index), in source order, with their scores."""
    if not sources or not targets:
        return {}
    margins = retrieve_candidates(sources, targets, languages)
    scorer = DocumentScorer(sources, targets, languages)
    scores: dict[Cell, float] = {}
    matches: list[Cell] = []
    for _ in range(_MAX_ROUND_COUNT):
        min_margin = _choose_min_margin([margins[cell] for cell in matches])
        candidates = [
            cell
            for rank, (cell, margin) in enumerate(margins.items())
            if (margin > min_margin or rank < _MIN_CANDIDATE_COUNT) and cell not in scores
        ]
        selected = _select_mutual_best(candidates, matches)
        scores.update(zip(selected, scorer.score_candidates(selected), strict=True))
        matches += [cell for cell in selected if scores[cell] >= MIN_CONTENT_SCORE]
    return {cell: scores[cell] for cell in sorted(matches)}


def score_given_pairs(pairs: Sequence[DocumentPair], languages: LanguageEncoders) -> list[float] | None:
    """Return the score of each of `pairs`, or None if a sample shows that the pairing is coincidental."""
    if not pairs:
        return []
    sources = [pair.source for pair in pairs]
    targets = [pair.target for pair in pairs]
    scorer = DocumentScorer(sources, targets, languages)
    cells = [(index, index) for index in range(len(pairs))]
    sample = cells[:: len(cells) // _PAIRING_SAMPLE_SIZE + 1]
    sample_scores = scorer.score_candidates(sample)
    if median(sample_scores) < _MIN_MEDIAN_SCORE and not _is_order_retrieved(sources, targets, languages):
        return None
    return sample_scores if sample == cells else scorer.score_candidates(cells)


def _is_order_retrieved(
    sources: Sequence[Document], targets: Sequence[Document], languages: LanguageEncoders
) -> bool:
    """Return whether retrieval mostly pairs equal indices. It can in a language that LaBSE scores low."""
    mutual_best = _select_mutual_best(retrieve_candidates(sources, targets, languages), matches=[])
    retrieved_count = sum(row == column for row, column in mutual_best)
    return retrieved_count >= max(len(sources) / 2, _MIN_RETRIEVED_COUNT)


def _choose_min_margin(match_margins: Sequence[float]) -> float:
    """Return 0, or less if the matches so far show that retrieval is weak for these languages."""
    if not match_margins:
        return 0
    return min(float(np.percentile(match_margins, _MARGIN_PERCENTILE)) - _MARGIN_TOLERANCE, 0)


def _select_mutual_best(ranked_candidates: Iterable[Cell], matches: Sequence[Cell]) -> list[Cell]:
    """Of the candidates whose documents are both unmatched, return those that are the first of both."""
    matched_rows = {row for row, _ in matches}
    matched_columns = {column for _, column in matches}
    seen_rows: set[int] = set()
    seen_columns: set[int] = set()
    selected = []
    for row, column in ranked_candidates:
        if row in matched_rows or column in matched_columns:
            continue
        if row not in seen_rows and column not in seen_columns:
            selected.append((row, column))
        seen_rows.add(row)
        seen_columns.add(column)
    return selected
