"""The encoders, COMET-Kiwi, the neighbour search and a build on a GPU. Without a GPU there are no rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow.parquet as pq
from tokenizers import Tokenizer

from benchmarks.laser import LANGUAGES_BY_ENCODER, read_ntrex_sentences, write_full_size_laser
from benchmarks.padded_models import (
    PADDED_BATCH_SIZE,
    PaddedKiwi,
    PaddedLaser2,
    PaddedLaser3,
    run_padded_batches,
)
from benchmarks.timing import Timing, measure_wall_time
from builder.models.encoder import Vectors, normalize_rows
from builder.models.hub import ModelRepository
from builder.models.kiwi.kiwi_checkpoint import KiwiFiles
from builder.models.kiwi.network import TorchKiwi
from builder.models.labse.labse_checkpoint import NAME, REVISION, download_labse
from builder.models.labse.on_gpu import TorchLabse
from builder.models.labse.words import EncodeTokens, tokenize_with_word_spans
from builder.models.laser.encoder import LaserEncoder
from builder.models.laser.laser_checkpoint import find_laser_files
from builder.models.runtime.batches import Runtime
from builder.models.runtime.device import is_gpu_available
from builder.scoring.neighbours import UnitVectors, search_exact_on_cpu, search_exact_with_torch
from builder.scoring.scorer import KNN_K
from builder.support.batching import batched
from builder.support.workers import WorkerPool, count_usable_cores
from testbed.kiwi import FULL_KIWI, write_kiwi_dir
from testbed.laser import RUSSIAN_ENCODER
from testbed.vectors import make_clustered_pairs
from testbed.wikibench import build_release, generate_wikis

Text = TypeVar("Text")

PADDED_BASELINE = f"the same model in float32, padded batches of {PADDED_BATCH_SIZE}"
# The texts on which float16 is compared with float32. Running them also warms up each model.
SAMPLE_SIZE = 1000
# The largest request that the encoding cache sends to LaBSE.
MAX_REQUEST_SIZE = 4096
WORKER_REQUEST_SIZE = 256
REPEAT_COUNT = 3


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    if not is_gpu_available():
        return
    text_count = 100_000 if large else 10_000
    yield from time_labse("cuda", text_count)
    write_full_size_laser(scratch)
    for name in LANGUAGES_BY_ENCODER:
        yield time_laser(scratch, name, "cuda", text_count)
    yield time_kiwi(scratch / "kiwi", "cuda", text_count // 4)
    yield time_neighbour_search("cuda", 2 * text_count)
    yield time_build(scratch / "build", 6000 if large else 600)


def time_labse(device: str, text_count: int) -> Iterator[Timing]:
    from sentence_transformers import SentenceTransformer

    reference = SentenceTransformer(NAME, revision=REVISION, device=device)
    baselines = [partial(reference.encode, batch_size=batch_size) for batch_size in (128, 512)]
    half = TorchLabse(download_labse(), REVISION, "float16", device)
    full = TorchLabse(download_labse(), REVISION, "float32", device)
    texts = _repeat_texts(read_ntrex_sentences("ba") + read_ntrex_sentences("ru"), text_count)
    baseline_name = "sentence-transformers, best batch size"
    yield _time_model("LaBSE", texts, half.encode, full.encode, baseline_name, baselines)

    min_cosine = _compute_min_word_cosine(texts[:SAMPLE_SIZE], half, full)
    note = f"lowest word cosine to float32 {min_cosine:.4f}"
    yield _time_word_vectors(texts, half, 1, MAX_REQUEST_SIZE, note)
    note = f"requests of {WORKER_REQUEST_SIZE} texts"
    yield _time_word_vectors(texts, half, count_usable_cores(), WORKER_REQUEST_SIZE, note)


def time_laser(directory: Path, name: str, device: str, text_count: int) -> Timing:
    files = find_laser_files(name, directory)
    half = LaserEncoder(name, files, 1, "float16")
    full = LaserEncoder(name, files, 1, "float32")
    model = PaddedLaser2() if name == RUSSIAN_ENCODER else PaddedLaser3()
    baseline = partial(run_padded_batches, model.to(device).eval(), half.tokenize, device)
    texts = _repeat_texts(read_ntrex_sentences(LANGUAGES_BY_ENCODER[name]), text_count)
    label = f"{name}, random weights"
    return _time_model(label, texts, half.encode, full.encode, PADDED_BASELINE, [baseline])


def time_kiwi(directory: Path, device: str, pair_count: int) -> Timing:
    repository = ModelRepository("FacebookAI/xlm-roberta-base", error_hint="Only its tokenizer is needed.")
    tokenizer = Tokenizer.from_file(str(repository.download_file("tokenizer.json")))
    write_kiwi_dir(directory, FULL_KIWI, tokenizer)
    files = KiwiFiles(directory, directory / "config.json", directory / "tokenizer.json")
    half = TorchKiwi("", "", files, Runtime(device, "float16"))
    full = TorchKiwi("", "", files, Runtime(device, "float32"))
    baseline = partial(run_padded_batches, PaddedKiwi(directory).to(device).eval(), half.tokenize, device)
    pairs = list(zip(read_ntrex_sentences("en"), read_ntrex_sentences("az"), strict=True))
    return _time_model(
        "COMET-Kiwi, random weights",
        _repeat_texts(pairs, pair_count),
        partial(_score_pairs, half),
        partial(_score_pairs, full),
        PADDED_BASELINE,
        [baseline],
    )


def time_neighbour_search(device: str, pair_count: int) -> Timing:
    source, target = map(UnitVectors, make_clustered_pairs(pair_count, 768, 200))
    results = {}

    def search_on_gpu() -> None:
        results["gpu"] = search_exact_with_torch(source, target, KNN_K, device)

    def search_on_cpu() -> None:
        results["cpu"] = search_exact_on_cpu(source, target, KNN_K, count_usable_cores())

    gpu_seconds = measure_wall_time(search_on_gpu, REPEAT_COUNT)
    cpu_seconds = measure_wall_time(search_on_cpu)
    max_difference = np.abs(np.subtract(results["gpu"], results["cpu"])).max()
    return Timing(
        f"Nearest neighbours in both directions, on a GPU, {pair_count:,} pairs of synthetic vectors",
        gpu_seconds,
        f"exact search on {count_usable_cores()} cores",
        cpu_seconds,
        f"largest difference in cosine {max_difference:.0e}",
    )


def time_build(directory: Path, article_count: int) -> Timing:
    wikis = generate_wikis("full", directory / "wikis", "--articles", article_count)
    elapsed = measure_wall_time(partial(build_release, wikis, directory))
    pair_count = pq.read_metadata(directory / "release/cleaned/data.parquet").num_rows
    job = f"`build --no-laser`, on a GPU, {article_count:,} articles, {count_usable_cores()} workers"
    return Timing(job, elapsed, note=f"{pair_count:,} cleaned pairs")


def _time_model(
    label: str,
    texts: Sequence[Text],
    run_float16: Callable[[Sequence[Text]], Vectors],
    run_float32: Callable[[Sequence[Text]], Vectors],
    baseline_name: str,
    baselines: Sequence[Callable[[Any], object]],
) -> Timing:
    sample = texts[:SAMPLE_SIZE]
    max_difference = np.abs(run_float16(sample) - run_float32(sample)).max()
    for baseline in baselines:
        baseline(sample)
    elapsed = measure_wall_time(partial(run_float16, texts), REPEAT_COUNT)
    baseline_seconds = min(measure_wall_time(partial(baseline, texts)) for baseline in baselines)
    note = f"{len(texts) / elapsed:,.0f} a second; largest difference from float32 {max_difference:.0e}"
    return Timing(f"{label}, on a GPU, {len(texts):,} texts", elapsed, baseline_name, baseline_seconds, note)


def _time_word_vectors(
    texts: Sequence[str], labse: TorchLabse, worker_count: int, request_size: int, note: str
) -> Timing:
    """Time tokenization in the workers, the RPC, the forward pass and word pooling, as `build` runs them."""
    with WorkerPool(worker_count) as workers:
        encode_request = partial(_encode_request, workers.create_rpc_proxy(labse.encode_tokens))
        requests = list(batched(texts, request_size))
        # The first run also starts the workers, so the minimum excludes their start-up.
        elapsed = measure_wall_time(lambda: list(workers.map(encode_request, requests)), REPEAT_COUNT)
    callers = "one process" if worker_count == 1 else f"{worker_count} workers"
    job = f"LaBSE with word vectors, on a GPU, {len(texts):,} texts, {callers}"
    return Timing(job, elapsed, note=f"{len(texts) / elapsed:,.0f} a second; {note}")


def _encode_request(encode_tokens: EncodeTokens, texts: Sequence[str]) -> None:
    encode_tokens(tokenize_with_word_spans(texts))


def _compute_min_word_cosine(texts: Sequence[str], half: TorchLabse, full: TorchLabse) -> float:
    sentences = tokenize_with_word_spans(texts)
    actual = normalize_rows(half.encode_tokens(sentences).word_vectors.astype(np.float32))
    expected = normalize_rows(full.encode_tokens(sentences).word_vectors.astype(np.float32))
    cosines = (actual * expected).sum(axis=1)
    # Words beyond the token limit have zero vectors.
    return float(cosines[expected.any(axis=1)].min())


def _score_pairs(kiwi: TorchKiwi, pairs: Sequence[tuple[str, str]]) -> Vectors:
    sources, translations = zip(*pairs, strict=True)
    return kiwi.score(sources, translations)


def _repeat_texts(texts: Sequence[Text], count: int) -> list[Text]:
    return list(islice(cycle(texts), count))
