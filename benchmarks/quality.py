"""Measure mining quality on synthetic and real text: python -m benchmarks.quality SCRATCH [PART…]

Every part uses SCRATCH/work as its work directory, so a second run reuses the first run's encodings.
"""

import csv
import json
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path
from random import Random

import numpy as np
import pyarrow.parquet as pq
from sklearn.metrics import roc_auc_score

import builder
from benchmarks.arguments import run_evaluations
from builder.text.tokenization import Pair
from testbed import SHARED
from testbed.splits import read_fiction_documents, read_press_documents
from testbed.wikibench import (
    build_release,
    collect_training_sentences,
    count_kept_berlin_pairs,
    generate_wikis,
    is_held_out,
    read_gold,
    read_reference_tsv,
    score_pairs,
)

# The recipe that builds each kind of synthetic wiki.
_RECIPES = {"bots": "ba-ru", "edits": "ba-ru", "quality": "ba-ru", "tatar": "tt-ru"}
# The kinds that contain training text.
_KINDS_WITH_TRAINING_TEXT = ("quality", "tatar")
_FAITHFULNESS_BIN_EDGES = (0.1, 0.5, 0.7, 0.9)


def evaluate_synthetic_wikis(scratch: Path) -> Iterator[str]:
    """Synthetic wikis, built through the command line. The held-out rows exclude all training text."""
    for kind in _RECIPES:
        yield from _evaluate_wiki(kind, scratch)


def evaluate_held_out_wikis(scratch: Path) -> Iterator[str]:
    """Only the synthetic wikis that contain training text, each in full and on its held-out articles."""
    for kind in _KINDS_WITH_TRAINING_TEXT:
        yield from _evaluate_wiki(kind, scratch)


def _evaluate_wiki(kind: str, scratch: Path) -> Iterator[str]:
    wikis = generate_wikis(kind, scratch / kind)
    cleaned_file = build_release(wikis, scratch, _RECIPES[kind]) / "cleaned/data.parquet"
    yield f"{kind}, all articles: {json.dumps(score_pairs(wikis, cleaned_file))}"
    if kind in _KINDS_WITH_TRAINING_TEXT:
        yield f"{kind}, held out: {json.dumps(_score_held_out_articles(kind, cleaned_file, scratch))}"


def _score_held_out_articles(kind: str, cleaned_file: Path, scratch: Path) -> dict:
    """Score the pairs that a build of the whole wiki mined from its held-out articles."""
    training_sentences = collect_training_sentences(scratch)
    gold = read_gold(scratch / kind)
    held_out = {title: article for title, article in gold.items() if is_held_out(article, training_sentences)}
    source_code = _RECIPES[kind].partition("-")[0]
    pairs = pq.read_table(cleaned_file, filters=[(f"{source_code}_title", "in", list(held_out))])

    directory = scratch / f"{kind}-held-out"
    # wikibench infers the source language from this subdirectory's name.
    (directory / f"{source_code}wiki").mkdir(parents=True, exist_ok=True)
    (directory / "gold.jsonl").write_text("\n".join(map(json.dumps, held_out.values())), encoding="utf-8")
    pq.write_table(pairs, directory / "data.parquet")

    prose_articles = [article for article in held_out.values() if article["kind"] == "prose"]
    sizes = {
        "prose_articles": len(prose_articles),
        "prose_gold_pairs": sum(len(article["parallel"]) for article in prose_articles),
    }
    return score_pairs(directory, directory / "data.parquet") | sizes


def evaluate_real_article(scratch: Path) -> Iterator[str]:
    """«Берлин», against model-labelled pairs."""
    counts = count_kept_berlin_pairs(scratch)
    yield ", ".join(f"{label} kept: {kept} of {total}" for label, (kept, total) in counts.items())


def evaluate_corpus_independence(scratch: Path) -> Iterator[str]:
    """The cleaned pairs of «Берлин» when it is built alone, and among 130 news articles."""
    pair_sets = []
    for name, options in ("real", ()), ("real-news", ("--news", 130)):
        release = build_release(generate_wikis("real", scratch / name, *options), scratch)
        table = pq.read_table(release / "cleaned/data.parquet", filters=[("ba_title", "=", "Берлин")])
        pair_sets.append({(row["ba"], row["ru"]) for row in table.to_pylist()})
    alone, among_news = pair_sets
    shared_count = len(alone & among_news)
    share = shared_count / max(len(alone), len(among_news))
    yield f"alone {len(alone)}, among news {len(among_news)}, in both {shared_count} ({share:.1%})"


def evaluate_human_labels(scratch: Path) -> Iterator[str]:
    """Faithfulness against human labels, with bare profiles: ROC AUC, and precision by score bin."""
    for (name, languages), rows in _read_labelled_datasets().items():
        scores = np.array([verdict.faithfulness for verdict in _classify_pairs(rows, languages, scratch)])
        labels = np.array([is_equivalent for _, _, is_equivalent in rows])
        bins = np.digitize(scores, _FAITHFULNESS_BIN_EDGES)
        calibration = ", ".join(
            f"{scores[bins == index].mean():.2f}: {labels[bins == index].mean():.2f}"
            for index in np.unique(bins)
        )
        auc = roc_auc_score(labels, scores)
        yield f"{name} {languages}, {len(rows)} pairs: AUC {auc:.3f} ({calibration})"


def _read_labelled_datasets() -> dict[tuple[str, str], list[tuple[str, str, bool]]]:
    """Map (dataset name, languages) to rows of (source, target, is_equivalent)."""
    with (SHARED / "data/labelled/wikipedia.bar-de.csv").open(encoding="utf-8", newline="") as file:
        wikipedia = [row for row in csv.DictReader(file) if row["Meaning"]]
    paracrawl = read_reference_tsv("labelled/paracrawl-v3.en-de.tsv")
    return {
        ("Wikipedia", "bar-de"): [
            (row["Bavarian"], row["German"], float(row["Meaning"]) == 5) for row in wikipedia
        ],
        ("ParaCrawl", "en-de"): [(row[2], row[3], row[7] == "V") for row in paracrawl],
    }


def evaluate_reference_cases(scratch: Path) -> Iterator[str]:
    """Model-written pairs, each labelled keep or drop."""
    cases = list(map(json.loads, (SHARED / "cases/pairs.jsonl").read_bytes().splitlines()))
    verdicts = _classify_pairs([(case["ba"], case["ru"]) for case in cases], "ba-ru", scratch)
    failed_ids = [
        case["id"]
        for case, verdict in zip(cases, verdicts, strict=True)
        if case["keep"] == bool(verdict.rule)
    ]
    yield f"{len(cases) - len(failed_ids)} of {len(cases)} correct; failed: {', '.join(failed_ids)}"


def evaluate_false_rejections(scratch: Path) -> Iterator[str]:
    """The share of human translations that cleaning rejects, by rule."""
    for name in ("ntrex", "flores-dev"):
        pairs = [row[1:3] for row in read_reference_tsv(f"parallel/{name}.tsv.gz")[1:]]
        verdicts = _classify_pairs(pairs, "ba-ru", scratch)
        rule_counts = Counter(verdict.rule for verdict in verdicts if verdict.rule)
        breakdown = ", ".join(f"{rule} {count / len(pairs):.1%}" for rule, count in rule_counts.most_common())
        yield f"{name}: {rule_counts.total() / len(pairs):.1%} of {len(pairs)} ({breakdown})"


def evaluate_filter(scratch: Path) -> Iterator[str]:
    """The share that `filter ba-ru` keeps of held-out translations, and of their mismatched sentences."""
    corpora = {"press": read_press_documents("test"), "fiction": read_fiction_documents("test")}
    for name, documents in corpora.items():
        pairs = list(dict.fromkeys(chain.from_iterable(documents)))
        yield f"{name}: {describe_filter_yield(pairs, scratch)}"
        # Each source with the next sentence's translation, which shares its topic.
        shifted_pairs = [(source, target) for (source, _), (_, target) in pairwise(pairs)]
        yield f"{name}, shifted by one: {describe_filter_yield(shifted_pairs, scratch)}"
        sources, targets = zip(*pairs, strict=True)
        shuffled_pairs = list(zip(sources, Random(0).sample(targets, len(targets)), strict=True))
        yield f"{name}, shuffled: {describe_filter_yield(shuffled_pairs, scratch)}"


def describe_filter_yield(pairs: Sequence[Pair], scratch: Path) -> str:
    """Run `filter ba-ru` on `pairs`. Return the share that it keeps, and the share that each rule drops."""
    input_file = scratch / "pairs.jsonl"
    lines = [json.dumps({"ba": source, "ru": target}) for source, target in pairs]
    input_file.write_text("\n".join(lines), encoding="utf-8")
    release = scratch / "filtered"
    shutil.rmtree(release, ignore_errors=True)
    try:
        builder.filter_bitext(
            "ba-ru", [input_file], out=release, work=scratch / "work", save_rejected=True, quiet=True
        )
    except builder.BuilderError as error:
        if not str(error).startswith("No pair passed"):
            raise
        return f"0 of {len(pairs)} kept"
    [rejected_file] = release.rglob("rejected.parquet")
    rule_counts = Counter(pq.read_table(rejected_file)["rule"].to_pylist())
    breakdown = ", ".join(f"{rule} {count / len(pairs):.1%}" for rule, count in rule_counts.most_common(6))
    return f"{1 - rule_counts.total() / len(pairs):.3f} of {len(pairs)} kept (dropped: {breakdown})"


def _classify_pairs(rows: Sequence[Sequence], languages: str, scratch: Path) -> list:
    """Return the verdict on the first two columns of each row."""
    return builder.judge([row[:2] for row in rows], languages, work=scratch / "work", quiet=True)


_DEFAULT_PARTS = {
    "wikibench": evaluate_synthetic_wikis,
    "real": evaluate_real_article,
    "independence": evaluate_corpus_independence,
    "cases": evaluate_reference_cases,
    "labelled": evaluate_human_labels,
    "wrongly_dropped": evaluate_false_rejections,
    "filter": evaluate_filter,
}
# `held_out` is a subset of `wikibench`, so it runs only on request.
_PARTS = _DEFAULT_PARTS | {"held_out": evaluate_held_out_wikis}


def main() -> None:
    run_evaluations("benchmarks.quality", _PARTS, _DEFAULT_PARTS)


if __name__ == "__main__":
    main()
