"""Resumable downloads against a loopback server."""

import hashlib
import random
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from builder.support.download import RemoteFile, download_files, fetch_text
from builder.support.errors import BuilderError
from builder.support.http_session import MAX_ATTEMPTS, HttpSession
from tests.support.file_server import FileServer

DATA = random.Random(0).randbytes(300_000)
CHECKSUM = f"sha1:{hashlib.sha1(DATA).hexdigest()}"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr("builder.support.retries.INITIAL_DELAY_SECONDS", 0.001)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/file").write_bytes(DATA)
    with FileServer(tmp_path / "site") as server:
        yield server


@pytest.fixture
def file(server, tmp_path):
    return RemoteFile(f"{server.url}/file", tmp_path / "downloads/file", len(DATA), CHECKSUM)


def get_range_headers(server):
    return [request.headers.get("Range") for request in server.requests]


def test_completed_file_is_not_downloaded_again(server, file):
    download_files([file])
    download_files([file])
    assert file.path.read_bytes() == DATA
    [request] = server.requests
    assert request.headers["User-Agent"].startswith("bashkir-wikipedia-parallel/")


def test_download_larger_than_free_space_fails_before_any_request(server, file):
    with pytest.raises(BuilderError, match=r"needs 1.00EB more in .*downloads, but its disk has .*B free"):
        download_files([RemoteFile(file.url, file.path, 10**18)])
    assert not server.requests


def test_dropped_connections_resume_while_they_make_progress(server, file):
    server.inject_failures("file", *["drop"] * 12)
    download_files([file])
    assert file.path.read_bytes() == DATA
    assert get_range_headers(server)[:3] == [None, "bytes=150000-", "bytes=225000-"]


def test_download_restarts_if_the_server_ignores_range(server, file):
    server.supports_ranges = False
    server.inject_failures("file", "drop")
    download_files([RemoteFile(file.url, file.path)])
    assert file.path.read_bytes() == DATA


@pytest.mark.parametrize(
    "failures", [["drop", "wrong-range"], ["drop", 416], [500, 502, 429], [(302, {"Location": "/file"})]]
)
def test_transient_failures_are_retried_without_a_checksum(server, file, failures):
    server.inject_failures("file", *failures)
    download_files([RemoteFile(file.url, file.path)])
    assert file.path.read_bytes() == DATA


def test_failed_download_resumes_in_the_next_run(server, file):
    server.inject_failures("file", "drop", *[503] * MAX_ATTEMPTS)
    with pytest.raises(BuilderError, match=r"503.*run again"):
        download_files([file])
    assert not file.path.exists()
    download_files([file])
    assert file.path.read_bytes() == DATA
    assert get_range_headers(server)[-1] == "bytes=150000-"


def test_partial_file_is_discarded_if_the_etag_changed(server, file):
    server.inject_failures("file", "drop", 403)
    with pytest.raises(BuilderError, match="403"):
        download_files([RemoteFile(file.url, file.path)])
    (server.root / "file").write_bytes(DATA[::-1])
    download_files([RemoteFile(file.url, file.path)])
    assert file.path.read_bytes() == DATA[::-1]


def test_complete_partial_file_is_verified_without_a_new_transfer(server, file):
    file.path.parent.mkdir()
    file.path.with_name(".file.partial").write_bytes(DATA)
    download_files([file])
    assert file.path.read_bytes() == DATA
    assert get_range_headers(server) == ["bytes=300000-"]


def test_corrupt_download_is_retried_once(server, file):
    server.inject_failures("file", "corrupt")
    download_files([file])
    assert file.path.read_bytes() == DATA


@pytest.mark.parametrize(
    ("content", "cause"), [(DATA[::-1], "checksum"), (DATA[:9], "size"), (DATA * 2, "size")], ids=range(3)
)
def test_persistently_corrupt_download_is_not_renamed_to_its_path(server, file, content, cause):
    (server.root / "file").write_bytes(content)
    with pytest.raises(BuilderError, match=f"corrupt.*{cause}"):
        download_files([file])
    assert not file.path.exists()


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_sets_the_delay(server, file, monkeypatch, as_date):
    delays = []
    monkeypatch.setattr(HttpSession, "sleep", lambda _, seconds: delays.append(seconds))
    header = formatdate(time.time() + 120, usegmt=True) if as_date else "120"
    server.inject_failures("file", (429, {"Retry-After": header}))
    download_files([file])
    assert 60 < max(delays) <= 120


def test_retry_after_beyond_the_max_delay_is_an_error(server, file):
    server.inject_failures("file", (503, {"Retry-After": "7200"}))
    with pytest.raises(BuilderError, match="120 minutes"):
        download_files([file])


def test_concurrency_is_limited_to_three_connections(server, file):
    server.header_delay = 0.1
    download_files([RemoteFile(file.url, file.path.with_name(str(index))) for index in range(8)])
    assert 2 <= server.peak_pending_count <= 3


def test_concurrent_downloads_of_one_path_share_one_transfer(server, file):
    server.header_delay = 0.2
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(download_files, [[file], [file]]))
    assert file.path.read_bytes() == DATA
    assert len(server.requests) == 1


def test_status_404_is_not_retried(server, file):
    with pytest.raises(BuilderError, match="absent is not on the server"):
        download_files([RemoteFile(f"{server.url}/absent", file.path)])
    assert len(server.requests) == 1
    assert fetch_text(f"{server.url}/absent") is None


def create_remote_files(server, directory, count):
    files = []
    for index in range(count):
        (server.root / f"part{index}").write_bytes(DATA)
        files.append(RemoteFile(f"{server.url}/part{index}", directory / f"part{index}", len(DATA), CHECKSUM))
    return files


@pytest.mark.parametrize(
    ("max_connections", "response", "delay_name"),
    [
        (2, 503, "body_delay"),
        (1, 429, "body_delay"),
        (1, 503, "header_delay"),
        (2, "disconnect", "body_delay"),
    ],
)
def test_all_files_finish_under_a_connection_limit(server, tmp_path, max_connections, response, delay_name):
    server.max_connections = max_connections
    server.overload_response = response
    # Each transfer outlasts a full series of retries.
    setattr(server, delay_name, 0.5)
    files = create_remote_files(server, tmp_path / "downloads", 4)
    download_files(files)
    assert [file.path.read_bytes() for file in files] == [DATA] * 4
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("failures", "message"),
    [
        ([404], "not on the server"),
        ([500] * 999, "500"),
        (["corrupt"] * 2, "corrupt"),
        ([(429, {"Retry-After": "7200"})], "120 minutes"),
    ],
)
def test_failed_file_does_not_cancel_running_or_queued_downloads(server, tmp_path, failures, message):
    server.body_delay = 0.2
    server.inject_failures("part0", *failures)
    failing_file, *other_files = create_remote_files(server, tmp_path / "downloads", 6)
    with pytest.raises(BuilderError, match=f"part0.*{message}"):
        download_files([failing_file, *other_files])
    assert [file.path.read_bytes() for file in other_files] == [DATA] * 5


def test_unavailable_server_does_not_get_a_series_of_retries_for_every_file(server, tmp_path):
    files = create_remote_files(server, tmp_path / "downloads", 12)
    for file in files:
        server.inject_failures(file.path.name, *[503] * 99)
    with pytest.raises(BuilderError, match="503"):
        download_files(files)
    assert len(server.requests) <= 3 * MAX_ATTEMPTS + 9
