"""Sentence extraction and the text rules for languages that have no profile. The texts are model-written."""
# Each case is on one line.
# ruff: noqa: E501

from functools import cache

import pytest

import builder
from builder.cleaning.rules import PairRules
from builder.languages import load_profile_pair
from testbed.wikis import Page, render_dump_xml

# (code, wikitext, the expected sentences with " ¶ " between them). None expects the wikitext's own text.
EXTRACTION_CASES = [
    ("hi", "दिल्ली भारत की राजधानी है।<ref>स्रोत</ref> यह [[यमुना]] के किनारे है। डॉ. राम यहाँ रहते हैं।", "दिल्ली भारत की राजधानी है। ¶ यह यमुना के किनारे है। ¶ डॉ. राम यहाँ रहते हैं।"),
    ("ur", "لاہور ایک بڑا شہر ہے۔ ¶ کیا یہ پرانا ہے؟ ¶ یہ دریا کے کنارے ہے۔", None),
    ("fa", "این شهر بزرگ است. ¶ مردم در آن کار می\u200cکنند.", None),
    ("ta", "எம். ஏ. ராமன் சென்னையில் பிறந்தார். ¶ அவர் ஓர் ஆசிரியர்.", None),
    ("zh", "北京是中国的首都。他说：「这里很大。人也多。」它有3.5万座桥！\n\n这不是句子", "北京是中国的首都。 ¶ 他说：「这里很大。人也多。」 ¶ 它有3.5万座桥！"),
    ("ja", "東京は日本の首都である。<ref>本</ref>人口は多い。「はい。」と彼は言った。", "東京は日本の首都である。 ¶ 人口は多い。 ¶ 「はい。」と彼は言った。"),
    ("ko", "서울은 한국의 수도이다. ¶ 인구가 많다.", None),
    ("ka", "თბილისი საქართველოს დედაქალაქია. ¶ ქალაქი მდინარეზე მდებარეობს.", None),
    ("hy", "Երևանը մայրաքաղաք է։ ¶ Այն հին քաղաք է։", None),
    ("am", "አዲስ አበባ ዋና ከተማ ናት። ¶ ከተማዋ ትልቅ ናት።", None),
    ("el", "Η Αθήνα είναι πόλη. ¶ Έχει πολλά μουσεία.", None),
    ("es", "Madrid es una ciudad. ¶ ¿Es grande? ¶ Él vive allí.", None),
    ("de", "Am 3. Oktober endete die Teilung. ¶ Über 50 v. Chr. ist z. B. wenig bekannt. ¶ Das war 1990. ¶ Ämter zogen um.", None),
    ("fr", "Il est né le {{birth date|1990|5|3}}. Élève, il a lu {{formatnum:1234.5}} pages.", "Il est né le 3 mai 1990. ¶ Élève, il a lu 1234,5 pages."),
    ("pl", "Miasto założono w 1237 r. nad rzeką. ¶ Łódź leży dalej.", None),
    ("kk", "[[Сурет:A.jpg|Бұл сурет.]]Қала 1237 ж. Шпрее бойында салынды. Өзеннiң суы таза.\n[[Санат:Қалалар]]", "Қала 1237 ж. Шпрее бойында салынды. ¶ Өзеннің суы таза."),
    ("cv", "Вăл ({{lang-de|Berlin}}) тĕп хула.\n== Литература ==\nКу кӗнеке.", "Вӑл (нем. Berlin) тӗп хула."),
]  # fmt: skip

# (languages, the expected rule, source, target)
RULE_CASES = [
    ("kk-ru", None, "Жобаға 2,3 миллиард теңге бөлінді.", "На проект выделено 2,3 миллиарда тенге."),
    ("kk-ru", None, "Шығын 2,3 миллиардқа жетті.", "Расходы достигли 2,3 млрд."),
    ("kk-ru", "numbers", "Жобаға 2,3 миллион теңге бөлінді.", "На проект выделено 2,3 миллиарда тенге."),
    ("kk-ru", None, "Ауылда жиырма бес үй бар.", "В селе 25 домов."),
    ("kk-ru", "numbers", "Ауылда үш мектеп бар.", "В селе четыре школы."),
    ("kk-ru", None, "Оның екі баласы алтын тапты.", "2 его ребёнка нашли золото."),
    ("kk-ru", None, "Ол 5 наурызда туған.", "Он родился 5 марта."),
    ("kk-ru", "dates", "Ол 5 сәуірде туған.", "Он родился 5 марта."),
    ("kk-ru", None, "Ол наурызда Қазанға келді.", "В марте он приехал в Казань."),
    ("kk-ru", None, "Жолдың ұзындығы 10 миль.", "Длина дороги 16 км."),
    ("kk-ru", "source_language", "Ауылда ҙур мәсет һәм яңы мәктәп булған.", "В селе были большая мечеть и новая школа."),
    ("kk-ru", "source_language", "Авылда зур мәчет һәм яңа мәктәп булган.", "В селе были большая мечеть и новая школа."),
    ("cv-ru", None, "Хулара 2,3 миллион ҫын пурӑнать.", "В городе живёт 2,3 миллиона человек."),
    ("cv-ru", None, "Хулана 1990 ҫулта 8 пин ҫын килнӗ.", "В 1990 году в город приехали 8000 человек."),
    ("cv-ru", "source_language", "Город стоит на реке и известен с давних времён.", "Река протекает через старый город."),
    ("szl-pl", None, "We mieście miyszkŏ 2,3 milijōna ludzi.", "W mieście mieszka 2,3 miliona ludzi."),
    ("szl-pl", "numbers", "We mieście miyszkŏ 2,4 milijōna ludzi.", "W mieście mieszka 2,3 miliona ludzi."),
    ("de-en", None, "Wir wissen, was die zwei Milliarden bewirken werden.", "We know what the 2 billion will achieve."),
    ("de-en", "numbers", "Das kostet 2 Billionen Euro.", "That costs 2 billion euros."),
    ("de-en", "target_language", "Das Haus steht am Ufer des Flusses.", "La maison se trouve au bord de la rivière."),
    ("fr-en", None, "Les routes des villes datent du XIXe siècle.", "The roads of the towns date from the 19th century."),
    ("fr-en", None, "Le parc couvre 5 kilomètres carrés.", "The park covers 5 square kilometres."),
    ("cs-en", None, "Narodil se 5. července.", "He was born on 5 July."),
    ("cs-en", "dates", "Narodil se 5. června.", "He was born on 5 July."),
    ("tr-en", None, "Depremde 5 bina yıkıldı.", "The earthquake destroyed 5 buildings."),
    ("hi-en", None, "शहर में १२,३४,५६७ लोग रहते हैं।", "The city has 1,234,567 inhabitants."),
    ("hi-en", None, "शहर में 20 लाख लोग और तीन नदियाँ हैं।", "The city has 2 million people and 3 rivers."),
    ("hi-en", "numbers", "शहर में ५० स्कूल हैं।", "The city has 60 schools."),
    ("hi-en", "question", "वह घर पर है।", "Is he at home?"),
    ("hi-en", "source_language", "அவர் சென்னையில் பிறந்த ஓர் ஆசிரியர்.", "He is a teacher who was born in Chennai."),
    ("fa-en", None, "این شهر ۲٫۵ میلیون نفر جمعیت دارد.", "This city has 2.5 million inhabitants."),
    ("ar-en", None, "هل ولد في عام ١٩٩٠؟", "Was he born in 1990?"),
    ("ta-en", "dates", "அவர் 5 ஏப்ரல் அன்று பிறந்தார்.", "He was born on 5 June."),
    ("zh-en", None, "他于1990年5月3日出生在北京。", "He was born in Beijing on 3 May 1990."),
    ("zh-en", "dates", "他于1990年6月3日出生在北京。", "He was born in Beijing on 3 May 1990."),
    ("zh-en", None, "这个国家有2.3亿人口和三十五个城市。", "This country has 230 million people and 35 cities."),
    ("zh-en", "numbers", "这个国家有50个城市。", "This country has a great many cities."),
    ("ja-en", None, "この町には３万人が住んでいる。", "This town is home to 30,000 people."),
    ("ko-en", None, "그는 1990년 5월에 태어났다.", "He was born in May 1990."),
    ("sw-en", None, "Mji huu una watu milioni 5.", "This city has 5 million people."),
    ("hr-en", None, "Grad se nalazi na rijeci i ima mnogo starih mostova.", "The town lies on a river and has many old bridges."),
]  # fmt: skip


@pytest.mark.parametrize(
    ("code", "wikitext", "expected"), EXTRACTION_CASES, ids=[case[0] for case in EXTRACTION_CASES]
)
def test_sentences_needs_only_a_language_code(tmp_path, code, wikitext, expected):
    dump = tmp_path / "dump.xml"
    dump.write_bytes(render_dump_xml(f"{code}wiki", [(1, Page("A", wikitext.replace(" ¶ ", " ")))]))
    rows = builder.sentences(dump, code, workers=1, quiet=True)
    assert " ¶ ".join(row["text"] for row in rows) == (expected or wikitext)


@cache
def load_rules(languages):
    return PairRules(*load_profile_pair(languages))


@pytest.mark.parametrize(("languages", "rule", "source", "target"), RULE_CASES)
def test_text_rules_use_cldr_defaults(languages, rule, source, target):
    violation = load_rules(languages).find_violation(source, target)
    assert (violation and violation.rule) == rule, violation
