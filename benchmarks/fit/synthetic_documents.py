"""Synthetic document pairs with gold links, from sentence pairs that are split, merged and omitted."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

from benchmarks.mining_inputs import create_document_pair
from builder.languages import load_profile_or_default
from builder.sentence_alignment.document import DocumentPair
from builder.sentence_alignment.links import Link
from builder.text.sentence_splitter import SentenceSplitter
from builder.text.tokenization import Pair

# The sentences of two sides.
SentenceLists = tuple[list[str], list[str]]
# The relative frequency of each edit that `_apply_edit` implements. The order affects the random draws.
EditWeights = Mapping[str, float]

# For fitting the local search: a comparable article, and a translated one.
_COMPARABLE_ARTICLE = {"keep": 30, "split": 12, "split twice": 2, "shift": 3, "omit": 45, "truncate": 8}
_TRANSLATED_ARTICLE = {"keep": 68, "split": 17, "split twice": 4, "shift": 4, "omit": 6, "truncate": 1}
# For fitting the CRF: monotonic translations.
CLOSE_TRANSLATION: dict[str, float] = {
    "keep": 68,
    "split": 11,
    "split twice": 2,
    "merge": 6,
    "shift": 3,
    "omit": 7,
    "truncate": 3,
}
LOOSE_TRANSLATION = CLOSE_TRANSLATION | {
    "keep": 45,
    "split": 14,
    "merge twice": 3,
    "split twice": 4,
    "truncate": 6,
    "caption": 3,
    "mismatch": 3,
}
# Approximates the gold link shapes in Text+Berg's development set, which is disjoint from its test set.
FREE_TRANSLATION = LOOSE_TRANSLATION | {"merge": 11, "shift": 7, "omit": 2, "caption": 1.5, "mismatch": 0.5}
_MONOTONIC_EDIT_COUNT = 60
# In a monotonic document, omissions and captions come in runs, with a length drawn from these.
_GAP_LENGTHS = 1, 1, 1, 2, 3, 6
_SPLIT_POINT = re.compile(r"(?:,| \w{1,3}) (?=\w)")


class SyntheticDocument(NamedTuple):
    pair: DocumentPair
    gold_links: list[Link]


def generate_documents(
    pairs: Iterable[Pair],
    document_count: int,
    random: Random,
    codes: str = "ba-ru",
    monotonic_edit_weights: EditWeights | None = None,
) -> Iterator[SyntheticDocument]:
    """Yield monotonic translations or, without `monotonic_edit_weights`, comparable and translated articles.

    A pair that already has several sentences on one side stays one link. Documents with no link are skipped.
    """
    units = _split_into_units(pairs, codes)
    for index in range(document_count):
        if monotonic_edit_weights:
            edits = _draw_edits(monotonic_edit_weights, _MONOTONIC_EDIT_COUNT, random)
        elif index % 3 == 0:
            edits = _draw_edits(_TRANSLATED_ARTICLE, 25, random)
        else:
            edits = _draw_edits(_COMPARABLE_ARTICLE, random.choice((4, 10, 25)), random)
        sides, links = _build_document(edits, units, random, has_long_gaps=bool(monotonic_edit_weights))
        if monotonic_edit_weights and index % 2:
            _replace_final_periods(sides, links, random)
        if links:
            yield SyntheticDocument(create_document_pair(*sides), links)


def _split_into_units(pairs: Iterable[Pair], codes: str) -> Iterator[SentenceLists]:
    """Yield the sentences of each pair that has one sentence on one side and at most three on the other."""
    splitters = [
        SentenceSplitter(profile.prose, profile.alphabet)
        for profile in map(load_profile_or_default, codes.split("-"))
    ]
    for source_text, target_text in pairs:
        source = splitters[0].split(source_text)[0]
        target = splitters[1].split(target_text)[0]
        if min(len(source), len(target)) == 1 and max(len(source), len(target)) <= 3:
            yield source, target


def _draw_edits(edit_weights: EditWeights, edit_count: int, random: Random) -> list[str]:
    return random.choices(list(edit_weights), list(edit_weights.values()), k=edit_count)


def _build_document(
    edits: Sequence[str], units: Iterator[SentenceLists], random: Random, has_long_gaps: bool
) -> tuple[SentenceLists, list[Link]]:
    source: list[str] = []
    target: list[str] = []
    links = []
    swapped_units = ((unit[1], unit[0]) for unit in units)
    for edit in edits:
        edits_source = random.choice((True, False))
        repeat_count = 1
        if has_long_gaps and edit in ("omit", "caption"):
            repeat_count = random.choice(_GAP_LENGTHS)
        for _ in range(repeat_count):
            if edits_source:
                new_source, new_target = _apply_edit(edit, units, random)
            else:
                new_target, new_source = _apply_edit(edit, swapped_units, random)
            if new_source and new_target and edit != "mismatch":
                source_span = range(len(source), len(source) + len(new_source))
                target_span = range(len(target), len(target) + len(new_target))
                links.append(Link(source_span, target_span))
            source += new_source
            target += new_target
    return (source, target), links


def _replace_final_periods(sides: SentenceLists, links: Sequence[Link], random: Random) -> None:
    """End some sentences with a colon or semicolon, in place.

    Laws, lists and many sentence splitters break lines there, and not always on both sides.
    """
    for link in links:
        link_end_probability = 0.8 if random.random() < 0.1 else 0.03
        punctuation = random.choice(":;")
        for sentences, span in zip(sides, link, strict=True):
            for index in span:
                probability = link_end_probability if index == span[-1] else 0.35
                is_replaceable = sentences[index].endswith(".") and index + 1 < len(sentences)
                if random.random() < probability and is_replaceable:
                    sentences[index] = sentences[index][:-1] + punctuation
                    if punctuation == ";" or random.random() < 0.5:
                        sentences[index + 1] = _lowercase_initial(sentences[index + 1])


def _apply_edit(edit: str, units: Iterator[SentenceLists], random: Random) -> SentenceLists:
    """Consume one or more units and edit their first side. Return (edited side, other side)."""
    edited, other = next(units)
    if edit == "omit":
        # Short sentences are unaligned too, and must not be mistaken for part of a neighbor.
        if random.random() < 0.3:
            edited = [random.choice(_split_last_sentence(edited, random))]
        other = []
    elif edit == "caption":
        words = edited[0].split()[: random.randint(1, 6)]
        edited = [" ".join(words) + random.choice(("", "."))]
        other = []
    elif edit == "mismatch":
        # Two unrelated sentences at the same position.
        other = next(units)[1]
    elif edit == "truncate":
        edited = [max(_split_last_sentence(edited, random), key=len)]
    elif edit in ("merge", "merge twice"):
        for _ in range(2 if edit == "merge twice" else 1):
            next_edited, next_other = next(units)
            if len(edited + next_edited) == 2 and len(other + next_other) <= 4:
                edited = [_merge_sentences(edited[0], next_edited[0])]
                other = other + next_other
    elif edit == "shift":
        # Move a sentence boundary, which gives a 2-2 link.
        next_edited, next_other = next(units)
        parts = _split_last_sentence(next_edited, random)
        if len(parts) == 2 and len(edited + other + next_other) == 3:
            edited = [_merge_sentences(edited[0], parts[0]), parts[1]]
            other = other + next_other
    elif edit in ("split", "split twice") and len(other) == 1:
        for _ in range(2 if edit == "split twice" else 1):
            edited = _split_last_sentence(edited, random)
    return edited, other


def _merge_sentences(first: str, second: str) -> str:
    return f"{first[:-1]}, {_lowercase_initial(second)}"


def _lowercase_initial(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _split_last_sentence(sentences: list[str], random: Random) -> list[str]:
    """Split at a random comma or short word, if there is one and there are at most two sentences."""
    text = sentences[-1]
    split_points = [match for match in _SPLIT_POINT.finditer(text) if 12 < match.start() < len(text) - 16]
    if not split_points or len(sentences) > 2:
        return sentences
    start, end = random.choice(split_points).span()
    return [*sentences[:-1], f"{text[:start]}.", text[end].upper() + text[end + 1 :]]
