"""Language profiles: all language-specific data, from a TOML file or, for any other code, from CLDR."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeVar

from msgspec import Meta, field
from msgspec.structs import asdict, replace

from builder.languages.codes import LANGUAGE_CODE, get_language_name, parse_language, split_code_pair
from builder.languages.prose import ProseRules, load_base_rules, merge_inherited_rules
from builder.languages.respelling import Respelling
from builder.languages.vocabulary import Vocabulary
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath
from builder.support.settings import Settings, read_settings

Table = TypeVar("Table", ProseRules, Vocabulary)
_PROFILE_DIRECTORY = Path(__file__).parent


class Profile(Settings, frozen=True):
    """A parsed profile. The field names are the keys of the TOML file."""

    # The wiki's language code, which also names the columns.
    code: Annotated[str, Meta(pattern=LANGUAGE_CODE.pattern)]
    # In English. The default is CLDR's.
    name: str = ""
    # In lowercase. If it is empty, the commands infer it from their input.
    alphabet: str = ""
    # The name of the language's LASER encoder, such as "laser2" or "laser3-bak_Cyrl.v1".
    laser: str | None = None
    prose: ProseRules = field(default_factory=load_base_rules)
    vocabulary: Vocabulary = Vocabulary()
    respelling: Respelling = Respelling()
    # Whether CLDR supplies what a user's profile omits. A bundled profile takes nothing from it.
    cldr: bool = True


def load_profile(name: str, base_directory: Path = Path()) -> Profile:
    """Load a profile by language code, or from a TOML file at a path relative to `base_directory`."""
    if is_bundled_language(name):
        profile = read_settings(_PROFILE_DIRECTORY / f"{name}.toml", Profile)
        return replace(profile, prose=merge_inherited_rules(profile.prose))
    if path := find_profile_file(name, base_directory):
        return apply_defaults(read_settings(path, Profile))
    language = parse_language(name)
    if language is None:
        raise BuilderError(
            f"No language profile {name!r}. Use a language code in lowercase, such as ba or kk, "
            "or the path of a TOML file."
        )
    # Another spelling of a bundled code, such as "bak" or "en_us".
    if is_bundled_language(str(language.language)) and not language.script:
        bundled = load_profile(str(language.language))
        return replace(bundled, code=name, name=get_language_name(name))
    return apply_defaults(Profile(code=name))


def load_profile_or_default(name: str, base_directory: Path = Path()) -> Profile:
    """Like `load_profile`, but also accept a code that no standard lists, which a release may have stored."""
    if LANGUAGE_CODE.fullmatch(name) and not is_bundled_language(name) and not parse_language(name):
        return apply_defaults(Profile(code=name))
    return load_profile(name, base_directory)


def load_profile_pair(languages: str | Sequence[StrPath]) -> tuple[Profile, Profile]:
    """Load the source and target profiles from "ba-ru", "crh.toml,ru", or a tuple of two codes or paths."""
    if isinstance(languages, str):
        names = languages.split(",") if "," in languages else split_code_pair(languages)
    else:
        names = [str(language) for language in languages]
    if len(names) != 2 or names[0] == names[1]:
        raise BuilderError(
            f"{languages!r} is not two languages. "
            "Specify two different codes or profile paths, such as ba-ru or crh.toml,ru."
        )
    return load_profile(names[0]), load_profile(names[1])


def is_bundled_language(code: str) -> bool:
    return any(path.stem == code for path in _PROFILE_DIRECTORY.glob("*.toml"))


def find_profile_file(name: str, base_directory: Path) -> Path | None:
    """Return the path of a user's own profile, or None if `name` is a language code or names no file."""
    path = base_directory / name
    # A text file may be named after its language.
    if is_bundled_language(name) or not path.is_file() or parse_language(name):
        return None
    return path


def apply_defaults(profile: Profile) -> Profile:
    """Complete a user's profile with CLDR's data for its code, and with the base of its [prose] table."""
    # The field's default is the base, which must not override CLDR.
    if profile.prose is load_base_rules():
        profile = replace(profile, prose=ProseRules())
    language = parse_language(profile.code) if profile.cldr else None
    if language:
        from builder.languages.cldr import load_default_tables

        prose, vocabulary = load_default_tables(language)
        ambiguous = "|".join(filter(None, [vocabulary.ambiguous, profile.vocabulary.ambiguous]))
        vocabulary = replace(_override_table(vocabulary, profile.vocabulary), ambiguous=ambiguous)
        profile = replace(profile, prose=_override_table(prose, profile.prose), vocabulary=vocabulary)
    name = profile.name or get_language_name(profile.code)
    return replace(profile, name=name, prose=merge_inherited_rules(profile.prose))


def _override_table(defaults: Table, overrides: Table) -> Table:
    """Apply each key that `overrides` sets. A mapping is updated, and any other value is replaced."""
    unset = type(overrides)()
    changes = {}
    for key, value in asdict(overrides).items():
        if value != getattr(unset, key):
            changes[key] = getattr(defaults, key) | value if isinstance(value, dict) else value
    return replace(defaults, **changes)
