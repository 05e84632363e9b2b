"""The card's last section, which defines the terms that the card uses."""

import re
import tomllib
from pathlib import Path

from builder.release.render import render_template

_TERMS_FILE = Path(__file__).with_name("terms.toml")


def append_terms(card: str) -> str:
    terms = tomllib.loads(_TERMS_FILE.read_text(encoding="utf-8"))
    definitions = {
        term: entry["definition"] for term, entry in terms.items() if re.search(entry["pattern"], card, re.I)
    }
    return card + render_template("card-terms.md", definitions=definitions)
