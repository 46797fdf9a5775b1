"""Fill a folder with a model's weights, from the hub or the mirror in HF_ENDPOINT."""

import argparse
import os
from pathlib import Path

from ocrserve import logs
from ocrserve.errors import StartupError
from ocrserve.host import detect_device
from ocrserve.settings import ENV_PREFIX


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="A hub name. Default: this device's model.")
    parser.add_argument("--to", type=Path, help=f"The folder. Default: {ENV_PREFIX}MODEL.")
    parser.add_argument("--revision", help="A commit, tag or branch to pin.")


def run(arguments: argparse.Namespace, rest: list[str]) -> int:
    from ocrserve.engine.preflight import as_folder, default_model
    from ocrserve.engine.weights import download

    if rest:
        raise StartupError(f"Unexpected argument {rest[0]!r}: see `ocrserve download --help`.")
    configured = os.environ.get(f"{ENV_PREFIX}MODEL")
    folder = arguments.to or (configured and as_folder(configured))
    if not folder:
        raise StartupError("Name the folder to fill, as in `ocrserve download --to weights`.")
    logs.configure("text", "info")
    revision = arguments.revision or os.environ.get(f"{ENV_PREFIX}REVISION") or None
    download(arguments.model or default_model(detect_device()), folder, revision)
    return 0
