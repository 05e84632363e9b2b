"""Apply reviews to a build's pairs: correct, reject or approve each pair, and summarize the result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

from builder.languages import Profile
from builder.reviews.audit import Agreement, Audit, compute_agreement, compute_audits
from builder.reviews.review import (
    GOOD,
    MINOR,
    SKIPPED,
    WRONG,
    Review,
    aggregate_verdicts,
    compute_pair_checksum,
    group_reviews,
    normalize_review_text,
    select_votes,
)
from builder.reviews.templates import (
    MEMBER_RULES,
    compute_template_id,
    find_consistent_members,
    is_template_id,
    match_templates,
)
from builder.text.tokenization import Pair

REVIEW_RULE = "review"
REVIEW_RULE_DESCRIPTION = "A reviewer judged the pair, or its template, wrong."


@dataclass(frozen=True, kw_only=True)
class TemplateSummary:
    """The effect of the verdicts on templates. Duplicate pairs count once."""

    # Template counts by aggregated verdict. A template with no member in this build is not counted.
    good: int
    minor: int
    wrong: int
    # The kept pairs that a template's verdict covers, and their proportion of all kept pairs.
    covered: int
    share: float
    # The members of wrong templates, and those of good ones that a rule would have dropped.
    removed: int
    restored: int


@dataclass(frozen=True, kw_only=True)
class ReviewSummary:
    """The `reviews` object of metadata.json, so every field is published. Duplicate pairs count once."""

    # Counts of individually reviewed pairs, by aggregated verdict.
    good: int
    minor: int
    wrong: int
    corrected: int
    # Wrong pairs that no reviewer corrected.
    rejected: int
    # Reviewed pairs that this build did not mine.
    gone: int
    # Reviewed pairs whose text now differs from the reviewed text.
    changed: int
    reviewers: int
    names: list[str]
    agreement: Agreement | None
    audits: list[Audit]
    # None if no template was judged.
    templates: TemplateSummary | None = None


class _ReviewOutcome(NamedTuple):
    # After any correction.
    texts: Pair
    # None if no verdict applies.
    verdict: str | None = None
    is_corrected: bool = False
    is_rejected: bool = False
    # Set if the verdict is that of the pair's template.
    template_id: str | None = None

    @property
    def is_reviewed(self) -> bool:
        return self.verdict is not None or self.is_corrected

    @property
    def is_approved(self) -> bool:
        return self.verdict == GOOD or (self.verdict == MINOR and self.is_corrected)


class ReviewedPairs:
    """Mined pairs with their reviews applied.

    `texts` are the pairs after trimming. Each public list has one element for each of `pair_ids`.
    The source and target `profiles` help to match the names in the members of a good template.
    """

    def __init__(
        self,
        reviews: Sequence[Review],
        pair_ids: Sequence[str],
        texts: Sequence[Pair],
        profiles: Sequence[Profile] = (),
    ) -> None:
        self._reviews = reviews
        self._pair_reviews = [review for review in reviews if not is_template_id(review.id)]
        self._pair_ids = pair_ids
        self._reviews_by_id = group_reviews(self._pair_reviews, lambda review: review.id)
        self._outcomes = [
            _resolve_reviews(self._reviews_by_id[pair_id], pair)
            if pair_id in self._reviews_by_id
            else _ReviewOutcome(pair)
            for pair_id, pair in zip(pair_ids, texts, strict=True)
        ]
        self._template_verdicts = _aggregate_template_verdicts(reviews)
        if self._template_verdicts:
            self._apply_template_verdicts(texts, profiles)
        # The members of templates that `override_rules` keeps, and those of them that it restores.
        self._covered_pairs: set[Pair] = set()
        self._restored_pairs: set[Pair] = set()
        self.texts = [outcome.texts for outcome in self._outcomes]
        self.verdicts = [outcome.verdict for outcome in self._outcomes]
        self.is_corrected = [outcome.is_corrected for outcome in self._outcomes]
        approved_pairs = {outcome.texts for outcome in self._outcomes if outcome.is_approved}
        # An approved pair is exempt from the score filter, and `override_rules` restores it.
        self.is_reviewer_approved = [pair in approved_pairs for pair in self.texts]

    def _apply_template_verdicts(self, texts: Sequence[Pair], profiles: Sequence[Profile]) -> None:
        """Give each member its template's verdict, unless it has a review of its own."""
        reviewed_pairs = {
            pair for pair, outcome in zip(texts, self._outcomes, strict=True) if outcome.is_reviewed
        }
        for template, indices in match_templates(texts, self._template_verdicts).items():
            template_id = compute_template_id(template)
            verdict = self._template_verdicts[template_id]
            if verdict != WRONG:
                is_consistent = find_consistent_members(
                    template, [texts[index] for index in indices], profiles
                )
                indices = list(compress(indices, is_consistent))
            for index in indices:
                if texts[index] not in reviewed_pairs:
                    self._outcomes[index] = _ReviewOutcome(
                        texts[index], verdict, is_rejected=verdict == WRONG, template_id=template_id
                    )

    def override_rules(self, rules: Sequence[str | None]) -> list[str | None]:
        """Apply the reviews to `rules`, which has each pair's violated rule, or None if it is kept.

        A member that violates one of MEMBER_RULES loses its template's verdict, unless that is "wrong".
        """
        final_rules = [
            REVIEW_RULE if outcome.is_rejected else rule
            for outcome, rule in zip(self._outcomes, rules, strict=True)
        ]
        kept_pairs = {pair for pair, rule in zip(self.texts, final_rules, strict=True) if rule is None}
        previously_kept = set(kept_pairs)
        for index, outcome in enumerate(self._outcomes):
            if outcome.template_id and not outcome.is_rejected and rules[index] in MEMBER_RULES:
                self.verdicts[index] = None
                self.is_reviewer_approved[index] = False
                continue
            # Duplicates of a pair share its reviews, so restore at most one of them.
            if outcome.is_approved and outcome.texts not in kept_pairs:
                final_rules[index] = None
                kept_pairs.add(outcome.texts)
        self._covered_pairs = kept_pairs & {
            outcome.texts for outcome in self._outcomes if outcome.template_id
        }
        self._restored_pairs = self._covered_pairs - previously_kept
        return final_rules

    def build_summary(self, dump_date: str, cleaned_count: int) -> ReviewSummary | None:
        """Return None if there are no reviews. Call `override_rules` first.

        `dump_date` is YYYY-MM-DD. `cleaned_count` is the number of pairs that `override_rules` keeps.
        """
        if not self._reviews:
            return None
        outcomes_by_id = {
            pair_id: outcome
            for pair_id, outcome in zip(self._pair_ids, self._outcomes, strict=True)
            if outcome.is_reviewed and not outcome.template_id
        }
        outcomes = outcomes_by_id.values()
        verdict_counts = Counter(outcome.verdict for outcome in outcomes)
        mined_ids = set(self._pair_ids)
        reviewed_ids = {review.id for review in self._pair_reviews if _has_content(review)}
        missing_count = len(reviewed_ids - mined_ids)
        templates = self._summarize_templates(cleaned_count)
        # Each reviewed pair can change the size of `cleaned` by one.
        max_change = len(outcomes) + (templates.removed + templates.restored if templates else 0)
        expected_sizes = range(cleaned_count - max_change, cleaned_count + max_change + 1)
        return ReviewSummary(
            good=verdict_counts[GOOD],
            minor=verdict_counts[MINOR],
            wrong=verdict_counts[WRONG],
            corrected=sum(outcome.is_corrected for outcome in outcomes),
            rejected=sum(outcome.is_rejected for outcome in outcomes),
            gone=missing_count,
            changed=len(reviewed_ids) - missing_count - len(outcomes),
            reviewers=len({review.reviewer for review in self._reviews if _has_content(review)}),
            names=sorted({review.public_name for review in self._reviews} - {""}),
            agreement=compute_agreement(self._pair_reviews),
            audits=compute_audits(self._pair_reviews, mined_ids, dump_date, expected_sizes),
            templates=templates,
        )

    def _summarize_templates(self, cleaned_count: int) -> TemplateSummary | None:
        if not self._template_verdicts:
            return None
        members = {outcome for outcome in self._outcomes if outcome.template_id}
        verdict_counts = Counter({member.template_id: member.verdict for member in members}.values())
        return TemplateSummary(
            good=verdict_counts[GOOD],
            minor=verdict_counts[MINOR],
            wrong=verdict_counts[WRONG],
            covered=len(self._covered_pairs),
            share=len(self._covered_pairs) / max(cleaned_count, 1),
            removed=sum(member.is_rejected for member in members),
            restored=len(self._restored_pairs),
        )


def find_reviewed_indices(
    reviews: Sequence[Review], pair_ids: Sequence[str], texts: Sequence[Pair]
) -> list[int]:
    """Return the indices of the pairs that have a review or a judged template. `texts` may be one batch."""
    reviewed_ids = {review.id for review in reviews}
    indices = {index for index, pair_id in enumerate(pair_ids) if pair_id in reviewed_ids}
    if template_verdicts := _aggregate_template_verdicts(reviews):
        indices.update(*match_templates(texts, template_verdicts).values())
    return sorted(indices)


def _aggregate_template_verdicts(reviews: Sequence[Review]) -> dict[str, str]:
    """Return the verdict of each judged template, by its id."""
    votes = [review for review in reviews if is_template_id(review.id) and review.verdict != SKIPPED]
    return {
        template_id: aggregate_verdicts(vote.verdict for vote in select_votes(template_votes))
        for template_id, template_votes in group_reviews(votes, lambda review: review.id).items()
    }


def _has_content(review: Review) -> bool:
    return review.verdict != SKIPPED or bool(review.source or review.target)


def _resolve_reviews(reviews: list[Review], mined_pair: Pair) -> _ReviewOutcome:
    """Aggregate one pair's reviews, following the chain of corrections.

    A corrected text may itself have been reviewed in a later release. Each review applies at most once.
    """
    pending_by_checksum = group_reviews(reviews, lambda review: review.checksum)
    outcome = _ReviewOutcome(mined_pair)
    while True:
        current_pair = outcome.texts
        matching_reviews = pending_by_checksum.pop(compute_pair_checksum(current_pair), [])
        reviews_without_checksum = pending_by_checksum.pop("", [])
        current_reviews = list(filter(_has_content, matching_reviews + reviews_without_checksum))
        if not current_reviews:
            return outcome
        votes = select_votes(current_reviews)
        verdict = aggregate_verdicts(vote.verdict for vote in votes) if votes else None
        # Corrections that came without a verdict apply only if no one gave a verdict.
        correctors = [vote for vote in votes if vote.verdict == verdict] or current_reviews
        corrections = Counter(_apply_correction(current_pair, review) for review in correctors)
        del corrections[current_pair]
        # Take the most frequent correction. Sorting breaks ties independently of the order of the reviews.
        corrected_pair = max(sorted(corrections), key=corrections.__getitem__, default=current_pair)
        outcome = _ReviewOutcome(
            corrected_pair,
            verdict,
            is_corrected=corrected_pair != mined_pair,
            is_rejected=verdict == WRONG and not corrections,
        )


def _apply_correction(pair: Pair, review: Review) -> Pair:
    """Replace each side whose correction is neither empty nor just the normalized original."""
    source, target = pair
    if review.source not in ("", normalize_review_text(source)):
        source = review.source
    if review.target not in ("", normalize_review_text(target)):
        target = review.target
    return source, target
