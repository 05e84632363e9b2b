"""Alignment and cleaning end to end, on model-written articles about topics that were not used for tuning."""

import pytest

from tests.support.builds import build_articles, read_release_rows
from tests.support.stubs import JOB_TEMPLATE, generate_athlete_stubs


def read_cleaned_pairs(release):
    return {(row["ba"], row["ru"]) for row in read_release_rows(release, "cleaned")}


@pytest.mark.parametrize("article_count", [3, 80])
def test_stub_articles_keep_only_correct_pairs(tmp_path, new_work, article_count):
    articles, correct_pairs, perturbed_pairs = generate_athlete_stubs(article_count)
    assert correct_pairs and perturbed_pairs
    kept_pairs = read_cleaned_pairs(build_articles(tmp_path, articles, new_work()))
    assert len(kept_pairs & correct_pairs) >= 0.98 * len(correct_pairs)
    assert len(kept_pairs - correct_pairs) <= 0.02 * len(perturbed_pairs)


def test_template_cluster_rejects_pair_with_changed_slot_value(tmp_path, new_work):
    articles, correct_pairs, perturbed_pairs = generate_athlete_stubs(100, [JOB_TEMPLATE])
    assert len(perturbed_pairs) > 10
    assert read_cleaned_pairs(build_articles(tmp_path, articles, new_work())) == correct_pairs


MUSEUM_BA_FIRST = "Музей ҡаланың үҙәгендә урынлашҡан."
MUSEUM_BA_SECOND = "Унда боронғо ҡоралдар һәм тәңкәләр һаҡлана."
MUSEUM_RU = "Музей расположен в центре города, и в нём хранятся старинное оружие и монеты."
LIBRARY = "Китапхана көн һайын эшләй.", "Библиотека работает каждый день."
THEATRE = "Театрҙа балалар өсөн спектаклдәр ҡуйыла.", "В театре ставят спектакли для детей."
BRIDGE = "Йылға аша яңы күпер төҙөлгән.", "Через реку построен новый мост."
STATION = "Вокзал 1912 йылда төҙөлгән.", "Вокзал построен в 1912 году."
TRAINS = "Бынан Мәскәүгә һәм Һамарға поездар йөрөй.", "Отсюда ходят поезда в Москву и Самару."
SCHOOL = (
    "Мәктәп бинаһы һуғыштан һуң ҡыҙыл кирбестән төҙөлгән.",
    "Здание школы построено после войны из красного кирпича.",
)
LAKE = (
    "Күлдә балыҡ күп, һәм йәй көнө бында туристар килә.",
    "В озере много рыбы, и летом сюда приезжают туристы.",
)
PLANT = "Комбинат цемент һәм кирбес етештерә.", "Комбинат производит цемент и кирпич."
VILLAGE = "Ташлы — Ырымбур өлкәһенең төньяғындағы ауыл.", "Ташлы — село на севере Оренбургской области."
POET = "Шағирҙың йорто ҡаланың иң боронғо урамында тора.", "Дом поэта стоит на самой старой улице города."
# Each case is one article: (Bashkir text, Russian text).
CASES = {
    "split": (f"{MUSEUM_BA_FIRST} {MUSEUM_BA_SECOND}", MUSEUM_RU),
    "merged": (
        "Заводта машиналар етештерәләр, һәм уларҙы сит илдәргә һаталар.",
        "На заводе производят машины. Их продают в зарубежные страны.",
    ),
    "paragraphs": (f"{MUSEUM_BA_FIRST}\n\n{MUSEUM_BA_SECOND}", MUSEUM_RU),
    "dropped sentence": (
        f"{MUSEUM_BA_FIRST} Унда {{{{билдәһеҙ ҡалып}}}} зал бар. {MUSEUM_BA_SECOND}",
        MUSEUM_RU,
    ),
    "reordered": (f"{LIBRARY[0]} {THEATRE[0]} {BRIDGE[0]}", f"{BRIDGE[1]} {THEATRE[1]} {LIBRARY[1]}"),
    "repeated": (LIBRARY[0], LIBRARY[1]),
    "short sentence": (
        "Ул Сибайҙа тыуған һәм Ҡазан дәүләт университетының тарих факультетын тамамлаған.",
        "Родился в Сибае. Окончил исторический факультет Казанского государственного университета.",
    ),
    "one to three": (
        "Ауылда мәктәп бар, халыҡ малсылыҡ менән шөғөлләнә, ә район үҙәгенә көн һайын автобус йөрөй.",
        "В селе есть школа. Жители занимаются животноводством. В районный центр каждый день ходит автобус.",
    ),
    "two to two": (
        "Паркта имән һәм ҡайын үҫә. Уның уртаһында ҙур күл бар, ә ҡыш көнө унда балалар саңғыла шыуа.",
        "В парке растут дубы и берёзы, в его середине есть большое озеро. Зимой там дети катаются на лыжах.",
    ),
    "unrelated between": (
        f"{STATION[0]} Ҡарт һунарсы урманда айыу эҙен күргән. {TRAINS[0]}",
        f"{STATION[1]} Молодая певица записала новый альбом. {TRAINS[1]}",
    ),
    "extra Russian clause": (
        SCHOOL[0],
        SCHOOL[1].replace(".", ", а позднее в нём открыли больницу."),
    ),
    "extra Bashkir clause": (
        LAKE[0].replace(".", ", ә ҡыш көнө уның боҙонда ат сабыштары үткәрелә."),
        LAKE[1],
    ),
    "trailing clause": (PLANT[0].replace(".", "; уның беренсе директоры билдәле шахматсы булған."), PLANT[1]),
    "labels": (VILLAGE[0].replace(" —", " (рус. Каменка) —"), VILLAGE[1].replace(" —", " (башк. Ташлы) —")),
    "unmatched brackets": (
        POET[0],
        POET[1].replace("поэта", "поэта (ныне здесь работает детская библиотека)"),
    ),
    "matching brackets": (
        "Ҡәлғә (1736 йылда төҙөлгән) йылғаның бейек ярында тора.",
        "Крепость (построена в 1736 году) стоит на высоком берегу реки.",
    ),
    "fragment": (
        "Ғалимдар мәмерйәне тикшергән.",
        "Исследовав пещеру, учёные нашли в ней кости древних животных.",
    ),
}
EXPECTED_AFTER_TRIMMING = {
    "extra Russian clause": SCHOOL,
    "trailing clause": PLANT,
    "labels": VILLAGE,
    "unmatched brackets": POET,
}


def build_cases(directory, work_directory, recipe=""):
    """Return, for each case, its pairs as (Bashkir text, Russian text, rejecting rule or None)."""
    articles = [(name, name.capitalize(), *texts) for name, texts in CASES.items()]
    release = build_articles(directory, articles, work_directory, recipe)
    results = {name: [] for name in CASES}
    for row in read_release_rows(release, "filtered") + read_release_rows(release, "rejected"):
        rule = row.get("rule")
        # The two-scorer filter runs after the steps under test.
        if rule == "two_voice_both_low":
            rule = None
        results[row["ba_title"]].append((row["ba"], row["ru"], rule))
    return results


@pytest.fixture(scope="module")
def build_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cases")


@pytest.fixture(scope="module")
def results(build_directory, new_work):
    return build_cases(build_directory, new_work())


@pytest.mark.parametrize("name", ["split", "merged", "short sentence", "one to three", "two to two"])
def test_split_or_merged_sentences_form_one_pair(results, name):
    assert results[name] == [(*CASES[name], None)]


@pytest.mark.parametrize("name", ["paragraphs", "dropped sentence"])
def test_non_adjacent_sentences_are_never_merged(results, name):
    assert results[name]
    for ba, ru, rule in results[name]:
        assert ba in (MUSEUM_BA_FIRST, MUSEUM_BA_SECOND)
        assert rule or (ba, ru) == (MUSEUM_BA_FIRST, "Музей расположен в центре города.")


def test_reordered_sentences_are_aligned(results):
    assert set(results["reordered"]) == {(*pair, None) for pair in (LIBRARY, THEATRE, BRIDGE)}


def test_unrelated_sentences_between_matches_are_not_kept(results):
    assert [(ba, ru) for ba, ru, rule in results["unrelated between"] if not rule] == [STATION, TRAINS]


def test_repeated_pair_is_rejected_as_duplicate(results):
    assert results["repeated"] == [(*LIBRARY, "duplicate")]


@pytest.mark.parametrize("name", EXPECTED_AFTER_TRIMMING)
def test_untranslated_segment_is_trimmed(results, name):
    assert results[name] == [(*EXPECTED_AFTER_TRIMMING[name], None)]


def test_untranslated_clause_on_same_topic_is_trimmed_or_rejected(results):
    name = "extra Bashkir clause"
    assert results[name] in ([(*LAKE, None)], [(*CASES[name], "unmatched_words")])


def test_matching_brackets_are_not_trimmed(results):
    assert results["matching brackets"] == [(*CASES["matching brackets"], None)]


def test_trimming_never_keeps_a_sentence_fragment(results):
    assert results["fragment"]
    assert all(rule for *_, rule in results["fragment"])


@pytest.mark.usefixtures("results")
def test_checks_config_flags_trimmed_pairs(build_directory):
    trimmed_cases = {
        row["ba_title"] for row in read_release_rows(build_directory / "release", "checks") if row["trimmed"]
    }
    optionally_trimmed_cases = {"paragraphs", "dropped sentence", "extra Bashkir clause"}
    assert trimmed_cases - optionally_trimmed_cases == EXPECTED_AFTER_TRIMMING.keys()


@pytest.mark.usefixtures("results")
def test_disabling_trimming_rejects_untrimmed_pairs_and_keeps_ids(build_directory, tmp_path, new_work):
    untrimmed_results = build_cases(tmp_path, new_work(), "cleaning.trim = false")
    for name in EXPECTED_AFTER_TRIMMING:
        [(ba, ru, rule)] = untrimmed_results[name]
        assert (ba, ru) == CASES[name]
        assert rule
    trimmed_checks = read_release_rows(build_directory / "release", "checks")
    untrimmed_checks = read_release_rows(tmp_path / "release", "checks")
    assert untrimmed_checks
    assert [row["id"] for row in trimmed_checks] == [row["id"] for row in untrimmed_checks]
    assert not any(row["trimmed"] for row in untrimmed_checks)
