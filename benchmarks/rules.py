"""Measure the text rules: false rejections of human translations, CPU time and error detection."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from builder.cleaning.rules import PairRules
from builder.filtering.row_repairs import RowRepairer, normalize_rows
from builder.languages import load_profile
from builder.text.tokenization import Pair
from testbed.fact_errors import generate_fact_errors
from testbed.negations import build_negation_contrasts
from testbed.splits import read_fiction_documents, read_press_documents
from testbed.translations import generate_negation_errors, read_reference_pairs

# (corpus name, source code, target code)
CORPORA = [
    ("edits", "ba", "ru"),
    ("news", "ba", "ru"),
    ("flores-dev", "ba", "ru"),
    ("flores-dev", "tt", "ru"),
    ("flores-dev", "en", "az"),
]


def read_corpora() -> Iterator[tuple[str, list[str], list[Pair]]]:
    """Yield each corpus's name, language codes and pairs. The rules were not developed on the test splits."""
    yield "press test", ["ba", "ru"], list(chain.from_iterable(read_press_documents("test")))
    yield "fiction test", ["ba", "ru"], list(chain.from_iterable(read_fiction_documents("test")))
    for name, *codes in CORPORA:
        yield name, codes, read_reference_pairs(name, *codes)


def print_false_rejections() -> None:
    print("| translations | pairs | dropped | by rule | µs of CPU a pair |\n| --- | --- | --- | --- | --- |")
    for name, codes, pairs in read_corpora():
        rules = PairRules(*map(load_profile, codes))
        start_time = time.process_time()
        rule_counts = Counter(violation.rule for pair in pairs if (violation := rules.find_violation(*pair)))
        microseconds = 1e6 * (time.process_time() - start_time) / len(pairs)
        breakdown = ", ".join(
            f"{rule} {count / len(pairs):.2%}" for rule, count in rule_counts.most_common(8)
        )
        rate = rule_counts.total() / len(pairs)
        print(f"| {name} {'-'.join(codes)} | {len(pairs)} | {rate:.1%} | {breakdown} | {microseconds:.0f} |")


def print_repair_times() -> None:
    """Time the repairs of `filter` on one core: those of OPUS and releases, and those of users' files."""
    print("\n| translations | µs of CPU a pair to normalize | to repair |\n| --- | --- | --- |")
    for name, codes, pairs in read_corpora():
        repairer = RowRepairer(*map(load_profile, codes))
        cells = []
        for repair_rows in (normalize_rows, repairer.repair_rows):
            # The first call imports libraries.
            repair_rows(pairs[:1])
            start_time = time.process_time()
            repair_rows(pairs)
            cells.append(f"{1e6 * (time.process_time() - start_time) / len(pairs):.0f}")
        print(f"| {name} {'-'.join(codes)} | {' | '.join(cells)} |")


def print_fact_edit_recall(pairs: list[Pair]) -> None:
    print("\n| changed fact | pairs | detected |\n| --- | --- | --- |")
    rules = PairRules(load_profile("ba"), load_profile("ru"))
    valid_pairs = [pair for pair in pairs if not rules.find_violation(*pair)]
    for edit, edited_pairs in generate_fact_errors(valid_pairs).items():
        detected_count = sum(rules.find_violation(*pair) is not None for pair in edited_pairs)
        print(f"| {edit} | {len(edited_pairs)} | {detected_count / len(edited_pairs):.1%} |")


def print_negation_edit_recall(pairs: list[Pair]) -> None:
    """The edits use only forms that the profiles list, so these rates are upper bounds."""
    print("\n| negation | pairs | detected |\n| --- | --- | --- |")
    rules = PairRules(load_profile("ba"), load_profile("ru"))
    for edit, edited_pairs in generate_negation_errors(pairs, rules).items():
        detected_count = sum(rules.find_violation(*pair) is not None for pair in edited_pairs)
        print(f"| {edit} | {len(edited_pairs)} | {detected_count / len(edited_pairs):.0%} |")


def print_real_negation_accuracy(pairs: list[Pair]) -> None:
    """A success needs the translation to pass, and to fail once the other side's negation is deleted."""
    print("\n| translator's negation | pairs | detected |\n| --- | --- | --- |")
    rules = PairRules(load_profile("ba"), load_profile("ru"), ["negation"])
    for language, contrasts in build_negation_contrasts(pairs).items():
        detected_count = sum(
            rules.find_violation(*original) is None and rules.find_violation(*edited) is not None
            for original, edited in contrasts
        )
        print(f"| {language} | {len(contrasts)} | {detected_count / len(contrasts):.0%} |")


def main() -> None:
    print_false_rejections()
    print_repair_times()
    news_pairs = read_reference_pairs("news", "ba", "ru")
    print_fact_edit_recall(news_pairs[::4])
    print_negation_edit_recall(news_pairs[::4])
    print_real_negation_accuracy(news_pairs)


if __name__ == "__main__":
    main()
