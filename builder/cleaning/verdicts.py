"""Runs all cleaning stages on a corpus in memory. Mined pairs are also trimmed and merged."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from builder.cleaning.classifier import PairClassifier, Verdict
from builder.cleaning.corpus_rules import apply_corpus_rules
from builder.cleaning.merging import MergeCandidate, classify_merges, find_boundary_mismatches
from builder.cleaning.stored_verdicts import StoredVerdicts, reuse_or_classify, reuse_or_classify_merges
from builder.cleaning.trimming import Trimmer, TrimResult
from builder.sentence_alignment.mining import MinedPair, concatenate_pairs
from builder.support.batching import batched
from builder.support.progress import create_progress_bar
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair

_MIN_TASK_SIZE = 200
_MAX_TASK_SIZE = 1_000
Item = TypeVar("Item", bound=Hashable)
Result = TypeVar("Result")


class ClassifiedPair(NamedTuple):
    """A pair after trimming and merging, with its verdict."""

    # The index of the first mined pair that it consists of, and the number of those: 2 after a merge.
    first_mined_index: int
    mined_count: int
    texts: Pair
    verdict: Verdict

    def get_mined_pair(self, pairs: Sequence[MinedPair]) -> MinedPair:
        """Return the untrimmed pair, given all mined `pairs`."""
        return concatenate_pairs(pairs[self.first_mined_index : self.first_mined_index + self.mined_count])


def _classify_in_parallel(
    classify_batch: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item], workers: WorkerPool
) -> list[Result]:
    """Return a result for each item. Equal items are classified once."""
    distinct_items = list(dict.fromkeys(items))
    task_size = workers.choose_task_size(len(distinct_items), _MIN_TASK_SIZE, _MAX_TASK_SIZE)
    results: list[Result] = []
    with create_progress_bar("Judging", len(distinct_items), "pairs") as bar:
        for batch_results in workers.map(classify_batch, batched(distinct_items, task_size)):
            results += batch_results
            bar.update(len(batch_results))
    result_by_item = dict(zip(distinct_items, results, strict=True))
    return [result_by_item[item] for item in items]


def classify_corpus(pairs: Sequence[Pair], classifier: PairClassifier, workers: WorkerPool) -> list[Verdict]:
    """Run the text, pair and corpus stages on pairs that are already aligned."""
    return apply_corpus_rules(pairs, _classify_in_parallel(classifier.classify, pairs, workers), classifier)


def classify_mined_pairs(
    pairs: Sequence[MinedPair],
    classifier: PairClassifier,
    workers: WorkerPool,
    previous: StoredVerdicts | None = None,
) -> tuple[list[ClassifiedPair], StoredVerdicts]:
    """Classify and trim each pair, merge the boundary mismatches, then run the remaining stages.

    Also return the verdicts that a later call with the same settings can take as `previous`.
    """
    results, stored_verdicts = reuse_or_classify(
        [pair.texts for pair in pairs],
        classifier.statistics.template_clusters,
        previous,
        partial(_classify_and_trim, classifier, workers),
    )
    candidates = dict(find_boundary_mismatches(pairs, results, classifier.statistics.median_ratios))
    merge_verdicts, stored_verdicts = reuse_or_classify_merges(
        candidates,
        stored_verdicts,
        partial(_classify_in_parallel, partial(classify_merges, classifier), workers=workers),
    )
    classified = _merge_adjacent_pairs(results, candidates, merge_verdicts)
    verdicts = apply_corpus_rules(
        [pair.texts for pair in classified],
        [pair.verdict for pair in classified],
        classifier,
        [pair.get_mined_pair(pairs).match_probability for pair in classified],
    )
    classified = [pair._replace(verdict=verdict) for pair, verdict in zip(classified, verdicts, strict=True)]
    return classified, stored_verdicts


def _classify_and_trim(
    classifier: PairClassifier, workers: WorkerPool, pairs: Sequence[Pair]
) -> list[TrimResult]:
    if classifier.cleaning.trim:
        return _classify_in_parallel(Trimmer(classifier).classify_and_trim, pairs, workers)
    return list(map(TrimResult, pairs, _classify_in_parallel(classifier.classify, pairs, workers)))


def _merge_adjacent_pairs(
    results: Sequence[TrimResult],
    candidates: Mapping[int, MergeCandidate],
    verdicts: Sequence[Verdict | None],
) -> list[ClassifiedPair]:
    classified = {
        index: ClassifiedPair(index, 1, result.texts, result.verdict) for index, result in enumerate(results)
    }
    for (index, candidate), verdict in zip(candidates.items(), verdicts, strict=True):
        # The index is absent if the previous merge has taken this pair.
        if verdict and index in classified:
            classified[index] = ClassifiedPair(index, 2, candidate.merged, verdict)
            del classified[index + 1]
    return list(classified.values())
