"""Evaluate sentence splitting and extraction against razdel and mwparserfromhell baselines."""

import bz2
import gzip
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple
from xml.etree import ElementTree

import mwparserfromhell
import razdel

from builder.languages import load_profile
from builder.text.sentence_splitter import SentenceSplitter
from builder.wiki.prose import SentenceExtractor
from testbed import SHARED

# The sentences of each document.
Documents = list[list[str]]

# The language code of each sample of a real dump.
SAMPLE_LANGUAGES = {"ruwiki-2020-head": "ru", "berlin-ru": "ru", "berlin-ba": "ba", "berlin-tt": "tt"}
# A baseline sentence is recalled if the extracted text has at least this fraction of its word bigrams.
_MIN_BIGRAM_RECALL = 0.8
_RESIDUAL_MARKUP = re.compile(
    r"\{\{|\}\}|\[\[|\]\]|''|[|]|</?[a-z]+|&#?\w+;|__|==|\(\W{0,3}\)|\([,;]|[,;]\)|«»"
)
_FINAL_TERMINATOR = re.compile(r"[.!?…][»”\")]*$")
# A word of three or more characters and a terminator. It is a boundary unless group 1 is lowercase.
_INNER_BOUNDARY = re.compile(r"\w{3}[»”\")]?[.!?…]+[»”\")]? [—–-]? ?[«“\"]?(\w)")


class BoundaryScore(NamedTuple):
    gold_count: int
    # Each error is given as its context, with "|" at the boundary.
    false_negatives: list[str]
    false_positives: list[str]

    @property
    def error_count(self) -> int:
        return len(self.false_negatives) + len(self.false_positives)

    @property
    def f1(self) -> float:
        true_positive_count = self.gold_count - len(self.false_negatives)
        return 2 * true_positive_count / (2 * true_positive_count + self.error_count)


class ExtractionScore(NamedTuple):
    sentence_count: int
    # The extracted sentences that contain residual markup.
    markup_count: int
    baseline_count: int
    # The baseline sentences that the extracted text contains.
    recalled_count: int


def score_boundaries(documents: Documents, split_text: Callable[[str], Iterable[str]]) -> BoundaryScore:
    """Score `split_text` on each document joined into one paragraph. The paragraph's end is not counted."""
    false_negatives = []
    false_positives = []
    for sentences in documents:
        text = " ".join(sentences)
        gold = _compute_boundary_offsets(sentences)
        predicted = _compute_boundary_offsets(list(split_text(text)))
        false_negatives += [_format_context(text, offset) for offset in sorted(gold - predicted)]
        false_positives += [_format_context(text, offset) for offset in sorted(predicted - gold)]
    gold_count = sum(len(sentences) - 1 for sentences in documents)
    return BoundaryScore(gold_count, false_negatives, false_positives)


def compare_splitters(documents: Documents, language_code: str) -> tuple[BoundaryScore, BoundaryScore]:
    """Return the scores of `SentenceSplitter` and of the razdel baseline."""
    profile = load_profile(language_code)
    splitter = SentenceSplitter(profile.prose, profile.alphabet)
    score = score_boundaries(documents, lambda text: splitter.split(text)[0])
    baseline_score = score_boundaries(documents, _split_with_razdel)
    return score, baseline_score


def read_documents(relative_path: str, column: str) -> Documents:
    """Read `column` of a TSV file whose first column is the document id.

    Rows without a final terminator, which are mostly headlines, are omitted.
    """
    data = (SHARED / "data" / relative_path).read_bytes()
    if relative_path.endswith(".gz"):
        data = gzip.decompress(data)
    rows = [line.split("\t") for line in data.decode().rstrip("\n").split("\n")]
    column_index = rows[0].index(column)
    documents = [
        [" ".join(row[column_index].split()) for row in document_rows]
        for _, document_rows in groupby(rows[1:], itemgetter(0))
    ]
    return _filter_rows(documents, _FINAL_TERMINATOR.search)


def drop_multi_sentence_rows(documents: Documents) -> Documents:
    """Remove the rows that contain several sentences, since their inner boundaries are not annotated."""

    def is_single_sentence(row: str) -> bool:
        return all(match[1].islower() for match in _INNER_BOUNDARY.finditer(row))

    return _filter_rows(documents, is_single_sentence)


def score_extraction(sample_name: str, language_code: str) -> ExtractionScore:
    """Measure residual markup, and recall of the baseline's sentences, on a sample dump."""
    extractor = SentenceExtractor(load_profile(language_code))
    sentence_count = 0
    markup_count = 0
    baseline_count = 0
    recalled_count = 0
    for title, wikitext in read_sample_articles(sample_name).items():
        sentences = [sentence.text for sentence in extractor.extract_sentences(wikitext, title).sentences]
        sentence_count += len(sentences)
        markup_count += sum(bool(_RESIDUAL_MARKUP.search(sentence)) for sentence in sentences)
        extracted_bigrams = _collect_word_bigrams(" ".join(sentences))
        for baseline_sentence in _extract_baseline_sentences(wikitext):
            baseline_count += 1
            bigrams = _collect_word_bigrams(baseline_sentence)
            if len(bigrams & extracted_bigrams) >= _MIN_BIGRAM_RECALL * len(bigrams):
                recalled_count += 1
    return ExtractionScore(sentence_count, markup_count, baseline_count, recalled_count)


def read_sample_articles(sample_name: str) -> dict[str, str]:
    """Return the wikitext of each article in a sample dump, by title."""
    path = SHARED / f"data/wikipedia/{sample_name}.xml.bz2"
    root = ElementTree.fromstring(bz2.decompress(path.read_bytes()))
    return {
        page.findtext("{*}title", ""): page.findtext("{*}revision/{*}text", "")
        for page in root.iterfind("{*}page")
        if page.findtext("{*}ns") == "0" and page.find("{*}redirect") is None
    }


def _filter_rows(documents: Documents, predicate: Callable[[str], object]) -> Documents:
    """Keep the rows that satisfy `predicate`, and drop the documents that become empty."""
    filtered_documents = [list(filter(predicate, rows)) for rows in documents]
    return [rows for rows in filtered_documents if rows]


def _split_with_razdel(text: str) -> list[str]:
    return [sentence.text for sentence in razdel.sentenize(text)]


def _extract_baseline_sentences(wikitext: str) -> Iterator[str]:
    """Yield the sentences that mwparserfromhell and razdel find outside lists, tables and captions."""
    text = re.sub(r"(?s)<ref[^>]*/>|<(ref|gallery).*?</\1>|\n\{\|.*?\n\|\}", "", wikitext)
    text = re.sub(r"\n[*#:;].*", "\n", text.replace("''", ""))
    wikicode = mwparserfromhell.parse(text)
    wikicode.nodes[:] = [node for node in wikicode.nodes if not re.match(r"==|\[\[\w+:", str(node))]
    for line in wikicode.strip_code().split("\n"):
        for sentence in _split_with_razdel(line):
            if sentence[:1].isupper() and _FINAL_TERMINATOR.search(sentence) and len(sentence.split()) > 3:
                yield sentence


def _collect_word_bigrams(text: str) -> set[tuple[str, str]]:
    """Stress accents and soft hyphens are ignored."""
    words = re.findall(r"\w+", re.sub("[\u0301\xad]", "", text))
    return set(pairwise(words))


def _compute_boundary_offsets(sentences: list[str]) -> set[int]:
    """Return the start offset of each sentence but the first in `" ".join(sentences)`."""
    return set(accumulate(len(sentence) + 1 for sentence in sentences[:-1]))


def _format_context(text: str, offset: int) -> str:
    return f"{text[max(offset - 40, 0) : offset]}|{text[offset : offset + 30]}"
