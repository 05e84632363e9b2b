"""LaBSE on a CPU, through ONNX Runtime."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from builder.models.encoder import (
    EncodedSentences,
    Signature,
    TokenizedSentences,
    Vectors,
    compute_offsets,
    concatenate_ranges,
    concatenate_token_ids,
    normalize_rows,
)
from builder.models.labse.labse_checkpoint import (
    DIMENSION,
    GRAPH_VERSION,
    NAME,
    REVISION,
    WORD_DIMENSION,
    create_labse_tokenizer,
    download_labse,
    map_weights,
    read_token_embeddings,
)
from builder.support.batching import batched
from builder.support.filesystem import write_atomically
from builder.support.work_directory import open_shared_stage

# Small enough that a batch's activations stay in a core's own cache.
_BATCH_TOKENS = 256


class OnnxLabse:
    """Each thread runs whole batches on one core, which is faster than splitting a batch across cores.

    Concurrent callers share one thread pool.
    """

    dimension = DIMENSION

    def __init__(self, precision: Literal["int8", "float32"], threads: int) -> None:
        self.signature: Signature = {"name": NAME, "revision": REVISION, "precision": precision}
        self._pool = ThreadPoolExecutor(threads)
        self._load_lock = threading.Lock()

    def encode(self, texts: Sequence[str]) -> Vectors:
        token_ids, token_counts = concatenate_token_ids(create_labse_tokenizer(download_labse())(texts))
        word_spans = np.empty((0, 2), np.int64)
        word_counts = np.zeros_like(token_counts)
        return self._run_graph(TokenizedSentences(token_ids, token_counts, word_spans, word_counts))[0]

    def encode_tokens(self, sentences: TokenizedSentences) -> EncodedSentences:
        sentence_vectors, word_vectors = self._run_graph(sentences)
        return EncodedSentences(sentence_vectors.astype(np.float16), word_vectors)

    def _run_graph(self, sentences: TokenizedSentences) -> tuple[Vectors, NDArray[np.int8]]:
        """Return the float32 sentence vectors and the int8 word vectors."""
        with self._load_lock:
            session = self._session
            weights = self._weights
        first_tokens = compute_offsets(sentences.token_counts)
        first_words = compute_offsets(sentences.word_counts)
        sentence_vectors = np.empty((len(first_tokens), DIMENSION), np.float32)
        word_vectors = np.empty((len(sentences.word_spans), WORD_DIMENSION), np.int8)

        def run_batch(rows: list[int]) -> None:
            length = sentences.token_counts[rows[0]]
            token_ids = sentences.token_ids[first_tokens[rows, None] + np.arange(length)]
            embeddings = read_token_embeddings(token_ids.ravel()).reshape(len(rows), length, DIMENSION)
            embeddings += weights["embeddings.token_type_embeddings.weight"][0]
            embeddings += weights["embeddings.position_embeddings.weight"][:length]
            sentence_vectors[rows], states = session.run(["sentences", "tokens"], {"embeddings": embeddings})
            word_counts = sentences.word_counts[rows]
            if word_counts.any():
                word_rows = concatenate_ranges(first_words[rows], word_counts)
                states = states.reshape(len(rows), length, WORD_DIMENSION)
                word_vectors[word_rows] = _pool_words(states, sentences.word_spans[word_rows], word_counts)

        list(self._pool.map(run_batch, _batch_by_length(sentences.token_counts.tolist())))
        return normalize_rows(sentence_vectors), word_vectors

    @cached_property
    def _weights(self) -> dict[str, Vectors]:
        return map_weights(download_labse() / "model.safetensors")

    @cached_property
    def _session(self) -> Any:
        from builder.models.runtime.onnx_session import open_session

        # These fused kernels are slower than the unfused operators, the first by a factor of five.
        slow_fusions = ["SkipLayerNormFusion", "BiasGeluFusion"]
        return open_session(self._ensure_graph_file(), disabled_optimizers=slow_fusions)

    def _ensure_graph_file(self) -> Path:
        """Return the path of the ONNX graph, building it if it is missing or corrupt."""
        precision = self.signature["precision"]
        stage = open_shared_stage(f"labse-{precision}", GRAPH_VERSION, REVISION)
        path = stage.directory / "model.onnx"
        # Workers start at the same time, and only one should build the graph.
        with FileLock(stage.directory / "lock"):
            if not stage.has_valid_checksum(path.name):
                from builder.models.labse.graph import build_labse_graph

                graph = build_labse_graph(download_labse(), int8=precision == "int8")
                with write_atomically(path) as temporary_path:
                    temporary_path.write_bytes(graph)
                stage.record_checksum(path.name)
        return path


def _batch_by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Yield indices of equally long sentences, longest first so that the threads finish together."""
    order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    for length, rows in groupby(order, key=lengths.__getitem__):
        yield from batched(rows, max(_BATCH_TOKENS // length, 1))


def _pool_words(
    states: Vectors, word_spans: NDArray[np.int64], word_counts: NDArray[np.int64]
) -> NDArray[np.int8]:
    """Sum the token states of each word and quantize the sums.

    `states` has shape (sentence, token, WORD_DIMENSION). Its [CLS] rows are overwritten.
    """
    states[:, 0] = 0
    prefix_sums = states.cumsum(axis=1)
    sentence_indices = np.arange(len(states)).repeat(word_counts)
    starts, stops = word_spans.T
    sums = prefix_sums[sentence_indices, stops - 1] - prefix_sums[sentence_indices, starts - 1]
    max_magnitudes = np.abs(sums).max(axis=1, keepdims=True)
    return np.asarray(np.rint(sums * (127 / np.maximum(max_magnitudes, 1e-6))), dtype=np.int8)
