"""Ctrl-C during worker start-up, shutdown and imports."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

from testbed import ROOT

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and process groups")
ENTRY_POINT = """
import os, signal, sys, time
from builder.support.interrupts import handle_interrupts
try:
    with handle_interrupts():
{body}
except KeyboardInterrupt:
    print("Stopped.", file=sys.stderr)
    sys.exit(130)
"""


def assert_stops_cleanly(directory, body):
    """Run `body` in its own process group, with the modules in `directory` importable. Return its stdout."""
    script = ENTRY_POINT.format(body=textwrap.indent(textwrap.dedent(body), " " * 8))
    process = subprocess.run(
        [sys.executable, "-c", script],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(directory)},
        capture_output=True,
        text=True,
        start_new_session=True,
        # The test run itself may have been started with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        timeout=120,
    )
    assert (process.returncode, process.stderr) == (130, "Stopped.\n")
    return process.stdout


@pytest.mark.parametrize(
    "send_signal", ["os.killpg(0, signal.SIGINT)", "os.kill(os.getppid(), signal.SIGINT)"]
)
def test_interrupt_while_a_worker_interpreter_starts(tmp_path, send_signal):
    # Python imports this module at start-up, before the worker can set a signal handler.
    (tmp_path / "sitecustomize.py").write_text(
        f"import os, signal, sys\nif '--multiprocessing-fork' in sys.orig_argv: {send_signal}\n"
    )
    body = """
        from builder.support.workers import WorkerPool
        with WorkerPool(2) as pool:
            list(pool.map(time.sleep, [0.01] * 999))
    """
    assert_stops_cleanly(tmp_path, body)


def test_interrupt_before_a_worker_has_received_its_arguments(tmp_path):
    body = """
        from multiprocessing import util
        from builder.support.workers import WorkerPool

        def spawn_and_interrupt(path, arguments, descriptors, spawn=util.spawnv_passfds):
            process_id = spawn(path, arguments, descriptors)
            if "--multiprocessing-fork" in arguments:
                os.killpg(0, signal.SIGINT)
                time.sleep(0.1)
            return process_id

        util.spawnv_passfds = spawn_and_interrupt
        with WorkerPool(2) as pool:
            list(pool.map(time.sleep, [0.01] * 999))
    """
    assert_stops_cleanly(tmp_path, body)


def test_repeated_interrupts_during_pool_shutdown(tmp_path):
    (tmp_path / "tasks.py").write_text(
        "import os, signal, time\n"
        "def interrupt_group(count):\n"
        "    for _ in range(count):\n"
        "        time.sleep(0.2)\n"
        "        os.killpg(0, signal.SIGINT)\n"
    )
    body = """
        from builder.support.workers import WorkerPool
        from tasks import interrupt_group
        with WorkerPool(2) as pool:
            list(pool.map(interrupt_group, [4, 0]))
    """
    assert_stops_cleanly(tmp_path, body)


def test_interrupt_during_an_import_is_raised_after_it(tmp_path):
    (tmp_path / "extension.py").write_text(
        "import signal, time\nsignal.raise_signal(signal.SIGINT)\ntime.sleep(0.2)\nprint('imported')\n"
    )
    assert assert_stops_cleanly(tmp_path, "import extension; time.sleep(999)") == "imported\n"


def test_interrupt_that_a_library_converts_is_converted_back(tmp_path):
    body = """
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise RuntimeError("Query interrupted") from None
    """
    assert_stops_cleanly(tmp_path, body)
