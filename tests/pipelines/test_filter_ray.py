"""`filter --ray` on a two-node cluster with token authentication, bound to 127.0.0.1 only."""

import secrets
import shutil
import socket
import tempfile
from importlib.util import find_spec

import pytest

from testbed.releases import read_files
from tests.support import run_cli, run_failing_cli
from tests.support.filtering import (
    BASHKIR_PAIRS,
    generate_numbered_pairs,
    read_bitext_rows,
    start_filter,
    wait_for_shards,
    write_tsv,
)

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")


@pytest.fixture
def cluster(monkeypatch):
    # A short path, because Ray creates Unix sockets in it.
    ray_directory = tempfile.mkdtemp(prefix="ray")
    monkeypatch.setenv("RAY_TMPDIR", ray_directory)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Without this, Ray uses the address of the route to 8.8.8.8, and listens on all interfaces.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    # Set before the cluster starts, so that Ray neither reads nor creates ~/.ray/auth_token.
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    from ray._private import node, ray_constants
    from ray.cluster_utils import Cluster

    assert not ray_constants.ENABLE_RAY_CLUSTER
    # Even with the dashboard and statistics off, this server queries the cloud metadata addresses, and
    # reports that statistics are off.
    monkeypatch.setattr(node.Node, "start_api_server", lambda *_, **__: None)
    cluster = Cluster(enable_token_auth=True)
    # An explicit TPU count disables TPU detection, which would query Google's metadata address.
    node_options = {"node_ip_address": "127.0.0.1", "num_cpus": 2, "resources": {"TPU": 0}}
    try:
        cluster.add_node(**node_options, include_dashboard=False, no_monitor=True)
        cluster.add_node(**node_options)
        yield cluster
    finally:
        cluster.shutdown()
        shutil.rmtree(ray_directory, ignore_errors=True)


def test_release_equals_the_local_one_after_a_worker_dies(cluster, tmp_path):
    arguments = (
        "en-az",
        write_tsv(tmp_path / "a.tsv", generate_numbered_pairs(150)),
        "--no-comet",
        "--shard-size",
        5,
    )
    run_cli("filter", *arguments, "--out", tmp_path / "local", "--work", tmp_path / "local-work")
    ray_options = "--ray", cluster.address, "--out", tmp_path / "ray", "--work", tmp_path / "work"
    with start_filter(*arguments, *ray_options) as process:
        try:
            wait_for_shards(process, tmp_path / "work", 10)
            cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
            stderr = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode == 0, stderr
    assert "Workers on the Ray cluster: 2." in stderr
    assert "A Ray worker died" in stderr
    assert len(read_bitext_rows(tmp_path / "local")) > 50
    for name in ("default/train-00000-of-00001.parquet", "metadata.json", "README.md"):
        assert (tmp_path / "ray" / name).read_bytes() == (tmp_path / "local" / name).read_bytes()

    # A large shard is divided among a worker's processes. The rules drop most pairs, so few are encoded.
    copies = [(source, source) for source, _ in generate_numbered_pairs(300)]
    path = write_tsv(tmp_path / "copies.tsv", [*generate_numbered_pairs(9), *copies])
    arguments = ("en-az", path, "--no-comet", "--save-rejected", "--replace")
    run_cli("filter", *arguments, "--out", tmp_path / "local", "--work", tmp_path / "local-work")
    run_cli("filter", *arguments, *ray_options)
    assert read_files(tmp_path / "ray") == read_files(tmp_path / "local")

    # Test the pair classifier on the same cluster, because starting one is slow.
    arguments = (
        "ba-ru",
        write_tsv(tmp_path / "b.tsv", BASHKIR_PAIRS, "ba\tru"),
        "--save-rejected",
        "--replace",
    )
    run_cli("filter", *arguments, "--out", tmp_path / "local", "--work", tmp_path / "local-work")
    run_cli("filter", *arguments, *ray_options)
    assert read_files(tmp_path / "ray") == read_files(tmp_path / "local")


def test_address_without_a_cluster_is_refused_without_retries(tmp_path):
    file = write_tsv(tmp_path / "a.tsv", generate_numbered_pairs(1))
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{unused_socket.getsockname()[1]}", "local"):
            options = "--no-comet", "--ray", address, "--out", tmp_path / "out", "--work", tmp_path / "work"
            assert "Cannot join a Ray cluster" in run_failing_cli("filter", "en-az", file, *options)


def test_missing_or_wrong_token_is_reported_with_its_remedy(cluster, tmp_path, monkeypatch):
    path = write_tsv(tmp_path / "a.tsv", generate_numbered_pairs(1))
    options = "--no-comet", "--ray", cluster.address, "--out", tmp_path / "out", "--work", tmp_path / "work"
    wrong_token = secrets.token_hex(32)
    cases = [
        ({}, "has no token"),
        ({"RAY_AUTH_TOKEN": wrong_token}, "token is missing or incorrect"),
        ({"RAY_AUTH_MODE": "disabled"}, "token is missing or incorrect"),
        ({"RAY_AUTH_TOKEN_PATH": str(tmp_path / "absent")}, "file cannot be opened"),
    ]
    with monkeypatch.context() as client:
        client.delenv("RAY_AUTH_TOKEN")
        client.delenv("RAY_AUTH_TOKEN_PATH", raising=False)
        # Hide the user's own ~/.ray/auth_token.
        client.setenv("HOME", str(tmp_path))
        for variables, cause in cases:
            stderr = run_failing_cli("filter", "en-az", path, *options, env=variables)
            assert cause in stderr
            assert "ray get-auth-token" in stderr
            assert wrong_token not in stderr
    assert not (tmp_path / "out").exists()
