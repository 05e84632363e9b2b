"""Benchmarks of the `align` command.

Quality: python -m benchmarks.align SCRATCH [articles|synthetic|text_berg]…
Speed: python -m benchmarks align
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any

import pyarrow.parquet as pq

import builder
from benchmarks.arguments import run_evaluations
from benchmarks.fit.synthetic_documents import (
    FREE_TRANSLATION,
    LOOSE_TRANSLATION,
    SyntheticDocument,
    generate_documents,
)
from benchmarks.timing import Timing, measure_time_and_memory, measure_wall_time
from builder.languages import load_profile_pair
from builder.models.labse.labse_checkpoint import NAME
from builder.pipelines.align import align_translations
from builder.pipelines.steps.document_pairing import DocumentPairer
from builder.pipelines.steps.scorers import Labse
from builder.readers.documents import pair_documents
from builder.sentence_alignment.links import add_null_alignments
from builder.support.progress import suppress_progress
from builder.support.work_directory import open_work_directory
from builder.support.workers import WorkerPool
from builder.text.normalization import normalize_text
from testbed import SHARED
from testbed.translations import read_reference_pairs
from testbed.wikibench import read_reference_tsv

# One document pair's links, each as (source indices, target indices). A null alignment has an empty side.
Alignment = set[tuple[tuple[int, ...], tuple[int, ...]]]
# (source directory, target directory)
Directories = tuple[Path, Path]

_TEXT_BERG_PATHS = [SHARED / f"data/alignment/test{index}" for index in range(7)]
_BASELINE_NAME = "sentence-transformers, only encoding"


def evaluate_text_berg(scratch: Path) -> Iterator[str]:
    """The German-French test set of Text+Berg."""
    predicted = _predict_alignments(_write_text_berg(scratch), scratch, "de-fr")
    gold = [_parse_alignment(_read_lines(path.with_suffix(".defr"))) for path in _TEXT_BERG_PATHS]
    yield _report_strict_f1(predicted, gold)
    yield f"without null alignments: {_report_strict_f1(list(map(_drop_null_alignments, predicted)), gold)}"


def evaluate_synthetic(scratch: Path) -> Iterator[str]:
    """Synthetic documents from translations held out from fitting the CRF. Tune settings on these."""
    wikipedia_rows = read_reference_tsv("parallel/wikipedia-articles.tsv.gz")[1:]
    wikipedia_pairs = [(row[1], row[2]) for row in wikipedia_rows if all(row)]
    for name, codes, pairs, document_count, edit_weights in (
        ("Wikipedia", "ba-ru", cycle(wikipedia_pairs), 6, LOOSE_TRANSLATION),
        ("FLORES", "en-az", read_reference_pairs("flores-dev", "en", "az"), 8, FREE_TRANSLATION),
        ("FLORES", "az-ru", read_reference_pairs("flores-dev", "az", "ru"), 8, FREE_TRANSLATION),
    ):
        documents = list(generate_documents(pairs, document_count, Random(5), codes, edit_weights))
        rows = [
            (str(index), "\n".join(pair.source.sentences), "\n".join(pair.target.sentences))
            for index, (pair, _) in enumerate(documents)
        ]
        directories = write_documents(rows, scratch / f"synthetic-{codes}")
        predicted = _predict_alignments(directories, scratch, codes)
        gold = list(map(_build_gold_alignment, documents))
        yield f"{name} {codes}: {_report_strict_f1(predicted, gold)}"


def evaluate_articles(scratch: Path) -> Iterator[str]:
    """Translated Wikipedia articles as running text, with one paragraph per translation unit."""
    rows = read_reference_tsv("parallel/wikipedia-articles.tsv.gz")[1:]
    result = _run_align(write_documents(rows, scratch / "articles"), scratch, save_rejected=True)
    table = pq.read_table(result.folder / "default", columns=["ba_text", "ru_text"])
    kept_pairs = set(zip(table["ba_text"].to_pylist(), table["ru_text"].to_pylist(), strict=True))
    units = {
        (normalize_text(source), normalize_text(target)) for _, source, target in rows if source and target
    }
    recovered_count = len(kept_pairs & units)
    other_count = len(kept_pairs - units)
    yield f"{recovered_count} of {len(units)} units were recovered exactly, with {other_count} other pairs"
    yield str(result)


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    from sentence_transformers import SentenceTransformer

    baseline = SentenceTransformer(NAME, device="cpu")
    baseline.encode(["Warming up."])
    news_rows = [("news", *row[1:]) for row in read_reference_tsv("parallel/news.tsv.gz")[1:]]
    for name, codes, directories in (
        ("news", "ba-ru", write_documents(news_rows[-1000:], scratch / "news")),
        ("Text+Berg", "de-fr", _write_text_berg(scratch)),
    ):
        texts = [
            text for directory in directories for path in directory.iterdir() for text in _read_lines(path)
        ]
        baseline_seconds = measure_wall_time(partial(baseline.encode, texts))
        label = f"{name}, {len(texts):,} sentences"
        yield from _time_alignment(label, directories, codes, baseline_seconds, scratch / codes)
    if not large:
        return
    for sentence_count in (2_000, 20_000):
        directories = write_documents(news_rows[:sentence_count], scratch / str(sentence_count))
        options = "--out", scratch / f"release-{sentence_count}", "--work", scratch / f"work-{sentence_count}"
        elapsed, peak_gigabytes = measure_time_and_memory(
            "-m", "builder", "align", *directories, "--lines", *options
        )
        label = f"align, one document of {sentence_count:,} sentences a side"
        yield Timing(label, elapsed, note=f"{peak_gigabytes:.1f} GB")


def _time_alignment(
    label: str, directories: Directories, codes: str, baseline_seconds: float, scratch: Path
) -> Iterator[Timing]:
    """Time alignment alone, then the whole command, whose cleaning encodes the remaining sentences."""
    profiles = load_profile_pair(codes)
    files = pair_documents(*directories, codes.split("-"))
    with suppress_progress(True), open_work_directory(scratch / "links") as work, WorkerPool() as workers:
        labse = Labse(profiles, True, work, workers)
        pairer = DocumentPairer(*directories, labse.languages, by_line=True)
        documents, _ = pairer.read_translations(files, "name")
        labse.check_known_sentences()
        initial_encoded_count = labse.encoded_sentence_count
        elapsed = measure_wall_time(lambda: align_translations(documents, labse, work, workers))
    note = f"{labse.encoded_sentence_count - initial_encoded_count:,} encoded"
    yield Timing(f"align, links of {label}", elapsed, _BASELINE_NAME, baseline_seconds, note)
    elapsed = measure_wall_time(lambda: _run_align(directories, scratch, languages=codes, lines=True))
    yield Timing(f"align, cleaned release of {label}", elapsed, _BASELINE_NAME, baseline_seconds)


def _report_strict_f1(predicted: Sequence[Alignment], gold: Sequence[Alignment]) -> str:
    """Score as Vecalign does: null alignments count towards precision, but not towards recall."""
    correct_count = 0
    recalled_count = 0
    gold_count = 0
    for predicted_links, gold_links in zip(predicted, gold, strict=True):
        non_null_gold_links = _drop_null_alignments(gold_links)
        correct_count += len(predicted_links & gold_links)
        recalled_count += len(predicted_links & non_null_gold_links)
        gold_count += len(non_null_gold_links)
    precision = correct_count / sum(map(len, predicted))
    recall = recalled_count / gold_count
    f1 = 2 * precision * recall / (precision + recall)
    return f"strict F1 {f1:.3f} (precision {precision:.3f}, recall {recall:.3f})"


def _drop_null_alignments(alignment: Alignment) -> Alignment:
    return {(source, target) for source, target in alignment if source and target}


def _build_gold_alignment(document: SyntheticDocument) -> Alignment:
    links = add_null_alignments(document.gold_links, *document.pair.sentence_counts)
    return {(tuple(link.source), tuple(link.target)) for link in links}


def _predict_alignments(directories: Directories, scratch: Path, codes: str) -> list[Alignment]:
    links_path = scratch / "links.txt"
    _run_align(directories, scratch, languages=codes, lines=True, links=links_path)
    return list(parse_links_file(links_path).values())


def parse_links_file(path: Path) -> dict[str, Alignment]:
    """Return the alignments by document name. Each document's block starts with the line "# NAME"."""
    blocks = map(str.splitlines, path.read_text(encoding="utf-8").split("# ")[1:])
    return {name: _parse_alignment(lines) for name, *lines in blocks}


def _run_align(directories: Directories, scratch: Path, **options: Any):
    return builder.align(
        *directories, out=scratch / "aligned", work=scratch / "work", replace=True, quiet=True, **options
    )


def write_documents(rows: Sequence[Sequence[str]], parent: Path) -> Directories:
    """Write rows of (document name, source text, target text) as one file per document and side."""
    directories = parent / "source", parent / "target"
    for column, directory in enumerate(directories, 1):
        directory.mkdir(parents=True, exist_ok=True)
        for name in {row[0] for row in rows}:
            text = "".join(f"{row[column]}\n" for row in rows if row[0] == name)
            (directory / f"{name}.txt").write_text(text, encoding="utf-8")
    return directories


def _write_text_berg(scratch: Path) -> Directories:
    rows = []
    for index, path in enumerate(_TEXT_BERG_PATHS):
        german = path.with_suffix(".de").read_text(encoding="utf-8")
        french = path.with_suffix(".fr").read_text(encoding="utf-8")
        rows.append((str(index), german, french))
    return write_documents(rows, scratch / "text-berg")


def _read_lines(path: Path) -> list[str]:
    """Return the non-empty lines."""
    return [line for line in path.read_text(encoding="utf-8").split("\n") if line]


def _parse_alignment(lines: Iterable[str]) -> Alignment:
    """Parse lines such as "[0, 1]:[0]"."""
    alignment = set()
    for line in lines:
        source, target = line.split(":")
        alignment.add((tuple(json.loads(source)), tuple(json.loads(target))))
    return alignment


def main() -> None:
    evaluations = {
        "articles": evaluate_articles,
        "synthetic": evaluate_synthetic,
        "text_berg": evaluate_text_berg,
    }
    run_evaluations("benchmarks.align", evaluations, evaluations)


if __name__ == "__main__":
    main()
