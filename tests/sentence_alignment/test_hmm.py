"""HMM match posteriors, on synthetic log likelihood ratios."""

import numpy as np
import pytest

from builder.sentence_alignment.hmm import compute_match_posteriors

MATCH_SCORE = 10.0
MISMATCH_SCORE = -10.0


def make_scores(target_indices, target_count=None):
    """Return scores in which source sentence i matches target_indices[i] and nothing else."""
    source_count = len(target_indices)
    scores = np.full((source_count, target_count or source_count), MISMATCH_SCORE)
    scores[range(source_count), target_indices] = MATCH_SCORE
    return scores


@pytest.mark.parametrize("target_indices", [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [3, 4, 0, 1, 2]])
def test_high_scores_match_in_any_order(target_indices):
    posteriors = compute_match_posteriors(make_scores(target_indices), 0.5)
    assert np.allclose(posteriors, np.eye(5)[target_indices], atol=0.01)


def test_order_prior_breaks_tie_between_equal_scores():
    scores = make_scores([0, 1, 2], target_count=30)
    scores[1, [1, 20]] = 2
    posteriors = compute_match_posteriors(scores, 0.5)
    assert posteriors[1, 1] > 0.9
    assert posteriors[1, 20] < 0.05


def test_order_prior_does_not_override_negative_score():
    scores = make_scores([0, 1, 2])
    scores[1, 1] = -6
    assert compute_match_posteriors(scores, 0.5)[1, 1] < 0.05


def test_posteriors_of_sources_competing_for_one_target_sum_to_one():
    posteriors = compute_match_posteriors(np.array([[MATCH_SCORE], [MATCH_SCORE]]), 0.5)
    assert posteriors.sum() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (3, 7), (1500, 30)])
def test_extreme_scores_give_valid_probabilities(shape):
    random = np.random.default_rng(0)
    is_impossible = random.random(shape) < 0.2
    assert is_impossible.any() or shape == (1, 1)
    scores = np.where(is_impossible, -np.inf, random.normal(0, 300, shape))
    posteriors = compute_match_posteriors(scores, 0.8)
    assert posteriors.shape == shape
    assert (posteriors >= 0).all()
    assert (posteriors.sum(axis=1) <= 1 + 1e-9).all()
    assert not posteriors[is_impossible].any()
