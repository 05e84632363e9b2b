"""The steps of `diff`: compare the pairs of two releases."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import get_args

from builder.exporting.changes_file import check_changes_path, replace_control_characters, write_changes
from builder.pipelines.steps.arguments import validate_arguments
from builder.pipelines.steps.command_context import run_command
from builder.release.diff.changes import Change, ChangeKind, list_changes
from builder.release.diff.snapshot import Snapshot
from builder.release.directory import open_release
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath
from builder.support.progress import log_message
from builder.support.workers import WorkerPool

_MAX_PRINTED_PER_KIND = 5


@dataclass(frozen=True)
class DiffResult:
    # The number of changes of each kind, and of unchanged pairs.
    counts: dict[str, int]
    changes: list[Change] = field(repr=False)

    def __str__(self) -> str:
        lines = []
        reason_counts = Counter((change.change, change.reason) for change in self.changes).most_common()
        for kind, count in self.counts.items():
            lines.append(f"{kind:<10}{count:>11,}")
            lines += [f"{total:>21,}  {reason}" for (key, reason), total in reason_counts if key == kind]
        leaked_count = sum(
            change.split == "train" and change.old_split in ("dev", "test") for change in self.changes
        )
        if leaked_count:
            lines.append(f"Held out in OLD, but in train in NEW: {leaked_count:,}.")
        for kind in get_args(ChangeKind):
            changes = (change for change in self.changes if change.change == kind)
            for change in islice(changes, _MAX_PRINTED_PER_KIND):
                lines += _format_change(change)
            if self.counts[kind] > _MAX_PRINTED_PER_KIND:
                omitted_count = self.counts[kind] - _MAX_PRINTED_PER_KIND
                lines += ["", f"… and {omitted_count:,} more {kind}. The file of --out lists all."]
        return "\n".join(map(replace_control_characters, lines))


@validate_arguments
def diff(
    old: StrPath, new: StrPath, *, out: StrPath | None = None, workers: int | None = None, quiet: bool = False
) -> DiffResult:
    """Compare the last stages of two releases. With `out`, write every change to that new file."""
    with run_command(quiet), WorkerPool(workers) as pool:
        if out is not None:
            check_changes_path(Path(out))
        old_codes = open_release(Path(old)).codes
        new_codes = open_release(Path(new)).codes
        if old_codes != new_codes:
            raise BuilderError(
                f"{old} is {'-'.join(old_codes)} and {new} is {'-'.join(new_codes)}. "
                "Name two releases of the same language pair."
            )
        new_snapshot = Snapshot(Path(new), pool)
        changes = list_changes(Snapshot(Path(old), pool), new_snapshot)
        if out is not None:
            write_changes(Path(out), changes, new_codes)
            log_message(f"Wrote {out}. Changes: {len(changes):,}.")
    kind_counts = Counter(change.change for change in changes)
    counts = {kind: kind_counts[kind] for kind in get_args(ChangeKind)}
    counts["unchanged"] = len(new_snapshot.text_hashes) - (len(changes) - counts["removed"])
    return DiffResult(counts, changes)


def _format_change(change: Change) -> list[str]:
    detail = f" ({change.detail})" if change.detail else ""
    texts = change.texts or change.old_texts or ()
    heading = f"{change.change} {change.id} in {change.document or change.source}: {change.reason}{detail}"
    return ["", heading, *(f"  {text}" for text in texts)]
