"""Converts raw text to LASER's token ids, with the preprocessing of Meta's `laser_encoders`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sacremoses import MosesPunctNormalizer
from sentencepiece import SentencePieceProcessor

BOS_ID = 0
PAD_ID = 1
EOS_ID = 2
UNKNOWN_ID = 3


@dataclass(frozen=True)
class LaserTokenizer:
    sentencepiece: SentencePieceProcessor
    # Maps a subword to the model's token id, which differs from SentencePiece's.
    dictionary: Mapping[str, int]
    prepend_bos: bool

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        prefix = [BOS_ID] if self.prepend_bos else []
        get_token_id = self.dictionary.get
        sequences = []
        for subwords in self.sentencepiece.encode(preprocess_texts(texts), out_type=str):
            # laser_encoders joins the subwords and splits them again at any whitespace.
            token_ids = [get_token_id(subword, UNKNOWN_ID) for subword in " ".join(subwords).split()]
            sequences.append([*prefix, *token_ids, EOS_ID])
        return sequences


def read_sentencepiece_model(path: Path) -> SentencePieceProcessor:
    processor = SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(path.read_bytes())
    except (RuntimeError, ValueError) as error:
        raise ValueError("it is not a valid SentencePiece model") from error
    return processor


def read_fairseq_dictionary(path: Path) -> list[str]:
    """Return the subwords in the order of their token ids, starting with the four special tokens."""
    subwords = ["<s>", "<pad>", "</s>", "<unk>"]
    lines = path.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")
    for line_number, line in enumerate(lines, 1):
        entry = re.fullmatch(r"(.*) -?\d+(?: #fairseq:overwrite)?\s*", line)
        if not entry:
            raise ValueError(f"line {line_number} is not a subword followed by its count")
        subwords.append(entry[1])
    return subwords


def preprocess_texts(texts: Sequence[str]) -> list[str]:
    """Replace control characters with spaces, apply Moses punctuation normalisation, and lower-case."""
    if not texts:
        return []
    # No rule matches across a line break, so each rule runs once over all the texts.
    lines = "\n".join(map(_replace_control_characters, texts))
    for pattern, replacement in _compile_punctuation_rules():
        lines = pattern.sub(replacement, lines)
    return [line.strip() for line in lines.lower().split("\n")]


def _replace_control_characters(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(" " if unicodedata.category(character)[0] == "C" else character for character in text)


@cache
def _compile_punctuation_rules() -> list[tuple[re.Pattern[str], str]]:
    # LASER follows Moses 4.0 on the two quotes. Skipping single spaces only saves time.
    overrides = {"‘": ("‘", '"'), "‚": ("‚", '"'), " +": ("  +", " ")}
    moses_rules = MosesPunctNormalizer("en", perl_parity=True).substitutions
    rules = [overrides.get(pattern, (pattern, replacement)) for pattern, replacement in moses_rules]
    return [(re.compile(pattern), replacement) for pattern, replacement in rules]
