"""A client for one dataset repository on the Hugging Face Hub, with retries and actionable error messages."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import httpx2
from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    RepoFile,
    get_session,
    hf_hub_url,
    hf_raise_for_status,
)
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from builder.support.errors import BuilderError
from builder.support.filesystem import compute_file_hash
from builder.support.retries import call_with_retries, find_http_error, get_http_status, get_requested_delay

_RETRY_HINT = "Run the same command again later; it resumes where it stopped."


class BranchMovedError(Exception):
    """The branch no longer points to the parent of the new commit."""


class Head(NamedTuple):
    """The commit id of the main branch, and the visibility of the repository."""

    commit: str
    private: bool


class Digest(NamedTuple):
    """The hash of a remote file. Its kind depends on the storage: LFS ("sha256"), Xet or a git blob."""

    kind: Literal["sha256", "xet", "git"]
    value: str

    @classmethod
    def from_repo_file(cls, file: RepoFile) -> "Digest":
        if file.lfs:
            return cls("sha256", file.lfs.sha256)
        if file.xet_hash:
            return cls("xet", file.xet_hash)
        return cls("git", file.blob_id)

    def matches(self, path: Path) -> bool:
        if self.kind == "sha256":
            return self.value == compute_file_hash(path)
        if self.kind == "xet":
            # huggingface_hub installs it on every platform for which it has a wheel.
            import hf_xet  # type: ignore[import-untyped]

            return bool(self.value == hf_xet.hash_files([str(path)])[0].hash)
        algorithm = "sha256" if len(self.value) == 64 else "sha1"
        blob_header = b"blob %d\0" % path.stat().st_size
        return self.value == compute_file_hash(path, algorithm, prefix=blob_header)


# By path in the repository.
FileListing = dict[str, Digest]


class Repository:
    def __init__(self, name: str) -> None:
        self.name = name
        self._api = HfApi()
        self.url = f"{self._api.endpoint}/datasets/{name}"

    def create(self, private: bool) -> None:
        """Create the repository unless it exists."""
        self._call_api(self._api.create_repo, private=private or None, exist_ok=True)

    def get_head(self) -> Head:
        info = self._call_api(self._api.repo_info)
        return Head(str(info.sha), bool(info.private))

    def list_tags(self) -> list[str]:
        """Return the tag names. A tag's `target_commit` is the id of the tag object, not a revision."""
        return [tag.name for tag in self._call_api(self._api.list_repo_refs).tags]

    def list_files(self, revision: str) -> FileListing:
        def list_entries() -> list[object]:
            # The iterator sends its requests lazily, so it must be consumed inside the retried call.
            tree = self._api.list_repo_tree(self.name, repo_type="dataset", revision=revision, recursive=True)
            return list(tree)

        entries = call_with_retries(list_entries)
        return {entry.path: Digest.from_repo_file(entry) for entry in entries if isinstance(entry, RepoFile)}

    def read_file(self, revision: str, file_name: str) -> bytes:
        def fetch_content() -> bytes:
            url = hf_hub_url(self.name, file_name, repo_type="dataset", revision=revision)
            response = get_session().get(url, headers=build_hf_headers(), timeout=60)
            hf_raise_for_status(response)
            return response.content

        return call_with_retries(fetch_content)

    def create_commit(
        self, parent_commit: str, added_files: Mapping[str, Path], deleted_names: Sequence[str], message: str
    ) -> str:
        """Return the id of the new commit. Raise BranchMovedError if the head is not `parent_commit`."""
        additions = [CommitOperationAdd(name, path) for name, path in added_files.items()]
        deletions = [CommitOperationDelete(name, is_folder=False) for name in deleted_names]
        # Without `gitignore_content`, a .gitignore on the Hub would silently keep files out of the commit.
        self._call_api(
            self._api.preupload_lfs_files, additions=additions, gitignore_content="#", free_memory=False
        )
        try:
            info = self._call_api(
                self._api.create_commit,
                operations=[*additions, *deletions],
                commit_message=message,
                parent_commit=parent_commit,
            )
        except HfHubHTTPError as error:
            if get_http_status(error) in (409, 412):
                raise BranchMovedError from error
            raise
        return str(info.oid)

    def create_tag(self, commit: str, tag: str) -> None:
        """Tag `commit`. An existing tag of that name is left unchanged."""
        self._call_api(self._api.create_tag, tag=tag, revision=commit, exist_ok=True)

    def _call_api(self, method: Callable[..., Any], **arguments: object) -> Any:
        return call_with_retries(lambda: method(self.name, repo_type="dataset", **arguments))


@contextmanager
def translate_hub_errors(repository_name: str) -> Iterator[None]:
    """Convert the errors of the Hub client into BuilderError."""
    try:
        yield
    except (httpx2.HTTPError, RuntimeError, ValueError, ImportError) as error:
        raise BuilderError(_describe_error(error, repository_name)) from error


def _describe_error(error: BaseException, repository_name: str) -> str:
    http_error = find_http_error(error)
    status = get_http_status(error)
    server_message = getattr(http_error, "server_message", None)
    status_detail = f"{status}: {server_message}" if server_message else str(status)
    if status == 401:
        return (
            "The Hub did not accept your token (401). Run `hf auth login`, or set HF_TOKEN to a valid token."
        )
    if status == 403:
        return (
            f"The Hub forbids this token to write to {repository_name} ({status_detail}). "
            "Use a token with write access, and an OWNER that is you or an organisation of yours."
        )
    if status == 429:
        delay = get_requested_delay(error)
        duration = f" for another {math.ceil(delay / 60)} minutes" if delay > 0 else ""
        return f"The Hub is limiting your requests (429){duration}. {_RETRY_HINT}"
    if status and status >= 500:
        return f"The Hub keeps failing ({status}). {_RETRY_HINT}"
    if status:
        return f"The Hub refused to publish {repository_name} ({status_detail})."
    if http_error:
        error_name = type(http_error).__name__
        return f"The Hub could not be reached ({error_name}). Check the connection. {_RETRY_HINT}"
    return f"Publishing {repository_name} failed: {error}"
