"""Thresholds and deduplication applied to the saved scores: the pairs kept, and counts by rule."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from builder.cleaning.corpus_rules import build_duplicate_key
from builder.cleaning.rules import RULES, UNCERTAIN_RULES
from builder.filtering.cascade import Cascade, ShardResults, is_at_least
from builder.filtering.dominant_rule import RejectionTally
from builder.filtering.pool import PairPool, open_parquet_view, write_table
from builder.filtering.recipe import FilterRecipe
from builder.filtering.shards import ShardResultStore
from builder.filtering.text_rules import select_filter_rules
from builder.filtering.threshold_yields import Mask, ThresholdSweep
from builder.release.manifest import ThresholdYield

_SCORE_NAMES = {"labse": "LaBSE cosine", "cometkiwi": "COMET-Kiwi score", "faithfulness": "faithfulness"}
# The value of the `rule` column for a pair that is kept.
_KEPT = ""
_FIRST_OF_EACH_KEY = "QUALIFY row_number() OVER (PARTITION BY key ORDER BY position) = 1"


@dataclass(frozen=True)
class Selection:
    # A parquet file with the release's columns, in input order. None if nothing was classified.
    kept: Path | None
    # The same with `rule` and `cause`, if requested. Duplicates are only counted.
    rejected: Path | None
    # By source name, the pairs left after each stage.
    counts: dict[str, dict[str, int]]
    # Pair counts and descriptions, by rule.
    dropped: dict[str, int]
    descriptions: dict[str, str]
    # By score column.
    threshold_yields: dict[str, list[ThresholdYield]]


def select_pairs(
    pool: PairPool,
    source_names: Sequence[str],
    saved_results: ShardResultStore,
    recipe: FilterRecipe,
    directory: Path,
    save_rejected: bool,
) -> Selection:
    """`source_names` has the name of each of the pool's sources. `directory` is emptied first."""
    shutil.rmtree(directory, ignore_errors=True)
    sweep = ThresholdSweep(recipe.thresholds)
    removes_duplicates = "duplicate" in select_filter_rules(recipe)
    tally = RejectionTally(recipe.codes)
    for shard_index, path in enumerate(pool.shard_paths):
        shard = pq.ParquetFile(path).read()
        results = saved_results.read_results(shard_index)
        scores = {
            score: saved_results.cascade.get_score_column(score, results) for score in recipe.thresholds
        }
        table = _apply_thresholds(shard, source_names, results, scores, recipe)
        tally.add_pairs(table)
        is_kept = pc.equal(table["rule"], _KEPT)

        # Every kept pair is a candidate, so one pass computes the keys of both.
        candidates, is_candidate = sweep.find_candidates(scores, _find_rows_passing_rules(results))
        keys = _compute_keys(shard.filter(is_candidate), removes_duplicates)
        write_table(candidates.append_column("key", keys), directory / "candidates" / path.name)
        kept = table.filter(is_kept).drop_columns(["rule", "cause"])
        kept_keys = keys.filter(is_kept.filter(is_candidate))
        write_table(kept.append_column("key", kept_keys), directory / "kept" / path.name)

        if save_rejected:
            write_table(table.filter(pc.invert(is_kept)), directory / "rejected" / path.name)

    tally.log_dominant_rules()
    rule_counts = tally.get_rule_counts()

    # Deduplication comes last, so that a rejected pair cannot displace a valid duplicate of it.
    kept_path = _merge_shards(
        directory / "kept", f"* EXCLUDE (position, key) FROM pairs {_FIRST_OF_EACH_KEY}"
    )
    for row in pc.value_counts(pq.read_table(kept_path, columns=["source"])["source"]).to_pylist():
        rule_counts[row["values"]][_KEPT] = row["counts"]
    rejected_path = None
    if save_rejected:
        rejected_path = _merge_shards(directory / "rejected", "* EXCLUDE position FROM pairs")
    counts, dropped, descriptions = _summarize_counts(pool, source_names, rule_counts, recipe)
    yields = sweep.count_yields(directory / "candidates")
    return Selection(kept_path, rejected_path, counts, dropped, descriptions, yields)


def create_empty_selection(recipe: FilterRecipe) -> Selection:
    """Return the selection of a run that only merges releases."""
    descriptions = _describe_rules(recipe)
    return Selection(None, None, {}, dict.fromkeys(descriptions, 0), descriptions, {})


def count_merged_stages(pair_count: int, recipe: FilterRecipe) -> dict[str, int]:
    """Return the stage counts of pairs that pass every stage unchecked."""
    return _count_stages(pair_count, Counter({_KEPT: pair_count}), list(recipe.thresholds))


def create_outcome_table(results: ShardResults, cascade: Cascade, recipe: FilterRecipe) -> pa.Table:
    """Return the scores, `rule` and `cause` of pairs outside the pool. `rule` is null for one that passes."""
    scores = {score: cascade.get_score_column(score, results) for score in recipe.thresholds}
    columns = _create_outcome_columns(results, scores, recipe)
    columns["rule"] = pc.if_else(pc.equal(columns["rule"], _KEPT), None, columns["rule"])
    return pa.table(columns)


def _apply_thresholds(
    shard: pa.Table,
    source_names: Sequence[str],
    results: ShardResults,
    scores: dict[str, np.ndarray],
    recipe: FilterRecipe,
) -> pa.Table:
    """Return a shard with the release's columns, `rule` and `cause`."""
    columns = {
        "position": shard["position"],
        f"{recipe.source.code}_text": shard["source_text"],
        f"{recipe.target.code}_text": shard["target_text"],
        "source": pa.array(source_names).take(shard["origin"]),
    }
    return pa.table(columns | _create_outcome_columns(results, scores, recipe))


def _create_outcome_columns(
    results: ShardResults, scores: dict[str, np.ndarray], recipe: FilterRecipe
) -> dict[str, pa.Array]:
    """Return the scores, `rule` and `cause`. A stage not reached gives no score."""
    row_count = len(scores["labse"])
    columns = {}
    rules = np.full(row_count, _KEPT, object)
    causes = np.full(row_count, "", object)
    for row, (rule, cause) in (results.classifier_violations | results.text_violations).items():
        rules[row] = rule
        causes[row] = cause
    # The classifier's own scores show why it dropped a pair, so they are kept.
    classifier_rows = list(results.classifier_violations.keys() - results.text_violations)
    is_dropped_by_classifier = np.isin(np.arange(row_count), classifier_rows)
    for score, threshold in recipe.thresholds.items():
        values = scores[score]
        is_remaining = rules == _KEPT
        has_score = (is_remaining | is_dropped_by_classifier) & ~np.isnan(values)
        columns[score] = pa.array(values, mask=~has_score)
        rules[is_remaining & ~is_at_least(values, threshold)] = f"low_{score}"
    return columns | {"rule": pa.array(rules, pa.string()), "cause": pa.array(causes, pa.string())}


def _find_rows_passing_rules(results: ShardResults) -> Mask:
    """Return the rows that only a threshold can drop."""
    passes = results.passed_mask
    for row, (rule, _) in results.classifier_violations.items():
        # An uncertain rule reports a low faithfulness too, unless it was a veto, which scores 0.
        is_explained = rule in UNCERTAIN_RULES and results.scores["faithfulness"][row] > 0
        passes[row] = (rule == "unmatched_words" or is_explained) and row not in results.text_violations
    return passes


def _compute_keys(shard: pa.Table, removes_duplicates: bool) -> pa.Array:
    """Return a key for each row, which is equal only for the rows that count as duplicates."""
    if not removes_duplicates:
        return shard["position"].combine_chunks()
    pairs = zip(shard["source_text"].to_pylist(), shard["target_text"].to_pylist(), strict=True)
    digests = (hashlib.blake2b(build_duplicate_key(pair).encode(), digest_size=16).digest() for pair in pairs)
    return pa.array(digests, pa.binary())


def _summarize_counts(
    pool: PairPool, source_names: Sequence[str], rule_counts: dict[str, Counter[str]], recipe: FilterRecipe
) -> tuple[dict[str, dict[str, int]], dict[str, int], dict[str, str]]:
    """Return the `counts`, `dropped` and `descriptions` of a Selection."""
    read_counts: Counter[str] = Counter()
    for name, read_count, reader_drop_counts in zip(
        source_names, pool.read_counts, pool.drop_counts, strict=True
    ):
        read_counts[name] += read_count
        rule_counts[name].update(reader_drop_counts)
    totals = sum(rule_counts.values(), Counter())
    totals["duplicate"] = read_counts.total() - totals.total()
    descriptions = _describe_rules(recipe)
    # The reader drops undecodable OPUS pairs even if the recipe does not list this rule.
    if totals["encoding"]:
        descriptions.setdefault("encoding", RULES["encoding"].description)
    counts = {
        name: _count_stages(read_count, rule_counts[name], list(recipe.thresholds))
        for name, read_count in read_counts.items()
    }
    return counts, {rule: totals[rule] for rule in descriptions}, descriptions


def _describe_rules(recipe: FilterRecipe) -> dict[str, str]:
    rules = select_filter_rules(recipe)
    # Exact duplicates are removed before any other rule runs, so that rule is listed first.
    descriptions = {name: rules[name] for name in sorted(rules, key=lambda name: name != "duplicate")}
    for score, threshold in recipe.thresholds.items():
        descriptions[f"low_{score}"] = f"The {_SCORE_NAMES[score]} is below {threshold:g}."
    return descriptions


def _count_stages(read_count: int, rule_counts: Counter[str], scores: list[str]) -> dict[str, int]:
    """Return the pairs left after each stage: those that a later stage drops, and those that are kept."""
    counts = {"read": read_count, "distinct": rule_counts.total()}
    outcomes = [*(f"low_{score}" for score in scores), _KEPT]
    for index, stage in enumerate(["rules", *scores]):
        counts[stage] = sum(rule_counts[outcome] for outcome in outcomes[index:])
    return counts


def _merge_shards(directory: Path, projection: str) -> Path:
    """Replace the shards in `directory` with one file of `SELECT projection`, in input order."""
    path = directory.with_suffix(".parquet")
    with open_parquet_view(directory) as database:
        batches = database.sql(f"SELECT {projection} ORDER BY position").to_arrow_reader(100_000)
        with pq.ParquetWriter(path, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
    shutil.rmtree(directory)
    return path
