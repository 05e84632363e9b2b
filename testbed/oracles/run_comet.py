"""Scores pairs with unbabel-comet, for each job read from stdin."""

import json
import sys

from comet import load_from_checkpoint


def score_pairs(directory, sources, translations):
    model = load_from_checkpoint(f"{directory}/checkpoints/model.ckpt", local_files_only=True)
    pairs = [
        {"src": source, "mt": translation} for source, translation in zip(sources, translations, strict=True)
    ]
    return model.predict(pairs, batch_size=8, gpus=0, num_workers=0, progress_bar=False).scores


print(json.dumps([score_pairs(**job) for job in json.load(sys.stdin)]))
