"""A COMET-Kiwi model with random weights, in the layout of Unbabel's repository."""

import itertools
import json

import torch
import yaml
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from testbed.laser import ALPHABET, make_random_linear, make_random_norm

SMALL_KIWI = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 3, "num_attention_heads": 4}
FULL_KIWI = {
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
}


def write_kiwi_dir(directory, architecture=SMALL_KIWI, tokenizer=None, pretrained_model=None):
    """Write the model with its encoder's config and tokenizer, so that it loads with no network."""
    (directory / "checkpoints").mkdir(parents=True, exist_ok=True)
    tokenizer = tokenizer or _make_tokenizer()
    tokenizer.save(str(directory / "tokenizer.json"))
    config = architecture | {
        "model_type": "xlm-roberta",
        "vocab_size": tokenizer.get_vocab_size(),
        "max_position_embeddings": 514,
        "type_vocab_size": 1,
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-5,
        "pad_token_id": 1,
    }
    (directory / "config.json").write_text(json.dumps(config), encoding="utf-8")
    hyperparameters = {
        "class_identifier": "unified_metric",
        "encoder_model": "XLM-RoBERTa",
        "pretrained_model": pretrained_model or str(directory),
        "input_segments": ["mt", "src"],
        "sent_layer": "mix",
        "layer_norm": False,
        "layer_transformation": "sparsemax_patch",
        "hidden_sizes": [3 * architecture["hidden_size"], architecture["hidden_size"]],
        "activations": "Tanh",
        "final_activation": None,
    }
    (directory / "hparams.yaml").write_text(yaml.safe_dump(hyperparameters), encoding="utf-8")
    checkpoint = {
        "pytorch-lightning_version": "2.0.0",
        "hyper_parameters": hyperparameters | {"layer_transformation": "sparsemax"},
        "state_dict": _make_weights(config, hyperparameters["hidden_sizes"]),
    }
    torch.save(checkpoint, directory / "checkpoints/model.ckpt")
    return directory


def _make_tokenizer():
    letters = sorted(set(ALPHABET + ALPHABET.upper() + "əıöüğşçƏİ?!'▁"))
    subwords = [*letters, "▁the", "▁bir", "ing", "lar", "lər", "▁və"]
    special_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer = Tokenizer(
        models.Unigram([(subword, -1.0) for subword in special_tokens + subwords], unk_id=3)
    )
    tokenizer.add_special_tokens(special_tokens)
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return tokenizer


def _make_weights(config, hidden_sizes):
    torch.manual_seed(4)
    hidden_size = config["hidden_size"]
    intermediate_size = config["intermediate_size"]
    layer_count = config["num_hidden_layers"]
    encoder = make_random_norm("embeddings.LayerNorm", hidden_size)
    for name, row_count in {"word": config["vocab_size"], "position": 514, "token_type": 1}.items():
        encoder[f"embeddings.{name}_embeddings.weight"] = torch.randn(row_count, hidden_size)
    for layer_index in range(layer_count):
        layer = f"encoder.layer.{layer_index}"
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            encoder |= make_random_linear(f"{layer}.attention.{name}", hidden_size, hidden_size)
        encoder |= make_random_linear(f"{layer}.intermediate.dense", hidden_size, intermediate_size)
        encoder |= make_random_linear(f"{layer}.output.dense", intermediate_size, hidden_size)
        for name in ("attention.output", "output"):
            encoder |= make_random_norm(f"{layer}.{name}.LayerNorm", hidden_size)
    weights = {f"encoder.model.{name}": weight for name, weight in encoder.items()}
    for layer_index in range(layer_count + 1):
        weights[f"layerwise_attention.scalar_parameters.{layer_index}"] = torch.randn(1)
    weights["layerwise_attention.gamma"] = torch.tensor([1.3])
    for layer_index, sizes in enumerate(itertools.pairwise([hidden_size, *hidden_sizes, 1])):
        weights |= make_random_linear(f"estimator.ff.{3 * layer_index}", *sizes)
    return weights
