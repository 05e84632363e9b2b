"""The templates that a review can judge, and the members to which a "good" verdict extends.

A review outlives the corpus that it was made on, so a pair's template ids depend only on its own text.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from itertools import chain, product
from typing import NamedTuple, TypeVar

import pyarrow as pa
from rapidfuzz.distance import Indel

from builder.cleaning.masking import NAME_MASK, NUMBER_MASK, mask_names_and_numbers
from builder.cleaning.template_clusters import MIN_TEMPLATE_COUNT, TemplatePair
from builder.languages import Profile
from builder.languages.vocabulary import Vocabulary
from builder.text.tokenization import WORD, Pair, Span
from builder.word_alignment.named_entities import NamedEntityMatcher

Item = TypeVar("Item", bound=Hashable)

# A "good" template does not override these rules, whose cause is the member's own.
MEMBER_RULES = frozenset({"numbers", "swapped_figures", "names", "too_long", "duplicate"})
# How far below its best similarity in the cluster a name may match, which allows for a case ending.
_MAX_SIMILARITY_GAP = 0.15
_TEMPLATE_ID = re.compile(r"t[0-9a-f]{16}")
_FIRST_WORD = re.compile(r"[^\W\d]*")
_SLOT_PATTERNS = {NAME_MASK: r"(\w\D*?)", NUMBER_MASK: r"(\d.*?)"}
_NOT_PART_OF_VALUE = re.compile(r"[^\d.]")


def is_template_id(review_id: str) -> bool:
    return _TEMPLATE_ID.fullmatch(review_id) is not None


def compute_template_id(template: TemplatePair) -> str:
    return "t" + hashlib.sha256("\n".join(template).encode()).hexdigest()[:16]


def create_template(members: Sequence[Pair]) -> TemplatePair:
    """Return the template of a cluster. A first word that all `members` share is not masked."""

    def create_side(side: int) -> str:
        variants = _create_variants([pair[side] for pair in members])
        with_first_word, without_first_word = variants[0]
        is_shared = all(variant[0] == with_first_word for variant in variants)
        return with_first_word if is_shared else without_first_word

    return create_side(0), create_side(1)


def match_templates(pairs: Sequence[Pair], template_ids: Container[str]) -> dict[TemplatePair, list[int]]:
    """Return the indices of the members of each template in `template_ids`.

    A capitalized first word may be a name or not, so a pair matches up to four templates. It is assigned to
    the most specific of those in `template_ids`.
    """
    indices_by_template: dict[TemplatePair, list[int]] = {}
    source_variants = _create_variants([source for source, _ in pairs])
    target_variants = _create_variants([target for _, target in pairs])
    for index, (sources, targets) in enumerate(zip(source_variants, target_variants, strict=True)):
        for template in product(sources, targets):
            if compute_template_id(template) in template_ids:
                indices_by_template.setdefault(template, []).append(index)
                break
    return indices_by_template


def _create_variants(sentences: Sequence[str]) -> list[tuple[str, str]]:
    """Return each sentence's template with its first word unmasked, and with it masked if capitalized."""
    remainders = [_FIRST_WORD.sub("", sentence, count=1) for sentence in sentences]
    masked = mask_names_and_numbers(pa.array([*sentences, *remainders], pa.string())).to_pylist()
    return [
        (sentence.removesuffix(remainder) + masked[len(sentences) + index], masked[index])
        for index, (sentence, remainder) in enumerate(zip(sentences, remainders, strict=True))
    ]


def find_slot_spans(template: str, text: str) -> list[Span]:
    """Return the span in `text` of each masked name or number of `template`."""
    pattern = "".join(_SLOT_PATTERNS.get(character) or re.escape(character) for character in template)
    match = re.fullmatch(pattern, text, re.DOTALL)
    return [match.span(group) for group in range(1, match.re.groups + 1)] if match else []


class _SlotToken(NamedTuple):
    """A number, or one word of a name."""

    side: int
    slot_index: int
    text: str


class _SlotAlignment(NamedTuple):
    # The (source, target) indices of the slots that share a name or a number.
    links: set[tuple[int, int]]
    # The tokens that have no counterpart on the other side.
    unmatched: set[_SlotToken]


def find_consistent_members(
    template: TemplatePair, members: Sequence[Pair], profiles: Sequence[Profile] = ()
) -> list[bool]:
    """Return whether each member has the same names and numbers on both sides, in the template's usual slots.

    A name that most members share, such as the country's, needs no counterpart: the reviewer has seen it.
    Without `profiles`, fewer spellings of a name are recognized.
    """
    distinct_members = list(dict.fromkeys(members))
    vocabularies = [profile.vocabulary for profile in profiles] or [Vocabulary(), Vocabulary()]
    matcher = NamedEntityMatcher(vocabularies[0], vocabularies[1], distinct_members)
    alignments = dict(zip(distinct_members, _align_slots(template, distinct_members, matcher), strict=True))
    usual_links = _find_majority_items([alignment.links for alignment in alignments.values()])
    usual_tokens = _find_majority_items([alignment.unmatched for alignment in alignments.values()])
    constant_names = {token for token in usual_tokens if not token.text[0].isdigit()}
    return [
        usual_links <= alignments[pair].links and alignments[pair].unmatched <= constant_names
        for pair in members
    ]


def _align_slots(
    template: TemplatePair, members: Sequence[Pair], matcher: NamedEntityMatcher
) -> Iterator[_SlotAlignment]:
    """Yield each member's alignment.

    `matcher` confuses names that differ by a syllable, so a match is discarded if one of its names has a
    clearly more similar counterpart in another member.
    """
    tokens = [
        (list(_tokenize_slots(0, template[0], source)), list(_tokenize_slots(1, template[1], target)))
        for source, target in members
    ]
    similarities = {
        (source.text, target.text): Indel.normalized_similarity(source.text, target.text)
        for sources, targets in tokens
        for source, target in product(sources, targets)
        if _is_same_value(source.text, target.text, matcher)
    }
    max_similarities: defaultdict[tuple[int, str], float] = defaultdict(float)
    for words, similarity in similarities.items():
        for key in enumerate(words):
            max_similarities[key] = max(max_similarities[key], similarity)
    equivalents = {
        words
        for words, similarity in similarities.items()
        if all(max_similarities[key] - similarity <= _MAX_SIMILARITY_GAP for key in enumerate(words))
    }
    for sources, targets in tokens:
        matches = [
            (source, target)
            for source, target in product(sources, targets)
            if (source.text, target.text) in equivalents
        ]
        yield _SlotAlignment(
            links={(source.slot_index, target.slot_index) for source, target in matches},
            unmatched={*sources, *targets}.difference(*matches),
        )


def _tokenize_slots(side: int, template: str, text: str) -> Iterator[_SlotToken]:
    for slot_index, (start, end) in enumerate(find_slot_spans(template, text)):
        value = text[start:end]
        if value[0].isdigit():
            yield _SlotToken(side, slot_index, _NOT_PART_OF_VALUE.sub("", value.replace(",", ".")))
        else:
            yield from (_SlotToken(side, slot_index, word) for word in WORD.findall(value))


def _is_same_value(source: str, target: str, matcher: NamedEntityMatcher) -> bool:
    if source[0].isdigit() or target[0].isdigit():
        return source == target
    return matcher.is_same_name(source, target)


def _find_majority_items(sets: Sequence[set[Item]]) -> set[Item]:
    """Return the items that are in over half of `sets`, and in at least MIN_TEMPLATE_COUNT of them."""
    counts = Counter(chain.from_iterable(sets))
    return {item for item, count in counts.items() if 2 * count > len(sets) and count >= MIN_TEMPLATE_COUNT}
