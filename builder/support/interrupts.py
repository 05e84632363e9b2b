"""SIGINT (Ctrl-C) handling for code in which a KeyboardInterrupt would end in a traceback."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_REDELIVERY_SECONDS = 0.05


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Deliver a SIGINT that arrives during the block only after the block.

    On POSIX, a process that is started in the block inherits a signal mask with SIGINT blocked, so a Ctrl-C
    sent to the process group cannot interrupt its start-up.
    """
    received_signals: list[int] = []
    try:
        with ExitStack() as stack:
            # Only the main thread can set a handler, and one that was set from C cannot be restored.
            if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGINT):
                handler = signal.signal(signal.SIGINT, lambda number, _: received_signals.append(number))
                stack.callback(signal.signal, signal.SIGINT, handler)
            if sys.platform != "win32":
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
                stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            yield
    finally:
        if received_signals:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def handle_interrupts() -> Iterator[None]:
    """Make a SIGINT end the block with KeyboardInterrupt, and ignore SIGINT afterwards. For an entry point.

    The exception is not raised during an import, where an extension module may abort on it or discard it.
    An exception that a library raises instead, such as DuckDB's RuntimeError, is converted back.
    """
    is_interrupted = False

    def handle_signal(_: int, frame: FrameType | None) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        if not _is_importing(frame):
            raise KeyboardInterrupt
        timer = threading.Timer(_REDELIVERY_SECONDS, _interrupt_main_thread)
        timer.daemon = True
        timer.start()

    # A shell starts a background job with SIGINT ignored.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, handle_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if is_interrupted:
            raise KeyboardInterrupt


def _is_importing(frame: FrameType | None) -> bool:
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib."):
            return True
        frame = frame.f_back
    return False


def _interrupt_main_thread() -> None:
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        # Sent to the main thread, the signal also ends a blocking system call there.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
