"""Align document pairs: score every cell with the prefilter, then encode only the uncertain sentences.

Monotonic document pairs are aligned by a CRF, and all others by local search. The links of a pair depend
only on its own sentences and the model. Pairs are processed together only to fill the encoder's batches.
"""

from collections.abc import Sequence
from itertools import islice

from builder.sentence_alignment.document import DocumentPair
from builder.sentence_alignment.document_features import build_batches, build_document_features
from builder.sentence_alignment.join_pruning import prune_joins
from builder.sentence_alignment.links import Link
from builder.sentence_alignment.local_search import LocalSearch
from builder.sentence_alignment.model import AlignmentModel
from builder.sentence_alignment.monotonic import MonotonicLattice, is_monotonic
from builder.sentence_alignment.similarity_matrix import SimilarityMatrix
from builder.sentence_alignment.weights import Weights
from builder.word_alignment.encoded_sentence import EncodedSentence, LanguageEncoders
from builder.word_alignment.lexicon import Lexicon

# For each round, the minimum match posterior per sentence to encode. The likeliest cells are encoded first,
# because the sentence order that they establish makes encoding most other cells unnecessary.
_ENCODING_THRESHOLDS = (0.2, 0.1, 0.07)
# Further rounds, down to the model's `min_encoding_posterior`. The round at 0 encodes every sentence.
EXTRA_ENCODING_THRESHOLDS = (0.03, 0.015, 0.007, 0.003, 0.0)
# A lexicon trained on fewer pairs gives true matches lower prefilter scores, so extra rounds are run.
_SMALL_LEXICON_PAIR_COUNT = 500
_SMALL_LEXICON_MIN_THRESHOLD = 0.015
_LOCAL_SEARCH_ROUND_COUNT = 6
# With fewer training sentences the prefilter is unreliable, and encoding every sentence takes seconds.
_MIN_SENTENCES_FOR_PREFILTER = 1_000


def align_document_pairs(
    pairs: Sequence[DocumentPair], languages: LanguageEncoders, model: AlignmentModel, weights: Weights
) -> list[dict[Link, float]]:
    """Return, for each pair, its links in source order with their match probabilities."""
    matrices = build_rescored_matrices(pairs, languages, model, weights)
    links_by_matrix = _align_monotonic(list(filter(is_monotonic, matrices)), languages, model.lexicon)
    remaining = [matrix for matrix in matrices if matrix not in links_by_matrix]
    links_by_matrix |= _align_by_local_search(remaining, languages, model.lexicon)
    wide_links = [[link for link in links_by_matrix[matrix] if link.size > 2] for matrix in matrices]
    encode_link_sentences(matrices, wide_links, languages)
    return [
        _sort_by_source(prune_joins(links_by_matrix[matrix], matrix, model.lexicon)) for matrix in matrices
    ]


def _align_monotonic(
    matrices: Sequence[SimilarityMatrix], languages: LanguageEncoders, lexicon: Lexicon
) -> dict[SimilarityMatrix, dict[Link, float]]:
    lattices = [MonotonicLattice(matrix, lexicon) for matrix in matrices]
    encode_link_sentences(matrices, [lattice.uncertain_links for lattice in lattices], languages)
    return {lattice.matrix: lattice.decode_links() for lattice in lattices}


def _align_by_local_search(
    matrices: Sequence[SimilarityMatrix], languages: LanguageEncoders, lexicon: Lexicon
) -> dict[SimilarityMatrix, dict[Link, float]]:
    searches = [LocalSearch(matrix, lexicon) for matrix in matrices]
    active_searches = searches
    for _ in range(_LOCAL_SEARCH_ROUND_COUNT):
        candidate_moves = {search: search.select_candidate_moves() for search in active_searches}
        active_searches = [search for search in active_searches if candidate_moves[search]]
        affected_links = [
            [link for move in candidate_moves[search] for link in move.removed + move.added]
            for search in active_searches
        ]
        encode_link_sentences([search.matrix for search in active_searches], affected_links, languages)
        for search in active_searches:
            search.apply_best_moves(candidate_moves[search])
    return {search.matrix: search.links for search in searches}


def _sort_by_source(links: dict[Link, float]) -> dict[Link, float]:
    return {link: links[link] for link in sorted(links, key=lambda link: link.source.start)}


def build_prefilter_matrices(
    pairs: Sequence[DocumentPair], languages: LanguageEncoders, model: AlignmentModel, weights: Weights
) -> list[SimilarityMatrix]:
    source_batch, target_batch = build_batches(pairs, languages, model)
    return [
        SimilarityMatrix(source, target, model, weights)
        for source, target in build_document_features(source_batch, target_batch, model)
    ]


def build_rescored_matrices(
    pairs: Sequence[DocumentPair], languages: LanguageEncoders, model: AlignmentModel, weights: Weights
) -> list[SimilarityMatrix]:
    """Build the prefilter matrices, and rescore their uncertain cells with the encoder."""
    matrices = build_prefilter_matrices(pairs, languages, model, weights)
    for threshold in get_encoding_thresholds(model):
        encode_uncertain_cells(matrices, threshold, languages)
    return matrices


def get_encoding_thresholds(model: AlignmentModel) -> list[float]:
    """Return the threshold of each round of encoding."""
    training_sentence_count = sum(statistics.sentence_count[0] for statistics in model.language_statistics)
    min_threshold = model.min_encoding_posterior
    if min_threshold == 0 or training_sentence_count < _MIN_SENTENCES_FOR_PREFILTER:
        return [0.0]
    if model.pair_count < _SMALL_LEXICON_PAIR_COUNT:
        min_threshold = min(min_threshold, _SMALL_LEXICON_MIN_THRESHOLD)
    extra_thresholds = [threshold for threshold in EXTRA_ENCODING_THRESHOLDS if threshold >= min_threshold]
    return [*_ENCODING_THRESHOLDS, *extra_thresholds]


def encode_uncertain_cells(
    matrices: Sequence[SimilarityMatrix], threshold: float, languages: LanguageEncoders
) -> None:
    """Run one round of encoding. A `threshold` of 0 encodes every sentence."""
    if threshold == 0:
        encode_all_sentences(matrices, languages)
        return
    links = [list(map(Link.from_cell, matrix.select_cells_to_encode(threshold))) for matrix in matrices]
    encode_link_sentences(matrices, links, languages)


def encode_all_sentences(matrices: Sequence[SimilarityMatrix], languages: LanguageEncoders) -> None:
    shapes = [matrix.posteriors.shape for matrix in matrices]
    links = [[Link(range(source_count), range(target_count))] for source_count, target_count in shapes]
    encode_link_sentences(matrices, links, languages)


def encode_link_sentences(
    matrices: Sequence[SimilarityMatrix],
    links_by_matrix: Sequence[Sequence[Link]],
    languages: LanguageEncoders,
) -> None:
    """Encode the sentences of each matrix's links, and add the encodings to that matrix."""
    source_encodings = _encode_side(matrices, links_by_matrix, languages, side=0)
    target_encodings = _encode_side(matrices, links_by_matrix, languages, side=1)
    for matrix, source, target in zip(matrices, source_encodings, target_encodings, strict=True):
        matrix.add_encodings(source, target)


def _encode_side(
    matrices: Sequence[SimilarityMatrix],
    links_by_matrix: Sequence[Sequence[Link]],
    languages: LanguageEncoders,
    side: int,
) -> list[dict[int, EncodedSentence]]:
    """Return each matrix's new encodings by sentence index. Sentences without words are skipped."""
    indices_by_matrix = []
    texts: list[str] = []
    for matrix, links in zip(matrices, links_by_matrix, strict=True):
        features = matrix.sides[side]
        requested = {index for link in links for index in link[side] if features.stem_counts[index]}
        missing = sorted(requested - matrix.encodings[side].keys())
        indices_by_matrix.append(missing)
        texts += [features.document.sentences[index] for index in missing]
    encodings = iter(languages[side].encode_sentences(texts))
    return [dict(zip(indices, islice(encodings, len(indices)), strict=True)) for indices in indices_by_matrix]
