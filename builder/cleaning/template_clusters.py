"""Detection of bot-written text.

A sentence's template is its text with names and numbers masked. A template cluster is the set of pairs that
have the same source template and the same target template.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rapidfuzz.distance import LCSseq

from builder.cleaning.clauses import ClauseStatistics, estimate_clause_statistics
from builder.cleaning.masking import NAME_MASK, NUMBER_MASK, mask_texts
from builder.text.tokenization import COMBINING_MARKS, WORD, Pair

# The source and target templates of a pair, which identify its cluster.
TemplatePair = tuple[str, str]

_FIRST_WORD_AND_NEXT_CHARACTER = re.compile(r"([^\W\d]+) (\w)")
_TEMPLATE_TOKEN = re.compile(f"[\\w{COMBINING_MARKS}{NAME_MASK}{NUMBER_MASK}]+")
# A template with at least this many occurrences counts as bot-written.
MIN_TEMPLATE_COUNT = 3
# A cluster is dominated only by one whose mean score is higher by more than this.
_DOMINANCE_MARGIN = 0.15
# Faithfulness has four decimals.
_SCORE_SCALE = 10_000
_MIN_SEGMENT_TOKENS = 2


class TemplateExtractor(NamedTuple):
    """Maps pairs to their templates."""

    # For each side, the sentence-initial words that are not names, and so stay unmasked.
    common_first_words: tuple[set[str], set[str]]

    @classmethod
    def fit(cls, sources: Sequence[str], targets: Sequence[str]) -> "TemplateExtractor":
        return cls((_find_common_first_words(sources), _find_common_first_words(targets)))

    def extract(self, pairs: Sequence[Pair]) -> list[TemplatePair]:
        source_templates = _mask_sentences([source for source, _ in pairs], self.common_first_words[0])
        target_templates = _mask_sentences([target for _, target in pairs], self.common_first_words[1])
        return list(zip(source_templates, target_templates, strict=True))


def _find_common_first_words(sentences: Sequence[str]) -> set[str]:
    """Return the frequent first words that occur in other positions in lower case, or not at all."""
    non_initial_words = {word for text in sentences for word in WORD.findall(text)[1:]}
    first_word_counts = Counter(filter(None, map(_get_first_word, sentences)))
    return {
        word
        for word, count in first_word_counts.items()
        if count >= MIN_TEMPLATE_COUNT
        and (word.lower() in non_initial_words or word not in non_initial_words)
    }


def _get_first_word(text: str) -> str | None:
    """Return None if a capital, a dash or a bracket follows the first word, which then counts as a name."""
    match = _FIRST_WORD_AND_NEXT_CHARACTER.match(text)
    return match[1] if match and not match[2].isupper() else None


def _mask_sentences(sentences: Sequence[str], common_first_words: set[str]) -> list[str]:
    # In lower case, a common first word does not match the name pattern.
    recased = [
        text[0].lower() + text[1:] if _get_first_word(text) in common_first_words else text
        for text in sentences
    ]
    return mask_texts(recased)


class TemplateClusters(NamedTuple):
    """The template frequencies of a corpus."""

    extractor: TemplateExtractor
    # The number of distinct pairs in each cluster that has more than one.
    sizes: dict[TemplatePair, int]
    # For each side, the templates with at least MIN_TEMPLATE_COUNT occurrences.
    frequent_templates: tuple[set[str], set[str]]
    clauses: ClauseStatistics

    def get_size(self, templates: TemplatePair) -> int:
        return self.sizes.get(templates, 1)

    def has_frequent_template(self, templates: TemplatePair) -> bool:
        return templates[0] in self.frequent_templates[0] or templates[1] in self.frequent_templates[1]


def build_template_clusters(pairs: Sequence[Pair]) -> tuple[TemplateClusters, dict[Pair, TemplatePair]]:
    """Return the clusters of `pairs`, and the templates of each distinct pair."""
    extractor = TemplateExtractor.fit([source for source, _ in pairs], [target for _, target in pairs])
    distinct_pairs = list(dict.fromkeys(pairs))
    templates_by_pair = dict(zip(distinct_pairs, extractor.extract(distinct_pairs), strict=True))
    # Exact copies of a pair count once: they show only that the aligner made the same choice each time.
    sizes = {templates: size for templates, size in Counter(templates_by_pair.values()).items() if size > 1}

    def find_frequent_templates(side: int) -> set[str]:
        counts = Counter(templates_by_pair[pair][side] for pair in pairs)
        return {template for template, count in counts.items() if count >= MIN_TEMPLATE_COUNT}

    frequent_templates = find_frequent_templates(0), find_frequent_templates(1)
    clause_statistics, _ = estimate_clause_statistics(pairs)
    clusters = TemplateClusters(extractor, sizes, frequent_templates, clause_statistics)
    return clusters, templates_by_pair


class ClusterScore(NamedTuple):
    templates: TemplatePair
    pair_count: int
    # The sum of the pairs' quantized scores.
    score_sum: int

    @property
    def mean_score(self) -> float:
        return self.score_sum / (self.pair_count * _SCORE_SCALE)


def quantize_scores(scores: ArrayLike) -> NDArray[np.int64]:
    """Convert scores to integers, whose sums depend neither on their order nor on float32 storage."""
    return np.asarray(np.rint(np.asarray(scores, np.float64) * _SCORE_SCALE), np.int64)


def find_dominated_templates(
    pair_templates: Sequence[TemplatePair], scores: Sequence[float]
) -> set[TemplatePair]:
    """Return the dominated clusters among pairs in memory, given each pair's templates and score."""
    score_sums: Counter[TemplatePair] = Counter()
    for templates, score in zip(pair_templates, quantize_scores(scores).tolist(), strict=True):
        score_sums[templates] += score
    clusters = [
        ClusterScore(templates, pair_count, score_sums[templates])
        for templates, pair_count in Counter(pair_templates).items()
    ]
    by_source = sorted(clusters, key=lambda cluster: cluster.templates[0])
    by_target = sorted(clusters, key=lambda cluster: cluster.templates[1])
    return {*iter_dominated_clusters(by_source, 0), *iter_dominated_clusters(by_target, 1)}


def iter_dominated_clusters(clusters: Iterable[ClusterScore], shared_side: int) -> Iterator[TemplatePair]:
    """Yield each cluster that is dominated by a frequent cluster with a higher mean score.

    The two have the same template on `shared_side`, and differ by a segment on the other side. They cannot
    both be complete translations, however well each of their pairs scores on its own. `clusters` must be
    sorted by their template on `shared_side`, so that only one group is in memory at a time.
    """
    for _, group in groupby(clusters, lambda cluster: cluster.templates[shared_side]):
        ranked_clusters = sorted(group, key=lambda cluster: -cluster.mean_score)
        competitors = [
            (cluster.mean_score, _TEMPLATE_TOKEN.findall(cluster.templates[1 - shared_side]))
            for cluster in ranked_clusters
            if cluster.pair_count >= MIN_TEMPLATE_COUNT
        ]
        if not competitors:
            continue
        for cluster in ranked_clusters:
            if _is_dominated(cluster.templates[1 - shared_side], cluster.mean_score, competitors):
                yield cluster.templates


def _is_dominated(template: str, mean_score: float, competitors: Sequence[tuple[float, list[str]]]) -> bool:
    """`competitors` holds each one's mean score and template tokens, in descending order of score."""
    tokens = _TEMPLATE_TOKEN.findall(template)
    stronger = takewhile(lambda competitor: competitor[0] > mean_score + _DOMINANCE_MARGIN, competitors)
    return any(_has_extra_segment(tokens, competitor_tokens) for _, competitor_tokens in stronger)


def _has_extra_segment(tokens: list[str], other_tokens: list[str]) -> bool:
    """Return whether one list is a subsequence of the other and is at least two tokens shorter."""
    if abs(len(tokens) - len(other_tokens)) < _MIN_SEGMENT_TOKENS:
        return False
    return LCSseq.similarity(tokens, other_tokens) == min(len(tokens), len(other_tokens))
