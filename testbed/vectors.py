"""Synthetic sentence vectors, clustered like those of a mined corpus."""

import numpy as np

from builder.models.encoder import normalize_rows


def make_clustered_pairs(pair_count, dimension, component_count, seed=0):
    """Return float16 source and target vectors, each of shape (pair_count, dimension).

    The first half form template clusters of adjacent rows. All but 2% of the variance lies on
    `component_count` axes: about 200 for LaBSE, and all for the lexical scorer.
    """
    random = np.random.default_rng(seed)
    residual_scale = (0.02 * component_count / max(dimension - component_count, 1)) ** 0.5
    scales = np.full(dimension, residual_scale, np.float32)
    scales[:component_count] = np.linspace(1.4, 0.5, component_count)

    def sample_vectors(row_count):
        return normalize_rows(random.standard_normal((row_count, dimension), dtype=np.float32) * scales)

    topics = sample_vectors(pair_count // 50 + 1)
    templates = sample_vectors(300)
    shared_direction = sample_vectors(1)
    topic_ids = np.sort(random.integers(len(topics), size=pair_count))
    latent_vectors = 0.5 * shared_direction + 0.6 * topics[topic_ids] + sample_vectors(pair_count)
    template_ids = np.sort(random.zipf(1.3, pair_count // 2) % len(templates))
    latent_vectors[: pair_count // 2] += 2 * templates[template_ids]
    source = normalize_rows(latent_vectors + 0.5 * sample_vectors(pair_count))
    target = normalize_rows(latent_vectors + 0.5 * sample_vectors(pair_count))
    return source.astype(np.float16), target.astype(np.float16)
