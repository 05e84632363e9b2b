"""The result that `build` returns and prints."""

import json
from dataclasses import dataclass
from pathlib import Path

from builder.release.corpus import MinedCorpus
from builder.release.manifest import Manifest
from builder.release.render import render_template
from builder.release.schema import REPORT_FILE, TRAINING_CONFIG
from builder.release.stages import StageTables

_MAX_EXAMPLES = 3


@dataclass(frozen=True)
class BuildResult:
    folder: Path
    # Row counts by config.
    rows: dict[str, int]
    # A few pairs of `filtered`, each by language code.
    examples: list[dict[str, str]]
    # Sentences that describe the effects of an update, reviews or excluded test sets.
    notes: list[str]
    # Row counts of `training`, by split.
    splits: dict[str, int]

    def __str__(self) -> str:
        lines = []
        for config, row_count in self.rows.items():
            unit = "pair" if row_count == 1 else "pairs"
            lines.append(f"{config:<12}{row_count:>9,} {unit}")
        lines.append(format_split_sizes(self.splits))
        lines += self.notes
        for example in self.examples:
            lines.append("")
            lines += [f"  {code}  {text}" for code, text in example.items()]
        location = json.dumps(self.folder.as_posix(), ensure_ascii=False)
        lines += [
            "",
            f"Look through {self.folder / REPORT_FILE}, or load the corpus:",
            "  from datasets import load_dataset",
            f'  load_dataset({location}, "training")  # split; the next has the same pairs with every score',
            f'  load_dataset({location}, "filtered")',
        ]
        return "\n".join(lines)


def get_split_sizes(manifest: Manifest) -> dict[str, int]:
    return {name: split.rows for name, split in manifest.configs[TRAINING_CONFIG].splits.items()}


def format_split_sizes(sizes: dict[str, int]) -> str:
    return (
        f"The splits of {TRAINING_CONFIG}: {', '.join(f'{name} {size:,}' for name, size in sizes.items())}."
    )


def create_build_result(
    corpus: MinedCorpus, stages: StageTables, manifest: Manifest, output_directory: Path
) -> BuildResult:
    stride = len(stages.filtered) // _MAX_EXAMPLES + 1
    examples = [
        {corpus.source.code: row["source"], corpus.target.code: row["target"]}
        for row in stages.filtered[::stride].to_pylist()
    ]
    notes = render_template("build-notes.txt", corpus=corpus).splitlines()
    row_counts = {name: len(table) for name, table in stages.by_config.items()}
    return BuildResult(output_directory, row_counts, examples, notes, get_split_sizes(manifest))
