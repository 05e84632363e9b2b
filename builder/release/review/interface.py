"""The texts and other assets that the review page and the workbook share."""

import tomllib
from pathlib import Path
from typing import Any


def read_asset(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def load_interface_strings() -> dict[str, dict[str, Any]]:
    """Return the texts by locale, then by key."""
    return tomllib.loads(read_asset("interface.toml"))
