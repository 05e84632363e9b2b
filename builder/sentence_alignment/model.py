"""The alignment model, which is trained on a sample of the corpus, and its serialization as learnt.bin."""

import operator
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from scipy import sparse

from builder.models.encoder import Vectors
from builder.word_alignment.lexicon import SHORT_STEM_LENGTH, Lexicon

# The key in learnt.bin of each field of LanguageStatistics. Releases store these keys, so they are fixed.
_STORED_KEY_BY_FIELD = {
    "sentence_count": "sentences",
    "ngram_frequencies": "letter_groups",
    "subword_frequencies": "pieces",
    "static_embedding_sum": "static_embedding",
}


class LanguageStatistics(NamedTuple):
    """Corpus statistics of one language. Each field is a sum over sentences, so samples can be merged."""

    # Shape (1,).
    sentence_count: NDArray[np.int64]
    # For IDF: the number of sentences that contain each hashed character n-gram, and each subword.
    ngram_frequencies: NDArray[np.int32]
    subword_frequencies: NDArray[np.int32]
    # Shape (embedding dimension,).
    static_embedding_sum: Vectors

    def merge(self, other: "LanguageStatistics") -> "LanguageStatistics":
        return LanguageStatistics(*map(operator.add, self, other))


@dataclass(frozen=True)
class AlignmentModel:
    language_statistics: tuple[LanguageStatistics, LanguageStatistics]
    lexicon: Lexicon
    # The number of sentence pairs that the lexicon was trained on.
    pair_count: int
    # The median of log(source characters / target characters), shrunk towards zero.
    log_length_ratio: float
    # Shape (side, embedding dimension): each language's mean LaBSE sentence embedding, used for centering.
    mean_embeddings: Vectors
    # Extra rounds of encoding run down to this threshold: 1 adds none, and 0 encodes every sentence.
    min_encoding_posterior: float = 1.0

    def to_bytes(self) -> bytes:
        """Return zlib-compressed safetensors. Changing the layout requires a migration in `from_bytes`."""
        link_counts = self.lexicon.link_counts
        arrays: dict[str, NDArray[Any]] = {
            "mean_vectors": self.mean_embeddings,
            "pairs": np.array([self.pair_count], np.int64),
            "usual_ratio": np.array([self.log_length_ratio]),
            "links": link_counts.data,
            "columns": link_counts.indices.astype(np.int32),
            "rows": link_counts.indptr.astype(np.int32),
        }
        if self.min_encoding_posterior < 1:
            arrays["min_encoding_posterior"] = np.array([self.min_encoding_posterior])
        for side, statistics in enumerate(self.language_statistics):
            for field, values in statistics._asdict().items():
                arrays[f"{_STORED_KEY_BY_FIELD[field]}.{side}"] = values
            arrays[f"stems.{side}"] = self.lexicon.stems[side]
            arrays[f"sightings.{side}"] = self.lexicon.occurrence_counts[side]
        return zlib.compress(safetensors.numpy.save(arrays), 1)

    @classmethod
    def from_bytes(cls, content: bytes) -> "AlignmentModel":
        arrays = safetensors.numpy.load(zlib.decompress(content))
        stems = arrays["stems.0"], arrays["stems.1"]
        occurrence_counts = arrays["sightings.0"], arrays["sightings.1"]
        link_counts = sparse.csr_array(
            (arrays["links"], arrays["columns"], arrays["rows"]), shape=(len(stems[0]), len(stems[1]))
        )
        return cls(
            language_statistics=(_read_statistics(arrays, side=0), _read_statistics(arrays, side=1)),
            lexicon=Lexicon(SHORT_STEM_LENGTH, stems, occurrence_counts, link_counts),
            pair_count=int(arrays["pairs"][0]),
            log_length_ratio=float(arrays["usual_ratio"][0]),
            mean_embeddings=arrays["mean_vectors"],
            min_encoding_posterior=float(arrays.get("min_encoding_posterior", [1])[0]),
        )


def _read_statistics(arrays: Mapping[str, NDArray[Any]], side: int) -> LanguageStatistics:
    fields = {field: arrays[f"{key}.{side}"] for field, key in _STORED_KEY_BY_FIELD.items()}
    return LanguageStatistics(**fields)
