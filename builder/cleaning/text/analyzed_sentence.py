"""The tokens, terms and numbers of one sentence, computed once for all the text rules."""

import re
from collections.abc import Set as AbstractSet
from functools import cache
from itertools import compress, count
from typing import NamedTuple

from builder.cleaning.text.language_identification import LanguageIdentifier
from builder.cleaning.text.number_parsing import (
    DIGIT_TOKEN_PATTERN,
    NumeralParser,
    NumericExpression,
    ParsedNumeral,
    parse_digit_token,
)
from builder.cleaning.text.numeric_expressions import build_numeric_expressions
from builder.cleaning.text.terms import IDIOM_TAGS, Span, Tag, Tags, Term, TermTagger
from builder.cleaning.text.word_cache import memoize_by_word
from builder.languages import Profile
from builder.text.characters import HomoglyphNormalizer
from builder.text.scripts import IDEOGRAPHS, estimate_letter_count, to_ascii_digits
from builder.text.tokenization import COMBINING_MARKS, fold_case

_NUMBER_OR_SYMBOL = rf"(?=\d)(?:{DIGIT_TOKEN_PATTERN})|[%°$€£¥₽₼]"
# A word, a number in digits, or a unit or currency symbol.
_TOKEN = re.compile(rf"([^\W\d_]+|{_NUMBER_OR_SYMBOL})")
# The same but faster, for a text without an _UNCOMMON_CHARACTER: an explicit class is a table lookup.
_COMMON_LETTERS = "".join(re.findall(r"[^\W\d_]", "".join(map(chr, range(0x530)))))
_COMMON_TOKEN = re.compile(rf"([{_COMMON_LETTERS}]++|(?=[0-9%°$€£¥₽₼])(?:{_NUMBER_OR_SYMBOL}))")
_UNCOMMON_CHARACTER = re.compile(r"[^\0-\u02ff\u0370-\u052f\u2000-\u206f€₽₼№]")
# Like _TOKEN but slower, for a text that has a _COMPLEX_CHARACTER. A word keeps its combining marks and
# joiners, and each ideograph is a word.
_LETTER = rf"[^\W\d_{IDEOGRAPHS}]"
_COMPLEX_TOKEN = (
    rf"({_LETTER}(?:{_LETTER}|[{COMBINING_MARKS}\u200c\u200d])*+|[{IDEOGRAPHS}]|{_NUMBER_OR_SYMBOL})"
)
# Any but the Latin, Greek, Cyrillic and Armenian letters, punctuation and symbols.
_COMPLEX_CHARACTER = re.compile(r"[^\0-\u02ff\u0370-\u058f\u1e00-\u27bf]")
_QUOTED_OR_PARENTHESIZED = re.compile(r"«[^«»]*»|“[^“”]*”|\"[^\"]*\"|\([^()]*\)")


def _to_lowercase(text: str) -> str:
    """Lowercase `text` and keep its character offsets. İ is the only letter that str.lower() lengthens."""
    return fold_case(text.replace("İ", "i"))


def _is_uncapitalized_word(token: str) -> bool:
    """Like `str.islower`, but also true of a word in a script without letter case."""
    return token[0].isalpha() and token == token.lower()


@cache
def _compile_complex_token() -> re.Pattern[str]:
    return re.compile(_COMPLEX_TOKEN)


def _select_token_pattern(text: str) -> re.Pattern[str]:
    if text.isascii() or not _UNCOMMON_CHARACTER.search(text):
        return _COMMON_TOKEN
    return _compile_complex_token() if _COMPLEX_CHARACTER.search(text) else _TOKEN


class _TokenAnalysis(NamedTuple):
    tags: Tags
    numeral: ParsedNumeral | None
    is_ambiguous: bool


class SentenceAnalyzer:
    """The compiled patterns and the token cache of one language. `opposite` is the pair's other language."""

    def __init__(self, profile: Profile, opposite: Profile) -> None:
        self.vocabulary = profile.vocabulary
        self.language_identifier = LanguageIdentifier(profile, opposite)
        self.boilerplate_pattern = re.compile(self.vocabulary.service_text or "(?!)")
        homoglyphs = profile.prose.lookalikes
        self.homoglyph_normalizer = HomoglyphNormalizer(profile.alphabet, homoglyphs) if homoglyphs else None
        self._ambiguous_word = re.compile(self.vocabulary.ambiguous)
        self.attributive_negation = re.compile(self.vocabulary.negation.attributive)
        self.term_tagger = TermTagger(self.vocabulary)
        self._numeral_parser = NumeralParser(self.vocabulary)
        self._codes_by_label = {label: code for code, label in profile.prose.language_labels.items()}
        labels = "|".join(map(re.escape, sorted(self._codes_by_label, key=len, reverse=True)))
        self._language_label = re.compile(rf"[(;,]\s?({labels or '(?!)'})(?<=\.)")
        self.analyze_token = memoize_by_word(self._analyze_token)

    def find_language_labels(self, text: str) -> list[Term]:
        """Find the abbreviated language names that introduce a gloss, as in "(Lat. Roma)"."""
        if "(" not in text:
            return []
        return [
            Term(match.span(1), frozenset([("label", self._codes_by_label[match[1]])]))
            for match in self._language_label.finditer(text)
        ]

    def _analyze_token(self, token: str) -> _TokenAnalysis | None:
        """Return None if a word has neither tags nor a numeral, which is the common case.

        A digit token yields no tags and no numeral, since parsing it needs its context.
        """
        if token[0].isdecimal():
            return _TokenAnalysis(frozenset(), None, is_ambiguous=False)
        lowercase_token = _to_lowercase(token)
        tags = self.term_tagger.tag_word(lowercase_token)
        numeral = None if tags == IDIOM_TAGS else self._numeral_parser.parse_word(token, lowercase_token)
        if not tags and not numeral:
            return None
        return _TokenAnalysis(tags, numeral, bool(self._ambiguous_word.fullmatch(lowercase_token)))


class AnalyzedSentence:
    """One side of a pair. Every span is a pair of character offsets into `text`."""

    def __init__(self, text: str, analyzer: SentenceAnalyzer) -> None:
        # A word typed with a homoglyph, such as Latin ə for ә, is read as intended. Offsets do not change.
        if analyzer.homoglyph_normalizer:
            text = analyzer.homoglyph_normalizer.normalize_words(text)
        token_pattern = _select_token_pattern(text)
        is_complex = token_pattern is not _COMMON_TOKEN and token_pattern is not _TOKEN
        if is_complex:
            text = to_ascii_digits(text)
        self.text = text
        # Its length, in a unit that is comparable across scripts.
        self.letter_count = estimate_letter_count(text) if is_complex else len(text)
        self.analyzer = analyzer
        self.lowercase_text = _to_lowercase(text)
        # Separators and tokens alternate, so token i is segment 2 * i + 1.
        self._segments = token_pattern.split(text)
        self.tokens = self._segments[1::2]
        unquoted_text, quote_count = _QUOTED_OR_PARENTHESIZED.subn(" ", text)
        unquoted_tokens = token_pattern.findall(unquoted_text) if quote_count else self.tokens
        # The words that a translator cannot copy: no names, digits, quoted titles or glosses.
        self.plain_words = list(
            filter(_is_uncapitalized_word if is_complex else str.islower, unquoted_tokens)
        )
        self.terms, number_tokens = self._find_terms_and_number_tokens()
        self.tags: set[Tag] = set()
        for term in self.terms:
            self.tags |= term.tags
        self.categories = {category for category, _ in self.tags} if self.tags else set()
        self.numbers = build_numeric_expressions(text, number_tokens, self.terms) if number_tokens else []

    def get_token_span(self, first_index: int, last_index: int) -> Span:
        """Return the span of the tokens from `first_index` to `last_index`, inclusive."""
        start = len("".join(self._segments[: 2 * first_index + 1]))
        return start, start + len("".join(self._segments[2 * first_index + 1 : 2 * last_index + 2]))

    def find_term_spans(self, tags: AbstractSet[Tag]) -> list[Span]:
        """Return the sorted spans of the terms that have any of `tags`."""
        return sorted(term.span for term in self.terms if term.tags & tags)

    def _find_terms_and_number_tokens(self) -> tuple[list[Term], list[NumericExpression]]:
        """Tag phrases first, then the tokens that are outside every phrase."""
        analyzer = self.analyzer
        terms = analyzer.term_tagger.find_phrases(self.lowercase_text) + analyzer.find_language_labels(
            self.text
        )
        phrase_offsets = {offset for term in terms for offset in range(*term.span)} if terms else ()
        number_tokens = []
        analyses = list(map(analyzer.analyze_token, self.tokens))
        # Few tokens have an analysis, so only their offsets are computed, each from the previous one's.
        start = 0
        segment_index = 0
        for index in compress(count(), analyses):
            start += len("".join(self._segments[segment_index : 2 * index + 1]))
            segment_index = 2 * index + 1
            span = start, start + len(self.tokens[index])
            analysis = analyses[index]
            if analysis is None or start in phrase_offsets:
                continue
            tags, numeral, is_ambiguous = analysis
            if tags:
                terms.append(Term(span, tags, is_ambiguous))
            if numeral:
                number_tokens.append(NumericExpression(span, *numeral, is_word=True))
            elif not tags:
                numbers, month_terms = parse_digit_token(self.text, span, analyzer.vocabulary.money_scales)
                number_tokens += numbers
                terms += month_terms
        return terms, number_tokens
