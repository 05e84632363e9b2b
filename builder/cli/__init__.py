"""The command line. Each subcommand passes its options as keyword arguments to a function in `builder`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from builder import __version__
from builder.cli import align, build, diff, export, filter, publish, review, sentences
from builder.support.errors import BuilderError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m builder", description="Build parallel corpora.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (build, sentences, align, filter, review, diff, publish, export):
        subparser = commands.add_parser(command.NAME, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run_command)
    arguments = parser.parse_args(argv)
    # An omitted option takes the default of the function's parameter.
    options = {name: value for name, value in vars(arguments).items() if value is not None}
    run_command = options.pop("run")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        run_command(**options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Without the redirect, the flush at exit fails too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (BuilderError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0
