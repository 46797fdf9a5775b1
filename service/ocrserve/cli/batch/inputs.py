"""The files that the arguments name, and the place of each in the tree of results."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ocrserve.errors import OcrError

SUFFIXES = frozenset(
    {".pdf", ".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
    | {".heic", ".heif", ".avif", ".jp2", ".j2k"}
)


@dataclass(frozen=True)
class Input:
    path: Path
    name: Path
    """Relative to the folder that holds all the inputs."""
    size: int
    modified: int


@dataclass
class Found:
    files: list[Input] = field(default_factory=list)
    unreadable: list[tuple[Path, str]] = field(default_factory=list)
    ignored: int = 0
    """What the folders hold besides documents."""


def _is_document(path: Path) -> bool:
    """A document's suffix is believed, so that a damaged one is reported and not passed over."""
    if path.suffix:
        return path.suffix.lower() in SUFFIXES
    from ocrserve.ingest.sniff import sniff

    try:
        return path.is_file() and bool(sniff(path))
    except (OcrError, OSError):
        return False


def _documents_in(folder: Path, is_result: Callable[[Path], bool], found: Found) -> Iterator[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        found.unreadable.append((folder, f"{error.strerror}."))
        return
    for path in entries:
        if path.name.startswith(".") or is_result(path):
            continue
        if os.path.isdir(path) and not path.is_symlink():
            yield from _documents_in(path, is_result, found)
        elif _is_document(path):
            yield path
        else:
            found.ignored += 1


def find_inputs(arguments: Sequence[Path], is_result: Callable[[Path], bool]) -> Found:
    found = Found()
    named = [Path(os.path.abspath(argument)) for argument in arguments]
    root = os.path.commonpath([path if os.path.isdir(path) else path.parent for path in named])
    paths: list[Path] = []
    for path in named:
        paths += _documents_in(path, is_result, found) if os.path.isdir(path) else [path]
    for path in dict.fromkeys(paths):
        name = path.relative_to(root)
        try:
            facts = path.stat()
        except OSError as error:
            found.unreadable.append((name, f"{error.strerror}."))
            continue
        if path.is_file():
            found.files.append(Input(path, name, facts.st_size, facts.st_mtime_ns))
        else:
            found.unreadable.append((name, "It is a pipe or a device: save it as a file first."))
    return found
