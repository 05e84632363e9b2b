"""The text stage of cleaning: every rule that needs only the pair itself and the two profiles."""

from collections.abc import Collection, Sequence
from itertools import compress

from builder.cleaning.rules import RULES_VERSION, TEXT_RULES, UNCERTAIN_RULES, PairRules, RuleViolation
from builder.cleaning.text.analyzed_sentence import AnalyzedSentence
from builder.languages import Profile
from builder.models.labse.folding import Folding
from builder.models.labse.labse_checkpoint import MAX_TOKENS, create_labse_tokenizer, download_labse
from builder.text.tokenization import WORD, Pair

# Word matching is quadratic in the word count, which the token limit does not bound: one unknown token
# may span many words.
_MAX_WORDS = 200
# The tokenizer adds [CLS] and [SEP].
_SPECIAL_TOKEN_COUNT = 2


class TextChecker:
    """Applies the text-stage rules among `rule_names`, which must come from `select_rules`.

    `foldings` are applied to each side before LaBSE tokenizes it. With `defer_uncertain`, a pair that
    violates only UNCERTAIN_RULES passes, and is left to the classifier. `pair_rules` never defers.
    """

    def __init__(
        self,
        profiles: Sequence[Profile],
        foldings: Sequence[Folding],
        rule_names: Collection[str],
        defer_uncertain: bool,
    ) -> None:
        self._deferred_rules = UNCERTAIN_RULES if defer_uncertain else ()
        self._codes = [profile.code for profile in profiles]
        self._source_folding, self._target_folding = map(skip_identity_folding, foldings)
        self.pair_rules = PairRules(
            profiles[0], profiles[1], [name for name in TEXT_RULES if name in rule_names]
        )
        self._previous = ("", ""), self.pair_rules.analyze_pair("", "")

    def find_violation(self, pair: Pair) -> RuleViolation | None:
        """Return the first violation. Unless it proves a mismatch, LaBSE can encode every word of `pair`."""
        source, target = pair
        is_overlong = _is_too_long(source, self._source_folding), _is_too_long(target, self._target_folding)
        if any(is_overlong):
            return RuleViolation("too_long", ", ".join(compress(self._codes, is_overlong)))
        # A blank side is left to the check in TEXT_RULES, which reports "no text".
        if source.strip() and target.strip() and not (WORD.search(source) and WORD.search(target)):
            return RuleViolation("empty_side", "no words")
        first_violation = None
        for violation in self.pair_rules.iter_violations(*self._analyze_pair(pair)):
            first_violation = first_violation or violation
            if violation.rule not in self._deferred_rules:
                return first_violation
        return None

    def _analyze_pair(self, pair: Pair) -> tuple[AnalyzedSentence, AnalyzedSentence]:
        """Reuse a side of the previous pair: `filter` sorts the copies of a sentence next to each other."""
        previous_pair, (source, target) = self._previous
        if pair[0] != previous_pair[0]:
            source = AnalyzedSentence(pair[0], source.analyzer)
        if pair[1] != previous_pair[1]:
            target = AnalyzedSentence(pair[1], target.analyzer)
        self._previous = pair, (source, target)
        return source, target


def build_text_key(
    profiles: Sequence[Profile], rule_names: Collection[str], defer_uncertain: bool
) -> tuple[object, ...]:
    """Return the cache key of a TextChecker that uses the foldings of `profiles`."""
    return RULES_VERSION, profiles, [name for name in TEXT_RULES if name in rule_names], defer_uncertain


def skip_identity_folding(folding: Folding) -> Folding | None:
    """Return None if `folding` changes no text, since applying it would still take several microseconds."""
    return folding if folding.letters or folding.homoglyphs or folding.respelling else None


def _is_too_long(text: str, folding: Folding | None) -> bool:
    """Return whether `text` has over _MAX_WORDS words, or fills LaBSE's input so that its tail is unread."""
    # A word takes a character and a separator, and a token a character that is no space. Most texts are too
    # short to need counting.
    if len(text) > 2 * _MAX_WORDS and len(WORD.findall(text)) > _MAX_WORDS:
        return True
    folded_text = folding.apply(text) if folding else text
    if len(folded_text) - folded_text.count(" ") + _SPECIAL_TOKEN_COUNT < MAX_TOKENS:
        return False
    [token_ids] = create_labse_tokenizer(download_labse())([folded_text])
    return len(token_ids) >= MAX_TOKENS
