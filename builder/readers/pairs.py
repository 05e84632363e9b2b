"""The sentence pairs of one corpus: two line-aligned files, a table or a translation memory."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from statistics import mode

from builder.readers.chat import is_chat, read_chat_pairs
from builder.readers.columns import find_text_columns, has_both_language_columns, is_header
from builder.readers.delimited import NumberedRow, has_text
from builder.readers.document_formats import WORD_PROCESSOR_READERS
from builder.readers.gettext_po import read_po_units
from builder.readers.input_file import InputFile
from builder.readers.language_names import NamedLanguages
from builder.readers.side_order import SideOrder, infer_order_from_alphabets
from builder.readers.tables import Table, pad_rows, read_release_table, read_sample, read_tables
from builder.readers.tmx import Segment, read_translation_units
from builder.readers.xliff import read_xliff_units
from builder.support.errors import BuilderError
from builder.support.progress import log_message
from builder.text.tokenization import Pair

# The header may follow titles and notes, within this many rows.
_MAX_HEADER_SEARCH_ROWS = 10
# By suffix, for the formats that hold translation units.
UNIT_READERS = {
    ".tmx": read_translation_units,
    ".po": read_po_units,
    **dict.fromkeys((".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"), read_xliff_units),
}


def read_pairs(
    files: Sequence[InputFile],
    languages: NamedLanguages,
    separator: str | None = None,
    release_source_name: str | None = None,
) -> Iterator[Pair]:
    """Return the (source, target) pairs of one bilingual file, or of a source file and a target file.

    With `origin`, the file is a release's, and only the rows with that value of `source` are read.
    """
    if len(files) == 2:
        return _read_line_aligned_pairs(*files)
    [file] = files
    if file.suffix in UNIT_READERS:
        return _read_unit_pairs(file, languages)
    if file.suffix in WORD_PROCESSOR_READERS:
        return _read_pairs_from_tables(_read_document_tables(file, languages), file, languages)
    tables = (
        [read_release_table(file, release_source_name)]
        if release_source_name
        else read_tables(file, separator)
    )
    return _read_pairs_from_tables(tables, file, languages)


def _read_line_aligned_pairs(source_file: InputFile, target_file: InputFile) -> Iterator[Pair]:
    """Yield the pairs of lines. The line counts may differ only by trailing blank lines."""
    for pair in zip_longest(source_file.read_lines(), target_file.read_lines()):
        if None in pair:
            source_line_count = _find_last_nonblank_line(source_file)
            target_line_count = _find_last_nonblank_line(target_file)
            if source_line_count == target_line_count:
                return
            raise BuilderError(
                f"{source_file} has {source_line_count:,} lines but {target_file} has {target_line_count:,}, "
                "so they are not aligned. Put each sentence on one line in both files."
            )
        yield pair


def _find_last_nonblank_line(file: InputFile) -> int:
    return max((number for number, line in enumerate(file.read_lines(), 1) if line.strip()), default=0)


def _read_unit_pairs(file: InputFile, languages: NamedLanguages) -> Iterator[Pair]:
    units = UNIT_READERS[file.suffix](file)
    if file.suffix != ".tmx":
        units = _infer_missing_tags(units, languages)
    # 0 for the source language, 1 for the target language, and None for any other.
    side_by_tag: dict[str, int | None] = {}
    for unit in units:
        text_by_side: dict[int | None, str] = {}
        for tag, text in unit:
            if not text:
                continue
            if tag not in side_by_tag:
                sides = (side for side, language in enumerate(languages) if language.matches_tag(tag))
                side_by_tag[tag] = next(sides, None)
            # Of two variants, such as en-GB and en-US, the first is used.
            text_by_side.setdefault(side_by_tag[tag], text)
        yield text_by_side.get(0, ""), text_by_side.get(1, "")
    if not side_by_tag and file.suffix != ".tmx":
        raise BuilderError(f"{file} holds no translated units. Correct it or omit it.")
    for language in languages:
        if not any(map(language.matches_tag, side_by_tag)):
            tags = ", ".join(sorted(filter(None, side_by_tag))) or "none"
            raise BuilderError(
                f"{file} has no {language.code} text; its languages are {tags}. "
                "Use a recipe for those, or add the file's code to the recipe's aliases."
            )


def _infer_missing_tags(units: Iterator[list[Segment]], languages: NamedLanguages) -> Iterator[list[Segment]]:
    """A two-sided unit's untagged side is in the other language. With no tags, the alphabets decide."""
    sample = read_sample(units, lambda unit: [segment.text for segment in unit])
    order = infer_order_from_alphabets([(first.text, second.text) for first, second in sample], languages)
    for first, second in sample[:1]:
        for side, language in enumerate(languages):
            if language.matches_tag(second.language_tag) or languages[1 - side].matches_tag(
                first.language_tag
            ):
                order = SideOrder.SOURCE_FIRST if side else SideOrder.TARGET_FIRST
    codes = [language.code if order else "" for language in languages]
    if order is SideOrder.TARGET_FIRST:
        codes.reverse()
    for unit in chain(sample, units):
        yield [Segment(tag or code, text) for (tag, text), code in zip(unit, codes, strict=True)]


def _read_document_tables(file: InputFile, languages: NamedLanguages) -> list[Table]:
    """Return the tables of a Word or ODT document. A heading that spans the columns is not a row."""
    tables = []
    for number, rows in enumerate(WORD_PROCESSOR_READERS[file.suffix](file).tables, 1):
        numbered_rows = [
            (index, cells) for index, cells in enumerate(rows, 1) if len(cells) > 1 and has_text(cells)
        ]
        if numbered_rows:
            tables.append(Table(f"{file}, table {number}", iter(numbered_rows)))
    if not tables:
        raise BuilderError(
            f"{file} has no table with a column for {languages[0].code} and one for {languages[1].code}. "
            "For a document and its translation, use `align`."
        )
    return tables


def _read_pairs_from_tables(
    tables: list[Table], file: InputFile, languages: NamedLanguages
) -> Iterator[Pair]:
    """Yield the pairs of each readable table. A workbook may have sheets of notes, which are skipped."""
    pair_iterators = []
    errors = []
    for table in tables:
        if table.is_hidden:
            errors.append(BuilderError(f"{table.label} is hidden. Unhide it to have it read."))
            continue
        try:
            pair_iterators.append(_read_table_pairs(table, file, languages))
        except BuilderError as error:
            errors.append(error)
    if errors and not pair_iterators:
        raise errors[0]
    for sheet_error in errors:
        log_message(
            f"Skipped a {'table' if file.suffix in WORD_PROCESSOR_READERS else 'sheet'}: {sheet_error}"
        )
    yield from chain.from_iterable(pair_iterators)


def _read_table_pairs(table: Table, file: InputFile, languages: NamedLanguages) -> Iterator[Pair]:
    """Find the text columns at once, and return a lazy iterator over their pairs."""
    if is_chat(table):
        return read_chat_pairs(table, languages)
    first_rows = read_sample(table.rows, lambda row: row[1])
    header = table.header or []
    if first_rows and table.header is None:
        header_index = _find_header_index(table.label, first_rows, languages)
        if header_index is not None:
            _, header = first_rows[header_index]
            first_rows = first_rows[header_index + 1 :]
    sample = [cells for _, cells in first_rows]
    if not sample:
        return iter(())
    source_index, target_index = find_text_columns(table.label, file.name, header, sample, languages)
    last_index = max(source_index, target_index)
    column_count = len(header) or mode(len(cells) for cells in sample if len(cells) > last_index)
    rows = pad_rows(table._replace(rows=chain(first_rows, table.rows)), column_count)
    return ((cells[source_index], cells[target_index]) for cells in rows)


def _find_header_index(
    table_label: str, rows: Sequence[NumberedRow], languages: NamedLanguages
) -> int | None:
    for index, (line_number, cells) in enumerate(rows[:_MAX_HEADER_SEARCH_ROWS]):
        if not has_both_language_columns(cells, languages):
            continue
        for _, preceding_cells in rows[:index]:
            if sum(bool(cell.strip()) for cell in preceding_cells) > 1:
                raise BuilderError(
                    f"{table_label} has a header on line {line_number}, and rows above it that may be pairs. "
                    "Remove those rows, or move the header to line 1."
                )
        return index
    _, first_cells = rows[0]
    return 0 if is_header(first_cells, languages) else None
