"""Concurrent, resumable downloads. A file gets its final name only once it is complete and verified."""

import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import httpx2
from filelock import FileLock, Timeout

from builder.support.errors import BuilderError
from builder.support.filesystem import (
    compute_file_checksum,
    describe_disk_shortage,
    translate_disk_full_errors,
)
from builder.support.http_session import MAX_CONNECTIONS, NOT_FOUND_STATUSES, HttpSession
from builder.support.http_session import RequestRefusedError as RequestRefusedError
from builder.support.progress import ProgressBar, create_progress_bar, log_message
from builder.support.retries import RetryableError


@dataclass(frozen=True)
class RemoteFile:
    """A URL and its destination `path`, with the published size and checksum if they are known."""

    url: str
    path: Path
    size: int | None = None
    # Such as "sha1:0beec7b5".
    checksum: str | None = None

    def get_sidecar_path(self, suffix: str) -> Path:
        return self.path.with_name(f".{self.path.name}.{suffix}")

    def get_partial_size(self) -> int:
        """Return the number of bytes that an unfinished download has stored."""
        try:
            return self.get_sidecar_path("partial").stat().st_size
        except FileNotFoundError:
            return 0


def download_files(files: Sequence[RemoteFile], contact: str | None = None) -> None:
    """Download each file that is not yet at its path, largest first. `contact` goes into the User-Agent."""
    missing_files = [file for file in files if not _is_downloaded(file)]
    if not missing_files:
        return
    _check_disk_space(missing_files)
    missing_files.sort(key=lambda file: -(file.size or 0))
    sizes = [file.size or 0 for file in missing_files]
    total_size = sum(sizes) if all(sizes) else None
    with (
        HttpSession(contact) as session,
        create_progress_bar("Downloading", total_size, "B") as bar,
        ThreadPoolExecutor(MAX_CONNECTIONS) as executor,
    ):
        try:
            futures = [executor.submit(_Transfer(file, session, bar).run) for file in missing_files]
            _wait_for_transfers(futures)
        finally:
            session.cancel()


def fetch_text(url: str, contact: str | None = None) -> str | None:
    """Return the text of a small resource, or None if the server responds with 404 or 410."""
    with HttpSession(contact) as session:
        try:
            return session.request_with_retries(url, lambda: session.get(url).text)
        except RequestRefusedError as error:
            if error.status in NOT_FOUND_STATUSES:
                return None
            raise


def _check_disk_space(files: Sequence[RemoteFile]) -> None:
    remaining_bytes = sum(file.size - file.get_partial_size() for file in files if file.size)
    if shortage := describe_disk_shortage(files[0].path.parent, remaining_bytes):
        raise BuilderError(
            f"The download needs {shortage}. Free some space or choose another directory, then run again."
        )


def _wait_for_transfers(futures: list[Future[None]]) -> None:
    """Wait for every transfer, then raise the first error, so that one failure cancels no other transfer."""
    errors = []
    for future in as_completed(futures):
        try:
            future.result()
        except BuilderError as error:
            errors.append(error)
            if len(errors) == 1 and not all(other.done() for other in futures):
                log_message(f"{error} Finishing the other downloads first.")
    if errors:
        raise errors[0]


def _is_downloaded(file: RemoteFile) -> bool:
    return file.path.is_file() and file.size in (None, file.path.stat().st_size)


class _Transfer:
    """The download of one file, resumed with Range requests."""

    def __init__(self, file: RemoteFile, session: HttpSession, bar: ProgressBar) -> None:
        self._file = file
        self._session = session
        self._bar = bar
        self._partial_path = self._file.get_sidecar_path("partial")
        # Holds the If-Range validator (ETag or Last-Modified) of the partial file.
        self._validator_path = self._file.get_sidecar_path("version")
        self._displayed_size = 0
        # The largest size that the partial file has reached. A server without Range support restarts it.
        self._max_partial_size = 0

    def run(self) -> None:
        """Download the file, or wait for another process that is downloading it."""
        self._file.path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._file.get_sidecar_path("lock"))
        while True:
            self._session.check_cancelled()
            try:
                with translate_disk_full_errors(self._file.path.parent), lock.acquire(timeout=1):
                    if not _is_downloaded(self._file):
                        self._download_and_verify()
                    return
            except Timeout:
                self._update_progress_bar(self._file.get_partial_size())

    def _download_and_verify(self) -> None:
        # The second pass starts at offset 0, in case the partial file of an earlier run was corrupt.
        for _ in range(2):
            self._max_partial_size = self._file.get_partial_size()
            is_complete = False
            while not is_complete:
                is_complete = self._session.request_with_retries(self._file.url, self._try_to_complete)
            mismatch = self._find_mismatch()
            self._validator_path.unlink(missing_ok=True)
            if not mismatch:
                self._partial_path.replace(self._file.path)
                self._session.record_finished_file()
                return
            self._partial_path.unlink()
        raise BuilderError(
            f"{self._file.url} arrived corrupt twice: {mismatch}. Try again later, or from another server."
        )

    def _try_to_complete(self) -> bool:
        """Return True if the partial file is complete, or False if the request failed after making progress.

        Only a request that made no progress raises its error, and so counts as a failed attempt.
        """
        try:
            self._receive_remaining_bytes()
        except (RetryableError, httpx2.TransportError):
            partial_size = self._file.get_partial_size()
            if partial_size <= self._max_partial_size:
                raise
            self._max_partial_size = partial_size
            return False
        return True

    def _receive_remaining_bytes(self) -> None:
        offset = self._file.get_partial_size()
        headers = self._build_range_headers(offset)
        with self._session.stream("GET", self._file.url, headers=headers) as response:
            if response.status_code in (206, 416):
                total_size = self._check_content_range(response, offset)
            else:
                self._restart_partial_file(response)
                offset = 0
                total_size = int(response.headers.get("Content-Length", 0))
            if response.status_code == 416:
                return
            with self._partial_path.open("ab" if offset else "wb") as output:
                for chunk in response.iter_raw():
                    self._session.check_cancelled()
                    offset += output.write(chunk)
                    self._update_progress_bar(offset)
                    if offset > self._max_partial_size:
                        self._session.record_progress()
                    if self._file.size is not None and offset > self._file.size:
                        return
        if offset < (total_size or self._file.size or 0):
            raise RetryableError("the response ended before the end of the file")

    def _build_range_headers(self, offset: int) -> dict[str, str]:
        if offset == 0:
            return {}
        headers = {"Range": f"bytes={offset}-"}
        if self._validator_path.is_file():
            validator = self._validator_path.read_text("ascii", "ignore")
            if validator and validator.isprintable():
                headers["If-Range"] = validator
        return headers

    def _check_content_range(self, response: httpx2.Response, offset: int) -> int:
        """Return the total size if a 206 starts at `offset`, or a 416 shows that the file ends there."""
        expected_range = rf"{offset}-\d+/(\d+)" if response.status_code == 206 else rf"\*/({offset})"
        match = re.fullmatch(f"bytes {expected_range}", response.headers.get("Content-Range", ""))
        if not match:
            self._partial_path.unlink(missing_ok=True)
            raise RetryableError("the Content-Range of the response is not the requested range")
        return int(match[1])

    def _restart_partial_file(self, response: httpx2.Response) -> None:
        etag = response.headers.get("ETag", "")
        # If-Range does not allow a weak ETag, which starts with W/.
        validator = etag if etag.startswith('"') else response.headers.get("Last-Modified", "")
        self._partial_path.unlink(missing_ok=True)
        self._validator_path.write_bytes(validator.encode("ascii", "ignore"))

    def _find_mismatch(self) -> str | None:
        """Describe how the partial file differs from the published size or checksum, if it does."""
        if self._file.size not in (None, self._file.get_partial_size()):
            return f"its size is not the published {self._file.size:,} bytes"
        if checksum := self._file.checksum:
            algorithm = checksum.partition(":")[0]
            if compute_file_checksum(self._partial_path, algorithm) != checksum.lower():
                return f"its checksum is not the published {checksum}"
        return None

    def _update_progress_bar(self, size: int) -> None:
        self._bar.update(size - self._displayed_size)
        self._displayed_size = size
