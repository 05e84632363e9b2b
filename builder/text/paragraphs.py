"""Rebuild paragraphs from lines: undo hard wrapping, and the breaks that fall inside a sentence."""

import re
from collections.abc import Sequence
from itertools import pairwise

from builder.text.hyphenation import join_line_end_fragments
from builder.text.list_markers import starts_with_list_marker
from builder.text.sentence_splitter import ends_sentence
from builder.text.sentinels import BREAK, FULL_LINE
from builder.text.speech import continues_speech
from builder.text.word_list import WordList

# A text is hard-wrapped if more than this fraction of its non-blank lines end in mid-sentence.
_MIN_WRAPPED_FRACTION = 0.2
# Shorter lines are a list of words.
_MIN_WRAP_WIDTH = 20
_MIN_FULL_LINE_RATIO = 0.85
# No sentence or heading ends so: a comma, a broken word or an opening mark.
_OPEN_ENDING = re.compile(r"(?:[,(«№]|\w[-\u2010\u2011¬\xad])$")
# A one-letter word, such as a preposition, that is not the unit of a number.
_FINAL_SHORT_WORD = re.compile(r"[^\W\d_] ([^\W\d_])$")
_FINAL_ABBREVIATION = re.compile(r"(?<!\w)([^\W\d_]{1,3})\.$")
# Outside wrapped text, a shorter line with no punctuation may be an item of a list.
_MIN_FRAGMENT_WORDS = 3
_PARAGRAPH_BREAK = "\0"


def rebuild_paragraphs(lines: Sequence[str], bundled_words: WordList) -> list[str]:
    """Return the paragraphs. One that starts a block keeps its leading BREAK."""
    stripped_lines = [line.replace(_PARAGRAPH_BREAK, "").rstrip(FULL_LINE).rstrip() for line in lines]
    indices = [index for index, line in enumerate(stripped_lines) if line.lstrip(BREAK)]
    texts = [stripped_lines[index] for index in indices]
    if not texts:
        return []
    wrap_width = _estimate_wrap_width(texts)
    has_geometry = any(line.endswith(FULL_LINE) for line in lines)
    parts = [texts[0].lstrip()]
    # Whether the paragraph so far is too long for a heading.
    is_running_text = False
    for (index, next_index), (line, next_line) in zip(pairwise(indices), pairwise(texts), strict=True):
        is_unfinished = not ends_sentence(line) and line[-1] not in ":;"
        if has_geometry:
            is_full = lines[index].endswith(FULL_LINE)
        else:
            # In a proportional font, a full line may have fewer characters.
            ratio = _MIN_FULL_LINE_RATIO if is_unfinished and is_running_text else 1
            is_full = (
                wrap_width is not None and _measure_with_next_word(line, next_line) >= ratio * wrap_width
            )
        is_full = is_full and _measure_indent(next_line) <= _measure_indent(line)
        has_blank_line = next_index > index + 1
        if next_line.startswith(BREAK):
            continues = False
        elif starts_with_list_marker(next_line):
            continues = is_full and is_unfinished and not has_blank_line
        elif is_full and (not has_blank_line or (is_unfinished and is_running_text and not has_geometry)):
            continues = True
        else:
            continues = _is_break_inside_sentence(line, next_line.lstrip(), wrap_width is not None)
        is_running_text = continues
        parts.append("\n" if continues else _PARAGRAPH_BREAK)
        parts.append(next_line.lstrip())
    text = join_line_end_fragments("".join(parts), bundled_words)
    return text.replace("\n", " ").split(_PARAGRAPH_BREAK)


def _estimate_wrap_width(lines: Sequence[str]) -> int | None:
    """Return the length at which a word moves to the next line, or None if the text is not hard-wrapped."""
    overflow_lengths = sorted(
        _measure_with_next_word(line, next_line)
        for line, next_line in pairwise(lines)
        if _ends_mid_sentence(line, next_line)
    )
    if len(overflow_lengths) <= _MIN_WRAPPED_FRACTION * len(lines) or overflow_lengths[-1] < _MIN_WRAP_WIDTH:
        return None
    # Text from a typeset page has no exact width, so the 5th percentile is used.
    return min(overflow_lengths[len(overflow_lengths) // 20], max(map(len, lines)) + 1)


def _is_break_inside_sentence(line: str, next_line: str, is_wrapped: bool) -> bool:
    if continues_speech(line, next_line):
        return True
    if _OPEN_ENDING.search(line[-2:]):
        return next_line[0] not in "-–—"
    if abbreviation := _FINAL_ABBREVIATION.search(line[-5:]):
        # Once the lines are joined, the sentence splitter decides.
        return (len(abbreviation[1]) == 1 or next_line[0].islower()) and not line.islower()
    if (short_word := _FINAL_SHORT_WORD.search(line[-4:])) and short_word[1].islower():
        return len(line.split()) >= _MIN_FRAGMENT_WORDS or _ends_mid_sentence(line, next_line)
    if not _ends_mid_sentence(line, next_line):
        return False
    return is_wrapped or len(line.split()) >= _MIN_FRAGMENT_WORDS or ends_sentence(next_line)


def _ends_mid_sentence(line: str, next_line: str) -> bool:
    # A list item may also start in lowercase, but it follows a colon or semicolon.
    return line[-1] not in ".:;" and next_line.lstrip()[:1].islower()


def _measure_indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _measure_with_next_word(line: str, next_line: str) -> int:
    """Return the length that `line` would have with the first word of `next_line` appended."""
    return len(line) + 1 + len("".join(next_line.split(maxsplit=1)[:1]))
