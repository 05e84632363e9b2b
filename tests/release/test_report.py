import re

import pytest

from builder.release.corpus import ExclusionSummary
from builder.release.write.mined import write_mined_release
from testbed.releases import create_mined_corpus, create_pair, create_random_pairs
from tests.support.audits import create_audited_corpus
from tests.support.browser import chromium  # noqa: F401

MARKUP = '</script><img src=x onerror="document.title=1"> & {{ 7*7 }} #'


@pytest.fixture
def report_opener(browser, tmp_path):
    """A function that opens a corpus's report. The page must make no other request and raise no error."""
    page = browser.new_page(offline=True)
    requests = []
    errors = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    def open_report(corpus):
        write_mined_release(tmp_path, corpus)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    assert (set(requests), errors) == ({page.url}, [])


def test_report_shows_counts_and_charts(report_opener):
    page = report_opener(create_mined_corpus(first_scorer="encoder"))
    assert " ".join(page.locator("#counts .bar b").all_inner_texts()) == "35 3 32 32 200 300 112 101 99"
    figures = page.locator("#scores figure")
    assert figures.count() == 6
    for figure in figures.all():
        name = figure.locator("code").inner_text()
        labels = figure.locator("svg text").all_text_contents()
        assert {name, "pairs"} <= set(labels) and figure.locator("small").inner_text()
    assert page.locator("#drops details").count() == 3
    assert "13 of 112 aligned pairs" in page.locator("#drops p").inner_text()
    assert page.locator("#clusters .pair").first.inner_text().split()[:2] == ["name", "күленең"]
    assert page.locator("#templates .bar").first.inner_text().split() == ["Халыҡ", "7"]
    corner = page.locator("#scorers .lines path").evaluate(
        "line => ({x: line.getBBox().x + line.getBBox().width, y: line.getBBox().y})"
    )
    dots = page.locator("#scorers .dots circle").evaluate_all(
        "dots => dots.map(dot => [dot.cx.baseVal.value, dot.cy.baseVal.value])"
    )
    assert (len(dots), sum(x < corner["x"] - 0.1 and y > corner["y"] + 0.1 for x, y in dots)) == (101, 2)


def test_dropped_pair_shows_cause_and_marks(report_opener):
    marks = {"source_marks": [[9, 11]], "target_marks": [[10, 13], [6, 12], [7, 8]]}
    number_mismatch = create_pair(
        "А", "Оҙонлоғо 50 км.", "Длина <b> 500 км.", "numbers", cause="50 / 500", **marks
    )
    duplicates = [
        create_pair("Б", "Күл ҙур!", "Озеро велико!"),
        create_pair("В", "Күл ҙур.", "Озеро велико.", "duplicate"),
    ]
    page = report_opener(
        create_mined_corpus(
            [
                number_mismatch,
                create_pair("Г", "Күл ҙур.", "Пруд велик."),
                *duplicates,
                *create_random_pairs(),
            ]
        )
    )

    def locate_rule(name):
        return page.locator("#drops details", has=page.get_by_text(name, exact=True))

    assert "".join(locate_rule("numbers").locator("mark").all_text_contents()) == "50<b> 500"
    assert re.search(
        r"Длина <b> 500 км\..*50 / 500.*faithfulness 0\.\d", locate_rule("numbers").text_content(), re.S
    )
    assert (
        locate_rule("duplicate").locator(".original [lang=ru]").text_content() == "Озеро велико! Б (статья)"
    )
    assert re.search(r"labse_margin_xling \d\.\d+", locate_rule("two_voice_both_low").text_content())


def test_report_fits_phone_viewport(report_opener):
    page = report_opener(
        create_mined_corpus([*create_random_pairs(), create_pair("А", "Ҡ" * 200, "Я" * 200)])
    )
    page.set_viewport_size({"width": 390, "height": 800})

    def get_min_width(selector):
        script = "elements => elements.map(element => element.getBoundingClientRect().width)"
        return min(page.locator(selector).evaluate_all(script))

    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for selector in ("#sample [lang]", "#drops [open] [lang]", "summary .muted"):
        assert get_min_width(selector) > 300
    assert max(rule.bounding_box()["height"] for rule in page.locator("summary code").all()) < 25
    font_size = "parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a"
    assert min(page.locator("svg text").evaluate_all(f"labels => labels.map(text => {font_size})")) >= 12


def test_search_folds_letters_and_ignores_scores(report_opener):
    page = report_opener(
        create_mined_corpus(
            [*create_random_pairs(stub_count=0), create_pair("Ҡандракүл", "Һыуы ҙур.", "Озёра велики́. Осень")]
        )
    )
    # The second has Latin letters, and the third is typed on a Russian keyboard.
    for query in ("ВЕЛИКИ ҡандра", "hыуы oceнь", "кандра озера", "faithfulness", "margin", "0.9"):
        page.get_by_role("searchbox").fill(query)
        expected_count = 0 if query.isascii() else 1
        assert page.locator("#sample .pair:visible").count() == expected_count
        assert page.locator("#sample output").inner_text().startswith(f"{expected_count} of ")


def test_search_results_link_to_revisions_and_survive_back_navigation(report_opener):
    page = report_opener(
        create_mined_corpus([*create_random_pairs(), create_pair("Ҡандракүл", "Күл ҙур.", "Озеро велико.")])
    )
    page.get_by_role("searchbox").fill("велико")
    page.goto("about:blank")
    page.go_back()
    assert page.get_by_role("searchbox").input_value() == "велико"
    assert page.locator("#sample .pair:visible a").evaluate_all("links => links.map(link => link.href)") == [
        "https://ba.wikipedia.org/w/index.php?oldid=1032",
        "https://ru.wikipedia.org/w/index.php?oldid=9032",
    ]


def test_report_escapes_titles_and_sentences(report_opener):
    pairs = [create_pair(MARKUP, MARKUP, MARKUP, rule, cause=MARKUP) for rule in (None, None, "url")]
    changes = {"lost_to_templates": {"ba": {MARKUP: 1}}, "rules": {"url": MARKUP}, "command": MARKUP}
    page = report_opener(create_mined_corpus(pairs, sample=True, **changes))
    assert page.locator("img, a[href^=http]").count() == 0
    for section in ("#drops", "#clusters", "#templates", "#sample", "footer"):
        assert MARKUP in page.locator(section).text_content()


def test_report_size_is_under_5_mb(tmp_path):
    text = '"&' * 1000
    pairs = [
        create_pair(f"{index}{text[:250]}", text, text, "url" if index % 9 == 0 else None)
        for index in range(2500)
    ]
    write_mined_release(tmp_path, create_mined_corpus(pairs))
    assert (tmp_path / "report.html").stat().st_size < 5_000_000


def search(page, query):
    """Return the highlighted texts, and the number of visible pairs."""
    page.get_by_role("searchbox").fill(query)
    visible_pairs = page.locator("#sample .pair:visible")
    return visible_pairs.locator("mark").all_text_contents(), visible_pairs.count()


def test_search_matches_word_starts_without_special_letters(report_opener):
    pairs = [
        create_pair("А", "Өфө һәм Ҡандракүл — иң ҙур.", "Уфа (город) и озеро́ велики."),
        create_pair("Б", "Ул балаһын, уҡыусыны күрҙе.", "Он видел ребёнка."),
        create_pair("В", "İsmayıl Gəncədə 東京都.", "Его сын <b>там</b>."),
    ]
    page = report_opener(create_mined_corpus(pairs))
    expected_marks = {
        "офо": ["Өфө"],
        "хам": ["һәм"],
        "хэм ин зур": ["һәм", "иң", "ҙур"],
        "кандракул": ["Ҡандракүл"],
        "сын": ["сын"],
        "*кул": ["күл"],
        "озеро": ["озеро́"],
        "ребенка": ["ребёнка"],
        "ismayil gence": ["İsmayıl", "Gəncə"],
        "京": ["京"],
        "(город)": ["(город)"],
        "<b>": ["<b>"],
    }
    assert {query: search(page, query) for query in expected_marks} == {
        query: (marks, 1) for query, marks in expected_marks.items()
    }
    for query in ("үфа", "сәм", "[", "\\", ".+"):
        assert search(page, query) == ([], 0)
    assert search(page, " * ") == ([], 3)
    assert "lexical_margin_xling" in page.locator("#sample .checks").first.inner_text()


def test_counts_include_excluded_pairs(report_opener):
    page = report_opener(create_mined_corpus(excluded=ExclusionSummary(files=[MARKUP], pairs=8)))
    assert page.locator("#counts .bar b").all_inner_texts()[-4:] == ["120", "112", "101", "99"]
    text = page.locator("#drops").inner_text()
    assert "21 of 120 aligned pairs" in text and "8 pairs shared a sentence" in text and MARKUP in text
    assert "∅ means" in text


def test_threshold_table_counts_removed_pairs_against_precision(report_opener):
    page = report_opener(create_audited_corpus([(10, 0.55, "wrong"), (2, 0.55, "good"), (40, 0.85, "good")]))
    rows = [row.split() for row in page.locator("#thresholds tbody tr").all_inner_texts()]
    assert [(row[0], *row[3:]) for row in rows] == [
        ("none", "52", "80.8%", "68.1–89.2%"),
        *((threshold, "40", "100.0%", "91.2–100.0%") for threshold in ("0.6", "0.7", "0.8")),
    ]
    assert "below 0.6 are clearly less precise" in page.locator("#thresholds").inner_text()


def test_large_numbers_do_not_wrap_on_phone(report_opener):
    corpus = create_audited_corpus([(10, 0.55, "wrong"), (2, 0.55, "good"), (40, 0.85, "good")])
    page = report_opener(corpus)
    page.set_viewport_size({"width": 360, "height": 800})
    line_counts = page.locator(".key-metrics b, .bar b, td:nth-child(2)").evaluate_all(
        """elements => elements.map(element => {
            element.firstChild.data = "12,345,678";
            const range = document.createRange();
            range.selectNode(element.firstChild);
            return range.getClientRects().length;
        })"""
    )
    assert set(line_counts) == {1}
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
