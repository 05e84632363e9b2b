"""LaBSE on a CPU, from text to vectors, against sentence-transformers."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from subprocess import check_output

from benchmarks.timing import Timing, measure_wall_time
from builder.models.labse.labse_checkpoint import NAME
from builder.models.labse.on_cpu import OnnxLabse
from builder.support.workers import count_usable_cores
from testbed import SHARED

# Created by scripts/make-labse-peers.
BACKENDS_PYTHON = Path(__file__).parents[1] / ".oracles/optimum/bin/python"


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    from sentence_transformers import SentenceTransformer

    texts = _read_news_sentences(row_step=80 if large else 400)
    job = f"LaBSE, {len(texts):,} sentences"
    encoder = OnnxLabse("int8", count_usable_cores())
    baseline = SentenceTransformer(NAME, device="cpu")
    # Warm up both models.
    encoder.encode(texts[:8])
    baseline.encode(texts[:8])
    elapsed = measure_wall_time(lambda: encoder.encode(texts), repeat_count=2)
    baseline_seconds = measure_wall_time(lambda: baseline.encode(texts))
    note = f"{len(texts) / elapsed:.0f} a second"
    yield Timing(job, elapsed, "sentence-transformers' defaults", baseline_seconds, note)

    if large and BACKENDS_PYTHON.exists():
        seconds_by_setting = _time_backends(texts, scratch)
        fastest = min(seconds_by_setting, key=lambda setting: seconds_by_setting[setting])
        results = [f"{setting} {duration:.1f} s" for setting, duration in seconds_by_setting.items()]
        note = "tried: " + ", ".join(results)
        yield Timing(job, elapsed, f"its fastest setting, {fastest}", seconds_by_setting[fastest], note)


def _read_news_sentences(row_step: int) -> list[str]:
    """Return both sides of every `row_step`-th of the last 40,000 news pairs."""
    content = gzip.decompress((SHARED / "data/parallel/news.tsv.gz").read_bytes())
    rows = content.decode().split("\n")[-40_000::row_step]
    return [text for row in rows for text in row.split("\t")[1:]]


def _time_backends(texts: list[str], scratch: Path) -> dict[str, float]:
    """Return the seconds that each ONNX and OpenVINO setting of sentence-transformers takes on `texts`."""
    (scratch / "texts.json").write_text(json.dumps(texts))
    script = Path(__file__).with_name("labse_peers.py")
    output = check_output([BACKENDS_PYTHON, "-P", script, NAME, scratch])
    seconds_by_setting: dict[str, float] = json.loads(output.splitlines()[-1])
    return seconds_by_setting
