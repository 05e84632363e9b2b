"""What a build reports while it runs: its stages, their progress, and a disk that is too small."""

import re
import shutil

import pytest

from builder import BuilderError, build
from builder.pipelines.build import STAGE_NAMES
from builder.support import progress


def test_quiet_build_logs_stages_progress_and_disk_shortage(tmp_path, new_work, monkeypatch, capsys):
    work = new_work()
    usage = shutil.disk_usage(work)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr("builder.pipelines.steps.disk_space._WORK_BYTES_PER_DUMP_BYTE", 10**9)
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    build("sample", out=tmp_path, work=work, workers=1, quiet=True)
    log = (work / "build.log").read_text(encoding="utf-8")
    assert tuple(re.findall(r"Stage \d of 6: (\w+)", log)) == STAGE_NAMES
    assert re.search(r"(?s)may need about .* 1.00kB free.*Reading bawiki: 100%.*Aligning: 100%", log)
    assert log.endswith(" Finished.\n")
    assert not capsys.readouterr().err


def test_failed_build_logs_its_error(tmp_path, new_work, capsys):
    work = new_work()
    with pytest.raises(BuilderError) as error:
        build("sample", date="20200101", out=tmp_path, work=work, workers=1)
    assert f"Stopped by BuilderError: {error.value}" in (work / "build.log").read_text(encoding="utf-8")
    assert "Stage 1 of 6: Reading" in capsys.readouterr().err
