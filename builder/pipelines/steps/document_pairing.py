"""Read the documents of `align`, and pair those of two directories by name and by content."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median_high
from typing import Literal, NamedTuple

from builder.pipelines.steps.links_file import Translation
from builder.readers.documents import FilePair, NamedFile, NamePairing, read_document, read_document_pair
from builder.readers.input_file import InputFile, get_location
from builder.release.manifest import DocumentPairRecord
from builder.sentence_alignment.document import DocumentPair
from builder.sentence_alignment.document_matching import MIN_CONTENT_SCORE, match_documents, score_given_pairs
from builder.support.errors import BuilderError
from builder.support.progress import create_progress_bar, log_message
from builder.text.document import Document
from builder.text.segmentation import DocumentSegmenter
from builder.text.tokenization import WORD
from builder.word_alignment.encoded_sentence import LanguageEncoders

PairingMethod = Literal["name", "content"]

# Equal numbered names pair two files from this fraction of their median score, unless content gives either
# file another partner.
_MIN_FRACTION_OF_MEDIAN_SCORE = 0.5
_MAX_LOGGED_FILES = 50


class _PairedFiles(NamedTuple):
    files: FilePair
    translation: Translation
    method: PairingMethod
    score: float | None = None


class DocumentPairer:
    def __init__(self, source: Path, target: Path, languages: LanguageEncoders, by_line: bool) -> None:
        """With `by_line`, each line is one sentence."""
        self._paths = source, target
        self._languages = languages
        self._segmenters = [DocumentSegmenter(language.profile) for language in languages]
        self._by_line = by_line
        # The files that are unreadable or hold no text. Each is logged once.
        self._skipped_files: set[InputFile] = set()

    def read_translations(
        self, files: NamePairing, method: PairingMethod | None = None
    ) -> tuple[list[Translation], list[DocumentPairRecord]]:
        """Return the paired documents in source order, and for directories the release's record of each.

        With a `method`, the other one is not used.
        """
        if files.pairs and not files.all_files:
            [file_pair] = files.pairs
            return [self._read_pair(file_pair)], []
        pairs = [] if method == "content" else self._read_named_pairs(files.pairs)
        if method != "name":
            pairs = self._add_content_pairs(files, pairs)
        self._log_unpaired_files(files.all_files, pairs)
        if not pairs:
            raise self._create_no_pairs_error(files, method)
        positions = {file: position for position, file in enumerate(files.all_files)}
        pairs.sort(key=lambda pair: positions[pair.files.source])
        return [pair.translation for pair in pairs], list(map(self._create_record, pairs))

    def _read_named_pairs(self, file_pairs: Sequence[FilePair]) -> list[_PairedFiles]:
        pairs = []
        for file_pair in file_pairs:
            try:
                pairs.append(_PairedFiles(file_pair, self._read_pair(file_pair), "name"))
            except (BuilderError, PermissionError):
                # Skip only the invalid file. The other may still have a partner by content.
                self._read_documents([NamedFile(file_pair.name, file_pair.source)], side=0)
                self._read_documents([NamedFile(file_pair.name, file_pair.target)], side=1)
        return pairs

    def _read_pair(self, files: FilePair) -> Translation:
        source, target = read_document_pair(files, self._segmenters, self._by_line)
        _require_text(files.source, source.document)
        _require_text(files.target, target.document)
        return Translation(files.name, source, target)

    def _add_content_pairs(self, files: NamePairing, named_pairs: list[_PairedFiles]) -> list[_PairedFiles]:
        """Return the pairs of `named_pairs` that stand, and those that content finds in other files."""
        pairs = [pair for pair in named_pairs if not _is_numbered(pair)]
        doubtful_pairs = []
        scored_pairs = self._score_numbered_pairs(list(filter(_is_numbered, named_pairs)))
        median_score = median_high([score for _, score in scored_pairs] or [0])
        for pair, score in scored_pairs:
            if score >= MIN_CONTENT_SCORE:
                pairs.append(pair._replace(score=score))
            elif score >= _MIN_FRACTION_OF_MEDIAN_SCORE * median_score:
                doubtful_pairs.append(pair._replace(score=score))
        used_files = _collect_files(pairs) | self._skipped_files
        sources = [named for named in files.sources if named.file not in used_files]
        targets = [named for named in files.targets if named.file not in used_files]
        content_pairs = list(self._match_files(sources, targets)) if sources and targets else []
        if content_pairs:
            log_message(f"Documents paired by content: {len(content_pairs):,}.")
        content_files = _collect_files(content_pairs)
        pairs += [pair for pair in doubtful_pairs if content_files.isdisjoint(_collect_files([pair]))]
        return pairs + content_pairs

    def _score_numbered_pairs(self, pairs: Sequence[_PairedFiles]) -> list[tuple[_PairedFiles, float]]:
        """Return each pair with its score, or no pair if the names are equal by coincidence."""
        translations = [pair.translation for pair in pairs]
        documents = [DocumentPair(source.document, target.document) for _, source, target in translations]
        scores = score_given_pairs(documents, self._languages)
        if scores is None:
            log_message(
                f"Numbered files of equal names, such as {pairs[0].files.name}, mostly differ in content, so "
                "their names are ignored. --pair-by name would trust them."
            )
            return []
        return list(zip(pairs, scores, strict=True))

    def _match_files(
        self, sources: Sequence[NamedFile], targets: Sequence[NamedFile]
    ) -> Iterator[_PairedFiles]:
        source_documents = self._read_documents(sources, side=0)
        target_documents = self._read_documents(targets, side=1)
        matches = match_documents(
            list(source_documents.values()), list(target_documents.values()), self._languages
        )
        readable_sources = list(source_documents)
        readable_targets = list(target_documents)
        for (row, column), score in matches.items():
            name, source_file = readable_sources[row]
            file_pair = FilePair(name, source_file, readable_targets[column].file)
            # The files are read again, because each one's repairs depend on the other.
            yield _PairedFiles(file_pair, self._read_pair(file_pair), "content", score)

    def _read_documents(self, files: Sequence[NamedFile], side: int) -> dict[NamedFile, Document]:
        documents = {}
        with create_progress_bar("Reading", len(files), "documents") as bar:
            for named in files:
                try:
                    document = read_document(named.file, self._segmenters[side], self._by_line)
                    _require_text(named.file, document)
                    documents[named] = document
                except (BuilderError, PermissionError) as error:
                    log_message(f"Skipped {named.name}: {error}")
                bar.update(1)
        self._skipped_files.update(named.file for named in files if named not in documents)
        return documents

    def _log_unpaired_files(self, files: Sequence[InputFile], pairs: Sequence[_PairedFiles]) -> None:
        used_files = _collect_files(pairs) | self._skipped_files
        names = [str(file) for file in files if file not in used_files]
        if len(names) > _MAX_LOGGED_FILES:
            names[_MAX_LOGGED_FILES:] = [f"and {len(names) - _MAX_LOGGED_FILES:,} more"]
        if names:
            log_message(f"Skipped, with no partner: {', '.join(names)}.")

    def _create_no_pairs_error(self, files: NamePairing, method: PairingMethod | None) -> BuilderError:
        source, target = self._paths
        if self._skipped_files.issuperset(files.all_files):
            advice = "No file could be read as a document."
        elif method == "name":
            advice = "Give them equal names, or omit --pair-by."
        elif source == target:
            advice = "Put each language in a directory of its own, or its code in the files' names."
        else:
            advice = "Check --languages, or give the pairs equal names and add --pair-by name."
        return BuilderError(
            f"No document in {source} has a partner in {target}, so there is nothing to align. {advice}"
        )

    def _create_record(self, pair: _PairedFiles) -> DocumentPairRecord:
        source, target = self._paths
        return DocumentPairRecord(
            name=pair.files.name,
            source_file=str(pair.files.source.location.relative_to(get_location(source))),
            target_file=str(pair.files.target.location.relative_to(get_location(target))),
            paired_by=pair.method,
            score=pair.score,
        )


def _require_text(file: InputFile, document: Document) -> None:
    if not any(map(WORD.search, document.sentences)):
        raise BuilderError(f"{file} holds no text, so there is nothing to align.")


def _is_numbered(pair: _PairedFiles) -> bool:
    """Such names may be equal by coincidence, as when each directory was numbered on its own."""
    return any(map(str.isdigit, pair.files.name))


def _collect_files(pairs: Sequence[_PairedFiles]) -> set[InputFile]:
    return {file for pair in pairs for file in (pair.files.source, pair.files.target)}
