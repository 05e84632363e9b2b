"""Selecting the date and the layout of the dump to read, from what a site lists."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from builder.support.errors import BuilderError
from builder.support.progress import log_message
from builder.wiki.dumps.layouts import find_missing_part_number, get_index_name, group_by_layout
from builder.wiki.dumps.sites import ListedFile, LocalSite, RemoteSite, Site, list_dates, list_dump_files

DEFAULT_DATE = "20260801"


class ListedPart(NamedTuple):
    xml_file: ListedFile
    index_file: ListedFile | None


class DumpSelection(NamedTuple):
    """A complete set of files of one date: the pages of both wikis, and the source wiki's langlinks."""

    date: str
    source_parts: list[ListedPart]
    target_parts: list[ListedPart]
    langlinks: ListedFile

    @property
    def files(self) -> list[ListedFile]:
        parts = self.source_parts + self.target_parts
        part_files = [file for part in parts for file in part if file]
        return [*part_files, self.langlinks]

    @property
    def is_indexed(self) -> bool:
        return _has_all_indexes(self.source_parts + self.target_parts)


class _IncompleteDumpError(Exception):
    """A file of a dump is missing or unfinished. The message names it."""


def select_dump(site: Site, date: str | None, wikis: tuple[str, str]) -> DumpSelection:
    """Select the dump of the (source, target) `wikis`. `date` is YYYYMMDD, "latest" or None."""
    selector = _DumpSelector(site, wikis)
    if date is None:
        return selector.select_default()
    if date == "latest":
        return selector.select_latest()
    return selector.select_date(date)


class _DumpSelector:
    def __init__(self, site: Site, wikis: tuple[str, str]) -> None:
        self._site = site
        self._wikis = wikis
        # Why each date that was tried is incomplete.
        self._problems: list[str] = []

    def select_date(self, date: str) -> DumpSelection:
        selection = next(self._iter_complete([date]), None)
        if selection is None:
            raise self._create_error(date)
        return selection

    def select_latest(self) -> DumpSelection:
        return self._select_newest(max_older_dates=1)

    def select_default(self) -> DumpSelection:
        """Select DEFAULT_DATE while the site has it, unless a server has only its unindexed files."""
        if isinstance(self._site, LocalSite):
            return self._select_local_default()
        default = next(self._iter_complete([DEFAULT_DATE]), None)
        location = self._site.location
        if default is None:
            newest = self._select_newest(max_older_dates=None)
            log_message(f"The default dump, {DEFAULT_DATE}, is no longer at {location}. Using {newest.date}.")
            return newest
        # The unindexed content export of a date outlives its multistream dump.
        replacement = self._find_indexed_replacement(default)
        if replacement is None:
            return default
        log_message(
            f"The default dump, {DEFAULT_DATE}, has no index at {location}. Using {replacement.date}. "
            f"To read the unindexed dump, give --date {DEFAULT_DATE}."
        )
        return replacement

    def _select_local_default(self) -> DumpSelection:
        if not all(DEFAULT_DATE in list_dates(self._site, wiki) for wiki in self._wikis):
            return self.select_latest()
        default = self.select_date(DEFAULT_DATE)
        if replacement := self._find_indexed_replacement(default):
            log_message(f"The default dump, {DEFAULT_DATE}, has no index, but --date {replacement.date} has.")
        return default

    def _find_indexed_replacement(self, selection: DumpSelection) -> DumpSelection | None:
        """If `selection` is unindexed, return the newest indexed dump of a later date."""
        if selection.is_indexed:
            return None
        later_dates = [date for date in self._list_dates_newest_first() if date > selection.date]
        return _find_first_indexed(self._iter_complete(later_dates))

    def _select_newest(self, max_older_dates: int | None) -> DumpSelection:
        """Select the newest complete dump or, on a server, an indexed one up to `max_older_dates` before it.

        A server publishes a month's indexed files last, and an unindexed dump is far slower to read.
        """
        selections = self._iter_complete(self._list_dates_newest_first())
        newest = next(selections, None)
        if newest is None:
            raise self._create_error(None)
        if newest.is_indexed or not isinstance(self._site, RemoteSite):
            return newest
        indexed = _find_first_indexed(islice(selections, max_older_dates))
        if indexed is None:
            return newest
        log_message(f"The dump of {newest.date} has no index yet. To use it, give --date {newest.date}.")
        return indexed

    def _iter_complete(self, dates: list[str]) -> Iterator[DumpSelection]:
        source_wiki, target_wiki = self._wikis
        for date in dates:
            try:
                source_parts = _find_page_parts(self._site, source_wiki, date)
                target_parts = _find_page_parts(self._site, target_wiki, date)
                langlinks = _find_langlinks(self._site, source_wiki, date)
            except _IncompleteDumpError as error:
                self._problems.append(str(error))
            else:
                yield DumpSelection(date, source_parts, target_parts, langlinks)

    def _list_dates_newest_first(self) -> list[str]:
        """Return at least one date, so that an error can name a missing file."""
        source_wiki, target_wiki = self._wikis
        listed_dates = list_dates(self._site, source_wiki) or list_dates(self._site, target_wiki)
        dates = sorted(listed_dates - {"latest"}, reverse=True)
        # On a server the files named "latest" are replaced one at a time, and so mix dates.
        if "latest" in listed_dates and isinstance(self._site, LocalSite):
            dates.append("latest")
        return dates or [DEFAULT_DATE]

    def _create_error(self, requested_date: str | None) -> BuilderError:
        for_date = f" for {requested_date}" if requested_date else ""
        return BuilderError(
            f"{self._site.location} has no complete dump of {' and '.join(self._wikis)}{for_date}: "
            f"{self._problems[0]}. {self._describe_remedy()}"
        )

    def _describe_remedy(self) -> str:
        if isinstance(self._site, RemoteSite):
            return (
                "Dumps take days to finish and expire after some months. Use --date latest, "
                f"or give --date one of those listed at {self._site.location}/{self._wikis[1]}/"
            )
        descriptions = []
        for wiki in self._wikis:
            dates = ", ".join(sorted(list_dates(self._site, wiki)))
            descriptions.append(f"{wiki} {dates or 'none'}")
        return (
            f"Dates there: {'; '.join(descriptions)}. "
            "Add the missing files, give another --date, or omit --dumps to download."
        )


def _find_first_indexed(selections: Iterable[DumpSelection]) -> DumpSelection | None:
    return next((selection for selection in selections if selection.is_indexed), None)


def _has_all_indexes(parts: list[ListedPart]) -> bool:
    return all(part.index_file for part in parts)


def _find_page_parts(site: Site, wiki: str, date: str) -> list[ListedPart]:
    """Return the parts of the first complete layout, preferring one that has all its indexes."""
    problems = []
    complete_layouts = []
    for files in list_dump_files(site, wiki, date):
        for part_names in group_by_layout(files):
            layout_problems = _list_layout_problems(files, part_names, wiki)
            problems += layout_problems
            if not layout_problems:
                parts = [ListedPart(files[name], _find_index(files, name)) for name in part_names]
                complete_layouts.append(parts)
        # A server has indexes only in the first directory, so further requests would find nothing better.
        if complete_layouts and isinstance(site, RemoteSite):
            break
    if complete_layouts:
        return max(complete_layouts, key=_has_all_indexes)
    missing_dump = f"{wiki}-{date}-pages-articles-multistream.xml.bz2 is missing"
    raise _IncompleteDumpError(problems[0] if problems else missing_dump)


def _list_layout_problems(files: dict[str, ListedFile], part_names: list[str], wiki: str) -> list[str]:
    part_files = [files[name] for name in part_names]
    problems = [f"{file.path} {file.problem}" for file in part_files if file.problem]
    if part_number := find_missing_part_number(part_names):
        problems.append(f"part {part_number} of the pages of {wiki} is missing")
    return problems


def _find_index(files: dict[str, ListedFile], part_name: str) -> ListedFile | None:
    # The offsets in an index refer to the bz2 file, not to a decompressed copy.
    if not files[part_name].path.endswith(".bz2"):
        return None
    index = files.get(get_index_name(part_name) or "")
    return index if index and not index.problem else None


def _find_langlinks(site: Site, wiki: str, date: str) -> ListedFile:
    problems = []
    for files in list_dump_files(site, wiki, date):
        if langlinks := files.get("langlinks.sql"):
            if not langlinks.problem:
                return langlinks
            problems.append(f"{langlinks.path} {langlinks.problem}")
    raise _IncompleteDumpError(problems[0] if problems else f"{wiki}-{date}-langlinks.sql.gz is missing")
