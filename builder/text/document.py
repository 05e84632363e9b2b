"""A document as a sequence of sentences."""

from typing import NamedTuple


class Document(NamedTuple):
    sentences: list[str]
    # For each sentence, whether it directly follows the previous sentence in the same paragraph.
    continues_previous: list[bool]
    # Whether no text is missing between its paragraphs, so that a link may cross a paragraph break.
    is_contiguous: bool = False
