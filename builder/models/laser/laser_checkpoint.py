"""Locates Meta's files for a LASER encoder in a local directory, or downloads them into the cache."""

import os
from dataclasses import dataclass
from pathlib import Path

from builder.models.runtime.device import require_extra
from builder.support.download import RemoteFile, RequestRefusedError, download_files
from builder.support.errors import BuilderError
from builder.support.work_directory import get_cache_directory

BASE_URL = "https://dl.fbaipublicfiles.com/nllb/laser"
# Its vocabulary is shared by each LASER3 language that has none of its own.
LASER2 = "laser2"
# Storage that forbids listing answers 403 for a missing file.
_MISSING_FILE_STATUSES = (403, 404, 410)


@dataclass(frozen=True)
class LaserFiles:
    checkpoint: Path
    # The SentencePiece model.
    spm: Path
    # The fairseq dictionary. None for LASER2, whose checkpoint contains it.
    cvocab: Path | None

    @property
    def vocabulary_paths(self) -> list[Path]:
        return [self.spm, self.cvocab] if self.cvocab else [self.spm]

    @property
    def paths(self) -> list[Path]:
        return [self.checkpoint, *self.vocabulary_paths]


def find_laser_files(name: str, directory: Path | None) -> LaserFiles:
    """Return the files of the encoder `name`, such as "laser2" or "laser3-bak_Cyrl.v1".

    If `directory` is None, they are downloaded once into the cache.
    """
    require_extra("torch", "LASER", "skip it with --no-laser")
    return _download_to_cache(name) if directory is None else _find_in_directory(name, directory)


def mark_shared_vocabulary(name: str) -> None:
    """Record in the cache that `name` uses LASER2's vocabulary, so that later builds need no network."""
    _get_shared_vocabulary_marker(name).touch()


def _build_paths(name: str, directory: Path, vocabulary_name: str) -> LaserFiles:
    cvocab = None if name == LASER2 else directory / f"{vocabulary_name}.cvocab"
    return LaserFiles(directory / f"{name}.pt", directory / f"{vocabulary_name}.spm", cvocab)


def _find_in_directory(name: str, directory: Path) -> LaserFiles:
    own_files = _build_paths(name, directory, name)
    has_own_vocabulary = any(path.exists() for path in own_files.vocabulary_paths)
    files = own_files if has_own_vocabulary else _build_paths(name, directory, LASER2)
    for path, own_path in zip(files.paths, own_files.paths, strict=True):
        if not path.is_file():
            expected = path.name if path == own_path else f"{own_path.name} or {path.name}"
            raise BuilderError(
                f"{directory} has no {expected}. Copy it there from {BASE_URL}/, omit --laser-dir to have it "
                "downloaded, or build with --no-laser."
            )
    return files


def _download_to_cache(name: str) -> LaserFiles:
    directory = _get_cache_directory()
    try:
        _download_files(directory / f"{name}.pt")
        vocabulary_name = name if _try_download_own_vocabulary(name) else LASER2
        files = _build_paths(name, directory, vocabulary_name)
        _download_files(*files.paths)
    except BuilderError as error:
        raise BuilderError(
            f"{error}\nLASER needs that file. You can also pass a directory of Meta's files as --laser-dir, "
            "or build with --no-laser."
        ) from error
    return files


def _try_download_own_vocabulary(name: str) -> bool:
    """Download the SentencePiece model of `name`. Return False if it uses LASER2's."""
    if name == LASER2 or _get_shared_vocabulary_marker(name).exists():
        return False
    try:
        _download_files(_get_cache_directory() / f"{name}.spm")
    except RequestRefusedError as error:
        if error.status not in _MISSING_FILE_STATUSES:
            raise
        return False
    return True


def _get_cache_directory() -> Path:
    return get_cache_directory() / "laser"


def _get_shared_vocabulary_marker(name: str) -> Path:
    return _get_cache_directory() / f"{name}.borrows-vocabulary"


def _download_files(*paths: Path) -> None:
    base_url = (os.environ.get("BUILDER_LASER_URL") or BASE_URL).rstrip("/")
    download_files([RemoteFile(f"{base_url}/{path.name}", path) for path in paths])
