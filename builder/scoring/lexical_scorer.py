"""The first scorer of a build without LASER: hashed IDF vectors of character n-grams and translated stems."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from builder.languages import Profile
from builder.models.encoder import Signature, normalize_rows
from builder.scoring.scorer import Scorer
from builder.support.batching import split_into_slices
from builder.support.progress import create_progress_bar
from builder.text.tokenization import Pair
from builder.word_alignment.bag_of_words import (
    CHAR_NGRAM_BUCKETS,
    BagOfWords,
    build_one_hot_matrix,
    compute_idf_vectors,
    count_document_frequencies,
    normalize_sparse_rows,
)
from builder.word_alignment.lexicon import Lexicon

LEXICAL_DIMENSION = 1024
# Increment the revision whenever the vectors change.
LEXICAL_SIGNATURE: Signature = {"name": "lexical", "revision": "3", "precision": "float16"}
_BLOCK_SIZE = 8192
# Relative to the stems' weight of 1.
_CHAR_NGRAM_WEIGHT = 0.8


class DocumentFrequencies(NamedTuple):
    """The number of one language's texts that contain each feature. An unlisted feature counts once."""

    text_count: int
    # By stem hash, and by n-gram bucket.
    stems: dict[int, int]
    char_ngrams: dict[int, int]

    @classmethod
    def from_texts(cls, texts: Sequence[str], profile: Profile) -> "DocumentFrequencies":
        stem_counts = Counter[int]()
        ngram_counts = np.zeros(CHAR_NGRAM_BUCKETS, np.int32)
        for rows in split_into_slices(len(texts), _BLOCK_SIZE):
            bag = BagOfWords(texts[rows], profile.vocabulary)
            counts = count_document_frequencies(bag.stems)
            stem_counts.update(dict(zip(bag.stem_ids.tolist(), counts.tolist(), strict=True)))
            ngram_counts += count_document_frequencies(bag.char_ngrams)
        stems = {stem: count for stem, count in sorted(stem_counts.items()) if count > 1}
        ngrams = {bucket: count for bucket, count in enumerate(ngram_counts.tolist()) if count > 1}
        return cls(len(texts), stems, ngrams)


def count_pair_frequencies(pairs: Sequence[Pair], profiles: Sequence[Profile]) -> list[DocumentFrequencies]:
    """Return the frequencies of each side's distinct texts."""
    return [
        DocumentFrequencies.from_texts(list(dict.fromkeys(pair[side] for pair in pairs)), profile)
        for side, profile in enumerate(profiles)
    ]


def build_lexical_scorer(
    profiles: Sequence[Profile], lexicon: Lexicon, frequencies: Sequence[DocumentFrequencies]
) -> Scorer:
    """Given the lexicon and each side's frequencies, a vector depends only on its own text."""
    encode_source = partial(_encode_texts, profiles[0], lexicon, frequencies[0], 0)
    encode_target = partial(_encode_texts, profiles[1], lexicon, frequencies[1], 1)
    return Scorer("lexical", encode_source, encode_target)


def _encode_texts(
    profile: Profile, lexicon: Lexicon, frequencies: DocumentFrequencies, side: int, texts: Sequence[str]
) -> NDArray[np.float16]:
    """Return unit vectors of shape (text, LEXICAL_DIMENSION).

    Both sides share one feature space: character n-grams, and the target's stems. The lexicon translates the
    stems of the source, `side` 0, into that space.
    """
    target_stems = lexicon.stems[1]
    if side == 0:
        to_target_stems = lexicon.association
    else:
        to_target_stems = build_one_hot_matrix(np.arange(len(target_stems)), len(target_stems))
    stem_projection = _build_hashing_projection(target_stems)
    ngram_projection = _build_hashing_projection(np.arange(CHAR_NGRAM_BUCKETS))
    ngram_counts = _lookup_counts(frequencies.char_ngrams, range(CHAR_NGRAM_BUCKETS))

    vectors = np.empty((len(texts), LEXICAL_DIMENSION), np.float16)
    with create_progress_bar("Lexical vectors", len(texts), "sentences") as bar:
        for rows in split_into_slices(len(texts), _BLOCK_SIZE):
            bag = BagOfWords(texts[rows], profile.vocabulary)
            stem_counts = _lookup_counts(frequencies.stems, bag.stem_ids.tolist())
            # Sums follow the order of the columns, which must not depend on the other texts of the block.
            stems = compute_idf_vectors(bag.stems.sorted_indices(), stem_counts, frequencies.text_count)
            ngrams = compute_idf_vectors(
                bag.char_ngrams.sorted_indices(), ngram_counts, frequencies.text_count
            )
            translated_stems = stems @ to_target_stems[lexicon.find_stem_indices(side, bag.stem_ids)]
            stem_part = normalize_sparse_rows(translated_stems) @ stem_projection
            ngram_part = _CHAR_NGRAM_WEIGHT * ngrams @ ngram_projection
            vectors[rows] = normalize_rows((stem_part + ngram_part).toarray())
            bar.update(rows.stop - rows.start)
    return vectors


def _lookup_counts(counts: Mapping[int, int], features: Iterable[int]) -> NDArray[np.int32]:
    return np.array([counts.get(feature, 1) for feature in features], np.int32)


def _build_hashing_projection(feature_hashes: NDArray[np.int64]) -> sparse.csr_array:
    """Return the (feature, LEXICAL_DIMENSION) matrix of signed feature hashing.

    Each feature adds to one dimension, with a sign that makes collisions cancel in expectation.
    """
    projection = build_one_hot_matrix(feature_hashes // 2 % LEXICAL_DIMENSION, LEXICAL_DIMENSION)
    projection.data[feature_hashes % 2 == 1] = -1
    return projection
