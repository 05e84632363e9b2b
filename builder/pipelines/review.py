"""The steps of `review`: sample a release's pairs and write a page on which a speaker rates them."""

from pathlib import Path
from typing import NamedTuple

from builder.pipelines.steps.arguments import validate_arguments
from builder.pipelines.steps.command_context import run_command
from builder.release.render import write_text
from builder.release.review.page import GENERATOR_META_TAG, render_review_page
from builder.release.review.sampling import ReviewPurpose, select_review_sample
from builder.release.review.workbook import write_review_workbook
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath, write_atomically
from builder.support.progress import log_message

# The page keeps the verdicts in the browser's local storage, which has room for this many pairs.
MAX_SAMPLE_SIZE = 5_000
_WORKBOOK_SUFFIX = ".xlsx"


class ReviewPage(NamedTuple):
    path: Path
    # The ids of the pairs or templates, in page order.
    ids: list[str]


@validate_arguments
def review(
    release: StrPath = "release",
    *,
    out: StrPath = "review.html",
    sample: int = 200,
    doubtful: bool = False,
    rejected: bool = False,
    templates: bool = False,
    seed: int = 0,
    quiet: bool = False,
) -> ReviewPage:
    """Write a page, or a workbook if `out` ends in .xlsx, with up to `sample` items.

    They are random pairs, the lowest-confidence or highest-scoring rejected ones, or the largest templates.
    """
    with run_command(quiet):
        flags: dict[ReviewPurpose, bool] = {
            "doubtful": doubtful,
            "rejected": rejected,
            "templates": templates,
        }
        purposes = [purpose for purpose, is_set in flags.items() if is_set]
        if len(purposes) > 1:
            raise BuilderError(f"Choose either --{purposes[0]} or --{purposes[1]}.")
        if not 1 <= sample <= MAX_SAMPLE_SIZE or seed < 0:
            raise BuilderError(
                f"Give --sample a number from 1 to {MAX_SAMPLE_SIZE:,}, and --seed one from 0 up."
            )
        path = Path(out)
        _check_output_path(path)
        purpose: ReviewPurpose = purposes[0] if purposes else "random"
        selection = select_review_sample(Path(release), purpose, sample, seed)
        with write_atomically(path) as temporary_path:
            if path.suffix.lower() == _WORKBOOK_SUFFIX:
                write_review_workbook(temporary_path, selection)
            else:
                write_text(temporary_path, render_review_page(selection))
        ranking_note = f", ranked by {selection.score_column}" if selection.score_column else ""
        description = f"Pairs: {len(selection.rows):,} {purpose}{ranking_note}"
        if templates:
            member_count = sum(row["size"] for row in selection.rows)
            description = f"Templates: {len(selection.rows):,}, with {member_count:,} pairs"
        log_message(f"Wrote {path}. {description}. Send it to a speaker.")
        return ReviewPage(path, [row["id"] for row in selection.rows])


def _check_output_path(path: Path) -> None:
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm", _WORKBOOK_SUFFIX):
        raise BuilderError(f"--out must be a file such as review.html or review.xlsx, got {path}.")
    if path.exists() and path.suffix.lower() == _WORKBOOK_SUFFIX:
        raise BuilderError(
            f"{path} may hold verdicts, and would be overwritten. Delete it, or choose another --out."
        )
    if path.exists():
        with path.open("rb") as file:
            if GENERATOR_META_TAG.encode() not in file.read(1000):
                raise BuilderError(
                    f"{path} is not a review page, and would be overwritten. Choose another --out."
                )
