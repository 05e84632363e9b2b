"""Pair the articles of two wikis by their language links."""

from collections import Counter
from contextlib import closing
from pathlib import Path

from builder.languages import Profile
from builder.support.cache import delete_database
from builder.support.errors import BuilderError
from builder.support.progress import create_progress_bar
from builder.support.work_directory import WorkDirectory
from builder.support.workers import WorkerPool
from builder.wiki.dumps.layouts import DumpPart, Dumps, get_database_name
from builder.wiki.dumps.links import create_wrong_wiki_error, read_links
from builder.wiki.dumps.pages import KeyField, read_header
from builder.wiki.reader import PageReader, get_extraction_inputs
from builder.wiki.store import LinkedArticles, PageMetadata, PageStore, Side, open_store

# Increment this whenever link resolution, the link counts or the store's schema change.
LINKING_VERSION = 1
MAX_REDIRECTS = 4
MAX_REPORTED_TEMPLATES = 30

_Counts = dict[str, int]


def read_linked_articles(
    dumps: Dumps, source: Profile, target: Profile, work: WorkDirectory, workers: WorkerPool
) -> LinkedArticles:
    """Extract the linked article pairs into `work`, reusing or resuming a run with the same inputs."""
    inputs = (LINKING_VERSION, dumps.checksums, get_extraction_inputs(source), get_extraction_inputs(target))
    stage = work.open_stage("articles", *inputs, recent_key_count=2)
    database_path = stage.directory / "articles.sqlite"
    # The `counts` and `lost_to_templates` of LinkedArticles.
    summary = stage.load("summary", tuple[_Counts, dict[str, _Counts]])
    if not (summary and stage.has_valid_checksum(database_path.name)):
        if summary:
            # The database was complete but no longer matches its checksum, so any row may be corrupt.
            delete_database(database_path)
        with open_store(database_path) as store:
            source_wiki = _WikiLoader("source", source, dumps.source, store, work, workers)
            target_wiki = _WikiLoader("target", target, dumps.target, store, work, workers)
            links = read_links(dumps.langlinks_path, get_database_name(source.code), target.code)
            counts = _pair_articles(links, source_wiki, target_wiki, store)
            lost_to_templates = {
                source.code: _select_top_templates(store.count_lost_to_templates("source")),
                target.code: _select_top_templates(store.count_lost_to_templates("target")),
            }
        summary = (counts, lost_to_templates)
        stage.record_checksum(database_path.name)
        stage.save("summary", summary)
    articles = LinkedArticles(database_path, stage.key, *summary)
    if not articles:
        raise _make_no_articles_error(dumps.langlinks_path, target, articles.counts)
    return articles


class _WikiLoader:
    """Loads pages of one wiki into the store. Source pages are keyed by id, and target pages by title."""

    def __init__(
        self,
        side: Side,
        profile: Profile,
        parts: list[DumpPart],
        store: PageStore,
        work: WorkDirectory,
        workers: WorkerPool,
    ) -> None:
        self._side = side
        self._wiki_name = get_database_name(profile.code)
        self._key_field: KeyField = "id" if side == "source" else "title"
        self._parts = parts
        self._store = store
        headers = [read_header(part.xml_path) for part in parts]
        for part, header in zip(parts, headers, strict=True):
            if header.wiki and header.wiki != self._wiki_name:
                raise create_wrong_wiki_error(part.xml_path, header.wiki, self._wiki_name)
        namespaces = headers[0].namespaces
        inputs = (get_extraction_inputs(profile), sorted(namespaces.items()))
        cache = work.open_stage(f"pages-{profile.code}", *inputs, recent_key_count=2).cache
        self._reader = PageReader(profile, namespaces, workers, cache)

    def load_pages(self, keys: set[str], redirect_depth: int = 0) -> dict[str, PageMetadata]:
        """Store the pages with these `keys`, and return all the stored pages of this wiki by key.

        `redirect_depth` is the number of redirects between a language link and these pages.
        """
        stored_keys = self._store.read_page_metadata(self._side).keys()
        missing_keys = {key.encode() for key in keys - stored_keys}
        # The first pass reads every part to its end, in order to detect truncation.
        is_first_pass = redirect_depth == 0
        action = "Reading" if is_first_pass else "Following redirects in"
        with create_progress_bar(f"{action} {self._wiki_name}", len(missing_keys), "pages") as progress:
            for part in self._parts:
                step = f"{part.xml_path.name} {redirect_depth}"
                if self._store.is_step_finished(step) or not (is_first_pass or missing_keys):
                    continue
                pages = self._reader.read_selected_pages(
                    part, frozenset(missing_keys), self._key_field, scan_to_end=is_first_pass
                )
                with closing(pages):
                    for page in pages:
                        self._store.insert_page(self._side, page)
                        key = str(page.page_id) if self._side == "source" else page.title
                        missing_keys.discard(key.encode())
                        progress.update()
                self._store.mark_step_finished(step)
        return self._store.read_page_metadata(self._side)


def _pair_articles(
    links: dict[int, str], source_wiki: _WikiLoader, target_wiki: _WikiLoader, store: PageStore
) -> _Counts:
    """Store the article pairs for `links` (source page id to target title), and return their statistics."""
    source_pages = source_wiki.load_pages(set(map(str, links)))
    target_titles = {links[int(page_id)] for page_id, page in source_pages.items() if not page.skip_reason}
    target_pages = _load_pages_following_redirects(target_wiki, target_titles)
    pairs = []
    skip_counts = Counter[str]()
    for page_id in sorted(links):
        source_page = source_pages.get(str(page_id))
        if not source_page or source_page.skip_reason:
            skip_reason = source_page.skip_reason if source_page else "missing"
            skip_counts[f"skipped_source_{skip_reason}"] += 1
            continue
        page_or_reason = _resolve_title(links[page_id], target_pages)
        if isinstance(page_or_reason, str):
            skip_counts[f"skipped_target_{page_or_reason}"] += 1
        else:
            pairs.append((source_page, page_or_reason))
    store.write_pairs(pairs)
    return {
        "links": len(links),
        "pairs": len(pairs),
        **dict(sorted(skip_counts.items())),
        "source_sentences": sum(page.sentence_count for page, _ in pairs),
        "target_sentences": sum(page.sentence_count for _, page in pairs),
    }


def _load_pages_following_redirects(wiki: _WikiLoader, titles: set[str]) -> dict[str, PageMetadata]:
    """Load `titles` and their redirect targets breadth-first, with one pass over the dump per level."""
    requested_titles: set[str] = set()
    for redirect_depth in range(MAX_REDIRECTS + 1):
        titles = {title for title in titles - requested_titles if "#" not in title}
        requested_titles |= titles
        pages = wiki.load_pages(titles, redirect_depth)
        found_pages = [pages[title] for title in titles if title in pages]
        titles = {page.redirect_target for page in found_pages if page.redirect_target}
        if not titles:
            break
    return pages


def _resolve_title(title: str, pages: dict[str, PageMetadata]) -> PageMetadata | str:
    """Follow redirects from `title`. Return the article, or the reason why the link is skipped."""
    for _ in range(MAX_REDIRECTS + 1):
        # Outside the linked section, a broader article covers other topics, often in identical wording.
        if "#" in title:
            return "section"
        page = pages.get(title)
        if not page:
            return "missing"
        if not page.redirect_target:
            return page.skip_reason or page
        title = page.redirect_target
    return "redirect_loop"


def _select_top_templates(counts: Counter[str]) -> _Counts:
    """Return the `MAX_REPORTED_TEMPLATES` highest counts, with ties broken by name."""
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return dict(ranked[:MAX_REPORTED_TEMPLATES])


def _make_no_articles_error(links_path: Path, target: Profile, counts: _Counts) -> BuilderError:
    message = f"No linked articles: {links_path} has {counts['links']:,} links to {target.name} pages"
    skip_counts = [f"{name} {count:,}" for name, count in counts.items() if name.startswith("skipped")]
    if skip_counts:
        message += f", and none links two articles that contain sentences ({', '.join(skip_counts)})"
    return BuilderError(
        f"{message}. Check the recipe's languages, and that all the files come from one dump."
    )
