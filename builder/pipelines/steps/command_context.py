"""The logging and error handling around every command."""

from collections.abc import Iterator
from contextlib import contextmanager

from builder.support.errors import BuilderError
from builder.support.progress import suppress_progress


@contextmanager
def run_command(quiet: bool) -> Iterator[None]:
    """Silence messages if `quiet`, and raise every error that the user can correct as a BuilderError."""
    try:
        with suppress_progress(quiet):
            yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BuilderError(str(error)) from error
    except MemoryError as error:
        raise BuilderError(
            "Out of memory. Close other programs, or run again with fewer --workers."
        ) from error
    except UnicodeEncodeError as error:
        # Python represents such bytes of a path as surrogates, which Arrow and DuckDB reject.
        if error.reason != "surrogates not allowed":
            raise
        context = error.object[max(error.start - 80, 0) : error.end + 80]
        raise BuilderError(f"The name {context!r} is not valid UTF-8. Rename it.") from error
