"""The steps of `export`: one config of a release as files for other tools."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from builder.exporting.directory import ExportDirectory
from builder.exporting.formats import FileFormat, create_file_formats, write_pairs
from builder.exporting.glossary import GLOSSARY_FILE, write_glossary
from builder.exporting.selection import SelectedPairs
from builder.pipelines.steps.arguments import (
    Paths,
    Thresholds,
    parse_thresholds,
    to_paths,
    validate_arguments,
)
from builder.pipelines.steps.command_context import run_command
from builder.release.grouping.held_out import SPLITS
from builder.release.schema import TRAINING_CONFIG
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath
from builder.support.progress import log_message
from builder.support.workers import WorkerPool


@dataclass(frozen=True)
class ExportResult:
    # The number of pairs in each data file, or of entries in the glossary.
    files: dict[Path, int]
    # The number of pairs that each option removed, as {"--min": 12}.
    removed: dict[str, int]


@validate_arguments
def export(
    release: StrPath,
    *,
    format: str,
    out: StrPath,
    config: str | None = None,
    split: bool = False,
    min: Thresholds = (),
    exclude: Paths = (),
    max_per_template: int | None = None,
    direction: str | None = None,
    prompt: str | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> ExportResult:
    """Write a release's pairs to `out`. `min` is as {"faithfulness": 0.9} or ["faithfulness=0.9"]."""
    thresholds = parse_thresholds(min)
    _check_options(format, split, max_per_template, has_chat_options=(direction, prompt) != (None, None))
    with run_command(quiet), WorkerPool(workers) as pool:
        pairs = SelectedPairs(Path(release), config, pool)
        formats = (
            [] if format == "glossary" else create_file_formats(format, pairs.manifest, direction, prompt)
        )
        stems = SPLITS if split else ("corpus",)
        file_names = [f"{stem}.{file_format.suffix}" for stem in stems for file_format in formats]
        directory = ExportDirectory(Path(out), file_names or [GLOSSARY_FILE])
        if thresholds:
            pairs.apply_thresholds(thresholds)
        if exclude:
            pairs.exclude_test_sets(to_paths(exclude))
        if max_per_template:
            pairs.limit_template_clusters(max_per_template)

        arguments = _format_arguments(format, direction, prompt, split)
        if formats:
            is_training = pairs.config == TRAINING_CONFIG
            if is_training and not split:
                log_message("Without --split, the held-out pairs are exported together with train.")
            # Only jsonl writes every column.
            batches = (
                pairs.read_training_batches()
                if is_training and format == "jsonl"
                else pairs.read_batches("Writing")
            )
            row_counts = _export_pairs(pairs, batches, formats, split, directory, arguments)
        else:
            row_counts = {}
            with directory.stage_files(pairs, arguments, row_counts) as create_path:
                row_counts[GLOSSARY_FILE] = write_glossary(pairs, create_path(GLOSSARY_FILE))
        files = {Path(out, name): count for name, count in row_counts.items()}
        for path, count in files.items():
            log_message(f"{'Pairs' if formats else 'Entries'} from {pairs.config} in {path}: {count:,}.")
        return ExportResult(files, pairs.removed_counts)


def _export_pairs(
    pairs: SelectedPairs,
    batches: Iterable[pa.Table],
    formats: list[FileFormat],
    split: bool,
    directory: ExportDirectory,
    arguments: list[str],
) -> dict[str, int]:
    """Write each format's file for each non-empty split. Return the row counts by file name."""
    stems = SPLITS if split else ("corpus",)
    stem_indices = pairs.get_split_indices() if split else np.zeros(pairs.row_count, np.int8)
    row_counts: dict[str, int] = {}
    with directory.stage_files(pairs, arguments, row_counts) as create_path:
        files = []
        for stem_index, stem in enumerate(stems):
            row_mask = pairs.selection_mask & (stem_indices == stem_index)
            if not row_mask.any():
                log_message(f"The {stem} split is empty and has no file: too few independent article groups.")
                continue
            for file_format in formats:
                name = f"{stem}.{file_format.suffix}"
                row_counts[name] = int(row_mask.sum())
                files.append((create_path(name), file_format, row_mask))
        write_pairs(batches, files)
    return row_counts


def _check_options(format: str, split: bool, max_per_template: int | None, has_chat_options: bool) -> None:
    if max_per_template is not None and max_per_template < 1:
        raise BuilderError(f"--max-per-template must be at least 1, got {max_per_template}.")
    if has_chat_options and format != "chat":
        raise BuilderError("--direction and --prompt are for --format chat. Leave them out.")
    if split and format == "glossary":
        raise BuilderError("A glossary is not split. Leave out --split.")


def _format_arguments(format: str, direction: str | None, prompt: str | None, split: bool) -> list[str]:
    arguments = ["--format", format]
    if direction is not None:
        arguments += ["--direction", direction]
    if prompt is not None:
        arguments += ["--prompt", prompt]
    if split:
        arguments.append("--split")
    return arguments
