"""The network's word features from the bundled bilingual embeddings."""

import numpy as np

from builder.models.encoder import Vectors
from builder.word_alignment.bilingual_embeddings import MAX_SCORE, BilingualEmbeddings
from builder.word_alignment.word_matching import WordAlignment

_FEATURE_COUNT = 8


def compute_embedding_features(match: WordAlignment, embeddings: BilingualEmbeddings | None) -> Vectors:
    """Return an array of shape (source words + target words, features). Without embeddings it is 0."""
    if embeddings is None:
        return np.zeros((sum(match.links.shape), _FEATURE_COUNT), np.float32)
    source = embeddings[0].embed_words(match.source.words)
    target = embeddings[1].embed_words(match.target.words)
    scores = np.clip(source[:, 1:] @ target[:, 1:].T, -MAX_SCORE, MAX_SCORE)
    weights = np.exp(scores)
    source_odds = weights.mean(axis=1) + np.exp(source[:, 0])
    target_odds = weights.mean(axis=0) + np.exp(target[:, 0])
    # The geometric mean of the alignment posteriors of both directions.
    links = weights / np.sqrt(np.outer(source_odds, target_odds) * weights.size)
    source_features = _compute_side_features(source, source_odds, scores, links, match.similarity)
    target_features = _compute_side_features(target, target_odds, scores.T, links.T, match.similarity.T)
    return np.hstack([source_features, target_features]).T


def _compute_side_features(
    vectors: Vectors, odds: Vectors, scores: Vectors, links: Vectors, similarity: Vectors
) -> Vectors:
    """Return shape (feature, word). The last three parameters have shape (word, other side's word)."""
    log_odds = np.log(odds)
    partner_scores = scores[np.arange(len(scores)), similarity.argmax(axis=1)]
    columns = [
        np.ones(len(vectors)),
        log_odds,
        np.minimum(log_odds, 0),
        # A low null score and a large norm both show a word that is usually translated.
        vectors[:, 0],
        np.linalg.norm(vectors[:, 1:], axis=1),
        scores.max(axis=1),
        partner_scores,
        np.minimum(links.sum(axis=1), 1),
    ]
    return np.array(columns, np.float32)
