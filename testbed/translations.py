"""Human translations from the reference data, and synthetic negation errors derived from them."""

import csv
import gzip
import re

from builder.cleaning.rules import PairRules
from builder.text.tokenization import Pair
from testbed import SHARED

# The position before an affirmative verb.
_RUSSIAN_VERB = re.compile(r"\b(?<!не )(?=[а-я]{3,}(?:[аиея]л[аио]?|[аяе]ет|ают|ится|лся)\b)")
# The past-tense suffix of an affirmative sentence-final verb. Group 1 matches its back-vowel form.
_BASHKIR_VERB = re.compile(r"(?<=\w\w)(?<!м[аә])(?:[ғҡ](а)|[гк](ә))н\.$")
# These exclude idioms such as "not only" and "no less than", which do not negate the sentence.
_RUSSIAN_NEGATION = re.compile(r"\bне (?!только|просто|менее|более|раз\b)")
_BASHKIR_NEGATION = re.compile(r"(?<!ғына)(?<!генә) түгел\b|(?<=\w\w)м[аә](?=ған|гән|й\b|ясаҡ|йәсәк)")


def read_reference_pairs(corpus_name: str, source_code: str, target_code: str) -> list[Pair]:
    """Return the pairs of a reference corpus that are non-empty in both languages."""
    path = SHARED / f"data/parallel/{corpus_name}.tsv.gz"
    with gzip.open(path, "rt", encoding="utf-8", newline="\n") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [(row[source_code], row[target_code]) for row in rows if row[source_code] and row[target_code]]


def generate_negation_errors(pairs: list[Pair], rules: PairRules) -> dict[str, list[Pair]]:
    """Add or remove one negation in the Bashkir-Russian `pairs` that pass `rules`. Group by type of edit."""
    valid_pairs = [pair for pair in pairs if not rules.find_violation(*pair)]
    negated_pairs = [
        (bashkir, russian)
        for bashkir, russian in valid_pairs
        if _BASHKIR_NEGATION.search(bashkir) and _RUSSIAN_NEGATION.search(russian)
    ]
    return {
        "added to Russian": [
            (bashkir, _RUSSIAN_VERB.sub("не ", russian, count=1))
            for bashkir, russian in valid_pairs
            if _RUSSIAN_VERB.search(russian)
        ],
        "added to Bashkir": [
            (_BASHKIR_VERB.sub(_negate_bashkir_suffix, bashkir), russian)
            for bashkir, russian in valid_pairs
            if _BASHKIR_VERB.search(bashkir)
        ],
        "taken from Russian": [
            (bashkir, _RUSSIAN_NEGATION.sub("", russian, count=1)) for bashkir, russian in negated_pairs
        ],
        "taken from Bashkir": [
            (_BASHKIR_NEGATION.sub("", bashkir, count=1), russian) for bashkir, russian in negated_pairs
        ],
    }


def _negate_bashkir_suffix(suffix: re.Match[str]) -> str:
    return "маған." if suffix[1] else "мәгән."
