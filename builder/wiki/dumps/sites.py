"""Sites, which are local directories or HTTP servers that hold dumps, and the files that they list."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol
from urllib.parse import unquote

import msgspec

from builder.support.download import fetch_text
from builder.support.errors import BuilderError
from builder.support.http_session import RequestRefusedError
from builder.support.progress import log_message
from builder.support.retries import is_transient_error
from builder.wiki.dumps.layouts import DATE_PATTERN, parse_file_name

CONTACT_HINT = (
    "Wikimedia requires a contact in the User-Agent, and may block or throttle clients that send none. "
    "Give your e-mail address or a URL with --contact, or set BUILDER_CONTACT. It is not published."
)
_EXPORTS_DIRECTORY = "other/mediawiki_content_current"
# A line of md5sum, sha1sum or sha256sum. It captures the digest and the file's base name.
_CHECKSUM_LINE = re.compile(r"^([0-9a-f]{32,64}) +\*?(?:\S*/)?(\S+)", re.MULTILINE)


class Site(Protocol):
    """Paths are relative to `location`. A directory's path is empty or ends with a slash."""

    location: str

    def list_directory(self, directory: str) -> list[str]: ...

    def read_text(self, path: str) -> str | None:
        """Return None if the file does not exist."""


class LocalSite:
    def __init__(self, location: str) -> None:
        self.location = location
        self.root = Path(location).expanduser().absolute()
        if not self.root.is_dir():
            raise BuilderError(f"{location} is not a directory. Give --dumps a directory of dumps, or a URL.")

    def list_directory(self, directory: str) -> list[str]:
        return sorted(path.name for path in (self.root / directory).glob("*"))

    def read_text(self, path: str) -> str | None:
        file = self.root / path
        return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else None


class RemoteSite:
    def __init__(self, location: str, contact: str | None) -> None:
        self.location = location.rstrip("/")
        self.contact = contact
        self._responses: dict[str, str | None] = {}
        self._has_sent_request = False

    def list_directory(self, directory: str) -> list[str]:
        """Return the names that the directory's HTML index links to."""
        try:
            index_html = self.read_text(directory) or ""
        except RequestRefusedError as error:
            if is_transient_error(error):
                raise
            # Many servers disable directory listings.
            return []
        links = re.findall(r'href="([^"?#]+)"', index_html)
        return [unquote(link).rstrip("/").rpartition("/")[2] for link in links]

    def read_text(self, path: str) -> str | None:
        if not (self.contact or self._has_sent_request):
            log_message(CONTACT_HINT)
        self._has_sent_request = True
        if path not in self._responses:
            self._responses[path] = fetch_text(f"{self.location}/{path}", self.contact)
        return self._responses[path]


class ListedFile(NamedTuple):
    """A file that a site holds or announces. `size` and `checksum` are the published ones."""

    path: str
    size: int | None = None
    checksum: str | None = None
    # Why the file is unusable, as a predicate to follow its path: "is missing".
    problem: str | None = None


class _StatusFile(msgspec.Struct):
    size: int | None = None
    sha1: str | None = None
    md5: str | None = None

    @property
    def checksum(self) -> str | None:
        if self.sha1:
            return f"sha1:{self.sha1}"
        return f"md5:{self.md5}" if self.md5 else None


class _StatusJob(msgspec.Struct):
    status: str
    files: dict[str, _StatusFile] = {}


class _DumpStatus(msgspec.Struct):
    """The schema of dumpstatus.json."""

    jobs: dict[str, _StatusJob]


def list_dates(site: Site, wiki: str) -> set[str]:
    """Return the dates, as YYYYMMDD or "latest", for which `site` has a directory or a file of `wiki`."""
    names = site.list_directory(f"{wiki}/") + site.list_directory(f"{_EXPORTS_DIRECTORY}/{wiki}/")
    directory_dates = {name.replace("-", "") for name in names if re.fullmatch(DATE_PATTERN, name)}
    file_names = map(parse_file_name, names + site.list_directory(""))
    file_dates = {name.date for name in file_names if name and name.wiki == wiki}
    return directory_dates | file_dates


def list_dump_files(site: Site, wiki: str, date: str) -> Iterator[dict[str, ListedFile]]:
    """For each directory that may hold the dump, yield its files by content name, such as "langlinks.sql"."""
    export_directory = f"{_EXPORTS_DIRECTORY}/{wiki}/{date[:4]}-{date[4:6]}-{date[6:]}/xml/bzip2/"
    for directory in (f"{wiki}/{date}/", export_directory, f"{wiki}/", ""):
        yield _list_dump_directory(site, directory, wiki, date, is_export=directory == export_directory)


def _list_dump_directory(
    site: Site, directory: str, wiki: str, date: str, is_export: bool
) -> dict[str, ListedFile]:
    """Merge the files that dumpstatus.json or the checksum lists announce with those that are present."""
    status_files = None if is_export else _read_dump_status(site, directory)
    checksums = _read_checksum_lists(site, directory, f"{wiki}-{date}")
    announced_files = [ListedFile(path) for path in checksums] if status_files is None else status_files
    # A server's listing may show files that are still being written. An export is complete once it has
    # its SHA256SUMS.
    if isinstance(site, RemoteSite) and (status_files is not None or is_export):
        present_files = announced_files
    else:
        present_files = [ListedFile(directory + name) for name in site.list_directory(directory)]
    announced = _index_by_content_name(announced_files, wiki, date)
    present = _index_by_content_name(present_files, wiki, date)
    files = {}
    for content_name in announced | present:
        file = _merge_entries(announced.get(content_name), present.get(content_name))
        files[content_name] = file._replace(checksum=file.checksum or checksums.get(file.path))
    return files


def _merge_entries(announced: ListedFile | None, present: ListedFile | None) -> ListedFile:
    if present is None:
        assert announced
        return announced._replace(problem=announced.problem or "is missing")
    # The published size and checksum do not apply to a decompressed or recompressed copy.
    if announced and announced.path == present.path:
        return announced
    return present


def _index_by_content_name(files: list[ListedFile], wiki: str, date: str) -> dict[str, ListedFile]:
    files_by_name = {}
    # A compressed file sorts after its decompressed copy, and so replaces it.
    for file in sorted(files, key=lambda file: file.path):
        name = parse_file_name(file.path.rpartition("/")[2])
        if name and name.wiki == wiki and name.date == date:
            files_by_name[name.content_name] = file
    return files_by_name


def _read_dump_status(site: Site, directory: str) -> list[ListedFile] | None:
    """Return the files of all jobs in the directory's dumpstatus.json, or None if it has none."""
    text = site.read_text(f"{directory}dumpstatus.json")
    if text is None:
        return None
    try:
        status = msgspec.json.decode(text, type=_DumpStatus)
    except msgspec.DecodeError as error:
        raise BuilderError(
            f"{site.location}/{directory}dumpstatus.json is not a dump's status file ({error}). "
            "Check --dumps; in a local directory, you may delete the file."
        ) from error
    files = []
    for job in status.jobs.values():
        problem = None if job.status == "done" else f"is unfinished (its job is {job.status})"
        for name, file in job.files.items():
            files.append(ListedFile(directory + name, file.size, file.checksum, problem))
    return files


def _read_checksum_lists(site: Site, directory: str, prefix: str) -> dict[str, str]:
    """Return the strongest listed checksum by path. Not every job in dumpstatus.json gives checksums."""
    list_names = {"md5": f"{prefix}-md5sums.txt", "sha1": f"{prefix}-sha1sums.txt", "sha256": "SHA256SUMS"}
    checksums = {}
    for algorithm, list_name in list_names.items():
        text = site.read_text(directory + list_name) or ""
        for digest, file_name in _CHECKSUM_LINE.findall(text):
            checksums[directory + file_name] = f"{algorithm}:{digest}"
    return checksums
