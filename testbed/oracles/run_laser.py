"""Encodes raw text with Meta's laser_encoders, for each job read from stdin."""

import json
import sys
import time

from laser_encoders.models import SentenceEncoder


def encode_texts(checkpoint, spm, cvocab, texts, **batch_options):
    encoder = SentenceEncoder(checkpoint, spm_vocab=cvocab, spm_model=spm, cpu=True, **batch_options)
    start = time.perf_counter()
    subwords = encoder.tokenizer(texts)
    vectors = encoder.encode_sentences(subwords, normalize_embeddings=True)
    return {"seconds": time.perf_counter() - start, "subwords": subwords, "vectors": vectors.tolist()}


print(json.dumps([encode_texts(**job) for job in json.load(sys.stdin)]))
