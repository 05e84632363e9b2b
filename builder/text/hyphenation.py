"""Dehyphenation: tell the hyphen of a line break from that of a compound, by the words that are known."""

import re
from collections.abc import Sequence

from builder.text.word_list import HYPHENATED_WORD, LETTER, WordList

# A document is hyphenated, and an unknown word in it is presumed to be no compound, if this fraction of the
# known words at its line ends are none. With no known word, hyphens must end this fraction of its lines.
_MIN_BROKEN_FRACTION = 0.2
_MIN_HYPHENATED_FRACTION = 0.08
# A match of a word's prefix counts if it reaches this far past the hyphen, since the ending may be inflected.
_MIN_MATCH_LENGTH = 3
# A shorter fragment is too often a word by chance.
_MIN_COMPONENT_LENGTH = 4
# A known word of this length is seldom the mere end of an unknown one.
_MIN_LONG_COMPONENT_LENGTH = 7
_MAX_WORD_LENGTH = 50
_FRAGMENT = rf"{LETTER}{{1,{_MAX_WORD_LENGTH}}}+"
_LINE_END_HYPHEN = re.compile(rf"(?<!\w)({_FRAGMENT})-\n(?=({_FRAGMENT}))")
_BROKEN_WORD = re.compile(rf"(?<!\w){_FRAGMENT}(?:-\n{_FRAGMENT})+")
_INLINE_HYPHEN = re.compile(rf"(?<![\w-])({_FRAGMENT})- ?({_FRAGMENT})(?![\w-])")
# OCR writes "¬" for the hyphen of a line break. Neither it nor a soft hyphen belongs to a compound.
_OPTIONAL_HYPHEN = re.compile(rf"[¬\xad](?<={LETTER}.)(?:(?<=¬)\s*|\n)(?={LETTER})")
_UNICODE_HYPHEN = re.compile(r"[\u2010\u2011](?=\n)")


def join_line_end_fragments(text: str, bundled_words: WordList) -> str:
    """Remove each line break inside a word, and the hyphen before it unless the word is a compound."""
    text = _UNICODE_HYPHEN.sub("-", remove_optional_hyphens(text))
    if "-\n" not in text:
        return text
    document_words = WordList(HYPHENATED_WORD.findall(_BROKEN_WORD.sub(" ", text)))
    word_lists = [document_words, bundled_words]
    decisions = {
        (left, right): _classify_hyphen(left.lower(), right.lower(), word_lists)
        for left, right in _LINE_END_HYPHEN.findall(text)
    }
    known_decisions = [decision for decision in decisions.values() if decision is not None]
    line_count = text.count("\n") + 1
    if known_decisions:
        is_hyphenated = known_decisions.count(False) >= _MIN_BROKEN_FRACTION * len(known_decisions)
    else:
        is_hyphenated = text.count("-\n") > _MIN_HYPHENATED_FRACTION * line_count

    def join_fragments(match: re.Match[str]) -> str:
        left, right = match.groups()
        is_compound = decisions[left, right]
        if right[0].isupper() != (left.isupper() and len(left) > 1):
            # "Санкт-Петербург", or an acronym with a suffix.
            is_compound = is_compound is not False or right[0].isupper()
        elif is_compound is None:
            is_compound = not is_hyphenated or _has_two_components(left.lower(), right.lower(), word_lists)
        return f"{left}-" if is_compound else left

    return re.sub(r"(?<=\w-)\n(?=\w)", "", _LINE_END_HYPHEN.sub(join_fragments, text))


def remove_optional_hyphens(text: str) -> str:
    return _OPTIONAL_HYPHEN.sub("", text) if "¬" in text or "\xad" in text else text


def remove_inline_hyphens(text: str, words: WordList) -> str:
    """Repair "информа-ции" and "информа- ции" in text whose lines have already been joined."""

    def join_fragments(match: re.Match[str]) -> str:
        left, right = match.groups()
        if min(len(left), len(right)) < 2 or not (left[1:] + right).islower():
            return match[0]
        lowercase_left = left.lower()
        if lowercase_left + right not in words or words.has_prefix(f"{lowercase_left}-{right[:2]}"):
            return match[0]
        may_be_compound = right in words and (
            lowercase_left in words or len(right) >= _MIN_LONG_COMPONENT_LENGTH
        )
        return match[0] if may_be_compound and " " not in match[0] else left + right

    return _INLINE_HYPHEN.sub(join_fragments, text) if "-" in text and words else text


def _classify_hyphen(left: str, right: str, word_lists: Sequence[WordList]) -> bool | None:
    """Return True for a compound, False for one word, or None. The longest known prefix decides."""
    for words in word_lists:
        if f"{left}-{right}" in words or left + right in words:
            return f"{left}-{right}" in words
    for length in range(len(right), min(_MIN_MATCH_LENGTH, len(right)) - 1, -1):
        for words in word_lists:
            if words.has_prefix(f"{left}-{right[:length]}"):
                return True
            if words.has_prefix(left + right[:length]):
                return False
    is_left_known = any(left in words or words.has_prefix(f"{left}-") for words in word_lists)
    # A fragment that is no word, but is the start of one.
    if not is_left_known and any(words.has_prefix(left + right[0]) for words in word_lists):
        return None if _is_component(right, word_lists) else False
    return None


def _has_two_components(left: str, right: str, word_lists: Sequence[WordList]) -> bool:
    if left == right:
        return True
    is_left_known = any(left in words or words.has_prefix(f"{left}-") for words in word_lists)
    if len(right) >= _MIN_COMPONENT_LENGTH and any(right in words.final_components for words in word_lists):
        return is_left_known or len(left) >= _MIN_COMPONENT_LENGTH
    if len(left) < _MIN_COMPONENT_LENGTH or not _is_component(right, word_lists):
        return False
    return is_left_known or len(right) >= _MIN_LONG_COMPONENT_LENGTH


def _is_component(fragment: str, word_lists: Sequence[WordList]) -> bool:
    """Return whether `fragment` is a known word, perhaps with another ending."""
    stem = fragment[: max(len(fragment) - 2, _MIN_COMPONENT_LENGTH + 1)]
    return len(fragment) >= _MIN_COMPONENT_LENGTH and any(words.has_prefix(stem) for words in word_lists)
