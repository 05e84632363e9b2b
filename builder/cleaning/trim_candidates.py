"""The removable segments of a text: parentheticals, tails from a comma, semicolon or dash, and sentences."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from builder.languages import Profile
from builder.text.sentence_splitter import SentenceSplitter
from builder.text.tokenization import WORD, Span, fold_case

_DELIMITER = re.compile(r"[(\[«“„]|[)\]»”]|\"|[,;](?= )| [—–](?= )")
_OPENING_DELIMITERS = '([«“„"'
_CLOSING_DELIMITERS = ")]»”"
# Quotations whose closing mark can also open one.
_AMBIGUOUS_QUOTE_PAIRS = ('""', "„“")
_FINAL_PUNCTUATION = re.compile(r"[.!?]$")
_NEVER_MATCHES = "(?!)"
_MIN_WORDS = 3
# A suffix is non-final if it ends sentences at less than this fraction of the rate of all words.
_MAX_RELATIVE_FINAL_RATE = 0.25
_FINAL_COUNT_SMOOTHING = 0.25
# A dash after fewer lower-case words of its clause is a copula: it stands for "is".
_MIN_WORDS_BEFORE_DASH = 6


class SegmentKind(IntEnum):
    """In order of preference for removal."""

    PARENTHETICAL = auto()
    TAIL = auto()
    SENTENCE = auto()


class Segment(NamedTuple):
    start: int
    stop: int
    kind: SegmentKind

    @property
    def is_parenthetical(self) -> bool:
        return self.kind is SegmentKind.PARENTHETICAL

    def contains(self, span: Span) -> bool:
        return self.start <= span[0] and span[1] <= self.stop


class TrimmedSentence(NamedTuple):
    """A sentence with zero or more segments removed."""

    text: str
    # For each remaining word, its index in the original sentence.
    word_indices: tuple[int, ...]
    removed_tail: str = ""
    # In order of removal. The offsets of each refer to the text from which it was removed.
    removed_segments: tuple[Segment, ...] = ()

    @classmethod
    def from_text(cls, text: str) -> "TrimmedSentence":
        return cls(text, tuple(range(len(WORD.findall(text)))))

    def reset_word_indices(self) -> "TrimmedSentence":
        """Return a copy whose indices refer to the current text, for use once that text is encoded."""
        return self._replace(word_indices=tuple(range(len(self.word_indices))))

    def remove_segment(self, segment: Segment) -> "TrimmedSentence":
        words = zip(self.word_indices, WORD.finditer(self.text), strict=True)
        word_indices = tuple(index for index, word in words if not segment.contains(word.span()))
        text_before = self.text[: segment.start]
        text_after = self.text[segment.stop :]
        # An abbreviation's period also ends the sentence.
        if text_before.endswith("."):
            text_after = text_after.removeprefix(".")
        removed_tail = self.removed_tail
        if segment.kind is SegmentKind.TAIL:
            removed_tail = self.text[segment.start : segment.stop] + removed_tail
        removed = segment._replace(stop=len(self.text) - len(text_after))
        return TrimmedSentence(
            text_before + text_after, word_indices, removed_tail, (*self.removed_segments, removed)
        )

    def restore_span(self, span: Span) -> Span:
        """Convert a span of the current text to offsets in the untrimmed text."""
        start, stop = span
        for segment in reversed(self.removed_segments):
            length = segment.stop - segment.start
            if start >= segment.start:
                start += length
            if stop > segment.start:
                stop += length
        return start, stop

    @property
    def removed_clause_count(self) -> int:
        """The number of removed tails and sentences."""
        return sum(not segment.is_parenthetical for segment in self.removed_segments)

    @property
    def is_self_contained(self) -> bool:
        """Whether the rest is certainly a full sentence, without an untrimmed other side to confirm it.

        It must have been cut at a semicolon, or be a definition with a dash. A tail of one or two words is
        a differing fact, not a removable clause.
        """
        is_complete = self.removed_tail.startswith(";") or " — " in self.text
        return is_complete and len(WORD.findall(self.removed_tail)) >= _MIN_WORDS


def find_non_final_suffixes(sentences: Iterable[str]) -> set[str]:
    """Return the word suffixes that rarely end a sentence, such as those of converbs."""
    tokenized_sentences = [WORD.findall(text) for text in sentences]
    suffix_counts = Counter(map(_get_suffix, chain.from_iterable(tokenized_sentences)))
    final_counts = Counter(_get_suffix(words[-1]) for words in tokenized_sentences if words)
    base_rate = len(tokenized_sentences) / max(suffix_counts.total(), 1)
    max_rate = _MAX_RELATIVE_FINAL_RATE * base_rate
    return {
        suffix
        for suffix, count in suffix_counts.items()
        if suffix and final_counts[suffix] + _FINAL_COUNT_SMOOTHING < max_rate * count
    }


def _get_suffix(word: str) -> str:
    return word[-3:] if word.islower() else ""


class SegmentFinder:
    """Finds the segments that can be removed from a text of one language."""

    def __init__(self, profile: Profile, non_final_suffixes: set[str]) -> None:
        vocabulary = profile.vocabulary
        self._splitter = SentenceSplitter(profile.prose, profile.alphabet)
        self._non_final_suffixes = non_final_suffixes
        # Words that cannot end a sentence, and words that open a clause that the sentence requires.
        self._non_final_word = re.compile(vocabulary.unfinished or _NEVER_MATCHES)
        self._complementizer = re.compile(vocabulary.completing or _NEVER_MATCHES)

    def find_segments(self, text: str) -> list[Segment]:
        """Return the parentheticals, then the tails, then the sentences, each from last to first."""
        segments = []
        for start, stop in self._find_sentence_spans(text):
            segments += [
                Segment(start + segment.start, start + segment.stop, segment.kind)
                for segment in self._iter_sentence_segments(text[start:stop])
            ]
            # The segment includes the space that separates the sentence from the rest.
            sentence = (
                Segment(start - 1, stop, SegmentKind.SENTENCE)
                if start
                else Segment(0, stop + 1, SegmentKind.SENTENCE)
            )
            if _leaves_enough_words(text, sentence):
                segments.append(sentence)
        return sorted(segments, key=lambda segment: (segment.kind, -segment.start))

    def _find_sentence_spans(self, text: str) -> list[Span]:
        sentences = self._splitter.split(text)[0]
        # The splitter preserves only normalized text.
        if " ".join(sentences) != text:
            return [(0, len(text))]
        starts = accumulate((len(sentence) + 1 for sentence in sentences), initial=0)
        return [(start, next_start - 1) for start, next_start in pairwise(starts)]

    def _iter_sentence_segments(self, sentence: str) -> Iterator[Segment]:
        for segment in _iter_delimited_segments(sentence):
            if _leaves_enough_words(sentence, segment) and (
                segment.is_parenthetical or self._can_end_at(sentence, segment.start)
            ):
                yield segment

    def _can_end_at(self, text: str, offset: int) -> bool:
        prefix = re.sub(r" \([^()]*\)", "", text[:offset])
        clause_words = WORD.findall(re.split("[,;—–] ", prefix)[-1])
        if not clause_words:
            return False
        # Only a tail at a dash begins with a space.
        is_at_dash = text[offset] == " "
        if is_at_dash and sum(map(str.islower, clause_words)) < _MIN_WORDS_BEFORE_DASH:
            return False
        last_word = clause_words[-1]
        if _get_suffix(last_word) in self._non_final_suffixes:
            return False
        if self._non_final_word.fullmatch(fold_case(last_word)):
            return False
        next_word = WORD.findall(text, offset)[0]
        return not self._complementizer.fullmatch(fold_case(next_word))


def _leaves_enough_words(text: str, segment: Segment) -> bool:
    removed_count = len(WORD.findall(text, segment.start, segment.stop))
    return 0 < removed_count <= len(WORD.findall(text)) - _MIN_WORDS


def _iter_delimited_segments(text: str) -> Iterator[Segment]:
    """Yield the top-level parentheticals and tails. None starts inside brackets or a quotation."""
    open_delimiters: list[re.Match[str]] = []
    # An unmatched » closes a quotation from an earlier sentence, which contains all the text before it.
    allows_tails = _FINAL_PUNCTUATION.search(text) and text.count("»") <= text.count("«")
    for delimiter in _DELIMITER.finditer(text):
        symbol = delimiter[0]
        is_closing = symbol in _CLOSING_DELIMITERS
        if open_delimiters and (is_closing or open_delimiters[-1][0] + symbol in _AMBIGUOUS_QUOTE_PAIRS):
            start = open_delimiters.pop().start()
            stop = delimiter.end()
            is_separate_from_words = (
                text[start - 1 : start + 1] == " (" and not text[stop : stop + 1].isalnum()
            )
            if not open_delimiters and symbol == ")" and is_separate_from_words:
                yield Segment(start - 1, stop, SegmentKind.PARENTHETICAL)
        elif symbol in _OPENING_DELIMITERS:
            open_delimiters.append(delimiter)
        elif not open_delimiters and not is_closing and allows_tails:
            yield Segment(delimiter.start(), len(text) - 1, SegmentKind.TAIL)
