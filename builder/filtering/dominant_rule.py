"""Tell the user when one rule drops most of an input: the cause then lies in the file, not in its pairs."""

from collections import Counter, defaultdict

import pyarrow as pa

from builder.support.progress import log_message

_MAX_EXAMPLE_LENGTH = 200
_MAX_WARNINGS = 5


class RejectionTally:
    """Counts the pairs of each source by rule, and keeps the first pair that each rule drops."""

    def __init__(self, codes: tuple[str, str]) -> None:
        self._text_columns = [f"{code}_text" for code in codes]
        self._pair_counts: Counter[str] = Counter()
        # Both by (source, rule).
        self._dropped_counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], str] = {}

    def add_pairs(self, pairs: pa.Table) -> None:
        """`pairs` has the text columns, `source`, `cause` and `rule`. A kept pair's rule is empty or null."""
        keys = pairs.select(["source", "rule"]).append_column("row", pa.arange(0, len(pairs)))
        for group in (
            keys.group_by(["source", "rule"]).aggregate([("row", "min"), ("row", "count")]).to_pylist()
        ):
            self._pair_counts[group["source"]] += group["row_count"]
            if group["rule"]:
                key = (group["source"], group["rule"])
                self._dropped_counts[key] += group["row_count"]
                [row] = pairs.slice(group["row_min"], 1).to_pylist()
                texts = "".join(f"\n    {row[column][:_MAX_EXAMPLE_LENGTH]}" for column in self._text_columns)
                self._examples.setdefault(key, f" ({row['cause']}):{texts}" if row["cause"] else f":{texts}")

    def get_rule_counts(self) -> dict[str, Counter[str]]:
        """Return the dropped pairs by source and then by rule. Any other source gets an empty counter."""
        rule_counts: dict[str, Counter[str]] = defaultdict(Counter)
        for (source, rule), count in self._dropped_counts.items():
            rule_counts[source][rule] = count
        return rule_counts

    def log_dominant_rules(self) -> None:
        dominant_counts = [
            (source, rule, count)
            for (source, rule), count in sorted(
                self._dropped_counts.items(), key=lambda item: (-item[1], item[0])
            )
            if 2 * count > self._pair_counts[source] and count > 1
        ]
        for source, rule, count in dominant_counts[:_MAX_WARNINGS]:
            log_message(
                f"Warning: the rule `{rule}` dropped {count:,} of the {self._pair_counts[source]:,} pairs of "
                f"{source}. For example{self._examples[source, rule]}"
            )
        if len(dominant_counts) > _MAX_WARNINGS:
            log_message(
                f"One rule also dropped most of {len(dominant_counts) - _MAX_WARNINGS:,} other sources."
            )
