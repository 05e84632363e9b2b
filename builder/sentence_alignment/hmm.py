"""Posterior probabilities of one-to-one sentence matches, from a hidden Markov model (HMM).

The HMM steps through the source sentences, and its state is the position of the last matched target
sentence. A source sentence is either unaligned, which keeps the state, or matches a target sentence. That
is usually just after the last one but can be anywhere, so order is a prior and not a constraint.
"""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

# The probability of a jump to a uniformly random target sentence.
_JUMP_PROBABILITY = 0.12
# The probability that the next match is 0, 1, 2… target sentences after the last.
_STEP_PROBABILITIES = np.array([0, 0.56, 0.19, 0.09, 0.05, 0.035, 0.025, 0.02, 0.015, 0.015]) * (
    1 - _JUMP_PROBABILITY
)
_MAX_LOG_LIKELIHOOD_RATIO = 14.0
_BELIEF_PROPAGATION_ITERATION_COUNT = 4


def compute_match_posteriors(log_likelihood_ratios: Matrix, match_rate: float) -> Matrix:
    """Run HMM forward-backward, then apply the one-to-one constraint.

    The input and the result have shape (source, target). `match_rate` is the prior probability that a
    source sentence has a match.
    """
    source_count, target_count = log_likelihood_ratios.shape
    # State 0 is the start of the target document, which matches nothing. State i + 1 is target sentence i.
    state_count = target_count + 1
    prior_odds = match_rate / (1 - match_rate)
    emissions = np.zeros((source_count, state_count))
    emissions[:, 1:] = np.exp(np.minimum(log_likelihood_ratios, _MAX_LOG_LIKELIHOOD_RATIO)) * prior_odds
    # From each state, the probability of a jump to one given sentence. Steps past the end count as jumps.
    jump_probabilities = (1 - _sum_over_next_states(np.ones(state_count))) / target_count

    forward, forward_matched = _run_forward_pass(emissions, jump_probabilities)
    backward = _run_backward_pass(emissions, jump_probabilities)
    unaligned_weights = (forward * backward).sum(axis=1, keepdims=True)
    match_odds = (forward_matched * backward)[:, 1:] / unaligned_weights
    return _apply_one_to_one_constraint(match_odds)


def _run_forward_pass(emissions: Matrix, jump_probabilities: Matrix) -> tuple[Matrix, Matrix]:
    """Return the state distribution before each source sentence, and the weights after matching it.

    `emissions` and both results have shape (source, state). `jump_probabilities` has shape (state,).
    """
    state_count = emissions.shape[1]
    forward = np.empty_like(emissions)
    matched = np.empty_like(emissions)
    state = np.zeros(state_count)
    state[0] = 1
    for row in range(len(emissions)):
        forward[row] = state
        transitions = np.convolve(state, _STEP_PROBABILITIES)[:state_count] + state @ jump_probabilities
        matched[row] = transitions * emissions[row]
        state = state + matched[row]
        state /= state.sum()
    return forward, matched


def _run_backward_pass(emissions: Matrix, jump_probabilities: Matrix) -> Matrix:
    """Return the rescaled likelihood of the sentences after each one, with shape (source, state)."""
    backward = np.empty_like(emissions)
    state = np.ones(emissions.shape[1])
    for row in reversed(range(len(emissions))):
        backward[row] = state
        matched = state * emissions[row]
        state = state + _sum_over_next_states(matched) + matched.sum() * jump_probabilities
        state /= state.max()
    return backward


def _sum_over_next_states(values: Matrix) -> Matrix:
    """Return, for each state, the sum of `values` at the following states, weighted by step probability."""
    return np.convolve(values, _STEP_PROBABILITIES[::-1])[len(_STEP_PROBABILITIES) - 1 :]


def _apply_one_to_one_constraint(odds: Matrix) -> Matrix:
    """Convert odds of shape (source, target) to posteriors, by belief propagation for bipartite matching.

    Source sentences that compete for one target sentence lower each other's posteriors.
    """
    target_messages = np.ones_like(odds)
    for _ in range(_BELIEF_PROPAGATION_ITERATION_COUNT):
        beliefs = odds * target_messages
        source_messages = odds / (1 + np.maximum(beliefs.sum(axis=1, keepdims=True) - beliefs, 0))
        target_messages = 1 / (1 + np.maximum(source_messages.sum(axis=0) - source_messages, 0))
    beliefs = odds * target_messages
    return np.asarray(beliefs / (1 + beliefs.sum(axis=1, keepdims=True)))
