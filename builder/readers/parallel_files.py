"""Pairing of monolingual files, such as `train.ba` with `train.ru`, and the names of their corpora."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from builder.readers.input_file import InputFile, get_location
from builder.readers.language_names import NamedLanguages
from builder.support.errors import BuilderError

# Used when the paths that the user typed offer no name.
DEFAULT_CORPUS_NAME = "corpus"
_MAX_LANGUAGE_DIRECTORY_DEPTH = 3


class NamingStyle(NamedTuple):
    """How a monolingual file is named. The fields tell rival partners apart, in this order."""

    # The file name with "*" for the language, such as "train.*.txt".
    template: str
    compression: str
    # 2 or 3 for a language code, 4 for any longer name.
    language_length: int
    directory: PurePosixPath


class MonolingualFile(NamedTuple):
    file: InputFile
    # 0 for the source language, 1 for the target language.
    side: int
    # The directory and the file name without the language. Partners have the same.
    directory: PurePosixPath
    stem: str
    style: NamingStyle
    corpus_name: str


class FileGroup(NamedTuple):
    corpus_name: str
    # A source file and a target file, or one file that has no partner.
    files: tuple[InputFile, ...]


class _LanguageDirectory(NamedTuple):
    path: PurePosixPath
    side: int


def group_files(
    files: Iterable[InputFile], explicit_files: Collection[InputFile], languages: NamedLanguages
) -> list[FileGroup]:
    """Put each of `files` in exactly one group, in input order.

    If one of `explicit_files`, which the user named, has no partner among `files`, it is looked for on disk.
    """
    distinct_files: dict[object, InputFile] = {}
    for file in files:
        distinct_files.setdefault((file.location, os.path.realpath(file.path)), file)
    parsed = {file: parse_monolingual_file(file, languages) for file in distinct_files.values()}
    pair_by_file = _match_partners(filter(None, parsed.values()))
    explicit_locations = {file.location for file in explicit_files}
    groups: dict[tuple[InputFile, ...], str] = {}
    for file, monolingual in parsed.items():
        if monolingual is None:
            groups[(file,)] = _strip_language_pair(PurePosixPath(file.name).stem, languages)
            continue
        pair = pair_by_file.get(file)
        if pair is None and file.location in explicit_locations:
            pair = _find_pair_on_disk(monolingual, languages)
        groups.setdefault(pair or (file,), monolingual.corpus_name)
    return [FileGroup(name, group) for group, name in groups.items()]


def parse_monolingual_file(file: InputFile, languages: NamedLanguages) -> MonolingualFile | None:
    """Parse a path such as `train.en`, `train_en.txt` or `train/en/1.txt`. Return None for any other."""
    if re.search(_build_language_pair_pattern(languages), file.name.removesuffix(".txt"), re.IGNORECASE):
        return None
    parent = file.location.parent
    language_directory = _find_language_directory(file, languages)
    directory = parent
    if language_directory:
        directory = language_directory.path.parent / parent.relative_to(language_directory.path)
    for side, language in enumerate(languages):
        pattern = rf"(?:(?P<stem>.*)[-_.])?(?P<language>{language.name_pattern})(?:\.txt)?"
        if match := re.fullmatch(pattern, file.name, re.IGNORECASE):
            stem = match["stem"] or ""
            template = f"{file.name[: match.start('language')]}*{file.name[match.end('language') :].lower()}"
            style = NamingStyle(template, file.compression, min(len(match["language"]), 4), parent)
            is_in_language_directory = language_directory and language_directory.path == parent
            named_directory = parent.parent if is_in_language_directory else parent
            name = _strip_language_pair(stem, languages) or _get_typed_name(named_directory, file)
            return MonolingualFile(file, side, directory, stem, style, name)
    if language_directory and file.suffix in ("", ".txt"):
        style = NamingStyle(file.name, file.compression, min(len(language_directory.path.name), 4), parent)
        name = _strip_language_pair(_get_typed_name(language_directory.path.parent, file), languages)
        return MonolingualFile(file, language_directory.side, directory, file.name, style, name)
    return None


def _get_typed_name(directory: PurePosixPath, file: InputFile) -> str:
    """Return the name of `directory`, an ancestor of `file`, if it is a component of `file.path`.

    Corpus names are published. `file.path` has only components that the user typed or that lie below a typed
    directory, except that the shell expands "~" to the home directory.
    """
    typed_path = Path(os.path.normpath(file.path)) / file.decoded_member
    typed_parts = [part for part in typed_path.parts if part not in ("..", typed_path.anchor)]
    is_typed = len(typed_parts) > len(file.location.relative_to(directory).parts)
    home_directory = get_location(Path(os.path.expanduser("~")))  # noqa: PTH111 (Path.home can raise)
    return directory.name if is_typed and directory != home_directory else DEFAULT_CORPUS_NAME


def _match_partners(files: Iterable[MonolingualFile]) -> dict[InputFile, tuple[InputFile, InputFile]]:
    """Return the (source, target) pair of each file that has a partner."""
    candidates_by_stem = defaultdict(list)
    for file in files:
        candidates_by_stem[file.directory, file.stem].append(file)
    pair_by_file = {}
    for candidates in candidates_by_stem.values():
        for pair in _match_by_style(candidates):
            pair_by_file.update(dict.fromkeys(pair, pair))
        unmatched = [candidate for candidate in candidates if candidate.file not in pair_by_file]
        if len({candidate.side for candidate in unmatched}) == 2:
            names = ", ".join(str(candidate.file) for candidate in unmatched)
            raise BuilderError(
                f"The pairing of {names} is ambiguous. "
                "Give the two files of each corpus names that differ only in the language, or pass just two."
            )
    return pair_by_file


def _match_by_style(
    candidates: Sequence[MonolingualFile], field_index: int = 0
) -> list[tuple[InputFile, InputFile]]:
    """Partition `candidates` by successive fields of NamingStyle, until a part has one file for each side."""
    source_files = [candidate.file for candidate in candidates if candidate.side == 0]
    target_files = [candidate.file for candidate in candidates if candidate.side == 1]
    if len(source_files) == len(target_files) == 1:
        return [(source_files[0], target_files[0])]
    if field_index == len(NamingStyle._fields):
        return []
    partitions = defaultdict(list)
    for candidate in candidates:
        partitions[candidate.style[field_index]].append(candidate)
    return [pair for partition in partitions.values() for pair in _match_by_style(partition, field_index + 1)]


def _find_pair_on_disk(
    monolingual: MonolingualFile, languages: NamedLanguages
) -> tuple[InputFile, InputFile] | None:
    candidates = [monolingual]
    for path in _list_neighbor_paths(monolingual.file, languages):
        neighbor = parse_monolingual_file(InputFile(path), languages)
        if neighbor is None or neighbor.file.location == monolingual.file.location:
            continue
        if (neighbor.directory, neighbor.stem) == (
            monolingual.directory,
            monolingual.stem,
        ) and path.is_file():
            candidates.append(neighbor)
    return _match_partners(candidates).get(monolingual.file)


def _list_neighbor_paths(file: InputFile, languages: NamedLanguages) -> Iterator[Path]:
    """Yield the entries of the file's directory, and of its counterparts under other language directories."""
    directories = {Path(file.location.parent)}
    if language_directory := _find_language_directory(file, languages):
        subdirectory = file.location.parent.relative_to(language_directory.path)
        for sibling in Path(language_directory.path.parent).iterdir():
            if _find_side(sibling.name, languages) is not None:
                directories.add(sibling / subdirectory)
    for directory in sorted(directories):
        if directory.is_dir():
            yield from sorted(directory.iterdir())


def _find_language_directory(file: InputFile, languages: NamedLanguages) -> _LanguageDirectory | None:
    """Return the nearest ancestor directory that is named after one of `languages`."""
    for directory in file.location.parents[:_MAX_LANGUAGE_DIRECTORY_DEPTH]:
        side = _find_side(directory.name, languages)
        if side is not None:
            return _LanguageDirectory(directory, side)
    return None


def _find_side(name: str, languages: NamedLanguages) -> int | None:
    for side, language in enumerate(languages):
        if re.fullmatch(language.name_pattern, name, re.IGNORECASE):
            return side
    return None


def _strip_language_pair(name: str, languages: NamedLanguages) -> str:
    """Return "NLLB" for "NLLB.az-en". A name that is only the language pair is unchanged."""
    return re.sub(_build_language_pair_pattern(languages), "", name, flags=re.IGNORECASE) or name


def _build_language_pair_pattern(languages: NamedLanguages) -> str:
    """Return a regex for a language pair at the end of a name, in either order."""
    source = languages[0].name_pattern
    target = languages[1].name_pattern
    return f"(^|[-_. ])(?:{source}[-_]{target}|{target}[-_]{source})$"
