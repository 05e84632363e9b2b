"""The table of pairs that releases of every kind are read into, and that `filter` and `align` curate."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from builder.cleaning.ids import compute_pair_id
from builder.text.tokenization import Pair

SCORE_COLUMNS = ("labse", "faithfulness", "cometkiwi")
TEXT_COLUMNS = ("source_text", "target_text")
PAIR_TABLE_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        **dict.fromkeys(TEXT_COLUMNS, pa.string()),
        # The corpus, and the article or file in it. `document` is null if it is unknown.
        "source": pa.string(),
        "document": pa.string(),
        # Null where the score was not computed.
        **dict.fromkeys(SCORE_COLUMNS, pa.float32()),
        # "train", "dev" or "test". Null if the pair has none yet.
        "split": pa.string(),
        # Both are null if the pair is kept.
        "rule": pa.string(),
        "cause": pa.string(),
        "review": pa.string(),
    }
)
# `origin` is the index of the input release that the pair comes from, or null. `is_merged` tells whether the
# pair passes as that release has it.
CANDIDATE_SCHEMA = pa.schema([*PAIR_TABLE_SCHEMA, ("origin", pa.int16()), ("is_merged", pa.bool_())])


def to_pair_table(table: pa.Table, codes: tuple[str, str] | None = None) -> pa.Table:
    """Return `table` in PAIR_TABLE_SCHEMA. A missing `id` is computed, and other missing columns are null.

    With `codes`, the text columns of `table` may also be named as `ba_text` and `ru_text`.
    """
    if codes:
        new_names = {f"{code}_text": name for code, name in zip(codes, TEXT_COLUMNS, strict=True)}
        table = rename_columns(table, new_names)
    if "id" not in table.column_names:
        ids = [compute_pair_id(*pair) for pair in list_text_pairs(table)]
        table = table.append_column("id", pa.array(ids, pa.string()))
    columns = [
        table[field.name] if field.name in table.column_names else pa.nulls(len(table), field.type)
        for field in PAIR_TABLE_SCHEMA
    ]
    return pa.table(columns, PAIR_TABLE_SCHEMA.names).cast(PAIR_TABLE_SCHEMA)


def to_candidate_table(
    table: pa.Table, codes: tuple[str, str] | None = None, origin: int | None = None, is_merged: bool = False
) -> pa.Table:
    """Return `table`, which `to_pair_table` converts, in CANDIDATE_SCHEMA."""
    table = to_pair_table(table, codes).append_column(
        "origin", pa.repeat(pa.scalar(origin, pa.int16()), len(table))
    )
    return table.append_column("is_merged", pa.repeat(is_merged, len(table)))


def list_text_pairs(table: pa.Table) -> list[Pair]:
    return list(zip(table["source_text"].to_pylist(), table["target_text"].to_pylist(), strict=True))


def rename_columns(table: pa.Table, new_names: Mapping[str, str]) -> pa.Table:
    """Rename the columns that are keys of `new_names`. Keys that name no column are ignored."""
    return table.rename_columns([new_names.get(name, name) for name in table.column_names])


def replace_columns(table: pa.Table, **columns: object) -> pa.Table:
    """Return `table` with new values in the named columns, which keep their types."""
    for name, values in columns.items():
        field = table.field(name)
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, field.type)
        table = table.set_column(table.column_names.index(name), field, values)
    return table


def replace_rows(table: pa.Table, indices: NDArray[np.int64], rows: pa.Table) -> pa.Table:
    """Return `table` with `rows` at `indices`."""
    source_indices = np.arange(len(table))
    source_indices[indices] = len(table) + np.arange(len(rows))
    return pa.concat_tables([table, rows]).take(source_indices)


def convert_mined_pairs(pairs: pa.Table, corpus_name: str) -> pa.Table:
    """Return mined pairs, with the columns of PAIR_SCHEMA and any others, in PAIR_TABLE_SCHEMA."""
    new_names = {
        "source": "source_text",
        "target": "target_text",
        "source_title": "document",
        "labse_cos": "labse",
    }
    pairs = rename_columns(pairs, new_names)
    return to_pair_table(pairs.append_column("source", pa.repeat(corpus_name, len(pairs))))
