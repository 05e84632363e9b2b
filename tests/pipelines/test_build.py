"""The build command, on the sample and with the real LaBSE."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from contextlib import chdir

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest

from builder import build
from builder.cli import main
from builder.release.stored import StoredRelease
from builder.release.write.mined import write_mined_release
from builder.support.errors import BuilderError
from testbed.laser import write_laser_dir
from testbed.releases import create_mined_corpus, read_card, read_files, read_metadata
from tests.support import ROOT, run_cli, run_failing_cli
from tests.support.builds import build_articles, read_release_rows
from tests.support.encoders import write_small_model

SAMPLE_DUMPS = ROOT / "builder/recipes/sample"
PAIR_COLUMNS = ["ba_title", "ru_title", "section", "ba", "ru"]
CLEANED_COLUMNS = [*PAIR_COLUMNS, "ba_sentence_index", "ru_sentence_index"]
SCORED_COLUMNS = [*CLEANED_COLUMNS, "lexical_cos", "lexical_margin", "lexical_margin_xling"]
COLUMNS = {
    "precleaned": PAIR_COLUMNS,
    "cleaned": CLEANED_COLUMNS,
    "scored": SCORED_COLUMNS,
    "filtered": [*SCORED_COLUMNS, "labse_cos", "labse_margin_xling"],
}


@pytest.fixture(scope="module")
def sample_build(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sample")
    return directory, run_cli("build", "sample", "--out", directory / "release", "--work", directory / "work")


@pytest.fixture
def sample(sample_build):
    return sample_build[0] / "release"


@pytest.fixture
def directory_options(sample_build, tmp_path):
    """The --out and --work options of a build that starts from a copy of the sample's cache."""
    shutil.copytree(sample_build[0] / "work", tmp_path / "work")
    return "--out", tmp_path / "release", "--work", tmp_path / "work"


def write_sample_recipe(directory, text=""):
    path = directory / "mine.toml"
    path.write_text(
        f"source = 'ba'\ntarget = 'ru'\ndumps = '{SAMPLE_DUMPS}'\nlaser = false\n{text}", encoding="utf-8"
    )
    return path


def load_train_split(release, *name, **options):
    return datasets.load_dataset(str(release), *name, cache_dir=str(release.parent / "cache"), **options)[
        "train"
    ]


@pytest.mark.parametrize("config", COLUMNS)
def test_each_config_loads_with_its_columns_and_the_printed_count(sample_build, sample, config):
    loaded = load_train_split(sample, config)
    assert loaded.column_names == COLUMNS[config]
    assert f"{config} {len(loaded)} pairs" in " ".join(sample_build[1].stdout.split())
    assert next(iter(load_train_split(sample, config, streaming=True))) == loaded[0]


def test_the_printed_line_loads_the_corpus(sample_build, sample, tmp_path):
    line = sample_build[1].stdout.splitlines()[-1].strip()
    loaded = eval(line, {"load_dataset": lambda *args: datasets.load_dataset(*args, cache_dir=str(tmp_path))})
    assert len(loaded["train"]) == len(read_release_rows(sample, "filtered")) > 50


def test_every_pair_is_kept_or_rejected_once(sample):
    def count_pairs(name):
        return Counter(
            tuple(row[column] for column in PAIR_COLUMNS) for row in read_release_rows(sample, name)
        )

    assert count_pairs("precleaned") == count_pairs("filtered") + count_pairs("rejected")


@pytest.mark.parametrize(
    ("start", "rule"),
    [
        ("Мәмерйәгә йыл һайын", "numbers"),
        ("Тауҙың көнбайыш", "opposites"),
        ("Ауыл Сим", "opposites"),
        ("Йәшелтау —", "names"),
        ("Также на празднике", "identical_sides"),
    ],
)
def test_mistranslation_is_rejected_by_expected_rule(sample, start, rule):
    assert [row["rule"] for row in read_release_rows(sample, "rejected") if row["ba"].startswith(start)] == [
        rule
    ]


def test_unmatched_clause_is_trimmed_or_rejected(sample):
    for config in COLUMNS:
        assert "В годы войны сюда перевели много заводов." in [
            row["ru"] for row in read_release_rows(sample, config)
        ]
    assert not any("через Персию" in row["ru"] for row in read_release_rows(sample, "cleaned"))
    assert "Some sentences are trimmed" in read_card(sample)


def test_indices_and_sections_match_sentences_command(sample):
    trimmed = {
        (row["ba_title"], row["ba_sentence_index"])
        for row in pq.read_table(sample / "checks.parquet").to_pylist()
        if row["trimmed"]
    }
    for code in ("ba", "ru"):
        output = run_cli(
            "sentences", SAMPLE_DUMPS / f"{code}wiki-20260801-pages-articles.xml", "--lang", code
        ).stdout
        sentences = {(line["title"], line["index"]): line for line in map(json.loads, output.splitlines())}
        assert read_release_rows(sample, "cleaned")
        for row in read_release_rows(sample, "cleaned"):
            sentence = sentences[row[f"{code}_title"], row[f"{code}_sentence_index"]]
            if (row["ba_title"], row["ba_sentence_index"]) in trimmed:
                assert row[code].split()[0] == sentence["text"].split()[0]
            else:
                assert row[code].startswith(sentence["text"])
            assert code == "ru" or row["section"] == sentence["section"]


def test_provenance_follows_the_redirect(sample):
    provenance = {row["ba_title"]: row for row in pq.read_table(sample / "provenance.parquet").to_pylist()}
    assert provenance["Ағиҙел"]["ru_title"] == "Белая (приток Камы)"
    assert provenance["Ағиҙел"]["ru_revision_id"] == 102


def test_each_rejected_row_has_a_cause(sample):
    rejected = read_release_rows(sample, "rejected")
    assert [row["rule"] for row in rejected if not row["cause"]] == []
    [number_cause] = [row["cause"] for row in rejected if row["ba"].startswith("Мәмерйәгә йыл һайын")]
    assert re.fullmatch(r"30\b.* / 300\b.*", number_cause)


def test_checks_have_a_row_for_each_precleaned_pair_and_join_the_other_configs(sample):
    checks = read_release_rows(sample, "checks")
    assert " ".join(checks[0]) == "id ba_title ba_sentence_index faithfulness trimmed split review"
    assert [row["ba_title"] for row in checks] == [
        row["ba_title"] for row in read_release_rows(sample, "precleaned")
    ]
    faithfulness = {(row["ba_title"], row["ba_sentence_index"]): row["faithfulness"] for row in checks}
    assert len(faithfulness) == len(checks)
    assert read_release_rows(sample, "cleaned")
    assert all(
        0.5 <= faithfulness[row["ba_title"], row["ba_sentence_index"]] <= 1
        for row in read_release_rows(sample, "cleaned")
    )
    unfaithful = [
        row for row in read_release_rows(sample, "rejected") if row["rule"] in ("numbers", "unmatched_words")
    ]
    assert max(faithfulness[row["ba_title"], row["ba_sentence_index"]] for row in unfaithful) < 0.5
    assert {row["split"] for row in checks} == {"train", "dev", "test"}


def test_changed_filter_reuses_embeddings_and_loads_new_rows(directory_options, tmp_path):
    run_cli("build", write_sample_recipe(tmp_path), *directory_options)
    before = len(load_train_split(tmp_path / "release", "filtered"))
    process_result = run_cli(
        "build", write_sample_recipe(tmp_path, "[filter]\npercentile = 50"), *directory_options
    )
    assert "encoded 0 sentences" in process_result.stderr
    assert len(load_train_split(tmp_path / "release", "filtered")) < 0.8 * before


def test_fixed_thresholds_drop_only_pairs_below_both(sample, directory_options, tmp_path):
    run_cli(
        "build",
        write_sample_recipe(tmp_path, "[filter.thresholds]\nlexical = 1.5\nlabse = 1.3"),
        *directory_options,
    )
    expected = [
        row["ba"]
        for row in read_release_rows(sample, "filtered")
        if row["lexical_margin_xling"] >= 1.5 or row["labse_margin_xling"] >= 1.3
    ]
    assert [row["ba"] for row in read_release_rows(tmp_path / "release", "filtered")] == expected


def test_skipped_rule_keeps_its_pairs_and_reuses_embeddings(directory_options, tmp_path):
    process_result = run_cli(
        "build", write_sample_recipe(tmp_path, "[cleaning]\nskip = ['numbers']"), *directory_options
    )
    assert "encoded 0 sentences" in process_result.stderr
    assert any("300 тысяч" in row["ru"] for row in read_release_rows(tmp_path / "release", "cleaned"))


def test_no_fold_scores_the_raw_text(sample, directory_options, tmp_path):
    run_cli("build", "sample", "--no-fold", *directory_options)
    folded = {row["ba"]: row["labse_cos"] for row in read_release_rows(sample, "filtered")}
    raw = {row["ba"]: row["labse_cos"] for row in read_release_rows(tmp_path / "release", "filtered")}
    special = "Ҡымыҙҙа витаминдар күп."
    assert raw[special] != folded[special]
    assert "not folded" in (tmp_path / "release/README.md").read_text(encoding="utf-8")


def test_laser_dir_selects_laser_as_first_scorer(directory_options, tmp_path):
    write_laser_dir(tmp_path / "laser")
    run_cli("build", "sample", "--laser-dir", tmp_path / "laser", *directory_options)
    scored = load_train_split(tmp_path / "release", "scored")
    assert scored.column_names == [*CLEANED_COLUMNS, "laser_cos", "laser_margin", "laser_margin_xling"]
    assert np.isfinite(scored["laser_margin_xling"]).all() and np.std(scored["laser_cos"]) > 0
    scores = json.loads((tmp_path / "release/metadata.json").read_bytes())["configs"]["scored"]["scores"]
    assert (scores["encoder_ba"], scores["encoder_ru"]) == ("laser3-bak_Cyrl.v1", "laser2")


def test_custom_encoder_replaces_laser(directory_options, tmp_path):
    small_model = write_small_model(tmp_path / "letters")
    _, out, _, work = directory_options
    recipe_path = write_sample_recipe(tmp_path, f"encoder = '{small_model.name}'")
    build(recipe_path, out=out, work=work, workers=1)
    assert list(read_release_rows(out, "scored")[0]) == [
        *CLEANED_COLUMNS,
        "encoder_cos",
        "encoder_margin",
        "encoder_margin_xling",
    ]
    assert f"--encoder {small_model.name}\n" in read_card(out)
    assert not any(str(tmp_path).encode() in content for content in read_files(out).values())
    with pytest.raises(BuilderError, match="Leave out --laser"):
        build(recipe_path, encoder=small_model, laser=True, out=out, work=work)


def test_failed_laser_self_check_stops_build_before_reading_dumps(directory_options, tmp_path):
    write_laser_dir(tmp_path / "laser", aligned=False)
    message = run_failing_cli(
        "build", "--laser-dir", tmp_path / "laser", "--dumps", tmp_path / "absent", *directory_options
    )
    assert "known sentences" in message and "--no-laser" in message


def test_missing_laser_file_is_reported_before_reading_dumps(directory_options, tmp_path):
    message = run_failing_cli(
        "build", "--laser-dir", tmp_path, "--dumps", tmp_path / "absent", *directory_options
    )
    assert "laser3-bak_Cyrl.v1.pt" in message and "--no-laser" in message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colour = 'red'", "colour"),
        ("[filter]\npercentil = 5", "percentil"),
        ("[filter]\npercentile = 500", "between 0 and 100"),
        ("[filter.thresholds]\nlaser = 1\nlabse = 1", "lexical"),
        ("[cleaning]\nskip = ['nmbers']", "nmbers"),
        ("[cleaning]\nmin_faithfulness = 90", "between 0 and 1"),
        ("name = \n", "line 5"),
    ],
)
def test_invalid_recipe_error_names_file_and_cause(tmp_path, text, message):
    with pytest.raises(BuilderError, match=rf"mine\.toml.*{message}"):
        build(write_sample_recipe(tmp_path, text), out=tmp_path / "release", work=tmp_path / "work")


def test_truncated_dump_leaves_previous_release_intact(sample, directory_options, tmp_path):
    shutil.copytree(sample, tmp_path / "release")
    dump = shutil.copytree(SAMPLE_DUMPS, tmp_path / "dumps") / "ruwiki-20260801-pages-articles.xml"
    dump.write_bytes(dump.read_bytes()[:5000])
    message = run_failing_cli("build", "sample", "--dumps", tmp_path / "dumps", *directory_options)
    assert dump.name in message and "cut short" in message
    assert read_release_rows(tmp_path / "release", "filtered") == read_release_rows(sample, "filtered")


def test_overwriting_another_corpus_requires_replace(directory_options, tmp_path):
    _, out, _, work = directory_options
    write_mined_release(out, create_mined_corpus())
    before = read_files(out)
    for other in ("sample", "tt-ru", write_sample_recipe(tmp_path, "name = 'another'")):
        with pytest.raises(BuilderError, match=r"of 101 pairs.*cleaned/data\.parquet.*--replace"):
            build(other, dumps=SAMPLE_DUMPS, out=out, work=work)
    assert read_files(out) == before
    run_cli("build", "sample", "--replace", *directory_options)
    # The first build overwrites the sample, and the second overwrites the first.
    for _ in range(2):
        build(write_sample_recipe(tmp_path), out=out, work=work, workers=1)
    assert not read_metadata(out)["sample"]


def test_unrelated_articles_raise_error_and_write_no_release(tmp_path, new_work):
    articles = [
        (
            "Күл",
            "Озеро",
            "Күлдә ҡыш көнө балыҡ тоталар.",
            "Композитор написал свою последнюю оперу за границей.",
        )
    ]
    with pytest.raises(BuilderError, match="No pairs"):
        build_articles(tmp_path, articles, new_work())
    assert not (tmp_path / "release").exists()


def test_custom_profile_code_determines_column_names(directory_options, tmp_path):
    (tmp_path / "xx.toml").write_text('code = "xx"\nname = "Example"\n', encoding="utf-8-sig")
    (tmp_path / "mine.toml").write_text('source = "xx.toml"\ntarget = "ru"\ndumps = "dumps"\nlaser = false\n')
    (tmp_path / "dumps").mkdir()
    for file in SAMPLE_DUMPS.iterdir():
        (tmp_path / "dumps" / file.name.replace("bawiki", "xxwiki")).write_bytes(
            file.read_bytes().replace(b"bawiki", b"xxwiki")
        )
    run_cli("build", tmp_path / "mine.toml", *directory_options)
    cleaned = read_release_rows(tmp_path / "release", "cleaned")
    assert len(cleaned) > 30 and {"xx_title", "xx", "xx_sentence_index"} < cleaned[0].keys()


def test_excluded_sentence_is_absent_from_every_release_file(sample, directory_options, tmp_path):
    kept = read_release_rows(sample, "filtered")[3]
    rejected = read_release_rows(sample, "rejected")[0]
    (tmp_path / "bak_Cyrl.devtest").write_text(kept["ba"].upper(), encoding="utf-8")
    (tmp_path / "mine.txt").write_text(rejected["ru"], encoding="utf-8")
    # A correction must not reintroduce an excluded sentence.
    other = pq.read_table(sample / "checks.parquet")["id"][-1]
    (tmp_path / "r.tsv").write_text(f"id\tverdict\tba\n{other}\tminor\t{kept['ba']}\n", encoding="utf-8")
    recipe_path = write_sample_recipe(tmp_path, "exclude = ['mine.txt']\nreviews = ['r.tsv']")
    run_cli("build", recipe_path, "--exclude", tmp_path / "bak_Cyrl.devtest", *directory_options)
    release = tmp_path / "release"
    texts = [str(pq.read_table(file).to_pylist()) for file in release.rglob("*.parquet")]
    texts += [content.decode(errors="ignore") for content in read_files(release).values()]
    assert not any(row[code] in text for row in (kept, rejected) for code in ("ba", "ru") for text in texts)
    assert len(read_release_rows(release, "precleaned")) == len(read_release_rows(sample, "precleaned")) - 2
    assert re.search(r"2 pairs shared a sentence .*: mine.txt, bak_Cyrl.devtest", read_card(release))


def test_reviews_remove_restore_and_correct_pairs_and_are_stored(sample, directory_options, tmp_path):
    _, out, _, work = directory_options
    stored = StoredRelease(sample).pairs.to_pylist()
    wrong, corrected = [row for row in stored if row["rule"] is None][:2]
    rescued = [row for row in stored if row["rule"] == "numbers"][:2]
    lines = [f"{wrong['id']},wrong,", f"{corrected['id']},minor,Исправлено.", "p0,good,"]
    lines += [f"{row['id']},good," for row in rescued]
    (tmp_path / "Айгөл.csv").write_text("\n".join(["id,verdict,ru", *lines]), encoding="utf-8")
    strict_recipe = write_sample_recipe(tmp_path, "[filter.thresholds]\nlexical = 99\nlabse = 99")
    result = build(strict_recipe, reviews=tmp_path / "Айгөл.csv", out=out, work=work, workers=1)
    filtered = {row["ba"]: row["ru"] for row in read_release_rows(out, "filtered")}
    assert filtered == {corrected["source"]: "Исправлено."} | {
        row["source"]: row["target"] for row in rescued
    }
    assert [row["ba"] for row in read_release_rows(out, "rejected") if row["rule"] == "review"] == [
        wrong["source"]
    ]
    assert "2 good, 1 with minor faults, 1 wrong. Corrected: 1. Removed: 1. Reviews of 1 pair" in str(result)
    assert "Айгөл" not in read_card(out) + json.dumps(read_metadata(out), ensure_ascii=False)
    expected_contents = read_files(out)
    build(strict_recipe, reviews=out / "reviews.parquet", out=out, work=work, workers=1)
    build(strict_recipe, out=out, work=work, workers=1)
    assert read_files(out) == expected_contents
    build(write_sample_recipe(tmp_path), out=out, work=work, workers=1, replace=True)
    assert not (out / "reviews.parquet").exists()


def test_card_command_reproduces_release_without_private_data(directory_options, tmp_path):
    _, out, _, work = directory_options
    profile = shutil.copy(ROOT / "builder/languages/ba.toml", tmp_path / "my-ba.toml")
    recipe_path = write_sample_recipe(
        tmp_path, f"contact = 'me@private.example'  # {tmp_path}\n[card]\nauthors = ['Айгөл']"
    )
    recipe_path.write_text(
        recipe_path.read_text(encoding="utf-8").replace("'ba'", f"'{profile}'"), encoding="utf-8"
    )
    build(recipe_path, out=out, work=work, workers=1)
    for private in (str(tmp_path), str(ROOT), "private.example"):
        assert not any(private.encode() in content for content in read_files(out).values())
    assert "Curated by Айгөл" in read_card(out)
    command = shlex.split(read_metadata(out)["command"])[3:]
    with chdir(out):
        assert main([*command, "--dumps", str(SAMPLE_DUMPS), "--work", str(work), "--out", "../again"]) == 0
    assert read_files(tmp_path / "again") == read_files(out)


@pytest.mark.parametrize("version", [1, 2])
def test_stored_release_is_updated_and_card_command_reproduces_update(directory_options, tmp_path, version):
    _, out, _, work = directory_options
    shutil.unpack_archive(ROOT / f"tests/fixtures/format-{version}.zip", tmp_path / "stored")
    stored = tmp_path / "stored/mined"
    output = str(build("sample", update=stored, out=out, work=work, workers=1))
    counts = read_metadata(out)["update"]
    assert counts["kept"] + counts["added"] == len(read_release_rows(out, "cleaned"))
    assert counts["kept"] + counts["removed"] == len(read_release_rows(stored, "cleaned"))
    assert all(
        f"lost {counts['removed']} and kept {counts['kept']}" in text for text in (output, read_card(out))
    )
    with chdir(out):
        assert (
            main([*shlex.split(read_metadata(out)["command"])[3:], "--work", str(work), "--out", "../again"])
            == 0
        )
    assert read_metadata(tmp_path / "again")["configs"] == read_metadata(out)["configs"]


def test_the_wheel_builds_the_sample_outside_the_checkout_without_torch(sample, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    for absent in ("torch", "transformers", "datasets", "sklearn"):
        (tmp_path / "site" / f"{absent}.py").write_text("raise ModuleNotFoundError")
    command = [sys.executable, "-m", "builder", "build", "sample", "--work", "work", "--workers", "1"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, check=True)
    assert read_files(tmp_path / "release") == read_files(sample)


def test_help_imports_no_heavy_library():
    imported = run_cli("build", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "argparse" in imported and "numpy" not in imported and "pyarrow" not in imported
