"""The encoder for --encoder: any sentence-transformers model, run by that library."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from builder.models.encoder import Signature, Vectors, normalize_rows
from builder.models.hub import ModelRepository, cap_request_timeouts
from builder.models.runtime.device import is_gpu_available, require_extra
from builder.models.runtime.model_files import hash_model_files, report_file_errors

_INVALID_MODEL_HINT = (
    "Pass --encoder a sentence-transformers model that needs no code of its own, or omit it."
)


class ResolvedModel(NamedTuple):
    # The library's argument: a directory, or a Hub repository id.
    location: str
    # A release records these two, so neither discloses a local path.
    name: str
    revision: str

    @property
    def is_on_hub(self) -> bool:
        return self.location == self.name


def resolve_model(model: str) -> ResolvedModel:
    """Resolve `model`, a directory or a Hub id, to its name and revision without loading it."""
    require_extra("encoder", "--encoder", "omit it")
    directory = Path(model).expanduser().resolve()
    if directory.is_dir():
        return ResolvedModel(str(directory), directory.name, _hash_model_directory(directory))
    # The library expands a bare name in the same way.
    repo_id = model if "/" in model else f"sentence-transformers/{model}"
    repository = ModelRepository(repo_id, error_hint=f"It was given as --encoder {model}.")
    # A plain transformers model, whose token vectors the library mean-pools, has no modules.json.
    revision = repository.fetch_latest_revision("modules.json", "config.json")
    return ResolvedModel(repo_id, repo_id, revision)


def _hash_model_directory(directory: Path) -> str:
    """Hash all files except Markdown and hidden ones, such as those in .git, which affect no vector."""
    paths = []
    for path in directory.rglob("*"):
        is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
        if path.is_file() and path.suffix != ".md" and not is_hidden:
            paths.append(path)
    return hash_model_files(*sorted(paths, key=Path.as_posix))


class SentenceTransformerEncoder:
    """The library pads its batches, so a vector's last digit can depend on the other texts in its batch."""

    def __init__(self, model: ResolvedModel, threads: int) -> None:
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        # The library downloads the weights itself, not through ModelRepository.
        cap_request_timeouts()
        self._name = model.name
        self._threads = threads
        with report_file_errors(model.location, _INVALID_MODEL_HINT):
            self._model = SentenceTransformer(
                model.location,
                revision=model.revision if model.is_on_hub else None,
                device="cuda" if is_gpu_available() else "cpu",
                trust_remote_code=False,
            )
            self._model.float()
        self.signature: Signature = {"name": model.name, "revision": model.revision, "precision": "float32"}
        self.dimension: int = self.encode(["1"]).shape[1]

    def encode(self, texts: Sequence[str]) -> Vectors:
        from builder.models.runtime.batches import limit_torch_threads

        with report_file_errors(self._name, _INVALID_MODEL_HINT), limit_torch_threads(self._threads):
            vectors = np.asarray(self._model.encode(list(texts), show_progress_bar=False), np.float32)
            if not np.isfinite(vectors).all():
                raise ValueError("its vectors are not finite")
        return normalize_rows(vectors)
