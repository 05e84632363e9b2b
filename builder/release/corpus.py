"""The input from which `build` writes a release."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from builder.languages import Profile
from builder.models.encoder import Signature
from builder.release.grouping.held_out import DEFAULT_SIZE, HeldOutSize
from builder.reviews.applying import ReviewSummary
from builder.support.settings import Settings

FirstScorerName = Literal["laser", "lexical", "encoder"]
# Codes become parts of file names and URLs.
LanguageCode = Annotated[str, msgspec.Meta(pattern=r"^[\w-]+$")]

_SPANS_TYPE = pa.list_(pa.list_(pa.int32()))
PAIR_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "source_title": pa.string(),
        "target_title": pa.string(),
        "section": pa.string(),
        "source": pa.string(),
        "target": pa.string(),
        "source_sentence_index": pa.int32(),
        "target_sentence_index": pa.int32(),
        "faithfulness": pa.float32(),
        "trimmed": pa.bool_(),
        "review": pa.string(),
        # Null if the pair passed cleaning.
        "rule": pa.string(),
        "cause": pa.string(),
        # The [start, end) character offsets of each suspect word or number.
        "source_marks": _SPANS_TYPE,
        "target_marks": _SPANS_TYPE,
    }
)


@dataclass(frozen=True, kw_only=True)
class UpdateSummary:
    """The pair counts of `cleaned`, compared with the previous release."""

    # The previous release's dump date.
    since: str
    added: int
    removed: int
    kept: int


@dataclass(frozen=True, kw_only=True)
class ExclusionSummary:
    """The test sets that were excluded, and the number of pairs that overlapped them."""

    # The test sets' file names.
    files: list[str]
    pairs: int


class CardSettings(Settings, frozen=True):
    """A recipe's [card] table: the curator's part of the dataset card."""

    authors: tuple[str, ...] = ()
    # A URL or an e-mail address.
    address: str = ""
    # Markdown.
    notes: str = ""


class Language(msgspec.Struct, frozen=True):
    code: LanguageCode
    name: str


@dataclass(frozen=True, kw_only=True)
class MinedCorpusSpec:
    """The properties of a mined corpus that are known before mining."""

    name: str
    source: Profile
    target: Profile
    # In ISO format, such as 2026-08-01.
    dump_date: str
    first_scorer: FirstScorerName
    # By role: "source" and "target" for the first scorer, and "labse" for the second.
    encoders: dict[str, Signature]
    # None for a first scorer that has no fixed-size embeddings.
    embedding_dim: int | None
    knn_k: int
    # 5 for the 5th percentile; None if the recipe fixed the thresholds.
    percentile: float | None
    card: CardSettings = field(default_factory=CardSettings)

    @property
    def title(self) -> str:
        return f"{self.source.name}–{self.target.name} Wikipedia parallel corpus"

    @property
    def languages(self) -> tuple[Language, Language]:
        return Language(self.source.code, self.source.name), Language(self.target.code, self.target.name)

    @property
    def margin_columns(self) -> tuple[str, str]:
        """The columns that the filter reads."""
        return f"{self.first_scorer}_margin_xling", "labse_margin_xling"


@dataclass(frozen=True, kw_only=True)
class MinedCorpus(MinedCorpusSpec):
    """Pairs mined from two wikis. All of it is published, so it holds no times and no local paths."""

    # These fields are copied to the manifest. MinedManifest documents them.
    sample: bool
    command: str
    update: UpdateSummary | None = None
    excluded: ExclusionSummary | None = None
    reviews: ReviewSummary | None = None
    articles: dict[str, int]
    folding: dict[str, str]
    respelling: dict[str, dict[str, str]]
    dump_checksums: dict[str, str]
    settings: dict[str, object]

    # Every precleaned pair, in order, with the columns of PAIR_SCHEMA.
    pairs: pa.Table
    # One value for each cleaned row: the first scorer's _cos, _margin and _margin_xling,
    # then labse_cos and labse_margin_xling.
    scores: Mapping[str, NDArray[np.float32]]
    # Whether each cleaned row passed the filter.
    kept: NDArray[np.bool_]
    # By column: the two scorers' _margin_xling.
    thresholds: dict[str, float]
    # One row for each pair of articles: source_title, target_title, source_page_id,
    # source_revision_id, target_page_id, target_revision_id.
    provenance: pa.Table
    # The serialized alignment model, for `build --update`.
    serialized_model: bytes
    # Each pair's split in the previous release; None for a new pair.
    previous_splits: Sequence[str | None] = ()
    held_out_size: HeldOutSize = DEFAULT_SIZE
    # Each cleaning rule's name and one-line description, in the order applied.
    rules: Mapping[str, str]
    # By language code, then template: the number of sentences dropped because it could not be rendered.
    lost_to_templates: Mapping[str, Mapping[str, int]]
    # Every review, with the columns of a reviews file.
    reviews_table: pa.Table | None = None
    # The digests of the excluded test sets.
    exclusion_table: pa.Table | None = None
    # The text of a custom recipe and its profiles, by their names in the release.
    recipe_files: Mapping[str, str] = field(default_factory=dict)
