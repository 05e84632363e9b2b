"""Inputs of the aligner and the classifier, for benchmarks and training that bypass the commands."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from builder.languages import load_profile_or_default
from builder.models.labse.loading import load_labse
from builder.models.labse.words import create_word_cache
from builder.sentence_alignment.document import DocumentPair
from builder.support.cache import Cache
from builder.support.workers import count_usable_cores
from builder.text.document import Document
from builder.word_alignment.encoded_sentence import LanguageEncoders, create_language_encoders


def create_document_pair(source: Sequence[str], target: Sequence[str]) -> DocumentPair:
    """Return a pair of documents that have one paragraph each."""
    return DocumentPair(_create_document(source), _create_document(target))


def _create_document(sentences: Sequence[str]) -> Document:
    continues_previous = [index > 0 for index in range(len(sentences))]
    return Document(list(sentences), continues_previous)


@cache
def load_language_encoders(codes: str, scratch: Path) -> LanguageEncoders:
    """Return the encoders of a language pair such as "ba-ru". Encodings are cached in `scratch`."""
    encoding_cache = Cache(scratch / "labse.sqlite")
    labse = load_labse(count_usable_cores())
    word_cache = create_word_cache(encoding_cache, labse.encode_tokens)
    profiles = [load_profile_or_default(code) for code in codes.split("-")]
    return create_language_encoders(profiles, word_cache)
