"""The public API of the `builder` package."""

import inspect
import subprocess
import sys

import pytest

import builder
from testbed import ROOT

FUNCTION_NAMES = [name for name in builder.__all__ if name != "BuilderError"]


def test_import_loads_no_third_party_module():
    code = "import sys; before = set(sys.modules); import builder; print(*sys.modules.keys() - before)"
    module_names = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert {name.partition(".")[0] for name in module_names} - sys.stdlib_module_names == {"builder"}


def test_each_command_is_a_function_with_a_quiet_parameter():
    assert {"build", "filter_bitext", "export", "publish", "sentences", "judge"} <= set(dir(builder))
    assert len(FUNCTION_NAMES) >= 6
    assert all("quiet" in inspect.signature(getattr(builder, name)).parameters for name in FUNCTION_NAMES)
    assert not hasattr(builder, "bild")


def test_paths_may_be_strings_and_results_are_returned(tmp_path, new_work, capfd):
    options = {"out": f"{tmp_path}/release", "work": str(new_work()), "workers": 1}
    result = builder.build("sample", dumps=f"{ROOT}/builder/recipes/sample", quiet=True, **options)
    builder.export(options["out"], format="tmx", out=f"{tmp_path}/exported", quiet=True)
    assert capfd.readouterr() == ("", "")
    assert result.folder == tmp_path / "release" and result.rows["cleaned"] > 50
    assert any((tmp_path / "exported").iterdir())
    assert builder.build("sample", **options) == result
    assert "LaBSE encoded" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "absent"}, "absent"),
        ({"dumps": "absent"}, "absent"),
        ({"date": "August"}, "August"),
        ({"workers": 0}, "0 workers"),
        ({"work": __file__}, "is a file"),
        ({"work": f"{__file__}/work"}, "test_api"),
        ({"out": __file__}, "not a directory"),
    ],
)
def test_invalid_build_option_raises_builder_error(tmp_path, options, message):
    with pytest.raises(builder.BuilderError, match=message):
        builder.build(**{"recipe": "sample", "out": tmp_path / "out", "work": tmp_path / "work"} | options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("function", "arguments", "options", "message"),
    [
        ("build", [], {"date": 20260801}, r"date must be of type str \| None, got 20260801"),
        ("build", [], {"exclude": None}, "exclude .* got None"),
        ("build", [], {"exclude": []}, r"exclude .* got \[\]"),
        ("build", [], {"exclude": iter(())}, r"exclude .* got \[\]"),
        ("build", [], {"reviews": [1]}, r"reviews .* got \[1\]"),
        ("build", [], {"replace": "no"}, "replace .* got 'no'"),
        ("build", [], {"workers": "2"}, "workers .* got '2'"),
        ("export", ["release"], {"format": "tsv", "out": "out", "min": 0.9}, "min .* got 0.9"),
        ("export", ["release"], {"format": "tsv", "out": "out", "exclude": ()}, r"exclude .* got \(\)"),
        ("align", ["a", "b"], {"licence": {"a": "MIT"}}, "licence .* got {'a': 'MIT'}"),
        ("align", ["a", "b"], {"credit": "\udcff"}, "credit must be valid UTF-8"),
        ("align", ["a", "b"], {"min_faithfulness": "0.5"}, "min_faithfulness .* got '0.5'"),
        ("filter_bitext", ["ba-ru", None], {}, "files .* got None"),
        ("filter_bitext", ["ba-ru", "a"], {"licence": {"a": 4}}, "licence .* got {'a': 4}"),
        ("review", [], {"sample": 2.5}, "sample .* got 2.5"),
        ("publish", [None], {}, "repository .* got None"),
        ("sentences", [5], {}, "dump .* got 5"),
        ("judge", [None], {}, "pairs .* got None"),
    ],
)
def test_invalid_argument_is_named_with_its_value(
    tmp_path, monkeypatch, function, arguments, options, message
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(builder.BuilderError, match=message):
        getattr(builder, function)(*arguments, **options)
    assert not list(tmp_path.iterdir())
