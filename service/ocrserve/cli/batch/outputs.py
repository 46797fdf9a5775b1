"""Where results go, and the records by which a rerun knows what is finished."""

import base64
import hashlib
import json
import os
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from ocrserve import render
from ocrserve.cli.batch.inputs import Input
from ocrserve.cli.batch.reader import FileFailed, FileResult
from ocrserve.document import Document
from ocrserve.errors import StartupError
from ocrserve.options import Format, Images, Options
from ocrserve.render import SUFFIXES
from ocrserve.settings import MEGABYTE

RECORDS = ".ocrserve"
RECORD_VERSION = 1
FIGURES_SUFFIX = ".figures"
FIGURE_PATTERN = "page-*-figure-*.jpg"
_BINARY = (Format.PDF, Format.XLSX)


class Outputs(Protocol):
    @property
    def folder(self) -> Path | None: ...

    def holds(self, path: Path) -> bool:
        """Whether this is one of our results, which must not be taken for an input."""

    def finished(self, file: Input) -> tuple[str, ...] | None:
        """The notices of a result that stands, or None if the file is to be read.

        Raises FileFailed if its result would replace something else.
        """

    def prepare(self) -> None:
        """Raises StartupError if nothing could be saved."""

    def save(self, file: Input, result: FileResult) -> None: ...


def _rendered(result: FileResult, options: Options) -> Iterator[bytes]:
    if options.format is Format.PDF:
        if isinstance(result.pdf, Path):
            with result.pdf.open("rb") as file:
                yield from iter(partial(file.read, MEGABYTE), b"")
        else:
            yield result.pdf or b""
        return
    assert result.document
    document, piece = result.document, b""
    if options.images is Images.NONE:  # Another format may have wanted them.
        document = _with_images(document, lambda *_: None)
    for piece in render.write(document, options):
        yield piece
    if options.format not in _BINARY and not piece.endswith(b"\n"):
        yield b"\n"


class PrintedOutput:
    folder = None

    def __init__(self, options: Options) -> None:
        self._options = options

    def holds(self, path: Path) -> bool:
        return False

    def finished(self, file: Input) -> None:
        return None

    def prepare(self) -> None:
        if (format := self._options.format) in _BINARY and sys.stdout.isatty():
            raise StartupError(
                f"{format.upper()} cannot be shown here: redirect it, as in > result.{format}."
            )

    def save(self, file: Input, result: FileResult) -> None:
        sys.stdout.buffer.writelines(_rendered(result, self._options))
        sys.stdout.buffer.flush()


def _write(path: Path, pieces: Iterable[bytes]) -> None:
    """All or nothing, even if the process is killed or the power fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with unfinished.open("xb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


@dataclass(frozen=True)
class _Record:
    source: str
    stamp: str | None = None
    """Changes with the file and the options. None while the result is being written."""
    notices: tuple[str, ...] = ()
    version: int = RECORD_VERSION


class Tree:
    """One format's results, mirroring the inputs: `a/b.pdf` gives `a/b.pdf.md`."""

    def __init__(self, folder: Path, options: Options, force: bool, retry_flagged: bool) -> None:
        self.folder = Path(os.path.realpath(folder))
        self._options, self._force, self._retry_flagged = options, force, retry_flagged

    def holds(self, path: Path) -> bool:
        path = Path(os.path.realpath(path.parent), path.name)
        if self.folder not in path.parents:
            return False
        if path.suffix == FIGURES_SUFFIX:
            path = path.with_suffix(SUFFIXES[Format.MARKDOWN])
        return os.path.isfile(self._record_path(path))

    def finished(self, file: Input) -> tuple[str, ...] | None:
        path = self._path(file)
        if self._force or not os.path.lexists(path):
            return None
        remedy = "choose another --output, or pass --force to replace it"
        record = self._record(path)
        if record is None:
            raise FileFailed(f"{path} exists, and has no record of being a result: {remedy}.")
        if os.path.exists(record.source) and not os.path.samefile(record.source, file.path):
            raise FileFailed(f"{path} is the result of {record.source}: {remedy}.")
        if record.stamp != self._stamp(file) or (record.notices and self._retry_flagged):
            return None
        return tuple(record.notices)

    def prepare(self) -> None:
        probe = self.folder / RECORDS / f".{uuid.uuid4().hex}"
        try:
            _write(probe, [])
            probe.unlink()
        except OSError as error:
            raise StartupError(
                f"Cannot write to {self.folder} ({error.strerror}): choose another --output."
            ) from error

    def save(self, file: Input, result: FileResult) -> None:
        path = self._path(file)
        self._note(path, _Record(str(file.path)))
        if result.document and self._options.format is Format.MARKDOWN:
            figures = path.with_suffix(FIGURES_SUFFIX)
            result = replace(result, document=_with_figures_saved(result.document, figures))
        _write(path, _rendered(result, self._options))
        self._note(path, _Record(str(file.path), self._stamp(file), result.notices))

    def _path(self, file: Input) -> Path:
        return self.folder / f"{file.name}{SUFFIXES[self._options.format]}"

    def _stamp(self, file: Input) -> str:
        options = self._options.model_dump(mode="json", exclude={"password"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps([file.size, file.modified, options]).encode()).hexdigest()

    def _record_path(self, result: Path) -> Path:
        return self.folder / RECORDS / result.relative_to(self.folder)

    def _record(self, result: Path) -> _Record | None:
        try:
            return _Record(**json.loads(self._record_path(result).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def _note(self, result: Path, record: _Record) -> None:
        _write(self._record_path(result), [json.dumps(asdict(record)).encode()])


class Trees:
    """Several formats in one folder. A file is read again if any of its results is to be."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._trees = trees
        self.folder = trees[0].folder

    def holds(self, path: Path) -> bool:
        return self._trees[0].holds(path)

    def prepare(self) -> None:
        self._trees[0].prepare()

    def finished(self, file: Input) -> tuple[str, ...] | None:
        notices = [tree.finished(file) for tree in self._trees]
        return None if None in notices else notices[0]

    def save(self, file: Input, result: FileResult) -> None:
        for tree in self._trees:
            tree.save(file, result)


def _with_images(document: Document, image: Callable[[int, int, str], str | None]) -> Document:
    """`image` is given a page's number, a figure's on that page, and its data URI."""
    pages = []
    for page in document.pages:
        blocks = list(page.blocks)
        figures = [(index, block.image) for index, block in enumerate(blocks) if block.image]
        for count, (index, uri) in enumerate(figures, 1):
            blocks[index] = replace(blocks[index], image=image(page.number, count, uri))
        pages.append(replace(page, blocks=tuple(blocks)))
    return replace(document, pages=tuple(pages))


def _with_figures_saved(document: Document, folder: Path) -> Document:
    """The document with a relative path in place of each figure's data URI."""
    stale = set(folder.glob(FIGURE_PATTERN))

    def save(page: int, count: int, uri: str) -> str:
        path = folder / f"page-{page}-figure-{count}.jpg"
        _write(path, [base64.b64decode(uri.partition(",")[2])])
        stale.discard(path)
        return f"{folder.name}/{path.name}"

    document = _with_images(document, save)
    for path in stale:
        path.unlink()
    return document


Printed = PrintedOutput  # Its name in 0.1.0.
