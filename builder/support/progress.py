"""Log messages and progress bars. They go to stderr, so that stdout holds only results, and to a log file."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

# The minimum interval between two lines of one progress bar in the log file.
LOG_INTERVAL_SECONDS = 30
_is_quiet = False
_log_path: Path | None = None


@contextmanager
def suppress_progress(quiet: bool) -> Iterator[None]:
    """Suppress messages and progress bars in the block if `quiet`. An inner block cannot re-enable them."""
    global _is_quiet
    was_quiet = _is_quiet
    _is_quiet = quiet or was_quiet
    try:
        yield
    finally:
        _is_quiet = was_quiet


@contextmanager
def log_to_file(path: Path) -> Iterator[None]:
    """Also append the block's messages, progress and outcome to `path`, even if they are suppressed."""
    global _log_path
    previous_path = _log_path
    _log_path = path
    try:
        yield
        _append_to_log("Finished.")
    except BaseException as error:
        _append_to_log(f"Stopped by {type(error).__name__}: {error}")
        raise
    finally:
        _log_path = previous_path


def log_message(message: str) -> None:
    _append_to_log(message)
    if not _is_quiet:
        tqdm.write(_escape_surrogates(message), file=sys.stderr)


class ProgressBar:
    """A bar that appears after one second, and redraws rarely if stderr is not a terminal."""

    def __init__(self, label: str, total: int | None, unit: str) -> None:
        self._format: dict[str, Any] = {"total": total, "unit": f" {unit}", "unit_scale": True}
        self._label = _escape_surrogates(label)
        redraw_seconds = 0.2 if sys.stderr.isatty() else 10
        self._bar = tqdm(
            desc=self._label, delay=1, mininterval=redraw_seconds, disable=_is_quiet, **self._format
        )
        self._count = 0
        self._start_time = time.monotonic()
        self._last_log_time = self._start_time

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def update(self, increment: int = 1) -> None:
        self._bar.update(increment)
        self._count += increment
        now = time.monotonic()
        if now - self._last_log_time >= LOG_INTERVAL_SECONDS:
            self._last_log_time = now
            elapsed = now - self._start_time
            _append_to_log(
                tqdm.format_meter(self._count, elapsed=elapsed, ncols=0, prefix=self._label, **self._format)
            )


def create_progress_bar(label: str, total: int | None, unit: str) -> ProgressBar:
    return ProgressBar(label, total, unit)


def _append_to_log(message: str) -> None:
    if _log_path:
        # An unwritable log must not stop a build, or hide the error that stopped it.
        with suppress(OSError), _log_path.open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {_escape_surrogates(message)}\n")


def _escape_surrogates(text: str) -> str:
    """A path that is not UTF-8 holds surrogate escapes, which a redirected stderr may refuse to encode."""
    return text.encode(errors="backslashreplace").decode()
