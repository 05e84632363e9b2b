"""Cross-lingual named-entity matching: whether a source word and a target word are the same name."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain, product

from rapidfuzz.distance import Indel, Levenshtein

from builder.languages.vocabulary import Vocabulary
from builder.text.tokenization import WORD, Pair, fold_case
from builder.word_alignment.phonetic_keys import compute_phonetic_keys
from builder.word_alignment.pretrained_lexicon import hash_word

# The phonetic keys of a word with each possible ending removed, shortest first, and of the whole word.
# The first key identifies the name in the counts.
StemKeys = tuple[str, ...]

MIN_NAME_LENGTH = 3
_DELETE_VOWELS = str.maketrans("", "", "aiuv")
# The normalised indel similarity of two spelling variants of a name. Latin spelling predicts pronunciation
# less well, so the bound is lower if exactly one word is ASCII.
_MIN_VARIANT_SIMILARITY = 0.62
_MIN_CROSS_SCRIPT_SIMILARITY = 0.3
# The count from which two names are linked. One pair of titles reaches it.
_MIN_LINK_COUNT = 2
_MAX_RESIDUAL_TITLE_LINKS = 4
_MAX_NAMES_PER_SENTENCE = 12
# A word is common if it is in lower case in this share of its non-initial occurrences. A share, unlike a
# count, does not grow with the corpus.
_MIN_LOWERCASE_SHARE = 0.1
# Patterns are stored as strings: unpickling a compiled one in a worker would compile it again each time.
_compile_pattern = cache(re.compile)


class _NameIndex:
    """One language's name statistics, and its memoised word analyses."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._ending_pattern = vocabulary.ending
        self._phonetic_replacements = vocabulary.sounds
        self._patterns_by_concept = {
            concept: f"(?:{pattern})(?:{vocabulary.ending})" for concept, pattern in vocabulary.names.items()
        }
        self._patterns_by_concept |= {
            f"{group} {member}": pattern
            for group, members in vocabulary.contrasts.items()
            for member, pattern in members.items()
        }
        self._any_concept_pattern = "|".join(self._patterns_by_concept.values())
        self._stem_keys_by_word: dict[str, StemKeys] = {}
        self._concepts_by_word: dict[str, set[str]] = {}
        # The total link count of each name's key.
        self.link_totals: Counter[str] = Counter()
        # The keys of the names that have co-occurred with a phonetic match.
        self.matched_keys: set[str] = set()
        # The result of `find_common_words` on the corpus, and its hashes from a pretrained lexicon.
        self.common_words: set[str] = set()
        self.pretrained_common_hashes: frozenset[int] = frozenset()

    def find_concepts(self, word: str) -> set[str]:
        """Return the keys of the profile's `names` and `contrasts` entries that `word` matches."""
        if word not in self._concepts_by_word:
            lowercase = fold_case(word)
            concepts = set()
            if _compile_pattern(self._any_concept_pattern).fullmatch(lowercase):
                for concept, pattern in self._patterns_by_concept.items():
                    if _compile_pattern(pattern).fullmatch(lowercase):
                        concepts.add(concept)
            self._concepts_by_word[word] = concepts
        return self._concepts_by_word[word]

    def compute_stem_keys(self, word: str) -> StemKeys:
        if word not in self._stem_keys_by_word:
            lowercase = fold_case(word)
            ending = _compile_pattern(self._ending_pattern)
            stem_lengths = range(MIN_NAME_LENGTH, len(lowercase))
            stems = [lowercase[:length] for length in stem_lengths if ending.fullmatch(lowercase, length)]
            keys = compute_phonetic_keys([*stems, lowercase], self._phonetic_replacements)
            self._stem_keys_by_word[word] = tuple(keys)
        return self._stem_keys_by_word[word]

    def record_common_words(self, sentences: list[list[str]]) -> None:
        """Keep only the words that also occur capitalised, since no other word is looked up."""
        capitalised_words = filter(str.istitle, set(chain.from_iterable(sentences)))
        self.common_words = find_common_words(sentences).intersection(map(str.lower, capitalised_words))

    def is_common_word(self, word: str) -> bool:
        lowercase = word.lower()
        return lowercase in self.common_words or hash_word(lowercase) in self.pretrained_common_hashes

    def select_names(self, words: list[str]) -> tuple[str, ...]:
        names = [
            word
            for word in words
            if word.istitle() and len(word) >= MIN_NAME_LENGTH and not self.is_common_word(word)
        ]
        return tuple(names[:_MAX_NAMES_PER_SENTENCE])


class NamedEntityMatcher:
    """Matches names by phonetic key, and learns other equivalences from linked titles and sentence pairs."""

    def __init__(
        self,
        source: Vocabulary,
        target: Vocabulary,
        pairs: Sequence[Pair] = (),
        titles: Sequence[Pair] = (),
        common_word_hashes: tuple[frozenset[int], frozenset[int]] = (frozenset(), frozenset()),
    ) -> None:
        """`common_word_hashes` are those of a pretrained lexicon."""
        self._source = _NameIndex(source)
        self._target = _NameIndex(target)
        self._source.pretrained_common_hashes, self._target.pretrained_common_hashes = common_word_hashes
        self._link_counts: Counter[Pair] = Counter()
        # Interning keeps one string for each distinct word in memory.
        source_sentences = [list(map(sys.intern, WORD.findall(pair[0]))) for pair in pairs]
        target_sentences = [list(map(sys.intern, WORD.findall(pair[1]))) for pair in pairs]
        self._source.record_common_words(source_sentences)
        self._target.record_common_words(target_sentences)
        # Each combination of names counts once, so that a bot's repeated error is not evidence for itself.
        name_combinations = {
            (self._source.select_names(source_words), self._target.select_names(target_words))
            for source_words, target_words in zip(source_sentences, target_sentences, strict=True)
        }
        for source_names, target_names in name_combinations:
            self._count_links(source_names, target_names, max_residual_links=1, weight=1)
        for source_title, target_title in titles:
            self._count_links(
                _tokenize_title(source_title),
                _tokenize_title(target_title),
                max_residual_links=_MAX_RESIDUAL_TITLE_LINKS,
                weight=_MIN_LINK_COUNT,
            )

    def is_common_word(self, side: int, word: str) -> bool:
        """Return whether the capitalised `word` is often in lower case. `side` is 0 for the source."""
        name_index = self._target if side else self._source
        return name_index.is_common_word(word)

    def is_same_name(self, source_word: str, target_word: str) -> bool:
        source_keys = self._source.compute_stem_keys(source_word)
        target_keys = self._target.compute_stem_keys(target_word)
        if source_word == target_word or _is_phonetic_match(source_keys, target_keys):
            return True
        if self._source.find_concepts(source_word) & self._target.find_concepts(target_word):
            return True
        # The names of neighbouring villages often differ by one syllable. If each name has a phonetic match
        # elsewhere, they are distinct.
        if source_keys[0] in self._source.matched_keys and target_keys[0] in self._target.matched_keys:
            return False
        key_pairs = list(product(source_keys, target_keys))
        if any(self._has_link(*key_pair) for key_pair in key_pairs):
            return True
        is_same_script = source_word.isascii() == target_word.isascii()
        min_similarity = _MIN_VARIANT_SIMILARITY if is_same_script else _MIN_CROSS_SCRIPT_SIMILARITY
        return any(Indel.normalized_similarity(*key_pair) >= min_similarity for key_pair in key_pairs)

    def _count_links(
        self, source_words: Sequence[str], target_words: Sequence[str], max_residual_links: int, weight: int
    ) -> None:
        """Link the phonetic matches, and the other words too if they form at most `max_residual_links`."""
        source_names = map(self._source.compute_stem_keys, source_words)
        target_names = map(self._target.compute_stem_keys, target_words)
        candidates = list(product(source_names, target_names))
        matches = [candidate for candidate in candidates if _is_phonetic_match(*candidate)]
        matched_sources = {source_keys for source_keys, _ in matches}
        matched_targets = {target_keys for _, target_keys in matches}
        residual_links = [
            (source_keys, target_keys)
            for source_keys, target_keys in candidates
            if source_keys not in matched_sources and target_keys not in matched_targets
        ]
        if len(residual_links) > max_residual_links:
            residual_links = []
        for source_keys, target_keys in matches + residual_links:
            self._link_counts[source_keys[0], target_keys[0]] += weight
            self._source.link_totals[source_keys[0]] += weight
            self._target.link_totals[target_keys[0]] += weight
        self._source.matched_keys.update(keys[0] for keys in matched_sources)
        self._target.matched_keys.update(keys[0] for keys in matched_targets)

    def _has_link(self, source_key: str, target_key: str) -> bool:
        """Return whether the link is frequent, and makes up over a third of the rarer name's links."""
        link_count = self._link_counts[source_key, target_key]
        if link_count < _MIN_LINK_COUNT:
            return False
        min_total = min(self._source.link_totals[source_key], self._target.link_totals[target_key])
        return 3 * link_count > min_total


def find_common_words(sentences: Sequence[Sequence[str]]) -> set[str]:
    """Return the lowercase words of tokenised `sentences`, apart from those that are nearly always names."""
    counts = Counter(chain.from_iterable(words[1:] for words in sentences))
    return {
        word
        for word, count in counts.items()
        if word.islower() and count >= _MIN_LOWERCASE_SHARE * (count + counts[word.capitalize()])
    }


def _tokenize_title(title: str) -> list[str]:
    """Return the words of an article title, without its parenthesised disambiguator."""
    return WORD.findall(title.partition(" (")[0])


@lru_cache(200_000)
def _is_phonetic_match(source_keys: StemKeys, target_keys: StemKeys) -> bool:
    """Compare by Levenshtein distance. A consonant edit counts double, and longer keys allow more edits."""
    for source_key, target_key in product(source_keys, target_keys):
        max_edits = min(max(len(source_key), len(target_key)) // 3, 3)
        edits = Levenshtein.distance(source_key, target_key)
        if edits <= max_edits and edits + _count_consonant_edits(source_key, target_key) <= max_edits:
            return True
    return False


def _count_consonant_edits(source_key: str, target_key: str) -> int:
    return Levenshtein.distance(source_key.translate(_DELETE_VOWELS), target_key.translate(_DELETE_VOWELS))
