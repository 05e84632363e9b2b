"""The review page keeps a reviewer's work, in Chromium and in Firefox."""

import pytest

import builder
from builder.release.write.mined import write_mined_release
from builder.reviews.applying import ReviewedPairs
from builder.reviews.reading import read_reviews
from testbed.releases import create_mined_corpus, create_random_pairs
from tests.support.browser import DISABLE_TIMEOUTS, ChromiumTab, chromium, firefox  # noqa: F401

PAIRS = create_random_pairs()
CLEAR_STORAGE = """
localStorage.clear();
for (const cookie of document.cookie.split("; ")) document.cookie = `${cookie}; path=/; max-age=0`;
"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    directory = tmp_path_factory.mktemp("page")
    write_mined_release(directory / "release", create_mined_corpus(PAIRS))
    return builder.review(directory / "release", out=directory / "review.html", sample=20)


@pytest.fixture(params=["chromium", "firefox"])
def tab(request, page):
    if request.param == "firefox":
        tab = request.getfixturevalue("firefox")
    else:
        tab = ChromiumTab(request.getfixturevalue("browser"))
        request.addfinalizer(tab.context.close)
    open_on_new_device(tab, page.path)
    return tab


def open_page(tab, path):
    tab.open(path)
    tab.evaluate(DISABLE_TIMEOUTS + "window.confirm = () => true; 0")


def open_on_new_device(tab, path):
    tab.open(path)
    tab.evaluate(CLEAR_STORAGE)
    open_page(tab, path)


def get_text(tab, selector):
    return tab.evaluate(f"document.querySelector('{selector}').textContent")


def load_file(tab, path, expected_text):
    tab.upload("#file", path)
    tab.wait_until(f"document.body.innerText.includes('{expected_text}')")


def apply_files(page, *paths):
    """Return the initials of the page's verdicts, its corrected sources, and the summary."""
    texts_by_id = {row["id"]: (row["source"], row["target"]) for row in PAIRS}
    reviewed = ReviewedPairs(
        read_reviews(paths, ("ba", "ru")), page.ids, [texts_by_id[key] for key in page.ids]
    )
    initials = "".join((verdict or " ")[0] for verdict in reviewed.verdicts).rstrip()
    corrections = [
        texts[0]
        for texts, is_corrected in zip(reviewed.texts, reviewed.is_corrected, strict=True)
        if is_corrected
    ]
    return initials, corrections, reviewed.build_summary("2026-08-01", 101)


def test_navigation_keeps_verdicts(tab, page):
    tab.press_keys("13s2zzzzs")
    tab.click("#forward")
    assert get_text(tab, "#count") == "Pair 3 of 20"
    tab.click("#list")
    tab.click("#items button:nth-child(2)")
    tab.press_keys("2")
    assert get_text(tab, "#totals") == "Judged: 3, skipped: 1, left: 16"
    verdicts, _, summary = apply_files(page, tab.download("#save"))
    [audit] = summary.audits
    assert (verdicts, audit.population, audit.judged, audit.skipped, audit.outdated) == (
        "gm m",
        101,
        3,
        1,
        False,
    )
    assert "verdicts 3, edits 0" in get_text(tab, "#saved")


def test_later_file_withdraws_verdict_and_correction(tab, page):
    tab.press_keys("1ex\n3")
    first = tab.download("#save")
    tab.click("#back")
    tab.click("#clear")
    tab.click("#discard")
    second = tab.download("#save")
    assert apply_files(page, first)[0] == "gw"
    assert apply_files(page, second, first)[:2] == ("g", [])


def test_loaded_file_continues_as_same_reviewer(tab, page):
    tab.press_keys("1e, x\n2")
    first = tab.download("#save")
    open_on_new_device(tab, page.path)
    tab.press_keys("1")
    mistaken_start = tab.download("#save")
    load_file(tab, first, "Pair 3 of 20")
    tab.press_keys("3zzz3")
    load_file(tab, first, "Pair 4 of 20")
    verdicts, corrections, summary = apply_files(page, first, mistaken_start, tab.download("#save"))
    assert (verdicts, corrections) == ("wmw", apply_files(page, first)[1])
    assert (summary.reviewers, summary.agreement, summary.corrected) == (1, None, 1)


def test_foreign_file_is_refused(tab, tmp_path):
    tab.press_keys("1")
    (tmp_path / "other.csv").write_text("id,verdict\npa1,good\n")
    load_file(tab, tmp_path / "other.csv", "Nothing was changed")
    assert get_text(tab, "#totals").startswith("Judged: 1,")


def test_page_downloaded_again_keeps_work(tab, page, tmp_path):
    tab.press_keys("13ex\n")
    copy = tmp_path / "review(1).html"
    copy.write_bytes(page.path.read_bytes())
    open_page(tab, copy)
    assert get_text(tab, "#count") == "Pair 3 of 20"
    verdicts, corrections, _ = apply_files(page, tab.download("#save"))
    assert (verdicts, len(corrections)) == ("gw", 1)


def test_verdict_key_after_edit_is_not_typed(tab, page):
    tab.press_keys("e x.2" + "e x3" + "e x 23\n")
    assert "23" in get_text(tab, "#new-number")
    tab.press_keys("2")
    verdicts, corrections, _ = apply_files(page, tab.download("#save"))
    assert (verdicts, [text[text.index("x") :] for text in corrections]) == ("mwm", ["x.", "x", "x 23"])


def test_correction_survives_skip_toggle_and_early_save(tab, page):
    tab.press_keys("ex\ns" + "ey\ne")
    tab.click("#edit")
    verdicts, corrections, summary = apply_files(page, tab.download("#save"))
    assert (verdicts, [text[-1] for text in corrections], summary.audits) == ("", ["x", "y"], [])


def test_double_click_judges_one_pair(tab):
    # The delay never ends, so that the test does not depend on the machine's speed.
    tab.evaluate("window.setTimeout = () => 0; 0")
    tab.double_click("#good")
    tab.press_keys("1")
    assert get_text(tab, "#totals") == "Judged: 1, skipped: 0, left: 19"


def test_buttons_stay_in_place_below_both_sentences(tab):
    measure = """["nav", "#good", ".side:last-child"]
        .map(selector => document.querySelector(selector).getBoundingClientRect().toJSON())"""
    button_tops = set()
    for _ in range(8):
        navigation, button, target = tab.evaluate(measure)
        assert target["bottom"] <= navigation["top"]
        button_tops.add(button["top"])
        tab.press_keys("1")
    assert len(button_tops) == 1
