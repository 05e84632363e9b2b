"""The last steps of `align` and `filter`: exclusion, reviews, deduplication, splitting and writing."""

import shlex
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from builder.pipelines.steps.bitext_reviews import AppliedReviews
from builder.pipelines.steps.candidates import CandidateStore, collect_split_inputs, find_duplicates
from builder.pipelines.steps.curation import Curation, Rescorer
from builder.pipelines.steps.inheritance import Inheritance
from builder.readers.source_record import SourceRecord
from builder.release.bitext_corpus import BitextCorpus
from builder.release.directory import OutputDirectory
from builder.release.grouping.document_splits import NO_ORIGIN, RowMask, assign_document_splits
from builder.release.grouping.held_out import SPLITS, UNASSIGNED, SplitArray
from builder.release.pair_table import PAIR_TABLE_SCHEMA, TEXT_COLUMNS, list_text_pairs, replace_columns
from builder.release.previous_splits import PreviousSplits
from builder.release.write.bitext import BitextResult, write_bitext_release
from builder.reviews.applying import REVIEW_RULE, REVIEW_RULE_DESCRIPTION
from builder.support.filesystem import translate_disk_full_errors
from builder.support.work_directory import WorkDirectory
from builder.support.workers import WorkerPool

HELD_OUT_COPY_RULE = "held_out_copy"
_RULE_DESCRIPTIONS = {
    REVIEW_RULE: REVIEW_RULE_DESCRIPTION,
    HELD_OUT_COPY_RULE: "A sentence of the pair is in the validation or test split of an earlier release.",
}
# The last stage in each source's counts, if these steps changed any.
_KEPT_STAGE = "kept"


@contextmanager
def open_scratch_directory(work: WorkDirectory) -> Iterator[Path]:
    """Yield an empty directory in `work`, which is removed afterwards, or by the next run after a kill."""
    directory = work.path / "finishing"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    try:
        with translate_disk_full_errors(directory):
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


@dataclass(frozen=True)
class Finisher:
    output: OutputDirectory
    inheritance: Inheritance
    rescore: Rescorer
    save_rejected: bool
    # An empty directory, for files that are needed until the release is written.
    scratch: Path
    workers: WorkerPool

    def write_release(self, corpus: BitextCorpus, candidates: Iterable[pa.Table]) -> BitextResult:
        """Write `corpus`, whose counts describe `candidates`, with those of them that remain.

        `candidates` are in CANDIDATE_SCHEMA. They include the dropped pairs if a review may restore one, or
        with `save_rejected`.
        """
        curation = self.inheritance.curation
        intake = _Intake(curation, self.save_rejected)
        store = CandidateStore(self.scratch / "candidates.parquet", map(intake.select_rows, candidates))
        reviews = AppliedReviews(store, self.inheritance, self.rescore)
        is_kept = store.find_kept_rows()
        is_duplicate = np.zeros(store.row_count, bool)
        if "duplicate" in corpus.rules and (intake.origin_count > 1 or reviews.may_add_duplicates):
            is_duplicate = find_duplicates(store, is_kept, self.workers)
        is_kept &= ~is_duplicate
        splits = _assign_splits(
            store, is_kept, reviews.corrected_indices, self.inheritance.splits, self.workers
        )
        files = _FinalFiles(self.scratch, _iter_final_rows(store, is_duplicate, splits), self.save_rejected)

        dropped = Counter(corpus.dropped)
        dropped.subtract(intake.rule_counts)
        dropped.update(files.rule_counts)
        kept_count = files.source_counts.total()
        summary, source_audits = reviews.summarize(kept_count)
        arguments = [*curation.arguments, *self.inheritance.splits.arguments]
        finished = replace(
            _shift_threshold_yields(corpus, kept_count),
            command=f"{corpus.command} {shlex.join(arguments)}".rstrip(),
            shards=[files.kept_path],
            rejected_shards=[files.rejected_path] if files.rejected_count or self.save_rejected else [],
            sources=_add_kept_stage(corpus.sources, files.source_counts),
            dropped=dict(dropped),
            rules={
                **corpus.rules,
                **{rule: text for rule, text in _RULE_DESCRIPTIONS.items() if dropped[rule]},
            },
            excluded=curation.summarize_exclusion(intake.excluded_count),
            reviews=summary,
            source_audits=source_audits,
            test_size=self.inheritance.splits.size.pair_count,
            reviews_table=curation.reviews_table,
            exclusion_table=curation.exclusion_table,
        )
        return write_bitext_release(self.output, finished)


class _Intake:
    """Removes the candidates that overlap a test set, and the dropped ones that nothing needs."""

    def __init__(self, curation: Curation, save_rejected: bool) -> None:
        self._curation = curation
        self._save_rejected = save_rejected
        self._origins: set[int | None] = set()
        # Only pairs that no rule had dropped, so that the count does not depend on `save_rejected`.
        self.excluded_count = 0
        # The selected rows that the corpus already counts as dropped, by rule.
        self.rule_counts: Counter[str] = Counter()

    @property
    def origin_count(self) -> int:
        """The number of merged releases, plus one if there are other pairs."""
        return len(self._origins)

    def select_rows(self, pairs: pa.Table) -> pa.Table:
        if not self._save_rejected:
            is_needed = _find_passed_rows(pairs)
            is_needed[self._curation.find_reviewed_indices(pairs)] = True
            pairs = pairs.filter(is_needed)
        if self._curation.exclusion_set.names:
            is_excluded = self._curation.find_excluded(list_text_pairs(pairs))
            self.excluded_count += int((is_excluded & _find_passed_rows(pairs)).sum())
            pairs = pairs.filter(~is_excluded)
        self.rule_counts.update(pairs["rule"].filter(~_find_passed_rows(pairs)).to_pylist())
        self._origins.update(pc.if_else(pairs["is_merged"], pairs["origin"], None).unique().to_pylist())
        return pairs


def _find_passed_rows(pairs: pa.Table) -> RowMask:
    """Return the rows that no rule of this run has dropped."""
    return np.array(pc.or_(pairs["rule"].is_null(), pairs["is_merged"]), bool)


def _assign_splits(
    store: CandidateStore,
    is_kept: RowMask,
    corrected_indices: NDArray[np.int64],
    previous: PreviousSplits,
    workers: WorkerPool,
) -> SplitArray:
    """Return each row's split, or UNASSIGNED if it is not kept or copies a held-out sentence."""

    def read_texts(kept_mask: RowMask) -> Iterator[pa.Table]:
        mask = is_kept.copy()
        mask[is_kept] = kept_mask
        return store.read_rows(mask, TEXT_COLUMNS)

    splits = np.full(store.row_count, UNASSIGNED, np.int8)
    if is_kept.any():
        inputs = collect_split_inputs(store, is_kept, previous)
        # A corrected pair keeps its id and its split, but no release has checked its new text.
        inputs.origins[np.isin(np.flatnonzero(is_kept), corrected_indices)] = NO_ORIGIN
        splits[is_kept] = assign_document_splits(inputs, read_texts, previous.size, workers)
    return splits


def _iter_final_rows(store: CandidateStore, is_duplicate: RowMask, splits: SplitArray) -> Iterator[pa.Table]:
    for rows, table in store.read_batches(PAIR_TABLE_SCHEMA.names):
        split_names = pa.array([*SPLITS, None]).take(splits[rows])
        new_rules = pc.if_else(is_duplicate[rows], "duplicate", HELD_OUT_COPY_RULE)
        rules = pc.coalesce(table["rule"], pc.if_else(split_names.is_null(), new_rules, None))
        yield replace_columns(table, split=split_names, rule=rules)


class _FinalFiles:
    """Writes the kept pairs, and the dropped ones that the release stores, and counts both."""

    def __init__(self, directory: Path, tables: Iterable[pa.Table], save_rejected: bool) -> None:
        self.kept_path = directory / "kept.parquet"
        self.rejected_path = directory / "rejected.parquet"
        self.rejected_count = 0
        # Kept pairs by source name, and dropped pairs by rule.
        self.source_counts: Counter[str] = Counter()
        self.rule_counts: Counter[str] = Counter()
        with (
            pq.ParquetWriter(self.kept_path, PAIR_TABLE_SCHEMA) as kept_writer,
            pq.ParquetWriter(self.rejected_path, PAIR_TABLE_SCHEMA) as rejected_writer,
        ):
            for table in tables:
                kept = table.filter(table["rule"].is_null())
                kept_writer.write_table(kept)
                self.source_counts.update(kept["source"].to_pylist())
                rejected = table.filter(table["rule"].is_valid())
                self.rule_counts.update(rejected["rule"].to_pylist())
                if not save_rejected:
                    # A merge needs these, to keep their copies out and to audit each source.
                    rejected = rejected.filter(pc.field("rule") == REVIEW_RULE)
                rejected_writer.write_table(rejected)
                self.rejected_count += len(rejected)


def _add_kept_stage(sources: Sequence[SourceRecord], kept_counts: Counter[str]) -> list[SourceRecord]:
    if all(source.row_count == kept_counts[source.name] for source in sources):
        return list(sources)
    return [
        msgspec.structs.replace(source, counts=source.counts | {_KEPT_STAGE: kept_counts[source.name]})
        for source in sources
    ]


def _shift_threshold_yields(corpus: BitextCorpus, kept_count: int) -> BitextCorpus:
    """The yields count only classified pairs. Add the difference that is known at the thresholds in force."""
    shifted = {}
    for score, yields in corpus.threshold_yields.items():
        offset = kept_count - next(row.pairs for row in yields if row.threshold == corpus.thresholds[score])
        shifted[score] = [msgspec.structs.replace(row, pairs=max(row.pairs + offset, 0)) for row in yields]
    return replace(corpus, threshold_yields=shifted)
