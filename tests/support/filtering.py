"""Inputs and outputs of `filter`. The sentences are model-written."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq

from tests.support import ROOT

# Two translations, one with a clause added, and one with a mismatched number.
BASHKIR_PAIRS = [
    ("Ҡыҙҙар ҡыҙыҡлы китап уҡый.", "Девочки читают интересную книгу."),
    ("Ауылда яңы мәктәп һәм китапхана бар.", "В селе есть новая школа и библиотека."),
    (
        "Йәйен беҙ йылға буйында ял иттек һәм балыҡ тоттоҡ.",
        "Летом мы отдыхали у реки и ловили рыбу, пока отец чинил старую машину.",
    ),
    ("Мәктәптә 50 бала уҡый.", "В школе учатся 500 детей."),
]


@dataclass
class StubModel:
    """Gives the text "0.7 0.8" a cosine with any other text of 0.7 in int8, and 0.8 in float32."""

    precision: str
    received_texts: list
    dimension = 2

    @property
    def signature(self):
        return {"name": "stand-in", "revision": "1", "precision": self.precision}

    def encode(self, texts):
        self.received_texts += texts
        values = np.array([text.split() if text.startswith("0.") else [1, 1] for text in texts], float)
        cosine = values[:, int(self.precision == "float32")]
        return np.stack([cosine, np.sqrt(1 - cosine**2)], axis=1).astype(np.float32)

    def score(self, sources, translations):
        self.received_texts += translations
        return np.ones(len(sources), np.float32)


def install_stub_models(monkeypatch):
    """Replace LaBSE and COMET-Kiwi with stubs. Return the lists that record each stub's input texts."""
    received_texts = defaultdict(list)

    def load_stub_labse(threads, precise):
        precision = "float32" if precise else "int8"
        return StubModel(precision, received_texts[precision])

    monkeypatch.setattr("builder.filtering.cascade.load_labse", load_stub_labse)
    monkeypatch.setattr(
        "builder.filtering.cascade.load_kiwi", lambda *_: StubModel("float32", received_texts["kiwi"])
    )
    monkeypatch.setattr("builder.pipelines.filter.check_kiwi", lambda *_: None)
    return received_texts


def write_tsv(path, pairs, header="en\taz"):
    path.write_text("\n".join([header, *map("\t".join, pairs)]), encoding="utf-8")
    return path


def write_recipe(directory, extra="", languages='source = "en"\ntarget = "az"'):
    (directory / "recipe.toml").write_text(f'name = "test"\n{languages}\n{extra}', encoding="utf-8")
    return directory / "recipe.toml"


def generate_numbered_pairs(count):
    """Every third pair is not a translation."""
    return [
        (
            f"There are {number} books on the table.",
            f"Masada {number} kitab var." if number % 3 else f"Qatar yolda {number} saat gecikdi.",
        )
        for number in range(2, count + 2)
    ]


def read_bitext_rows(release):
    return pq.read_table(release / "default").to_pylist()


def read_bitext_pairs(release):
    return [tuple(row.values())[:2] for row in read_bitext_rows(release)]


def read_bitext_metadata(release):
    return json.loads((release / "metadata.json").read_text(encoding="utf-8"))


def start_filter(*args, env=None):
    command = [sys.executable, "-m", "builder", "filter", *map(str, args)]
    return subprocess.Popen(command, cwd=ROOT, env=env, stderr=subprocess.PIPE, encoding="utf-8")


def wait_for_shards(process, work, count):
    while len(list(work.glob("fast-scores.stage/*/0*"))) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
