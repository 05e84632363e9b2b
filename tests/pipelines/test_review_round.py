"""The review workflow end to end (page, reviews file, build, card), on the sample with the real LaBSE."""

import pyarrow.parquet as pq
import pytest

import builder
from builder.release.check import check_release
from builder.release.schema import FILTER_RULE
from builder.release.stored import StoredRelease
from testbed import ROOT
from testbed.releases import read_files, read_metadata
from tests import support
from tests.support.browser import DISABLE_TIMEOUTS, chromium  # noqa: F401
from tests.support.builds import read_release_rows

# The filter drops most pairs, so that a review's override of it is observable.
RECIPE = f"""
source = "ba"
target = "ru"
dumps = '{ROOT / "builder/recipes/sample"}'
laser = false
sample = true
filter.percentile = 90
"""
REVIEWER_NAME = "Айгөл <b>*"
TEXT_SUFFIXES = (".md", ".json", ".html", ".toml")


def build_release(directory, name, **options):
    builder.build(
        directory / "recipe.toml", out=directory / name, work=directory / "work", workers=1, **options
    )
    return directory / name


def review_in_browser(browser, release, keys, name="", **options):
    """Press a key for each pair, where "e" adds a word to the target. Return the file and the pairs shown."""
    page = builder.review(release, out=release.parent / "page.html", **options).path
    with browser.new_context(offline=True) as context:
        tab = context.new_page()
        shown_pairs = []
        tab.add_init_script(DISABLE_TIMEOUTS)
        tab.goto(page.as_uri())
        for key in keys:
            if key == "e":
                tab.keyboard.press(key)
                text_area = tab.locator("textarea").last
                text_area.fill("Итак, " + text_area.input_value())
                tab.keyboard.press("Escape")
            else:
                shown_pairs.append(tuple(tab.locator(".text").all_text_contents()))
                tab.keyboard.press(key)
        tab.click("#open-help")
        tab.fill("#name", name)
        tab.click("#close")
        with tab.expect_download() as download:
            tab.click("#save")
        file = release.parent / download.value.suggested_filename
        download.value.save_as(file)
    return file, shown_pairs


def index_rows_by_text(release, name):
    return {(row["ba"], row["ru"]): row for row in read_release_rows(release, name)}


@pytest.fixture(scope="module")
def initial_release(tmp_path_factory, new_work):
    directory = tmp_path_factory.mktemp("round")
    new_work().rename(directory / "work")
    (directory / "recipe.toml").write_text(RECIPE, encoding="utf-8")
    return build_release(directory, "first")


@pytest.fixture(scope="module")
def reviewed_build(browser, initial_release):
    audit, shown_pairs = review_in_browser(browser, initial_release, "3e211111111", REVIEWER_NAME)
    second_review, _ = review_in_browser(browser, initial_release, "3211")
    # Approve the first pair that a cleaning rule rejected, rather than the score filter.
    dropped = {
        row["id"]
        for row in StoredRelease(initial_release).pairs.to_pylist()
        if row["rule"] not in (None, FILTER_RULE)
    }
    page_ids = builder.review(initial_release, out=initial_release.parent / "page.html", rejected=True).ids
    skip_count = next(index for index, key in enumerate(page_ids) if key in dropped)
    approval, [*_, restored] = review_in_browser(
        browser, initial_release, "s" * skip_count + "1", rejected=True
    )
    manual_file = initial_release.parent / "Салауат.csv"
    manual_file.write_text("id;verdict\np000000000000000;wrong\n", encoding="utf-8")
    return (
        build_release(
            initial_release.parent, "reviewed", reviews=[audit, second_review, approval, manual_file]
        ),
        shown_pairs,
        restored,
    )


def test_reviews_change_the_pairs(initial_release, reviewed_build):
    release, (wrong, edited, *good), restored = reviewed_build
    corrected = edited[0], f"Итак, {edited[1]}"
    check_release(release)
    before, after = index_rows_by_text(initial_release, "scored"), index_rows_by_text(release, "scored")
    assert index_rows_by_text(release, "rejected")[wrong]["rule"] == "review"
    assert not {wrong, edited} & after.keys()
    assert after[corrected]["lexical_cos"] != before[edited]["lexical_cos"]
    assert restored not in before
    assert not {*good} <= index_rows_by_text(initial_release, "filtered").keys()
    assert {*good, corrected, restored} <= index_rows_by_text(release, "filtered").keys()
    checks = pq.read_table(release / "checks.parquet").to_pylist()
    verdicts = dict(
        zip(((row["ba"], row["ru"]) for row in read_release_rows(release, "precleaned")), checks, strict=True)
    )
    assert [verdicts[pair]["review"] for pair in (wrong, corrected, restored)] == ["wrong", "minor", "good"]


def test_card_reports_audit_and_only_public_names(initial_release, reviewed_build):
    assert "No speaker has audited" in (initial_release / "README.md").read_text(encoding="utf-8")
    release = reviewed_build[0]
    card = (release / "README.md").read_text(encoding="utf-8")
    assert "90.0% (95% interval: 59.6% to 98.2%), by a random sample of 10 of" in card
    assert r"Айгөл \<b\>\*" in card
    assert "differs from Wikipedia's" in card
    summary = read_metadata(release)["reviews"]
    assert [summary[count] for count in ("good", "minor", "wrong", "corrected", "gone")] == [9, 1, 1, 1, 1]
    assert (summary["agreement"]["pairs"], summary["agreement"]["share"]) == (4, 1)
    published = [
        path.read_text(encoding="utf-8") for path in release.glob("*.*") if path.suffix in TEXT_SUFFIXES
    ]
    assert "Салауат.csv" not in str([published, pq.read_table(release / "reviews.parquet").to_pylist()])


def test_the_stored_reviews_build_the_same_release(reviewed_build):
    release = reviewed_build[0]
    directory_options = "--out", release.parent / "again", "--work", release.parent / "work"
    support.run_cli(
        "build", release.parent / "recipe.toml", "--reviews", release / "reviews.parquet", *directory_options
    )
    assert read_files(release.parent / "again") == read_files(release)
