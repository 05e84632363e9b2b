"""Edits that need Bashkir or Russian grammar: contradictions, and prepositional phrases."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from random import Random

from benchmarks.fit.edits import Edit, Replacement
from builder.cleaning.text.analyzed_sentence import AnalyzedSentence, SentenceAnalyzer
from builder.cleaning.text.terms import Tag

# By side: patterns and their replacements, each of which adds or removes one negation.
_NEGATION_SUBSTITUTIONS = (
    (
        (r"(?<=\w\w)(?<!м[аә])[ғҡ]ан(?=[.,])", "маған"),
        (r"(?<=\w\w)(?<!м[аә])[гк]ән(?=[.,])", "мәгән"),
        (r"(?<=[аыоу][лртшҡ])[дтҙ]ы(?=[.,])", "маны"),
        (r"(?<=[әеиөү][лртшк])[дтҙ]е(?=[.,])", "мәне"),
        (r"(?<=\w[аыоу][лртш])а(?=\.)", "май"),
        (r"(?<=[әеиөү][лртш])ә(?=\.)", "мәй"),
        (r"\bбар(?=\.)", "юҡ"),
        (r"\bюҡ(?=[.,])", "бар"),
        (r"(?<=л[ые])(?=\.)", " түгел"),
        (r"(?<!ғына)(?<!генә) түгел\b", ""),
        (r"(?<=\w\w)м[аә](?=ған|гән|ясаҡ|йәсәк)", ""),
    ),
    (
        (
            r"(?<= )(?<!не )(?=[а-я]{3,}(?:[аиея]л[аио]?|[аяе]ет|ают|ится|лся|ется|лась|ен[аоы]?|ан[аоы])\b)",
            "не ",
        ),
        (r"\bне (?!только|просто|менее|более|раз\b)", ""),
    ),
)
_NOT_AFTER_ADJECTIVE = r"(?<![ыио]й|[ая]я|[оеыи]е|[ыи][хм]|[ую]ю)(?<![ое]го|[ое]му|[ыи]ми)"
_PREPOSITION = "в|во|на|с|со|по|для|из|от|при|после|у|к|о|об|за|под|среди|около|через|до|без|перед|между"
# A Russian preposition with one to three words, the last of which is probably a noun.
_PREPOSITIONAL_PHRASE = re.compile(
    rf" (?:{_PREPOSITION})(?: [а-яё]{{4,}}){{0,2}}? [а-яё]{{4,}}{_NOT_AFTER_ADJECTIVE}(?![\w-])"
)
_PHRASE_BOUNDARY = re.compile(rf"(?<=[а-яё]{{5}}){_NOT_AFTER_ADJECTIVE}(?=[ ,.])")
# Term categories that a veto checks, or that are not contrasts.
_EXCLUDED_CATEGORIES = {
    "month",
    "weekday",
    "daypart",
    "era",
    "unit",
    "currency",
    "label",
    "negation",
    "idiom",
}


class LanguageEditGenerator:
    """Each method yields the edits of its kind that fit a text. Replacement words come from `sentences`."""

    def __init__(
        self, side: int, analyzer: SentenceAnalyzer, sentences: Sequence[str], random: Random
    ) -> None:
        self._side = side
        self._analyzer = analyzer
        self._random = random
        self._phrases = [phrase for text in sentences for phrase in _PREPOSITIONAL_PHRASE.findall(text)]
        # By category, last letter and capitalization, so that a replacement is likely to be grammatical.
        self._words_by_form: dict[tuple[str, str, bool], dict[str, Tag]] = defaultdict(dict)
        for text in sentences:
            for _, word, tag in self._iter_contrast_words(text):
                self._words_by_form[tag[0], word[-1], word.islower()][word] = tag

    @property
    def generators_by_kind(self) -> dict[str, Callable[[str], Iterator[Edit]]]:
        return {
            "negation": self.toggle_negation,
            "contrast": self.replace_contrast_word,
            "question": self.convert_to_question,
            "modifier_added": self.add_prepositional_phrase,
            "modifier_cut": self.delete_prepositional_phrase,
        }

    def add_prepositional_phrase(self, text: str) -> Iterator[Edit]:
        """Unlike a random run of words, it leaves the sentence grammatical. Only Russian has any."""
        if self._side:
            phrase = self._random.choice(self._phrases)
            for boundary in _PHRASE_BOUNDARY.finditer(text):
                yield [Replacement(*boundary.span(), phrase)]

    def delete_prepositional_phrase(self, text: str) -> Iterator[Edit]:
        if self._side:
            for phrase in _PREPOSITIONAL_PHRASE.finditer(text):
                yield [Replacement(*phrase.span(), "")]

    def toggle_negation(self, text: str) -> Iterator[Edit]:
        for pattern, replacement in _NEGATION_SUBSTITUTIONS[self._side]:
            for match in re.finditer(pattern, text):
                yield [Replacement(*match.span(), replacement)]

    def replace_contrast_word(self, text: str) -> Iterator[Edit]:
        """Replace a word with another value of its category, such as an antonym or another nationality."""
        for start, word, tag in self._iter_contrast_words(text):
            candidates = self._words_by_form[tag[0], word[-1], word.islower()]
            if new_words := [new_word for new_word, new_tag in candidates.items() if new_tag != tag]:
                yield [Replacement(start, start + len(word), self._random.choice(new_words))]

    def convert_to_question(self, text: str) -> Iterator[Edit]:
        if text.endswith(".") and len(text) < 90:
            is_back_vowel_word = re.search(r"[аоуы][^әеиөүэ ]*$", text)
            particle = "мы" if is_back_vowel_word else "ме"
            yield [Replacement(len(text) - 1, len(text), "?" if self._side else f"{particle}?")]

    def _iter_contrast_words(self, text: str) -> Iterator[tuple[int, str, Tag]]:
        """Yield each term's start offset, text and tag."""
        for term in AnalyzedSentence(text, self._analyzer).terms:
            start, stop = term.span
            tag = min(term.tags)
            if tag[0] not in _EXCLUDED_CATEGORIES:
                yield start, text[start:stop], tag
