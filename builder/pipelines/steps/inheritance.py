"""What a command inherits from stored releases: reviews, test sets, splits, and for `build` the recipe."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from builder.filtering.merging import InputRelease
from builder.languages import Profile
from builder.pipelines.steps.arguments import Paths, to_paths
from builder.pipelines.steps.curation import Curation
from builder.recipes.build import BuildOptions, BuildRecipe, is_bundled_recipe, load_build_recipe
from builder.release.check import check_digests
from builder.release.directory import OutputDirectory
from builder.release.manifest import AnyManifest
from builder.release.overwrite import CorpusIdentity
from builder.release.previous_splits import PreviousSplits
from builder.release.public_names import get_public_name
from builder.release.schema import EXCLUDED_FILE, RECIPE_FILES, REVIEWS_FILE
from builder.release.stored import StoredRelease
from builder.reviews.reading import read_reviews
from builder.reviews.review import Population
from builder.support.errors import BuilderError
from builder.support.progress import log_message
from builder.support.workers import WorkerPool

DEFAULT_RECIPE = "ba-ru"
# The position of RECIPE in `python -m builder build RECIPE …`.
_RECIPE_ARGUMENT_INDEX = 4


def choose_recipe(
    name: str | None, options: BuildOptions, updated: StoredRelease | None, output: OutputDirectory
) -> BuildRecipe:
    """Load the named recipe. With none, take that of the release which is updated or rebuilt."""
    if name is not None:
        return load_build_recipe(name, options)
    if updated:
        options = _inherit_scoring_options(updated, options)
        recipe = _load_stored_recipe(updated, options)
    else:
        recipe = load_build_recipe(DEFAULT_RECIPE, options)
    rebuilt = _find_rebuilt_release(output, recipe)
    if rebuilt and RECIPE_FILES["recipe"] in rebuilt.manifest.files and not recipe.files:
        return _load_stored_recipe(rebuilt, options)
    return recipe


class ReleaseDirectory(NamedTuple):
    path: Path
    manifest: AnyManifest


@dataclass(frozen=True)
class Inheritance:
    curation: Curation
    splits: PreviousSplits
    # The releases whose pairs pass as they are, and the populations that their reviews sampled.
    merged_manifests: list[AnyManifest]
    merged_populations: set[Population]


@dataclass(frozen=True, kw_only=True)
class CurationOptions:
    """The values of --exclude, --reviews and --test-size."""

    test_sets: Sequence[Path]
    review_files: Sequence[Path]
    test_size: int | None

    @classmethod
    def from_arguments(cls, exclude: Paths, reviews: Paths, test_size: int | None) -> "CurationOptions":
        return cls(test_sets=to_paths(exclude), review_files=to_paths(reviews), test_size=test_size)


def load_inheritance(
    options: CurationOptions,
    profiles: Sequence[Profile],
    output: OutputDirectory,
    identity: CorpusIdentity,
    workers: WorkerPool,
    *,
    updated: StoredRelease | None = None,
    inputs: Sequence[InputRelease] = (),
) -> Inheritance:
    """Read the reviews and test sets of the input releases, the rebuilt and the updated one, then `options`.

    An input release that is classified again gives its test sets, but not its reviews.
    """
    predecessors = []
    if output.stored and CorpusIdentity.from_manifest(output.stored) == identity:
        predecessors.append(ReleaseDirectory(output.path, output.stored))
    if updated:
        predecessors.append(ReleaseDirectory(updated.directory, updated.manifest))
    input_releases = [ReleaseDirectory(release.directory, release.manifest) for release in inputs]
    merged = list(compress(input_releases, (release.merged_config for release in inputs)))
    test_sets = [*_get_stored_paths([*input_releases, *predecessors], EXCLUDED_FILE), *options.test_sets]
    merged_review_files = _get_stored_paths(merged, REVIEWS_FILE)
    # Of one reviewer's verdicts on a pair, the last one read applies.
    review_files = [
        *_get_stored_paths(predecessors, REVIEWS_FILE),
        *merged_review_files,
        *options.review_files,
    ]
    curation = Curation(test_sets, review_files, profiles, workers)
    given_names = Counter(map(get_public_name, options.test_sets)) | Counter(curation.exclusion_set.names)
    for release in predecessors:
        if problem := _describe_missing_test_sets(release, given_names):
            raise BuilderError(f"{problem} Give all of them to --exclude, or their sentences would return.")
    for release in input_releases:
        if problem := _describe_missing_test_sets(release, given_names):
            log_message(f"{problem} Give them to --exclude, or other sources may bring their sentences back.")
    directory, manifest = predecessors[-1] if predecessors else (output.path, None)
    sample_names = {review.sample for review in read_reviews(merged_review_files, identity.codes)}
    return Inheritance(
        curation=curation,
        splits=PreviousSplits(directory, manifest, options.test_size, workers),
        merged_manifests=[release.manifest for release in merged],
        merged_populations=set(filter(None, map(Population.from_sample_name, sample_names))),
    )


def _find_rebuilt_release(output: OutputDirectory, recipe: BuildRecipe) -> StoredRelease | None:
    if output.stored and CorpusIdentity.from_manifest(output.stored) == recipe.identity:
        return StoredRelease(output.path)
    return None


def _get_stored_paths(releases: Sequence[ReleaseDirectory], name: str) -> list[Path]:
    paths = []
    for directory, manifest in releases:
        if name in manifest.files:
            check_digests(directory, manifest, [name])
            paths.append(directory / name)
    return paths


def _describe_missing_test_sets(release: ReleaseDirectory, given_names: Counter[str]) -> str | None:
    """A release from before excluded.parquet records only the names of its test sets, which may repeat."""
    excluded = release.manifest.excluded
    if not excluded or EXCLUDED_FILE in release.manifest.files:
        return None
    missing_names = ", ".join(Counter(excluded.files) - given_names)
    if not missing_names:
        return None
    return f"{release.path} excludes test sets that it does not store, and this build lacks {missing_names}."


def _load_stored_recipe(release: StoredRelease, options: BuildOptions) -> BuildRecipe:
    if RECIPE_FILES["recipe"] in release.manifest.files:
        name = str(release.directory / RECIPE_FILES["recipe"])
    else:
        name = shlex.split(release.manifest.command)[_RECIPE_ARGUMENT_INDEX]
        if not is_bundled_recipe(name):
            raise BuilderError(
                f"{release.directory} was built from {name}, which it does not store. Name that recipe."
            )
    log_message(f"Using the recipe of {release.directory}: {name}.")
    return load_build_recipe(name, options)


def _inherit_scoring_options(release: StoredRelease, options: BuildOptions) -> BuildOptions:
    """Fill in the first scorer and the folding of `release`, and the newest dumps, unless they are given."""
    arguments = shlex.split(release.manifest.command)
    options = replace(options, date=options.date or "latest")
    if options.fold is None:
        options = replace(options, fold="--no-fold" not in arguments)
    if options.laser is not None or options.encoder:
        return options
    if "--encoder" not in arguments:
        return replace(options, laser=release.manifest.first_scorer == "laser")
    encoder = arguments[arguments.index("--encoder") + 1]
    # A local model is recorded by its last name only, which could name another model on the Hub.
    if "/" not in encoder:
        raise BuilderError(f"{release.directory} was scored by the model {encoder}. Give it to --encoder.")
    return replace(options, encoder=encoder)
