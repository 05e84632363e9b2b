"""Training measures the prefilter's recall, and the aligner encodes more where it is low."""

import msgspec
import pytest

from builder.sentence_alignment.aligner import align_document_pairs
from builder.sentence_alignment.document import DocumentCollection, DocumentPair
from builder.sentence_alignment.model import AlignmentModel
from builder.sentence_alignment.training import train_alignment_model
from builder.sentence_alignment.weights import load_weights
from builder.support.workers import WorkerPool
from builder.text.document import Document
from tests.support.story import FAITHFUL_PAIRS


@pytest.mark.parametrize(("bias_shift", "has_extra_rounds"), [(0, False), (-15, True)])
def test_low_prefilter_recall_adds_encoding_rounds(languages, bias_shift, has_extra_rounds):
    sources, targets = map(list, zip(*FAITHFUL_PAIRS, strict=True))
    continues_previous = [False] * len(sources)
    pair = DocumentPair(Document(sources, continues_previous), Document(targets, continues_previous))
    weights = load_weights()
    prefilter = weights.prefilter | {"bias": weights.prefilter["bias"] + bias_shift}
    weights = msgspec.structs.replace(weights, prefilter=prefilter)
    with WorkerPool(1) as workers:
        trained = train_alignment_model(
            DocumentCollection.from_pairs([pair] * 45), languages, weights, workers
        )
    model = AlignmentModel.from_bytes(trained.to_bytes())
    assert (model.min_encoding_posterior < 1) == has_extra_rounds
    [links] = align_document_pairs([pair], languages, model, weights)
    assert [link.get_texts(pair) for link in links] == FAITHFUL_PAIRS
