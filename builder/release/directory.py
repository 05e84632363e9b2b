"""Crash-safe replacement of the release in a directory, which never overwrites the user's own files.

The new release is written in full to `new/` in a hidden staging directory. Then the old release's files
move to `old/`, and the new ones move in, metadata.json last. Until that last move, `_roll_back` undoes the
others.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from builder.readers.input_file import check_path_encoding
from builder.release.manifest import AnyManifest, NotARelease, read_manifest
from builder.release.overwrite import OverwriteGuard
from builder.release.schema import CARD_FILE, FILE_PATTERNS, LOADING_SCRIPT_FILE, METADATA_FILE
from builder.support.errors import BuilderError
from builder.support.filesystem import compute_file_hash, translate_disk_full_errors

_REMEDY = "Give --out another directory"


class OutputDirectory:
    """The destination of a release. The constructor refuses one in which the write could not succeed.

    With `replace`, the stored release is neither protected nor inherited from.
    """

    def __init__(self, path: Path, replace: bool) -> None:
        _check_writable(path)
        _recover_interrupted_write(path)
        self.path = path
        self._replace = replace
        self.stored = self._read_protected_manifest(_list_replaceable_files(path))
        self.guard = self._create_guard(self.stored)

    @contextmanager
    def stage_release(self) -> Iterator[Path]:
        """Yield an empty directory, whose release replaces the stored one if the block succeeds."""
        try:
            with translate_disk_full_errors(self.path), _lock_staging_directory(self.path) as staging:
                (staging / "new").mkdir()
                yield staging / "new"
                # Another command may have written here since the constructor ran.
                outgoing = _list_replaceable_files(self.path)
                self._create_guard(self._read_protected_manifest(outgoing)).check_release(staging / "new")
                _swap_releases(staging, self.path, outgoing)
        except Timeout as error:
            raise BuilderError(f"Another run is writing {self.path}. Wait for it. {_REMEDY}.") from error

    def _read_protected_manifest(self, file_names: list[str]) -> AnyManifest | None:
        return read_manifest(self.path) if file_names and not self._replace else None

    def _create_guard(self, stored: AnyManifest | None) -> OverwriteGuard:
        return OverwriteGuard(stored, self.path.joinpath, str(self.path), _REMEDY)


def open_release(directory: Path) -> AnyManifest:
    check_path_encoding(directory)
    _recover_interrupted_write(directory)
    return read_manifest(directory)


def _check_writable(directory: Path) -> None:
    check_path_encoding(directory)
    nearest = next(path for path in (directory, *directory.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise BuilderError(f"{nearest} is not a directory. Give --out a directory.")
    if not os.access(nearest, os.W_OK):
        raise BuilderError(f"You may not write to {nearest}. {_REMEDY}.")
    if directory.resolve().name == Path(LOADING_SCRIPT_FILE).stem:
        raise BuilderError(
            f"`datasets` will not load a directory named like the script in it, {LOADING_SCRIPT_FILE}. "
            "Give --out another name."
        )


def _list_replaceable_files(directory: Path) -> list[str]:
    """Return the files that have a release's names. Raise unless all are as the builder wrote them."""
    for subdirectory in {directory / Path(pattern).parent for pattern in FILE_PATTERNS} - {directory}:
        if subdirectory.is_symlink() or subdirectory.is_file():
            raise _create_conflict_error(subdirectory, "was not written by the builder")
    paths = (path for pattern in FILE_PATTERNS for path in directory.glob(pattern))
    names = sorted(path.relative_to(directory).as_posix() for path in paths)
    if not names:
        return []
    try:
        records = read_manifest(directory).files
    except NotARelease as error:
        reason = "is not part of a release that the builder wrote"
        raise _create_conflict_error(directory / names[0], reason) from error
    for name in sorted(set(names) - {METADATA_FILE}):
        path = directory / name
        if name not in records or not path.is_file():
            raise _create_conflict_error(path, "was not written by the builder")
        if compute_file_hash(path) != records[name].sha256:
            hint = (
                " (a recipe's [card] keeps authors and notes from build to build)"
                if name == CARD_FILE
                else ""
            )
            raise _create_conflict_error(path, f"has changed since the builder wrote it{hint}")
    return names


def _create_conflict_error(path: Path, reason: str) -> BuilderError:
    return BuilderError(
        f"{path} {reason}, and would be overwritten. Move it, or give --out another directory."
    )


def _get_staging_path(directory: Path) -> Path:
    """Return a sibling of `directory`, or a child if files could not be renamed from a sibling into it."""
    directory = directory.resolve()
    is_child = directory.exists() and (os.path.ismount(directory) or not os.access(directory.parent, os.W_OK))
    parent = directory if is_child else directory.parent
    return parent / f".{directory.name}.builder-staging"


@contextmanager
def _lock_staging_directory(directory: Path) -> Iterator[Path]:
    staging = _get_staging_path(directory)
    staging.mkdir(parents=True, exist_ok=True)
    lock = FileLock(staging / "lock")
    lock.acquire(timeout=0)
    try:
        _roll_back(staging, directory)
        yield staging
    finally:
        _roll_back(staging, directory)
        lock.release()
        with suppress(OSError):
            (staging / "lock").unlink(missing_ok=True)
            staging.rmdir()


def _recover_interrupted_write(directory: Path) -> None:
    if _get_staging_path(directory).is_dir():
        with suppress(Timeout), _lock_staging_directory(directory):
            pass


def _swap_releases(staging: Path, directory: Path, outgoing: list[str]) -> None:
    incoming = read_manifest(staging / "new").file_names
    for name in incoming:
        with (staging / "new" / name).open("rb+") as file:
            os.fsync(file.fileno())
    (staging / "old").mkdir()
    for name in sorted(outgoing, key=lambda name: name != METADATA_FILE):
        _move_file(name, directory, staging / "old")
    for name in incoming:
        _move_file(name, staging / "new", directory)


def _roll_back(staging: Path, directory: Path) -> None:
    """Undo an unfinished swap, then empty the staging directory. It is safe to interrupt and repeat."""
    new = staging / "new"
    old = staging / "old"
    if old.is_dir() and (new / METADATA_FILE).exists():
        for name in read_manifest(new).files:
            if not (new / name).exists() and (directory / name).exists():
                _move_file(name, directory, new)
        for path in sorted(old.rglob("*"), key=lambda path: path.name == METADATA_FILE):
            if path.is_file():
                _move_file(path.relative_to(old).as_posix(), old, directory)
    for subdirectory in (old, new):
        if subdirectory.exists():
            shutil.rmtree(subdirectory)


def _move_file(name: str, source: Path, destination: Path) -> None:
    (destination / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).replace(destination / name)
    if "/" in name:
        with suppress(OSError):
            (source / name).parent.rmdir()
