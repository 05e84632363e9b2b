"""The out-of-core search for dominated template clusters, against the one in memory."""

from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from builder.cleaning.template_clusters import TemplateExtractor, find_dominated_templates
from builder.filtering.dominated_templates import KeptRows, find_dominated_rows
from builder.support.workers import SERIAL_POOL

EXTRACTOR = TemplateExtractor.fit([], [])
SHARD_SIZE = 50


def write_shard(directory, shard_index, pairs, kept_rows, scores):
    path = directory / f"{shard_index}.parquet"
    sources, targets = zip(*pairs, strict=True)
    pq.write_table(pa.table({"source_text": sources, "target_text": targets}), path)
    return KeptRows(shard_index, path, np.array(kept_rows, np.intp), np.array(scores, np.float32))


def test_out_of_core_result_equals_in_memory_result(tmp_path):
    random = Random(0)

    def make_sentence():
        return " ".join([random.choice("abcde"), *"xyz"[: random.randrange(4)], str(random.randrange(100))])

    pairs = [(make_sentence(), make_sentence()) for _ in range(16 * SHARD_SIZE)]
    scores = [round(random.random(), 4) for _ in pairs]
    # Only the even rows are kept.
    shards = [
        write_shard(
            tmp_path,
            start // SHARD_SIZE,
            pairs[start : start + SHARD_SIZE],
            range(0, SHARD_SIZE, 2),
            scores[start : start + SHARD_SIZE : 2],
        )
        for start in range(0, len(pairs), SHARD_SIZE)
    ]
    pair_templates = EXTRACTOR.extract(pairs)
    dominated = find_dominated_templates(pair_templates[::2], scores[::2])
    expected_indices = [index for index in range(0, len(pairs), 2) if pair_templates[index] in dominated]
    assert len(expected_indices) >= 5

    rows_by_shard = find_dominated_rows(shards, EXTRACTOR, tmp_path / "scratch", SERIAL_POOL)
    indices = [shard * SHARD_SIZE + row for shard, rows in rows_by_shard.items() for row in rows]
    assert indices == expected_indices
    assert not (tmp_path / "scratch").exists()


def test_shard_without_kept_rows_has_no_dominated_rows(tmp_path):
    shard = write_shard(tmp_path, 0, [("a", "b")], [], [])
    assert find_dominated_rows([shard], EXTRACTOR, tmp_path / "scratch", SERIAL_POOL) == {}
