"""Infer which of two texts is the source language, from their alphabets or from a file name."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from builder.readers.language_names import NamedLanguages
from builder.text.langid_model import get_model_code, is_supported_language, load_langid_model
from builder.text.tokenization import Pair

LETTER = re.compile(r"[^\W\d_]")


class SideOrder(Enum):
    SOURCE_FIRST = auto()
    TARGET_FIRST = auto()


def infer_order_from_alphabets(sample: Sequence[Pair], languages: NamedLanguages) -> SideOrder | None:
    """Return the order that has over twice the votes of the other, if any."""
    source_first_votes, target_first_votes = _count_votes(sample, languages)
    if source_first_votes > 2 * target_first_votes:
        return SideOrder.SOURCE_FIRST
    if target_first_votes > 2 * source_first_votes:
        return SideOrder.TARGET_FIRST
    return None


def infer_order_from_file_name(file_name: str, languages: NamedLanguages) -> SideOrder | None:
    """Return the order of the language pair in a name such as `X.az-en.tsv`, if it has just one."""
    source, target = languages

    def contains_pair(first: str, second: str) -> bool:
        return bool(re.search(rf"(?<![a-z]){first}[-_.]{second}(?![a-z])", file_name.lower()))

    is_source_first = contains_pair(source.name_pattern, target.name_pattern)
    is_target_first = contains_pair(target.name_pattern, source.name_pattern)
    if is_source_first == is_target_first:
        return None
    return SideOrder.SOURCE_FIRST if is_source_first else SideOrder.TARGET_FIRST


def are_sides_swapped(sample: Sequence[Pair], languages: NamedLanguages) -> bool:
    """Return whether to overrule a header or file name, which takes more votes than ordering columns."""
    source_first_votes, target_first_votes = _count_votes(sample, languages)
    return target_first_votes > 4 * source_first_votes and 3 * target_first_votes >= len(sample)


def _count_votes(pairs: Sequence[Pair], languages: NamedLanguages) -> tuple[int, int]:
    """Return the number of pairs that vote for source first, and for target first.

    A pair votes for the order that leaves fewer of its distinct letters outside the alphabets.
    """
    source_alphabet = set(languages[0].profile.alphabet)
    target_alphabet = set(languages[1].profile.alphabet)
    if not (source_alphabet and target_alphabet):
        return _count_model_votes(pairs, languages)
    source_first_votes = 0
    target_first_votes = 0
    for first_text, second_text in pairs:
        first_letters = set(LETTER.findall(first_text.lower()))
        second_letters = set(LETTER.findall(second_text.lower()))
        source_first_errors = len(first_letters - source_alphabet) + len(second_letters - target_alphabet)
        target_first_errors = len(first_letters - target_alphabet) + len(second_letters - source_alphabet)
        if source_first_errors < target_first_errors:
            source_first_votes += 1
        elif target_first_errors < source_first_errors:
            target_first_votes += 1
    return source_first_votes, target_first_votes


def _count_model_votes(pairs: Sequence[Pair], languages: NamedLanguages) -> tuple[int, int]:
    """Like `_count_votes`, but a text votes if py3langid finds it likeliest to be in one of the languages."""
    codes = [get_model_code(item.code) if is_supported_language(item.code) else None for item in languages]
    source_first_votes = 0
    target_first_votes = 0
    for pair in pairs:
        first_code, second_code = [load_langid_model().classify(text)[0] for text in pair]
        source_first_votes += first_code == codes[0] or second_code == codes[1]
        target_first_votes += first_code == codes[1] or second_code == codes[0]
    return source_first_votes, target_first_votes
