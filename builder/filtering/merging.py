"""The releases among the inputs of `filter`, whose pairs pass without being classified again."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from builder.readers.sources import Source
from builder.release.manifest import AnyManifest, NotARelease, read_manifest
from builder.release.pair_index import PairIndex
from builder.release.pair_table import (
    CANDIDATE_SCHEMA,
    TEXT_COLUMNS,
    rename_columns,
    replace_columns,
    to_candidate_table,
    to_pair_table,
)
from builder.release.parquet import write_parquet
from builder.release.previous_splits import read_inheritable_pairs
from builder.release.schema import FILTER_RULE
from builder.reviews.applying import REVIEW_RULE
from builder.support.workers import WorkerPool

_IDENTITY_SCHEMA = pa.schema(map(CANDIDATE_SCHEMA.field, ("id", "document", "split", "origin")))


@dataclass(frozen=True)
class InputRelease:
    directory: Path
    manifest: AnyManifest
    # The sources that are this release's files.
    sources: list[Source]
    # The config that passes as it is. None if the files are classified again, like any others.
    merged_config: str | None


def find_input_releases(
    sources: Sequence[Source], codes: tuple[str, str], reclean: bool
) -> list[InputRelease]:
    """Return the releases of the languages `codes`, in either order, that `sources` come from."""
    sources_by_directory: dict[Path, list[Source]] = {}
    for source in sources:
        sources_by_directory.setdefault(source.files[0].path.resolve().parent.parent, []).append(source)
    releases = []
    for directory, directory_sources in sources_by_directory.items():
        try:
            manifest = read_manifest(directory)
        except (NotARelease, PermissionError):
            continue
        own_sources = [source for source in directory_sources if _get_file_name(source) in manifest.files]
        if own_sources and set(manifest.codes) == set(codes):
            config = None if reclean else _find_finished_config(manifest, own_sources)
            releases.append(InputRelease(directory, manifest, own_sources, config))
    return releases


def _get_file_name(source: Source) -> str:
    path = source.files[0].path.resolve()
    return f"{path.parent.name}/{path.name}"


def _find_finished_config(manifest: AnyManifest, sources: Sequence[Source]) -> str | None:
    """Return the first config whose files are all among `sources`, unless it precedes the cleaning."""
    file_names = set(map(_get_file_name, sources))
    config = next(
        (name for name, record in manifest.configs.items() if set(record.files) <= file_names), None
    )
    return None if config == "precleaned" else config


class MergedPairs:
    """The pairs of input releases, in CANDIDATE_SCHEMA. A release's origin is its index in `releases`."""

    def __init__(
        self, releases: Sequence[InputRelease], codes: tuple[str, str], directory: Path, workers: WorkerPool
    ) -> None:
        self._codes = codes
        self._workers = workers
        self._document_names: set[str] = set()
        # The number of pairs in `path`, by source name.
        self.source_counts: Counter[str] = Counter()
        # A parquet file of the pairs that pass as they are.
        self.path = directory / "merged.parquet"
        write_parquet(self.path, CANDIDATE_SCHEMA, self._read_merged_pairs(releases))
        recleaned = (
            # The pool knows a pair only by its stored text, which may have been trimmed or corrected.
            table.append_column("text_id", to_pair_table(table.select(TEXT_COLUMNS))["id"])
            for origin, release in enumerate(releases)
            if not release.merged_config
            for table in self._read_pairs(release, origin)
        )
        self._recleaned = PairIndex(recleaned, _IDENTITY_SCHEMA, key="text_id")
        self._recleaned_names = [
            source.name for release in releases if not release.merged_config for source in release.sources
        ]

    def restore_identities(self, pairs: pa.Table) -> pa.Table:
        """Give the pairs of releases that were classified again their ids, documents and splits."""
        if not self._recleaned_names:
            return pairs
        stored = self._recleaned.find_rows(pairs["id"])
        is_restored = pc.and_(
            stored["id"].is_valid(), pc.is_in(pairs["source"], pa.array(self._recleaned_names))
        )
        columns = {name: pc.if_else(is_restored, stored[name], pairs[name]) for name in stored.column_names}
        return replace_columns(pairs, **columns)

    def _read_merged_pairs(self, releases: Sequence[InputRelease]) -> Iterator[pa.Table]:
        for origin, release in enumerate(releases):
            if not release.merged_config:
                continue
            for table in self._read_pairs(release, origin):
                pairs = _select_merged_pairs(table, release)
                self.source_counts.update(pairs["source"].to_pylist())
                yield pairs

    def _read_pairs(self, release: InputRelease, origin: int) -> Iterator[pa.Table]:
        """Yield all stored pairs. A document is renamed if an earlier release has one of its name."""
        new_names: dict[str, str] = {}
        for table in read_inheritable_pairs(release.directory, release.manifest, True, self._workers):
            if release.manifest.codes != self._codes:
                table = rename_columns(table, dict(zip(TEXT_COLUMNS, reversed(TEXT_COLUMNS), strict=True)))
            names = table["document"].unique().drop_null()
            for name in names.to_pylist():
                if name not in new_names:
                    new_names[name] = self._reserve_document_name(name)
            renamed = pa.array([new_names[name] for name in names.to_pylist()], pa.string())
            table = replace_columns(table, document=renamed.take(pc.index_in(table["document"], names)))
            yield to_candidate_table(table, origin=origin, is_merged=True)

    def _reserve_document_name(self, name: str) -> str:
        unique_name = name
        number = 1
        while unique_name in self._document_names:
            number += 1
            unique_name = f"{name} ({number})"
        self._document_names.add(unique_name)
        return unique_name


def _select_merged_pairs(pairs: pa.Table, release: InputRelease) -> pa.Table:
    """Return the pairs of the merged config, and those that a review removed, under their sources' new names.

    The removed pairs keep their copies out of the merge, and their verdicts in the audit by source.
    """
    if release.merged_config in ("cleaned", "scored"):
        is_filtered_out = pc.equal(pairs["rule"], FILTER_RULE).fill_null(False)
        cleared = {name: pc.if_else(is_filtered_out, None, pairs[name]) for name in ("rule", "cause")}
        pairs = replace_columns(pairs, **cleared)
    names = {source.release_source_name or release.manifest.name: source.name for source in release.sources}
    indices = pc.index_in(pairs["source"], pa.array(names.keys()))
    pairs = replace_columns(pairs, source=pa.array(names.values()).take(indices))
    rule = pc.field("rule")
    return pairs.filter(pc.field("source").is_valid() & (rule.is_null() | (rule == REVIEW_RULE)))
