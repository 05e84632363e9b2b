"""Finding dumps in a directory, and downloading them from a loopback server."""

import bz2
import hashlib
import json
import os
import shutil
import sys

import pytest

from builder.support.download import download_files
from builder.support.errors import BuilderError
from builder.wiki.dumps import finding
from builder.wiki.dumps.finding import find_dumps
from builder.wiki.dumps.pages import scan_pages
from testbed.wikis import LAYOUTS, Page, write_wiki, write_wikis
from tests.support.file_server import FileServer

PAIRS = [
    (Page(f"Күл {number}", "Күл тәрән."), Page(f"Озеро {number}", "Озеро глубокое.")) for number in range(4)
]
TARGET_DUMP_NAME = "ruwiki-20260801-pages-articles-multistream.xml.bz2"


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    return tmp_path / "site"


@pytest.fixture
def server(site, monkeypatch):
    monkeypatch.setattr("builder.support.retries.INITIAL_DELAY_SECONDS", 0.001)
    with FileServer(site) as server:
        yield server


@pytest.fixture
def find_at(tmp_path):
    """`find_dumps` for ba-ru, as a function of the location and the date."""
    return lambda location, date=None, **options: find_dumps(
        str(location), date, "ba", "ru", tmp_path / "downloads", **options
    )


def set_job_status(site, date, status):
    path = site / "ruwiki" / date / "dumpstatus.json"
    path.write_text(path.read_text().replace('"done"', f'"{status}"'))


def list_file_names(parts):
    return [path.name for part in parts for path in part if path]


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_server_and_directory_give_the_same_files(site, server, find_at, layout, flat):
    write_wikis(site, PAIRS, layout=layout, flat=flat)
    before = sorted(site.rglob("*"))
    local = find_at(site)
    downloaded = find_at(server.url + "/")
    assert (downloaded.date, downloaded.checksums) == ("20260801", local.checksums)
    assert list_file_names(downloaded.target) == list_file_names(local.target)
    assert len(list_file_names(local.target)) == {"multistream": 2, "parts": 4, "export": 2}.get(layout, 1)
    assert downloaded.checksums
    for name, checksum in downloaded.checksums.items():
        algorithm, digest = checksum.split(":")
        assert (
            hashlib.new(algorithm, downloaded.langlinks_path.with_name(name).read_bytes()).hexdigest()
            == digest
        )
    assert sorted(site.rglob("*")) == before


def test_only_one_layout_and_the_source_langlinks_are_downloaded(site, server, find_at):
    for layout in ("export", "plain", "parts"):
        write_wikis(site, PAIRS, layout=layout)
    find_at(server.url)
    downloaded = [request.path for request in server.requests if request.path.endswith(("bz2", "gz"))]
    assert [path for path in downloaded if "multistream" not in path] == [
        "/bawiki/20260801/bawiki-20260801-langlinks.sql.gz"
    ]


@pytest.mark.parametrize("supports_ranges", [True, False])
def test_transient_server_failures_are_retried(site, server, find_at, supports_ranges):
    write_wikis(site, PAIRS)
    server.supports_ranges = supports_ranges
    server.inject_failures("dumpstatus.json", 503, (429, {"Retry-After": "0"}), "drop")
    server.inject_failures(TARGET_DUMP_NAME, "drop", 500, "corrupt")
    assert find_at(server.url).checksums == find_at(site).checksums


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [("multistream", TARGET_DUMP_NAME), ("export", "ruwiki*p1p*"), ("plain", "bawiki*.gz")],
)
def test_each_kind_of_published_checksum_is_verified(site, server, find_at, layout, pattern):
    [path] = write_wikis(site, PAIRS, layout=layout).rglob(pattern)
    server.inject_failures(path.name, "corrupt", "corrupt")
    with pytest.raises(BuilderError, match=f"{path.name} arrived corrupt"):
        find_at(server.url)


def test_downloaded_date_is_reused_without_requests(site, server, find_at):
    write_wikis(site, PAIRS)
    first = find_at(server.url, "latest")
    server.requests.clear()
    assert find_at(server.url) == first
    assert server.requests == []


@pytest.mark.parametrize("flat", [False, True])
def test_corrupt_downloads_and_records_are_replaced(site, server, find_at, tmp_path, flat):
    write_wikis(site, PAIRS, flat=flat)
    first = find_at(server.url)
    paths = [path for path in (tmp_path / "downloads").rglob("*") if path.is_file()]
    assert len(paths) > len(first.checksums)
    for path in paths:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        assert find_at(server.url) == first


def test_expired_date_error_suggests_other_dates(site, server, find_at):
    write_wikis(site, PAIRS, date="20261101")
    with pytest.raises(BuilderError, match=f"for 20260801.*expire.*--date latest.*{server.url}/ruwiki/"):
        find_at(server.url, "20260801")


def test_missing_default_date_falls_back_to_the_newest_dump(site, server, find_at, capsys):
    for date in ("20261101", "20261201"):
        write_wikis(site, PAIRS, date=date)
    assert find_at(server.url).date == "20261201"
    assert "20260801, is no longer" in capsys.readouterr().err
    write_wikis(site, PAIRS)
    assert find_at(server.url).date == "20260801"


def test_indexed_dump_is_preferred(site, server, find_at, capsys):
    write_wikis(site, PAIRS, date="20261101")
    write_wikis(site, PAIRS, date="20261201", layout="export")
    assert find_at(server.url, "latest").date == "20261101"
    assert "--date 20261201" in capsys.readouterr().err
    write_wikis(site, PAIRS, date="20261201", flat=True)
    assert len(list_file_names(find_at(site, "20261201").target)) == 2
    assert find_at(site, "20261201").target[0].index_path


def test_export_part_with_a_single_page_is_recognised(site, find_at):
    [path] = write_wikis(site, PAIRS, layout="export", flat=True).glob("ruwiki*p4p4*")
    path.rename(path.with_name(path.name.replace("p4p4", "p4r9004r9004")))
    expected_names = ["ruwiki-2026-08-01-p1p3.xml.bz2", "ruwiki-2026-08-01-p4r9004r9004.xml.bz2"]
    assert list_file_names(find_at(site).target) == expected_names


def test_eviction_retains_the_current_and_the_newest_large_dump(site, server, find_at, tmp_path):
    large_pairs = [
        (Page(f"Күл {number}", str(3**number)), Page(f"Озеро {number}", str(7**number)))
        for number in range(200)
    ]
    for date, pairs in (
        ("20260901", large_pairs),
        ("20261001", large_pairs),
        ("20261101", PAIRS),
        ("20261201", PAIRS),
    ):
        write_wikis(site / date, pairs, date=date)
        find_at(f"{server.url}/{date}", date)
    retained_dates = sorted(path.name.split("-")[1] for path in (tmp_path / "downloads").rglob("*.gz"))
    assert retained_dates == ["20261001", "20261201"]


def test_contact_is_sent_and_its_absence_is_logged_once(site, server, find_at, monkeypatch, capsys):
    def download_date(date, **options):
        """Return the User-Agent that was sent, and how often the hint was logged."""
        write_wikis(site, PAIRS, date=date)
        server.requests.clear()
        find_at(server.url, date, **options)
        [user_agent] = {request.headers["User-Agent"] for request in server.requests}
        return user_agent, capsys.readouterr().err.count("--contact")

    monkeypatch.delenv("BUILDER_CONTACT", raising=False)
    _, hint_count = download_date("20260901")
    assert hint_count == 1
    monkeypatch.setenv("BUILDER_CONTACT", "me@example.org")
    user_agent, hint_count = download_date("20261001")
    assert "(me@example.org; " in user_agent
    assert hint_count == 0
    user_agent, _ = download_date("20261101", contact="https://example.org/Ҡ\r\nX: 1")
    assert "(https://example.org/%D2%A0%0D%0AX: 1; " in user_agent


@pytest.mark.parametrize("name", ["dumpstatus.json", TARGET_DUMP_NAME])
@pytest.mark.parametrize("failures", [[403], [429] * 99, [(429, {"Retry-After": "7200"})]])
def test_status_403_or_429_without_a_contact_suggests_one(site, server, find_at, monkeypatch, name, failures):
    monkeypatch.delenv("BUILDER_CONTACT", raising=False)
    write_wikis(site, PAIRS)
    server.inject_failures(name, *failures)
    with pytest.raises(BuilderError, match=r"(?s)4(03|29).*--contact"):
        find_at(server.url)


def test_latest_skips_unfinished_dates(site, server, find_at):
    for date in ("20260701", "20260901", "20261001"):
        write_wikis(site, PAIRS, date=date)
    write_wiki(site, "ba", [], date="20261020")
    set_job_status(site, "20261001", "in-progress")
    assert (
        find_at(server.url, "latest").date == find_at(site, "latest").date == find_at(site).date == "20260901"
    )
    with pytest.raises(BuilderError, match=r"unfinished \(its job is in-progress\).*--date latest"):
        find_at(server.url, "20261001")


def test_remote_export_without_sha256sums_is_incomplete(site, server, find_at):
    for checksum_list in list(write_wikis(site, PAIRS, layout="export").rglob("SHA256SUMS")):
        checksum_list.unlink()
    with pytest.raises(BuilderError, match="no complete dump"):
        find_at(server.url)
    assert len(find_at(site).target) == 2


@pytest.mark.parametrize("flat", [False, True])
def test_directory_prefers_the_default_date_to_a_newer_one(site, find_at, flat):
    for date in ("20260801", "20260901"):
        write_wikis(site, PAIRS, date=date, flat=flat)
    assert [find_at(site, date).date for date in (None, "2026-09-01")] == ["20260801", "20260901"]
    with pytest.raises(BuilderError, match="Dates there: bawiki 20260801, 20260901"):
        find_at(site, "20260101")


def test_files_named_latest_take_the_langlinks_completion_date(site, find_at):
    assert find_at(write_wikis(site, PAIRS, date="latest", flat=True)).date == "20260803"


@pytest.mark.parametrize(
    ("pattern", "flat", "message"),
    [
        ("bawiki*.gz", True, "bawiki-20260801-langlinks.sql.gz is missing"),
        ("ruwiki*.xml*", True, f"{TARGET_DUMP_NAME} is missing"),
        ("ruwiki*multistream1.xml*", True, "part 1 of the pages of ruwiki is missing"),
        ("ruwiki*multistream2.xml*", False, "multistream2.xml-p4p4.bz2 is missing"),
    ],
)
def test_error_names_the_missing_file(site, find_at, pattern, flat, message):
    for path in list(write_wikis(site, PAIRS, layout="parts", flat=flat).rglob(pattern)):
        path.unlink()
    with pytest.raises(BuilderError, match=message):
        find_at(site)


def test_decompressed_multistream_dump_is_read_without_its_index(site, find_at):
    [path] = write_wikis(site, PAIRS).rglob(TARGET_DUMP_NAME)
    path.with_suffix("").write_bytes(bz2.decompress(path.read_bytes()))
    path.unlink()
    assert list_file_names(find_at(site).target) == [path.stem]


def test_recompressed_file_is_recorded_with_its_own_checksum(site, find_at, capsys):
    [path] = write_wikis(site, PAIRS).rglob(TARGET_DUMP_NAME)
    path.write_bytes(bz2.compress(bz2.decompress(path.read_bytes())))
    assert find_at(site).checksums[TARGET_DUMP_NAME] == f"sha1:{hashlib.sha1(path.read_bytes()).hexdigest()}"
    assert "differs from its published checksum" in capsys.readouterr().err


def test_checksums_are_cached(site, find_at, monkeypatch):
    first = find_at(write_wikis(site, PAIRS))
    monkeypatch.delattr(hashlib, "file_digest")
    assert find_at(site) == first


def test_invalid_location_date_and_status_file_are_refused(site, find_at):
    with pytest.raises(BuilderError, match="not a directory"):
        find_at(site / "absent")
    with pytest.raises(BuilderError, match="YYYYMMDD"):
        find_at(site, "August")
    with pytest.raises(BuilderError, match="bawiki none; ruwiki none"):
        find_at(site)
    (write_wikis(site, PAIRS) / "ruwiki/20260801/dumpstatus.json").write_text("<html>")
    with pytest.raises(BuilderError, match="not a dump's status file"):
        find_at(site)


def test_real_status_file_selects_the_split_parts_and_their_indexes(shared, site, server, monkeypatch):
    status = shared / "data/wikipedia/enwiki-20230301-dumpstatus.json"
    (site / "enwiki/20230301").mkdir(parents=True)
    shutil.copy(status, site / "enwiki/20230301/dumpstatus.json")
    requested_files = []

    def record_and_abort(files, contact):
        requested_files.extend(files)
        raise InterruptedError

    monkeypatch.setattr(finding, download_files.__name__, record_and_abort)
    with pytest.raises(InterruptedError):
        find_dumps(server.url, "20230301", "en", "en", site / "downloads")
    jobs = json.loads(status.read_bytes())["jobs"]
    files = [
        file for job in ("articlesmultistreamdump", "langlinkstable") for file in jobs[job]["files"].values()
    ]
    expected = {(server.url + file["url"], file["size"]) for file in files}
    assert {(file.url, file.size) for file in requested_files} == expected


def expire_default_dump(site):
    """Leave the content export of the default date, and the source wiki's dated files."""
    write_wikis(site, PAIRS)
    write_wikis(site, PAIRS, layout="export")
    shutil.rmtree(site / "ruwiki/20260801")


def test_newer_indexed_dump_replaces_the_export_of_the_expired_default(site, server, find_at, capsys):
    expire_default_dump(site)
    for date in ("20261001", "20261101"):
        write_wikis(site, PAIRS, date=date)
    for date in ("20261201", "20270101"):
        write_wikis(site, PAIRS, date=date, layout="export")
    dumps = find_at(server.url)
    assert dumps.date == "20261101"
    assert dumps.target[0].index_path
    assert "Using 20261101" in capsys.readouterr().err
    assert find_at(site).date == "20260801"
    assert "--date 20261101" in capsys.readouterr().err
    assert find_at(server.url, "20260801").date == "20260801"


def test_export_of_the_default_date_is_used_with_a_warning_if_no_newer_dump_is_indexed(
    site, server, find_at, capsys
):
    expire_default_dump(site)
    write_wikis(site, PAIRS, date="20260701")
    write_wikis(site, PAIRS, date="20260901", layout="export")
    assert find_at(server.url).date == "20260801"
    assert "20260801 has no multistream index" in capsys.readouterr().err


def test_missing_default_date_falls_back_to_the_newest_indexed_dump(site, server, find_at):
    write_wikis(site, PAIRS, date="20261001")
    for date in ("20261101", "20261201"):
        write_wikis(site, PAIRS, date=date, layout="export")
    assert find_at(server.url).date == "20261001"
    assert find_at(server.url, "latest").date == "20261201"


@pytest.mark.parametrize(
    ("contact", "expected"),
    [
        (" me+dumps@example.org ", "me+dumps@example.org"),
        ("Айгөл <me@example.org>", "%D0%90%D0%B9%D0%B3%D3%A9%D0%BB <me@example.org>"),
        ("https://ba.wikipedia.org/wiki/User:Ҡ_(A)", "https://ba.wikipedia.org/wiki/User:%D2%A0_%28A%29"),
        ("User:Aigul", "[[User:Aigul]]"),
        ("[[User:Aigul K (WMF)]]", "[[User:Aigul K (WMF)]]"),
        ("wikipedia:ba; User:Aigul", "(wikipedia:ba; User:Aigul)"),
        ("(wikipedia:ba; User:Aigul)", "(wikipedia:ba; User:Aigul)"),
        ("me@example.org \udcff", "me@example.org %5Cudcff"),
    ],
)
def test_user_agent_carries_the_contact_in_a_recognised_form(site, server, find_at, contact, expected):
    write_wikis(site, PAIRS)
    find_at(server.url, contact=contact)
    [user_agent] = {request.headers["User-Agent"] for request in server.requests}
    assert f" ({expected}; " in user_agent


@pytest.mark.parametrize(
    "contact",
    [
        "github.com/me",
        "Aigul",
        " ",
        "@aigul",
        "me@localhost",
        "me at example.org",
        "Айгөл@example.org",
        "me@почта.рф",
        "User:Айгөл",
        "https://",
        "ftp://example.org",
        "m" * 65 + "@example.org",
        pytest.param("https://example.org/" + "ҡ" * 80, id="too long after quoting"),
    ],
)
def test_unrecognised_contact_is_refused_before_any_request(site, server, find_at, monkeypatch, contact):
    write_wikis(site, PAIRS)
    with pytest.raises(BuilderError, match="Give --contact"):
        find_at(server.url, contact=contact)
    monkeypatch.setenv("BUILDER_CONTACT", contact)
    with pytest.raises(BuilderError, match="Give --contact"):
        find_at(server.url)
    assert server.requests == []
    assert find_at(site).date == "20260801"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems record_and_abort such names")
def test_non_utf8_directories_and_urls(site, server, tmp_path, monkeypatch):
    name = os.fsdecode(b"dumps\xff")
    monkeypatch.setenv("BUILDER_CACHE", str(tmp_path / name / "cache"))
    write_wikis(site, PAIRS)
    directory = shutil.copytree(site, tmp_path / name / "site")
    (directory / f"ruwiki-20260801-{name}.xml.bz2").touch()
    downloads = tmp_path / name / "downloads"
    local = find_dumps(str(directory), None, "ba", "ru", downloads)
    assert len(list(scan_pages(local.target[0].xml_path))) == len(PAIRS)
    assert find_dumps(server.url, None, "ba", "ru", downloads).checksums == local.checksums
    with pytest.raises(BuilderError, match="Check the address"):
        find_dumps(f"{server.url}/{name}", None, "ba", "ru", downloads)
