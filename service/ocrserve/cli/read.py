"""Read files and folders, in this process or through a running service."""

import argparse
import asyncio
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ocrserve import logs
from ocrserve.cli.flags import add_settings, settings_from
from ocrserve.errors import InvalidOption, StartupError
from ocrserve.options import Format, Images, Options
from ocrserve.settings import ENV_PREFIX, Settings

if TYPE_CHECKING:
    from ocrserve.cli.batch.outputs import Outputs
    from ocrserve.cli.batch.reader import Reader

KEY_VARIABLE = f"{ENV_PREFIX}API_KEY"
DEFAULT_OUTPUT = "ocr-output"
STANDARD_INPUT = STANDARD_OUTPUT = "-"
DEFAULT_JOBS = 32
_PASSED_ON = ("pages", "mode", "prompt", "password", "rotate", "margins", "chunk_size")
_SWITCHES = ("confidence", "words", "verify")
_SHOWS_FIGURES = (Format.MARKDOWN, Format.HTML)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE_OR_FOLDER [FILE_OR_FOLDER ...] [options]"
    parser.epilog = (
        "Without --url, it also takes the settings that `ocrserve serve --help` lists, "
        "such as --model and --office, and any argument for vLLM."
    )
    add = parser.add_argument
    add("inputs", nargs="+", metavar="FILE_OR_FOLDER", help="Documents, or - for standard input.")
    add(
        "-o",
        "--output",
        metavar="FOLDER",
        help="Where results go, or - to print one. "
        f"Default: {DEFAULT_OUTPUT}; standard input's one result is printed.",
    )
    add(
        "-f",
        "--format",
        action="append",
        help=f"{', '.join(Format)}. Name several, with commas or -f again, "
        "to get them from one reading. Default: markdown.",
    )
    add("--url", help="A running service. Default: read in this process.")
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
    for name in (*_PASSED_ON, *_SWITCHES):
        action = argparse.BooleanOptionalAction if name in _SWITCHES else "store"
        add(
            f"--{name.replace('_', '-')}",
            action=action,
            help=Options.model_fields[name].description,
        )
    # The settings are accepted, and left out of the help, which they would swamp.
    own_help = parser.format_help()
    parser.format_help = lambda: own_help  # type: ignore[method-assign]
    add_settings(parser)


def _options(arguments: argparse.Namespace) -> list[Options]:
    """For each format, once."""
    given = {name: getattr(arguments, name) for name in (*_PASSED_ON, *_SWITCHES)}
    names = re.findall(r"[^\s,]+", ",".join(arguments.format or [])) or [Format.MARKDOWN]
    try:
        return list(dict.fromkeys(Options.parse(given | {"format": name}) for name in names))
    except InvalidOption as error:
        raise StartupError(error.detail) from None


def _with_figures(options: Options, figures: bool) -> Options:
    return options.model_copy(update={"images": Images.EMBED if figures else Images.NONE})


def _refuse_settings(arguments: argparse.Namespace, rest: list[str]) -> None:
    given = [name for name in vars(arguments) if name in Settings.model_fields]
    if unused := [*(f"--{name.replace('_', '-')}" for name in given), *rest]:
        raise StartupError(
            f"Unexpected argument {unused[0]!r}: name the files first; "
            "with --url, the service's own settings apply."
        )


def _outputs(arguments: argparse.Namespace, wanted: list[Options]) -> tuple["Outputs", bool]:
    """Also whether any of them shows figures."""
    from ocrserve.cli.batch.outputs import PrintedOutput, Tree, Trees

    is_filter = arguments.inputs == [STANDARD_INPUT] and len(wanted) == 1
    output = arguments.output or (STANDARD_OUTPUT if is_filter else DEFAULT_OUTPUT)
    if output == STANDARD_OUTPUT:
        if len(wanted) > 1:
            raise StartupError("Only one format can be printed: name a folder with --output.")
        return PrintedOutput(_with_figures(wanted[0], arguments.figures)), bool(arguments.figures)
    chosen = arguments.figures
    figures = [each.format in _SHOWS_FIGURES if chosen is None else chosen for each in wanted]
    trees = [
        Tree(Path(output), options, arguments.force, arguments.retry_flagged)
        for options in map(_with_figures, wanted, figures)
    ]
    return Trees(trees), any(figures)


def _reader(
    arguments: argparse.Namespace, rest: list[str], options: Options, formats: list[Format]
) -> tuple["Reader", bool]:
    """Also whether Office files are worth trying."""
    if arguments.url:
        from ocrserve.cli.batch.remote import RemoteReader

        _refuse_settings(arguments, rest)
        return RemoteReader(arguments.url, arguments.api_key, options, formats), True
    from ocrserve.cli.batch.local import LocalReader

    settings = settings_from(arguments, rest)
    level = settings.log_level if "log_level" in settings.model_fields_set else "warning"
    # The engine's own process takes these from the settings.
    settings = settings.model_copy(update={"log_format": "text", "log_level": level})
    logs.configure(settings.log_format, settings.log_level)
    return LocalReader(settings, options, formats), settings.office


@contextmanager
def _saved_standard_input(wanted: bool) -> Iterator[Path | None]:
    if not wanted:
        yield None
        return
    if sys.stdin.isatty():
        raise StartupError("Standard input is a terminal: pipe a file in, as in - < scan.pdf.")
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "stdin")).open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        yield path


def run(arguments: argparse.Namespace, rest: list[str]) -> int:
    from ocrserve.cli.batch.inputs import add_input, find_inputs
    from ocrserve.cli.batch.run import read_all

    wanted = _options(arguments)
    if arguments.jobs < 1:
        raise StartupError("--jobs must be at least 1.")
    outputs, figures = _outputs(arguments, wanted)
    formats = [options.format for options in wanted]
    reader, with_office = _reader(arguments, rest, _with_figures(wanted[0], figures), formats)
    paths = [Path(name) for name in arguments.inputs if name != STANDARD_INPUT]
    found = find_inputs(paths, outputs.holds, with_office)
    with _saved_standard_input(STANDARD_INPUT in arguments.inputs) as piped:
        if piped:
            add_input(found, piped, Path(piped.name))
        if outputs.folder is None and len(found.files) > 1:
            raise StartupError("Only one file can be printed: name a folder with --output.")
        return asyncio.run(read_all(found, reader, outputs, arguments.jobs))
