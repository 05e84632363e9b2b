"""Rate limits and tag listings, with the real Hub client against the loopback Hub."""

import math
import time

import pytest
from huggingface_hub import HfApi
from huggingface_hub.errors import RevisionNotFoundError

from builder.publishing.hub import Repository
from builder.release.write.mined import write_mined_release
from testbed.releases import create_mined_corpus
from tests.support import run_cli
from tests.support.hub import TOKEN, build_hub_environment, run_hub

REPOSITORY_NAME = "owner/corpus"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hub-api") / "release"
    write_mined_release(directory, create_mined_corpus())
    return directory


@pytest.fixture
def hub():
    with run_hub() as server:
        yield server


@pytest.fixture
def environment(hub, tmp_path):
    return build_hub_environment(hub, tmp_path / "hf")


def limit_first_request(hub, route, window_seconds):
    """Answer `route` with 429 for `window_seconds` after its first request. Return the statuses sent."""
    statuses = []
    deadline = None

    def intercept(handle_request):
        nonlocal deadline
        deadline = deadline or time.monotonic() + window_seconds
        remaining_seconds = deadline - time.monotonic()
        if remaining_seconds > 0:
            response = 429, {}, {"RateLimit": f'"api";r=0;t={math.floor(remaining_seconds)}'}
        else:
            response = handle_request()
        statuses.append(response[0])
        return response

    hub.interceptors[route] = intercept
    return statuses


def test_publish_waits_for_the_rate_limit_to_reset(hub, release, environment):
    statuses = {route: limit_first_request(hub, route, 1.5) for route in ("create", "commit", "tag")}
    run_cli("publish", REPOSITORY_NAME, "--release", release, env=environment)
    assert statuses == {"create": [429, 200], "commit": [429, 200], "tag": [429, 200]}


def test_rate_limit_beyond_the_max_delay_is_reported_with_its_duration(hub, release, environment):
    hub.inject_failure("commit", 429, retry_delay=3599)
    process = run_cli("publish", REPOSITORY_NAME, "--release", release, env=environment, check=False)
    assert process.returncode == 1
    assert "(429) for another 60 minutes" in process.stderr
    assert hub.calls.count("commit") == 1


def test_rate_limit_header_with_remaining_quota_is_ignored(hub, release, environment):
    failures = [(502, {}, {"RateLimit": '"api";r=499;t=9999'})]
    hub.interceptors["commit"] = lambda handle_request: failures.pop() if failures else handle_request()
    run_cli("publish", REPOSITORY_NAME, "--release", release, env=environment)
    assert hub.calls.count("commit") == 2


def test_files_are_listed_by_tag_name_because_target_commit_is_no_revision(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    remote = hub.add_repo(REPOSITORY_NAME, {"first.txt": b"1"})
    remote.tags["v1"] = remote.head
    remote.commit({"second.txt": b"2"})
    remote.tags["releases/v2"] = remote.head
    repository = Repository(REPOSITORY_NAME)
    assert repository.url.startswith(hub.url)
    listings = {tag: sorted(repository.list_files(tag)) for tag in repository.list_tags()}
    assert listings == {"v1": [".gitattributes", "first.txt"], "releases/v2": ["second.txt"]}
    first_tag = HfApi(endpoint=hub.url).list_repo_refs(REPOSITORY_NAME, repo_type="dataset").tags[0]
    with pytest.raises(RevisionNotFoundError):
        repository.list_files(first_tag.target_commit)
