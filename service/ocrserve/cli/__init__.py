"""The `ocrserve` command."""

import argparse
import sys
from collections.abc import Sequence

from ocrserve import __version__
from ocrserve.cli import doctor, download, read, serve
from ocrserve.errors import StartupError

EXIT_FAILED = 1
EXIT_INTERRUPTED = 130

# Each has `add_arguments(parser)` and `run(arguments, rest) -> int`, and imports the heavy parts
# only in `run`. `rest` is what argparse did not know: arguments for vLLM.
COMMANDS = {"serve": serve, "read": read, "doctor": doctor, "download": download}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ocrserve", description="OCR on vLLM.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        summary = command.__doc__
        command.add_arguments(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    arguments, rest = parser.parse_known_args(argv)
    try:
        return COMMANDS[arguments.command].run(arguments, rest)
    except StartupError as error:
        print(f"ocrserve: {error}", file=sys.stderr)
        return EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
