"""Checks COMET-Kiwi's language coverage and Hub access, locates its files and loads it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import yaml
from numpy.typing import NDArray

from builder.models.encoder import Signature
from builder.models.hub import ModelRepository
from builder.models.kiwi.kiwi_checkpoint import (
    CHECKPOINT,
    INVALID_FILE_HINT,
    SUPPORTED_HYPERPARAMETERS,
    KiwiFiles,
    check_hyperparameters,
)
from builder.models.runtime.device import require_extra
from builder.models.runtime.model_files import hash_model_files, report_file_errors
from builder.support.errors import BuilderError

# The languages of XLM-R, as unbabel-comet lists them. Filipino and Norwegian have two codes each.
_SUPPORTED_LANGUAGES = """
    af am ar as az be bg bn br bs ca cs cy da de el en eo es et eu fa fi fil fr fy ga gd gl gu ha he hi hr hu
    hy id is it ja jv ka kk km kn ko ku ky la lo lt lv mg mk ml mn mr ms my nb ne nl no om or pa pl ps pt ro
    ru sa sd si sk sl so sq sr su sv sw ta te th tl tr ug uk ur uz vi xh yi zh
"""


class Kiwi(Protocol):
    @property
    def signature(self) -> Signature: ...

    def score(self, sources: Sequence[str], translations: Sequence[str]) -> NDArray[np.float32]:
        """Return one score for each pair; higher is better. Scores are not clipped to [0, 1]."""


def check_kiwi(model: str, source_language: str, target_language: str) -> None:
    """Raise BuilderError for an unsupported language or an unusable `model`. Downloads no weights."""
    for language in (source_language, target_language):
        primary_subtag = re.split("[-_]", language)[0].lower()
        if primary_subtag not in _SUPPORTED_LANGUAGES.split():
            raise BuilderError(
                f"COMET-Kiwi does not cover the language {language!r}, so its scores would be invalid. "
                "Run with --no-comet."
            )
    require_extra("torch", "COMET-Kiwi", "skip it with --no-comet")
    if not Path(model).is_dir():
        # Before any download, which would retry for half a minute before failing.
        _get_repository(model).check_access(CHECKPOINT)
    _resolve_config_files(model)


def load_kiwi(model: str, threads: int) -> Kiwi:
    """`model` is a Hub repository id, or a directory with that repository's layout."""
    require_extra("torch", "COMET-Kiwi", "skip it with --no-comet")
    files = _resolve_config_files(model)
    if Path(model).is_dir():
        # A release records the name, which must not disclose a local path.
        name = Path(model).resolve().name
        revision = hash_model_files(files.directory / CHECKPOINT, files.config, files.tokenizer)
    else:
        name = model
        # The Hub cache names a snapshot's directory after its commit.
        revision = files.directory.name
        _get_repository(model).download_file(CHECKPOINT, revision)
    from builder.models.kiwi.network import TorchKiwi
    from builder.models.runtime.batches import Runtime

    return TorchKiwi(name, revision, files, Runtime.select_fastest(threads))


def _resolve_config_files(model: str) -> KiwiFiles:
    """Locate or download every file except the checkpoint, and validate hparams.yaml."""
    if Path(model).is_dir():
        _resolve_file(model, CHECKPOINT)
    hparams_path = _resolve_file(model, "hparams.yaml")
    with report_file_errors(hparams_path, INVALID_FILE_HINT):
        hyperparameters = yaml.safe_load(hparams_path.read_bytes())
        check_hyperparameters({key: hyperparameters[key] for key in SUPPORTED_HYPERPARAMETERS})
        pretrained_model = hyperparameters["pretrained_model"]

    def resolve_encoder_file(filename: str) -> Path:
        # Kiwi's repository lacks the encoder's files. A copy beside hparams.yaml avoids a Hub request.
        local_path = hparams_path.with_name(filename)
        return local_path if local_path.is_file() else _resolve_file(pretrained_model, filename)

    config = resolve_encoder_file("config.json")
    tokenizer = resolve_encoder_file("tokenizer.json")
    return KiwiFiles(hparams_path.parent, config, tokenizer)


def _resolve_file(model: str, filename: str) -> Path:
    if not Path(model).is_dir():
        return _get_repository(model).download_file(filename)
    path = Path(model, filename)
    if not path.is_file():
        raise BuilderError(
            f"{model} has no {filename}. Use the layout of Unbabel/wmt22-cometkiwi-da, "
            "or run with --no-comet."
        )
    return path


def _get_repository(repo_id: str) -> ModelRepository:
    return ModelRepository(repo_id, "Or run with --no-comet.", licence_terms="non-commercial use only")
