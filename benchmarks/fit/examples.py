"""The classifier's training pairs: human translations, and copies of them with one side perturbed."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from random import Random
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from benchmarks.fit.edits import Edit, EditGenerator, Replacement, apply_edit
from benchmarks.fit.language_edits import LanguageEditGenerator
from builder.cleaning.text.analyzed_sentence import SentenceAnalyzer
from builder.languages import Profile
from builder.text.tokenization import WORD, Pair
from testbed import SHARED
from testbed.splits import read_press_documents
from testbed.wikibench import (
    FIRST_TRAINING_NEWS_DOCUMENT,
    TRAINING_SEEDS,
    generate_wikis,
    is_training_article,
    read_gold,
    read_reference_tsv,
)

_NEWS_PAIR_COUNT = 2_400
# The relative sampling weight of each kind of edit.
_EDIT_WEIGHTS = {
    "clause_added": 2,
    "bracket_added": 0.5,
    "phrase_added": 3,
    "name_added": 3,
    "clause_cut": 1.5,
    "tail_cut": 3,
    "phrase_cut": 3,
    "word_changed": 2.5,
    "name_changed": 2,
    "swapped": 6,
}
# The probability that a side gets a further edit of each kind, if one fits.
_EXTRA_EDIT_RATES = {
    "negation": 0.13,
    "contrast": 0.1,
    "question": 0.015,
    "modifier_added": 0.45,
    "modifier_cut": 0.3,
    "swapped": 0.2,
    "name_added": 0.05,
    "word_changed": 0.3,
    "clause_replaced": 0.3,
}
_DONOR_PAIR_COUNT = 5_000
# In characters of the target.
_MAX_SHORT_LENGTH = 70


class Example(NamedTuple):
    texts: Pair
    # "true", "unrelated", or a key of _EDIT_WEIGHTS or _EXTRA_EDIT_RATES.
    kind: str
    # The true pair that it was derived from, the index of the edited side, and the edit.
    original: Pair
    side: int = 0
    edit: Sequence[Replacement] = ()


@cache
def read_training_news() -> list[Pair]:
    """Return the distinct news pairs that no benchmark scores, in order."""
    benchmark_sources = {row[1] for row in read_reference_tsv("parallel/edits.tsv.gz")}
    pairs = (
        (bashkir, russian)
        for document_number, bashkir, russian in read_reference_tsv("parallel/news.tsv.gz")[1:]
        if int(document_number) >= FIRST_TRAINING_NEWS_DOCUMENT and bashkir not in benchmark_sources
    )
    return list(dict.fromkeys(pairs))


@cache
def news() -> list[Pair]:
    """Return the training news pairs that are complete sentences."""
    return list(filter(_is_sentence_pair, read_training_news()))


def load_training_corpora(scratch: Path) -> dict[str, list[Pair]]:
    """Return the true pairs of each source."""
    random = Random(0)
    # Sampled with a bias towards short sentences, which are rarer in news than in a wiki.
    sampled_news = sorted(news(), key=lambda pair: random.random() * (len(pair[1]) + 20))[:_NEWS_PAIR_COUNT]
    corpora = {
        "free": _read_free_translations(scratch),
        "press": chain.from_iterable(read_press_documents("train")),
        "news": sampled_news,
        "law": filter(_is_sentence_pair, read_constitution()[::2]),
    }
    return {name: list(dict.fromkeys(filter(_has_usable_length, pairs))) for name, pairs in corpora.items()}


def read_constitution() -> list[Pair]:
    pairs = []
    for unit in ElementTree.parse(SHARED / "data/parallel/constitution.tmx").iter("tu"):
        first, second = ("".join(segment.itertext()).strip() for segment in unit.iter("seg"))
        is_bashkir_first = re.search("[әөүҡғҙҫһң]", first)
        pairs.append((first, second) if is_bashkir_first else (second, first))
    return pairs


def _read_free_translations(scratch: Path) -> list[Pair]:
    """Return the NTREX and FLORES pairs of the training articles."""
    return [
        (dict(article["source"])[unit_id], dict(article["target"])[unit_id])
        for seed in TRAINING_SEEDS
        for article in read_gold(generate_wikis("quality", scratch / f"fit-{seed}", "--seed", seed)).values()
        if is_training_article(article)
        for unit_id in article["parallel"]
    ]


def generate_edited_examples(pairs: Sequence[Pair], profiles: Sequence[Profile]) -> Iterator[Example]:
    """Yield each pair, one edit of each side, and sometimes further edits."""
    random = Random()
    donor_pairs = [*pairs, *news()[:_DONOR_PAIR_COUNT]]
    yield from (Example(pair, "true", pair) for pair in pairs)
    for side in (0, 1):
        donor_texts = [pair[side] for pair in donor_pairs]
        analyzer = SentenceAnalyzer(profiles[side], profiles[1 - side])
        editor = EditGenerator(donor_texts, random)
        edit_generators = editor.generators_by_kind
        language_editor = LanguageEditGenerator(side, analyzer, donor_texts, random)
        extra_generators = edit_generators | language_editor.generators_by_kind
        extra_generators["clause_replaced"] = editor.replace_clause
        for pair in pairs:
            text = pair[side]
            # Seeded by the text, so that a change elsewhere leaves this pair's cached encodings usable.
            random.seed(text)
            edits_by_kind = {kind: list(generate(text)) for kind, generate in edit_generators.items()}
            weights = [_EDIT_WEIGHTS[kind] if edits else 0 for kind, edits in edits_by_kind.items()]
            [kind] = random.choices(list(edits_by_kind), weights)
            yield _create_example(pair, side, kind, random.choice(edits_by_kind[kind]))
            for kind, rate in _EXTRA_EDIT_RATES.items():
                random.seed(kind + text)
                if random.random() < rate and (edits := list(extra_generators[kind](text))):
                    yield _create_example(pair, side, kind, random.choice(edits))


def _create_example(pair: Pair, side: int, kind: str, edit: Edit) -> Example:
    text = apply_edit(pair[side], edit)
    return Example((pair[0], text) if side else (text, pair[1]), kind, pair, side, edit)


def generate_adjacent_negatives(pairs: Sequence[Pair]) -> Iterator[Example]:
    """Pair each source with the next pair's target, as a shifted alignment does. Short ones get more."""
    for index, pair in enumerate(pairs):
        offsets = (1, -1, 2, -2) if _is_short(pair) else (1,)
        for offset in offsets:
            _, other_target = pairs[(index + offset) % len(pairs)]
            if len(set(pair[1].split()) & set(other_target.split())) < 3:
                yield Example((pair[0], other_target), "unrelated", pair)


def generate_nearest_negatives(pairs: Sequence[Pair], cosines: np.ndarray) -> Iterator[Example]:
    """Pair each source with a near target that shares under half of its own target's words.

    `cosines` has shape (source, target). A short source gets all of its nearest targets.
    """
    word_sets = [set(WORD.findall(target.lower())) for _, target in pairs]
    for index, pair in enumerate(pairs):
        negatives = []
        for other_index in np.argsort(-cosines[index])[:4]:
            words = word_sets[index]
            other_words = word_sets[other_index]
            if len(words & other_words) < 0.5 * min(len(words), len(other_words)):
                negatives.append(Example((pair[0], pairs[other_index][1]), "unrelated", pair))
        yield from negatives if _is_short(pair) else negatives[-1:]


def generate_same_length_negatives(pairs: Sequence[Pair]) -> Iterator[Example]:
    """Pair each source with other targets of its own target's length. Short ones, the hardest, get more."""
    pairs_by_length = sorted(pairs, key=lambda pair: len(pair[1]))
    for index, pair in enumerate(pairs_by_length):
        negative_count = 4 if _is_short(pair) else 1
        for _, other_target in pairs_by_length[index + 1 : index + 1 + negative_count]:
            if len(set(pair[1].split()) & set(other_target.split())) < 2:
                yield Example((pair[0], other_target), "unrelated", pair)


def _is_short(pair: Pair) -> bool:
    return len(pair[1]) < _MAX_SHORT_LENGTH


def _has_usable_length(pair: Pair) -> bool:
    return all(len(text) < 280 and WORD.search(text) for text in pair)


def _is_sentence_pair(pair: Pair) -> bool:
    return all(15 < len(text) < 320 and text[-1] in ".;" for text in pair)
