"""Times both scorers' k-NN search against two exact baselines: the builder's and faiss's."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np

from benchmarks.timing import Timing, measure_wall_time
from builder.models.runtime.device import is_gpu_available
from builder.scoring.margins import choose_search
from builder.scoring.neighbours import UnitVectors, search_exact_on_cpu
from builder.scoring.scorer import KNN_K
from builder.support.workers import count_usable_cores
from testbed.vectors import make_clustered_pairs

# LASER's spectrum is unknown, so the first scorer gets the worst case: no component can be dropped.
SCORERS = {
    "first scorer": {"dimension": 1024, "component_count": 1024, "monolingual": True},
    "LaBSE": {"dimension": 768, "component_count": 200, "monolingual": False},
}
# An exact search does the same work for every query, so it is timed on this many and extrapolated.
BASELINE_QUERY_COUNT = 8000


class SearchResult(NamedTuple):
    builder_seconds: float
    exact_seconds: float
    faiss_seconds: float
    # The share of the builder's neighbour cosines that equal the exact search's.
    agreement: float


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    pair_count = 200_000 if large else 20_000
    results = {name: _time_searches(pair_count, **settings) for name, settings in SCORERS.items()}
    notes = []
    for name, result in results.items():
        speedup = result.exact_seconds / result.builder_seconds
        notes.append(f"{name}: {speedup:.1f}×, {result.agreement:.3%} of neighbours identical")
    notes.append(f"baselines extrapolated from {BASELINE_QUERY_COUNT:,} queries")
    if is_gpu_available():
        notes.append("the builder's search on the GPU")
    builder_seconds = sum(result.builder_seconds for result in results.values())
    exact_seconds = sum(result.exact_seconds for result in results.values())
    faiss_seconds = sum(result.faiss_seconds for result in results.values())
    job = f"Both scorers' neighbours, {pair_count:,} pairs of synthetic, clustered vectors"
    yield Timing(job, builder_seconds, "the builder's exact search", exact_seconds, "; ".join(notes))
    yield Timing(job, builder_seconds, "faiss IndexFlatIP", faiss_seconds)


def _time_searches(pair_count, dimension, component_count, monolingual):
    source, target = map(UnitVectors, make_clustered_pairs(pair_count, dimension, component_count))
    is_query = np.arange(pair_count) % (pair_count // BASELINE_QUERY_COUNT) == 0
    queries = source.select_rows(is_query)
    top_cosines = {}

    def run_builder_search():
        search = choose_search(source, target, KNN_K, count_usable_cores())
        top_cosines["builder"], _ = search(source, target)
        if monolingual:
            search(source, source)
            search(target, target)

    def run_exact_search():
        top_cosines["exact"], _ = search_exact_on_cpu(queries, target, KNN_K, count_usable_cores())

    index = faiss.IndexFlatIP(dimension)
    index.add(target[:])
    builder_seconds = measure_wall_time(run_builder_search)
    exact_seconds = measure_wall_time(run_exact_search)
    faiss_seconds = measure_wall_time(lambda: index.search(queries[:], KNN_K))
    # The exact search gets both directions from one matrix product, and each side's monolingual neighbours
    # from half of one. faiss needs twice as many products.
    product_count = 2 if monolingual else 1
    scale = pair_count / len(queries) * product_count
    agreement = (np.abs(top_cosines["builder"][is_query] - top_cosines["exact"]) < 1e-5).mean()
    return SearchResult(builder_seconds, exact_seconds * scale, faiss_seconds * 2 * scale, agreement)
