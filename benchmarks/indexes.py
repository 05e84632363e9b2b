"""The builder's k-NN search against approximate indexes, on lexical and static vectors of news sentences.

Each index is searched with rising effort until it finds 99.9% of the exact neighbours. Times are of one core.
The search of an update is compared with a search in full on the same vectors.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from usearch.index import Index

from benchmarks.static_labse import StaticLabse
from benchmarks.timing import Timing
from builder.languages import load_profile_pair
from builder.models.encoder import Vectors
from builder.scoring.int8_search import Int8Search
from builder.scoring.lexical_scorer import build_lexical_scorer, count_pair_frequencies
from builder.scoring.neighbours import UnitVectors
from builder.scoring.scorer import KNN_K, PreviousScoring, Scorer
from builder.support.batching import batched
from builder.text.tokenization import Pair
from builder.word_alignment.lexicon import train_lexicon
from testbed.translations import read_reference_pairs

MIN_RECALL = 0.999
QUERY_COUNT = 1000
# An index lists this many candidates, and exact cosines choose among them.
CANDIDATE_COUNT = 32
LIST_COUNT = 256
# An update adds one pair in this many, and removes as many.
UPDATE_STRIDE = 100
# Maps queries and an effort setting to candidate indices of shape (query, candidate).
IndexSearch = Callable[[Vectors, int], NDArray[np.int64]]


class Library(NamedTuple):
    name: str
    build_index: Callable[[Vectors], IndexSearch]
    effort_name: str
    efforts: Sequence[int]


def _build_usearch(database: Vectors) -> IndexSearch:
    index = Index(ndim=database.shape[1], metric="cos", dtype="i8", connectivity=32, expansion_add=128)
    index.add(np.arange(len(database)), database, threads=1)

    def search(queries: Vectors, effort: int) -> NDArray[np.int64]:
        index.expansion_search = effort
        return index.search(queries, CANDIDATE_COUNT, threads=1).keys.astype(np.int64)

    return search


def _build_faiss(description: str, parameter: str | None, database: Vectors) -> IndexSearch:
    """Without a `parameter`, the effort is the number of candidates."""
    index = faiss.index_factory(database.shape[1], description, faiss.METRIC_INNER_PRODUCT)
    index.train(database[:: len(database) // 10_000 + 1])
    index.add(database)

    def search(queries: Vectors, effort: int) -> NDArray[np.int64]:
        if parameter:
            faiss.ParameterSpace().set_index_parameter(index, parameter, effort)
        return index.search(queries, CANDIDATE_COUNT if parameter else effort)[1]

    return search


LIBRARIES = (
    Library("usearch HNSW, int8", _build_usearch, "expansion", (64, 256, 1024)),
    Library("faiss HNSW32,SQ8", partial(_build_faiss, "HNSW32,SQ8", "efSearch"), "efSearch", (64, 256, 1024)),
    Library(
        f"faiss IVF{LIST_COUNT},SQ8",
        partial(_build_faiss, f"IVF{LIST_COUNT},SQ8", "nprobe"),
        "nprobe",
        (16, 64, 128, 192),
    ),
    Library("faiss PQ256x4fs", partial(_build_faiss, "PQ256x4fs", None), "candidates", (32, 128, 512)),
)


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    pairs = list(dict(read_reference_pairs("news", "ba", "ru")).items())[: None if large else 12_000]
    with threadpool_limits(1):
        for kind, encode_pairs in (("lexical", encode_lexically), ("static", encode_statically)):
            source, target = encode_pairs(pairs)
            job = f"Neighbours in both directions, {len(pairs):,} pairs of {kind} vectors"
            yield from _compare_searches(job, UnitVectors(source), UnitVectors(target))
            yield _time_update(kind, source, target)


def encode_lexically(pairs: Sequence[Pair]) -> list[NDArray[np.float16]]:
    profiles = load_profile_pair("ba-ru")
    sides = list(zip(*pairs, strict=True))
    lexicon = train_lexicon(pairs, [1] * len(pairs))
    scorer = build_lexical_scorer(profiles, lexicon, count_pair_frequencies(pairs, profiles))
    return [scorer.encode_source(sides[0]), scorer.encode_target(sides[1])]


def encode_statically(pairs: Sequence[Pair]) -> list[NDArray[np.float16]]:
    """Each side is centred, since a language's common subwords would otherwise dominate its vectors."""
    sides = []
    for texts in zip(*pairs, strict=True):
        vectors = np.vstack(list(map(StaticLabse().encode, batched(texts, 4096))))
        sides.append((vectors - vectors.mean(axis=0)).astype(np.float16))
    return sides


def _compare_searches(job: str, source: UnitVectors, target: UnitVectors) -> Iterator[Timing]:
    query_rows = np.linspace(0, len(source) - 1, QUERY_COUNT, dtype=np.intp)
    queries = source[query_rows]
    min_cosines = np.sort(queries @ target[:].T)[:, -KNN_K, None]

    def rescore_candidates(candidates: NDArray[np.int64]) -> Vectors:
        return np.array([target[indices] @ query for indices, query in zip(candidates, queries, strict=True)])

    def compute_recall(cosines: Vectors) -> float:
        return float((np.sort(cosines)[:, -KNN_K:] >= min_cosines - 1e-5).mean())

    start = time.process_time()
    top_cosines, _ = Int8Search(source, target, KNN_K, 1).search_neighbours(source, target)
    builder_seconds = time.process_time() - start
    yield Timing(job, builder_seconds, note=f"recall {compute_recall(top_cosines[query_rows]):.2%}")
    for library in LIBRARIES:
        start = time.process_time()
        search = library.build_index(target[:])
        build_seconds = time.process_time() - start
        notes = [f"one index takes {build_seconds:.0f} s; extrapolated from {QUERY_COUNT:,} queries"]
        for effort in library.efforts:
            start = time.process_time()
            recall = compute_recall(rescore_candidates(search(queries, effort)))
            query_seconds = (time.process_time() - start) / QUERY_COUNT
            notes.append(f"{library.effort_name} {effort}: {recall:.2%} at {query_seconds * 1e3:.2f} ms")
            if recall >= MIN_RECALL:
                break
        library_seconds = 2 * (build_seconds + query_seconds * len(source))
        yield Timing(job, builder_seconds, library.name, library_seconds, "; ".join(notes))


def _time_update(kind: str, source: NDArray[np.float16], target: NDArray[np.float16]) -> Timing:
    """The texts are row indices. The search in full is timed on the old corpus, which has the same size."""
    scorer = Scorer(
        kind, lambda rows: source[list(map(int, rows))], lambda rows: target[list(map(int, rows))]
    )
    old_texts = [str(row) for row in range(len(source)) if row % UPDATE_STRIDE != 0]
    new_texts = [str(row) for row in range(len(source)) if row % UPDATE_STRIDE != UPDATE_STRIDE // 2]
    start = time.process_time()
    _, top_cosines = scorer.score_pairs(old_texts, old_texts, monolingual=True, threads=1)
    full_seconds = time.process_time() - start
    previous = PreviousScoring([(text, text) for text in old_texts], top_cosines)
    start = time.process_time()
    scorer.score_pairs(new_texts, new_texts, monolingual=True, threads=1, previous=previous)
    job = f"Margins of an update, {len(new_texts):,} pairs of {kind} vectors, 1 in {UPDATE_STRIDE} replaced"
    return Timing(job, time.process_time() - start, "a search in full", full_seconds)
