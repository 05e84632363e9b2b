"""Benchmarks of pairing documents by content.

Quality: python -m benchmarks.pairing SCRATCH [PART]…
Speed: python -m benchmarks pairing

The thresholds were set on the first 1,500 news documents, on every other FLORES article, and on the
development half of the Tamil stories. Only the part `development` uses those.
"""

import re
import shutil
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.arguments import run_evaluations
from benchmarks.comparable import read_stories
from benchmarks.timing import Timing
from builder.languages import load_profile_pair
from builder.models.encoder import normalize_rows
from builder.models.labse.words import Encoding, LabseWordEncoder
from builder.pipelines.steps.document_pairing import DocumentPairer
from builder.pipelines.steps.scorers import Labse
from builder.readers.documents import pair_documents
from builder.support.errors import BuilderError
from builder.support.progress import suppress_progress
from builder.support.work_directory import open_work_directory
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair
from testbed.wikibench import read_reference_tsv

_DEVELOPMENT_NEWS_COUNT = 1_500


class Task(NamedTuple):
    """The texts of two directories. The first `pair_count` of each side are partners, in order."""

    sources: list[str]
    targets: list[str]
    pair_count: int


def evaluate_development(scratch: Path) -> Iterator[str]:
    """The data that the thresholds were set on."""
    news = _read_documents("news", "ba-ru")[:_DEVELOPMENT_NEWS_COUNT]
    yield _evaluate("news", "ba-ru", [_create_task(news[:450])], scratch)
    for codes in ("en-az", "ba-en"):
        yield _evaluate("FLORES", codes, [_create_task(_read_documents("flores-dev", codes)[::2])], scratch)
    yield _evaluate("comparable news", "ta-en", [_create_task(_read_tamil_stories("development"))], scratch)


def evaluate_news(scratch: Path) -> Iterator[str]:
    """1,000 documents a side, half without a partner. Each is 14 consecutive sentences of a news feed."""
    yield _evaluate("news", "ba-ru", [_create_task(_read_held_out_news()[:1_500])], scratch)


def evaluate_languages(scratch: Path) -> Iterator[str]:
    """Half of each side has no partner. The Tamil stories report the same events, and are no translations."""
    for codes in ("en-az", "kk-ru", "tt-en"):
        yield _evaluate("NTREX", codes, [_create_task(_read_documents("ntrex", codes))], scratch)
    yield _evaluate("FLORES", "kk-ru", [_create_task(_read_documents("flores-dev", "kk-ru")[1::2])], scratch)
    yield _evaluate("comparable news", "ta-en", [_create_task(_read_tamil_stories("test"))], scratch)


def evaluate_shapes(scratch: Path) -> Iterator[str]:
    """Tiny directories, no true pair, near-duplicates, long documents, and names that coincide."""
    stories = _read_documents("ntrex", "en-az")
    tiny_tasks = [_create_task(stories[start : start + 3 + start % 5]) for start in range(0, 112, 7)]
    yield _evaluate("2 to 5 files a side", "en-az", tiny_tasks, scratch)
    yield _evaluate("the same, numbered", "en-az", tiny_tasks, scratch, is_numbered=True)
    yield _evaluate("numbered", "en-az", [_create_task(stories)], scratch, is_numbered=True)
    news = _read_held_out_news()[1_500:]
    unrelated = Task([source for source, _ in news[:300:2]], [target for _, target in news[1:300:2]], 0)
    yield _evaluate("adjacent news, no true pair", "ba-ru", [unrelated], scratch)
    yield _evaluate("copies with other numbers", "ba-ru", [_create_near_duplicate_task(news[300:])], scratch)
    books = [_concatenate(_read_held_out_news()[start : start + 200]) for start in range(0, 1_800, 200)]
    yield _evaluate("2,800 sentences a document", "ba-ru", [_create_task(books)], scratch)


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    """Time everything but LaBSE, whose own time is proportional to the sentences that the note counts."""
    sentences = [(source, target) for _, source, target in read_reference_tsv("parallel/news.tsv.gz")[1:]]
    for file_count in (1_000, 5_000, 20_000) if large else (250, 1_000):
        random = Random(0)
        stories = [_concatenate(random.sample(sentences, 14)) for _ in range(file_count * 3 // 2)]
        expected = _write_task(_create_task(stories), scratch / "documents", is_numbered=False)
        encoder = _OracleEncoder(sentences)
        with patch.object(LabseWordEncoder, "encode", encoder.encode), _open_labse("ba-ru", scratch) as labse:
            start = time.process_time()
            predicted = _pair_files(scratch / "documents", "ba-ru", labse)
            cpu_seconds = time.process_time() - start
        note = f"CPU time; {encoder.text_count:,} to encode; {len(predicted & expected):,} pairs found"
        yield Timing(f"read and pair {file_count:,} synthetic files a side, no LaBSE", cpu_seconds, note=note)


class _OracleEncoder:
    """Gives both sides of a known pair the same random vector."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.text_count = 0
        self._indices = {text: index for index, pair in enumerate(pairs) for text in pair}
        self._vectors = normalize_rows(np.random.default_rng(0).normal(size=(len(pairs), 128)))

    def encode(self, texts: Sequence[str]) -> list[Encoding]:
        self.text_count += len(texts)
        indices = [self._indices.get(text, zlib.crc32(text.encode()) % len(self._vectors)) for text in texts]
        return [Encoding(self._vectors[index], np.empty(0, np.int8)) for index in indices]


@contextmanager
def _open_labse(codes: str, work_path: Path) -> Iterator[Labse]:
    with suppress_progress(True), open_work_directory(work_path) as work, WorkerPool(1) as workers:
        yield Labse(load_profile_pair(codes), True, work, workers)


@cache
def _read_documents(corpus: str, codes: str) -> list[Pair]:
    header, *rows = read_reference_tsv(f"parallel/{corpus}.tsv.gz")
    source_column, target_column = map(header.index, codes.split("-"))
    pairs_by_document = defaultdict(list)
    for row in rows:
        pairs_by_document[row[0]].append((row[source_column], row[target_column]))
    return list(map(_concatenate, pairs_by_document.values()))


def _read_held_out_news() -> list[Pair]:
    return _read_documents("news", "ba-ru")[_DEVELOPMENT_NEWS_COUNT:]


def _read_tamil_stories(part: str) -> list[Pair]:
    return [("\n".join(story.source), "\n".join(story.target)) for story in read_stories(part)]


def _concatenate(pairs: Sequence[Pair]) -> Pair:
    return "\n".join(source for source, _ in pairs), "\n".join(target for _, target in pairs)


def _create_task(documents: Sequence[Pair]) -> Task:
    """Give a random third of `documents` to both sides, and a third to each side alone."""
    shuffled = Random(0).sample(documents, len(documents))
    pair_count = len(shuffled) // 3
    sources = [source for source, _ in shuffled[:pair_count] + shuffled[pair_count::2]]
    targets = [target for _, target in shuffled[:pair_count] + shuffled[pair_count + 1 :: 2]]
    return Task(sources, targets, pair_count)


def _create_near_duplicate_task(documents: Sequence[Pair]) -> Task:
    """Give each side a copy of 60 documents with random numbers, and keep the originals of only 30."""
    random = Random(0)
    originals = [pair for pair in documents if len(re.findall(r"\d+", pair[0])) >= 3][:60]

    def create_side(side: int) -> list[str]:
        texts = [pair[side] for pair in originals]
        return texts[:30] + [re.sub(r"\d+", lambda _: str(random.randrange(2, 500)), text) for text in texts]

    return Task(create_side(0), create_side(1), 30)


def _write_task(task: Task, parent: Path, is_numbered: bool) -> set[Pair]:
    """Write both directories with shuffled names, and return the file names of the true pairs."""
    shutil.rmtree(parent, ignore_errors=True)
    random = Random(len(task.sources[0]))
    names = []
    for side, texts in (("source", task.sources), ("target", task.targets)):
        (parent / side).mkdir(parents=True)
        prefix = "" if is_numbered else side
        names.append([f"{prefix}{number}.txt" for number in random.sample(range(len(texts)), len(texts))])
        for name, text in zip(names[-1], texts, strict=True):
            (parent / side / name).write_text(text, encoding="utf-8")
    return set(zip(names[0][: task.pair_count], names[1][: task.pair_count], strict=True))


def _pair_files(parent: Path, codes: str, labse: Labse) -> set[Pair]:
    directories = parent / "source", parent / "target"
    pairer = DocumentPairer(*directories, labse.languages, by_line=False)
    try:
        _, records = pairer.read_translations(pair_documents(*directories, codes.split("-")))
    except BuilderError:
        return set()
    return {(record.source_file, record.target_file) for record in records}


def _evaluate(label: str, codes: str, tasks: Sequence[Task], scratch: Path, is_numbered: bool = False) -> str:
    correct_count = 0
    wrong_count = 0
    start = time.process_time()
    with _open_labse(codes, scratch / "work") as labse:
        for task in tasks:
            expected = _write_task(task, scratch / "documents", is_numbered)
            predicted = _pair_files(scratch / "documents", codes, labse)
            correct_count += len(predicted & expected)
            wrong_count += len(predicted - expected)
    return (
        f"{label}, {codes}: {correct_count} of {sum(task.pair_count for task in tasks)} pairs found, and "
        f"{wrong_count} wrong ones. {labse.encoded_sentence_count:,} sentences encoded, "
        f"{time.process_time() - start:.0f} s of CPU."
    )


def main() -> None:
    evaluations = {
        "news": evaluate_news,
        "languages": evaluate_languages,
        "shapes": evaluate_shapes,
        "development": evaluate_development,
    }
    run_evaluations("benchmarks.pairing", evaluations, ["news", "languages", "shapes"])


if __name__ == "__main__":
    main()
