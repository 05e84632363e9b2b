"""Uploads a release to the Hub in one tagged commit, without overwriting files from other sources."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import get_token

from builder.publishing.hub import BranchMovedError, FileListing, Repository, translate_hub_errors
from builder.publishing.publication import Publication
from builder.release.manifest import Manifest, NotARelease, parse_manifest
from builder.release.overwrite import CorpusIdentity, OverwriteGuard
from builder.release.schema import METADATA_FILE
from builder.support.errors import BuilderError
from builder.support.progress import log_message


def upload_release(publication: Publication, private: bool, replace: bool) -> bool:
    """Commit and tag the publication. Return whether the repository changed."""
    with translate_hub_errors(publication.repository):
        if not get_token():
            raise BuilderError("You are not logged in to the Hub. Run `hf auth login`, or set HF_TOKEN.")
        repository = Repository(publication.repository)
        repository.create(private)
        head = repository.get_head()
        if private and not head.private:
            raise BuilderError(
                f"{repository.name} already exists and is public, so nothing was sent. "
                "Make it private in its settings on the Hub, or leave out --private."
            )
        is_tagged = _check_tag(repository, publication)
        remote_files = repository.list_files(head.commit)
        changed_names = publication.find_changed_files(remote_files)
        should_revert_edits = replace and changed_names
        if is_tagged and METADATA_FILE not in changed_names and not should_revert_edits:
            log_message(f"{repository.url} already holds this release. Nothing was changed.")
            if changed_names:
                log_message(
                    f"Edited on the Hub since: {', '.join(changed_names)}. --replace would undo that."
                )
            return False
        commit = head.commit
        if changed_names:
            commit = _update_files(repository, publication, commit, remote_files, changed_names, replace)
        if not is_tagged:
            repository.create_tag(commit, publication.tag)
            # `create_tag` keeps a concurrently created tag, which may point to another release.
            _check_tag(repository, publication)
        log_message(f"Published {repository.url}, tagged {publication.tag}.")
        return True


def _update_files(
    repository: Repository,
    publication: Publication,
    parent: str,
    remote_files: FileListing,
    changed_names: list[str],
    replace: bool,
) -> str:
    """Upload `changed_names` and delete the previous release's obsolete files. Return the new commit."""
    remote_manifest = _read_remote_manifest(repository, parent) if METADATA_FILE in remote_files else None
    published_names = remote_manifest.file_names if remote_manifest else []
    obsolete_names = [
        name
        for name in published_names
        if name in remote_files and name not in publication.manifest.file_names
    ]
    if not replace:
        replaced_names = [name for name in changed_names if name in remote_files] + obsolete_names
        _check_overwrite(repository, publication, parent, remote_manifest, remote_files, replaced_names)
    return _commit_files(repository, publication, parent, changed_names, obsolete_names)


def _check_tag(repository: Repository, publication: Publication) -> bool:
    """Return whether the publication's tag exists. Raise BuilderError if it points to another release."""
    if publication.tag not in repository.list_tags():
        return False
    if publication.find_changed_files(repository.list_files(publication.tag)):
        raise BuilderError(
            f"The tag {publication.tag} of {repository.name} names another release, and is never moved. "
            "Choose another with --tag."
        )
    return True


def _read_remote_manifest(repository: Repository, commit: str) -> Manifest | None:
    try:
        return parse_manifest(repository.read_file(commit, METADATA_FILE), repository.name)
    except NotARelease:
        return None


def _check_overwrite(
    repository: Repository,
    publication: Publication,
    commit: str,
    remote_manifest: Manifest | None,
    remote_files: FileListing,
    replaced_names: list[str],
) -> None:
    """Raise BuilderError if published data would be lost, or a replaced file is foreign or edited."""
    with TemporaryDirectory() as download_directory:

        @cache
        def download_file(name: str) -> Path:
            path = Path(download_directory, name.replace("/", "-"))
            if name in remote_files:
                path.write_bytes(repository.read_file(commit, name))
            return path

        guard = OverwriteGuard(remote_manifest, download_file, repository.name, "Publish under another name")
        guard.check_identity(CorpusIdentity.from_manifest(publication.manifest))
        unedited_names = (
            _find_unedited_files(repository, remote_manifest, remote_files) if remote_manifest else set()
        )
        if foreign_names := sorted(set(replaced_names) - unedited_names):
            raise BuilderError(
                f"{repository.name} holds files that `publish` did not put there, or that were edited since, "
                f"so nothing was sent. These would be overwritten or removed: {', '.join(foreign_names)}. "
                "Publish under another name, or add --replace."
            )
        guard.check_release(publication.directory)


def _find_unedited_files(
    repository: Repository, remote_manifest: Manifest, remote_files: FileListing
) -> set[str]:
    """Return the published release's file names, except those that differ from every tag of that release."""
    listings = map(repository.list_files, repository.list_tags())
    tagged_listings = [files for files in listings if files.get(METADATA_FILE) == remote_files[METADATA_FILE]]
    if not tagged_listings:
        # A run that was interrupted before tagging left only the manifest to compare with.
        tagged_listings = [remote_files]
    return {
        name
        for name in remote_manifest.file_names
        if any(files.get(name) == remote_files.get(name) for files in tagged_listings)
    }


def _commit_files(
    repository: Repository,
    publication: Publication,
    parent: str,
    upload_names: list[str],
    delete_names: list[str],
) -> str:
    message = f"Publish {publication.manifest.name} {publication.tag}"
    try:
        commit = repository.create_commit(
            parent, {name: publication.files[name] for name in upload_names}, delete_names, message
        )
    except BranchMovedError:
        # The new head may be this commit, if an earlier attempt succeeded and its response was lost.
        commit = repository.get_head().commit
    if publication.find_changed_files(repository.list_files(commit)):
        raise BuilderError(
            f"{repository.name} changed on the Hub while this release was being sent, and was left as it is. "
            f"Look at {repository.url}/commits/main, then run the same command to publish on top of it."
        )
    return commit
