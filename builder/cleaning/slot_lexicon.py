"""Word translations in bot-generated template lines, and the slots in which each word occurs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from builder.text.tokenization import WORD, Pair, Span
from builder.word_alignment.bag_of_words import build_term_matrix
from builder.word_alignment.cooccurrence import count_cooccurrences

# Two words are translations if they co-occur in this many pairs, above this Ochiai coefficient.
_MIN_JOINT_COUNT = 4
_MIN_ASSOCIATION = 0.45
# The coefficient must also reach this fraction of that of each word's best link.
_MIN_RATIO_TO_BEST = 0.95
# In a context with this many words of the lexicon, a word outside the lexicon is a rare value of the slot.
_MIN_SLOT_VALUE_COUNT = 3
# Words that share a prefix of this length may be forms of one word.
_STEM_LENGTH = 4

# Maps a lower-case word to its translations.
_TranslationTable = dict[str, set[str]]


class _Slot(NamedTuple):
    """A lower-cased word in its trigram context. A neighbour is "" if it is a name, a number or absent."""

    left: str
    word: str
    right: str

    @property
    def bigrams(self) -> list["_Slot"]:
        """The one-sided contexts. One lower-case neighbour identifies a slot; blanks count only together."""
        contexts = []
        if self.left:
            contexts.append(_Slot(self.left, self.word, ""))
        if self.right:
            contexts.append(_Slot("", self.word, self.right))
        return contexts or [self]


def _find_slots(text: str) -> dict[_Slot, Span]:
    matches = list(WORD.finditer(text))
    context_words = [match[0] if match[0].islower() and match[0].isalpha() else "" for match in matches]
    padded = ["", *context_words, ""]
    return {
        _Slot(padded[index], match[0].lower(), padded[index + 2]): match.span()
        for index, match in enumerate(matches)
    }


class SlotLexicon:
    """A lexicon of the words in template lines. Its lists are indexed by side: 0 for source, 1 for target."""

    def __init__(self, lines: Sequence[Pair]) -> None:
        self._translations = _link_words_competitively(lines)
        known_slots = [
            {slot for pair in lines for slot in _find_slots(pair[side]) if slot.word in translations}
            for side, translations in enumerate(self._translations)
        ]
        # The contexts in which each word of the lexicon occurs.
        self._known_bigrams = [{bigram for slot in slots for bigram in slot.bigrams} for slots in known_slots]
        self._values_by_context = list(map(_index_slot_values, known_slots))
        self._constant_partners = [self._find_constant_partners(side, lines) for side in (0, 1)]

    def _find_constant_partners(self, side: int, lines: Sequence[Pair]) -> _TranslationTable:
        """Map each rare slot value to the other side's words of the lexicon that always occur with it."""
        partners: _TranslationTable = {}
        for pair in lines:
            for left, word, right in _find_slots(pair[side]):
                if word not in self._translations[side] and (left, right) in self._values_by_context[side]:
                    other_words = self._translations[1 - side].keys() & _extract_distinct_words(
                        pair[1 - side]
                    )
                    partners[word] = partners.get(word, other_words) & other_words
        return partners

    def is_translation(self, source_word: str, target_word: str) -> bool:
        return target_word.lower() in self._translations[0].get(source_word.lower(), ())

    def find_slot_mismatch(self, pair: Pair) -> tuple[list[Span], list[Span]] | None:
        """Return the spans of a source word and a target word that fill one slot with different values.

        Each word occupies a slot known for the other's translation, such as "doctor" opposite "judge".
        """
        source_spans = _find_slots(pair[0])
        target_spans = _find_slots(pair[1])
        source_slots = self._find_untranslated_slots(0, source_spans, target_spans)
        target_slots = self._find_untranslated_slots(1, target_spans, source_spans)
        for source_slot, target_slot in product(source_slots, target_slots):
            fits_source = self._can_fill_slot(0, source_slot, target_slot.word)
            if fits_source and self._can_fill_slot(1, target_slot, source_slot.word):
                return [source_spans[source_slot]], [target_spans[target_slot]]
        for source_slot, target_slot in product(source_slots, target_spans):
            if self._is_rare_value(1, target_slot, source_slot.word, target_spans):
                return [source_spans[source_slot]], [target_spans[target_slot]]
        for source_slot, target_slot in product(source_spans, target_slots):
            if self._is_rare_value(0, source_slot, target_slot.word, source_spans):
                return [source_spans[source_slot]], [target_spans[target_slot]]
        return None

    def _is_rare_value(self, side: int, slot: _Slot, other_word: str, slots: Iterable[_Slot]) -> bool:
        """Return whether `slot` has a rare value where the translation of `other_word` usually stands.

        A value that occurs only with `other_word` may be a synonym. No word of `slots`, which are all those
        of the text, may be a form of the translation.
        """
        translations = self._translations[1 - side][other_word]
        values = self._values_by_context[side].get((slot.left, slot.right), ())
        partners = self._constant_partners[side].get(slot.word)
        if partners is None or other_word in partners or translations.isdisjoint(values):
            return False
        stems = {word[:_STEM_LENGTH] for word in (other_word, *translations)}
        return all(other.word[:_STEM_LENGTH] not in stems for other in slots)

    def _find_untranslated_slots(
        self, side: int, slots: dict[_Slot, Span], other_slots: dict[_Slot, Span]
    ) -> list[_Slot]:
        """Return the `slots` whose word is in the lexicon but has no translation in `other_slots`."""
        translations = self._translations[side]
        other_words = {slot.word for slot in other_slots}
        return [
            slot
            for slot in slots
            if slot.word in translations and translations[slot.word].isdisjoint(other_words)
        ]

    def _can_fill_slot(self, side: int, slot: _Slot, other_word: str) -> bool:
        """Return whether a translation of `other_word`, from the other side, is known in `slot`'s context."""
        return any(
            bigram in self._known_bigrams[side]
            for word in self._translations[1 - side][other_word]
            for bigram in slot._replace(word=word).bigrams
        )


def _index_slot_values(slots: Iterable[_Slot]) -> dict[tuple[str, str], set[str]]:
    """Return the words of each (left, right) context that has enough of them to be a template's slot."""
    values_by_context = defaultdict(set)
    for slot in slots:
        if slot.left or slot.right:
            values_by_context[slot.left, slot.right].add(slot.word)
    return {
        context: values
        for context, values in values_by_context.items()
        if len(values) >= _MIN_SLOT_VALUE_COUNT
    }


def _extract_distinct_words(text: str) -> list[str]:
    return [word for word in dict.fromkeys(WORD.findall(text.lower())) if word.isalpha()]


def _link_words_competitively(pairs: Sequence[Pair]) -> tuple[_TranslationTable, _TranslationTable]:
    """Return the source-to-target and target-to-source tables, by competitive linking of word types.

    Links are taken in descending order of association, and a word accepts only near-ties of its first link.
    So a template's constant words are not also linked to the values of its slots.
    """
    source_words, source_matrix = build_term_matrix(_extract_distinct_words(pair[0]) for pair in pairs)
    target_words, target_matrix = build_term_matrix(_extract_distinct_words(pair[1]) for pair in pairs)
    cooccurrences = count_cooccurrences(source_matrix, target_matrix)
    cooccurrences = cooccurrences.select_cells(cooccurrences.joint_counts >= _MIN_JOINT_COUNT)
    association = cooccurrences.compute_ochiai()
    cells = np.flatnonzero(association > _MIN_ASSOCIATION)

    source_to_target: _TranslationTable = {}
    target_to_source: _TranslationTable = {}
    best_source_scores: dict[str, float] = {}
    best_target_scores: dict[str, float] = {}
    for cell in cells[np.argsort(-association[cells], kind="stable")]:
        source_word = source_words[cooccurrences.source_ids[cell]]
        target_word = target_words[cooccurrences.target_ids[cell]]
        score = association[cell]
        best_score = max(best_source_scores.get(source_word, 0), best_target_scores.get(target_word, 0))
        if score >= _MIN_RATIO_TO_BEST * best_score:
            best_source_scores.setdefault(source_word, score)
            best_target_scores.setdefault(target_word, score)
            source_to_target.setdefault(source_word, set()).add(target_word)
            target_to_source.setdefault(target_word, set()).add(source_word)
    return source_to_target, target_to_source
