"""The record of one reviewer's verdict on one pair, and the aggregation of several verdicts."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from statistics import median_high
from typing import NamedTuple, TypeVar

from builder.text.tokenization import Pair

Key = TypeVar("Key", bound=Hashable)

GOOD = "good"
MINOR = "minor"
WRONG = "wrong"
# In order of increasing severity.
VERDICTS = GOOD, MINOR, WRONG
# In place of a verdict. It withdraws the reviewer's earlier verdict, and may carry a correction.
SKIPPED = "skipped"
_RANDOM_SAMPLE_NAME = re.compile(
    r"random/(?P<dump_date>\d{4}-\d\d-\d\d|)/(?P<size>\d{1,12})/(?P<digest>[0-9a-f]+)/\d+"
)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


class Review(NamedTuple):
    """The fields are the columns of reviews.parquet, where language codes replace `source` and `target`."""

    # The id of a pair, or of a template.
    id: str
    # Applies to the text before any correction.
    verdict: str
    # The corrected text of each side. Empty means unchanged.
    source: str = ""
    target: str = ""
    # The checksum of the text that the reviewer saw. If empty, the review applies to any trim of the pair.
    checksum: str = ""
    # A pseudonymous code, since it is published.
    reviewer: str = ""
    public_name: str = ""
    # The name of the review page's sample, and this pair's 1-based position in it.
    sample: str = ""
    position: int = 0
    # The sequence number of the reviewer's saved file. The highest is the latest.
    saved: int = 0


class Population(NamedTuple):
    """Identifies the set of pairs that a random sample was drawn from."""

    # Empty unless the release was mined.
    dump_date: str
    size: int
    digest: str

    def format_sample_name(self, seed: int) -> str:
        return f"random/{self.dump_date}/{self.size}/{self.digest}/{seed}"

    @classmethod
    def from_sample_name(cls, name: str) -> "Population | None":
        """Return None if `name` is not that of a random sample."""
        match = _RANDOM_SAMPLE_NAME.fullmatch(name)
        return cls(match["dump_date"], int(match["size"]), match["digest"]) if match else None


def normalize_review_text(text: str) -> str:
    """Apply NFC and collapse whitespace and control characters, which keyboards and spreadsheets alter."""
    return " ".join(_CONTROL_CHARACTER.sub(" ", unicodedata.normalize("NFC", text)).split())


def compute_pair_checksum(texts: Pair) -> str:
    """Hash the normalized pair. The prefix "c" stops a spreadsheet from parsing the result as a number."""
    return "c" + hashlib.sha256("\n".join(map(normalize_review_text, texts)).encode()).hexdigest()[:10]


def group_reviews(reviews: Iterable[Review], key: Callable[[Review], Key]) -> dict[Key, list[Review]]:
    groups = defaultdict(list)
    for review in reviews:
        groups[key(review)].append(review)
    return dict(groups)


def select_latest_reviews(reviews: Iterable[Review], key: Callable[[Review], Key]) -> dict[Key, Review]:
    """Return the review with the highest `saved` for each key. On a tie, the later one in `reviews` wins."""
    return {key(review): review for review in sorted(reviews, key=lambda review: review.saved)}


def select_votes(reviews: Iterable[Review]) -> list[Review]:
    """Return each reviewer's latest verdict, given the reviews of one pair."""
    verdicts = (review for review in reviews if review.verdict != SKIPPED)
    return list(select_latest_reviews(verdicts, lambda review: review.reviewer).values())


def aggregate_verdicts(verdicts: Iterable[str]) -> str:
    """Return the median verdict by severity. For an even count, return the more severe of the middle two."""
    return VERDICTS[median_high(map(VERDICTS.index, verdicts))]
