"""The pair stage of `template_mismatch`: judges a bot-written pair by what its whole cluster shows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from builder.cleaning.clause_alignment import ClauseAlignment, TemplateLists, align_clauses
from builder.cleaning.clause_scorer import ClauseScorer
from builder.cleaning.clauses import MIN_CLAUSE_COUNT, ClausePair, has_parenthetical
from builder.cleaning.corpus_statistics import CorpusStatistics
from builder.cleaning.rules import RuleViolation
from builder.sentence_alignment.links import Link
from builder.text.tokenization import Pair
from builder.word_alignment.encoded_sentence import LanguageEncoders

_RULE = "template_mismatch"
# The lower bound of the faithfulness of a pair whose clauses are all confirmed.
_CONFIRMED_FAITHFULNESS = 0.6
# A link is confirmed if it is frequent, has at least this score and at most this length imbalance.
_MIN_CONFIRMED_SCORE = 0.35
_MAX_CONFIRMED_IMBALANCE = 0.5


class TemplateVerdict(NamedTuple):
    violation: RuleViolation | None = None
    # Above 0 if the corpus confirms every clause of the pair.
    min_faithfulness: float = 0


class _ClusterVerdict(NamedTuple):
    # For each side, the indices of the clauses that the other side lacks.
    unmatched_indices: tuple[list[int], list[int]]
    is_confirmed: bool


class TemplateChecker:
    """Given the statistics, the clause verdict of a pair depends only on its clause templates."""

    def __init__(
        self, languages: LanguageEncoders, statistics: CorpusStatistics, rule_names: Collection[str]
    ) -> None:
        self._is_enabled = _RULE in rule_names
        self._clusters = statistics.template_clusters
        self._slot_lexicon = statistics.slot_lexicon
        self._scorer = ClauseScorer(languages, self._clusters.clauses)
        self._cluster_verdicts: dict[TemplateLists, _ClusterVerdict] = {}

    def check_pairs(
        self, pairs: Sequence[Pair], text_violations: Sequence[RuleViolation | None]
    ) -> list[TemplateVerdict]:
        """Return a verdict for each pair. A pair's entry in `text_violations` takes precedence."""
        verdicts = list(map(TemplateVerdict, text_violations))
        if not self._is_enabled:
            return verdicts
        clauses_by_index = {}
        pair_templates = self._clusters.extractor.extract(pairs)
        for index, clauses in enumerate(self._clusters.clauses.split_pairs(pairs)):
            if text_violations[index]:
                continue
            is_templated = self._clusters.clauses.is_templated_pair(clauses)
            if is_templated or self._clusters.has_frequent_template(pair_templates[index]):
                verdicts[index] = TemplateVerdict(self._find_slot_violation(pairs[index]))
            if is_templated and not verdicts[index].violation:
                clauses_by_index[index] = clauses
        self._judge_new_clusters(list(map(get_template_lists, clauses_by_index.values())))
        for index, clauses in clauses_by_index.items():
            verdicts[index] = self._apply_cluster_verdict(pairs[index], clauses)
        return verdicts

    def _find_slot_violation(self, pair: Pair) -> RuleViolation | None:
        marks = self._slot_lexicon.find_slot_mismatch(pair)
        return RuleViolation.from_spans(_RULE, pair, *marks) if marks else None

    def _apply_cluster_verdict(self, pair: Pair, clauses: ClausePair) -> TemplateVerdict:
        (source_indices, target_indices), is_confirmed = self._cluster_verdicts[get_template_lists(clauses)]
        if source_indices or target_indices:
            source_spans = [clauses[0][index].span for index in source_indices]
            target_spans = [clauses[1][index].span for index in target_indices]
            return TemplateVerdict(RuleViolation.from_spans(_RULE, pair, source_spans, target_spans))
        # The templates omit parentheticals, so they cannot confirm one.
        if is_confirmed and not any(map(has_parenthetical, pair)):
            return TemplateVerdict(None, _CONFIRMED_FAITHFULNESS)
        return TemplateVerdict()

    def _judge_new_clusters(self, template_lists: Sequence[TemplateLists]) -> None:
        new_lists = [templates for templates in template_lists if templates not in self._cluster_verdicts]
        for templates, alignment in align_clauses(new_lists, self._scorer).items():
            unmatched_indices = alignment.list_unaligned(0), alignment.list_unaligned(1)
            is_complete = alignment.is_certain and not any(unmatched_indices)
            is_confirmed = is_complete and all(
                self._is_confirmed(alignment, link) for link in alignment.links
            )
            self._cluster_verdicts[templates] = _ClusterVerdict(unmatched_indices, is_confirmed)

    def _is_confirmed(self, alignment: ClauseAlignment, link: Link) -> bool:
        sources, targets = alignment.templates
        counts = [
            self._clusters.clauses.get_cooccurrence(sources[row], targets[column]).pair_count
            for row in link.source
            for column in link.target
        ]
        return (
            min(counts) >= MIN_CLAUSE_COUNT
            and self._scorer.score(*alignment.get_texts(link)) >= _MIN_CONFIRMED_SCORE
            and alignment.compute_imbalance(link) <= _MAX_CONFIRMED_IMBALANCE
        )


def get_template_lists(clauses: ClausePair) -> TemplateLists:
    sources, targets = clauses
    return tuple(clause.template for clause in sources), tuple(clause.template for clause in targets)
