"""Synthetic corpora for the release writer. Sentences are random syllables or model-written templates."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from itertools import product
from random import Random
from textwrap import dedent

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from builder.cleaning.ids import compute_pair_id
from builder.languages import load_profile
from builder.readers.source_record import SourceRecord
from builder.release.bitext_corpus import BitextCorpus
from builder.release.corpus import PAIR_SCHEMA, Language, MinedCorpus
from builder.support.filesystem import compute_file_hash

CONFIG_NAMES = ("precleaned", "cleaned", "scored", "filtered")
RULES = {
    "numeric_anchors": "The two sides give different numbers.",
    "length_ratio": "One side is much longer than the other.",
    "url": "A side holds a web address.",
}
STUB_TEMPLATES = (
    "{name} күленең тәрәнлеге {number} метрға етә.",
    "Глубина озера {name} достигает {number} метров.",
)
_SPLIT_CYCLE = ("train",) * 8 + ("dev", "test")
_PREAMBLE = """
import datasets, json
from datasets import load_dataset
datasets.config.USE_PARQUET_EXPORT = False
datasets.disable_progress_bars()
"""
_WORDS = {
    side: ["".join(parts) for length in (2, 3, 4) for parts in product(syllables.split(), repeat=length)]
    for side, syllables in enumerate(
        ("ҡа ғы ҙә һө ңү та ба лы ме ре сә йо", "ко ва ни сто про ле ми ду ря зе чи го")
    )
}


def create_sentence(rng, side):
    words = rng.choices(_WORDS[side], k=rng.randint(8, 20))
    words[rng.randrange(1, len(words))] = rng.choice([words[0].title(), str(rng.randint(1, 2020)), words[1]])
    text = " ".join(words)
    return f"{text[0].upper()}{text[1:]}."


def create_pair(title, source, target, rule=None, index=0, target_title=None, **checks):
    return {
        "id": compute_pair_id(source, target),
        "faithfulness": round(Random(source).uniform(0.1 if rule else 0.6, 1), 3),
        "trimmed": False,
        "source_title": title,
        "target_title": target_title or f"{title} (статья)",
        "section": "facts" if index else "lead",
        "source": source,
        "target": target,
        "source_sentence_index": index,
        "target_sentence_index": index + 1,
        "rule": rule,
    } | checks


def create_random_pairs(article_count=20, pairs_per_article=5, stub_count=12, seed=0):
    """Return prose pairs, about 10% of them dropped by a rule, then a template cluster of stubs."""
    rng = Random(seed)
    pairs = []
    for article, index in product(range(article_count), range(pairs_per_article)):
        rule = rng.choice(list(RULES)[:2]) if rng.random() < 0.1 else None
        pairs.append(
            create_pair(f"Мәҡәлә {article}", create_sentence(rng, 0), create_sentence(rng, 1), rule, index)
        )
    for stub in range(stub_count):
        name = f"{rng.choice(_WORDS[0]).title()}р"
        number = rng.randint(2, 99)
        source, target = (template.format(name=name, number=number) for template in STUB_TEMPLATES)
        pairs.append(create_pair(f"{name} {stub}", source, target))
    return pairs


def _create_scores(row_count, first_scorer):
    """Return correlated score columns: each is its mean, plus a per-row offset that all share, plus noise."""
    rng = np.random.default_rng(0)
    offsets = -rng.gamma(3, 0.05, row_count)
    means = {
        f"{first_scorer}_cos": 0.85,
        f"{first_scorer}_margin": 1.2,
        f"{first_scorer}_margin_xling": 1.4,
        "labse_cos": 0.9,
        "labse_margin_xling": 1.5,
    }
    return {
        name: (mean + offsets + rng.normal(0, 0.04, row_count)).astype(np.float32)
        for name, mean in means.items()
    }


def _create_provenance(title_pairs):
    articles = [
        {
            "source_title": source_title,
            "target_title": target_title,
            "source_page_id": index,
            "source_revision_id": 1000 + index,
            "target_page_id": 50 + index,
            "target_revision_id": 9000 + index,
        }
        for index, (source_title, target_title) in enumerate(title_pairs)
    ]
    return pa.Table.from_pylist(articles)


def create_mined_corpus(pairs=None, first_scorer="lexical", language="ba", **changes):
    pairs = create_random_pairs() if pairs is None else pairs
    scores = _create_scores(sum(row["rule"] is None for row in pairs), first_scorer)
    margin_columns = [name for name in scores if name.endswith("xling")]
    thresholds = {
        name: float(np.percentile(scores[name], 5)) if len(scores[name]) else 0 for name in margin_columns
    }
    titles = dict.fromkeys((row["source_title"], row["target_title"]) for row in pairs)
    model_names = {"source": first_scorer, "target": first_scorer, "labse": "LaBSE"}
    corpus = MinedCorpus(
        name="bashkir-russian-wikipedia-parallel",
        source=load_profile(language),
        target=load_profile("ru"),
        dump_date="2026-08-01",
        sample=False,
        command=f"python -m builder build {language}-ru --date 20260801",
        pairs=pa.Table.from_pylist(pairs, PAIR_SCHEMA),
        serialized_model=b"made-up",
        first_scorer=first_scorer,
        scores=scores,
        kept=np.any([scores[name] >= thresholds[name] for name in margin_columns], axis=0),
        thresholds=thresholds,
        percentile=5,
        provenance=_create_provenance(titles),
        encoders={role: _create_signature(name) for role, name in model_names.items()},
        embedding_dim=1024,
        knn_k=4,
        folding={"ҡ": "к", "ғ": "г"},
        respelling={},
        rules=RULES,
        articles={
            "links": len(titles) + 3,
            "pairs": len(titles),
            "skipped_target_missing": 3,
            "source_sentences": 200,
            "target_sentences": 300,
        },
        lost_to_templates={language: {"Халыҡ": 7, "coord": 2}, "ru": {"Население": 11}},
        dump_checksums={"bawiki-20260801-langlinks.sql.gz": "sha1:00"},
        settings={"knn_k": 4},
    )
    return replace(corpus, **changes)


def create_bitext_corpus(directory, shard_rows=(30, 0, 20), scores=("labse", "cometkiwi"), **changes):
    """Return a BitextCorpus whose shards are written to `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    rng = Random(0)
    shards = []
    for index, row_count in enumerate(shard_rows):
        columns = {
            "en_text": pa.array([create_sentence(rng, 1) for _ in range(row_count)], pa.string()),
            "az_text": pa.array([create_sentence(rng, 0) for _ in range(row_count)], pa.string()),
            "source": pa.array(["NLLB"] * row_count, pa.string()),
            "split": pa.array(
                [_SPLIT_CYCLE[row % len(_SPLIT_CYCLE)] for row in range(row_count)], pa.string()
            ),
            **{
                name: pa.array([rng.uniform(0.9, 1) for _ in range(row_count)], pa.float32())
                for name in scores
            },
        }
        shards.append(directory / f"{index}.parquet")
        pq.write_table(pa.table(columns), shards[-1])
    corpus = BitextCorpus(
        name="english-azerbaijani-parallel",
        source=Language("en", "English"),
        target=Language("az", "Azerbaijani"),
        command="python -m builder filter en-az",
        shards=shards,
        sources=[
            SourceRecord(
                name="NLLB", version="v1", licence="ODC-By", counts={"read": 1000, "kept": sum(shard_rows)}
            ),
            SourceRecord(name="my|file", counts={"read": 234, "kept": 0}),
        ],
        thresholds=dict.fromkeys(scores, 0.9),
        encoders={name: _create_signature(name) for name in scores},
        settings={},
        dropped={"duplicate": 34},
        rules={"duplicate": "An earlier pair has the same text."},
    )
    return replace(corpus, **changes)


def _create_signature(name):
    return {"name": name, "revision": "made-up", "precision": "float32"}


def read_files(directory):
    """Return the bytes of every file under `directory`, by relative path."""
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


def read_config_rows(release, config):
    return pq.read_table(release / config / "data.parquet").to_pylist()


def read_training_rows(release):
    """Return the rows of the `training` config, each with the name of its `split`."""
    return [
        row | {"split": path.name.partition("-")[0]}
        for path in sorted((release / "training").iterdir())
        for row in pq.read_table(path).to_pylist()
    ]


def read_metadata(release):
    return json.loads((release / "metadata.json").read_text(encoding="utf-8"))


def replace_parquet_file(release, name, table):
    """Replace a parquet file and its digest, to simulate a bug in the writer."""
    pq.write_table(table, release / name)
    content = read_metadata(release)
    content["files"][name]["sha256"] = compute_file_hash(release / name)
    (release / "metadata.json").write_text(json.dumps(content), encoding="utf-8")


def read_card(release):
    return (release / "README.md").read_text(encoding="utf-8")


def require_dependency(is_available, description):
    """Skip the test if a dependency is unavailable. In CI, fail it instead."""
    if is_available:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(f"needs {description}")
    pytest.skip(f"needs {description}")


def run_datasets_script(code, directory, env=None, python=sys.executable):
    """Run `code` in a subprocess with its own cache in `directory`, and return its `result` variable."""
    process = subprocess.run(
        [python, "-c", f"{_PREAMBLE}{dedent(code)}\nprint(json.dumps(result))"],
        cwd=directory,
        env=os.environ | {"HF_HOME": str(directory / "hf"), "HF_HUB_OFFLINE": "1"} | (env or {}),
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)
