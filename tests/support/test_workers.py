"""The worker pool, and RPC calls from its workers to the parent process."""

import os
import subprocess
import sys
from functools import partial
from operator import call

import pytest

from builder.support.errors import BuilderError
from builder.support.workers import WorkerPool
from testbed import ROOT


@pytest.fixture(scope="module")
def workers():
    with WorkerPool(2) as pool:
        yield pool


def test_rpc_proxy_runs_in_the_parent_and_map_preserves_order(workers):
    proxy = workers.create_rpc_proxy(lambda number: (number, os.getpid()))
    assert list(workers.map(proxy, range(50))) == [(number, os.getpid()) for number in range(50)]
    assert os.getpid() not in workers.map(call, [os.getpid] * 2)


def test_rpc_error_propagates_and_the_proxy_stays_usable(workers):
    def check_positive(number):
        if number < 0:
            raise BuilderError(f"{number} is negative.")
        return number

    proxy = workers.create_rpc_proxy(check_positive)
    with pytest.raises(BuilderError, match="-1 is negative"):
        list(workers.map(proxy, [1, -1]))
    assert list(workers.map(proxy, [1, 2])) == [1, 2]


def test_unpicklable_rpc_error_keeps_its_message(workers):
    class LocalError(Exception):
        pass

    def raise_local_error(_):
        raise LocalError("out of GPU memory")

    with pytest.raises(RuntimeError, match="out of GPU memory"):
        list(workers.map(workers.create_rpc_proxy(raise_local_error), [1, 2]))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has abstract sockets")
def test_rpc_works_when_tmpdir_exceeds_the_socket_path_limit(tmp_path):
    long_directory = tmp_path / ("long" * 30)
    long_directory.mkdir()
    code = "from builder.support.workers import WorkerPool\n"
    code += "with WorkerPool(2) as pool: print(*pool.map(pool.create_rpc_proxy(abs), [-1, -2]))"
    env = os.environ | {"TMPDIR": str(long_directory)}
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=env) == b"1 2\n"


def test_worker_crash_raises_builder_error():
    with WorkerPool(2) as pool, pytest.raises(BuilderError, match="fewer --workers"):
        list(pool.map(call, [partial(os._exit, 1)] * 2))
