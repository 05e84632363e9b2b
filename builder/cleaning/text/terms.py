"""Tag the words and phrases that a language profile lists: months, units, negations, antonyms and so on."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from builder.cleaning.text.negated_verbs import NegatedVerbParser
from builder.languages.vocabulary import Vocabulary
from builder.text.scripts import UNSPACED_SCRIPTS

# Character offsets: (start, end).
Span = tuple[int, int]
# (category, value), such as ("month", "3") or ("unit", "km").
Tag = tuple[str, str]
Tags = frozenset[Tag]
# The tags of an idiom, which replace any other tags that its text matches.
IDIOM_TAGS = frozenset([("idiom", "")])
EXPLICIT_NEGATION_TAG = ("negation", "stated")

_ESCAPE_OR_CHARACTER_CLASS = r"\\.|\[(?:\\.|[^]])+]"
_PATTERN_SPACE = re.compile(f"({_ESCAPE_OR_CHARACTER_CLASS})| ")
_PATTERN_SYNTAX = re.compile(f"{_ESCAPE_OR_CHARACTER_CLASS}|[()|]")
# A space in a pattern, outside a character class, also matches a hyphen or an abbreviation's full stop.
_WORD_SEPARATOR = r"(?:[\s.-]\s?)"
_FIRST_UNSPACED_CHARACTER = "\u3040"


class Term(NamedTuple):
    span: Span
    tags: Tags
    # Whether the word is in the profile's `ambiguous`, so that it may mean something other than its tags.
    is_ambiguous: bool = False


class TermTagger:
    """Matches lowercased text against the term patterns of a vocabulary."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        word_patterns: list[tuple[Tag, str]] = []
        phrase_patterns: list[tuple[Tag, str]] = []
        for category, patterns in vocabulary.collect_term_patterns().items():
            for value, pattern in patterns.items():
                for alternative in _split_alternatives(pattern):
                    destination = phrase_patterns if " " in alternative else word_patterns
                    destination.append(((category, value), _expand_spaces(alternative)))
        self._word_patterns = _TaggedPatterns(word_patterns)
        self._negated_verb_parser = NegatedVerbParser(vocabulary.negation.verb)
        # A phrase pattern can match a single word if its space is in a lookahead. That word may be an idiom.
        idiom_patterns = [(tag, pattern) for tag, pattern in word_patterns if tag in IDIOM_TAGS]
        self._phrase_patterns = _TaggedPatterns(phrase_patterns + idiom_patterns)
        # Longest match first: in some languages "BC" is the phrase for "AD" plus one word.
        alternatives = [pattern for _, pattern in phrase_patterns]
        alternatives.sort(key=lambda pattern: -pattern.count(_WORD_SEPARATOR))
        self._any_phrase = _compile_phrase_search("|".join(alternatives) or "(?!)")

    def tag_word(self, word: str) -> Tags:
        tags = self._word_patterns.match_tags(word)
        if tags != IDIOM_TAGS and self._negated_verb_parser.is_negated_verb(word):
            return tags | {EXPLICIT_NEGATION_TAG}
        return tags

    def find_phrases(self, text: str) -> list[Term]:
        # The added space shifts offsets by one, and a match includes the character before its phrase.
        return [
            Term((match.start(), match.end() - 1), self._phrase_patterns.match_tags(match[1]))
            for match in self._any_phrase.finditer(" " + text)
        ]


class _TaggedPatterns:
    """Regular expressions by tag. Their union rejects most inputs in one match."""

    def __init__(self, tagged_patterns: list[tuple[Tag, str]]) -> None:
        self._union = re.compile("|".join(pattern for _, pattern in tagged_patterns) or "(?!)")
        patterns_by_tag: dict[Tag, list[str]] = {}
        for tag, pattern in tagged_patterns:
            patterns_by_tag.setdefault(tag, []).append(pattern)
        self._regex_by_tag = {
            tag: re.compile("|".join(patterns)) for tag, patterns in patterns_by_tag.items()
        }
        self._match_each_tag_cached = lru_cache(50_000)(self._match_each_tag)

    def match_tags(self, text: str) -> Tags:
        """Return the tags whose patterns match the whole of `text`."""
        return self._match_each_tag_cached(text) if self._union.fullmatch(text) else frozenset()

    def _match_each_tag(self, text: str) -> Tags:
        tags = frozenset(tag for tag, regex in self._regex_by_tag.items() if regex.fullmatch(text))
        return IDIOM_TAGS if tags >= IDIOM_TAGS else tags


def _compile_phrase_search(phrases: str) -> re.Pattern[str]:
    """Match the character before a phrase, and the phrase as group 1."""
    if max(phrases) >= _FIRST_UNSPACED_CHARACTER:
        # In a script without spaces, a word may start or end at any character.
        return re.compile(rf"[\W{UNSPACED_SCRIPTS}](?=\w)({phrases})(?:(?!\w)|(?<=[{UNSPACED_SCRIPTS}]))")
    # A search skips to a leading character class much faster than it tests a lookbehind at each offset.
    # This class skips the commonest letters without the Unicode lookup that \W needs.
    return re.compile(rf"[^a-zа-я](?<=\W)(?=\w)({phrases})(?!\w)")


def _expand_spaces(pattern: str) -> str:
    return _PATTERN_SPACE.sub(lambda match: match[1] or _WORD_SEPARATOR, pattern)


def _split_alternatives(pattern: str) -> Iterator[str]:
    """Split a regular expression at each top-level `|`."""
    depth = 0
    start = 0
    for token in _PATTERN_SYNTAX.finditer(pattern + "|"):
        if token[0] == "(":
            depth += 1
        elif token[0] == ")":
            depth -= 1
        elif token[0] == "|" and depth == 0:
            yield pattern[start : token.start()]
            start = token.end()
