"""Times LASER on a CPU against Meta's laser_encoders, with full-size random weights."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks.timing import Timing, measure_wall_time
from builder.models.laser.loading import load_laser
from builder.models.runtime.device import is_gpu_available
from builder.support.progress import log_message
from builder.support.workers import count_usable_cores
from testbed import SHARED
from testbed.laser import (
    BASHKIR_ENCODER,
    FULL_LASER2,
    FULL_LASER3,
    RUSSIAN_ENCODER,
    make_laser2_checkpoint,
    make_laser3_checkpoint,
    write_vocabulary,
)
from testbed.oracles import find_oracle_python, run_oracle

LANGUAGES_BY_ENCODER = {BASHKIR_ENCODER: "ba", RUSSIAN_ENCODER: "ru"}
# By default, laser_encoders encodes one sentence at a time.
BASELINE_BATCH_OPTIONS = [{"max_sentences": 32}, {"max_tokens": 3000}]


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    if is_gpu_available() or not find_oracle_python("laser"):
        log_message("Skipping LASER on a CPU: it needs scripts/make-oracles, and no visible GPU.")
        return
    write_full_size_laser(scratch)
    sentence_count = 500 if large else 100
    batch_options = BASELINE_BATCH_OPTIONS if large else BASELINE_BATCH_OPTIONS[:1]
    for name, language in LANGUAGES_BY_ENCODER.items():
        yield _time_encoder(scratch, name, read_ntrex_sentences(language)[:sentence_count], batch_options)


def _time_encoder(
    directory: Path, name: str, texts: list[str], batch_options: list[dict[str, int]]
) -> Timing:
    encoder = load_laser(name, directory, count_usable_cores())
    outputs = []
    builder_seconds = measure_wall_time(lambda: outputs.append(encoder.encode(texts)))
    job = {
        "checkpoint": directory / f"{name}.pt",
        "spm": directory / f"{name}.spm",
        "cvocab": directory / f"{name}.cvocab",
        "texts": texts,
    }
    results = run_oracle("laser", [job | options for options in batch_options])
    min_cosine = (outputs[0] * np.array(results[0]["vectors"])).sum(axis=1).min()
    return Timing(
        f"{name} on a CPU, random weights, {len(texts)} sentences",
        builder_seconds,
        "laser_encoders, batched",
        min(result["seconds"] for result in results),
        f"{encoder.signature['precision']}; lowest cosine to its vectors {min_cosine:.4f}",
    )


def write_full_size_laser(directory: Path) -> None:
    """The vocabularies are smaller than Meta's, which affects only the number of subwords in a sentence."""
    for name, language in LANGUAGES_BY_ENCODER.items():
        subwords = write_vocabulary(directory, name, read_ntrex_sentences(language), 8000)
        if name == RUSSIAN_ENCODER:
            checkpoint = make_laser2_checkpoint(subwords, **FULL_LASER2)
        else:
            checkpoint = make_laser3_checkpoint(subwords, **FULL_LASER3)
        torch.save(checkpoint, directory / f"{name}.pt")


def read_ntrex_sentences(language: str) -> list[str]:
    """Return the NTREX sentences in `language`."""
    with gzip.open(SHARED / "data/parallel/ntrex.tsv.gz", "rt", encoding="utf-8", newline="\n") as file:
        rows = [line.removesuffix("\n").split("\t") for line in file]
    column = rows[0].index(language)
    return [row[column] for row in rows[1:]]
