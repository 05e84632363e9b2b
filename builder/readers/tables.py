"""One interface to delimited files, workbooks, JSON and Parquet: tables with rows of strings."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from builder.readers.decoding import MAX_LINE_LENGTH
from builder.readers.delimited import Cells, NumberedRow, detect_separator, has_text, read_delimited_rows
from builder.readers.input_file import InputFile
from builder.readers.json_records import read_json_records
from builder.readers.parquet_batches import is_string_type, read_text_batches
from builder.readers.workbook import read_sheets
from builder.support.errors import BuilderError

Item = TypeVar("Item")

SAMPLE_ROWS = 1000
_MAX_SAMPLE_BYTES = 20_000_000
# Limits on JSON and nested Parquet: the values of one record, the keys that later records add, and the
# length of the path to a nested value.
MAX_RECORD_FIELDS = 1_000_000
MAX_ADDED_KEYS = 10_000
MAX_KEY_LENGTH = 1000


class Table(NamedTuple):
    # The file or sheet, as error messages name it.
    label: str
    # Blank rows of delimited files and sheets are omitted.
    rows: Iterator[NumberedRow]
    # Set if the format stores the column names apart from the rows.
    header: Cells | None = None
    # Whether it is a hidden sheet of a workbook.
    is_hidden: bool = False


def read_tables(file: InputFile, separator: str | None = None) -> list[Table]:
    """Return a table for each non-empty sheet of a workbook, or the only table of any other file."""
    if file.suffix in STRUCTURED_TABLE_READERS:
        return STRUCTURED_TABLE_READERS[file.suffix](file)
    return [Table(str(file), read_delimited_rows(file, separator or detect_separator(file)))]


def read_release_table(file: InputFile, source_name: str) -> Table:
    """Return the two text columns of the rows of a release's Parquet file whose `source` is `source_name`."""
    # In the `training` config, `id` precedes the texts.
    text_columns = [name for name in pq.read_schema(file.path).names if name != "id"][:2]
    table = pq.read_table(file.path, columns=text_columns, filters=[("source", "=", source_name)])
    return Table(str(file), _convert_batches_to_rows(table.to_batches(SAMPLE_ROWS)), table.column_names)


def pad_rows(table: Table, column_count: int) -> Iterator[Cells]:
    """Yield the rows, padded to `column_count`. Extra text is an error: a stray separator shifts cells."""
    for line_number, cells in table.rows:
        if len(cells) > column_count and table.header is None and "".join(cells[column_count:]).strip():
            raise BuilderError(
                f"{table.label}, line {line_number:,}, has {len(cells)} columns where the table has "
                f"{column_count}. Remove the separator from its text, or put that text in quotes."
            )
        if len(cells) < column_count:
            cells = list(cells) + [""] * (column_count - len(cells))
        yield cells


def read_sample(items: Iterator[Item], get_texts: Callable[[Item], Collection[str]]) -> list[Item]:
    """Consume and return the first SAMPLE_ROWS items, or fewer if their texts take much memory."""
    sample = []
    sample_bytes = 0
    for item in islice(items, SAMPLE_ROWS):
        sample.append(item)
        sample_bytes += sum(map(sys.getsizeof, get_texts(item)))
        if sample_bytes > _MAX_SAMPLE_BYTES:
            break
    return sample


def _read_workbook_tables(file: InputFile) -> list[Table]:
    tables = []
    for sheet in read_sheets(file):
        label = f"{file}, sheet {sheet.name}"
        rows = _convert_sheet_rows(label, sheet.rows)
        if first_row := next(rows, None):
            tables.append(Table(label, chain([first_row], rows), is_hidden=sheet.is_hidden))
    return tables


def _convert_sheet_rows(label: str, rows: Iterable[tuple[int, list[object]]]) -> Iterator[NumberedRow]:
    for row_number, values in rows:
        cells = list(map(_format_cell, values))
        _check_cell_lengths(label, row_number, cells)
        if has_text(cells):
            yield row_number, cells


def _read_json_tables(file: InputFile) -> list[Table]:
    return [_convert_records_to_table(file, read_json_records(file))]


def _read_parquet_tables(file: InputFile) -> list[Table]:
    batches = read_text_batches(file)
    first_batch = next(batches, None)
    if first_batch is None:
        return []
    batches = chain([first_batch], batches)
    if all(map(is_string_type, first_batch.schema.types)):
        return [Table(str(file), _convert_batches_to_rows(batches), first_batch.column_names)]
    records = (record for batch in batches for record in batch.to_pylist())
    return [_convert_records_to_table(file, enumerate(records, 1))]


def _convert_batches_to_rows(batches: Iterable[pa.Table | pa.RecordBatch]) -> Iterator[NumberedRow]:
    rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
    return enumerate(rows, 1)


def _convert_records_to_table(file: InputFile, records: Iterator[tuple[int, object]]) -> Table:
    """Return a table with a column for each leaf of the nested, numbered `records`."""
    flat_records = ((number, _flatten_record(file, number, record)) for number, record in records)
    sample = read_sample(flat_records, lambda record: record[1].values())
    header = list(dict.fromkeys(key for _, record in sample for key in record))
    known_keys = set(header)
    max_column_count = MAX_ADDED_KEYS + (len(sample[0][1]) if sample else 0)

    def generate_rows() -> Iterator[NumberedRow]:
        for record_number, record in chain(sample, flat_records):
            # The header grows in place, so that a key that first occurs after the sample is not lost.
            header.extend(key for key in record if key not in known_keys)
            known_keys.update(record)
            if len(header) > max_column_count:
                raise BuilderError(
                    f"{file} exceeds the limit of {MAX_ADDED_KEYS:,} keys that its first record lacks. "
                    "Use the same keys in every record."
                )
            yield record_number, [record.get(key, "") for key in header]

    return Table(str(file), generate_rows(), header)


def _flatten_record(file: InputFile, record_number: int, record: object) -> dict[str, str]:
    try:
        fields = dict(islice(_iterate_leaves(record), MAX_RECORD_FIELDS + 1))
    except RecursionError:
        fields = None
    if fields is None or len(fields) > MAX_RECORD_FIELDS:
        raise BuilderError(
            f"{file}, record {record_number:,}, exceeds the limit of {MAX_RECORD_FIELDS:,} values, or of "
            f"{MAX_KEY_LENGTH:,} characters for a nested key. Put each pair in its own record."
        )
    _check_cell_lengths(file, record_number, fields.values())
    return fields


def _iterate_leaves(value: object, key_path: str = "") -> Iterator[tuple[str, str]]:
    """Yield each scalar as text, with a path such as `translation.en`. Raise RecursionError if too deep."""
    if not isinstance(value, dict | list):
        # JSON can encode a lone surrogate, which UTF-8 cannot.
        yield key_path, _format_cell(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return
    if len(key_path) > MAX_KEY_LENGTH:
        raise RecursionError
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        yield from _iterate_leaves(child, f"{key_path}.{key}" if key_path else str(key))


def _format_cell(value: object) -> str:
    if value is None:
        return ""
    # Workbooks store integers as floats.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _check_cell_lengths(label: object, row_number: int, cells: Iterable[str]) -> None:
    if max(map(len, cells), default=0) >= MAX_LINE_LENGTH:
        raise BuilderError(
            f"{label}, row {row_number:,}, reaches the limit of {MAX_LINE_LENGTH:,} characters in a cell. "
            "Put each sentence in its own row."
        )


# By suffix, for the formats that are not delimited text.
STRUCTURED_TABLE_READERS: dict[str, Callable[[InputFile], list[Table]]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_workbook_tables),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _read_json_tables),
    ".parquet": _read_parquet_tables,
}
TABLE_SUFFIXES = {".tsv", ".tab", ".csv", *STRUCTURED_TABLE_READERS}
