"""The translated messages of a gettext PO file."""

from collections.abc import Iterator

import polib

from builder.readers.input_file import InputFile
from builder.readers.tmx import Segment
from builder.support.errors import BuilderError


def read_po_units(file: InputFile) -> Iterator[list[Segment]]:
    """Yield each message with its translation, unless it is fuzzy or obsolete. Of plurals, the first is used.

    A tag is "" if the header does not state the language.
    """
    # polib would open a string that is a path, and splits lines at every Unicode line break.
    content = "\n" + "\n".join(" ".join(line.splitlines()) for line in file.read_text().split("\n"))
    try:
        catalog = polib.pofile(content, encoding="utf-8")
    except (OSError, ValueError, LookupError) as error:
        raise BuilderError(f"{file} is not a valid PO file ({error}). Check it with msgfmt.") from error
    source_tag = catalog.metadata.get("X-Source-Language", "")
    target_tag = catalog.metadata.get("Language", "").partition("@")[0]
    for entry in catalog.translated_entries():
        yield [
            Segment(source_tag, entry.msgid),
            Segment(target_tag, entry.msgstr or entry.msgstr_plural.get(0, "")),
        ]
