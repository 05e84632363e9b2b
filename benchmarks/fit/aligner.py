"""The aligner's weights, from the even-numbered documents of the `quality` wikis and from news."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from random import Random

import numpy as np
from msgspec.structs import asdict, replace
from sklearn.linear_model import LogisticRegression

from benchmarks.engine import document_pair, languages_of
from benchmarks.fit.documents import linked_documents
from benchmarks.fit.examples import news
from benchmarks.fit.in_order import in_order_weights
from builder.sentence_alignment.aligner import encode, grids_of
from builder.sentence_alignment.document import Collection, DocumentPair
from builder.sentence_alignment.joins import Linking, Move, moves
from builder.sentence_alignment.links import Link, LinkFeatures
from builder.sentence_alignment.model import LearntModel
from builder.sentence_alignment.monotonic import is_in_order
from builder.sentence_alignment.similarity_matrix import SURE, Grid
from builder.sentence_alignment.training import learn, model_of
from builder.sentence_alignment.weights import WEIGHTS_FILE, Weights, load_weights
from builder.support.workers import Workers
from builder.word_alignment.encoded_sentence import Languages
from testbed.wikibench import is_for_fitting, make_wikis, read_gold

Table = dict[str, float]
_JOINED_DOCUMENTS = 170


def fit_aligner(scratch: Path) -> None:
    """It learns its lexicons with the weights that it replaces, so a second run moves them a little."""
    languages = languages_of("ba-ru", scratch)
    weights = replace(load_weights(), **_cell_weights(scratch, languages, load_weights()))
    weights = replace(weights, **_link_weights(languages, weights))
    weights = replace(weights, **in_order_weights(scratch, weights))
    write_weights(weights)


def write_weights(weights: Weights) -> None:
    tables = (
        f"[{name}]\n" + "".join(f"{key} = {value:.2f}\n" for key, value in table.items())
        for name, table in asdict(weights).items()
    )
    WEIGHTS_FILE.write_text(
        "# Written by `python -m benchmarks.fit`.\n\n" + "\n".join(tables), encoding="utf-8"
    )


def _cell_weights(scratch: Path, languages: Languages, weights: Weights) -> dict[str, Table]:
    wikis = [
        make_wikis("quality", scratch / "fit-100", "--seed", 100),
        make_wikis("scale", scratch / "fit-news", "--articles", 60, "--unlinked", 0),
    ]
    gold = [article for folder in wikis for article in read_gold(folder).values() if is_for_fitting(article)]
    gold = [article for article in gold if article["source"] and article["target"]]
    pairs = [document_pair(*([text for _, text in a[side]] for side in ("source", "target"))) for a in gold]
    related = [a == b for article in gold for (a, _), (b, _) in product(article["source"], article["target"])]
    models = _models(pairs, languages, weights)
    grids = [grid for model in models for grid in _encoded_grids(pairs, languages, model, weights)]
    # The HMM supplies the prior, so the share of related cells is taken out of the bias.
    prior = np.log(np.mean(related) / (1 - np.mean(related)))
    tables = {}
    for name, cells in (
        ("prefilter", [g.features for g in grids]),
        ("match", [g.encoded_features() for g in grids]),
    ):
        features = {key: np.concatenate([grid[key].ravel() for grid in cells]) for key in cells[0]}
        tables[name] = _fitted(features, related * len(models), with_bias=True)
        tables[name]["bias"] -= prior
    return tables


def _link_weights(languages: Languages, weights: Weights) -> dict[str, Table]:
    documents = list(linked_documents(news()[-6000:], _JOINED_DOCUMENTS, Random(0)))
    pairs = [each.pair for each in documents]
    prefilter, encoded, labels = [], [], []
    for model in _models(pairs, languages, weights):
        for grid, document in zip(_encoded_grids(pairs, languages, model, weights), documents, strict=True):
            if is_in_order(grid):
                continue
            linking, features = Linking(grid, model.lexicon), LinkFeatures(grid, model.lexicon)
            for move, is_better in _moves_towards(document.links, linking):
                prefilter.append(move.change(features.prefilter))
                encoded.append(move.change(features.encoded))
                labels.append(is_better)
    return {
        name: _fitted({key: np.array([row[key] for row in rows]) for key in rows[0]}, labels, with_bias=False)
        for name, rows in (("link_prefilter", prefilter), ("link", encoded))
    }


def _moves_towards(gold: Sequence[Link], linking: Linking) -> Iterator[tuple[Move, bool]]:
    """Every move that a search would meet if it always made a right one."""
    right = {cell for link in gold for cell in product(*link)}

    def worth(links: Sequence[Link]) -> int:
        return sum(1 if cell in right else -2 for link in links for cell in product(*link))

    links, seen = list(linking.links), set()
    while True:
        gains = {move: worth(move.new) - worth(move.old) for move in moves(linking.grid, links)}
        # A move that starts from a wrong link says nothing of how wide a right one should be.
        yield from (
            (move, gain > 0)
            for move, gain in gains.items()
            if move not in seen and (gain > 0 or all(worth([link]) > 0 for link in move.old))
        )
        seen.update(gains)
        best = max(gains, key=gains.__getitem__, default=None)
        if best is None or gains[best] <= 0:
            return
        links = [link for link in links if link not in best.old] + list(best.new)


def _models(pairs: Sequence[DocumentPair], languages: Languages, weights: Weights) -> list[LearntModel]:
    """With no lexicon, with the documents' own, and with one as large as a whole wiki would give."""
    own = learn(Collection.of(pairs), languages, weights, Workers(1))
    grids = grids_of(pairs, languages, own, weights)
    sure = [
        Link.of(*cell).texts(pair)
        for pair, grid in zip(pairs, grids, strict=True)
        for cell in grid.matches(SURE)
    ]
    others = model_of(own.backgrounds, []), model_of(own.backgrounds, sure + news()[:8000])
    return [own, *(dataclasses.replace(model, mean_vectors=own.mean_vectors) for model in others)]


def _encoded_grids(
    pairs: Sequence[DocumentPair], languages: Languages, model: LearntModel, weights: Weights
) -> list[Grid]:
    grids = grids_of(pairs, languages, model, weights)
    encode(grids, [[Link(*map(range, grid.chances.shape))] for grid in grids], languages)
    return grids


def _fitted(features: Mapping[str, np.ndarray], labels: Sequence[bool], with_bias: bool) -> Table:
    model = LogisticRegression(C=30, solver="newton-cholesky", fit_intercept=with_bias)
    model.fit(np.column_stack(list(features.values())).astype(np.float64), labels)
    bias = {"bias": float(model.intercept_[0])} if with_bias else {}
    return bias | dict(zip(features, model.coef_[0].tolist(), strict=True))
