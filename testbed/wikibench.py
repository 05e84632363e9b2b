"""Generate, subset, build and score the benchmark wikis, and identify their held-out articles."""

import bz2
import csv
import gzip
import hashlib
import json
import subprocess
import sys
from collections.abc import Callable
from collections.abc import Set as AbstractSet
from pathlib import Path

import pyarrow.parquet as pq

from builder.wiki.dumps.links import read_links
from testbed import SHARED
from testbed.wikis import render_langlinks_sql

# What benchmarks/fit trains on: the `quality` wikis of these seeds, the `scale` wiki with these options,
# and the news from this document on, except for the sentences of the `edits` wikis.
TRAINING_SEEDS = (100, 101, 102)
TRAINING_SCALE_OPTIONS = ("--articles", 60, "--unlinked", 0)
FIRST_TRAINING_NEWS_DOCUMENT = 700


def run_python(*args: object) -> str:
    """Run Python with `args` and return its stdout. Raise RuntimeError with its stderr if it fails."""
    process = subprocess.run([sys.executable, *map(str, args)], capture_output=True, encoding="utf-8")
    if process.returncode:
        raise RuntimeError(process.stderr)
    return process.stdout


def generate_wikis(kind: str, directory: Path, *options: object) -> Path:
    """Generate the dumps and the gold file of a wikibench `kind`, unless `directory` exists."""
    if not directory.exists():
        run_python(SHARED / "wikibench", kind, directory, *options)
    return directory


def subset_wikis(wikis: Path, is_selected: Callable[[int, dict], bool]) -> Path:
    """Remove articles from the gold file and the langlinks table, in place.

    `is_selected` receives each article's index in the gold file and its record.
    """
    [gold_file] = wikis.glob("*.jsonl")
    articles = map(json.loads, gold_file.read_bytes().splitlines())
    selected = {
        article["title"][0]: article for index, article in enumerate(articles) if is_selected(index, article)
    }
    gold_file.write_text("\n".join(map(json.dumps, selected.values())), encoding="utf-8")

    [source_dump_directory] = wikis.glob("[!r]*wiki/*")
    [index_file] = source_dump_directory.glob("*index*")
    [langlinks_file] = source_dump_directory.glob("*langlinks*")
    wiki_name = source_dump_directory.parent.name
    index_lines = bz2.decompress(index_file.read_bytes()).decode().splitlines()
    pages = (line.split(":", 2) for line in index_lines)
    links = read_links(langlinks_file, wiki_name, "ru")
    rows = [(page_id, "ru", links[int(page_id)]) for _, page_id, title in pages if title in selected]
    langlinks_file.write_bytes(gzip.compress(render_langlinks_sql(wiki_name, rows), mtime=0))
    # Its checksum of the langlinks table no longer matches.
    (source_dump_directory / "dumpstatus.json").unlink()
    return wikis


def read_gold(wikis: Path) -> dict[str, dict]:
    """Return the articles of gold.jsonl, keyed by source title."""
    with (wikis / "gold.jsonl").open(encoding="utf-8") as lines:
        return {article["title"][0]: article for article in map(json.loads, lines)}


def is_training_article(article: dict) -> bool:
    """Return whether benchmarks/fit trains on this article of a `quality` or `scale` wiki.

    It trains on even-numbered prose documents and never on stubs. A title ends in its document's number,
    which no seed changes. The other articles may still contain training text: see `is_held_out`.
    """
    return article["kind"] == "prose" and int(article["title"][0].split()[-1]) % 2 == 0


def collect_training_sentences(scratch: Path) -> set[str]:
    """Return a superset of the Russian NTREX, FLORES and news sentences that any weight was trained on.

    The pair classifier and the aligner's similarity weights train on the even-numbered `quality` documents
    and on news. The monotonic aligner also trains on NTREX, whatever the document's number.
    """
    ntrex_header, *ntrex_rows = read_reference_tsv("parallel/ntrex.tsv.gz")
    sentences = {row[ntrex_header.index("ru")] for row in ntrex_rows}
    edits_sources = {row[1] for row in read_reference_tsv("parallel/edits.tsv.gz")}
    for document_number, bashkir, russian in read_reference_tsv("parallel/news.tsv.gz")[1:]:
        if int(document_number) >= FIRST_TRAINING_NEWS_DOCUMENT and bashkir not in edits_sources:
            sentences.add(russian)
    training_wikis = [
        generate_wikis("quality", scratch / f"fit-{seed}", "--seed", seed) for seed in TRAINING_SEEDS
    ]
    training_wikis.append(generate_wikis("scale", scratch / "fit-news", *TRAINING_SCALE_OPTIONS))
    for wikis in training_wikis:
        for article in filter(is_training_article, read_gold(wikis).values()):
            sentences.update(_list_russian_sentences(article))
    return sentences


def is_held_out(article: dict, training_sentences: AbstractSet[str]) -> bool:
    """Return whether no Russian sentence of the article is in `training_sentences`.

    The text decides, because the `tatar` wikis number the same FLORES documents differently from `quality`.
    """
    return training_sentences.isdisjoint(_list_russian_sentences(article))


def _list_russian_sentences(article: dict) -> list[str]:
    """Return the Russian sentences of a gold article, without its unaligned filler (negative unit ids)."""
    if "right" in article:
        # A record of marked.jsonl, where `right` lists the accepted forms of each true pair.
        return [target for _, forms in article["right"] for _, target in forms]
    return [text for unit_id, text in article["target"] if unit_id >= 0]


def score_pairs(wikis: Path, parquet_file: Path) -> dict:
    """Return wikibench's metrics for the pairs of `parquet_file`, against the gold file in `wikis`."""
    return json.loads(run_python(SHARED / "wikibench", "score", wikis, parquet_file))


def get_build_arguments(wikis: Path, scratch: Path, recipe: object = "ba-ru") -> tuple[object, ...]:
    """Return the Python arguments of a build without LASER that writes only under `scratch`."""
    directory_options = "--dumps", wikis, "--out", scratch / "release", "--work", scratch / "work"
    return "-m", "builder", "build", recipe, *directory_options, "--no-laser", "--replace"


def build_release(wikis: Path, scratch: Path, recipe: object = "ba-ru") -> Path:
    """Build through the command line, without LASER, and return the release directory."""
    run_python(*get_build_arguments(wikis, scratch, recipe))
    return scratch / "release"


def count_kept_berlin_pairs(scratch: Path) -> dict[str, tuple[int, int]]:
    """Build «Берлин» and return (kept count, labelled count) for each class of model-labelled pairs."""
    labels = json.loads(Path(__file__).with_name("berlin_labels.json").read_bytes())
    release = build_release(generate_wikis("real", scratch / "real"), scratch)
    cleaned_rows = pq.read_table(release / "cleaned/data.parquet").to_pylist()
    kept = {hash_pair(row["ba"], row["ru"]) for row in cleaned_rows}
    return {name: (len(kept & set(labels[name])), len(labels[name])) for name in ("faithful", "near_misses")}


def hash_pair(source: str, target: str) -> str:
    """Hash a pair's letters and digits, so that the label file contains none of the article's text."""
    return hashlib.sha256("".join(filter(str.isalnum, source + target)).encode()).hexdigest()[:8]


def read_reference_tsv(name: str) -> list[list[str]]:
    """Read a TSV file of the reference data, including its header row if it has one."""
    open_file = gzip.open if name.endswith(".gz") else open
    with open_file(SHARED / "data" / name, "rt", encoding="utf-8", newline="") as lines:
        return list(csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
