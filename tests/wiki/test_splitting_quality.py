"""Quality thresholds for sentence splitting and extraction, on real pages and human translations."""

import pytest

from testbed.segmentation import (
    SAMPLE_LANGUAGES,
    compare_splitters,
    drop_multi_sentence_rows,
    read_documents,
    score_extraction,
)

pytestmark = pytest.mark.usefixtures("shared")


def test_russian_boundary_f1_is_at_least_razdel_baseline():
    score, baseline = compare_splitters(read_documents("segmentation/ru_pud.tsv", "text"), "ru")
    assert score.f1 >= baseline.f1 > 0


def test_bashkir_boundary_errors_are_at_most_half_of_razdel_baseline():
    documents = drop_multi_sentence_rows(read_documents("parallel/news.tsv.gz", "ba")[::3])
    score, baseline = compare_splitters(documents, "ba")
    assert baseline.error_count > 0
    assert score.error_count <= baseline.error_count / 2


def test_extraction_from_real_pages_has_high_recall_and_little_residual_markup():
    scores = [score_extraction(name, language_code) for name, language_code in SAMPLE_LANGUAGES.items()]
    assert len(scores) == 4
    markup_count = sum(score.markup_count for score in scores)
    sentence_count = sum(score.sentence_count for score in scores)
    assert markup_count < 0.001 * sentence_count
    for score in scores:
        assert score.recalled_count >= 0.9 * score.baseline_count > 0
