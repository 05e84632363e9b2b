import numpy as np
import pytest
from scipy import sparse

from builder.word_alignment.bag_of_words import build_term_matrix
from builder.word_alignment.cooccurrence import compute_cell_keys, count_cooccurrences, find_link_candidates

SOURCE = (np.random.default_rng(0).random((40, 6)) < 0.3).astype(np.float32)
TARGET = (np.random.default_rng(1).random((40, 9)) < 0.3).astype(np.float32)


def count_dense(weights=None):
    return count_cooccurrences(sparse.csr_array(SOURCE), sparse.csr_array(TARGET), weights)


@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 2, 40, dtype=np.float32)])
def test_counts_equal_dense_matrix_product(weights):
    cooccurrences = count_dense(weights)
    pair_weights = np.ones(40) if weights is None else weights
    table = cooccurrences.build_table(cooccurrences.joint_counts)
    np.testing.assert_allclose(table.toarray(), (SOURCE.T * pair_weights) @ TARGET, rtol=1e-5)
    np.testing.assert_allclose(cooccurrences.source_counts, pair_weights @ SOURCE, rtol=1e-5)
    np.testing.assert_allclose(cooccurrences.target_counts, pair_weights @ TARGET, rtol=1e-5)
    assert (np.diff(compute_cell_keys(table)) > 0).all()


def test_ochiai_is_cosine_and_phi_is_pearson_correlation_of_occurrences():
    cooccurrences = count_dense()
    cooccurrences = cooccurrences.select_cells(cooccurrences.joint_counts >= 3)
    cells = cooccurrences.source_ids, cooccurrences.target_ids
    assert 10 < len(cooccurrences.joint_counts) < 6 * 9
    cosines = (SOURCE / np.linalg.norm(SOURCE, axis=0)).T @ (TARGET / np.linalg.norm(TARGET, axis=0))
    correlations = np.corrcoef(SOURCE.T, TARGET.T)[:6, 6:]
    np.testing.assert_allclose(cooccurrences.compute_ochiai(), cosines[cells], atol=1e-6)
    np.testing.assert_allclose(cooccurrences.compute_phi(), correlations[cells], atol=1e-6)


@pytest.mark.parametrize("sentences", [[], [[], []]])
def test_corpus_without_terms_has_no_cells(sentences):
    _, matrix = build_term_matrix(sentences)
    cooccurrences = count_cooccurrences(matrix, matrix)
    assert cooccurrences.compute_ochiai().shape == cooccurrences.compute_phi().shape == (0,)


def test_link_candidates_are_same_pair_entries_with_a_table_cell():
    _, source = build_term_matrix([["a", "b"], [], ["b"]])
    _, target = build_term_matrix([["x"], ["y"], ["y", "x"]])
    # The cells are (a, y) and (b, x). No pair contains the first.
    table = sparse.coo_array([[0, 1], [1, 0]])
    candidates = find_link_candidates(source, target, compute_cell_keys(table))
    assert candidates.source_entries.tolist() == [1, 2]
    assert candidates.target_entries.tolist() == [0, 3]
    assert candidates.cells.tolist() == [1, 1]
