"""The files and tag to publish, and the validation that needs neither a token nor a network."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from huggingface_hub import metadata_load
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from builder.publishing.hub import FileListing
from builder.readers.sentences import read_text
from builder.release.check import check_release
from builder.release.manifest import Manifest
from builder.release.render import write_text
from builder.release.schema import (
    CARD_FILE,
    GITATTRIBUTES_FILE,
    LOADING_SCRIPT_FILE,
    METADATA_FILE,
    REPOSITORY_PLACEHOLDER,
)
from builder.support.errors import BuilderError


@dataclass(frozen=True)
class Publication:
    repository: str
    tag: str
    directory: Path
    manifest: Manifest
    files: dict[str, Path]

    def find_changed_files(self, remote_files: FileListing) -> list[str]:
        """Return the names of the files that are missing from `remote_files` or differ there."""
        # The Hub keeps its own .gitattributes up to date, and the owner's other files may depend on it.
        return [
            name
            for name, path in self.files.items()
            if name not in remote_files
            or not (name == GITATTRIBUTES_FILE or remote_files[name].matches(path))
        ]


@contextmanager
def prepare_publication(
    repository: str, directory: Path, tag: str | None, allow_sample: bool
) -> Iterator[Publication]:
    """Validate the release and yield its publication, with a temporary card that names `repository`."""
    _check_repository_name(repository)
    if tag is not None and (not re.fullmatch(r"\w+([.-]\w+)*", tag, re.ASCII) or tag == "main"):
        raise BuilderError(f"{tag!r} cannot be a tag. Use letters, digits, dots and hyphens, as in v1.0.")
    manifest = check_release(directory)
    if manifest.sample and not allow_sample:
        raise BuilderError(
            f"{directory} holds pairs of the sample, whose text is model-written. "
            "Build a real corpus, or add --allow-sample to publish it anyway."
        )
    card = read_text(directory / CARD_FILE)
    digest = hashlib.sha256((directory / METADATA_FILE).read_bytes() + card.encode()).hexdigest()
    files = {name: directory / name for name in manifest.file_names if (directory / name).is_file()}
    with TemporaryDirectory() as temporary_directory:
        files[CARD_FILE] = Path(temporary_directory, CARD_FILE)
        write_text(files[CARD_FILE], card.replace(REPOSITORY_PLACEHOLDER, repository))
        if not _has_config_list(files[CARD_FILE], manifest):
            raise BuilderError(
                f"The YAML front matter of {directory / CARD_FILE} no longer lists the configs, "
                "so the data would not load. Restore the block between the `---` lines."
            )
        default_tag = f"{manifest.dump_date or 'release'}-{digest[:8]}"
        yield Publication(repository, tag or default_tag, directory, manifest, files)


def _has_config_list(card: Path, manifest: Manifest) -> bool:
    try:
        config_names = {config["config_name"] for config in (metadata_load(card) or {})["configs"]}
    except (yaml.YAMLError, ValueError, KeyError, TypeError):
        return False
    return config_names >= set(manifest.configs)


def _check_repository_name(repository: str) -> None:
    try:
        validate_repo_id(repository)
        _, name = repository.split("/")
    except ValueError as error:
        raise BuilderError(
            f"{repository!r} is not a valid repository name. Use OWNER/NAME, in letters, digits and - _ ."
        ) from error
    if name == Path(LOADING_SCRIPT_FILE).stem:
        raise BuilderError(
            f"`datasets` will not load a repository named like the script in it, {LOADING_SCRIPT_FILE}. "
            f"Use another name, such as {name.replace('_', '-')}."
        )
