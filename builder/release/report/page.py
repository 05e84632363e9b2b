"""report.html: a self-contained page with the statistics and sample pairs of a build."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup, escape
from numpy.typing import NDArray

from builder.cleaning.masking import NAME_MASK, NUMBER_MASK
from builder.release import schema
from builder.release.corpus import MinedCorpus
from builder.release.grouping.template_clusters import ClusterSummary
from builder.release.manifest import MinedManifest
from builder.release.render import render_template
from builder.release.report.charts import render_histogram, render_margin_scatter
from builder.release.report.search import build_letter_variants
from builder.release.stages import StageTables
from builder.release.stored import Row, join_revisions
from builder.release.thresholds import build_mined_threshold_table
from builder.text.match_keys import compute_duplicate_key

# These limits keep the page under 5 MB for any corpus.
_MAX_SAMPLE_PAIRS = 500
_MAX_SAMPLE_BYTES = 2_500_000
_MAX_TEXT_LENGTH = 1000
_MAX_PLOTTED_PAIRS = 2000
_MAX_EXAMPLES_PER_RULE = 4
_MAX_WIKI_TEMPLATES = 10
_DIGIT_GROUP_SPACE = re.compile(r"(?<=\d) (?=\d{3}(?!\d))")
_SEARCHABLE_COLUMNS = ("source", "target", "source_title", "target_title")


def render_report(
    corpus: MinedCorpus, stages: StageTables, clusters: ClusterSummary, manifest: MinedManifest
) -> str:
    plotted_indices = _sample_indices(len(stages.cleaned), _MAX_PLOTTED_PAIRS)
    margins = {column: corpus.scores[column][plotted_indices] for column in corpus.margin_columns}
    sample = list(_sample_cleaned_pairs(corpus, stages))
    searchable_texts = [pair[column] for pair in sample for column in _SEARCHABLE_COLUMNS]
    return render_template(
        "report.html",
        corpus=corpus,
        stages=stages,
        manifest=manifest,
        schema=schema,
        drops=_summarize_drops(corpus, stages),
        histograms=_render_histograms(corpus, stages),
        scatter=render_margin_scatter(margins, corpus.kept[plotted_indices], corpus.thresholds),
        plotted_count=len(plotted_indices),
        clusters=clusters,
        name_mask=NAME_MASK,
        number_mask=NUMBER_MASK,
        unrendered_templates={
            code: _select_top_templates(counts) for code, counts in corpus.lost_to_templates.items()
        },
        sample=sample,
        letter_variants=build_letter_variants(searchable_texts, (corpus.source, corpus.target)),
        thresholds=build_mined_threshold_table(corpus, stages),
        format_text=_format_text,
    )


def _render_histograms(corpus: MinedCorpus, stages: StageTables) -> dict[schema.Column, Markup]:
    scores = {"faithfulness": stages.cleaned["faithfulness"].to_numpy(), **corpus.scores}
    filtered_config = schema.create_mined_configs(corpus)[-1]
    columns = schema.create_checks_config(corpus).columns + filtered_config.columns
    return {
        column: render_histogram(column.name, scores[column.name], corpus.thresholds.get(column.name))
        for column in columns
        if column.name in scores
    }


def _select_top_templates(sentence_counts: Mapping[str, int]) -> list[tuple[str, int]]:
    """Return the wiki templates that lost the most sentences, with their counts. Ties are sorted by name."""
    return sorted(sentence_counts.items(), key=lambda item: (-item[1], item[0]))[:_MAX_WIKI_TEMPLATES]


def _format_text(text: str, marks: list[list[int]] | None = None) -> Markup:
    """Truncate and escape `text`, and highlight the [start, end) spans in `marks`, which may overlap."""
    visible_text = _DIGIT_GROUP_SPACE.sub("\N{NO-BREAK SPACE}", text[:_MAX_TEXT_LENGTH])
    parts = []
    offset = 0
    for start, end in sorted(marks or []):
        marked_text = visible_text[max(start, offset) : end]
        if marked_text:
            parts.append(visible_text[offset:start])
            parts.append(Markup("<mark>{}</mark>").format(marked_text))
            offset = end
    parts.append(visible_text[offset:])
    if len(text) > _MAX_TEXT_LENGTH:
        parts.append("…")
    return Markup().join(parts)


def _sample_indices(row_count: int, max_count: int) -> NDArray[np.int64]:
    """Return up to `max_count` distinct row indices, drawn with a fixed seed."""
    return np.random.default_rng(0).choice(row_count, min(row_count, max_count), replace=False)


def _summarize_drops(corpus: MinedCorpus, stages: StageTables) -> list[tuple[str, int, list[Row]]]:
    """Return (rule, pair count, examples) for each rule that dropped a pair, by descending count."""
    drop_counts = sorted(stages.drop_counts.items(), key=lambda item: -item[1])
    return [
        (rule, count, _sample_dropped_pairs(corpus, stages, rule)) for rule, count in drop_counts if count
    ]


def _sample_dropped_pairs(corpus: MinedCorpus, stages: StageTables, rule: str) -> list[Row]:
    dropped = stages.rejected.filter(pc.field("rule") == rule)
    indices = _sample_indices(len(dropped), _MAX_EXAMPLES_PER_RULE)
    examples = join_revisions(dropped.take(indices), corpus.provenance)
    if rule == "duplicate":
        _attach_originals(examples, stages.cleaned, corpus.provenance)
    return examples


def _attach_originals(duplicates: list[Row], cleaned: pa.Table, provenance: pa.Table) -> None:
    """Set each duplicate's "original" to the first row of `cleaned` with the same duplicate keys, if any."""
    source_hashes = np.array([hash(compute_duplicate_key(text)) for text in cleaned["source"].to_pylist()])
    for duplicate in duplicates:
        candidates = cleaned.filter(source_hashes == hash(compute_duplicate_key(duplicate["source"])))
        target_key = compute_duplicate_key(duplicate["target"])
        for candidate in join_revisions(candidates, provenance):
            if compute_duplicate_key(candidate["target"]) == target_key:
                duplicate["original"] = candidate
                break


def _sample_cleaned_pairs(corpus: MinedCorpus, stages: StageTables) -> Iterator[Row]:
    """Yield random cleaned pairs until their escaped text would exceed _MAX_SAMPLE_BYTES."""
    indices = _sample_indices(len(stages.cleaned), _MAX_SAMPLE_PAIRS)
    pairs = join_revisions(stages.cleaned.take(indices), corpus.provenance)
    byte_count = 0
    for index, pair in zip(indices, pairs, strict=True):
        texts = (value[:_MAX_TEXT_LENGTH] for value in pair.values() if isinstance(value, str))
        byte_count += len(escape("".join(texts)).encode())
        if byte_count > _MAX_SAMPLE_BYTES:
            return
        yield pair | {"kept": corpus.kept[index]}
