"""Verification of a stored release: file digests, schemas, row counts and the nesting of its configs."""

import json
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from builder.release.directory import open_release
from builder.release.manifest import Manifest
from builder.release.parquet import count_rows, read_parquet
from builder.release.schema import (
    ALIGNMENT_MODEL_FILE,
    CARD_FILE,
    CHECKS_FILE,
    DATASET_INFOS_FILE,
    GITATTRIBUTES_FILE,
    MARKS_FILE,
    METADATA_FILE,
    MINED_FILES,
    PROVENANCE_FILE,
    REJECTED_FILE,
    TRAINING_CONFIG,
)
from builder.support.errors import BuilderError
from builder.support.filesystem import compute_file_hash


def check_release(directory: Path) -> Manifest:
    """Return the release's manifest. Raise BuilderError if the release is incomplete or inconsistent."""
    manifest = open_release(directory)
    _check_required_files(directory, manifest)
    # git and the Hub both rewrite .gitattributes, and the curator may edit the card.
    immutable_names = [name for name in manifest.files if name not in (GITATTRIBUTES_FILE, CARD_FILE)]
    check_digests(directory, manifest, immutable_names)
    _check_schemas_and_counts(directory, manifest)
    if manifest.kind == "mined":
        _check_stage_counts(directory, manifest)
        _check_configs_are_subsequences(directory)
    if manifest.format_version > 2:
        _check_training_counts(directory, manifest)
    return manifest


def check_digests(directory: Path, manifest: Manifest, names: Iterable[str]) -> None:
    """Raise BuilderError if a file in `names` is missing or its SHA-256 differs from the manifest's."""
    for name in names:
        path = directory / name
        if not path.is_file():
            raise _create_corruption_error(directory, f"{name} is missing")
        if name not in manifest.files or compute_file_hash(path) != manifest.files[name].sha256:
            raise _create_corruption_error(directory, f"{name} does not match its digest in {METADATA_FILE}")


def _create_corruption_error(directory: Path, reason: str) -> BuilderError:
    return BuilderError(f"The release in {directory} is corrupt: {reason}. Restore it, or build it again.")


def _check_required_files(directory: Path, manifest: Manifest) -> None:
    required_names = [CARD_FILE, DATASET_INFOS_FILE]
    if manifest.kind == "mined":
        required_names += [*MINED_FILES.values(), PROVENANCE_FILE, REJECTED_FILE]
        if manifest.format_version > 1:
            required_names += [CHECKS_FILE, ALIGNMENT_MODEL_FILE, MARKS_FILE]
    elif manifest.format_version > 2:
        required_names.append(CHECKS_FILE)
    for name in required_names:
        if name not in manifest.files:
            raise _create_corruption_error(directory, f"{METADATA_FILE} does not list {name}")
    if not (directory / CARD_FILE).is_file():
        raise _create_corruption_error(directory, f"{CARD_FILE} is missing")


def _check_schemas_and_counts(directory: Path, manifest: Manifest) -> None:
    infos = json.loads((directory / DATASET_INFOS_FILE).read_bytes())
    if list(infos) != list(manifest.configs):
        raise _create_corruption_error(
            directory, f"{METADATA_FILE} and {DATASET_INFOS_FILE} list different configs"
        )
    for name, config in manifest.configs.items():
        features = infos[name]["features"]
        schema = pa.schema((column, pa.type_for_alias(features[column]["dtype"])) for column in features)
        paths = [directory / file_name for file_name in config.files]
        if config.columns != schema.names or any(pq.read_schema(path) != schema for path in paths):
            reason = f"the columns of {name} differ from those in {METADATA_FILE} or {DATASET_INFOS_FILE}"
            raise _create_corruption_error(directory, reason)
        if list(infos[name]["splits"]) != list(config.split_records):
            reason = f"{METADATA_FILE} and {DATASET_INFOS_FILE} list different splits of {name}"
            raise _create_corruption_error(directory, reason)
        _check_row_count(directory, name, config.files, config.rows)
        for split, record in config.split_records.items():
            for stated_count in (record.rows, infos[name]["splits"][split]["num_examples"]):
                _check_row_count(directory, name, record.files, stated_count)


def _check_row_count(directory: Path, label: str, file_names: list[str], stated_count: int) -> None:
    row_count = count_rows(directory / name for name in file_names)
    if row_count != stated_count:
        reason = f"{label} has {row_count:,} rows, not the stated {stated_count:,}"
        raise _create_corruption_error(directory, reason)


def _check_training_counts(directory: Path, manifest: Manifest) -> None:
    if TRAINING_CONFIG not in manifest.configs:
        raise _create_corruption_error(directory, f"{METADATA_FILE} does not list {TRAINING_CONFIG}")
    row_count = manifest.configs[manifest.last_stage].rows
    _check_row_count(directory, TRAINING_CONFIG, manifest.configs[TRAINING_CONFIG].files, row_count)
    if manifest.kind == "bitext":
        _check_row_count(directory, CHECKS_FILE, [CHECKS_FILE], row_count)


def _check_stage_counts(directory: Path, manifest: Manifest) -> None:
    row_counts = {name: count_rows([directory / file_name]) for name, file_name in MINED_FILES.items()}
    if row_counts["scored"] != row_counts["cleaned"]:
        raise _create_corruption_error(directory, "scored and cleaned differ in their number of rows")
    if row_counts["filtered"] + count_rows([directory / REJECTED_FILE]) != row_counts["precleaned"]:
        raise _create_corruption_error(directory, f"filtered and {REJECTED_FILE} do not add up to precleaned")
    if CHECKS_FILE in manifest.files and count_rows([directory / CHECKS_FILE]) != row_counts["precleaned"]:
        raise _create_corruption_error(
            directory, f"{CHECKS_FILE} and precleaned differ in their number of rows"
        )


def _check_configs_are_subsequences(directory: Path) -> None:
    """Check that the rows of each config are a subsequence of the rows of the config before it."""
    paths = {name: directory / file_name for name, file_name in MINED_FILES.items()}
    for parent, child in pairwise(paths):
        columns = pq.read_schema(paths[parent]).names
        parent_rows = _read_serialized_rows(paths[parent], columns)
        # Each `in` consumes the iterator up to its match, so this checks the order too.
        if not all(row in parent_rows for row in _read_serialized_rows(paths[child], columns)):
            reason = f"{child} holds a row that {parent} lacks, or has them in another order"
            raise _create_corruption_error(directory, reason)


def _read_serialized_rows(path: Path, columns: list[str]) -> Iterator[bytes]:
    """Yield each row as the text of its `columns`, joined by NUL."""
    for table in read_parquet([path], columns):
        string_columns = [column.cast(pa.string()) for column in table.columns]
        rows = pc.binary_join_element_wise(*string_columns, "\0")
        yield from rows.cast(pa.binary()).to_pylist()
