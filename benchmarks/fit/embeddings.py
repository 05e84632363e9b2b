"""Trains the embeddings of builder/word_alignment/bilingual_embeddings.py."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from builder.text.tokenization import WORD, Pair
from builder.word_alignment.bilingual_embeddings import (
    BUCKET_COUNT,
    MAX_SCORE,
    RESOLUTION,
    BilingualEmbeddings,
    EmbeddingTable,
    hash_ngrams,
)

_DIMENSION = 48
_EPOCH_COUNT = 5
_LEARNING_RATE = 0.12
_NGRAM_DROPOUT_RATE = 0.25
_L2_WEIGHT = 0.01
# The total weight of a word's negative sentences. Its own sentence's translation has a weight of 1.
_NOISE_RATIO = 3
_MAX_WORD_COUNT = 40
# A batch consists of runs of consecutive pairs, so that some negatives share a topic.
_RUN_LENGTH = 3
_RUNS_PER_BATCH = 8
_PADDING = -1


class _TrainingSide:
    """One language's sentences and the table that is trained on them."""

    def __init__(self, texts: Sequence[str]) -> None:
        word_ids: dict[str, int] = {}
        self._sentences = [
            [word_ids.setdefault(word, len(word_ids)) for word in WORD.findall(text.lower())]
            for text in texts
        ]
        bucket_lists = [torch.tensor(hash_ngrams(word)) for word in word_ids]
        self._buckets = pad_sequence(bucket_lists, batch_first=True, padding_value=_PADDING)
        self.table = torch.nn.Parameter(torch.randn(BUCKET_COUNT, 1 + _DIMENSION) * 0.03)

    def embed_batch(self, indices: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the vectors of the sentences' words, and a one-hot matrix of shape (word, sentence)."""
        sentences = [self._sentences[index] for index in indices]
        buckets = self._buckets[[word_id for sentence in sentences for word_id in sentence]]
        is_ngram = buckets != _PADDING
        is_kept = is_ngram & (torch.rand(buckets.shape) > _NGRAM_DROPOUT_RATE)
        weights = is_kept / is_ngram.sum(dim=1, keepdim=True).sqrt() / (1 - _NGRAM_DROPOUT_RATE)
        vectors = functional.embedding_bag(
            buckets.clamp(min=0), self.table, mode="sum", sparse=True, per_sample_weights=weights
        )
        word_counts = torch.tensor(list(map(len, sentences)))
        return vectors, torch.eye(len(sentences)).repeat_interleave(word_counts, dim=0)

    def quantize_table(self) -> EmbeddingTable:
        return EmbeddingTable(np.rint(self.table.detach().numpy() / RESOLUTION).astype(np.int8))


def train_embeddings(pairs: Sequence[Pair]) -> BilingualEmbeddings:
    """`pairs` must be in document order."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    pairs = [pair for pair in pairs if all(0 < len(WORD.findall(text)) <= _MAX_WORD_COUNT for text in pair)]
    source = _TrainingSide([pair[0] for pair in pairs])
    target = _TrainingSide([pair[1] for pair in pairs])
    tables = [source.table, target.table]
    optimizer = torch.optim.Adagrad(tables, lr=_LEARNING_RATE, initial_accumulator_value=1e-3)
    for indices in _iter_batches(len(pairs)):
        optimizer.zero_grad()
        _compute_loss(*source.embed_batch(indices), *target.embed_batch(indices)).backward()
        with torch.sparse.check_sparse_tensor_invariants(enable=False):
            optimizer.step()
    return source.quantize_table(), target.quantize_table()


def _iter_batches(pair_count: int) -> Iterator[np.ndarray]:
    random = np.random.default_rng(0)
    runs = np.array_split(np.arange(pair_count), pair_count // _RUN_LENGTH)
    for _ in range(_EPOCH_COUNT):
        for run_indices in np.array_split(random.permutation(len(runs)), len(runs) // _RUNS_PER_BATCH):
            yield np.concatenate([runs[index] for index in run_indices])


def _compute_loss(
    source_vectors: Tensor, source_membership: Tensor, target_vectors: Tensor, target_membership: Tensor
) -> Tensor:
    scores = source_vectors[:, 1:] @ target_vectors[:, 1:].T
    weights = scores.clamp(-MAX_SCORE, MAX_SCORE).exp()
    source_loss = _compute_side_loss(source_vectors, weights, source_membership, target_membership)
    target_loss = _compute_side_loss(target_vectors, weights.T, target_membership, source_membership)
    return source_loss + target_loss


def _compute_side_loss(
    vectors: Tensor, weights: Tensor, membership: Tensor, other_membership: Tensor
) -> Tensor:
    """Return the loss of telling each word's own pair from the batch's other pairs."""
    mean_weights = weights @ other_membership / other_membership.sum(dim=0)
    odds = mean_weights + vectors[:, :1].exp()
    negative_weight = _NOISE_RATIO / (membership.shape[1] - 1)
    sample_weights = membership + (1 - membership) * negative_weight
    logits = (odds / _NOISE_RATIO).log()
    loss = functional.binary_cross_entropy_with_logits(logits, membership, sample_weights, reduction="sum")
    return loss + _L2_WEIGHT * vectors.square().sum()
