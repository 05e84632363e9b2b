"""Per-sentence features for the prefilter, computed without running the encoder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from builder.models.encoder import Vectors, normalize_rows
from builder.models.labse.words import SUBWORD_COUNT, compute_static_embeddings
from builder.sentence_alignment.document import DocumentPair
from builder.sentence_alignment.model import AlignmentModel, LanguageStatistics
from builder.text.document import Document
from builder.word_alignment.bag_of_words import (
    BagOfWords,
    build_incidence_matrix,
    compute_idf_vectors,
    count_document_frequencies,
)
from builder.word_alignment.encoded_sentence import LanguageEncoder, LanguageEncoders

# Shrinks the mean embedding towards zero, so that centering does not cancel out a small sample.
_MEAN_PSEUDO_COUNT = 4
# Less probable translations of a stem are noise, and would make the sparse products dense.
_MIN_TRANSLATION_PROBABILITY = 0.01
# Added to the pair count in a stem's background probability.
_BACKGROUND_PSEUDO_COUNT = 20
_LIKELIHOOD_RATIO_SCALE = 4


class DocumentFeatures(NamedTuple):
    """Every array has one row per sentence of `document`."""

    document: Document
    character_counts: Vectors
    # The number of distinct stems.
    stem_counts: Vectors
    # The IDF-weighted mean of the subwords' rows in LaBSE's embedding table, centered and normalized.
    static_embeddings: Vectors
    # Unit IDF vectors of character n-grams.
    ngram_vectors: sparse.csr_array
    # Shape (sentence, target stems + source stems). The dot product of a source row and a target row is
    # the lexicon's score for the two sentences, summed over both directions.
    lexical_vectors: sparse.csr_array
    # The expected number of stems that the lexicon can translate.
    known_stem_counts: Vectors


class DocumentBatch:
    """Documents in one language, processed together because they share most of their vocabulary."""

    def __init__(
        self,
        documents: Sequence[Document],
        language: LanguageEncoder,
        statistics: LanguageStatistics | None = None,
    ) -> None:
        """If `statistics` is None, compute them from `documents`."""
        self.documents = documents
        texts = [text for document in documents for text in document.sentences]
        self.bags = BagOfWords(texts, language.profile.vocabulary)
        ngrams = self.bags.char_ngrams
        subwords = self.bags.project_word_features(
            build_incidence_matrix(language.encoder.tokenize_words(self.bags.words), SUBWORD_COUNT)
        )
        if statistics is None:
            sentence_count = np.array([len(texts)])
            subword_frequencies = count_document_frequencies(subwords)
            embeddings = compute_static_embeddings(
                compute_idf_vectors(subwords, subword_frequencies, sentence_count[0])
            )
            statistics = LanguageStatistics(
                sentence_count,
                count_document_frequencies(ngrams),
                subword_frequencies,
                embeddings.sum(axis=0),
            )
        else:
            sentence_count = statistics.sentence_count
            embeddings = compute_static_embeddings(
                compute_idf_vectors(subwords, statistics.subword_frequencies, sentence_count[0])
            )
        self.statistics = statistics
        mean_embedding = statistics.static_embedding_sum / np.float32(sentence_count[0] + _MEAN_PSEUDO_COUNT)
        self.static_embeddings = normalize_rows(embeddings - mean_embedding)
        self.ngram_vectors = compute_idf_vectors(ngrams, statistics.ngram_frequencies, sentence_count[0])
        self.character_counts = np.array(list(map(len, texts)), np.float32)

    def split_by_document(
        self, lexical_vectors: sparse.csr_array, known_stem_counts: Vectors
    ) -> list[DocumentFeatures]:
        """Both arguments have one row per sentence of the batch."""
        stem_counts = np.diff(self.bags.stems.indptr).astype(np.float32)
        features = []
        start = 0
        for document in self.documents:
            rows = slice(start, start + len(document.sentences))
            features.append(
                DocumentFeatures(
                    document,
                    self.character_counts[rows],
                    stem_counts[rows],
                    self.static_embeddings[rows],
                    self.ngram_vectors[rows],
                    lexical_vectors[rows],
                    known_stem_counts[rows],
                )
            )
            start = rows.stop
        return features


def build_batches(
    pairs: Sequence[DocumentPair], languages: LanguageEncoders, model: AlignmentModel | None
) -> tuple[DocumentBatch, DocumentBatch]:
    """Return the source and target batches. Without a model, each computes its own statistics."""
    source_statistics, target_statistics = model.language_statistics if model else (None, None)
    source = DocumentBatch([pair.source for pair in pairs], languages[0], source_statistics)
    target = DocumentBatch([pair.target for pair in pairs], languages[1], target_statistics)
    return source, target


def build_document_features(
    source: DocumentBatch, target: DocumentBatch, model: AlignmentModel
) -> list[tuple[DocumentFeatures, DocumentFeatures]]:
    """Add the lexicon's features, and return the source and target features of each document pair."""
    lexicon = model.lexicon
    source_stems = source.bags.stems
    target_stems = target.bags.stems
    source_indices = lexicon.find_stem_indices(0, source.bags.stem_ids)
    target_indices = lexicon.find_stem_indices(1, target.bags.stem_ids)
    # Leave-one-out counts: the lexicon may have been trained on the sentences that are being scored.
    source_counts = np.maximum(lexicon.occurrence_counts[0][source_indices] - 1, 0)
    target_counts = np.maximum(lexicon.occurrence_counts[1][target_indices] - 1, 0)
    link_counts = lexicon.discounted_link_counts[source_indices][:, target_indices]
    forward_scores = _score_translations(
        source_stems, sparse.csr_array(link_counts), source_counts, target_counts, model.pair_count
    )
    backward_scores = _score_translations(
        target_stems, sparse.csr_array(link_counts.T), target_counts, source_counts, model.pair_count
    )
    source_features = source.split_by_document(
        lexical_vectors=sparse.hstack([forward_scores, source_stems], "csr"),
        known_stem_counts=source_stems @ (source_counts / (source_counts + 1)),
    )
    target_features = target.split_by_document(
        lexical_vectors=sparse.hstack([target_stems, backward_scores], "csr"),
        known_stem_counts=target_stems @ (target_counts / (target_counts + 1)),
    )
    return list(zip(source_features, target_features, strict=True))


def _score_translations(
    sentence_stems: sparse.csr_array,
    link_counts: sparse.csr_array,
    stem_counts: Vectors,
    other_stem_counts: Vectors,
    pair_count: int,
) -> sparse.csr_array:
    """Score each stem of the other language as evidence for a translation of each sentence.

    The score is a smoothed log ratio of the stem's translation probability, summed over the sentence's
    stems, to its background probability. `sentence_stems` has shape (sentence, stem), `link_counts`
    (stem, other stem), and the result (sentence, other stem).
    """
    probabilities = link_counts.data / np.repeat(stem_counts + 1, np.diff(link_counts.indptr))
    pruned_probabilities = probabilities * (probabilities > _MIN_TRANSLATION_PROBABILITY)
    translation_table = sparse.csr_array(
        (pruned_probabilities, link_counts.indices, link_counts.indptr), shape=link_counts.shape
    )
    background_probabilities = (other_stem_counts + 1) / (pair_count + _BACKGROUND_PSEUDO_COUNT)
    scores = sentence_stems @ translation_table
    scores.data = np.log1p(_LIKELIHOOD_RATIO_SCALE * scores.data / background_probabilities[scores.indices])
    return scores.sorted_indices()
