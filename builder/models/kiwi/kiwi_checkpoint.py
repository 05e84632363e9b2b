"""COMET-Kiwi's files, and the hyperparameters that this implementation supports."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CHECKPOINT = "checkpoints/model.ckpt"
INVALID_FILE_HINT = "Replace it with a valid copy, or run with --no-comet."

# Those of wmt22-cometkiwi-da. Other COMET models compute their scores differently.
SUPPORTED_HYPERPARAMETERS: dict[str, list[object]] = {
    "class_identifier": ["unified_metric"],
    "encoder_model": ["XLM-RoBERTa"],
    "input_segments": [["mt", "src"]],
    "sent_layer": ["mix"],
    # COMET treats sparsemax_patch as softmax, whatever the checkpoint specifies.
    "layer_transformation": ["softmax", "sparsemax_patch"],
    "layer_norm": [False],
    "activations": ["Tanh"],
    "final_activation": [None],
}


@dataclass(frozen=True)
class KiwiFiles:
    # Has the layout of the model's repository. CHECKPOINT may not be downloaded yet.
    directory: Path
    # The config.json and tokenizer.json of the pretrained encoder.
    config: Path
    tokenizer: Path


def check_hyperparameters(hyperparameters: Mapping[str, Any]) -> None:
    """Raise ValueError for an unsupported value. Missing keys are not checked."""
    for key, supported_values in SUPPORTED_HYPERPARAMETERS.items():
        if key in hyperparameters and hyperparameters[key] not in supported_values:
            raise ValueError(
                f"`{key}: {hyperparameters[key]}` is unsupported; expected `{supported_values[-1]}`, as in "
                "Unbabel/wmt22-cometkiwi-da"
            )
