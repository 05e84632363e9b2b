"""Keep direct speech with its reporting clause.

Turkic languages put the verb after the quotation: «Ул: — Зинһар! — тине.» translates
«Он сказал: — Пожалуйста!», but neither half translates the other's.
"""

import re
from collections.abc import Iterator, Sequence

from builder.text.tokenization import Pair

_SPEECH_START = re.compile(r"(?:[-–—]\s*|[«“„\"])[.…]*(\w)")
_DASH_START = re.compile(r"[-–—]\s*[.…]*(\w)")
_INLINE_SPEECH_START = re.compile(r": (?:[-–—] ?|[«“„\"])(\w)")
# A dash and a lowercase clause after the speech, up to the end of the text.
_FINAL_REPORTING_CLAUSE = re.compile(r"(?:^|[,.!?…][»”\"]?,? ?)[-–—] ?(\w)[^-–—]{1,60}$")
# Limits on a quotation that is kept in one pair, in the pairs after the lead-in and in characters a side.
_MAX_SPEECH_PAIRS = 4
_MAX_SPEECH_LENGTH = 500


def continues_speech(text: str, next_text: str) -> bool:
    """Return whether `next_text` is the speech that `text` introduces, or the reporting clause of `text`."""
    if text.endswith(":"):
        return _starts_speech(next_text, _SPEECH_START)
    dash = _DASH_START.match(next_text)
    return dash is not None and dash[1].islower() and text.rstrip('»”"').endswith(tuple("!?…"))


def group_speech_pairs(pairs: Sequence[Pair]) -> Iterator[range]:
    """Partition consecutive `pairs` into groups: a lead-in with its speech, or one pair."""
    start = 0
    while start < len(pairs):
        stop = _find_speech_stop(pairs, start) if ":" in pairs[start][0] + pairs[start][1] else start + 1
        yield range(start, stop)
        start = stop


def _find_speech_stop(pairs: Sequence[Pair], start: int) -> int:
    """The group extends to a reporting clause that only one side has, if the same speaker goes on to it."""
    lead_in = pairs[start]
    following = pairs[start + 1 : start + 1 + _MAX_SPEECH_PAIRS]
    stop = start + 1
    is_bare_lead_in = all(text.endswith(":") for text in lead_in)
    if is_bare_lead_in:
        if (
            following
            and all(following[0])
            and any(_starts_speech(text, _DASH_START) for text in following[0])
        ):
            stop += 1
    elif not any(map(_has_inline_speech, lead_in)) or any(map(_has_final_reporting_clause, lead_in)):
        return stop
    lengths = list(map(len, lead_in))
    for offset, pair in enumerate(following):
        lengths = [length + len(text) for length, text in zip(lengths, pair, strict=True)]
        is_first_line = is_bare_lead_in and not offset
        is_new_turn = not is_first_line and any(_starts_speech(text, _DASH_START) for text in pair)
        if is_new_turn or not all(pair) or max(lengths) > _MAX_SPEECH_LENGTH or ":" in "".join(pair):
            break
        clause_count = sum(map(_has_final_reporting_clause, pair))
        if clause_count:
            return start + offset + 2 if clause_count == 1 else stop
    return stop


def _starts_speech(text: str, pattern: re.Pattern[str]) -> bool:
    """An item of a list also starts with a dash, but is in lowercase or ends with a semicolon."""
    match = pattern.match(text)
    return match is not None and match[1].isupper() and not text.endswith(";")


def _has_inline_speech(text: str) -> bool:
    return any(letter.isupper() for letter in _INLINE_SPEECH_START.findall(text))


def _has_final_reporting_clause(text: str) -> bool:
    match = _FINAL_REPORTING_CLAUSE.search(text)
    return match is not None and match[1].islower()
