"""`python -m builder.release.write.root` writes the three generated files of the repository's root."""

from collections.abc import Sequence
from pathlib import Path

from builder.languages import load_profile
from builder.release.corpus import MinedCorpusSpec
from builder.release.manifest import serialize_manifest
from builder.release.metadata import (
    Json,
    create_dataset_infos,
    create_mined_manifest,
    list_mined_configs,
    render_citation,
    render_loading_script,
)
from builder.release.render import format_json, write_text
from builder.release.schema import (
    DATASET_INFOS_FILE,
    LICENSE,
    LOADING_SCRIPT_FILE,
    METADATA_FILE,
)

# The keys whose values do not depend on a build, at each level of metadata.json.
_MANIFEST_KEYS = (
    "name",
    "dump_date",
    "license",
    "license_url",
    "configs",
    "format_version",
    "kind",
    "languages",
    "default_config",
    "first_voice",
)
_CONFIG_KEYS = ("file", "version", "columns", "scores", "filter")
_FILTER_KEYS = ("name", "rule", "encoders", "design")


def render_root_files() -> dict[str, str]:
    """Return each file's text. They describe the default build, and hold no counts."""
    source = load_profile("ba")
    target = load_profile("ru")
    encoders = {"source": source.laser, "target": target.laser, "labse": "sentence-transformers/LaBSE"}
    spec = MinedCorpusSpec(
        name="bashkir-russian-wikipedia-parallel",
        source=source,
        target=target,
        dump_date="2026-08-01",
        first_scorer="laser",
        encoders={role: {"name": str(name)} for role, name in encoders.items()},
        embedding_dim=1024,
        knn_k=4,
        percentile=5,
    )
    metadata = _select_keys(serialize_manifest(create_mined_manifest(spec)), _MANIFEST_KEYS)
    configs = {name: _select_keys(config, _CONFIG_KEYS) for name, config in metadata["configs"].items()}
    configs["filtered"]["filter"] = _select_keys(configs["filtered"]["filter"], _FILTER_KEYS)
    metadata["configs"] = configs
    infos = create_dataset_infos(list_mined_configs(spec), LICENSE, render_citation(spec))
    return {
        METADATA_FILE: format_json(metadata),
        DATASET_INFOS_FILE: format_json(infos),
        LOADING_SCRIPT_FILE: render_loading_script(spec),
    }


def _select_keys(record: Json, keys: Sequence[str]) -> Json:
    return {key: record[key] for key in keys if key in record}


if __name__ == "__main__":
    for name, text in render_root_files().items():
        write_text(Path(__file__).parents[3] / name, text)
