"""Extracts a glossary from a release: its linked titles and the word translations in its sentences."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from builder.exporting.formats import format_tsv
from builder.exporting.selection import SelectedPairs
from builder.release.render import write_text
from builder.release.stored import StoredRelease
from builder.text.tokenization import Pair
from builder.word_alignment.word_links import extract_headwords, extract_word_translations

GLOSSARY_FILE = "glossary.tsv"
_PROGRESS_LABEL = "Reading words"
# Bounds time and memory. Above it, training uses evenly spaced pairs, and counting still uses all pairs.
_MAX_TRAINING_PAIRS = 200_000


@dataclass
class _GlossaryEntry:
    source: str
    target: str
    kind: str
    count: int = 0
    example: Pair = ("", "")

    def add_occurrence(self, pair: Pair) -> None:
        """Count an occurrence in `pair`, and keep the shortest pair as the example."""
        if not self.count or len(pair[0]) + len(pair[1]) < sum(map(len, self.example)):
            self.example = pair
        self.count += 1


def write_glossary(pairs: SelectedPairs, path: Path) -> int:
    """Write the glossary as TSV to `path`. Return the number of entries."""
    entries = [*_collect_title_entries(pairs), *_collect_word_entries(pairs)]
    codes = pairs.manifest.codes
    header = (*codes, "kind", "count", *(f"{code}_example" for code in codes))
    rows = ((entry.source, entry.target, entry.kind, str(entry.count), *entry.example) for entry in entries)
    write_text(path, format_tsv(zip(header, *rows, strict=True)))
    return len(entries)


def _collect_title_entries(pairs: SelectedPairs) -> list[_GlossaryEntry]:
    if pairs.manifest.kind != "mined":
        return []
    linked_titles = (
        StoredRelease(pairs.directory).provenance.select(["source_title", "target_title"]).to_pydict()
    )
    entries = {
        source: _GlossaryEntry(source, target, "title")
        for source, target in zip(*linked_titles.values(), strict=True)
    }
    columns = [pairs.manifest.title_columns[0], *pairs.manifest.text_columns]
    for title, source, target in pairs.read_rows(_PROGRESS_LABEL, columns, pairs.selection_mask):
        entry = entries[title]
        if entry.source in source and entry.target in target:
            entry.add_occurrence((source, target))
    return list(entries.values())


def _collect_word_entries(pairs: SelectedPairs) -> list[_GlossaryEntry]:
    columns = pairs.manifest.text_columns
    # Train on one pair per template cluster, so that bot-generated text counts only once.
    training_mask = pairs.find_first_in_clusters(1)
    stride = math.ceil(training_mask.sum() / _MAX_TRAINING_PAIRS)
    training_mask &= np.cumsum(training_mask) % stride == 0
    translations = extract_word_translations(
        [(source, target) for source, target in pairs.read_rows(_PROGRESS_LABEL, columns, training_mask)]
    )
    entries = {source: _GlossaryEntry("", "", "word") for source in translations}
    for source, target in pairs.read_rows(_PROGRESS_LABEL, columns, pairs.selection_mask):
        target_forms = extract_headwords(target)
        for word, surface_form in extract_headwords(source).items():
            translation = translations.get(word)
            if translation in target_forms:
                entry = entries[word]
                entry.add_occurrence((source, target))
                entry.source = _choose_lowercase_form(entry.source, surface_form)
                entry.target = _choose_lowercase_form(entry.target, target_forms[translation])
    return sorted(entries.values(), key=lambda entry: (-entry.count, entry.source))


@lru_cache(100_000)
def _choose_lowercase_form(current_form: str, surface_form: str) -> str:
    """Return the form with more lowercase letters, so a word stays capitalized only if it always is."""
    return max(current_form or surface_form, surface_form, key=lambda word: sum(map(str.islower, word)))
