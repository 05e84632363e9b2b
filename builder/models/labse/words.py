"""LaBSE's word vectors: contextual ones, from the sentence vector's forward pass, and static ones."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from builder.models.cache import CachedEncodings
from builder.models.encoder import (
    EncodedSentences,
    TokenizedSentences,
    Vectors,
    compute_offsets,
    concatenate_token_ids,
    normalize_rows,
)
from builder.models.labse.folding import Folding
from builder.models.labse.labse_checkpoint import (
    DIMENSION,
    WORD_DIMENSION,
    download_labse,
    load_wordpiece,
    read_token_embeddings,
)
from builder.support.cache import Cache
from builder.text.tokenization import WORD

# The number of rows in the embedding table.
SUBWORD_COUNT = 501_153
EncodeTokens = Callable[[TokenizedSentences], EncodedSentences]
# With a capturing group, `split` returns separators and words alternately.
_CAPTURED_WORD = re.compile(f"({WORD.pattern})", WORD.flags)


class Encoding(NamedTuple):
    sentence_vector: Vectors
    # Shape (match of `WORD`, WORD_DIMENSION). Each row has its own scale, so only its direction is
    # meaningful. Words beyond MAX_TOKENS are zero.
    word_vectors: NDArray[np.int8]


class LabseWordEncoder:
    """Encodes one language. Languages may share `encodings`, whose keys are folded texts."""

    def __init__(self, encodings: CachedEncodings, folding: Folding) -> None:
        self.folding = folding
        self._encodings = encodings

    def encode(self, texts: Sequence[str]) -> list[Encoding]:
        return list(map(_deserialize_encoding, self._encodings.get(self._fold_texts(texts))))

    def encode_sentences(self, texts: Sequence[str]) -> NDArray[np.float16]:
        """Return only the sentence vectors, of shape (text, DIMENSION)."""
        return self._encodings.get_sentence_vectors(self._fold_texts(texts), DIMENSION, "LaBSE")

    def tokenize_words(self, words: Sequence[str]) -> list[list[int]]:
        """Return each word's subword ids."""
        folded_words = self.folding.apply(" ".join(words)).split(" ")
        # The slice drops the empty string that `split` returns when there are no words.
        return list(map(_tokenize_word, folded_words[: len(words)]))

    def _fold_texts(self, texts: Sequence[str]) -> list[str]:
        return list(map(self.folding.apply, texts))


@lru_cache(500_000)
def _tokenize_word(word: str) -> list[int]:
    return [subword.id for subword in load_wordpiece(download_labse()).model.tokenize(word)]


def compute_static_embeddings(weights: sparse.csr_array) -> Vectors:
    """Return L2-normalised weighted sums of the embedding table's L2-normalised rows.

    `weights` has shape (text, SUBWORD_COUNT). Translations get similar vectors, without a forward pass.
    """
    is_used = np.bincount(weights.indices, minlength=SUBWORD_COUNT) > 0
    embeddings = read_token_embeddings(np.flatnonzero(is_used))
    columns = (is_used.cumsum() - 1)[weights.indices]
    norms = np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings))
    scaled_weights = sparse.csr_array(
        (weights.data / norms[columns], columns, weights.indptr), shape=(weights.shape[0], len(embeddings))
    )
    return normalize_rows(scaled_weights @ embeddings)


def create_word_cache(cache: Cache, encode_tokens: EncodeTokens) -> CachedEncodings:
    """Return a cache of sentence and word vectors. Tokenization runs in the calling process."""
    return CachedEncodings(cache, partial(_encode_to_bytes, encode_tokens))


def tokenize_with_word_spans(texts: Sequence[str]) -> TokenizedSentences:
    """Tokenize `texts`, and assign to each match of `WORD` the tokens that start inside it."""
    encodings = load_wordpiece(download_labse()).encode_batch(list(texts))
    token_ids, token_counts = concatenate_token_ids([encoding.ids for encoding in encodings])
    first_tokens = compute_offsets(token_counts)

    # All character offsets refer to the texts joined by newlines, so one search covers every sentence.
    text_lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    text_starts = compute_offsets(text_lengths + 1)
    token_offsets = chain.from_iterable(encoding.offsets for encoding in encodings)
    token_starts = np.fromiter(map(itemgetter(0), token_offsets), np.int64, len(token_ids))
    token_starts += text_starts.repeat(token_counts)
    # [CLS] and [SEP] take the offsets of the surrounding newlines, which lie in no word.
    token_starts[first_tokens] = text_starts - 1
    token_starts[first_tokens + token_counts - 1] = text_starts + text_lengths

    character_spans = _find_word_spans("\n".join(texts))
    first_words = np.searchsorted(character_spans[:, 0], text_starts)
    word_counts = np.diff(first_words, append=len(character_spans))
    word_spans = np.searchsorted(token_starts, character_spans) - first_tokens.repeat(word_counts)[:, None]
    return TokenizedSentences(token_ids, token_counts, word_spans, word_counts)


def _find_word_spans(text: str) -> NDArray[np.int64]:
    """Return character offsets of shape (word, start/stop). Faster than a match object for each word."""
    segments = _CAPTURED_WORD.split(text)
    segment_stops = np.fromiter(map(len, segments), np.int64, len(segments)).cumsum()
    return segment_stops[:-1].reshape(-1, 2)


def _encode_to_bytes(encode_tokens: EncodeTokens, texts: list[str]) -> list[bytes]:
    """Return each text's cache value: its float16 sentence vector, then its int8 word vectors."""
    sentences = tokenize_with_word_spans(texts)
    sentence_vectors, word_vectors = encode_tokens(sentences)
    word_bounds = pairwise([0, *sentences.word_counts.cumsum().tolist()])
    return [
        sentence_vector.tobytes() + word_vectors[start:stop].tobytes()
        for sentence_vector, (start, stop) in zip(sentence_vectors, word_bounds, strict=True)
    ]


def _deserialize_encoding(content: bytes) -> Encoding:
    sentence_vector = np.frombuffer(content, np.float16, DIMENSION)
    word_vectors = np.frombuffer(content, np.int8, offset=sentence_vector.nbytes)
    return Encoding(sentence_vector.astype(np.float32), word_vectors.reshape(-1, WORD_DIMENSION))
