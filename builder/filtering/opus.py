"""Download and read the OPUS corpora of a recipe."""

import codecs
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path

from builder.filtering.recipe import FilterRecipe
from builder.readers.decoding import MAX_LINE_LENGTH, split_lines
from builder.readers.input_file import InputFile
from builder.readers.language_names import NamedLanguages
from builder.readers.sources import Source, find_sources
from builder.support.compression import CorruptFileError
from builder.support.download import RemoteFile, RequestRefusedError, download_files
from builder.support.errors import BuilderError
from builder.text.tokenization import Pair

OPUS_BASE_URL = "https://object.pouta.csc.fi"

# The "surrogateescape" error handler decodes each invalid byte to one of these.
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


class OpusSource(Source):
    """A corpus in OPUS's Moses format, which is always UTF-8 with LF line endings.

    The user cannot correct these files, so a pair with an unreadable line is dropped and counted.
    """

    def _read_raw_pairs(
        self, languages: NamedLanguages, separator: str | None, drop_counts: Counter[str]
    ) -> Iterator[Pair]:
        source_file, target_file = self.files
        with _suggest_skipping(self.name, source_file.path):
            for source, target in zip_longest(_read_lines(source_file), _read_lines(target_file)):
                if source is None or target is None:
                    if (source or target or "").strip():
                        raise BuilderError(f"{source_file} and {target_file} have different line counts.")
                elif len(source) >= MAX_LINE_LENGTH or len(target) >= MAX_LINE_LENGTH:
                    drop_counts["too_long"] += 1
                elif _has_invalid_byte(source) or _has_invalid_byte(target):
                    drop_counts["encoding"] += 1
                else:
                    yield source, target


def download_opus_corpora(recipe: FilterRecipe, base_url: str, directory: Path) -> list[Source]:
    """Download the recipe's corpora from the server at `base_url` into `directory`."""
    language_pair = "-".join(sorted(language.code for language in recipe.languages))
    archives = [
        RemoteFile(
            f"{base_url.rstrip('/')}/OPUS-{corpus.name}/{corpus.version}/moses/{language_pair}.txt.zip",
            directory / f"{corpus.name}-{corpus.version}.{language_pair}.zip",
        )
        for corpus in recipe.opus
    ]
    try:
        download_files(archives)
    except RequestRefusedError as error:
        for corpus, archive in zip(recipe.opus, archives, strict=True):
            if archive.url in str(error):
                raise _add_skip_advice(corpus.name, str(error)) from error
        raise
    _remove_truncated_archives(recipe, archives)
    sources: list[Source] = []
    for corpus, archive in zip(recipe.opus, archives, strict=True):
        with _suggest_skipping(corpus.name, archive.path):
            sources.extend(
                OpusSource(corpus, files) for files in _find_moses_files(archive.path, recipe.languages)
            )
    return sources


def _remove_truncated_archives(recipe: FilterRecipe, archives: list[RemoteFile]) -> None:
    """Raise BuilderError if any was removed. OPUS publishes no checksums; CRCs are checked on reading."""
    errors = []
    for corpus, archive in zip(recipe.opus, archives, strict=True):
        if not zipfile.is_zipfile(archive.path):
            archive.path.unlink()
            message = f"{archive.url} is not a whole zip file. Run again to download it again."
            errors.append(_add_skip_advice(corpus.name, message))
    if errors:
        raise BuilderError("\n".join(map(str, errors)))


def _find_moses_files(archive_path: Path, languages: NamedLanguages) -> list[tuple[InputFile, ...]]:
    suffixes = [f".{language.code}" for language in languages]
    sources = find_sources([archive_path], languages, None, lambda file, _: file.suffix in suffixes)
    return [source.files for source in sources]


@contextmanager
def _suggest_skipping(corpus_name: str, archive_path: Path) -> Iterator[None]:
    """Add the corpus name and `--skip-corpus` to errors in the block, and delete a corrupt archive."""
    try:
        yield
    except CorruptFileError as error:
        # On Windows, this fails while the other member is open.
        with suppress(OSError):
            archive_path.unlink()
        raise _add_skip_advice(corpus_name, f"{error} Running again will download it.") from error
    except BuilderError as error:
        raise _add_skip_advice(corpus_name, str(error)) from error


def _add_skip_advice(corpus_name: str, message: str) -> BuilderError:
    return BuilderError(
        f"OPUS corpus {corpus_name}: {message} To continue without it, add --skip-corpus {corpus_name}."
    )


def _read_lines(file: InputFile) -> Iterator[str]:
    return split_lines(codecs.iterdecode(file.read_bytes(), "utf-8", "surrogateescape"))


def _has_invalid_byte(line: str) -> bool:
    return not line.isascii() and _ESCAPED_BYTE.search(line) is not None
