"""Masks the names and numbers of a text, which leaves its template."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

# The masks are private-use code points, so that they cannot be confused with text.
NAME_MASK = "\ue000"
NUMBER_MASK = "\ue001"
# A number with its digit groups and case ending, as in "12 500,5" and "1990-сы".
_NUMBER_PATTERN = r"\d+(?:[ \xa0\x{202f}.,]\d+)*(?:-\p{Ll}+)?"
# A run of capitalized words and initials.
_NAME_PATTERN = r"\p{Lu}[\pL\pM'’-]*(?:\.? ?\p{Lu}[\pL\pM'’-]*)*"


def mask_names_and_numbers(sentences: pa.ChunkedArray) -> pa.ChunkedArray:
    """Replace each number with the number mask, and each run of capitalized words with the name mask."""
    without_numbers = pc.replace_substring_regex(sentences, _NUMBER_PATTERN, NUMBER_MASK)
    return pc.replace_substring_regex(without_numbers, _NAME_PATTERN, NAME_MASK)


def mask_texts(texts: Sequence[str]) -> list[str]:
    return list(mask_names_and_numbers(pa.array(texts, pa.string())).to_pylist())
