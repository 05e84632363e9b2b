"""The pairs kept, and the audited precision, at each faithfulness threshold."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from builder.release.corpus import MinedCorpus
from builder.release.stages import StageTables
from builder.reviews.applying import ReviewSummary
from builder.reviews.audit import Audit, Estimate, estimate_precision, select_audit_verdicts
from builder.reviews.review import Review

_THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class AuditedPairs:
    audit: Audit
    # One element for each sampled pair whose faithfulness is known.
    scores: NDArray[np.float64]
    verdicts: NDArray[np.str_]
    # The sampled pairs that were skipped, or whose faithfulness is unknown.
    unknown_count: int

    def estimate_subset(self, mask: NDArray[np.bool_]) -> Estimate | None:
        """Return the precision of the pairs in `mask`. Any unknown pair may belong to them."""
        return estimate_precision(self.verdicts[mask].tolist(), self.unknown_count) if mask.any() else None


@dataclass(frozen=True)
class ThresholdRow:
    # None for the row of all pairs.
    threshold: float | None
    pair_count: int
    audited_count: int = 0
    precision: Estimate | None = None
    # Whether the interval of `precision` lies wholly above that of the pairs below the threshold.
    is_significant: bool = False


@dataclass(frozen=True)
class ThresholdTable:
    rows: list[ThresholdRow]
    is_audited: bool
    unscored_count: int

    @property
    def supported_threshold(self) -> float | None:
        """The lowest threshold that the audit shows to raise precision."""
        return next((row.threshold for row in self.rows if row.is_significant), None)


def find_audited_pairs(
    summary: ReviewSummary | None, reviews_table: pa.Table | None, pairs: pa.Table
) -> AuditedPairs | None:
    """Return the current audit's pairs, or None if there is no such audit.

    `pairs` has `id` and `faithfulness`. It must include the pairs that reviews removed, without which the
    precision would be overstated.
    """
    if not (summary and summary.audits and reviews_table) or summary.audits[0].outdated:
        return None
    rows = [list(row.values()) for row in reviews_table.to_pylist()]
    verdicts = select_audit_verdicts(msgspec.convert(rows, list[Review], strict=False), summary.audits[0])
    is_sampled = pc.field("id").isin(pa.array(verdicts, pa.string())) & pc.field("faithfulness").is_valid()
    sampled = pairs.select(["id", "faithfulness"]).filter(is_sampled)
    scores: Mapping[str, float] = dict(zip(*sampled.to_pydict().values(), strict=True))
    if not scores:
        return None
    sampled_verdicts = np.array([verdicts[pair_id] for pair_id in scores])
    unknown_count = summary.audits[0].skipped + len(verdicts) - len(scores)
    return AuditedPairs(summary.audits[0], np.array(list(scores.values())), sampled_verdicts, unknown_count)


def build_threshold_table(scores: NDArray[np.float32], audited: AuditedPairs | None) -> ThresholdTable:
    """`scores` has each kept pair's faithfulness, or NaN. A threshold that drops no pair gets no row."""
    # Compared in float64, as Python code that filters the rows would: float32(0.9) is slightly below 0.9.
    kept_scores = scores.astype(np.float64)
    rows = [ThresholdRow(None, len(scores))]
    if audited:
        rows = [ThresholdRow(None, len(scores), audited.audit.judged, audited.audit.precision)]
    for threshold in _THRESHOLDS:
        pair_count = int((kept_scores >= threshold).sum())
        if 0 < pair_count < len(scores):
            rows.append(_create_row(threshold, pair_count, audited))
    return ThresholdTable(rows, is_audited=audited is not None, unscored_count=int(np.isnan(scores).sum()))


def _create_row(threshold: float, pair_count: int, audited: AuditedPairs | None) -> ThresholdRow:
    if not audited:
        return ThresholdRow(threshold, pair_count)
    is_kept = audited.scores >= threshold
    kept = audited.estimate_subset(is_kept)
    dropped = audited.estimate_subset(~is_kept)
    is_significant = bool(kept and dropped and kept.low > dropped.high)
    return ThresholdRow(threshold, pair_count, int(is_kept.sum()), kept, is_significant)


def build_mined_threshold_table(corpus: MinedCorpus, stages: StageTables) -> ThresholdTable:
    audited = find_audited_pairs(corpus.reviews, corpus.reviews_table, stages.precleaned)
    return build_threshold_table(stages.filtered["faithfulness"].to_numpy(), audited)
