"""The template clusters of a release's rows, for its report and for the cap on exports."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.cleaning.masking import mask_names_and_numbers
from builder.cleaning.template_clusters import TemplateExtractor
from builder.release.grouping.batches import Columns, HashArray, hash_texts, map_batches, split_into_batches
from builder.release.parquet import split_into_row_groups
from builder.support.workers import SERIAL_POOL, WorkerPool

MIN_LARGE_CLUSTER_SIZE = 10
_MAX_REPORTED_CLUSTERS = 10


@dataclass(frozen=True)
class ClusterDescription:
    size: int
    # The source and target templates, and the source and target of one member.
    templates: list[str]
    examples: list[str]


@dataclass(frozen=True)
class ClusterSummary:
    # The number of clusters with at least MIN_LARGE_CLUSTER_SIZE pairs, and the number of pairs in them.
    large_count: int
    pairs_in_large: int
    largest: list[ClusterDescription]


def compute_cluster_hashes(tables: Iterable[pa.Table], workers: WorkerPool) -> HashArray:
    """Return the hash of each row's cluster. The two columns of `tables` are the source and the target."""
    remaining_tables = iter(tables)
    first_table = next(remaining_tables)
    # The first table is a large enough sample to find the common first words.
    extractor = TemplateExtractor.fit(first_table[0].to_pylist(), first_table[1].to_pylist())
    batches = split_into_batches(chain([first_table], remaining_tables))
    return np.concatenate(map_batches(partial(_hash_templates, extractor), batches, workers))


def _hash_templates(extractor: TemplateExtractor, columns: Columns) -> HashArray:
    pairs = list(zip(*columns.values(), strict=True))
    return hash_texts(map("\0".join, extractor.extract(pairs)))


def summarize_clusters(pairs: pa.Table, workers: WorkerPool = SERIAL_POOL) -> ClusterSummary:
    sentences = pairs.select(["source", "target"])
    row_hashes = compute_cluster_hashes(split_into_row_groups([sentences]), workers)
    cluster_hashes, first_rows, sizes = np.unique(row_hashes, return_index=True, return_counts=True)
    indices_by_size = np.lexsort((first_rows, -sizes))
    largest_clusters = [
        _describe_cluster(sentences.filter(row_hashes == cluster_hashes[index]))
        for index in indices_by_size[:_MAX_REPORTED_CLUSTERS]
        if sizes[index] > 1
    ]
    large_sizes = sizes[sizes >= MIN_LARGE_CLUSTER_SIZE]
    return ClusterSummary(len(large_sizes), int(large_sizes.sum()), largest_clusters)


def _describe_cluster(members: pa.Table) -> ClusterDescription:
    templates = [_format_template(column) for column in members.columns]
    examples = [column[0].as_py() for column in members.columns]
    return ClusterDescription(len(members), templates, examples)


def _format_template(sentences: pa.ChunkedArray) -> str:
    """Return the template for display. A first word that all `sentences` share is shown, not masked."""
    example = sentences[0].as_py()
    first_word = example[: example.find(" ") + 1]
    shared_prefix = first_word if pc.all(pc.starts_with(sentences, first_word)).as_py() else ""
    masked_remainder = mask_names_and_numbers(pa.array([example.removeprefix(shared_prefix)]))[0].as_py()
    return str(shared_prefix + masked_remainder)
