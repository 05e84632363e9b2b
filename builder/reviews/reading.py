"""Reading reviews files, and the table in which a release keeps their reviews."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from builder.readers.sentences import read_rows
from builder.reviews.review import (
    SKIPPED,
    VERDICTS,
    Review,
    compute_pair_checksum,
    normalize_review_text,
    select_latest_reviews,
)
from builder.reviews.reviewer_codes import FileReviewers, anonymize_reviewer
from builder.reviews.templates import is_template_id
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath
from builder.support.progress import log_message

Codes = tuple[str, str]

# The apostrophe that the review page inserts before a character that would start a spreadsheet formula.
_FORMULA_GUARD = re.compile(r"""(^|;)'(?=[ "']*[-=+@])""")
# A workbook's menu follows each verdict with its translation, as in "good (Верно)".
_VERDICT_TRANSLATION = re.compile(r" \(.*\)$")
# The first header cell of a workbook's sheet of instructions.
INSTRUCTIONS_HEADER = "instructions"
# The review page's files have this column, which says that they list withdrawn verdicts as "skipped".
_VERSION_COLUMN = "file_version"


def read_reviews(paths: Iterable[StrPath], codes: Codes) -> list[Review]:
    """Return the reviews in `paths`, sorted, omitting those that the same reviewer has superseded."""
    reviews: list[Review] = []
    snapshots: list[Review] = []
    file_reviewers = FileReviewers()
    unique_paths = {Path(path).resolve(): Path(path) for path in paths}
    for path in unique_paths.values():
        rows = _read_review_rows(path, codes)
        file_reviews = file_reviewers.assign(path, _parse_reviews(path, rows, codes))
        reviews += file_reviews
        if path.suffix != ".parquet" and not any(_VERSION_COLUMN in row for row in rows):
            snapshots += [review for review in file_reviews if review.sample and review.saved]
    reviews += _find_implicit_withdrawals(reviews, snapshots)
    latest_by_reviewer = select_latest_reviews(reviews, lambda review: review.reviewer)
    latest_by_pair = select_latest_reviews(
        reviews, lambda review: (review.reviewer, review.id, review.checksum, review.sample)
    )
    return sorted(
        review._replace(public_name=latest_by_reviewer[review.reviewer].public_name)
        for review in latest_by_pair.values()
    )


def _find_implicit_withdrawals(reviews: Sequence[Review], snapshots: Sequence[Review]) -> list[Review]:
    """Return a "skipped" review for each of `reviews` that a later file of an older page omits.

    Such a file, whose rows are in `snapshots`, held all of a reviewer's verdicts on one sample.
    """
    latest_snapshots = select_latest_reviews(snapshots, lambda review: (review.reviewer, review.sample))
    present_keys = {(review.reviewer, review.sample, review.saved, review.id) for review in reviews}
    withdrawals = []
    for review in reviews:
        latest = latest_snapshots.get((review.reviewer, review.sample))
        if not latest or latest.saved <= review.saved:
            continue
        if (review.reviewer, review.sample, latest.saved, review.id) not in present_keys:
            withdrawals.append(
                latest._replace(
                    id=review.id, verdict=SKIPPED, source="", target="", checksum=review.checksum, position=0
                )
            )
    return withdrawals


def create_reviews_table(reviews: Sequence[Review], codes: Codes) -> pa.Table:
    """Return `reviews` as a table that `read_reviews` can read back and that has no private data."""
    columns = [
        pa.array([str(getattr(review, field)) for review in reviews], pa.string()) for field in Review._fields
    ]
    return pa.table(columns, _get_column_names(codes))


def _get_column_names(codes: Codes) -> list[str]:
    sides = dict(zip(("source", "target"), codes, strict=True))
    return [sides.get(field, field) for field in Review._fields]


def _read_review_rows(path: Path, codes: Codes) -> list[dict[str, str]]:
    """Return the non-empty cells of each row, by column name."""
    rows = []
    for cells in read_rows(path):
        if INSTRUCTIONS_HEADER in cells and "verdict" not in cells:
            continue
        if not {"id", "verdict"} <= cells.keys():
            raise BuilderError(
                f"{path} has the columns {', '.join(cells)}. Its header must name id and verdict."
            )
        row = {
            name.replace(" ", "_"): text
            for name, cell in cells.items()
            if (text := normalize_review_text(cell))
        }
        # Concatenated files repeat their header.
        if row.get("id", "").lower() != "id":
            rows.append(row if path.suffix == ".parquet" else _remove_formula_guards(row, codes))
    known_columns = [*_get_column_names(codes), *(f"{code}_shown" for code in codes), _VERSION_COLUMN, "note"]
    if unknown_columns := set().union(*rows).difference(known_columns):
        log_message(
            f"{path}: ignored {', '.join(sorted(unknown_columns))}. Corrections go in {' and '.join(codes)}."
        )
    return rows


def _remove_formula_guards(row: dict[str, str], codes: Codes) -> dict[str, str]:
    unguarded = {name: _FORMULA_GUARD.sub(r"\1", text) for name, text in row.items()}
    # A workbook needs no guards, so an apostrophe in its shown text is part of that text.
    if row.get("checksum") == compute_pair_checksum(_get_shown_pair(row, codes)):
        return unguarded | {name: text for name, text in row.items() if name.endswith("_shown")}
    return unguarded


def _get_shown_pair(row: dict[str, str], codes: Codes) -> tuple[str, str]:
    return row.get(f"{codes[0]}_shown", ""), row.get(f"{codes[1]}_shown", "")


def _parse_reviews(path: Path, rows: Sequence[dict[str, str]], codes: Codes) -> list[Review]:
    # The reviewer of a workbook enters a name in any one row.
    names = {row["public_name"] for row in rows if "public_name" in row}
    is_workbook = all("sample" in row and "reviewer" not in row for row in rows if "id" in row)
    defaults = {"public_name": names.pop()} if is_workbook and len(names) == 1 else {}
    reviews = []
    for row in rows:
        if row.keys() & {"verdict", *codes}:
            try:
                reviews.append(_parse_review(defaults | row, codes))
            except ValueError as error:
                raise BuilderError(f"{path}, pair {row.get('id', 'with no id')}: {error}") from error
    if not reviews:
        raise BuilderError(
            f"{path} holds no verdicts under the header id, verdict. Check that it is the right file."
        )
    return reviews


def _parse_review(row: dict[str, str], codes: Codes) -> Review:
    verdict = _VERDICT_TRANSLATION.sub("", row.get("verdict", "")).lower()
    if "id" not in row:
        raise ValueError("fill in its id, or delete the row.")
    if verdict not in (*VERDICTS, SKIPPED):
        raise ValueError(f"its verdict is {verdict!r}. Write one of {', '.join(VERDICTS)}, {SKIPPED}.")
    if is_template_id(row["id"].lower()) and any(_get_correction(row, code) for code in codes):
        raise ValueError(f"a template cannot be corrected. Clear its {' and '.join(codes)}.")
    shown_pair = _get_shown_pair(row, codes)
    stored_checksum = row.get("checksum", "").lower()
    if stored_checksum and all(shown_pair) and stored_checksum != compute_pair_checksum(shown_pair):
        raise ValueError(
            f"{codes[0]}_shown or {codes[1]}_shown is not what the page showed. Undo any edit there: "
            f"corrections go in {' and '.join(codes)}. If letters were lost, save the original as UTF-8."
        )
    name = row.get("public_name", "")
    reviewer = row.get("reviewer") or name
    return Review(
        id=row["id"].lower(),
        verdict=verdict,
        source=_get_correction(row, codes[0]),
        target=_get_correction(row, codes[1]),
        checksum=compute_pair_checksum(shown_pair) if all(shown_pair) else stored_checksum,
        reviewer=anonymize_reviewer(reviewer) if reviewer else "",
        public_name=name,
        sample=row.get("sample", "").lower(),
        position=_parse_integer(row, "position"),
        saved=_parse_integer(row, "saved"),
    )


def _get_correction(row: dict[str, str], code: str) -> str:
    """Return the corrected text in language `code`, or "" if it is absent or equals the text shown."""
    text = row.get(code, "")
    return "" if text == row.get(f"{code}_shown", "") else text


def _parse_integer(row: dict[str, str], column: str) -> int:
    # A spreadsheet may have saved 2 as 2.0 or 2,00.
    match = re.fullmatch(r"(\d{1,9})(?:[.,]0{1,2})?", row.get(column, "0"))
    if not match:
        raise ValueError(f"its {column} is {row[column]!r}. Restore the integer that the page wrote.")
    return int(match[1])
