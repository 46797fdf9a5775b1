"""Read files and folders, in this process or through a running service."""

import argparse
import asyncio
import os
from pathlib import Path

from ocrserve import logs
from ocrserve.cli.flags import add_settings, settings_from
from ocrserve.errors import InvalidOption, StartupError
from ocrserve.options import Format, Images, Options
from ocrserve.settings import ENV_PREFIX, Settings

KEY_VARIABLE = f"{ENV_PREFIX}API_KEY"
DEFAULT_OUTPUT = "ocr-output"
STANDARD_OUTPUT = "-"
DEFAULT_JOBS = 32
_PASSED_ON = ("pages", "mode", "prompt", "password", "rotate")
_SHOWS_FIGURES = (Format.MARKDOWN, Format.HTML)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="FILE_OR_FOLDER", help="PDFs and images.")
    add(
        "-o",
        "--output",
        default=DEFAULT_OUTPUT,
        metavar="FOLDER",
        help=f"Where results go, or - to print one file's. Default: {DEFAULT_OUTPUT}.",
    )
    add("-f", "--format", default="markdown", help=f"{', '.join(Format)}. Default: markdown.")
    add("--url", help="A running service. Default: load the model in this process.")
    add("--api-key", metavar="KEY", help=f"The service's key. Default: {KEY_VARIABLE}.")
    add("--force", action="store_true", help="Read every file again, and replace what is there.")
    add("--retry-flagged", action="store_true", help="Read again the files with flagged pages.")
    add(
        "--jobs",
        type=int,
        default=DEFAULT_JOBS,
        metavar="N",
        help=f"Most files being read at once. Default: {DEFAULT_JOBS}.",
    )
    add(
        "--figures",
        action=argparse.BooleanOptionalAction,
        help="Keep figures: as files beside Markdown, embedded in HTML and JSON. "
        "Default: for Markdown and HTML files.",
    )
    add("--confidence", action="store_true", help=Options.model_fields["confidence"].description)
    for name in _PASSED_ON:
        add(f"--{name}", help=Options.model_fields[name].description)
    add_settings(parser)


def _options(arguments: argparse.Namespace) -> Options:
    given = {name: getattr(arguments, name) for name in (*_PASSED_ON, "format", "confidence")}
    try:
        options = Options.parse(given)
    except InvalidOption as error:
        raise StartupError(error.detail) from None
    figures = arguments.figures
    if figures is None:
        figures = options.format in _SHOWS_FIGURES and arguments.output != STANDARD_OUTPUT
    return options.model_copy(update={"images": Images.EMBED if figures else Images.NONE})


def _refuse_settings(arguments: argparse.Namespace, rest: list[str]) -> None:
    given = [name for name in vars(arguments) if name in Settings.model_fields]
    if unused := [*(f"--{name.replace('_', '-')}" for name in given), *rest]:
        raise StartupError(
            f"Unexpected argument {unused[0]!r}: name the files first; "
            "with --url, the service's own settings apply."
        )


def run(arguments: argparse.Namespace, rest: list[str]) -> int:
    from ocrserve.cli.batch.inputs import find_inputs
    from ocrserve.cli.batch.outputs import Outputs, Printed, Tree
    from ocrserve.cli.batch.reader import Reader
    from ocrserve.cli.batch.run import read_all

    options = _options(arguments)
    if arguments.jobs < 1:
        raise StartupError("--jobs must be at least 1.")
    reader: Reader
    if arguments.url:
        from ocrserve.cli.batch.remote import RemoteReader

        _refuse_settings(arguments, rest)
        key = arguments.api_key or os.environ.get(KEY_VARIABLE)
        reader = RemoteReader(arguments.url, key, options)
    else:
        from ocrserve.cli.batch.local import LocalReader

        settings = settings_from(arguments, rest)
        chosen = "log_level" in settings.model_fields_set
        logs.configure("text", settings.log_level if chosen else "warning")
        reader = LocalReader(settings, options)
    outputs: Outputs = Printed(options.format)
    if arguments.output != STANDARD_OUTPUT:
        outputs = Tree(Path(arguments.output), options, arguments.force, arguments.retry_flagged)
    found = find_inputs(arguments.inputs, outputs.holds)
    if isinstance(outputs, Printed) and len(found.files) > 1:
        raise StartupError("Only one file can be printed: name a folder with --output.")
    return asyncio.run(read_all(found, reader, outputs, arguments.jobs))
