"""Find the parallel corpora in the files, directories and zips that the user passes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path, PurePosixPath

from builder.readers.delimited import detect_separator
from builder.readers.document_formats import WORD_PROCESSOR_READERS
from builder.readers.input_file import InputFile, list_files
from builder.readers.language_names import NamedLanguages
from builder.readers.pairs import UNIT_READERS, read_pairs
from builder.readers.parallel_files import MonolingualFile, group_files, parse_monolingual_file
from builder.readers.side_order import are_sides_swapped
from builder.readers.source_record import SourceRecord
from builder.readers.tables import SAMPLE_ROWS, TABLE_SUFFIXES, read_sample
from builder.support.errors import BuilderError
from builder.support.progress import log_message
from builder.text.tokenization import Pair

# A directory may hold such files for many purposes, so there they count only if they parse as pairs.
_GENERIC_SUFFIXES = {".txt", ".json", *WORD_PROCESSOR_READERS}
_BILINGUAL_SUFFIXES = {*TABLE_SUFFIXES, *UNIT_READERS, *_GENERIC_SUFFIXES}
# A directory's corpus of up to this size on disk is read through in advance. Of a larger one, only the start.
_MAX_VALIDATED_BYTES = 20_000_000


@dataclass(frozen=True)
class Source:
    record: SourceRecord
    # One bilingual file, or a source file and a target file.
    files: tuple[InputFile, ...]
    # If set, the file is a release's, and only its rows with this value of `source` are read.
    release_source_name: str | None = None

    @property
    def name(self) -> str:
        return self.record.name

    def read_pairs(
        self, languages: NamedLanguages, separator: str | None = None, drop_counts: Counter[str] | None = None
    ) -> Iterator[Pair]:
        """Return the pairs in the order of `languages`. Unreadable pairs are counted in `drop_counts`."""
        pairs = self._read_raw_pairs(languages, separator, Counter() if drop_counts is None else drop_counts)
        sample = read_sample(pairs, lambda pair: pair)
        pairs = chain(sample, pairs)
        if not are_sides_swapped(sample, languages):
            return pairs
        log_message(f"In {self.files[0]}, the two languages have each other's labels. Swapping the sides.")
        return ((second, first) for first, second in pairs)

    def _read_raw_pairs(
        self, languages: NamedLanguages, separator: str | None, drop_counts: Counter[str]
    ) -> Iterator[Pair]:
        """In a user's own files an unreadable line is an error, so `drop_counts` is unchanged."""
        return read_pairs(self.files, languages, separator, self.release_source_name)


def find_sources(
    paths: Sequence[Path],
    languages: NamedLanguages,
    separator: str | None = None,
    is_included: Callable[[InputFile, Path], bool] = lambda _file, _path: True,
) -> list[Source]:
    """Return the corpora at `paths`, in order.

    `is_included` selects among the files of a directory or zip, given the file and the item of `paths` that
    holds it. A selected file that is no corpus is logged and skipped. If the user named it, it is an error.
    """
    files_by_path = {path: list_files(path) for path in paths}
    explicit_files = set(map(InputFile, paths))
    explicit_locations = {file.location for file in explicit_files}
    included_files = [
        file
        for path, files in files_by_path.items()
        for file in files
        if file in explicit_files or is_included(file, path)
    ]
    sources = []
    for name, group in group_files(included_files, explicit_files, languages):
        is_explicit = any(file.location in explicit_locations for file in group)
        error = (
            _find_single_file_error(group[0], is_explicit, languages, separator) if len(group) == 1 else None
        )
        if error is None:
            sources.append(Source(SourceRecord(name=name), group))
        elif is_explicit:
            raise BuilderError(error)
        else:
            log_message(f"Skipped: {error}")
    sources = _skip_unreadable_sources(sources, explicit_locations, languages, separator)
    used_locations = {file.location for source in sources for file in source.files}
    for path, files in files_by_path.items():
        if used_locations.isdisjoint(file.location for file in files):
            raise BuilderError(f"{path} holds no bitext for this recipe. {_describe_formats(languages)}")
    return sources


def _skip_unreadable_sources(
    sources: list[Source],
    explicit_locations: set[PurePosixPath],
    languages: NamedLanguages,
    separator: str | None,
) -> list[Source]:
    """One bad file does not stop a directory, unless it is the only corpus or a Parquet shard of one."""
    if len(sources) < 2:
        return sources
    readable_sources = []
    errors = []
    for source in sources:
        try:
            if not any(
                file.location in explicit_locations or file.suffix == ".parquet" for file in source.files
            ):
                _validate_source(source, languages, separator)
            readable_sources.append(source)
        except BuilderError as error:
            errors.append(error)
    if not readable_sources:
        raise errors[0]
    for skipped_error in errors:
        log_message(f"Skipped: {skipped_error}")
    return readable_sources


def _validate_source(source: Source, languages: NamedLanguages, separator: str | None) -> None:
    is_small = sum(file.path.stat().st_size for file in source.files) <= _MAX_VALIDATED_BYTES
    pairs = islice(read_pairs(source.files, languages, separator), None if is_small else SAMPLE_ROWS)
    if not sum(map(any, pairs)) and is_small:
        raise BuilderError(f"{source.files[0]} holds no pairs. Correct it or omit it.")


def _find_single_file_error(
    file: InputFile, is_explicit: bool, languages: NamedLanguages, separator: str | None
) -> str | None:
    """Return why `file` cannot be a corpus by itself, or None if it can."""
    monolingual = parse_monolingual_file(file, languages)
    if monolingual and not _is_delimited_txt(file, separator):
        return _describe_missing_partner(monolingual, languages)
    if file.suffix not in _BILINGUAL_SUFFIXES and not (separator and is_explicit):
        message = f"The name of {file} does not tell its format."
        return f"{message} {_describe_formats(languages)}" if is_explicit else message
    if file.suffix in _GENERIC_SUFFIXES and not is_explicit:
        try:
            first_pairs = list(islice(read_pairs([file], languages, separator), 2))
        except BuilderError as error:
            return str(error)
        # One sentence with a semicolon also parses as a row.
        is_note = (
            len(first_pairs) == 1
            and file.suffix == ".txt"
            and not separator
            and detect_separator(file) in ",;"
        )
        if not first_pairs or is_note:
            return f"{file} holds no pairs."
    return None


def _is_delimited_txt(file: InputFile, separator: str | None) -> bool:
    return file.suffix == ".txt" and (separator or detect_separator(file)) in next(file.read_lines(), "")


def _describe_missing_partner(monolingual: MonolingualFile, languages: NamedLanguages) -> str:
    partner_code = languages[1 - monolingual.side].code
    partner_name = monolingual.style.template.replace("*", partner_code)
    if partner_name == monolingual.file.name:
        advice = f"Put a file of the same name in a directory {partner_code} beside its own."
    else:
        advice = f"Put {partner_name} beside it."
    return f"{monolingual.file} has no partner. {advice}"


def _describe_formats(languages: NamedLanguages) -> str:
    source, target = languages
    return (
        f"Pass NAME.{source.code} with NAME.{target.code}, or a .tsv, .csv, .txt, .xlsx, .jsonl, .tmx, "
        ".xliff, .po or .parquet file, or a .docx file with a table."
    )
