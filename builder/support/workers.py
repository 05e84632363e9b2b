"""A process pool with an order-preserving map. Workers are spawned on Linux, macOS and Windows alike."""

import atexit
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from functools import lru_cache
from itertools import chain, islice
from multiprocessing.context import SpawnContext, SpawnProcess
from pathlib import Path
from types import ModuleType
from typing import Any, Self, TypeVar

from threadpoolctl import threadpool_limits

from builder.support.errors import BuilderError
from builder.support.interrupts import defer_interrupts
from builder.support.rpc import serve_function

Task = TypeVar("Task")
Result = TypeVar("Result")
# The limit of ProcessPoolExecutor.
_MAX_WINDOWS_WORKERS = 61
_TASKS_PER_WORKER = 3
# Stages create millions of small lists. At the default threshold, cyclic GC takes a tenth of their time.
_GC_THRESHOLD = 100_000


def count_usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class WorkerPool:
    """One pool for all the stages of a command. Its processes start when a stage first needs them."""

    def __init__(self, count: int | None = None) -> None:
        if count is not None and count < 1:
            raise BuilderError(f"Cannot run with {count} workers: workers must be an integer of at least 1.")
        self.count = count or count_usable_cores()
        self._executor: ProcessPoolExecutor | None = None
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        """Apply a worker's BLAS and GC settings to this process, which may run tasks too."""
        # Idle BLAS threads would spin on the encoder's cores.
        self._resources.enter_context(threadpool_limits(1, "blas"))
        self._resources.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_GC_THRESHOLD)
        return self

    def __exit__(self, *_: object) -> None:
        # An interrupted shutdown would be repeated at exit, where another Ctrl-C gives a traceback.
        with defer_interrupts():
            if self._executor:
                self._executor.shutdown(cancel_futures=True)
            self._resources.close()

    def choose_task_size(self, item_count: int, min_size: int, max_size: int) -> int:
        """Return the items per task, in [min_size, max_size], that balance the load over the workers."""
        size = item_count // (_TASKS_PER_WORKER * self.count) + 1
        return min(max(size, min_size), max_size)

    def create_rpc_proxy(self, function: Callable[[Task], Result]) -> Callable[[Task], Result]:
        """Return an RPC proxy that can be sent to workers. `function` itself runs in this process."""
        if self.count == 1:
            return function
        return self._resources.enter_context(serve_function(function))

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Yield results in the order of `tasks`, of which only a few are prefetched, to bound memory."""
        remaining_tasks = iter(tasks)
        first_tasks = list(islice(remaining_tasks, 2))
        all_tasks = chain(first_tasks, remaining_tasks)
        # A single task does not justify starting a worker, but a running worker has its models loaded.
        if self.count == 1 or (len(first_tasks) < 2 and not self._executor):
            yield from map(function, all_tasks)
            return
        executor = self._executor or self._start_executor()
        function_path = self._save_function(function)
        futures: deque[Future[Result]] = deque()
        try:
            for task in all_tasks:
                # `submit` may start a worker.
                with defer_interrupts():
                    futures.append(executor.submit(_run_task, function_path, task))
                if len(futures) > _TASKS_PER_WORKER * self.count:
                    yield futures.popleft().result()
            while futures:
                yield futures.popleft().result()
        except BrokenProcessPool as error:
            raise BuilderError(
                "A worker process died, most likely for lack of memory. Run again with fewer --workers."
            ) from error

    def _start_executor(self) -> ProcessPoolExecutor:
        process_count = min(self.count, _MAX_WINDOWS_WORKERS) if sys.platform == "win32" else self.count
        with defer_interrupts():
            self._executor = ProcessPoolExecutor(process_count, _WorkerContext(), _initialize_worker)
            temporary_directory = tempfile.TemporaryDirectory(prefix="builder-")
            self._function_directory = self._resources.enter_context(temporary_directory)
        return self._executor

    def _save_function(self, function: object) -> str:
        """Pickle `function`, which may hold a large model, to a file that each worker loads only once."""
        descriptor, path = tempfile.mkstemp(dir=self._function_directory)
        with os.fdopen(descriptor, "wb") as file:
            pickle.dump(function, file, pickle.HIGHEST_PROTOCOL)
        return path


# Runs every task in the calling process, so it needs no `with`.
SERIAL_POOL = WorkerPool(1)


def _run_task(function_path: str, task: object) -> Any:
    return _load_function(function_path)(task)


@lru_cache(1)
def _load_function(path: str) -> Any:
    return pickle.loads(Path(path).read_bytes())


class _WorkerProcess(SpawnProcess):
    def start(self) -> None:
        """Hide `__main__`, because a worker would rerun a user's script that has no main guard."""
        main_module = sys.modules["__main__"]
        sys.modules["__main__"] = ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = main_module


class _WorkerContext(SpawnContext):
    Process = _WorkerProcess


def _initialize_worker() -> None:
    # Each worker uses one core.
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(_GC_THRESHOLD)
    # Only the parent handles Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_wait_for_parent_and_exit, daemon=True).start()
    # Skip finalization: a worker has nothing to save, and freeing its models takes half a second.
    atexit.register(os._exit, 0)


def _wait_for_parent_and_exit() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
