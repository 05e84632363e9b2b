"""Remote procedure calls from workers to a function in the main process, such as a model on a GPU."""

import multiprocessing
import secrets
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Client, Listener
from typing import Any, Generic, TypeVar

from builder.support.errors import BuilderError

Argument = TypeVar("Argument")
Result = TypeVar("Result")
# Filled only in the serving process.
_FUNCTIONS_BY_ADDRESS: dict[str, Callable[[Any], Any]] = {}


@dataclass(frozen=True)
class RpcProxy(Generic[Argument, Result]):
    """A picklable callable. In the serving process, it calls the function directly."""

    address: str

    def __call__(self, argument: Argument) -> Result:
        result: Result
        if function := _FUNCTIONS_BY_ADDRESS.get(self.address):
            result = function(argument)
            return result
        with Client(self.address, authkey=multiprocessing.current_process().authkey) as connection:
            connection.send(argument)
            result = connection.recv()
        if isinstance(result, Exception):
            raise result
        return result


@contextmanager
def serve_function(function: Callable[[Argument], Result]) -> Iterator[RpcProxy[Argument, Result]]:
    """Serve `function`, which must be thread-safe, and yield its proxy.

    Each call runs on its own thread. Connections need this process's authkey, which its workers inherit.
    """
    # An abstract socket on Linux has no path, so a long TMPDIR cannot exceed the socket path limit.
    socket_name = f"\0builder-{secrets.token_hex(8)}" if sys.platform == "linux" else None
    with Listener(socket_name, backlog=512, authkey=multiprocessing.current_process().authkey) as listener:
        address = socket_name or str(listener.address)
        _FUNCTIONS_BY_ADDRESS[address] = function
        threading.Thread(target=_accept_connections, args=(listener, address), daemon=True).start()
        try:
            yield RpcProxy(address)
        finally:
            del _FUNCTIONS_BY_ADDRESS[address]
            # A last connection unblocks `accept`, so that its loop sees the deletion and ends.
            Client(address).close()


def _accept_connections(listener: Listener, address: str) -> None:
    while function := _FUNCTIONS_BY_ADDRESS.get(address):
        # A worker may be killed during the handshake.
        with suppress(OSError, EOFError, multiprocessing.AuthenticationError):
            connection = listener.accept()
            threading.Thread(target=_handle_request, args=(connection, function), daemon=True).start()


def _handle_request(connection: Any, function: Callable[[Any], Any]) -> None:
    """Send the function's result, or the exception that it raised."""
    with connection, suppress(OSError, EOFError):
        argument = connection.recv()
        try:
            response = function(argument)
        except (BuilderError, OSError, MemoryError) as error:
            response = error
        except Exception as error:
            # Other exception types may not be picklable.
            response = RuntimeError(repr(error))
        connection.send(response)
