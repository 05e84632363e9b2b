"""Runs the reference implementations, which `scripts/make-oracles` installs in separate environments."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from testbed import ROOT


def find_oracle_python(name):
    """Return the interpreter of the oracle `name`, or None if its environment is not installed."""
    environment = ROOT / ".oracles" / name
    return environment / "bin/python" if (environment / "made-by").exists() else None


def run_oracle(name, jobs):
    """Pass `jobs` to run_NAME.py as JSON, and return its list of results. A missing oracle fails in CI."""
    python = find_oracle_python(name)
    if not python:
        if os.environ.get("CI") == "true":
            pytest.fail("needs scripts/make-oracles")
        pytest.skip("needs scripts/make-oracles")
    process = subprocess.run(
        [python, Path(__file__).with_name(f"run_{name}.py")],
        input=json.dumps(jobs, default=str),
        # Both libraries need unrestricted unpickling. They load only files that the tests wrote.
        env=os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout.splitlines()[-1])
