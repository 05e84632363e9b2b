"""Score whether two documents translate each other, by encoding a few probe sentences of each."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from builder.models.encoder import Vectors
from builder.sentence_alignment.document import DocumentCollection, DocumentPair
from builder.sentence_alignment.document_features import DocumentBatch
from builder.sentence_alignment.links import Cell
from builder.sentence_alignment.probe_search import ProbeFeatures, rank_probe_matches, split_probe_features
from builder.support.progress import create_progress_bar
from builder.text.document import Document
from builder.text.match_keys import compute_word_key
from builder.word_alignment.encoded_sentence import LanguageEncoder, LanguageEncoders

# A quick estimate in this range is replaced by a thorough one.
_MIN_UNCERTAIN_SCORE = 0.33
_MAX_UNCERTAIN_SCORE = 0.65
# From this many sentences the prefilter may miss all quick probes' translations, so a low one is redone.
_MIN_LONG_DOCUMENT_SENTENCES = 30
# In characters. Shorter sentences are often generic, and longer ones are slow to encode and often split.
_PREFERRED_PROBE_LENGTH = 110
# These shrink the mean cosine of few probes, and the mismatch rate of few numbers, towards zero.
_PROBE_PSEUDO_COUNT = 0.2
_NUMBER_PSEUDO_COUNT = 2
# A sentence is boilerplate if this many documents of a side have it, or both of two.
_MIN_BOILERPLATE_DOCUMENTS = 3
# A document with fewer characters outside boilerplate is a copy of others, and is probed as a whole.
_MIN_CONTENT_LENGTH = 40
_SENTENCES_PER_TASK = 6_000
_NUMBER = re.compile(r"\d{1,12}(?:[\s,.]\d{3}(?!\d)){0,4}")


class _Sampling(NamedTuple):
    probe_count: int
    # The bounds on how many sentences of the other document are encoded for each probe. Between them, it is
    # one in _SENTENCES_PER_MATCH.
    min_match_count: int
    max_match_count: int


_QUICK_SAMPLING = _Sampling(probe_count=3, min_match_count=1, max_match_count=1)
_THOROUGH_SAMPLING = _Sampling(probe_count=8, min_match_count=2, max_match_count=8)
_SENTENCES_PER_MATCH = 12


class _Side(NamedTuple):
    """One document of a pair, with the prefilter's features of its sentences."""

    sentences: list[str]
    # The indices of the sentences that are not boilerplate.
    content_indices: list[int]
    features: ProbeFeatures


class DocumentScorer:
    """A score is the probes' mean LaBSE cosine to the other document, times the agreement of all numbers.

    It is about 0.75 for a translation, and about 0.25 for unrelated documents.
    """

    def __init__(
        self, sources: Sequence[Document], targets: Sequence[Document], languages: LanguageEncoders
    ) -> None:
        self._documents = sources, targets
        self._boilerplate = _find_boilerplate(sources), _find_boilerplate(targets)
        self._languages = languages

    def score_candidates(self, candidates: Sequence[Cell]) -> list[float]:
        """Return a score in [0, 1] for each (source index, target index)."""
        sources, targets = self._documents
        pairs = [DocumentPair(sources[row], targets[column]) for row, column in candidates]
        tasks = DocumentCollection.from_pairs(pairs).group_into_tasks(range(len(pairs)), _SENTENCES_PER_TASK)
        scores: list[float] = []
        with create_progress_bar("Comparing documents", len(pairs), "pairs") as bar:
            for task in tasks:
                scores += self._score_pairs([pairs[index] for index in task])
                bar.update(len(task))
        return scores

    def _score_pairs(self, pairs: Sequence[DocumentPair]) -> list[float]:
        sides = list(zip(self._build_sides(pairs, 0), self._build_sides(pairs, 1), strict=True))
        agreements = np.array(list(map(_compute_number_agreement, sides)))
        scores = agreements * self._estimate_cosines(sides, _QUICK_SAMPLING)
        is_long = np.array([max(pair.sentence_counts) >= _MIN_LONG_DOCUMENT_SENTENCES for pair in pairs])
        uncertain = np.flatnonzero(
            (is_long | (scores > _MIN_UNCERTAIN_SCORE)) & (scores < _MAX_UNCERTAIN_SCORE)
        )
        cosines = self._estimate_cosines([sides[index] for index in uncertain], _THOROUGH_SAMPLING)
        scores[uncertain] = agreements[uncertain] * cosines
        return [round(score, 3) for score in scores.tolist()]

    def _build_sides(self, pairs: Sequence[DocumentPair], side: int) -> Iterator[_Side]:
        batch = DocumentBatch([pair[side] for pair in pairs], self._languages[side])
        for document, features in zip(batch.documents, split_probe_features(batch), strict=True):
            content_indices = _find_content_indices(document.sentences, self._boilerplate[side])
            yield _Side(document.sentences, content_indices, features)

    def _estimate_cosines(self, pairs: Sequence[tuple[_Side, _Side]], sampling: _Sampling) -> list[float]:
        """Probe each pair from the side with less content, which may translate only part of the other."""
        selections = []
        # The texts that each language must encode.
        texts: tuple[list[str], list[str]] = [], []
        for pair in pairs:
            side = int(len(pair[1].content_indices) < len(pair[0].content_indices))
            probes, matches = _select_sentences(pair[side], pair[1 - side], sampling)
            selections.append((side, probes, matches))
            texts[side].extend(probes)
            texts[1 - side].extend(matches)
        vectors = list(map(_encode_texts, texts, self._languages))
        return [
            _compute_mean_cosine(probes, matches, vectors[side], vectors[1 - side])
            for side, probes, matches in selections
        ]


def _find_boilerplate(documents: Sequence[Document]) -> set[str]:
    counts = Counter(sentence for document in documents for sentence in set(document.sentences))
    min_count = 2 if len(documents) == 2 else _MIN_BOILERPLATE_DOCUMENTS
    return {sentence for sentence, count in counts.items() if count >= min_count}


def _find_content_indices(sentences: Sequence[str], boilerplate: set[str]) -> list[int]:
    indices = [index for index, sentence in enumerate(sentences) if sentence not in boilerplate]
    content_length = sum(len(sentences[index]) for index in indices)
    return indices if content_length >= _MIN_CONTENT_LENGTH else list(range(len(sentences)))


def _compute_number_agreement(pair: tuple[_Side, _Side]) -> float:
    """Return a value in (0, 1] that falls only if each side has numbers that the other lacks.

    The encoder gives reports that differ only in their numbers nearly the same vectors.
    """
    source_numbers = _extract_numbers(pair[0])
    target_numbers = _extract_numbers(pair[1])
    mismatch_count = min(len(source_numbers - target_numbers), len(target_numbers - source_numbers))
    # A single mismatch is often a converted unit or time.
    mismatch_weight = 0.5 if mismatch_count == 1 else mismatch_count
    shared_count = len(source_numbers & target_numbers)
    return 1 - mismatch_weight / (mismatch_weight + shared_count + _NUMBER_PSEUDO_COUNT)


def _extract_numbers(side: _Side) -> set[str]:
    """Return each number's significant digits in ASCII, so that "46,000" equals "46 thousand"."""
    numbers = _NUMBER.findall("; ".join(side.sentences))
    values = (int("".join(filter(str.isdecimal, number))) for number in numbers)
    return {str(value).rstrip("0") for value in values}


def _select_sentences(probed: _Side, other: _Side, sampling: _Sampling) -> tuple[list[str], list[str]]:
    """Return one probe from each stratum of `probed`, and their best prefilter matches in `other`."""
    strata = np.array_split(probed.content_indices, min(sampling.probe_count, len(probed.content_indices)))
    length_errors = np.abs(probed.features.character_counts - _PREFERRED_PROBE_LENGTH)
    probe_indices = np.array([stratum[length_errors[stratum].argmin()] for stratum in strata])
    match_count = np.clip(
        len(other.sentences) // _SENTENCES_PER_MATCH, sampling.min_match_count, sampling.max_match_count
    )
    ranked_indices = rank_probe_matches(probed.features, probe_indices, other.features)
    match_indices = np.unique(ranked_indices[:, :match_count])
    probes = [probed.sentences[index] for index in probe_indices]
    matches = [other.sentences[index] for index in match_indices]
    return probes, matches


def _encode_texts(texts: Sequence[str], language: LanguageEncoder) -> dict[str, Vectors]:
    encodings = language.encoder.encode(texts)
    return {text: encoding.sentence_vector for text, encoding in zip(texts, encodings, strict=True)}


def _compute_mean_cosine(
    probes: Sequence[str],
    matches: Sequence[str],
    probe_vectors: dict[str, Vectors],
    match_vectors: dict[str, Vectors],
) -> float:
    """An untranslated copy of a probe is no match, so a document in the wrong language scores low."""
    match_matrix = np.array([match_vectors[match] for match in matches])
    match_keys = np.array(list(map(compute_word_key, matches)))
    best_cosines = [
        np.max(match_matrix @ probe_vectors[probe], initial=0, where=match_keys != compute_word_key(probe))
        for probe in probes
    ]
    return float(sum(best_cosines) / (len(probes) + _PROBE_PSEUDO_COUNT))
