"""Takes the files through a reader: enough at once to fill the engine, and no more."""

import asyncio
import logging
from contextlib import suppress

from ocrserve.cli.batch.inputs import FoundFiles, Input
from ocrserve.cli.batch.outputs import Outputs
from ocrserve.cli.batch.reader import FileFailed, FileUnsupported, Reader, RunFailed
from ocrserve.cli.batch.report import Report
from ocrserve.errors import StartupError

WINDOWS_AHEAD = 2
"""Opening more would only delay the first results, and lose more to an interruption."""
BYTES_PER_PAGE = 200_000
"""A guess, which stands until the file has been opened."""
TICK_SECONDS = 1

log = logging.getLogger(__name__)


class _FileProgress:
    def __init__(self, file: Input, report: Report, changed: asyncio.Event) -> None:
        self._report, self._changed = report, changed
        self._pages = max(1, file.size // BYTES_PER_PAGE)
        self._read = 0
        self._shown = 0.0

    @property
    def pages_left(self) -> int:
        return max(1, self._pages - self._read)

    def opened(self, pages: int | None) -> None:
        self._report.pages -= self._read
        self._pages, self._read = pages or self._pages, 0
        self._show(0)

    def page_read(self) -> None:
        self._read += 1
        self._report.pages += 1
        self._show(min(self._read / self._pages, 1))

    def waiting(self, reason: str) -> None:
        self._report.note(f"Waiting: {reason}.")

    def ended(self) -> None:
        self._show(1)

    def _show(self, share: float) -> None:
        self._report.advance(share - self._shown)
        self._shown = share
        self._changed.set()


class _Batch:
    def __init__(self, reader: Reader, outputs: Outputs, report: Report) -> None:
        self._reader, self._outputs, self._report = reader, outputs, report
        self._open: set[_FileProgress] = set()
        self._changed = asyncio.Event()

    async def read(self, files: list[Input], jobs: int) -> None:
        async with self._reader.running() as page_window:
            self._report.start(len(files))
            try:
                async with asyncio.TaskGroup() as group:
                    for file in files:
                        await self._wait_for_room(jobs, page_window * WINDOWS_AHEAD)
                        progress = _FileProgress(file, self._report, self._changed)
                        self._open.add(progress)
                        group.create_task(self._read_file(file, progress))
                    await self._wait_for_room(files=1, pages=1)
            except* RunFailed as stops:
                self._report.note(f"Stopped. {stops.exceptions[0]}")

    async def _wait_for_room(self, files: int, pages: int) -> None:
        while len(self._open) >= files or sum(file.pages_left for file in self._open) >= pages:
            self._changed.clear()
            self._report.advance(0)  # Keeps the bar's clock going during a slow page.
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK_SECONDS):
                    await self._changed.wait()

    async def _read_file(self, file: Input, progress: _FileProgress) -> None:
        try:
            async with self._reader.read(file.path, progress) as result:
                await asyncio.to_thread(self._outputs.save, file, result)
            self._report.finished(file.name, result.notices)
            for code in result.warnings:
                self._report.warn(file.name, code)
        except FileUnsupported as error:
            (self._report.ignored if file.optional else self._report.failed)(file.name, str(error))
        except (FileFailed, OSError) as error:
            self._report.failed(file.name, str(error))
        except RunFailed:
            raise
        except Exception:  # Even a fault of ours must cost only this file.
            log.exception("Unexpected error")
            self._report.failed(file.name, "An unexpected error is shown above. Please report it.")
        self._open.remove(progress)
        progress.ended()


async def read_all(found: FoundFiles, reader: Reader, outputs: Outputs, jobs: int) -> int:
    """Gives the exit code. The model is loaded only if there is something to read."""
    report = Report(len(found.files) + len(found.unreadable) + len(found.ignored))
    for name, reason in found.ignored:
        report.ignored(name, reason)
    if not found.files and not found.unreadable:
        raise StartupError("No PDF or image was found: check the folder's name.")
    for name, reason in found.unreadable:
        report.failed(name, reason)
    unread = []
    for file in found.files:
        try:
            if (notices := outputs.finished(file)) is None:
                unread.append(file)
            else:
                report.finished(file.name, notices, skipped=True)
        except (FileFailed, OSError) as error:
            report.failed(file.name, str(error))
    try:
        if unread:
            outputs.prepare()
            await _Batch(reader, outputs, report).read(unread, jobs)
    except asyncio.CancelledError:
        report.close(outputs.folder)
        raise
    return report.close(outputs.folder)
