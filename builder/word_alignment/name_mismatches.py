"""Detects a pair whose source names one entity where its target names another."""

from itertools import product
from typing import NamedTuple

import numpy as np

from builder.word_alignment.named_entities import MIN_NAME_LENGTH, NamedEntityMatcher
from builder.word_alignment.word_matching import WordAlignment

# The link strength above which two words fill the same position, or roughly the same position.
_STRONG_LINK = 0.5
_WEAK_LINK = 0.1
# Only a word above this similarity can be a name's translation.
_MIN_SIMILARITY = 0.25
# The lexicon probability above which two words count as translations.
_MIN_TRANSLATION_PROBABILITY = 0.4
# Words whose phonetic keys share this prefix may share a stem, so the lexicon cannot distinguish them.
_SHARED_PREFIX_LENGTH = 3
# A pair is a literal translation if its other words are linked to this degree. A different name in it is
# then not a paraphrase.
_MIN_LITERAL_LINK_RATE = 0.83


class NameCandidate(NamedTuple):
    """A capitalised word. It may also be merely sentence-initial, or an honorific use of a common word."""

    word_index: int
    is_sentence_initial: bool
    is_common_word: bool


def find_unmatched_names(
    alignment: WordAlignment, matcher: NamedEntityMatcher
) -> tuple[list[NameCandidate], list[NameCandidate]]:
    """Return each side's name candidates that no word of the other side translates or transliterates."""
    return _find_side_names(alignment, matcher, 0), _find_side_names(alignment, matcher, 1)


def find_name_mismatch(
    alignment: WordAlignment, source_names: list[NameCandidate], target_names: list[NameCandidate]
) -> tuple[int, int] | None:
    """Return the word indices of an unmatched source name and of a target name aligned to it, if any."""
    if not (source_names and target_names):
        return None
    is_literal = _is_literal(alignment, 0, source_names) and _is_literal(alignment, 1, target_names)
    for source_name, target_name in product(source_names, target_names):
        indices = source_name.word_index, target_name.word_index
        if alignment.links[indices] > _get_link_threshold(source_name, target_name, is_literal):
            return indices
    return None


def _is_literal(alignment: WordAlignment, side: int, names: list[NameCandidate]) -> bool:
    """Return whether nearly all words of `side`, apart from `names`, are linked."""
    link_mass = np.delete(alignment.link_mass[side], [name.word_index for name in names])
    return bool(link_mass.sum() >= _MIN_LITERAL_LINK_RATE * len(link_mass))


def _get_link_threshold(source: NameCandidate, target: NameCandidate, is_literal: bool) -> float:
    """Return the link strength that proves a mismatch. It rises with the doubt that both words are names."""
    if source.is_sentence_initial and target.is_sentence_initial:
        return np.inf
    if source.is_common_word and target.is_common_word:
        return np.inf
    if is_literal:
        return _WEAK_LINK
    if source.is_common_word or target.is_common_word:
        return np.inf
    if source.is_sentence_initial or target.is_sentence_initial:
        return _STRONG_LINK
    return _WEAK_LINK


def _find_side_names(alignment: WordAlignment, matcher: NamedEntityMatcher, side: int) -> list[NameCandidate]:
    sentence = alignment.sides[side]
    unmatched = []
    for index, word in enumerate(sentence.words):
        if not word.istitle() or len(word) < MIN_NAME_LENGTH:
            continue
        name = NameCandidate(
            index, sentence.sentence_initial_flags[index], matcher.is_common_word(side, word)
        )
        if name.is_sentence_initial and name.is_common_word:
            continue
        if not _has_equivalent(alignment, matcher, side, index):
            unmatched.append(name)
    return unmatched


def _has_equivalent(alignment: WordAlignment, matcher: NamedEntityMatcher, side: int, index: int) -> bool:
    if side == 0:
        target_indices = np.flatnonzero(alignment.similarity[index] > _MIN_SIMILARITY).tolist()
        return any(_is_equivalent(alignment, matcher, index, target) for target in target_indices)
    source_indices = np.flatnonzero(alignment.similarity[:, index] > _MIN_SIMILARITY).tolist()
    return any(_is_equivalent(alignment, matcher, source, index) for source in source_indices)


def _is_equivalent(
    alignment: WordAlignment, matcher: NamedEntityMatcher, source_index: int, target_index: int
) -> bool:
    """Return whether the two words are the same name, or translations according to the lexicon."""
    source, target = alignment.sides
    if matcher.is_same_name(source.words[source_index], target.words[target_index]):
        return True
    source_prefix = source.phonetic_keys[source_index][:_SHARED_PREFIX_LENGTH]
    target_prefix = target.phonetic_keys[target_index][:_SHARED_PREFIX_LENGTH]
    if source_prefix == target_prefix:
        return False
    return bool(alignment.lexicon_probabilities[source_index, target_index] > _MIN_TRANSLATION_PROBABILITY)
