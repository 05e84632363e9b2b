"""The list of pairs that were added, removed, edited or moved between splits, each with its reason."""

from collections.abc import Container, Iterator, Mapping
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from builder.release.diff.matching import Pairs, match_equal_hashes, match_ids, match_similar_texts
from builder.release.diff.snapshot import SPLITS, Snapshot, StoredPair
from builder.release.schema import REJECTED_FILE
from builder.text.tokenization import Pair

ChangeKind = Literal["added", "removed", "edited", "moved"]


class Change(NamedTuple):
    change: ChangeKind
    # In NEW, unless the pair was removed. So are `source` and `document`.
    id: str
    # One of a small set of phrases, by which changes can be counted. `detail` is particular to the pair.
    reason: str
    detail: str
    source: str
    document: str | None
    # The fields of a release that lacks the pair are None.
    split: str | None = None
    texts: Pair | None = None
    old_id: str | None = None
    old_split: str | None = None
    old_texts: Pair | None = None


class _Reason(NamedTuple):
    summary: str
    detail: str = ""


def list_changes(old: Snapshot, new: Snapshot) -> list[Change]:
    """Return the removed pairs in the order of `old`, then the other changes in the order of `new`."""
    old_pairs, new_pairs, matches = _read_changed_pairs(old, new)
    matches |= match_ids(_omit(old_pairs, set(matches.values())), _omit(new_pairs, matches))
    removed = _omit(old_pairs, set(matches.values()))
    added = _omit(new_pairs, matches)
    dropped_in_new = _find_dropped_versions(removed, new)
    dropped_in_old = _find_dropped_versions(added, old)
    # A pair that the other release stores as dropped is accounted for, so it is no edit of a third pair.
    matches |= match_similar_texts(
        {index: pair for index, pair in removed.items() if pair.id not in dropped_in_new},
        {index: pair for index, pair in added.items() if pair.id not in dropped_in_old},
    )
    removed = _omit(removed, set(matches.values()))
    added = _omit(added, matches)
    reasons = dict(_explain_absences(added, old, "OLD", dropped_in_old))

    changes = []
    for index, reason in _explain_absences(removed, new, "NEW", dropped_in_new):
        pair = removed[index]
        change = Change("removed", pair.id, *reason, pair.source, pair.document)
        changes.append(_attach_old_pair(change, pair, SPLITS[old.split_codes[index]]))
    for index, pair in new_pairs.items():
        split = SPLITS[new.split_codes[index]]
        summary, detail = reasons.get(index, _Reason(""))
        change = Change(
            "added", pair.id, summary, detail, pair.source, pair.document, split, _get_texts(pair)
        )
        if index in matches:
            old_pair = old_pairs[matches[index]]
            change = _attach_old_pair(change, old_pair, SPLITS[old.split_codes[matches[index]]])
            change = _classify_match(change, old_pair, pair, new.manifest.codes)
        changes.append(change)
    return changes


def _read_changed_pairs(old: Snapshot, new: Snapshot) -> tuple[Pairs, Pairs, dict[int, int]]:
    """Return the pairs whose text or split differs, and the old index of each new one with equal text."""
    old_indices, new_indices = match_equal_hashes(old.text_hashes, new.text_hashes)
    is_moved = old.split_codes[old_indices] != new.split_codes[new_indices]
    is_old_changed = np.ones(len(old.text_hashes), bool)
    is_old_changed[old_indices] = is_moved
    is_new_changed = np.ones(len(new.text_hashes), bool)
    is_new_changed[new_indices] = is_moved
    matches = dict(zip(new_indices[is_moved].tolist(), old_indices[is_moved].tolist(), strict=True))
    return old.read_kept_pairs(is_old_changed), new.read_kept_pairs(is_new_changed), matches


def _omit(pairs: Pairs, indices: Container[int]) -> Pairs:
    return {index: pair for index, pair in pairs.items() if index not in indices}


def _get_texts(pair: StoredPair) -> Pair:
    return pair.source_text, pair.target_text


def _attach_old_pair(change: Change, pair: StoredPair, split: str) -> Change:
    return change._replace(old_id=pair.id, old_split=split, old_texts=_get_texts(pair))


def _find_dropped_versions(pairs: Pairs, other: Snapshot) -> dict[str, StoredPair]:
    """Return the pairs that `other` dropped and that share an id or a text with `pairs`, by id."""
    keys = {key for pair in pairs.values() for key in (pair.id, *_get_texts(pair))}
    if not keys or REJECTED_FILE not in other.manifest.files:
        return {}
    dropped = other.read_dropped_pairs(lambda pair: not keys.isdisjoint((pair.id, *_get_texts(pair))))
    return {pair.id: pair for pair in dropped}


def _explain_absences(
    pairs: Pairs, other: Snapshot, label: str, dropped: Mapping[str, StoredPair]
) -> Iterator[tuple[int, _Reason]]:
    """Yield each index of `pairs` with the reason why `other`, which is named `label`, lacks the pair."""
    own_ids = {pair.id for pair in pairs.values()}
    candidates = dict(enumerate(pair for pair in dropped.values() if pair.id not in own_ids))
    edited_versions = match_similar_texts(candidates, pairs)
    exclusion_flags = other.find_excluded(list(pairs.values()))
    for (index, pair), is_excluded in zip(pairs.items(), exclusion_flags, strict=True):
        if version := dropped.get(pair.id):
            yield index, _Reason(f"{label} drops it: {version.rule}", version.cause or "")
        elif is_excluded:
            yield index, _Reason(f"{label} excludes it as a test sentence")
        elif index in edited_versions:
            version = candidates[edited_versions[index]]
            detail = _describe_edits(pair, version, other.manifest.codes)
            yield index, _Reason(f"{label} drops another version of it: {version.rule}", detail)
        else:
            yield index, _Reason(_explain_missing_input(pair, other, label))


def _explain_missing_input(pair: StoredPair, other: Snapshot, label: str) -> str:
    if pair.source not in other.sources:
        return f"{label} has no pair of its source"
    if pair.document and pair.document not in other.documents:
        return f"{label} has no pair of its document"
    if other.manifest.kind == "mined":
        return f"{label} did not align it"
    return f"{label} did not read it, or dropped it without --save-rejected"


def _classify_match(change: Change, old: StoredPair, new: StoredPair, codes: tuple[str, str]) -> Change:
    if change.texts == change.old_texts:
        return change._replace(change="moved", reason=f"from {change.old_split} to {change.split}")
    if old.id != new.id:
        reason = "the input text changed"
    elif new.review:
        reason = "a reviewer corrected it"
    elif old.review:
        reason = "a review no longer applies"
    else:
        reason = "trimmed differently"
    return change._replace(change="edited", reason=reason, detail=_describe_edits(old, new, codes))


def _describe_edits(old: StoredPair, new: StoredPair, codes: tuple[str, str]) -> str:
    """Return the changed words, such as "ru: озро → озеро". ∅ stands for no word."""
    edits = []
    for code, old_text, new_text in zip(codes, _get_texts(old), _get_texts(new), strict=True):
        old_words = old_text.split()
        new_words = new_text.split()
        opcodes = Levenshtein.opcodes(old_words, new_words)
        for is_equal, group in groupby(opcodes, lambda opcode: opcode.tag == "equal"):
            if not is_equal:
                run = list(group)
                deleted = " ".join(old_words[run[0].src_start : run[-1].src_end])
                inserted = " ".join(new_words[run[0].dest_start : run[-1].dest_end])
                edits.append(f"{code}: {deleted or '∅'} → {inserted or '∅'}")
    return ", ".join(edits) or "whitespace"
