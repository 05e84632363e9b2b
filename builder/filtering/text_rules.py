"""The rules that `filter` applies, and the text rules' violations in a table of pairs."""

import pyarrow as pa

from builder.cleaning.rules import RuleStage, select_rules
from builder.cleaning.text_checker import TextChecker
from builder.filtering.cascade import RowViolations, list_pairs
from builder.filtering.recipe import FilterRecipe


def select_filter_rules(recipe: FilterRecipe) -> dict[str, str]:
    """Return the description of each rule that `filter` applies under `recipe`."""
    stages = RuleStage.TEXT | RuleStage.CORPUS
    if recipe.cleaning:
        stages |= RuleStage.PAIR
    return select_rules(stages, recipe.classifier_settings.skip)


def find_text_violations(recipe: FilterRecipe, texts: pa.Table) -> RowViolations:
    """The two columns of `texts` are the source and the target."""
    foldings = list(recipe.foldings.values())
    checker = TextChecker(
        (recipe.source, recipe.target), foldings, select_filter_rules(recipe), bool(recipe.cleaning)
    )
    violations = {}
    for row, pair in enumerate(list_pairs(texts)):
        if violation := checker.find_violation(pair):
            violations[row] = violation.rule, violation.cause
    return violations
