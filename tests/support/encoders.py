"""A sentence-transformers model that is fast to create."""

import numpy as np


def write_small_model(directory):
    """Save a model whose sentence embedding is the mean of random character embeddings."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models

    tokenizer = Tokenizer(models.BPE({chr(code): code for code in range(0x500)}, []))
    weights = np.random.default_rng(0).standard_normal((0x500, 256), np.float32)
    SentenceTransformer(modules=[StaticEmbedding(tokenizer, weights)]).save(str(directory))
    return directory
