"""Render a template by filling in a pattern from the profile's `render` table."""

import re
from collections.abc import Callable, Mapping

from builder.languages.prose import TEMPLATE_PLACEHOLDER, ProseRules
from builder.text.sentinels import PROTECTED_SPACE
from builder.wiki.prose.templates.dates import format_date, format_julian_date
from builder.wiki.prose.templates.numbers import format_measure, format_number, format_roman

# What "*" matches in a template name such as "lang-*".
_LANGUAGE_CODE = "([a-z]{2,3}(?:-[a-z]+)*)"


class TemplateRenderer:
    def __init__(self, rules: ProseRules) -> None:
        self._patterns_by_name = rules.collect_render_patterns()
        self._wildcard_patterns = [
            (re.compile(re.escape(name).replace(r"\*", _LANGUAGE_CODE)), patterns)
            for name, patterns in self._patterns_by_name.items()
            if "*" in name
        ]
        self._language_labels = {
            code: label.replace(" ", PROTECTED_SPACE) for code, label in rules.language_labels.items()
        }
        self._formatters: dict[str, Callable[[list[str]], str]] = {
            "number": lambda values: format_number(values[0], rules.decimal_mark),
            "measure": lambda values: format_measure(rules, *values[:4]),
            "date": lambda values: format_date(_select_month_names(rules, day=values[0]), *values[:6]),
            "julian": lambda values: format_julian_date(rules.months, values[0]),
            "label": _select_link_label,
            "language": lambda values: self._get_language_label(values[0]),
            "list": lambda values: ", ".join(filter(None, values)),
            "roman": lambda values: format_roman(values[0]),
            "lower": lambda values: values[0].lower(),
            "upper": lambda values: values[0].upper(),
            "capital": lambda values: values[0][:1].upper() + values[0][1:],
        }

    def has_patterns(self, template_name: str) -> bool:
        patterns, _ = self._find_patterns(template_name)
        return bool(patterns)

    def render_template(self, template_name: str, arguments: Mapping[str, str]) -> str | None:
        """Fill in the first pattern whose fields are all non-empty. Return None if there is none."""
        patterns, language_code = self._find_patterns(template_name)
        arguments = {**arguments, "LANGUAGE": self._get_language_label(language_code)}
        for pattern in patterns:
            # The layout is: literal, argument names, format name, literal, ..., literal.
            segments = TEMPLATE_PLACEHOLDER.split(pattern)
            fields = zip(segments[1::3], segments[2::3], strict=True)
            values = [self._format_field(names, format_name, arguments) for names, format_name in fields]
            if all(values):
                rendered = segments[0]
                for value, literal in zip(values, segments[3::3], strict=True):
                    rendered += value + literal
                return rendered
        return None

    def _find_patterns(self, template_name: str) -> tuple[list[str], str]:
        """Return the template's patterns, and the language code that a wildcard matched ("" if none)."""
        if template_name in self._patterns_by_name:
            return self._patterns_by_name[template_name], ""
        for name_regex, patterns in self._wildcard_patterns:
            if match := name_regex.fullmatch(template_name):
                return patterns, match[1]
        return [], ""

    def _format_field(
        self, argument_names: str, format_name: str | None, arguments: Mapping[str, str]
    ) -> str:
        """Return a field's value. With `format_name`, `argument_names` is a comma-separated list."""
        if not format_name:
            return arguments.get(argument_names, "")
        values = [arguments.get(name.strip(), "").strip() for name in argument_names.split(",")]
        return self._formatters[format_name](values)

    def _get_language_label(self, language_code: str) -> str:
        """Return the label of the code or of its primary subtag, with a protected space, or "" if unknown."""
        labels = self._language_labels
        label = labels.get(language_code) or labels.get(language_code.partition("-")[0])
        return label + PROTECTED_SPACE if label else ""


def _select_month_names(rules: ProseRules, day: str) -> list[str]:
    """Return the month names for use after a day number, or the standalone names if `day` is empty or 0."""
    if day.strip("0"):
        return rules.months
    return rules.months_alone or rules.months


def _select_link_label(values: list[str]) -> str:
    """Given [title, label], return the label, or the title if the label is missing or empty."""
    # An older argument order starts with the foreign page, such as ":en:Title".
    if values[0].startswith(":"):
        values = values[1:]
    title, label, *_ = [*values, "", ""]
    return label or title
