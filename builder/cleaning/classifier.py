"""The pair classifier of every command: the text stage, then word matching against the corpus statistics."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from builder.cleaning.corpus_statistics import CorpusStatistics, estimate_corpus_statistics
from builder.cleaning.features import compute_pair_features
from builder.cleaning.network import NETWORK_FILE, Prediction, predict_pair
from builder.cleaning.rules import RULES, RULES_VERSION, TEXT_RULES, UNCERTAIN_RULES, RuleViolation
from builder.cleaning.settings import CleaningSettings
from builder.cleaning.template_checker import TemplateChecker
from builder.cleaning.template_clusters import MIN_TEMPLATE_COUNT
from builder.cleaning.text_checker import TextChecker
from builder.cleaning.uncertain_checks import UncertainChecker
from builder.languages import Profile
from builder.support.filesystem import compute_file_hash
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair, Span
from builder.word_alignment.bilingual_embeddings import BilingualEmbeddings
from builder.word_alignment.encoded_sentence import MEAN_WORD_FILE, EncodedSentence, LanguageEncoders
from builder.word_alignment.pretrained_lexicon import LEXICON_DIRECTORY, load_pretrained_lexicon
from builder.word_alignment.word_matching import WordAlignment

Marks = tuple[Span, ...]
# Increment whenever the same pair and corpus statistics would give another verdict.
CLASSIFIER_VERSION = 9
# A word is marked if its probability of having no counterpart is at least this.
_MIN_MARK_PROBABILITY = 0.4
# With this many other pairs in its cluster, a wording is as likely to be a translation as a coincidence.
_CLUSTER_SIZE_MIDPOINT = 6
# Lexicon lookups leave out the pair's own counts, and this fraction of those of the rest of its cluster.
_CLUSTER_LEAVE_OUT_FRACTION = 0.75
_UNCERTAIN_TEXT_RULES = TEXT_RULES.keys() & UNCERTAIN_RULES


class Verdict(NamedTuple):
    # The violated rule, or None if the pair is kept.
    rule: str | None
    # The probability that each side says all that the other says, and no more.
    faithfulness: float
    # What violated the rule, such as "50 / 500".
    cause: str | None = None
    # The character spans of the cause or, in a kept pair, of the words that may have no counterpart.
    source_marks: Marks = ()
    target_marks: Marks = ()
    # The LaBSE cosine, or None if the pair was rejected without being encoded.
    cosine: float | None = None

    @classmethod
    def from_violation(cls, violation: RuleViolation, faithfulness: float = 0) -> "Verdict":
        return cls(
            violation.rule, faithfulness, violation.cause, violation.source_marks, violation.target_marks
        )


class PairAnalysis(NamedTuple):
    """A verdict with the intermediate results that trimming needs."""

    verdict: Verdict
    cluster_size: int
    # Both are None if a text rule has shown a mismatch. Trimming then follows that rule's marks.
    match: WordAlignment | None = None
    prediction: Prediction | None = None


class PairClassifier:
    """Given the statistics, each verdict depends only on its own pair. Instances can be sent to workers."""

    def __init__(
        self, languages: LanguageEncoders, cleaning: CleaningSettings, statistics: CorpusStatistics
    ) -> None:
        self.languages = languages
        self.cleaning = cleaning
        self.statistics = statistics
        self._enabled_rules = cleaning.rule_descriptions

    @classmethod
    def fit(
        cls,
        languages: LanguageEncoders,
        cleaning: CleaningSettings,
        pairs: Sequence[Pair],
        workers: WorkerPool,
        titles: Sequence[Pair] = (),
    ) -> "PairClassifier":
        """Return a classifier whose corpus statistics are estimated from `pairs` and document `titles`."""
        profiles = languages[0].profile, languages[1].profile
        return cls(languages, cleaning, estimate_corpus_statistics(pairs, profiles, workers, titles))

    @cached_property
    def text_checker(self) -> TextChecker:
        profiles = [language.profile for language in self.languages]
        foldings = [language.encoder.folding for language in self.languages]
        return TextChecker(profiles, foldings, self._enabled_rules, defer_uncertain=True)

    @cached_property
    def uncertain_checker(self) -> UncertainChecker:
        profiles = [language.profile for language in self.languages]
        return UncertainChecker(profiles, self.statistics, self._enabled_rules)

    @cached_property
    def template_checker(self) -> TemplateChecker:
        return TemplateChecker(self.languages, self.statistics, self._enabled_rules)

    @cached_property
    def _embeddings(self) -> BilingualEmbeddings | None:
        source, target = self.languages
        pretrained = load_pretrained_lexicon(source.profile.code, target.profile.code)
        return pretrained.embeddings if pretrained else None

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle without the compiled text rules, which each worker builds for itself."""
        return PairClassifier, (self.languages, self.cleaning, self.statistics)

    def classify(self, pairs: Sequence[Pair]) -> list[Verdict]:
        """Run the text stage and the pair stage."""
        return [analysis.verdict for analysis in self.analyze(pairs)]

    def apply_pair_rules(self, pairs: Sequence[Pair]) -> list[Verdict]:
        """Run only the pair stage, on `pairs` that a TextChecker has already passed."""
        return [analysis.verdict for analysis in self._run_pair_stage(pairs, [None] * len(pairs))]

    def analyze(self, pairs: Sequence[Pair], cluster_sizes: Sequence[int] = ()) -> list[PairAnalysis]:
        """Run both stages. Trimmed or merged pairs inherit the `cluster_sizes` of their originals."""
        text_violations = [self.text_checker.find_violation(pair) for pair in pairs]
        return self._run_pair_stage(pairs, text_violations, cluster_sizes)

    def _run_pair_stage(
        self,
        pairs: Sequence[Pair],
        text_violations: Sequence[RuleViolation | None],
        cluster_sizes: Sequence[int] = (),
    ) -> list[PairAnalysis]:
        """A pair that is only malformed is still encoded and scored, so that it can be trimmed."""
        clusters = self.statistics.template_clusters
        pair_templates = clusters.extractor.extract(pairs)
        cluster_sizes = cluster_sizes or list(map(clusters.get_size, pair_templates))
        text_violations = [
            violation or self._find_template_veto(pair, cluster_size)
            for pair, violation, cluster_size in zip(pairs, text_violations, cluster_sizes, strict=True)
        ]
        template_verdicts = self.template_checker.check_pairs(pairs, text_violations)
        violations = [verdict.violation for verdict in template_verdicts]
        pairs_to_encode = [
            pair for pair, violation in zip(pairs, violations, strict=True) if not _is_mismatch(violation)
        ]
        sources = iter(self.languages[0].encode_sentences([source for source, _ in pairs_to_encode]))
        targets = iter(self.languages[1].encode_sentences([target for _, target in pairs_to_encode]))
        analyses = []
        for (violation, min_faithfulness), cluster_size in zip(template_verdicts, cluster_sizes, strict=True):
            if violation and _is_mismatch(violation):
                analyses.append(PairAnalysis(Verdict.from_violation(violation), cluster_size))
            else:
                analysis = self.analyze_encoded(
                    next(sources), next(targets), cluster_size, violation, min_faithfulness
                )
                if analysis.verdict.rule in _UNCERTAIN_TEXT_RULES:
                    analysis = PairAnalysis(analysis.verdict, cluster_size)
                analyses.append(analysis)
        return analyses

    def _find_template_veto(self, pair: Pair, cluster_size: int) -> RuleViolation | None:
        """Apply the uncertain text rules before encoding, where `analyze_encoded` would veto on them."""
        if cluster_size < MIN_TEMPLATE_COUNT:
            return None
        return self.uncertain_checker.pair_rules.find_violation(*pair)

    def analyze_encoded(
        self,
        source: EncodedSentence,
        target: EncodedSentence,
        cluster_size: int,
        violation: RuleViolation | None = None,
        min_faithfulness: float = 0,
    ) -> PairAnalysis:
        """Score an encoded pair, and apply the recipe's threshold. `violation` precedes any other rule.

        `min_faithfulness` is the lower bound that the pair's template cluster gives to its score.
        A rejected pair is reported under the first uncertain rule that it violates, or `unmatched_words`.
        """
        leave_out_weight = 1 + _CLUSTER_LEAVE_OUT_FRACTION * (cluster_size**0.5 - 1)
        match = WordAlignment(source, target, self.statistics.lexicons, leave_out_weight)
        checks = self.uncertain_checker.run_checks(match)
        features = compute_pair_features(
            match, self.statistics.median_ratios, checks.word_features, self._embeddings
        )
        prediction = predict_pair(features)
        faithfulness = max(_compute_faithfulness(prediction, cluster_size), min_faithfulness)
        # Paraphrase is what makes these checks uncertain, and a bot that fills in a template uses none.
        is_templated = cluster_size >= MIN_TEMPLATE_COUNT or min_faithfulness > 0
        is_vetoed = is_templated and bool(checks.violations)
        if is_vetoed:
            faithfulness = 0
        is_unfaithful = is_vetoed or faithfulness < self.cleaning.min_faithfulness
        if is_unfaithful and checks.violations:
            violation = violation or checks.violations[0]
        is_unmatched = is_unfaithful and not violation and "unmatched_words" in self._enabled_rules
        marks = _mark_unmatched_words(match, prediction, require_mark=is_unmatched)
        if is_unmatched:
            violation = RuleViolation.from_spans("unmatched_words", (source.text, target.text), *marks)
        if violation:
            verdict = Verdict.from_violation(violation, faithfulness)
        else:
            verdict = Verdict(None, faithfulness, None, *marks)
        return PairAnalysis(verdict._replace(cosine=match.sentence_cosine), cluster_size, match, prediction)


def build_model_key() -> tuple[object, ...]:
    """Return the versions of the classifier's code and the hashes of its bundled weights."""
    return (
        CLASSIFIER_VERSION,
        RULES_VERSION,
        compute_file_hash(NETWORK_FILE),
        compute_file_hash(MEAN_WORD_FILE),
        [compute_file_hash(path) for path in sorted(LEXICON_DIRECTORY.glob("*.bin"))],
    )


def build_classifier_key(profiles: Sequence[Profile], cleaning: CleaningSettings) -> tuple[object, ...]:
    """Return the cache key of everything that verdicts depend on, apart from the corpus and the encoder."""
    return build_model_key(), profiles, cleaning


def _is_mismatch(violation: RuleViolation | None) -> bool:
    return violation is not None and RULES[violation.rule].proves_mismatch


def _compute_faithfulness(prediction: Prediction, cluster_size: int) -> float:
    """Interpolate from P(faithful) towards P(complete) as the cluster grows.

    A wording that is aligned many times is a translation, however free, but it may still lack a segment.
    """
    squared_count = (cluster_size - 1) ** 2
    cluster_weight = squared_count / (squared_count + _CLUSTER_SIZE_MIDPOINT**2)
    difference = prediction.complete_probability - prediction.faithful_probability
    return round(prediction.faithful_probability + cluster_weight * difference, 4)


def _mark_unmatched_words(
    match: WordAlignment, prediction: Prediction, require_mark: bool
) -> tuple[Marks, Marks]:
    """Return the spans of the likely unmatched words. With `require_mark`, the likeliest is always one."""
    probabilities = prediction.unmatched_probabilities
    threshold = _MIN_MARK_PROBABILITY
    if require_mark:
        threshold = min(threshold, max(probabilities[0].max(), probabilities[1].max()))

    def mark_side(side: int) -> Marks:
        word_indices = np.flatnonzero(probabilities[side] >= threshold)
        return tuple(match.sides[side].spans[index] for index in word_indices)

    return mark_side(0), mark_side(1)
