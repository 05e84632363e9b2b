"""Downloads model files from the Hugging Face Hub into its local cache.

huggingface_hub is imported inside the functions, so commands that load no model do not pay for it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from builder.support.errors import BuilderError

# One day. poll() takes a 32-bit count of milliseconds, so a timeout above 24 days raises OverflowError.
MAX_TIMEOUT_SECONDS = 86_400
_ACCESS_CHECK_TIMEOUT_SECONDS = 15


def cap_request_timeouts() -> None:
    """Limit huggingface_hub's timeouts to MAX_TIMEOUT_SECONDS for the whole process.

    The library lets the environment's values override its timeout arguments, so its constants are changed.
    """
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_TIMEOUT_SECONDS)


@dataclass(frozen=True)
class ModelRepository:
    """A model repository on the Hub. Every method reports a failed request as a BuilderError."""

    repo_id: str
    # The sentence that ends every error message, such as "Or run with --no-comet."
    error_hint: str
    # Named in the error for a gated repository, such as "non-commercial use only".
    licence_terms: str | None = None

    def download_file(self, filename: str, revision: str | None = None) -> Path:
        """Return the file's path in the cached snapshot, downloading it only on a cache miss.

        A cached file is not revalidated, so it needs no network and all shards of a run use one revision.
        """
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        with self._guard_request():
            cached_path = try_to_load_from_cache(self.repo_id, filename, revision=revision)
            if isinstance(cached_path, str):
                return Path(cached_path)
            return Path(hf_hub_download(self.repo_id, filename, revision=revision))

    def check_access(self, filename: str) -> None:
        """Raise unless the file is cached or downloadable. Sends one HEAD request, with no retries."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

        with self._guard_request():
            if not isinstance(try_to_load_from_cache(self.repo_id, filename), str):
                url = hf_hub_url(self.repo_id, filename)
                get_hf_file_metadata(url, timeout=_ACCESS_CHECK_TIMEOUT_SECONDS)

    def fetch_latest_revision(self, filename: str, fallback_filename: str) -> str:
        """Return the latest commit hash, or the cached one if the Hub is unreachable.

        Downloads `filename`, or `fallback_filename` if the repository lacks it. Both are top-level files.
        """
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError

        with self._guard_request():
            try:
                path = hf_hub_download(self.repo_id, filename)
            except EntryNotFoundError:
                path = hf_hub_download(self.repo_id, fallback_filename)
        return Path(path).parent.name

    @contextmanager
    def _guard_request(self) -> Iterator[None]:
        """Cap the timeouts, and convert the client's exceptions to BuilderError."""
        import httpx2
        from huggingface_hub import errors

        cap_request_timeouts()
        try:
            yield
        except errors.GatedRepoError as error:
            terms = f", and licensed for {self.licence_terms}" if self.licence_terms else ""
            raise BuilderError(
                f"{self.repo_id} is gated{terms}. Accept its licence at "
                f"https://huggingface.co/{self.repo_id}, then log in with `hf auth login` or set HF_TOKEN. "
                f"{self.error_hint}"
            ) from error
        except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
            raise BuilderError(
                f"{self.repo_id} is neither a directory nor a model on the Hub that you can read. "
                f"Check the name and your login (`hf auth login`). {self.error_hint}"
            ) from error
        except (OSError, ValueError, errors.EntryNotFoundError, httpx2.HTTPError) as error:
            raise BuilderError(
                f"Could not download {self.repo_id} from the Hugging Face Hub: {error}\n"
                f"Check the connection, your login (`hf auth login`) and the disk space. {self.error_hint}"
            ) from error
