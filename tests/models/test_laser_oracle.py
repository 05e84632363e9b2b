"""End-to-end comparison of LASER's vectors with those of Meta's laser_encoders."""

import random

import numpy as np
import pytest
import torch

from builder.models.laser.loading import load_laser
from builder.models.laser.tokenizer import preprocess_texts, read_sentencepiece_model
from testbed.laser import (
    BASHKIR_ENCODER,
    SENTENCES,
    make_laser2_checkpoint,
    make_laser3_checkpoint,
    write_vocabulary,
)
from testbed.oracles import run_oracle
from tests.support.gpu import MOCK_GPU, force_runtime

TATAR_ENCODER = "laser3-tat_Cyrl.v1"
PRE_NORM = {"encoder_normalize_before": True}
MAX_POOLING = {"sentemb_criterion": "max"}
CASES = {
    "bilstm": ("laser2", {}),
    "unidirectional lstm": ("laser2", {"bidirectional": False, "num_layers": 3}),
    "post-norm, cls": (BASHKIR_ENCODER, {}),
    "pre-norm, cls, padded left": (BASHKIR_ENCODER, PRE_NORM | {"left_pad_source": True}),
    "post-norm, max, no <s>": (
        BASHKIR_ENCODER,
        MAX_POOLING | {"prepend_bos": False, "left_pad_source": True},
    ),
    "pre-norm, max, gelu": (BASHKIR_ENCODER, PRE_NORM | MAX_POOLING | {"activation_fn": "gelu"}),
    "post-norm with a final norm": (BASHKIR_ENCODER, {"final_norm": True, "activation_fn": "gelu_accurate"}),
    "with a decoder": (BASHKIR_ENCODER, PRE_NORM | {"decoder": True, "encoder_attention_heads": 2}),
    "learned positions": (BASHKIR_ENCODER, {"encoder_learned_pos": True, "layernorm_embedding": True}),
    "no scale, no positions": (
        BASHKIR_ENCODER,
        {"no_scale_embedding": True, "no_token_positional_embeddings": True},
    ),
    "laser2's vocabulary": (TATAR_ENCODER, {}),
}
TEXTS = [
    *SENTENCES,
    "Өфө — «баш ҡала», 1\u00a0000 кеше…",
    "",
    " \t ",
    "‘Бер’ ‚ике‘ „өс“ it’s `so´ ( ä ) 5 % ; İSTANBUL ΟΔΟΣ",
    "soft\u00adhyphen\u200b\nnew\rline\u2028\x85\ue000\u0378 😀 中文 <pad> <s>",
    " ".join(SENTENCES * 2),
]
FRAGMENTS = [*"aБΣ1 ()«»‘’‚„“”\"'`´–—…,.:;?!%\u00a0\u00a0\n\u2028\u3000", "nº", "cm", "  "]
RANDOM_TEXTS = ["".join(random.Random(seed).choices(FRAGMENTS, k=seed % 12)) for seed in range(3000)]


def make_job(directory, name, texts):
    vocabulary = name if name == BASHKIR_ENCODER else "laser2"
    files = {suffix: directory / f"{vocabulary}.{suffix}" for suffix in ("spm", "cvocab")}
    return files | {"checkpoint": directory / f"{name}.pt", "texts": texts, "max_sentences": 5}


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    """Maps each case to its model directory and the oracle's result."""
    jobs = {}
    for case, (name, settings) in CASES.items():
        directory = tmp_path_factory.mktemp("laser")
        subwords = write_vocabulary(directory, "laser2")
        if name == BASHKIR_ENCODER:
            subwords = write_vocabulary(directory, name, size=170, normalization_rule_name="identity")
            # A duplicate subword, which gets a new token id.
            with (directory / f"{name}.cvocab").open("ab") as file:
                file.write(f"{subwords[4]} 1 #fairseq:overwrite\n".encode())
            subwords.append(subwords[4])
        make_checkpoint = make_laser2_checkpoint if name == "laser2" else make_laser3_checkpoint
        torch.save(make_checkpoint(subwords, **settings), directory / f"{name}.pt")
        jobs[case] = make_job(directory, name, TEXTS)
    jobs["random punctuation"] = jobs["post-norm, cls"] | {"texts": RANDOM_TEXTS, "max_sentences": 500}
    results = run_oracle("laser", list(jobs.values()))
    return {case: (jobs[case]["spm"].parent, result) for case, result in zip(jobs, results, strict=True)}


@pytest.mark.parametrize("device", ["cpu", MOCK_GPU])
@pytest.mark.parametrize("case", CASES)
def test_float32_vectors_match_oracle(oracle, monkeypatch, case, device):
    force_runtime(monkeypatch, device, "float32")
    directory, result = oracle[case]
    vectors = load_laser(CASES[case][0], directory, threads=2, precision="float32").encode(TEXTS)
    np.testing.assert_allclose(vectors, result["vectors"], atol=1e-5)


@pytest.mark.parametrize(("device", "precision"), [("cpu", "int8"), (MOCK_GPU, "float16")])
@pytest.mark.parametrize("case", ["bilstm", "post-norm, cls", "pre-norm, max, gelu"])
def test_reduced_precision_vectors_are_close_to_oracle(oracle, monkeypatch, case, device, precision):
    force_runtime(monkeypatch, device, precision)
    directory, result = oracle[case]
    vectors = load_laser(CASES[case][0], directory, threads=2, precision=precision).encode(TEXTS)
    assert (vectors * result["vectors"]).sum(axis=1).min() > 0.995


def test_random_punctuation_gives_same_subwords_as_oracle(oracle):
    directory, result = oracle["random punctuation"]
    processor = read_sentencepiece_model(directory / f"{BASHKIR_ENCODER}.spm")
    tokenized_texts = processor.encode(preprocess_texts(RANDOM_TEXTS), out_type=str)
    assert [" ".join(subwords) for subwords in tokenized_texts] == result["subwords"]
