"""Obtaining the verified dump files of a build, from a local directory or by downloading them."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from builder.support.download import RemoteFile, download_files
from builder.support.errors import BuilderError
from builder.support.http_session import RequestRefusedError
from builder.support.progress import log_message
from builder.support.user_agent import build_user_agent
from builder.support.work_directory import Stage, WorkDirectory, compute_fingerprint, get_cached_checksum
from builder.wiki.dumps.chunks import read_chunks
from builder.wiki.dumps.layouts import DATE_PATTERN, DumpPart, Dumps, get_database_name
from builder.wiki.dumps.links import read_completion_date
from builder.wiki.dumps.selection import DEFAULT_DATE, DumpSelection, ListedPart, select_dump
from builder.wiki.dumps.sites import CONTACT_HINT, ListedFile, LocalSite, RemoteSite

__all__ = ["DEFAULT_DATE", "Dumps", "find_dumps", "resolve_contact"]

WIKIMEDIA_URL = "https://dumps.wikimedia.org"
_LocalPaths = dict[ListedFile, Path]


def find_dumps(
    location: str | None,
    date: str | None,
    source_code: str,
    target_code: str,
    download_directory: Path,
    contact: str | None = None,
    check_date: Callable[[str], None] = lambda _date: None,
) -> Dumps:
    """Return the dumps of two languages. `location` is a directory or a URL, by default Wikimedia's.

    `check_date` receives the selected date, as YYYYMMDD, before any download, and may raise.
    """
    if date and not re.fullmatch(DATE_PATTERN, date):
        raise BuilderError(f"date must be YYYYMMDD or latest, got {date!r}. Correct --date.")
    date = date.replace("-", "") if date else None
    location = location or WIKIMEDIA_URL
    wikis = (get_database_name(source_code), get_database_name(target_code))
    records = Stage(download_directory / "records")
    if _is_url(location):
        server = RemoteSite(location, resolve_contact(location, contact))
        try:
            selection, paths = _download_dump(
                server, date, wikis, WorkDirectory(download_directory), records, check_date
            )
        except RequestRefusedError as error:
            if error.status in (403, 429) and not server.contact:
                raise BuilderError(f"{error}\n{CONTACT_HINT}") from error
            raise
    else:
        site = LocalSite(location)
        selection = select_dump(site, date, wikis)
        paths = {file: site.root / file.path for file in selection.files}
    date = _resolve_date(selection, paths)
    check_date(date)
    checksums = _verify_checksums(paths, records)
    return Dumps(
        date,
        _get_local_parts(selection.source_parts, paths),
        _get_local_parts(selection.target_parts, paths),
        paths[selection.langlinks],
        checksums,
    )


def resolve_contact(location: str | None, contact: str | None) -> str | None:
    """Return the validated contact to send to `location`, or None if it is a directory or there is none."""
    if not _is_url(location or WIKIMEDIA_URL):
        return None
    contact = contact or os.environ.get("BUILDER_CONTACT")
    # Raises if Wikimedia would not recognise the contact.
    build_user_agent(contact)
    return contact


def _is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def _download_dump(
    server: RemoteSite,
    date: str | None,
    wikis: tuple[str, str],
    downloads: WorkDirectory,
    records: Stage,
    check_date: Callable[[str], None],
) -> tuple[DumpSelection, _LocalPaths]:
    # A dated dump never changes but does expire, so the server is not queried while the files are local.
    # A record holds the selection, and its directory relative to `downloads`.
    record = records.load(
        compute_fingerprint(server.location, date or DEFAULT_DATE, wikis), tuple[DumpSelection, str]
    )
    if record and (downloads.path / record[1]).is_dir():
        selection = record[0]
    else:
        selection = select_dump(server, date, wikis)
    check_date(selection.date)
    if not selection.is_indexed:
        log_message(
            f"The dump of {selection.date} has no multistream index, so every page is read, which is slower."
        )
    # Keyed by checksum where there is one, so that mirrors share identical files.
    file_identities = [(Path(file.path).name, file.checksum or server.location) for file in selection.files]
    stage = downloads.open_stage("-".join(wikis), file_identities, recent_key_count=1)
    paths = _download_into_stage(server, selection.files, stage)
    relative_directory = stage.directory.relative_to(downloads.path).as_posix()
    records.save(compute_fingerprint(server.location, selection.date, wikis), (selection, relative_directory))
    return selection, paths


def _download_into_stage(server: RemoteSite, files: list[ListedFile], stage: Stage) -> _LocalPaths:
    """Download the files that `stage` lacks or holds a corrupt copy of."""
    paths = {file: stage.directory / Path(file.path).name for file in files}
    remote_files = []
    for file, path in paths.items():
        if path.exists() and not _is_valid_download(file, path, stage):
            path.unlink()
        remote_files.append(RemoteFile(f"{server.location}/{file.path}", path, file.size, file.checksum))
    download_files(remote_files, server.contact)
    for file, path in paths.items():
        if not file.checksum:
            stage.record_checksum(path.name)
    return paths


def _is_valid_download(file: ListedFile, path: Path, stage: Stage) -> bool:
    if file.checksum:
        return file.checksum == _get_local_checksum(file, path)
    return stage.has_valid_checksum(path.name)


def _verify_checksums(paths: _LocalPaths, records: Stage) -> dict[str, str]:
    """Return the checksum of each local file by name. Raise BuilderError for a corrupt file."""
    checksums = {path.name: _get_local_checksum(file, path) for file, path in paths.items()}
    for file, path in paths.items():
        if file.checksum not in (None, checksums[path.name]):
            # The user may have recompressed or edited the dump. One full read tells that from corruption.
            log_message(
                f"{path} differs from its published checksum. It is used if it decompresses without errors."
            )
            records.load_or_compute(
                compute_fingerprint(checksums[path.name]), int, partial(_measure_decompressed_size, path)
            )
    return checksums


def _get_local_checksum(file: ListedFile, path: Path) -> str:
    """Return the checksum of `path`, in the algorithm of the published checksum if there is one."""
    algorithm = file.checksum.partition(":")[0] if file.checksum else "sha1"
    return get_cached_checksum(path, algorithm)


def _measure_decompressed_size(path: Path) -> int:
    return sum(map(len, read_chunks(path)))


def _resolve_date(selection: DumpSelection, paths: _LocalPaths) -> str:
    """Return the date as YYYYMMDD. Files named "latest" take the date of their langlinks table."""
    if selection.date != "latest":
        return selection.date
    path = paths[selection.langlinks]
    date = read_completion_date(path)
    if not date:
        raise BuilderError(
            f"{path} has no completion date. Replace 'latest' in the file names with the date."
        )
    return date


def _get_local_parts(parts: list[ListedPart], paths: _LocalPaths) -> list[DumpPart]:
    return [
        DumpPart(paths[xml_file], paths[index_file] if index_file else None) for xml_file, index_file in parts
    ]
