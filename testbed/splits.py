"""The fixed training, development and test splits of the press and fiction translations."""

from itertools import groupby
from operator import itemgetter
from typing import Literal

from builder.text.tokenization import Pair
from testbed.wikibench import read_reference_tsv

Split = Literal["train", "dev", "test"]
_PRESS_SPLITS: tuple[Split, ...] = ("train", "dev", "test")


def read_press_documents(split: Split) -> list[list[Pair]]:
    """Return every third document, in sorted order of names. Only `test` is never fitted on."""
    documents = _read_documents("press")
    return [documents[name] for name in sorted(documents)[_PRESS_SPLITS.index(split) :: len(_PRESS_SPLITS)]]


def read_fiction_documents(split: Literal["dev", "test"]) -> list[list[Pair]]:
    """Return the first half of each story for `dev`, and the second for `test`. Neither is fitted on."""
    stories = _read_documents("fiction").values()
    if split == "dev":
        return [pairs[: len(pairs) // 2] for pairs in stories]
    return [pairs[len(pairs) // 2 :] for pairs in stories]


def _read_documents(corpus_name: str) -> dict[str, list[Pair]]:
    rows = read_reference_tsv(f"parallel/{corpus_name}.tsv.gz")[1:]
    return {
        name: [(bashkir, russian) for _, bashkir, russian in document_rows]
        for name, document_rows in groupby(rows, key=itemgetter(0))
    }
