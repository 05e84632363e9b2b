"""Credits recovered from the ATTRIBUTION.txt of an export that has no ATTRIBUTION.yaml.

The patterns match the wording of versions up to 0.2.2. They must not follow the current templates.
"""

import re
from collections.abc import Iterable

from builder.exporting.release_credit import EXPORTED_NAME, ReleaseCredit
from builder.readers.source_record import SourceRecord
from builder.release.schema import LICENSE_FILE

_HEADER = re.compile(r"(?P<title>(?P<name>.+): .+–.+ sentence pairs)\n(?:Keep this file .*\n\n)?")
_FILE_LIST = re.compile(r"\AThe files, with .*\nA release is named .*\n\n(?:.+\n)+\n")
_FILE_RECORD = re.compile(r"^([^:\n]+): (.+  \(release \w+\))$", re.MULTILINE)
_LICENCE = re.compile(r"^Licence: (.+?)(?:, https?://\S+)?$", re.MULTILINE)
_CREDIT = re.compile(r"^(?:The text was written by|This is the builder's sample).*", re.MULTILINE)


def parse_legacy_attribution(text: str, file_names: Iterable[str]) -> list[ReleaseCredit]:
    """Return one credit that covers the exported files among `file_names`, or none for any other text."""
    header = _HEADER.match(text)
    if not header:
        return []
    notice = _FILE_LIST.sub("", text[header.end() :])
    licences = dict.fromkeys(_LICENCE.findall(notice))
    credit = _CREDIT.search(notice)
    source = SourceRecord(
        name=header["name"],
        # Those that come from LICENSE.md are escaped for Markdown.
        licence="; ".join(licences).replace("\\", "") or f"see {LICENSE_FILE}",
        credit=credit[0] if credit else None,
        sample="This is the builder's sample" in notice,
        notice=notice,
    )
    files = dict.fromkeys(sorted(filter(EXPORTED_NAME.match, file_names)), "")
    files.update(_FILE_RECORD.findall(text))
    return [ReleaseCredit(title=header["title"], release="", files=files, source=source)]
