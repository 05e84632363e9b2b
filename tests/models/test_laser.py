import shutil
import sys

import numpy as np
import pytest
import torch

from builder.models.laser.loading import load_laser
from builder.models.laser.networks import Laser3
from builder.models.laser.tokenizer import read_fairseq_dictionary
from builder.models.runtime import batches
from builder.models.runtime.batches import Runtime
from builder.support.errors import BuilderError
from testbed.laser import BASHKIR_ENCODER, RUSSIAN_ENCODER, SENTENCES, make_laser3_checkpoint, write_laser_dir
from tests.support.file_server import FileServer
from tests.support.gpu import force_runtime

TATAR_ENCODER = "laser3-tat_Cyrl.v1"
REQUIRED_FILES = [
    (BASHKIR_ENCODER, "pt"),
    (BASHKIR_ENCODER, "spm"),
    (BASHKIR_ENCODER, "cvocab"),
    (RUSSIAN_ENCODER, "pt"),
    (RUSSIAN_ENCODER, "spm"),
]
TEXTS = [sentence[:end] for sentence in SENTENCES for end in range(0, 60, 3)]


@pytest.fixture(scope="module")
def original_directory(tmp_path_factory):
    directory = write_laser_dir(tmp_path_factory.mktemp("laser"), aligned=False)
    torch.save(
        make_laser3_checkpoint(read_fairseq_dictionary(directory / "laser2.cvocab")),
        directory / f"{TATAR_ENCODER}.pt",
    )
    return directory


@pytest.fixture
def directory(original_directory, tmp_path):
    return shutil.copytree(original_directory, tmp_path / "files")


@pytest.fixture(autouse=True)
def server(directory, tmp_path, monkeypatch):
    """Replaces Meta's file server with a loopback one in every test."""
    force_runtime(monkeypatch, "cpu", "float32")
    with FileServer(directory) as server:
        monkeypatch.setenv("BUILDER_LASER_URL", server.url)
        monkeypatch.setenv("BUILDER_CACHE", str(tmp_path / "cache"))
        yield server


def get_load_error(name, directory):
    with pytest.raises(BuilderError, match="--no-laser") as error:
        load_laser(name, directory, 1)
    return str(error.value)


def edit_checkpoint(path, mutate, **save_options):
    checkpoint = torch.load(path, weights_only=False)
    mutate(checkpoint)
    torch.save(checkpoint, path, **save_options)


@pytest.mark.parametrize("precision", ["int8", "float32"])
@pytest.mark.parametrize("name", [BASHKIR_ENCODER, RUSSIAN_ENCODER])
def test_vectors_are_independent_of_batching_and_thread_count(directory, monkeypatch, name, precision):
    single_threaded = load_laser(name, directory, 1, precision)
    expected = np.vstack([single_threaded.encode([text]) for text in TEXTS])
    monkeypatch.setattr(batches, "WINDOW_SIZE", 70)
    monkeypatch.setattr(batches, "CPU_BATCH_TOKENS", 300)

    assert np.array_equal(load_laser(name, directory, 3, precision).encode(TEXTS), expected)
    np.testing.assert_allclose(np.linalg.norm(expected, axis=1), 1, atol=1e-5)
    assert single_threaded.encode([]).shape == (0, single_threaded.dimension)


def test_precision_falls_back_to_float32_when_int8_is_inaccurate(directory):
    def add_outlier(checkpoint):
        # One huge activation, which the next layer ignores, uses up the int8 range of the others.
        checkpoint["model"]["layers.0.fc1.bias"][0] = 1000
        checkpoint["model"]["layers.0.fc2.weight"][:, 0] = 0

    assert load_laser(BASHKIR_ENCODER, directory, 1).signature["precision"] == "int8"
    edit_checkpoint(directory / f"{BASHKIR_ENCODER}.pt", add_outlier)
    assert load_laser(BASHKIR_ENCODER, directory, 1).signature["precision"] == "float32"


@pytest.mark.parametrize("learned_positions", [False, True])
def test_laser3_keeps_all_tensors_on_runtime_device(learned_positions):
    # torch's "meta" device computes nothing, but like a GPU it rejects tensors from another device.
    runtime = Runtime("meta", "float16")
    model = Laser3(make_laser3_checkpoint(range(9), encoder_learned_pos=learned_positions), runtime)
    assert model(runtime.build_batch([[0, 5, 2], [0, 2]])).shape == (2, model.dimension)


def test_revision_depends_on_file_contents(directory, original_directory):
    original_signature = load_laser(BASHKIR_ENCODER, original_directory, 1).signature
    assert load_laser(BASHKIR_ENCODER, directory, 1).signature == original_signature
    vocabulary = directory / f"{BASHKIR_ENCODER}.cvocab"
    vocabulary.write_bytes(b"".join(reversed(vocabulary.read_bytes().splitlines(keepends=True))))
    assert load_laser(BASHKIR_ENCODER, directory, 1).signature["revision"] != original_signature["revision"]


@pytest.mark.parametrize("name", [BASHKIR_ENCODER, RUSSIAN_ENCODER])
def test_legacy_float16_checkpoint_with_training_state_loads(directory, original_directory, name):
    def convert_to_legacy(checkpoint):
        checkpoint["model"] = {key: weight.half() for key, weight in checkpoint["model"].items()}
        checkpoint["extra_state"] = {"best": np.float64(0.5)}

    edit_checkpoint(directory / f"{name}.pt", convert_to_legacy, _use_new_zipfile_serialization=False)
    actual = load_laser(name, directory, 1, "float32").encode(SENTENCES)
    expected = load_laser(name, original_directory, 1, "float32").encode(SENTENCES)
    np.testing.assert_allclose(actual, expected, atol=2e-3)


def test_vocabulary_with_bom_and_crlf_gives_same_vectors(directory, original_directory):
    vocabulary = directory / f"{BASHKIR_ENCODER}.cvocab"
    vocabulary.write_bytes(b"\xef\xbb\xbf" + vocabulary.read_bytes().replace(b"\n", b"\r\n"))
    expected = load_laser(BASHKIR_ENCODER, original_directory, 1).encode(SENTENCES)
    assert np.array_equal(load_laser(BASHKIR_ENCODER, directory, 1).encode(SENTENCES), expected)


@pytest.mark.parametrize(("name", "suffix"), REQUIRED_FILES)
@pytest.mark.parametrize("corruption", ["missing", "empty", "truncated", "html"])
def test_invalid_file_is_named_in_error(directory, name, suffix, corruption):
    path = directory / f"{name}.{suffix}"
    content = path.read_bytes()
    corrupt_contents = {"empty": b"", "truncated": content[: len(content) // 2], "html": b"<html>"}
    path.unlink()
    if corruption != "missing":
        path.write_bytes(corrupt_contents[corruption])
    assert path.name in get_load_error(name, directory)


def test_bit_flip_in_weights_fails_checksum(directory):
    path = directory / "laser2.pt"
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    assert "checksum" in get_load_error(RUSSIAN_ENCODER, directory)


def test_mismatched_laser2_vocabulary_is_rejected(directory):
    for suffix in ("spm", "cvocab"):
        (directory / f"{BASHKIR_ENCODER}.{suffix}").unlink()
    assert f"{BASHKIR_ENCODER}.cvocab" in get_load_error(BASHKIR_ENCODER, directory)


@pytest.mark.parametrize(
    ("mutate", "cause"),
    [
        (lambda checkpoint: checkpoint["model"].pop("layers.1.fc2.bias"), "layers.1.fc2.bias"),
        (lambda checkpoint: checkpoint["model"]["layers.1.fc2.bias"].fill_(torch.nan), "not finite"),
        (lambda checkpoint: vars(checkpoint["cfg"]["model"]).update(activation_fn="mish"), "mish"),
        (lambda checkpoint: vars(checkpoint["cfg"]["model"]).update(prepend_bos=False), "<s>"),
    ],
)
def test_invalid_checkpoint_is_rejected_with_cause(directory, mutate, cause):
    edit_checkpoint(directory / f"{BASHKIR_ENCODER}.pt", mutate)
    message = get_load_error(BASHKIR_ENCODER, directory)
    assert cause in message
    assert f"{BASHKIR_ENCODER}.pt" in message


def test_pickled_code_in_checkpoint_is_not_executed(directory, monkeypatch):
    class Copier:
        def __reduce__(self):
            return shutil.copyfile, (str(directory / "laser2.spm"), str(directory / "ran"))

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    edit_checkpoint(directory / "laser2.pt", lambda checkpoint: checkpoint.update(extra=Copier()))
    assert "shutil.copyfile" in get_load_error(RUSSIAN_ENCODER, directory)
    assert not (directory / "ran").exists()


def test_missing_extra_is_reported_before_any_download(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    assert ".[torch]" in get_load_error(RUSSIAN_ENCODER, None)
    assert not server.requests


@pytest.mark.parametrize("name", [BASHKIR_ENCODER, RUSSIAN_ENCODER, TATAR_ENCODER])
def test_files_are_downloaded_once(directory, server, name):
    assert load_laser(name, None, 1).signature == load_laser(name, directory, 1).signature
    server.requests.clear()
    load_laser(name, None, 1)
    assert not server.requests


def test_status_403_for_own_vocabulary_selects_laser2_vocabulary(directory, server):
    server.inject_failures(f"{TATAR_ENCODER}.spm", 403)
    assert load_laser(TATAR_ENCODER, None, 1).signature == load_laser(TATAR_ENCODER, directory, 1).signature


def test_vocabulary_download_is_retried_after_transient_403(directory, server):
    server.inject_failures(f"{BASHKIR_ENCODER}.spm", 403)
    assert f"{BASHKIR_ENCODER}.spm" in get_load_error(BASHKIR_ENCODER, None)
    assert (
        load_laser(BASHKIR_ENCODER, None, 1).signature == load_laser(BASHKIR_ENCODER, directory, 1).signature
    )


def test_file_missing_on_server_is_named_in_error():
    assert "laser3-chv_Cyrl.v1.pt" in get_load_error("laser3-chv_Cyrl.v1", None)
