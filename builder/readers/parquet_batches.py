"""A streaming reader of the text columns of a Parquet file, within the limits on compressed input."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from builder.readers.decoding import MAX_LINE_LENGTH
from builder.readers.input_file import InputFile
from builder.support.compression import check_compression_ratio, report_corruption
from builder.support.errors import BuilderError

_MAX_BATCH_ROWS = 10_000
_MAX_BATCH_BYTES = 8_000_000
MAX_ROW_BYTES = 32_000_000
# Each value takes at least an offset in Arrow.
_MIN_VALUE_BYTES = 4


def read_text_batches(file: InputFile) -> Iterator[pa.Table]:
    """Yield the columns that contain strings. Nulls become "", and struct fields `translation.en`."""
    file_bytes = file.path.stat().st_size
    decoded_bytes = 0
    with file.open_seekable() as stream, report_corruption(file, pa.ArrowException):
        parquet_file = pq.ParquetFile(stream, pre_buffer=False)
        check_compression_ratio(file, _estimate_decoded_bytes(parquet_file.metadata), file_bytes)
        batch_size = _choose_batch_size(file, stream, parquet_file.metadata)
        text_columns = [field.name for field in parquet_file.schema_arrow if "string" in str(field.type)]
        for batch in parquet_file.iter_batches(batch_size, columns=text_columns):
            decoded_bytes += batch.nbytes
            check_compression_ratio(file, decoded_bytes, file_bytes)
            yield _select_text_columns(file, pa.Table.from_batches([batch]).flatten())


def is_string_type(data_type: pa.DataType) -> bool:
    value_type = data_type.value_type if pa.types.is_dictionary(data_type) else data_type
    return value_type in (pa.string(), pa.large_string(), pa.string_view())


def _select_text_columns(file: InputFile, table: pa.Table) -> pa.Table:
    names = []
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if is_string_type(column.type):
            column = column.cast(pa.large_string()).fill_null("")
            # Arrow does not check on reading that strings are UTF-8.
            column.validate(full=True)
            _check_cell_length(file, pc.max(pc.utf8_length(column)).as_py() or 0)
        if "string" in str(column.type):
            names.append(name)
            columns.append(column)
    return pa.table(columns, names)


def _check_cell_length(file: InputFile, length: int) -> None:
    if length >= MAX_LINE_LENGTH:
        raise BuilderError(
            f"A cell of {file} reaches the limit of {MAX_LINE_LENGTH:,} characters. "
            "Put each sentence in its own row."
        )


def _list_string_chunks(row_group: pq.RowGroupMetaData) -> list[pq.ColumnChunkMetaData]:
    chunks = map(row_group.column, range(row_group.num_columns))
    return [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]


def _estimate_decoded_bytes(metadata: pq.FileMetaData) -> int:
    """Return a lower bound on the size of the string columns. Run-length encoding hides it on disk."""
    return sum(
        max(chunk.total_uncompressed_size, _MIN_VALUE_BYTES * chunk.num_values)
        for index in range(metadata.num_row_groups)
        for chunk in _list_string_chunks(metadata.row_group(index))
    )


def _choose_batch_size(file: InputFile, stream: IO[bytes], metadata: pq.FileMetaData) -> int:
    """Return a row count that decodes to about _MAX_BATCH_BYTES at most.

    Every row may refer to the longest entry of a dictionary page, so the dictionaries are inspected first.
    """
    string_paths = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
    encoded_file = pq.ParquetFile(stream, metadata=metadata, pre_buffer=False, read_dictionary=string_paths)
    max_row_bytes = 1
    for index in range(metadata.num_row_groups):
        row_group = metadata.row_group(index)
        row_bytes = 0
        for chunk in _list_string_chunks(row_group) if row_group.num_rows else ():
            value_bytes = chunk.total_uncompressed_size // max(chunk.num_values, 1)
            if chunk.has_dictionary_page:
                first_row = next(encoded_file.iter_batches(1, [index], [chunk.path_in_schema]))
                value_bytes = max([value_bytes, *map(_find_max_entry_bytes, first_row.columns)])
            row_bytes += (value_bytes + _MIN_VALUE_BYTES) * chunk.num_values // row_group.num_rows
        max_row_bytes = max(max_row_bytes, row_bytes)
    if max_row_bytes > MAX_ROW_BYTES:
        raise BuilderError(
            f"A row of {file} exceeds the limit of {MAX_ROW_BYTES // 10**6} MB. "
            "Put each sentence in its own row."
        )
    return min(_MAX_BATCH_ROWS, max(_MAX_BATCH_BYTES // max_row_bytes, 1))


def _find_max_entry_bytes(array: pa.Array) -> int:
    """Return the size of the longest dictionary entry at any depth of `array`."""
    if pa.types.is_dictionary(array.type):
        return int(pc.max(pc.binary_length(array.dictionary)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return max(map(_find_max_entry_bytes, array.flatten()), default=0)
    return _find_max_entry_bytes(array.values) if pa.types.is_nested(array.type) else 0
