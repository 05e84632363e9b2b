"""Time `read_linked_articles` against one sequential pass over the dumps, and at the real wikis' size."""

import bz2
import gzip
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.timing import Timing, measure_wall_time
from builder.languages import load_profile
from builder.support.work_directory import WorkDirectory
from builder.support.workers import WorkerPool
from builder.wiki.dumps.finding import find_dumps
from builder.wiki.linked import read_linked_articles
from builder.wiki.store import LinkedArticles
from testbed import SHARED
from testbed.wikibench import generate_wikis, run_python
from testbed.wikis import (
    DATE,
    FOOTER,
    Page,
    build_multistream_dump,
    render_header_xml,
    render_langlinks_sql,
    render_page_xml,
)

NEXT_DUMP_DATE = "20260901"
SENTENCES_PER_PAGE = 100
PAGES_PER_STREAM = 100
READ_BATCH_SIZE = 50
LINK_LANGUAGES = ["ru", *(f"x{index}" for index in range(59))]


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    yield from _benchmark_against_sequential_pass(scratch, article_count=1000 if large else 100)
    yield from _benchmark_simulated_wikis(scratch, pair_count=60_000 if large else 2000)


def _benchmark_against_sequential_pass(scratch: Path, article_count: int) -> Iterator[Timing]:
    dump_directory = generate_wikis(
        "scale", scratch / f"scale-{article_count}-and-later", "--articles", article_count
    )
    if not (dump_directory / "ruwiki" / NEXT_DUMP_DATE).exists():
        run_python(SHARED / "wikibench", "later", dump_directory)
    work_directory = scratch / "articles"
    baseline = "one pass of bz2 and iterparse"
    baseline_seconds = measure_wall_time(partial(_parse_sequentially, dump_directory))
    read_uncached = partial(_read_articles_uncached, dump_directory, work_directory)
    note = "the builder also computes checksums and extracts the sentences"

    uncached_seconds = measure_wall_time(read_uncached)
    job = f"linked pages of scale --articles {article_count}"
    yield Timing(job, uncached_seconds, baseline, baseline_seconds, note)

    cached_seconds = measure_wall_time(
        partial(_read_articles, dump_directory, work_directory, NEXT_DUMP_DATE)
    )
    job = "the same a month later, with the cached pages"
    yield Timing(job, cached_seconds, "the first month", uncached_seconds)

    for index_path in dump_directory.rglob("*index*"):
        index_path.rename(index_path.with_suffix(".hidden"))
    try:
        yield Timing(
            "the same with no index", measure_wall_time(read_uncached), baseline, baseline_seconds, note
        )
    finally:
        for index_path in dump_directory.rglob("*.hidden"):
            index_path.rename(index_path.with_suffix(".bz2"))


def _parse_sequentially(dump_directory: Path) -> None:
    for path in dump_directory.rglob(f"*{DATE}*.xml.bz2"):
        with bz2.open(path) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag.endswith("}page"):
                    element.clear()


def _benchmark_simulated_wikis(scratch: Path, pair_count: int) -> Iterator[Timing]:
    dump_directory = scratch / f"simulated-{pair_count}"
    write_simulated_wikis(dump_directory, pair_count)
    results: list[LinkedArticles] = []
    elapsed = measure_wall_time(
        lambda: results.append(_read_articles_uncached(dump_directory, scratch / "articles"))
    )
    [articles] = results
    note = (
        f"{articles.counts['target_sentences']:,} Russian sentences, "
        f"{pair_count * len(LINK_LANGUAGES):,} links, "
        f"an index of {pair_count * PAGES_PER_STREAM:,} lines; plain prose, tiny unlinked pages"
    )
    yield Timing(f"{len(articles):,} simulated article pairs", elapsed, note=note)

    def read_all_pairs() -> None:
        for start in range(0, pair_count, READ_BATCH_SIZE):
            articles.read_range(start, start + READ_BATCH_SIZE)

    yield Timing("the same, read back", measure_wall_time(read_all_pairs))


def write_simulated_wikis(directory: Path, pair_count: int) -> None:
    """Write wikis whose page, link and sentence counts match the real ones at pair_count=60,000."""
    directory.mkdir(parents=True, exist_ok=True)
    page_ids = range(1, pair_count + 1)
    bashkir_pages = (
        (page_id, Page(f"Ауыл {page_id}", f"Ауылда {page_id} кеше йәшәй. " * 10)) for page_id in page_ids
    )
    dumps = {
        "bawiki": build_multistream_dump("bawiki", bashkir_pages),
        "ruwiki": _build_russian_dump(pair_count),
    }
    for wiki, (xml, index) in dumps.items():
        (directory / f"{wiki}-{DATE}-pages-articles-multistream.xml.bz2").write_bytes(xml)
        (directory / f"{wiki}-{DATE}-pages-articles-multistream-index.txt.bz2").write_bytes(index)
    links = ((page_id, language, f"Село {page_id}") for language in LINK_LANGUAGES for page_id in page_ids)
    sql = render_langlinks_sql("bawiki", links)
    (directory / f"bawiki-{DATE}-langlinks.sql.gz").write_bytes(gzip.compress(sql, compresslevel=1))


def _build_russian_dump(pair_count: int) -> tuple[bytes, bytes]:
    """Return a multistream dump with one linked page at each indexed offset, and its index.

    Compression is slow, so everything after the linked page's title and id is compressed once and repeated.
    """
    text = " ".join(
        f"В {1900 + index} году в селе жило {index * 37} человек, и все пахали."
        for index in range(SENTENCES_PER_PAGE)
    )
    unlinked_count = PAGES_PER_STREAM - 1
    linked_xml = render_page_xml(0, Page("", text))
    revision_xml = linked_xml[linked_xml.index(b"<revision>") :]
    repeated_suffix = bz2.compress(revision_xml + render_page_xml(0, Page("Другая")) * unlinked_count)
    streams = bytearray(bz2.compress(render_header_xml("ruwiki")))
    compressed_index = bytearray()
    index_compressor = bz2.BZ2Compressor(1)
    for pair_number in range(1, pair_count + 1):
        first_page_id = PAGES_PER_STREAM * pair_number
        linked_title = f"Село {pair_number}"
        unlinked_titles = [f"Другая страница {pair_number} ({index})" for index in range(unlinked_count)]
        index_lines = [
            f"{len(streams)}:{page_id}:{title}\n"
            for page_id, title in enumerate([linked_title, *unlinked_titles], first_page_id)
        ]
        compressed_index += index_compressor.compress("".join(index_lines).encode())
        page_prefix = render_page_xml(first_page_id, Page(linked_title)).partition(b"<revision>")[0]
        streams += bz2.compress(page_prefix, compresslevel=1) + repeated_suffix
    streams += bz2.compress(FOOTER)
    compressed_index += index_compressor.flush()
    return bytes(streams), bytes(compressed_index)


def _read_articles_uncached(dump_directory: Path, work_directory: Path) -> LinkedArticles:
    shutil.rmtree(work_directory, ignore_errors=True)
    return _read_articles(dump_directory, work_directory, DATE)


def _read_articles(dump_directory: Path, work_directory: Path, date: str) -> LinkedArticles:
    with WorkerPool() as workers:
        dumps = find_dumps(str(dump_directory), date, "ba", "ru", work_directory / "downloads")
        source = load_profile("ba")
        target = load_profile("ru")
        return read_linked_articles(dumps, source, target, WorkDirectory(work_directory), workers)
