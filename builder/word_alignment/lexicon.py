"""A translation lexicon of word stems, trained on the text of sentence pairs alone.

The model is IBM Model 1, trained by EM in both directions at once (alignment by agreement): the expected
count of a link is the geometric mean of its two directional posteriors. `side` is 0 for source, 1 for target.
A cell is a (source stem, target stem) pair, with the key `row * column_count + column`. An entry is one stem
of one sentence.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from builder.models.encoder import Vectors
from builder.text.tokenization import WORD, Pair, fold_case
from builder.word_alignment.cooccurrence import (
    LinkCandidates,
    compute_cell_keys,
    count_cooccurrences,
    find_link_candidates,
    split_pair_blocks,
)

StemHashes = NDArray[np.int64]
# A stem is a word's prefix of this many characters. The short one conflates a word's inflected forms, and the
# long one distinguishes more words.
SHORT_STEM_LENGTH = 4
LONG_STEM_LENGTH = 6
STEM_LENGTHS = SHORT_STEM_LENGTH, LONG_STEM_LENGTH
# Greater than any CRC-32, so it sorts last.
UNKNOWN_STEM = 1 << 32
_EM_ITERATIONS = 4
# Two stems are link candidates only above this Ochiai coefficient.
_MIN_ASSOCIATION = 0.02
# The score of a word's null alignment, on the scale of the Ochiai coefficient.
_NULL_SCORE = 0.01
# Links with no more than this expected count are pruned after training.
_MIN_LINK_COUNT = 0.5
# Sentences are truncated to this many words: longer ones add little information at quadratic cost.
_MAX_WORDS = 60


@lru_cache(400_000)
def hash_stem(word: str, stem_length: int = SHORT_STEM_LENGTH) -> int:
    """Return the CRC-32 of the word's stem, an id that is the same in every process. Numbers stay whole."""
    stem = word if word[0].isdigit() else fold_case(word)[:stem_length]
    return zlib.crc32(stem.encode())


class TranslationStatistics(NamedTuple):
    """The lexicon's leave-one-out statistics for the words of one side of a pair."""

    # p(other side's word | word), of shape (word, other side's word).
    probabilities: Vectors
    # The occurrence count of each word's stem. This and the next two fields have shape (word,).
    occurrence_counts: Vectors
    # The share of those occurrences that are linked to a translation known from other pairs.
    translated_share: Vectors
    # The share that are linked to the stem's most frequent translation.
    top_translation_share: Vectors


class _PairCounts(NamedTuple):
    """One lexicon's counts for the words of a pair."""

    # Shape (source word, target word).
    link_counts: Vectors
    # Each of shape (3, word): the stem's occurrence count, its highest link count, and the sum of its
    # discounted link counts.
    source_totals: Vectors
    target_totals: Vectors


@dataclass(frozen=True)
class Lexicon:
    stem_length: int
    # For each side: its stem hashes in ascending order, and their occurrence counts. The last entry
    # represents all unknown stems.
    stems: tuple[StemHashes, StemHashes]
    occurrence_counts: tuple[Vectors, Vectors]
    # Expected link counts, of shape (source stem, target stem).
    link_counts: sparse.csr_array
    # A lexicon with the same stem length, trained on other text. `lookup_translations` adds its counts.
    prior: "Lexicon | None" = None

    def swap_sides(self) -> "Lexicon":
        source_stems, target_stems = self.stems
        source_counts, target_counts = self.occurrence_counts
        link_counts = sparse.csr_array(self.link_counts.T).sorted_indices()
        prior = self.prior and self.prior.swap_sides()
        return Lexicon(
            self.stem_length, (target_stems, source_stems), (target_counts, source_counts), link_counts, prior
        )

    def find_stem_indices(self, side: int, stem_hashes: StemHashes) -> NDArray[np.int64]:
        """Return the index of each hash in `stems[side]`, or the last index for an unknown stem."""
        known_hashes = self.stems[side]
        indices = np.searchsorted(known_hashes, stem_hashes)
        return np.where(known_hashes[indices] == stem_hashes, indices, len(known_hashes) - 1)

    def lookup_translations(
        self, source_words: Sequence[str], target_words: Sequence[str], own_weight: float
    ) -> tuple[TranslationStatistics, TranslationStatistics]:
        """Return the leave-one-out statistics of the source words and of the target words.

        `own_weight` is this pair's weight in training. It is subtracted from the counts, so that a pair is
        not evidence for itself.
        """
        source_hashes = self._hash_stems(source_words)
        target_hashes = self._hash_stems(target_words)
        counts = self._lookup_counts(source_hashes, target_hashes, own_weight)
        if self.prior:
            counts = _PairCounts(
                *map(np.add, counts, self.prior._lookup_counts(source_hashes, target_hashes, 0))
            )
        return (
            _compute_statistics(counts.link_counts, counts.source_totals),
            _compute_statistics(counts.link_counts.T, counts.target_totals),
        )

    def _hash_stems(self, words: Sequence[str]) -> StemHashes:
        return np.array([hash_stem(word, self.stem_length) for word in words], np.int64)

    def _lookup_counts(
        self, source_hashes: StemHashes, target_hashes: StemHashes, own_weight: float
    ) -> _PairCounts:
        rows = self.find_stem_indices(0, source_hashes)
        columns = self.find_stem_indices(1, target_hashes)
        query_keys = rows[:, None] * self.link_counts.shape[1] + columns
        cell_keys, cell_counts = self._sorted_cells
        cells = np.searchsorted(cell_keys, query_keys)
        link_counts = (cell_keys[cells] == query_keys) * cell_counts[cells]
        source_totals = self._stem_totals[0][:, rows]
        target_totals = self._stem_totals[1][:, columns]
        if own_weight:
            # The discounted sums already exclude one pair.
            for counts in link_counts, source_totals[:2], target_totals[:2]:
                np.maximum(counts - np.float32(own_weight), 0, out=counts)
        return _PairCounts(link_counts, source_totals, target_totals)

    @cached_property
    def discounted_link_counts(self) -> sparse.csr_array:
        """The link counts with an absolute discount of 1, which removes the links that only one pair has."""
        discounted = self.link_counts.copy()
        discounted.data = np.maximum(discounted.data - 1, 0)
        discounted.eliminate_zeros()
        return discounted

    @property
    def association(self) -> sparse.csr_array:
        """The smoothed Ochiai coefficient of the discounted link counts: near 1 for a one-to-one link."""
        source_counts, target_counts = self.occurrence_counts
        source_scale = sparse.diags_array(1 / np.sqrt(source_counts + 1))
        target_scale = sparse.diags_array(1 / np.sqrt(target_counts + 1))
        return sparse.csr_array(source_scale @ self.discounted_link_counts @ target_scale)

    @cached_property
    def _stem_totals(self) -> list[Vectors]:
        """For each side, the totals that _PairCounts describes, of shape (3, stem)."""
        return [
            np.array([counts, self.link_counts.max(axis).toarray(), self.discounted_link_counts.sum(axis)])
            for counts, axis in zip(self.occurrence_counts, (1, 0), strict=True)
        ]

    @cached_property
    def _sorted_cells(self) -> tuple[NDArray[np.int64], Vectors]:
        """The ascending cell keys and their counts. A final sentinel keeps every binary search in range."""
        table = self.link_counts.tocoo()
        cell_keys = np.append(compute_cell_keys(table), np.iinfo(np.int64).max)
        cell_counts = np.append(table.data, np.float32(0))
        return cell_keys, cell_counts


def _compute_statistics(link_counts: Vectors, totals: Vectors) -> TranslationStatistics:
    """`link_counts` has shape (word, other side's word). `totals` is one side's, from _PairCounts."""
    occurrence_counts, max_link_counts, discounted_totals = totals
    scale = 1 / (occurrence_counts + 1)
    probabilities = link_counts * scale[:, None]
    translated_share = np.minimum(discounted_totals * scale, 1)
    return TranslationStatistics(probabilities, occurrence_counts, translated_share, max_link_counts * scale)


def train_lexicon(
    pairs: Sequence[Pair], weights: Sequence[float], stem_length: int = SHORT_STEM_LENGTH
) -> Lexicon:
    """Train IBM Model 1 by EM, starting from the co-occurrence counts. `weights` has one item per pair."""
    pair_weights = np.array(weights, np.float32)
    source_stems, source = _build_stem_matrix([pair[0] for pair in pairs], stem_length)
    target_stems, target = _build_stem_matrix([pair[1] for pair in pairs], stem_length)

    cooccurrences = count_cooccurrences(source, target, pair_weights)
    is_candidate = (cooccurrences.joint_counts > 1) & (cooccurrences.compute_ochiai() > _MIN_ASSOCIATION)
    cooccurrences = cooccurrences.select_cells(is_candidate)
    table = cooccurrences.build_table(cooccurrences.joint_counts)
    cell_keys = compute_cell_keys(table)
    training_blocks = [
        _build_training_block(source[rows], target[rows], pair_weights[rows], cell_keys)
        for rows in split_pair_blocks(len(pairs), cell_keys)
    ]

    # The M-step divides by the geometric mean of both stems' counts, so one table serves both directions.
    scale = 1 / np.sqrt(cooccurrences.source_counts[table.row] * cooccurrences.target_counts[table.col])
    counts = table.data
    for _ in range(_EM_ITERATIONS):
        scores = counts * scale
        counts = np.zeros_like(counts)
        for block in training_blocks:
            counts += block.compute_expected_counts(scores)

    is_kept = counts > _MIN_LINK_COUNT
    coordinates = table.row[is_kept], table.col[is_kept]
    link_counts = sparse.csr_array((counts[is_kept], coordinates), shape=table.shape)
    stem_counts = cooccurrences.source_counts, cooccurrences.target_counts
    return Lexicon(stem_length, (source_stems, target_stems), stem_counts, link_counts)


def _build_stem_matrix(texts: Sequence[str], stem_length: int) -> tuple[StemHashes, sparse.csr_array]:
    """Return the ascending stem hashes, ending in UNKNOWN_STEM, and the binary (text, stem) matrix."""
    rows = [
        sorted({hash_stem(word, stem_length) for word in WORD.findall(text)[:_MAX_WORDS]}) for text in texts
    ]
    all_hashes = np.fromiter(chain(*rows, [UNKNOWN_STEM]), np.int64)
    stem_hashes, columns = np.unique(all_hashes, return_inverse=True)
    # No text contains the unknown stem.
    columns = columns[:-1]
    values = np.ones(len(columns), np.float32)
    row_offsets = np.cumsum([0, *map(len, rows)])
    return stem_hashes, sparse.csr_array((values, columns, row_offsets), shape=(len(texts), len(stem_hashes)))


class _TrainingBlock(NamedTuple):
    """The link candidates of a block of pairs, found once and reused in every EM iteration."""

    candidates: LinkCandidates
    # The weight of each candidate's pair.
    weights: Vectors

    def compute_expected_counts(self, cell_scores: Vectors) -> Vectors:
        """Run the E-step. `cell_scores` and the result have shape (cell,)."""
        source_entries, target_entries, cells = self.candidates
        scores = cell_scores[cells]
        forward = _compute_posteriors(scores, source_entries)
        backward = _compute_posteriors(scores, target_entries)
        agreement = np.sqrt(forward * backward) * self.weights
        return np.bincount(cells, agreement, len(cell_scores)).astype(np.float32)


def _build_training_block(
    source: sparse.csr_array, target: sparse.csr_array, pair_weights: Vectors, cell_keys: NDArray[np.int64]
) -> _TrainingBlock:
    candidates = find_link_candidates(source, target, cell_keys)
    entry_weights = np.repeat(pair_weights, np.diff(source.indptr))
    return _TrainingBlock(candidates, entry_weights[candidates.source_entries])


def _compute_posteriors(scores: Vectors, word_entries: NDArray[np.int32]) -> NDArray[np.float64]:
    """Normalise each candidate's score over all candidates of its word and the null alignment."""
    totals = np.bincount(word_entries, scores) + _NULL_SCORE
    return np.asarray(scores / totals[word_entries])
