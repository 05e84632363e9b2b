"""Checks that compare the content of two sides: numbers, units, dates, nationalities, antonyms and negation.

Each check returns a Finding with the spans that disagree, or None if the pair passes.
"""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from builder.cleaning.text.analyzed_sentence import AnalyzedSentence
from builder.cleaning.text.number_parsing import NumericExpression
from builder.cleaning.text.numeric_expressions import QUANTIFIED_CATEGORIES, find_ranges
from builder.cleaning.text.terms import EXPLICIT_NEGATION_TAG, Span, Tag, Term
from builder.cleaning.text.unit_conversion import Quantity, build_quantities, has_equal_quantity
from builder.text.tokenization import WORD

# In these categories one extra value is already a mismatch: "north-west" is not "north".
_EXACT_MATCH_CATEGORIES = {"month", "compass", "side"}
_UNIT_CATEGORIES = {"unit", "currency"}
_DATE_CATEGORIES = {"month", "weekday", "daypart"}
_NATIONALITY_CATEGORIES = {"nation", "label"}
# Every other category of a profile contains antonyms.
_NON_ANTONYM_CATEGORIES = _DATE_CATEGORIES | _UNIT_CATEGORIES | _NATIONALITY_CATEGORIES | {"era", "negation"}
_BC_TAG = ("era", "bc")
_ERA_TAGS = {_BC_TAG, ("era", "ad")}
_NEGATION_TAGS = {EXPLICIT_NEGATION_TAG, ("negation", "implied")}
# The units that stand next to a month name, as in "in the month of May".
_CALENDAR_UNIT_TAGS = {("unit", "month"), ("unit", "year")}
# Between a month name and its day or year: a space, after an optional ordinal suffix or period.
_DATE_SEPARATOR = re.compile(r"(?:-?[^\W\d]{1,3}|\.)?\s")
# In tokens. In longer sentences, an ambiguous numeral is usually unrelated to one on the other side.
_MAX_LENGTH_FOR_AMBIGUOUS_NUMERALS = 10
# As a fraction of the sentence length.
_MAX_AMBIGUOUS_NUMERAL_DISTANCE = 0.2
# A word of at least four letters, which excludes most prepositions and conjunctions.
_FOLLOWING_CONTENT_WORD = re.compile(r"\s[^\W\d]{4}")
_MAX_NEGATION_PARTICLE_LENGTH = 3
# The end of the text before a word that is capitalized because it begins a sentence or a quotation.
_SENTENCE_START = re.compile(r"(?:^|[.!?…:])[\W_]*$")
# In characters of both sides. In longer pairs, translators rephrase too many negations to compare counts.
_MAX_LENGTH_FOR_NEGATION_COUNTS = 250


class Finding(NamedTuple):
    """The result of a failed check."""

    source_marks: Sequence[Span] = ()
    target_marks: Sequence[Span] = ()
    # If empty, the marked text is the cause.
    cause: str = ""


def check_numbers(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    """Fail if a certain number is unmatched, or if both sides have an unmatched number."""
    if not source.numbers and not target.numbers:
        return None
    source_unmatched = _find_unmatched_numbers(source, target)
    target_unmatched = _find_unmatched_numbers(target, source)
    if not source_unmatched and not target_unmatched:
        return None
    has_certain_number = any(number.is_certain for number in source_unmatched + target_unmatched)
    has_counterparts = any(
        _may_correspond(source_number, source, target_number, target)
        for source_number, target_number in product(source_unmatched, target_unmatched)
    )
    if has_certain_number or has_counterparts:
        return _mark_numbers(source_unmatched, target_unmatched)
    return None


def _may_correspond(
    source_number: NumericExpression,
    source: AnalyzedSentence,
    target_number: NumericExpression,
    target: AnalyzedSentence,
) -> bool:
    """Return whether one numeral may be a mistranslation of the other, and not an unrelated word.

    An ambiguous numeral needs a unit, short sentences, or the same relative position as the other numeral.
    """
    if all(number.unit_tags or not number.is_ambiguous for number in (source_number, target_number)):
        return True
    if source_number.is_ambiguous and target_number.is_ambiguous:
        return False
    if max(len(source.tokens), len(target.tokens)) <= _MAX_LENGTH_FOR_AMBIGUOUS_NUMERALS:
        return True
    distance = source_number.span[0] / len(source.text) - target_number.span[0] / len(target.text)
    return abs(distance) <= _MAX_AMBIGUOUS_NUMERAL_DISTANCE


def _mark_numbers(
    source_numbers: Iterable[NumericExpression], target_numbers: Iterable[NumericExpression]
) -> Finding:
    return Finding([number.span for number in source_numbers], [number.span for number in target_numbers])


def _find_unmatched_numbers(sentence: AnalyzedSentence, other: AnalyzedSentence) -> list[NumericExpression]:
    """Return the numbers of `sentence` that have no counterpart in `other`."""
    if not sentence.numbers:
        return []
    other_values = {
        value for number in other.numbers for value in (*number.possible_values, *number.components)
    }
    unmatched = [
        number
        for number in sentence.numbers
        if other_values.isdisjoint(number.possible_values) and not number.is_guess
    ]
    if not unmatched:
        return []
    # A month name also matches a month number: the 11 of "10.11" or of "10.11.2020" matches "November".
    other_months = {
        Decimal(value) for category, value in other.tags if category == "month" and value.isdecimal()
    }
    matched_month_spans = set(sentence.find_term_spans({("month", str(month)) for month in other_months}))
    other_values |= other_months
    unscaled_values = {value for number in other.numbers for value in _remove_unknown_scale(number, sentence)}
    converted_spans = _find_converted_numbers(sentence, other)
    return [
        number
        for number in unmatched
        if not (number.components and number.components <= other_values)
        and number.span not in matched_month_spans
        and number.span not in converted_spans
        and number.value not in unscaled_values
        and other_values.isdisjoint(_remove_unknown_scale(number, other))
    ]


def _remove_unknown_scale(number: NumericExpression, other: AnalyzedSentence) -> set[Decimal]:
    """Return the 2.3 of "2.3 billion" if the language of `other` lists no word for that scale."""
    vocabulary = other.analyzer.vocabulary
    if number.scale and vocabulary.guess_numerals and str(number.scale) not in vocabulary.numerals:
        return {number.value / number.scale}
    return set()


def _find_converted_numbers(sentence: AnalyzedSentence, other: AnalyzedSentence) -> set[Span]:
    """Return the spans of the numbers of `sentence` that `other` states in another unit."""
    quantities = _collect_quantities(sentence)
    if not quantities:
        return set()
    other_quantities = [quantity for _, quantity in _collect_quantities(other)]
    # A unit without a number is one of that unit: "a day" is "24 hours".
    quantified_spans = {number.unit_span for number in other.numbers}
    for term in other.terms:
        if term.span not in quantified_spans:
            other_quantities += build_quantities(Decimal(1), term.tags)
    return {span for span, quantity in quantities if has_equal_quantity(quantity, other_quantities)}


def _collect_quantities(sentence: AnalyzedSentence) -> list[tuple[Span, Quantity]]:
    """Return the span and quantity of each number with a convertible unit. A range's ends share a unit."""
    range_units = {low.span: high.unit_tags for low, high in find_ranges(sentence.text, sentence.numbers)}
    return [
        (number.span, quantity)
        for number in sentence.numbers
        for quantity in build_quantities(
            number.value, number.unit_tags or range_units.get(number.span, frozenset())
        )
    ]


def check_units(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    """Fail if one value has different units on the two sides, or if the sides name different currencies."""
    if source.numbers and target.numbers:
        source_units = _group_units_by_value(source, _UNIT_CATEGORIES)
        target_units = _group_units_by_value(target, _UNIT_CATEGORIES)
        mismatched_values = {
            value
            for value, units in source_units.items()
            if units and target_units.get(value) and units.isdisjoint(target_units[value])
        }
        if mismatched_values:
            return _mark_quantities(source, target, mismatched_values)
    return _find_tag_conflict(source, target, source.categories & {"currency"})


def _group_units_by_value(sentence: AnalyzedSentence, categories: set[str]) -> dict[Decimal, set[Tag]]:
    """Map each number's value to its unit tags in `categories`. A value without any maps to an empty set."""
    units_by_value: dict[Decimal, set[Tag]] = {}
    for number in sentence.numbers:
        units = units_by_value.setdefault(number.value, set())
        for tag in number.unit_tags:
            if tag[0] in categories:
                units.add(tag)
    return units_by_value


def _mark_quantities(source: AnalyzedSentence, target: AnalyzedSentence, values: set[Decimal]) -> Finding:
    return Finding(_find_quantity_spans(source, values), _find_quantity_spans(target, values))


def _find_quantity_spans(sentence: AnalyzedSentence, values: set[Decimal]) -> list[Span]:
    """Return the span of each number with one of `values`, extended to cover its unit."""
    spans = []
    for number in sentence.numbers:
        if number.value in values:
            offsets = number.span + (number.unit_span or ())
            spans.append((min(offsets), max(offsets)))
    return spans


def check_swapped_numbers(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    """Fail if one unit is quantified by different shared numbers on the two sides, or a range is reversed."""
    if len(source.numbers) < 2 or len(target.numbers) < 2:
        return None
    return _find_swapped_quantities(source, target) or _find_reversed_range(source, target)


def _find_swapped_quantities(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    source_units = _group_units_by_value(source, QUANTIFIED_CATEGORIES)
    target_units = _group_units_by_value(target, QUANTIFIED_CATEGORIES)
    if source_units == target_units:
        return None
    shared_values = _find_quantifying_values(source) & _find_quantifying_values(target)
    source_only_units = {
        unit for value in shared_values for unit in source_units[value] - target_units[value]
    }
    for unit in sorted(source_only_units):
        source_values = {value for value in shared_values if unit in source_units[value]}
        target_values = {value for value in shared_values if unit in target_units[value]}
        if target_values - source_values:
            return _mark_quantities(source, target, source_values ^ target_values)
    return None


def _find_quantifying_values(sentence: AnalyzedSentence) -> set[Decimal]:
    """Return the certain values that have a unit or precede a content word.

    Any other number may share its neighbour's unit, like the 1 of "from 1 to 10 May".
    """
    return {
        number.value
        for number in sentence.numbers
        if number.is_certain
        and (number.unit_tags or _FOLLOWING_CONTENT_WORD.match(sentence.text, number.span[1]))
    }


def _find_reversed_range(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    source_ranges = _index_certain_ranges(source)
    target_ranges = _index_certain_ranges(target)
    for (first, second), endpoints in source_ranges.items():
        if (first, second) not in target_ranges and (second, first) in target_ranges:
            return _mark_numbers(endpoints, target_ranges[second, first])
    return None


def _index_certain_ranges(
    sentence: AnalyzedSentence,
) -> dict[tuple[Decimal, Decimal], Sequence[NumericExpression]]:
    """Map the two values of each range to its two endpoints, if both are certain."""
    return {
        (first.value, second.value): (first, second)
        for first, second in find_ranges(sentence.text, sentence.numbers)
        if first.is_certain and second.is_certain
    }


def check_dates(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    if not source.tags and not target.tags:
        return None
    conflict = _find_tag_conflict(source, target, source.categories & _DATE_CATEGORIES)
    return conflict or _find_era_mismatch(source, target)


def check_nationalities(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    return _find_tag_conflict(source, target, source.categories & _NATIONALITY_CATEGORIES)


def check_antonyms(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    return _find_tag_conflict(source, target, source.categories - _NON_ANTONYM_CATEGORIES)


def _find_tag_conflict(
    source: AnalyzedSentence, target: AnalyzedSentence, source_categories: set[str]
) -> Finding | None:
    """Find the first of `source_categories` in which each side has a value that the other lacks.

    A category that `target` does not mention is skipped. In _EXACT_MATCH_CATEGORIES any difference counts.
    """
    if not source_categories:
        return None
    for category in sorted(source_categories & target.categories):
        source_tags = {tag for tag in source.tags if tag[0] == category}
        target_tags = {tag for tag in target.tags if tag[0] == category}
        if source_tags == target_tags:
            continue
        # An ambiguous word matches its counterpart, but is no evidence of a conflict.
        source_certain = source_tags & _find_certain_tags(source)
        target_certain = target_tags & _find_certain_tags(target)
        source_only = source_certain - target_tags
        target_only = target_certain - source_tags
        if category in _EXACT_MATCH_CATEGORIES:
            is_conflict = source_certain and target_certain and (source_only or target_only)
        else:
            is_conflict = source_only and target_only
        if is_conflict:
            return Finding(
                source.find_term_spans(source_only or source_certain),
                target.find_term_spans(target_only or target_certain),
            )
    return None


def _find_certain_tags(sentence: AnalyzedSentence) -> set[Tag]:
    return {
        tag
        for term in sentence.terms
        if not term.is_ambiguous or _is_in_date(sentence, term)
        for tag in term.tags
    }


def _is_in_date(sentence: AnalyzedSentence, term: Term) -> bool:
    """Return whether `term` adjoins a calendar unit, or a number that quantifies nothing else."""
    neighbor_spans = sentence.find_term_spans(_CALENDAR_UNIT_TAGS)
    neighbor_spans += [
        number.span
        for number in sentence.numbers
        if not number.is_ambiguous and number.unit_span in (None, term.span)
    ]
    start, end = term.span
    return any(
        _DATE_SEPARATOR.fullmatch(sentence.text, neighbor_end, start)
        or (neighbor_start == end + 1 and sentence.text[end].isspace())
        for neighbor_start, neighbor_end in neighbor_spans
    )


def _find_era_mismatch(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    """Fail if only one side says BC, provided that both profiles define eras. AD may be omitted."""
    if (_BC_TAG in source.tags) == (_BC_TAG in target.tags):
        return None
    if not all("era" in sentence.analyzer.vocabulary.contrasts for sentence in (source, target)):
        return None
    return Finding(source.find_term_spans(_ERA_TAGS), target.find_term_spans(_ERA_TAGS))


def check_negation(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    """Fail if one side has an explicit negation with no counterpart, not even "unknown" or "without"."""
    if "negation" not in source.categories and "negation" not in target.categories:
        return None
    if not source.analyzer.vocabulary.negation.stated or not target.analyzer.vocabulary.negation.stated:
        return None
    source_negations = _find_negations(source, target)
    target_negations = _find_negations(target, source)
    is_short = len(source.text) + len(target.text) <= _MAX_LENGTH_FOR_NEGATION_COUNTS
    if source_negations.explicit_spans and target_negations.explicit_spans and not is_short:
        return None
    if source_negations.exceeds(target_negations) or target_negations.exceeds(source_negations):
        return Finding(source_negations.explicit_spans, target_negations.explicit_spans)
    return None


class _Negations(NamedTuple):
    explicit_spans: list[Span]
    # The bounds on the number of explicit and implied negations that a translation contains.
    min_count: int
    max_count: int
    # Whether the last word is an explicit negation, and whether every negation is attributive.
    has_negated_predicate: bool
    is_attributive: bool

    def exceeds(self, other: "_Negations") -> bool:
        if self.has_negated_predicate and other.is_attributive:
            return True
        return len(self.explicit_spans) > len(other.explicit_spans) and self.min_count > other.max_count


def _find_negations(sentence: AnalyzedSentence, other: AnalyzedSentence) -> _Negations:
    """Count the negations of `sentence`, allowing for litotes.

    Two adjacent negations may be translated as one ("not rarely"), or as none if both are explicit
    ("not without").
    """
    terms = sorted(term for term in sentence.terms if term.tags & _NEGATION_TAGS)
    runs: list[list[Term]] = []
    for term in terms:
        if runs and sentence.text[runs[-1][-1].span[1] : term.span[0]] == " ":
            runs[-1].append(term)
        else:
            runs.append([term])
    explicit_spans = []
    min_count = 0
    for run in runs:
        spans = [term.span for term in run if EXPLICIT_NEGATION_TAG in term.tags]
        certain_spans = [span for span in spans if not _is_doubtful_negation(sentence, span, other)]
        if len(certain_spans) == 1:
            explicit_spans += certain_spans
        if len(certain_spans) == 1 or not spans:
            min_count += 1
    words = [sentence.lowercase_text[slice(*term.span)] for term in terms]
    has_negated_predicate = bool(explicit_spans) and not WORD.search(sentence.text, explicit_spans[-1][1])
    is_attributive = not explicit_spans and all(map(sentence.analyzer.attributive_negation.fullmatch, words))
    return _Negations(explicit_spans, min_count, len(terms), has_negated_predicate, is_attributive)


def _is_doubtful_negation(sentence: AnalyzedSentence, span: Span, other: AnalyzedSentence) -> bool:
    """Return whether the word at `span` may be a name, a loanword or the second half of "whether or not".

    A name is capitalized inside the sentence, and a loanword is copied to `other`.
    """
    start, end = span
    if sentence.text[start - 1 : start] == "-" and sentence.text[start - 2 : start - 1].isalpha():
        return True
    word = sentence.text[start:end]
    is_inner_capital = word.istitle() and not _SENTENCE_START.search(sentence.text, max(start - 6, 0), start)
    if len(word) <= _MAX_NEGATION_PARTICLE_LENGTH:
        return is_inner_capital and word in other.tokens
    return is_inner_capital or word in other.tokens
