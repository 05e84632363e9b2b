"""Letter folding and respelling: LaBSE encodes an unseen language far better if it resembles a known one.

Both change only the encoder's input. They map each word to one word, so word indices stay valid.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec

from builder.languages import Profile
from builder.languages.respelling import Respelling
from builder.models.labse.labse_checkpoint import download_labse, load_wordpiece
from builder.support.work_directory import compute_fingerprint
from builder.text.characters import HomoglyphNormalizer
from builder.text.tokenization import WORD

# Bounds the search for a word that many rules match.
_MAX_CANDIDATES = 24
_MAX_RESPELLED_WORD_LENGTH = 40
_MAX_CACHED_WORDS = 500_000


class _CompiledFolding(NamedTuple):
    normalizer: HomoglyphNormalizer
    respell_word: Callable[[str], str] | None


class Folding(msgspec.Struct, frozen=True):
    """One language's transformation of LaBSE's input. The default changes nothing."""

    letters: dict[str, str] = {}
    respelling: Respelling = Respelling()
    # The arguments of a HomoglyphNormalizer, for text that was typed with Latin ə for ә and the like.
    alphabet: str = ""
    homoglyphs: dict[str, str] = {}

    @classmethod
    def from_profile(cls, profile: Profile) -> "Folding":
        return cls(profile.vocabulary.folding, profile.respelling, profile.alphabet, profile.prose.lookalikes)

    def normalize_homoglyphs(self, text: str) -> str:
        """Run only the first step of `apply`, which preserves character offsets."""
        return self._compile().normalizer.normalize_words(text)

    def apply(self, text: str) -> str:
        normalizer, respell_word = self._compile()
        text = normalizer.normalize_words(text)
        if respell_word is None:
            return fold_letters(text, self.letters)
        return WORD.sub(lambda word: respell_word(word[0]), text)

    def _compile(self) -> _CompiledFolding:
        return _compile_folding(msgspec.msgpack.encode(self))


def describe_respellings(foldings_by_code: Mapping[str, Folding]) -> dict[str, dict[str, str]]:
    """Return the `respelling` record of metadata.json. A language that is not respelled has no entry."""
    return {
        code: {"toward": folding.respelling.toward, "fingerprint": compute_fingerprint(folding.respelling)}
        for code, folding in foldings_by_code.items()
        if folding.respelling
    }


def describe_foldings(foldings_by_code: Mapping[str, Folding]) -> dict[str, object]:
    """Return the `folding` and `respelling` entries of a bitext release's settings."""
    letters = {code: folding.letters for code, folding in foldings_by_code.items()}
    return {"folding": letters, "respelling": describe_respellings(foldings_by_code)}


def fold_letters(text: str, folding: Mapping[str, str]) -> str:
    """Replace each letter that is a key of `folding` with its value, preserving case."""
    for letter, replacement in folding.items():
        text = text.replace(letter, replacement)
        text = text.replace(letter.upper(), replacement.capitalize())
    return text


class _WordRespeller:
    """Chooses the spelling that LaBSE's tokenizer splits into the fewest subwords."""

    def __init__(self, folding: Folding) -> None:
        respelling = folding.respelling
        self._letters = folding.letters
        self._required_letters = {
            letter: replacement
            for letter, replacement in folding.letters.items()
            if letter not in respelling.optional_letters
        }
        self._words = respelling.words
        self._rules = [(re.compile(rule.pattern), rule.replacement, rule.cost) for rule in respelling.rules]
        self._tokenize = load_wordpiece(download_labse()).model.tokenize

    def respell_word(self, word: str) -> str:
        """Numbers, abbreviations and other words of mixed case are only folded."""
        lowercase = word.lower()
        is_plain = word.isalpha() and word in (lowercase, lowercase.capitalize())
        if not is_plain or len(word) > _MAX_RESPELLED_WORD_LENGTH:
            return fold_letters(word, self._letters)
        restore_case = str.lower if word == lowercase else str.capitalize
        if lowercase in self._words:
            return restore_case(self._words[lowercase])
        costs: dict[str, float] = {}
        for candidate, rule_cost in self._generate_candidates(lowercase).items():
            for letters in (self._letters, self._required_letters):
                spelling = restore_case(fold_letters(candidate, letters))
                if spelling not in costs and WORD.fullmatch(spelling):
                    costs[spelling] = len(self._tokenize(spelling)) + rule_cost
        return min(costs, key=costs.__getitem__, default=word)

    def _generate_candidates(self, word: str) -> dict[str, float]:
        """Return the spellings that the rules allow, each with the sum of its rules' costs."""
        costs = {word: 0.0}
        for pattern, replacement, rule_cost in self._rules:
            for candidate in list(costs):
                # From right to left, so that a substitution leaves the remaining offsets valid.
                variants = {candidate: costs[candidate]}
                for match in reversed(list(pattern.finditer(candidate))[:3]):
                    variants |= {
                        variant[: match.start()] + replacement + variant[match.end() :]: cost + rule_cost
                        for variant, cost in variants.items()
                    }
                if len(variants) > 1:
                    costs = variants | costs
            if len(costs) > _MAX_CANDIDATES:
                costs = {key: costs[key] for key in sorted(costs, key=costs.__getitem__)[:_MAX_CANDIDATES]}
        return dict(sorted(costs.items(), key=lambda item: item[1]))


@lru_cache(8)
def _compile_folding(serialized_folding: bytes) -> _CompiledFolding:
    """Cached, so that a worker's tasks share the compiled patterns and the memoized words."""
    folding = msgspec.msgpack.decode(serialized_folding, type=Folding)
    normalizer = HomoglyphNormalizer(folding.alphabet, folding.homoglyphs)
    if not folding.respelling:
        return _CompiledFolding(normalizer, None)
    return _CompiledFolding(normalizer, lru_cache(_MAX_CACHED_WORDS)(_WordRespeller(folding).respell_word))
