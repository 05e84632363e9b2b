"""One entry of ATTRIBUTION.yaml."""

import re

import msgspec

from builder.readers.source_record import SourceRecord

# The start of the name of every file of pairs that `export` writes.
EXPORTED_NAME = re.compile(r"(?:corpus|train|dev|test)\.")


class ReleaseCredit(msgspec.Struct, frozen=True, kw_only=True):
    """A release that has files in an export directory."""

    title: str
    # The first digits of the SHA-256 of its metadata.json.
    release: str
    # By file name: the file's row count, and the options that selected its rows.
    files: dict[str, str] = {}
    source: SourceRecord
