"""LaBSE's torch implementation. Without a GPU, the GPU code runs on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from builder.models.labse.labse_checkpoint import NAME, REVISION, WORD_DIMENSION, download_labse
from builder.models.labse.on_cpu import OnnxLabse
from builder.models.labse.on_gpu import TorchLabse
from builder.models.labse.words import tokenize_with_word_spans
from builder.models.runtime import attention, batches
from builder.models.runtime.attention import compute_self_attention, supports_flash_attention
from builder.models.runtime.batches import Runtime
from builder.models.runtime.device import is_gpu_available
from builder.support.errors import BuilderError
from testbed.laser import SENTENCES
from tests.support.gpu import MOCK_GPU

DEVICE = "cuda" if is_gpu_available() else MOCK_GPU
# The last text exceeds MAX_TOKENS.
TEXTS = [*SENTENCES, "", "Çay dənizə tökülür.", "中文 😀", " ".join(SENTENCES * 3)]


@pytest.fixture(scope="module")
def reference_vectors():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(NAME, revision=REVISION, device="cpu").encode(TEXTS, batch_size=1)


@pytest.fixture(scope="module")
def float32_labse():
    return TorchLabse(download_labse(), REVISION, "float32", DEVICE)


def assert_encodings_close(actual, expected):
    """Allow one rounding step of float16 and of int8."""
    np.testing.assert_allclose(actual.sentence_vectors, expected.sentence_vectors, atol=1e-4, rtol=1e-3)
    np.testing.assert_allclose(actual.word_vectors.astype(int), expected.word_vectors.astype(int), atol=1)
    assert (actual.sentence_vectors.dtype, actual.word_vectors.dtype) == (np.float16, np.int8)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("float16", 2e-3)])
def test_sentence_vectors_match_sentence_transformers(reference_vectors, precision, tolerance):
    labse = TorchLabse(download_labse(), REVISION, precision, DEVICE)
    # Most CPUs are very slow at float16.
    texts = TEXTS if precision == "float32" or DEVICE == "cuda" else TEXTS[:3]
    vectors = labse.encode(texts)

    np.testing.assert_allclose(vectors, reference_vectors[: len(texts)], atol=tolerance)
    assert vectors.dtype == np.float32
    assert labse.encode([]).shape == (0, labse.dimension)
    assert labse.signature == {"name": NAME, "revision": REVISION, "precision": precision}


def test_word_vectors_match_the_onnx_implementation(float32_labse, monkeypatch):
    monkeypatch.setattr(batches, "GPU_BATCH_TOKENS", 100)
    sentences = tokenize_with_word_spans(TEXTS)
    actual = float32_labse.encode_tokens(sentences)
    expected = OnnxLabse("float32", 2).encode_tokens(sentences)

    assert_encodings_close(actual, expected)
    assert (actual.word_vectors == expected.word_vectors).mean() > 0.999
    assert actual.word_vectors[0].any() and not actual.word_vectors[-1].any()


@pytest.mark.parametrize("texts", [[], ["", "?"]])
def test_input_without_words_gives_no_word_vectors(float32_labse, texts):
    encoded = float32_labse.encode_tokens(tokenize_with_word_spans(texts))
    assert encoded.sentence_vectors.shape == (len(texts), float32_labse.dimension)
    assert encoded.word_vectors.shape == (0, WORD_DIMENSION)


def test_concurrent_requests_receive_their_own_encodings(float32_labse):
    texts = [TEXTS[:1], TEXTS[1:3], ["?"], TEXTS[-4:-1]]
    requests = list(map(tokenize_with_word_spans, texts))
    with ThreadPoolExecutor(len(requests)) as executor:
        responses = list(executor.map(float32_labse.encode_tokens, requests))

    for request, response in zip(requests, responses, strict=True):
        assert_encodings_close(response, float32_labse.encode_tokens(request))


def test_non_finite_output_is_rejected(float32_labse, monkeypatch):
    monkeypatch.setattr(float32_labse, "_dense", lambda states: states * torch.nan)
    with pytest.raises(BuilderError, match="float32 is not finite"):
        float32_labse.encode(TEXTS[:1])
    with pytest.raises(BuilderError, match="float32 is not finite"):
        float32_labse.encode_tokens(tokenize_with_word_spans(TEXTS[:1]))


@pytest.mark.parametrize("first_only", [False, True])
def test_flash_attention_call_passes_the_sentence_boundaries(monkeypatch, first_only):
    varlen = pytest.importorskip("torch.nn.attention.varlen")
    varlen_attn = varlen.varlen_attn

    def emulate_varlen_attn(queries, keys, values, query_bounds, key_bounds, *max_lengths):
        # On the meta device, torch checks the call and infers the output shape without a GPU.
        meta_tensors = [tensor.to("meta") for tensor in (queries, keys, values, query_bounds, key_bounds)]
        output_shape = varlen_attn(*meta_tensors, *max_lengths).shape
        assert query_bounds.dtype == torch.int32
        assert query_bounds.tolist() == key_bounds.tolist() == [0, 5, 8, 11, 12]
        assert max_lengths == (5, 5)
        sentence_indices = torch.repeat_interleave(query_bounds.diff())
        mask = sentence_indices[:, None] == sentence_indices
        by_head = [tensor.transpose(0, 1) for tensor in (queries, keys, values)]
        attended = torch.nn.functional.scaled_dot_product_attention(*by_head, attn_mask=mask)
        return attended.transpose(0, 1).reshape(output_shape)

    batch = Runtime(MOCK_GPU, "float32").build_batch([[0] * length for length in (5, 3, 3, 1)])
    projections = torch.randn(len(batch.token_ids), 3, 4, 8)
    expected = compute_self_attention(projections, batch, first_only)
    monkeypatch.setattr(varlen, "varlen_attn", emulate_varlen_attn)
    monkeypatch.setattr(attention, "supports_flash_attention", lambda projections: True)
    torch.testing.assert_close(compute_self_attention(projections, batch, first_only), expected)


@pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
@pytest.mark.parametrize("head_dimension", [64, 256])
@pytest.mark.parametrize("first_only", [False, True])
def test_flash_attention_matches_float32_attention(head_dimension, first_only):
    batch = Runtime(DEVICE, "float16").build_batch([[0] * length for length in (300, 33, 33, 7, 2, 1)])
    torch.manual_seed(0)
    projections = torch.randn(len(batch.token_ids), 3, 4, head_dimension, device=DEVICE).half()
    if not supports_flash_attention(projections):
        pytest.skip("needs torch's variable-length FlashAttention")

    actual = compute_self_attention(projections, batch, first_only)
    expected = compute_self_attention(projections.float(), batch, first_only)
    torch.testing.assert_close(actual.float(), expected, atol=3e-3, rtol=0)
