"""Pair documents with their translations by name, and read them as sentences."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from builder.readers.document_formats import DOCUMENT_SUFFIXES, read_document_lines
from builder.readers.input_file import InputFile, get_location, list_files
from builder.support.errors import BuilderError
from builder.support.progress import log_message
from builder.text.document import Document
from builder.text.list_markers import remove_unshared_list_markers
from builder.text.running_heads import remove_running_heads
from builder.text.segmentation import DocumentSegmenter

# A document may also be present in these formats, which are listed from the most reliable to the least.
_COPY_SUFFIXES = (".odt", ".fb2", ".epub", ".rtf", ".html", ".htm", ".vtt", ".ass", ".pdf", ".doc")
# Word alignment is quadratic in the sentence length.
_MAX_SENTENCE_LENGTH = 10_000


class FilePair(NamedTuple):
    name: str
    source: InputFile
    target: InputFile


class NumberedDocument(NamedTuple):
    document: Document
    # For each sentence, its line number in the file, or its index in the running text. Both count from 0.
    sentence_numbers: list[int]


class NamedFile(NamedTuple):
    name: str
    file: InputFile


class NamePairing(NamedTuple):
    pairs: list[FilePair]
    # The documents of each language's directory, paired or not. These three lists are empty for two files.
    sources: list[NamedFile]
    targets: list[NamedFile]
    # Every file of two directories that has a document's suffix.
    all_files: list[InputFile]

    def sample_lines(self, side: int) -> Iterator[str]:
        """Lazily yield the non-empty lines of one side's files. Errors are left to the later, full read."""
        paired_files = [(pair.source, pair.target)[side] for pair in self.pairs]
        for file in paired_files or [named.file for named in (self.sources, self.targets)[side]]:
            with suppress(BuilderError, PermissionError):
                yield from filter(None, read_document_lines(file))


def pair_documents(source: Path, target: Path, codes: Sequence[str]) -> NamePairing:
    """Pair two files, or the files of two directories or zips by name.

    `codes` are the source and target language codes.
    """
    source_files = list_files(source)
    target_files = list_files(target)
    is_source_one_file = _is_one_document(source, source_files)
    is_target_one_file = _is_one_document(target, target_files)
    if is_source_one_file != is_target_one_file:
        raise BuilderError(f"Pass two documents or two directories. {source} and {target} are one of each.")
    source_code, target_code = codes
    if is_source_one_file:
        [source_file] = source_files
        name = _get_document_name(source_file, source if source_file.member else source.parent, source_code)
        return NamePairing([FilePair(name, source_file, target_files[0])], [], [], [])
    source_index = _index_by_name(source_files, source, source_code, target_code)
    target_index = _index_by_name(target_files, target, target_code, source_code)
    pairs = [
        FilePair(name, file, target_index[key].file)
        for key, (name, file) in source_index.items()
        if key in target_index and target_index[key].file != file
    ]
    # In one directory for both sides, a file without a language code is in both indices.
    shared_files = {file for _, file in source_index.values()} & {file for _, file in target_index.values()}
    sources = [named for named in source_index.values() if named.file not in shared_files]
    targets = [named for named in target_index.values() if named.file not in shared_files]
    suffixes = {*DOCUMENT_SUFFIXES, f".{source_code}", f".{target_code}"}
    all_files = [file for file in dict.fromkeys(source_files + target_files) if file.suffix in suffixes]
    return NamePairing(pairs, sources, targets, all_files)


def read_document(file: InputFile, segmenter: DocumentSegmenter, by_line: bool = False) -> Document:
    """Read the sentences of a document whose translation is not known. Its list markers stay."""
    return _segment_lines(file, _read_body_lines(file, by_line), segmenter, by_line).document


def read_document_pair(
    files: FilePair, segmenters: Sequence[DocumentSegmenter], by_line: bool = False
) -> tuple[NumberedDocument, NumberedDocument]:
    """Read the sentences of a document and its translation. With `by_line`, each line is one sentence."""
    source_lines = _read_body_lines(files.source, by_line)
    target_lines = _read_body_lines(files.target, by_line)
    source_lines, target_lines = remove_unshared_list_markers(source_lines, target_lines)
    return (
        _segment_lines(files.source, source_lines, segmenters[0], by_line),
        _segment_lines(files.target, target_lines, segmenters[1], by_line),
    )


def _read_body_lines(file: InputFile, by_line: bool) -> list[str]:
    lines = read_document_lines(file)
    return lines if by_line else remove_running_heads(lines)


def _segment_lines(
    file: InputFile, lines: list[str], segmenter: DocumentSegmenter, by_line: bool
) -> NumberedDocument:
    if by_line:
        sentence_by_number = {
            number: text for number, text in enumerate(map(segmenter.repair_text, lines)) if text
        }
        numbers = list(sentence_by_number)
        document = Document(list(sentence_by_number.values()), [number > numbers[0] for number in numbers])
    else:
        document = segmenter.segment_lines(lines)
        numbers = list(range(len(document.sentences)))
    longest_sentence = max(document.sentences, key=len, default="")
    if len(longest_sentence) > _MAX_SENTENCE_LENGTH:
        raise BuilderError(
            f"{file} has a sentence of over {_MAX_SENTENCE_LENGTH:,} characters, which begins "
            f"{longest_sentence[:40]!r}. Split it into lines."
        )
    return NumberedDocument(document, numbers)


def _is_one_document(path: Path, files: list[InputFile]) -> bool:
    """FB2 books are distributed zipped, one to an archive."""
    return files == [InputFile(path)] or (path.name.lower().endswith(".fb2.zip") and len(files) == 1)


def _get_format_rank(file: InputFile) -> int:
    return _COPY_SUFFIXES.index(file.suffix) if file.suffix in _COPY_SUFFIXES else -1


def _index_by_name(
    files: list[InputFile], directory: Path, code: str, other_code: str
) -> dict[str, NamedFile]:
    """Return the documents among `files` that may be in language `code`, by casefolded name."""
    index: dict[str, NamedFile] = {}
    for file in sorted(files, key=_get_format_rank):
        name = _get_document_name(file, directory, code)
        # One directory may hold both languages. Stripping the file's own code gives the shorter name.
        if len(_get_document_name(file, directory, other_code)) < len(name):
            continue
        if file.suffix not in (*DOCUMENT_SUFFIXES, f".{code}"):
            log_message(f"Skipped {file}: its suffix is not that of a document.")
            continue
        first_file = index.setdefault(name.casefold(), NamedFile(name, file)).file
        if _get_format_rank(first_file) < _get_format_rank(file):
            log_message(f"Skipped {file}: {first_file} is the same document by name.")
        elif first_file != file:
            raise BuilderError(f"{first_file} and {file} are the same document by name. Move or rename one.")
    positions = {file: position for position, file in enumerate(files)}
    return dict(sorted(index.items(), key=lambda item: positions[item[1].file]))


def _get_document_name(file: InputFile, directory: Path, code: str) -> str:
    """Return the path within `directory`, without suffix and language: "laws/1" for laws/1_ba.docx."""
    relative_path = file.location.with_name(file.name).relative_to(get_location(directory))
    parent_names = [part for part in relative_path.parent.parts if part.lower() != code]
    stem = relative_path.stem if file.suffix in DOCUMENT_SUFFIXES else relative_path.name
    stem = re.sub(rf"(?<=.)[-_. ]{code}$|^{code}[-_. ](?=.)", "", stem, flags=re.IGNORECASE)
    return unicodedata.normalize("NFC", "/".join([*parent_names, stem]))
