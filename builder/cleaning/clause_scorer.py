"""Scores a source clause template against a target one, from LaBSE and from the corpus.

The templates themselves are encoded, with placeholders for the masks. So all members of a cluster get the
same scores from one encoding, and shared names cannot hide a different wording.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from statistics import fmean

from builder.cleaning.clauses import MIN_CLAUSE_COUNT, ClauseStatistics, count_masks
from builder.cleaning.masking import NAME_MASK, NUMBER_MASK
from builder.models.encoder import Vectors
from builder.text.tokenization import Pair
from builder.word_alignment.encoded_sentence import LanguageEncoders

# LaBSE treats an invented name more like a real one than it does a single letter.
_PLACEHOLDERS = str.maketrans({NAME_MASK: "Alma", NUMBER_MASK: "12"})
# Added to the cosine if two clauses usually share a number, and subtracted if their numbers usually differ.
_NUMBER_WEIGHT = 0.3
_MIN_SHARED_NUMBER_RATE = 0.4
# Added if they often share a name. Nothing is subtracted otherwise, since the spellings may differ.
_NAME_WEIGHT = 0.25
_MIN_SHARED_NAME_RATE = 0.25
# Added if a lower-case slot of one clause predicts a slot of the other, subtracted if it varies alone.
_SLOT_WEIGHT = 0.25
# A slot is free if no value has the first share of its occurrences beside the other clause, and the commonest
# value's share there is less than the second above its share in the whole corpus.
_MAX_FREE_SHARE = 0.7
_MAX_FREE_LIFT = 0.3
# Two values predict each other if each has this share beside the other, and at least this count.
_MIN_PREDICTED_SHARE = 0.5
_MIN_VALUE_COUNT = 2
# A slot has one value at a time. Templates that average more than this per pair are separate clauses.
_MAX_VALUES_PER_PAIR = 1.2
# A clause that has at least this many independent values of a slot says more than the other clause, unless
# their cosine is so high that the values may be synonyms.
_MIN_FREE_SLOT_VALUES = 3
_MIN_FREE_VALUE_SHARE = 0.08
_MIN_SYNONYM_COSINE = 0.65
# Without a word that has a counterpart, the cosine is lower by at least this.
_MIN_SYNONYM_LOSS = 0.01
# Two templates are each other's usual partners if they are a mutual best match with at least this score.
_MIN_PARTNER_SCORE = 0.6
# A clause does not match one that scores lower than its usual partner by more than this.
_MAX_PARTNER_DEFICIT = 0.25
# That does not apply if the two candidates are paraphrases, with at least this cosine.
_MIN_PARAPHRASE_COSINE = 0.75


def _order_by_side(side: int, own: str, other: str) -> Pair:
    return (other, own) if side else (own, other)


def _find_differing_word(template: str, other_template: str) -> int | None:
    """Return the index of the only word in which the templates differ, or None."""
    words = template.split(" ")
    other_words = other_template.split(" ")
    if len(words) != len(other_words) or len(words) == 1:
        return None
    indices = [index for index, word in enumerate(words) if word != other_words[index]]
    return indices[0] if len(indices) == 1 else None


class ClauseScorer:
    """Memoizes its results. Texts are encoded on demand, but `prefetch` batches them."""

    def __init__(self, languages: LanguageEncoders, statistics: ClauseStatistics) -> None:
        self.statistics = statistics
        self._languages = languages
        self._vectors: tuple[dict[str, Vectors], dict[str, Vectors]] = {}, {}
        self._get_slot_score = cache(self._score_slots)
        self._get_wording_score = cache(self._score_wording)
        self.is_outranked = cache(self._is_outranked)
        self.find_usual_partner = cache(self._find_usual_partner)
        self._find_best_match = cache(self._compute_best_match)

    def prefetch(self, side: int, templates: Iterable[str]) -> None:
        missing = sorted({template for template in templates if template not in self._vectors[side]})
        if missing:
            texts = [template.translate(_PLACEHOLDERS) for template in missing]
            for template, encoding in zip(missing, self._languages[side].encoder.encode(texts), strict=True):
                self._vectors[side][template] = encoding.sentence_vector

    def prefetch_with_competitors(self, templates_by_side: Sequence[set[str]]) -> None:
        """Also encode the templates that co-occur with these, among which the usual partners are."""
        for side in (0, 1):
            rows = (self.statistics.get_cooccurring(1 - side, other) for other in templates_by_side[1 - side])
            self.prefetch(side, chain(templates_by_side[side], *rows))

    def compute_cosine(self, source: str, target: str) -> float:
        for side, template in enumerate((source, target)):
            if template not in self._vectors[side]:
                self.prefetch(side, [template])
        return float(self._vectors[0][source] @ self._vectors[1][target])

    def score(self, source: str, target: str) -> float:
        return self._get_wording_score(source, target) + self._get_slot_score(source, target)

    def _is_outranked(self, source: str, target: str) -> bool:
        """Return whether the corpus contradicts the match, by an unmatched slot or a far better partner.

        Clauses whose slots correspond are never outranked.
        """
        if self._get_slot_score(source, target) > 0 or self._score_names(source, target) > 0:
            return False
        for side, (template, other) in enumerate([(source, target), (target, source)]):
            if self._has_unmatched_slot(side, template, other):
                return True
            partner = self.find_usual_partner(side, template)
            if not partner or self._are_paraphrases(1 - side, partner, other):
                continue
            partner_score = self._get_wording_score(*_order_by_side(side, template, partner))
            if partner_score > self.score(source, target) + _MAX_PARTNER_DEFICIT:
                return True
        return False

    def _are_paraphrases(self, side: int, template: str, other_template: str) -> bool:
        self.prefetch(side, [template, other_template])
        return bool(
            self._vectors[side][template] @ self._vectors[side][other_template] >= _MIN_PARAPHRASE_COSINE
        )

    def _score_wording(self, source: str, target: str) -> float:
        return (
            self.compute_cosine(source, target)
            + self._score_numbers(source, target)
            + self._score_names(source, target)
        )

    def _score_names(self, source: str, target: str) -> float:
        pair_count, _, shared_count = self.statistics.get_cooccurrence(source, target)
        return _NAME_WEIGHT if shared_count > _MIN_SHARED_NAME_RATE * pair_count else 0

    def _score_numbers(self, source: str, target: str) -> float:
        has_numbers = NUMBER_MASK in source, NUMBER_MASK in target
        if not all(has_numbers):
            return -_NUMBER_WEIGHT / 2 if any(has_numbers) else 0
        pair_count, shared_count, _ = self.statistics.get_cooccurrence(source, target)
        return _NUMBER_WEIGHT if shared_count >= _MIN_SHARED_NUMBER_RATE * pair_count else -2 * _NUMBER_WEIGHT

    def _score_slots(self, source: str, target: str) -> float:
        """Return the evidence of the lower-case slots, which is 0 if neither clause has one."""
        free_slots = self._find_free_slot(0, source, target), self._find_free_slot(1, target, source)
        if any(free_slots):
            return -_SLOT_WEIGHT
        return _SLOT_WEIGHT if self._has_correlated_slots(source, target) else 0

    def _find_free_slot(self, side: int, template: str, other_template: str) -> dict[str, int]:
        """Return the counts of the variants of `template`, unless `other_template` predicts one."""
        variant_counts = self._count_variants(side, template, other_template)
        total = sum(variant_counts.values())
        if total < 2 * MIN_CLAUSE_COUNT or max(variant_counts.values()) >= _MAX_FREE_SHARE * total:
            return {}
        commonest = max(variant_counts, key=variant_counts.__getitem__)
        corpus_counts = self.statistics.frequent_templates[side]
        corpus_share = corpus_counts[commonest] / sum(corpus_counts[variant] for variant in variant_counts)
        if variant_counts[commonest] / total >= corpus_share + _MAX_FREE_LIFT:
            return {}
        other_count = self.statistics.frequent_templates[1 - side][other_template]
        return variant_counts if total <= _MAX_VALUES_PER_PAIR * other_count else {}

    def _has_unmatched_slot(self, side: int, template: str, other_template: str) -> bool:
        """Return whether a word varies independently of `other_template`, and not among synonyms."""
        # A lower-case word may translate a name or a number.
        if count_masks(other_template) > count_masks(template):
            return False
        variant_counts = self._find_free_slot(side, template, other_template)
        min_count = _MIN_FREE_VALUE_SHARE * sum(variant_counts.values())
        variants = [variant for variant, count in variant_counts.items() if count >= min_count]
        word_indices = {
            _find_differing_word(template, variant) for variant in variants if variant != template
        }
        if len(variants) < _MIN_FREE_SLOT_VALUES or len(word_indices) != 1:
            return False
        cosines = [
            self.compute_cosine(*_order_by_side(side, variant, other_template)) for variant in variants
        ]
        mean_cosine = fmean(cosines)
        if mean_cosine < _MIN_SYNONYM_COSINE:
            return True
        words = [word for index, word in enumerate(template.split(" ")) if index not in word_indices]
        return (
            self.compute_cosine(*_order_by_side(side, " ".join(words), other_template))
            > mean_cosine - _MIN_SYNONYM_LOSS
        )

    def _count_variants(self, side: int, template: str, other_template: str) -> dict[str, int]:
        """Count how often `template` and each of its variants co-occur with `other_template`."""
        return {
            variant: cooccurrence.pair_count
            for variant, cooccurrence in self.statistics.get_cooccurring(1 - side, other_template).items()
            if variant == template or _find_differing_word(template, variant) is not None
        }

    def _has_correlated_slots(self, source: str, target: str) -> bool:
        """Return whether the two predict each other, and so do a variant of each."""
        if not self._predict_each_other(source, target):
            return False
        return any(
            self._predict_each_other(source_variant, target_variant)
            for source_variant in self.statistics.list_variants(0, source)
            for target_variant in self.statistics.get_cooccurring(0, source_variant)
            if _find_differing_word(target, target_variant) is not None
        )

    def _predict_each_other(self, source: str, target: str) -> bool:
        count = self.statistics.get_cooccurrence(source, target).pair_count
        totals = (
            sum(self._count_variants(0, source, target).values()),
            sum(self._count_variants(1, target, source).values()),
        )
        return count >= _MIN_VALUE_COUNT and count >= _MIN_PREDICTED_SHARE * max(totals)

    def _find_usual_partner(self, side: int, template: str) -> str | None:
        partner = self._find_best_match(side, template)
        if partner is None or self._find_best_match(1 - side, partner) != template:
            return None
        return partner if self.score(*_order_by_side(side, template, partner)) >= _MIN_PARTNER_SCORE else None

    def _compute_best_match(self, side: int, template: str) -> str | None:
        candidates = [
            candidate
            for candidate, cooccurrence in self.statistics.get_cooccurring(side, template).items()
            if cooccurrence.pair_count >= MIN_CLAUSE_COUNT
        ]
        self.prefetch(1 - side, candidates)
        return max(
            candidates, key=lambda other: self.score(*_order_by_side(side, template, other)), default=None
        )
