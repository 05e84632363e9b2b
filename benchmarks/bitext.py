"""`filter` against a sentence-transformers loop, and at scale with stub encoders."""

import gzip
import random
import sys
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq

from benchmarks.timing import Timing, measure_time_and_memory, measure_wall_time
from builder.models.encoder import Vectors, normalize_rows
from builder.models.labse.labse_checkpoint import DIMENSION, download_labse
from builder.models.labse.loading import load_labse
from builder.pipelines.filter import filter_bitext
from builder.release.schema import REJECTED_FILE
from builder.text.tokenization import Pair
from testbed import SHARED
from testbed.wikibench import read_reference_tsv, run_python

_BASELINE_SCRIPT = """
import sys
from sentence_transformers import SentenceTransformer

model = SentenceTransformer(sys.argv[1])
pairs = [line.rstrip("\\n").split("\\t") for line in open(sys.argv[2], encoding="utf-8")]
english = model.encode([text for text, _ in pairs], normalize_embeddings=True)
azerbaijani = model.encode([text for _, text in pairs], normalize_embeddings=True)
print(*((english * azerbaijani).sum(axis=1) >= 0.9).astype(int))
"""
_JUDGE_SCRIPT = """
import sys, builder

pairs = [line.rstrip("\\n").split("\\t") for line in open(sys.argv[1], encoding="utf-8")]
builder.judge(pairs, work=sys.argv[2])
"""
_MIXED_PAIR_COUNT = 5000
_STUB_VECTOR_COUNT = 512
_DIGITS_TO_LETTERS = str.maketrans("0123456789", "abefghknor")


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    yield _time_against_baseline(scratch, _MIXED_PAIR_COUNT if large else 150)
    classified_counts = (50, 2000) if large else (50,)
    for pair_count in classified_counts:
        yield from _time_classifier(scratch, pair_count)
    stub_counts = (1_000_000, 10_000_000) if large else (100_000,)
    for pair_count in stub_counts:
        yield _time_with_stub_encoders(scratch, pair_count)


def _time_classifier(scratch: Path, pair_count: int) -> Iterator[Timing]:
    path = scratch / f"news-{pair_count}.ba-ru.tsv"
    rows = read_reference_tsv("parallel/news.tsv.gz")[10_000 : 10_000 + pair_count]
    path.write_text("".join(f"{source}\t{target}\n" for _, source, target in rows), encoding="utf-8")
    options = ("--out", scratch / "classified", "--work", scratch / f"work-{pair_count}", "--replace")
    command = ("-m", "builder", "filter", "ba-ru", path, *options)
    cold_seconds = measure_wall_time(lambda: run_python(*command))
    warm_seconds = measure_wall_time(lambda: run_python(*command))
    yield Timing(
        f"filter ba-ru, {pair_count:,} pairs", cold_seconds, note=f"{warm_seconds:.1f} s when cached"
    )
    elapsed = measure_wall_time(
        lambda: run_python("-c", _JUDGE_SCRIPT, path, scratch / f"judge-{pair_count}")
    )
    yield Timing(f"builder.judge, {pair_count:,} pairs", elapsed)


def _read_translations() -> list[Pair]:
    """Return the English–Azerbaijani pairs of NTREX and FLORES dev, with whitespace collapsed."""
    pairs = []
    for name in ("ntrex", "flores-dev"):
        with gzip.open(SHARED / f"data/parallel/{name}.tsv.gz", "rt", encoding="utf-8") as file:
            rows = [line.split("\t") for line in file][1:]
        pairs += [(" ".join(row[5].split()), " ".join(row[6].split())) for row in rows]
    return pairs


def _sample_mixed_pairs(pair_count: int) -> list[Pair]:
    """Return pairs of which three in five are human translations, and the rest mismatched.

    A mismatched sentence loses its first word, so that no sentence repeats.
    """
    translations = _read_translations()
    rng = random.Random(0)
    mismatch_count = _MIXED_PAIR_COUNT - len(translations)
    sources = rng.sample([source for source, _ in translations], mismatch_count)
    targets = rng.sample([target for _, target in translations], mismatch_count)
    mismatched = [
        (source.split(" ", 1)[-1], target.split(" ", 1)[-1])
        for source, target in zip(sources, targets, strict=True)
    ]
    return rng.sample(translations + mismatched, pair_count)


def _time_against_baseline(scratch: Path, pair_count: int) -> Timing:
    pairs = _sample_mixed_pairs(pair_count)
    path = scratch / "pairs.tsv"
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
    # Convert the models first, so that the timing excludes that one-off cost.
    for is_precise in (False, True):
        load_labse(1, is_precise).encode(["Water"])
    release = scratch / "filtered"
    options = ("--no-comet", "--out", release, "--work", scratch / "work", "--save-rejected")
    elapsed = measure_wall_time(lambda: run_python("-m", "builder", "filter", "en-az", path, *options))
    verdicts: list[str] = []

    def run_baseline() -> None:
        verdicts.extend(run_python("-c", _BASELINE_SCRIPT, download_labse(), path).split())

    baseline_seconds = measure_wall_time(run_baseline)
    baseline_kept = {pair for pair, verdict in zip(pairs, verdicts, strict=True) if verdict == "1"}
    note = _describe_disagreements(release, baseline_kept)
    job = f"filter en-az --no-comet, {pair_count:,} pairs"
    return Timing(job, elapsed, "sentence-transformers loop", baseline_seconds, note)


def _describe_disagreements(release: Path, baseline_kept: set[Pair]) -> str:
    kept = {(row["en_text"], row["az_text"]) for row in pq.read_table(release / "default").to_pylist()}
    baseline_only = baseline_kept - kept
    rejected_rows = pq.read_table(release / REJECTED_FILE).to_pylist()
    rule_counts = Counter(
        row["rule"] for row in rejected_rows if (row["en_text"], row["az_text"]) in baseline_only
    )
    return (
        f"kept {len(kept):,}, of which the baseline drops {len(kept - baseline_kept)}; "
        f"kept only by the baseline, by rule: {dict(rule_counts)}"
    )


def _time_with_stub_encoders(scratch: Path, pair_count: int) -> Timing:
    directory = scratch / f"stub-{pair_count}"
    _write_synthetic_corpus(directory, pair_count)
    elapsed, peak_gigabytes = measure_time_and_memory("-m", "benchmarks.bitext", directory)
    job = f"filter with stub encoders, {pair_count:,} pairs"
    return Timing(job, elapsed, note=f"peak memory {peak_gigabytes:.2f} GB")


def _write_synthetic_corpus(directory: Path, pair_count: int) -> None:
    """Write Moses files of real sentences, each copy prefixed with a synthetic name.

    Each Azerbaijani sentence occurs twice, and every twentieth line repeats an earlier pair's index.
    """
    translations = _read_translations()
    directory.mkdir(parents=True)
    for side, (code, copies_per_name) in enumerate((("en", 1), ("az", 2))):
        with (directory / f"synthetic.{code}").open("w", encoding="utf-8") as file:
            for line_index in range(pair_count):
                pair_index = line_index // 20 if line_index % 20 == 0 else line_index
                copy_index, translation_index = divmod(pair_index, len(translations))
                # With digits, the `numbers` rule would drop most pairs before the scoring that is timed.
                name = str(copy_index // copies_per_name).translate(_DIGITS_TO_LETTERS)
                file.write(f"Z{name} {translations[translation_index][side]}\n")


class StubEncoder:
    """Returns vectors of LaBSE's dimension, indexed by a text's CRC-32. A few percent of pairs pass 0.9."""

    dimension = DIMENSION

    def __init__(self, threads: int, precise: bool) -> None:
        self.signature = {"name": "stub", "revision": "1", "precision": "float32" if precise else "int8"}
        rng = np.random.default_rng(0)
        noise = rng.normal(size=(_STUB_VECTOR_COUNT, DIMENSION))
        noise_scales = rng.uniform(0, 2, (_STUB_VECTOR_COUNT, 1))
        self._vectors = normalize_rows((1 + noise * noise_scales).astype(np.float32))

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self._vectors[[zlib.crc32(text.encode()) % _STUB_VECTOR_COUNT for text in texts]]


def main(directory: Path) -> None:
    """Filter the synthetic corpus in `directory`. It is a subprocess, so that its memory can be measured."""
    with patch("builder.filtering.cascade.load_labse", StubEncoder):
        corpus = directory / "synthetic.en"
        filter_bitext("en-az", corpus, comet=False, out=directory / "out", work=directory / "work")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
