"""End-to-end comparison of COMET-Kiwi's scores with those of unbabel-comet."""

import numpy as np
import pytest

from builder.models.kiwi.loading import load_kiwi
from testbed.kiwi import write_kiwi_dir
from testbed.oracles import run_oracle
from tests.support.gpu import MOCK_GPU, force_runtime

# Model-written.
PAIRS = [
    ("The river flows into the sea.", "Çay dənizə tökülür."),
    ("Çay dənizə tökülür.", "The river flows into the sea."),
    ("Baku has 2 million people!", "Bakıda 2 milyon insan yaşayır!"),
    ("", ""),
    ("Yes", ""),
    ("  two  spaces\tand a tab ", " ﬁ ½ 😀 中文\n"),
    ("a <pad> in the <s>text</s>", "mətndə<pad> <unk> var"),
    ("A long source. " * 300, "Qısa."),
    ("Short.", "Uzun bir tərcümə. " * 300),
    ("Both are long. " * 300, "Hər ikisi uzundur. " * 300),
    *[("a" * length, "b" * 253) for length in (252, 253, 254)],
]
SOURCES, TRANSLATIONS = zip(*PAIRS, strict=True)


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    directory = write_kiwi_dir(tmp_path_factory.mktemp("kiwi"))
    job = {"directory": directory, "sources": SOURCES, "translations": TRANSLATIONS}
    [scores] = run_oracle("comet", [job])
    assert np.std(scores) > 0.01
    return str(directory), scores


@pytest.mark.parametrize(
    ("device", "precision", "tolerance"),
    [("cpu", "float32", 1e-5), (MOCK_GPU, "float32", 1e-5), (MOCK_GPU, "float16", 5e-3)],
)
def test_scores_match_oracle(oracle, monkeypatch, device, precision, tolerance):
    directory, expected = oracle
    force_runtime(monkeypatch, device, precision)
    np.testing.assert_allclose(load_kiwi(directory, 2).score(SOURCES, TRANSLATIONS), expected, atol=tolerance)
