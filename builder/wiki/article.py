"""The output types of the wiki stage."""

from typing import Literal, NamedTuple

# "lead" is the text before the first heading, and "facts" is the rest of the article.
Section = Literal["lead", "facts"]


class Sentence(NamedTuple):
    """A sentence's index is its position in `Article.sentences`."""

    text: str
    section: Section
    # Whether it directly follows the previous sentence in one paragraph, with no dropped sentence between.
    continues_previous: bool


class Article(NamedTuple):
    title: str
    page_id: int
    revision_id: int
    sentences: list[Sentence]


class ArticlePair(NamedTuple):
    source: Article
    target: Article
