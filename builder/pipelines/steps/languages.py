"""Complete the profiles of languages that are not bundled, and report the checks that lack their data."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace as replace_dataclass
from itertools import chain, islice

from msgspec.structs import replace

from builder.filtering.recipe import FilterRecipe
from builder.languages import Profile, is_bundled_language
from builder.readers.sources import Source
from builder.support.errors import BuilderError
from builder.support.progress import log_message, suppress_progress
from builder.text.alphabet import MAX_SAMPLE_TEXTS, infer_alphabet
from builder.text.langid_model import is_supported_language
from builder.text.tokenization import Pair

# The sets of `contrasts` that belong to a rule other than `opposites`.
_NON_ANTONYM_SETS = {"month", "weekday", "daypart", "era", "currency", "nation"}


def complete_profiles(
    profiles: Sequence[Profile], read_texts: Callable[[int], Iterable[str]]
) -> tuple[Profile, Profile]:
    """Infer each missing alphabet from `read_texts(side)`, where 0 is the source, and log what is missing."""
    source, target = [
        profile if profile.alphabet else replace(profile, alphabet=infer_alphabet(read_texts(side)))
        for side, profile in enumerate(profiles)
    ]
    for profile in (source, target):
        if not is_bundled_language(profile.code) and (checks := _list_checks_without_data(profile)):
            log_message(
                f"These checks have no data for {profile.name}: {', '.join(checks)}. "
                "A profile can add it; see docs/languages.md."
            )
    return source, target


def complete_profiles_from_pairs(
    profiles: Sequence[Profile], pairs: Sequence[Pair]
) -> tuple[Profile, Profile]:
    return complete_profiles(profiles, lambda side: (pair[side] for pair in pairs))


def complete_filter_recipe(recipe: FilterRecipe, sources: Sequence[Source]) -> FilterRecipe:
    """Complete the recipe's profiles from the first pairs of `sources`."""
    profiles = [recipe.source, recipe.target]
    sample: list[Pair] = []
    if not all(profile.alphabet for profile in profiles):
        # The sources are read again later, and their messages and errors belong there.
        with suppress_progress(True), suppress(BuilderError):
            pairs = chain.from_iterable(
                source.read_pairs(recipe.languages, recipe.separator) for source in sources
            )
            sample.extend(islice(pairs, MAX_SAMPLE_TEXTS))
    source, target = [
        replace_dataclass(language, profile=profile)
        for language, profile in zip(
            recipe.languages, complete_profiles_from_pairs(profiles, sample), strict=True
        )
    ]
    return replace_dataclass(recipe, languages=(source, target))


def _list_checks_without_data(profile: Profile) -> list[str]:
    vocabulary = profile.vocabulary
    language_check = "language (beyond the alphabet)" if profile.alphabet else "language"
    data_by_check = {
        language_check: vocabulary.typical_words or is_supported_language(profile.code),
        "numbers (in words)": "2" in vocabulary.numerals,
        "dates": vocabulary.contrasts.get("month"),
        "units": vocabulary.units,
        "negation": vocabulary.negation.stated,
        "nations": vocabulary.contrasts.get("nation"),
        "opposites": vocabulary.contrasts.keys() - _NON_ANTONYM_SETS,
    }
    return [check for check, data in data_by_check.items() if not data]
