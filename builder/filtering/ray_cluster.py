"""Checks and scores shards on a Ray cluster. Each job carries its texts, so nodes need no shared disk."""

import logging
import os
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa

from builder import __version__
from builder.cleaning.classifier import build_model_key
from builder.cleaning.corpus_statistics import CorpusStatistics
from builder.cleaning.rules import RULES_VERSION
from builder.filtering.cascade import (
    SCORES_VERSION,
    Cascade,
    RowViolations,
    ScoringJob,
    ShardResults,
    ShardScorer,
)
from builder.filtering.recipe import FilterRecipe
from builder.filtering.text_rules import find_text_violations
from builder.support.batching import split_into_slices
from builder.support.errors import BuilderError
from builder.support.progress import log_message
from builder.support.workers import WorkerPool

# A shard on which this many workers have died would crash the others too.
_MAX_ATTEMPTS = 3
# The rules take longer on this many pairs than sending them to another process does.
_MIN_RULE_TASK_SIZE = 100


@contextmanager
def open_cluster(address: str, recipe: FilterRecipe) -> Iterator["RayScorer"]:
    """Join the cluster at `address`, and convert Ray's errors to BuilderError while it is in use."""
    if not find_spec("ray"):
        raise BuilderError('--ray needs Ray. In the project\'s directory, run: pip install ".[ray]"')
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        if address != "auto" and _probe_address(address).is_loopback:
            # Despite its name, this stops Ray from replacing 127.0.0.1 with an external address.
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        # Compared by name, since `ray` is not imported if the address is unreachable.
        if type(error).__name__ == "AuthenticationError":
            raise BuilderError(f"Cannot authenticate with the Ray cluster at {address}: {error}") from error
        raise BuilderError(
            f"Cannot join a Ray cluster at {address}: {error}. Give --ray the HOST:PORT of a running head."
        ) from error
    try:
        yield RayScorer(ray, recipe)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        if isinstance(cause, BuilderError):
            raise BuilderError(f"On the Ray cluster: {cause}") from None
        raise BuilderError(
            f"The Ray cluster failed: {str(cause).strip().splitlines()[-1]} Check that each node has this "
            "package and enough memory, then run again; finished shards are kept."
        ) from error
    finally:
        ray.shutdown()


def _probe_address(address: str) -> IPv4Address | IPv6Address:
    """Connect once and return the peer's IP address.

    Ray itself would keep retrying an unreachable address, and would start a new cluster for "local".
    """
    url = urlsplit(address if "//" in address else f"//{address}")
    if url.port is None:
        raise ValueError("the address has no port")
    with socket.create_connection((url.hostname, url.port), timeout=10) as connection:
        return ip_address(connection.getpeername()[0])


def _build_version_key() -> tuple[object, ...]:
    return __version__, RULES_VERSION, SCORES_VERSION, build_model_key()


class _ScoringActor:
    def load_models(self, recipe: FilterRecipe, threads: int) -> tuple[Cascade, object]:
        """Return the model signatures and code versions, which must be equal on all nodes."""
        self._recipe = recipe
        # The rules hold the GIL, so they need a process for each core. The processes exit with the actor.
        self._rule_workers = WorkerPool(threads)
        self._scorer = ShardScorer(recipe, threads)
        return self._scorer.cascade, _build_version_key()

    def check_shard(self, shard_index: int, texts: pa.Table) -> tuple[int, RowViolations]:
        task_size = self._rule_workers.choose_task_size(len(texts), _MIN_RULE_TASK_SIZE, len(texts))
        row_slices = split_into_slices(len(texts), task_size)
        # `take` copies the rows, whereas pickling a slice would copy the whole table.
        tables = (texts.take(np.arange(rows.start, rows.stop)) for rows in row_slices)
        results = self._rule_workers.map(partial(find_text_violations, self._recipe), tables)
        return shard_index, {
            rows.start + row: violation
            for rows, violations in zip(row_slices, results, strict=True)
            for row, violation in violations.items()
        }

    def score_shard(self, job: ScoringJob, statistics: CorpusStatistics | None) -> ShardResults:
        return self._scorer.score_shard(job, statistics)


class _Worker(NamedTuple):
    actor: Any
    cpu_count: int
    gpu_count: int


class _Job(NamedTuple):
    """A call of a method of _ScoringActor."""

    shard_index: int
    method_name: str
    arguments: tuple[object, ...]


class RayScorer:
    """Schedules shards on one worker for each GPU or, in a cluster with none, for each node."""

    def __init__(self, ray: Any, recipe: FilterRecipe) -> None:
        self._ray = ray
        self._recipe = recipe
        # Both are keyed by the ObjectRef of the call that the worker is running.
        self._starting_workers: dict[Any, _Worker] = {}
        self._running_jobs: dict[Any, tuple[_Worker, _Job]] = {}
        self._idle_workers: list[_Worker] = []
        self._queued_jobs: list[_Job] = []
        # By shard index, or under None for workers that died while starting.
        self._crash_counts: Counter[int | None] = Counter()
        allocations = _allocate_resources([node["Resources"] for node in ray.nodes() if node["Alive"]])
        if not allocations:
            raise BuilderError("The Ray cluster has no CPU or GPU resources. Add a node and run again.")
        log_message(f"Workers on the Ray cluster: {len(allocations)}.")
        for cpu_count, gpu_count in allocations:
            self._start_worker(cpu_count, gpu_count)
        self.cascade: Cascade = ray.get(self._wait_for_call())[0]

    def check_shards(self, shards: Iterator[tuple[int, pa.Table]]) -> Iterator[tuple[int, RowViolations]]:
        """Apply the text rules to each (shard index, texts). Yield results in order of completion."""
        return self._run_jobs(_Job(index, "check_shard", (index, texts)) for index, texts in shards)

    def score_shards(
        self, jobs: Iterator[ScoringJob], statistics: CorpusStatistics | None
    ) -> Iterator[ShardResults]:
        """Yield results in order of completion."""
        # Each node fetches the statistics from the object store once.
        statistics_ref = self._ray.put(statistics)
        return self._run_jobs(
            _Job(job.results.shard_index, "score_shard", (job, statistics_ref)) for job in jobs
        )

    def _run_jobs(self, jobs: Iterator[_Job]) -> Iterator[Any]:
        """Only one job is read ahead, so memory use is constant."""
        for job in jobs:
            self._queued_jobs.append(job)
            while self._queued_jobs:
                yield from self._run_scheduler_step()
        while self._queued_jobs or self._running_jobs:
            yield from self._run_scheduler_step()

    def _run_scheduler_step(self) -> Iterator[Any]:
        """Submit a job to an idle worker, or else wait for a call to finish and yield any result."""
        if self._queued_jobs and self._idle_workers:
            self._submit_job(self._idle_workers.pop(), self._queued_jobs.pop())
            return
        call = self._wait_for_call()
        job = None
        if call in self._running_jobs:
            worker, job = self._running_jobs.pop(call)
        else:
            worker = self._starting_workers.pop(call)
        try:
            result = self._ray.get(call)
        except self._ray.exceptions.RayActorError as error:
            self._replace_worker(worker, job, error)
            return
        self._idle_workers.append(worker)
        if job:
            yield result
        elif result != (self.cascade, _build_version_key()):
            raise BuilderError(
                "The Ray nodes differ in their models or in their version of this package, so their "
                "scores would differ. Install the same on every node and on this machine."
            )

    def _submit_job(self, worker: _Worker, job: _Job) -> None:
        call = getattr(worker.actor, job.method_name).remote(*job.arguments)
        self._running_jobs[call] = worker, job

    def _replace_worker(self, dead_worker: _Worker, job: _Job | None, error: Exception) -> None:
        """Requeue `job` and start a new worker. Raise `error` once the attempts are exhausted."""
        shard_index = job.shard_index if job else None
        self._crash_counts[shard_index] += 1
        if self._crash_counts[shard_index] >= _MAX_ATTEMPTS:
            raise error
        log_message("A Ray worker died. Its shard is reassigned to another worker.")
        if job:
            self._queued_jobs.append(job)
        self._start_worker(dead_worker.cpu_count, dead_worker.gpu_count)

    def _start_worker(self, cpu_count: int, gpu_count: int) -> None:
        """Request an actor. Ray keeps it pending until a node has the resources."""
        actor = self._ray.remote(_ScoringActor).options(num_cpus=cpu_count, num_gpus=gpu_count).remote()
        call = actor.load_models.remote(self._recipe, max(cpu_count, 1))
        self._starting_workers[call] = _Worker(actor, cpu_count, gpu_count)

    def _wait_for_call(self) -> Any:
        """Return the ObjectRef of a finished call."""
        while True:
            finished_calls, _ = self._ray.wait([*self._starting_workers, *self._running_jobs], timeout=60)
            if finished_calls:
                return finished_calls[0]
            if not self._running_jobs:
                log_message("Waiting for a Ray worker to start.")


def _allocate_resources(nodes: list[dict[str, float]]) -> list[tuple[int, int]]:
    """Return each worker's CPU and GPU counts, largest first so that no small one occupies a large node."""
    capacities = sorted(((int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes), reverse=True)
    gpu_workers = [
        (cpu_count // gpu_count, 1) for cpu_count, gpu_count in capacities for _ in range(gpu_count)
    ]
    return gpu_workers or [(cpu_count, 0) for cpu_count, _ in capacities if cpu_count]
