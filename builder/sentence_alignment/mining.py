"""The second pass: align every document pair of a collection in worker processes, with cached results."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from builder.sentence_alignment.aligner import align_document_pairs
from builder.sentence_alignment.document import DocumentCollection, DocumentPair
from builder.sentence_alignment.links import Link
from builder.sentence_alignment.model import AlignmentModel
from builder.sentence_alignment.weights import Weights
from builder.support.cache import Cache
from builder.support.progress import create_progress_bar
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair
from builder.word_alignment.encoded_sentence import LanguageEncoders

# Increment whenever the same documents would give a different model, or the same model different links.
MINING_VERSION = 9
_MIN_SENTENCES_PER_TASK = 3_000
_MAX_SENTENCES_PER_TASK = 20_000
# A cached link is (source start, source stop, target start, target stop, match probability).
_LINKS_DECODER = msgspec.msgpack.Decoder(list[tuple[int, int, int, int, float]])


class MinedPair(NamedTuple):
    # The index of its document pair in the collection.
    document_index: int
    link: Link
    texts: Pair
    # The probability that the two sides have related content.
    match_probability: float
    # Whether it directly follows another pair on both sides, in the same paragraph.
    continues_previous: bool


def concatenate_pairs(pairs: Sequence[MinedPair]) -> MinedPair:
    """Concatenate consecutive pairs into one, with the highest of their match probabilities."""
    first = pairs[0]
    last = pairs[-1]
    source_span = range(first.link.source.start, last.link.source.stop)
    target_span = range(first.link.target.start, last.link.target.stop)
    source_text = " ".join(pair.texts[0] for pair in pairs)
    target_text = " ".join(pair.texts[1] for pair in pairs)
    probability = max(pair.match_probability for pair in pairs)
    link = Link(source_span, target_span)
    return MinedPair(
        first.document_index, link, (source_text, target_text), probability, first.continues_previous
    )


def mine_pairs(
    documents: DocumentCollection,
    languages: LanguageEncoders,
    model: AlignmentModel,
    weights: Weights,
    cache: Cache,
    workers: WorkerPool,
) -> list[MinedPair]:
    """Align every alignable document pair. `cache` must be specific to the model, weights and encoder."""
    sentence_count = sum(map(sum, documents.sentence_counts))
    sentences_per_task = workers.choose_task_size(
        sentence_count, _MIN_SENTENCES_PER_TASK, _MAX_SENTENCES_PER_TASK
    )
    tasks = documents.group_into_tasks(documents.alignable_indices, sentences_per_task)
    miner = _Miner(documents.read_pairs, languages, model, weights, cache)
    mined_pairs: list[MinedPair] = []
    with create_progress_bar("Aligning", sum(map(len, tasks)), "articles") as bar:
        for task, task_pairs in zip(tasks, workers.map(miner, tasks), strict=True):
            mined_pairs += task_pairs
            bar.update(len(task))
    return mined_pairs


@dataclass(frozen=True)
class _Miner:
    """A picklable callable that aligns the document pairs of one task."""

    read_pairs: Callable[[Sequence[int]], list[DocumentPair]]
    languages: LanguageEncoders
    model: AlignmentModel
    weights: Weights
    cache: Cache

    def __call__(self, document_indices: list[int]) -> list[MinedPair]:
        pairs = self.read_pairs(document_indices)

        def align_missing(missing_indices: list[int]) -> Iterator[bytes]:
            missing_pairs = [pairs[index] for index in missing_indices]
            return map(
                _serialize_links,
                align_document_pairs(missing_pairs, self.languages, self.model, self.weights),
            )

        serialized_links = self.cache.get_or_compute(list(map(_build_cache_key, pairs)), align_missing)
        mined_pairs: list[MinedPair] = []
        for document_index, pair, content in zip(document_indices, pairs, serialized_links, strict=True):
            mined_pairs += build_mined_pairs(document_index, pair, _deserialize_links(content))
        return mined_pairs


def _build_cache_key(pair: DocumentPair) -> str:
    return msgspec.json.encode(pair).decode()


def build_mined_pairs(
    document_index: int, pair: DocumentPair, links: dict[Link, float]
) -> Iterator[MinedPair]:
    link_stops = {(link.source.stop, link.target.stop) for link in links}
    for link, probability in links.items():
        continues_previous = (
            (link.source.start, link.target.start) in link_stops
            and pair.source.continues_previous[link.source.start]
            and pair.target.continues_previous[link.target.start]
        )
        yield MinedPair(document_index, link, link.get_texts(pair), probability, continues_previous)


def _serialize_links(links: dict[Link, float]) -> bytes:
    rows = [
        (link.source.start, link.source.stop, link.target.start, link.target.stop, round(probability, 3))
        for link, probability in links.items()
    ]
    return msgspec.msgpack.encode(rows)


def _deserialize_links(content: bytes) -> dict[Link, float]:
    rows = _LINKS_DECODER.decode(content)
    return {
        Link(range(source_start, source_stop), range(target_start, target_stop)): probability
        for source_start, source_stop, target_start, target_stop, probability in rows
    }
