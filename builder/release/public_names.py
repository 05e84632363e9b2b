"""The form in which a release may mention a path of the user's machine."""

import os
from pathlib import Path

from builder.support.filesystem import StrPath


def get_public_name(path: StrPath) -> str:
    """Return the last component of `path` as it was typed, with U+FFFD for bytes that are not UTF-8.

    The path is not resolved, since that would reveal the name of the working directory or of a link's target.
    """
    if os.path.normpath(path) == os.path.expanduser("~"):  # noqa: PTH111 (Path.home can raise)
        # The shell expands "~" to a path that ends in the account name.
        return "~"
    return os.fsencode(Path(path).name or ".").decode(errors="replace")
