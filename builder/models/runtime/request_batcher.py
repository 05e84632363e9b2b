"""Dynamic batching: requests from concurrent threads share one forward pass."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Request = TypeVar("Request")
Response = TypeVar("Response")


class RequestBatcher(Generic[Request, Response]):
    """Runs `process_batch` on one thread, on all requests that arrived during its previous call.

    A request never waits for a batch to fill. A batch exceeds `max_batch_size`, as measured by `get_size`,
    only if it holds a single request.
    """

    def __init__(
        self,
        process_batch: Callable[[list[Request]], Sequence[Response]],
        get_size: Callable[[Request], int],
        max_batch_size: int,
    ) -> None:
        self._process_batch = process_batch
        self._get_size = get_size
        self._max_batch_size = max_batch_size
        self._queue: deque[tuple[Request, Future[Response]]] = deque()
        self._executor = ThreadPoolExecutor(1)

    def submit(self, request: Request) -> Future[Response]:
        """Enqueue `request`. An error in `process_batch` is set on every future of the batch."""
        future: Future[Response] = Future()
        self._queue.append((request, future))
        self._executor.submit(self._run_next_batch)
        return future

    def _run_next_batch(self) -> None:
        requests, futures = self._dequeue_batch()
        if not requests:
            return
        try:
            responses = list(zip(futures, self._process_batch(requests), strict=True))
        except BaseException as error:
            for future in futures:
                future.set_exception(error)
        else:
            for future, response in responses:
                future.set_result(response)

    def _dequeue_batch(self) -> tuple[list[Request], list[Future[Response]]]:
        requests: list[Request] = []
        futures = []
        batch_size = 0
        while self._queue:
            request, future = self._queue[0]
            batch_size += self._get_size(request)
            if requests and batch_size > self._max_batch_size:
                break
            self._queue.popleft()
            requests.append(request)
            futures.append(future)
        return requests, futures
