"""Clauses of bot-written text, and how their templates co-occur in a corpus. No encoder is needed.

A slot with a few lower-case values divides a bot's sentences into many small clusters, and each bot combines
the same clauses into other sentences. Clause templates are frequent in spite of both.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, islice, product
from math import log
from typing import NamedTuple

from builder.cleaning.masking import NAME_MASK, NUMBER_MASK, mask_texts
from builder.text.tokenization import COMBINING_MARKS, WORD, Pair, Span

# A clause template with at least this many occurrences counts as bot-written.
MIN_CLAUSE_COUNT = 4
# So does one that differs from such a template in one word, if they have at least this many words.
_MIN_WORDS_FOR_RARE_VALUES = 3
# A text is templated if at least this fraction of its characters is in such clauses.
_MIN_TEMPLATED_FRACTION = 0.5
# Bounds the number of co-occurrences, and the cost of aligning the clauses.
MAX_CLAUSES_PER_SIDE = 40
# For each template, only this many of the most frequent co-occurring templates are stored.
_MAX_COOCCURRING_TEMPLATES = 40
# A first word is no name if it starts at least this fraction of the clauses that continue as its own does.
# Before another capitalized word it may be part of a person's name, and needs the higher fraction.
_MIN_FIRST_WORD_SHARE = 0.12
_MIN_FIRST_WORD_SHARE_BEFORE_NAME = 0.4
_PARENTHETICAL = re.compile(r" ?\([^()]*\)")
# A sentence ends at a period that follows no initial. The caller tests the case of the next letter.
_SENTENCE_END = re.compile(r"[.!?] (?=(\w))")
_CLAUSE = re.compile(r"(?:[^,;]++|[,;](?! ))++")
_WORDS = re.compile(rf"[^\W_](?:.*[^\W_])?[{COMBINING_MARKS}]*")
_NAME_KEY_LENGTH = 4
_DIACRITICS = re.compile("[\u0300-\u036f]")
_DIGITS = re.compile(r"\d+")


class Clause(NamedTuple):
    # `text` with its names and numbers masked.
    template: str
    span: Span
    # The clause without parentheticals and outer punctuation.
    text: str


ClausePair = tuple[list[Clause], list[Clause]]
# A text's clauses before masking: each one's span and its text without parentheticals.
_RawClauses = list[tuple[Span, str]]


def has_parenthetical(text: str) -> bool:
    return _PARENTHETICAL.search(text) is not None


def count_masks(template: str) -> int:
    return template.count(NAME_MASK) + template.count(NUMBER_MASK)


class ClauseSplitter(NamedTuple):
    """Splits the texts of one language at commas, semicolons and sentence ends outside of parentheses."""

    # The words that are capitalized only because they start a sentence, and so stay unmasked.
    common_first_words: set[str]

    @classmethod
    def fit_and_split(cls, texts: Sequence[str]) -> tuple["ClauseSplitter", list[list[Clause]]]:
        """Return the splitter that is fitted on `texts`, and their clauses."""
        clauses_by_text = list(map(_find_clauses, texts))
        splitter = cls._fit(texts, [text for clauses in clauses_by_text for _, text in clauses])
        return splitter, splitter._mask_clauses(clauses_by_text)

    @classmethod
    def _fit(cls, texts: Sequence[str], clause_texts: Sequence[str]) -> "ClauseSplitter":
        """A first word is common if it is usually in lower case elsewhere, or is no open-class slot value."""
        word_counts = Counter(chain.from_iterable(map(WORD.findall, texts)))
        matches = list(filter(None, map(WORD.match, filter(_is_capitalized, clause_texts))))
        first_words = [match[0] for match in matches]
        contexts = mask_texts([match.string[match.end() :] for match in matches])
        context_counts = Counter(contexts)
        common_words = {
            word
            for word, count in Counter(first_words).items()
            if word_counts[word.lower()] > word_counts[word] - count
        }
        for (word, context), count in Counter(zip(first_words, contexts, strict=True)).items():
            is_before_name = context.startswith(f" {NAME_MASK}")
            min_share = _MIN_FIRST_WORD_SHARE_BEFORE_NAME if is_before_name else _MIN_FIRST_WORD_SHARE
            if context and count >= max(MIN_CLAUSE_COUNT, min_share * context_counts[context]):
                common_words.add(word)
        return cls(common_words)

    def split_texts(self, texts: Sequence[str]) -> list[list[Clause]]:
        return self._mask_clauses(list(map(_find_clauses, texts)))

    def _mask_clauses(self, clauses_by_text: Sequence[_RawClauses]) -> list[list[Clause]]:
        texts = [self._recase(text) for clauses in clauses_by_text for _, text in clauses]
        spans = [span for clauses in clauses_by_text for span, _ in clauses]
        masked_clauses = map(Clause, mask_texts(texts), spans, texts)
        return [_attach_bare_slots(islice(masked_clauses, len(clauses))) for clauses in clauses_by_text]

    def _recase(self, clause_text: str) -> str:
        first_word = WORD.match(clause_text)
        if first_word and first_word[0] in self.common_first_words:
            return clause_text[0].lower() + clause_text[1:]
        return clause_text


def _is_capitalized(text: str) -> bool:
    return text[:1].isupper()


def _blank_parentheticals(text: str) -> str:
    """Overwrite each parenthetical with dashes, which hides its punctuation and preserves the offsets."""
    return _PARENTHETICAL.sub(lambda match: "-" * len(match[0]), text)


def _iter_sentence_spans(text: str) -> Iterator[Span]:
    start = 0
    for end in _SENTENCE_END.finditer(text):
        preceding = text[max(end.start() - 2, 0) : end.start()]
        is_initial = preceding[-1:].isupper() and not preceding[:-1].isalpha()
        if not is_initial and not end[1].islower():
            yield start, end.start()
            start = end.end()
    yield start, len(text)


def _find_clauses(text: str) -> _RawClauses:
    """A clause's span runs from its first word to its last."""
    has_bracket = "(" in text
    blanked = _blank_parentheticals(text) if has_bracket else text
    clauses = []
    for start, stop in _iter_sentence_spans(blanked):
        for clause in _CLAUSE.finditer(blanked, start, stop):
            if words := _WORDS.search(blanked, *clause.span()):
                clause_text = text[words.start() : words.end()]
                if has_bracket:
                    clause_text = _PARENTHETICAL.sub("", clause_text)
                clauses.append((words.span(), clause_text))
    return clauses


def _attach_bare_slots(clauses: Iterable[Clause]) -> list[Clause]:
    """Append each clause that has only names and numbers, such as an item of a list, to the previous one."""
    attached: list[Clause] = []
    for clause in clauses:
        if attached and not WORD.search(clause.template):
            previous = attached.pop()
            span = previous.span[0], clause.span[1]
            template = f"{previous.template}, {clause.template}"
            clause = Clause(template, span, f"{previous.text}, {clause.text}")
        attached.append(clause)
    return attached


class Cooccurrence(NamedTuple):
    # The number of pairs that have both templates, and of those in which they share a number or a name.
    pair_count: int = 0
    shared_number_count: int = 0
    shared_name_count: int = 0


_NO_COOCCURRENCE = Cooccurrence()


class ClauseStatistics(NamedTuple):
    """Each tuple is indexed by side: 0 for source, 1 for target."""

    splitters: tuple[ClauseSplitter, ClauseSplitter]
    # The number of pairs in which each frequent template occurs.
    frequent_templates: tuple[dict[str, int], dict[str, int]]
    # Maps a frequent template to the other side's frequent templates that occur in the same pairs.
    cooccurrences: tuple[dict[str, dict[str, Cooccurrence]], dict[str, dict[str, Cooccurrence]]]
    # Maps a template with a wildcard for one word to its frequent matches, if it has several.
    variants: tuple[dict[str, list[str]], dict[str, list[str]]]
    # The log ratio of the total source length to the total target length.
    log_length_ratio: float

    def split_pairs(self, pairs: Sequence[Pair]) -> list[ClausePair]:
        sources = self.splitters[0].split_texts([source for source, _ in pairs])
        targets = self.splitters[1].split_texts([target for _, target in pairs])
        return list(zip(sources, targets, strict=True))

    def is_templated(self, side: int, clauses: Sequence[Clause]) -> bool:
        """Return whether most of a text consists of frequent clause templates."""
        frequent_templates = self.frequent_templates[side]
        length = sum(len(clause.template) for clause in clauses)
        frequent_length = sum(
            len(clause.template) for clause in clauses if clause.template in frequent_templates
        )
        return (
            0 < len(clauses) <= MAX_CLAUSES_PER_SIDE and frequent_length >= _MIN_TEMPLATED_FRACTION * length
        )

    def is_templated_pair(self, clauses: ClausePair) -> bool:
        return self.is_templated(0, clauses[0]) and self.is_templated(1, clauses[1])

    def list_variants(self, side: int, template: str) -> list[str]:
        """Return the frequent templates that differ from `template` in one word."""
        matches = (self.variants[side].get(pattern, ()) for pattern in _iter_wildcard_patterns(template))
        return [variant for variants in matches for variant in variants if variant != template]

    def get_cooccurring(self, side: int, template: str) -> dict[str, Cooccurrence]:
        return self.cooccurrences[side].get(template, {})

    def get_cooccurrence(self, source: str, target: str) -> Cooccurrence:
        stored = self.get_cooccurring(0, source).get(target) or self.get_cooccurring(1, target).get(source)
        return stored or _NO_COOCCURRENCE


def estimate_clause_statistics(pairs: Sequence[Pair]) -> tuple[ClauseStatistics, list[ClausePair]]:
    """Return the statistics of `pairs`, and each pair's clauses."""
    source_splitter, sources = ClauseSplitter.fit_and_split([source for source, _ in pairs])
    target_splitter, targets = ClauseSplitter.fit_and_split([target for _, target in pairs])
    clause_pairs = list(zip(sources, targets, strict=True))
    return count_clauses((source_splitter, target_splitter), clause_pairs), clause_pairs


def count_clauses(
    splitters: tuple[ClauseSplitter, ClauseSplitter], clause_pairs: Sequence[ClausePair]
) -> ClauseStatistics:
    """Return the statistics of `clause_pairs`, which `splitters` have produced."""
    frequent_templates = (
        _find_frequent_templates(pair[0] for pair in clause_pairs),
        _find_frequent_templates(pair[1] for pair in clause_pairs),
    )
    variants = _index_variants(frequent_templates[0]), _index_variants(frequent_templates[1])
    statistics = ClauseStatistics(splitters, frequent_templates, ({}, {}), variants, 0)
    templated_pairs = list(filter(statistics.is_templated_pair, clause_pairs))
    cooccurrences = _count_cooccurrences(templated_pairs, frequent_templates)
    lengths = [sum(len(clause.template) for pair in clause_pairs for clause in pair[side]) for side in (0, 1)]
    return statistics._replace(
        cooccurrences=(_index_by_side(cooccurrences, 0), _index_by_side(cooccurrences, 1)),
        log_length_ratio=log((lengths[0] + 1) / (lengths[1] + 1)),
    )


def _find_frequent_templates(texts: Iterable[list[Clause]]) -> dict[str, int]:
    """Return the counts of the frequent templates, and of their variants with a rare value in a slot."""
    counts = Counter(template for clauses in texts for template in {clause.template for clause in clauses})
    frequent = {template: count for template, count in counts.items() if count >= MIN_CLAUSE_COUNT}
    bases = [template for template in frequent if template.count(" ") + 1 >= _MIN_WORDS_FOR_RARE_VALUES]
    patterns = {pattern for template in bases for pattern in _iter_wildcard_patterns(template)}
    # A variant shares one of these keys with its base, which rules out most templates cheaply.
    keys = {key for template in bases for key in _build_edge_keys(template)}
    return frequent | {
        template: count
        for template, count in counts.items()
        if not keys.isdisjoint(_build_edge_keys(template))
        and not patterns.isdisjoint(_iter_wildcard_patterns(template))
    }


def _build_edge_keys(template: str) -> tuple[tuple[int, str], tuple[int, str]]:
    words = template.split(" ")
    return (len(words), words[0]), (len(words), words[-1])


class _SlotValues(NamedTuple):
    numbers: set[str]
    # The prefix of each capitalized word, without diacritics.
    name_keys: set[str]


def _find_slot_values(clauses: Iterable[Clause], templates: Container[str]) -> dict[str, _SlotValues]:
    """Return the slot values of the `clauses` that have one of `templates`."""
    values_by_template = {}
    for template, _, text in clauses:
        if template in templates:
            words = WORD.findall(_DIACRITICS.sub("", unicodedata.normalize("NFKD", text)))
            name_keys = {word[:_NAME_KEY_LENGTH] for word in words if _is_capitalized(word)}
            values_by_template[template] = _SlotValues(set(_DIGITS.findall(text)), name_keys)
    return values_by_template


def _count_cooccurrences(
    clause_pairs: Iterable[ClausePair], frequent_templates: Sequence[dict[str, int]]
) -> dict[Pair, Cooccurrence]:
    counts: dict[Pair, Cooccurrence] = {}
    for source_clauses, target_clauses in clause_pairs:
        sources = _find_slot_values(source_clauses, frequent_templates[0])
        targets = _find_slot_values(target_clauses, frequent_templates[1])
        for key in product(sources, targets):
            source = sources[key[0]]
            target = targets[key[1]]
            previous = counts.get(key, _NO_COOCCURRENCE)
            counts[key] = Cooccurrence(
                previous.pair_count + 1,
                previous.shared_number_count + bool(source.numbers & target.numbers),
                previous.shared_name_count + bool(source.name_keys & target.name_keys),
            )
    return counts


def _index_by_side(cooccurrences: dict[Pair, Cooccurrence], side: int) -> dict[str, dict[str, Cooccurrence]]:
    index: defaultdict[str, dict[str, Cooccurrence]] = defaultdict(dict)
    for templates in sorted(cooccurrences, key=lambda key: (-cooccurrences[key].pair_count, key)):
        row = index[templates[side]]
        if len(row) < _MAX_COOCCURRING_TEMPLATES:
            row[templates[1 - side]] = cooccurrences[templates]
    return dict(index)


def _index_variants(templates: Iterable[str]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for template in sorted(templates):
        for pattern in _iter_wildcard_patterns(template):
            index[pattern].append(template)
    return {
        pattern: variants[:_MAX_COOCCURRING_TEMPLATES]
        for pattern, variants in index.items()
        if len(variants) > 1
    }


def _iter_wildcard_patterns(template: str) -> Iterator[str]:
    words = template.split(" ")
    if len(words) > 1:
        for index in range(len(words)):
            yield " ".join([*words[:index], "*", *words[index + 1 :]])
