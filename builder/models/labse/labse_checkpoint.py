"""Downloads and reads LaBSE's files, without torch or transformers."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from builder.models.encoder import Signature, Vectors
from builder.models.hub import ModelRepository
from builder.models.runtime.model_files import report_file_errors

NAME = "sentence-transformers/LaBSE"
REVISION = "836121a0533e5664b21c7aacc5d22951f2b8b25b"
# Increment when graph.py generates a different graph.
GRAPH_VERSION = 2
DIMENSION = 768
MAX_TOKENS = 256
# Words are matched across languages on the output of this many layers.
WORD_LAYER = 8
# The three thirds of each token state are summed, which saves space and costs no word-matching accuracy.
WORD_DIMENSION = DIMENSION // 3
_FILES = ("config.json", "vocab.txt", "2_Dense/model.safetensors", "model.safetensors")


def build_model_key(signature: Signature) -> dict[str, str]:
    """Return what identifies a model's output in a cache key: `signature`, plus LaBSE's GRAPH_VERSION.

    Releases store the signature itself, which therefore does not include the version.
    """
    if signature["name"] != NAME:
        return dict(signature)
    return {**signature, "graph_version": str(GRAPH_VERSION)}


@cache
def download_labse() -> Path:
    """Return the directory of the Hub snapshot. Once it is cached, this needs no network."""
    repository = ModelRepository(NAME, error_hint="LaBSE takes 1.9 GB and is downloaded once.")
    paths = [repository.download_file(filename, REVISION) for filename in _FILES]
    return paths[0].parent


@cache
def load_wordpiece(directory: Path) -> Tokenizer:
    # vocab.txt loads faster than tokenizer.json. The library's own reader strips whitespace from subwords,
    # which makes some of them collide.
    subwords = (directory / "vocab.txt").read_bytes().decode().removesuffix("\n").split("\n")
    vocabulary = dict(zip(subwords, count()))
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.add_special_tokens(["[UNK]", "[SEP]", "[CLS]", "[PAD]", "[MASK]"])
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(
        ("[SEP]", vocabulary["[SEP]"]), ("[CLS]", vocabulary["[CLS]"])
    )
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer


def create_labse_tokenizer(directory: Path) -> Callable[[Sequence[str]], list[list[int]]]:
    """Return a function from texts to token ids. It loads the vocabulary on its first call."""

    def tokenize_texts(texts: Sequence[str]) -> list[list[int]]:
        # Without offsets, freeing the encodings holds the GIL for less time. Kernel launches wait for it.
        encodings = load_wordpiece(directory).encode_batch_fast(list(texts))
        return [encoding.ids for encoding in encodings]

    return tokenize_texts


def map_weights(path: Path) -> dict[str, Vectors]:
    """Memory-map the float32 tensors of a safetensors file, so that only those in use are read."""
    with _report_corrupt_file(path):
        content = np.asarray(np.memmap(path, mode="r"))
        return {
            name: content[layout.start : layout.stop].view(np.float32).reshape(layout.shape)
            for name, layout in _read_tensor_layouts(path).items()
        }


def read_token_embeddings(token_ids: NDArray[np.integer[Any]]) -> Vectors:
    """Read rows of the embedding table. A memory map would grow to most of its 1.5 GB in each worker."""
    path = download_labse() / "model.safetensors"
    rows = np.empty((len(token_ids), DIMENSION), np.float32)
    with _report_corrupt_file(path), path.open("rb", buffering=0) as file:
        table_start = _read_tensor_layouts(path)["embeddings.word_embeddings.weight"].start
        for token_id, row in zip(token_ids.tolist(), rows, strict=True):
            file.seek(table_start + token_id * row.nbytes)
            if file.readinto(row.data) < row.nbytes:
                raise EOFError("it is truncated")
    return rows


class _TensorLayout(NamedTuple):
    # Byte offsets in the file.
    start: int
    stop: int
    shape: list[int]


@cache
def _read_tensor_layouts(path: Path) -> dict[str, _TensorLayout]:
    """Parse a safetensors header: its size in 8 bytes, then JSON. Only float32 tensors are returned."""
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(min(header_size, path.stat().st_size)))
    data_start = 8 + header_size
    layouts = {}
    for name, entry in header.items():
        if entry.get("dtype") == "F32":
            start, stop = entry["data_offsets"]
            layouts[name] = _TensorLayout(data_start + start, data_start + stop, entry["shape"])
    return layouts


def _report_corrupt_file(path: Path) -> AbstractContextManager[None]:
    return report_file_errors(
        path, f"Download it again: hf download {NAME} --revision {REVISION} --force-download"
    )
