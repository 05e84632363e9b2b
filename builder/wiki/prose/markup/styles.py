"""Bold, italics and behaviour switches such as __NOTOC__."""

import re

from builder.text.sentinels import BREAK, DELETED

# In a run of four apostrophes, or of six or more, the leading ones are literal text.
_STYLE_APOSTROPHES = re.compile(r"''(?:'''|')?(?!')(?<![^']'''')|'''(?!')")
# Group 1 is the first character after the bold line.
_BOLD_LINE = re.compile(r"\n'''[^\n']{1,200}'''(?<![.!?]''')[: ]*(?:<br ?/?>\n?|\n)(?=(.))")
_SWITCH_CANDIDATE = re.compile(r"__[^\W_]+(?:_[^\W_]+){0,5}__")


def strip_styles(text: str) -> str:
    return _STYLE_APOSTROPHES.sub("", text)


def strip_bold_headings(text: str) -> str:
    """Replace a bold line that serves as a heading with `BREAK`, so it does not join the next sentence."""
    return _BOLD_LINE.sub(_replace_bold_line, text)


def strip_behavior_switches(text: str) -> str:
    """Remove behaviour switches, but keep identifiers such as __init__."""
    return _SWITCH_CANDIDATE.sub(_replace_switch, text)


def _replace_bold_line(match: re.Match[str]) -> str:
    is_heading = match[1].isupper()
    return f"\n{BREAK}\n" if is_heading else match[0]


def _replace_switch(match: re.Match[str]) -> str:
    is_switch = match[0].isupper() or "toc" in match[0]
    return DELETED if is_switch else match[0]
