"""Selection of a card's example pairs: complete sentences that a reader can compare without context."""

import re
from collections.abc import Iterable, Sequence

from rapidfuzz.distance import Indel

from builder.release.stored import Row
from builder.text.tokenization import WORD

_EXAMPLE_COUNT = 3
_PREFERRED_LENGTHS = range(40, 141)
# A name is identified by its first letters, so that its inflected forms count as the same name.
_NAME_STEM_LENGTH = 5
# More similar source texts probably come from one template.
_MAX_SIMILARITY = 0.55
_DIGITS = re.compile(r"\d+")
# Marks that show a fragment, an aside or dialogue.
_DISTRACTING_MARKS = re.compile(r"""^\W|[()\[\]{}<>|/:;"…]|[.!?] """)


def select_examples(candidates: Sequence[Row]) -> list[Row]:
    """Return the best few rows, from different documents if possible. Rows are in PAIR_TABLE_SCHEMA."""
    name_stems = _collect_name_stems(
        row[side] for row in candidates for side in ("source_text", "target_text")
    )
    remaining: list[Row] = [row | {"penalty": _compute_penalty(row, name_stems)} for row in candidates]
    examples: list[Row] = []
    while remaining and len(examples) < _EXAMPLE_COUNT:
        documents = {example["document"] for example in examples}
        best = min(remaining, key=lambda row: row["penalty"] + (row["document"] in documents) / 2)
        # A positive penalty implies a defect. Such a pair is shown only if there is no other.
        if examples and best["penalty"] > 0:
            break
        examples.append(best)
        remaining = [
            row
            for row in remaining
            if Indel.normalized_similarity(row["source_text"], best["source_text"]) <= _MAX_SIMILARITY
        ]
    return examples


def _collect_name_stems(texts: Iterable[str]) -> set[str]:
    """Return the stems of the words that are capitalized inside a sentence."""
    return {
        word[:_NAME_STEM_LENGTH] for text in texts for word in WORD.findall(text)[1:] if word[0].isupper()
    }


def _compute_penalty(row: Row, name_stems: set[str]) -> float:
    """Return the number of defects, less the pair's score. Lower is better."""
    source = row["source_text"]
    target = row["target_text"]
    source_names = [word[:_NAME_STEM_LENGTH] in name_stems for word in WORD.findall(source)]
    target_names = [word[:_NAME_STEM_LENGTH] in name_stems for word in WORD.findall(target)]
    defects = [
        # Linked articles often replace the subject with a pronoun, or omit it, on one side.
        sum(source_names) != sum(target_names),
        sorted(_DIGITS.findall(source)) != sorted(_DIGITS.findall(target)),
        min(len(source), len(target)) < 0.8 * max(len(source), len(target)),
        row["review"] in ("minor", "wrong"),
    ]
    for text in (source, target):
        defects.append(len(text) not in _PREFERRED_LENGTHS)
        defects.append(text[:1].islower() or text[-1:].isalnum() or bool(_DISTRACTING_MARKS.search(text)))
    score: float = row["faithfulness"] or row["labse"] or 0
    # Sentences that begin with a name seldom depend on the previous one.
    begins_with_name = source_names[:1] == target_names[:1] == [True]
    is_approved: bool = row["review"] == "good"
    return sum(map(int, defects)) - score - 0.1 * begins_with_name - 0.5 * is_approved
