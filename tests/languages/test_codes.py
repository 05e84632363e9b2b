"""The commands with language codes in place of files, and profiles that override the defaults."""

import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import builder
from builder.cleaning.rules import PairRules
from builder.languages import load_profile, load_profile_pair
from builder.pipelines.steps.languages import complete_profiles_from_pairs
from builder.support.errors import BuilderError
from testbed.translations import read_reference_pairs
from testbed.wikis import Page, write_wikis
from tests.support.filtering import read_bitext_rows

# Model-written.
KAZAKH_PAIRS = [
    ("Алматы — Қазақстандағы ең үлкен қала.", "Алматы — крупнейший город Казахстана."),
    ("Қалада 2 миллионнан астам адам тұрады.", "В городе живёт более 2 миллионов человек."),
    ("Метро 2011 жылы 1 желтоқсанда ашылды.", "Метро открылось 1 декабря 2011 года."),
    ("Жобаға 2,3 миллиард теңге бөлінді.", "На проект выделено 2,3 миллиарда тенге."),
]
BASHKIR_PAIR = ("Ауылда ҙур мәсет һәм яңы мәктәп булған.", "В селе были большая мечеть и новая школа.")


def test_build_and_update_need_only_codes(tmp_path, new_work, capfd):
    source_text, target_text = map(" ".join, zip(*KAZAKH_PAIRS, strict=True))
    pages = (Page("Алматы", source_text), Page("Алматы", target_text))
    dumps = write_wikis(tmp_path / "dumps", [pages], source="kk")
    release = tmp_path / "release"
    options = {"dumps": dumps, "out": release, "work": new_work(), "workers": 1}
    builder.build("kk-ru", **options)
    assert capfd.readouterr().err.count("no data for Kazakh: negation, nations, opposites.") == 1
    builder.build(update=release, quiet=True, **options)
    card = (release / "README.md").read_text(encoding="utf-8")
    assert "Kazakh–Russian" in card and "build kk-ru --date 20260801 --no-laser" in card
    assert KAZAKH_PAIRS[3][0] in pq.read_table(release / "cleaned/data.parquet")["kk"].to_pylist()


def test_filter_needs_only_codes(tmp_path, new_work):
    corpus = tmp_path / "corpus.tsv"
    lines = map("\t".join, [("Kazakh", "Russian"), *KAZAKH_PAIRS, BASHKIR_PAIR])
    corpus.write_text("\n".join(lines), encoding="utf-8")
    release = tmp_path / "release"
    builder.filter_bitext("kk-ru", corpus, out=release, work=new_work(), workers=1, save_rejected=True)
    assert "Kazakh–Russian" in (release / "README.md").read_text(encoding="utf-8")
    rejected = pq.read_table(release / "rejected.parquet", columns=["rule", "cause"])
    assert rejected.to_pylist() == [{"rule": "source_language", "cause": "Bashkir"}]


def test_filter_detects_the_column_order_of_a_table_without_header(tmp_path, new_work):
    corpus = tmp_path / "corpus.tsv"
    corpus.write_text("\n".join(f"{russian}\t{kazakh}" for kazakh, russian in KAZAKH_PAIRS), encoding="utf-8")
    release = tmp_path / "release"
    builder.filter_bitext("kk-ru", corpus, out=release, work=new_work(), workers=1)
    assert {row["kk_text"] for row in read_bitext_rows(release)} == {kazakh for kazakh, _ in KAZAKH_PAIRS}


@pytest.mark.parametrize(
    ("name", "message"),
    [("smaple", "No recipe 'smaple'. Use"), ("kk-rx", "'rx' is not a language code"), ("kk-kk", "different")],
)
def test_invalid_recipe_name_raises(tmp_path, name, message):
    with pytest.raises(BuilderError, match=message):
        builder.build(name, dumps=tmp_path, out=tmp_path / "release")


def test_invalid_language_code_raises():
    with pytest.raises(BuilderError, match="No language profile 'kazakh'"):
        builder.judge(KAZAKH_PAIRS, "kazakh-ru")


@pytest.mark.parametrize(
    ("languages", "names"),
    [
        ("zh-yue-en", ["Cantonese", "English"]),
        ("als-nds-nl", ["Alemannic", "Low German (Netherlands)"]),
        ("nds-nl", ["Low German", "Dutch"]),
        ("tok-simple", ["Toki Pona", "Simple English"]),
        ("bak-qaa", ["Bashkir", "qaa"]),
    ],
)
def test_wikipedia_and_iso_codes_are_named(languages, names):
    assert [profile.name for profile in load_profile_pair(languages)] == names


def test_own_profile_overrides_only_its_keys(tmp_path):
    text = "code = 'cv'\n[vocabulary]\nnumerals = { 2 = 'икк?ӗ' }"
    (tmp_path / "cv.toml").write_text(text, encoding="utf-8")
    (tmp_path / "bare.toml").write_text(f"cldr = false\n{text}", encoding="utf-8")
    profile = load_profile("cv.toml", tmp_path)
    assert (profile.name, profile.prose.inherits) == ("Chuvash", "russian")
    rules = PairRules(profile, load_profile("ru"))
    assert rules.find_violation("Хулара икӗ пин ҫын пурӑнать.", "В городе живут 2000 человек.") is None
    assert load_profile("bare.toml", tmp_path).vocabulary.numerals.keys() == {"2"}


def test_inferred_alphabet_rejects_a_language_that_py3langid_cannot_compare():
    chuvash_pair = (
        "Хулара икӗ пин ҫын пурӑнать, вӗсем кӳлӗ хӗрринче ӗҫлеҫҫӗ.",
        "В городе живут 2000 человек.",
    )
    profiles = complete_profiles_from_pairs(load_profile_pair("cv-ru"), [chuvash_pair] * 60)
    rules = PairRules(*profiles, ["source_language"])
    assert rules.find_violation(*chuvash_pair) is None
    assert rules.find_violation(*BASHKIR_PAIR).rule == "source_language"


def test_bundled_profiles_import_no_cldr_library():
    program = (
        "import sys; from builder.languages import load_profile_pair; load_profile_pair('ba-ru');"
        "assert not {'babel', 'langcodes', 'unicode_rbnf'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_kazakh_translations_pass_and_related_languages_fail(shared):
    def compute_rejection_rate(code):
        pairs = read_reference_pairs("flores-dev", code, "ru")[::2]
        return sum(rules.find_violation(*pair) is not None for pair in pairs) / len(pairs)

    rules = PairRules(*load_profile_pair("kk-ru"))
    assert compute_rejection_rate("kk") < 0.02
    assert compute_rejection_rate("ba") > 0.98
    assert compute_rejection_rate("tt") > 0.98


@pytest.mark.parametrize(
    ("rule", "source", "target"),
    [
        (None, "Чапаев — төп билбау астероиды.", "Чапаев — астероид главного пояса."),
        (None, "Ташбүләк — төп билбау астероиды.", "Ташбулак — астероид главного пояса."),
        ("nations", "Ул француз яҙыусыһы.", "Он немецкий писатель."),
        ("opposites", "Был ҙур ауыл.", "Это небольшое село."),
        (None, "Ял 14 көн дауам итә.", "Отпуск длится 2 недели."),
    ],
)
def test_names_and_idioms_do_not_mislead_the_bundled_profiles(rule, source, target):
    violation = PairRules(*load_profile_pair("ba-ru")).find_violation(source, target)
    assert (violation and violation.rule) == rule
