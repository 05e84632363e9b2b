"""Runs the checks that often fire on good translations, and turns their findings into network features."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from builder.cleaning.corpus_statistics import CorpusStatistics
from builder.cleaning.rules import UNCERTAIN_RULES, PairRules, RuleViolation
from builder.cleaning.text.analyzed_sentence import AnalyzedSentence
from builder.languages import Profile
from builder.models.encoder import Vectors
from builder.text.tokenization import Span
from builder.word_alignment.encoded_sentence import EncodedSentence
from builder.word_alignment.name_mismatches import NameCandidate, find_name_mismatch, find_unmatched_names
from builder.word_alignment.word_matching import WordAlignment

# The feature index of each rule. `nations` and `opposites` are one check, on different term categories.
_RULE_FEATURES = {"length_ratio": 0, "negation": 1, "question": 2, "nations": 3, "opposites": 3, "names": 4}
_RULE_FEATURE_COUNT = 5


class CheckResults(NamedTuple):
    # In the order of RULES.
    violations: list[RuleViolation]
    # For each side, shape (feature, word).
    word_features: tuple[Vectors, Vectors]


class UncertainChecker:
    """Applies the rules of UNCERTAIN_RULES that are among `rule_names`. A skipped rule's features are 0."""

    def __init__(
        self, profiles: Sequence[Profile], statistics: CorpusStatistics, rule_names: Collection[str]
    ) -> None:
        text_rule_names = [name for name in UNCERTAIN_RULES if name in rule_names and name != "names"]
        self.pair_rules = PairRules(profiles[0], profiles[1], text_rule_names)
        self._statistics = statistics
        self._checks_names = "names" in rule_names
        self._checks_negation = "negation" in rule_names and all(
            profile.vocabulary.negation.stated for profile in profiles
        )

    def run_checks(self, match: WordAlignment) -> CheckResults:
        sentences = self.pair_rules.analyze_pair(match.source.text, match.target.text)
        violations = list(self.pair_rules.iter_violations(*sentences))
        names: tuple[list[NameCandidate], list[NameCandidate]] = [], []
        if self._checks_names:
            names = find_unmatched_names(match, self._statistics.entity_matcher)
        if name_violation := self._find_name_violation(match, names):
            violations.append(name_violation)

        def compute_side_features(side: int) -> Vectors:
            encoded = match.sides[side]
            return np.vstack(
                [
                    _compute_violation_features(encoded, side, violations),
                    _compute_name_features(encoded, names[side]),
                    self._compute_term_features(encoded, sentences[side], sentences[1 - side]),
                ]
            )

        return CheckResults(violations, (compute_side_features(0), compute_side_features(1)))

    def _find_name_violation(
        self, match: WordAlignment, names: tuple[list[NameCandidate], list[NameCandidate]]
    ) -> RuleViolation | None:
        word_indices = find_name_mismatch(match, *names)
        if not word_indices:
            return None
        source, target = match.sides
        source_index, target_index = word_indices
        if self._statistics.slot_lexicon.is_translation(
            source.words[source_index], target.words[target_index]
        ):
            return None
        return RuleViolation.from_spans(
            "names", (source.text, target.text), [source.spans[source_index]], [target.spans[target_index]]
        )

    def _compute_term_features(
        self, encoded: EncodedSentence, sentence: AnalyzedSentence, other: AnalyzedSentence
    ) -> Vectors:
        """Flag the terms and numbers that `other` also has, and the stated and the implied negations."""
        features = np.zeros((3, len(encoded.words)), np.float32)
        other_values = {value for number in other.numbers for value in number.possible_values}
        shared_tags = {tag for tag in other.tags if tag[0] not in ("negation", "idiom")}
        shared_spans = [number.span for number in sentence.numbers if number.possible_values & other_values]
        _flag_words(features[0], encoded, shared_spans + sentence.find_term_spans(shared_tags))
        if self._checks_negation and "negation" in sentence.categories:
            _flag_words(features[1], encoded, sentence.find_term_spans({("negation", "stated")}))
            _flag_words(features[2], encoded, sentence.find_term_spans({("negation", "implied")}))
        return features


def _compute_violation_features(
    sentence: EncodedSentence, side: int, violations: Iterable[RuleViolation]
) -> Vectors:
    """Return two rows for each rule: whether it is violated, and whether it marks the word."""
    features = np.zeros((2 * _RULE_FEATURE_COUNT, len(sentence.words)), np.float32)
    for violation in violations:
        row = 2 * _RULE_FEATURES[violation.rule]
        features[row] = 1
        _flag_words(features[row + 1], sentence, violation.target_marks if side else violation.source_marks)
    return features


def _compute_name_features(sentence: EncodedSentence, unmatched_names: Iterable[NameCandidate]) -> Vectors:
    """Flag the capitalized words with no equivalent: common words in row 1, and others in row 0."""
    features = np.zeros((2, len(sentence.words)), np.float32)
    for name in unmatched_names:
        features[int(name.is_common_word), name.word_index] = 1
    return features


def _flag_words(flags: Vectors, sentence: EncodedSentence, spans: Iterable[Span]) -> None:
    """Set `flags`, of shape (word,), to 1 for the words that overlap any of `spans`."""
    for start, stop in spans:
        for index, (word_start, word_stop) in enumerate(sentence.spans):
            if word_start < stop and start < word_stop:
                flags[index] = 1
