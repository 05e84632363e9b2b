"""Measure builds of random bot templates: python -m benchmarks.templates SCRATCH wikibench|held_out SEED…

`wikibench` uses the wikis of `wikibench templates`. `held_out` uses the topics of
testbed/template_topics.toml that no threshold was chosen on. All builds share SCRATCH/work.
"""

import argparse
import json
from pathlib import Path

from testbed.template_stubs import build_and_score, generate_stubs
from testbed.wikibench import build_release, generate_wikis, score_pairs

_TEMPLATE_COUNT = 12
_STUBS_PER_TEMPLATE = 20


def evaluate_wikibench(scratch: Path, seed: int) -> dict[str, object]:
    wikis = generate_wikis("templates", scratch / f"templates-{seed}", "--seed", seed)
    scores = score_pairs(wikis, build_release(wikis, scratch) / "cleaned/data.parquet")
    return {"precision": scores["precision"], "recall": scores["right_found"]}


def evaluate_held_out_topics(scratch: Path, seed: int) -> dict[str, object]:
    stubs = generate_stubs("held_out", _TEMPLATE_COUNT, _STUBS_PER_TEMPLATE, seed)
    scores = build_and_score(stubs, scratch / f"held-out-{seed}", scratch / "work")
    recalls = {shape: round(recall, 3) for shape, recall in scores.recalls.items()}
    return {"precision": round(scores.precision, 3), "recall": recalls}


def main() -> None:
    evaluators = {"wikibench": evaluate_wikibench, "held_out": evaluate_held_out_topics}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.templates", description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("topics", choices=evaluators)
    parser.add_argument("seeds", type=int, nargs="+")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        print(seed, json.dumps(evaluators[arguments.topics](arguments.scratch, seed)), flush=True)


if __name__ == "__main__":
    main()
