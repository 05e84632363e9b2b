"""The published code of a reviewer, who is named in a reviews file or known only by that file."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from builder.reviews.review import Review
from builder.support.progress import log_message

_REVIEWER_CODE = re.compile(r"r[0-9a-f]{12}")


def anonymize_reviewer(reviewer: str) -> str:
    """Return a reviewer code. Any other value is hashed, since it may be a private name."""
    key = reviewer.lower()
    return key if _REVIEWER_CODE.fullmatch(key) else "r" + _hash_text(key)[:12]


class FileReviewers:
    """Assigns a reviewer to the rows that name none: one for each file name and directory name.

    The first half of such a code comes from the file name, so that a moved file can be recognised.
    """

    def __init__(self) -> None:
        self._reviews_by_code: dict[str, set[Review]] = defaultdict(set)
        self._assigned_codes: set[str] = set()

    def assign(self, path: Path, reviews: Sequence[Review]) -> list[Review]:
        """Return the reviews of `path`, all with a reviewer. Stored reviews must come before new files."""
        anonymous_reviews = {review for review in reviews if not review.reviewer}
        code = self._choose_code(path, anonymous_reviews) if anonymous_reviews else ""
        for review in reviews:
            self._reviews_by_code[review.reviewer or code].add(review._replace(reviewer=""))
        return [review._replace(reviewer=review.reviewer or code) for review in reviews]

    def _choose_code(self, path: Path, reviews: set[Review]) -> str:
        # With this suffix, the codes that versions up to 0.2.2 stored have the same prefix.
        prefix = "r" + _hash_text(f"{path.name.lower()}/1")[:6]
        code = prefix + _hash_text(path.resolve().parent.name)[:6]
        while code in self._assigned_codes:
            code = prefix + _hash_text(code)[:6]
        if code not in self._reviews_by_code:
            namesakes = sorted(self._reviews_by_code.keys() - self._assigned_codes)
            namesakes = [other for other in namesakes if other.startswith(prefix)]
            # A file that repeats all the stored reviews of a namesake is that file, moved.
            moved_codes = [other for other in namesakes if self._reviews_by_code[other] <= reviews]
            if moved_codes:
                code = moved_codes[0]
            elif namesakes:
                log_message(
                    f"{path} differs from an earlier reviews file of that name in another directory, so it "
                    "counts as another reviewer's. To identify reviewers, add a column `reviewer`."
                )
        self._assigned_codes.add(code)
        return code


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
