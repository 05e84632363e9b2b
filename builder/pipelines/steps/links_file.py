"""The file of `align --links`, which replaces only an earlier one that `align` wrote."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from builder.readers.documents import NumberedDocument
from builder.release.manifest import is_release_name
from builder.release.schema import METADATA_FILE
from builder.sentence_alignment.links import add_null_alignments
from builder.sentence_alignment.mining import MinedPair
from builder.support.cache import Cache
from builder.support.errors import BuilderError
from builder.support.filesystem import compute_file_hash, write_atomically
from builder.support.work_directory import get_cache_directory

_LINKS_LINE = re.compile(rb"(\[[\d, ]*\]:\[[\d, ]*\]|# .*)\r?\n?")
_MAX_LINE_BYTES = 10_000


class Translation(NamedTuple):
    name: str
    source: NumberedDocument
    target: NumberedDocument


def check_links_path(path: Path, output_directory: Path, replace: bool) -> None:
    """Refuse a `path` whose file the links would destroy, or that a release needs.

    Links that `align` did not write may be a gold alignment, so they are overwritten only with `replace`.
    """
    resolved = path.resolve()
    for directory in resolved.parents[:2]:
        is_release = directory == output_directory.resolve() or (directory / METADATA_FILE).is_file()
        if is_release and is_release_name(resolved.relative_to(directory).as_posix()):
            raise BuilderError(f"{path} is the name of a release's file. Give --links a file of its own.")
    if path.is_dir() or output_directory.resolve().is_relative_to(resolved):
        raise BuilderError(f"{path} is a directory. Give --links a file of its own.")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if not _holds_links(path):
        raise BuilderError(
            f"{path} is not a links file, and would be overwritten. Give --links a file of its own."
        )
    if not replace and not _open_digest_cache().get([compute_file_hash(path)]):
        raise BuilderError(
            f"{path} holds links that `align` did not write here, or that were edited since. "
            "Give --links another file, or add --replace."
        )


def write_links(path: Path, translations: Sequence[Translation], mined: Sequence[MinedPair]) -> None:
    """Write one line for each link, null alignments included, as [0, 1]:[0]."""
    links_by_document = {
        index: [pair.link for pair in pairs]
        for index, pairs in groupby(mined, lambda pair: pair.document_index)
    }
    lines = []
    for index, (name, source, target) in enumerate(translations):
        if len(translations) > 1:
            lines.append(f"# {name}\n")
        links = links_by_document.get(index, [])
        for link in add_null_alignments(links, len(source.sentence_numbers), len(target.sentence_numbers)):
            source_numbers = source.sentence_numbers[link.source.start : link.source.stop]
            target_numbers = target.sentence_numbers[link.target.start : link.target.stop]
            lines.append(f"{source_numbers}:{target_numbers}\n")
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("".join(lines), encoding="utf-8")
        _open_digest_cache().put({compute_file_hash(temporary_path): b""})


def _holds_links(path: Path) -> bool:
    if not path.is_file():
        return False
    has_link = False
    with path.open("rb") as file:
        while line := file.readline(_MAX_LINE_BYTES):
            if not _LINKS_LINE.fullmatch(line):
                return False
            has_link = has_link or line.startswith(b"[")
    return has_link


def _open_digest_cache() -> Cache:
    """Return the cache whose keys are the SHA-256 digests of the links files that `align` wrote."""
    return Cache(get_cache_directory() / "links.sqlite")
