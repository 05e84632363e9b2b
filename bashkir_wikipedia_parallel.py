"""Loads a Wikipedia parallel corpus. The builder generates this file from its schema: do not edit it.

On any version of `datasets`, `load_dataset(DIRECTORY, "cleaned")` reads the card and needs no script.
Before version 4, `load_dataset` also takes this file's path, with `trust_remote_code=True`. Or import it:

    builder = BashkirWikipediaParallel(config_name="cleaned", base_path=DIRECTORY)
    builder.download_and_prepare()
    builder.as_dataset()
"""

import hashlib
import json
from pathlib import Path

import datasets
import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

LICENSE = "CC BY-SA 4.0"
VERSION = datasets.Version("1.0.0")
CITATION = (
    "@misc{ba_ru_wikipedia_parallel,\n"
    "  title = {Bashkir--Russian Wikipedia Parallel Corpus},\n"
    "  author = {{Wikipedia contributors}},\n"
    "  year = {2026},\n"
    "  note = {Mined from the Wikipedia dumps of 2026-08-01. CC BY-SA 4.0}\n"
    "}"
)
DESCRIPTIONS = {
    "precleaned": "Every aligned pair, before the cleaning rules.",
    "cleaned": "The pairs that pass the cleaning rules.",
    "scored": "The cleaned pairs, scored by LASER.",
    "filtered": "The scored pairs, less those that both scorers reject.",
    "training": "The pairs of the last stage, in train, validation and test splits.",
}
COLUMNS = {
    "precleaned": {
        "ba_title": "string",
        "ru_title": "string",
        "section": "string",
        "ba": "string",
        "ru": "string",
    },
    "cleaned": {
        "ba_title": "string",
        "ru_title": "string",
        "section": "string",
        "ba": "string",
        "ru": "string",
        "ba_sentence_index": "int32",
        "ru_sentence_index": "int32",
    },
    "scored": {
        "ba_title": "string",
        "ru_title": "string",
        "section": "string",
        "ba": "string",
        "ru": "string",
        "ba_sentence_index": "int32",
        "ru_sentence_index": "int32",
        "laser_cos": "float32",
        "laser_margin": "float32",
        "laser_margin_xling": "float32",
    },
    "filtered": {
        "ba_title": "string",
        "ru_title": "string",
        "section": "string",
        "ba": "string",
        "ru": "string",
        "ba_sentence_index": "int32",
        "ru_sentence_index": "int32",
        "laser_cos": "float32",
        "laser_margin": "float32",
        "laser_margin_xling": "float32",
        "labse_cos": "float32",
        "labse_margin_xling": "float32",
    },
    "training": {
        "id": "string",
        "ba": "string",
        "ru": "string",
        "source": "string",
        "document": "string",
        "labse": "float32",
        "faithfulness": "float32",
        "review": "string",
    },
}


class BashkirWikipediaParallel(datasets.ArrowBasedBuilder):
    BUILDER_CONFIGS = tuple(
        datasets.BuilderConfig(name=name, version=VERSION, description=description)
        for name, description in DESCRIPTIONS.items()
    )
    DEFAULT_CONFIG_NAME = "cleaned"

    def __init__(self, *args, base_path=None, **kwargs):
        base_path = str(base_path or Path(__file__).parent)
        # The cache is keyed by the release's digests, so that a rebuilt directory never serves old rows.
        kwargs["hash"] = hashlib.sha256(_read_json_bytes(base_path, "metadata.json")).hexdigest()[:16]
        super().__init__(*args, base_path=base_path, **kwargs)
        if version := self._read_stored_info().get("version"):
            self.info.version = datasets.Version(**version)

    def _read_stored_info(self):
        return json.loads(_read_json_bytes(self.base_path, "dataset_infos.json")).get(self.config.name, {})

    def _info(self):
        # A release with another language or scorer names its own columns.
        stored = self._read_stored_info()
        columns = {name: feature["dtype"] for name, feature in stored.get("features", {}).items()}
        columns = columns or COLUMNS[self.config.name]
        return datasets.DatasetInfo(
            description=stored.get("description", self.config.description),
            features=datasets.Features({name: datasets.Value(dtype) for name, dtype in columns.items()}),
            splits=stored.get("splits"),
            license=stored.get("license", LICENSE),
            citation=stored.get("citation", CITATION),
        )

    def _split_generators(self, dl_manager):
        metadata = json.loads(_read_json_bytes(self.base_path, "metadata.json"))
        splits = metadata.get("configs", {}).get(self.config.name, {}).get("splits")
        splits = splits or {"train": {"files": [f"{self.config.name}/data.parquet"]}}
        return [
            datasets.SplitGenerator(name=name, gen_kwargs={"files": dl_manager.download(split["files"])})
            for name, split in splits.items()
        ]

    def _generate_tables(self, files):
        for file_index, file in enumerate(files):
            with fsspec.open(file) as stream:
                for batch_index, batch in enumerate(pq.ParquetFile(stream).iter_batches(10_000)):
                    yield _create_key(file_index, batch_index), pa.Table.from_batches([batch])


def _create_key(file_index, batch_index):
    """Newer versions of `datasets` have a class for the key of a table."""
    key_class = getattr(datasets.builder, "Key", None)
    return key_class(file_index, batch_index) if key_class else f"{file_index}_{batch_index}"


def _read_json_bytes(base_path, name):
    """Return a JSON file of the release, or an empty object if the script is outside a release."""
    filesystem, directory = fsspec.core.url_to_fs(base_path)
    path = f"{directory}/{name}"
    return filesystem.cat_file(path) if filesystem.exists(path) else b"{}"
