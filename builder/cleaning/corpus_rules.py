"""The corpus and alignment stages of cleaning, for pairs in memory.

`filter` runs the corpus stage out of core, with the same duplicate key, dominance test and verdict.
"""

from collections.abc import Sequence

from builder.cleaning.classifier import PairClassifier, Verdict
from builder.cleaning.rules import RuleStage, select_rules
from builder.cleaning.template_clusters import find_dominated_templates
from builder.text.match_keys import compute_duplicate_key
from builder.text.tokenization import Pair

DOMINATED_TEMPLATE_VERDICT = Verdict("template_mismatch", 0, "a part more or less than in other articles")
# From this faithfulness a pair is kept whatever probability the aligner gave to its untrimmed text.
_WEAK_MATCH_EXEMPT_FAITHFULNESS = 0.9


def build_duplicate_key(pair: Pair) -> str:
    """Return a key that is equal for pairs that differ only in case, spacing and punctuation."""
    source_key = compute_duplicate_key(pair[0])
    # The length prefix keeps the boundary between the sides unambiguous.
    return f"{len(source_key)}:{source_key}{compute_duplicate_key(pair[1])}"


def apply_corpus_rules(
    pairs: Sequence[Pair],
    verdicts: Sequence[Verdict],
    classifier: PairClassifier,
    match_probabilities: Sequence[float] | None = None,
) -> list[Verdict]:
    """Return `verdicts` after the remaining rules have been applied to the pairs that are still kept.

    `match_probabilities` are the aligner's. Without them, the alignment stage does not run.
    """
    stages = RuleStage.PAIR | RuleStage.CORPUS
    if match_probabilities is not None:
        stages |= RuleStage.ALIGNMENT
    enabled_rules = select_rules(stages, classifier.cleaning.skip)
    verdicts = list(verdicts)
    if "template_mismatch" in enabled_rules:
        _reject_dominated_templates(pairs, verdicts, classifier)
    if "weak_match" in enabled_rules:
        _reject_weak_matches(match_probabilities or (), verdicts, classifier.cleaning.min_match)
    # Last, so that a rejected pair cannot displace a valid duplicate of itself.
    if "duplicate" in enabled_rules:
        _reject_duplicates(pairs, verdicts)
    return verdicts


def _reject_dominated_templates(
    pairs: Sequence[Pair], verdicts: list[Verdict], classifier: PairClassifier
) -> None:
    kept_indices = _list_kept_indices(verdicts)
    extractor = classifier.statistics.template_clusters.extractor
    pair_templates = extractor.extract([pairs[index] for index in kept_indices])
    scores = [verdicts[index].faithfulness for index in kept_indices]
    dominated_templates = find_dominated_templates(pair_templates, scores)
    for index, templates in zip(kept_indices, pair_templates, strict=True):
        if templates in dominated_templates:
            verdicts[index] = DOMINATED_TEMPLATE_VERDICT


def _reject_weak_matches(probabilities: Sequence[float], verdicts: list[Verdict], min_match: float) -> None:
    for index in _list_kept_indices(verdicts):
        verdict = verdicts[index]
        if probabilities[index] < min_match and verdict.faithfulness < _WEAK_MATCH_EXEMPT_FAITHFULNESS:
            verdicts[index] = verdict._replace(rule="weak_match", cause=f"match {probabilities[index]:.2f}")


def _reject_duplicates(pairs: Sequence[Pair], verdicts: list[Verdict]) -> None:
    kept_keys = set()
    for index in _list_kept_indices(verdicts):
        key = build_duplicate_key(pairs[index])
        if key in kept_keys:
            verdicts[index] = verdicts[index]._replace(rule="duplicate", cause="the same as an earlier pair")
        kept_keys.add(key)


def _list_kept_indices(verdicts: Sequence[Verdict]) -> list[int]:
    return [index for index, verdict in enumerate(verdicts) if verdict.rule is None]
