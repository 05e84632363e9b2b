"""The corpus-level statistics that the classifier uses. They need no encoder."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from builder.cleaning.features import LengthRatios
from builder.cleaning.slot_lexicon import SlotLexicon
from builder.cleaning.template_clusters import TemplateClusters, build_template_clusters
from builder.cleaning.trim_candidates import find_non_final_suffixes
from builder.languages import Profile
from builder.support.memory import release_free_memory
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair
from builder.word_alignment.lexicon import LONG_STEM_LENGTH, SHORT_STEM_LENGTH, Lexicon, train_lexicon
from builder.word_alignment.named_entities import NamedEntityMatcher
from builder.word_alignment.pretrained_lexicon import PretrainedLexicon, load_pretrained_lexicon

# A larger sample costs time and memory, and adds little accuracy.
_MAX_SAMPLE_SIZE = 300_000
# The median length ratios are shrunk towards 0 as if this many more pairs had sides of equal length.
_RATIO_PRIOR_COUNT = 20
# The length ratios and the non-final suffixes are estimated from at most this many pairs.
_MAX_REPRESENTATIVE_PAIRS = 10_000
# Up to this many pairs take less time than starting a worker.
_MAX_IN_PROCESS_PAIRS = 1_000


class CorpusStatistics(NamedTuple):
    # On short stems and on long stems. The pretrained lexicons, if there are any, are their priors.
    lexicons: tuple[Lexicon, Lexicon]
    entity_matcher: NamedEntityMatcher
    template_clusters: TemplateClusters
    slot_lexicon: SlotLexicon
    median_ratios: LengthRatios
    # For each side, the word suffixes that rarely end a sentence.
    non_final_suffixes: list[set[str]]


def estimate_corpus_statistics(
    pairs: Sequence[Pair],
    profiles: tuple[Profile, Profile],
    workers: WorkerPool,
    titles: Sequence[Pair] = (),
    pretrained: PretrainedLexicon | None = None,
) -> CorpusStatistics:
    """Estimate the statistics of `pairs`. `titles` of linked documents are training data for names.

    `pretrained` defaults to the bundled lexicon of the two languages, if there is one.
    """
    pretrained = pretrained or load_pretrained_lexicon(profiles[0].code, profiles[1].code)
    common_word_hashes = pretrained.common_word_hashes if pretrained else (frozenset[int](), frozenset[int]())
    vocabularies = profiles[0].vocabulary, profiles[1].vocabulary
    # Sampled by hash, so that the result is independent of the order and stable when a few pairs are added.
    sample = sorted(pairs, key=_get_sampling_key)[:_MAX_SAMPLE_SIZE]
    clusters, templates_by_pair = build_template_clusters(sample)
    distinct_pairs = list(templates_by_pair)
    # A cluster's total weight is the square root of its size, or a bot's repeated error would be learnt.
    pair_weights = [clusters.get_size(templates) ** -0.5 for templates in templates_by_pair.values()]
    templated_pairs = [pair for pair in sample if clusters.has_frequent_template(templates_by_pair[pair])]
    representative_by_cluster = {
        templates: pair for pair, templates in islice(templates_by_pair.items(), _MAX_REPRESENTATIVE_PAIRS)
    }
    jobs: list[Callable[[], Any]] = [
        partial(NamedEntityMatcher, *vocabularies, distinct_pairs, titles, common_word_hashes),
        partial(train_lexicon, distinct_pairs, pair_weights, SHORT_STEM_LENGTH),
        partial(train_lexicon, distinct_pairs, pair_weights, LONG_STEM_LENGTH),
        partial(SlotLexicon, templated_pairs),
        partial(_estimate_ratios_and_suffixes, list(representative_by_cluster.values())),
    ]
    map_jobs = workers.map if len(distinct_pairs) > _MAX_IN_PROCESS_PAIRS else map
    entity_matcher, short_lexicon, long_lexicon, slot_lexicon, (ratios, suffixes) = map_jobs(_run_job, jobs)
    short_prior, long_prior = pretrained.lexicons if pretrained else (None, None)
    lexicons = replace(short_lexicon, prior=short_prior), replace(long_lexicon, prior=long_prior)
    return CorpusStatistics(lexicons, entity_matcher, clusters, slot_lexicon, ratios, suffixes)


def _run_job(job: Callable[[], Any]) -> Any:
    result = job()
    release_free_memory()
    return result


def _get_sampling_key(pair: Pair) -> tuple[int, Pair]:
    return zlib.crc32("".join(pair).encode()), pair


def _estimate_ratios_and_suffixes(pairs: Sequence[Pair]) -> tuple[LengthRatios, list[set[str]]]:
    ratios = list(map(LengthRatios.from_pair, pairs))
    medians = np.median(ratios or [LengthRatios(0, 0)], axis=0)
    shrunk_medians = medians * len(ratios) / (len(ratios) + _RATIO_PRIOR_COUNT)
    suffixes = [find_non_final_suffixes(pair[side] for pair in pairs) for side in (0, 1)]
    return LengthRatios(*shrunk_medians.tolist()), suffixes
