"""The three cached passes over document pairs: train the alignment model, align, and classify."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from builder.cleaning.classifier import PairClassifier, Verdict, build_classifier_key
from builder.cleaning.resegmentation import resegment_templates
from builder.cleaning.settings import CleaningSettings
from builder.cleaning.stored_verdicts import StoredVerdicts
from builder.cleaning.verdicts import ClassifiedPair, classify_mined_pairs
from builder.pipelines.steps.scorers import Labse
from builder.sentence_alignment.document import DocumentCollection
from builder.sentence_alignment.mining import MINING_VERSION, MinedPair, mine_pairs
from builder.sentence_alignment.model import AlignmentModel
from builder.sentence_alignment.training import train_alignment_model
from builder.sentence_alignment.weights import load_weights
from builder.support.filesystem import compute_file_hash
from builder.support.work_directory import WorkDirectory
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair
from builder.word_alignment.encoded_sentence import MEAN_WORD_FILE


class ClassificationResult(NamedTuple):
    pairs: list[ClassifiedPair]
    # Classifies further pairs, such as reviewers' corrections, with the same corpus statistics.
    classify_pairs: Callable[[Sequence[Pair]], list[Verdict]]


class MiningEngine:
    """Each pass is keyed on its own inputs, so a change recomputes only the passes that it affects."""

    def __init__(
        self, documents: DocumentCollection, labse: Labse, work: WorkDirectory, workers: WorkerPool
    ) -> None:
        self._documents = documents
        self._labse = labse
        self._work = work
        self._workers = workers
        labse.check_known_sentences()
        self._weights = load_weights()
        self._profiles = labse.languages[0].profile, labse.languages[1].profile
        phonetic_tables = [profile.vocabulary.sounds for profile in self._profiles]
        self._mining_key = (
            MINING_VERSION,
            self._weights,
            phonetic_tables,
            labse.cache_key,
            compute_file_hash(MEAN_WORD_FILE),
        )

    def train_model(self, documents_key: str) -> bytes:
        """Return the alignment model, serialized as a release stores it."""

        def compute_model() -> bytes:
            return train_alignment_model(
                self._documents, self._labse.languages, self._weights, self._workers
            ).to_bytes()

        stage = self._work.open_stage("learnt", documents_key, *self._mining_key)
        return stage.load_or_compute("model", bytes, compute_model)

    def align_documents(self, serialized_model: bytes) -> list[MinedPair]:
        model = AlignmentModel.from_bytes(serialized_model)
        stage = self._work.open_stage(
            "aligned", hashlib.sha256(serialized_model).hexdigest(), *self._mining_key
        )
        languages = self._labse.languages
        mined = mine_pairs(self._documents, languages, model, self._weights, stage.cache, self._workers)
        return resegment_templates(mined, self._documents, languages)

    def clean_pairs(self, mined: Sequence[MinedPair], cleaning: CleaningSettings) -> ClassificationResult:
        result, _ = self.clean_changed_pairs(mined, cleaning, previous=None)
        return result

    def build_verdicts_key(self, cleaning: CleaningSettings) -> tuple[object, ...]:
        """Return all that the verdicts depend on, apart from the corpus."""
        return build_classifier_key(self._profiles, cleaning), self._labse.cache_key

    def clean_changed_pairs(
        self, mined: Sequence[MinedPair], cleaning: CleaningSettings, previous: StoredVerdicts | None
    ) -> tuple[ClassificationResult, StoredVerdicts]:
        """Reuse `previous`, which must have the same `build_verdicts_key`. Also return its successor."""
        titles = self._documents.titles

        # Lazy, because cached verdicts make the statistics unnecessary unless there are corrections.
        @cache
        def get_classifier() -> PairClassifier:
            texts = [pair.texts for pair in mined]
            return PairClassifier.fit(self._labse.languages, cleaning, texts, self._workers, titles)

        def classify_pairs(pairs: Sequence[Pair]) -> list[Verdict]:
            return get_classifier().classify(pairs) if pairs else []

        corpus_key = (
            [(pair.texts, pair.match_probability, pair.continues_previous, pair.link.size) for pair in mined],
            titles,
        )
        stage = self._work.open_stage("judged", corpus_key, self.build_verdicts_key(cleaning), previous)
        classified, stored_verdicts = stage.load_or_compute(
            "verdicts",
            tuple[list[ClassifiedPair], StoredVerdicts],
            lambda: classify_mined_pairs(mined, get_classifier(), self._workers, previous),
        )
        return ClassificationResult(classified, classify_pairs), stored_verdicts
