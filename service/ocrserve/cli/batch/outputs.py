"""Where results go, and the records by which a rerun knows what is finished."""

import base64
import hashlib
import json
import os
import shutil
import sys
import uuid
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Protocol

from ocrserve.api.replies import RENDERERS
from ocrserve.cli.batch.inputs import Input
from ocrserve.cli.batch.reader import FileFailed, Result
from ocrserve.document import Document
from ocrserve.errors import StartupError
from ocrserve.options import Format, Options

RECORDS = ".ocrserve"
RECORD_VERSION = 1
FIGURES_SUFFIX = ".figures"
FIGURE_PATTERN = "page-*-figure-*.jpg"
SUFFIXES = {
    Format.JSON: ".json",
    Format.MARKDOWN: ".md",
    Format.TEXT: ".txt",
    Format.HTML: ".html",
    Format.PDF: ".pdf",
}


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

    def save(self, file: Input, result: Result) -> None: ...


def _rendered(content: Document | Path, format: Format) -> bytes | Path:
    if isinstance(content, Path):
        return content
    body = RENDERERS[format](content)
    return (body if isinstance(body, bytes) else body.encode()).removesuffix(b"\n") + b"\n"


class Printed:
    folder = None

    def __init__(self, format: Format) -> None:
        self._format = format

    def holds(self, path: Path) -> bool:
        return False

    def finished(self, file: Input) -> None:
        return None

    def prepare(self) -> None:
        if self._format is Format.PDF and sys.stdout.isatty():
            raise StartupError("A PDF cannot be shown here: redirect it, as in > result.pdf.")

    def save(self, file: Input, result: Result) -> None:
        body = _rendered(result.content, self._format)
        sys.stdout.buffer.write(body.read_bytes() if isinstance(body, Path) else body)
        sys.stdout.buffer.flush()


def _write(path: Path, content: bytes | Path) -> None:
    """All or nothing, even if the process is killed or the power fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with unfinished.open("xb") as file:
            if isinstance(content, Path):
                with content.open("rb") as source:
                    shutil.copyfileobj(source, file)
            else:
                file.write(content)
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
    """A folder that mirrors the inputs: `a/b.pdf` gives `a/b.pdf.md`, so no two names collide."""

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
            _write(probe, b"")
            probe.unlink()
        except OSError as error:
            raise StartupError(
                f"Cannot write to {self.folder} ({error.strerror}): choose another --output."
            ) from error

    def save(self, file: Input, result: Result) -> None:
        path, content = self._path(file), result.content
        self._note(path, _Record(str(file.path)))
        if isinstance(content, Document) and self._options.format is Format.MARKDOWN:
            content = _with_figures_saved(content, path.with_suffix(FIGURES_SUFFIX))
        _write(path, _rendered(content, self._options.format))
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
        _write(self._record_path(result), json.dumps(asdict(record)).encode())


def _with_figures_saved(document: Document, folder: Path) -> Document:
    """The document with a relative path in place of each figure's data URI."""
    stale = set(folder.glob(FIGURE_PATTERN))
    pages = []
    for page in document.pages:
        blocks = list(page.blocks)
        figures = [(index, block.image) for index, block in enumerate(blocks) if block.image]
        for count, (index, uri) in enumerate(figures, 1):
            path = folder / f"page-{page.number}-figure-{count}.jpg"
            _write(path, base64.b64decode(uri.partition(",")[2]))
            stale.discard(path)
            blocks[index] = replace(blocks[index], image=f"{folder.name}/{path.name}")
        pages.append(replace(page, blocks=tuple(blocks)))
    for path in stale:
        path.unlink()
    return replace(document, pages=tuple(pages))
