"""A mined corpus's rows after each pipeline stage. Column names have `source` and `target`, not codes."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from builder.release.corpus import PAIR_SCHEMA, MinedCorpus
from builder.release.grouping.passages import cut_large_articles
from builder.release.grouping.splits import assign_splits
from builder.release.schema import FILTER_RULE
from builder.support.workers import WorkerPool

_ARTICLE_COUNT_LABELS = {"links": "Language links", "pairs": "Pairs of articles read"}


@dataclass(frozen=True, kw_only=True)
class StageTables:
    precleaned: pa.Table
    # Has every score column.
    cleaned: pa.Table
    filtered: pa.Table
    rejected: pa.Table
    # The number of article pairs that have a row in `cleaned`.
    cleaned_article_count: int
    # Pair counts by rule, in the order that the rules are applied.
    drop_counts: dict[str, int]
    rule_descriptions: dict[str, str]
    # The count after each step, by unit (articles, sentences, pairs) and then step. Keys are display labels.
    step_counts: dict[str, dict[str, int]]

    @property
    def by_config(self) -> dict[str, pa.Table]:
        return {
            "precleaned": self.precleaned,
            "cleaned": self.cleaned,
            "scored": self.cleaned,
            "filtered": self.filtered,
        }


def build_stage_tables(corpus: MinedCorpus, workers: WorkerPool) -> StageTables:
    precleaned = corpus.pairs.select(PAIR_SCHEMA.names).cast(PAIR_SCHEMA)
    is_filtered = precleaned["rule"].is_null().to_numpy().copy()
    is_filtered[is_filtered] = corpus.kept
    size = corpus.held_out_size
    passages = cut_large_articles(precleaned, corpus.previous_splits, size, is_filtered)
    splits = assign_splits([passages.pairs], passages.previous_splits, workers, size, is_filtered)
    precleaned = precleaned.append_column("split", splits)
    cleaned = precleaned.filter(precleaned["rule"].is_null())
    for name, values in corpus.scores.items():
        cleaned = cleaned.append_column(name, pa.array(values, pa.float32()))
    rejected = _build_rejected_table(corpus, precleaned, cleaned)
    # A source article links to at most one target article, so its title identifies the pair.
    cleaned_article_count = len(cleaned["source_title"].unique())
    return StageTables(
        precleaned=precleaned,
        cleaned=cleaned,
        filtered=cleaned.filter(corpus.kept),
        rejected=rejected,
        cleaned_article_count=cleaned_article_count,
        drop_counts=_count_drops(corpus, rejected),
        rule_descriptions={**corpus.rules, FILTER_RULE: "Both scorers give the pair a low margin."},
        step_counts=_build_step_counts(corpus, cleaned_article_count),
    )


def _build_rejected_table(corpus: MinedCorpus, precleaned: pa.Table, cleaned: pa.Table) -> pa.Table:
    """Return the pairs that a cleaning rule or the filter dropped, with `rule` and `cause` set for both."""
    is_cleaned = precleaned["rule"].is_null().to_numpy()
    is_rejected = ~is_cleaned
    is_rejected[is_cleaned] = ~corpus.kept
    rejected = precleaned.filter(is_rejected)
    low_margins = cleaned.filter(~corpus.kept).select(list(corpus.thresholds)).to_pylist()
    filter_causes = pa.array(map(_format_margins, low_margins), pa.string())
    is_dropped_by_filter = rejected["rule"].is_null().combine_chunks()
    causes = pc.replace_with_mask(rejected["cause"].combine_chunks(), is_dropped_by_filter, filter_causes)
    rules = rejected["rule"].fill_null(FILTER_RULE)
    rejected = rejected.drop_columns(["rule", "cause"])
    return rejected.append_column("rule", rules).append_column("cause", causes)


def _format_margins(margins: dict[str, float]) -> str:
    return ", ".join(f"{column} {value:.3f}" for column, value in margins.items())


def _count_drops(corpus: MinedCorpus, rejected: pa.Table) -> dict[str, int]:
    """Return the pair count of every rule, including zeros. The filter comes last."""
    counts = Counter(rejected["rule"].to_pylist())
    drop_counts = {rule: counts[rule] for rule in (*corpus.rules, *counts) if rule != FILTER_RULE}
    drop_counts[FILTER_RULE] = counts[FILTER_RULE]
    return drop_counts


def _build_step_counts(corpus: MinedCorpus, cleaned_article_count: int) -> dict[str, dict[str, int]]:
    counts = dict(corpus.articles)
    sentence_counts = {}
    for key, profile in (("source_sentences", corpus.source), ("target_sentences", corpus.target)):
        if key in counts:
            sentence_counts[f"In the {profile.name} articles"] = counts.pop(key)
    # The counts of skipped links come before the count of the remaining pairs.
    article_keys = sorted(counts, key=lambda key: key == "pairs")
    article_counts = {_format_count_label(key, corpus): counts[key] for key in article_keys}
    article_counts["With a cleaned pair"] = cleaned_article_count
    pair_counts = {"Aligned": len(corpus.pairs)}
    if corpus.excluded:
        pair_counts["Aligned"] += corpus.excluded.pairs
        pair_counts["Not in a test set"] = len(corpus.pairs)
    return {
        "Articles": article_counts,
        "Sentences": sentence_counts,
        "Sentence pairs": {
            **pair_counts,
            "Left after cleaning": len(corpus.kept),
            "Left after the filter": int(corpus.kept.sum()),
        },
    }


def _format_count_label(key: str, corpus: MinedCorpus) -> str:
    """Return the display label of a key: `skipped_target_missing` gives "Skipped: Russian missing"."""
    if key in _ARTICLE_COUNT_LABELS:
        return _ARTICLE_COUNT_LABELS[key]
    replacements = {"skipped": "skipped:", "source": corpus.source.name, "target": corpus.target.name}
    label = " ".join(replacements.get(word, word) for word in key.split("_"))
    return label[0].upper() + label[1:]
