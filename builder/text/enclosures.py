"""Prevent sentence boundaries inside brackets and quoted titles. Long quoted speech is split normally."""

import re

from builder.text.sentinels import PROTECTED_SPACE

# The maximum length in characters, delimiters included, of an enclosed span that is kept unsplit.
_MAX_BRACKETED_LENGTH = 400
_MAX_TITLE_LENGTH = 120
_MAX_SPEECH_LENGTH = 50


def _compile_enclosure(opening: str, closing: str, delimiters: str) -> re.Pattern[str]:
    """Match a span between the patterns `opening` and `closing`, with up to one level of nested spans.

    `delimiters` lists the characters of both patterns. A lookahead skips the common case of a span that has
    neither a sentence terminator nor a nested span.
    """
    content = f"[^{delimiters}\n]*+"
    lookahead = f"(?=[^{delimiters}\n.!?…]*+(?:[.!?…]|{opening}))"
    return re.compile(f"{opening}{lookahead}{content}(?:{opening}{content}{closing}{content})*{closing}")


_ENCLOSURES_BY_OPENING = {
    "(": _compile_enclosure(r"\(", r"\)", "()"),
    "«": _compile_enclosure("«", "»", "«»"),
    "“": _compile_enclosure("“", "”", "“”"),
    "„": _compile_enclosure("„", "[“”]", "„“”"),
    '"': _compile_enclosure(r'"(?<![^\s(«]")(?=\S)', r'"(?<=\S")(?!\w)', '"'),
}
_SPACE_AFTER_TERMINATOR = re.compile(r" (?:(?<=[.!?…] )|(?<=[.!?…][»”“\")] ))")
# The dash between direct speech and its reporting clause.
_REPORTING_CLAUSE_DASH = re.compile(r", ?[—–-]|(?<=[.!?…,].) ?[—–-]")


def protect_enclosed_spaces(text: str) -> str:
    """Replace each space after a sentence terminator inside a short enclosed span with `PROTECTED_SPACE`."""
    for opening, enclosure in _ENCLOSURES_BY_OPENING.items():
        if opening in text:
            text = enclosure.sub(_protect_span, text)
    return text


def _protect_span(match: re.Match[str]) -> str:
    span_text = match[0]
    if len(span_text) <= _get_max_unsplit_length(match):
        return _SPACE_AFTER_TERMINATOR.sub(PROTECTED_SPACE, span_text)
    # The span is too long, but its nested spans may be short enough.
    return span_text[0] + match.re.sub(_protect_span, span_text[1:])


def _get_max_unsplit_length(match: re.Match[str]) -> int:
    """Classify the span as bracketed text, direct speech or a title, and return that class's limit."""
    text = match.string
    start, end = match.span()
    if text[start] == "(":
        return _MAX_BRACKETED_LENGTH
    before = text[max(start - 2, 0) : start]
    after = text[end : end + 2]
    starts_sentence = not before or before[0] in ".!?…" or before[-1] == "\n"
    is_full_sentence = starts_sentence and (after[:1] in ".\n" or after[1:].isupper())
    is_speech = before == ": " or is_full_sentence or _REPORTING_CLAUSE_DASH.match(text, end)
    return _MAX_SPEECH_LENGTH if is_speech else _MAX_TITLE_LENGTH
