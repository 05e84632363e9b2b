"""Word and pair labels for the network: derived from an edit, or read from REFreSD's annotations."""

import re
from collections.abc import Iterator

import numpy as np

from benchmarks.fit.examples import Example
from builder.text.tokenization import WORD, Pair
from testbed.wikibench import read_reference_tsv

# The `word_labels` and `pair_labels` of a LabelledPair.
Labels = tuple[np.ndarray, tuple[float, float, float]]
# Whether a pair of each kind is complete; 0 if it is not listed. A few words more or less may be a missing
# segment, or only a freer wording.
_COMPLETE_LABELS = {
    **dict.fromkeys(
        ("true", "word_changed", "name_changed", "swapped", "negation", "contrast", "question"), 1.0
    ),
    **dict.fromkeys(("phrase_added", "phrase_cut", "modifier_added", "modifier_cut"), np.nan),
}
# A word is aligned to a set of words if its links to them sum to more than this.
_MIN_LINK_MASS = 0.5
# By the number of REFreSD's three annotators who marked a token.
_LABEL_BY_VOTES = {"0": 0, "1": np.nan, "2": 1, "3": 1}


def label_example(example: Example, original_links: np.ndarray) -> Labels:
    """`original_links` aligns the unedited pair, and has shape (source word, target word)."""
    if example.kind == "unrelated":
        return _label_unrelated_pair(example.texts)
    unmatched = _label_unmatched_words(example, original_links)
    return _combine_labels(unmatched, float(example.kind == "true"), _COMPLETE_LABELS.get(example.kind, 0.0))


def read_refresd_labels() -> Iterator[tuple[Pair, Labels]]:
    """Yield REFreSD's English-French Wikipedia pairs, with their human labels."""
    rows = read_reference_tsv("labelled/refresd-rationales.en-fr.tsv.gz")[1:]
    for _, label, english, french, english_votes, french_votes in rows:
        pair = english, french
        if label == "unrelated":
            yield pair, _label_unrelated_pair(pair)
            continue
        tokens = f"{english} {french}".split()
        votes = f"{english_votes} {french_votes}".split()
        if len(tokens) != len(votes):
            continue
        unmatched = [
            _LABEL_BY_VOTES[vote]
            for token, vote in zip(tokens, votes, strict=True)
            for _ in WORD.findall(token)
        ]
        is_exact = label == "no_meaning_difference"
        yield pair, _combine_labels(np.array(unmatched), float(is_exact), 1.0 if is_exact else np.nan)


def _label_unrelated_pair(pair: Pair) -> Labels:
    word_count = len(WORD.findall(" ".join(pair)))
    return np.tile(np.float32([np.nan, np.nan, 1]), (word_count, 1)), (np.nan, np.nan, 0.0)


def _combine_labels(unmatched: np.ndarray, exact: float, complete: float) -> Labels:
    if np.isnan(complete):
        in_missing_segment = np.where(unmatched == 0, 0, np.nan)
    else:
        in_missing_segment = np.zeros(len(unmatched)) if complete else unmatched
    word_labels = np.column_stack([unmatched, in_missing_segment, np.zeros(len(unmatched))])
    return word_labels.astype(np.float32), (exact, complete, 1.0)


def _label_unmatched_words(example: Example, original_links: np.ndarray) -> np.ndarray:
    """Label the words that the edit inserted or changed, and those whose counterparts it removed."""
    side = example.side
    original_words = list(WORD.finditer(example.original[side]))
    edited_words = list(WORD.finditer(example.texts[side]))
    is_removed = np.zeros(len(original_words), bool)
    edited_labels = np.zeros(len(edited_words))
    shift = 0
    for start, stop, text in sorted(example.edit):
        is_removed |= _find_overlapping_words(original_words, start, stop)
        edited_labels[_find_overlapping_words(edited_words, start + shift, start + shift + len(text))] = 1
        shift += len(text) - (stop - start)
    # An edit at the start also changes the case of the first remaining word, which keeps its counterpart.
    if example.kind == "clause_cut" and example.edit[0].start == 0:
        edited_labels[0] = 0
        is_removed[is_removed.sum() - 1] = False
    if example.kind == "clause_added" and example.edit[0].start == 0:
        edited_labels[int(edited_labels.sum()) - 1] = 0
        is_removed[0] = False
    links = original_links.T if side else original_links
    other_labels = np.full(links.shape[1], np.nan if is_removed.any() else 0.0)
    other_labels[links[is_removed].sum(axis=0) > _MIN_LINK_MASS] = 1
    other_labels[links[~is_removed].sum(axis=0) > _MIN_LINK_MASS] = 0
    return np.append(other_labels, edited_labels) if side else np.append(edited_labels, other_labels)


def _find_overlapping_words(words: list[re.Match[str]], start: int, stop: int) -> np.ndarray:
    """Return a mask of `words`. An empty span overlaps a word that it lies strictly inside."""
    return np.array([word.start() < stop and start < word.end() for word in words], bool)
