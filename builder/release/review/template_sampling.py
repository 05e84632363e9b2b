"""Selection of a release's largest template clusters for review."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from rapidfuzz.distance import Indel

from builder.cleaning.masking import NAME_MASK, NUMBER_MASK, mask_names_and_numbers
from builder.cleaning.template_clusters import MIN_TEMPLATE_COUNT, TemplateExtractor, TemplatePair
from builder.languages import Profile
from builder.release.grouping.batches import HashArray, hash_texts
from builder.release.grouping.document_splits import RowMask
from builder.release.pair_table import TEXT_COLUMNS, list_text_pairs
from builder.release.reader import read_release_pairs
from builder.release.schema import FILTER_RULE
from builder.release.stored import Row
from builder.reviews.templates import (
    MEMBER_RULES,
    compute_template_id,
    create_template,
    find_consistent_members,
    match_templates,
)
from builder.text.tokenization import Pair

EXAMPLE_COUNT = 3
# Templates are derived from a sample of at most this many pairs.
MAX_SAMPLED_PAIRS = 100_000
# Twice the most items on a page. The sample has room for six members of each.
_MAX_CLUSTERS = 10_000
# The number of a cluster's members, evenly spaced, that the examples are chosen from.
_MAX_EXAMPLE_CANDIDATES = 50
_PLACEHOLDERS = str.maketrans({NAME_MASK: "⟨…⟩", NUMBER_MASK: "⟨0⟩"})


def select_template_rows(
    directory: Path, count: int, judged_ids: Container[str], profiles: Sequence[Profile]
) -> list[Row]:
    """Return a row for each of the `count` largest clusters, omitting the templates in `judged_ids`.

    Memory holds a few numbers for each pair, and the text of only a sample. The counts are exact.
    """
    pairs = _hash_pairs(directory)
    is_member, is_sampled = _sample_clusters(pairs)
    sample = list(chain.from_iterable(batch for _, batch in _read_rows(directory, is_sampled)))
    template_ids = _find_template_ids(sample)
    sizes: Counter[TemplatePair] = Counter()
    kept_counts: Counter[TemplatePair] = Counter()
    for rows, batch in _read_rows(directory, is_member):
        for template, indices in match_templates(batch, template_ids).items():
            sizes[template] += len(indices)
            kept_counts[template] += int(pairs.is_kept[rows[indices]].sum())
    indices_by_template = match_templates(sample, template_ids)
    templates = [
        template
        for template, indices in indices_by_template.items()
        if len(indices) >= MIN_TEMPLATE_COUNT and compute_template_id(template) not in judged_ids
    ]
    templates.sort(key=lambda template: -sizes[template])
    return [
        {
            "id": compute_template_id(template),
            "source": template[0].translate(_PLACEHOLDERS),
            "target": template[1].translate(_PLACEHOLDERS),
            "template": template,
            "size": sizes[template],
            "kept": kept_counts[template],
            "examples": _select_examples(
                template, [sample[index] for index in indices_by_template[template]], profiles
            ),
        }
        for template in templates[:count]
    ]


class _HashedPairs(NamedTuple):
    # The row of each distinct pair's first copy, and the hash of its text with names and numbers masked.
    first_rows: NDArray[np.intp]
    cluster_hashes: HashArray
    # For each row, whether the release keeps any copy of its pair.
    is_kept: RowMask


def _hash_pairs(directory: Path) -> _HashedPairs:
    text_parts = [np.empty(0, np.uint64)]
    cluster_parts = [np.empty(0, np.uint64)]
    kept_parts = [np.empty(0, bool)]
    for table in _read_candidates(directory):
        masked = [mask_names_and_numbers(table[name]).to_pylist() for name in TEXT_COLUMNS]
        cluster_parts.append(hash_texts(map("\n".join, zip(*masked, strict=True))))
        text_parts.append(hash_texts(map("\n".join, list_text_pairs(table))))
        kept_parts.append(pc.equal(table["rule"], FILTER_RULE).fill_null(True).to_numpy())
    text_hashes = np.concatenate(text_parts)
    first_rows = np.sort(np.unique(text_hashes, return_index=True)[1])
    is_kept = np.isin(text_hashes, text_hashes[np.concatenate(kept_parts)])
    return _HashedPairs(first_rows, np.concatenate(cluster_parts)[first_rows], is_kept)


def _sample_clusters(pairs: _HashedPairs) -> tuple[RowMask, RowMask]:
    """Return the rows of the largest clusters, and an evenly spaced sample that has members of each."""
    rows_by_cluster = pairs.first_rows[np.argsort(pairs.cluster_hashes, kind="stable")]
    _, sizes = np.unique(pairs.cluster_hashes, return_counts=True)
    starts = np.cumsum(sizes) - sizes
    largest = np.argsort(-sizes, kind="stable")[:_MAX_CLUSTERS]
    largest = largest[sizes[largest] >= MIN_TEMPLATE_COUNT]
    max_members = MAX_SAMPLED_PAIRS
    while np.minimum(sizes[largest], max_members).sum() > MAX_SAMPLED_PAIRS:
        max_members //= 2
    is_member = np.zeros(len(pairs.is_kept), bool)
    is_sampled = np.zeros(len(pairs.is_kept), bool)
    for start, size in zip(starts[largest], sizes[largest], strict=True):
        rows = rows_by_cluster[start : start + size]
        is_member[rows] = True
        is_sampled[rows[np.linspace(0, size - 1, min(size, max_members)).round().astype(int)]] = True
    return is_member, is_sampled


def _find_template_ids(pairs: Sequence[Pair]) -> set[str]:
    extractor = TemplateExtractor.fit([source for source, _ in pairs], [target for _, target in pairs])
    clusters = defaultdict(list)
    for pair, key in zip(pairs, extractor.extract(pairs), strict=True):
        clusters[key].append(pair)
    return {
        compute_template_id(create_template(members))
        for members in clusters.values()
        if len(members) >= MIN_TEMPLATE_COUNT
    }


def _read_rows(directory: Path, mask: RowMask) -> Iterator[tuple[NDArray[np.intp], list[Pair]]]:
    """Yield the indices and the texts of the candidates in `mask`, a batch at a time."""
    start = 0
    for table in _read_candidates(directory):
        rows = np.flatnonzero(mask[start : start + len(table)])
        yield start + rows, list_text_pairs(table.take(rows))
        start += len(table)


def _read_candidates(directory: Path) -> Iterator[pa.Table]:
    """Yield the pairs that a verdict on their template could remove or restore."""
    for table in read_release_pairs(directory, with_dropped=True, with_splits=False):
        yield table.filter(~pc.field("rule").isin(sorted(MEMBER_RULES)))


def _select_examples(
    template: TemplatePair, members: Sequence[Pair], profiles: Sequence[Profile]
) -> list[Pair]:
    """Choose dissimilar members by farthest-first traversal.

    Members whose own names or figures differ are avoided, since they would get a good template judged wrong.
    """
    candidates = list(members[:: max(len(members) // _MAX_EXAMPLE_CANDIDATES, 1)])
    consistent = list(compress(candidates, find_consistent_members(template, candidates, profiles)))
    if len(consistent) >= EXAMPLE_COUNT:
        candidates = consistent
    examples = [candidates.pop(0)]

    def compute_min_distance(pair: Pair) -> float:
        return min(Indel.normalized_distance(" ".join(pair), " ".join(example)) for example in examples)

    while len(examples) < EXAMPLE_COUNT:
        examples.append(max(candidates, key=compute_min_distance))
        candidates.remove(examples[-1])
    return examples
