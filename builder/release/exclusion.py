"""Test sets to keep out of a corpus, held as digests of their match keys so that a release can store them."""

import html
import json
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from builder.readers.sentences import read_sentences
from builder.release.grouping.batches import ROWS_PER_BATCH, map_batches
from builder.release.grouping.overlap import extract_match_keys
from builder.release.public_names import get_public_name
from builder.support.batching import batched
from builder.support.filesystem import StrPath
from builder.support.workers import WorkerPool
from builder.text.match_keys import fold_homoglyphs
from builder.text.normalization import normalize_text
from builder.text.tokenization import Pair

_SCHEMA = pa.schema({"digest": pa.binary(8), "is_sentence": pa.bool_()})
# The key of the parquet metadata that lists the test sets' names.
_NAMES_KEY = b"test_sets"


@dataclass(frozen=True)
class ExclusionSet:
    # The test sets' file names, which the card publishes.
    names: tuple[str, ...] = ()
    sentence_digests: frozenset[bytes] = frozenset()
    fragment_digests: frozenset[bytes] = frozenset()

    def merge(self, other: "ExclusionSet") -> "ExclusionSet":
        return ExclusionSet(
            tuple(dict.fromkeys(self.names + other.names)),
            self.sentence_digests | other.sentence_digests,
            self.fragment_digests | other.fragment_digests,
        )

    def find_overlaps(self, pairs: Iterable[Pair], workers: WorkerPool) -> NDArray[np.bool_]:
        """Return, for each pair, whether either side shares a sentence with a test set."""
        if not self.names:
            return np.fromiter((False for _ in pairs), dtype=bool)
        batches = map_batches(self._find_overlaps_in_batch, batched(pairs, ROWS_PER_BATCH), workers)
        return np.fromiter(chain.from_iterable(batches), dtype=bool)

    def to_table(self) -> pa.Table:
        """Return the content of excluded.parquet, which holds no text of the test sets."""
        digests = sorted(self.sentence_digests | self.fragment_digests)
        is_sentence = [digest in self.sentence_digests for digest in digests]
        schema = _SCHEMA.with_metadata({_NAMES_KEY: json.dumps(self.names)})
        return pa.table([digests, is_sentence], schema=schema)

    def _find_overlaps_in_batch(self, pairs: list[Pair]) -> list[bool]:
        return [self._has_overlap(source) or self._has_overlap(target) for source, target in pairs]

    def _has_overlap(self, text: str) -> bool:
        sentences, fragments = _compute_digests(text)
        if not self.sentence_digests.isdisjoint(sentences | fragments):
            return True
        return not self.fragment_digests.isdisjoint(sentences)


def read_exclusion_set(paths: Iterable[StrPath]) -> ExclusionSet:
    """Read test sets. A release's excluded.parquet stands for the test sets that it was made from."""
    exclusion_set = ExclusionSet()
    for path in map(Path, paths):
        read = _read_digests if _is_digest_file(path) else _read_test_set
        exclusion_set = exclusion_set.merge(read(path))
    return exclusion_set


def _is_digest_file(path: Path) -> bool:
    if path.suffix != ".parquet" or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return _NAMES_KEY in (pq.read_schema(file).metadata or {})
    except pa.ArrowInvalid:
        # The reader of test sets reports the corrupt file.
        return False


def _read_digests(path: Path) -> ExclusionSet:
    with path.open("rb") as file:
        table = pq.read_table(file)
    digests = frozenset(table["digest"].to_pylist())
    sentence_digests = frozenset(table["digest"].filter(table["is_sentence"]).to_pylist())
    names = json.loads(table.schema.metadata[_NAMES_KEY])
    return ExclusionSet(tuple(names), sentence_digests, digests - sentence_digests)


def _read_test_set(path: Path) -> ExclusionSet:
    sentence_digests: set[bytes] = set()
    fragment_digests: set[bytes] = set()
    for text in read_sentences([path]):
        sentences, fragments = _compute_digests(text)
        sentence_digests |= sentences
        fragment_digests |= fragments
    return ExclusionSet((get_public_name(path),), frozenset(sentence_digests), frozenset(fragment_digests))


def _compute_digests(text: str) -> tuple[set[bytes], set[bytes]]:
    """Return the digests of the sentence keys and fragment keys of a corpus text or a test-set text.

    Releases store these digests, so the same text must give the same digests in every later version.
    """
    # ftfy leaves an entity that lacks its semicolon.
    sentence_keys, fragment_keys = extract_match_keys(html.unescape(normalize_text(text)))
    return set(map(_hash_key, sentence_keys)), set(map(_hash_key, fragment_keys))


def _hash_key(key: str) -> bytes:
    return blake2b(fold_homoglyphs(key).encode(), digest_size=8).digest()
