"""A recipe for `filter`, read from its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from builder.cleaning.rules import TEXT_RULES
from builder.cleaning.settings import CleaningSettings
from builder.filtering.credits import ALL_FILES
from builder.filtering.recipe import FilterRecipe, OpusCorpus, PathPart
from builder.languages import Profile, apply_defaults, load_profile, load_profile_or_default
from builder.readers.language_names import NamedLanguage
from builder.recipes.names import format_pair_name, locate_recipe
from builder.release.public_names import get_public_name
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath
from builder.support.settings import Settings, read_settings

_BUNDLED_RECIPES = Path(__file__).parent / "filter"
# A language pair that has no recipe takes the rules and thresholds of this one.
_DEFAULT_RECIPE = _BUNDLED_RECIPES / "tt-ru.toml"
_BASIC_RULES = ("identical_sides", "encoding", "source_language", "target_language")
_Threshold = Annotated[float, Meta(ge=-1, le=1)]
# One licence or credit for all of the user's files, or one for each source by its name.
Terms = str | Mapping[str, str]


class LabseSettings(Settings, frozen=True):
    # Low enough for human translations in a language that LaBSE hardly knows.
    threshold: _Threshold = 0.55


class KiwiSettings(Settings, frozen=True):
    # A Hub id, or a directory relative to the recipe.
    model: str = "Unbabel/wmt22-cometkiwi-da"
    threshold: _Threshold = 0


class FilterSettings(Settings, frozen=True):
    """The keys of a recipe file."""

    name: PathPart
    # A language code, the path of a profile, or an inline profile.
    source: str | Profile
    target: str | Profile
    rules: tuple[str, ...] | None = None
    cleaning: CleaningSettings | None = None
    opus: tuple[OpusCorpus, ...] = ()
    aliases: dict[str, tuple[str, ...]] = {}
    separator: str | None = None
    licence: str | dict[str, str] = {}
    credit: str | dict[str, str] = {}
    labse: LabseSettings = LabseSettings()
    cometkiwi: KiwiSettings | None = None

    def __post_init__(self) -> None:
        for rule in self.rules or ():
            if rule not in TEXT_RULES:
                raise ValueError(f"no rule {rule!r}; the rules are {', '.join(TEXT_RULES)}")
        names = [corpus.name for corpus in self.opus]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"opus lists {name} twice")


@dataclass(frozen=True, kw_only=True)
class FilterOptions:
    """The command's options, which override the recipe file."""

    comet: bool = True
    comet_dir: StrPath | None = None
    separator: str | None = None
    licence: Terms | None = None
    credit: Terms | None = None
    # By score.
    thresholds: Mapping[str, float] = field(default_factory=dict)
    skipped_corpora: Sequence[str] = ()
    reclean: bool = False


def load_filter_recipe(name: str, options: FilterOptions | None = None) -> FilterRecipe:
    """`name` is that of a bundled recipe, the path of a TOML file, or a language pair such as kk-ru."""
    options = options or FilterOptions()
    location = locate_recipe(name, _BUNDLED_RECIPES, "filter recipe")
    if isinstance(location, Path):
        path = location
        settings = read_settings(path, FilterSettings)
        source, target = _load_profiles(settings, path)
    else:
        path = _DEFAULT_RECIPE
        source, target = map(load_profile, location)
        settings = _create_default_settings(source, target)
    kiwi_model = _locate_kiwi_model(settings, path.parent, options)
    thresholds = _override_thresholds(
        _get_thresholds(settings, has_kiwi=bool(kiwi_model)), options.thresholds
    )
    cleaning = settings.cleaning
    if cleaning and "faithfulness" in options.thresholds:
        cleaning = replace(cleaning, min_faithfulness=thresholds["faithfulness"])
    return FilterRecipe(
        label=get_public_name(name),
        name=settings.name,
        languages=(
            NamedLanguage(source, settings.aliases.get(source.code, ())),
            NamedLanguage(target, settings.aliases.get(target.code, ())),
        ),
        rules=_select_text_rules(settings),
        cleaning=cleaning,
        opus=_select_corpora(settings.opus, options.skipped_corpora),
        skipped_corpora=tuple(options.skipped_corpora),
        thresholds=thresholds,
        kiwi_model=kiwi_model,
        separator=options.separator or settings.separator,
        options=_format_options(settings, options),
        licences=_to_terms_by_source(settings.licence) | _to_terms_by_source(options.licence or {}),
        credits=_to_terms_by_source(settings.credit) | _to_terms_by_source(options.credit or {}),
    )


def _create_default_settings(source: Profile, target: Profile) -> FilterSettings:
    return replace(
        read_settings(_DEFAULT_RECIPE, FilterSettings),
        name=f"{format_pair_name(source, target)}-parallel",
        source=source.code,
        target=target.code,
        aliases={},
    )


def _load_profiles(settings: FilterSettings, path: Path) -> tuple[Profile, Profile]:
    def load_side(side: str | Profile) -> Profile:
        return (
            apply_defaults(side) if isinstance(side, Profile) else load_profile_or_default(side, path.parent)
        )

    source = load_side(settings.source)
    target = load_side(settings.target)
    if source.code == target.code:
        raise BuilderError(f"{path} has {source.code} as both source and target. Name two languages.")
    if unknown_codes := settings.aliases.keys() - {source.code, target.code}:
        raise BuilderError(
            f"{path}: aliases names {min(unknown_codes)!r}, but the languages are {source.code} and "
            f"{target.code}. Correct the file and run again."
        )
    return source, target


def _locate_kiwi_model(settings: FilterSettings, directory: Path, options: FilterOptions) -> str | None:
    """Return COMET-Kiwi's directory or Hub id, or None if it does not run."""
    if not options.comet:
        return None
    if options.comet_dir:
        return str(Path(options.comet_dir).resolve())
    if not settings.cometkiwi:
        return None
    local_model = directory / settings.cometkiwi.model
    return str(local_model.resolve()) if local_model.is_dir() else settings.cometkiwi.model


def _get_thresholds(settings: FilterSettings, has_kiwi: bool) -> dict[str, float]:
    thresholds = {"labse": settings.labse.threshold}
    if has_kiwi:
        thresholds["cometkiwi"] = (settings.cometkiwi or KiwiSettings()).threshold
    if cleaning := settings.cleaning:
        thresholds["faithfulness"] = (
            cleaning.min_faithfulness if "unmatched_words" in cleaning.rule_descriptions else 0
        )
    return thresholds


def _override_thresholds(thresholds: dict[str, float], overrides: Mapping[str, float]) -> dict[str, float]:
    for score, value in overrides.items():
        if score not in thresholds:
            raise BuilderError(
                f"This run computes no score {score!r}. Give --min one of: {', '.join(thresholds)}."
            )
        min_value = 0 if score == "faithfulness" else -1
        if not min_value <= value <= 1:
            raise BuilderError(f"--min {score} must be in [{min_value}, 1], got {value:g}.")
    return thresholds | dict(overrides)


def _select_text_rules(settings: FilterSettings) -> tuple[str, ...]:
    """Return the rules in the order tried. `empty_side` is always on, as an empty text has no valid score."""
    default_rules = settings.cleaning.rule_descriptions if settings.cleaning else _BASIC_RULES
    listed_rules = default_rules if settings.rules is None else settings.rules
    return tuple(rule for rule in TEXT_RULES if rule in ("empty_side", *listed_rules))


def _select_corpora(corpora: Sequence[OpusCorpus], skipped_names: Sequence[str]) -> tuple[OpusCorpus, ...]:
    names = [corpus.name for corpus in corpora]
    for name in skipped_names:
        if name not in names:
            raise BuilderError(
                f"--skip-corpus names {name!r}, but the recipe's corpora are: {', '.join(names) or 'none'}."
            )
    return tuple(corpus for corpus in corpora if corpus.name not in skipped_names)


def _format_options(settings: FilterSettings, options: FilterOptions) -> tuple[str, ...]:
    """Return the command-line arguments that change which pairs are kept, or their columns."""
    arguments = []
    if settings.cometkiwi and not options.comet:
        arguments.append("--no-comet")
    if options.reclean:
        arguments.append("--reclean")
    if options.separator:
        arguments += ["--separator", options.separator]
    for score, value in options.thresholds.items():
        arguments += ["--min", f"{score}={value}"]
    if options.skipped_corpora:
        arguments += ["--skip-corpus", *options.skipped_corpora]
    return tuple(arguments)


def _to_terms_by_source(terms: Terms) -> dict[str, str]:
    return {ALL_FILES: terms} if isinstance(terms, str) else dict(terms)
