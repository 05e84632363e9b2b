"""The `[respelling]` table of a profile: how to spell LaBSE's input like a related language that it knows."""

import re
from typing import NamedTuple

from builder.support.settings import Settings


class RespellingRule(NamedTuple):
    """An optional substitution in a lowercase word. It is tried at each match separately."""

    pattern: str
    replacement: str
    # In subwords. The spelling with the lowest sum of subword count and costs is chosen, so a substitution
    # with a negative cost is made unless it lengthens the tokenization.
    cost: float


class Respelling(Settings, frozen=True):
    # The name of the related language, for the dataset card.
    toward: str = ""
    # Lowercase words and their fixed replacements.
    words: dict[str, str] = {}
    # For all other words, in order of application. The profile's `folding` is applied last.
    rules: tuple[RespellingRule, ...] = ()
    # Letters of `folding` that a word keeps if that gives fewer subwords.
    optional_letters: str = ""

    def __post_init__(self) -> None:
        # Word vectors are mapped back to the stored text by index, so the word count must not change.
        for word, replacement in self.words.items():
            if not (word.isalnum() and replacement.isalnum()):
                raise ValueError(f"words must map one word to one word, got {word!r} to {replacement!r}")
        for pattern, replacement, _ in self.rules:
            if replacement and not replacement.isalpha():
                raise ValueError(f"a rule's replacement must consist of letters, got {replacement!r}")
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression ({error})") from error

    def __bool__(self) -> bool:
        return bool(self.words or self.rules)
