"""Repairs a pair by removing a segment that the other side lacks. The result is classified like any pair."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from builder.cleaning.classifier import PairAnalysis, PairClassifier, Verdict
from builder.cleaning.template_clusters import MIN_TEMPLATE_COUNT
from builder.cleaning.trim_candidates import Segment, SegmentFinder, TrimmedSentence
from builder.text.tokenization import Pair
from builder.word_alignment.encoded_sentence import EncodedSentence

# The source and target sentences after zero or more trims.
Candidate = tuple[TrimmedSentence, TrimmedSentence]
# A segment counts as unmatched from this mean of its words' unmatched probabilities.
_MIN_UNMATCHED_MEAN = 0.35
# A parenthetical also does from this sum of them.
_MIN_UNMATCHED_SUM = 1.0
# A trim orphans a word of over this length if its coverage drops by over this much, to below this value.
_ORPHAN_MIN_LENGTH = 4
_ORPHAN_MIN_COVERAGE_DROP = 0.15
_ORPHAN_MAX_COVERAGE = 0.35
_MAX_SEGMENTS_PER_SIDE = 4
# One of several candidates may pass by accident, so a repaired pair needs this score or a frequent template.
_MIN_REPAIRED_FAITHFULNESS = 0.8
# A trim must gain this much in log odds, plus 1 for every _WORDS_PER_LOG_ODDS words that it removes.
_MIN_UTILITY_GAIN = 2.0
_WORDS_PER_LOG_ODDS = 25
_MAX_SEARCH_STEPS = 3


class TrimResult(NamedTuple):
    texts: Pair
    verdict: Verdict


class _TrimAttempt(NamedTuple):
    # None if no valid pair remains.
    candidate: Candidate | None
    # The violations that trims exposed, in order, each with the candidate that has it.
    exposed: list[tuple[Candidate, Verdict]]


class Trimmer:
    def __init__(self, classifier: PairClassifier) -> None:
        self._classifier = classifier
        suffixes_by_side = classifier.statistics.non_final_suffixes
        self._segment_finders = [
            SegmentFinder(language.profile, suffixes)
            for language, suffixes in zip(classifier.languages, suffixes_by_side, strict=True)
        ]

    def classify_and_trim(self, pairs: Sequence[Pair]) -> list[TrimResult]:
        """Return each pair trimmed if that gives a better pair that is kept, and otherwise unchanged.

        A pair that no trim repairs is reported with the cause that remains after the trims.
        """
        analyses = self._classifier.analyze(pairs)
        results = [TrimResult(pair, analysis.verdict) for pair, analysis in zip(pairs, analyses, strict=True)]
        attempts = list(map(self._propose_trim, pairs, analyses))
        proposals = {index: attempt.candidate for index, attempt in enumerate(attempts)}
        while candidates := {index: candidate for index, candidate in proposals.items() if candidate}:
            trimmed_pairs = list(map(_get_texts, candidates.values()))
            cluster_sizes = [analyses[index].cluster_size for index in candidates]
            trimmed_analyses = self._classifier.analyze(trimmed_pairs, cluster_sizes)
            proposals = {}
            for index, pair, analysis in zip(candidates, trimmed_pairs, trimmed_analyses, strict=True):
                is_better = _rank_verdict(analysis.verdict) > _rank_verdict(results[index].verdict)
                if is_better and is_acceptable_repair(analysis):
                    results[index] = TrimResult(pair, analysis.verdict)
                if analysis.verdict.rule:
                    attempts[index].exposed.append((candidates[index], analysis.verdict))
                if not analysis.match:
                    # A further clause has no counterpart in the pair's template cluster.
                    proposals[index] = self._remove_violations(candidates[index], analysis.verdict).candidate
                elif not analyses[index].match:
                    # The marks alone chose this trim. Now that it is encoded, search on the word scores too.
                    analyses[index] = analysis
                    source, target = candidates[index]
                    encoded_candidate = source.reset_word_indices(), target.reset_word_indices()
                    proposals[index] = self._search_trims(encoded_candidate, analysis).candidate
        return [
            TrimResult(texts, _find_remaining_cause(verdict, attempt.exposed) if verdict.rule else verdict)
            for (texts, verdict), attempt in zip(results, attempts, strict=True)
        ]

    def _propose_trim(self, pair: Pair, analysis: PairAnalysis) -> _TrimAttempt:
        untrimmed = TrimmedSentence.from_text(pair[0]), TrimmedSentence.from_text(pair[1])
        if analysis.match:
            return self._search_trims(untrimmed, analysis)
        return self._remove_violations(untrimmed, analysis.verdict)

    def _remove_violations(self, candidate: Candidate, verdict: Verdict | None = None) -> _TrimAttempt:
        """Remove the smallest segments that hold the marks of `verdict`, then those that violate a text rule.

        `verdict` is the candidate's rejection, if it is already known.
        """
        exposed: list[tuple[Candidate, Verdict]] = []
        verdict = verdict or self._apply_text_rules(candidate)
        while verdict:
            source_segment = self._find_violating_segment(candidate, 0, verdict)
            target_segment = self._find_violating_segment(candidate, 1, verdict)
            if not (source_segment or target_segment):
                return _TrimAttempt(None, exposed)
            candidate = _remove_segments(candidate, _choose_segments(source_segment, target_segment))
            verdict = self._apply_text_rules(candidate)
            if verdict:
                exposed.append((candidate, verdict))
        source, target = candidate
        has_two_tails = source.removed_tail and target.removed_tail
        if has_two_tails and not (source.is_self_contained and target.is_self_contained):
            return _TrimAttempt(None, exposed)
        return _TrimAttempt(candidate, exposed)

    def _apply_text_rules(self, candidate: Candidate) -> Verdict | None:
        violation = self._classifier.text_checker.pair_rules.find_violation(*_get_texts(candidate))
        return Verdict.from_violation(violation) if violation else None

    def _find_violating_segment(self, candidate: Candidate, side: int, violation: Verdict) -> Segment | None:
        """Return the first segment that contains the side's last mark, or that shortens an overlong side."""
        text = candidate[side].text
        marks = violation.target_marks if side else violation.source_marks
        if marks:
            segments = self._segment_finders[side].find_segments(text)
            return next((segment for segment in segments if segment.contains(marks[-1])), None)
        if violation.rule == "length_ratio" and len(text) > len(candidate[1 - side].text):
            return next(iter(self._segment_finders[side].find_segments(text)), None)
        return None

    def _search_trims(self, candidate: Candidate, analysis: PairAnalysis) -> _TrimAttempt:
        """Search greedily for the trims with the highest utility. Propose none unless it gains enough.

        Candidates are scored on the word vectors of the untrimmed pair, so that only the best is encoded.
        """
        assert analysis.match
        source, target = analysis.match.sides
        initial_utility = _compute_utility(candidate, analysis)
        for _ in range(_MAX_SEARCH_STEPS):
            successors = {
                successor: self._classifier.analyze_encoded(
                    _select_words(source, successor[0]),
                    _select_words(target, successor[1]),
                    analysis.cluster_size,
                )
                for successor in dict.fromkeys(self._iter_successors(candidate, analysis))
            }
            utilities = {
                successor: _compute_utility(successor, successor_analysis)
                for successor, successor_analysis in successors.items()
                if not _has_orphaned_word(candidate, analysis, successor, successor_analysis)
            }
            if not utilities or max(utilities.values()) <= _compute_utility(candidate, analysis):
                break
            candidate = max(utilities, key=utilities.__getitem__)
            analysis = successors[candidate]
        if analysis.verdict.rule:
            return _TrimAttempt(None, [(candidate, analysis.verdict)])
        has_gained = _compute_utility(candidate, analysis) > initial_utility + _MIN_UTILITY_GAIN
        return _TrimAttempt(candidate if has_gained else None, [])

    def _iter_successors(self, candidate: Candidate, analysis: PairAnalysis) -> Iterator[Candidate]:
        """Yield `candidate` without an unmatched segment of one side or of both.

        An unmatched parenthetical may also be removed together with any parenthetical of the other side.
        """
        options = [self._find_segment_options(side, analysis) for side in (0, 1)]
        for segments in product([None, *options[0]], [None, *options[1]]):
            unmatched_flags = [options[side][segment] for side, segment in enumerate(segments) if segment]
            if not any(unmatched_flags):
                continue
            are_both_parenthetical = all(segment and segment.is_parenthetical for segment in segments)
            if not (all(unmatched_flags) or are_both_parenthetical):
                continue
            if successor := self._remove_violations(_remove_segments(candidate, segments)).candidate:
                yield successor

    def _find_segment_options(self, side: int, analysis: PairAnalysis) -> dict[Segment, bool]:
        """Return a side's most unmatched parentheticals and tails, and whether each counts as unmatched."""
        assert analysis.match and analysis.prediction
        sentence = analysis.match.sides[side]
        marks = analysis.verdict.target_marks if side else analysis.verdict.source_marks
        if not marks and "(" not in sentence.text:
            return {}
        probabilities = analysis.prediction.unmatched_probabilities[side]
        if analysis.verdict.rule == "names":
            probabilities = np.maximum(probabilities, [span in marks for span in sentence.spans])
        mean_probabilities = {}
        is_unmatched = {}
        for segment in self._segment_finders[side].find_segments(sentence.text):
            segment_probabilities = probabilities[[segment.contains(span) for span in sentence.spans]]
            mean_probabilities[segment] = segment_probabilities.mean()
            is_unmatched[segment] = bool(
                mean_probabilities[segment] >= _MIN_UNMATCHED_MEAN
                or (segment.is_parenthetical and segment_probabilities.sum() >= _MIN_UNMATCHED_SUM)
            )
        options = [segment for segment in is_unmatched if segment.is_parenthetical or is_unmatched[segment]]
        options.sort(key=lambda segment: -mean_probabilities[segment])
        return {segment: is_unmatched[segment] for segment in options[:_MAX_SEGMENTS_PER_SIDE]}


def is_acceptable_repair(analysis: PairAnalysis) -> bool:
    """Return whether a trimmed or merged pair passes every rule, and with enough confidence."""
    if analysis.verdict.rule:
        return False
    is_templated = analysis.cluster_size >= MIN_TEMPLATE_COUNT
    return is_templated or analysis.verdict.faithfulness >= _MIN_REPAIRED_FAITHFULNESS


def _has_orphaned_word(
    before: Candidate, analysis_before: PairAnalysis, after: Candidate, analysis_after: PairAnalysis
) -> bool:
    """Return whether removing a clause took away the counterpart of a long word of the other side."""
    assert analysis_before.match and analysis_after.match
    for side in (0, 1):
        if before[1 - side].removed_clause_count == after[1 - side].removed_clause_count:
            continue
        is_remaining = np.isin(before[side].word_indices, after[side].word_indices)
        coverage = analysis_after.match.coverage[side]
        coverage_drop = analysis_before.match.coverage[side][is_remaining] - coverage
        is_orphaned = (
            (coverage_drop > _ORPHAN_MIN_COVERAGE_DROP)
            & (coverage < _ORPHAN_MAX_COVERAGE)
            & (analysis_after.match.sides[side].word_lengths > _ORPHAN_MIN_LENGTH)
        )
        if is_orphaned.any():
            return True
    return False


def _find_remaining_cause(verdict: Verdict, exposed: Sequence[tuple[Candidate, Verdict]]) -> Verdict:
    """Return the last violation that a trim exposed but did not cause, with marks in the untrimmed texts."""
    for (source, target), remaining in exposed:
        source_marks = tuple(map(source.restore_span, remaining.source_marks))
        target_marks = tuple(map(target.restore_span, remaining.target_marks))
        is_contradiction = source_marks and target_marks and remaining.rule != "unmatched_words"
        # A trim itself causes unmatched content if it removes a clause, or one half of a contradiction.
        has_removed_clause = source.removed_clause_count or target.removed_clause_count
        has_same_mark = {*source_marks} & {*verdict.source_marks} or {*target_marks} & {*verdict.target_marks}
        if not is_contradiction and (has_removed_clause or has_same_mark):
            break
        verdict = verdict._replace(
            rule=remaining.rule, cause=remaining.cause, source_marks=source_marks, target_marks=target_marks
        )
    return verdict


def _get_texts(candidate: Candidate) -> Pair:
    return candidate[0].text, candidate[1].text


def _rank_verdict(verdict: Verdict) -> tuple[bool, float]:
    return not verdict.rule, verdict.faithfulness


def _choose_segments(source: Segment | None, target: Segment | None) -> tuple[Segment | None, Segment | None]:
    """Choose what to remove first: the parentheticals, else the target's tail, else the source's tail."""
    source_parenthetical = source if source and source.is_parenthetical else None
    target_parenthetical = target if target and target.is_parenthetical else None
    if source_parenthetical or target_parenthetical:
        return source_parenthetical, target_parenthetical
    return (None, target) if target else (source, None)


def _remove_segments(candidate: Candidate, segments: Sequence[Segment | None]) -> Candidate:
    source, target = candidate
    source_segment, target_segment = segments
    if source_segment:
        source = source.remove_segment(source_segment)
    if target_segment:
        target = target.remove_segment(target_segment)
    return source, target


def _select_words(sentence: EncodedSentence, trimmed: TrimmedSentence) -> EncodedSentence:
    return sentence.select_words(list(trimmed.word_indices), trimmed.text)


def _compute_utility(candidate: Candidate, analysis: PairAnalysis) -> float:
    """Return the log odds of the faithfulness, plus a bonus for each remaining word."""
    log_odds = logit(np.clip(analysis.verdict.faithfulness, 1e-4, 1 - 1e-4))
    word_count = len(candidate[0].word_indices) + len(candidate[1].word_indices)
    return float(log_odds) + word_count / _WORDS_PER_LOG_ODDS
