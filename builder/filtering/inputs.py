"""The sources among the paths that a user gives to `filter`. Releases and exports bring their credits."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import pyarrow.parquet as pq
from msgspec.structs import replace

from builder.exporting.attribution import (
    ATTRIBUTION,
    ATTRIBUTION_DATA,
    create_release_credit,
    parse_release_credits,
    read_release_credits,
    to_source_record,
)
from builder.exporting.directory import read_exported_digests
from builder.exporting.glossary import GLOSSARY_FILE
from builder.exporting.release_credit import EXPORTED_NAME, ReleaseCredit
from builder.filtering.recipe import FilterRecipe
from builder.readers.input_file import InputFile, list_files
from builder.readers.sentences import parse_rows, read_text
from builder.readers.source_record import SourceRecord
from builder.readers.sources import Source, find_sources
from builder.readers.tables import TABLE_SUFFIXES
from builder.release.check import check_digests
from builder.release.manifest import AnyManifest, MinedManifest, NotARelease, read_manifest
from builder.release.schema import DATASET_INFOS_FILE, LICENSE_FILE, METADATA_FILE
from builder.support.errors import BuilderError
from builder.support.filesystem import compute_file_hash
from builder.support.progress import log_message

_INDENTED_LINE = re.compile(r"^    (.*\n)", re.MULTILINE)


def find_input_sources(
    paths: Sequence[Path], recipe: FilterRecipe, output_directories: Sequence[Path]
) -> list[Source]:
    """Return the sources in the order given, except that the recipe's corpora take the recipe's order.

    Files in `output_directories` are inputs only if a path inside such a directory is given.
    """
    inputs = _InputDirectories(output_directories)
    sources = [
        credited
        for source in find_sources(paths, recipe.languages, recipe.separator, inputs.is_input)
        for credited in inputs.attach_credits(source)
    ]
    sources = [source for source in sources if source.name not in recipe.skipped_corpora]
    if paths and not sources:
        raise BuilderError("No corpus is left to filter: each is a reviews file, or is in --skip-corpus.")
    return _disambiguate_names(_apply_recipe_corpora(sources, recipe))


class _InputDirectories:
    """Recognises releases and exports among the directories of the input files."""

    def __init__(self, output_directories: Sequence[Path]) -> None:
        self._output_directories = output_directories
        self._find_manifest = cache(_find_manifest)
        self._read_credits = cache(read_release_credits)
        self._list_files = cache(list_files)

    def is_input(self, file: InputFile, given: Path) -> bool:
        """Return whether `file`, which was found in the directory or zip `given`, may be a source."""
        path = file.path.resolve()
        given = given.resolve()
        for directory in self._output_directories:
            if _is_within(path, directory) and not _is_within(given, directory):
                return False
        for directory in path.parents:
            manifest = self._find_manifest(directory)
            if not manifest:
                continue
            name = path.relative_to(directory).as_posix()
            if name in manifest.file_names:
                config = given.name if given.name in manifest.configs else manifest.default_config
                return name in manifest.configs[config].files
            is_output = any(_is_within(directory, output) for output in self._output_directories)
            if _is_within(directory, given) and not is_output:
                log_message(
                    f"Passed over: {file} lies in a release, but is no part of it. Name it to read it."
                )
                return False
        if file.name == METADATA_FILE and file.member and _has_sibling(file, DATASET_INFOS_FILE):
            raise BuilderError(f"{file.path} holds a release. Unzip it, and give its directory.")
        return not (file.name in (ATTRIBUTION, ATTRIBUTION_DATA, GLOSSARY_FILE) and self._find_credits(file))

    def attach_credits(self, source: Source) -> Iterator[Source]:
        """Yield `source` with the record of its release or export. A bitext release yields several."""
        file = source.files[0]
        path = file.path.resolve()
        manifest = self._find_manifest(path.parent.parent)
        if manifest and f"{path.parent.name}/{path.name}" in manifest.files:
            yield from _credit_release_file(source, path, manifest)
        elif _is_reviews_file(file):
            log_message(f"Passed over: {file} holds reviews.")
        elif (credits := self._find_credits(file)) and _is_exported(file):
            yield dataclasses.replace(source, record=_credit_exported_file(file, credits))
        else:
            yield source

    def _find_credits(self, file: InputFile) -> list[ReleaseCredit]:
        """Return the credits of the export directory that holds `file`, which may be in a zip."""
        if not file.member:
            return self._read_credits(file.path.resolve().parent)
        members = self._list_files(file.path)
        return parse_release_credits(
            [other for other in members if other.location.parent == file.location.parent]
        )


def _has_sibling(member: InputFile, name: str) -> bool:
    return any(other.location == member.location.with_name(name) for other in list_files(member.path))


def _is_exported(file: InputFile) -> bool:
    """Return whether `file`, in an export directory, has an exported file's name or its content."""
    if EXPORTED_NAME.match(_get_real_name(file)):
        return True
    return not file.member and compute_file_hash(file.path) in read_exported_digests(
        file.path.resolve().parent
    )


def _get_real_name(file: InputFile) -> str:
    return file.name if file.member else InputFile(file.path.resolve()).name


def _is_within(path: Path, directory: Path) -> bool:
    return path.resolve().is_relative_to(directory.resolve())


def _find_manifest(directory: Path) -> AnyManifest | None:
    try:
        return read_manifest(directory)
    except (NotARelease, PermissionError):
        return None


def _is_reviews_file(file: InputFile) -> bool:
    """A reviews file has both language columns, and is often named after its reviewer."""
    if file.suffix not in TABLE_SUFFIXES:
        return False
    try:
        return {"id", "verdict"} <= next(parse_rows(file), {}).keys()
    except BuilderError:
        # The reader of pairs reports what is wrong with the file.
        return False


def _credit_release_file(source: Source, path: Path, manifest: AnyManifest) -> Iterator[Source]:
    directory = path.parent.parent
    check_digests(directory, manifest, [path.relative_to(directory).as_posix()])
    if isinstance(manifest, MinedManifest):
        yield dataclasses.replace(source, record=to_source_record(create_release_credit(directory, manifest)))
        return
    notices = _parse_notices(read_text(directory / LICENSE_FILE)) if LICENSE_FILE in manifest.files else {}
    records = {record.name: record for record in manifest.sources}
    for name in pq.read_table(path, columns=["source"])["source"].unique().to_pylist():
        record = replace(records[name], notice=notices.get(name, ""), counts={})
        yield dataclasses.replace(source, record=record, release_source_name=name)


def _parse_notices(licences: str) -> dict[str, str]:
    """Return the notices of LICENSE.md: the indented block under each source's Markdown-escaped name."""
    notices = {}
    for section in licences.split("\n## ")[1:]:
        heading, _, body = section.partition("\n")
        notices[heading.replace("\\", "")] = "".join(_INDENTED_LINE.findall(body))
    return notices


def _credit_exported_file(file: InputFile, credits: Sequence[ReleaseCredit]) -> SourceRecord:
    matching = [credit for credit in credits if _get_real_name(file) in credit.files] or credits
    if len(matching) > 1:
        raise BuilderError(
            f"{file} lies among the exports of several releases, and {ATTRIBUTION_DATA} does not list it, "
            "so its licence is unknown. Restore its name, or move it to another directory."
        )
    return to_source_record(matching[0])


def _apply_recipe_corpora(sources: list[Source], recipe: FilterRecipe) -> list[Source]:
    """Give the sources that are named after the recipe's corpora their terms, and their relative order."""
    recipe_sources = []
    for corpus in recipe.opus:
        for source in sources:
            if source.name == corpus.name:
                licence = source.record.licence or corpus.licence
                credit = source.record.credit or corpus.credit
                record = replace(source.record, licence=licence, credit=credit)
                recipe_sources.append(dataclasses.replace(source, record=record))
    corpus_names = {corpus.name for corpus in recipe.opus}
    remaining = iter(recipe_sources)
    return [next(remaining) if source.name in corpus_names else source for source in sources]


def _disambiguate_names(sources: list[Source]) -> list[Source]:
    """Files of one name are one source, unless their terms differ. Then the later ones get a suffix."""
    records_by_name: dict[str, list[SourceRecord]] = defaultdict(list)
    renamed = []
    for source in sources:
        records = records_by_name[source.name]
        if source.record not in records:
            records.append(source.record)
        index = records.index(source.record)
        name = f"{source.name}-{index + 1}" if index else source.name
        renamed.append(dataclasses.replace(source, record=replace(source.record, name=name)))
    return renamed
