"""The table of cleaning rules. A pair is rejected under the first rule that it violates."""

from collections.abc import Collection, Iterator, Sequence
from enum import Flag, auto
from functools import lru_cache
from typing import NamedTuple

import msgspec

from builder.cleaning.text import content_checks, surface_checks
from builder.cleaning.text.analyzed_sentence import AnalyzedSentence, SentenceAnalyzer
from builder.cleaning.text.content_checks import Finding
from builder.cleaning.text.surface_checks import Check, build_pattern_check, build_two_sided_check
from builder.cleaning.text.terms import Span
from builder.languages import Profile
from builder.support.errors import BuilderError
from builder.text.tokenization import Pair

# Increment when any rule's result changes: it is part of the cache key of stored verdicts.
RULES_VERSION = 9
_MAX_QUOTE_LENGTH = 60


class RuleViolation(NamedTuple):
    """The violated rule, a description of the cause, and the character spans of the cause in each side."""

    rule: str
    cause: str
    source_marks: tuple[Span, ...] = ()
    target_marks: tuple[Span, ...] = ()

    @classmethod
    def from_spans(
        cls, rule: str, pair: Pair, source_spans: Sequence[Span], target_spans: Sequence[Span]
    ) -> "RuleViolation":
        """Build a violation whose cause quotes the spans of each side, such as "50 / 500"."""
        cause = f"{_quote_spans(pair[0], source_spans)} / {_quote_spans(pair[1], target_spans)}"
        return cls(rule, cause, tuple(source_spans), tuple(target_spans))


class RuleStage(Flag):
    """The input that a rule needs. A command applies a rule only if it runs all of the rule's stages."""

    # The pair and the profiles: text_checker.py.
    TEXT = auto()
    # The pair, its encoding and the corpus statistics: classifier.py.
    PAIR = auto()
    # The other pairs that are still kept: corpus_rules.py.
    CORPUS = auto()
    # The aligner's probability for the pair: corpus_rules.py.
    ALIGNMENT = auto()
    ALL = TEXT | PAIR | CORPUS | ALIGNMENT


class Rule(NamedTuple):
    description: str
    # A function of the two analyzed sentences. If None, the module of the rule's stage implements the rule.
    check: Check | None = None
    stages: RuleStage = RuleStage.TEXT
    # Whether the rule applies even if a recipe skips it, because its violators cannot be scored.
    is_required: bool = False
    # Whether a violation proves that the sides differ in meaning, and not only that one is malformed.
    proves_mismatch: bool = False
    # Whether the check also fires on many good translations. The classifier then takes its finding as a
    # feature, and reports the rule if it rejects the pair. Where no classifier runs, it is a veto.
    is_uncertain: bool = False


def _find_other_language(sentence: AnalyzedSentence) -> Finding | None:
    language = sentence.analyzer.language_identifier.detect_other_language(
        sentence.text, sentence.plain_words
    )
    return Finding(cause=language) if language else None


RULES = {
    # First, because the other rules would be slow on a very long text.
    "too_long": Rule("A side is longer than LaBSE reads.", is_required=True, proves_mismatch=True),
    "empty_side": Rule(
        "A side is empty.", surface_checks.check_empty_side, is_required=True, proves_mismatch=True
    ),
    "identical_sides": Rule("Both sides are the same text, or nearly.", surface_checks.check_identical_sides),
    "url": Rule("A side holds a web or mail address.", build_pattern_check(surface_checks.URL)),
    "markup": Rule("A side holds leftover markup.", build_pattern_check(surface_checks.MARKUP)),
    "encoding": Rule(
        "A side has lost letters, or is in a wrong code page.",
        build_two_sided_check(surface_checks.find_encoding_error),
    ),
    "source_language": Rule(
        "The first side is in another language.", lambda side, _: _find_other_language(side)
    ),
    "target_language": Rule(
        "The second side is in another language.", lambda _, side: _find_other_language(side)
    ),
    "service_text": Rule(
        "A side is an infobox field, a citation or a notice.",
        build_two_sided_check(surface_checks.find_boilerplate),
    ),
    "punctuation": Rule(
        "A side has an empty or open bracket, or stray marks.",
        build_two_sided_check(surface_checks.find_punctuation_error),
    ),
    "repetition": Rule(
        "One side repeats a word or phrase.", build_two_sided_check(surface_checks.find_repeated_ngram)
    ),
    "length_ratio": Rule(
        "One side is over twice as long as the other.",
        surface_checks.check_length_ratio,
        proves_mismatch=True,
        is_uncertain=True,
    ),
    "numbers": Rule("The sides state different figures.", content_checks.check_numbers, proves_mismatch=True),
    "dates": Rule(
        "The sides name different months, weekdays, times of day or eras.",
        content_checks.check_dates,
        proves_mismatch=True,
    ),
    "swapped_figures": Rule(
        "Two figures have traded places.", content_checks.check_swapped_numbers, proves_mismatch=True
    ),
    "units": Rule(
        "The sides use different units or currencies.", content_checks.check_units, proves_mismatch=True
    ),
    "negation": Rule(
        "One side denies what the other states.",
        content_checks.check_negation,
        proves_mismatch=True,
        is_uncertain=True,
    ),
    "question": Rule(
        "One side asks what the other states.",
        build_two_sided_check(surface_checks.find_unmatched_question_mark),
        proves_mismatch=True,
        is_uncertain=True,
    ),
    "nations": Rule(
        "The sides name different languages, peoples or countries.",
        content_checks.check_nationalities,
        proves_mismatch=True,
        is_uncertain=True,
    ),
    "opposites": Rule(
        "The sides say opposites, such as left and right.",
        content_checks.check_antonyms,
        proves_mismatch=True,
        is_uncertain=True,
    ),
    "template_mismatch": Rule(
        "Other pairs that a bot wrote alike show that the sides differ.",
        stages=RuleStage.PAIR | RuleStage.CORPUS,
        proves_mismatch=True,
    ),
    "names": Rule(
        "One side names someone or somewhere else than the other.",
        stages=RuleStage.PAIR,
        proves_mismatch=True,
        is_uncertain=True,
    ),
    "unmatched_words": Rule("One side says something that the other does not.", stages=RuleStage.PAIR),
    "weak_match": Rule("The sides may not be about the same thing.", stages=RuleStage.ALIGNMENT),
    "duplicate": Rule(
        "An earlier pair is the same, apart from case and punctuation.", stages=RuleStage.CORPUS
    ),
}
# The rules that the `rules` key of a filter recipe can list.
TEXT_RULES = {name: rule.check for name, rule in RULES.items() if rule.check}
UNCERTAIN_RULES = tuple(name for name, rule in RULES.items() if rule.is_uncertain)


def select_rules(stages: RuleStage, skip: Collection[str] = ()) -> dict[str, str]:
    """Return the description of each rule that a command with `stages` applies, in order of application."""
    return {
        name: rule.description
        for name, rule in RULES.items()
        if rule.stages in stages and (rule.is_required or name not in skip)
    }


class PairRules:
    """Applies the rules of TEXT_RULES that are listed in `names`, in the order of the table."""

    def __init__(self, source: Profile, target: Profile, names: Sequence[str] = tuple(TEXT_RULES)) -> None:
        if unknown_rules := [name for name in names if name not in TEXT_RULES]:
            raise BuilderError(
                f"No cleaning rule {unknown_rules[0]!r}. The rules are {', '.join(TEXT_RULES)}."
            )
        self._checks = [(name, check) for name, check in TEXT_RULES.items() if name in names]
        serialized_profiles = msgspec.msgpack.encode((source, target))
        self._source_analyzer, self._target_analyzer = _build_analyzers(serialized_profiles)

    def find_violation(self, source: str, target: str) -> RuleViolation | None:
        """Return the first violation, or None if the pair passes every rule."""
        return next(self.iter_violations(*self.analyze_pair(source, target)), None)

    def analyze_pair(self, source: str, target: str) -> tuple[AnalyzedSentence, AnalyzedSentence]:
        return AnalyzedSentence(source, self._source_analyzer), AnalyzedSentence(
            target, self._target_analyzer
        )

    def iter_violations(self, source: AnalyzedSentence, target: AnalyzedSentence) -> Iterator[RuleViolation]:
        for name, check in self._checks:
            if finding := check(source, target):
                violation = RuleViolation.from_spans(
                    name, (source.text, target.text), finding.source_marks, finding.target_marks
                )
                yield violation._replace(cause=finding.cause or violation.cause)


@lru_cache(2)
def _build_analyzers(serialized_profiles: bytes) -> tuple[SentenceAnalyzer, SentenceAnalyzer]:
    """Cached, so that a worker's tasks share the compiled patterns and the memoized word lookups."""
    source, target = msgspec.msgpack.decode(serialized_profiles, type=tuple[Profile, Profile])
    return SentenceAnalyzer(source, target), SentenceAnalyzer(target, source)


def _quote_spans(text: str, spans: Sequence[Span]) -> str:
    quote = ", ".join(text[start:end] for start, end in spans) or "∅"
    if len(quote) > _MAX_QUOTE_LENGTH:
        return quote[: _MAX_QUOTE_LENGTH - 1] + "…"
    return quote
