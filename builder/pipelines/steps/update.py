"""What `build --update` takes from the previous release, and how the new one differs from it."""

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from builder.cleaning.stored_verdicts import StoredVerdicts
from builder.pipelines.steps.scorers import Labse
from builder.pipelines.steps.update_state import PreviousResults, ReusableResults, deserialize_update_state
from builder.recipes.build import BuildRecipe
from builder.release.corpus import UpdateSummary
from builder.release.schema import FILTER_RULE
from builder.release.stored import StoredRelease
from builder.support.errors import BuilderError
from builder.support.progress import log_message


class PreviousRelease:
    """The constructor reads all that is needed, since the new release may replace the files."""

    def __init__(self, stored: StoredRelease) -> None:
        self._directory = stored.directory
        self._manifest = stored.manifest
        self._cleaned = _select_cleaned(stored.pairs, ["id", "source", "target"])
        self._serialized_model = None
        self._results = ReusableResults()
        if content := stored.serialized_model:
            self._serialized_model, self._results = deserialize_update_state(content)

    def load_verdicts(self, verdicts_key: object) -> StoredVerdicts | None:
        verdicts = self._results.load(verdicts_key, StoredVerdicts)
        if verdicts is None:
            log_message(
                f"{self._directory} holds no verdicts from these profiles, cleaning settings and builder, "
                "so all pairs are classified."
            )
        return verdicts

    def load_scoring_results(self) -> PreviousResults:
        pairs = zip(self._cleaned["source"].to_pylist(), self._cleaned["target"].to_pylist(), strict=True)
        return PreviousResults(self._results, list(pairs))

    def get_reusable_model(self, labse: Labse) -> bytes | None:
        """Return the stored alignment model, unless its statistics describe another spelling of the text."""
        if self._serialized_model is None:
            log_message(f"{self._directory} holds no alignment model, so this build trains a new one.")
            return None
        if self._manifest.folding != labse.folded_letters or self._manifest.respelling != labse.respellings:
            log_message(
                f"{self._directory} used another folding or respelling of LaBSE's input, "
                "so this build trains a new alignment model."
            )
            return None
        return self._serialized_model

    def adapt_recipe(self, recipe: BuildRecipe) -> BuildRecipe:
        """Check the languages of `recipe`, and select the newest dumps unless it names a date."""
        if self._manifest.codes != recipe.codes:
            raise BuilderError(
                f"{self._directory} is a {'-'.join(self._manifest.codes)} corpus, not "
                f"{'-'.join(recipe.codes)}. Name the recipe that built it."
            )
        return recipe._replace(settings=replace(recipe.settings, date=recipe.settings.date or "latest"))

    def count_changes(self, pairs: pa.Table) -> UpdateSummary:
        old_ids = set(self._cleaned["id"].to_pylist())
        new_ids = set(_select_cleaned(pairs, ["id"])["id"].to_pylist())
        return UpdateSummary(
            since=str(self._manifest.dump_date),
            added=len(new_ids - old_ids),
            removed=len(old_ids - new_ids),
            kept=len(new_ids & old_ids),
        )


def _select_cleaned(pairs: pa.Table, columns: list[str]) -> pa.Table:
    rule = pc.field("rule")
    return pairs.select([*columns, "rule"]).filter(rule.is_null() | (rule == FILTER_RULE))
