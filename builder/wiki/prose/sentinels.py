"""The sentinels that only wikitext extraction uses, in addition to those of `builder.text.sentinels`."""

import re

from builder.text.sentinels import PLACEHOLDER

# Marks markup that opens and never closes. The rest of the paragraph is discarded.
UNCLOSED = "\x03"
# Marks a heading, as a paragraph of its own. The character is reused: by then, no UNCLOSED remains.
HEADING = UNCLOSED
PLACEHOLDER_DELIMITER = PLACEHOLDER[0]
# Matches a placeholder with or without a template id.
PLACEHOLDER_PATTERN = rf"{PLACEHOLDER_DELIMITER}\d*{PLACEHOLDER_DELIMITER}"


class TemplatePlaceholders:
    """Maps the numbered placeholders of one page to the names of the templates that they replace."""

    def __init__(self) -> None:
        self._template_names: dict[str, str] = {}

    def create_placeholder(self, template_name: str) -> str:
        placeholder = f"{PLACEHOLDER_DELIMITER}{len(self._template_names)}{PLACEHOLDER_DELIMITER}"
        self._template_names[placeholder] = template_name
        return placeholder

    def find_template_names(self, text: str) -> list[str]:
        """Return the sorted, distinct names of the templates whose placeholders occur in `text`."""
        names = self._template_names
        placeholders = re.findall(PLACEHOLDER_PATTERN, text)
        return sorted({names[placeholder] for placeholder in placeholders if placeholder in names})
