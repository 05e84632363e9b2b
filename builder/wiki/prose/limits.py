"""Resource limits, set well above the values of real pages. A page that exceeds one is skipped."""

# Twice the maximum page size that MediaWiki accepts.
MAX_PAGE_BYTES = 4 * 1024 * 1024
MAX_NESTING_DEPTH = 100
MAX_SENTENCE_CHARS = 10_000
MAX_SENTENCE_COUNT = 20_000


class LimitExceededError(Exception):
    """The only argument is the name of the limit, which is reported as the page's skip reason."""
