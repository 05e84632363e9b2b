"""Loading and caching of a build's scorers: LaBSE, LASER and a user's encoder."""

import json
import shutil
import sys

import numpy as np
import pytest

from builder.languages import load_profile
from builder.models import sentence_transformer
from builder.models.labse import labse_checkpoint
from builder.models.laser.encoder import LaserEncoder
from builder.pipelines.steps import scorers
from builder.pipelines.steps.scorers import Labse, load_first_scorer
from builder.support.errors import BuilderError
from builder.support.work_directory import WorkDirectory
from builder.support.workers import WorkerPool
from testbed.laser import write_laser_dir
from tests.support.corruption import CORRUPTIONS
from tests.support.encoders import write_small_model

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PROFILES = load_profile("ba"), load_profile("ru")
TEXTS = [profile.vocabulary.known_sentences[:5] for profile in PROFILES]


@pytest.fixture
def load_scorer(tmp_path):
    return lambda **options: load_first_scorer(
        PROFILES, WorkDirectory(tmp_path / "work"), 1, laser=True, **options
    )


@pytest.fixture(scope="module")
def laser_dir(tmp_path_factory):
    return write_laser_dir(tmp_path_factory.mktemp("laser"))


@pytest.fixture
def loaded_models(monkeypatch):
    """The class of each model, in the order of loading."""
    model_classes = []
    for model_class in LaserEncoder, sentence_transformer.SentenceTransformerEncoder:

        def record_load(self, *args, initialize=model_class.__init__):
            model_classes.append(type(self))
            initialize(self, *args)

        monkeypatch.setattr(model_class, "__init__", record_load)
    return model_classes


@pytest.fixture(scope="module")
def reference_model():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(MODEL, device="cpu")


@pytest.fixture
def small_model(tmp_path):
    return write_small_model(tmp_path / "letters")


def describe_scorer(first_scorer):
    scores, _ = first_scorer.scorer.score_pairs(*TEXTS, monolingual=True, threads=1)
    columns = {name: column.tolist() for name, column in scores.items()}
    return first_scorer.signatures, first_scorer.dimension, columns


def test_graph_version_changes_labse_cache_keys_but_not_the_signature(tmp_path, monkeypatch):
    before = Labse(PROFILES, True, WorkDirectory(tmp_path), WorkerPool(1))
    monkeypatch.setattr(labse_checkpoint, "GRAPH_VERSION", labse_checkpoint.GRAPH_VERSION + 1)
    after = Labse(PROFILES, True, WorkDirectory(tmp_path), WorkerPool(1))

    assert after.cache_key != before.cache_key
    assert len(list((tmp_path / "labse.stage").iterdir())) == 2
    assert after.signature == before.signature


def test_mean_word_vector_changes_the_labse_key(tmp_path, monkeypatch):
    before = Labse(PROFILES, True, WorkDirectory(tmp_path), WorkerPool(1))
    np.save(tmp_path / "mean_word.npy", np.zeros(labse_checkpoint.WORD_DIMENSION))
    monkeypatch.setattr(scorers, "MEAN_WORD_FILE", tmp_path / "mean_word.npy")
    assert Labse(PROFILES, True, WorkDirectory(tmp_path), WorkerPool(1)).cache_key != before.cache_key


def test_laser_is_loaded_only_on_a_cache_miss(load_scorer, laser_dir, loaded_models):
    before = describe_scorer(load_scorer(laser_dir=laser_dir))
    assert len(loaded_models) == 2
    reloaded = load_scorer(laser_dir=laser_dir)
    assert describe_scorer(reloaded) == before
    assert len(loaded_models) == 2
    reloaded.scorer.encode_target(["Новое предложение."])
    assert len(loaded_models) == 3


def test_cache_survives_runs_with_another_device_or_other_files(
    load_scorer, laser_dir, tmp_path, loaded_models
):
    load_scorer(laser_dir=laser_dir)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scorers, "is_gpu_available", lambda: True)
        load_scorer(laser_dir=laser_dir)
    with pytest.raises(BuilderError, match="matched only"):
        load_scorer(laser_dir=write_laser_dir(tmp_path / "unrelated", aligned=False))
    loaded_models.clear()
    load_scorer(laser_dir=shutil.copytree(laser_dir, tmp_path / "moved"))
    assert not loaded_models


@pytest.mark.parametrize("damage", ["empty", "cut in half"])
def test_corrupt_encodings_are_recomputed(load_scorer, laser_dir, tmp_path, damage):
    before = describe_scorer(load_scorer(laser_dir=laser_dir))
    paths = list((tmp_path / "work").glob("*/*/*"))
    assert paths
    for path in paths:
        path.write_bytes(CORRUPTIONS[damage](path.read_bytes()))
    assert describe_scorer(load_scorer(laser_dir=laser_dir)) == before


def test_hub_model_scores_match_sentence_transformers(load_scorer, reference_model, loaded_models):
    before = describe_scorer(load_scorer(encoder=MODEL))
    signatures, dimension, scores = before
    sources = reference_model.encode(list(TEXTS[0]), normalize_embeddings=True)
    targets = reference_model.encode(list(TEXTS[1]), normalize_embeddings=True)
    np.testing.assert_allclose(scores["encoder_cos"], (sources * targets).sum(axis=1), atol=1e-3)
    assert list(scores) == ["encoder_cos", "encoder_margin", "encoder_margin_xling"]
    assert signatures["source"]["name"] == MODEL
    assert len(signatures["source"]["revision"]) == 40
    assert dimension == 384
    assert describe_scorer(load_scorer(encoder=MODEL.split("/")[1])) == before
    assert len(loaded_models) == 1


def test_local_model_signature_holds_its_name_and_content_digest(load_scorer, small_model, tmp_path):
    signature = load_scorer(encoder=str(small_model)).signatures["source"]
    assert signature["name"] == "letters" and str(tmp_path) not in str(signature)
    (small_model / ".DS_Store").touch()
    assert load_scorer(encoder=f"{small_model}/").signatures["source"] == signature
    with (small_model / "modules.json").open("a") as file:
        file.write("\n")
    assert load_scorer(encoder=str(small_model)).signatures["source"]["revision"] != signature["revision"]


def test_model_without_the_languages_is_rejected(load_scorer, small_model):
    tokenizer = json.loads((small_model / "tokenizer.json").read_bytes())
    tokenizer["model"]["vocab"] = {chr(code): code for code in range(ord("0"))}
    (small_model / "tokenizer.json").write_text(json.dumps(tokenizer))
    with pytest.raises(BuilderError, match=r"matched only.*supports Bashkir and Russian"):
        load_scorer(encoder=str(small_model))


def test_custom_model_code_is_not_executed(load_scorer, small_model):
    (small_model / "own.py").write_text(f"open({str(small_model / 'ran')!r}, 'w')\nclass Module: ...")
    (small_model / "modules.json").write_text('[{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]')
    with pytest.raises(BuilderError, match="no code of its own"):
        load_scorer(encoder=str(small_model))
    assert not (small_model / "ran").exists()


def test_errors_name_the_invalid_directory_or_missing_extra(load_scorer, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    for directory in tmp_path / "absent", tmp_path / "empty":
        with pytest.raises(BuilderError, match=f"{directory.name}.*--encoder"):
            load_scorer(encoder=str(directory))
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(BuilderError, match=r"\.\[encoder\]"):
        load_scorer(encoder=MODEL)
