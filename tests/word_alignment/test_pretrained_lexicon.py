"""The bundled lexicons, and their use as priors."""

from dataclasses import replace

import numpy as np
import pytest

from builder.languages import load_profile_pair
from builder.word_alignment.lexicon import train_lexicon
from builder.word_alignment.named_entities import NamedEntityMatcher, find_common_words
from builder.word_alignment.pretrained_lexicon import LEXICON_DIRECTORY, load_pretrained_lexicon
from testbed import ROOT

WORDS = {
    "ba": ["мәктәп", "хөкүмәте", "һуғыш", "театр"],
    "tt": ["мәктәп", "хөкүмәте", "сугыш", "театр"],
    "ru": ["школа", "правительства", "война", "театр"],
}


@pytest.mark.parametrize(("source", "target"), [("ba", "ru"), ("ru", "ba"), ("tt", "ru")])
def test_bundled_lexicon_translates_in_either_order(source, target):
    short_lexicon, _ = load_pretrained_lexicon(source, target).lexicons
    forward, backward = short_lexicon.lookup_translations(WORDS[source], WORDS[target], own_weight=0)
    for probabilities in forward.probabilities, backward.probabilities:
        assert probabilities.argmax(axis=1).tolist() == [0, 1, 2, 3]
        assert probabilities.diagonal().min() > 0.1


def test_other_languages_have_no_bundled_lexicon():
    assert load_pretrained_lexicon("en", "az") is None


def test_leave_one_out_does_not_subtract_from_the_prior():
    prior, _ = load_pretrained_lexicon("ba", "ru").lexicons
    lexicon = replace(train_lexicon([("мәктәп", "война")], [1]), prior=prior)
    combined, _ = lexicon.lookup_translations(WORDS["ba"], WORDS["ru"], own_weight=20)
    expected, _ = prior.lookup_translations(WORDS["ba"], WORDS["ru"], own_weight=0)
    assert np.array_equal(combined.probabilities, expected.probabilities)


def test_capitalised_common_words_are_not_names_in_an_empty_corpus():
    source, target = load_profile_pair("ba-ru")
    hashes = load_pretrained_lexicon("ba", "ru").common_word_hashes
    matcher = NamedEntityMatcher(source.vocabulary, target.vocabulary, common_word_hashes=hashes)
    assert [matcher.is_common_word(0, word) for word in ("Бөгөн", "Быйыл", "Өфөлә")] == [True, True, False]
    assert [matcher.is_common_word(1, word) for word in ("Собрания", "Казани")] == [True, False]


def test_rare_lowercase_spelling_does_not_make_a_name_common():
    sentences = [["В", "Казани"]] * 20 + [["В", "казани"], ["Сегодня", "и", "сегодня"]] + [["Сегодня"]] * 20
    assert find_common_words(sentences) == {"и", "сегодня"}


def test_bundled_models_total_at_most_5_megabytes():
    other_models = [path for suffix in ("safetensors", "npy") for path in ROOT.glob(f"builder/*/*.{suffix}")]
    paths = [*LEXICON_DIRECTORY.glob("*.bin"), *other_models]
    assert len(paths) >= 4
    assert sum(path.stat().st_size for path in paths) <= 5_000_000


@pytest.mark.parametrize(("source", "target"), [("ba", "ru"), ("ru", "ba"), ("tt", "ru")])
def test_bundled_embeddings_translate_in_either_order(source, target):
    source_table, target_table = load_pretrained_lexicon(source, target).embeddings
    scores = source_table.embed_words(WORDS[source])[:, 1:] @ target_table.embed_words(WORDS[target])[:, 1:].T
    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert scores.argmax(axis=0).tolist() == [0, 1, 2, 3]
