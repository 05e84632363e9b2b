"""The typed content of metadata.json, which describes a release. Field names are the file's keys."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, Literal

import msgspec

from builder.readers.source_record import SourceRecord
from builder.release.corpus import CardSettings, ExclusionSummary, FirstScorerName, Language, UpdateSummary
from builder.release.schema import FILE_PATTERNS, FORMAT_VERSION, METADATA_FILE, UNBUILT_VERSION
from builder.reviews.applying import ReviewSummary
from builder.reviews.audit import Audit
from builder.support.errors import BuilderError
from builder.support.filesystem import compute_file_hash

_NOT_A_RELEASE_REMEDY = "Name a directory that `build`, `filter` or `align` wrote."
# Before sources had a `sample` key, the sample was recognisable only by this credit.
_LEGACY_SAMPLE_CREDIT = "This is the builder's sample"


class NotARelease(BuilderError):
    pass


class FileRecord(msgspec.Struct):
    sha256: str
    size: int


class FilterRecord(msgspec.Struct, kw_only=True):
    """The two-scorer filter that produced the `filtered` config."""

    name: str
    rule: str
    encoders: list[str]
    design: str
    rows_dropped: int = 0
    thresholds: dict[str, float] = {}
    percentile: int | float | None = None


class SplitRecord(msgspec.Struct):
    files: list[str]
    rows: int


class ConfigRecord(msgspec.Struct, kw_only=True, omit_defaults=True):
    # A file name, or a pattern that stands for `shards`.
    file: str
    version: str
    columns: list[str]
    shards: list[str] = []
    rows: int
    # Only in `training`: its non-empty splits, by name.
    splits: dict[str, SplitRecord] = {}
    # Only in `cleaned`.
    linked_article_pairs: int | None = None
    trimmed_pairs: int | None = None
    # Only in `scored`. Two of its keys contain the language codes.
    scores: dict[str, str | int | None] | None = None
    # Only in `filtered`.
    filter: FilterRecord | None = None

    @classmethod
    def create(cls, file: str, columns: list[str]) -> "ConfigRecord":
        return cls(file=file, version=UNBUILT_VERSION, columns=columns, rows=0)

    @property
    def files(self) -> list[str]:
        return self.shards or [self.file]

    @property
    def split_records(self) -> dict[str, SplitRecord]:
        return self.splits or {"train": SplitRecord(self.files, self.rows)}


class TemplateClusterRecord(msgspec.Struct):
    min_large_size: int = msgspec.field(name="large_from")
    large_cluster_count: int = msgspec.field(name="large_families")
    pairs_in_large_clusters: int = msgspec.field(name="cleaned_pairs_in_them")


class SentenceCounts(msgspec.Struct, frozen=True):
    """The sentences on one side of aligned documents."""

    total: int
    # Those that are in no link.
    unaligned: int


class DocumentPairRecord(msgspec.Struct, frozen=True, kw_only=True):
    """Two files that `align` paired."""

    # The name of their entry in `sources`.
    name: str
    # Relative to the two directories.
    source_file: str
    target_file: str
    paired_by: Literal["name", "content"]
    # The similarity of their content, in [0, 1]. None if their names were trusted without it.
    score: float | None = None


class ThresholdYield(msgspec.Struct, frozen=True):
    """The pairs that a release would keep at another threshold for one score."""

    threshold: float
    pairs: int
    # Whether `pairs` includes pairs that a later stage has not scored, and might drop.
    is_upper_bound: bool = False


class Manifest(msgspec.Struct, kw_only=True, tag_field="kind"):
    """The keys that every release has. A key that an older format lacks takes its default."""

    kind: ClassVar[str]

    name: str
    format_version: int = FORMAT_VERSION
    # In ISO format, such as 2026-08-01. None unless the release was mined.
    dump_date: str | None = None
    license: str = ""
    languages: tuple[Language, Language]
    default_config: str
    configs: dict[str, ConfigRecord]
    # Whether the release holds model-written sample text, which the card states and `publish` refuses.
    sample: bool = False
    # The command line that repeats the build.
    command: str = ""
    excluded: ExclusionSummary | None = None
    reviews: ReviewSummary | None = None
    # The value of --test-size, which a rebuild inherits.
    test_size: int | None = None
    settings: dict[str, Any] = {}
    # Each model's name, revision and precision, by its role or by the column that it scored.
    models: dict[str, dict[str, str]] = {}
    # Pair counts by rule.
    dropped: dict[str, int] = {}
    score_percentiles: dict[str, dict[str, float]] = {}
    builder_version: str = ""
    # Every file except metadata.json itself.
    files: dict[str, FileRecord] = {}

    @property
    def codes(self) -> tuple[str, str]:
        source, target = self.languages
        return source.code, target.code

    @property
    def file_names(self) -> list[str]:
        return [*self.files, METADATA_FILE]

    @property
    def default(self) -> ConfigRecord:
        return self.configs[self.default_config]

    @property
    def last_stage(self) -> str:
        """The config whose pairs `training` holds."""
        return "filtered" if self.kind == "mined" else self.default_config

    @property
    def score_columns(self) -> list[str]:
        return list(self.score_percentiles)

    @property
    def text_columns(self) -> list[str]:
        return list(self.codes)

    @property
    def title_columns(self) -> list[str]:
        return []

    @property
    def is_only_sample(self) -> bool:
        return self.sample


class MinedManifest(Manifest, kw_only=True, tag="mined"):
    """The manifest of a release from `build`."""

    kind = "mined"

    license_url: str = ""
    first_scorer: FirstScorerName = msgspec.field(name="first_voice")
    update: UpdateSummary | None = None
    # Counts such as links, pairs, skipped_target_missing, source_sentences and target_sentences.
    articles: dict[str, int] = {}
    # The letters replaced in LaBSE's input. Empty under --no-fold.
    folding: dict[str, str] = {}
    # By language code: `toward`, and the `fingerprint` of the profile's table. Empty under --no-fold.
    respelling: dict[str, dict[str, str]] = {}
    # By file name.
    dump_checksums: dict[str, str] = {}
    card: CardSettings = CardSettings()
    template_clusters: TemplateClusterRecord | None = msgspec.field(name="template_families", default=None)

    @property
    def title_columns(self) -> list[str]:
        return [f"{code}_title" for code in self.codes]


class BitextManifest(Manifest, kw_only=True, tag="bitext"):
    """The manifest of a release from `filter` or `align`."""

    kind = "bitext"

    sources: list[SourceRecord] = []
    # The minimum score kept, by column.
    thresholds: dict[str, float] = {}
    # By score column. Only from `filter`.
    threshold_yields: dict[str, list[ThresholdYield]] = {}
    # By language code. Only from `align`.
    sentences: dict[str, SentenceCounts] = {}
    # Only from `align` of directories.
    document_pairs: list[DocumentPairRecord] = []
    # The names of the sources that came from releases, and passed without being classified again.
    merged_sources: list[str] = []
    # By source name: the result of the source's pairs in a random sample of this release or of a merged one.
    source_audits: dict[str, Audit] = {}

    @property
    def text_columns(self) -> list[str]:
        return [f"{code}_text" for code in self.codes]

    @property
    def is_aligned(self) -> bool:
        """Whether `align` wrote the release, so that each source is one document."""
        return self.command.startswith("python -m builder align ")

    @property
    def is_only_sample(self) -> bool:
        return self.sample and all(source.sample for source in self.sources if source.row_count)


AnyManifest = MinedManifest | BitextManifest


class _FormatVersion(msgspec.Struct):
    format_version: int


def read_manifest(directory: Path) -> AnyManifest:
    if not (directory / METADATA_FILE).is_file():
        raise NotARelease(f"{directory} is not a release: it has no {METADATA_FILE}. {_NOT_A_RELEASE_REMEDY}")
    return parse_manifest((directory / METADATA_FILE).read_bytes(), str(directory))


def parse_manifest(content: bytes, location: str) -> AnyManifest:
    """Parse and validate a manifest of any format. `location` names the release in error messages."""
    try:
        version = msgspec.json.decode(content, type=_FormatVersion).format_version
        if version > FORMAT_VERSION:
            raise BuilderError(
                f"{location} is a release of format {version}, and this builder reads formats up to "
                f"{FORMAT_VERSION}. Upgrade the builder."
            )
        manifest: AnyManifest = msgspec.json.decode(content, type=AnyManifest)
        _validate_references(manifest)
    except (msgspec.DecodeError, ValueError) as error:
        raise NotARelease(
            f"{location} is not a release: its {METADATA_FILE} does not describe one ({error}). "
            f"{_NOT_A_RELEASE_REMEDY}"
        ) from error
    if isinstance(manifest, BitextManifest):
        _upgrade_sample_flags(manifest)
    return manifest


def serialize_manifest(manifest: Manifest) -> dict[str, Any]:
    """Return the content of metadata.json."""
    content: dict[str, Any] = msgspec.to_builtins(manifest)
    for source in content.get("sources", ()):
        del source["notice"]
    return content


def record_files(directory: Path, known: Mapping[str, FileRecord]) -> dict[str, FileRecord]:
    """Return the record of every file under `directory`, by name. Files in `known` are not hashed again."""
    paths = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*") if path.is_file()}
    return {
        name: known.get(name) or FileRecord(compute_file_hash(path), path.stat().st_size)
        for name, path in sorted(paths.items())
    }


def is_release_name(name: str) -> bool:
    if not re.fullmatch(r"(\w+/)?[\w.-]+", name):
        return False
    return any(PurePosixPath("/", name).match(f"/{pattern}") for pattern in FILE_PATTERNS)


def _validate_references(manifest: Manifest) -> None:
    for name in manifest.files:
        if not is_release_name(name):
            raise ValueError(f"{name} is no file of a release")
    if manifest.default_config not in manifest.configs:
        raise ValueError(f"default_config {manifest.default_config!r} is not in configs")
    for config in manifest.configs.values():
        split_files = [name for split in config.splits.values() for name in split.files]
        for name in (*config.files, *split_files):
            if name not in manifest.files:
                raise ValueError(f"{name} has no digest")


def _upgrade_sample_flags(manifest: BitextManifest) -> None:
    for index, source in enumerate(manifest.sources):
        if _LEGACY_SAMPLE_CREDIT in (source.credit or ""):
            manifest.sources[index] = msgspec.structs.replace(source, sample=True)
            manifest.sample = manifest.sample or source.row_count > 0
