"""Match keys that find a sentence in a text, also where it is joined to others or trimmed."""

import re
from itertools import accumulate, pairwise

from builder.text.match_keys import compute_word_key
from builder.text.tokenization import WORD

_SENTENCE_END = re.compile(r"""[.!?…][»”"')\]]*\s+(?=\S)""")
# An initial or an abbreviation, whose full stop need not end a sentence.
_SHORT_WORD = re.compile(r"\b[^\W\d]{1,2}\.\s+$")
_CLAUSE_END = re.compile(r"[,;]\s|\s[—–-]\s")
_BRACKET = re.compile(r"\([^()]*\)")
# Bounds the work on a paragraph. A sentence with its initials has fewer segments than this.
_MAX_SEGMENTS_PER_SENTENCE = 8
# A key of this length counts as a sentence even where its boundaries are uncertain.
_MIN_SENTENCE_KEY_LENGTH = 12
_MIN_CLAUSE_KEY_LENGTH = 8


def split_segments(text: str) -> list[str]:
    """Split `text` at every position where a sentence may end."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    if not ends:
        return [text]
    return [text[start:end] for start, end in pairwise([0, *ends, len(text)])]


def compute_segment_key(text: str) -> str:
    """Return the word key of `text`, or "" if it has no word."""
    return compute_word_key(text) if WORD.search(text) else ""


def extract_match_keys(text: str) -> tuple[set[str], set[str]]:
    """Return the keys of the sentences of `text`, and of its fragments, which may be sentences elsewhere.

    Two texts overlap if a sentence of one is a sentence or a fragment of the other. A shared fragment
    alone is no overlap.
    """
    variants = {text}
    if "(" in text:
        # Two passes remove brackets that are nested once.
        without_brackets = _BRACKET.sub("", _BRACKET.sub("", text))
        if without_brackets.strip(" ."):
            variants.add(without_brackets)
    sentence_keys: set[str] = set()
    fragment_keys: set[str] = set()
    for variant in variants:
        _collect_keys(variant, sentence_keys, fragment_keys)
    return sentence_keys, fragment_keys - sentence_keys


def _collect_keys(text: str, sentence_keys: set[str], fragment_keys: set[str]) -> None:
    """Add the key of each run of consecutive segments, and of each of its prefixes that ends a clause."""
    segments = split_segments(text)
    clause_keys = [list(map(compute_segment_key, _CLAUSE_END.split(segment))) for segment in segments]
    text_key = "".join(map("".join, clause_keys))
    sentence_keys.add(text_key or text.strip())
    is_certain_boundary = [True, *map(_is_sentence_boundary, segments, segments[1:]), True]
    for first in range(len(segments)):
        key = ""
        for last in range(first, min(first + _MAX_SEGMENTS_PER_SENTENCE, len(segments))):
            *prefixes, key = accumulate(clause_keys[last], initial=key)
            fragment_keys.update(prefix for prefix in prefixes if len(prefix) >= _MIN_CLAUSE_KEY_LENGTH)
            if len(key) <= 1 or key.isdigit():
                continue
            has_certain_boundaries = is_certain_boundary[first] and is_certain_boundary[last + 1]
            if has_certain_boundaries or len(key) >= _MIN_SENTENCE_KEY_LENGTH:
                sentence_keys.add(key)
            else:
                fragment_keys.add(key)


def _is_sentence_boundary(segment: str, next_segment: str) -> bool:
    return not next_segment[0].islower() and not _SHORT_WORD.search(segment[-8:])
