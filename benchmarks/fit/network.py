"""Trains the network of builder/cleaning/network.py, which `Network` reimplements in torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional

from builder.cleaning.features import PairFeatures
from builder.cleaning.network import CONTEXT_LAYER_COUNT, POOLING_EPSILON, NetworkWeights, run_network

MEMBER_COUNT = 3
WIDTH = 56
EPOCH_COUNT = 7
DROPOUT_RATE = 0.05
PAIR_LOSS_WEIGHT = 0.15
# The prior probabilities of exact, complete and related pairs that the scores are calibrated for. They set
# the balance of precision and recall, and were chosen on the subsets of tests/pipelines/test_quality.py.
POSITIVE_RATES = 0.7585, 0.85, 0.92
# Human translators add and omit whole segments too. This fraction of the exact pairs, those that a first
# network finds least complete, keeps only its label as related.
MISLABELLED_FRACTION = 0.035
_BATCH_SIZE = 128
_STATISTICS_SAMPLE_SIZE = 12_000
# Keeps the standardization from amplifying a rare flag.
_MIN_DEVIATION = 0.1


class LabelledPair(NamedTuple):
    """A label of NaN is unknown."""

    features: PairFeatures
    # Shape (source words + target words, 3): the targets of the tagger's three outputs.
    word_labels: np.ndarray
    # Whether the pair is exact, complete and related.
    pair_labels: tuple[float, float, float]
    # Its weight in the loss and in the calibration.
    weight: float = 1


class _Batch(NamedTuple):
    """The words of several pairs, concatenated. The first four fields have one entry for each word."""

    rows: Tensor
    partners: Tensor
    pair_indices: Tensor
    sentence_indices: Tensor
    # Shape (pair, 1).
    word_counts: Tensor


class Network(nn.Module):
    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.input = nn.Linear(feature_count, WIDTH)
        for layer_index in range(CONTEXT_LAYER_COUNT):
            self.add_module(f"context{layer_index}", nn.Linear(WIDTH, 4 * WIDTH))
        self.word_head = nn.Linear(WIDTH, 3)
        self.pair_head = nn.Linear(4 + WIDTH, 3)
        with torch.no_grad():
            # Each pair-level output starts as a decreasing function of its own word probabilities.
            self.pair_head.weight.copy_(-torch.eye(3, 4 + WIDTH))

    def forward(self, batch: _Batch) -> tuple[Tensor, Tensor]:
        """Return the word logits and the pair logits."""
        hidden = functional.relu(self.input(batch.rows))
        are_adjacent = (batch.sentence_indices[1:] == batch.sentence_indices[:-1])[:, None]
        for layer_index in range(CONTEXT_LAYER_COUNT):
            taps = self.get_submodule(f"context{layer_index}")(hidden)
            to_next_word, output, to_previous_word, to_partner = taps.chunk(4, dim=1)
            output = output + functional.pad(to_next_word[:-1] * are_adjacent, (0, 0, 1, 0))
            output = output + functional.pad(to_previous_word[1:] * are_adjacent, (0, 0, 0, 1))
            hidden = hidden + functional.relu(output + to_partner.index_select(0, batch.partners))
        word_logits = self.word_head(hidden)
        word_values = torch.cat([word_logits.sigmoid() ** 2, hidden], dim=1)
        sums = torch.zeros(len(batch.word_counts), 3 + WIDTH).index_add(0, batch.pair_indices, word_values)
        log_square_sums = (sums[:, :3] + POOLING_EPSILON).log()
        pooled = torch.cat([log_square_sums, batch.word_counts.log(), sums[:, 3:] / batch.word_counts], dim=1)
        return word_logits, self.pair_head(pooled)


def train_network(examples: Sequence[LabelledPair], calibration: Sequence[LabelledPair]) -> NetworkWeights:
    """Train on `examples`, then fit Platt scaling on `calibration`, which must be held out from them."""
    first_weights = _train_ensemble(examples, member_count=1)
    weights = _train_ensemble(_mask_mislabelled(examples, first_weights), MEMBER_COUNT)
    return calibrate_weights(weights, _mask_mislabelled(calibration, first_weights))


def _mask_mislabelled(examples: Sequence[LabelledPair], weights: NetworkWeights) -> list[LabelledPair]:
    exact_indices = [index for index, example in enumerate(examples) if example.pair_labels[0] == 1]
    complete_logits = [run_network(examples[index].features, weights)[1][1] for index in exact_indices]
    masked = list(examples)
    for position in np.argsort(complete_logits)[: round(MISLABELLED_FRACTION * len(exact_indices))]:
        example = examples[exact_indices[position]]
        masked[exact_indices[position]] = example._replace(
            word_labels=example.word_labels * np.float32([np.nan, np.nan, 1]), pair_labels=(np.nan, np.nan, 1)
        )
    return masked


def _train_ensemble(examples: Sequence[LabelledPair], member_count: int) -> NetworkWeights:
    members = [_train_member(examples, seed) for seed in range(member_count)]
    return {name: np.array([np.atleast_2d(member[name].T) for member in members]) for name in members[0]}


def _train_member(examples: Sequence[LabelledPair], seed: int) -> dict[str, np.ndarray]:
    """Return one network's weights, in torch's layout."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    random = np.random.default_rng(seed)
    sample_indices = random.permutation(len(examples))[:_STATISTICS_SAMPLE_SIZE]
    sample_rows = np.vstack([examples[index].features.rows for index in sample_indices], dtype=np.float32)
    mean = sample_rows.mean(axis=0)
    deviation = np.maximum(sample_rows.std(axis=0), _MIN_DEVIATION)
    network = Network(len(mean))
    batch_count = len(examples) // _BATCH_SIZE
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.006, total_steps=EPOCH_COUNT * batch_count)
    # Dropout masks are slices of one random matrix, which is much faster than drawing each.
    masks = (random.random((50_000, len(mean))) > DROPOUT_RATE) / (1 - DROPOUT_RATE) / deviation
    masks = masks.astype(np.float32)
    for _ in range(EPOCH_COUNT):
        for indices in np.array_split(random.permutation(len(examples)), batch_count):
            batch_examples = [examples[index] for index in indices]
            rows = np.vstack([example.features.rows for example in batch_examples]) - mean
            offset = random.integers(len(masks) - len(rows))
            rows *= masks[offset : offset + len(rows)]
            optimizer.zero_grad()
            _compute_loss(network, batch_examples, rows).backward()
            optimizer.step()
            schedule.step()
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    # The product passes unscaled features, so the standardization is folded into the first layer.
    weights["input.weight"] /= deviation
    weights["input.bias"] -= weights["input.weight"] @ mean
    return weights


def _compute_loss(network: Network, examples: Sequence[LabelledPair], rows: np.ndarray) -> Tensor:
    batch = _build_batch([example.features for example in examples], rows)
    word_logits, pair_logits = network(batch)
    word_labels = torch.from_numpy(np.vstack([example.word_labels for example in examples]))
    pair_labels = torch.tensor([example.pair_labels for example in examples], dtype=torch.float32)
    weights = torch.tensor([example.weight for example in examples], dtype=torch.float32)
    word_loss = _compute_masked_loss(word_logits, word_labels, weights[batch.pair_indices])
    return word_loss + PAIR_LOSS_WEIGHT * _compute_masked_loss(pair_logits, pair_labels, weights)


def _build_batch(pairs: Sequence[PairFeatures], rows: np.ndarray) -> _Batch:
    word_counts = np.array([len(pair.rows) for pair in pairs])
    pair_indices = np.repeat(np.arange(len(pairs)), word_counts)
    first_rows = (word_counts.cumsum() - word_counts)[pair_indices]
    partners = np.concatenate([pair.partners for pair in pairs]) + first_rows
    source_lengths = np.array([pair.source_length for pair in pairs])[pair_indices]
    is_target = np.arange(len(rows)) - first_rows >= source_lengths
    arrays = (
        rows,
        partners,
        pair_indices,
        2 * pair_indices + is_target,
        word_counts[:, None].astype(np.float32),
    )
    return _Batch(*map(torch.from_numpy, arrays))


def _compute_masked_loss(logits: Tensor, labels: Tensor, row_weights: Tensor) -> Tensor:
    """Return the weighted mean binary cross-entropy over the labels that are known."""
    weights = ~labels.isnan() * row_weights[:, None]
    total = functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), weights, reduction="sum")
    return total / weights.sum()


def calibrate_weights(weights: NetworkWeights, examples: Sequence[LabelledPair]) -> NetworkWeights:
    """Fold Platt scaling into the pair head, with the classes reweighted to POSITIVE_RATES."""
    logits = np.array([run_network(example.features, weights)[1] for example in examples])
    labels = np.array([example.pair_labels for example in examples])
    example_weights = np.array([example.weight for example in examples])
    head_weight = weights["pair_head.weight"].copy()
    head_bias = weights["pair_head.bias"].copy()
    for output, prior in enumerate(POSITIVE_RATES):
        is_known = ~np.isnan(labels[:, output])
        positive_rate = np.average(labels[is_known, output], weights=example_weights[is_known])
        class_weights = {1: prior / positive_rate, 0: (1 - prior) / (1 - positive_rate)}
        regression = LogisticRegression(C=100, class_weight=class_weights)
        regression.fit(logits[is_known, output, None], labels[is_known, output], example_weights[is_known])
        scale = regression.coef_[0, 0]
        head_weight[..., output] *= scale
        head_bias[..., output] = scale * head_bias[..., output] + regression.intercept_[0]
    return weights | {"pair_head.weight": head_weight, "pair_head.bias": head_bias}
