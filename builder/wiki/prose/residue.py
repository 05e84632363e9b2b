"""Cleanup after markup removal: fragments of malformed markup, and punctuation around deleted content."""

import re

from builder.text.scripts import SCRIPT_TERMINATORS, is_caseless_letter
from builder.text.sentinels import DELETED, PLACEHOLDER, PROTECTED_SPACE
from builder.wiki.prose.sentinels import PLACEHOLDER_DELIMITER, PLACEHOLDER_PATTERN

# One character class followed by lookarounds is faster to search for than an alternation of literals.
_RESIDUAL_MARKUP = re.compile(
    r"[][{}|=<>](?:(?<=\[\[|\]\]|\{\{|\}\}|==|/>)|(?<=-->)|(?<=\|)|(?<=<)[a-zA-Z/!]|(?<=\[)(?:http|//))"
)
_REPEATED_SPACES = re.compile("  +")
# A gap is a run of deletions, with the separators and spaces between and after them.
_GAP = re.compile(f"({DELETED}[{DELETED} ,;]*)")
# Placeholders directly after a terminator. Group 1 is the first character of the next word, if there is one.
_PLACEHOLDERS_AFTER_TERMINATOR = re.compile(
    rf"{PLACEHOLDER_DELIMITER}(?<=[.!?{SCRIPT_TERMINATORS}]{PLACEHOLDER_DELIMITER})"
    rf"\d*.(?:{PLACEHOLDER_PATTERN})*(?=\n| (\w))"
)


def mark_residual_markup(text: str) -> str:
    """Replace each fragment of malformed markup with `PLACEHOLDER`, so that its sentence is dropped."""
    return _RESIDUAL_MARKUP.sub(PLACEHOLDER, text)


def repair_deletion_gaps(text: str) -> str:
    """Remove the `DELETED` marks with their redundant punctuation, and the placeholders between sentences.

    `text` must end in a newline. The result has no repeated spaces.
    """
    segments = _GAP.split(text.replace(" ()", DELETED))
    parts = [segments[0]]
    for gap, after in zip(segments[1::2], segments[2::2], strict=True):
        before = parts.pop()
        parts += _join_across_gap(before, gap, after)
    text = _REPEATED_SPACES.sub(" ", "".join(parts))
    text = text.replace(PROTECTED_SPACE + " ", PROTECTED_SPACE)
    return _PLACEHOLDERS_AFTER_TERMINATOR.sub(_remove_if_between_sentences, text)


def _remove_if_between_sentences(match: re.Match[str]) -> str:
    sentence_continues = match[1] and not match[1].isupper() and not is_caseless_letter(match[1])
    return match[0] if sentence_continues else ""


def _join_across_gap(before: str, gap: str, after: str) -> tuple[str, str]:
    """Return the repaired `before` and `after`. Any separator kept from `gap` is prepended to `after`."""
    left = before.rstrip(" ")
    next_character = after[0]
    if next_character == ")" and left.endswith("("):
        return left[:-1].rstrip(" "), after[1:]
    if next_character in ".:!?)»":
        # "in 1990 A.D.<ref/>." would end in two periods.
        if next_character == "." and left.endswith(".") and left[-2:-1].isalpha():
            after = after[1:]
        return left.rstrip(",; "), after
    if left.endswith(("(", "«", "\n")):
        return left, after
    separators = gap.replace(DELETED, "")
    if punctuation := separators.strip(" "):
        space = " " if gap.endswith((" ", DELETED)) else ""
        return left.rstrip(",;"), punctuation[-1] + space + after
    # A footnote may have been the only separator between two sentences.
    if not separators and before.endswith((".", "!", "?")) and next_character.isupper():
        return before, " " + after
    return before, separators + after
