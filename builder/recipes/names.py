"""What a recipe's name on the command line refers to, and the name of a corpus that has no recipe file."""

import re
import unicodedata
from pathlib import Path

from builder.languages import Profile
from builder.languages.codes import parse_code_pair, parse_language, split_code_pair
from builder.support.errors import BuilderError


def locate_recipe(name: str, bundled_directory: Path, description: str) -> Path | tuple[str, str]:
    """Return the file of a bundled recipe, or else the codes of a language pair, or else the file at `name`.

    `description`, such as "recipe", is for the error message.
    """
    bundled_paths = {path.stem: path for path in bundled_directory.glob("*.toml")}
    if name in bundled_paths:
        return bundled_paths[name]
    if codes := parse_code_pair(name):
        return codes
    if Path(name).is_file():
        return Path(name)
    bundled_names = ", ".join(sorted(bundled_paths))
    raise BuilderError(
        f"No {description} {name!r}{_describe_invalid_code(name)}. Use one of {bundled_names}, "
        "two different language codes such as kk-ru, or the path of a TOML file."
    )


def _describe_invalid_code(name: str) -> str:
    codes = split_code_pair(name)
    invalid_codes = [code for code in codes if not parse_language(code)]
    if len(codes) == 2 and invalid_codes and all(map(str.isalpha, codes)):
        return f", and {invalid_codes[0]!r} is not a language code"
    return ""


def format_pair_name(source: Profile, target: Profile) -> str:
    """Return the languages' names as ASCII words with hyphens, such as "kazakh-russian"."""
    names = unicodedata.normalize("NFKD", f"{source.name} {target.name}".lower())
    return "-".join(re.findall("[a-z0-9]+", names.encode("ascii", "ignore").decode()))
