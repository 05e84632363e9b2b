"""End-to-end tests of the `sentences` command. The texts are model-written.

Each case is (wikitext, expected sentences), with " ¶ " between the expected sentences.
"""
# Each case is on one line.
# ruff: noqa: E501

import json
import subprocess
import sys
from collections import defaultdict
from typing import NamedTuple

import pytest

from testbed.wikis import Page, render_dump_xml

LINKS = {
    "caption": ("[[файл:A.jpg|мини|Вид с [[гора|горы]]. Фото [http://a.example сайта]]]Река узкая.", "Река узкая."),
    "multiline-caption": ("[[IMAGE : A.jpg|thumb|Первая строка.\n\nВторая строка.]]\nРека узкая.", "Река узкая."),
    "icon-in-sentence": ("Река [[File:A.svg|16px]] течёт на юг [[File:B.svg]].", "Река течёт на юг."),
    "image-in-sentence": ("Река течёт\n[[Файл:A.jpg|мини|Мост.]]\nна юг.", "Река течёт на юг."),
    "image-after-label": ("Карта района\n[[Файл:A.jpg|мини]]\nРека узкая.", "Река узкая."),
    "categories": ("Река узкая.[[категория:Реки|А]] [[Category:Rivers]]\n[[К:Реки]]", "Река узкая."),
    "languages": ("Река узкая. [[zh-min-nan:Hô]][[EN:River]][[simple:River]]", "Река узкая."),
    "language-with-label": ("Это [[en:River|река]] в горах. Она узкая.", "Она узкая."),
    "leading-colon": ("Есть [[:Категория:Реки|список]] и [[:en:Ural|статья]].", "Есть список и статья."),
    "colon-in-title": ("Вышли [[Урал: начало]] и [[CSI: Майами]].", "Вышли Урал: начало и CSI: Майами."),
    "sister-project": ("Это [[wikt:река|слово]] из [[s:Повесть|повести]].", "Это слово из повести."),
    "section": ("Это [[Урал#Реки|река]] и [[#Озёра|озеро]].", "Это река и озеро."),
    "pipe-trick": ("Там течёт [[Белая (река)|]].", "Там течёт Белая."),
    "brackets-in-label": ("Это [[Ион|ион [Fe] железа]].", "Это ион [Fe] железа."),
    "multiline-label": ("Это [[Урал|горная\nстрана]].", "Это горная страна."),
    "external": ("Есть [https://a.example/?a=1&b=2 ''сайт'' музея] [//b.example].", "Есть сайт музея."),
    "link-in-external": ("Есть [http://a.example сайт [[музей|музея]]].", "Есть сайт музея."),
    "plain-brackets": ("Он [автор] не знал.", "Он [автор] не знал."),
}  # fmt: skip

TAGS = {
    "comment": ("Река<!-- }} <ref> \n\n == А == --> узкая.", "Река узкая."),
    "comment-line": ("Река течёт\n<!-- куда? -->\nна юг.", "Река течёт на юг."),
    "ref-forms": ("Река<REF name=a/b>Да. {{x</REF > узкая <ref name='b' /><ref group=c>Нет.</ref>.", "Река узкая."),
    "refs-with-commas": ("Река узкая<ref>А</ref>, <ref>Б</ref>. Она мелкая.", "Река узкая. ¶ Она мелкая."),
    "ref-for-space": ("Река узкая.<ref>А</ref>Она мелкая.", "Река узкая. ¶ Она мелкая."),
    "ref-between-periods": ("Мост открыт в 1990 г.<ref>А</ref>.", "Мост открыт в 1990 г."),
    "references": ("Река узкая.\n<references>\n<ref name=a>Это сноска.</ref>\n</references>", "Река узкая."),
    "blocks": ("Раз так.<gallery>\nA.jpg|Это дом.\n</gallery>Два так.<poem>\nЭто стих.\n</poem>", "Раз так. ¶ Два так."),
    "code": ("Вот код.\n<syntaxhighlight lang=c>\nПечатай это.\n</syntaxhighlight>\nОн прост.", "Вот код. ¶ Он прост."),
    "formula": ("Сила равна <math>m{{a}}</math> всегда. Это закон.", "Это закон."),
    "nowiki": ("Пишут <nowiki>[[так]] и ''так''</nowiki> в [[вики]]<nowiki/>ях.", "Пишут [[так]] и ''так'' в викиях."),
    "inline": ('Река <span style="color:red">очень</span> <B>узкая</B>,<br/>да.', "Река очень узкая, да."),
    "hidden": ('Река <span style="display:none">001</span>узкая.', "Река узкая."),
    "hidden-nested": ('Река <span style="display: none"><span>1</span><b>2</b></span><span>узкая</span>.', "Река узкая."),
    "hidden-in-hidden": ('Река <div style="display:none">а<i style="visibility:hidden">б</i>в</div>узкая.', "Река узкая."),
    "superscript-entity": ("Это 10<sup>&#8722;3</sup> и 2<sup class=a> –1</sup> в 5<sup>-й</sup> раз.", "Это 10⁻³ и 2⁻¹ в 5-й раз."),
    "superscript-fraction": ("Это 10<sup>2,5</sup> раз. Всё так.", "Всё так."),
    "superscript": ("Это 10<sup>6</sup> км<sup>2</sup> и H<sub>2</sub>O<sup>[1]</sup>.", "Это 10⁶ км² и H₂O."),
    "quotation": ("Он писал:<blockquote>Река узкая.</blockquote>Так и есть.", "Река узкая. ¶ Так и есть."),
    "html-table": ("<table><tr><td><table><td>Это раз.</table>Это два.</td></tr></table>Река узкая.", "Река узкая."),
    "html-list": ("<h2>Реки</h2><ul><li>Белая</li><li>Эта река узкая.</li></ul>Всё так.", "Всё так."),
    "entities": ("Это &laquo;A&amp;B&#187; &mdash; 5&thinsp;&#x25; при x &lt; 3.", "Это «A&B» — 5 % при x < 3."),
    "not-entities": ("Отдел R&D и AT&T знают, что 2 < 3.", "Отдел R&D и AT&T знают, что 2 < 3."),
    "styles": ("'''''Река''''' ''очень'' '''узкая''', как у д''''Арка'''.", "Река очень узкая, как у д'Арка."),
    "switches": ("__БЕЗ_ОГЛАВЛЕНИЯ__ __notoc__Есть метод __init__.", "Есть метод __init__."),
}  # fmt: skip

BLOCKS = {
    "nested-tables": ("Раз так.\n:{|\n|\n{|\n|Это раз.\n|}\n\nЭто два.\n |} Два так.", "Раз так. ¶ Два так."),
    "table-in-center": ("<center>{| class=a\n|-\n|\nЭто клетка.\n|}</center>\nРека узкая.", "Река узкая."),
    "table-in-template": ("{{Врез|\n{|\n|Это клетка.\n|}\n}}\nРека узкая.", "Река узкая."),
    "table-by-templates": ("{{Шапка}}\n|-\n| Это клетка.\n|}\nРека узкая.", "Река узкая."),
    "items": ("Факты:\n* Мост открыт в мае.\n# Паром ходит летом.\n; Термин тут есть.", "Мост открыт в мае. ¶ Паром ходит летом."),
    "one-sentence-list": ("Есть улицы:\n* Старая Лесная улица;\n* Новая Заречная улица.", ""),
    "citation-item": ("* Петров П. П. Реки и озёра. — Уфа: Китап, 1999. — 20 с.", ""),
    "horizontal-rule": ("Без точки\n----\nРека узкая.", "Река узкая."),
    "bold-heading": ("'''История'''\nСело старое.\n\n'''Село'''\nстоит тут.", "Село старое. ¶ Село стоит тут."),
    "fragments": ("Он сказал так:\n\nгде всё ясно.\n\nБез точки", ""),
    "crlf": ("Река\r\nузкая.\r\n\r\n== Ссылки ==\r\nЭто сайт.\r\n", "Река узкая."),
    "end-section": ("==СМ. ТАКЖЕ:==\nЭто раз.\n=== Ещё ===\nЭто два.\n== Быт ==\nРека узкая.", "Река узкая."),
    "compound-heading": ("== Примечания и ссылки ==\nЭто раз.\n== Литература и театр ==\nТеатр стар.", "Театр стар."),
    "national-literature": ("== Культура ==\n=== Литература ===\nЭпос древний.\n* Книга о том же.", "Эпос древний."),
    "redirect": ("#REDIRECT [[Завод имени Петрова П. П.]]", ""),
}  # fmt: skip

TEMPLATES = {
    "languages": ("Порт ({{Lang-pt|Porto}}, {{lang-de|Hafen|Port}}) стар.", "Порт (порт. Porto, нем. Hafen, Port) стар."),
    "label-period-is-no-boundary": ("Имя идёт от {{lang-ka|Tbili}} издавна.", "Имя идёт от груз. Tbili издавна."),
    "no-label": ("Это {{lang-en2|dock}}, {{lang|fr|quai}} и {{lang-qqq|x}}.", "Это dock, quai и x."),
    "numbers": ("Их {{FORMATNUM: 1234567.5 }}, {{число|2500}} и {{num|12 000|т}}.", "Их 1 234 567,5, 2500 и 12 000 т."),
    "biography": (
        "'''Ива́н Лу́кин''' ({{ДатаРождения|6|6|1799|26}}, {{МестоРождения|Уфа|в Уфе}} — {{ДС|03|02|1837}}) — поэт.",
        "Иван Лукин (26 мая (6 июня) 1799, Уфа — 3 февраля 1837) — поэт.",
    ),
    "old-style": ("Это было {{СС|23|ноября|1917|10}} года.", "Это было 10 (23) ноября 1917 года."),
    "old-year": ("Это {{OldStyleDate|5|января|1901|23|декабря|1900}}.", "Это 23 декабря 1900 (5 января 1901)."),
    "julian": ("Это {{СС3|25.10.1917}} и {{СС3|1.5.1400}}.", "Это 25 октября (7 ноября) 1917 и 1 мая 1400."),
    "iso-date": ("Это было {{дата|2010-05-03}} года.", "Это было 3 мая 2010 года."),
    "no-day": ("Лукин ({{ДатаРождения||3|1931}} — {{ДатаСмерти|0|0|1990}}) — поэт.", "Лукин (март 1931 — 1990) — поэт."),
    "year": ("Он снят в {{год|1975|кино}} году.", "Он снят в 1975 году."),
    "convert": ("Это {{convert|12,500.5|km2|sqmi}} и {{convert|5|to|8|m|ft|0}} при {{convert|-5|C}}.", "Это 12 500,5 км² и 5—8 м при −5 °C."),
    "convert-plural": ("Это {{convert|21|ft|m}}, {{convert|3|mi}}, {{convert|1.1|mi}} и {{convert|12|lb}}.", "Это 21 фут, 3 мили, 1,1 мили и 12 фунтов."),
    "convert-unknown": ("Это {{convert|3|furlong}}. Рост {{convert|5|ft|6|in}}. Всё так.", "Всё так."),
    "no-such-month": ("Он родился {{ДатаРождения|1|13|1900}} года. Всё так.", "Всё так."),
    "foreign-links": ("Это {{нп3|Мост|мост|de|Brücke}} и {{не переведено|:en:Ford|Брод|брод}}.", "Это мост и брод."),
    "nested": ("Это {{nobr|{{число|15000}} [[метр|м]]{{sfn|А}}}} пути.", "Это 15 000 м пути."),
    "named": ("Это {{ Шаблон:nobr | 1 = a = b }}, {{нп5|надо=Мост|текст=мост}}.", "Это a = b, мост."),
    "styled": ("Это ''{{lang|la|''Alnus''}}'' и {{nobr|м<sup>3</sup>}}.", "Это Alnus и м³."),
    "page-name": ("'''{{PAGENAME}}''' — {{lc:СЕЛО}}.", "Page-name — село."),
    "citation-needed": ("{{нет АИ 2|Река узкая.|1|2|2020}} Она мелкая{{Кто?}}.", "Река узкая. ¶ Она мелкая."),
    "footnotes": ("Река{{efn|Да. {{x}}}} узкая{{#tag:ref|Нет.}} {{ref-en}}.", "Река узкая."),
    "empty-brackets": ("Уфа ({{ref-ru}}) и Бирск ({{флаг|А}}, город, {{флаг|Б}}) стары.", "Уфа и Бирск (город) стары."),
    "placeholder-in-brackets": ("Уфа ({{имя}}) стара. Она велика.", "Она велика."),
    "placeholder-first": ("Уфа стара. {{Имя}} Петров жил там. Она велика.", "Уфа стара. ¶ Она велика."),
    "placeholder-last": ("Жителей там {{число жителей}}. Уфа стара.", "Уфа стара."),
    "placeholder-in-wrapper": ("Их {{nobr|{{счёт}} штук}}. Их {{#expr:1+1}}. Это {{{1}}}. Всё так.", "Всё так."),
    "placeholder-on-own-line": ("Он жил в\n{{город}}\nБашкирской АССР. Всё так.", "Всё так."),
    "placeholder-after-abbreviation": ("Их было ок. {{счёт}} Больших Сов. Всё так.", "Всё так."),
    "between-sentences": ("Уфа стара.{{метка}} Она велика. {{заглушка}}", "Уфа стара. ¶ Она велика."),
    "infoboxes": ("{{Шапка}}{{Село\n|a=Это поле.\n}}'''Аскино''' — село.\n{{Карта}}\nОно старо.", "Аскино — село. ¶ Оно старо."),
    "infobox-then-space": ("{{Село\n|a=b\n}} Аскино — село,\nи оно старо.", "Аскино — село, и оно старо."),
    "infobox-adjacent-to-text": ("{{Шапка|а}}Уфа стара. {{Буквица|О}}на велика.", "Уфа стара."),
    "hatnote": ("{{main|Уфа}} Уфа стара,\nно велика.", "Уфа стара, но велика."),
    "quotation": ("Он писал:\n{{цитата|Река узкая.|автор=Лукин}}\nВсё так.", "Река узкая. ¶ Всё так."),
}  # fmt: skip

# Markup that drops the rest of its paragraph, and markup that drops only its sentence.
UNCLOSED_MARKUP = [
    "{{",
    "{{cite|a=b}",
    "<ref>",
    "<!--",
    "<nowiki>",
    "[[Файл:A.jpg|мини|",
    "\n{|\n|",
    "<table>",
]
STRAY_MARKUP = ["}}", "[[", "[[a|b]", "]]", "</ref>", "<span style=", "<foo>", "[http://a.example", "&nosuch;"]  # fmt: skip


def make_malformed_wikitext(markup):
    return f"Это до. Тут {markup} сломано. Это хвост.\n\nЭто после<ref>А</ref> {{{{s|[[всё]]}}}}."


MALFORMED = {
    **{markup: (make_malformed_wikitext(markup), "Это до. ¶ Это после всё.") for markup in UNCLOSED_MARKUP},
    **{markup: (make_malformed_wikitext(markup), "Это до. ¶ Это хвост. ¶ Это после всё.") for markup in STRAY_MARKUP},
}  # fmt: skip

CHARACTERS = {
    "no-space": ("Мост новый.Строили год.В нём сто метров!Он в Уфе.Там тепло.", "Мост новый. ¶ Строили год. ¶ В нём сто метров! ¶ Он в Уфе. ¶ Там тепло."),
    "accents": ("Больша\u0301я, бóльшая, всѐ, Ё\u0301лка и Cafe\u0301 тут.", "Большая, большая, все, Ёлка и Café тут."),
    "composed": ("Е\u0308лка и чаи\u0306 тут.", "Ёлка и чай тут."),
    "invisible": ("Ре\u200bка\u2060 о\xadчень\u202fузкая\u200e,\tда&#8203;.", "Река очень узкая, да."),
    "lookalikes": ("Cело Мoсквa и peка.", "Село Москва и река."),
    "latin-unchanged": ("Это PHP-код, Microsоft, Cоca, XIXв и витамин A.", "Это PHP-код, Microsоft, Cоca, XIXв и витамин A."),
    "unreadable": ("Тут \ufffd знак. Всё так.", "Всё так."),
}  # fmt: skip

BASHKIR = {
    "named-after": ("Ул Ғафури исем. Башҡорт театрында уйнай. Был матур исем. Фарсы теленән алынған.", "Ул Ғафури исем. Башҡорт театрында уйнай. ¶ Был матур исем. ¶ Фарсы теленән алынған."),
    "no-day": ("Ул {{тыуған көнө||5|1931}} йылда {{convert|3|mi}} үткән.", "Ул май 1931 йылда 3 миля үткән."),
    "aliases": ("[[рәсем:A.jpg|Был һүрәт.]]Йылға тар.[[ТӨРКӨМ:Йылғалар]]", "Йылға тар."),
    "lead": ("'''Асҡын''' ({{lang-ru|Аскино}}, {{lang-en|Askino}}) — ауыл.", "Асҡын (рус. Аскино, ингл. Askino) — ауыл."),
    "date": ("Ул {{ДатаРождения|2|1|1931}} йылда тыуған.", "Ул 2 ғинуар 1931 йылда тыуған."),
    "lookalikes": ("Əсə hыуҙы Facebookта һәм Expoла күрҙе.", "Әсә һыуҙы Facebookта һәм Expoла күрҙе."),
    "end-section": ("Йылға тар.\n== Шулай уҡ ҡарағыҙ ==\nБыл бит.\n== Ссылки ==\nБыл сайт.", "Йылға тар."),
}  # fmt: skip

TATAR = {
    "lead": ("'''Арча''' ({{lang-de|Arsk}}){{чыганагы}} — шəhəр.\n[[Төркем:Шәһәрләр]]", "Арча (алм. Arsk) — шәһәр."),
    "end-section": ("Елга тар.\n== Чыганаклар ==\nБу китап.", "Елга тар."),
}  # fmt: skip

# Plain text by language code. The input is the expected text without its boundary marks.
BOUNDARIES = {
    "ru": [
        "Дом строили архит. Орлов и худ. Серов. ¶ Им помог свящ. Павлов.",
        "Есть Яндекс.Карты и Mail.Ru у А.Белова.",
        "Сад заложил А. С. Лукин. ¶ Ему помогали В.Д. Петров, Ж.-П. Руссо и Дж. Смит.",
        "В 1894 г. Николай II стал царём. ¶ Это было в 1894 г. ¶ Он правил долго.",
        "Город заложил Пётр I. ¶ Стены возвели позже.",
        "Плоды богаты витамином С. ¶ Ягоды сушат.",
        "Летом тут +25 °C. ¶ Зимой тут −9 °С. ¶ Снег глубокий.",
        "Стебель достигает 30 см. ¶ Листья узкие, см. Листорасположение.",
        "Река течёт с Уральских гор. ¶ Берега крутые.",
        "Дом стоит на ул. Ленина в с. Аскино у р. Белой.",
        "Там жило 5 тыс. чел. ¶ Сеяли рожь, овёс и т. д. ¶ Скот держали все.",
        "Мост стоил 5 млн долл. США и строился год.",
        "После реформы (1861 г.) Россия читала роман «Что делать?» Чернышевского. ¶ (Он вышел позже.) ¶ Спор шёл долго.",
        "Так было в 1970-х. ¶ Мода прошла.",
        "Село (осн. 1790. Ныне город) растёт.",
        'Вышел фильм "Урал. Начало" о горах. ¶ «Кто там? Никого» — его вторая часть.',
        "Он сказал: «Мы строили этот мост целых три года. ¶ Теперь по нему пойдут поезда».",
        "«Где мост?» — спросил он. ¶ Моста не было! ¶ Почему? ¶ Никто не знал…",
        "Фирма выпустила телефон. ¶ iPhone стоил 2.5 тысячи. ¶ 300 штук продали сразу.",
    ],
    "ba": [
        "Ул 1920 й. Өфөлә тыуған, XX б. 30-сы йй. Ҡазанда уҡыған.",
        "Ауыл нигеҙләнгән 1750 й. ¶ Унда мәктәп бар.",
        "Б. э. т. V быуатта бында ҡәбиләләр йәшәгән.",
        "Бында ҡайын, имән һ. б. ¶ Ҡыш һалҡын була, ҡар, боҙ һ.б. күп.",
        "Юл оҙон, ти ул. ¶ Ҡала алыҫ.",
        "Китапты Ә. Ҡ. Ғәлин яҙған. ¶ Ҙур китап.",
    ],
    "tt": ["Анда нарат, чыршы һ. б. ¶ Җәй кыска, диде ул. ¶ Шагыйрь Җ. Вәлиди килде."],
}

CASE_GROUPS = [
    ("links", "ru", LINKS),
    ("tags", "ru", TAGS),
    ("blocks", "ru", BLOCKS),
    ("templates", "ru", TEMPLATES),
    ("malformed", "ru", MALFORMED),
    ("characters", "ru", CHARACTERS),
    ("bashkir", "ba", BASHKIR),
    ("tatar", "tt", TATAR),
]


class Case(NamedTuple):
    language_code: str
    wikitext: str
    expected: str


def collect_cases():
    """Return every case by its test id."""
    cases = {}
    for group_name, language_code, group in CASE_GROUPS:
        for name, (wikitext, expected) in group.items():
            cases[f"{group_name}/{name}"] = Case(language_code, wikitext, expected)
    for language_code, expected_texts in BOUNDARIES.items():
        for index, expected in enumerate(expected_texts):
            wikitext = expected.replace(" ¶", "")
            cases[f"boundaries/{language_code}-{index}"] = Case(language_code, wikitext, expected)
    return cases


CASES = collect_cases()


def run_sentences(directory, language, pages):
    """Run the `sentences` command on a dump of `pages`, and return its output rows by title."""
    dump_path = directory / "dump.xml"
    dump_path.write_bytes(render_dump_xml("testwiki", enumerate(pages, 1)))
    command = [sys.executable, "-m", "builder", "sentences", dump_path, "--lang", language, "--workers", "1"]
    rows_by_title = defaultdict(list)
    for line in subprocess.run(command, capture_output=True, check=True).stdout.splitlines():
        row = json.loads(line)
        rows_by_title[row["title"]].append(row)
    return rows_by_title


def extract_texts_by_title(directory, inputs):
    """Extract (title, language code, wikitext) `inputs`, with one run of the command for each language."""
    pages_by_language = defaultdict(list)
    for title, language_code, wikitext in inputs:
        pages_by_language[language_code].append(Page(title, wikitext))
    texts_by_title = {}
    for language_code, pages in pages_by_language.items():
        rows_by_title = run_sentences(directory, language_code, pages)
        for page in pages:
            texts_by_title[page.title] = [row["text"] for row in rows_by_title[page.title]]
    return texts_by_title


def get_page_title(case_id):
    return "Page-name" if case_id == "templates/page-name" else f"Case {list(CASES).index(case_id)}"


@pytest.fixture(scope="module")
def texts_by_title(tmp_path_factory):
    inputs = [(get_page_title(case_id), case.language_code, case.wikitext) for case_id, case in CASES.items()]
    return extract_texts_by_title(tmp_path_factory.mktemp("cases"), inputs)


@pytest.mark.parametrize("case_id", CASES)
def test_wikitext_yields_expected_sentences(case_id, texts_by_title):
    assert " ¶ ".join(texts_by_title[get_page_title(case_id)]) == CASES[case_id].expected


@pytest.mark.parametrize("file_name", ["sentences.jsonl", "more-sentences.jsonl"])
def test_reference_cases_match_exactly(shared, tmp_path, file_name):
    lines = (shared / "cases" / file_name).read_text(encoding="utf-8").strip().split("\n")
    cases = [json.loads(line) for line in lines]
    inputs = [(case["id"], case["lang"], case["wikitext"]) for case in cases]
    expected = {case["id"]: case["sentences"] for case in cases}
    assert extract_texts_by_title(tmp_path, inputs) == expected


def test_heading_of_any_level_ends_lead_section(tmp_path):
    page = Page("Уфа", "Это раз.\n<!--\n== Нет ==\n-->\nЭто два.\n=== Быт === <!-- да -->\nЭто три.")
    rows = run_sentences(tmp_path, "ru", [page])["Уфа"]
    assert [(row["index"], row["section"]) for row in rows] == [(0, "lead"), (1, "lead"), (2, "facts")]


def test_custom_profile_configures_extraction_for_new_language(tmp_path):
    profile = tmp_path / "kk.toml"
    profile.write_text(
        """
        code = "kk"
        name = "Kazakh"
        alphabet = "аәбвгғдеёжзийкқлмнңоөпрстуұүфхһцчшщъыіьэюя"
        [prose]
        inherits = "russian"
        file_namespaces = ["Сурет"]
        end_sections = ["Дереккөздер"]
        leading_abbreviations = ["ж"]
        vanish = ["Audio"]
        render = { "Шақырым|шқ" = "{1:number} км" }
        """,
        encoding="utf-8",
    )
    wikitext = (
        "[[Сурет:A.jpg|Бұл сурет.]]Қала ({{lang-de|Berlin}}{{audio|a.ogg|тыңдау}}) 1237 ж. Шпрее бойында салынды."
        " Өзеннiң ұзындығы {{шқ|12000}}{{sfn|А}}.\n== Дереккөздер ==\nБұл кітап."
    )
    rows = run_sentences(tmp_path, profile, [Page("Қала", wikitext)])["Қала"]
    assert [row["text"] for row in rows] == [
        "Қала (нем. Berlin) 1237 ж. Шпрее бойында салынды.",
        "Өзеннің ұзындығы 12 000 км.",
    ]
