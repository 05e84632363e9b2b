"""Alignment is a pure function of one document pair and the model."""

import pytest

from builder.sentence_alignment.aligner import align_document_pairs
from builder.sentence_alignment.document import MAX_CELLS, DocumentCollection, DocumentPair
from builder.sentence_alignment.model import AlignmentModel
from builder.sentence_alignment.training import train_alignment_model
from builder.sentence_alignment.weights import load_weights
from builder.support.workers import WorkerPool
from builder.text.document import Document
from tests.support.stubs import generate_athlete_stubs


def make_document(text):
    sentences = [f"{sentence}." for sentence in text.removesuffix(".").split(". ")]
    return Document(sentences, [index > 0 for index in range(len(sentences))])


# Enough sentences for the aligner to rely on its prefilter, rather than encode every sentence.
PAIRS = [DocumentPair(make_document(ba), make_document(ru)) for *_, ba, ru in generate_athlete_stubs(150)[0]]


@pytest.fixture(scope="module")
def model(languages):
    return train_alignment_model(
        DocumentCollection.from_pairs(PAIRS), languages, load_weights(), WorkerPool(1)
    )


def test_links_do_not_depend_on_batch_composition_or_order(languages, model):
    def align_batch(pairs):
        return align_document_pairs(pairs, languages, model, load_weights())

    pairs = PAIRS[:30]
    expected = align_batch(pairs)
    assert sum(map(len, expected)) > 100
    assert align_batch(pairs[::-1]) == expected[::-1]
    assert [align_batch([pair])[0] for pair in pairs] == expected


def test_model_serialization_round_trip_preserves_bytes_and_links(languages, model):
    restored_model = AlignmentModel.from_bytes(model.to_bytes())
    assert restored_model.to_bytes() == model.to_bytes()
    expected = align_document_pairs(PAIRS[:5], languages, model, load_weights())
    assert any(expected)
    assert align_document_pairs(PAIRS[:5], languages, restored_model, load_weights()) == expected


def test_sentences_without_words_are_never_linked(languages, model):
    pairs = [
        DocumentPair(make_document("***. …"), PAIRS[0].target),
        DocumentPair(make_document("?"), make_document("?")),
    ]
    assert align_document_pairs(pairs, languages, model, load_weights()) == [{}, {}]


def test_tasks_exclude_empty_and_oversized_pairs_and_end_after_a_large_pair():
    sentence_counts = [(0, 5), (2, 2), (MAX_CELLS, 2), (3000, 3000), (3000, 3000), (2, 2)]
    documents = DocumentCollection([], sentence_counts, None)
    assert documents.oversized_count == 1
    assert documents.group_into_tasks(documents.alignable_indices, 10**6) == [[1, 3], [4], [5]]
