"""Sentence splitting F1 and extraction recall: `python -m benchmarks.segmentation [--errors]`."""

import argparse
from collections.abc import Iterator

from testbed.segmentation import (
    SAMPLE_LANGUAGES,
    Documents,
    compare_splitters,
    drop_multi_sentence_rows,
    read_documents,
    score_extraction,
)

CORPORA_BY_LANGUAGE = {"ba": ("flores-dev", "ntrex", "news"), "tt": ("flores-dev", "ntrex")}


def _iter_test_sets() -> Iterator[tuple[str, str, Documents]]:
    """Yield (name, language code, documents)."""
    yield "ru_pud", "ru", read_documents("segmentation/ru_pud.tsv", "text")
    for language_code, corpus_names in CORPORA_BY_LANGUAGE.items():
        documents = []
        for corpus_name in corpus_names:
            documents += read_documents(f"parallel/{corpus_name}.tsv.gz", language_code)
        yield f"{language_code}, all rows", language_code, documents
        yield f"{language_code}, one-sentence rows", language_code, drop_multi_sentence_rows(documents)


def _print_splitting_table(show_errors: bool) -> None:
    print("| test set | boundaries | F1 | errors | razdel F1 | razdel errors |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, language_code, documents in _iter_test_sets():
        score, baseline = compare_splitters(documents, language_code)
        print(
            f"| {name} | {score.gold_count} | {score.f1:.4f} | {score.error_count} "
            f"| {baseline.f1:.4f} | {baseline.error_count} |"
        )
        if show_errors:
            for context in score.false_negatives:
                print(f"false negative: {context}")
            for context in score.false_positives:
                print(f"false positive: {context}")


def _print_extraction_table() -> None:
    print("| sample | sentences | with markup | baseline sentences | recall |")
    print("| --- | --- | --- | --- | --- |")
    for sample_name, language_code in SAMPLE_LANGUAGES.items():
        score = score_extraction(sample_name, language_code)
        recall = score.recalled_count / score.baseline_count
        print(
            f"| {sample_name} | {score.sentence_count} | {score.markup_count} "
            f"| {score.baseline_count} | {recall:.1%} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--errors", action="store_true", help="list each false negative and false positive")
    _print_splitting_table(show_errors=parser.parse_args().errors)
    print()
    _print_extraction_table()


if __name__ == "__main__":
    main()
