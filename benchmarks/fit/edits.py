"""Synthetic perturbations of one side of a true pair. They are language-independent."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations, pairwise
from random import Random
from typing import NamedTuple

from rapidfuzz.distance import Indel

from builder.text.tokenization import WORD, Span

_CONTENT_WORD = re.compile(r"\b[^\W\d]{5,}\b")
_NUMBER = re.compile(r"(?<![\d.,:])\d+(?:[ .,:]\d+)*")
_NON_INITIAL_WORD = re.compile(r"(?<=[\w,] )[^\W\d]{3,}\b")
_CLAUSE = re.compile(r", [^,()«»\"—:;.]{12,90}(?=[,.])")
_PARENTHETICAL = re.compile(r" \([^()]+\)")
# A comma, or a short word such as "and".
_NAME_SEPARATOR = re.compile(r", | \w{1,4} ")
_MIN_CLAUSE_LENGTH = 12


class Replacement(NamedTuple):
    """Replaces the characters from `start` to `stop` with `text`."""

    start: int
    stop: int
    text: str


# The replacements that make up one perturbation.
Edit = list[Replacement]


def apply_edit(text: str, edit: Sequence[Replacement]) -> str:
    for start, stop, replacement in sorted(edit, reverse=True):
        text = text[:start] + replacement + text[stop:]
    return text


class EditGenerator:
    """Each method yields the edits of its kind that fit a text. Insertions come from `sentences`."""

    def __init__(self, sentences: Sequence[str], random: Random) -> None:
        self._sentences = sentences
        self._random = random
        self._clauses = [clause for text in sentences for clause in _CLAUSE.findall(text)]
        self._parentheticals = [match for text in sentences for match in _PARENTHETICAL.findall(text)]
        self._names = [name[0] for text in sentences for name in _find_names(text)]
        self._name_separators = [
            text[first.end() : second.start()]
            for text in sentences
            for first, second in pairwise(_find_names(text))
            if _NAME_SEPARATOR.fullmatch(text[first.end() : second.start()])
        ]
        self._words_by_suffix: dict[str, list[str]] = {}
        for text in sentences:
            for word in filter(str.islower, _CONTENT_WORD.findall(text)):
                self._words_by_suffix.setdefault(word[-2:], []).append(word)

    @property
    def generators_by_kind(self) -> dict[str, Callable[[str], Iterator[Edit]]]:
        return {
            "clause_added": self.add_clause,
            "bracket_added": self.add_parenthetical,
            "phrase_added": self.add_phrase,
            "name_added": self.add_name,
            "clause_cut": self.delete_clause,
            "tail_cut": self.delete_tail,
            "phrase_cut": self.delete_phrase,
            "word_changed": self.replace_word,
            "name_changed": self.replace_name,
            "swapped": self.swap_entities,
        }

    def add_clause(self, text: str) -> Iterator[Edit]:
        clause = self._random.choice(self._clauses)
        for boundary in re.finditer(r", |\.$", text):
            yield _insert_at(boundary.start(), clause)
        yield [Replacement(0, 1, f"{clause[2].upper()}{clause[3:]}, {text[0].lower()}")]

    def add_parenthetical(self, text: str) -> Iterator[Edit]:
        parenthetical = self._random.choice(self._parentheticals)
        for word in _CONTENT_WORD.finditer(text):
            yield _insert_at(word.end(), parenthetical)

    def add_phrase(self, text: str) -> Iterator[Edit]:
        donor_text = self._random.choice(self._sentences)
        if spans := self._find_phrase_spans(donor_text):
            start, stop = self._random.choice(spans)
            for word in _CONTENT_WORD.finditer(text):
                yield _insert_at(word.end(), donor_text[start:stop])

    def add_name(self, text: str) -> Iterator[Edit]:
        insertion = self._random.choice(self._name_separators) + self._random.choice(self._names)
        for name in _find_names(text):
            yield _insert_at(name.end(), insertion)

    def delete_clause(self, text: str) -> Iterator[Edit]:
        for clause in _CLAUSE.finditer(text):
            if len(clause[0]) < 0.6 * len(text):
                yield [Replacement(*clause.span(), "")]
        # The opening clause, up to a comma or a short word.
        for boundary in re.finditer(r"(?:,| \w{1,3}) (?=\w)", text):
            if _MIN_CLAUSE_LENGTH < boundary.end() < 0.5 * len(text):
                yield [Replacement(0, boundary.end() + 1, text[boundary.end()].upper())]

    def delete_tail(self, text: str) -> Iterator[Edit]:
        for comma in re.finditer(", ", text):
            if _MIN_CLAUSE_LENGTH < len(text) - comma.start() < 0.65 * len(text):
                yield [Replacement(comma.start(), len(text) - 1, "")]

    def replace_clause(self, text: str) -> Iterator[Edit]:
        """Each side then has a clause that the other lacks, as where two articles share only some facts."""
        clause = self._random.choice(self._clauses)
        for [deletion] in self.delete_tail(text):
            yield [deletion._replace(text=clause)]

    def delete_phrase(self, text: str) -> Iterator[Edit]:
        for start, stop in self._find_phrase_spans(text):
            if stop - start < len(text) / 2:
                yield [Replacement(start, stop, "")]

    def replace_word(self, text: str) -> Iterator[Edit]:
        """The new word has the same suffix, so that the sentence is likely to stay grammatical."""
        for word in _CONTENT_WORD.finditer(text):
            new_word = self._random.choice(self._words_by_suffix.get(word[0][-2:], [word[0]]))
            if word[0].islower() and new_word[:4] != word[0][:4]:
                yield [Replacement(*word.span(), new_word)]

    def replace_name(self, text: str) -> Iterator[Edit]:
        """The new name is the most similar of a random sample, since confused names often look alike."""
        candidates = self._random.sample(self._names, self._random.choice((1, 1, 30)))
        for name in _find_names(text):
            new_name = max(candidates, key=partial(Indel.normalized_similarity, name[0]))
            if new_name[:3] != name[0][:3]:
                yield [Replacement(*name.span(), new_name)]

    def swap_entities(self, text: str) -> Iterator[Edit]:
        """Swap two names or two numbers, unless they are items of one list, whose order is irrelevant."""
        for entities in _find_names(text), list(_NUMBER.finditer(text)):
            for first, second in combinations(entities, 2):
                words_between = WORD.findall(text[first.end() : second.start()])
                are_separated = any(word.islower() and len(word) > 3 for word in words_between)
                if are_separated and first[0][:4] != second[0][:4]:
                    yield [Replacement(*first.span(), second[0]), Replacement(*second.span(), first[0])]

    def _find_phrase_spans(self, text: str) -> list[Span]:
        """Return the runs of two to four words that end in a long word, each with its leading space."""
        leading_word_count = self._random.choice((1, 1, 1, 2, 2, 3))
        pattern = re.compile(rf"(?=((?: [^\W\d]+){{{leading_word_count}}} [^\W\d]{{5,}})(?![\w-]))")
        return [match.span(1) for match in pattern.finditer(text)]


def _insert_at(offset: int, text: str) -> Edit:
    return [Replacement(offset, offset, text)]


def _find_names(text: str) -> list[re.Match[str]]:
    return [word for word in _NON_INITIAL_WORD.finditer(text) if word[0].istitle()]
