"""The CRF forward-backward pass over candidate links."""

from itertools import combinations, pairwise
from random import Random

import numpy as np
import pytest

from builder.sentence_alignment.forward_backward import get_link_bounds, run_forward_backward
from builder.sentence_alignment.links import Link


@pytest.mark.parametrize("seed", range(5))
def test_forward_backward_matches_brute_force_enumeration(seed):
    random = Random(seed)
    spans = [range(start, start + random.randint(1, 2)) for start in random.choices(range(6), k=16)]
    links = list(map(Link, spans[:8], spans[8:]))
    scores = np.array([random.gauss(0, 2) for _ in range(8)])
    sorted_indices = sorted(range(8), key=lambda index: links[index].source.start)
    adjacency_counts = {}
    for size in range(9):
        for subset in combinations(sorted_indices, size):
            gaps = [
                [after.start - before.stop for before, after in zip(links[left], links[right], strict=True)]
                for left, right in pairwise(subset)
            ]
            is_monotonic = np.min(gaps, initial=0) == 0
            if is_monotonic:
                adjacency_counts[subset] = gaps.count([0, 0])
    weights = np.exp([scores[list(subset)].sum() + 1.5 * count for subset, count in adjacency_counts.items()])
    probabilities = weights / weights.sum()
    result = run_forward_backward(get_link_bounds(links), scores, adjacency_weight=1.5)
    assert result.posteriors == pytest.approx(
        [probabilities @ [index in subset for subset in adjacency_counts] for index in range(8)]
    )
    assert result.expected_adjacency_count == pytest.approx(probabilities @ list(adjacency_counts.values()))
    assert result.log_partition == pytest.approx(np.log(weights.sum()))
