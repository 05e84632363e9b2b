"""The verdicts that a release stores for its next update, and the decision which of them to reuse."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from builder.cleaning.classifier import Verdict
from builder.cleaning.merging import MergeCandidate
from builder.cleaning.template_clusters import TemplateClusters
from builder.cleaning.trimming import TrimResult
from builder.support.progress import log_message
from builder.support.work_directory import compute_fingerprint
from builder.text.tokenization import Pair

# Every pair is classified again once this fraction differs from the corpus that was last classified in full.
MAX_CORPUS_DRIFT = 0.1
# A verdict is valid for one cluster size below this, and above it for the sizes between two powers of two.
_MIN_ROUNDED_CLUSTER_SIZE = 8


class StoredVerdict(NamedTuple):
    """The result of the text and pair stages and of trimming. The later stages are not stored."""

    # Of the untrimmed pair.
    digest: bytes
    # Whether the pair was in the corpus that was last classified in full.
    is_in_baseline: bool
    # The rounded size of its template cluster.
    cluster_size: int
    # None if the pair has to be classified.
    verdict: Verdict | None = None
    trimmed_texts: Pair | None = None

    def get_result(self, pair: Pair) -> TrimResult:
        assert self.verdict
        return TrimResult(self.trimmed_texts or pair, self.verdict)


class Baseline(NamedTuple):
    """Identifies the corpus that was last classified in full."""

    pair_count: int
    digest: bytes


class StoredVerdicts(NamedTuple):
    """Valid only for the profiles, settings, encoder and classifier that computed them."""

    baseline: Baseline
    # One for each mined pair, in order.
    entries: list[StoredVerdict]
    # By the hex digest of each merge candidate: its verdict, which holds no text, or None if it is refused.
    merges: dict[str, Verdict | None]

    def withhold_excluded(
        self, pairs: Sequence[Pair], find_excluded: Callable[[Sequence[Pair]], NDArray[np.bool_]]
    ) -> "StoredVerdicts":
        """Remove the causes and the trimmed texts of the mined `pairs` that hold a test sentence."""
        is_excluded = find_excluded(pairs)
        trimmed = {
            index: entry.trimmed_texts for index, entry in enumerate(self.entries) if entry.trimmed_texts
        }
        is_excluded[list(trimmed)] |= find_excluded(list(trimmed.values()))
        entries = list(self.entries)
        for index in np.flatnonzero(is_excluded):
            entries[index] = entries[index]._replace(verdict=None, trimmed_texts=None)
        return self._replace(entries=entries)


def reuse_or_classify(
    pairs: Sequence[Pair],
    clusters: TemplateClusters,
    previous: StoredVerdicts | None,
    classify: Callable[[Sequence[Pair]], list[TrimResult]],
) -> tuple[list[TrimResult], StoredVerdicts]:
    """Return each pair's result, and the verdicts to store. `classify` gets the pairs `previous` lacks."""
    digests = list(map(_compute_digest, pairs))
    if previous and _compute_drift(previous, digests) > MAX_CORPUS_DRIFT:
        log_message(
            f"Over {MAX_CORPUS_DRIFT:.0%} of the pairs have changed since all were classified, "
            "so all are classified again."
        )
        previous = None
    previous_entries = {entry.digest: entry for entry in previous.entries} if previous else {}
    entries = []
    for digest, templates in zip(digests, clusters.extractor.extract(pairs), strict=True):
        cluster_size = _round_cluster_size(clusters.get_size(templates))
        entry = previous_entries.get(digest) or StoredVerdict(digest, previous is None, cluster_size)
        if entry.cluster_size != cluster_size:
            entry = StoredVerdict(digest, entry.is_in_baseline, cluster_size)
        entries.append(entry)

    missing_indices = [index for index, entry in enumerate(entries) if entry.verdict is None]
    if previous:
        log_message(f"Reusing the verdicts of {len(pairs) - len(missing_indices):,} of {len(pairs):,} pairs.")
    new_results = classify([pairs[index] for index in missing_indices])
    for index, (texts, verdict) in zip(missing_indices, new_results, strict=True):
        trimmed_texts = None if texts == pairs[index] else texts
        # A score of 0 may be an int, which would be serialized unlike the float that a cache returns.
        verdict = verdict._replace(faithfulness=float(verdict.faithfulness))
        entries[index] = entries[index]._replace(verdict=verdict, trimmed_texts=trimmed_texts)
    results = [entry.get_result(pair) for entry, pair in zip(entries, pairs, strict=True)]
    baseline = Baseline(len(pairs), hashlib.sha256(b"".join(digests)).digest())
    return results, previous._replace(entries=entries) if previous else StoredVerdicts(baseline, entries, {})


def reuse_or_classify_merges(
    candidates: Mapping[int, MergeCandidate],
    stored: StoredVerdicts,
    classify: Callable[[Sequence[MergeCandidate]], list[Verdict | None]],
) -> tuple[list[Verdict | None], StoredVerdicts]:
    """Return each candidate's verdict, and `stored` with only those merges.

    `candidates` are keyed by the index of their first pair in `stored.entries`.
    """
    digests = []
    for index, candidate in candidates.items():
        halves = [(entry.digest, entry.cluster_size) for entry in stored.entries[index : index + 2]]
        digests.append(compute_fingerprint(halves, float(candidate.min_faithfulness)))
    candidates_by_digest = dict(zip(digests, candidates.values(), strict=True))
    missing_digests = [digest for digest in candidates_by_digest if digest not in stored.merges]
    new_verdicts = classify([candidates_by_digest[digest] for digest in missing_digests])
    known_verdicts = stored.merges | dict(zip(missing_digests, new_verdicts, strict=True))
    merges = {digest: known_verdicts[digest] for digest in digests}
    return [merges[digest] for digest in digests], stored._replace(merges=merges)


def _compute_digest(pair: Pair) -> bytes:
    return hashlib.blake2b("\n".join(pair).encode(), digest_size=8).digest()


def _round_cluster_size(size: int) -> int:
    return size if size < _MIN_ROUNDED_CLUSTER_SIZE else 1 << (size.bit_length() - 1)


def _compute_drift(previous: StoredVerdicts, digests: Sequence[bytes]) -> float:
    """Return the fraction of the larger of the baseline and the current corpus that the other lacks."""
    baseline_digests = {entry.digest for entry in previous.entries if entry.is_in_baseline}
    shared_count = sum(digest in baseline_digests for digest in digests)
    return 1 - shared_count / max(previous.baseline.pair_count, len(digests), 1)
