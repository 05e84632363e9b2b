"""The bundled lexicons: stem translation counts, word embeddings and common words, from human translations.

A file holds CRC-32 hashes and numbers, and no text. `python -m benchmarks.fit SCRATCH lexicon` writes them.
"""

import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from scipy import sparse

from builder.word_alignment.bilingual_embeddings import BilingualEmbeddings, EmbeddingTable
from builder.word_alignment.lexicon import STEM_LENGTHS, UNKNOWN_STEM, Lexicon

LEXICON_DIRECTORY = Path(__file__).with_name("lexicons")
# Link counts are stored as integer multiples of this.
_COUNT_RESOLUTION = 0.25


class PretrainedLexicon(NamedTuple):
    # One for each of STEM_LENGTHS.
    lexicons: tuple[Lexicon, ...]
    # For each side, `hash_word` of the words that are often written in lower case.
    common_word_hashes: tuple[frozenset[int], frozenset[int]]
    embeddings: BilingualEmbeddings

    def swap_sides(self) -> "PretrainedLexicon":
        source_hashes, target_hashes = self.common_word_hashes
        lexicons = tuple(lexicon.swap_sides() for lexicon in self.lexicons)
        source_table, target_table = self.embeddings
        return PretrainedLexicon(lexicons, (target_hashes, source_hashes), (target_table, source_table))

    def to_bytes(self) -> bytes:
        """Return zlib-compressed safetensors."""
        arrays: dict[str, NDArray[Any]] = {}
        for side, hashes in enumerate(self.common_word_hashes):
            arrays[f"common_words.{side}"] = np.array(sorted(hashes), np.uint32)
            arrays[f"embeddings.{side}"] = self.embeddings[side].rows
        for lexicon in self.lexicons:
            prefix = lexicon.stem_length
            link_counts = lexicon.link_counts
            arrays[f"{prefix}.link_counts"] = np.rint(link_counts.data / _COUNT_RESOLUTION).astype(np.uint32)
            arrays[f"{prefix}.columns"] = link_counts.indices.astype(np.uint32)
            arrays[f"{prefix}.row_lengths"] = np.diff(link_counts.indptr).astype(np.uint32)
            for side in (0, 1):
                arrays[f"{prefix}.stems.{side}"] = lexicon.stems[side][:-1].astype(np.uint32)
                arrays[f"{prefix}.counts.{side}"] = np.rint(lexicon.occurrence_counts[side]).astype(np.uint32)
        return zlib.compress(safetensors.numpy.save(arrays), 9)

    @classmethod
    def from_bytes(cls, content: bytes) -> "PretrainedLexicon":
        arrays = safetensors.numpy.load(zlib.decompress(content))
        source_hashes = frozenset(arrays["common_words.0"].tolist())
        target_hashes = frozenset(arrays["common_words.1"].tolist())
        lexicons = tuple(_read_lexicon(arrays, stem_length) for stem_length in STEM_LENGTHS)
        embeddings = EmbeddingTable(arrays["embeddings.0"]), EmbeddingTable(arrays["embeddings.1"])
        return cls(lexicons, (source_hashes, target_hashes), embeddings)


def hash_word(lowercase_word: str) -> int:
    return zlib.crc32(lowercase_word.encode())


def get_lexicon_file(source_code: str, target_code: str) -> Path:
    return LEXICON_DIRECTORY / f"{source_code}-{target_code}.bin"


@cache
def load_pretrained_lexicon(source_code: str, target_code: str) -> PretrainedLexicon | None:
    """Return the bundled lexicon of two languages, in either order, or None if there is none."""
    if (path := get_lexicon_file(source_code, target_code)).is_file():
        return PretrainedLexicon.from_bytes(path.read_bytes())
    if (path := get_lexicon_file(target_code, source_code)).is_file():
        return PretrainedLexicon.from_bytes(path.read_bytes()).swap_sides()
    return None


def _read_lexicon(arrays: Mapping[str, NDArray[Any]], stem_length: int) -> Lexicon:
    def read_stems(side: int) -> NDArray[np.int64]:
        return np.append(arrays[f"{stem_length}.stems.{side}"].astype(np.int64), UNKNOWN_STEM)

    def read_counts(name: str) -> NDArray[np.float32]:
        return arrays[f"{stem_length}.{name}"].astype(np.float32)

    stems = read_stems(0), read_stems(1)
    values = read_counts("link_counts") * np.float32(_COUNT_RESOLUTION)
    columns = arrays[f"{stem_length}.columns"].astype(np.int32)
    row_offsets = np.append(0, np.cumsum(arrays[f"{stem_length}.row_lengths"], dtype=np.int64))
    link_counts = sparse.csr_array((values, columns, row_offsets), shape=(len(stems[0]), len(stems[1])))
    return Lexicon(stem_length, stems, (read_counts("counts.0"), read_counts("counts.1")), link_counts)
