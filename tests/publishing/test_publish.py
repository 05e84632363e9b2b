import json
import re
import shutil

import hf_xet
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from builder import publish as publish_release
from builder.release import parquet
from builder.release.corpus import ExclusionSummary
from builder.release.write import training
from builder.release.write.bitext import write_bitext_release
from builder.release.write.mined import write_mined_release
from builder.support.errors import BuilderError
from testbed.releases import (
    create_bitext_corpus,
    create_mined_corpus,
    create_random_pairs,
    read_config_rows,
    read_files,
    read_metadata,
    replace_parquet_file,
    run_datasets_script,
)
from tests.support import run_cli
from tests.support.hub import GITATTRIBUTES, TOKEN, build_hub_environment, run_hub

REPOSITORY = "owner/corpus"
# In seconds. `publish` fails immediately when Retry-After is this long.
EXCESSIVE_RETRY_DELAY = 10_000


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    directory = tmp_path_factory.mktemp("publish") / "release"
    write_mined_release(directory, create_mined_corpus())
    return directory


@pytest.fixture
def release_copy(release, tmp_path):
    return shutil.copytree(release, tmp_path / "copy")


@pytest.fixture
def hub():
    with run_hub() as server:
        yield server


@pytest.fixture
def publish(hub, release, tmp_path):
    def run_publish(*options, directory=release, succeeds=True, **env):
        env = build_hub_environment(hub, tmp_path / "hf") | env
        process_result = run_cli(
            "publish", REPOSITORY, "--release", directory, *options, env=env, check=False
        )
        assert (process_result.returncode == 0) == succeeds, process_result.stderr
        assert TOKEN not in process_result.stdout + process_result.stderr
        return process_result

    return run_publish


def get_expected_files(directory):
    card = (directory / "README.md").read_bytes().replace(b"OWNER/NAME", REPOSITORY.encode())
    assert f'"{REPOSITORY}"'.encode() in card
    return read_files(directory) | {".gitattributes": GITATTRIBUTES, "README.md": card}


def test_release_is_uploaded_in_one_tagged_commit_and_loads(hub, publish, release, release_copy, tmp_path):
    (release_copy / "notes.txt").write_text("mine")
    (release_copy / "cleaned" / "extra.parquet").write_text("mine")
    stdout = publish("--private", directory=release_copy).stdout
    repo = hub.repos[REPOSITORY]
    [(tag, commit)] = repo.tags.items()
    assert (repo.files, len(repo.commits), commit, repo.private) == (
        get_expected_files(release),
        2,
        repo.head,
        True,
    )
    assert stdout == f'load_dataset("{REPOSITORY}", revision="{tag}")\n'
    assert not any(TOKEN.encode() in content for content in read_files(tmp_path).values())
    loaded = run_datasets_script(
        f"""
        result = [
            list(load_dataset("{REPOSITORY}", "filtered", split="train")),
            list(load_dataset("{REPOSITORY}", "filtered", split="train", streaming=True)),
            list({stdout.strip()}["train"]),
        ]
        """,
        tmp_path,
        build_hub_environment(hub, tmp_path / "hf"),
    )
    assert loaded == [
        read_config_rows(release, "filtered"),
        read_config_rows(release, "filtered"),
        read_config_rows(release, "cleaned"),
    ]


def test_republishing_is_idempotent_and_preserves_remote_edits(hub, publish):
    publish()
    repo = hub.repos[REPOSITORY]
    repo.commit(repo.files | {"README.md": b"Edited"})
    hub.calls.clear()
    assert "Edited on the Hub since: README.md" in publish().stderr
    assert not {"commit", "tag", "upload"} & set(hub.calls)


def test_republishing_deletes_only_obsolete_shards(hub, publish, tmp_path, monkeypatch):
    foreign_files = {"notes.txt": b"mine", "extra/data.parquet": b"mine", ".gitignore": b"*.parquet"}
    repo = hub.add_repo(REPOSITORY, foreign_files)
    for module in (training, parquet):
        monkeypatch.setattr(module, "ROW_GROUP_SIZE", 1)
    out = tmp_path / "release"
    write_bitext_release(out, create_bitext_corpus(tmp_path / "first", scores=["labse"]))
    publish(directory=out)
    assert sum(name.startswith("default/") for name in repo.files) == 3
    write_bitext_release(out, create_bitext_corpus(tmp_path / "second", shard_rows=[30]))
    publish(directory=out)
    assert repo.files == get_expected_files(out) | foreign_files
    old_tag, _ = repo.tags
    loaded = run_datasets_script(
        f"""
        tables = [load_dataset("{REPOSITORY}", split="train", revision=tag) for tag in ("{old_tag}", None)]
        result = [(len(table), table.column_names[-1]) for table in tables]
        """,
        tmp_path,
        build_hub_environment(hub, tmp_path / "hf"),
    )
    assert loaded == [[50, "labse"], [30, "cometkiwi"]]


@pytest.mark.parametrize("kind", [{"git_hash": "sha256"}, {"git_hash": "sha256", "xet": True}])
def test_sha256_and_xet_repositories_are_uploaded_once(hub, publish, release, kind):
    repo = hub.add_repo(REPOSITORY, **kind)
    environment = {"HF_HUB_DISABLE_XET": "0"} if repo.xet else {}
    publish(**environment)
    assert "Nothing was changed" in publish(**environment).stderr
    expected = get_expected_files(release)
    for name in expected:
        if repo.xet and name.endswith(".parquet"):
            expected[name] = hf_xet.hash_files([str(release / name)])[0].hash.encode()
    assert (repo.files, len(repo.commits), list(repo.tags.values())) == (expected, 2, [repo.head])


def test_overwriting_foreign_files_requires_replace(hub, publish, release):
    foreign_files = {
        "README.md": b"Mine",
        "cleaned/data.parquet": b"Mine",
        "metadata.json": b'{"files": ["a.txt"]}',
    }
    repo = hub.add_repo(REPOSITORY, foreign_files | {"a.txt": b"Mine"})
    assert f"removed: {', '.join(foreign_files)}. " in publish(succeeds=False).stderr
    assert (len(repo.commits), hub.blobs) == (1, {})
    publish("--replace")
    assert repo.files == get_expected_files(release) | {"a.txt": b"Mine"}


def test_overwriting_another_corpus_requires_replace_unless_it_is_the_sample(hub, publish, tmp_path):
    sample, newer, tatar, bitext_release = tmp_path / "a", tmp_path / "b", tmp_path / "c", tmp_path / "d"
    write_mined_release(sample, create_mined_corpus(sample=True))
    write_mined_release(
        newer, create_mined_corpus(create_random_pairs(article_count=25), dump_date="2026-09-01")
    )
    write_mined_release(tatar, create_mined_corpus(language="tt"))
    write_bitext_release(bitext_release, create_bitext_corpus(tmp_path / "shards"))
    for directory in (sample, tatar):
        publish("--allow-sample", directory=directory)
    for directory in (sample, newer, bitext_release):
        stderr = publish("--allow-sample", directory=directory, succeeds=False).stderr
        assert "another corpus" in stderr
        assert "filtered/data.parquet" in stderr
    publish("--replace")
    publish(directory=newer)
    assert hub.repos[REPOSITORY].files == get_expected_files(newer)


def test_edited_card_is_published_and_remote_edit_is_protected(hub, publish, release_copy):
    publish()
    repo = hub.repos[REPOSITORY]
    card = (release_copy / "README.md").read_text(encoding="utf-8") + "\nТөҙөүсе: Айгөл\n"
    (release_copy / "README.md").write_text(card, encoding="utf-8-sig", newline="\r\n")
    publish(directory=release_copy)
    assert (repo.files["README.md"].decode(), len(repo.tags)) == (card.replace("OWNER/NAME", REPOSITORY), 2)
    repo.commit(repo.files | {"README.md": b"Edited"})
    (release_copy / "README.md").write_text(f"{card}More.", encoding="utf-8")
    assert "removed: README.md. " in publish(directory=release_copy, succeeds=False).stderr


def test_quiet_api_call_returns_tag_and_file_sizes(release, capsys):
    published = publish_release(REPOSITORY, release=str(release), tag="v1", dry_run=True, quiet=True)
    assert (published.tag, published.changed) == ("v1", False)
    assert published.files["metadata.json"] == (release / "metadata.json").stat().st_size
    assert capsys.readouterr() == ("", "")


def test_a_tag_is_never_moved(hub, publish, release, tmp_path):
    publish("--tag", "v1")
    write_mined_release(tmp_path / "other", create_mined_corpus(create_random_pairs(seed=1)))
    assert (
        "names another release" in publish("--tag", "v1", directory=tmp_path / "other", succeeds=False).stderr
    )
    assert hub.repos[REPOSITORY].files == get_expected_files(release)


def test_rerun_completes_interrupted_publish(hub, publish):
    hub.inject_failure("tag", 503, retry_delay=EXCESSIVE_RETRY_DELAY)
    assert "Run the same command again" in publish(succeeds=False).stderr
    publish()
    repo = hub.repos[REPOSITORY]
    assert (len(repo.commits), list(repo.tags.values())) == (2, [repo.head])


def test_transient_errors_and_lost_response_give_one_commit(hub, publish, release):
    hub.inject_failure("create", 429)
    hub.inject_failure("commit", 502, after_handling=True)
    hub.inject_failure("tag", 500, after_handling=True)
    publish()
    repo = hub.repos[REPOSITORY]
    assert (repo.files, len(repo.commits), list(repo.tags.values())) == (
        get_expected_files(release),
        2,
        [repo.head],
    )


def test_a_concurrent_change_is_reported_and_kept(hub, publish):
    repo = hub.add_repo(REPOSITORY)

    def commit_concurrently(handle_request):
        repo.commit(repo.files | {"README.md": b"Theirs"})
        return handle_request()

    hub.interceptors["commit"] = commit_concurrently
    assert "changed on the Hub" in publish(succeeds=False).stderr
    assert (repo.files["README.md"], repo.tags) == (b"Theirs", {})


@pytest.mark.parametrize(
    ("route", "status", "advice"),
    [("commit", 403, "write access"), ("upload", 403, "write access"), ("commit", 429, "limiting")],
)
def test_http_error_message_states_remedy(hub, publish, route, status, advice):
    hub.inject_failure(route, status, times=99, retry_delay=EXCESSIVE_RETRY_DELAY)
    assert advice in publish(succeeds=False).stderr
    assert len(hub.repos[REPOSITORY].commits) == 1


@pytest.mark.parametrize("token", ["", "hf_wrong"])
def test_missing_or_invalid_token_error_suggests_login(publish, token):
    assert "hf auth login" in publish(succeeds=False, HF_TOKEN=token).stderr


def test_private_option_rejects_public_repository(hub, publish):
    hub.add_repo(REPOSITORY)
    assert "is public" in publish("--private", succeeds=False).stderr
    assert not hub.blobs


def test_dry_run_lists_files_without_token_or_request(hub, publish, release):
    listed = [line.split()[1] for line in publish("--dry-run", HF_TOKEN="").stdout.splitlines()]
    assert (sorted(listed), hub.calls) == (sorted(read_files(release)), [])


def test_sample_requires_allow_sample(publish, tmp_path):
    write_mined_release(tmp_path / "sample", create_mined_corpus(sample=True))
    assert "--allow-sample" in publish(directory=tmp_path / "sample", succeeds=False).stderr
    publish("--allow-sample", "--dry-run", directory=tmp_path / "sample")


@pytest.mark.parametrize(
    ("name", "tag", "message"),
    [
        ("owner/bashkir_wikipedia_parallel", None, "named like the script"),
        ("corpus", None, "OWNER/NAME"),
        ("owner/a corpus", None, "OWNER/NAME"),
        (REPOSITORY, "v1/../x", "cannot be a tag"),
    ],
)
def test_invalid_repository_name_or_tag_is_rejected(release, name, tag, message):
    with pytest.raises(BuilderError, match=message):
        publish_release(name, release=release, tag=tag, dry_run=True)


def create_table_corruption(config, modify):
    name = f"{config}/data.parquet"
    return lambda directory: replace_parquet_file(directory, name, modify(pq.read_table(directory / name)))


def create_metadata_corruption(modify):
    def corrupt(directory):
        value = read_metadata(directory)
        modify(value)
        (directory / "metadata.json").write_text(json.dumps(value))

    return corrupt


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda directory: (directory / "scored/data.parquet").unlink(), "scored/data.parquet is missing"),
        (lambda directory: (directory / "cleaned/data.parquet").write_text("x"), "does not match its digest"),
        (lambda directory: (directory / "README.md").write_text("# Mine"), "no longer lists the configs"),
        (lambda directory: (directory / "metadata.json").unlink(), "has no metadata.json"),
        (lambda directory: (directory / "metadata.json").write_text("{"), "is not a release"),
        (create_metadata_corruption(lambda value: value.update(format_version=99)), "Upgrade the builder"),
        (
            create_metadata_corruption(lambda value: value["configs"]["cleaned"].update(rows=1)),
            "not the stated 1",
        ),
        (
            create_metadata_corruption(lambda value: value["files"].pop("README.md")),
            "does not list README.md",
        ),
        (
            create_metadata_corruption(
                lambda value: value["files"].update({"../a": {"sha256": "", "size": 0}})
            ),
            "no file of a",
        ),
        (
            create_table_corruption("filtered", lambda table: table.drop_columns("labse_cos")),
            "columns of filtered",
        ),
        (
            create_table_corruption("filtered", lambda table: table[::-1]),
            "filtered holds a row that scored lacks",
        ),
        (
            create_table_corruption(
                "scored", lambda table: table.set_column(3, "ba", pa.array("а" * len(table)))
            ),
            "cleaned lacks",
        ),
    ],
)
def test_corrupt_release_is_rejected(release_copy, corrupt, message):
    corrupt(release_copy)
    with pytest.raises(BuilderError, match=message):
        publish_release(REPOSITORY, release=release_copy, dry_run=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pairs": create_random_pairs(article_count=2)}, "lose at least"),
        ({"pairs": create_random_pairs(seed=1)}, "lose at least"),
        ({"dump_date": "2026-07-01"}, "from the dumps of 2026-08-01 to 2026-07-01"),
        ({"reviews_table": None}, "lose 1 of the reviews"),
        ({"excluded": None}, r"no longer exclude .*\(devtest\.txt\)"),
    ],
)
def test_publish_refuses_to_lose_pairs_dumps_reviews_or_test_sets(hub, publish, tmp_path, changes, message):
    curation = {
        "reviews_table": pa.table({"id": ["p1"], "verdict": ["good"], "reviewer": ["r0123456789ab"]}),
        "excluded": ExclusionSummary(files=["devtest.txt"], pairs=0),
    }
    write_mined_release(tmp_path / "stored", create_mined_corpus(**curation))
    write_mined_release(tmp_path / "new", create_mined_corpus(**curation | changes))
    publish(directory=tmp_path / "stored")
    assert re.search(message, publish(directory=tmp_path / "new", succeeds=False).stderr)
    assert hub.repos[REPOSITORY].files == get_expected_files(tmp_path / "stored")
    publish("--replace", directory=tmp_path / "new")
    assert hub.repos[REPOSITORY].files == get_expected_files(tmp_path / "new")
