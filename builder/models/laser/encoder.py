"""A LASER sentence encoder, assembled from its checkpoint and vocabulary files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from builder.models.encoder import Vectors
from builder.models.laser.laser_checkpoint import LaserFiles
from builder.models.laser.networks import Laser2, Laser3
from builder.models.laser.tokenizer import (
    BOS_ID,
    EOS_ID,
    UNKNOWN_ID,
    LaserTokenizer,
    read_fairseq_dictionary,
    read_sentencepiece_model,
)
from builder.models.runtime.batches import Batch, Precision, Runtime
from builder.models.runtime.checkpoint import read_checkpoint
from builder.models.runtime.model_files import hash_model_files, report_file_errors
from builder.support.errors import BuilderError

LaserNetwork = Laser2 | Laser3

# int8 is used only if every probe vector has at least this cosine to its float32 counterpart.
MIN_INT8_COSINE = 0.997
_PROBE_LENGTHS = range(4, 36, 4)
_INVALID_FILE_HINT = "Replace it with a valid copy, or build with --no-laser."


class LaserEncoder:
    def __init__(self, name: str, files: LaserFiles, threads: int, precision: Precision | None) -> None:
        with report_file_errors(files.spm, _INVALID_FILE_HINT):
            sentencepiece = read_sentencepiece_model(files.spm)
        with report_file_errors(files.checkpoint, _INVALID_FILE_HINT):
            checkpoint = read_checkpoint(files.checkpoint)
            self._runtime, self._network = _load_network(
                checkpoint, Runtime.select_fastest(threads), precision
            )
            embedded_dictionary = None if files.cvocab else checkpoint["dictionary"]
        dictionary = embedded_dictionary or _read_dictionary(files, self._network.vocabulary_size)
        self.tokenize = LaserTokenizer(sentencepiece, dictionary, self._network.prepend_bos)
        self.dimension: int = self._network.dimension
        self.signature: Mapping[str, str] = {
            "name": name,
            "revision": hash_model_files(*files.paths),
            "precision": self._runtime.precision,
        }

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self._runtime.run(partial(_encode_batch, self._network), self.tokenize, texts, self.dimension)


def _encode_batch(network: LaserNetwork, batch: Batch) -> Tensor:
    """Return float32 unit vectors of shape (sentence, dimension)."""
    return functional.normalize(network(batch).float())


def _read_dictionary(files: LaserFiles, vocabulary_size: int) -> dict[str, int]:
    """Return the token id of each subword in `files.cvocab`, which must match the checkpoint's size."""
    assert files.cvocab
    with report_file_errors(files.cvocab, _INVALID_FILE_HINT):
        subwords = read_fairseq_dictionary(files.cvocab)
    if len(subwords) != vocabulary_size:
        name = files.checkpoint.stem
        raise BuilderError(
            f"{files.cvocab} defines {len(subwords):,} token ids, but {files.checkpoint.name} has "
            f"{vocabulary_size:,}. Get complete copies of {name}.spm and {name}.cvocab (or of laser2's, "
            "if Meta has none for the language), or build with --no-laser."
        )
    return {subword: token_id for token_id, subword in enumerate(subwords)}


def _load_network(
    checkpoint: Mapping[str, Any], default_runtime: Runtime, precision: Precision | None
) -> tuple[Runtime, LaserNetwork]:
    """Load the network in `precision`. If that is None, a CPU uses int8 where it is accurate enough.

    The quantisation error depends on the weights, so it is measured for each checkpoint.
    """
    network_class = Laser2 if "params" in checkpoint else Laser3
    runtime = replace(default_runtime, precision=precision or default_runtime.precision)
    network = network_class(checkpoint, runtime)
    # Always run, so that inconsistent weights fail at load time.
    reference_vectors = _encode_probes(runtime, network)
    if precision is None and runtime.device == "cpu":
        int8_runtime = replace(runtime, precision="int8")
        int8_network = network_class(checkpoint, int8_runtime)
        cosines = (_encode_probes(int8_runtime, int8_network) * reference_vectors).sum(axis=1)
        if cosines.min() >= MIN_INT8_COSINE:
            return int8_runtime, int8_network
    return runtime, network


def _encode_probes(runtime: Runtime, network: LaserNetwork) -> Vectors:
    """Encode one fixed pseudo-random token sequence for each of _PROBE_LENGTHS."""

    def sample_sequences(lengths: Sequence[int]) -> list[list[int]]:
        prefix = [BOS_ID] if network.prepend_bos else []
        sequences = []
        for length in lengths:
            # A dictionary is sorted by frequency, so log-uniform ranks approximate Zipf's law.
            ranks = (network.vocabulary_size - UNKNOWN_ID) ** np.random.default_rng(length).random(length)
            token_ids = (ranks.astype(int) + UNKNOWN_ID).tolist()
            sequences.append([*prefix, *token_ids, EOS_ID])
        return sequences

    return runtime.run(partial(_encode_batch, network), sample_sequences, _PROBE_LENGTHS, network.dimension)
