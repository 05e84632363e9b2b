"""LaBSE's ONNX implementation, with sentence-transformers as the reference."""

import os

import numpy as np
import pytest
from tokenizers import Tokenizer

from builder.languages import load_profile
from builder.models.labse.labse_checkpoint import NAME, REVISION, download_labse, load_wordpiece
from builder.models.labse.on_cpu import OnnxLabse
from builder.models.labse.words import tokenize_with_word_spans
from builder.text.tokenization import WORD

TEXTS = [
    *load_profile("ba").vocabulary.known_sentences,
    *load_profile("ru").vocabulary.known_sentences,
    "A cat is a small animal.",
    "漢字, emoji 🙂 and a\u00a0no-break space",
    "",
    "Слишком длинное предложение. " * 80,
]


@pytest.fixture(scope="module")
def reference_vectors():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(NAME, revision=REVISION, device="cpu").encode(
        TEXTS, batch_size=4, normalize_embeddings=True
    )


def test_int8_vectors_are_close_to_the_reference(reference_vectors):
    cosines = (OnnxLabse("int8", 2).encode(TEXTS) * reference_vectors).sum(axis=1)
    assert cosines.mean() >= 0.997 and cosines.min() >= 0.99


def test_float32_vectors_match_the_reference(reference_vectors):
    np.testing.assert_allclose(OnnxLabse("float32", 2).encode(TEXTS), reference_vectors, atol=1e-4)


def test_vectors_are_batch_invariant():
    encoder = OnnxLabse("int8", 2)
    unbatched = np.vstack([encoder.encode([text]) for text in TEXTS[:24]])
    np.testing.assert_array_equal(encoder.encode(TEXTS[:24]), unbatched)


def test_vocabulary_matches_the_reference_tokenizer():
    expected = Tokenizer.from_pretrained(NAME, REVISION).get_vocab()
    assert load_wordpiece(download_labse()).get_vocab() == expected


def test_truncated_graph_file_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("BUILDER_CACHE", str(tmp_path))
    expected = OnnxLabse("int8", 1).encode(TEXTS[:1])
    paths = list(tmp_path.glob("*.stage/*/model*"))
    assert paths
    for path in paths:
        os.truncate(path, path.stat().st_size // 2)
    np.testing.assert_array_equal(OnnxLabse("int8", 1).encode(TEXTS[:1]), expected)


@pytest.mark.parametrize("texts", [TEXTS, ["", "?", "a\nb_c d-e", "\u200b й\u0306 1½", "слово"]])
def test_word_spans_cover_the_tokens_that_start_in_each_word(texts):
    expected_spans = []
    for text in texts:
        token_starts = [start for start, _ in load_wordpiece(download_labse()).encode(text).offsets[1:-1]]
        for word in WORD.finditer(text):
            expected_spans.append([1 + sum(start < bound for start in token_starts) for bound in word.span()])

    sentences = tokenize_with_word_spans(texts)
    assert expected_spans and sentences.word_spans.tolist() == expected_spans
    assert sentences.word_counts.tolist() == [len(WORD.findall(text)) for text in texts]
