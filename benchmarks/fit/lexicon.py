"""Trains the bundled lexicons on the news, press and law that no benchmark scores."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from benchmarks.fit.embeddings import train_embeddings
from benchmarks.fit.examples import read_constitution, read_training_news
from builder.languages import load_profile
from builder.models.labse.folding import Folding
from builder.text.tokenization import WORD, Pair
from builder.word_alignment.lexicon import STEM_LENGTHS, Lexicon, train_lexicon
from builder.word_alignment.named_entities import find_common_words
from builder.word_alignment.pretrained_lexicon import PretrainedLexicon, get_lexicon_file, hash_word
from testbed.splits import read_press_documents

_MIN_STEM_COUNT = 2


def fit_lexicons(_scratch: Path) -> None:
    """There is no Tatar training text, so the Tatar lexicon is trained on respelled Bashkir."""
    pairs = read_lexicon_pairs()
    folding = Folding.from_profile(load_profile("ba"))
    respelled_pairs = [(folding.apply(bashkir), russian) for bashkir, russian in pairs]
    get_lexicon_file("ba", "ru").write_bytes(train_pretrained_lexicon(pairs).to_bytes())
    get_lexicon_file("tt", "ru").write_bytes(train_pretrained_lexicon(respelled_pairs).to_bytes())


def read_lexicon_pairs() -> list[Pair]:
    press_pairs = chain.from_iterable(read_press_documents("train"))
    return list(dict.fromkeys([*read_training_news(), *press_pairs, *read_constitution()]))


def train_pretrained_lexicon(pairs: Sequence[Pair]) -> PretrainedLexicon:
    weights = [1] * len(pairs)
    lexicons = tuple(_prune_rare_stems(train_lexicon(pairs, weights, length)) for length in STEM_LENGTHS)

    def hash_common_words(side: int) -> frozenset[int]:
        return frozenset(map(hash_word, find_common_words([WORD.findall(pair[side]) for pair in pairs])))

    return PretrainedLexicon(lexicons, (hash_common_words(0), hash_common_words(1)), train_embeddings(pairs))


def _prune_rare_stems(lexicon: Lexicon) -> Lexicon:
    """Remove the stems of a single pair, which have no links. The entry for unknown stems stays."""
    masks = [np.append(counts[:-1] >= _MIN_STEM_COUNT, True) for counts in lexicon.occurrence_counts]
    stems = tuple(hashes[mask] for hashes, mask in zip(lexicon.stems, masks, strict=True))
    counts = tuple(counts[mask] for counts, mask in zip(lexicon.occurrence_counts, masks, strict=True))
    link_counts = lexicon.link_counts[masks[0]][:, masks[1]].sorted_indices()
    return Lexicon(lexicon.stem_length, stems, counts, link_counts)
