"""The input from which `filter` and `align` write a release."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from builder.models.encoder import Signature
from builder.readers.source_record import SourceRecord
from builder.release.corpus import ExclusionSummary, Language
from builder.release.manifest import DocumentPairRecord, SentenceCounts, ThresholdYield
from builder.reviews.applying import ReviewSummary
from builder.reviews.audit import Audit


@dataclass(frozen=True, kw_only=True)
class BitextCorpus:
    name: str
    source: Language
    target: Language
    command: str
    # The kept pairs, as tables or parquet files that `to_pair_table` converts. Each pair has a split.
    # They are streamed into files of equal size, and are not removed. Empty ones are allowed.
    shards: Sequence[Path | pa.Table] = ()
    sources: Sequence[SourceRecord]
    # The minimum kept in each score column (labse, cometkiwi, faithfulness), or None for no threshold.
    thresholds: Mapping[str, float | None]
    # By the column that each model scored.
    encoders: Mapping[str, Signature]
    settings: Mapping[str, object]
    # Pair counts by rule.
    dropped: Mapping[str, int] = field(default_factory=dict)
    # A one-line description of each rule.
    rules: Mapping[str, str] = field(default_factory=dict)
    # The dropped pairs to store, in the same form.
    rejected_shards: Sequence[Path | pa.Table] = ()
    # By score column.
    threshold_yields: Mapping[str, list[ThresholdYield]] = field(default_factory=dict)
    # By language code, if the sources are documents whose sentences the builder aligned.
    sentences: Mapping[str, SentenceCounts] = field(default_factory=dict)

    # These fields are copied to the manifest. BitextManifest documents them.
    excluded: ExclusionSummary | None = None
    reviews: ReviewSummary | None = None
    source_audits: Mapping[str, Audit] = field(default_factory=dict)
    document_pairs: Sequence[DocumentPairRecord] = ()
    merged_sources: Sequence[str] = ()
    test_size: int | None = None
    # The content of reviews.parquet and of excluded.parquet.
    reviews_table: pa.Table | None = None
    exclusion_table: pa.Table | None = None

    @property
    def codes(self) -> tuple[str, str]:
        return self.source.code, self.target.code

    @property
    def aligned(self) -> bool:
        return bool(self.sentences)
