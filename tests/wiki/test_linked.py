"""`read_linked_articles`: dump layouts, link resolution, invalid input, caching and resumption."""

import bz2
import gzip
import pickle
import subprocess
import sys
import tracemalloc

import msgspec
import pytest

from builder import sentences
from builder.languages import load_profile
from builder.support.errors import BuilderError
from builder.support.work_directory import WorkDirectory, compute_fingerprint
from builder.support.workers import WorkerPool
from builder.wiki.dumps.finding import find_dumps
from builder.wiki.linked import read_linked_articles
from builder.wiki.prose import MAX_PAGE_BYTES, SentenceExtractor
from builder.wiki.reader import EXTRACTION_VERSION
from testbed.wikis import (
    FOOTER,
    LAYOUTS,
    Page,
    build_multistream_dump,
    make_redirect,
    write_wiki,
    write_wikis,
)
from tests.support import ROOT
from tests.support.corruption import CORRUPTIONS

BASHKIR_PROFILE = load_profile("ba")
RUSSIAN_PROFILE = load_profile("ru")
BASHKIR_TEXT = "Был йылға тауҙарҙан ағып төшә."
RUSSIAN_TEXT = "Эта река стекает с высоких гор."


def read_articles(dump_directory, worker_count=1, source=BASHKIR_PROFILE, date=None):
    work = WorkDirectory(dump_directory.with_name(f"{dump_directory.name}-work"))
    with WorkerPool(worker_count) as pool:
        dumps = find_dumps(str(dump_directory), date, "ba", "ru", work.path / "downloads")
        return read_linked_articles(dumps, source, RUSSIAN_PROFILE, work, pool)


def read_title_pairs(articles):
    return [(pair.source.title, pair.target.title) for pair in articles.read_range(0, len(articles))]


def get_skip_counts(articles):
    return {
        name.removeprefix("skipped_"): count
        for name, count in articles.counts.items()
        if name.startswith("skipped_")
    }


def make_page_pairs(pair_count):
    return [
        (
            Page(f"Йылға {index}", f"Йылғаның оҙонлоғо {index} саҡрым."),
            Page(f"Река {index}", f"Длина реки равна {index} верстам."),
        )
        for index in range(pair_count)
    ]


def make_target_pages(page_count):
    return [target for _, target in make_page_pairs(page_count)]


def make_unlinked_pages(page_count, text=RUSSIAN_TEXT):
    return [Page(f"Гора {index}", text) for index in range(page_count)]


def find_single_file(dump_directory, pattern):
    [path] = dump_directory.rglob(pattern)
    return path


def write_and_read_links(dump_directory, link_titles, target_pages, **options):
    """Write one Bashkir article that links to each of `link_titles`, and read the linked articles."""
    links = [(page_id, "ru", title) for page_id, title in enumerate(link_titles, 1)]
    source_pages = [Page(f"Мәҡәлә {page_id}", BASHKIR_TEXT) for page_id, _, _ in links]
    write_wiki(dump_directory, "ba", source_pages, links, **options)
    write_wiki(dump_directory, "ru", target_pages, **options)
    return read_articles(dump_directory)


@pytest.fixture
def dump_directory(tmp_path):
    return tmp_path / "wikis"


@pytest.fixture
def extracted_titles(monkeypatch):
    """The titles passed to `SentenceExtractor.extract_sentences` in this process, in call order."""
    recorded_titles = []
    extract_sentences = SentenceExtractor.extract_sentences

    def record_and_extract(extractor, wikitext, title):
        recorded_titles.append(title)
        return extract_sentences(extractor, wikitext, title)

    monkeypatch.setattr(SentenceExtractor, "extract_sentences", record_and_extract)
    return recorded_titles


@pytest.mark.parametrize(
    ("layout", "flat", "worker_count"),
    [(layout, flat, 1) for layout in LAYOUTS for flat in (False, True)]
    + [("parts", False, 2), ("export", False, 2)],
)
def test_all_layouts_yield_identical_pairs(dump_directory, layout, flat, worker_count):
    # The padding spreads the pages over several worker tasks.
    padding = f"<!--{' ' * 9000}-->"
    pairs = [(source, target._replace(text=target.text + padding)) for source, target in make_page_pairs(130)]
    links = [(page_id, "ru", target.title) for page_id, (_, target) in enumerate(pairs, 1)]
    write_wiki(dump_directory, "ba", [source for source, _ in pairs], links[::-1], layout=layout, flat=flat)
    write_wiki(dump_directory, "ru", [target for _, target in reversed(pairs)], layout=layout, flat=flat)
    articles = read_articles(dump_directory, worker_count)
    assert read_title_pairs(articles) == [(source.title, target.title) for source, target in pairs]
    assert articles.counts == {"links": 130, "pairs": 130, "source_sentences": 130, "target_sentences": 130}
    assert articles.read_titles() == read_title_pairs(articles)
    assert articles.read_pairs([9, 2]) == articles.read_range(9, 10) + articles.read_range(2, 3)
    assert pickle.loads(pickle.dumps(articles)).read_range(7, 8) == [
        (
            ("Йылға 7", 8, 9008, [("Йылғаның оҙонлоғо 7 саҡрым.", "lead", False)]),
            ("Река 7", 123, 9123, [("Длина реки равна 7 верстам.", "lead", False)]),
        )
    ]


@pytest.mark.parametrize("layout", ["multistream", "export"])
def test_link_titles_are_normalized_before_matching(dump_directory, layout):
    page_titles_by_link = {
        "Остров_Д'Юрвиля_(Антарктика)": "Остров Д'Юрвиля (Антарктика)",
        'Завод "Серп & молот"': 'Завод "Серп & молот"',
        "eBay": "EBay",
        "Кино: 100% \\ (1,'ru','2'),(3": "Кино: 100% \\ (1,'ru','2'),(3",
        ":Маи\u0306ское  озеро": "Майское озеро",
        "ß": "ß",
    }
    target_pages = [Page(title, RUSSIAN_TEXT) for title in page_titles_by_link.values()]
    articles = write_and_read_links(dump_directory, list(page_titles_by_link), target_pages, layout=layout)
    assert [target for _, target in read_title_pairs(articles)] == list(page_titles_by_link.values())


@pytest.mark.parametrize("layout", ["multistream", "parts", "export"])
def test_redirects_are_resolved_and_skipped_links_are_counted_by_reason(dump_directory, layout):
    pages = [
        Page("Ик", RUSSIAN_TEXT),
        make_redirect("Ык", "Ик"),
        make_redirect("Большой Ык", "Ык"),
        make_redirect("Круг 1", "Круг 2"),
        make_redirect("Круг 2", "Круг 1"),
        make_redirect("Исток Ика", "Ик#Исток"),
        make_redirect("Старое имя", "Удалено"),
        Page("Категория:Реки", RUSSIAN_TEXT, namespace=14),
        Page("Пусто"),
    ]
    link_titles = [page.title for page in pages] + ["Ик#Устье", "Нет такой", ""]
    articles = write_and_read_links(dump_directory, link_titles, pages, layout=layout, pages_per_stream=2)
    assert read_title_pairs(articles) == [("Мәҡәлә 1", "Ик"), ("Мәҡәлә 2", "Ик"), ("Мәҡәлә 3", "Ик")]
    assert articles.counts["links"] == 11
    assert get_skip_counts(articles) == {
        "target_redirect_loop": 2,
        "target_section": 2,
        "target_missing": 2,
        "target_not_an_article": 1,
        "target_no_sentences": 1,
    }


def test_targets_are_extracted_only_for_source_articles_with_sentences(dump_directory, extracted_titles):
    sources = [
        Page("Ыҡ: үҙән", BASHKIR_TEXT),
        Page("Ҡалып:Ыҡ", BASHKIR_TEXT, 10),
        make_redirect("Ык", "Ыҡ"),
        Page("Буш"),
    ]
    links = [(page_id, "ru", f"Река {page_id}") for page_id in range(1, 6)] + [(1, "tt", "Река 2")]
    write_wiki(dump_directory, "ba", sources, links)
    write_wiki(dump_directory, "ru", make_target_pages(9))
    articles = read_articles(dump_directory)
    assert read_title_pairs(articles) == [("Ыҡ: үҙән", "Река 1")]
    assert get_skip_counts(articles) == {
        f"source_{reason}": 1 for reason in ("not_an_article", "redirect", "no_sentences", "missing")
    }
    assert extracted_titles == ["Ыҡ: үҙән", "Буш", "Река 1"]


@pytest.mark.parametrize("layout", ["multistream", "parts", "export"])
def test_duplicate_title_resolves_to_first_page(dump_directory, layout):
    pages = [Page("Ик", RUSSIAN_TEXT), Page("Дёма", RUSSIAN_TEXT), Page("Ик", RUSSIAN_TEXT)]
    [pair] = write_and_read_links(
        dump_directory, ["Ик"], pages, layout=layout, pages_per_stream=1
    ).read_range(0, 9)
    assert pair.target.page_id == 1


def test_sentence_counts_and_template_losses_are_recorded(dump_directory):
    wikitext = f"{RUSSIAN_TEXT} В ней живёт {{{{неведомый|3}}}} видов рыб. Вода в ней холодная."
    articles = write_and_read_links(dump_directory, ["Ик"], [Page("Ик", wikitext)])
    assert articles.read_sentence_counts() == [(1, 2)]
    assert articles.lost_to_templates == {"ba": {}, "ru": {"неведомый": 1}}


@pytest.mark.parametrize("size_factor", [1.1, 9])
def test_oversized_page_is_skipped_and_next_page_is_read(dump_directory, size_factor):
    pages = [Page("Огромная", "x" * int(size_factor * MAX_PAGE_BYTES)), Page("Ик", RUSSIAN_TEXT)]
    articles = write_and_read_links(dump_directory, ["Огромная", "Ик"], pages, layout="unpacked")
    assert read_title_pairs(articles) == [("Мәҡәлә 2", "Ик")]
    assert get_skip_counts(articles) == {"target_page_size": 1}


def test_streams_without_linked_pages_are_not_decompressed(dump_directory):
    write_wikis(
        dump_directory, make_page_pairs(2), unlinked=make_unlinked_pages(6), flat=True, pages_per_stream=2
    )
    path = find_single_file(dump_directory, "ruwiki*.xml.bz2")
    streams = path.read_bytes().split(b"BZh9")
    streams[3] = bytes(len(streams[3]))
    path.write_bytes(b"BZh9".join(streams))
    assert len(read_articles(dump_directory)) == 2


@pytest.mark.parametrize(
    ("link_titles", "cause"), [([], "0 links to Russian"), (["Нет"], "target_missing 1")]
)
def test_zero_linked_articles_raises_on_first_and_cached_run(dump_directory, link_titles, cause):
    for _ in range(2):
        with pytest.raises(BuilderError, match=f"No linked articles.*{cause}"):
            write_and_read_links(dump_directory, link_titles, [Page("Ик", RUSSIAN_TEXT)])


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        ("multistream", "ruwiki*.xml.bz2"),
        ("multistream", "ruwiki*index*"),
        ("multistream", "bawiki*.sql.gz"),
        ("plain", "ruwiki*.xml.bz2"),
        ("unpacked", "ruwiki*.xml"),
        ("unpacked", "bawiki*.sql"),
    ],
)
def test_truncated_file_is_reported_even_if_all_linked_pages_are_present(
    dump_directory, layout, pattern, flat
):
    unlinked = make_unlinked_pages(30)
    write_wikis(
        dump_directory, make_page_pairs(30), unlinked=unlinked, layout=layout, flat=flat, pages_per_stream=5
    )
    path = find_single_file(dump_directory, pattern)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    for _ in range(2):
        with pytest.raises(BuilderError, match=f"{path.name} is cut short"):
            read_articles(dump_directory)


def test_multistream_footer_is_required_but_may_share_last_page_stream(dump_directory):
    path = find_single_file(write_wikis(dump_directory, make_page_pairs(3), flat=True), "ruwiki*.xml.bz2")
    _, header_body, pages_body, _ = path.read_bytes().split(b"BZh9")
    header_stream = b"BZh9" + header_body
    pages_stream = b"BZh9" + pages_body
    path.write_bytes(header_stream + pages_stream)
    with pytest.raises(BuilderError, match="cut short"):
        read_articles(dump_directory)
    path.write_bytes(header_stream + bz2.compress(bz2.decompress(pages_stream) + FOOTER))
    assert len(read_articles(dump_directory)) == 3


@pytest.mark.parametrize("mismatch", ["different offsets", "different order", "missing last lines", "empty"])
def test_mismatched_index_is_rejected(dump_directory, mismatch):
    index_path = find_single_file(
        write_wikis(dump_directory, make_page_pairs(6), flat=True, pages_per_stream=2), "ruwiki*index*"
    )
    index_lines = bz2.decompress(index_path.read_bytes())
    mismatched_indexes = {
        "different offsets": build_multistream_dump("ruwiki", enumerate(make_target_pages(6)), 3)[1],
        "different order": bz2.compress(index_lines.replace(b" 0\n", b" 5\n", 1)),
        "missing last lines": bz2.compress(b"".join(index_lines.splitlines(keepends=True)[:4])),
        "empty": bz2.compress(b""),
    }
    index_path.write_bytes(mismatched_indexes[mismatch])
    with pytest.raises(BuilderError, match=f"{index_path.name} does not match.*delete the index"):
        read_articles(dump_directory)
    index_path.unlink()
    assert len(read_articles(dump_directory)) == 6


@pytest.mark.parametrize("name", ["pages-articles.xml.bz2", "langlinks.sql.gz"])
def test_dump_of_wrong_wiki_is_rejected(dump_directory, name):
    write_wikis(dump_directory, make_page_pairs(1), layout="plain")
    write_wikis(dump_directory, make_page_pairs(1), layout="plain", source="tt")
    find_single_file(dump_directory, f"ttwiki*{name}").replace(
        find_single_file(dump_directory, f"bawiki*{name}")
    )
    with pytest.raises(BuilderError, match=f"{name} is a dump of ttwiki, not of bawiki"):
        read_articles(dump_directory)


def test_titles_with_xml_character_references_are_matched(dump_directory):
    path = find_single_file(
        write_wikis(dump_directory, make_page_pairs(1), layout="unpacked", flat=True), "ruwiki*.xml"
    )
    path.write_bytes(path.read_bytes().decode().encode("ascii", "xmlcharrefreplace"))
    assert read_title_pairs(read_articles(dump_directory)) == [("Йылға 0", "Река 0")]


def test_sql_dump_of_wrong_table_is_rejected(dump_directory):
    path = find_single_file(write_wikis(dump_directory, make_page_pairs(1)), "bawiki*.sql.gz")
    path.write_bytes(gzip.compress(b"INSERT INTO `redirect` VALUES (1,0,'A','','');\n"))
    with pytest.raises(BuilderError, match="not a langlinks table"):
        read_articles(dump_directory)


@pytest.mark.parametrize(
    ("profile_changes", "expected_titles"),
    [
        ({}, []),
        ({"name": "Bashqort", "laser": None, "vocabulary": RUSSIAN_PROFILE.vocabulary}, []),
        ({"alphabet": BASHKIR_PROFILE.alphabet + "ў"}, ["Йылға 0", "Йылға 1"]),
        ({"prose": RUSSIAN_PROFILE.prose}, ["Йылға 0", "Йылға 1"]),
    ],
)
def test_profile_change_invalidates_only_affected_pages(
    dump_directory, extracted_titles, profile_changes, expected_titles
):
    first = read_articles(write_wikis(dump_directory, make_page_pairs(2)))
    extracted_titles.clear()
    changed_profile = msgspec.structs.replace(BASHKIR_PROFILE, **profile_changes)
    is_reused = read_articles(dump_directory, source=changed_profile) == first
    assert is_reused == (not expected_titles)
    assert read_articles(dump_directory) == first
    assert extracted_titles == expected_titles


@pytest.mark.parametrize("layout", ["multistream", "export"])
def test_newer_dump_extracts_only_changed_pages(dump_directory, tmp_path, extracted_titles, layout):
    read_articles(write_wikis(dump_directory, make_page_pairs(5), layout=layout))
    pairs = make_page_pairs(6)
    source, target = pairs[2]
    pairs[2] = (source, target._replace(text=RUSSIAN_TEXT))
    write_wikis(dump_directory, pairs, layout=layout, date="20260901", flat=True)
    extracted_titles.clear()
    updated = read_articles(dump_directory, date="20260901")
    assert extracted_titles == ["Йылға 5", "Река 2", "Река 5"]
    uncached = read_articles(dump_directory.rename(tmp_path / "moved"), date="20260901")
    assert updated.key == uncached.key
    assert updated.counts == uncached.counts
    assert updated.read_range(0, 9) == uncached.read_range(0, 9)


def test_small_builds_do_not_evict_large_build_cache(dump_directory, extracted_titles):
    full = read_articles(write_wikis(dump_directory, make_page_pairs(600)))
    for pair_count in range(1, 5):
        date = f"2027010{pair_count}"
        read_articles(write_wikis(dump_directory, make_page_pairs(pair_count), date=date), date=date)
    assert full.path.is_file()
    assert len(list(full.path.parents[1].iterdir())) == 3
    assert read_articles(dump_directory) == full
    assert len(extracted_titles) == 1200


@pytest.mark.parametrize("damage", CORRUPTIONS)
def test_corrupt_work_files_are_rebuilt(dump_directory, tmp_path, damage):
    first = read_articles(write_wikis(dump_directory, make_page_pairs(40)))
    expected_pairs = first.read_range(0, 40)
    work_files = [path for path in (tmp_path / "wikis-work").rglob("*") if path.is_file()]
    assert work_files
    # Corrupt each file alone, and then all of them together.
    file_groups = [[path] for path in work_files] + [work_files]
    for file_group in file_groups:
        for path in file_group:
            path.write_bytes(CORRUPTIONS[damage](path.read_bytes()))
        assert read_articles(dump_directory) == first
        assert first.read_range(0, 40) == expected_pairs


def test_extraction_version_matches_sample_sentence_digest():
    dumps = sorted((ROOT / "builder/recipes/sample").glob("*.xml"))
    digest = compute_fingerprint(
        [list(sentences(dump, dump.name[:2], workers=1, quiet=True)) for dump in dumps]
    )
    assert (EXTRACTION_VERSION, digest) == (4, "6247bbfdab3b6eba376f"), (
        "Cached sentences would be stale. Increment EXTRACTION_VERSION, and update both values here."
    )


@pytest.mark.parametrize("layout", ["parts", "export"])
def test_killed_run_resumes_from_committed_pages(dump_directory, extracted_titles, layout):
    write_wikis(dump_directory, make_page_pairs(100), layout=layout)
    crashing_script = f"""
import os, pathlib
from builder.wiki import store
from tests.wiki.test_linked import read_articles

insert_page = store.PageStore.insert_page

def insert_or_exit(self, side, page):
    if page.title == "Река 70":
        os._exit(9)
    insert_page(self, side, page)

store.COMMIT_INTERVAL_SECONDS = -1
store.PageStore.insert_page = insert_or_exit
read_articles(pathlib.Path({str(dump_directory)!r}))
"""
    assert subprocess.run([sys.executable, "-c", crashing_script], cwd=ROOT).returncode == 9
    assert read_title_pairs(read_articles(dump_directory)) == [
        (source.title, target.title) for source, target in make_page_pairs(100)
    ]
    assert set(extracted_titles) <= {f"Река {index}" for index in range(71, 100)}


@pytest.mark.parametrize("layout", ["multistream", "unpacked"])
def test_peak_memory_is_independent_of_unlinked_page_count(tmp_path, monkeypatch, layout):
    monkeypatch.setattr("builder.wiki.dumps.chunks.CHUNK_BYTES", 1 << 14)
    peak_bytes = []
    for unlinked_count in (1, 2_000, 20_000):
        unlinked = make_unlinked_pages(unlinked_count, "Гора.")
        dump_directory = write_wikis(
            tmp_path / str(unlinked_count), make_page_pairs(2), unlinked=unlinked, layout=layout
        )
        tracemalloc.start()
        read_articles(dump_directory)
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[2] < 1.3 * peak_bytes[1]
