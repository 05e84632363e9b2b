"""Unit tests of the lexicon, named-entity matching and word alignment. The text is model-written."""

from itertools import combinations, compress

import numpy as np
import pytest

from builder.languages import load_profile_pair
from builder.word_alignment.lexicon import train_lexicon
from builder.word_alignment.name_mismatches import find_name_mismatch, find_unmatched_names
from builder.word_alignment.named_entities import NamedEntityMatcher
from builder.word_alignment.word_matching import WordAlignment

NOUNS = {"бүре": "волк", "айыу": "медведь", "ҡуян": "заяц", "төлкө": "лиса", "терпе": "ёж", "ҡондоҙ": "бобр"}
# The target reverses the nouns, so word order gives no information.
ANIMAL_PAIRS = [
    (f"{first} һәм {second}", f"{NOUNS[second]} и {NOUNS[first]}") for first, second in combinations(NOUNS, 2)
]


def train_unweighted_lexicon(pairs):
    return train_lexicon(pairs, [1] * len(pairs))


def build_matcher(**training_data):
    source, target = load_profile_pair("ba-ru")
    return NamedEntityMatcher(source.vocabulary, target.vocabulary, **training_data)


def align_words(languages, source_text, target_text, training_pairs=()):
    [source] = languages[0].encode_sentences([source_text])
    [target] = languages[1].encode_sentences([target_text])
    return WordAlignment(source, target, [train_unweighted_lexicon(training_pairs)])


def test_lexicon_finds_translations_in_both_directions():
    lexicon = train_unweighted_lexicon(ANIMAL_PAIRS)
    source, target = lexicon.lookup_translations(list(NOUNS), list(NOUNS.values()), own_weight=0)
    assert np.allclose(source.probabilities, 0.8 * np.eye(len(NOUNS)), atol=0.15)
    assert np.allclose(target.probabilities, 0.8 * np.eye(len(NOUNS)), atol=0.15)


def test_lexicon_matches_inflected_forms_but_not_unknown_words():
    lexicon = train_unweighted_lexicon(ANIMAL_PAIRS)
    source, _ = lexicon.lookup_translations(["Айыуҙарҙың", "дөйә"], ["медведей", "верблюд"], own_weight=0)
    assert (source.probabilities > 0).tolist() == [[True, False], [False, False]]
    assert source.occurrence_counts.tolist() == [5, 0]


def test_lexicon_lookup_excludes_own_counts():
    lexicon = train_unweighted_lexicon([*ANIMAL_PAIRS, ("дөйә", "ракета")])
    source, _ = lexicon.lookup_translations(["дөйә"], ["ракета"], own_weight=1)
    assert source.probabilities.tolist() == [[0]]
    assert source.occurrence_counts.tolist() == [0]


@pytest.mark.parametrize("pairs", [[], [("", "")], [("бүре", "…")], ANIMAL_PAIRS[:1]])
def test_lexicon_has_no_links_without_repeated_cooccurrence(pairs):
    source, _ = train_unweighted_lexicon(pairs).lookup_translations(["бүре"], ["волк"], own_weight=0)
    assert source.probabilities.tolist() == [[0]]


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("Ҡазанда", "Казани", True),
        ("Стәрлетамаҡтың", "Стерлитамака", True),
        ("Йосопов", "Юсупов", True),
        ("Лондонға", "London", True),
        ("Беҙгә", "Нами", True),
        ("Уның", "Его", True),
        ("Беҙгә", "Нему", False),
        ("Ҡазанда", "Самаре", False),
        ("Ғәлин", "Хабиров", False),
    ],
)
def test_untrained_matcher_matches_inflected_names(source, target, expected):
    assert build_matcher().is_same_name(source, target) == expected


def test_one_title_pair_links_phonetically_different_names():
    titles = [("Ҡыҙылйар", "Петропавловск (город)")]
    assert not build_matcher().is_same_name("Ҡыҙылйарҙа", "Петропавловске")
    assert build_matcher(titles=titles).is_same_name("Ҡыҙылйарҙа", "Петропавловске")


def test_two_distinct_pairs_link_names_but_duplicates_do_not():
    first_pair = "ул Ҡыҙылйарҙа тыуған", "он родился в Петропавловске"
    second_pair = "Иванов Ҡыҙылйарҙа йәшәй", "Иванов живёт в Петропавловске"
    assert not build_matcher(pairs=[first_pair] * 9).is_same_name("Ҡыҙылйарҙа", "Петропавловске")
    assert build_matcher(pairs=[first_pair, second_pair]).is_same_name("Ҡыҙылйарҙа", "Петропавловске")


def test_alignment_handles_reordering(languages):
    alignment = align_words(
        languages, "Инженер 1975 йылда Ҡазанда китап яҙған.", "В Казани инженер написал книгу в 1975 году."
    )
    aligned_words = [alignment.target.words[index] for index in alignment.links.argmax(axis=1)]
    assert aligned_words == ["инженер", "1975", "году", "Казани", "книгу", "написал"]


def test_inserted_word_has_lowest_coverage(languages):
    alignment = align_words(languages, "Уҡытыусы китап яҙған.", "Учитель вчера написал книгу.")
    assert alignment.target.words[alignment.coverage[1].argmin()] == "вчера"


def test_surname_after_initials_is_not_sentence_initial(languages):
    [sentence] = languages[1].encode_sentences(["Там жил А. С. Пушкин. Потом уехал."])
    assert list(compress(sentence.words, sentence.sentence_initial_flags)) == ["Там", "Потом"]


def test_lexicon_links_words_unknown_to_labse(languages):
    pair = "ҡондоҙ һәм терпе", "ёж и бобр"
    without_lexicon = align_words(languages, *pair).links[0, 2]
    with_lexicon = align_words(languages, *pair, ANIMAL_PAIRS).links[0, 2]
    assert with_lexicon > max(without_lexicon, 0.8)


@pytest.mark.parametrize(("town", "expected_indices"), [("Казани", None), ("Самаре", (2, 4))])
def test_substituted_name_is_detected(languages, town, expected_indices):
    alignment = align_words(languages, "Яҙыусы оҙаҡ Ҡазанда йәшәгән.", f"Писатель долго жил в {town}.")
    unmatched_names = find_unmatched_names(alignment, build_matcher())
    assert find_name_mismatch(alignment, *unmatched_names) == expected_indices
