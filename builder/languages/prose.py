"""The [prose] table of a profile: wikitext extraction and sentence splitting. See docs/sentences.md."""

import re
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec.structs import asdict

from builder.languages.vocabulary import validate_patterns
from builder.support.settings import Settings, read_settings

PlaceholderFormat = Literal[
    "number", "measure", "date", "julian", "label", "language", "list", "roman", "lower", "upper", "capital"
]
# A placeholder in a render pattern: {1}, {name}, or arguments with a format, such as {1,2,3:date}.
TEMPLATE_PLACEHOLDER = re.compile(r"\{([^{}:]+)(?::([^{}]*))?\}")


class ProseRules(Settings, frozen=True):
    """The field names are the keys of the TOML table."""

    # The name of a file in bases/. These rules extend its lists and override its table entries and scalars.
    inherits: Literal["common", "russian"] = "common"

    # Namespace aliases, and the headings at which an article's prose ends.
    file_namespaces: list[str] = []
    category_namespaces: list[str] = []
    template_namespaces: list[str] = []
    end_sections: list[str] = []

    # Formatting of dates and quantities in templates, and homoglyph repair.
    months: list[str] = []
    months_alone: list[str] = []
    unit_labels: dict[str, str] = {}
    plural_forms: list[str] = []
    decimal_mark: str = ""
    lookalikes: dict[str, str] = {}

    # Sentence splitting.
    leading_abbreviations: list[str] = []
    trailing_abbreviations: list[str] = []
    abbreviations_after_names: list[str] = []
    units: list[str] = []
    not_abbreviations: list[str] = []
    sentence_openers: list[str] = []
    lettered_nouns: list[str] = []
    # Whether an ordinal number is written with a period, as in "3. Oktober".
    ordinal_period: bool = False

    # Templates that expand to nothing, the render patterns of others, and language labels by code.
    vanish: list[str] = []
    render: dict[str, str | list[str]] = {}
    language_labels: dict[str, str] = {}

    def __post_init__(self) -> None:
        for key, names in (("months", self.months), ("months_alone", self.months_alone)):
            if len(names) not in (0, 12):
                raise ValueError(f"{key} must have 12 names, got {len(names)}")
        validate_patterns(self.plural_forms)
        for homoglyph, replacement in self.lookalikes.items():
            if len(homoglyph) != 1 or len(replacement) != 1:
                raise ValueError(
                    f"lookalikes must map one letter to one letter, got {homoglyph!r} to {replacement!r}"
                )
        format_names = get_args(PlaceholderFormat)
        for name, patterns in self.collect_render_patterns().items():
            for _, format_name in TEMPLATE_PLACEHOLDER.findall("".join(patterns)):
                if format_name and format_name not in format_names:
                    raise ValueError(
                        f"template {name!r} asks for the format {format_name!r}, "
                        f"but the format must be one of {', '.join(format_names)}"
                    )

    def collect_render_patterns(self) -> dict[str, list[str]]:
        """Return `render` with one normalized template name as each key, and a list as each value."""
        return {
            normalize_template_name(name): [patterns] if isinstance(patterns, str) else patterns
            for names, patterns in self.render.items()
            for name in names.split("|")
        }


def normalize_template_name(name: str) -> str:
    """Lowercase `name`, replace its underscores with spaces, and collapse its whitespace."""
    return " ".join(name.replace("_", " ").lower().split())


@cache
def load_base_rules(name: str = "common") -> ProseRules:
    """Load bases/`name`.toml, merged with the rules that it inherits. "common" is the root."""
    rules = read_settings(Path(__file__).parent / "bases" / f"{name}.toml", ProseRules)
    return rules if name == "common" else merge_inherited_rules(rules)


def merge_inherited_rules(rules: ProseRules) -> ProseRules:
    """Merge `rules` over its base. A template in `rules.vanish` does not inherit its render patterns."""
    base = load_base_rules(rules.inherits)
    merged = {key: _merge_value(getattr(base, key), value) for key, value in asdict(rules).items()}
    removed_templates = set(map(normalize_template_name, rules.vanish))
    inherited_patterns = {
        name: patterns
        for name, patterns in base.collect_render_patterns().items()
        if name not in removed_templates
    }
    merged["render"] = inherited_patterns | rules.collect_render_patterns()
    return ProseRules(**merged)


def _merge_value(base: Any, override: Any) -> Any:
    """Concatenate lists without duplicates, update dicts, and let a non-empty scalar replace `base`."""
    if isinstance(override, list):
        return list(dict.fromkeys(base + override))
    if isinstance(override, dict):
        return base | override
    return override or base
