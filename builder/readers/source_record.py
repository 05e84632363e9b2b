"""The identity, licence and credit of one source of sentence pairs."""

import msgspec


class SourceRecord(msgspec.Struct, frozen=True, kw_only=True):
    """Each field is a key of an entry of `sources` in metadata.json, and of an export's ATTRIBUTION.yaml."""

    # The value of the `source` column.
    name: str
    version: str | None = None
    licence: str | None = None
    # One line on who made the source.
    credit: str | None = None
    # Whether the text is the model-written sample's.
    sample: bool = False
    # Attribution text that must accompany the pairs, such as the Wikipedia revisions that they came from.
    # It can be megabytes long, so a release stores it in LICENSE.md and not in metadata.json.
    notice: str = ""
    # The pairs left after each stage, in order, as {"read": 90, "distinct": 80, "labse": 50}.
    # All sources of a release list the same stages, and the last count is the source's row count.
    counts: dict[str, int] = {}

    @property
    def row_count(self) -> int:
        return next(reversed(self.counts.values()), 0)
