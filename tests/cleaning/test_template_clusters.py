"""Template clusters and slot mismatches in bot-written text. The text is model-written."""

from builder.cleaning.corpus_statistics import estimate_corpus_statistics
from builder.cleaning.template_clusters import build_template_clusters, find_dominated_templates
from builder.languages import load_profile_pair
from builder.support.workers import SERIAL_POOL

PROFILES = load_profile_pair("ba-ru")
OCCUPATIONS = {"табип": "врач", "рәссам": "художник", "төҙөүсе": "строитель"}
VERBS = [("тыуған", "Родился")] * 30 + [("үлгән", "Умер")] * 10 + [("асылған", "Открыт")]
DATED_PAIRS = [
    (f"{year} йылда {source}.", f"{target} в {year} году.")
    for year, (source, target) in enumerate(VERBS, 1900)
]


def make_occupation_pair(source, target, year=1950):
    return f"{year} йылдан ул {source} булып эшләй.", f"С {year} года он {target} на заводе."


def find_mismatched_words(pair, corpus):
    """Return the source and target words that the slot lexicon of `corpus` marks, or None."""
    statistics = estimate_corpus_statistics(corpus, PROFILES, SERIAL_POOL)
    [templates] = statistics.template_clusters.extractor.extract([pair])
    if not statistics.template_clusters.has_frequent_template(templates):
        return None
    marks = statistics.slot_lexicon.find_slot_mismatch(pair)
    return marks and [text[slice(*span)] for text, [span] in zip(pair, marks, strict=True)]


def extract_templates(pairs, corpus):
    clusters, _ = build_template_clusters(corpus)
    return clusters.extractor.extract(pairs)


def test_pairs_differing_in_names_and_numbers_share_templates():
    first, second, other = extract_templates(
        [
            ("Ташлы ауылында 12 500 кеше йәшәй.", "Село основал А. С. Галин в 1790-х."),
            ("Яңы Ҡала ауылында 7 кеше йәшәй.", "Село основал Юсупов в 1812."),
            ("Ташлы ҡалаһында 12 500 кеше йәшәй.", "Село основал А. С. Галин в 1790-х."),
        ],
        corpus=[],
    )
    assert first == second != other


def test_slot_mismatch_is_detected_even_when_repeated():
    mismatched = make_occupation_pair("табип", "художник")
    corpus = [
        make_occupation_pair(*occupation, year)
        for occupation in OCCUPATIONS.items()
        for year in range(1960, 1980)
    ] + [mismatched] * 5
    assert find_mismatched_words(mismatched, corpus) == ["табип", "художник"]
    assert not find_mismatched_words(make_occupation_pair("табип", "врач"), corpus)
    assert not find_mismatched_words(make_occupation_pair("табип", "доктор"), corpus)
    assert not find_mismatched_words(mismatched, [mismatched])


def test_slot_mismatch_is_detected_in_first_word():
    def make_degree_pair(source, target, year):
        return f"{source} фәндәре докторы ({year}).", f"Доктор {target} наук ({year})."

    sciences = {"Тарих": "исторических", "Химия": "химических", "Биология": "биологических"}
    corpus = [make_degree_pair(*science, year) for science in sciences.items() for year in range(1960, 1970)]
    assert find_mismatched_words(make_degree_pair("Тарих", "химических", 1999), corpus) == [
        "Тарих",
        "химических",
    ]
    assert not any(find_mismatched_words(pair, corpus) for pair in corpus[::10])


def test_common_first_word_is_not_masked():
    born, died = extract_templates([DATED_PAIRS[0], DATED_PAIRS[30]], DATED_PAIRS)
    assert born[1] != died[1]
    assert not any(find_mismatched_words(pair, DATED_PAIRS) for pair in DATED_PAIRS)


def test_slot_mismatch_is_detected_when_one_filler_predominates():
    assert find_mismatched_words(("1950 йылда тыуған.", "Умер в 1950 году."), DATED_PAIRS) == [
        "тыуған",
        "Умер",
    ]


def test_extra_segment_is_dominated_but_paraphrase_is_not():
    complete = "күл тәрән", "озеро глубокое"
    longer = complete[0], "озеро глубокое и очень холодное"
    reworded = complete[0], "у озера большая глубина"
    assert find_dominated_templates(
        [complete] * 3 + [longer] * 3 + [reworded] * 3, [0.95] * 3 + [0.6] * 6
    ) == {longer}
    assert find_dominated_templates([complete] * 3 + [longer] * 3, [0.9] * 6) == set()


def test_rare_paraphrases_are_not_slot_mismatches():
    sources = ["Ул 1950 йылда асылған."] * 4 + ["Ул 1950 йылда асыла."]
    targets = ["Открыт в 1950 году."] * 4 + ["Он открылся в 1950 году."]
    corpus = [(source, target) for source in sources for target in targets]
    assert not any(find_mismatched_words(pair, corpus) for pair in set(corpus))


def test_name_that_is_also_a_common_word_is_masked():
    lakes = [(f"{name} күле тәрән.", f"Озеро {name} глубокое.") for name in ("Ташлы", "Асылы", "Талҡаҫ")]
    corpus = [*lakes, ("Юл ташлы ерҙән үтә.", "Дорога идёт по каменистой земле.")]
    assert len(set(extract_templates(lakes, corpus))) == 1
