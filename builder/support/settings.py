"""TOML files read into typed settings. An unknown key is an error."""

import re
import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from builder.support.errors import BuilderError

SettingsType = TypeVar("SettingsType")
# Such as "D:\temp\new", which is valid TOML but contains a tab and a newline.
_DOUBLE_QUOTED_WINDOWS_PATH = re.compile(r'^[^#\'"\n]*("(?:[A-Za-z]:|\.\.?)\\[^\\"\n][^"\n]*")', re.MULTILINE)
_BACKSLASH_HINT = (
    "In double quotes a backslash starts an escape sequence. "
    r"Write a Windows path or a pattern in single quotes, as 'C:\dumps', or a path with forward slashes."
)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base class of recipes, profiles and their tables."""


def read_settings(path: Path, settings_type: type[SettingsType]) -> SettingsType:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if match := _DOUBLE_QUOTED_WINDOWS_PATH.search(text):
            raise BuilderError(f"{path}: {match[1]} contains backslashes. {_BACKSLASH_HINT}")
        return msgspec.convert(tomllib.loads(text), settings_type)
    except UnicodeDecodeError as error:
        raise BuilderError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        is_escape_error = re.search(r"Unescaped|hex value", str(error))
        remedy = _BACKSLASH_HINT if is_escape_error else "Correct the file."
        raise BuilderError(f"{path}: {error}. {remedy}") from error


def find_settings_file(
    name: str, bundled_directory: Path, description: str, base_directory: Path = Path()
) -> Path:
    """Resolve `name`: the stem of a file in `bundled_directory`, or a path relative to `base_directory`.

    `description`, such as "recipe", is for the error message.
    """
    bundled_paths = {path.stem: path for path in bundled_directory.glob("*.toml")}
    if name in bundled_paths:
        return bundled_paths[name]
    if (base_directory / name).is_file():
        return base_directory / name
    bundled_names = ", ".join(sorted(bundled_paths))
    raise BuilderError(f"No {description} {name!r}. Use one of {bundled_names}, or the path of a TOML file.")
