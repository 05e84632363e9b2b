"""Write small synthetic wiki dumps in each of Wikimedia's layouts.

write_wikis(directory, [(Page("Өфө", "..."), Page("Уфа", "..."))], layout="parts")
"""

import bz2
import gzip
import hashlib
import json
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from builder.support.batching import batched

DATE = "20260801"
# "export" is mediawiki_content_current; "unpacked" is "plain" without compression.
LAYOUTS = ["multistream", "parts", "export", "plain", "unpacked"]
FOOTER = b"</mediawiki>\n"
_ROWS_PER_INSERT = 5000


class Page(NamedTuple):
    """`write_wiki` uses the page's 1-based position as its id."""

    title: str
    text: str = ""
    namespace: int = 0
    redirect: str | None = None


def make_redirect(title, target):
    return Page(title, f"#перенаправление[[{target}]]", redirect=target.partition("#")[0])


def write_wikis(root, pairs, *, source="ba", target="ru", unlinked=(), **options):
    """Write two wikis from (source page, target page) `pairs` and `unlinked` target pages. Return `root`."""
    source_pages = [source_page for source_page, _ in pairs]
    target_pages = [target_page for _, target_page in pairs]
    links = [(page_id, target, page.title) for page_id, page in enumerate(target_pages, 1)]
    write_wiki(root, source, source_pages, links, **options)
    write_wiki(root, target, [*dict.fromkeys(target_pages), *unlinked], **options)
    return root


def write_wiki(
    root, code, pages, links=(), *, layout="multistream", date=DATE, flat=False, pages_per_stream=100
):
    """Write one wiki. `links` are rows of (page id, language, title).

    With `flat`, the files go directly into `root`, without dumpstatus.json or checksum files.
    """
    wiki = f"{code}wiki"
    directory = Path(root) if flat else Path(root, wiki, date)
    prefix = f"{wiki}-{date}-"
    pages_with_ids = list(enumerate(pages, 1))
    sql = render_langlinks_sql(wiki, links)
    if layout == "unpacked":
        table_files = {"langlinks.sql": sql}
    else:
        table_files = {"langlinks.sql.gz": gzip.compress(sql, mtime=0)}
    files_by_job = {"langlinkstable": _write_files(directory, prefix, table_files)}
    if layout == "export":
        _write_content_export(root, wiki, pages_with_ids, date, flat)
    else:
        job = "articlesdump" if layout in ("plain", "unpacked") else "articlesmultistreamdump"
        page_files = _build_page_files(wiki, pages_with_ids, layout, pages_per_stream)
        files_by_job[job] = _write_files(directory, prefix, page_files)
    if not flat:
        _write_dump_status(directory, prefix, files_by_job)


def render_header_xml(wiki):
    return (
        '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11">\n'
        f'<siteinfo><dbname>{wiki}</dbname><namespaces><namespace key="0" />'
        '<namespace key="6">Файл</namespace></namespaces></siteinfo>\n'
    ).encode()


def render_page_xml(page_id, page):
    redirect = f'<redirect title="{_escape_xml(page.redirect)}" />' if page.redirect else ""
    text = (
        f'<text xml:space="preserve">{_escape_xml(page.text)}</text>' if page.text else '<text bytes="0" />'
    )
    return (
        f"  <page>\n<title>{_escape_xml(page.title)}</title>\n"
        f"<ns>{page.namespace}</ns>\n<id>{page_id}</id>\n{redirect}"
        f"<revision><id>{page_id + 9000}</id><contributor><id>1</id></contributor>{text}</revision>\n"
        "  </page>\n"
    ).encode()


def render_dump_xml(wiki, pages_with_ids):
    """Return an uncompressed XML dump of (page id, page) tuples."""
    return render_header_xml(wiki) + _render_pages_xml(pages_with_ids) + FOOTER


def render_langlinks_sql(wiki, rows, separator=","):
    """Return an uncompressed SQL dump of (page id, language, title) `rows`, joined by `separator`."""
    escapes = str.maketrans({"\\": "\\\\", "'": "\\'", '"': '\\"'})
    values = (f"({page_id},'{language}','{title.translate(escapes)}')" for page_id, language, title in rows)
    inserts = [
        f"INSERT INTO `langlinks` VALUES {separator.join(batch)};\n"
        for batch in batched(values, _ROWS_PER_INSERT)
    ]
    return (
        f"-- Host: db    Database: {wiki}\nDROP TABLE IF EXISTS `langlinks`;\n"
        f"{''.join(inserts)}\n-- Dump completed on 2026-08-03  4:05:06\n"
    ).encode()


def build_multistream_dump(wiki, pages_with_ids, pages_per_stream=100):
    """Return the compressed bytes of a multistream dump and of its index."""
    streams = bytearray(bz2.compress(render_header_xml(wiki)))
    index_lines = []
    for batch in batched(pages_with_ids, pages_per_stream):
        offset = len(streams)
        index_lines += [f"{offset}:{page_id}:{_escape_xml(page.title)}\n" for page_id, page in batch]
        streams += bz2.compress(_render_pages_xml(batch))
    streams += bz2.compress(FOOTER)
    return bytes(streams), bz2.compress("".join(index_lines).encode())


def _render_pages_xml(pages_with_ids):
    return b"".join(render_page_xml(page_id, page) for page_id, page in pages_with_ids)


def _write_content_export(root, wiki, pages_with_ids, date, flat):
    iso_date = f"{date[:4]}-{date[4:6]}-{date[6:]}"
    directory = (
        Path(root) if flat else Path(root, "other/mediawiki_content_current", wiki, iso_date, "xml/bzip2")
    )
    parts = {
        f"{id_range}.xml.bz2": bz2.compress(render_dump_xml(wiki, part_pages))
        for id_range, part_pages in _split_in_half(pages_with_ids)
    }
    files = _write_files(directory, f"{wiki}-{iso_date}-", parts)
    if not flat:
        (directory / "SHA256SUMS").write_text(_format_checksums(files, "sha256"), encoding="ascii")


def _build_page_files(wiki, pages_with_ids, layout, pages_per_stream):
    """Return the contents of the page files by unprefixed file name."""
    if layout == "unpacked":
        return {"pages-articles.xml": render_dump_xml(wiki, pages_with_ids)}
    if layout == "plain":
        return {"pages-articles.xml.bz2": bz2.compress(render_dump_xml(wiki, pages_with_ids))}
    if layout == "parts":
        halves = enumerate(_split_in_half(pages_with_ids), 1)
        parts = [(part_number, f"-{id_range}", part_pages) for part_number, (id_range, part_pages) in halves]
    else:
        parts = [("", "", pages_with_ids)]
    files = {}
    for part_number, suffix, part_pages in parts:
        xml, index = build_multistream_dump(wiki, part_pages, pages_per_stream)
        files[f"pages-articles-multistream{part_number}.xml{suffix}.bz2"] = xml
        files[f"pages-articles-multistream-index{part_number}.txt{suffix}.bz2"] = index
    return files


def _split_in_half(pages_with_ids):
    """Return up to two parts as (id range, pages with ids). An id range has the form "p1p50"."""
    halves = batched(pages_with_ids, len(pages_with_ids) // 2 + 1)
    return [(f"p{half[0][0]}p{half[-1][0]}", half) for half in halves]


def _write_files(directory, prefix, files):
    """Write `files` with `prefix` before each name, and return their contents by full name."""
    prefixed_files = {prefix + name: data for name, data in files.items()}
    directory.mkdir(parents=True, exist_ok=True)
    for name, data in prefixed_files.items():
        (directory / name).write_bytes(data)
    return prefixed_files


def _write_dump_status(directory, prefix, files_by_job):
    """Write dumpstatus.json and sha1sums.txt. As on Wikimedia, only the latter has multistream checksums."""
    jobs = {}
    for job, files in files_by_job.items():
        file_records = {name: {"size": len(data)} for name, data in files.items()}
        if "multistream" not in job:
            for name, data in files.items():
                file_records[name]["sha1"] = hashlib.sha1(data).hexdigest()
        jobs[job] = {"status": "done", "files": file_records}
    (directory / "dumpstatus.json").write_text(json.dumps({"jobs": jobs}), encoding="ascii")
    checksums = "".join(_format_checksums(files, "sha1") for files in files_by_job.values())
    (directory / f"{prefix}sha1sums.txt").write_text(checksums, encoding="ascii")


def _format_checksums(files, algorithm):
    return "".join(f"{hashlib.new(algorithm, data).hexdigest()}  {name}\n" for name, data in files.items())


def _escape_xml(text):
    return escape(text, {'"': "&quot;"})
