"""The licence and credit of each source: those that a recipe or the user states, and those of a rebuild."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from builder.filtering.recipe import FilterRecipe
from builder.readers.source_record import SourceRecord
from builder.readers.sources import Source
from builder.release.directory import OutputDirectory
from builder.release.manifest import BitextManifest, Manifest
from builder.release.pair_index import PairIndex
from builder.release.reader import read_release_pairs
from builder.support.errors import BuilderError
from builder.support.progress import log_message

# The key of a licence or credit that covers every plain file.
ALL_FILES = ""
_SOURCE_SCHEMA = pa.schema({"source": pa.string()})

# A source's name, and "licence" or "credit".
SourceTerm = tuple[str, str]


def check_term_names(names: Sequence[str], recipe: FilterRecipe) -> None:
    """Refuse a licence or credit for a source that is not among `names`."""
    known_names = {ALL_FILES, *names, *recipe.skipped_corpora}
    unknown_names = (recipe.licences.keys() | recipe.credits.keys()) - known_names
    if unknown_names:
        raise BuilderError(
            f"A licence or credit is given for {min(unknown_names)!r}, but the sources are "
            f"{', '.join(dict.fromkeys(names))}. Use one of those names."
        )


def apply_stated_terms(source: Source, recipe: FilterRecipe) -> SourceRecord:
    record = source.record
    is_plain_file = not (record.version or record.notice or source.release_source_name)

    def choose_term(stated: Mapping[str, str], known: str | None) -> str | None:
        default = stated.get(ALL_FILES) if is_plain_file else None
        return stated.get(record.name) or known or default

    return replace(
        record,
        licence=choose_term(recipe.licences, record.licence),
        credit=choose_term(recipe.credits, record.credit),
    )


def find_explicit_terms(sources: Sequence[Source], recipe: FilterRecipe) -> set[SourceTerm]:
    """Return the terms that a source brings along or that are stated by its name, and not for ALL_FILES."""
    return {
        (source.name, field)
        for source in sources
        for field, stated in (("licence", recipe.licences), ("credit", recipe.credits))
        if stated.get(source.name) or getattr(source.record, field)
    }


def find_renamed_sources(
    records: Sequence[SourceRecord], output: OutputDirectory, pairs: Iterable[pa.Table]
) -> dict[str, SourceRecord]:
    """Return the stored source that each new source continues. `pairs` has `id`, `source` and `rule`.

    Over half of a new source's kept pairs must come from stored sources that are gone and have equal terms.
    """
    stored_by_name = _index_stored_sources(output.stored)
    names = {record.name for record in records}
    new_names = pa.array(names - stored_by_name.keys(), pa.string())
    removed_names = pa.array(stored_by_name.keys() - names, pa.string())
    if not len(new_names) or not len(removed_names):
        return {}
    stored_pairs = _read_stored_pairs(output.path)
    index = PairIndex(
        (table.filter(pc.field("source").isin(removed_names)) for table in stored_pairs), _SOURCE_SCHEMA
    )
    # By new name, the pair counts by stored name, or under None for new pairs.
    counts_by_name: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for table in pairs:
        kept = table.filter(pc.field("source").isin(new_names) & pc.field("rule").is_null())
        stored_names = index.find_rows(kept["id"])["source"]
        for name, stored_name in zip(kept["source"].to_pylist(), stored_names.to_pylist(), strict=True):
            counts_by_name[name][stored_name] += 1
    renamed = {}
    for name, counts in counts_by_name.items():
        predecessors = [stored_by_name[stored_name] for stored_name in counts if stored_name is not None]
        terms = {(record.licence, record.credit) for record in predecessors}
        if len(terms) == 1 and 2 * counts[None] < counts.total():
            renamed[name] = predecessors[0]
    return renamed


def inherit_terms(
    records: Sequence[SourceRecord],
    stored: Manifest | None,
    renamed: Mapping[str, SourceRecord] | None = None,
    explicit_terms: Container[SourceTerm] = (),
) -> list[SourceRecord]:
    """Fill in each licence and credit from the same source of the release that is rebuilt.

    `renamed` comes from `find_renamed_sources`. A term of `records` that is not among `explicit_terms` was
    stated for all files.
    """
    stored_by_name = _index_stored_sources(stored)
    if len(records) == len(stored_by_name) == 1:
        # The overwrite check ensures that these are the same pairs, even under another name.
        renamed = dict(zip([records[0].name], stored_by_name.values(), strict=True))
    candidates = {**stored_by_name, **(renamed or {})}
    predecessors = {record.name: candidates[record.name] for record in records if record.name in candidates}
    removed_names = stored_by_name.keys() - {record.name for record in predecessors.values()}
    if removed_names:
        log_message(
            f"The stored release has sources that this one lacks: {', '.join(sorted(removed_names))}."
        )
    licences = _choose_terms("licence", records, predecessors, explicit_terms)
    credits = _choose_terms("credit", records, predecessors, explicit_terms)
    return [replace(record, licence=licences[record.name], credit=credits[record.name]) for record in records]


def _choose_terms(
    field: str,
    records: Sequence[SourceRecord],
    predecessors: Mapping[str, SourceRecord],
    explicit_terms: Container[SourceTerm],
) -> dict[str, str | None]:
    """Return each source's value of `field`, by name.

    A value for ALL_FILES replaces a stored one only if all the sources that it covers have that same one.
    Otherwise it is meant for those that have none.
    """
    given = {record.name: getattr(record, field) for record in records}
    stored = {name: getattr(predecessors[name], field) if name in predecessors else None for name in given}
    covered_names = [name for name, term in given.items() if term and (name, field) not in explicit_terms]
    terms = {name: term or stored[name] for name, term in given.items()}
    if len({stored[name] for name in covered_names}) > 1:
        terms |= {name: stored[name] or given[name] for name in covered_names}
    if kept_names := [name for name in covered_names if terms[name] != given[name]]:
        log_message(
            f"--{field} without a source's name covers only the sources that have no {field}. "
            f"These keep their stored one: {', '.join(kept_names)}."
        )
    for name, term in terms.items():
        if stored[name] not in (None, term):
            log_message(f"The {field} of {name} changes from {stored[name]} to {term}.")
    return terms


def _index_stored_sources(stored: Manifest | None) -> dict[str, SourceRecord]:
    if not isinstance(stored, BitextManifest) or stored.is_only_sample:
        return {}
    return {record.name: record for record in stored.sources}


def _read_stored_pairs(directory: Path) -> Iterator[pa.Table]:
    # A rebuild is the remedy for a release whose files were deleted. PreviousSplits reports the error.
    with suppress(BuilderError):
        yield from read_release_pairs(directory, with_splits=False)
