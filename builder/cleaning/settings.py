"""The `[cleaning]` table of a recipe."""

from builder.cleaning.rules import RULES, RuleStage, select_rules
from builder.support.settings import Settings


class CleaningSettings(Settings, frozen=True):
    min_match: float = 0.35
    min_faithfulness: float = 0.5
    # Whether to remove a parenthetical or a trailing segment that the other side lacks.
    trim: bool = True
    # Names of the rules to disable.
    skip: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, value in (("min_match", self.min_match), ("min_faithfulness", self.min_faithfulness)):
            if not 0 <= value <= 1:
                raise ValueError(f"{name} must be between 0 and 1, got {value}")
        if unknown_rules := set(self.skip) - RULES.keys():
            raise ValueError(f"there is no rule {min(unknown_rules)!r}; the rules are {', '.join(RULES)}")

    @property
    def rule_descriptions(self) -> dict[str, str]:
        """The description of each enabled rule by name, in the order of application."""
        return select_rules(RuleStage.ALL, self.skip)
