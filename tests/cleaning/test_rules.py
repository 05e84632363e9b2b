"""The text rules, as tables of cases. The sentences in this file are model-written."""

from functools import cache

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from builder.cleaning.rules import PairRules
from builder.cleaning.text.terms import EXPLICIT_NEGATION_TAG, TermTagger
from builder.languages import Profile, load_profile, load_profile_or_default
from builder.languages.vocabulary import Vocabulary
from builder.support.errors import BuilderError
from testbed.negations import build_negation_contrasts
from testbed.translations import generate_negation_errors, read_reference_pairs

PROFILES = load_profile("ba"), load_profile("ru")
ALL_RULES = PairRules(*PROFILES)
NUMBER_RULE = PairRules(*PROFILES, ["numbers"])
QUANTITY_RULES = PairRules(PROFILES[0], PROFILES[0], ["numbers", "dates", "swapped_figures", "units"])

EQUAL_NUMBER_CASES = [
    ("15000-дән ашыу", "более 15 000"),
    ("6000-е", "шесть тысяч из них"),
    ("1-се урын", "первое место"),
    ("егерме бишенсе", "25-й"),
    ("ике йөҙ ҡырҡ өс", "243"),
    ("1243", "тысяча двести сорок три"),
    ("1428 мең", "1,428 млн"),
    ("1 млн 250 мең", "1 250 000"),
    ("бер ярым миллион", "1,5 млн"),
    ("1500 кеше", "полторы тысячи человек"),
    ("140 000", "140 тыс."),
    ("2,5 км", "2.5 км"),
    ("18—19 быуаттарҙа", "в XVIII—XIX веках"),
    ("ХХ быуат", "XX век"),
    ("1941—45 йылдарҙа", "в 1941—1945 годах"),
    ("1930-сы йылдарҙа", "в 30-е годы"),
    ("2—3 млн", "от 2 000 000 до 3 000 000"),
    ("1931 йылдың 12 мартында", "12.03.1931"),
    ("сәғәт 7-лә", "в 19:00"),
    ("20 км²", "20 кв. км"),
    ("2 ҡатлы", "двухэтажный"),
    ("бер аҙ", "немного"),
    ("бер ғаиләнең", "семьи"),
    ("ун дүрт", "четырнадцать"),
    ("400", "четыреста"),
    ("50", "пятидесяти"),
    ("−15 °C", "-15 °C"),
    ("15 градус һыуыҡ", "−15 °C"),
    ("унһигеҙ", "18"),
    ("330", "тремястами тридцатью"),
    ("5 ҡатлы", "Пятиэтажный"),
    ("егерме", "два десятка"),
    ("бер нисә", "два"),
    ("2 миллиондан 3 миллионға", "от 2 до 3 млн"),
    ("100-әр мең", "по 100 тысяч"),
    ("2 млн", "2×10⁶"),
    ("0,001", "10^-3"),
    ("1999/00 миҙгел", "сезон 1999/2000"),
    ("2020 йылдың 3 майы", "2020-05-03"),
    ("10 ноябрҙә", "10.11"),
    ("киске 8-се 30 минутта", "в 19:30"),
    ("иртәнге 9-сы яртынан", "с 8.30"),
    ("төнгө 11-гә тиклем", "до 23 часов"),
    ("киске 6 тула 10 минутта", "в 17:50"),
    ("48, 7 миллион", "48,7 млн"),
    ("4-се, 6-сы, 8-се йорттар", "дома 4,6,8"),
    ("бер тәүлек эсендә", "за 24 часа"),
    ("тәүлек эсендә", "за 24 часа"),
    ("48 сәғәт", "двое суток"),
    ("ярты йыл", "шесть месяцев"),
    ("6 ай", "полгода"),
    ("ике быуат", "200 лет"),
    ("өс быуат", "три столетия"),
    ("50 миль", "80 км"),
    ("4—8 дюйм", "10—20 см"),
    ("3 км", "3000 метров"),
    ("миллион ярым", "1,5 млн"),
    ("3500", "три с половиной тысячи"),
    ("4017", "4 тысячи 17"),
    ("быуаттың 2-се яртыһында", "во второй половине века"),
]
UNEQUAL_NUMBER_CASES = [
    ("50 ғаилә", "500 семей"),
    ("50 мең", "50 млн"),
    ("50 мең кеше", "50 человек"),
    ("өс мәктәп", "пять школ"),
    ("егерме биш", "20"),
    ("XIX быуат", "XVIII век"),
    ("9,2 °C", "9,9 °C"),
    ("−15 °C", "+15 °C"),
    ("1,5 км", "15 км"),
    ("1954 йылда асылған", "открыт"),
    ("Ту-134", "Ту-154"),
    ("40 кеше", "Сорокин"),
    ("5 ҡала", "Пятигорск"),
    ("10⁻³", "10³"),
    ("иртәнге сәғәт 9-ҙа", "в 21:00"),
    ("2014/15", "2014/2016"),
    ("48, 7 миллион", "48,9 млн"),
    ("тәүлек эсендә", "за 12 часов"),
    ("50 миль", "90 км"),
    ("3 км", "3100 метров"),
    ("24 сәғәт", "3 суток"),
    ("бер мәктәп", "две школы"),
    (
        "Ул был ҡалала бер йыл йәшәгән һәм заводта эшләгән, ә һуңынан ауылға ҡайтҡан.",
        "Он прожил там два года.",
    ),
]
# (violated rule or None, source, target)
VERDICT_CASES = [
    (None, "Ауылда мәктәп һәм клуб бар.", "В селе есть школа и клуб."),
    (None, "Ауылда клуб бар.", "В селе есть клуб."),
    (
        None,
        "Фильмда Иван Петров, Сергей Волков, Анна Орлова уйнай.",
        "В фильме играют Иван Петров, Сергей Волков, Анна Орлова.",
    ),
    (None, "Ул «Война и мир на все времена» китабын яҙа.", "Он пишет книгу «Война и мир на все времена»."),
    (None, "Ауыл төньяҡ-көнбайышта ята.", "Село лежит на северо-западе."),
    (None, "Уның бейеклеге биш метрҙан кәм түгел.", "Его высота — не менее пяти метров."),
    (None, "3) һалымдар билдәләй;", "3) устанавливает налоги;"),
    (None, "Уның бурыстары: а) уҡыу, б) яҙыу.", "Его задачи: а) читать, б) писать."),
    (None, "Башҡортостан Республикаһының Эске эштәр министрлығы хәбәр итә.", "Сообщает МВД по РБ."),
    (None, "Сәбәбе билдәле түгел.", "Причина неизвестна."),
    (None, "Бында килмә!", "Не приходи сюда!"),
    (None, "Ҡурҡма, Мәрйәм!", "Не бойся, Мария!"),
    (None, "Ул хушлашмайса сығып китә.", "Он уходит, не попрощавшись."),
    (None, "Ауыл газһыҙ ҡалған.", "Село осталось без газа."),
    (None, "Ул программаны һәм романы яҙа.", "Он пишет программу и роман."),
    (None, "Бында Үлмәҫбаева эшләй.", "Здесь работает Ульмасбаева."),
    (None, "Ул йырлай ҙа, бейей ҙә.", "Он не только поёт, но и танцует."),
    (None, "Ял 1 майҙан 10-ына тиклем бара.", "Отдых идёт с 1 по 10 мая."),
    (None, "Клуб 2007 йылда асылған.", "Клуб открыт в 2007-м."),
    (None, "Уға 5 йәш тулған.", "Ему исполнилось 5 лет."),
    (None, "Ул б. э. V быуатында йәшәгән.", "Он жил в V веке."),
    (None, "Ул немец ҡалаһында йәшәй.", "Он живёт в городе в Германии."),
    (None, "Юҡ-юҡ-юҡ, тине ул.", "Нет, нет, нет, сказал он."),
    (None, "Юлдарҙа хәүеф аҙ түгел.", "На дорогах немало опасностей."),
    (None, "Ул көн һайын тиерлек килә.", "Он приходит чуть ли не каждый день."),
    (None, "Ул ғорурлыҡ менән һөйләй.", "Он говорит не без гордости."),
    (None, "Унда 18 йәштән өлкәндәр инә.", "Туда входят лица не моложе 18 лет."),
    (None, "Уның килеү-килмәүен һоранылар.", "Спросили, придёт он или останется."),
    (None, "Теоремаһын һәм иҫбатламаһын яҙған.", "Написал теорему и её доказательство."),
    (None, "Мартта ҙур майҙан төҙөлгән.", "В марте построена большая площадь."),
    (None, "Көнбағыш майына хаҡ июндә артҡан.", "Цена подсолнечного масла выросла в июне."),
    (None, "Ул дүшәмбе мөхитте өйрәнгән.", "В понедельник он изучал среду."),
    (None, "Ул мəктəптə эшлəмəй.", "Он не работает в школе."),
    (None, "Кил, — тине ул.", "— Приходи, — сказал он. —"),
    (None, "Ул әйтте , клуб бар.", "Он сказал, что клуб есть."),
    (None, "Юлың уң булһын", "Пусть твоя дорога будет удачной"),
    (None, "алтмыш ике мең һигеҙ йөҙ туҡһан дүрт", "62894"),
    (None, "Мин бик шат кеше.", "Я очень счастливый человек."),
    ("negation", "Ул мəктəптə эшлəмəй.", "Он работает в школе."),
    ("negation", "Байрам көндәре иҫәпкә инмәй.", "Нерабочие дни входят в счёт."),
    ("dates", "Ул 5 майҙан эшләй.", "Он работает с 5 марта."),
    ("dates", "Ул май айында килгән.", "Он приехал в июне."),
    ("dates", "Ул дүшәмбе килгән.", "Он приехал в среду."),
    ("punctuation", "Ауыл —", "Село —"),
    ("empty_side", " ", "В селе есть клуб."),
    ("identical_sides", "В селе есть клуб", "В селе есть клуб."),
    (
        "identical_sides",
        "В селе работают школа, клуб и большая почта.",
        "В селе работают школа, клуб и почта.",
    ),
    ("source_language", "Здесь работает завод по выпуску труб и плит.", "Тут действует трубное предприятие."),
    ("source_language", "The village has a school and a club.", "В селе есть школа и клуб."),
    ("target_language", "Ауылда клуб эшләй.", "Ҡалала ҙур мәктәп һәм ҡала бар."),
    ("url", "Сайты https://example.org адресында.", "Сайт находится на https://example.org."),
    ("markup", "Ауылда [[мәктәп бар.", "В селе есть школа."),
    ("markup", "Ауылда мәктәп бар.", "мини|В селе есть школа."),
    ("service_text", "Төп мәҡәлә: Урал тауҙары.", "Основная статья: Уральские горы."),
    ("service_text", "халыҡ һаны = 215 кеше", "население = 215 человек"),
    ("punctuation", "Ауыл () йылға буйында ята.", "Село лежит у реки."),
    ("punctuation", "Ауыл йылға буйында ята.", "Село (старое лежит у реки."),
    ("length_ratio", "Ауылда клуб бар.", "В селе есть клуб, который построили сами жители после войны."),
    ("dates", "Ул 5 майҙа тыуған.", "Он родился 5 марта."),
    ("opposites", "Ауыл һул ярҙа ята.", "Село лежит на правом берегу."),
    ("opposites", "Ауыл төньяҡта ята.", "Село лежит на северо-западе."),
    ("opposites", "Ул 1950 йылда тыуған.", "Он умер в 1950 году."),
    ("units", "Уның оҙонлоғо 40 км.", "Его длина — 40 м."),
]


# (rule, cause, source, target). The cause quotes the marked spans of both sides.
CAUSE_CASES = [
    ("numbers", "50 / 500", "Ауылда 50 йорт бар.", "В селе 500 домов."),
    ("encoding", "Баш?ортостанда / ∅", "Ул Баш?ортостанда йәшәй.", "Он живёт в Башкирии."),
    ("encoding", "∅ / шк\ufffdла.", "Бында мәктәп бар.", "Здесь есть шк\ufffdла."),
    ("encoding", "мєктєп / ∅", "Бында мєктєп бар.", "Здесь есть школа."),
    ("encoding", "∅ / РµСЃС‚СЊ", "Бында мәктәп бар.", "Здесь РµСЃС‚СЊ школа."),
    ("punctuation", ", / ∅", "Ауылда мәктәп бар,", "В селе есть школа."),
    ("punctuation", "∅ / )", "Ауылда мәктәп бар.", "В селе есть школа)."),
    ("repetition", "∅ / в селе в селе", "Мәктәп ауылда тора.", "Школа стоит в селе в селе."),
    ("dates", "майында / 06", "Ул 1990 йылдың 2 майында тыуған.", "Он родился 02.06.1990."),
    ("dates", "иртән / вечером", "Ул иртән килгән.", "Он приехал вечером."),
    ("dates", "∅ / до н. э", "Ул V быуатта йәшәгән.", "Он жил в V веке до н. э."),
    (
        "swapped_figures",
        "7, 90 кеше / 90, 7 человек",
        "Унда 7 мәктәп, 90 кеше бар.",
        "Там 90 школ и 7 человек.",
    ),
    ("swapped_figures", "3, 8 / 8, 3", "Тәрәнлеге 3—8 аршин.", "Глубина 8—3 аршина."),
    ("units", "5 тонна / 5 кг", "Таш 5 тонна тарта.", "Камень весит 5 кг."),
    ("units", "9 м² / 9 м", "Бүлмәһе 9 м² булған.", "Комната была 9 м."),
    ("units", "һумда / евро", "Хаҡы һумда иҫәпләнә.", "Цена считается в евро."),
    ("negation", "∅ / не", "Завод эшләгән.", "Завод не работал."),
    ("negation", "эшләмәгән / ∅", "Завод эшләмәгән.", "Завод работал."),
    ("negation", "килмәне / ∅", "Бер кем дә килмәне.", "Никто и пришёл."),
    ("negation", "∅ / без", "Ул билет менән ингән.", "Он вошёл без билета."),
    ("question", "∅ / ?", "Ул өйҙә ултыра.", "Он сидит дома?"),
    ("nations", "төрөк / арабском", "Ул төрөк телендә яҙған.", "Он писал на арабском."),
    ("nations", "рус. / башк.", "Ҡыҙыл (рус. Кизил) — йылға.", "Кизил (башк. Ҡыҙыл) — река."),
    ("opposites", "яҡлап / против", "Улар ҡарарҙы яҡлап сыҡҡан.", "Они выступили против решения."),
]
# (languages, cause or None, source, target)
MULTILINGUAL_CASES = [
    ("ba-ru", "Tatar", "Бу авылда кечкенә мәчет бар.", "В этом селе есть маленькая мечеть."),
    ("ba-ru", "Kazakh", "Мектепте жүз бала оқиды.", "В школе учатся сто детей."),
    ("ba-ru", None, "Режиссеры — Жан Ренуар.", "Режиссёр — Жан Ренуар."),
    ("tt-ru", "Bashkir", "Ауылда ҙур мәсет булған.", "В селе была большая мечеть."),
    ("tt-ru", None, "Авылда зур мәчет булган.", "В селе была большая мечеть."),
    ("tt-ru", "эшләми / ∅", "Кибет эшләми.", "Магазин работает."),
    ("en-az", "Turkish", "The children are playing outside.", "Çocuklar dışarıda oynuyor."),
    ("en-az", "Azerbaijani", "Xəzər dənizi", "Caspian Sea"),
    ("en-az", "∅ / Baký", "Baku is big.", "Baký böyükdür."),
    ("en-az", None, "Þór is an island.", "Þór bir adadır."),
    ("en-az", None, "It has twenty-five rooms and 1,200 books.", "Onun 25 otağı və 1200 kitabı var."),
    ("en-az", None, "He fought in World War II.", "O, İkinci Dünya müharibəsində döyüşüb."),
    ("en-az", "$5 / 5 manat", "The price of it is $5.", "Qiyməti 5 manat təşkil edir."),
    (
        "en-az",
        None,
        "The club was sold for £12.5m in spring.",
        "Klub yazda 12,5 milyon funt sterlinqə satıldı.",
    ),
    ("en-az", None, "The club was sold for £12m in spring.", "Klub yazda £12m qiymətə satıldı."),
    ("en-az", None, "The prize of the year is $40K.", "İlin mükafatı 40 min dollardır."),
    ("en-az", "12 / 12 milyard", "The club was sold for £12m.", "Klub 12 milyard funt sterlinqə satıldı."),
    ("en-az", None, "The wall is 12m high.", "Divarın hündürlüyü 12 metrdir."),
    ("en-az", None, "The tank holds 90 cubic meters of water.", "Çənin tutumu 90 m3 sudur."),
    ("en-az", None, "Theresa May came in June.", "Tereza Mey iyunda gəldi."),
    ("en-az", "in May / iyunda", "She came in May.", "O, iyunda gəldi."),
    ("en-az", "May / iyunda", "She came on May 5.", "O, 5 iyunda gəldi."),
    ("en-az", None, "He left on Tuesday morning.", "O, çərşənbə axşamı səhər getdi."),
    ("en-az", None, "They played well in the first half.", "Onlar ilk hissədə yaxşı oynadılar."),
    ("en-az", None, "The town is 20 miles from the sea.", "Şəhər dənizdən 20 mil (32 km) uzaqdadır."),
    (
        "en-az",
        None,
        "Tens of thousands of people came to the square to hear the speech.",
        "On minlərlə insan çıxışı dinləmək üçün meydana gəldi.",
    ),
    (
        "en-az",
        None,
        "The decision was a hard blow to both the players and their coach.",
        "Qərar həm oyunçular, həm də məşqçi üçün ağır bir zərbə oldu.",
    ),
    ("bar-de", None, "Da Ort hod 300 Eiwohna.", "Der Ort hat 300 Einwohner."),
    ("bar-de", "300 / 310", "Da Ort hod 300 Eiwohna.", "Der Ort hat 310 Einwohner."),
]


@pytest.mark.parametrize(("rule", "cause", "source", "target"), CAUSE_CASES)
def test_violation_reports_rule_cause_and_spans(rule, cause, source, target):
    violation = ALL_RULES.find_violation(source, target)
    assert (violation.rule, violation.cause) == (rule, cause)
    marked_texts = [source[start:end] for start, end in violation.source_marks]
    marked_texts += [target[start:end] for start, end in violation.target_marks]
    assert marked_texts
    assert all(text in cause for text in marked_texts)


@cache
def load_rules(languages):
    return PairRules(*map(load_profile_or_default, languages.split("-")))


@pytest.mark.parametrize(("languages", "cause", "source", "target"), MULTILINGUAL_CASES)
def test_rules_use_the_profile_of_each_language(languages, cause, source, target):
    violation = load_rules(languages).find_violation(source, target)
    assert (violation and violation.cause) == cause


@pytest.mark.parametrize(
    ("code", "negated_verbs", "other_words"),
    [
        (
            "ba",
            "килмәй уҡымағандарҙың яҙмаясаҡмын белмәйһеңме булмауына тимәгән",
            "самауыр тымау ҡамауҙа йылмайҙы программаның һәммәгеҙгә уҡымәй",
        ),
        (
            "tt",
            "килми укымаганнарның язмаячакмын белмисеңме булмавына алмассыз",
            "цунами академик томас сейсмик чамасын",
        ),
    ],
)
def test_negated_verbs_obey_stem_shape_suffix_order_and_vowel_harmony(code, negated_verbs, other_words):
    tagger = TermTagger(load_profile(code).vocabulary)
    words = f"{negated_verbs} {other_words}".split()
    assert [word for word in words if EXPLICIT_NEGATION_TAG in tagger.tag_word(word)] == negated_verbs.split()


def test_kindred_code_unknown_to_py3langid_raises():
    profile = Profile("ba", "Bashkir", vocabulary=Vocabulary(kindred={"xx": "None"}))
    with pytest.raises(BuilderError, match="'xx'"):
        PairRules(profile, PROFILES[1]).find_violation("Ул чуланда ултыра.", "Он сидит в чулане.")


@pytest.fixture(scope="module")
def news_pairs(shared):
    return read_reference_pairs("news", "ba", "ru")


def compute_rejection_rate(pairs):
    return sum(ALL_RULES.find_violation(*pair) is not None for pair in pairs) / len(pairs)


def test_few_human_translations_are_rejected(news_pairs):
    assert compute_rejection_rate(news_pairs[::25]) < 0.046


def test_added_and_deleted_negations_of_listed_forms_are_rejected(news_pairs):
    min_rates = {
        "added to Russian": 0.93,
        "added to Bashkir": 0.93,
        "taken from Russian": 0.95,
        "taken from Bashkir": 0.84,
    }
    edited_pairs = generate_negation_errors(news_pairs[::25], ALL_RULES)
    assert edited_pairs.keys() == min_rates.keys()
    for edit, min_rate in min_rates.items():
        assert compute_rejection_rate(edited_pairs[edit]) >= min_rate, edit


@pytest.mark.parametrize(("language", "min_rate"), [("Bashkir", 0.73), ("Russian", 0.61)])
def test_negations_written_by_translators_are_detected(news_pairs, language, min_rate):
    """A success needs the translation to pass, and to fail once the other side's negation is deleted."""
    contrasts = build_negation_contrasts(news_pairs[::5])[language]
    assert len(contrasts) >= 400
    rules = PairRules(*PROFILES, ["negation"])
    detected_count = sum(
        rules.find_violation(*original) is None and rules.find_violation(*edited) is not None
        for original, edited in contrasts
    )
    assert detected_count / len(contrasts) >= min_rate


@pytest.mark.parametrize(("source", "target"), EQUAL_NUMBER_CASES)
def test_equal_numbers_in_different_notations_match(source, target):
    assert NUMBER_RULE.find_violation(source, target) is None


@pytest.mark.parametrize(("source", "target"), UNEQUAL_NUMBER_CASES)
def test_different_numbers_violate_the_numbers_rule(source, target):
    assert NUMBER_RULE.find_violation(source, target).rule == "numbers"


@pytest.mark.parametrize(("rule", "source", "target"), VERDICT_CASES)
def test_pair_violates_the_expected_rule(rule, source, target):
    violation = ALL_RULES.find_violation(source, target)
    assert (violation and violation.rule) == rule


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 10**12), st.integers(1, 999))
def test_thousands_separators_preserve_the_value_and_differences_are_detected(number, difference):
    grouped = f"{number:,}".replace(",", " ")
    assert NUMBER_RULE.find_violation(f"{number} кеше", f"{grouped} человек") is None
    assert NUMBER_RULE.find_violation(f"{number + difference} кеше", f"{grouped} человек").rule == "numbers"


TEXT_FRAGMENTS = [
    *"0123456789.,:-— ()²½٣⁻⁶^×/$?İ\x81",
    " сәғәт",
    " май",
    "00",
    "X",
    "IV",
    " мең",
    " йөҙ",
    " ярым",
    " млн",
    " сто",
    " два",
    " ноль",
]
TEXT_WITH_VIOLATION = "12 (34"


@settings(derandomize=True, deadline=None, max_examples=500)
@example(TEXT_WITH_VIOLATION)
@given(st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=40).map("".join))
def test_arbitrary_text_matches_itself_and_yields_valid_spans(text):
    assert QUANTITY_RULES.find_violation(text, text) is None
    violation = ALL_RULES.find_violation(text, text[::-1])
    spans = violation.source_marks + violation.target_marks if violation else ()
    # The explicit example guarantees that some spans are checked.
    assert spans or text != TEXT_WITH_VIOLATION
    assert all(0 <= start < end <= len(text) for start, end in spans)
