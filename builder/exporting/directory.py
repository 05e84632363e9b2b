"""An export's directory. Its files appear together with their credits, and replace none of the user's."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from builder.exporting.attribution import (
    ATTRIBUTION,
    ATTRIBUTION_DATA,
    create_release_credit,
    read_release_credits,
    render_attribution,
)
from builder.exporting.release_credit import ReleaseCredit
from builder.exporting.selection import SelectedPairs
from builder.release.render import write_text
from builder.support.errors import BuilderError
from builder.support.filesystem import compute_file_hash, write_atomically

# Lists the digests of the files that `export` wrote to a directory, which are all that it may overwrite.
DIGEST_FILE = ".exported"


class ExportDirectory:
    """The constructor refuses a directory in which one of `file_names` is the user's own file."""

    def __init__(self, path: Path, file_names: Sequence[str]) -> None:
        if path.exists() and not path.is_dir():
            raise BuilderError(f"{path} is a file. Give --out a directory.")
        self._path = path
        self._file_names = file_names
        exported_digests = read_exported_digests(self._path)
        for name in (*file_names, ATTRIBUTION, ATTRIBUTION_DATA):
            file = path / name
            if file.exists() and (file.is_dir() or compute_file_hash(file) not in exported_digests):
                raise BuilderError(
                    f"{file} was not written by `export`, or has changed since, and would be overwritten. "
                    "Move it, or give --out another directory."
                )

    @contextmanager
    def stage_files(
        self, pairs: SelectedPairs, arguments: Sequence[str], row_counts: Mapping[str, int]
    ) -> Iterator[Callable[[str], Path]]:
        """Yield a function from a file name to its temporary path. The files move in if the block succeeds.

        The block must leave each file's row count in `row_counts`. `arguments` are the format's options.
        """
        temporary_paths: dict[str, Path] = {}
        with ExitStack() as stack:

            def create_temporary_path(name: str) -> Path:
                temporary_paths[name] = stack.enter_context(write_atomically(self._path / name))
                return temporary_paths[name]

            yield create_temporary_path
            credits = self._merge_credits(_describe_export(pairs, arguments, row_counts))
            write_text(create_temporary_path(ATTRIBUTION), render_attribution(credits))
            create_temporary_path(ATTRIBUTION_DATA).write_bytes(msgspec.yaml.encode(credits))
            digests = {*read_exported_digests(self._path), *map(compute_file_hash, temporary_paths.values())}
            with write_atomically(self._path / DIGEST_FILE) as digest_path:
                write_text(digest_path, "".join(f"{digest}\n" for digest in sorted(digests)))
            # An earlier export's dev or test set must not remain beside a train set that may hold its pairs.
            for name in set(self._file_names) - set(temporary_paths):
                (self._path / name).unlink(missing_ok=True)

    def _merge_credits(self, new: ReleaseCredit) -> list[ReleaseCredit]:
        """Return `new`, after the credit of each other release that may still have a file here."""
        earlier_credits = read_release_credits(self._path)
        present_names = {path.name for path in self._path.iterdir() if not path.name.startswith(".")}
        credited_names = {name for credit in earlier_credits for name in credit.files}
        # A file that is missing may be one of these under a new name, compressed or in a subdirectory.
        unknown_names = present_names - credited_names - {ATTRIBUTION, ATTRIBUTION_DATA}
        credits = []
        for credit in earlier_credits:
            files = {
                name: description
                for name, description in credit.files.items()
                if (name not in self._file_names if name in present_names else unknown_names)
            }
            if credit.source.notice == new.source.notice and credit.title == new.title:
                new = replace(new, files=files | new.files)
            elif files:
                # The name of a renamed file may be taken again, and then belongs to the new release alone.
                kept_files = {_mark_if_reused(name, new): description for name, description in files.items()}
                credits.append(replace(credit, files=kept_files))
        return [*credits, new]


def read_exported_digests(directory: Path) -> list[str]:
    path = directory / DIGEST_FILE
    return path.read_text(encoding="utf-8", errors="replace").splitlines() if path.is_file() else []


def _mark_if_reused(name: str, new: ReleaseCredit) -> str:
    return f"{name} (moved)" if name in new.files else name


def _describe_export(
    pairs: SelectedPairs, arguments: Sequence[str], row_counts: Mapping[str, int]
) -> ReleaseCredit:
    credit = create_release_credit(pairs.directory, pairs.manifest)
    options = "\\n".join(shlex.join([*pairs.options, *arguments]).splitlines())
    files = {
        name: f"{count:,} selected by {options}  (release {credit.release})"
        for name, count in row_counts.items()
    }
    return replace(credit, files=files)
