"""Fits the faithfulness network on true and perturbed pairs, each with several amounts of evidence."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

import msgspec
import numpy as np
import safetensors.numpy

from benchmarks.fit.examples import (
    Example,
    generate_adjacent_negatives,
    generate_edited_examples,
    generate_nearest_negatives,
    generate_same_length_negatives,
    load_training_corpora,
)
from benchmarks.fit.labels import label_example, read_refresd_labels
from benchmarks.fit.lexicon import read_lexicon_pairs, train_pretrained_lexicon
from benchmarks.fit.network import LabelledPair, train_network
from benchmarks.mining_inputs import load_language_encoders
from builder.cleaning.corpus_statistics import estimate_corpus_statistics
from builder.cleaning.features import PairFeatures, compute_pair_features
from builder.cleaning.network import NETWORK_FILE
from builder.cleaning.rules import RULES, TEXT_RULES, PairRules
from builder.cleaning.uncertain_checks import UncertainChecker
from builder.languages import Profile
from builder.support.batching import batched
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair
from builder.word_alignment.encoded_sentence import EncodedSentence, LanguageEncoders
from builder.word_alignment.pretrained_lexicon import PretrainedLexicon
from builder.word_alignment.word_matching import WordAlignment


class _Condition(NamedTuple):
    """The evidence with which an example's features are computed."""

    corpus_size: int
    has_pretrained_lexicon: bool
    has_profiles: bool
    # The share of the examples that are seen in this condition.
    rate: float


_CONDITIONS = (
    _Condition(100, True, True, 0.8),
    _Condition(6_000, True, True, 0.8),
    _Condition(100, False, False, 0.35),
    _Condition(1_500, False, False, 0.25),
    _Condition(6_000, False, True, 0.25),
)
# Without word lists these cannot be detected, and would only add label noise.
_KINDS_THAT_NEED_PROFILES = ("negation", "contrast")
# The weight of each kind of example; 1 if it is not listed. It sets the prior of that kind of error.
_KIND_WEIGHTS = {
    "negation": 6,
    "question": 4,
    "contrast": 4.5,
    "name_added": 2.5,
    "name_changed": 6.5,
    "swapped": 2.5,
    "modifier_added": 2,
    "modifier_cut": 2.5,
    "clause_added": 2.5,
    "clause_replaced": 1,
    "tail_cut": 1.5,
    "phrase_added": 1.3,
    "phrase_cut": 1.3,
    "word_changed": 1.2,
    "unrelated": 1.5,
}
_UNRELATED_RATE = 0.5
_NOISY_COPY_RATE = 0.15
# One in this many true pairs is held out for calibration, with everything derived from it.
_CALIBRATION_INTERVAL = 12


def fit_classifier(scratch: Path) -> None:
    safetensors.numpy.save_file(train_network(*build_labelled_pairs(scratch)), NETWORK_FILE)


def build_labelled_pairs(scratch: Path) -> tuple[list[LabelledPair], list[LabelledPair]]:
    """Return the training set and the calibration set."""
    data = _TrainingData(scratch)
    training_pairs = list(_label_refresd_pairs(scratch))
    calibration_pairs = []
    for condition in _CONDITIONS:
        for example, labelled_pair in data.generate_labelled_pairs(condition):
            if zlib.crc32(example.original[0].encode()) % _CALIBRATION_INTERVAL:
                training_pairs.append(labelled_pair)
            elif condition.has_pretrained_lexicon:
                calibration_pairs.append(labelled_pair)
    return training_pairs, calibration_pairs


class _FeatureExtractor:
    """Computes the features of a corpus's pairs as PairClassifier does."""

    def __init__(
        self, pairs: Sequence[Pair], profiles: Sequence[Profile], pretrained: PretrainedLexicon | None = None
    ) -> None:
        # Other codes, so that the bundled lexicon, which was trained on these very pairs, is not loaded.
        source, target = (msgspec.structs.replace(profile, code=f"x{profile.code}") for profile in profiles)
        self._statistics = estimate_corpus_statistics(pairs, (source, target), WorkerPool(1), (), pretrained)
        self._checker = UncertainChecker(profiles, self._statistics, RULES)
        self._embeddings = pretrained.embeddings if pretrained else None

    def extract(self, source: EncodedSentence, target: EncodedSentence) -> PairFeatures:
        match = WordAlignment(source, target, self._statistics.lexicons)
        check_features = self._checker.run_checks(match).word_features
        return compute_pair_features(match, self._statistics.median_ratios, check_features, self._embeddings)


class _TrainingData:
    """The encoded Bashkir-Russian examples that pass the vetoes."""

    def __init__(self, scratch: Path) -> None:
        languages = load_language_encoders("ba-ru", scratch)
        self._profiles = [language.profile for language in languages]
        self._random = Random()
        veto_names = [name for name in TEXT_RULES if not RULES[name].is_uncertain]
        find_veto = cache(PairRules(*self._profiles, veto_names).find_violation)
        corpora = load_training_corpora(scratch).values()
        examples = [
            example
            for pairs in corpora
            for example in generate_edited_examples(pairs, self._profiles)
            if not (find_veto(*example.original) or find_veto(*example.texts))
        ]
        self._sources, self._targets = _encode_pairs([example.texts for example in examples], languages)
        originals = list(dict.fromkeys(example.original for example in examples))
        negatives = self._generate_unrelated_examples(originals)
        self._examples = examples + [example for example in negatives if not find_veto(*example.texts)]

        # Trained without the examples, whose words would otherwise all be known.
        excluded_pairs = {pair for pairs in corpora for pair in pairs}
        lexicon_pairs = [pair for pair in read_lexicon_pairs() if pair not in excluded_pairs]
        self._pretrained = train_pretrained_lexicon(lexicon_pairs)
        self._links = {
            pair: WordAlignment(*self._get_sentences(pair), self._pretrained.lexicons, 0).links
            for pair in originals
        }
        self._noise_vectors = np.vstack(
            [sentence.vectors for sentence in islice(self._sources.values(), 2000)]
        )

    def generate_labelled_pairs(self, condition: _Condition) -> Iterator[tuple[Example, LabelledPair]]:
        self._random.seed(repr(condition))
        profiles = self._profiles
        examples = self._examples
        if not condition.has_profiles:
            profiles = [Profile(code=profile.code, name=profile.name) for profile in profiles]
            examples = [example for example in examples if example.kind not in _KINDS_THAT_NEED_PROFILES]
        pretrained = self._pretrained if condition.has_pretrained_lexicon else None
        for corpus in _split_into_corpora(examples, condition.corpus_size):
            extractor = _FeatureExtractor([example.texts for example in corpus], profiles, pretrained)
            for example in corpus:
                rate = condition.rate * (_UNRELATED_RATE if example.kind == "unrelated" else 1)
                if self._random.random() < rate:
                    yield from ((example, pair) for pair in self._label_example(example, extractor))

    def _label_example(self, example: Example, extractor: _FeatureExtractor) -> Iterator[LabelledPair]:
        source, target = self._get_sentences(example.texts)
        word_labels, pair_labels = label_example(example, self._links[example.original])
        weight = _KIND_WEIGHTS.get(example.kind, 1)
        yield LabelledPair(extractor.extract(source, target), word_labels, pair_labels, weight)
        complete = pair_labels[1]
        if not np.isnan(complete) and self._random.random() < _NOISY_COPY_RATE:
            # A noisy copy still shows whether a segment is missing, but nothing else.
            features = extractor.extract(self._add_word_noise(source), target)
            mask = np.float32([np.nan, 1, np.nan])
            yield LabelledPair(features, word_labels * mask, (np.nan, complete, np.nan), weight)

    def _get_sentences(self, pair: Pair) -> tuple[EncodedSentence, EncodedSentence]:
        return self._sources[pair[0]], self._targets[pair[1]]

    def _generate_unrelated_examples(self, pairs: Sequence[Pair]) -> Iterator[Example]:
        source_vectors = np.array([self._sources[source].sentence_vector for source, _ in pairs])
        target_vectors = np.array([self._targets[target].sentence_vector for _, target in pairs])
        yield from generate_nearest_negatives(pairs, source_vectors @ target_vectors.T)
        yield from generate_same_length_negatives(pairs)
        yield from generate_adjacent_negatives(pairs)

    def _add_word_noise(self, sentence: EncodedSentence) -> EncodedSentence:
        """Simulate words that neither LaBSE nor a lexicon knows, or that the translator has paraphrased."""
        random = self._random
        noise_rate = random.uniform(0.15, 0.5)
        vectors = sentence.vectors.copy()
        words = list(sentence.words)
        phonetic_keys = list(sentence.phonetic_keys)
        for index, word in enumerate(sentence.words):
            if random.random() < noise_rate and word.islower():
                mixed = random.uniform(0, 0.6) * vectors[index] + random.choice(self._noise_vectors)
                vectors[index] = mixed / np.linalg.norm(mixed)
                words[index] = word[::-1] if random.random() < 0.5 else word
                phonetic_keys[index] = phonetic_keys[index][::-1]
        noise = np.roll(sentence.sentence_vector, 1) * noise_rate * random.uniform(0.5, 2)
        sentence_vector = sentence.sentence_vector + noise
        sentence_vector /= np.linalg.norm(sentence_vector)
        return replace(
            sentence,
            words=words,
            vectors=vectors,
            phonetic_keys=phonetic_keys,
            sentence_vector=sentence_vector,
        )


def _label_refresd_pairs(scratch: Path) -> Iterator[LabelledPair]:
    """Yield each pair twice: with a small corpus as evidence, and with all of REFreSD."""
    labels_by_pair = dict(read_refresd_labels())
    sources, targets = _encode_pairs(list(labels_by_pair), load_language_encoders("en-fr", scratch))
    profiles = [Profile(code=code, name=code) for code in ("en", "fr")]
    for corpus_size in (100, len(labels_by_pair)):
        for corpus in batched(labels_by_pair, corpus_size):
            extractor = _FeatureExtractor(corpus, profiles)
            for source, target in corpus:
                features = extractor.extract(sources[source], targets[target])
                yield LabelledPair(features, *labels_by_pair[source, target])


def _encode_pairs(pairs: Sequence[Pair], languages: LanguageEncoders) -> list[dict[str, EncodedSentence]]:
    """Return each side's encoded sentences by text."""
    sides = []
    for side, language in enumerate(languages):
        texts = list(dict.fromkeys(pair[side] for pair in pairs))
        sides.append(dict(zip(texts, language.encode_sentences(texts), strict=True)))
    return sides


def _split_into_corpora(examples: Sequence[Example], corpus_size: int) -> Iterator[list[Example]]:
    """Yield corpora that hold at most one variant of each true pair, as a real corpus does."""
    variants_by_original = defaultdict(list)
    for example in examples:
        variants_by_original[example.original].append(example)
    random = Random(corpus_size)
    for variants in variants_by_original.values():
        random.shuffle(variants)
    for index in range(max(map(len, variants_by_original.values()))):
        selected = [variants[index] for variants in variants_by_original.values() if index < len(variants)]
        yield from batched(selected, corpus_size)
