"""Refit the bundled models, or only the named keys of _PARTS: python -m benchmarks.fit SCRATCH [PART…]"""

from pathlib import Path

import numpy as np

from benchmarks.arguments import parse_part_arguments
from benchmarks.fit.aligner import fit_aligner
from benchmarks.fit.classifier import fit_classifier
from benchmarks.fit.examples import load_training_corpora
from benchmarks.fit.lexicon import fit_lexicons
from benchmarks.fit.word_lists import fit_word_lists
from benchmarks.mining_inputs import load_language_encoders
from builder.models.encoder import normalize_rows
from builder.word_alignment.encoded_sentence import MEAN_WORD_FILE

_MEAN_WORD_PAIRS_PER_CORPUS = 500


def fit_mean_word(scratch: Path) -> None:
    """Average the word vectors of both languages, since the mean is used for every language."""
    corpora = load_training_corpora(scratch).values()
    pairs = [pair for corpus in corpora for pair in corpus[:_MEAN_WORD_PAIRS_PER_CORPUS]]
    word_vectors = [
        encoding.word_vectors
        for side, language in enumerate(load_language_encoders("ba-ru", scratch))
        for encoding in language.encoder.encode([pair[side] for pair in pairs])
    ]
    np.save(MEAN_WORD_FILE, normalize_rows(np.vstack(word_vectors, dtype=np.float32)).mean(axis=0))


_PARTS = {
    "words": fit_mean_word,
    "lexicon": fit_lexicons,
    "aligner": fit_aligner,
    "classifier": fit_classifier,
    "word-lists": fit_word_lists,
}


def main() -> None:
    scratch, part_names = parse_part_arguments("benchmarks.fit", _PARTS, _PARTS)
    for name in part_names:
        _PARTS[name](scratch)


if __name__ == "__main__":
    main()
