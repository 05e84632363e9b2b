"""The repair of users' texts. The texts are model-written; "|" separates lines or sentences."""

import pytest

from builder.languages import load_profile
from builder.text.list_markers import remove_unshared_list_markers
from builder.text.running_heads import remove_running_heads
from builder.text.segmentation import DocumentSegmenter

SEGMENTERS = {code: DocumentSegmenter(load_profile(code)) for code in ("ba", "ru", "en")}


def segment(text, code="ru"):
    return SEGMENTERS[code].segment_lines(remove_running_heads(text.split("|")))


@pytest.mark.parametrize(
    "interruption",
    [
        "",
        "17",
        "|— 17 —|",
        "\f",
        "|Вести района||17|",
        "17|Глава первая",
        "Стр. 17|\fВести района",
        "|Вести района      17|",
        "|Страница 17 из 40|",
    ],
)
def test_page_break_does_not_cut_a_sentence(interruption):
    text = f"Библиотека открылась в здании старой школы на главной|{interruption}|улице села. Она работает."
    assert segment(text).sentences == [
        "Библиотека открылась в здании старой школы на главной улице села.",
        "Она работает.",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "История села|Село основано давно.",
        "Нужно купить:|хлеб|молоко",
        "Читатель обязан:|— беречь книги;|— соблюдать тишину.",
        "— Да.|— Он пришёл?|— Да.|— И ушёл?|— Да.",
        "Статья 1|Закон действует.|Статья 2|Закон публикуется.",
    ],
)
def test_real_breaks_and_repeated_lines_are_kept(text):
    assert segment(text).sentences == text.split("|")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Село растёт. Гости приехали из города|Ишимбай на автобусе.", True),
        ("Село растёт. Школа была построена в|1936 году.", True),
        ("Село растёт.|История школы|Она открылась давно.", False),
        ("Село растёт. Школа открыта.|Ишимбай рядом.", False),
    ],
)
def test_doubtful_break_is_left_to_the_aligner(text, expected):
    assert segment(text).continues_previous[-1] is expected


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("ru", "Это важная для нас информа-|ция.", "Это важная для нас информация."),
        ("ru", "Это наш научно\u2010|технический ин¬|ститут.", "Это наш научно-технический институт."),
        ("ru", "Поезд идёт в Санкт-|Петербург.", "Поезд идёт в Санкт-Петербург."),
        ("ru", "Она работает в 5-|м корпусе.", "Она работает в 5-м корпусе."),
        ("ba", "Унда ата-|әсәләр һәм уҡыу-|сылар килде.", "Унда ата-әсәләр һәм уҡыусылар килде."),
        (
            "en",
            "A well-known library is a well-|known li-|brary.",
            "A well-known library is a well-known library.",
        ),
    ],
)
def test_line_end_hyphen_is_kept_only_in_a_compound(code, text, expected):
    assert segment(text, code).sentences == [expected]


@pytest.mark.parametrize(
    "text", ["Приказ опубликован в||Уфе вчера.", "В 2020 г.||было тепло.", "Это написал А.||Пушкин зимой."]
)
def test_break_after_a_preposition_or_an_abbreviation_is_closed(text):
    assert segment(text).sentences == [text.replace("||", " ")]


def test_numbers_of_wrapped_lines_do_not_cut_a_sentence():
    lines = [
        "Библиотека открылась в здании старой",
        "школы на главной улице нашего города",
        "Уфа и работает там до сих пор без",
        "выходных.",
    ]
    numbered_lines, _ = remove_unshared_list_markers(
        [f"{number} {line}" for number, line in enumerate(lines, 1)], lines
    )
    assert SEGMENTERS["ru"].segment_lines(numbered_lines).sentences == [" ".join(lines)]


def test_line_number_that_runs_into_a_number_is_removed():
    lines = ["Снег идёт.", "Стало холодно.", "2020 год прошёл.", "Дома стоят.", "Река замёрзла."]
    numbered_lines = [f"{number}.{line}" for number, line in enumerate(lines, 1)]
    source, _ = remove_unshared_list_markers(numbered_lines, lines)
    assert SEGMENTERS["ru"].segment_lines(source).sentences == lines


def test_lead_in_speech_and_reporting_clause_form_one_sentence():
    assert segment("Ул:|— Һин кем?|— тип һораны.|— Мин.", "ba").sentences == [
        "Ул: — Һин кем? — тип һораны.",
        "— Мин.",
    ]


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("ba", "Ул hәм мин. ~~~ Беҙ килдек.", "Ул һәм мин. Беҙ килдек."),
        (
            "ru",
            "Приказ опублико¬ ван в информа-ции и в га- зете.",
            "Приказ опубликован в информации и в газете.",
        ),
        ("ru", "<f0>Дом</f0> стоит<br1/>здесь<x2/>.", "Дом стоит здесь."),
        ("ru", "Дом [1] стоит[2, 3] с 1936[4] года.[5][6]", "Дом стоит с 1936 года."),
        ("ru", "Школа* открыта.1 Дом[a] стоит[прим. 2].**", "Школа открыта. Дом стоит."),
        ("ru", "Школа² и дом¹ стоят.³", "Школа и дом стоят."),
    ],
)
def test_marks_and_broken_words_are_repaired(code, text, expected):
    assert SEGMENTERS[code].repair_text(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Площадь 5 км², объём 2 м³, 7 километр², 10⁶ клеток, x² и (a+b)², статья 10¹.",
        "Элемент a[1] и ¬x, тег <h1>, год [1936].",
        "Двух- и трёхкомнатные квартиры кто-то купил по-новому.",
        "См. рис.1 Схема, *важно* и 2*3, б*** и пункт.5 таков.",
        "Компания Apple и XX век.",
    ],
)
def test_valid_text_is_unchanged(text):
    assert SEGMENTERS["ru"].repair_text(text) == text


@pytest.mark.parametrize(
    "markers",
    [
        "1. |2. |3. ",
        "1. |2.|3.",
        "7) |8) |10) ",
        "(1) |(2) |(3) ",
        "1\t|2\t|3\t",
        "101 |102 |103 ",
        "2. |2.1. |2.2 ",
        "а) |б) |в) ",
        "I. |II. |III. ",
        "1 — |2 — |3 — ",
        "• |• |• ",
    ],
)
def test_list_markers_are_removed_only_if_one_side_lacks_them(markers):
    sentences = ["Снег идёт.", "Стало холодно.", "Дома стоят."]
    lines = [marker + sentence for marker, sentence in zip(markers.split("|"), sentences[::-1], strict=True)]
    source, _ = remove_unshared_list_markers(lines, sentences)
    assert SEGMENTERS["ru"].segment_lines(source).sentences == sentences[::-1]
    assert remove_unshared_list_markers(lines, lines) == (lines, lines)


@pytest.mark.parametrize(
    "text",
    [
        "1941 йылда һуғыш башлана.|1942 йылда ул китә.|1943 йылда ҡайта.",
        "8 март байрам.|9 март ял.|10 март эш көнө.",
        "1 май байрам.|2 май ял.|3 май эш көнө.",
        "2.5 тонна бар.|2.6 тонна кәрәк.",
        "10:30 башлана.|11:30 бөтә.",
    ],
)
def test_numbers_of_a_sentence_are_not_markers(text):
    lines = text.split("|")
    source, _ = remove_unshared_list_markers(lines, [f"Дата: {line}" for line in lines])
    assert source == lines
