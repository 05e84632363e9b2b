"""The data-independent content of metadata.json, dataset_infos.json and the loading script."""

from collections.abc import Sequence
from typing import Any

from builder.release.corpus import MinedCorpusSpec
from builder.release.manifest import ConfigRecord, FilterRecord, MinedManifest
from builder.release.render import render_template
from builder.release.schema import (
    FILTER_RULE,
    LICENSE,
    LICENSE_URL,
    MINED_FILES,
    SCORER_NAMES,
    TRAINING_PATTERN,
    UNBUILT_VERSION,
    Config,
    create_mined_configs,
    create_training_config,
)

Json = dict[str, Any]


def list_mined_configs(spec: MinedCorpusSpec) -> list[Config]:
    """Return the configs of the four stages, and `training`."""
    return [*create_mined_configs(spec), create_training_config(spec.languages)]


def create_mined_manifest(spec: MinedCorpusSpec) -> MinedManifest:
    configs = create_mined_configs(spec)
    records = {
        config.name: ConfigRecord.create(MINED_FILES[config.name], config.column_names) for config in configs
    }
    training = create_training_config(spec.languages)
    records[training.name] = ConfigRecord.create(TRAINING_PATTERN, training.column_names)
    records["scored"].scores = _describe_scores(spec)
    records["filtered"].filter = _describe_filter(spec)
    return MinedManifest(
        name=spec.name,
        dump_date=spec.dump_date,
        license=LICENSE,
        license_url=LICENSE_URL,
        languages=spec.languages,
        default_config=next(config.name for config in configs if config.default),
        configs=records,
        first_scorer=spec.first_scorer,
        models={role: dict(signature) for role, signature in spec.encoders.items()},
        card=spec.card,
    )


def render_citation(spec: MinedCorpusSpec, version: str | None = None) -> str:
    return render_template("citation.bib", spec=spec, version=version).rstrip()


def render_loading_script(spec: MinedCorpusSpec) -> str:
    return render_template(
        "script.py",
        configs=list_mined_configs(spec),
        license=LICENSE,
        version=UNBUILT_VERSION,
        citation=render_citation(spec),
    )


def create_dataset_infos(configs: Sequence[Config], license: str, citation: str = "") -> Json:
    return {
        config.name: {
            "description": config.description,
            "citation": citation,
            "license": license,
            "features": {column.name: {"dtype": column.dtype, "_type": "Value"} for column in config.columns},
            "config_name": config.name,
            "version": {"version_str": UNBUILT_VERSION},
        }
        for config in configs
    }


def _describe_scores(spec: MinedCorpusSpec) -> dict[str, str | int | None]:
    return {
        "method": f"Cosine and ratio margin, by {SCORER_NAMES[spec.first_scorer]}.",
        f"encoder_{spec.source.code}": spec.encoders["source"]["name"],
        f"encoder_{spec.target.code}": spec.encoders["target"]["name"],
        "embedding_dim": spec.embedding_dim,
        "knn_k": spec.knn_k,
        "note": "Neighbours come from the distinct sentences of cleaned: from the other language for "
        "_margin_xling, and from the sentence's own, itself left out, for _margin.",
    }


def _describe_filter(spec: MinedCorpusSpec) -> FilterRecord:
    if spec.percentile is None:
        limit = "fixed thresholds"
    else:
        limit = f"percentile {spec.percentile:g} of their own scores"
    return FilterRecord(
        name=FILTER_RULE,
        rule=f"A pair is dropped only if both {' and '.join(spec.margin_columns)} lie below {limit}.",
        encoders=list(dict.fromkeys(signature["name"] for signature in spec.encoders.values())),
        design="Either scorer can save a pair, so one scorer's blind spot does not cost good pairs.",
        percentile=spec.percentile,
    )
