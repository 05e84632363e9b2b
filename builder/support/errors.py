"""The error type that the command line prints without a traceback."""


class BuilderError(Exception):
    """An error that the user can fix. The message names the cause and the remedy."""
