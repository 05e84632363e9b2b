"""A sentence's words with their LaBSE vectors and surface features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from builder.languages import Profile
from builder.models.cache import CachedEncodings
from builder.models.encoder import Vectors, normalize_rows
from builder.models.labse.folding import Folding
from builder.models.labse.labse_checkpoint import WORD_DIMENSION
from builder.models.labse.words import LabseWordEncoder
from builder.text.tokenization import WORD
from builder.word_alignment.phonetic_keys import compute_phonetic_keys

_CLAUSE_PUNCTUATION = re.compile(r"[,;:.!?()—–]")
_SENTENCE_START_PUNCTUATION = re.compile(r"[.!?:«“\"]")
# The global mean of LaBSE's word vectors. `python -m benchmarks.fit` writes it.
MEAN_WORD_FILE = Path(__file__).with_name("mean_word.npy")
# A sentence's mean word vector is shrunk towards the global mean with this pseudo-count, so that centring
# does not cancel the vectors of a short sentence.
_PRIOR_WORD_COUNT = 6


@dataclass(frozen=True)
class EncodedSentence:
    """An encoded sentence. The lists have one item for each word."""

    text: str
    words: list[str]
    phonetic_keys: list[str]
    # The number of LaBSE's subwords in each word. A word of many subwords has a less reliable vector.
    subword_counts: list[int]
    # Contextual unit vectors of shape (word, WORD_DIMENSION). They are centred on the sentence's mean, which
    # removes what its words share, such as their language.
    vectors: Vectors
    sentence_vector: Vectors

    @cached_property
    def word_lengths(self) -> Vectors:
        """Each word's length in characters, plus one for its separator. Shape (word,)."""
        return np.array([len(word) + 1 for word in self.words], np.float32)

    @cached_property
    def shape_flags(self) -> Vectors:
        """Shape (2, word): 1 in row 0 for a capitalised word, and in row 1 if it starts with a digit."""
        initials = [word[0] for word in self.words]
        is_capitalised = list(map(str.isupper, initials))
        is_numeric = list(map(str.isdigit, initials))
        return np.array([is_capitalised, is_numeric], np.float32)

    @cached_property
    def punctuation_flags(self) -> NDArray[np.bool_]:
        """Whether clause punctuation precedes each word, and the end of the text. Shape (word + 1,)."""
        return np.array([_CLAUSE_PUNCTUATION.search(separator) is not None for separator in self._separators])

    @cached_property
    def sentence_initial_flags(self) -> list[bool]:
        """Whether each word may be sentence-initial, which would explain a capital letter."""
        separators = self._separators[:-1]
        return [_SENTENCE_START_PUNCTUATION.search(separator) is not None for separator in separators]

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        return [word.span() for word in WORD.finditer(self.text)]

    @cached_property
    def _separators(self) -> list[str]:
        """The text between consecutive words, with a full stop at both ends of the sentence.

        The full stop of an initial is omitted, or the surname after it would count as sentence-initial.
        """
        separators = [
            separator.removeprefix(".") if len(word) == 1 and word.isupper() else separator
            for word, separator in zip(self.words, WORD.split(self.text)[1:-1], strict=False)
        ]
        return [".", *separators, "."]

    def select_words(self, word_indices: list[int], text: str) -> "EncodedSentence":
        """Approximate the encoding of `text`, which keeps the words at `word_indices`, with no encoder."""
        return EncodedSentence(
            text,
            [self.words[index] for index in word_indices],
            [self.phonetic_keys[index] for index in word_indices],
            [self.subword_counts[index] for index in word_indices],
            self.vectors[word_indices],
            self.sentence_vector,
        )


def concatenate_sentences(sentences: Sequence[EncodedSentence]) -> EncodedSentence:
    """Approximate the encoding of the concatenated sentences, with no encoder.

    The sentence vector is the normalised sum of theirs, each weighted by the square root of its length.
    """
    if len(sentences) == 1:
        return sentences[0]
    vector_sum = sum(
        sentence.sentence_vector * np.float32(len(sentence.text) ** 0.5) for sentence in sentences
    )
    return EncodedSentence(
        " ".join(sentence.text for sentence in sentences),
        [word for sentence in sentences for word in sentence.words],
        [key for sentence in sentences for key in sentence.phonetic_keys],
        [count for sentence in sentences for count in sentence.subword_counts],
        np.vstack([sentence.vectors for sentence in sentences]),
        vector_sum / np.linalg.norm(vector_sum),
    )


class LanguageEncoder(NamedTuple):
    """A language's profile, and the LaBSE encoder that applies its folding and respelling."""

    profile: Profile
    encoder: LabseWordEncoder

    def encode_sentences(self, texts: Sequence[str]) -> list[EncodedSentence]:
        """Encode `texts`, each of which must contain a word."""
        sentences = []
        prior_sum = _PRIOR_WORD_COUNT * _load_mean_word_vector()
        for text, encoding in zip(texts, self.encoder.encode(texts), strict=True):
            tokens = WORD.findall(self.encoder.folding.normalize_homoglyphs(text))
            # Words beyond the encoder's token limit start as zero vectors.
            vectors = np.zeros((len(tokens), WORD_DIMENSION), np.float32)
            vectors[: len(encoding.word_vectors)] = encoding.word_vectors[: len(tokens)]
            vectors = normalize_rows(vectors)
            mean_vector = (vectors.sum(axis=0) + prior_sum) / (len(vectors) + _PRIOR_WORD_COUNT)
            vectors = normalize_rows(vectors - mean_vector)
            phonetic_keys = compute_phonetic_keys(tokens, self.profile.vocabulary.sounds)
            subword_counts = list(map(len, self.encoder.tokenize_words(tokens)))
            sentences.append(
                EncodedSentence(
                    text, tokens, phonetic_keys, subword_counts, vectors, encoding.sentence_vector
                )
            )
        return sentences


# The source language's, then the target language's.
LanguageEncoders = tuple[LanguageEncoder, LanguageEncoder]


def create_language_encoders(
    profiles: Sequence[Profile], encodings: CachedEncodings, fold: bool = True
) -> LanguageEncoders:
    """Create the source and target encoders over one cache. `fold` applies each profile's Folding."""

    def create_encoder(profile: Profile) -> LanguageEncoder:
        folding = Folding.from_profile(profile) if fold else Folding()
        return LanguageEncoder(profile, LabseWordEncoder(encodings, folding))

    source_profile, target_profile = profiles
    return create_encoder(source_profile), create_encoder(target_profile)


@cache
def _load_mean_word_vector() -> Vectors:
    return np.asarray(np.load(MEAN_WORD_FILE))
