import pytest
from huggingface_hub import constants

from builder.models.hub import MAX_TIMEOUT_SECONDS, ModelRepository, cap_request_timeouts
from builder.support.errors import BuilderError
from tests.support.model_hub import COMMIT, serve_model_hub

REPOSITORY = ModelRepository("owner/encoder", error_hint="Or omit --encoder.")
NEW_COMMIT = "1" * 40


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    model_directory = tmp_path / "model"
    model_directory.mkdir()
    (model_directory / "config.json").write_bytes(b"{}")
    with serve_model_hub(model_directory, tmp_path, monkeypatch) as server:
        yield server


@pytest.mark.parametrize("variable", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_download_succeeds_with_oversized_timeout(monkeypatch, variable):
    # huggingface_hub copies the environment variable into this constant on import.
    monkeypatch.setattr(constants, variable, 1_500_000_000)
    assert REPOSITORY.download_file("config.json").read_bytes() == b"{}"
    assert getattr(constants, variable) == MAX_TIMEOUT_SECONDS


def test_timeout_below_cap_is_unchanged(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 30)
    cap_request_timeouts()
    assert constants.HF_HUB_ETAG_TIMEOUT == 30


@pytest.mark.parametrize("revision", [None, COMMIT])
def test_cached_file_needs_no_request(hub, revision):
    path = REPOSITORY.download_file("config.json", revision)
    assert path.parent.name == COMMIT
    hub.requests.clear()
    assert REPOSITORY.download_file("config.json", revision) == path
    assert not hub.requests


def test_latest_revision_tracks_hub_and_uses_fallback_file(hub):
    assert REPOSITORY.fetch_latest_revision("modules.json", "config.json") == COMMIT
    hub.commit = NEW_COMMIT
    assert REPOSITORY.fetch_latest_revision("modules.json", "config.json") == NEW_COMMIT


def test_latest_revision_comes_from_cache_when_hub_is_unreachable(hub):
    REPOSITORY.download_file("config.json")
    hub.shutdown()
    hub.server_close()
    assert REPOSITORY.fetch_latest_revision("config.json", "modules.json") == COMMIT


def test_missing_file_error_names_repository_and_hint():
    with pytest.raises(BuilderError, match=r"(?s)download owner/encoder.*vocab\.txt.*Or omit --encoder\.$"):
        REPOSITORY.download_file("vocab.txt")
