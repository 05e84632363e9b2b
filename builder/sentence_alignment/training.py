"""The first pass: self-train an alignment model on the prefilter's matches in a sample of the documents."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from builder.models.encoder import Vectors
from builder.models.labse.labse_checkpoint import DIMENSION
from builder.sentence_alignment.document import DocumentCollection, DocumentPair
from builder.sentence_alignment.document_features import build_batches, build_document_features
from builder.sentence_alignment.links import Link
from builder.sentence_alignment.model import AlignmentModel, LanguageStatistics
from builder.sentence_alignment.prefilter_recall import choose_min_encoding_posterior, sample_document_heads
from builder.sentence_alignment.similarity_matrix import SimilarityMatrix
from builder.sentence_alignment.weights import Weights
from builder.support.progress import create_progress_bar
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair
from builder.word_alignment.encoded_sentence import LanguageEncoders
from builder.word_alignment.lexicon import train_lexicon

_SAMPLE_SENTENCE_COUNT = 1_000_000
_SENTENCES_PER_TASK = 6_000
# A small sample gets further self-training iterations, up to about this many sentences over all of them.
_ITERATION_SENTENCE_BUDGET = 50_000
_MAX_ITERATION_COUNT = 3
# The minimum posterior of a match that becomes a training pair.
_MIN_TRAINING_POSTERIOR = 0.7
# The mean embeddings are estimated from at most this many pairs.
_MAX_ENCODED_PAIR_COUNT = 100
# Shrinks the length ratio and the mean embeddings towards zero.
_PAIR_PSEUDO_COUNT = 8


class _TaskResult(NamedTuple):
    # Source and target statistics. Only the first iteration computes them.
    statistics: tuple[LanguageStatistics, LanguageStatistics] | None
    training_pairs: list[Pair]


def train_alignment_model(
    documents: DocumentCollection, languages: LanguageEncoders, weights: Weights, workers: WorkerPool
) -> AlignmentModel:
    """Train a model by self-training: each iteration finds pairs with the previous iteration's model.

    `documents` must contain an alignable pair.
    """
    sample = _sample_documents(documents)
    tasks = documents.group_into_tasks(sorted(sample), _SENTENCES_PER_TASK)
    sentence_count = sum(sum(documents.sentence_counts[index]) for index in sample)
    iteration_count = min(max(_ITERATION_SENTENCE_BUDGET // sentence_count, 1), _MAX_ITERATION_COUNT)
    model = None
    statistics = None
    with create_progress_bar("Learning", iteration_count * len(sample), "articles") as bar:
        for _ in range(iteration_count):
            pairs: list[Pair] = []
            run_task = partial(_find_training_pairs, documents.read_pairs, languages, weights, model)
            for task, result in zip(tasks, workers.map(run_task, tasks), strict=True):
                if result.statistics:
                    statistics = _accumulate_statistics(statistics, result.statistics)
                pairs += result.training_pairs
                bar.update(len(task))
            assert statistics
            distinct_pairs = list(dict.fromkeys(pairs))
            model = fit_lexical_model(statistics, distinct_pairs)
    assert model
    model = replace(model, mean_embeddings=_estimate_mean_embeddings(distinct_pairs, languages))
    heads = sample_document_heads(documents, sample)
    return replace(
        model, min_encoding_posterior=choose_min_encoding_posterior(heads, languages, model, weights)
    )


def fit_lexical_model(
    statistics: tuple[LanguageStatistics, LanguageStatistics], pairs: Sequence[Pair]
) -> AlignmentModel:
    """Fit the lexicon and the length ratio. The mean embeddings, which need the encoder, are left zero."""
    log_ratios = [np.log(len(source) / len(target)) for source, target in pairs]
    median_log_ratio = float(np.median(log_ratios)) if pairs else 0.0
    return AlignmentModel(
        language_statistics=statistics,
        lexicon=train_lexicon(pairs, [1] * len(pairs)),
        pair_count=len(pairs),
        log_length_ratio=median_log_ratio * len(pairs) / (len(pairs) + _PAIR_PSEUDO_COUNT),
        mean_embeddings=np.zeros((2, DIMENSION), np.float32),
    )


def _accumulate_statistics(
    totals: tuple[LanguageStatistics, LanguageStatistics] | None,
    statistics: tuple[LanguageStatistics, LanguageStatistics],
) -> tuple[LanguageStatistics, LanguageStatistics]:
    if totals is None:
        return statistics
    return totals[0].merge(statistics[0]), totals[1].merge(statistics[1])


def _estimate_mean_embeddings(pairs: Sequence[Pair], languages: LanguageEncoders) -> Vectors:
    """Return an array of shape (side, embedding dimension), from evenly spaced pairs."""
    stride = len(pairs) // _MAX_ENCODED_PAIR_COUNT + 1
    sample = pairs[::stride]
    sums = [
        language.encoder.encode_sentences([pair[side] for pair in sample]).sum(axis=0, dtype=np.float32)
        for side, language in enumerate(languages)
    ]
    means: Vectors = np.array(sums) / np.float32(len(sample) + _PAIR_PSEUDO_COUNT)
    return means


def _sample_documents(documents: DocumentCollection) -> list[int]:
    """Return indices in the order of the source titles' hashes, so a later dump gives nearly the same."""

    def hash_title(index: int) -> int:
        return zlib.crc32((documents.titles[index][0] or str(index)).encode())

    hash_order = sorted(documents.alignable_indices, key=hash_title)
    sample = []
    sentence_count = 0
    for index in hash_order:
        if sentence_count >= _SAMPLE_SENTENCE_COUNT:
            break
        sample.append(index)
        sentence_count += sum(documents.sentence_counts[index])
    return sample


def _find_training_pairs(
    read_pairs: Callable[[Sequence[int]], list[DocumentPair]],
    languages: LanguageEncoders,
    weights: Weights,
    model: AlignmentModel | None,
    document_indices: list[int],
) -> _TaskResult:
    """Run the prefilter on one task. Without a model, use the task's own statistics and an empty lexicon."""
    document_pairs = read_pairs(document_indices)
    source_batch, target_batch = build_batches(document_pairs, languages, model)
    statistics = None
    if model is None:
        statistics = source_batch.statistics, target_batch.statistics
        model = fit_lexical_model(statistics, [])
    features = build_document_features(source_batch, target_batch, model)
    training_pairs = []
    for document_pair, (source, target) in zip(document_pairs, features, strict=True):
        matches = SimilarityMatrix(source, target, model, weights).find_matches(_MIN_TRAINING_POSTERIOR)
        training_pairs += [Link.from_cell(cell).get_texts(document_pair) for cell in matches]
    return _TaskResult(statistics, training_pairs)
