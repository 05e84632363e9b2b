"""Generates bot-style stubs from random templates, and scores the pairs that are mined from them.

A template takes some clauses of one topic, omits a few on one side, and places the sentence boundaries of
each side independently. A pair is correct if its sides have the same clauses.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from random import Random
from typing import NamedTuple

import pyarrow.parquet as pq

import builder
from builder.text.tokenization import WORD, Pair
from testbed.wikis import Page, write_wikis

_DATA = tomllib.loads(Path(__file__).with_name("template_topics.toml").read_text(encoding="utf-8"))
_CLAUSES_PER_TEMPLATE = 5
_MAX_CLAUSES_PER_SENTENCE = 3
_MAX_LINK_SIZE = 4
_BOUNDARY_PROBABILITY = 0.55
# The weights of keeping a clause on both sides, omitting it in the source, and omitting it in the target.
_OMISSION_WEIGHTS = (76, 14, 10)
INCOMPLETE_SHAPE = "incomplete"
# For one side, the clause indices of each sentence.
Sentences = list[list[int]]


class Template(NamedTuple):
    clauses: list[Pair]
    sentences: tuple[Sentences, Sentences]

    def find_links(self) -> list[tuple[Sentences, Sentences]]:
        """Group the sentences into the connected components of their shared clauses."""
        components: list[set[int]] = []
        for sentence in (*self.sentences[0], *self.sentences[1]):
            overlapping = [component for component in components if not component.isdisjoint(sentence)]
            components = [component for component in components if component not in overlapping]
            components.append(set(sentence).union(*overlapping))
        source, target = self.sentences
        return [
            (
                [item for item in source if item[0] in component],
                [item for item in target if item[0] in component],
            )
            for component in components
        ]


class Stub(NamedTuple):
    template: Template
    # The template's clauses with their slots filled.
    clauses: list[Pair]

    def render(self, clause_indices: Iterable[int], side: int) -> str:
        text = ", ".join(self.clauses[index][side] for index in clause_indices)
        return f"{text[0].upper()}{text[1:]}."

    def list_sentences(self, side: int) -> list[str]:
        return [self.render(sentence, side) for sentence in self.template.sentences[side]]

    def index_correct_pairs(self) -> dict[Pair, tuple[int, ...]]:
        """Map the match key of each correct pair to its clause indices."""
        source, target = (
            {index for sentence in side for index in sentence} for side in self.template.sentences
        )
        shared = sorted(source & target)
        runs = [run for size in range(1, len(shared) + 1) for run in combinations(shared, size)]
        return {_build_match_key((self.render(run, 0), self.render(run, 1))): run for run in runs}


def generate_stubs(topic_set: str, template_count: int, stubs_per_template: int, seed: int) -> list[Stub]:
    """`topic_set` is "development" or "held_out"."""
    random = Random(seed)
    topics = list(_DATA[topic_set].values())
    templates = [_draw_template(topics[index % len(topics)], random) for index in range(template_count)]
    stubs = [fill_template(template, random) for template in templates * stubs_per_template]
    random.shuffle(stubs)
    return stubs


def get_topic(topic_set: str, name: str) -> list[Pair]:
    return [(source, target) for source, target in _DATA[topic_set][name]]


def _draw_template(topic: list[Pair], random: Random) -> Template:
    while True:
        indices = [0, *sorted(random.sample(range(1, len(topic)), _CLAUSES_PER_TEMPLATE - 1))]
        omitting_sides = [None, *random.choices((None, 0, 1), _OMISSION_WEIGHTS, k=_CLAUSES_PER_TEMPLATE - 1)]
        source, target = (
            _draw_sentences(
                [index for index, omitting in enumerate(omitting_sides) if omitting != side], random
            )
            for side in (0, 1)
        )
        template = Template([topic[index] for index in indices], (source, target))
        if all(len(link[0]) + len(link[1]) <= _MAX_LINK_SIZE for link in template.find_links()):
            return template


def _draw_sentences(clause_indices: list[int], random: Random) -> Sentences:
    sentences: Sentences = []
    for index in clause_indices:
        if (
            not sentences
            or len(sentences[-1]) == _MAX_CLAUSES_PER_SENTENCE
            or random.random() < _BOUNDARY_PROBABILITY
        ):
            sentences.append([])
        sentences[-1].append(index)
    return sentences


def fill_template(template: Template, random: Random) -> Stub:
    slots = [slot for source, _ in template.clauses for slot in re.findall(r"{(\w+)}", source)]
    values = {slot: _draw_value(slot, random) for slot in slots}
    source_values, target_values = ({slot: value[side] for slot, value in values.items()} for side in (0, 1))
    return Stub(
        template,
        [
            (source.format(**source_values), target.format(**target_values))
            for source, target in template.clauses
        ],
    )


def _draw_value(slot: str, random: Random) -> Pair:
    if slot == "name":
        head = _draw_value("name_head", random)
        tail = _draw_value("name_tail", random)
        return head[0] + tail[0], head[1] + tail[1]
    if slot in _DATA["numbers"]:
        number = str(random.randint(*_DATA["numbers"][slot]))
        return number, number
    source, target = random.choice(_DATA["words"][slot])
    return source, target


def _build_match_key(pair: Pair) -> Pair:
    source, target = (" ".join(WORD.findall(text.lower())) for text in pair)
    return source, target


class StubScores(NamedTuple):
    incorrect_pairs: list[Pair]
    pair_count: int
    # By link shape, such as "2-1": whether each distinct clause in such a link is in a correct pair.
    found_flags: dict[str, list[bool]]

    @property
    def precision(self) -> float:
        return 1 - len(self.incorrect_pairs) / self.pair_count

    @property
    def recalls(self) -> dict[str, float]:
        return {shape: sum(flags) / len(flags) for shape, flags in sorted(self.found_flags.items())}


def score_pairs(stubs: list[Stub], pairs: Iterable[tuple[int, Pair]]) -> StubScores:
    """Score `pairs`, each given with its stub's index. A clause of several stubs need be found only once."""
    correct_pairs = [stub.index_correct_pairs() for stub in stubs]
    pairs = list(pairs)
    incorrect_pairs = []
    found_clauses = set()
    for stub_index, pair in pairs:
        clause_indices = correct_pairs[stub_index].get(_build_match_key(pair))
        if clause_indices is None:
            incorrect_pairs.append(pair)
        else:
            found_clauses.update(stubs[stub_index].clauses[index] for index in clause_indices)
    clauses_by_shape = defaultdict(set)
    for stub in stubs:
        for source, target in stub.template.find_links():
            source_indices = {index for sentence in source for index in sentence}
            target_indices = {index for sentence in target for index in sentence}
            shape = f"{len(source)}-{len(target)}" if source_indices == target_indices else INCOMPLETE_SHAPE
            clauses_by_shape[shape].update(stub.clauses[index] for index in source_indices & target_indices)
    found_flags = {
        shape: [clause in found_clauses for clause in clauses]
        for shape, clauses in clauses_by_shape.items()
        if clauses
    }
    return StubScores(incorrect_pairs, len(pairs), found_flags)


def build_and_score(stubs: list[Stub], directory: Path, work: Path) -> StubScores:
    """Build `directory`/release from wikis that consist of `stubs`, and score its `cleaned` config."""
    pages = [
        (
            Page(f"Мәҡәлә {index}", " ".join(stub.list_sentences(0))),
            Page(f"Статья {index}", " ".join(stub.list_sentences(1))),
        )
        for index, stub in enumerate(stubs)
    ]
    write_wikis(directory / "dumps", pages)
    release = directory / "release"
    builder.build(
        dumps=directory / "dumps", out=release, work=work, laser=False, workers=1, replace=True, quiet=True
    )
    rows = pq.read_table(release / "cleaned/data.parquet").to_pylist()
    return score_pairs(stubs, [(int(row["ba_title"].split()[-1]), (row["ba"], row["ru"])) for row in rows])
