"""SentenceExtractor: result metadata, resource limits and property-based tests."""

import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builder.languages import Profile, load_profile
from builder.support.errors import BuilderError
from builder.wiki.prose import MAX_PAGE_BYTES, SentenceExtractor
from builder.wiki.prose.limits import MAX_NESTING_DEPTH, MAX_SENTENCE_CHARS, MAX_SENTENCE_COUNT

RUSSIAN_EXTRACTOR = SentenceExtractor(load_profile("ru"))
BASHKIR_EXTRACTOR = SentenceExtractor(load_profile("ba"))
deterministic_settings = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def extract_texts(wikitext, extractor=RUSSIAN_EXTRACTOR):
    return [sentence.text for sentence in extractor.extract_sentences(wikitext).sentences]


def test_dropped_sentences_are_counted_by_template():
    result = RUSSIAN_EXTRACTOR.extract_sentences(
        "{{Село\n|a=b}}\n{{Шапка}}\nТут {{Счёт|1}} или {{счёт|2}} изб. Там {{счёт}} из {{#expr:2}} изб."
        " Всё так. {{заглушка}}\n{|\n|{{клетка}}\n|}\n{{Навигация по сёлам}}"
    )
    assert result.lost_to_templates == {"счёт": 2, "#expr": 1}


def test_continues_previous_requires_adjacency_within_a_paragraph():
    result = RUSSIAN_EXTRACTOR.extract_sentences(
        "Это раз. Это два. Это {{дыра}}. Это три.\nЭто четыре.\n\nЭто пять."
    )
    flags = [sentence.continues_previous for sentence in result.sentences]
    assert flags == [False, True, False, True, False]


def test_extraction_works_with_minimal_profile():
    german_extractor = SentenceExtractor(Profile(code="de", name="German"), {6: "Datei", 14: "Kategorie"})
    wikitext = (
        "[[Datei:A.jpg|Ein Bild.]]Die [[Spree]] ist {{nowrap|400 km}} lang{{sfn|A}}. Über sie führt ein Steg."
    )
    assert extract_texts(wikitext + "[[Kategorie:Fluss]]", german_extractor) == [
        "Die Spree ist 400 km lang.",
        "Über sie führt ein Steg.",
    ]


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ('render = { km = "{1:miles}" }', "'km' asks for the format 'miles'"),
        ('months = ["May"]', "12 names"),
        ('lookalikes = { ae = "ә" }', "one letter"),
        ('inherits = "klingon"', "klingon"),
        ("vanishes = []", "vanishes"),
    ],
)
def test_invalid_profile_error_names_the_cause(line, expected_message, tmp_path):
    (tmp_path / "xx.toml").write_text(f'code = "xx"\nname = "X"\n[prose]\n{line}', encoding="utf-8")
    with pytest.raises(BuilderError, match=expected_message):
        load_profile("xx.toml", tmp_path)


@pytest.mark.parametrize(
    ("limit_name", "max_size", "make_wikitext"),
    [
        (
            "page_size",
            MAX_PAGE_BYTES,
            lambda size: "<!--" + "я" * (size // 2 - 10) + "-->" + " " * (size % 2) + "Да так.\n",
        ),
        ("nesting", MAX_NESTING_DEPTH, lambda size: "{{а|" * size + "}}" * size + "\n\nДа так."),
        ("nesting", MAX_NESTING_DEPTH, lambda size: "{|\n" * size + "|}\n" * size + "\nДа так."),
        ("sentence_length", MAX_SENTENCE_CHARS, lambda size: "Д" + "а" * (size - 2) + "."),
        ("sentence_count", MAX_SENTENCE_COUNT, lambda size: "Да так. " * size),
    ],
)
def test_page_is_extracted_at_limit_and_skipped_above_it(limit_name, max_size, make_wikitext):
    at_limit = RUSSIAN_EXTRACTOR.extract_sentences(make_wikitext(max_size))
    assert at_limit.sentences
    assert at_limit.skip_reason is None
    above_limit = RUSSIAN_EXTRACTOR.extract_sentences(make_wikitext(max_size + 1))
    assert above_limit == ([], {}, limit_name)


@pytest.mark.parametrize(
    "opening",
    ["{{", "{{nobr|", "[[", "[[а|", "[[Файл:а|", "<ref>", "<!--", "\n{|", "<b ", "[http://a ", "{{ш:"],
)
def test_repeated_unclosed_markup_drops_only_its_paragraph(opening):
    wikitext = f"Это до.\n\nТут {opening * 20_000} сломано.\n\nЭто после."
    assert extract_texts(wikitext) == ["Это до.", "Это после."]


SYNTAX_TOKENS = """
    {{ }} [[ ]] [ ] {| |} | = == '' ''' <ref> </ref> <ref/> <!-- --> <br> <b> </div> <table> <sup> </sup>
    {{nobr| {{lang-en| {{число| {{СС| {{ДР| {{СС3| {{нп5| {{formatnum: {{roman| {{sfn}} {{x}} [[Файл: [[en:
    [http://a.example &amp; &#1; &#xD800; &#10; &#61; __TOC__ * : ; ( ) « » " . , ! 1 13 31.12.9999 ² г. А.
"""
FRAGMENTS = [
    *SYNTAX_TOKENS.split(),
    "\n",
    "\n\n",
    " ",
    ". ",
    "Река",
    "течёт",
    "Это река. ",
    "\u0301",
    "\xa0",
    "\ud800",
]
arbitrary_text = st.text(st.characters(min_codepoint=9), max_size=3)


@deterministic_settings
@given(st.lists(st.sampled_from(FRAGMENTS) | arbitrary_text, max_size=40).map("".join))
def test_arbitrary_wikitext_yields_normalized_sentences_without_markup(wikitext):
    # The first paragraph guarantees at least one sentence.
    extracted_texts = extract_texts("Это до.\n\nЭто " + wikitext + " конец.")
    assert extracted_texts[0] == "Это до."
    # Two single brackets around invisible content are literal text: "[<ref/>[" renders as "[[".
    bracket_runs = re.findall(r"\[+|\]+|\{+|\}+", wikitext)
    literal_markup = {2 * bracket for bracket in "[]{}" if bracket_runs.count(bracket) >= 2}
    forbidden_markup = {"{{", "}}", "[[", "]]", "<ref", "<!--"} - literal_markup
    for text in extracted_texts:
        assert text == " ".join(text.split()) == unicodedata.normalize("NFC", text)
        assert not any(unicodedata.category(character) in ("Cc", "Cs") for character in text)
        assert not any(markup in text for markup in forbidden_markup)


words = st.text("абвғдҙеикҡлмнңоөрҫтүһыә", min_size=6, max_size=9)
phrases = st.one_of(
    words,
    st.integers(0, 10**7).map(str),
    st.sampled_from(["Linux", "3,5 %", "1941—1945", "№ 7", "A&B", "д'Арк", "10:30", "—"]),
    st.builds(str.format, st.sampled_from(["«{}»", '"{}"', "({})", "{},", "{}:", "{};", "“{}”"]), words),
)
sentences = st.builds(
    lambda first, middle, last, terminator: " ".join([first.capitalize(), *middle, last]) + terminator,
    words,
    st.lists(phrases, max_size=6),
    words,
    st.sampled_from([".", "!", "?", "…", "...", "?!"]),
)


@deterministic_settings
@given(st.lists(sentences, min_size=1, max_size=5), st.sampled_from([" ", "\n", "\n\n"]))
def test_plain_text_round_trips(expected, separator):
    assert extract_texts(separator.join(expected), BASHKIR_EXTRACTOR) == expected
