"""Checksums and error messages for model files. Importing this module does not import torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from builder.support.errors import BuilderError
from builder.support.work_directory import compute_fingerprint, get_cached_checksum


def hash_model_files(*paths: Path) -> str:
    """Return a short digest of the files' contents."""
    return compute_fingerprint([get_cached_checksum(path) for path in paths])


@contextmanager
def report_file_errors(path: Path | str, error_hint: str) -> Iterator[None]:
    """Convert any exception to a BuilderError that names `path` and ends with `error_hint`.

    Libraries raise exceptions of any type for a corrupt file.
    """
    try:
        yield
    except Exception as error:
        reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        first_line = reason.partition("\n")[0]
        first_sentence = first_line.partition(". ")[0].rstrip(". ")
        raise BuilderError(f"Cannot use {path}: {first_sentence}. {error_hint}") from error
