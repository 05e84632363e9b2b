import os
import subprocess
import sys

from testbed import ROOT


def run_cli(*args, env=None, check=True):
    """Run `python -m builder` in a subprocess, and assert that it prints no traceback."""
    process_result = subprocess.run(
        [sys.executable, "-m", "builder", *map(str, args)],
        cwd=ROOT,
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
    )
    assert "Traceback" not in process_result.stderr, process_result.stderr
    assert not check or process_result.returncode == 0, process_result.stderr
    return process_result


def run_failing_cli(*args, env=None):
    """Run a command that must fail, and return its stderr."""
    process_result = run_cli(*args, env=env, check=False)
    assert process_result.returncode != 0
    return process_result.stderr
