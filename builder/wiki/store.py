"""SQLite storage of extracted pages, for resuming an interrupted build and for random access to pairs."""

import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from builder.support.cache import delete_database
from builder.support.errors import BuilderError
from builder.support.filesystem import translate_disk_full_errors
from builder.wiki.article import Article, ArticlePair, Sentence

Side = Literal["source", "target"]
COMMIT_INTERVAL_SECONDS = 5

# `sentences` is the last column, so that a query of the other columns does not read through it.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS pages (
    row INTEGER PRIMARY KEY, side TEXT, title TEXT, page_id INTEGER, revision_id INTEGER, skipped TEXT,
    redirect TEXT, sentence_count INTEGER, lost_to_templates BLOB, sentences BLOB
);
CREATE TABLE IF NOT EXISTS finished (step TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS pairs (position INTEGER PRIMARY KEY, source INTEGER, target INTEGER);
"""
_PAIRS_JOIN = """
    pairs
    JOIN pages source_page ON source_page.row = pairs.source
    JOIN pages target_page ON target_page.row = pairs.target
"""
_SELECT_ARTICLE_PAIR = f"""
    SELECT source_page.title, source_page.page_id, source_page.revision_id, source_page.sentences,
           target_page.title, target_page.page_id, target_page.revision_id, target_page.sentences
    FROM {_PAIRS_JOIN} WHERE position = ?
"""
_SENTENCES_DECODER = msgspec.msgpack.Decoder(list[Sentence])


class ExtractedPage(NamedTuple):
    """The result of extracting one page. The fields are in the order of the columns of `pages`."""

    title: str
    page_id: int
    revision_id: int
    # None for an article with at least one sentence.
    skip_reason: str | None = None
    redirect_target: str | None = None
    sentence_count: int = 0
    # Both are MessagePack, since most pages go from a worker to the database without being decoded.
    serialized_lost_to_templates: bytes = b""
    serialized_sentences: bytes = b""


class PageMetadata(NamedTuple):
    """The columns of a stored page that are needed to resolve language links."""

    row_id: int
    skip_reason: str | None
    redirect_target: str | None
    sentence_count: int


def deserialize_sentences(serialized_sentences: bytes) -> list[Sentence]:
    return _SENTENCES_DECODER.decode(serialized_sentences)


@dataclass(frozen=True)
class LinkedArticles:
    """The stored article pairs, ordered by source page id. It has no text, so pickling is cheap."""

    path: Path
    # The fingerprint of the dumps and the extraction settings.
    key: str
    # The numbers of links, pairs and sentences, and of skipped links by reason.
    counts: dict[str, int]
    # By language code, the templates that caused the most dropped sentences, with their counts.
    lost_to_templates: dict[str, dict[str, int]]

    def __len__(self) -> int:
        return self.counts["pairs"]

    def read_range(self, start: int, stop: int) -> list[ArticlePair]:
        """Return the pairs with indices in [start, stop). `stop` may exceed the number of pairs."""
        return self.read_pairs(range(start, min(stop, len(self))))

    def read_pairs(self, indices: Iterable[int]) -> list[ArticlePair]:
        with _connect_database(self.path) as database:
            rows = [database.execute(_SELECT_ARTICLE_PAIR, (int(index),)).fetchone() for index in indices]
        return [ArticlePair(_deserialize_article(*row[:4]), _deserialize_article(*row[4:])) for row in rows]

    def read_sentence_counts(self) -> list[tuple[int, int]]:
        """Return the (source, target) sentence counts of every pair."""
        return self._select_column("sentence_count")

    def read_titles(self) -> list[tuple[str, str]]:
        """Return the (source, target) titles of every pair."""
        return self._select_column("title")

    def _select_column(self, column: str) -> list[tuple[Any, Any]]:
        query = f"SELECT source_page.{column}, target_page.{column} FROM {_PAIRS_JOIN} ORDER BY position"
        with _connect_database(self.path) as database:
            return database.execute(query).fetchall()


class PageStore:
    """The writer of the database that `LinkedArticles` reads."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._last_commit_time = time.monotonic()
        database.executescript(_SCHEMA)

    def insert_page(self, side: Side, page: ExtractedPage) -> None:
        self._database.execute("INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (side, *page))
        if time.monotonic() - self._last_commit_time > COMMIT_INTERVAL_SECONDS:
            self._database.commit()
            self._last_commit_time = time.monotonic()

    def read_page_metadata(self, side: Side) -> dict[str, PageMetadata]:
        """Return source pages by id, or target pages by title. A duplicate key maps to its first row."""
        key_column = "page_id" if side == "source" else "title"
        query = (
            f"SELECT {key_column}, row, skipped, redirect, sentence_count FROM pages"
            " WHERE side = ? ORDER BY row DESC"
        )
        return {str(row[0]): PageMetadata(*row[1:]) for row in self._database.execute(query, (side,))}

    def is_step_finished(self, step: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM finished WHERE step = ?", (step,)).fetchone())

    def mark_step_finished(self, step: str) -> None:
        self._database.execute("INSERT INTO finished VALUES (?)", (step,))
        self._database.commit()

    def write_pairs(self, pairs: Iterable[tuple[PageMetadata, PageMetadata]]) -> None:
        rows = ((index, source.row_id, target.row_id) for index, (source, target) in enumerate(pairs))
        self._database.executemany("REPLACE INTO pairs VALUES (?, ?, ?)", rows)

    def count_lost_to_templates(self, side: Side) -> Counter[str]:
        """Return the number of dropped sentences by template name, summed over the pages of `side`."""
        counts = Counter[str]()
        query = "SELECT lost_to_templates FROM pages WHERE side = ? AND length(lost_to_templates)"
        for (serialized_counts,) in self._database.execute(query, (side,)):
            counts.update(msgspec.msgpack.decode(serialized_counts))
        return counts


@contextmanager
def open_store(path: Path) -> Iterator[PageStore]:
    """Open the store, replacing a corrupt file. Rows are independent, so they are committed even on error."""
    if not _is_valid_database(path):
        delete_database(path)
    with _connect_database(path) as database:
        try:
            yield PageStore(database)
        finally:
            database.commit()


def _is_valid_database(path: Path) -> bool:
    with suppress(sqlite3.DatabaseError, UnicodeDecodeError), closing(sqlite3.connect(path)) as database:
        [(check_result,)] = database.execute("PRAGMA quick_check(1)")
        [(page_size,)] = database.execute("PRAGMA page_size")
        # SQLite pads a truncated last page with zeros, so quick_check does not detect the truncation.
        return check_result == "ok" and not path.stat().st_size % page_size
    return False


@contextmanager
def _connect_database(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with translate_disk_full_errors(path.parent), closing(sqlite3.connect(path)) as database:
            yield database
    except sqlite3.DatabaseError as error:
        raise BuilderError(
            f"Could not use the database {path}: {error}. "
            f"If the disk is not full, delete {path.parent} and run again."
        ) from error


def _deserialize_article(title: str, page_id: int, revision_id: int, serialized_sentences: bytes) -> Article:
    return Article(title, page_id, revision_id, deserialize_sentences(serialized_sentences))
