"""Gale–Church alignment of one paragraph's sentences. It needs no model, so the pool's workers can run it."""

import re
from collections.abc import Sequence
from math import erfc, inf, log, sqrt

from builder.text.tokenization import WORD, Pair

# The prior probability of each link shape, as (source sentences, target sentences).
_PRIORS = {(1, 1): 0.88, (2, 1): 0.045, (1, 2): 0.045, (2, 2): 0.004, (3, 1): 0.004, (1, 3): 0.004}
_NULL_SHAPES = ((1, 0), (0, 1))
_NULL_COST = 6.0
# The variance of a translation's length, per character of the original.
_VARIANCE = 3.5
# Numbers and words that start alike are evidence for a link. Each shared one lowers its cost by this much.
_COGNATE_WEIGHT = 1.0
_COGNATE_LENGTH = 4
# Only the cells within this many sentences of the diagonal are searched, so the time is linear.
_BAND_WIDTH = 25


def align_by_length(source: Sequence[str], target: Sequence[str]) -> list[Pair]:
    """Return the texts of each link of the best alignment. A null alignment has one empty side."""
    length_ratio = sum(map(len, target)) / sum(map(len, source))
    source_cognates = list(map(_extract_cognates, source))
    target_cognates = list(map(_extract_cognates, target))
    band_width = _BAND_WIDTH + len(target) // len(source)
    # By cell: the cost of the best path to it, and the shape of that path's last link.
    best_paths = {(0, 0): (0.0, (0, 0))}
    for row in range(len(source) + 1):
        diagonal = row * len(target) // len(source)
        for column in range(max(diagonal - band_width, 0), min(diagonal + band_width, len(target)) + 1):
            for shape in (*_PRIORS, *_NULL_SHAPES):
                rows = slice(row - shape[0], row)
                columns = slice(column - shape[1], column)
                if (rows.start, columns.start) not in best_paths:
                    continue
                cost = best_paths[rows.start, columns.start][0]
                if shape in _NULL_SHAPES:
                    cost += _NULL_COST
                else:
                    shared = set().union(*source_cognates[rows]) & set().union(*target_cognates[columns])
                    cost += _compute_length_cost(source[rows], target[columns], length_ratio)
                    cost -= log(_PRIORS[shape]) + _COGNATE_WEIGHT * len(shared)
                if cost < best_paths.get((row, column), (inf,))[0]:
                    best_paths[row, column] = (cost, shape)
    pairs = []
    row = len(source)
    column = len(target)
    while row or column:
        _, (row_count, column_count) = best_paths[row, column]
        pairs.append(
            (" ".join(source[row - row_count : row]), " ".join(target[column - column_count : column]))
        )
        row -= row_count
        column -= column_count
    return pairs[::-1]


def _extract_cognates(sentence: str) -> set[str]:
    words = WORD.findall(sentence.lower())
    prefixes = {word[:_COGNATE_LENGTH] for word in words if len(word) >= _COGNATE_LENGTH}
    return prefixes | set(re.findall(r"\d+", sentence))


def _compute_length_cost(source: Sequence[str], target: Sequence[str], length_ratio: float) -> float:
    """Return the negative log probability of a difference in length at least this large."""
    source_length = sum(map(len, source))
    target_length = sum(map(len, target)) / length_ratio
    z_score = (target_length - source_length) / sqrt(_VARIANCE * (source_length + target_length) / 2)
    return -log(max(erfc(abs(z_score) / sqrt(2)), 1e-300))
