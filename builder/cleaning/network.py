"""The faithfulness network: a small residual tagger over per-word features, with a pooled pair-level head.

Each layer passes messages to a word from its two neighbours and from its partner in the other sentence.
The tagger predicts three probabilities for each word: that the word has no counterpart, that it belongs to a
whole segment that has none, and that the other side is an unrelated sentence. The head reads them and the
hidden states, pooled over the words. `python -m benchmarks.fit` trains an ensemble of such networks, whose
weights are stacked along their first axis.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from scipy.special import expit

from builder.cleaning.features import PairFeatures
from builder.models.encoder import Vectors

NETWORK_FILE = Path(__file__).with_name("network.safetensors")
CONTEXT_LAYER_COUNT = 2
# Added to a sum of squared probabilities before its logarithm is taken.
POOLING_EPSILON = 0.01
# A weight has shape (member, inputs, outputs), and a bias (member, 1, outputs).
NetworkWeights = dict[str, Vectors]


class Prediction(NamedTuple):
    # The probability that each side says exactly what the other says.
    faithful_probability: float
    # The probability that neither side lacks a whole segment of the other.
    complete_probability: float
    # For each side, shape (words,): the probability that the word has no counterpart.
    unmatched_probabilities: tuple[Vectors, Vectors]


def predict_pair(features: PairFeatures) -> Prediction:
    """Run the bundled network."""
    word_probabilities, pair_logits = run_network(features, _load_weights())
    exact, complete, related = expit(pair_logits).tolist()
    unmatched = word_probabilities[:, 0]
    sides = unmatched[: features.source_length], unmatched[features.source_length :]
    return Prediction(related * exact, related * complete, sides)


def run_network(features: PairFeatures, weights: NetworkWeights) -> tuple[Vectors, Vectors]:
    """Return the word probabilities, of shape (words, 3), and the logits of exact, complete and related.

    Both are means over the ensemble's members.
    """

    def apply_linear(layer_name: str, inputs: Vectors) -> Vectors:
        return np.asarray(inputs @ weights[f"{layer_name}.weight"] + weights[f"{layer_name}.bias"])

    # Shape (member, words, width).
    hidden = np.maximum(apply_linear("input", features.rows), 0)
    member_count, word_count, width = hidden.shape
    for layer_index in range(CONTEXT_LAYER_COUNT):
        taps = apply_linear(f"context{layer_index}", hidden).reshape(member_count, word_count, 4, width)
        to_next_word, output, to_previous_word, to_partner = taps.transpose(2, 0, 1, 3)
        # The convolution must not cross the boundary between the two sentences.
        to_next_word[:, features.source_length - 1] = 0
        to_previous_word[:, features.source_length] = 0
        output[:, 1:] += to_next_word[:, :-1]
        output[:, :-1] += to_previous_word[:, 1:]
        output += to_partner[:, features.partners]
        hidden = hidden + np.maximum(output, 0)
    probabilities = np.asarray(expit(apply_linear("word_head", hidden)))
    # Squaring lets one high probability outweigh many low ones.
    log_square_sums = np.log((probabilities**2).sum(axis=1) + POOLING_EPSILON)
    log_word_counts = np.full((member_count, 1), np.log(word_count), np.float32)
    pooled = np.hstack([log_square_sums, log_word_counts, hidden.sum(axis=1) / word_count])
    pair_logits = apply_linear("pair_head", pooled[:, None])[:, 0]
    return probabilities.sum(axis=0) / member_count, pair_logits.sum(axis=0) / member_count


@cache
def _load_weights() -> NetworkWeights:
    return safetensors.numpy.load_file(NETWORK_FILE)
