"""Retrying HTTP requests with exponential backoff, honouring Retry-After and RateLimit."""

import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar

import httpx2
import tenacity

from builder.support.progress import log_message

Result = TypeVar("Result")
INITIAL_DELAY_SECONDS = 0.5
MAX_DELAY_SECONDS = 900.0
_MIN_LOGGED_DELAY_SECONDS = 4
_CONNECTION_ERRORS = (httpx2.NetworkError, httpx2.TimeoutException, httpx2.RemoteProtocolError)


class RetryableError(Exception):
    """A transient failure for which the HTTP library raises no error, such as a wrong Content-Range."""


def call_with_retries(
    request: Callable[[], Result],
    get_max_attempts: Callable[[], int] = lambda: 6,
    sleep: Callable[[float], None] | None = None,
) -> Result:
    """Call `request` until it succeeds.

    Raise its error if that is not transient, if the server requests a delay over MAX_DELAY_SECONDS, or if
    the attempts are exhausted.
    """

    def should_retry(error: BaseException) -> bool:
        return is_transient_error(error) and get_requested_delay(error) <= MAX_DELAY_SECONDS

    def compute_delay(state: Any) -> float:
        backoff = tenacity.wait_exponential(INITIAL_DELAY_SECONDS)(state)
        return max(get_requested_delay(state.outcome.exception()), backoff)

    def log_delay(state: tenacity.RetryCallState) -> None:
        if state.upcoming_sleep >= _MIN_LOGGED_DELAY_SECONDS:
            log_message(f"The server is busy or unreachable. Retrying in {state.upcoming_sleep:.0f} s.")

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(should_retry),
        stop=lambda state: state.attempt_number >= get_max_attempts(),
        wait=compute_delay,
        before_sleep=log_delay,
        sleep=sleep or time.sleep,
        reraise=True,
    )(request)


def find_http_error(error: BaseException | None) -> httpx2.HTTPError | None:
    """Return the first HTTPError in the chain of causes. A client may wrap it in an error of its own."""
    while error is not None and not isinstance(error, httpx2.HTTPError):
        error = error.__cause__
    return error


def get_http_status(error: BaseException) -> int | None:
    return getattr(_get_response(error), "status_code", None)


def is_transient_error(error: BaseException) -> bool:
    status = get_http_status(error) or 0
    if status in (408, 429) or status >= 500:
        return True
    cause = find_http_error(error) or error
    return isinstance(cause, (RetryableError, *_CONNECTION_ERRORS))


def get_requested_delay(error: BaseException) -> float:
    """Return the delay in seconds that the Retry-After or RateLimit response header requests, or 0."""
    headers = getattr(_get_response(error), "headers", {})
    return max(_parse_retry_after(headers.get("Retry-After", "")), _parse_rate_limit(headers))


def _parse_retry_after(header: str) -> float:
    """Return the delay in seconds from a header that holds either an HTTP date or a number of seconds."""
    if date := parsedate_tz(header):
        return mktime_tz(date) - time.time()
    return int(header) if header.isdecimal() else 0


def _parse_rate_limit(headers: Mapping[str, str]) -> float:
    """Return the seconds until an exhausted quota resets, from a header such as `"api";r=0;t=120`."""
    if "RateLimit" not in headers:
        return 0
    from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

    quota = parse_ratelimit_headers(headers)
    # The header may also accompany other errors, while requests remain.
    if quota is None or quota.remaining > 0:
        return 0
    # The header is rounded to whole seconds.
    return quota.reset_in_seconds + 1


def _get_response(error: BaseException) -> httpx2.Response | None:
    return getattr(find_http_error(error), "response", None)
