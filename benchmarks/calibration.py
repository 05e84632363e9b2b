"""Measure `faithfulness` in corpora of several sizes: python -m benchmarks.calibration SCRATCH [SIZE…]

The scored pairs are those of the `edits` reference data, which nothing is trained on. They are perturbed at
the rate that the scores are calibrated for. The rest of a corpus is training news. Beyond the number of those
pairs, it consists of two of them joined at random, so word counts grow with it but the vocabulary does not.
"""

import argparse
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.fit.examples import read_training_news
from benchmarks.fit.network import POSITIVE_RATES
from benchmarks.mining_inputs import load_language_encoders
from builder.cleaning.classifier import PairClassifier
from builder.cleaning.settings import CleaningSettings
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair
from testbed.wikibench import read_reference_tsv

_SCORED_PAIR_COUNT = 1_500
_BIN_EDGES = 0, 0.3, 0.5, 0.7, 0.9, 1.01


def sample_labelled_pairs(random: Random) -> dict[Pair, bool]:
    """Map each scored pair to whether it is unperturbed."""
    exact_rate = POSITIVE_RATES[0]
    labels = {}
    rows = read_reference_tsv("parallel/edits.tsv.gz")[1:]
    for _, source, target, *edited_targets in random.sample(rows, _SCORED_PAIR_COUNT):
        perturbed_targets = list(filter(None, edited_targets))
        is_exact = not perturbed_targets or random.random() < exact_rate
        labels[source, target if is_exact else random.choice(perturbed_targets)] = is_exact
    return labels


def generate_background_pairs(pair_count: int, random: Random) -> list[Pair]:
    news = read_training_news()
    pairs = news[:pair_count]
    while len(pairs) < pair_count:
        first, second = random.sample(news, 2)
        pairs.append((f"{first[0]} {second[0]}", f"{first[1]} {second[1]}"))
    return pairs


def describe_calibration(scores: np.ndarray, labels: np.ndarray, is_kept: np.ndarray) -> str:
    """Return the AUC, the kept shares, and each score bin's mean score and share of unperturbed pairs."""
    masks = [(low <= scores) & (scores < high) for low, high in pairwise(_BIN_EDGES)]
    bins = ", ".join(f"{scores[mask].mean():.2f}: {labels[mask].mean():.2f}" for mask in masks)
    kept = f"kept {is_kept[labels].mean():.3f} of unperturbed, {is_kept[~labels].mean():.3f} of perturbed"
    return f"AUC {roc_auc_score(labels, scores):.3f}; {kept}; {bins}"


def measure_calibration(scratch: Path, corpus_sizes: Sequence[int]) -> None:
    languages = load_language_encoders("ba-ru", scratch)
    labels_by_pair = sample_labelled_pairs(Random(0))
    pairs = list(labels_by_pair)
    labels = np.array(list(labels_by_pair.values()))
    first_decisions = None
    for corpus_size in corpus_sizes:
        background = generate_background_pairs(max(corpus_size - len(pairs), 0), Random(0))
        classifier = PairClassifier.fit(languages, CleaningSettings(), pairs + background, WorkerPool(1))
        verdicts = classifier.classify(pairs)
        scores = np.array([verdict.faithfulness for verdict in verdicts])
        is_kept = np.array([verdict.rule is None for verdict in verdicts])
        if first_decisions is None:
            first_decisions = is_kept
        agreement = f"{(is_kept == first_decisions).mean():.1%} of the decisions as in the first corpus"
        print(f"{corpus_size:,}: {describe_calibration(scores, labels, is_kept)}; {agreement}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("sizes", type=int, nargs="*", default=[_SCORED_PAIR_COUNT, 30_000, 200_000])
    arguments = parser.parse_args()
    measure_calibration(arguments.scratch, arguments.sizes)


if __name__ == "__main__":
    main()
