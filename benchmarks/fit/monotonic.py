"""Fit the monotonic CRF's weights by L2-regularized maximum likelihood, on synthetic documents."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, cycle
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

from benchmarks.fit.examples import news
from benchmarks.fit.synthetic_documents import (
    CLOSE_TRANSLATION,
    FREE_TRANSLATION,
    LOOSE_TRANSLATION,
    SyntheticDocument,
    generate_documents,
)
from benchmarks.mining_inputs import load_language_encoders
from builder.sentence_alignment.aligner import build_rescored_matrices, encode_all_sentences
from builder.sentence_alignment.document import DocumentCollection
from builder.sentence_alignment.forward_backward import get_link_bounds, run_forward_backward
from builder.sentence_alignment.links import Link
from builder.sentence_alignment.monotonic import (
    ADJACENCY_WEIGHT_KEY,
    MIN_CANDIDATE_POSTERIOR,
    generate_candidate_links,
)
from builder.sentence_alignment.monotonic_features import MonotonicFeatureExtractor
from builder.sentence_alignment.training import fit_lexical_model, train_alignment_model
from builder.sentence_alignment.weights import Weights
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair
from testbed.wikibench import read_reference_tsv

_L2_PENALTY = 0.3
# The CRF requires a positive adjacency weight.
_MIN_ADJACENCY_WEIGHT = 0.01
# Lower than the aligner's pruning threshold, because the prefilter is less accurate on real text.
_MIN_TRAINING_POSTERIOR = MIN_CANDIDATE_POSTERIOR / 10


class _TrainingLattice(NamedTuple):
    extractor: MonotonicFeatureExtractor
    # They include the gold links.
    candidate_links: list[Link]
    gold_links: list[Link]


class _CrfExample(NamedTuple):
    # Shape (side, start/stop, link).
    bounds: np.ndarray
    feature_names: list[str]
    # Shape (link, feature).
    features: np.ndarray
    # Shape (link,).
    is_gold: np.ndarray
    # The number of gold links that start exactly where another ends.
    gold_adjacency_count: int


def fit_monotonic_weights(scratch: Path, weights: Weights) -> dict[str, dict[str, float]]:
    """Fit the prefilter CRF on all candidate links, then the encoder CRF on those that it does not prune."""
    lattices = list(_build_lattices(scratch, weights))
    prefilter_examples = [
        _build_example(candidate_links, gold_links, extractor.extract_prefilter_features)
        for extractor, candidate_links, gold_links in lattices
    ]
    prefilter_weights = _fit_crf(prefilter_examples)
    encoder_examples = []
    for example, lattice in zip(prefilter_examples, lattices, strict=True):
        scores = example.features @ prefilter_weights[:-1]
        posteriors = run_forward_backward(example.bounds, scores, prefilter_weights[-1]).posteriors
        is_kept = (posteriors >= _MIN_TRAINING_POSTERIOR) | example.is_gold
        kept_links = list(compress(lattice.candidate_links, is_kept))
        encoder_examples.append(
            _build_example(kept_links, lattice.gold_links, lattice.extractor.extract_encoder_features)
        )
    return {
        "in_order_prefilter": _build_weight_table(prefilter_examples[0].feature_names, prefilter_weights),
        "in_order": _build_weight_table(encoder_examples[0].feature_names, _fit_crf(encoder_examples)),
    }


def _generate_corpora() -> Iterator[tuple[str, list[SyntheticDocument]]]:
    """Yield language codes and documents, from close to free translations.

    They cover languages that LaBSE was trained on, and one that it was not.
    """
    styles = CLOSE_TRANSLATION, LOOSE_TRANSLATION, FREE_TRANSLATION
    for codes, pairs, document_counts in (
        ("ba-ru", news()[-6000:], (10, 8, 14)),
        ("ba-ru", _read_ntrex("ba", "ru"), (4, 4, 8)),
        ("en-ru", _read_ntrex("en", "ru"), (4, 4, 10)),
        ("az-ru", _read_ntrex("az", "ru"), (4, 4, 14)),
    ):
        random = Random(0)
        pair_stream = cycle(pairs)
        for edit_weights, document_count in zip(styles, document_counts, strict=True):
            yield codes, list(generate_documents(pair_stream, document_count, random, codes, edit_weights))


def _read_ntrex(source_code: str, target_code: str) -> list[Pair]:
    header, *rows = read_reference_tsv("parallel/ntrex.tsv.gz")
    source_column = header.index(source_code)
    target_column = header.index(target_code)
    return [(row[source_column], row[target_column]) for row in rows]


def _build_lattices(scratch: Path, weights: Weights) -> Iterator[_TrainingLattice]:
    """Yield two lattices for each document: with its corpus's own lexicon, and with an empty one."""
    for codes, documents in _generate_corpora():
        languages = load_language_encoders(codes, scratch)
        pairs = [document.pair for document in documents]
        trained_model = train_alignment_model(
            DocumentCollection.from_pairs(pairs), languages, weights, WorkerPool(1)
        )
        empty_model = fit_lexical_model(trained_model.language_statistics, [])
        empty_model = replace(empty_model, mean_embeddings=trained_model.mean_embeddings)
        for model in (trained_model, empty_model):
            matrices = build_rescored_matrices(pairs, languages, model, weights)
            lattices = []
            for matrix, document in zip(matrices, documents, strict=True):
                gold_links = list(filter(matrix.is_valid_link, document.gold_links))
                candidate_links = list(dict.fromkeys(generate_candidate_links(matrix) + gold_links))
                extractor = MonotonicFeatureExtractor(matrix, model.lexicon)
                lattices.append(_TrainingLattice(extractor, candidate_links, gold_links))
            # Only now, so that the candidates come from the same posteriors as in the aligner.
            encode_all_sentences(matrices, languages)
            yield from lattices


def _build_example(
    links: Sequence[Link], gold_links: list[Link], extract_features: Callable[[Link], Mapping[str, float]]
) -> _CrfExample:
    features_by_link = list(map(extract_features, links))
    gold_stops = {(link.source.stop, link.target.stop) for link in gold_links}
    return _CrfExample(
        bounds=get_link_bounds(links),
        feature_names=list(features_by_link[0]),
        features=np.array([list(features.values()) for features in features_by_link]),
        is_gold=np.array([link in gold_links for link in links]),
        gold_adjacency_count=sum((link.source.start, link.target.start) in gold_stops for link in gold_links),
    )


def _fit_crf(examples: Sequence[_CrfExample]) -> np.ndarray:
    """Maximize the likelihood with L-BFGS. Return the feature weights, then the adjacency weight."""
    # The optimizer converges in a fraction of the steps on whitened features.
    whitening = block_diag(np.linalg.inv(np.linalg.cholesky(_compute_second_moment(examples))).T, 1)

    def compute_loss_and_gradient(whitened_weights: np.ndarray) -> tuple[float, np.ndarray]:
        weights = whitening @ whitened_weights
        adjacency_weight = weights[-1]
        loss = _L2_PENALTY * weights @ weights / 2
        gradient = _L2_PENALTY * weights
        for example in examples:
            scores = example.features @ weights[:-1]
            marginals = run_forward_backward(example.bounds, scores, adjacency_weight)
            gold_link_score = scores[example.is_gold].sum()
            loss += (
                marginals.log_partition - gold_link_score - example.gold_adjacency_count * adjacency_weight
            )
            feature_gradient = (marginals.posteriors - example.is_gold) @ example.features
            adjacency_gradient = marginals.expected_adjacency_count - example.gold_adjacency_count
            gradient += np.append(feature_gradient, adjacency_gradient)
        return loss, gradient @ whitening

    feature_count = len(whitening) - 1
    initial_weights = np.append(np.zeros(feature_count), 1)
    bounds = [(None, None)] * feature_count + [(_MIN_ADJACENCY_WEIGHT, None)]
    result = minimize(
        compute_loss_and_gradient, initial_weights, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6
    )
    return whitening @ result.x


def _compute_second_moment(examples: Sequence[_CrfExample]) -> np.ndarray:
    features = np.vstack([example.features for example in examples])
    return features.T @ features / len(features)


def _build_weight_table(feature_names: list[str], weights: np.ndarray) -> dict[str, float]:
    return dict(zip([*feature_names, ADJACENCY_WEIGHT_KEY], weights.tolist(), strict=True))
