import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt

from builder.readers.source_record import SourceRecord
from builder.release.corpus import CardSettings, ExclusionSummary, Language, UpdateSummary
from builder.release.grouping.held_out import HeldOutSize
from builder.release.manifest import SentenceCounts
from builder.release.write.bitext import write_bitext_release
from builder.release.write.mined import write_mined_release
from builder.reviews.applying import ReviewSummary, TemplateSummary
from builder.reviews.audit import Agreement, Audit, Estimate
from testbed.releases import (
    create_bitext_corpus,
    create_mined_corpus,
    create_pair,
    create_random_pairs,
    read_card,
    read_metadata,
    read_training_rows,
)
from tests.support.audits import create_audited_corpus

REVIEWS = ReviewSummary(
    good=170, minor=18, wrong=12, corrected=1, rejected=11, gone=3, changed=0, reviewers=2,
    names=["Гөлнара *Ә*"], agreement=Agreement(50, 0.92, 0.714), audits=[],
)  # fmt: skip
AUDIT = Audit(
    dump_date="2026-07-01", population=5000, outdated=False, judged=200, skipped=0,
    precision=Estimate(0.94, 0.898, 0.965), good=Estimate(0.85, 0.794, 0.893),
)  # fmt: skip


@pytest.fixture
def card_writer(tmp_path):
    def write_card(*pairs, **changes):
        write_mined_release(tmp_path, create_mined_corpus(*pairs, **changes))
        return read_card(tmp_path)

    return write_card


def find_missing(text, *expected):
    return [part for part in expected if part not in text]


def test_card_reports_build_statistics(card_writer):
    corpus = create_mined_corpus(first_scorer="laser")
    text = card_writer(first_scorer="laser")
    front_matter = DatasetCard(text).data
    assert (front_matter.language, front_matter.license) == (["ba", "ru"], "cc-by-sa-4.0")
    assert not find_missing(
        text,
        "Use the config `training`:** the 99 pairs",
        f"| `labse_cos` | {np.percentile(corpus.scores['labse_cos'], 1):.3f} |",
        f"{corpus.thresholds['laser_margin_xling']:.3f} for `laser_margin_xling`",
        "or more, hold 11.9% of `cleaned`",
        "| Skipped: Russian missing | 3 |",
        "| **All** | 13 |",
        "No speaker has audited",
        "input was folded (ҡ → к",
        "`ba_revision_id`: `https://ba.wikipedia.org/w/index.php?oldid=ID`",
        "`ru_revision_id`: `https://ru.wikipedia.org/w/index.php?oldid=ID`",
        corpus.command,
    )
    assert not re.search(r"model-written|\| url \||are trimmed|Curated|## Reviews", text)


def test_card_reflects_recipe_and_escapes_markdown(card_writer):
    rules = {"length_ratio": "a | <b>\nc"}
    text = card_writer(
        language="tt", first_scorer="encoder", sample=True, folding={}, percentile=None, rules=rules
    )
    assert not find_missing(
        text, "model-written", "not folded", "fixed thresholds", r"a \| \<b\> c", "`encoder_cos`"
    )
    assert not re.search("laser_|Bashkir|Heffernan", text)


def test_count_of_one_uses_singular_noun(card_writer):
    text = card_writer(
        [create_pair("А", "Бер.", "Один.", trimmed=True, faithfulness=1)],
        update=UpdateSummary(since="2026-07-01", added=1, removed=2, kept=0),
        excluded=ExclusionSummary(files=["bak_Cyrl.devtest"], pairs=1),
    )
    assert not find_missing(
        text, "are trimmed.** In 1 pair", "gained 1 pair, lost 2 and kept 0", "bak_Cyrl.devtest"
    )
    assert not re.search(r"\b1 (sentence )?pairs", text)


def test_card_settings_appear_in_card_and_citation(card_writer, tmp_path):
    authors = ("Ғәлиева, Айгөл", "Salt & Light {50%}", "Language and Speech Lab")
    text = card_writer(card=CardSettings(authors, "https://example.org/a b}", "Made *with care*."))
    assert not find_missing(
        text,
        r"Curated by Ғәлиева, Айгөл; Salt \& Light {50%}; Language and Speech Lab.",
        "<https://example.org/a%20b%7D>",
        "Made *with care*.",
        r"author = {Ғәлиева, Айгөл and Salt \& Light \textbraceleft{}50\%\textbraceright{} and "
        "{Language and Speech Lab} and {Wikipedia contributors}},",
        "url = {https://example.org/a%20b%7D},",
        f"version = {{{read_metadata(tmp_path)['configs']['cleaned']['version']}}},",
    )


def test_version_depends_only_on_data(card_writer, tmp_path):
    def build_version(*pairs, **changes):
        card_writer(*pairs, **changes)
        [version] = {config["version"] for config in read_metadata(tmp_path)["configs"].values()}
        return version

    baseline = build_version()
    assert re.fullmatch(r"3\.20260801\.\d+", baseline)
    assert build_version(card=CardSettings(notes="New words."), command="another") == baseline
    assert (
        len({baseline, build_version(create_random_pairs()[:-1]), build_version(kept=np.ones(101, bool))})
        == 3
    )


def test_precision_is_reported_only_from_random_audit(card_writer, tmp_path):
    text = card_writer(reviews=REVIEWS)
    assert "no random sample has been audited" in text and "95%" not in text
    assert not find_missing(
        card_writer(reviews=replace(REVIEWS, audits=[AUDIT])),
        "Precision is 94.0% (95% interval: 89.8% to 96.5%), by a random sample of 200 of 5,000",
        "before any correction",
        "170 good, 18 with minor faults, 12 wrong. Corrected: 1. Removed: 11. Reviews of 3 pairs",
        "Corrected text differs from Wikipedia's",
        "agree 92.0% of the time (Krippendorff's alpha 0.71)",
        r"Гөлнара \*Ә\*",
    )
    assert read_metadata(tmp_path)["reviews"]["audits"][0]["precision"]["low"] == 0.898
    assert "Precision is 94.0%" in (tmp_path / "report.html").read_text(encoding="utf-8")
    text = card_writer(reviews=replace(REVIEWS, audits=[replace(AUDIT, outdated=True)], names=[]))
    assert "Precision of an earlier release was" in text and not re.search("Precision is|be named", text)


def get_section(card, heading):
    return card.split(f"# {heading}\n")[1].split("\n#")[0]


def write_bitext_card(directory, **changes):
    write_bitext_release(directory / "out", create_bitext_corpus(directory / "shards", **changes))
    return read_card(directory / "out")


def test_examples_omit_missing_subjects_and_template_siblings(card_writer):
    texts = [
        (
            "Ырымбур — Урал буйындағы иң ҙур ҡалаларҙың береһе.",
            "Является одним из крупнейших городов на Урале.",
        ),
        (
            "Күп йылдар элек Ырымбур ҡалаһында 2 йәрминкә булған.",
            "Много лет назад в городе Оренбург было 2 ярмарки.",
        ),
        (
            "Күп йылдар элек Ырымбур ҡалаһында 3 йәрминкә булған.",
            "Много лет назад в городе Оренбург было 3 ярмарки.",
        ),
        (
            "Яҙ көнө йылға ярҙарынан сығып, туғайҙарҙы баҫа.",
            "Весной река выходит из берегов и заливает луга.",
        ),
        ("Бал ҡорттары йәй буйы йүкә сәскәһенән бал йыя.", "Пчёлы всё лето собирают мёд с цветков липы."),
        ("Эйе.", "Да."),
    ]
    pairs = [create_pair("А", *pair, index=n, faithfulness=1 - n / 100) for n, pair in enumerate(texts)]
    examples = get_section(
        card_writer(pairs, held_out_size=HeldOutSize(0), kept=np.ones(6, bool)), "Examples"
    )
    assert [target in examples for _, target in texts] == [False, True, False, True, True, False]


@pytest.mark.parametrize("kind", ["mined", "bitext"])
def test_word_counts_and_examples_agree_with_training_config(card_writer, tmp_path, kind):
    card = card_writer() if kind == "mined" else write_bitext_card(tmp_path)
    release, codes = (tmp_path, ("ba", "ru")) if kind == "mined" else (tmp_path / "out", ("en", "az"))
    rows = read_training_rows(release)
    for split in ("train", "validation", "test"):
        members = [row for row in rows if row["split"] == split]
        counts = [sum(len(row[code].split()) for row in members) for code in codes]
        assert f"| `{split}` | {len(members)} | {counts[0]:,} | {counts[1]:,} |" in card
    assert {row["split"] for row in rows if row[codes[0]] in card} == {"train"}
    assert f"version = {{{read_metadata(release)['configs']['training']['version']}}}" in card
    expected_names = "башкирский и русский" if kind == "mined" else "английский и азербайджанский"
    assert expected_names in get_section(card, "Кратко по-русски")


@pytest.mark.parametrize(
    ("low_verdict", "advice"),
    [("wrong", "below 0.6 are clearly less precise"), ("good", "Use all the pairs")],
)
def test_threshold_is_advised_only_if_audit_supports_it(tmp_path, low_verdict, advice):
    groups = [(10, 0.55, low_verdict), (2, 0.55, "good"), (39, 0.85, "minor"), (1, 0.85, "wrong")]
    write_mined_release(tmp_path, create_audited_corpus(groups, 5, has_withdrawn_verdict=True))
    section = get_section(read_card(tmp_path), "Selecting on faithfulness")
    assert advice in section
    assert re.search(r"\| 0\.8 \|.*\| 40 \| 97\.5% \| 83\.9–99\.6% \|", section)
    assert re.search(r"\| 0\.9 \|.*\| 0 \| unknown \|", section)


def test_card_states_coverage_of_template_verdicts(card_writer):
    templates = TemplateSummary(good=2, minor=0, wrong=1, covered=40, share=0.396, removed=7, restored=1)
    text = card_writer(reviews=replace(REVIEWS, good=0, minor=0, wrong=0, templates=templates))
    assert not find_missing(
        text, "judged only templates", "cover 39.6% of the corpus", "no part of any audit"
    )
    assert "precision is unknown" in text


@pytest.mark.parametrize(
    ("name", "version", "expected"),
    [("NLLB", "v1", {"OPUS", "web"}), ("Tatoeba", "v1", {"OPUS"}), ("NLLB", None, set())],
)
def test_opus_and_web_mining_are_mentioned_only_if_they_apply(tmp_path, name, version, expected):
    card = write_bitext_card(
        tmp_path, sources=[SourceRecord(name=name, version=version, counts={"kept": 50})]
    )
    assert set(re.findall(r"\b(OPUS|web)\b", card)) == expected
    terms = get_section(card, "Terms")
    assert not find_missing(terms, "| LaBSE |", "| COMET-Kiwi |", "| Percentile |", "| Precision |")
    assert not re.search("Margin|LASER|Dump", terms)


def test_bitext_card_reports_audits_and_keeps_text_as_text(tmp_path):
    markup = "# <img src=x> [a](b) | `c` *d* }\n```"
    audit = replace(AUDIT, dump_date="")
    card = write_bitext_card(
        tmp_path,
        source=Language("qaa", markup),
        shards=[
            pa.table(
                {"source_text": [markup], "target_text": [markup], "source": [markup], "split": ["train"]}
            )
        ],
        sources=[SourceRecord(name=markup, licence=markup, credit=markup, counts={"kept": 1})],
        sentences={"qaa": SentenceCounts(2, 1), "az": SentenceCounts(2, 1)},
        reviews=replace(REVIEWS, audits=[audit]),
        source_audits={markup: audit},
        merged_sources=[markup],
        excluded=ExclusionSummary(files=[markup], pairs=1),
    )
    assert not find_missing(
        card, "Precision is 94.0%", "200 of 5,000 pairs.", "| 200 | 94.0% | 89.8–96.5% |", "94,0%"
    )
    assert "No speaker" not in card
    html = MarkdownIt("commonmark").enable("table").render(DatasetCard(card).text)
    assert not re.search('<img|href="b"|<em>d', html) and html.count("<h1>") == 1
    [citation] = re.findall(r"```bibtex\n(.*?)\n```\n", card, re.DOTALL)
    assert citation.count("{") == citation.count("}")
