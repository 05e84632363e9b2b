"""Features, scores and match posteriors of every source sentence against every target sentence."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from builder.models.encoder import Vectors, normalize_rows
from builder.sentence_alignment.document_features import DocumentFeatures
from builder.sentence_alignment.hmm import Matrix, compute_match_posteriors
from builder.sentence_alignment.links import Cell, Link
from builder.sentence_alignment.model import AlignmentModel
from builder.sentence_alignment.weights import Weights, compute_log_odds
from builder.word_alignment.encoded_sentence import EncodedSentence

# The minimum posterior of a match that becomes a link.
MIN_MATCH_POSTERIOR = 0.15
# A match with at least this posterior is not encoded here. Cleaning encodes it if it passes the text rules.
MIN_CONFIDENT_POSTERIOR = 0.95
# The prefilter features that are still used once the encoder's cosine is known.
_RETAINED_FEATURES = ("length", "size", "words_found", "words_expected")
# A document pair's match rate is smoothed towards the prior rate, which counts as this many sentences.
_PRIOR_MATCH_RATE = 0.5
_PRIOR_SENTENCE_COUNT = 6
_MAX_MATCH_RATE = 0.8
_MAX_LOG_RATIO_DEVIATION = 1.5


class SimilarityMatrix:
    """The state of one document pair's alignment.

    `posteriors` and each of `prefilter_features` have shape (source, target). `posteriors` always reflects
    the prefilter and all sentences encoded so far.
    """

    def __init__(
        self, source: DocumentFeatures, target: DocumentFeatures, model: AlignmentModel, weights: Weights
    ) -> None:
        self.sides = source, target
        self.weights = weights
        self.log_length_ratio = model.log_length_ratio
        self.mean_embeddings = model.mean_embeddings
        # For each side, the encoded sentences by index.
        self.encodings: tuple[dict[int, EncodedSentence], dict[int, EncodedSentence]] = {}, {}
        word_pair_counts = source.stem_counts[:, None] * target.stem_counts
        # Lexical scores grow about as the square root of the sentence length.
        length_scale: Vectors = np.sqrt(np.sqrt(word_pair_counts + 1))
        log_ratios = np.log(source.character_counts[:, None] / target.character_counts)
        # The keys are those of weights.toml.
        self.prefilter_features: dict[str, Vectors] = {
            "static_cosine": _center_similarity(source.static_embeddings @ target.static_embeddings.T),
            "spelling": _center_similarity(
                np.sqrt(_compute_dot_products(source.ngram_vectors, target.ngram_vectors))
            ),
            "length": np.minimum(np.abs(log_ratios - model.log_length_ratio), _MAX_LOG_RATIO_DEVIATION),
            "size": length_scale,
            "words_found": _center_similarity(
                _compute_dot_products(source.lexical_vectors, target.lexical_vectors) / length_scale
            ),
            "words_expected": (source.known_stem_counts[:, None] + target.known_stem_counts) / length_scale,
        }
        self._log_likelihood_ratios = np.where(
            word_pair_counts > 0, compute_log_odds(weights.prefilter, self.prefilter_features), -np.inf
        )
        self.posteriors: Matrix = compute_match_posteriors(self._log_likelihood_ratios, _PRIOR_MATCH_RATE)

    def add_encodings(
        self, source: Mapping[int, EncodedSentence], target: Mapping[int, EncodedSentence]
    ) -> None:
        """Rescore the cells whose sentences are both encoded, and recompute the match rate and posteriors."""
        self.encodings[0].update(source)
        self.encodings[1].update(target)
        if not (source or target) or not all(self.encodings):
            return
        encoded_block = np.ix_(list(self.encodings[0]), list(self.encodings[1]))
        scores = compute_log_odds(self.weights.match, self.extract_encoder_features())
        self._log_likelihood_ratios[encoded_block] = scores
        match_count = self.posteriors.sum() + _PRIOR_MATCH_RATE * _PRIOR_SENTENCE_COUNT
        match_rate = min(match_count / (len(self.posteriors) + _PRIOR_SENTENCE_COUNT), _MAX_MATCH_RATE)
        self.posteriors = compute_match_posteriors(self._log_likelihood_ratios, match_rate)

    def extract_encoder_features(self) -> dict[str, Vectors]:
        """Return features of shape (encoded source, encoded target), in the order of `encodings`."""
        features = {"cosine": self._get_centered_embeddings(0) @ self._get_centered_embeddings(1).T}
        encoded_block = np.ix_(list(self.encodings[0]), list(self.encodings[1]))
        for name in _RETAINED_FEATURES:
            features[name] = self.prefilter_features[name][encoded_block]
        return features

    def _get_centered_embeddings(self, side: int) -> Vectors:
        embeddings = np.array([sentence.sentence_vector for sentence in self.encodings[side].values()])
        return normalize_rows(embeddings - self.mean_embeddings[side])

    def select_cells_to_encode(self, min_posterior_per_encoding: float) -> list[Cell]:
        """Return each row's uncertain cell with the highest posterior per sentence still to be encoded."""
        missing_counts = np.full(self.posteriors.shape, 2)
        missing_counts[list(self.encodings[0])] -= 1
        missing_counts[:, list(self.encodings[1])] -= 1
        is_eligible = (missing_counts > 0) & (self.posteriors < MIN_CONFIDENT_POSTERIOR)
        priorities = np.where(is_eligible, self.posteriors / np.maximum(missing_counts, 1), -1)
        best_cells = enumerate(priorities.argmax(axis=1).tolist())
        return [cell for cell in best_cells if priorities[cell] >= min_posterior_per_encoding]

    def find_matches(self, min_posterior: float) -> list[Cell]:
        """Match sentences one to one, greedily by descending posterior. Return the cells in source order."""
        rows, columns = np.nonzero(self.posteriors >= min_posterior)
        order = np.argsort(-self.posteriors[rows, columns], kind="stable")
        column_by_row: dict[int, int] = {}
        matched_columns: set[int] = set()
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            if row not in column_by_row and column not in matched_columns:
                column_by_row[row] = column
                matched_columns.add(column)
        return sorted(column_by_row.items())

    def is_valid_link(self, link: Link) -> bool:
        """Each span must be in bounds, contiguous within one paragraph, and have words in every sentence."""
        return all(
            span.start >= 0
            and span.stop <= len(features.character_counts)
            and all(features.document.continues_previous[span.start + 1 : span.stop])
            and all(features.stem_counts[span.start : span.stop].tolist())
            for features, span in zip(self.sides, link, strict=True)
        )


def _compute_dot_products(source: sparse.csr_array, target: sparse.csr_array) -> Vectors:
    """Return the dense (source, target) matrix of dot products between rows."""
    return np.asarray((target @ source.T).toarray().T)


def _center_similarity(similarity: Vectors) -> Vectors:
    """Subtract from each cell the average of its smoothed leave-one-out row and column means.

    This removes what both sentences share with the rest of the document, such as its topic.
    """
    row_count, column_count = similarity.shape
    row_means = (similarity.sum(axis=1, keepdims=True) - similarity) / (column_count + 2)
    column_means = (similarity.sum(axis=0) - similarity) / (row_count + 2)
    return np.asarray(similarity - (row_means + column_means) / 2, dtype=np.float32)
