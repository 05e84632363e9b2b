"""The steps of `publish`: validate a release and upload it to the Hugging Face Hub."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub.utils.tqdm import disable_progress_bars

from builder.pipelines.steps.arguments import validate_arguments
from builder.pipelines.steps.command_context import run_command
from builder.publishing.publication import prepare_publication
from builder.publishing.upload import upload_release
from builder.support.filesystem import StrPath
from builder.support.progress import log_message


@dataclass(frozen=True)
class PublishResult:
    repository: str
    tag: str
    # The size of each file of the release, in bytes.
    files: dict[str, int]
    # False after a dry run, and if the Hub already had the release.
    changed: bool


@validate_arguments
def publish(
    repository: str,
    *,
    release: StrPath = "release",
    dry_run: bool = False,
    private: bool = False,
    tag: str | None = None,
    allow_sample: bool = False,
    replace: bool = False,
    quiet: bool = False,
) -> PublishResult:
    """Upload a release to the dataset repository OWNER/NAME, in one tagged commit."""
    with run_command(quiet), prepare_publication(repository, Path(release), tag, allow_sample) as publication:
        if dry_run:
            log_message(f"{release} is valid. Files to upload to {repository}, tagged {publication.tag}:")
        with disable_progress_bars() if quiet else nullcontext():
            changed = not dry_run and upload_release(publication, private, replace)
        file_sizes = {name: path.stat().st_size for name, path in publication.files.items()}
        return PublishResult(repository, publication.tag, file_sizes, changed)
