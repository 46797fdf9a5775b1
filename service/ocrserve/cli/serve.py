"""Run the HTTP service."""

import argparse

from ocrserve import logs
from ocrserve.cli.flags import add_settings, settings_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser)


def run(arguments: argparse.Namespace, rest: list[str]) -> int:
    settings = settings_from(arguments, rest)
    logs.configure(settings.log_format, settings.log_level)

    from ocrserve.server import serve

    serve(settings)
    return 0
