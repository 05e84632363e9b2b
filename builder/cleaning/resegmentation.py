"""Realigns bot-written sentences by their clauses, so that all articles of a template get the same links.

The aligner decides each article alone. It links a template's sentences differently from one article to the
next, or makes the same error in all of them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from builder.cleaning.clause_alignment import ClauseAlignment, align_clauses
from builder.cleaning.clause_scorer import ClauseScorer
from builder.cleaning.clauses import (
    Clause,
    ClausePair,
    ClauseSplitter,
    ClauseStatistics,
    count_clauses,
    estimate_clause_statistics,
)
from builder.cleaning.template_checker import get_template_lists
from builder.sentence_alignment.document import DocumentCollection, DocumentPair
from builder.sentence_alignment.links import Link
from builder.sentence_alignment.local_search import MAX_LINK_SIZE
from builder.sentence_alignment.mining import MinedPair, build_mined_pairs
from builder.support.batching import batched
from builder.word_alignment.encoded_sentence import LanguageEncoders

# The sentences within this distance of a templated link are examined, even if they are unaligned.
_WINDOW_RADIUS = 3
_MAX_SKIPPED_SENTENCES = 3
_DOCUMENT_BATCH_SIZE = 200
# The match probability of a link that the clauses support is at least this.
_MIN_MATCH_PROBABILITY = 0.9
# The clauses of some sentences of one document, by sentence index in ascending order.
_SentenceClauses = dict[int, list[Clause]]


class _Block(NamedTuple):
    """Sentences of one document pair that are aligned together. They need not be contiguous."""

    source: _SentenceClauses
    target: _SentenceClauses

    @property
    def clauses(self) -> ClausePair:
        source, target = ([clause for clauses in side.values() for clause in clauses] for side in self)
        return source, target


def resegment_templates(
    mined: Sequence[MinedPair], documents: DocumentCollection, languages: LanguageEncoders
) -> list[MinedPair]:
    """Return `mined`, in order, with the links among bot-written sentences chosen by their clusters."""
    pairs_by_document = defaultdict(list)
    for pair in mined:
        pairs_by_document[pair.document_index].append(pair)
    windows, splitters = _read_windows(mined, documents)
    window_statistics = count_clauses(splitters, [window.clauses for window in windows.values()])
    blocks = {
        index: _select_templated(window, pairs_by_document[index], window_statistics)
        for index, window in windows.items()
    }
    statistics = count_clauses(splitters, [block.clauses for block in blocks.values()])
    templates = {
        index: get_template_lists(block.clauses)
        for index, block in blocks.items()
        if statistics.is_templated_pair(block.clauses)
    }
    alignments = align_clauses(templates.values(), ClauseScorer(languages, statistics))
    for index, document_pair in _iter_document_pairs(documents, list(templates)):
        links = _find_sentence_links(blocks[index], alignments[templates[index]])
        valid_links = [link for link in links if _is_within_paragraphs(link, document_pair)]
        probabilities = _replace_links(pairs_by_document[index], valid_links)
        pairs_by_document[index] = list(build_mined_pairs(index, document_pair, probabilities))
    return [pair for pairs in pairs_by_document.values() for pair in pairs]


def _iter_document_pairs(
    documents: DocumentCollection, indices: Sequence[int]
) -> Iterator[tuple[int, DocumentPair]]:
    for batch in batched(indices, _DOCUMENT_BATCH_SIZE):
        yield from zip(batch, documents.read_pairs(batch), strict=True)


def _read_windows(
    mined: Sequence[MinedPair], documents: DocumentCollection
) -> tuple[dict[int, _Block], tuple[ClauseSplitter, ClauseSplitter]]:
    """Return the sentences around the templated links by document index, and the splitters fitted on them."""
    links_by_document = _find_templated_links(mined)
    sentences_by_side: list[list[dict[int, str]]] = [[], []]
    for index, document_pair in _iter_document_pairs(documents, list(links_by_document)):
        for side, document in enumerate(document_pair):
            spans = [link[side] for link in links_by_document[index]]
            sentences_by_side[side].append(_select_window(document.sentences, spans))
    source_splitter, sources = _split_windows(sentences_by_side[0])
    target_splitter, targets = _split_windows(sentences_by_side[1])
    windows = dict(zip(links_by_document, map(_Block, sources, targets), strict=True))
    return windows, (source_splitter, target_splitter)


def _find_templated_links(mined: Sequence[MinedPair]) -> dict[int, list[Link]]:
    statistics, clause_pairs = estimate_clause_statistics([pair.texts for pair in mined])
    links_by_document = defaultdict(list)
    for pair, clauses in zip(mined, clause_pairs, strict=True):
        if statistics.is_templated_pair(clauses):
            links_by_document[pair.document_index].append(pair.link)
    return links_by_document


def _select_window(sentences: Sequence[str], spans: Sequence[range]) -> dict[int, str]:
    indices = {
        index for span in spans for index in range(span.start - _WINDOW_RADIUS, span.stop + _WINDOW_RADIUS)
    }
    return {index: sentences[index] for index in sorted(indices) if 0 <= index < len(sentences)}


def _split_windows(windows: Sequence[dict[int, str]]) -> tuple[ClauseSplitter, list[_SentenceClauses]]:
    texts = [text for window in windows for text in window.values()]
    splitter, clauses_by_text = ClauseSplitter.fit_and_split(texts)
    clauses = iter(clauses_by_text)
    return splitter, [dict(zip(window, islice(clauses, len(window)), strict=True)) for window in windows]


def _select_templated(window: _Block, pairs: Sequence[MinedPair], statistics: ClauseStatistics) -> _Block:
    """Keep the templated sentences, unless the aligner linked them to a sentence that is not kept.

    Sentences with one template in one document differ only in their slots, so they are left to the aligner.
    """
    kept_sentences = set()
    for side, sentences in enumerate(window):
        templates = {
            index: tuple(clause.template for clause in clauses) for index, clauses in sentences.items()
        }
        counts = Counter(templates.values())
        kept_sentences |= {
            (side, index)
            for index, clauses in sentences.items()
            if counts[templates[index]] == 1 and statistics.is_templated(side, clauses)
        }
    for pair in pairs:
        if not kept_sentences.issuperset(pair.link.sentence_ids):
            kept_sentences.difference_update(pair.link.sentence_ids)
    source, target = (
        {index: clauses for index, clauses in sentences.items() if (side, index) in kept_sentences}
        for side, sentences in enumerate(window)
    )
    return _Block(source, target)


def _find_sentence_links(block: _Block, alignment: ClauseAlignment) -> Iterator[Link]:
    """Yield each connected component of the sentences that clause links join.

    A link may span a sentence that has no counterpart, which trimming then removes.
    """
    sentence_by_clause = [[index for index, clauses in side.items() for _ in clauses] for side in block]
    components: list[set[tuple[int, int]]] = []
    for link in alignment.links:
        component = {(side, sentence_by_clause[side][index]) for side, index in link.sentence_ids}
        for overlapping in [other for other in components if other & component]:
            components.remove(overlapping)
            component |= overlapping
        components.append(component)
    unaligned = {(side, index) for side in (0, 1) for index in block[side]}.difference(*components)
    for component in components:
        sources = [index for side, index in component if side == 0]
        targets = [index for side, index in component if side == 1]
        link = Link(range(min(sources), max(sources) + 1), range(min(targets), max(targets) + 1))
        skipped = set(link.sentence_ids) - component
        if (
            len(component) <= MAX_LINK_SIZE
            and len(skipped) <= _MAX_SKIPPED_SENTENCES
            and skipped <= unaligned
        ):
            yield link


def _is_within_paragraphs(link: Link, pair: DocumentPair) -> bool:
    return all(pair[side].continues_previous[index] for side in (0, 1) for index in link[side][1:])


def _replace_links(pairs: Sequence[MinedPair], links: Sequence[Link]) -> dict[Link, float]:
    """Return `links` and the links of `pairs` that overlap none of them, with their match probabilities."""
    probabilities = dict.fromkeys(links, _MIN_MATCH_PROBABILITY)
    linked_sentences = {sentence for link in links for sentence in link.sentence_ids}
    for pair in pairs:
        if pair.link in probabilities or linked_sentences.isdisjoint(pair.link.sentence_ids):
            probabilities[pair.link] = max(pair.match_probability, probabilities.get(pair.link, 0))
    return {link: probabilities[link] for link in sorted(probabilities, key=lambda link: link.source.start)}
