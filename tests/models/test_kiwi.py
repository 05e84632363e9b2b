import shutil
import sys

import numpy as np
import pytest
import torch

from builder.models.kiwi.kiwi_checkpoint import CHECKPOINT
from builder.models.kiwi.loading import check_kiwi, load_kiwi
from builder.support.errors import BuilderError
from testbed.kiwi import write_kiwi_dir
from tests.support.gpu import force_runtime
from tests.support.model_hub import COMMIT, serve_model_hub

SOURCES = ["The river is long.", "Yes", "Two cats."]
TRANSLATIONS = ["Çay uzundur.", "Bəli", "İki pişik."]


@pytest.fixture
def directory(tmp_path):
    return write_kiwi_dir(tmp_path / "kiwi", pretrained_model="owner/encoder")


@pytest.fixture(autouse=True)
def hub(directory, tmp_path, monkeypatch):
    """Replaces the Hub with a loopback server in every test."""
    force_runtime(monkeypatch, "cpu", "float32")
    with serve_model_hub(directory, tmp_path, monkeypatch) as server:
        yield server


def get_error_message(function, model, *args):
    with pytest.raises(BuilderError, match="--no-comet") as error:
        function(str(model), *args)
    return str(error.value)


def test_local_model_scores_without_network(directory, hub):
    check_kiwi(str(directory), "en", "az")
    kiwi = load_kiwi(str(directory), 2)
    scores = kiwi.score(SOURCES, TRANSLATIONS)
    unbatched_scores = [
        kiwi.score([source], [text])[0] for source, text in zip(SOURCES, TRANSLATIONS, strict=True)
    ]

    assert scores.dtype == np.float32
    assert scores.tolist() == unbatched_scores
    assert kiwi.score([], []).shape == (0,)
    assert kiwi.signature["name"] == "kiwi"
    assert not hub.requests


def test_repository_copy_downloads_encoder_files_from_hub(directory, tmp_path):
    copy = shutil.copytree(directory, tmp_path / "copy/kiwi", ignore=shutil.ignore_patterns("*.json"))
    assert load_kiwi(str(copy), 1).signature == load_kiwi(str(directory), 1).signature


def test_check_sends_only_head_request_for_checkpoint(hub):
    check_kiwi("owner/kiwi", "en", "az")
    assert [method for method, path in hub.requests if path.endswith(CHECKPOINT)] == ["HEAD"]


def test_hub_model_is_downloaded_once(directory, hub):
    kiwi = load_kiwi("owner/kiwi", 1)
    assert kiwi.signature == {"name": "owner/kiwi", "revision": COMMIT, "precision": "float32"}
    expected = load_kiwi(str(directory), 1).score(SOURCES, TRANSLATIONS)
    assert np.array_equal(kiwi.score(SOURCES, TRANSLATIONS), expected)
    hub.requests.clear()
    check_kiwi("owner/kiwi", "en", "az")
    load_kiwi("owner/kiwi", 1)
    assert not hub.requests


@pytest.mark.parametrize("token", ["", "hf_not_accepted"])
@pytest.mark.parametrize("checked_before", [False, True])
def test_gated_repository_error_explains_access_without_leaking_token(monkeypatch, token, checked_before):
    if checked_before:
        check_kiwi("owner/kiwi", "en", "az")
    monkeypatch.setenv("HF_TOKEN", token)
    message = get_error_message(check_kiwi, "owner/kiwi", "en", "az")
    assert all(part in message for part in ("non-commercial", "huggingface.co/owner/kiwi", "hf auth login"))
    assert "hf_not_accepted" not in message


@pytest.mark.parametrize("model", ["owner/absent", "/no/such/directory"])
def test_unknown_model_is_named_in_error(model):
    assert f"{model} is neither a directory nor a model" in get_error_message(check_kiwi, model, "en", "az")


def test_unreachable_hub_is_reported(hub):
    hub.shutdown()
    hub.server_close()
    assert "connection" in get_error_message(check_kiwi, "owner/kiwi", "en", "az")


@pytest.mark.parametrize(("source", "target", "unsupported"), [("ba", "ru", "ba"), ("en", "tt", "tt")])
def test_unsupported_language_is_rejected_before_any_request(hub, source, target, unsupported):
    assert f"does not cover the language {unsupported!r}" in get_error_message(
        check_kiwi, "owner/kiwi", source, target
    )
    assert not hub.requests


@pytest.mark.parametrize("language", ["kk", "pt_BR", "zh-Hans"])
def test_supported_language_is_accepted_with_region_or_script(directory, language):
    assert check_kiwi(str(directory), "en", language) is None


def test_missing_extra_is_reported(directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert ".[torch]" in get_error_message(check_kiwi, directory, "en", "az")


@pytest.mark.parametrize("name", [CHECKPOINT, "hparams.yaml"])
def test_missing_file_is_named_in_error(directory, name):
    (directory / name).unlink()
    assert name in get_error_message(check_kiwi, directory, "en", "az")


@pytest.mark.parametrize("name", [CHECKPOINT, "hparams.yaml", "config.json", "tokenizer.json"])
def test_truncated_file_is_named_in_error(directory, name):
    (directory / name).write_bytes((directory / name).read_bytes()[:100])
    assert str(directory / name) in get_error_message(load_kiwi, directory, 1)


def test_unsupported_hyperparameters_are_rejected(directory):
    checkpoint = torch.load(directory / CHECKPOINT)
    checkpoint["hyper_parameters"]["layer_norm"] = True
    torch.save(checkpoint, directory / CHECKPOINT)
    assert "layer_norm: True" in get_error_message(load_kiwi, directory, 1)

    hparams_path = directory / "hparams.yaml"
    hparams_path.write_bytes(hparams_path.read_bytes().replace(b"unified_metric", b"regression_metric"))
    assert "regression_metric" in get_error_message(check_kiwi, directory, "en", "az")
