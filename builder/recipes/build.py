"""A recipe for `build`: two languages, their dumps, and how to clean and filter."""

import os
import shlex
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from builder.cleaning.settings import CleaningSettings
from builder.languages import Profile, find_profile_file, load_profile
from builder.languages.codes import parse_code_pair
from builder.recipes.names import format_pair_name, locate_recipe
from builder.release.corpus import CardSettings, FirstScorerName
from builder.release.overwrite import CorpusIdentity
from builder.release.public_names import get_public_name
from builder.release.schema import RECIPE_FILES
from builder.scoring.filter import MarginFilter
from builder.support.errors import BuilderError
from builder.support.settings import Settings, read_settings

_BUNDLED_RECIPES = Path(__file__).parent
# These keys may name local files or a person, so the release's copy of a recipe omits them.
_PRIVATE_KEYS = ("dumps", "contact", "encoder", "exclude", "reviews")


class BuildSettings(Settings, frozen=True):
    """The keys of a recipe file. Paths are relative to the file."""

    # A language code, or the path of a profile.
    source: str
    target: str
    name: str | None = None
    dumps: str | None = None
    date: str | None = None
    # Sent only to the dump server.
    contact: str | None = None
    laser: bool = True
    # A sentence-transformers model, which replaces LASER.
    encoder: str | None = None
    fold: bool = True
    # Whether the text is model-written, and not Wikipedia's.
    sample: bool = False
    exclude: tuple[str, ...] = ()
    reviews: tuple[str, ...] = ()
    card: CardSettings = CardSettings()
    cleaning: CleaningSettings = CleaningSettings()
    filter: MarginFilter = MarginFilter()

    @property
    def first_scorer(self) -> FirstScorerName:
        if self.encoder:
            return "encoder"
        return "laser" if self.laser else "lexical"


class BuildOptions(msgspec.Struct, frozen=True, kw_only=True):
    """A value other than None overrides the recipe's. `exclude` and `reviews` add to the recipe's files."""

    dumps: str | None = None
    date: str | None = None
    contact: str | None = None
    laser: bool | None = None
    encoder: str | None = None
    fold: bool | None = None
    exclude: Sequence[Path] = ()
    reviews: Sequence[Path] = ()


class BuildRecipe(NamedTuple):
    settings: BuildSettings
    source: Profile
    target: Profile
    # The name of a bundled recipe or a language pair, or the recipe's path in the release.
    label: str
    # The text of a recipe that is not bundled and of its profiles, by file name in the release.
    files: dict[str, str]

    @property
    def name(self) -> str:
        languages = f"{self.source.name} {self.target.name}".lower().replace(" ", "-")
        return self.settings.name or f"{languages}-wikipedia-parallel"

    @property
    def work_name(self) -> str:
        """The name of the default work directory, which the recipes of one language pair share."""
        return "sample" if self.settings.sample else "-".join(self.codes)

    @property
    def codes(self) -> tuple[str, str]:
        return self.source.code, self.target.code

    @property
    def identity(self) -> CorpusIdentity:
        return CorpusIdentity("mined", self.name, self.codes, self.settings.sample)

    def format_command(self, date: str, *, is_update: bool, curation_arguments: Sequence[str]) -> str:
        """Return the command that repeats the build in a copy of its release. It holds no local path."""
        settings = self.settings
        arguments = [self.label, "--date", date]
        if encoder := settings.encoder:
            arguments += ["--encoder", get_public_name(encoder) if Path(encoder).is_dir() else encoder]
        else:
            arguments.append("--laser" if settings.laser else "--no-laser")
        if not settings.fold:
            arguments.append("--no-fold")
        if is_update:
            # The release holds the alignment model and the splits that it was updated with.
            arguments += ["--update", "."]
        arguments += curation_arguments
        return f"python -m builder build {shlex.join(arguments)}"


def is_bundled_recipe(name: str) -> bool:
    """Return whether `name` needs no file of the user's: it names a bundled recipe or a language pair."""
    return name in {path.stem for path in _BUNDLED_RECIPES.glob("*.toml")} or bool(parse_code_pair(name))


def load_build_recipe(name: str, options: BuildOptions) -> BuildRecipe:
    """`name` is that of a bundled recipe, the path of a TOML file, or a language pair such as kk-ru."""
    path = locate_recipe(name, _BUNDLED_RECIPES, "recipe")
    if not isinstance(path, Path):
        return _create_default_recipe(name, path, options)
    settings = _apply_options(read_settings(path, BuildSettings), path.parent, options)
    source = load_profile(settings.source, path.parent)
    target = load_profile(settings.target, path.parent)
    if source.code == target.code:
        raise BuilderError(f"{path} has {source.code} as both source and target. Name two languages.")
    if settings.filter.thresholds and settings.first_scorer not in settings.filter.thresholds:
        raise BuilderError(
            f"{path} fixes no threshold for {settings.first_scorer}, which is this build's first scorer."
        )
    if path.parent == _BUNDLED_RECIPES:
        return BuildRecipe(settings, source, target, path.stem, {})
    return BuildRecipe(settings, source, target, RECIPE_FILES["recipe"], _render_public_copies(path))


def _create_default_recipe(name: str, codes: tuple[str, str], options: BuildOptions) -> BuildRecipe:
    source, target = map(load_profile, codes)
    settings = BuildSettings(
        source=source.code,
        target=target.code,
        name=f"{format_pair_name(source, target)}-wikipedia-parallel",
        laser=bool(source.laser and target.laser),
    )
    return BuildRecipe(_apply_options(settings, Path(), options), source, target, name, {})


def _apply_options(settings: BuildSettings, directory: Path, options: BuildOptions) -> BuildSettings:
    """Override `settings` with `options`, and make the recipe's paths relative to `directory`."""
    if options.encoder and options.laser:
        raise BuilderError("--encoder takes LASER's place. Leave out --laser and --laser-dir.")
    dumps = options.dumps
    if not dumps and settings.dumps:
        dumps = settings.dumps if "://" in settings.dumps else str(directory / settings.dumps)
    encoder = options.encoder
    if not encoder and settings.encoder and options.laser is None:
        local_model = directory / settings.encoder
        encoder = str(local_model) if local_model.is_dir() else settings.encoder
    return replace(
        settings,
        dumps=dumps,
        date=settings.date if options.date is None else options.date,
        contact=settings.contact if options.contact is None else options.contact,
        laser=settings.laser if options.laser is None else options.laser,
        encoder=encoder,
        fold=settings.fold if options.fold is None else options.fold,
        exclude=_combine_paths(directory, settings.exclude, options.exclude),
        reviews=_combine_paths(directory, settings.reviews, options.reviews),
    )


def _combine_paths(directory: Path, listed: Sequence[str], given: Sequence[Path]) -> tuple[str, ...]:
    paths = [*(directory / path for path in listed), *given]
    return tuple(dict.fromkeys(map(os.fspath, paths)))


def _render_public_copies(path: Path) -> dict[str, str]:
    """Serialize a recipe and its own profiles anew, because a comment may be as private as a path."""
    recipe = {key: value for key, value in _read_toml(path).items() if key not in _PRIVATE_KEYS}
    tables = {"recipe": recipe}
    for side in ("source", "target"):
        if profile_path := find_profile_file(recipe[side], path.parent):
            tables[side] = _read_toml(profile_path)
            recipe[side] = Path(RECIPE_FILES[side]).name
    return {RECIPE_FILES[name]: msgspec.toml.encode(table).decode() for name, table in tables.items()}


def _read_toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))
