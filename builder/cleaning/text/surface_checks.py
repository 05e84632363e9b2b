"""Checks of surface form: empty or copied sides, markup, encoding, punctuation, repetition and length.

A `find_*` function inspects one sentence, with the other side as context, and returns the offending span or
None. `build_two_sided_check` turns it into a Check.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise, starmap, zip_longest
from operator import eq

from ftfy.badness import BADNESS_RE

from builder.cleaning.text.analyzed_sentence import AnalyzedSentence
from builder.cleaning.text.content_checks import Finding
from builder.cleaning.text.terms import Span
from builder.text.tokenization import WORD

_MAX_LENGTH_RATIO = 2.0
# A length difference of up to this many characters passes, whatever the ratio.
_LENGTH_TOLERANCE = 20
# The other side may expand an acronym, by about this many characters for each letter.
_ACRONYM_EXPANSION_PER_LETTER = 7
_MAX_ACRONYM_LENGTH = 5
# Sides are copies if they share this many plain words, and this fraction of the larger set of them.
_MIN_SHARED_WORDS = 3
_MIN_SHARED_WORD_FRACTION = 0.75
# In tokens.
_MAX_REPEATED_NGRAM_LENGTH = 5

# Each alternative begins with a literal character, which makes a search several times faster.
URL = re.compile(r"://(?:(?<=[pP]://)|(?<=[pP][sS]://))\S*|www\.\w\S*|WWW\.\w\S*|@(?<=\w@)\w+\.\w+")
MARKUP = re.compile(
    r"\{\{|\}\}|\[\[|\]\]|''|</?[a-zA-Z][^<>]*>|&#?\w+;|__[^\W\d]+__|==|px\b(?:(?<=\dpx)|(?<=\d px))|\|"
)
_INFOBOX_FIELD_OR_LIST_MARKUP = re.compile(r"[^\W\d][\w ]{2,30} ?= ?\w[^=]*$|[*#:;!]")
_ISBN = re.compile(r"ISBN\b")
# Empty brackets, adjacent separators, or a separator next to a bracket.
_STRAY_PUNCTUATION = re.compile(
    r"[(«\[,;](?:(?<![,;])[\s,;:—–-]*[)»\]]|(?<![«\[])\s*[,;]|(?<=[,;])\s*\)|(?<=,)\s*\.(?!\.))"
)
# The dash that resumes direct speech, which a sentence splitter leaves after the sentence before it.
_TRAILING_DIALOGUE_DASH = re.compile(r"(?<=[.!?…,])[»”\"]?\s*[—–-]$")
_BRACKET = re.compile(r"[()\[\]]")
# If a list item ends in the key, its translation may end in any of the values.
_LIST_ITEM_TERMINATORS = {",": (",", ";", ":"), ";": (",", ";", ":", ".")}
# The "3" of "3)", or the "а" of "а)".
_LIST_ITEM_LABEL = re.compile(r"(?:^|\s)(?:[\d.]{1,6}|[^\W\d]|[ivx]{2,4})$")
# U+FFFD, a control character, or question marks that replaced letters.
_CORRUPT_CHARACTER = re.compile(
    r"[\ufffd\x00-\x08\x0e-\x1b\x80-\x84\x86-\x9f?](?:(?<!\?)|(?<=[^\W\d]\?)\?*(?=[a-zа-я])|\?{3})"
)
# A fast prefilter for ftfy's heuristic: mojibake contains one of these.
_MOJIBAKE_CHARACTER = re.compile(
    r"[\xa1-\xaa\xac\xae\xaf\xb1-\xba\xbc-\xc6\xd0-\xd3\xe2ЂЃЄЅЇ-ЌЎЏђѓєѕї-ќўџ‚†‡‰‹›™\u2500-\u25a0]"
)
# Armenian puts its mark inside a word.
_QUESTION_MARK = re.compile("[?？؟፧՞]")
_QUESTION_END = re.compile(r"[?？؟፧][!?.\s»”\")」]*$")
_STATEMENT_END = re.compile(r"(?<!\.)[.।۔։።。][\s»”\")」]*$")

# Receives (source, target), and returns None if the pair passes.
Check = Callable[[AnalyzedSentence, AnalyzedSentence], Finding | None]


def build_two_sided_check(find_span: Callable[[AnalyzedSentence, AnalyzedSentence], Span | None]) -> Check:
    """Return a check that applies `find_span(sentence, other)` to the source, then to the target."""

    def check_pair(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
        if span := find_span(source, target):
            return Finding([span], [])
        if span := find_span(target, source):
            return Finding([], [span])
        return None

    return check_pair


def build_pattern_check(pattern: re.Pattern[str]) -> Check:
    """Return a check that fails if either side contains a match of `pattern`."""
    return build_two_sided_check(lambda sentence, _: _get_span(pattern.search(sentence.text)))


def _get_span(match: re.Match[str] | None) -> Span | None:
    return match.span() if match else None


def check_empty_side(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    return None if source.text.strip() and target.text.strip() else Finding(cause="no text")


def check_identical_sides(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    """Fail if the sides share most of their plain words or, with few such words, have the same words."""
    source_words = set(source.plain_words)
    shared_count = len(source_words.intersection(target.plain_words))
    if shared_count >= _MIN_SHARED_WORDS:
        word_count = max(len(source_words), len(set(target.plain_words)))
        is_copy = shared_count >= _MIN_SHARED_WORD_FRACTION * word_count
    else:
        is_copy = len(source.tokens) == len(target.tokens) and _has_equal_words(source, target)
    return Finding(cause="the same words") if is_copy else None


def _has_equal_words(source: AnalyzedSentence, target: AnalyzedSentence) -> bool:
    """Lazy, since the first words already differ in most pairs."""
    matches = zip_longest(WORD.finditer(source.lowercase_text), WORD.finditer(target.lowercase_text))
    return all(first and second and first[0] == second[0] for first, second in matches)


def find_encoding_error(sentence: AnalyzedSentence, other: AnalyzedSentence) -> Span | None:
    """Find a word with a corrupt character, with mojibake, or with one of the profile's `misread_letters`."""
    text = sentence.text
    match = _CORRUPT_CHARACTER.search(text)
    if not match and _MOJIBAKE_CHARACTER.search(text):
        match = BADNESS_RE.search(text)
    if match:
        return _find_enclosing_word(text, match.start())
    for letter in sentence.analyzer.vocabulary.misread_letters:
        # A letter that both sides contain probably belongs to a foreign name.
        if letter in text and letter not in other.text:
            return _find_enclosing_word(text, text.index(letter))
    return None


def _find_enclosing_word(text: str, offset: int) -> Span:
    start = text.rfind(" ", 0, offset) + 1
    end = (text + " ").index(" ", offset + 1)
    return start, end


def find_boilerplate(sentence: AnalyzedSentence, _: AnalyzedSentence) -> Span | None:
    """Find an infobox field, a leading list marker, an ISBN, or a match of the profile's `service_text`."""
    return _get_span(
        _INFOBOX_FIELD_OR_LIST_MARKUP.match(sentence.text)
        or _ISBN.search(sentence.text)
        or sentence.analyzer.boilerplate_pattern.match(sentence.lowercase_text)
    )


def find_punctuation_error(sentence: AnalyzedSentence, other: AnalyzedSentence) -> Span | None:
    """Find an invalid first or last character, stray punctuation, or an unbalanced bracket."""
    text = _strip_dialogue_dash(sentence.text)
    if text.startswith((",", ";", ".", ")", "»")) and not text.startswith("..."):
        return 0, 1
    # A list item may end in a comma or a semicolon, if its translation ends like a list item too.
    if text.endswith(("(", "«", "—", "–", "-")) or (
        text.endswith((",", ";"))
        and not _strip_dialogue_dash(other.text).endswith(_LIST_ITEM_TERMINATORS[text[-1]])
    ):
        return len(text) - 1, len(text)
    return _get_span(_STRAY_PUNCTUATION.search(text)) or _find_unbalanced_bracket(text)


def _strip_dialogue_dash(text: str) -> str:
    text = text.rstrip()
    return _TRAILING_DIALOGUE_DASH.sub("", text) if text.endswith(("—", "–", "-")) else text


def _find_unbalanced_bracket(text: str) -> Span | None:
    """Find the first unbalanced bracket, ignoring the parenthesis of a list label such as "3)"."""
    open_brackets: list[re.Match[str]] = []
    for bracket in _BRACKET.finditer(text):
        if bracket[0] in "([":
            open_brackets.append(bracket)
        elif open_brackets and open_brackets[-1][0] + bracket[0] in ("()", "[]"):
            open_brackets.pop()
        else:
            offset = bracket.start()
            if bracket[0] == "]" or not _LIST_ITEM_LABEL.search(text, max(offset - 7, 0), offset):
                return bracket.span()
    return open_brackets[0].span() if open_brackets else None


def find_repeated_ngram(sentence: AnalyzedSentence, other: AnalyzedSentence) -> Span | None:
    """Find an n-gram that occurs three times in a row, or twice in lowercase with only spaces between."""
    for (start, end), repeat_count in _iter_repeated_ngrams(sentence):
        repetition = sentence.text[start:end]
        is_unpunctuated_lowercase = (
            repetition.islower()
            and repetition.replace(" ", "").isalpha()
            and "-" not in (sentence.text[start - 1 : start], sentence.text[end : end + 1])
        )
        if " " in repetition and (repeat_count > 2 or is_unpunctuated_lowercase):
            # A deliberate repetition, as in a song, appears in the translation too.
            return None if any(_iter_repeated_ngrams(other)) else (start, end)
    return None


def _iter_repeated_ngrams(sentence: AnalyzedSentence) -> Iterator[tuple[Span, int]]:
    """Yield (span, occurrence count) for each run of one alphabetic n-gram, shortest n-grams first."""
    tokens = sentence.tokens
    # Fast path: any repetition doubles a token or repeats a bigram.
    bigrams = list(pairwise(tokens))
    if len(set(bigrams)) == len(bigrams) and not any(starmap(eq, bigrams)):
        return
    for ngram_length in range(1, _MAX_REPEATED_NGRAM_LENGTH + 1):
        # Byte i is 1 if token i recurs ngram_length tokens later. That many 1s in a row are one repeat.
        recurrences = bytes(map(eq, tokens, tokens[ngram_length:]))
        if 1 not in recurrences:
            continue
        for run in re.finditer(b"\1{%d,}" % ngram_length, recurrences):
            ngram = "".join(tokens[run.start() : run.start() + ngram_length])
            if ngram.isalpha() and len(ngram) > 1:
                span = sentence.get_token_span(run.start(), run.end() + ngram_length - 1)
                yield span, len(run[0]) // ngram_length + 1


def check_length_ratio(source: AnalyzedSentence, target: AnalyzedSentence) -> Finding | None:
    """Fail if the character length ratio exceeds _MAX_LENGTH_RATIO, allowing for acronyms and digits."""
    shorter, longer = (source, target) if source.letter_count < target.letter_count else (target, source)
    shorter_length = shorter.letter_count
    if longer.letter_count <= max(_MAX_LENGTH_RATIO * shorter_length, shorter_length + _LENGTH_TOLERANCE):
        return None
    acronyms = {
        token for token in shorter.tokens if token.isupper() and 1 < len(token) <= _MAX_ACRONYM_LENGTH
    }
    acronyms.difference_update(longer.tokens)
    expanded_length = shorter_length + _ACRONYM_EXPANSION_PER_LETTER * sum(map(len, acronyms))
    if any(number.is_certain for number in shorter.numbers):
        # The longer side may spell out a number.
        spans = [number.span for number in longer.numbers if not number.is_certain]
        expanded_length += sum(end - start for start, end in spans) // 2
    if longer.letter_count <= _MAX_LENGTH_RATIO * expanded_length:
        return None
    return Finding(cause=f"{len(source.text)} / {len(target.text)} characters")


def find_unmatched_question_mark(sentence: AnalyzedSentence, other: AnalyzedSentence) -> Span | None:
    """Find a final question mark that `other` lacks.

    `other` must end in a full stop, since a heading may be a question without any final punctuation.
    """
    question_end = _QUESTION_END.search(sentence.text, max(len(sentence.text) - 8, 0))
    if question_end and not _QUESTION_MARK.search(other.text) and _STATEMENT_END.search(other.text[-8:]):
        return question_end.span()
    return None
