"""Measure the prefilter's recall on a sample of the corpus, and choose how many more sentences to encode."""

from collections.abc import Iterable, Sequence

from builder.sentence_alignment.aligner import (
    EXTRA_ENCODING_THRESHOLDS,
    build_prefilter_matrices,
    encode_uncertain_cells,
    get_encoding_thresholds,
)
from builder.sentence_alignment.document import DocumentCollection, DocumentPair
from builder.sentence_alignment.links import Cell
from builder.sentence_alignment.model import AlignmentModel
from builder.sentence_alignment.similarity_matrix import MIN_MATCH_POSTERIOR, SimilarityMatrix
from builder.sentence_alignment.weights import Weights
from builder.word_alignment.encoded_sentence import LanguageEncoders

# The sample is this fraction of the training sentences, and has at least _MIN_SAMPLE_SENTENCES.
_SAMPLE_FRACTION = 0.003
_MIN_SAMPLE_SENTENCES = 400
# Each sampled document is truncated to this many sentences, so that the sample has many documents.
_MAX_DOCUMENT_SENTENCES = 40
# Recall is measured against the matches that have this posterior once they are encoded.
_MIN_REFERENCE_POSTERIOR = 0.9
# Below this recall of the prefilter alone, rounds are added until the recall reaches _TARGET_RECALL.
_MIN_PREFILTER_RECALL = 0.85
_TARGET_RECALL = 0.98

# (document index, cell)
_Matches = set[tuple[int, Cell]]


def sample_document_heads(documents: DocumentCollection, indices: Sequence[int]) -> list[DocumentPair]:
    """Return the first sentences of the first document pairs of `indices`."""
    total_count = sum(sum(documents.sentence_counts[index]) for index in indices)
    remaining_count = max(_SAMPLE_FRACTION * total_count, _MIN_SAMPLE_SENTENCES)
    sampled_indices = []
    for index in indices:
        if remaining_count <= 0:
            break
        sampled_indices.append(index)
        remaining_count -= sum(
            min(count, _MAX_DOCUMENT_SENTENCES) for count in documents.sentence_counts[index]
        )
    head = range(_MAX_DOCUMENT_SENTENCES)
    return [pair.select_spans(head, head) for pair in documents.read_pairs(sorted(sampled_indices))]


def choose_min_encoding_posterior(
    sample: Sequence[DocumentPair], languages: LanguageEncoders, model: AlignmentModel, weights: Weights
) -> float:
    """Return the value of `AlignmentModel.min_encoding_posterior` that `sample` needs.

    The first test encodes only what alignment would encode anyway, so a reliable prefilter costs little.
    """
    default_thresholds = get_encoding_thresholds(model)
    if min(default_thresholds) == 0:
        return model.min_encoding_posterior
    matrices = build_prefilter_matrices(sample, languages, model, weights)
    prefilter_matches = _find_matches(matrices, MIN_MATCH_POSTERIOR)
    for threshold in default_thresholds:
        encode_uncertain_cells(matrices, threshold, languages)
    reference = _find_matches(matrices, _MIN_REFERENCE_POSTERIOR)
    if reference and _has_recall(prefilter_matches, reference, _MIN_PREFILTER_RECALL):
        return model.min_encoding_posterior

    matches_by_threshold = {model.min_encoding_posterior: _find_matches(matrices, MIN_MATCH_POSTERIOR)}
    for threshold in EXTRA_ENCODING_THRESHOLDS:
        if threshold < min(default_thresholds):
            encode_uncertain_cells(matrices, threshold, languages)
            matches_by_threshold[threshold] = _find_matches(matrices, MIN_MATCH_POSTERIOR)
    reference = _find_matches(matrices, _MIN_REFERENCE_POSTERIOR)
    return max(
        threshold
        for threshold, matches in matches_by_threshold.items()
        if _has_recall(matches, reference, _TARGET_RECALL)
    )


def _find_matches(matrices: Iterable[SimilarityMatrix], min_posterior: float) -> _Matches:
    return {
        (index, cell) for index, matrix in enumerate(matrices) for cell in matrix.find_matches(min_posterior)
    }


def _has_recall(matches: _Matches, reference: _Matches, min_recall: float) -> bool:
    return len(matches & reference) >= min_recall * len(reference)
