"""The one pipeline behind every route: its life, its state, and the way in."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from ocrserve import metrics
from ocrserve.dialects import DIALECTS
from ocrserve.document import Page
from ocrserve.engine.base import Engine, EngineInfo
from ocrserve.engine.progress import Stage, StartProgress
from ocrserve.errors import EngineFailed, InvalidOption, NotReady, StartupError, TooManyPages
from ocrserve.ingest import Ingestor, Source, Target
from ocrserve.lines import LineReader
from ocrserve.office import Office
from ocrserve.options import Mode, Options
from ocrserve.pipeline.admission import Admission
from ocrserve.pipeline.drafting import start_drafts
from ocrserve.pipeline.keys import ANONYMOUS, Keys
from ocrserve.pipeline.page import Model, Readers, read_page
from ocrserve.pipeline.reading import Reading
from ocrserve.pipeline.spool import Spool
from ocrserve.pipeline.startup import check_known_image
from ocrserve.pipeline.supervisor import Supervisor
from ocrserve.pipeline.window import Lane, PageWindow
from ocrserve.settings import Settings

LOOKAHEAD_WINDOWS = 4
"""How far reading may run ahead of a slow page, so that the engine stays full behind it."""
FAST_PAGES_A_WORKER = 2
STALL_SECONDS = 120
CPU_STALL_SECONDS = 1800
"""A CPU can spend many minutes in the encoder before a window's first token."""
WITNESS_SIDE = 2048
"""The longest side of a page that no model will see."""
WITNESS_ONLY = "witness"
"""Stands for the model's name where there is none."""

log = logging.getLogger(__name__)


class Pipeline:
    def __init__(self, settings: Settings, engine: Engine | None) -> None:
        """Without an engine, it reads only `mode=fast`."""
        self.settings = settings
        self.ingestor = Ingestor(settings, lambda: self.spool.file())
        self.line_reader = LineReader(settings, self.ingestor.submit)
        self.office = Office(settings, self.ingestor.run)
        self.keys = Keys(settings)
        self.admission = Admission(settings.max_requests)
        self.spool = Spool(settings.spool_dir)
        self.info: EngineInfo | None = None
        self.progress = StartProgress()
        self.draining = False
        self._engine = engine
        self._supervisor = Supervisor(engine)
        self._startup_failure: str | None = None
        self._started = asyncio.Event()
        self._model: Model | None = None
        self._target = Target(settings.render_side or WITNESS_SIDE)
        fast_pages = FAST_PAGES_A_WORKER * self.ingestor.workers
        # On a CPU the model holds its slots for minutes, which `mode=fast` need not wait for.
        self._fast_window = PageWindow(min(fast_pages, settings.page_window or fast_pages))
        self._window = self._fast_window

    @property
    def failure(self) -> str | None:
        """Why the process must exit, if it must."""
        return self._startup_failure or self._supervisor.failure

    @property
    def ready(self) -> bool:
        return self._started.is_set() and not (self.failure or self.draining)

    @property
    def target(self) -> Target:
        self.require_started()
        return self._target

    @property
    def page_window(self) -> int:
        self.require_started()
        return self._window.size

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The model loads in the background, so that probes are answered meanwhile."""
        metrics.READY.set_function(lambda: self.ready and self.spool.usable)
        await self.ingestor.start()
        life = asyncio.create_task(self._live())
        try:
            yield
        finally:
            life.cancel()
            await asyncio.gather(life, return_exceptions=True)
            if self._engine:
                await self._engine.close()
            await self.line_reader.close()
            await self.ingestor.close()
            self.spool.close()

    async def wait_until_started(self) -> None:
        """Raises StartupError if the model could not be loaded."""
        await self._started.wait()
        if self._startup_failure:
            raise StartupError(self._startup_failure)

    def abandon(self) -> None:
        """End every reading in flight with an error that its client can retry."""
        self._supervisor.fail("The service was stopped before the document was finished.")

    def require_started(self) -> None:
        self._supervisor.require_alive()
        if self._startup_failure:
            raise EngineFailed("The model could not be loaded; the service's log says why.")
        if not self._started.is_set():
            raise NotReady(
                f"The model is loading ({self.progress.stage}, {self.progress.seconds} s so far). "
                "Try again once /readyz answers 200."
            )

    def require_ready(self) -> None:
        self.require_started()
        if self.draining:
            raise NotReady("The service is shutting down. Try again, or use another replica.")
        self.spool.require_usable()

    async def select(self, source: Source, options: Options) -> tuple[int, list[int]]:
        """The document's page count and the pages asked for. Needs no model."""
        if source.path.parent == self.spool.folder:  # Only our own copy may be replaced.
            await self.office.convert(source.path)
        with metrics.STAGE_SECONDS.labels("inspect").time():
            page_count = (await self.ingestor.inspect(source)).page_count
        numbers = options.select_pages(page_count)
        if len(numbers) > (limit := self.settings.max_pages):
            raise TooManyPages(
                f"That is {len(numbers)} pages, and the limit is {limit}. "
                f"Ask for a part, as in pages=1-{limit}, or raise OCRSERVE_MAX_PAGES."
            )
        return page_count, numbers

    @asynccontextmanager
    async def open(
        self, source: Source, options: Options, owner: str = ANONYMOUS, words: bool = True
    ) -> AsyncIterator[Reading]:
        """Admit a document for a client that is waiting. Raises the error that refuses it.

        Without `words`, its pages have no word boxes, which take most of the time of moving them.
        """
        self.require_started()
        if self._model is None and options.mode is not Mode.FAST:
            raise InvalidOption("No model is loaded. Ask for mode=fast.")
        with self.admission.reading(owner):
            try:
                page_count, numbers = await self.select(source, options)
                yield Reading(
                    partial(self.read_page, source, options, Lane(owner=owner), words=words),
                    model=self.info.model if self.info else WITNESS_ONLY,
                    page_count=page_count,
                    numbers=numbers,
                    lookahead=self._window.size * LOOKAHEAD_WINDOWS,
                    timeout=self.settings.request_timeout,
                )
            finally:
                await self.ingestor.release(source)

    async def read_page(
        self,
        source: Source,
        options: Options,
        lane: Lane,
        number: int,
        on_start: Callable[[], None] = lambda: None,
        prepare: Callable[[], Awaitable[None]] | None = None,
        words: bool = True,
    ) -> Page:
        """Wait for a slot and read. Raises EngineFailed; a fault of the page is in the result.

        `prepare` runs once the page has its slot, before the source is touched.
        """
        self.require_started()
        clock = asyncio.get_running_loop().time
        queued_at = clock()
        window = self._fast_window if options.mode is Mode.FAST else self._window
        async with self._supervisor.guard(), window.slot(lane):
            if prepare:
                await prepare()
            on_start()
            metrics.STAGE_SECONDS.labels("queue").observe(clock() - queued_at)
            readers = Readers(
                self._model, self._target, self.ingestor, self.line_reader, self.settings
            )
            page = await read_page(readers, source, options, number, words)
        metrics.PAGES.labels(page.status.value).inc()
        metrics.KEY_PAGES.labels(self.keys.name(lane.owner)).inc()
        if page.rotation:
            metrics.ROTATIONS.labels(str(page.rotation)).inc()
        for warning in page.warnings:
            metrics.WARNINGS.labels(warning.code).inc()
        if page.blocks:
            metrics.VERIFIED.labels(str(page.verified_by or "none")).inc()
            metrics.DOUBTS.inc(sum(len(block.doubts) for block in page.blocks))
        return page

    async def _live(self) -> None:
        try:
            if self._engine:
                await self._run_model(self._engine)
            else:
                await self.line_reader.start(None)
        except StartupError as error:
            self._startup_failure = str(error)
        except Exception as error:
            log.exception("The engine did not start")
            self._startup_failure = f"The engine did not start; the log above says why ({error})."
        finally:
            self._started.set()

    async def _run_model(self, engine: Engine) -> None:
        async with AsyncExitStack() as stack:
            async with self.progress.shown():
                info = await engine.start()
                model = self._adopt(info)
                usual = CPU_STALL_SECONDS if info.device == "cpu" else STALL_SECONDS
                watch = asyncio.create_task(
                    self._supervisor.watch(self.settings.stall_timeout or usual)
                )
                stack.callback(watch.cancel)
                self.progress.enter(Stage.LINE_READER)
                await self.line_reader.start(info.device)
                await check_known_image(
                    self.settings,
                    model.engine,
                    model.dialect,
                    model.target,
                    self.ingestor,
                    self.spool,
                )
                self.info = await start_drafts(model.engine, info)
            self._started.set()
            log.info("Ready: %s on %s, after %d s", info.model, info.device, self.progress.seconds)
            await watch

    def _adopt(self, info: EngineInfo) -> Model:
        dialect = DIALECTS[info.architecture]
        side = self.settings.render_side or dialect.render_side
        target = Target(side, info.takes_views, dialect.tiler(side))
        self.info, self._target = info, target
        self._model = Model(self._supervisor, dialect, target, info.can_ban)
        self._window = PageWindow(self.settings.page_window or info.page_window)
        metrics.PAGE_WINDOW.set(self._window.size)
        for kernel in info.kernels:
            metrics.KERNEL_ACTIVE.labels(kernel.op, kernel.backend).set(1)
            metrics.KERNEL_FALLBACK.labels(kernel.op).set(kernel.fallback_reason is not None)
            if kernel.fallback_reason:
                log.warning("%s fell back to %s: %s", *vars(kernel).values())
        return self._model
