import csv
import re
import zipfile
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import builder
from builder.cleaning.ids import compute_pair_id
from builder.release.write.bitext import write_bitext_release
from builder.release.write.mined import write_mined_release
from builder.reviews.applying import ReviewedPairs
from builder.reviews.reading import read_reviews
from testbed import ROOT
from testbed.releases import create_bitext_corpus, create_mined_corpus, create_pair, create_random_pairs
from tests.support.browser import DISABLE_TIMEOUTS, chromium  # noqa: F401

MARKUP = '</script><!--<img src=x onerror="document.title=1"> & $data {total} \\'
PAIRS = create_random_pairs()
PHONE_DEVICE = {
    "viewport": {"width": 390, "height": 700},
    "has_touch": True,
    "is_mobile": True,
    "locale": "ru-RU",
}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("release"), PAIRS)


@pytest.fixture
def page_opener(browser, tmp_path):
    """A function that opens a review page in a new tab. It must make no other request and raise no error."""
    contexts = []
    errors = []

    def open_page(release, device=None, init_script="", **options):
        if not contexts:
            contexts.append(browser.new_context(offline=True, **device or {}))
        tab = contexts[0].new_page()
        tab.ids = builder.review(release, out=tmp_path / "page.html", quiet=True, **options).ids
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", lambda request: request.url.endswith("/page.html") or errors.append(request.url))
        tab.add_init_script(DISABLE_TIMEOUTS + init_script)
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    yield open_page
    contexts[0].close()
    assert not errors


def write_release(directory, pairs, **changes):
    write_mined_release(directory, create_mined_corpus(pairs, **changes))
    return directory


def press_keys(tab, keys):
    for key in keys:
        tab.keyboard.press(key)


def download_reviews(tab):
    with tab.expect_download() as download:
        tab.click("#save")
    return download.value.path()


def read_saved_reviews(tab, codes=("ba", "ru")):
    return sorted(read_reviews([download_reviews(tab)], codes), key=lambda review: review.position)


def select_pair_ids(release, tmp_path, **options):
    return builder.review(release, out=tmp_path / "page.html", **options).ids


def test_random_sample_is_seeded_and_prefix_stable(release, tmp_path):
    all_ids = select_pair_ids(release, tmp_path, sample=5000)
    assert sorted(all_ids) == sorted(row["id"] for row in PAIRS if not row["rule"]) != all_ids
    assert (
        select_pair_ids(release, tmp_path, sample=10)
        == all_ids[:10]
        != select_pair_ids(release, tmp_path, sample=10, seed=1)
    )


def test_changed_release_gets_independent_sample(release, tmp_path):
    audited_ids = select_pair_ids(release, tmp_path, sample=10)
    remaining = [row | {"rule": "url"} if row["id"] == PAIRS[-1]["id"] else row for row in PAIRS]
    later_release = write_release(tmp_path / "later", remaining)
    later_ids = select_pair_ids(later_release, tmp_path, sample=10)
    assert len(set(audited_ids) & set(later_ids)) < 5


def test_doubtful_and_rejected_pairs_are_ranked_by_faithfulness(tmp_path):
    rules_and_scores = [(None, 0.9), (None, 0.6), (None, 0.7), ("url", 0.2), ("url", 0.8), ("duplicate", 0.9)]
    rows = [
        create_pair("Күл", f"{index} ҙур.", f"{index} велико.", rule, index, faithfulness=score)
        for index, (rule, score) in enumerate(rules_and_scores)
    ]
    rows[2]["review"] = "good"
    copies = [rows[index] | {"source_sentence_index": 10 + index, "rule": "url"} for index in (0, 4)]
    directory = write_release(tmp_path / "release", rows + copies, kept=create_mined_corpus(rows).kept | True)
    assert select_pair_ids(directory, tmp_path, doubtful=True) == [rows[1]["id"], rows[0]["id"]]
    assert select_pair_ids(directory, tmp_path, rejected=True) == [rows[4]["id"], rows[3]["id"]]


def test_format_1_releases_can_be_reviewed(tmp_path):
    zipfile.ZipFile(ROOT / "tests/fixtures/format-1.zip").extractall(tmp_path)
    for options in {}, {"doubtful": True}, {"rejected": True}:
        assert len(select_pair_ids(tmp_path / "mined", tmp_path, sample=2, **options)) == 2
    assert len(select_pair_ids(tmp_path / "bitext", tmp_path, sample=2, doubtful=True)) == 2
    with pytest.raises(builder.BuilderError, match="--save-rejected"):
        select_pair_ids(tmp_path / "bitext", tmp_path, rejected=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "reviews.csv"}, "such as review.html"),
        ({"out": "report.html"}, "would be overwritten"),
        ({"sample": 5001}, "from 1 to 5,000"),
        ({"seed": -1}, "from 0 up"),
        ({"doubtful": True, "rejected": True}, "either"),
    ],
)
def test_invalid_options_are_rejected(release, options, message, monkeypatch):
    monkeypatch.chdir(release)
    with pytest.raises(builder.BuilderError, match=message):
        builder.review(release, **options)


def test_phone_interface_is_localized_and_offers_letter_buttons(tmp_path, page_opener):
    tab = page_opener(
        write_release(tmp_path / "release", [create_pair("Күл" * 40, "Күл ур.", "Озеро" * 40)]), PHONE_DEVICE
    )
    tab.get_by_role("button", name="Исправить").tap()
    assert "".join(tab.locator(".letters button").all_inner_texts()) == "ғҙҡңөҫүһәҒҘҠҢӨҪҮҺӘ"
    press_keys(tab, ["End", *["ArrowLeft"] * 3])
    tab.get_by_role("button", name="ҙ", exact=True).tap()
    assert tab.is_disabled("#good")
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    tab.get_by_role("button", name="Недочёт").tap()
    assert read_saved_reviews(tab)[0][1:4] == ("minor", "Күл ҙур.", "")
    tab.tap("#back")
    assert tab.locator(".correction").first.inner_text() == "Ваша правка: Күл ҙур."
    tab.on("dialog", lambda dialog: dialog.accept())
    tab.tap("#discard")
    tab.tap("#language")
    tab.get_by_role("button", name="Good", exact=True).tap()
    assert read_saved_reviews(tab)[0][1:4] == ("good", "", "")


def test_custom_profile_defines_letter_buttons(tmp_path, page_opener):
    profile = 'code = "ba"\nname = "Other"\nalphabet = "абӑ"\n'
    tab = page_opener(
        write_release(tmp_path / "release", PAIRS, recipe_files={"recipe/source.toml": profile})
    )
    assert tab.locator(".side").first.locator("button").all_text_contents() == ["ӑ", "Ӑ"]


def test_state_persists_and_is_shared_only_within_one_sample(release, tmp_path, page_opener):
    tab = page_opener(release, sample=3)
    press_keys(tab, "13e")
    tab.locator("textarea").last.fill("Начатая правка")
    tab.close()
    other = page_opener(write_release(tmp_path / "other", PAIRS[1:]))
    press_keys(other, "2")
    tab = page_opener(release, sample=5)
    second_tab = page_opener(release, sample=5)
    assert tab.locator("textarea").last.input_value() == "Начатая правка"
    press_keys(tab, "2")
    second_tab.get_by_text("Judged: 3").wait_for()
    press_keys(second_tab, ["ArrowRight", "1"])
    reviews = read_saved_reviews(second_tab)
    [other_review] = read_saved_reviews(other)
    assert [review.verdict for review in reviews] == ["good", "wrong", "minor", "good"]
    assert (reviews[2].target, reviews[2].reviewer) == ("Начатая правка", other_review.reviewer)


def test_restart_saves_reviews_and_creates_new_reviewer(release, page_opener):
    tab = page_opener(release)
    press_keys(tab, "11")
    tab.click("#open-help")
    tab.fill("#name", "Айгөл")
    tab.on("dialog", lambda dialog: dialog.accept())
    with tab.expect_download() as download:
        tab.click("#restart")
    press_keys(tab, "3")
    first = read_reviews([download.value.path()], ("ba", "ru"))
    [second] = read_saved_reviews(tab)
    assert ([review.public_name for review in first], second.public_name) == (["Айгөл"] * 2, "")
    assert first[0].reviewer != second.reviewer


def test_unavailable_local_storage_warns_and_still_saves(release, page_opener):
    tab = page_opener(
        release, init_script="Object.defineProperty(window, 'localStorage', {get() { throw Error(); }})"
    )
    press_keys(tab, "13")
    assert tab.is_visible("#no-storage")
    assert len(read_saved_reviews(tab)) == 2


def test_marks_and_scores_are_hidden_only_in_audit(tmp_path, page_opener):
    marks = {"source_marks": [[6, 9], [2, 5], [3, 5]], "target_marks": [[0, 5]], "faithfulness": 0.625}
    directory = write_release(
        tmp_path / "release", [create_pair("Күл", "😀 күл ҙур.", "Озеро мало.", **marks)]
    )
    tab = page_opener(directory, doubtful=True)
    assert tab.locator("mark").all_inner_texts() == ["күл", "ҙур", "Озеро"]
    assert tab.locator(".text").all_inner_texts() == ["😀 күл ҙур.", "Озеро мало."]
    assert tab.inner_text("#notes") == "The program's confidence: 63%."
    tab = page_opener(directory)
    assert not re.search('0.62|"marks"', tab.text_content("#data"))
    assert tab.locator("#pair a").evaluate_all("links => links.map(link => link.href)") == [
        "https://ba.wikipedia.org/w/index.php?oldid=1000",
        "https://ru.wikipedia.org/w/index.php?oldid=9000",
    ]


def test_page_escapes_corpus_text(tmp_path, page_opener):
    rows = [create_pair("Күл", "Күл.", "Озеро."), create_pair(MARKUP, MARKUP, MARKUP, "url", cause=MARKUP)]
    tab = page_opener(write_release(tmp_path / "release", rows, name=MARKUP, sample=True), rejected=True)
    assert tab.locator("img, a[href^=http]").count() == 0
    assert tab.text_content("#page").count(MARKUP) == 5


def test_rejected_page_explains_reason_and_shows_context(tmp_path, page_opener):
    rows = [create_pair("Күл", f"Күл {index}.", f"Озеро {index}.", index=index) for index in range(3)]
    rows[1] |= {"rule": "punctuation", "cause": "∅ / ("}
    tab = page_opener(write_release(tmp_path / "release", rows), PHONE_DEVICE, rejected=True)
    assert "только вместе с вашей правкой" in tab.inner_text("#kind")
    assert "незакрытая скобка" in tab.inner_text("#notes")
    assert not re.search("punctuation|∅", tab.inner_text("#page"))
    assert tab.locator("#context p").all_inner_texts() == ["Күл 0.", "Озеро 0.", "Күл 2.", "Озеро 2."]


def test_template_page_shows_size_and_three_members(release, page_opener):
    tab = page_opener(release, templates=True)
    assert "Pairs with this template: 12." in tab.inner_text("#notes")
    assert len(set(tab.locator("#examples section").all_inner_texts())) == 3
    press_keys(tab, "e3")
    reviewed = ReviewedPairs(
        read_saved_reviews(tab),
        [row["id"] for row in PAIRS],
        [(row["source"], row["target"]) for row in PAIRS],
    )
    assert reviewed.override_rules([None] * 112) == [None] * 100 + ["review"] * 12


def test_csv_escapes_formulas_and_round_trips(tmp_path, page_opener):
    rng = Random(0)
    texts = ["".join(rng.choices("=+-@'\";, ҡ", k=5)) + "ҙ" for _ in range(25)]
    texts = [" ".join(text.split()) for text in texts]
    rows = [create_pair("Күл", text, f"={index}", index=index) for index, text in enumerate(texts)]
    tab = page_opener(write_release(tmp_path / "release", rows))
    tab.click("#open-help")
    tab.fill("#name", "=HYPERLINK(1)")
    tab.click("#close")
    tab.evaluate(
        """texts => texts.forEach(text => {
            const box = document.querySelectorAll("textarea")[1];
            box.value = text;
            box.dispatchEvent(new Event("input"));
            document.querySelector("#minor").click();
        })""",
        texts,
    )
    path = download_reviews(tab)
    for delimiter in ",;":
        table = csv.reader(path.read_text(encoding="utf-8-sig").splitlines(), delimiter=delimiter)
        assert not [cell for cells in table for cell in cells if re.match(" *[-=+@]", cell)]
    reviews = sorted(read_reviews([path], ("ba", "ru")), key=lambda review: review.position)
    assert [(review.target, review.public_name) for review in reviews] == [
        (text, "=HYPERLINK(1)") for text in texts
    ]
    loaded = tab.evaluate(
        "text => parseReviewsFile(text).map(row => row.ru)", path.read_text(encoding="utf-8-sig")
    )
    assert loaded == texts


def test_bitext_release_can_be_reviewed(tmp_path, page_opener):
    write_bitext_release(tmp_path / "release", create_bitext_corpus(tmp_path / "shards", scores=["labse"]))
    lowest_scored = pq.read_table(tmp_path / "release/default").sort_by("labse").to_pylist()[0]
    tab = page_opener(tmp_path / "release", doubtful=True)
    assert tab.locator(".text").all_inner_texts() == [lowest_scored["en_text"], lowest_scored["az_text"]]
    assert "ə" in tab.locator(".letters button").all_text_contents()
    press_keys(tab, "3")
    assert read_saved_reviews(tab, ("en", "az"))[0].verdict == "wrong"


def test_rejected_bitext_pairs_are_selected_without_duplicates(tmp_path):
    rows = [("A lake.", "Göl.", "labse"), ("A lake.", "Göl.", "labse"), ("A hill.", "Təpə.", "duplicate")]
    table = pa.Table.from_pylist(
        [{"en_text": en, "az_text": az, "source": "NLLB", "rule": rule} for en, az, rule in rows]
    )
    dropped = tmp_path / "dropped.parquet"
    pq.write_table(table, dropped)
    write_bitext_release(
        tmp_path / "release", create_bitext_corpus(tmp_path / "shards", rejected_shards=[dropped])
    )
    assert select_pair_ids(tmp_path / "release", tmp_path, rejected=True) == [
        compute_pair_id("A lake.", "Göl.")
    ]


def test_bitext_page_shows_document_context_quoted_cause_and_templates(tmp_path, page_opener):
    rows = [
        {"en_text": f"It is {index} km long.", "az_text": f"Uzunluğu {index} km-dir.", "document": document}
        for index, document in enumerate("aab")
    ]
    kept = pa.Table.from_pylist(
        [
            row | {"source": "NLLB", "split": "train", "labse": 0.9 + index / 100}
            for index, row in enumerate(rows)
        ]
    )
    dropped = pa.Table.from_pylist(
        [{"en_text": "50 of 5", "az_text": "50 və 7", "source": "NLLB", "rule": "numbers", "cause": "5 / 7"}]
    )
    corpus = create_bitext_corpus(
        tmp_path / "shards", (3,), ["labse"], shards=[kept], rejected_shards=[dropped]
    )
    write_bitext_release(tmp_path / "release", corpus)
    tab = page_opener(tmp_path / "release", doubtful=True)
    contexts = []
    for _ in rows:
        contexts.append(tab.locator("#context p[lang=en]").all_inner_texts())
        press_keys(tab, ["ArrowRight"])
    assert contexts == [["It is 1 km long."], ["It is 0 km long."], []]
    assert page_opener(tmp_path / "release", rejected=True).locator("mark").all_inner_texts() == ["5", "7"]
    assert page_opener(tmp_path / "release", templates=True).locator("#examples section").count() == 3
