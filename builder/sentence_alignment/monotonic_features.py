"""The additional link features of the monotonic CRF. Their names are keys of weights.toml."""

import numpy as np

from builder.models.encoder import Vectors, normalize_rows
from builder.sentence_alignment.link_features import LinkFeatureExtractor
from builder.sentence_alignment.links import Link
from builder.sentence_alignment.similarity_matrix import MIN_MATCH_POSTERIOR, SimilarityMatrix
from builder.text.tokenization import COMBINING_MARKS
from builder.word_alignment.encoded_sentence import EncodedSentence
from builder.word_alignment.lexicon import Lexicon
from builder.word_alignment.word_matching import WordAlignment

_SIMILARITY_FEATURES = ("static_cosine", "spelling")
_TYPICAL_STATIC_COSINE = 0.3
_CLOSING_CHARACTERS = " \"'»”’)]"
# A word counts as unaligned if its alignment coverage is below this fraction of its side's mean.
_MIN_RELATIVE_COVERAGE = 0.6


class MonotonicFeatureExtractor(LinkFeatureExtractor):
    """Scores are relative to null alignments, which have no features and score zero."""

    def __init__(self, matrix: SimilarityMatrix, lexicon: Lexicon) -> None:
        super().__init__(matrix, lexicon)
        # Shape (feature, source, target).
        self._similarities = np.stack([matrix.prefilter_features[name] for name in _SIMILARITY_FEATURES])
        self._final_punctuation = [
            list(map(_get_final_punctuation, document.sentences)) for document in self._pair
        ]
        # True links are less similar in a free translation, or in a language that LaBSE was not trained on.
        # The "…_by_closeness" features interact with this offset of the whole document pair.
        static_cosines = matrix.prefilter_features["static_cosine"]
        match_cosines = [static_cosines[cell] for cell in matrix.find_matches(MIN_MATCH_POSTERIOR)]
        self._similarity_offset = 0.0
        if match_cosines:
            self._similarity_offset = float(np.mean(match_cosines)) - _TYPICAL_STATIC_COSINE

    def extract_prefilter_features(self, link: Link) -> dict[str, float]:
        features = super().extract_prefilter_features(link)
        source, target = link
        block = self._similarities[:, source.start : source.stop, target.start : target.stop]
        # Each sentence's highest similarity to the link's other side. Shape (feature, link.size).
        best_similarities = np.hstack([block.max(axis=1), block.max(axis=2)]).tolist()
        for name, similarities in zip(_SIMILARITY_FEATURES, best_similarities, strict=True):
            features[f"summed_{name}"] = sum(similarities)
            features[f"least_{name}"] = min(similarities) if link.size > 2 else 0.0
        for name in ("links", "joins", "length"):
            features[f"{name}_by_closeness"] = self._similarity_offset * features[name]
        features["wide"] = max(link.size - 3, 0)
        features["ratio"] = features["imbalance"] / features["root_length"]
        features["both_joined"] = min(len(source), len(target)) - 1
        return features | self._extract_punctuation_features(link)

    def _extract_punctuation_features(self, link: Link) -> dict[str, float]:
        """Headings and captions lack final punctuation. A wrongly split sentence continues in lowercase."""
        non_final_sentences = [(side, index) for side, span in enumerate(link) for index in span[:-1]]
        source_punctuation = self._final_punctuation[0][link.source[-1]]
        target_punctuation = self._final_punctuation[1][link.target[-1]]
        heading_count = sum(not self._final_punctuation[side][index] for side, index in non_final_sentences)
        if bool(source_punctuation) != bool(target_punctuation):
            heading_count += 1
        continuation_count = sum(
            self._pair[side].sentences[index + 1][0].islower() for side, index in non_final_sentences
        )
        return {
            "joined_headings": heading_count,
            "joined_clauses": continuation_count,
            "unlike_ends": source_punctuation != target_punctuation,
        }

    def _extract_all_features(
        self, link: Link, sentences_by_side: list[list[EncodedSentence]], word_alignment: WordAlignment
    ) -> dict[str, float]:
        features = super()._extract_all_features(link, sentences_by_side, word_alignment)
        embeddings = []
        unaligned_edge_length = 0.0
        for side, sentences in enumerate(sentences_by_side):
            embeddings.append(_pool_centered_embeddings(sentences, self._matrix.mean_embeddings[side]))
            word_lengths = word_alignment.sides[side].word_lengths
            unaligned_edge_length += _measure_unaligned_edges(word_alignment.coverage[side], word_lengths)
        source_embedding, target_embedding = normalize_rows(np.array(embeddings))
        centered_cosine = float(source_embedding @ target_embedding)
        return features | {
            "centred_cosine": centered_cosine,
            "centred_cosine_by_length": centered_cosine * features["root_length"],
            "loose_ends": float(unaligned_edge_length) / 100,
            "distortion": _compute_distortion(word_alignment) / 10,
        }


def _pool_centered_embeddings(sentences: list[EncodedSentence], mean_embedding: Vectors) -> Vectors:
    """Return the sum of the centered unit embeddings, each weighted by the square root of its length."""
    centered = normalize_rows(np.array([sentence.sentence_vector for sentence in sentences]) - mean_embedding)
    pooled: Vectors = np.sqrt([len(sentence.text) for sentence in sentences]) @ centered
    return pooled


def _measure_unaligned_edges(coverages: Vectors, word_lengths: Vectors) -> float:
    """Return the largest coverage deficit of a prefix plus that of a suffix, in characters.

    Unaligned words at the start or end of a side may belong to the adjacent link. Both arguments have
    shape (word,).
    """
    min_coverage = _MIN_RELATIVE_COVERAGE * np.average(coverages, weights=word_lengths)
    cumulative_deficits = np.cumsum((min_coverage - coverages) * word_lengths)
    prefix_deficit = max(cumulative_deficits.max(), 0)
    total_deficit: float = prefix_deficit + cumulative_deficits[-1] - cumulative_deficits.min()
    return total_deficit


def _compute_distortion(word_alignment: WordAlignment) -> float:
    """Return the sum of the word links' distances from the diagonal, weighted by strength and similarity."""
    source_word_count, target_word_count = word_alignment.links.shape
    source_positions = (np.arange(source_word_count) + 0.5) / source_word_count
    target_positions = (np.arange(target_word_count) + 0.5) / target_word_count
    distances = np.abs(source_positions[:, None] - target_positions)
    return float((word_alignment.links * word_alignment.similarity.clip(0, 1) * distances).sum())


def _get_final_punctuation(sentence: str) -> str:
    """Return the last character before any closing quotes and brackets, or "" if it is part of a word."""
    last_character = sentence.rstrip(_CLOSING_CHARACTERS)[-1:]
    return "" if last_character.isalnum() or last_character in COMBINING_MARKS else last_character
