"""The resolved settings of `filter`: two languages, the OPUS corpora, the rules and the thresholds."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from builder.cleaning.rules import TEXT_RULES
from builder.cleaning.settings import CleaningSettings
from builder.languages import Profile
from builder.models.labse.folding import Folding
from builder.readers.language_names import NamedLanguages
from builder.readers.source_record import SourceRecord

# A string that becomes part of a URL or a file name.
PathPart = Annotated[str, Meta(pattern=r"^\w[\w.+-]*$")]


class OpusCorpus(SourceRecord, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A source in a recipe's `opus` list, whose name and version locate its download."""

    name: PathPart
    version: PathPart


@dataclass(frozen=True)
class FilterRecipe:
    # The recipe's name on the command line, without any directory.
    label: str
    name: str
    languages: NamedLanguages
    # The text rules in force.
    rules: tuple[str, ...]
    # Set if the pairs that pass the text rules go on to the pair classifier.
    cleaning: CleaningSettings | None
    # Without the corpora in `skipped_corpora`.
    opus: tuple[OpusCorpus, ...]
    skipped_corpora: tuple[str, ...]
    # The minimum kept in each score column, in the order applied.
    thresholds: dict[str, float]
    # A Hub id or a directory. None skips COMET-Kiwi.
    kiwi_model: str | None
    # The column delimiter, if the user has named one.
    separator: str | None
    # The command-line arguments that change which pairs are kept, or their columns.
    options: tuple[str, ...]
    # By source name, or under ALL_FILES for every file whose own is unknown.
    licences: dict[str, str]
    credits: dict[str, str]

    @property
    def source(self) -> Profile:
        return self.languages[0].profile

    @property
    def target(self) -> Profile:
        return self.languages[1].profile

    @property
    def codes(self) -> tuple[str, str]:
        return self.source.code, self.target.code

    @property
    def foldings(self) -> dict[str, Folding]:
        return {language.code: Folding.from_profile(language.profile) for language in self.languages}

    @property
    def classifier_settings(self) -> CleaningSettings:
        """`cleaning`, or its defaults, except that `rules` alone selects among TEXT_RULES."""
        cleaning = self.cleaning or CleaningSettings()
        skip = (TEXT_RULES.keys() - self.rules) | (set(cleaning.skip) - TEXT_RULES.keys())
        return replace(cleaning, skip=tuple(sorted(skip)))
