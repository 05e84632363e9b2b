"""Line numbers, list numbers and bullets at the start of a line. Those that one side lacks are removed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from builder.text.sentinels import BREAK
from builder.text.tokenization import Pair

_MARKER = re.compile(
    rf"[\s{BREAK}]*+(?:(?:"
    # "1.", "1)", "(1)", "[1]", "1:", "1 -" and "2.1.", with or without a space.
    r"[(\[]?(?P<number>\d{1,7}(?:\.\d{1,2}){0,4})(?:\.\)|[.)\]:|]| [-–—](?= \D))(?!\d)"
    # "2.1" and "1" need a space.
    r"|(?P<bare_number>\d{1,7}(?:\.\d{1,2}){0,4})(?=\s)"
    r"|(?P<roman>[IVX]{1,5})[.)](?=\s)"
    r"|\(?(?P<letter>[^\W\d_]|[ivx]{2,4})\)"
    r"|(?P<bullet>[•◦▪■●○‣·\uf0a7\uf0b7]|\*(?=\s))"
    r")\s*+(?=\S))"
)
# The next number of a list is looked for among this many markers. Others may belong to a nested list.
_SEARCH_WINDOW = 30
# A line may be missing from a numbered file.
_MAX_NUMBER_STEP = 2
# Numbers with no punctuation, or before a lowercase word, are markers only if this fraction of lines has one.
_MIN_NUMBERED_FRACTION = 0.7
_MIN_NUMBERED_LINES = 3
# The numbers are those of wrapped lines if this fraction of the lines go on in lowercase.
_MIN_WRAPPED_FRACTION = 0.4


class ListMarker(NamedTuple):
    # The number, such as "2.1". It is "" for a letter or a bullet, which differ between languages.
    number: str
    # The offset of the text after it.
    end: int


def starts_with_list_marker(line: str) -> bool:
    match = _MARKER.match(line)
    return match is not None and not (match["bare_number"] or match["roman"])


def find_list_markers(lines: Sequence[str]) -> dict[int, ListMarker]:
    """Return the markers by line index. A number is a marker only if it is part of a running sequence."""
    matches = {
        index: match
        for index, line in enumerate(lines)
        if (match := _MARKER.match(line)) and not _is_decimal_fraction(match)
    }
    numbers = {
        index: number
        for index, match in matches.items()
        if (number := match["number"] or match["bare_number"])
    }
    running_indices = _find_running_numbers(numbers)
    # A single "I." or "V." is an initial.
    has_roman_list = {"I", "II"} <= {match["roman"] for match in matches.values()}
    nonblank_count = sum(bool(line.strip()) for line in lines)
    is_numbered = len(running_indices) >= max(_MIN_NUMBERED_FRACTION * nonblank_count, _MIN_NUMBERED_LINES)
    # The lines of a chronicle or a diary also start with running numbers, before a recurring lowercase word.
    first_words = [lines[index][matches[index].end() :].split()[0] for index in running_indices]
    if all(word[0].islower() for word in first_words) and is_numbered:
        is_numbered = numbers[min(running_indices)] == "1" and 2 * len(set(first_words)) > len(first_words)
    markers = {}
    next_number = ""
    for index, line in enumerate(lines):
        match = matches.get(index)
        if match and index not in numbers and (has_roman_list or not match["roman"]):
            markers[index] = ListMarker("", match.end())
        elif match and index in running_indices and (is_numbered or _is_list_number(match)):
            markers[index] = ListMarker(numbers[index], match.end())
        elif is_numbered and next_number and re.match(rf"{next_number}[.)]\d", line):
            # A number that runs into the first number of the text, as in "17.2020".
            markers[index] = ListMarker(next_number, len(next_number) + 1)
        if index in markers and markers[index].number.isdecimal():
            next_number = str(int(markers[index].number) + 1)
    return markers


def remove_unshared_list_markers(source: Sequence[str], target: Sequence[str]) -> tuple[list[str], list[str]]:
    """Remove the markers of two documents' lines, unless both documents have the same ones."""
    source_markers = find_list_markers(source)
    target_markers = find_list_markers(target)
    source_numbers = [marker.number for marker in source_markers.values()]
    target_numbers = [marker.number for marker in target_markers.values()]
    if source_numbers == target_numbers:
        return list(source), list(target)
    return _remove_markers(source, source_markers), _remove_markers(target, target_markers)


def remove_unshared_row_markers(pairs: Sequence[Pair]) -> list[Pair]:
    """Remove the marker of each side of consecutive `pairs`, unless the other side has it too."""
    source_markers = find_list_markers([source for source, _ in pairs])
    target_markers = find_list_markers([target for _, target in pairs])
    repaired_pairs = list(pairs)
    for index in source_markers.keys() | target_markers.keys():
        source, target = pairs[index]
        repaired_pairs[index] = (
            _remove_unshared_marker(source, source_markers.get(index), target),
            _remove_unshared_marker(target, target_markers.get(index), source),
        )
    return repaired_pairs


def _remove_unshared_marker(text: str, marker: ListMarker | None, translation: str) -> str:
    if marker is None:
        return text
    if not marker.number:
        return text if starts_with_list_marker(translation) else text[marker.end :]
    # The translation may have the number elsewhere, as in "3. Mai" and "May 3".
    pattern = re.compile(rf"(?<!\d){re.escape(marker.number)}(?!\d)")
    return text[marker.end :] if len(pattern.findall(text)) > len(pattern.findall(translation)) else text


def _remove_markers(lines: Sequence[str], markers: dict[int, ListMarker]) -> list[str]:
    """A list item starts a block. A numbered line of wrapped text may continue a sentence."""
    repaired_lines = list(lines)
    continuations = {
        index
        for index, marker in markers.items()
        if marker.number and lines[index][marker.end].islower() and ")" not in lines[index][: marker.end]
    }
    is_wrapped = len(continuations) > _MIN_WRAPPED_FRACTION * len(lines)
    for index, marker in markers.items():
        text = lines[index][marker.end :]
        repaired_lines[index] = text if is_wrapped or index in continuations else BREAK + text
    return repaired_lines


def _is_list_number(match: re.Match[str]) -> bool:
    if match["number"]:
        # A year, or a count as in "11 - in hospital", needs a capital letter after it.
        is_unambiguous = (
            len(match["number"].partition(".")[0]) <= 3 and match.string[match.end("number")] != " "
        )
        return is_unambiguous or match.string[match.end()].isupper()
    return match.string[match.end("bare_number")] == "\t" or "." in match["bare_number"]


def _is_decimal_fraction(match: re.Match[str]) -> bool:
    """Tell "2.5 тонна" from the clause number in "2.5 Совет"."""
    next_character = match.string[match.end()]
    return "." in (match["bare_number"] or "") and (next_character.islower() or next_character.isdigit())


def _find_running_numbers(numbers: dict[int, str]) -> set[int]:
    """Return the keys of the numbers that a nearby number precedes or follows in a list."""
    entries = [(index, tuple(map(int, number.split(".")))) for index, number in numbers.items()]
    running_indices: set[int] = set()
    for position, (index, levels) in enumerate(entries):
        for next_index, next_levels in entries[position + 1 : position + 1 + _SEARCH_WINDOW]:
            is_sibling = (
                levels[:-1] == next_levels[:-1] and 0 < next_levels[-1] - levels[-1] <= _MAX_NUMBER_STEP
            )
            if is_sibling or next_levels == (*levels, 1):
                running_indices.update((index, next_index))
            if is_sibling:
                break
    return running_indices
