import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest

from builder.scoring import int8_search, margins, neighbours
from builder.scoring.margins import compute_pair_scores
from builder.scoring.scorer import PreviousScoring, Scorer
from builder.support.errors import BuilderError
from testbed.vectors import make_clustered_pairs
from tests.support import ROOT

SCORE_FIELDS = ("cos", "margin", "margin_xling")


@pytest.fixture(params=["numpy", "torch"])
def backend(request, monkeypatch):
    """Selects each exact search, with tiles so small that inputs span several. torch runs on the CPU."""

    def search_with_torch_on_cpu(left, right, k, device):
        return neighbours.search_exact_with_torch(left, right, k, "cpu")

    monkeypatch.setattr(neighbours, "CPU_TILE_SIZE", 16)
    monkeypatch.setattr(neighbours, "GPU_TILE_SIZE", 16)
    monkeypatch.setattr(margins, "is_gpu_available", lambda: request.param == "torch")
    monkeypatch.setattr(margins, "search_exact_with_torch", search_with_torch_on_cpu)


def make_unit_vectors(row_count, seed, dimension=24):
    rows = np.random.default_rng(seed).normal(0.3, 1, (row_count, dimension))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def score_aligned_rows(source, target, **options):
    """Score the pairs (source[i], target[i])."""
    rows = range(len(source))
    return compute_pair_scores(
        np.asarray(source), np.asarray(target), rows, rows, monolingual=True, **options
    )


def compute_mean_knn_cosines(queries, database, k):
    """Brute-force reference for one sentence's half of the margin's denominator."""
    cosines = queries.astype(float) @ database.astype(float).T
    if queries is database:
        cosines = [np.delete(row, own_index) for own_index, row in enumerate(cosines)]
    return np.array([np.sort(row)[-k:].mean() for row in cosines])


def assert_thread_count_changes_no_score(source, target):
    single_threaded = score_aligned_rows(source, target, threads=1)
    multi_threaded = score_aligned_rows(source, target, threads=5)
    for field in SCORE_FIELDS:
        assert np.array_equal(getattr(single_threaded, field), getattr(multi_threaded, field))


@pytest.mark.parametrize(
    ("source_count", "target_count", "k"), [(97, 66, 4), (33, 3, 4), (16, 32, 1), (40, 50, 20)]
)
def test_scores_match_brute_force(backend, source_count, target_count, k):
    source = make_unit_vectors(source_count, seed=1)
    target = make_unit_vectors(target_count, seed=2)
    pairs = np.random.default_rng(3).integers((source_count, target_count), size=(150, 2))
    source_rows, target_rows = pairs.T
    cosines = (source[source_rows] * target[target_rows]).sum(axis=1)
    cross_lingual_sums = (
        compute_mean_knn_cosines(source, target, k)[source_rows]
        + compute_mean_knn_cosines(target, source, k)[target_rows]
    )
    monolingual_sums = (
        compute_mean_knn_cosines(source, source, k)[source_rows]
        + compute_mean_knn_cosines(target, target, k)[target_rows]
    )

    scores = compute_pair_scores(source, target, source_rows, target_rows, monolingual=True, k=k)

    np.testing.assert_allclose(scores.cos, cosines, atol=1e-6)
    np.testing.assert_allclose(scores.margin_xling, 2 * cosines / cross_lingual_sums, atol=1e-4)
    np.testing.assert_allclose(scores.margin, 2 * cosines / monolingual_sums, atol=1e-4)
    assert {getattr(scores, field).dtype for field in SCORE_FIELDS} == {np.dtype("float32")}


def test_monolingual_margin_is_optional():
    source = make_unit_vectors(5, seed=1)
    target = make_unit_vectors(5, seed=2)
    assert compute_pair_scores(source, target, [0], [0], monolingual=False).margin is None


def test_margin_averages_existing_neighbours_when_fewer_than_k(backend):
    assert score_aligned_rows(np.eye(2), np.eye(2)).margin_xling.tolist() == [2, 2]


def test_empty_input_gives_empty_scores(backend):
    scores = score_aligned_rows(np.empty((0, 8)), np.empty((0, 8)))
    assert scores.cos.shape == scores.margin.shape == scores.margin_xling.shape == (0,)


def test_monolingual_margin_of_single_pair_equals_cosine(backend):
    scores = score_aligned_rows([[1.0, 0]], [[0.6, 0.8]])
    assert [*scores.cos, *scores.margin_xling, *scores.margin] == pytest.approx([0.6, 1, 0.6])


def test_side_without_neighbours_is_excluded_from_denominator(backend):
    source = np.array([[1.0, 0]])
    target = np.array([[1, 0], [0.5, 0.75**0.5]])
    scores = compute_pair_scores(source, target, [0, 0], [0, 1], monolingual=True)
    assert scores.margin == pytest.approx([2, 1])


def test_duplicate_pairs_change_no_score(backend):
    source = make_unit_vectors(100, seed=1)
    target = make_unit_vectors(100, seed=2)
    rows = [0] * 10 + list(range(100))
    expected = score_aligned_rows(source, target)
    with_duplicates = compute_pair_scores(source, target, rows, rows, monolingual=True)
    for field in SCORE_FIELDS:
        assert np.array_equal(getattr(with_duplicates, field), getattr(expected, field)[rows])


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.zeros((40, 2)), np.zeros((40, 2))),
        (np.eye(3), np.eye(3)),
        (np.eye(3), -np.eye(3)),
        ([[1.0, 0], [-1, 0]], [[1.0, 0], [-1, 0]]),
        ([[1.0, 0], [0, 0]], [[-1.0, 0], [0, 1]]),
    ],
)
def test_margins_are_finite_and_keep_sign_of_cosine(backend, source, target):
    scores = score_aligned_rows(source, target)
    for column in (scores.margin, scores.margin_xling):
        assert column.shape == (len(source),)
        assert np.isfinite(column).all()
        assert np.array_equal(np.sign(column), np.sign(scores.cos))


def test_non_finite_vector_raises():
    with pytest.raises(BuilderError, match="not finite"):
        score_aligned_rows([[np.nan, 0]], [[1.0, 0]])


def test_exact_search_is_independent_of_thread_count():
    source = make_unit_vectors(4100, seed=1, dimension=96)
    target = make_unit_vectors(4100, seed=2, dimension=96)
    assert_thread_count_changes_no_score(source, target)


@pytest.fixture
def fallback_counts(monkeypatch):
    """Selects the int8 search for small inputs. Lists the query count of each fallback to exact search."""
    query_counts = []

    def record_fallback(queries, *args):
        query_counts.append(len(queries))
        return neighbours.search_exact_on_cpu(queries, *args)

    monkeypatch.setattr(margins, "is_gpu_available", lambda: False)
    monkeypatch.setattr(margins, "MIN_VECTORS_FOR_INT8_SEARCH", 100)
    monkeypatch.setattr(int8_search, "TILE_SIZE", 249)
    monkeypatch.setattr(int8_search, "search_exact_on_cpu", record_fallback)
    return query_counts


def measure_agreement_with_exact_search(source_vectors, target_vectors):
    """Return the share of equal top-4 cosines, over both directions and the source's monolingual search."""
    source = neighbours.UnitVectors(source_vectors)
    target = neighbours.UnitVectors(target_vectors)

    def collect_cosines(search):
        return np.vstack([*search(source, target), search(source, source)[0]])

    actual = collect_cosines(margins.choose_search(source, target, k=4, threads=2))
    expected = collect_cosines(
        lambda left, right: neighbours.search_exact_on_cpu(left, right, k=4, threads=2)
    )
    return (np.abs(actual - expected) < 1e-5).mean()


@pytest.mark.parametrize("component_count", [100, 384])
def test_int8_search_matches_exact_search_with_few_fallbacks(fallback_counts, component_count):
    source, target = make_clustered_pairs(2000, 384, component_count)
    assert measure_agreement_with_exact_search(source, target[:1700]) >= 0.999
    query_count = 2000 + 1700 + 2000
    assert sum(fallback_counts) < 0.1 * query_count


def test_vectors_indistinguishable_in_int8_fall_back_to_exact_search(fallback_counts):
    source = make_unit_vectors(600, seed=1, dimension=64)
    target = make_unit_vectors(600, seed=2, dimension=64)
    for side in source, target:
        side[:300] = source[-1] + 0.05 * side[:300]
        side[300:320] = 0
        side[320:360] = source[-2]
    assert measure_agreement_with_exact_search(source, target) >= 0.999
    assert fallback_counts
    assert measure_agreement_with_exact_search(0 * source, 0 * target) == 1


def test_int8_search_is_independent_of_thread_count(fallback_counts):
    assert_thread_count_changes_no_score(*make_clustered_pairs(1500, 96, 30))


def test_memory_mapped_float16_vectors_are_not_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(margins, "is_gpu_available", lambda: False)
    for module in (margins, neighbours):
        monkeypatch.setattr(module, "CPU_TILE_SIZE", 200)
    vectors = make_unit_vectors(6000, seed=1, dimension=256)
    np.save(tmp_path / "vectors.npy", vectors.astype(np.float16))
    mapped = np.load(tmp_path / "vectors.npy", mmap_mode="r")
    expected = score_aligned_rows(vectors, vectors[::-1]).margin_xling

    tracemalloc.start()
    scores = score_aligned_rows(mapped, mapped[::-1], threads=1)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < mapped.nbytes / 2
    np.testing.assert_allclose(scores.margin_xling, expected, atol=2e-3)


def test_torch_is_not_imported_without_nvidia_driver():
    script = """
import sys, numpy
import builder.models.kiwi.loading, builder.models.laser.loading
from builder.models.runtime import device
from builder.scoring import margins
device._has_nvidia_driver = lambda: False
margins.compute_pair_scores(numpy.eye(2), numpy.eye(2), [0], [0], monolingual=True)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("pair_count", "removed_count", "added_count"), [(200, 5, 9), (200, 0, 0), (3, 0, 0)]
)
def test_update_matches_search_in_full(backend, capsys, pair_count, removed_count, added_count):
    vectors = make_unit_vectors(2 * (pair_count + added_count), seed=1).astype(np.float16)
    # Distinct texts with equal vectors, and with none.
    vectors[: pair_count // 20] = vectors[-1]
    vectors[pair_count] = 0

    def encode(texts):
        return vectors[np.array(texts, int)]

    scorer = Scorer("test", encode, encode)
    pairs = [(str(row), str(row + 1)) for row in range(0, len(vectors), 2)]
    old_pairs = pairs[:pair_count]
    new_pairs = pairs[removed_count:][::-1] + pairs[-1:]
    _, old_cosines = scorer.score_pairs(*zip(*old_pairs, strict=True), monolingual=True, threads=1)
    score_new_pairs = partial(scorer.score_pairs, *zip(*new_pairs, strict=True), monolingual=True, threads=2)

    expected, _ = score_new_pairs()
    updated, _ = score_new_pairs(previous=PreviousScoring(old_pairs, old_cosines))

    assert "Reusing the test scorer's neighbours" in capsys.readouterr().err
    for column, values in expected.items():
        np.testing.assert_allclose(updated[column], values, atol=1e-5)
