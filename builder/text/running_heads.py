"""Remove the page numbers and running heads of text that was saved or copied from a paginated document."""

import re
from collections import Counter
from collections.abc import Sequence

from builder.text.list_markers import starts_with_list_marker
from builder.text.sentence_splitter import ends_sentence
from builder.text.sentinels import BREAK, FULL_LINE

_PAGE = r"(?:1[0-4]\d\d|\d{1,3})"
# "17", "- 17 -", "[17]" or "17 / 40".
_PAGE_NUMBER = re.compile(rf"[-–—~*\[(| ]{{0,5}}{_PAGE}(?: ?/ ?{_PAGE})?[-–—~*\])| ]{{0,5}}")
_MAX_HEAD_LENGTH = 150
# A head or foot has at most this many lines, besides the page number.
_MAX_HEAD_LINES = 2
# A line that interrupts a sentence is shorter than this fraction of the line before it.
_MAX_LENGTH_RATIO = 0.75


def remove_running_heads(lines: Sequence[str]) -> list[str]:
    """Remove the heads, the page numbers and the form feeds, with the blank lines around them."""
    pieces = [piece for line in lines for piece in re.split("(\f)", line) if piece or not line]
    indices = [index for index, piece in enumerate(pieces) if piece == "\f" or piece.strip()]
    texts = [" ".join(pieces[index].replace(BREAK, "").replace(FULL_LINE, "").split()) for index in indices]
    # A form feed has no text.
    boundaries = {position for position, text in enumerate(texts) if not text or _PAGE_NUMBER.fullmatch(text)}
    padded_indices = [-1, *indices, len(pieces)]
    # The lines that have a blank line on each side.
    isolated = {
        position
        for position, index in enumerate(indices)
        if padded_indices[position] + 1 < index < padded_indices[position + 2] - 1
    }
    removed_positions = boundaries | _find_heads(texts, boundaries, isolated)
    kept_lines: list[str] = []
    previous_index = -1
    for position, index in enumerate(indices):
        if position not in removed_positions:
            if index > previous_index + 1 and position - 1 not in removed_positions:
                kept_lines.append("")
            kept_lines.append(pieces[index])
        previous_index = index
    return kept_lines


def _find_heads(texts: Sequence[str], boundaries: set[int], isolated: set[int]) -> set[int]:
    """A head recurs, apart from its digits, mostly at page boundaries or inside sentences."""
    keys = [re.sub(r"\d+", "0", text) if len(text) <= _MAX_HEAD_LENGTH else "" for text in texts]
    counts = Counter(keys)
    edges = _find_page_edges(keys, counts, boundaries)
    interruptions = _find_interruptions(texts, boundaries)
    evidence_counts = Counter(keys[position] for position in edges | interruptions)
    head_keys = {key for key, count in evidence_counts.items() if key and count > max(counts[key] / 2, 1)}
    heads = {position for position, key in enumerate(keys) if key in head_keys}
    for position in interruptions:
        is_at_boundary = not boundaries.isdisjoint((position - 1, position + 1))
        words = texts[position].split()
        has_page_number = words[0].isdigit() or words[-1].isdigit()
        if is_at_boundary or (has_page_number and position in isolated):
            heads.add(position)
    return heads


def _find_page_edges(keys: Sequence[str], counts: Counter[str], boundaries: set[int]) -> set[int]:
    """Return the positions of the repeated lines that no unique line separates from a boundary."""
    edges = set()
    # The first and the last page have an outer edge too.
    for boundary in boundaries | {-1, len(keys)} if boundaries else ():
        for step in (-1, 1):
            for position in range(boundary + step, boundary + step * (_MAX_HEAD_LINES + 1), step):
                if not 0 <= position < len(keys) or counts[keys[position]] < 2:
                    break
                # A refrain or a reply is a sentence. A head with a final period has a page number too.
                if not ends_sentence(keys[position]) or 4 * counts[keys[position]] >= len(boundaries) > 4:
                    edges.add(position)
    return edges


def _find_interruptions(texts: Sequence[str], boundaries: set[int]) -> set[int]:
    """Return the positions of the short lines between an unfinished sentence and its lowercase remainder."""
    positions = [position for position in range(len(texts)) if position not in boundaries]
    interruptions: set[int] = set()
    for start, position in enumerate(positions):
        line = texts[position]
        if ends_sentence(line) or line[-1] in ":;":
            continue
        following = positions[start + 1 : start + 2 + _MAX_HEAD_LINES]
        for count, next_position in enumerate(following):
            text = texts[next_position]
            is_short = len(text) < min(_MAX_LENGTH_RATIO * len(line), _MAX_HEAD_LENGTH)
            is_page_label = is_short and text[-1].isdigit() and len(text.split()) <= 4
            if text[0].islower() and not is_page_label:
                if not starts_with_list_marker(text):
                    interruptions.update(following[:count])
                break
            if not is_short or text[-1] in ",:;-¬" or ends_sentence(text):
                break
    return interruptions
