"""The `export` command: option validation, attribution and overwrite protection."""

import subprocess
import sys

import pytest

from builder import export
from builder.release.write.bitext import write_bitext_release
from builder.support.errors import BuilderError
from testbed import ROOT
from testbed.releases import (
    create_bitext_corpus,
    read_config_rows,
    read_files,
)
from tests.support import run_failing_cli
from tests.support.exports import export_rows, get_column, read_lines


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": "clean"}, "one of: precleaned, cleaned, scored, filtered"),
        ({"min": {"labse_cos": 0.5}}, "Add --config filtered"),
        ({"min": {"laser_cos": 0.5}}, "one of: faithfulness, lexical_cos"),
        ({"min": {"faithfulness": float("nan")}}, "SCORE=VALUE"),
        ({"format": "xlsx"}, "one of: moses"),
        ({"max_per_template": 0}, "at least 1, got 0"),
        ({"prompt": "Translate"}, "for --format chat"),
        ({"format": "chat", "prompt": "Translate {txt}"}, "cannot fill in {txt}"),
        ({"format": "chat", "direction": "ba-en"}, "one of: ba-ru, ru-ba, both"),
        ({"format": "glossary", "split": True}, "not split"),
        ({"exclude": "no-such-file.txt"}, "no-such-file.txt"),
        ({"min": {"labse_cos": 2}, "config": "filtered"}, "No pairs are left after --min"),
    ],
)
def test_invalid_option_error_states_remedy(release, tmp_path, options, message):
    with pytest.raises(BuilderError, match=message):
        export_rows(release, tmp_path, **options)
    assert not read_files(tmp_path)


def test_malformed_threshold_is_rejected(release, tmp_path):
    assert "SCORE=VALUE" in run_failing_cli(
        "export", release, "--format", "tsv", "--out", tmp_path, "--min", "0,8"
    )


def test_only_unmodified_exported_files_are_overwritten(release, tmp_path):
    export_rows(release, tmp_path)
    assert len(export_rows(release, tmp_path, config="precleaned")) == 940
    (tmp_path / "corpus.jsonl").write_text("mine")
    with pytest.raises(BuilderError, match="would be overwritten"):
        export_rows(release, tmp_path)
    assert read_lines(tmp_path / "corpus.jsonl") == ["mine"]


def test_export_removes_temporary_files_of_killed_run(release, tmp_path):
    script = "import builder, os, pathlib, sys; pathlib.Path.replace = lambda *_: os._exit(9); "
    script += "builder.export(sys.argv[1], out=sys.argv[2], format='moses', split=True)"
    assert subprocess.run([sys.executable, "-c", script, release, tmp_path], cwd=ROOT).returncode == 9
    assert len(read_files(tmp_path)) > 6
    export_rows(release, tmp_path)
    assert set(read_files(tmp_path)) == {"corpus.jsonl", "ATTRIBUTION.txt", "ATTRIBUTION.yaml", ".exported"}


def test_a_bitext_release_exports_and_splits(tmp_path):
    write_bitext_release(
        tmp_path / "release", create_bitext_corpus(tmp_path / "shards", shard_rows=[200, 100])
    )
    split_rows = export_rows(tmp_path / "release", tmp_path, split=True, min={"cometkiwi": 0.9})
    assert all(split_rows)
    assert sum(map(len, split_rows)) == 300
    export(tmp_path / "release", out=tmp_path, format="moses", split=True)
    assert read_lines(tmp_path / "dev.az") == get_column(split_rows[1], "az_text")
    assert "NLLB v1: ODC-By" in read_lines(tmp_path / "ATTRIBUTION.txt")
    notice = (tmp_path / "release/LICENSE.md").read_bytes()
    assert (tmp_path / "ATTRIBUTION.txt").read_bytes().endswith(notice)


def test_the_attribution_records_how_each_file_was_selected(release, tmp_path, capsys):
    (tmp_path / "my test.ba").write_text(read_config_rows(release, "cleaned")[0]["ba"], encoding="utf-8")
    export(release, out=tmp_path, format="tsv", config="scored", quiet=True)
    export(release, out=tmp_path, format="tmx", quiet=True)
    result = export(
        str(release), out=str(tmp_path), format="tmx", exclude=[tmp_path / "my test.ba"], quiet=True
    )
    count = len(read_config_rows(release, "cleaned"))
    assert (result.files, result.removed) == ({tmp_path / "corpus.tmx": count - 1}, {"--exclude": 1})
    assert [
        line.split("  (")[0] for line in read_lines(tmp_path / "ATTRIBUTION.txt") if "selected by" in line
    ] == [
        f"corpus.tsv: {count} selected by --config scored --format tsv",
        f"corpus.tmx: {count - 1} selected by --config cleaned --exclude 'my test.ba' --format tmx",
    ]
    assert capsys.readouterr() == ("", "")
