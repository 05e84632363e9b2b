"""Features that score a link. Their names are keys of weights.toml."""

import re
from math import log, sqrt

import numpy as np

from builder.models.encoder import Vectors
from builder.sentence_alignment.document import DocumentPair
from builder.sentence_alignment.document_features import DocumentFeatures
from builder.sentence_alignment.links import Link
from builder.sentence_alignment.similarity_matrix import SimilarityMatrix
from builder.word_alignment.encoded_sentence import EncodedSentence, concatenate_sentences
from builder.word_alignment.lexicon import Lexicon
from builder.word_alignment.word_matching import WordAlignment

_NUMBER = re.compile(r"\d+")
# Lengths are measured in units of this many characters, about one sentence.
_LENGTH_UNIT = 100
# Characters added to both sides of a length ratio.
_LENGTH_SMOOTHING = 10


class LinkFeatureExtractor:
    """Features are additive over links, so two alignments of the same sentences compare by their sums."""

    def __init__(self, matrix: SimilarityMatrix, lexicon: Lexicon) -> None:
        self._matrix = matrix
        self._lexicon = lexicon
        self._pair = DocumentPair(matrix.sides[0].document, matrix.sides[1].document)

    def extract_prefilter_features(self, link: Link) -> dict[str, float]:
        source_text, target_text = link.get_texts(self._pair)
        length = (len(source_text) + len(target_text)) / _LENGTH_UNIT
        log_ratio = log((len(source_text) + _LENGTH_SMOOTHING) / (len(target_text) + _LENGTH_SMOOTHING))
        unmatched_numbers = set(_NUMBER.findall(source_text)) ^ set(_NUMBER.findall(target_text))
        source_vector = _pool_static_embeddings(self._matrix.sides[0], link.source)
        target_vector = _pool_static_embeddings(self._matrix.sides[1], link.target)
        norm_product = sqrt((source_vector @ source_vector) * (target_vector @ target_vector) + 1e-9)
        static_cosine = float(source_vector @ target_vector) / norm_product
        return {
            "links": 1,
            "length": length,
            "joins": link.size - 2,
            "root_length": sqrt(length),
            "imbalance": abs(log_ratio - self._matrix.log_length_ratio) * sqrt(length),
            "lone_figures": sqrt(len(unmatched_numbers)),
            "static_cosine": static_cosine * sqrt(length),
        }

    def extract_encoder_features(self, link: Link) -> dict[str, float]:
        """Return the prefilter features and those of the word alignment. The sentences must be encoded."""
        source_sentences = [self._matrix.encodings[0][index] for index in link.source]
        target_sentences = [self._matrix.encodings[1][index] for index in link.target]
        word_alignment = WordAlignment(
            concatenate_sentences(source_sentences), concatenate_sentences(target_sentences), [self._lexicon]
        )
        return self._extract_all_features(link, [source_sentences, target_sentences], word_alignment)

    def _extract_all_features(
        self, link: Link, sentences_by_side: list[list[EncodedSentence]], word_alignment: WordAlignment
    ) -> dict[str, float]:
        features = self.extract_prefilter_features(link)
        # One entry per sentence, over both sides. A word's characters count in proportion to its coverage.
        covered_lengths = []
        lengths = []
        for side, sentences in enumerate(sentences_by_side):
            first_word_indices = np.cumsum([0, *(len(sentence.words) for sentence in sentences[:-1])])
            word_lengths = word_alignment.sides[side].word_lengths
            covered_word_lengths = word_alignment.coverage[side] * word_lengths
            covered_lengths += np.add.reduceat(covered_word_lengths, first_word_indices).tolist()
            lengths += np.add.reduceat(word_lengths, first_word_indices).tolist()
        sentence_coverages = np.divide(covered_lengths, lengths)
        # Penalizes a wide link in which one sentence is aligned much worse than the others.
        coverage_deficit = 0.0
        if link.size > 2:
            mean_coverage = sum(covered_lengths) / sum(lengths)
            coverage_deficit = float(1 - sentence_coverages.min() / (mean_coverage + 1e-3))
        return features | {
            "cosine": word_alignment.sentence_cosine * features["root_length"],
            "letters_held": sum(covered_lengths) / _LENGTH_UNIT,
            "held": float(sentence_coverages.sum()),
            "weakest": coverage_deficit,
        }


def _pool_static_embeddings(features: DocumentFeatures, span: range) -> Vectors:
    """Return the sum of the sentences' embeddings, each weighted by the square root of its length."""
    rows = slice(span.start, span.stop)
    pooled: Vectors = np.sqrt(features.character_counts[rows]) @ features.static_embeddings[rows]
    return pooled
