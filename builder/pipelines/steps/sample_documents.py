"""Recognise the documents of `align` that were exported from the model-written sample."""

from functools import cache
from pathlib import Path, PurePosixPath

from builder.exporting.attribution import parse_release_credits, read_release_credits
from builder.exporting.release_credit import ReleaseCredit
from builder.readers.documents import NamePairing
from builder.readers.input_file import InputFile, list_files


def flag_sample_documents(files: NamePairing) -> dict[str, bool]:
    """Return, by the name of each source document, whether an export's attribution lists it as the sample."""
    read_directory_credits = cache(read_release_credits)
    list_members = cache(list_files)

    @cache
    def read_zip_credits(path: Path, directory: PurePosixPath) -> list[ReleaseCredit]:
        return parse_release_credits(
            [file for file in list_members(path) if file.location.parent == directory]
        )

    def is_sample(file: InputFile) -> bool:
        if file.member:
            credits = read_zip_credits(file.path, file.location.parent)
        else:
            file = InputFile(file.path.resolve())
            credits = read_directory_credits(file.path.parent)
        return any(credit.source.sample and file.name in credit.files for credit in credits)

    flags = {name: is_sample(file) for name, file in files.sources}
    return flags | {name: is_sample(source) or is_sample(target) for name, source, target in files.pairs}
