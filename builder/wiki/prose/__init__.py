"""Extract the rendered sentences of a page from its wikitext. An incomplete sentence is dropped."""

from builder.wiki.prose.extractor import ExtractionResult, SentenceExtractor
from builder.wiki.prose.limits import MAX_PAGE_BYTES

__all__ = ["MAX_PAGE_BYTES", "ExtractionResult", "SentenceExtractor"]
