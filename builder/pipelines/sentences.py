"""The `sentences` pipeline: extract the sentences of one dump."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TypedDict

import msgspec

from builder.languages import load_profile
from builder.pipelines.steps.arguments import validate_arguments
from builder.pipelines.steps.command_context import run_command
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath
from builder.support.progress import create_progress_bar, log_message, suppress_progress
from builder.support.workers import WorkerPool
from builder.wiki.dumps.layouts import get_database_name
from builder.wiki.dumps.pages import read_header, scan_pages
from builder.wiki.reader import PageReader
from builder.wiki.store import ExtractedPage, deserialize_sentences

# A dump of up to this size is scanned for truncation before any output. The scan takes about a second.
MAX_PRESCAN_BYTES = 32 << 20
_MAX_LOGGED_COUNTS = 10


class DumpSentence(TypedDict):
    title: str
    index: int
    section: str
    text: str


@validate_arguments
def sentences(
    dump: StrPath, lang: StrPath = "ba", *, workers: int | None = None, quiet: bool = False
) -> Iterator[DumpSentence]:
    """Return a lazy iterator over a MediaWiki dump's sentences. `lang` is a language code or profile path."""
    with run_command(quiet):
        path = Path(dump)
        profile = load_profile(str(lang))
        if not path.is_file():
            raise BuilderError(
                f"{path} is not a file. dump must be the path of one dump, such as pages-articles.xml.bz2."
            )
        header = read_header(path)
        if path.stat().st_size <= MAX_PRESCAN_BYTES:
            # Fail early on a truncated dump, whose partial output could be mistaken for a complete one.
            for _ in scan_pages(path):
                pass
        pool = WorkerPool(workers)
    # The namespace names of another wiki do not apply to this language. The profile lists its own.
    namespaces = header.namespaces if header.wiki == get_database_name(profile.code) else {}
    return _iter_dump_sentences(path, PageReader(profile, namespaces, pool), pool, quiet)


def _iter_dump_sentences(
    path: Path, reader: PageReader, pool: WorkerPool, quiet: bool
) -> Iterator[DumpSentence]:
    """The caller's code runs at each yield, so `quiet` is applied only around this function's own logging."""
    article_count = 0
    sentence_count = 0
    skip_counts = Counter[str]()
    lost_to_templates = Counter[str]()
    with suppress_progress(quiet):
        progress = create_progress_bar("Reading", None, "pages")
    with pool, progress, closing(reader.read_all_pages(path)) as pages:
        for page in pages:
            if page.serialized_lost_to_templates:
                lost_to_templates.update(msgspec.msgpack.decode(page.serialized_lost_to_templates))
            if page.skip_reason:
                skip_counts[page.skip_reason] += 1
            else:
                article_count += 1
                sentence_count += page.sentence_count
                yield from _list_page_sentences(page)
            progress.update()
    with suppress_progress(quiet):
        log_message(f"Articles: {article_count:,}. Sentences: {sentence_count:,}.")
        _log_top_counts("Pages skipped", skip_counts)
        _log_top_counts("Sentences lost to unknown templates", lost_to_templates)


def _list_page_sentences(page: ExtractedPage) -> list[DumpSentence]:
    return [
        {"title": page.title, "index": index, "section": sentence.section, "text": sentence.text}
        for index, sentence in enumerate(deserialize_sentences(page.serialized_sentences))
    ]


def _log_top_counts(label: str, counts: Counter[str]) -> None:
    if counts:
        summary = ", ".join(f"{name} {count:,}" for name, count in counts.most_common(_MAX_LOGGED_COUNTS))
        log_message(f"{label}: {summary}.")
