"""Reading the pairs of stored releases of every kind and format."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from builder.release.manifest import read_manifest
from builder.release.pair_table import PAIR_TABLE_SCHEMA, list_text_pairs
from builder.release.reader import read_release_pairs
from tests.support import ROOT


@pytest.mark.parametrize("format_version", [1, 2, 3])
@pytest.mark.parametrize(("kind", "last_stage"), [("mined", "filtered"), ("bitext", "default")])
def test_reader_returns_last_stage_with_ids_and_splits(tmp_path, format_version, kind, last_stage):
    shutil.unpack_archive(ROOT / f"tests/fixtures/format-{format_version}.zip", tmp_path)
    release = tmp_path / kind
    pairs = pa.concat_tables(read_release_pairs(release))
    stored = pq.read_table(release / last_stage)
    assert pairs.schema == PAIR_TABLE_SCHEMA
    texts = stored.select(read_manifest(release).text_columns).to_pydict().values()
    assert list_text_pairs(pairs) == list(zip(*texts, strict=True)) != []
    assert pairs["labse"] == stored["labse_cos" if kind == "mined" else "labse"]
    assert [pairs[name].null_count for name in ("id", "source", "split", "rule")] == [0, 0, 0, len(pairs)]
    with_dropped = pa.concat_tables(read_release_pairs(release, with_dropped=True))
    assert with_dropped.filter(with_dropped["rule"].is_null()) == pairs
    assert (len(with_dropped) > len(pairs)) == (release / "rejected.parquet").exists()
