"""The files that describe a release of any kind: the card, the two JSON files and .gitattributes."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from builder import __version__
from builder.release.manifest import FileRecord, Manifest, record_files, serialize_manifest
from builder.release.metadata import Json
from builder.release.render import format_json, render_template, write_text
from builder.release.schema import (
    CARD_FILE,
    DATASET_INFOS_FILE,
    FORMAT_VERSION,
    GITATTRIBUTES_FILE,
    METADATA_FILE,
    Config,
)
from builder.support.work_directory import compute_fingerprint

_SIZE_CATEGORIES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M", "100M<n<1B")
# The first line stops git from converting line endings, which would break the digests.
_GIT_ATTRIBUTES = """\
* -text
*.parquet filter=lfs diff=lfs merge=lfs -text
*.bin filter=lfs diff=lfs merge=lfs -text
"""


def compute_content_version(files: Mapping[str, FileRecord], dump_date: str | None) -> str:
    """Return a version such as 3.20260801.483920174: the format, the dump date and a digest of the data."""
    data_files = {name: record for name, record in files.items() if name.endswith(".parquet")}
    digest = int(compute_fingerprint(data_files), 16) % 10**9
    date = (dump_date or "0").replace("-", "")
    return f"{FORMAT_VERSION}.{date}.{digest}"


def finalize_release(
    directory: Path,
    configs: Sequence[Config],
    manifest: Manifest,
    infos: Json,
    render_card: Callable[[], str],
    hub_fields: Json,
) -> None:
    """Write the descriptive files beside the data.

    `render_card` is called once `manifest` has the content version. Its front matter gets `hub_fields`.
    """
    data_files = record_files(directory, {})
    version = compute_content_version(data_files, manifest.dump_date)
    for name, config in manifest.configs.items():
        config.version = version
        infos[name]["version"]["version_str"] = version
        infos[name]["splits"] = {
            split: {"name": split, "num_examples": record.rows}
            for split, record in config.split_records.items()
        }
    write_text(
        directory / CARD_FILE, f"{_render_front_matter(configs, manifest, hub_fields)}\n{render_card()}"
    )
    write_text(directory / DATASET_INFOS_FILE, format_json(infos))
    write_text(directory / GITATTRIBUTES_FILE, _GIT_ATTRIBUTES)
    manifest.builder_version = __version__
    manifest.files = record_files(directory, data_files)
    write_text(directory / METADATA_FILE, format_json(serialize_manifest(manifest)))


def _render_front_matter(configs: Sequence[Config], manifest: Manifest, hub_fields: Json) -> str:
    digit_count = len(str(manifest.default.rows))
    common_fields = {
        # The Hub accepts only ISO codes, and a few wikis have others.
        "language": [code for code in manifest.codes if re.fullmatch("[a-z]{2,3}", code)],
        "multilinguality": ["translation"],
        "task_categories": ["translation"],
        "size_categories": [_SIZE_CATEGORIES[max(digit_count - 3, 0)]],
    }
    return render_template(
        "front-matter.yaml", fields=hub_fields | common_fields, configs=configs, records=manifest.configs
    )
