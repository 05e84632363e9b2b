"""The credits of an export directory, as data in ATTRIBUTION.yaml and as prose in ATTRIBUTION.txt."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from builder.exporting.legacy_attribution import parse_legacy_attribution
from builder.exporting.release_credit import ReleaseCredit
from builder.readers.input_file import InputFile
from builder.readers.source_record import SourceRecord
from builder.release.check import check_digests
from builder.release.manifest import AnyManifest, BitextManifest, MinedManifest
from builder.release.render import render_template
from builder.release.schema import LICENSE, LICENSE_FILE, LICENSE_URL, METADATA_FILE, REVIEWS_FILE
from builder.release.stored import StoredRelease
from builder.support.errors import BuilderError
from builder.support.filesystem import compute_file_hash

ATTRIBUTION = "ATTRIBUTION.txt"
# Not JSON, which `datasets` would take for a data file beside the JSON Lines.
ATTRIBUTION_DATA = "ATTRIBUTION.yaml"


def create_release_credit(directory: Path, manifest: AnyManifest) -> ReleaseCredit:
    """Return the credit of a whole release, which holds for every selection of its pairs."""
    if isinstance(manifest, MinedManifest):
        source = _describe_mined_release(directory, manifest)
    else:
        source = _describe_bitext_release(directory, manifest)
    source_language, target_language = manifest.languages
    title = f"{manifest.name}: {source_language.name}–{target_language.name} sentence pairs"
    return ReleaseCredit(title=title, release=compute_file_hash(directory / METADATA_FILE)[:8], source=source)


def read_release_credits(directory: Path) -> list[ReleaseCredit]:
    """Return the credits of the releases that were exported to `directory`, if any."""
    if not any((directory / name).is_file() for name in (ATTRIBUTION, ATTRIBUTION_DATA)):
        return []
    return parse_release_credits([InputFile(path) for path in directory.iterdir()])


def parse_release_credits(files: Sequence[InputFile]) -> list[ReleaseCredit]:
    """Return the credits that the attribution among `files`, the entries of one directory, gives."""
    file_by_name = {file.location.name: file for file in files}
    if data_file := file_by_name.get(ATTRIBUTION_DATA):
        try:
            return msgspec.yaml.decode(data_file.read_text(), type=list[ReleaseCredit])
        except msgspec.DecodeError as error:
            raise BuilderError(
                f"{data_file} is not as `export` wrote it ({error}). Restore it, or export again elsewhere."
            ) from error
    if text_file := file_by_name.get(ATTRIBUTION):
        return parse_legacy_attribution(text_file.read_text(), file_by_name)
    return []


def render_attribution(credits: Sequence[ReleaseCredit]) -> str:
    return "\n".join(render_template("attribution.txt", credit=credit) for credit in credits)


def to_source_record(credit: ReleaseCredit) -> SourceRecord:
    """Return the source that `filter` records for the pairs of a release, with its full attribution."""
    notice = render_attribution([msgspec.structs.replace(credit, files={})])
    return msgspec.structs.replace(credit.source, notice=notice)


def _describe_mined_release(directory: Path, manifest: MinedManifest) -> SourceRecord:
    stored = StoredRelease(directory)
    if manifest.sample:
        credit = "This is the builder's sample. Its text is model-written, and stands in for Wikipedia's."
    else:
        source, target = manifest.languages
        credit = (
            f"The text was written by the contributors to the {source.name} and {target.name} Wikipedias, "
            f"and taken from the dumps of {manifest.dump_date}."
        )
    notice = render_template(
        "mined-notice.txt",
        manifest=manifest,
        credit=credit,
        articles=stored.provenance.to_pylist(),
        is_trimmed=stored.has_faithfulness,
        is_reviewed=REVIEWS_FILE in manifest.files,
        license=LICENSE,
        license_url=LICENSE_URL,
    )
    return SourceRecord(
        name=manifest.name,
        version=manifest.dump_date,
        licence=LICENSE,
        credit=credit,
        sample=manifest.sample,
        notice=notice,
    )


def _describe_bitext_release(directory: Path, manifest: BitextManifest) -> SourceRecord:
    notice = render_template("bitext-notice.txt", manifest=manifest)
    if LICENSE_FILE in manifest.files:
        check_digests(directory, manifest, [LICENSE_FILE])
        notice += "\n" + (directory / LICENSE_FILE).read_text(encoding="utf-8")
    sources = [source for source in manifest.sources if source.row_count]
    licences = dict.fromkeys(source.licence or "not known" for source in sources)
    credits = dict.fromkeys(source.credit for source in sources if source.credit)
    return SourceRecord(
        name=manifest.name,
        licence="; ".join(licences),
        credit="; ".join(credits) or None,
        sample=manifest.sample,
        notice=notice,
    )
