"""Runs each conversion in a process of its own, with a deadline."""

import asyncio
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ocrserve.errors import (
    PageError,
    StartupError,
    StorageFull,
    UnreadableDocument,
    UnsupportedType,
    storage_errors,
)
from ocrserve.office import confined, kinds
from ocrserve.settings import MEGABYTE, Settings

AT_ONCE = 2
"""Conversions that run together, so that one slow file does not hold up all the others."""
_INSTALL = "libreoffice-writer, libreoffice-calc and libreoffice-impress"
_LIBRARIES = ("libmergedlo.so", "libsofficeapp.so")
"""Which of them has LibreOfficeKit depends on the build."""
_SETTINGS = Path(__file__).with_name("registrymodifications.xcu")

log = logging.getLogger(__name__)


def _command(memory_mb: int) -> list[str] | None:
    program = shutil.which("soffice")
    beside = [Path(program).resolve().with_name(name) for name in _LIBRARIES] if program else []
    if not (library := next(filter(Path.exists, beside), None)):
        return None
    return [sys.executable, "-I", "-S", confined.__file__, str(library), str(memory_mb * MEGABYTE)]


def problem() -> str | None:
    """Why Office files cannot be converted on this host, if they cannot."""
    if not (command := _command(Settings.model_fields["office_memory_mb"].default)):
        return f"No `soffice` on the PATH leads to LibreOffice's libraries: install {_INSTALL}"
    trial = subprocess.run(command, capture_output=True, text=True, cwd="/", check=False)
    if trial.returncode:
        return f"LibreOffice cannot be confined on this host ({trial.stderr.strip()})"
    return None


class Office:
    """`run` calls a function in a worker process. Raises StartupError if it cannot work."""

    def __init__(self, settings: Settings, run: Callable[..., Awaitable[Any]]) -> None:
        if settings.office and (reason := problem()):
            raise StartupError(f"{reason}. To go on without Office files, leave out --office.")
        self._command = _command(settings.office_memory_mb) if settings.office else None
        self._settings, self._run = settings, run
        self._slots = asyncio.Semaphore(AT_ONCE)

    async def kind_of(self, path: Path) -> str | None:
        """Such as `docx`; None for any other file. Raises UnsupportedType if conversion is off."""
        kind: str | None = None
        if kinds.may_be_office(path):
            with suppress(PageError):  # It is then refused as the archive that it seems to be.
                kind = await self._run(kinds.kind_of, path)
        if kind and not self._command:
            raise UnsupportedType(
                f"The file is an Office document ({kind.upper()}), and converting those is off. "
                f"Save it as a PDF, or turn conversion on: install {_INSTALL}, "
                "and pass --office or set OCRSERVE_OFFICE=true."
            )
        return kind

    async def convert(self, path: Path) -> None:
        """Replaces an Office file by its PDF, and leaves any other file as it is."""
        if not (kind := await self.kind_of(path)):
            return
        async with self._slots:
            with storage_errors(), tempfile.TemporaryDirectory(dir=path.parent) as name:
                folder, document = Path(name), f"document.{kind}"
                await asyncio.to_thread(_prepare, folder, path, document)
                await self._convert(folder, document)
                _take(folder / confined.RESULT, path)

    async def _convert(self, folder: Path, document: str) -> None:
        assert self._command
        seconds, memory = self._settings.office_timeout, self._settings.office_memory_mb
        try:
            async with asyncio.timeout(seconds):
                status = await _exit_status([*self._command, document], folder)
        except TimeoutError:
            raise UnreadableDocument(
                f"Converting the Office file took more than {seconds:g} s. "
                "Save it as a PDF and send that, or raise OCRSERVE_OFFICE_TIMEOUT."
            ) from None
        if not status:
            return
        log.warning("LibreOffice did not convert a file (exit status %s).", status)
        if shutil.disk_usage(folder).free < MEGABYTE:
            raise StorageFull("The server has no room to convert the file. Try again later.")
        if status == confined.EXIT_NOT_LOADED:
            raise UnreadableDocument(
                "The Office file is damaged or has a password. "
                "Save it again without one, or as a PDF, and send that."
            )
        raise UnreadableDocument(
            f"LibreOffice crashed on the file, or needed more than {memory} MiB. "
            "Save it as a PDF and send that, or raise OCRSERVE_OFFICE_MEMORY_MB."
        )


def _prepare(folder: Path, upload: Path, document: str) -> None:
    profile = folder / confined.PROFILE / "user"
    profile.mkdir(parents=True)
    shutil.copyfile(_SETTINGS, profile / _SETTINGS.name)
    shutil.copyfile(upload, folder / document)


def _take(result: Path, destination: Path) -> None:
    # A link would lead the unconfined reader to a file that LibreOffice could not open itself.
    if result.is_symlink() or not result.is_file():
        raise UnreadableDocument("The Office file has no pages. Check it, and send it again.")
    result.replace(destination)


async def _exit_status(command: list[str], folder: Path) -> int:
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=folder,
        # None of the service's secrets; and one thread, since each one's stack counts as memory.
        env={"HOME": str(folder), "TMPDIR": str(folder), "LANG": "C.UTF-8", "MAX_CONCURRENCY": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,  # It may quote the document.
        start_new_session=True,
    )
    try:
        return await process.wait()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
