"""Recognize a table's header, and find its source and target columns."""

import re
from collections.abc import Sequence

import langcodes

from builder.readers.delimited import Cells
from builder.readers.language_names import NamedLanguage, NamedLanguages
from builder.readers.side_order import (
    LETTER,
    SideOrder,
    infer_order_from_alphabets,
    infer_order_from_file_name,
)
from builder.support.errors import BuilderError

# Words that give a text column's role without naming its language.
_ROLE_WORD = (
    "(?:source|target|src|tgt|trg|original|translation|text|sentence|segment|language|"
    "оригинал|перевод|исходный|текст|предложение|язык|теле|dili)"
)
_ROLE_COLUMN_NAME = re.compile(rf"{_ROLE_WORD}(?:[\W_]*(?:{_ROLE_WORD}|\d))?")
_REGION_OR_SCRIPT = r"(?:[-_][a-z]{2}|[-_ ](?:latn|cyrl|arab|han[st]))+"
# Matches a cell that has a letter and is not a URL.
_TEXT_CELL = re.compile(r"(?!https?://).*[^\W\d_]", re.DOTALL)
_IDENTIFIER = re.compile(r"[a-z][a-zA-Z\d_.-]*")
_MAX_COLUMN_NAME_WORDS = 3


def find_text_columns(
    label: str, file_name: str, header: Cells, sample: Sequence[Cells], languages: NamedLanguages
) -> tuple[int, int]:
    """Return the indices of the source and target columns. `label` names the table in error messages.

    The header decides if it names a language. Otherwise the alphabets of `sample` do, and then `file_name`.
    """
    source, target = languages
    advice = f"Add a header that names one column {source.code} and one {target.code}."
    source_columns = _find_language_columns(header, source)
    target_columns = _find_language_columns(header, target)
    if source_columns or target_columns:
        for language, columns in ((source, source_columns), (target, target_columns)):
            if len(columns) != 1:
                names = ", ".join(map(str.strip, header))
                raise BuilderError(
                    f"{label} has {len(columns) or 'no'} {language.code} columns among {names}. {advice}"
                )
        return source_columns[0], target_columns[0]
    columns = _find_role_columns(header)
    if len(columns) != 2:
        columns = _find_columns_with_words([row for row in sample if len(row) > 1])
    if len(columns) < 2:
        raise BuilderError(f"{label} has no two columns of text. Put a tab between them. {advice}")
    if len(columns) > 2:
        raise BuilderError(f"{label} is ambiguous: it has {len(columns)} columns of text. {advice}")
    first, second = columns
    pairs = [(row[first], row[second]) for row in sample if len(row) > second]
    order = infer_order_from_alphabets(pairs, languages) or infer_order_from_file_name(file_name, languages)
    if order is None:
        raise BuilderError(
            f"{label} is ambiguous: nothing shows which column is {source.profile.name}. {advice}"
        )
    return (first, second) if order is SideOrder.SOURCE_FIRST else (second, first)


def has_both_language_columns(row: Cells, languages: NamedLanguages) -> bool:
    return all(_find_language_columns(row, language) for language in languages)


def is_header(row: Cells, languages: NamedLanguages) -> bool:
    has_language_column = any(_find_language_columns(row, language) for language in languages)
    return has_language_column or len(_find_role_columns(row)) >= 2


def is_generic_header(row: Cells) -> bool:
    """Return whether `row` looks like column names, when the languages are not known."""
    names = [cell.strip(' \r"') for cell in row if LETTER.search(cell)]
    if any(len(name.split()) > _MAX_COLUMN_NAME_WORDS or name.endswith(tuple(".!?…")) for name in names):
        return False
    return all(map(_IDENTIFIER.fullmatch, names)) or any(map(_is_known_column_name, names))


def _is_known_column_name(name: str) -> bool:
    """Return whether each word of `name` is "id", a role such as "source", or a language's code or name."""
    words = re.findall(r"[^\W\d_]+", name.lower())
    return all(re.fullmatch(f"id|latn|cyrl|{_ROLE_WORD}", word) or _is_language_name(word) for word in words)


def _is_language_name(word: str) -> bool:
    if len(word) <= 3:
        return langcodes.tag_is_valid(word)
    try:
        # Only major languages have two-letter codes. Many ordinary words are the name of some minor one.
        return len(langcodes.find(word).language or "") == 2
    except LookupError:
        return False


def _find_language_columns(header: Cells, language: NamedLanguage) -> list[int]:
    """Return the columns named like `en`, `English`, `en_text` or `translation.en`.

    If there are none, return those with a region or script, like `en-US` or `eng_Latn`.
    """
    name = language.name_pattern
    for subtags in ("", _REGION_OR_SCRIPT):
        pattern = re.compile(
            rf"(?:{_ROLE_WORD}[\W_]+)?{name}{subtags}(?:[\W_]+(?:{_ROLE_WORD}|{name}))?[).:]?"
        )
        if columns := _find_matching_columns(header, pattern):
            return columns
    return []


def _find_role_columns(header: Cells) -> list[int]:
    return _find_matching_columns(header, _ROLE_COLUMN_NAME)


def _find_matching_columns(header: Cells, pattern: re.Pattern[str]) -> list[int]:
    return [index for index, cell in enumerate(header) if pattern.fullmatch(cell.strip().lower())]


def _find_columns_with_words(sample: Sequence[Cells]) -> list[int]:
    """Return the columns that are not mostly scores, ids, URLs or blanks."""
    text_cell_counts = [0] * max(map(len, sample), default=0)
    for row in sample:
        for index, cell in enumerate(row):
            if _TEXT_CELL.match(cell):
                text_cell_counts[index] += 1
    max_count = max([1, *text_cell_counts])
    return [index for index, count in enumerate(text_cell_counts) if 2 * count >= max_count]
