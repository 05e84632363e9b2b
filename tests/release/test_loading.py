"""Loading of releases with the `datasets` library, through the card and through the loading script."""

import json
import re
import shutil
import sys

import pyarrow.parquet as pq
import pytest

from builder.release.grouping.held_out import HeldOutSize
from builder.release.write.bitext import write_bitext_release
from builder.release.write.mined import write_mined_release
from builder.release.write.root import render_root_files
from testbed.releases import (
    CONFIG_NAMES,
    create_bitext_corpus,
    create_mined_corpus,
    create_random_pairs,
    read_card,
    read_config_rows,
    read_files,
    read_metadata,
    read_training_rows,
    require_dependency,
    run_datasets_script,
)
from tests.support import ROOT
from tests.support.hub import build_hub_environment, run_hub

SCRIPT = "bashkir_wikipedia_parallel.py"
LOAD_ALL_CONFIGS = f"""
        CONFIGS = {CONFIG_NAMES}
        def load_all_configs(load):
            return {{name: list(load(name)) for name in CONFIGS}}
"""


@pytest.fixture
def directory(tmp_path):
    """A directory with two builds of one corpus, a release in another language, and a bitext release."""
    write_mined_release(tmp_path / "release", create_mined_corpus(first_scorer="laser"))
    write_mined_release(
        tmp_path / "rebuilt", create_mined_corpus(create_random_pairs(seed=1), first_scorer="laser")
    )
    write_mined_release(tmp_path / "tatar", create_mined_corpus(language="tt", first_scorer="encoder"))
    write_bitext_release(tmp_path / "bitext", create_bitext_corpus(tmp_path / "shards"))
    return tmp_path


def read_all_configs(release):
    return {config: read_config_rows(release, config) for config in CONFIG_NAMES}


def read_version(release):
    return read_metadata(release)["configs"]["cleaned"]["version"]


def extract_card_code(release):
    return "".join(re.findall(r"```python\n(.*?)```", read_card(release), re.DOTALL))


def read_train_split(release):
    return pq.read_table(release / "training/train-00000-of-00001.parquet").to_pylist()


def test_card_code_loads_train_split_from_directory_and_hub(directory):
    card_code = extract_card_code(directory / "release")
    expected = read_train_split(directory / "release")
    assert f"| `train` | {len(expected)} |" in read_card(directory / "release")
    with run_hub() as hub:
        hub.add_repo("owner/corpus", read_files(directory / "release"))
        loaded = run_datasets_script(
            f"""
            import shutil
            result = []
            for location in ("owner/corpus", "release", "release"):
                exec({card_code!r}.replace("OWNER/NAME", location))
                result.append(list(pairs))
                if location == "release":
                    shutil.copytree("rebuilt", "release", dirs_exist_ok=True)
            """,
            directory,
            build_hub_environment(hub, directory / "hf"),
        )
    assert loaded == [expected, expected, read_train_split(directory / "rebuilt")]


def test_card_loads_typed_configs_and_rebuild_invalidates_cache(directory):
    expected = read_all_configs(directory / "release")
    first_version = read_version(directory / "release")
    loaded = run_datasets_script(
        f"""{LOAD_ALL_CONFIGS}
        import shutil
        result = dict(
            loaded=load_all_configs(lambda name: load_dataset("release", name)["train"]),
            streamed=load_all_configs(lambda name: load_dataset("release", name, streaming=True)["train"]),
            default=list(load_dataset("release")["train"]),
            types=[kind.dtype for kind in load_dataset("release", "filtered")["train"].features.values()],
            bitext=load_dataset("bitext")["train"].shape,
            version=str(load_dataset("release")["train"].version),
        )
        shutil.copytree("rebuilt", "release", dirs_exist_ok=True)
        result["rebuilt"] = load_all_configs(lambda name: load_dataset("release", name)["train"])
        """,
        directory,
    )
    assert loaded == {
        "loaded": expected,
        "streamed": expected,
        "default": expected["cleaned"],
        "version": first_version,
        "types": ["string"] * 5 + ["int32"] * 2 + ["float32"] * 5,
        "bitext": [50, 5],
        "rebuilt": read_all_configs(directory / "rebuilt"),
    }


def test_imported_root_script_loads_any_mined_release(directory):
    shutil.copy(ROOT / SCRIPT, directory)
    loaded = run_datasets_script(
        f"""{LOAD_ALL_CONFIGS}
        import sys
        from bashkir_wikipedia_parallel import BashkirWikipediaParallel as Builder
        def load(name, release):
            builder = Builder(config_name=name, base_path=release)
            builder.download_and_prepare()
            return builder.as_dataset("train")
        result = dict()
        for release in ("release", "rebuilt", "tatar"):
            result[release] = load_all_configs(lambda name: load(name, release))
        result["streamed"] = list(Builder(base_path="tatar").as_streaming_dataset("train"))
        result["version"] = str(load("cleaned", "tatar").version)
        info = Builder(config_name="filtered").info
        result["alone"] = [info.features.to_dict(), str(info.version), info.license, info.citation]
        assert "builder" not in sys.modules
        """,
        directory,
    )
    info = json.loads(render_root_files()["dataset_infos.json"])["filtered"]
    assert loaded == {
        **{name: read_all_configs(directory / name) for name in ("release", "rebuilt", "tatar")},
        "streamed": read_config_rows(directory / "tatar", "cleaned"),
        "version": read_version(directory / "tatar"),
        "alone": [info["features"], "1.0.0", "CC BY-SA 4.0", info["citation"]],
    }


@pytest.mark.parametrize("version", ["2.21.0", "3.6.0"])
def test_old_datasets_versions_load_by_card_and_script(directory, version):
    environment = ROOT / ".oracles" / f"datasets-{version}"
    require_dependency((environment / "ready").exists(), "scripts/make-old-datasets to be run")
    expected = read_all_configs(directory / "release")
    selected = read_train_split(directory / "release")
    loaded = run_datasets_script(
        f"""{LOAD_ALL_CONFIGS}
        import shutil
        def load_with_script(release, **options):
            script = release + "/{SCRIPT}"
            options["trust_remote_code"] = True
            return load_all_configs(lambda name: load_dataset(script, name, **options)["train"])
        exec({extract_card_code(directory / "release")!r}.replace("OWNER/NAME", "release"))
        result = dict(
            version=datasets.__version__,
            selected=list(pairs),
            card=load_all_configs(lambda name: load_dataset("release", name)["train"]),
            bitext=load_dataset("bitext")["train"].shape,
            script=load_with_script("release"),
            streamed=load_with_script("release", streaming=True),
            tatar=load_with_script("tatar"),
        )
        shutil.copytree("rebuilt", "release", dirs_exist_ok=True)
        result["rebuilt"] = load_with_script("release")
        """,
        directory,
        python=environment / "bin" / "python",
    )
    assert loaded == {
        "version": version,
        "selected": selected,
        **dict.fromkeys(("card", "script", "streamed"), expected),
        "bitext": [50, 5],
        "tatar": read_all_configs(directory / "tatar"),
        "rebuilt": read_all_configs(directory / "rebuilt"),
    }


@pytest.mark.parametrize("version", ["2.21.0", "3.6.0", "installed"])
def test_training_config_loads_by_card_script_and_hub(tmp_path, version):
    python = sys.executable
    if version != "installed":
        environment = ROOT / ".oracles" / f"datasets-{version}"
        require_dependency((environment / "ready").exists(), "scripts/make-old-datasets to be run")
        python = environment / "bin" / "python"
    write_mined_release(tmp_path / "mined", create_mined_corpus())
    write_mined_release(tmp_path / "unsplit", create_mined_corpus(held_out_size=HeldOutSize(0)))
    write_bitext_release(tmp_path / "bitext", create_bitext_corpus(tmp_path / "shards"))
    shutil.copy(ROOT / SCRIPT, tmp_path)
    names = ("mined", "unsplit", "bitext")
    with run_hub() as hub:
        for name in names:
            hub.add_repo(f"owner/{name}", read_files(tmp_path / name))
        loaded = run_datasets_script(
            f"""
            from bashkir_wikipedia_parallel import BashkirWikipediaParallel as Builder
            def list_rows(splits):
                return [row | dict(split=name) for name in sorted(splits) for row in splits[name]]
            result = dict()
            for name in {names}:
                builder = Builder(config_name="training", base_path=name)
                builder.download_and_prepare()
                loads = [builder.as_dataset(), load_dataset(name, "training")]
                loads.append(load_dataset("owner/" + name, "training"))
                loads.append(load_dataset(name, "training", streaming=True))
                if name != "bitext" and {version!r} != "installed":
                    loads.append(load_dataset(name + "/{SCRIPT}", "training", trust_remote_code=True))
                assert all(list_rows(splits) == list_rows(loads[0]) for splits in loads)
                result[name] = [list(loads[1]), list_rows(loads[0])]
            """,
            tmp_path,
            build_hub_environment(hub, tmp_path / "hf"),
            python,
        )
    split_names = {
        name: ["train"] if name == "unsplit" else ["train", "validation", "test"] for name in names
    }
    assert loaded == {name: [split_names[name], read_training_rows(tmp_path / name)] for name in names}
    columns = ["id", "ba", "ru", "source", "document", "labse", "faithfulness", "review", "split"]
    assert list(loaded["mined"][1][0]) == columns
    assert "cometkiwi" in loaded["bitext"][1][0]


@pytest.mark.parametrize("name", ["metadata.json", "dataset_infos.json", SCRIPT])
def test_root_files_match_generated_content(name):
    stored = (ROOT / name).read_text(encoding="utf-8")
    assert stored == render_root_files()[name], "run: python -m builder.release.write.root"
    assert not any(count in stored for count in ('"rows', "num_examples", "linked_article_pairs"))
