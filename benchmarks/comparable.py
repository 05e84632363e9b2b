"""Sentence alignment of comparable Tamil and English news, against human links.

python -m benchmarks.comparable SCRATCH [development|test]…
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

import builder
from benchmarks.align import Directories, parse_links_file, write_documents
from benchmarks.arguments import parse_part_arguments
from builder.languages import load_profile_pair
from builder.pipelines.steps.scorers import Labse
from builder.support.progress import suppress_progress
from builder.support.work_directory import open_work_directory
from builder.support.workers import WorkerPool
from builder.text.match_keys import compute_word_key
from testbed.wikibench import read_reference_tsv

_LANGUAGES = "ta-en"
_PARTS = ("development", "test")
# (story name, source sentence index, target sentence index)
Match = tuple[str, int, int]


class Story(NamedTuple):
    name: str
    source: list[str]
    target: list[str]
    gold_matches: set[Match]


def read_stories(part: str) -> list[Story]:
    """Return the half of the stories that a hash of the name assigns to `part`."""
    stories: dict[str, Story] = {}
    rows = read_reference_tsv("alignment/comparable.ta-en.tsv.gz")[1:]
    for name, language, index, linked_index, text in rows:
        if _PARTS[zlib.crc32(name.encode()) % 2] != part:
            continue
        story = stories.setdefault(name, Story(name, [], [], set()))
        sentences = story.source if language == "ta" else story.target
        sentences.append(text)
        if linked_index:
            story.gold_matches.add((name, int(index), int(linked_index)))
    return list(stories.values())


def evaluate_part(part: str, scratch: Path) -> Iterator[str]:
    """A wide link counts as each of its sentence pairs. The gold links are all one to one."""
    stories = read_stories(part)
    gold = {match for story in stories for match in story.gold_matches}
    rows = [(story.name, "\n".join(story.source), "\n".join(story.target)) for story in stories]
    aligned, kept = _run_align(stories, write_documents(rows, scratch / part), scratch)
    yield f"{len(stories)} stories, {len(gold)} links"
    yield f"before cleaning: {_format_scores(aligned, gold)}"
    yield f"after cleaning: {_format_scores(kept, gold)}"
    yield f"after cleaning, without wide links: {_format_scores(_select_one_to_one(kept), gold)}"
    cosines = _find_mutual_best_matches(stories, scratch)
    ranked = sorted(cosines, key=cosines.__getitem__, reverse=True)
    best_count = max(range(1, len(ranked) + 1), key=lambda count: _compute_f1(set(ranked[:count]), gold))
    threshold = cosines[ranked[best_count - 1]]
    yield f"LaBSE's mutual best matches: {_format_scores(set(ranked), gold)}"
    yield f"at their best threshold, {threshold:.2f}: {_format_scores(set(ranked[:best_count]), gold)}"


def _run_align(
    stories: Sequence[Story], directories: Directories, scratch: Path
) -> tuple[set[Match], set[Match]]:
    """Return the matches of all links, and those of the links that cleaning keeps."""
    links_path = scratch / "links.txt"
    result = builder.align(
        *directories,
        languages=_LANGUAGES,
        lines=True,
        links=links_path,
        save_rejected=True,
        out=scratch / "aligned",
        work=scratch / "work",
        workers=1,
        replace=True,
        quiet=True,
    )
    kept_keys = defaultdict(set)
    for row in pq.read_table(result.folder / "default").to_pylist():
        kept_keys[row["source"]].add(compute_word_key(row["ta_text"]))
    alignments = parse_links_file(links_path)
    aligned: set[Match] = set()
    kept: set[Match] = set()
    for story in stories:
        for rows, columns in alignments.get(story.name, ()):
            matches = {(story.name, row, column) for row in rows for column in columns}
            aligned |= matches
            if compute_word_key(" ".join(story.source[row] for row in rows)) in kept_keys[story.name]:
                kept |= matches
    return aligned, kept


def _find_mutual_best_matches(stories: Sequence[Story], scratch: Path) -> dict[Match, float]:
    """Return the baseline's matches, with their cosines."""
    matches = {}
    with suppress_progress(True), open_work_directory(scratch / "work") as work, WorkerPool(1) as workers:
        source, target = Labse(load_profile_pair(_LANGUAGES), True, work, workers).languages
        for story in stories:
            source_vectors = source.encoder.encode_sentences(story.source).astype(np.float32)
            target_vectors = target.encoder.encode_sentences(story.target).astype(np.float32)
            cosines = source_vectors @ target_vectors.T
            for row, column in enumerate(cosines.argmax(axis=1).tolist()):
                if cosines[:, column].argmax() == row:
                    matches[story.name, row, column] = float(cosines[row, column])
    return matches


def _select_one_to_one(matches: set[Match]) -> set[Match]:
    source_counts = Counter((name, row) for name, row, _ in matches)
    target_counts = Counter((name, column) for name, _, column in matches)
    return {
        (name, row, column)
        for name, row, column in matches
        if source_counts[name, row] == target_counts[name, column] == 1
    }


def _compute_f1(predicted: set[Match], gold: set[Match]) -> float:
    return 2 * len(predicted & gold) / (len(predicted) + len(gold))


def _format_scores(predicted: set[Match], gold: set[Match]) -> str:
    precision = len(predicted & gold) / len(predicted)
    recall = len(predicted & gold) / len(gold)
    return f"F1 {_compute_f1(predicted, gold):.3f} (precision {precision:.3f}, recall {recall:.3f})"


def main() -> None:
    scratch, parts = parse_part_arguments("benchmarks.comparable", _PARTS, ["test"])
    for part in parts:
        for line in evaluate_part(part, scratch):
            print(f"{part}: {line}", flush=True)


if __name__ == "__main__":
    main()
