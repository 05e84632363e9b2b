"""Convert linked articles to documents for alignment, and trace mined pairs back to their articles."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from builder.sentence_alignment.document import DocumentCollection, DocumentPair
from builder.sentence_alignment.mining import MinedPair
from builder.support.batching import batched
from builder.text.document import Document
from builder.wiki.article import Article
from builder.wiki.store import LinkedArticles

_ARTICLE_BATCH_SIZE = 200


def build_document_collection(articles: LinkedArticles) -> DocumentCollection:
    """Return a collection that reads its document pairs lazily from `articles`."""
    read_documents = partial(_read_document_pairs, articles)
    return DocumentCollection(articles.read_titles(), articles.read_sentence_counts(), read_documents)


def iter_article_texts(articles: LinkedArticles, side: int) -> Iterator[str]:
    """Yield the sentences of the source articles if `side` is 0, and of the target articles if it is 1."""
    for start in range(0, len(articles), _ARTICLE_BATCH_SIZE):
        for pair in articles.read_range(start, start + _ARTICLE_BATCH_SIZE):
            yield from (sentence.text for sentence in pair[side].sentences)


def collect_pair_origins(
    mined_pairs: Sequence[MinedPair], articles: LinkedArticles
) -> tuple[list[dict[str, Any]], pa.Table]:
    """Return the location of each mined pair, and the provenance table.

    A location has the article titles, the section and the index of the first sentence on each side. The table
    has one row of titles, page ids and revision ids for each article pair that `mined_pairs` refers to.
    """
    title_columns = {}
    source_sections = {}
    provenance_rows = []
    document_indices = dict.fromkeys(pair.document_index for pair in mined_pairs)
    for batch in batched(document_indices, _ARTICLE_BATCH_SIZE):
        for document_index, (source, target) in zip(batch, articles.read_pairs(batch), strict=True):
            title_columns[document_index] = {"source_title": source.title, "target_title": target.title}
            source_sections[document_index] = [sentence.section for sentence in source.sentences]
            id_columns = {
                "source_page_id": source.page_id,
                "source_revision_id": source.revision_id,
                "target_page_id": target.page_id,
                "target_revision_id": target.revision_id,
            }
            provenance_rows.append(title_columns[document_index] | id_columns)
    locations = [
        {
            **title_columns[pair.document_index],
            "section": source_sections[pair.document_index][pair.link.source.start],
            "source_sentence_index": pair.link.source.start,
            "target_sentence_index": pair.link.target.start,
        }
        for pair in mined_pairs
    ]
    return locations, pa.Table.from_pylist(provenance_rows)


def _read_document_pairs(articles: LinkedArticles, indices: Sequence[int]) -> list[DocumentPair]:
    return [
        DocumentPair(_convert_to_document(source), _convert_to_document(target))
        for source, target in articles.read_pairs(indices)
    ]


def _convert_to_document(article: Article) -> Document:
    texts = [sentence.text for sentence in article.sentences]
    continuation_flags = [sentence.continues_previous for sentence in article.sentences]
    return Document(texts, continuation_flags)
