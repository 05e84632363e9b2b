"""The cached stages that depend on the classifier's bundled weights. The text is model-written."""

import pytest

import builder
from builder.cleaning import classifier
from builder.pipelines.steps import engine
from tests.support.builds import build_articles
from tests.support.filtering import BASHKIR_PAIRS, write_tsv
from tests.support.stubs import generate_athlete_stubs


def run_build(directory, work_path):
    build_articles(directory, generate_athlete_stubs(3)[0], work_path)


def run_filter(directory, work_path):
    input_path = write_tsv(directory / "pairs.tsv", BASHKIR_PAIRS, "ba\tru")
    builder.filter_bitext("ba-ru", input_path, out=directory / "release", work=work_path, workers=1)


@pytest.mark.parametrize(
    ("run_command", "expected_stages"),
    [(run_build, {"learnt", "aligned", "judged"}), (run_filter, {"fast-scores", "templates"})],
)
def test_new_mean_word_vector_invalidates_dependent_stages(
    tmp_path, new_work, monkeypatch, run_command, expected_stages
):
    work_path = new_work()
    run_command(tmp_path, work_path)
    keys_before = set(work_path.glob("*.stage/*"))
    other_file = tmp_path / "mean_word.npy"
    other_file.write_bytes(b"other content")
    monkeypatch.setattr(classifier, "MEAN_WORD_FILE", other_file)
    monkeypatch.setattr(engine, "MEAN_WORD_FILE", other_file)
    run_command(tmp_path, work_path)
    assert {path.parent.stem for path in set(work_path.glob("*.stage/*")) - keys_before} == expected_stages
