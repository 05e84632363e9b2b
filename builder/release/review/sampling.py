"""Selection and ordering of a release's pairs for a review page."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.languages import Profile, load_profile_or_default
from builder.release.check import check_digests
from builder.release.directory import open_release
from builder.release.manifest import Manifest
from builder.release.pair_table import TEXT_COLUMNS, rename_columns
from builder.release.parquet import read_parquet
from builder.release.reader import read_release_pairs
from builder.release.review.template_sampling import select_template_rows
from builder.release.schema import FILTER_RULE, RECIPE_FILES, REJECTED_FILE, REVIEWS_FILE
from builder.release.stored import Row, StoredRelease, join_revisions
from builder.reviews.reading import read_reviews
from builder.reviews.review import VERDICTS, Population
from builder.support.errors import BuilderError
from builder.support.work_directory import compute_fingerprint

ReviewPurpose = Literal["random", "doubtful", "rejected", "templates"]
_TEXT_COLUMNS = ["source", "target"]


class ReviewSample(NamedTuple):
    manifest: Manifest
    profiles: list[Profile]
    purpose: ReviewPurpose
    # The value of the `sample` column in the reviews file.
    name: str
    # Each has id, source and target, and any other columns that the release stores for the pair.
    rows: list[Row]
    # The column by which the rows were ranked. None if their order is random.
    score_column: str | None


def select_review_sample(directory: Path, purpose: ReviewPurpose, count: int, seed: int) -> ReviewSample:
    """Select up to `count` distinct pairs of the release in `directory`.

    "random" samples uniformly, "doubtful" takes the lowest scores, and "rejected" takes the dropped pairs
    with the highest scores. "templates" takes the largest template clusters, one row for each.
    """
    manifest = open_release(directory)
    config = manifest.default
    digest = compute_fingerprint([manifest.files[name].sha256 for name in config.files])[:10]
    # The digest gives each release an independent sample. With `seed` alone, a release from which an
    # audit's wrong pairs were removed would sample the remaining ones again, and overstate its precision.
    rng = np.random.default_rng([int(digest, 16), seed])
    profiles = _load_profiles(directory, manifest)
    if purpose == "templates":
        rows = select_template_rows(directory, count, _read_judged_ids(directory, manifest), profiles)
        score_column = None
    else:
        rows, score_column = _select_pair_rows(directory, manifest, purpose, count, rng)
    if not rows:
        items = "template clusters" if purpose == "templates" else f"{purpose} pairs"
        raise BuilderError(f"{directory} has no {items} left to review. Omit --{purpose}.")
    if purpose == "random":
        sample_name = Population(manifest.dump_date or "", config.rows, digest).format_sample_name(seed)
    else:
        sample_name = f"{purpose}/{digest}/{seed}"
    return ReviewSample(manifest, profiles, purpose, sample_name, rows, score_column)


def _select_pair_rows(
    directory: Path, manifest: Manifest, purpose: ReviewPurpose, count: int, rng: np.random.Generator
) -> tuple[list[Row], str | None]:
    stored = StoredRelease(directory) if manifest.kind == "mined" else None
    tables: Iterable[pa.Table]
    if stored:
        tables = [_read_mined_candidates(stored, purpose)]
    else:
        tables = _read_bitext_candidates(directory, manifest, purpose)
    selected, score_column = _select_top_rows(tables, manifest, purpose, count, rng)
    if stored:
        rows = join_revisions(selected, stored.provenance) if len(selected) else []
        _add_mined_context(rows, stored.pairs)
    else:
        rows = selected.to_pylist()
        _add_bitext_context(rows, directory)
    return rows, score_column


def _select_top_rows(
    tables: Iterable[pa.Table],
    manifest: Manifest,
    purpose: ReviewPurpose,
    count: int,
    rng: np.random.Generator,
) -> tuple[pa.Table, str | None]:
    """Return the top `count` distinct pairs of the streamed `tables`, and the score column used, if any.

    A random key breaks ties, and is the only sort key if there is no score column.
    """
    selected = pa.table({})
    score_column = None
    for table in tables:
        if not len(table):
            continue
        if purpose != "random":
            score_column = score_column or _find_score_column(table, manifest)
        sort_keys = [("random_key", "ascending")]
        if score_column:
            sort_keys.insert(0, (score_column, "descending" if purpose == "rejected" else "ascending"))
        candidates = table.append_column("random_key", pa.array(rng.random(len(table))))
        if len(selected):
            candidates = pa.concat_tables([selected, candidates])
        selected = _take_distinct_pairs(candidates.sort_by(sort_keys), count)
    return selected, score_column


def _read_mined_candidates(stored: StoredRelease, purpose: ReviewPurpose) -> pa.Table:
    pairs = stored.pairs if stored.has_faithfulness else stored.pairs.drop_columns("faithfulness")
    rule = pc.field("rule")
    if purpose == "rejected":
        kept_ids = pairs.filter(rule.is_null())["id"]
        pairs = pairs.filter((rule != "duplicate") & ~pc.field("id").isin(kept_ids))
    else:
        pairs = pairs.filter(rule.is_null() | (rule == FILTER_RULE))
    if purpose == "doubtful" and not stored.has_faithfulness:
        config = stored.manifest.configs["scored"]
        scored = pa.concat_tables(_read_verified_tables(stored.directory, stored.manifest, config.files))
        margin_column = config.columns[-1]
        pairs = pairs.append_column(margin_column, scored[margin_column])
    if purpose != "random":
        pairs = pairs.filter(pc.field("review").is_null())
    return pairs


def _read_bitext_candidates(
    directory: Path, manifest: Manifest, purpose: ReviewPurpose
) -> Iterator[pa.Table]:
    """Yield tables whose text columns are `source` and `target`. The stored `source` becomes `corpus`."""
    if purpose == "rejected" and REJECTED_FILE not in manifest.files:
        raise BuilderError(f"{directory} has no {REJECTED_FILE}. Build it again with --save-rejected.")
    new_names = dict(zip(TEXT_COLUMNS, _TEXT_COLUMNS, strict=True)) | {"source": "corpus"}
    for table in read_release_pairs(directory, with_dropped=purpose == "rejected", with_splits=False):
        table = rename_columns(table, new_names)
        if purpose == "rejected":
            table = table.filter(~pc.field("rule").isin([None, "duplicate", "held_out_copy"]))
        if purpose != "random":
            table = table.filter(pc.field("review").is_null())
        yield table


def _add_mined_context(rows: list[Row], pairs: pa.Table) -> None:
    """Add each side's adjacent sentences, if they were aligned, as `source_before` and so on."""
    titles = pa.array([row["source_title"] for row in rows], pa.string())
    article_rows = pairs.filter(pc.field("source_title").isin(titles)).to_pylist()
    for side in _TEXT_COLUMNS:
        index_column = f"{side}_sentence_index"
        texts = {(row["source_title"], row[index_column]): row[side] for row in article_rows}
        for row in rows:
            row[f"{side}_before"] = texts.get((row["source_title"], row[index_column] - 1))
            row[f"{side}_after"] = texts.get((row["source_title"], row[index_column] + 1))


def _add_bitext_context(rows: list[Row], directory: Path) -> None:
    """Add the previous and next kept pair of each row's document, as `source_before` and so on."""
    rows_by_id = {row["id"]: row for row in rows if row["document"]}
    if not rows_by_id:
        return
    tables = read_release_pairs(directory, with_splits=False)
    pairs = (
        pair
        for table in tables
        for pair in table.filter(table["document"].is_valid())
        .select(["id", "document", *TEXT_COLUMNS])
        .to_pylist()
    )
    for previous, following in pairwise(pairs):
        if previous["document"] != following["document"]:
            continue
        for pair, key, neighbour in (following, "before", previous), (previous, "after", following):
            if pair["id"] in rows_by_id:
                rows_by_id[pair["id"]] |= {
                    f"{side}_{key}": neighbour[f"{side}_text"] for side in _TEXT_COLUMNS
                }


def _load_profiles(directory: Path, manifest: Manifest) -> list[Profile]:
    # A release contains each profile that is not a bundled one.
    return [
        load_profile_or_default(
            RECIPE_FILES[side] if RECIPE_FILES[side] in manifest.files else code, directory
        )
        for side, code in zip(_TEXT_COLUMNS, manifest.codes, strict=True)
    ]


def _read_judged_ids(directory: Path, manifest: Manifest) -> set[str]:
    if REVIEWS_FILE not in manifest.files:
        return set()
    reviews = read_reviews([directory / REVIEWS_FILE], manifest.codes)
    return {review.id for review in reviews if review.verdict in VERDICTS}


def _read_verified_tables(directory: Path, manifest: Manifest, file_names: list[str]) -> Iterator[pa.Table]:
    check_digests(directory, manifest, file_names)
    return read_parquet(directory / name for name in file_names)


def _find_score_column(table: pa.Table, manifest: Manifest) -> str | None:
    """Return "faithfulness" if `table` has it, else the last of the release's score columns that it has."""
    columns_by_priority = ["faithfulness", *reversed(manifest.score_columns)]
    present_columns = [name for name in columns_by_priority if name in table.column_names]
    return next((name for name in present_columns if table[name].null_count < len(table)), None)


def _take_distinct_pairs(table: pa.Table, count: int) -> pa.Table:
    """Return the first `count` rows that do not repeat the text of an earlier row."""
    indexed_texts = table.select(_TEXT_COLUMNS).append_column("index", pa.array(np.arange(len(table))))
    first_indices = indexed_texts.group_by(_TEXT_COLUMNS).aggregate([("index", "min")])["index_min"]
    return table.take(np.sort(first_indices.to_numpy())[:count])
