"""The files that the arguments name, and the place of each in the tree of results."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ocrserve import office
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
    optional: bool = False
    """An Office file that was met in a folder, and is passed over if it is refused as such."""


@dataclass
class FoundFiles:
    files: list[Input] = field(default_factory=list)
    unreadable: list[tuple[Path, str]] = field(default_factory=list)
    ignored: list[tuple[Path, str]] = field(default_factory=list)
    """What the folders hold besides documents, and why each is none."""


def _is_document(path: Path) -> bool:
    """A document's suffix is believed, so that a damaged one is reported and not passed over."""
    if path.suffix:
        return path.suffix.lower() in SUFFIXES
    from ocrserve.ingest.sniff import sniff

    try:
        return path.is_file() and bool(sniff(path))
    except (OcrError, OSError):
        return False


def _files_in(folder: Path, is_result: Callable[[Path], bool], found: FoundFiles) -> Iterator[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        found.unreadable.append((folder, f"{error.strerror}."))
        return
    for path in entries:
        if path.name.startswith(".") or is_result(path):
            continue
        if os.path.isdir(path) and not path.is_symlink():
            yield from _files_in(path, is_result, found)
        else:
            yield path


def find_inputs(
    arguments: Sequence[Path], is_result: Callable[[Path], bool], with_office: bool = False
) -> FoundFiles:
    found = FoundFiles()
    named = [Path(os.path.abspath(argument)) for argument in arguments]
    if not named:
        return found
    root = os.path.commonpath([path if os.path.isdir(path) else path.parent for path in named])
    paths: list[Path] = []
    for path in named:
        paths += _files_in(path, is_result, found) if os.path.isdir(path) else [path]
    wanted = set(named)
    for path in dict.fromkeys(paths):
        name, is_office = path.relative_to(root), path.suffix.lower() in office.SUFFIXES
        if path in wanted or _is_document(path) or (is_office and with_office):
            add_input(found, path, name, optional=is_office and path not in wanted)
        elif is_office:
            found.ignored.append((name, "It is an Office file: pass --office to read those."))
        else:
            found.ignored.append((name, "It is not a PDF, an image or an Office file."))
    return found


def add_input(found: FoundFiles, path: Path, name: Path, optional: bool = False) -> None:
    try:
        facts = path.stat()
    except OSError as error:
        found.unreadable.append((name, f"{error.strerror}."))
        return
    if path.is_file():
        found.files.append(Input(path, name, facts.st_size, facts.st_mtime_ns, optional))
    else:
        found.unreadable.append((name, "It is a pipe or a device: name - to read standard input."))


Found = FoundFiles  # Its name in 0.1.0.
