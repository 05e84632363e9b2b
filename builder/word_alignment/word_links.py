"""Bilingual lexicon extraction for the glossary: mutual-best word links under the phi coefficient."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from builder.text.tokenization import WORD, Pair, fold_case
from builder.word_alignment.bag_of_words import build_term_matrix
from builder.word_alignment.cooccurrence import (
    compute_cell_keys,
    count_cooccurrences,
    find_link_candidates,
    split_pair_blocks,
)

# Includes inner hyphens, underscores and apostrophes.
_COMPOUND_WORD = re.compile(rf"{WORD.pattern}(?:[-_'’]{WORD.pattern})*")
_MAX_WORDS = 60
# The inflected forms of a word pool their counts under a prefix of this many characters.
_STEM_LENGTH = 5
_MIN_LINK_COUNT = 3
_MIN_PHI = 0.25
# Words that always co-occur are indistinguishable, so a link must outscore its competitors by this factor.
_MIN_SCORE_RATIO = 1.3
# Of the pairs that contain the source word, the share in which it must be linked to the target word's stem.
_MIN_LINK_SHARE = 0.4
# A word is part of a multiword expression if it has the same unlinked neighbour in this share of its pairs.
_MIN_COLLOCATION_SHARE = 0.6
# That neighbour may inflect, so it is compared by a prefix of this many characters.
_NEIGHBOUR_STEM_LENGTH = 3


def extract_headwords(text: str) -> dict[str, str]:
    """Map each distinct headword of `text`, in order of first occurrence, to its last surface form."""
    surface_forms = _COMPOUND_WORD.findall(text)
    headwords = dict(zip(map(_to_headword, surface_forms), surface_forms, strict=True))
    headwords.pop("", None)
    return headwords


@lru_cache(500_000)
def _to_headword(word: str) -> str:
    """Return `word` in lower case, or "" if it is a single character or contains a digit."""
    return fold_case(word) if len(word) > 1 and not any(map(str.isdigit, word)) else ""


def extract_word_translations(pairs: Sequence[Pair]) -> dict[str, str]:
    """Map each source word to its most frequently linked target word among those that pass the thresholds."""
    source = _TokenizedSide([pair[0] for pair in pairs])
    target = _TokenizedSide([pair[1] for pair in pairs])
    links = dict(_link_words(source, target))
    word_counts = Counter(source.words)
    link_counts = Counter(
        (source.words[source_index], target.words[target_index])
        for source_index, target_index in links.items()
    )
    stem_link_counts: Counter[Pair] = Counter()
    for (word, translation), link_count in link_counts.items():
        stem_link_counts[word, translation[:_STEM_LENGTH]] += link_count
    expression_parts = _find_expression_parts(source, links, word_counts)

    translations = {}
    # In ascending order of count, so that a word's most frequent link overwrites its others.
    for (word, translation), link_count in reversed(link_counts.most_common()):
        if link_count < _MIN_LINK_COUNT or word in expression_parts:
            continue
        if stem_link_counts[word, translation[:_STEM_LENGTH]] < _MIN_LINK_SHARE * word_counts[word]:
            continue
        # A foreign name that both sides copy is not a translation.
        if word == translation and word.isascii():
            continue
        translations[word] = translation
    return translations


class _TokenizedSide:
    """The distinct headwords of each text in one language."""

    def __init__(self, texts: Sequence[str]) -> None:
        sentences = [list(extract_headwords(text))[:_MAX_WORDS] for text in texts]
        # The words of all texts, concatenated. A word index refers to this list.
        self.words = [word for sentence in sentences for word in sentence]
        stems = {word: word[:_STEM_LENGTH] for word in set(self.words)}
        # Shape (text, stem). Its stored entries correspond one to one to `words`.
        _, self.stem_matrix = build_term_matrix(map(stems.__getitem__, sentence) for sentence in sentences)
        self._text_offsets = set(self.stem_matrix.indptr.tolist())

    def find_neighbours(self, word_index: int) -> Iterator[int]:
        """Yield the indices of the adjacent words within the same text."""
        if word_index not in self._text_offsets:
            yield word_index - 1
        if word_index + 1 not in self._text_offsets:
            yield word_index + 1

    def build_binary_matrix(self) -> sparse.csr_array:
        # The comparison merges duplicate entries in its operand, hence the copy.
        return (self.stem_matrix.copy() > 0).astype(np.int32)


def _find_expression_parts(
    source: _TokenizedSide, links: Mapping[int, int], word_counts: Counter[str]
) -> set[str]:
    """Return the words that belong to a multiword expression, such as "нисә" in "бер нисә" (several)."""
    collocation_counts = Counter(
        (source.words[word_index], source.words[neighbour_index][:_NEIGHBOUR_STEM_LENGTH])
        for word_index in links
        for neighbour_index in source.find_neighbours(word_index)
        if neighbour_index not in links
    )
    return {
        word
        for (word, _), count in collocation_counts.items()
        if count >= _MIN_COLLOCATION_SHARE * word_counts[word]
    }


def _link_words(source: _TokenizedSide, target: _TokenizedSide) -> Iterator[tuple[int, int]]:
    """Yield the indices of each source and target word of a pair that are each other's clear best match."""
    phi_table = _build_phi_table(source, target)
    cell_keys = compute_cell_keys(phi_table)
    for rows in split_pair_blocks(source.stem_matrix.shape[0], cell_keys):
        candidates = find_link_candidates(source.stem_matrix[rows], target.stem_matrix[rows], cell_keys)
        scores = phi_table.data[candidates.cells]
        is_link = (
            (scores >= _MIN_PHI)
            & _mark_clear_maxima(scores, candidates.source_entries)
            & _mark_clear_maxima(scores, candidates.target_entries)
        )
        source_indices = candidates.source_entries[is_link] + source.stem_matrix.indptr[rows.start]
        target_indices = candidates.target_entries[is_link] + target.stem_matrix.indptr[rows.start]
        yield from zip(source_indices.tolist(), target_indices.tolist(), strict=True)


def _mark_clear_maxima(scores: NDArray[np.float64], word_entries: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Return whether each candidate outscores all other candidates of its word by _MIN_SCORE_RATIO."""
    max_scores = np.zeros(word_entries.max(initial=0) + 1)
    np.maximum.at(max_scores, word_entries, scores)
    is_near_max = _MIN_SCORE_RATIO * scores >= max_scores[word_entries]
    near_max_counts = np.bincount(word_entries, is_near_max)
    return np.asarray(is_near_max & (near_max_counts[word_entries] == 1))


def _build_phi_table(source: _TokenizedSide, target: _TokenizedSide) -> sparse.coo_array:
    """Return the (source stem, target stem) phi coefficients that can make a link or compete with one."""
    cooccurrences = count_cooccurrences(source.build_binary_matrix(), target.build_binary_matrix())
    cooccurrences = cooccurrences.select_cells(cooccurrences.joint_counts >= _MIN_LINK_COUNT)
    phi = cooccurrences.compute_phi()
    is_competitive = phi >= _MIN_PHI / _MIN_SCORE_RATIO
    return cooccurrences.select_cells(is_competitive).build_table(phi[is_competitive])
