"""The HTTP client that concurrent downloads share: its headers, retry policy and error messages."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import cache, partial
from typing import TypeVar

import httpx2

from builder.support.errors import BuilderError
from builder.support.retries import (
    MAX_DELAY_SECONDS,
    RetryableError,
    call_with_retries,
    get_requested_delay,
    is_transient_error,
)
from builder.support.user_agent import build_user_agent

# Wikimedia's limit for one client.
MAX_CONNECTIONS = 3
# Consecutive attempts that receive no new bytes.
MAX_ATTEMPTS = 8
# Lower, because the address of a server that has never responded may be wrong.
_MAX_ATTEMPTS_WITHOUT_RESPONSE = 3
_POLL_SECONDS = 0.05
NOT_FOUND_STATUSES = (404, 410)

Result = TypeVar("Result")
_get_ssl_context = cache(httpx2.create_ssl_context)


class RequestRefusedError(BuilderError):
    """The server responded with the HTTP error `status`, and retrying did not help or was not allowed."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class HttpSession(httpx2.Client):
    """A client for several threads. Every error status except 416 raises HTTPStatusError."""

    def __init__(self, contact: str | None) -> None:
        super().__init__(
            headers={"User-Agent": build_user_agent(contact), "Accept-Encoding": "identity"},
            verify=_get_ssl_context(),
            follow_redirects=True,
            timeout=httpx2.Timeout(60, connect=15),
            limits=httpx2.Limits(max_connections=MAX_CONNECTIONS),
            event_hooks={"response": [self._check_status]},
        )
        self._cancelled = threading.Event()
        self._has_response = False
        # True from when a file has exhausted its attempts until new data arrives.
        self._is_server_failing = False
        self._received_chunk_count = 0
        self._finished_file_count = 0
        self._threads_in_request: set[int] = set()

    def request_with_retries(self, url: str, send_request: Callable[[], Result]) -> Result:
        """Return the result of `send_request`, or raise a BuilderError that names `url`."""
        try:
            return self._retry_while_others_progress(send_request)
        except httpx2.HTTPStatusError as error:
            raise RequestRefusedError(
                _describe_status_error(url, error), error.response.status_code
            ) from error
        except (RetryableError, httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise BuilderError(
                f"Could not fetch {url}: {error}. Check the address and your connection, then run again; "
                "downloaded data is kept."
            ) from error

    def record_progress(self) -> None:
        """Record that a transfer received bytes that no earlier attempt had received."""
        self._received_chunk_count += 1
        self._is_server_failing = False

    def record_finished_file(self) -> None:
        self._finished_file_count += 1

    def cancel(self) -> None:
        """Make `sleep` and `check_cancelled` raise CancelledError in every thread."""
        self._cancelled.set()

    def check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)
        self.check_cancelled()

    def _retry_while_others_progress(self, send_request: Callable[[], Result]) -> Result:
        """Repeat the series of retries for as long as other transfers receive data.

        A server that limits the connections of a client refuses this request until another one has ended.
        """
        send_tracked_request = partial(self._track_request, send_request)
        while True:
            received_chunk_count = self._received_chunk_count
            try:
                return call_with_retries(send_tracked_request, self._get_max_attempts, self.sleep)
            except (RetryableError, httpx2.HTTPError) as error:
                if not is_transient_error(error):
                    raise
                if get_requested_delay(error) <= MAX_DELAY_SECONDS:
                    self._wait_for_free_connection()
                    if self._received_chunk_count != received_chunk_count:
                        self.sleep(get_requested_delay(error))
                        continue
                self._is_server_failing = True
                raise

    def _track_request(self, send_request: Callable[[], Result]) -> Result:
        self._threads_in_request.add(threading.get_ident())
        try:
            return send_request()
        finally:
            self._threads_in_request.remove(threading.get_ident())

    def _get_max_attempts(self) -> int:
        if self._is_server_failing:
            return 1
        return MAX_ATTEMPTS if self._has_response else _MAX_ATTEMPTS_WITHOUT_RESPONSE

    def _wait_for_free_connection(self) -> None:
        """Wait until another file has finished or no request is in flight."""
        finished_file_count = self._finished_file_count
        while self._threads_in_request and self._finished_file_count == finished_file_count:
            self.sleep(_POLL_SECONDS)

    def _check_status(self, response: httpx2.Response) -> None:
        self._has_response = True
        # 416 is the response to resuming a file that is already complete.
        if response.is_error and response.status_code != 416:
            response.raise_for_status()


def _describe_status_error(url: str, error: httpx2.HTTPStatusError) -> str:
    status = f"{error.response.status_code} {error.response.reason_phrase}"
    delay = get_requested_delay(error)
    if delay > MAX_DELAY_SECONDS:
        return f"{url} requests a delay of {delay / 60:.0f} minutes ({status}). Run again after that."
    if is_transient_error(error):
        return f"{url} keeps responding with {status}. Wait and run again; downloaded data is kept."
    if error.response.status_code in NOT_FOUND_STATUSES:
        return f"{url} is not on the server ({status}). Check the address."
    return f"The server refuses {url} ({status}). Check the address."
