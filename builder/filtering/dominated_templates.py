"""Finds the rows of dominated template clusters out of core: DuckDB groups and sorts the clusters on disk."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from builder.cleaning.template_clusters import (
    MIN_TEMPLATE_COUNT,
    ClusterScore,
    TemplateExtractor,
    iter_dominated_clusters,
    quantize_scores,
)
from builder.filtering.cascade import ScoreArray, list_pairs
from builder.filtering.pool import open_parquet_view, write_table
from builder.support.progress import create_progress_bar
from builder.support.workers import WorkerPool

_TEMPLATE_COLUMNS = ("source_template", "target_template")
_FETCH_SIZE = 10_000


class KeptRows(NamedTuple):
    """The rows of one shard that the classifier has kept."""

    shard_index: int
    shard_path: Path
    # Both have shape (kept rows,).
    rows: NDArray[np.intp]
    faithfulness: ScoreArray


def find_dominated_rows(
    shards: Iterable[KeptRows], extractor: TemplateExtractor, scratch_directory: Path, workers: WorkerPool
) -> dict[int, list[int]]:
    """Return the dominated rows by shard index. `scratch_directory` is deleted before and afterwards."""
    shutil.rmtree(scratch_directory, ignore_errors=True)
    with create_progress_bar("Templates", None, "shards") as bar:
        for _ in workers.map(partial(_write_templates, extractor, scratch_directory), shards):
            bar.update()
    rows_by_shard = defaultdict(list)
    with open_parquet_view(scratch_directory) as database:
        dominated = [
            templates
            for side in (0, 1)
            for templates in iter_dominated_clusters(_iter_clusters(database, side), side)
        ]
        columns = {
            name: pa.array([templates[side] for templates in dominated], pa.string())
            for side, name in enumerate(_TEMPLATE_COLUMNS)
        }
        database.register("dominated", pa.table(columns))
        query = """
            SELECT shard_index, row_index FROM pairs
            SEMI JOIN dominated USING (source_template, target_template)
            ORDER BY ALL"""
        for shard_index, row_index in _iter_query_rows(database, query):
            rows_by_shard[shard_index].append(row_index)
    shutil.rmtree(scratch_directory)
    return dict(rows_by_shard)


def _write_templates(extractor: TemplateExtractor, directory: Path, shard: KeptRows) -> None:
    texts = pq.ParquetFile(shard.shard_path).read(["source_text", "target_text"])
    pair_templates = extractor.extract(list_pairs(texts.take(shard.rows)))
    columns = {
        "source_template": pa.array([source for source, _ in pair_templates], pa.string()),
        "target_template": pa.array([target for _, target in pair_templates], pa.string()),
        "score": quantize_scores(shard.faithfulness),
        "shard_index": np.full(len(shard.rows), shard.shard_index),
        "row_index": shard.rows,
    }
    write_table(pa.table(columns), directory / shard.shard_path.name)


def _iter_clusters(database: Any, side: int) -> Iterator[ClusterScore]:
    """Yield the clusters sorted by their template on `side`, omitting those that can have no competitor."""
    shared_column = _TEMPLATE_COLUMNS[side]
    # A group needs MIN_TEMPLATE_COUNT pairs for the competitor, and at least one more.
    query = f"""
        SELECT source_template, target_template, count(*), sum(score) FROM pairs
        WHERE {shared_column} IN (
            SELECT {shared_column} FROM pairs GROUP BY ALL HAVING count(*) > {MIN_TEMPLATE_COUNT}
        )
        GROUP BY ALL
        ORDER BY {shared_column}"""
    for source_template, target_template, pair_count, score_sum in _iter_query_rows(database, query):
        yield ClusterScore((source_template, target_template), pair_count, score_sum)


def _iter_query_rows(database: Any, query: str) -> Iterator[tuple[Any, ...]]:
    cursor = database.execute(query)
    while rows := cursor.fetchmany(_FETCH_SIZE):
        yield from rows
