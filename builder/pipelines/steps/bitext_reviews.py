"""Reviews applied to the candidates of `align` or `filter`, and their summary, overall and by source."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from builder.pipelines.steps.candidates import CandidateStore
from builder.pipelines.steps.curation import Rescorer
from builder.pipelines.steps.inheritance import Inheritance
from builder.release.manifest import AnyManifest, BitextManifest
from builder.release.pair_table import CANDIDATE_SCHEMA, list_text_pairs
from builder.reviews.applying import ReviewSummary
from builder.reviews.audit import Audit, compute_audits
from builder.reviews.review import GOOD, MINOR, WRONG, Population, Review, group_reviews

# No text has this checksum.
_APPLIED_CHECKSUM = "applied"


class AppliedReviews:
    """The constructor replaces the reviewed rows of `store`. Only those rows are held in memory."""

    def __init__(self, store: CandidateStore, inheritance: Inheritance, rescore: Rescorer) -> None:
        self._inheritance = inheritance
        curation = inheritance.curation
        index_parts = [np.empty(0, np.int64)]
        tables = [CANDIDATE_SCHEMA.empty_table()]
        for rows, table in store.read_batches() if curation.reviews else ():
            indices = curation.find_reviewed_indices(table)
            index_parts.append(rows.start + indices)
            tables.append(table.take(indices))
        self._before = pa.concat_tables(tables)
        reviews = _disable_applied_corrections(curation.reviews, self._before)
        after, self._reviewed = curation.apply_reviews(self._before, rescore, reviews)
        reviewed_indices = np.concatenate(index_parts)
        store.set_replacements(reviewed_indices, after)
        # The indices in `store` of the rows whose text a review changed.
        self.corrected_indices = reviewed_indices[np.array(self._reviewed.is_corrected, bool)]
        self.may_add_duplicates = any(self._reviewed.is_corrected) or after["rule"] != self._before["rule"]

    def summarize(self, kept_count: int) -> tuple[ReviewSummary | None, dict[str, Audit]]:
        """Return the summary of the reviews, and the audit of each source that a random sample reached."""
        summary = self._reviewed.build_summary("", kept_count)
        if summary is None:
            return None, {}
        # A sample of a merged release tells nothing of the other sources.
        merged_populations = self._inheritance.merged_populations
        audits = [
            audit
            for audit in summary.audits
            if not audit.dump_date
            and audit.population not in {sampled.size for sampled in merged_populations}
        ]
        summary = replace(self._add_earlier_corrections(summary), audits=audits)
        return summary, self._audit_sources(kept_count)

    def _add_earlier_corrections(self, summary: ReviewSummary) -> ReviewSummary:
        """Count the pairs that a merged release corrected. Their reviews are of a text that is gone."""
        rows = zip(self._before["id"].to_pylist(), self._before["review"].to_pylist(), strict=True)
        reviewed_ids = {review.id for review in self._inheritance.curation.reviews}
        verdicts_by_id = {
            pair_id: verdict for pair_id, verdict in rows if verdict and pair_id in reviewed_ids
        }
        for pair_id, verdict in zip(self._before["id"].to_pylist(), self._reviewed.verdicts, strict=True):
            if verdict:
                verdicts_by_id.pop(pair_id, None)
        counts = Counter(verdicts_by_id.values())
        return replace(
            summary,
            good=summary.good + counts[GOOD],
            minor=summary.minor + counts[MINOR],
            wrong=summary.wrong + counts[WRONG],
            corrected=summary.corrected + counts.total(),
            changed=max(summary.changed - counts.total(), 0),
        )

    def _audit_sources(self, kept_count: int) -> dict[str, Audit]:
        """A source's pairs in a random sample of any release are a random sample of that source."""
        source_by_id: dict[str, str] = {}
        for row in self._before.select(["id", "source"]).to_pylist():
            source_by_id.setdefault(row["id"], row["source"])
        # Without positions no pair counts as skipped, since the source of a skipped pair is unknown.
        reviews = [
            review._replace(position=0)
            for review in self._inheritance.curation.reviews
            if review.id in source_by_id and Population.from_sample_name(review.sample)
        ]
        current_sizes = [kept_count]
        for manifest in self._inheritance.merged_manifests:
            current_sizes += _list_current_sizes(manifest)
        audits_by_source = {}
        for source, source_reviews in group_reviews(reviews, lambda review: source_by_id[review.id]).items():
            audits = [
                # Each reviewed pair can have changed the size of the sampled release by one.
                replace(
                    audit,
                    outdated=all(abs(audit.population - size) > len(source_by_id) for size in current_sizes),
                )
                for audit in compute_audits(source_reviews, source_by_id, "", range(0))
            ]
            if audits:
                audits_by_source[source] = max(audits, key=lambda audit: (not audit.outdated, audit.judged))
        return dict(sorted(audits_by_source.items()))


def _list_current_sizes(manifest: AnyManifest) -> list[int]:
    """Return the size of a release, and those of the populations whose audits still describe it."""
    audits = list(manifest.reviews.audits) if manifest.reviews else []
    if isinstance(manifest, BitextManifest):
        audits += manifest.source_audits.values()
    return [manifest.default.rows, *(audit.population for audit in audits if not audit.outdated)]


def _disable_applied_corrections(reviews: Sequence[Review], pairs: pa.Table) -> list[Review]:
    """Stop a correction without a checksum from applying to the text that it produced in a merged release.

    It would change nothing there, so its "wrong" would remove the corrected pair.
    """
    corrected = pairs.filter(pairs["review"].is_valid())
    texts_by_id = dict(zip(corrected["id"].to_pylist(), list_text_pairs(corrected), strict=True))

    def is_applied(review: Review) -> bool:
        if review.checksum or review.id not in texts_by_id or not (review.source or review.target):
            return False
        source, target = texts_by_id[review.id]
        return review.source in ("", source) and review.target in ("", target)

    return [
        review._replace(checksum=_APPLIED_CHECKSUM) if is_applied(review) else review for review in reviews
    ]
