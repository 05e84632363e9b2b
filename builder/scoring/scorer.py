"""A scorer computes each pair's cosine and ratio margins from one sentence encoder for each language."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from builder.languages import Profile
from builder.scoring.incremental_search import NEW_ROW, PreviousSearch, SideChanges, is_update_faster
from builder.scoring.margins import compute_pair_scores
from builder.support.errors import BuilderError
from builder.support.progress import log_message
from builder.text.tokenization import Pair

KNN_K = 4
# Maps a release column's name to its values, of shape (pair,).
Scores = dict[str, NDArray[np.float32]]
# Maps texts to unit vectors of shape (text, dimension).
EncodeFunction = Callable[[Sequence[str]], NDArray[np.float16]]
# The bytes of each of `PairScores.top_cosines`.
SerializedCosines = list[bytes]
# Top-1 retrieval accuracy on the known sentences. A random encoder retrieves one, however many there are.
_MIN_RETRIEVAL_ACCURACY = 0.5


class PreviousScoring(NamedTuple):
    """The pairs of an earlier `score_pairs` call with the same encoders, and the cosines that it returned."""

    pairs: Sequence[Pair]
    top_cosines: SerializedCosines


class Scorer(NamedTuple):
    # The prefix of its column names.
    name: str
    encode_source: EncodeFunction
    encode_target: EncodeFunction

    def check_known_sentences(self, profiles: Sequence[Profile], error_hint: str) -> None:
        """Raise BuilderError unless half of the profiles' `known_sentences` retrieve their translations."""
        source_profile, target_profile = profiles
        sources = source_profile.vocabulary.known_sentences
        targets = target_profile.vocabulary.known_sentences
        pair_count = min(len(sources), len(targets))
        if not pair_count:
            return
        source_vectors = self.encode_source(sources[:pair_count]).astype(np.float32)
        target_vectors = self.encode_target(targets[:pair_count]).astype(np.float32)
        nearest_targets = (source_vectors @ target_vectors.T).argmax(axis=1)
        correct_count = int((nearest_targets == np.arange(pair_count)).sum())
        if correct_count < _MIN_RETRIEVAL_ACCURACY * pair_count:
            raise BuilderError(
                f"The {self.name} scorer matched only {correct_count} of {pair_count} known sentences with "
                f"their translations, so its scores would be invalid. {error_hint}"
            )

    def score_pairs(
        self,
        sources: Sequence[str],
        targets: Sequence[str],
        monolingual: bool,
        threads: int,
        previous: PreviousScoring | None = None,
    ) -> tuple[Scores, SerializedCosines]:
        """Return the columns NAME_cos, NAME_margin (only if `monolingual`) and NAME_margin_xling.

        Also return the neighbours' cosines, which spare a later call most of its search.
        """
        source_texts, source_rows = _deduplicate_texts(sources)
        target_texts, target_rows = _deduplicate_texts(targets)
        pair_scores = compute_pair_scores(
            self.encode_source(source_texts),
            self.encode_target(target_texts),
            source_rows,
            target_rows,
            monolingual=monolingual,
            k=KNN_K,
            threads=threads,
            previous=self._compare_with_previous((source_texts, target_texts), previous)
            if previous
            else None,
        )
        columns = {f"{self.name}_cos": pair_scores.cos}
        if pair_scores.margin is not None:
            columns[f"{self.name}_margin"] = pair_scores.margin
        columns[f"{self.name}_margin_xling"] = pair_scores.margin_xling
        return columns, [cosines.tobytes() for cosines in pair_scores.top_cosines]

    def _compare_with_previous(
        self, texts_by_side: Sequence[Sequence[str]], previous: PreviousScoring
    ) -> PreviousSearch | None:
        """Return None if so many of the distinct texts have changed that a search in full is faster."""
        changes = []
        for side, encode in enumerate((self.encode_source, self.encode_target)):
            texts = texts_by_side[side]
            previous_texts = dict.fromkeys(pair[side] for pair in previous.pairs)
            unmatched_rows = {text: row for row, text in enumerate(previous_texts)}
            previous_rows = np.array([unmatched_rows.pop(text, NEW_ROW) for text in texts], np.intp)
            added_count = int((previous_rows == NEW_ROW).sum())
            if not is_update_faster(len(texts), added_count, len(unmatched_rows), KNN_K):
                return None
            changes.append(SideChanges(previous_rows, encode(list(unmatched_rows))))
        log_message(f"Reusing the {self.name} scorer's neighbours of the unchanged sentences.")
        top_cosines = [
            np.frombuffer(content, np.float32).reshape(-1, KNN_K) for content in previous.top_cosines
        ]
        return PreviousSearch(changes, top_cosines)


def _deduplicate_texts(texts: Sequence[str]) -> tuple[list[str], list[int]]:
    """Return the distinct texts, and the index of each of `texts` among them."""
    indices_by_text: dict[str, int] = {}
    indices = [indices_by_text.setdefault(text, len(indices_by_text)) for text in texts]
    return list(indices_by_text), indices
