"""COMET-Kiwi inference without unbabel-comet: XLM-R, a scalar mix of its layers at <s>, and an MLP head."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from builder.models.kiwi.kiwi_checkpoint import (
    CHECKPOINT,
    INVALID_FILE_HINT,
    KiwiFiles,
    check_hyperparameters,
)
from builder.models.runtime.batches import Batch, Runtime
from builder.models.runtime.checkpoint import read_checkpoint
from builder.models.runtime.model_files import report_file_errors
from builder.models.runtime.transformer import Bert, CheckpointWeights

_BOS_ID = 0
_PAD_ID = 1
_EOS_ID = 2


class TorchKiwi:
    def __init__(self, name: str, revision: str, files: KiwiFiles, runtime: Runtime) -> None:
        self.signature: Mapping[str, str] = {
            "name": name,
            "revision": revision,
            "precision": runtime.precision,
        }
        self._runtime = runtime
        with report_file_errors(files.config, INVALID_FILE_HINT):
            config = json.loads(files.config.read_bytes())
            self._max_tokens: int = config["max_position_embeddings"] - 2
        with report_file_errors(files.tokenizer, INVALID_FILE_HINT):
            self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(self._max_tokens - 4)
        checkpoint_path = files.directory / CHECKPOINT
        with report_file_errors(checkpoint_path, INVALID_FILE_HINT):
            self._load_weights(read_checkpoint(checkpoint_path), config)
            # So that inconsistent weights fail at load time.
            self.score([""], [""])

    def _load_weights(self, checkpoint: Mapping[str, Any], config: Mapping[str, Any]) -> None:
        # COMET reads its hyperparameters from the checkpoint, except these two, which hparams.yaml overrides.
        hyperparameters = dict(checkpoint["hyper_parameters"])
        for key in ("class_identifier", "layer_transformation"):
            hyperparameters.pop(key, None)
        check_hyperparameters(hyperparameters)
        self._encoder = Bert(
            CheckpointWeights(checkpoint["state_dict"], self._runtime, "encoder.model."), config
        )
        # Scores near a threshold need more precision than float16 has.
        head_weights = CheckpointWeights(
            checkpoint["state_dict"], replace(self._runtime, precision="float32")
        )
        # The mix includes the embedding layer.
        layer_count = config["num_hidden_layers"] + 1
        self._layer_weights = _compute_scalar_mix(
            head_weights.select_prefix("layerwise_attention"), layer_count
        )
        # Every third module of the head is linear: a tanh and a dropout follow each hidden layer.
        linear_count = len(hyperparameters["hidden_sizes"]) + 1
        self._head = [head_weights.build_linear(f"estimator.ff.{3 * index}") for index in range(linear_count)]

    def score(self, sources: Sequence[str], translations: Sequence[str]) -> NDArray[np.float32]:
        pairs = list(zip(translations, sources, strict=True))
        return self._runtime.run(self._score_batch, self.tokenize, pairs, 1)[:, 0]

    def tokenize(self, pairs: Sequence[tuple[str, str]]) -> list[list[int]]:
        """Encode each (translation, source) as `<s> translation </s></s> source </s>`, then truncate it."""
        texts = [text for pair in pairs for text in pair]
        segments = []
        for encoding in self._tokenizer.encode_batch_fast(texts, add_special_tokens=False):
            token_ids = encoding.ids
            # COMET strips the padding from each segment, and with it any literal "<pad>" in the text.
            if _PAD_ID in token_ids:
                token_ids = [token_id for token_id in token_ids if token_id != _PAD_ID]
            segments.append(token_ids)
        return [
            [_BOS_ID, *translation, _EOS_ID, _EOS_ID, *source, _EOS_ID][: self._max_tokens]
            for translation, source in zip(segments[::2], segments[1::2], strict=True)
        ]

    def _score_batch(self, batch: Batch) -> Tensor:
        """Return scores of shape (pair, 1)."""
        weighted_states = (
            weight * bos_states.float()
            for weight, (bos_states, _) in zip(
                self._layer_weights, self._encoder.iter_layer_states(batch), strict=True
            )
        )
        states = reduce(torch.add, weighted_states)
        for hidden_layer in self._head[:-1]:
            states = hidden_layer(states).tanh()
        return self._head[-1](states)


def _compute_scalar_mix(weights: CheckpointWeights, layer_count: int) -> list[float]:
    """Return each layer's weight: gamma times the softmax of the learned logits."""
    logits = torch.cat([weights[f"scalar_parameters.{index}"] for index in range(layer_count)])
    return (logits.float().softmax(dim=0) * weights["gamma"]).tolist()
