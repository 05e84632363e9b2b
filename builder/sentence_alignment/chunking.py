"""Split long document pairs into chunks at confident anchor points, found without the encoder."""

from collections.abc import Sequence
from itertools import compress, groupby, pairwise

import numpy as np

from builder.sentence_alignment.document import DocumentCollection, DocumentPair
from builder.sentence_alignment.document_features import DocumentBatch, build_batches
from builder.sentence_alignment.links import Cell, Link
from builder.sentence_alignment.mining import MinedPair
from builder.sentence_alignment.monotonic import find_longest_increasing_subsequence
from builder.word_alignment.encoded_sentence import LanguageEncoders

# Every _CHUNK_SIZE source sentences, a window of _WINDOW_SIZE sentences is searched for in the whole target.
_CHUNK_SIZE = 250
_WINDOW_SIZE = 40
# An anchor is the midpoint of a diagonal run of cells whose summed similarity has at least this z-score.
_RUN_LENGTH = 6
_MIN_RUN_Z_SCORE = 5
# Runs within this fraction of the best are all kept, so a repeated passage gives an anchor per occurrence.
_MIN_FRACTION_OF_BEST_RUN = 0.99
# A chunk is unbalanced if its log ratio of sentence counts is at least this far from the median.
_MAX_LOG_RATIO_DEVIATION = 0.2


class ChunkedDocuments:
    """Each chunk is aligned as a separate document pair, so time and memory are linear in the chunk count."""

    def __init__(self, pairs: Sequence[DocumentPair], languages: LanguageEncoders) -> None:
        # For each chunk, the index of its document pair and its spans in that pair.
        self.chunk_locations = [
            (document_index, spans)
            for document_index, pair in enumerate(pairs)
            for spans in _find_chunk_spans(pair, languages)
        ]
        self.chunks = [
            pairs[document_index].select_spans(*spans) for document_index, spans in self.chunk_locations
        ]
        self.collection = DocumentCollection.from_pairs(self.chunks)

    def restore_indices(self, pair: MinedPair) -> MinedPair:
        """Convert the pair's chunk index and chunk-relative link to those of the original documents."""
        document_index, spans = self.chunk_locations[pair.document_index]
        source_span = spans.source[pair.link.source.start : pair.link.source.stop]
        target_span = spans.target[pair.link.target.start : pair.link.target.stop]
        link = Link(source_span, target_span)
        return MinedPair(document_index, link, pair.texts, pair.match_probability, pair.continues_previous)


def _find_chunk_spans(pair: DocumentPair, languages: LanguageEncoders) -> list[Link]:
    boundaries = [(0, 0), *_find_split_points(pair, languages), pair.sentence_counts]
    return [
        Link(range(source_start, source_stop), range(target_start, target_stop))
        for (source_start, target_start), (source_stop, target_stop) in pairwise(boundaries)
    ]


def _find_split_points(pair: DocumentPair, languages: LanguageEncoders) -> list[Cell]:
    """Return the first cell of each chunk but the first. A short or mostly reordered pair is not split."""
    source_count, target_count = pair.sentence_counts
    window_starts = range(_CHUNK_SIZE, source_count - _CHUNK_SIZE // 2, _CHUNK_SIZE)
    if not window_starts or target_count <= _CHUNK_SIZE:
        return []
    source, target = build_batches([pair], languages, None)
    anchor_scores: dict[Cell, float] = {}
    for window_start in window_starts:
        anchor_scores |= _find_anchors(source, target, window_start)
    monotonic_anchors = find_longest_increasing_subsequence(list(anchor_scores))
    split_points = [
        max(anchors, key=anchor_scores.__getitem__)
        for _, anchors in groupby(monotonic_anchors, _get_window_index)
    ]
    anchored_window_count = len(set(map(_get_window_index, anchor_scores)))
    if 2 * len(split_points) <= anchored_window_count:
        return []
    return _drop_unbalanced_split_points(split_points, pair.sentence_counts)


def _get_window_index(anchor: Cell) -> int:
    return anchor[0] // _CHUNK_SIZE


def _drop_unbalanced_split_points(split_points: list[Cell], sentence_counts: tuple[int, int]) -> list[Cell]:
    """Drop each point between two unbalanced chunks: it may have matched a repetition of its passage."""
    chunk_sizes = np.diff([(0, 0), *split_points, sentence_counts], axis=0)  # (chunk, side)
    log_ratios = np.diff(np.log(chunk_sizes)).ravel()
    is_balanced = np.abs(log_ratios - np.median(log_ratios)) < _MAX_LOG_RATIO_DEVIATION
    return list(compress(split_points, is_balanced[:-1] | is_balanced[1:]))


def _find_anchors(source: DocumentBatch, target: DocumentBatch, window_start: int) -> dict[Cell, float]:
    """Return a window's anchors, each scored by the less similar of the two cells that it separates."""
    window = slice(window_start, window_start + _WINDOW_SIZE)
    static_cosines = target.static_embeddings @ source.static_embeddings[window].T
    ngram_cosines = (target.ngram_vectors @ source.ngram_vectors[window].T).toarray()
    similarity = (static_cosines + np.sqrt(ngram_cosines)).T  # (window, target)
    similarity -= similarity.mean(axis=1, keepdims=True)
    # The sum over the diagonal run that starts at each cell.
    run_scores = sum(
        similarity[offset : offset - _RUN_LENGTH, offset : offset - _RUN_LENGTH]
        for offset in range(_RUN_LENGTH)
    )
    row_thresholds = np.max(run_scores, axis=1, keepdims=True) * _MIN_FRACTION_OF_BEST_RUN
    thresholds = np.maximum(row_thresholds, _MIN_RUN_Z_SCORE * np.std(run_scores))
    midpoints = np.argwhere(run_scores > thresholds) + _RUN_LENGTH // 2
    return {
        (window_start + row, column): min(similarity[row - 1, column - 1], similarity[row, column])
        for row, column in midpoints.tolist()
    }
