"""One page: rasterise, read, judge, retry."""

import asyncio
import base64
import logging
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from ocrserve import metrics
from ocrserve.dialects import Dialect
from ocrserve.document import Block, BlockType, Page, PageStatus, PageWarning
from ocrserve.engine.base import Ban, Generation
from ocrserve.errors import OcrError, PageError
from ocrserve.ingest import Ingestor, InkMap, Raster, Slice, Source, Target
from ocrserve.options import Images, Mode, Options
from ocrserve.pipeline import invention, remedies
from ocrserve.pipeline.attempt import Attempt, attempt, confidence
from ocrserve.pipeline.judge import EXTRA_TEXT, Fault, TextLayer, visible_text
from ocrserve.pipeline.remedies import Remedy
from ocrserve.pipeline.repeats import Repeats
from ocrserve.pipeline.supervisor import Supervisor
from ocrserve.settings import Settings

SLICES_AT_ONCE = 4
"""A strip holds one slot of the window, so it must not flood the engine."""
LEAST_KEPT = 0.5
"""A retry with less than this share of the first reading's good text has cured nothing."""
SUSPECT = 0.5
"""What the rest of a reading is worth when some of it was invented."""
PATIENCE = 0.25
"""The share of its deadline after which a page that one retry did not cure gets no more."""

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True)
class Model:
    """The running model, and how it wants its pages."""

    engine: Supervisor
    dialect: Dialect
    target: Target
    can_ban: bool


async def _all(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like gather, but a failure stops the rest."""
    tasks = [asyncio.ensure_future(item) for item in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _lies_in(half: Slice, whole: Slice) -> bool:
    across, down = (half.left + half.right) / 2, (half.top + half.bottom) / 2
    return whole.left <= across < whole.right and whole.top <= down < whole.bottom


class PageReader:
    """Reads one page, once. A fault of the page is in the result; only OcrErrors are raised."""

    def __init__(
        self,
        model: Model,
        ingestor: Ingestor,
        settings: Settings,
        source: Source,
        options: Options,
        number: int,
    ) -> None:
        self._model, self._ingestor, self._settings = model, ingestor, settings
        self._source, self._options, self._number = source, options, number
        self._now = asyncio.get_running_loop().time
        self._deadline = self._now() + settings.page_timeout
        self._patient_until = self._now() + PATIENCE * settings.page_timeout
        self._passes = asyncio.Semaphore(SLICES_AT_ONCE)
        self._page = Page(number, PageStatus.FAILED)
        self._layer = TextLayer("")
        self._ink: InkMap
        self._warnings: list[PageWarning] = []
        self._attempts: list[Attempt] = []

    async def read(self) -> Page:
        try:
            await self._read()
        except PageError as error:
            self._warnings.append(PageWarning(error.code, error.message))
        except OcrError:
            raise
        except Exception:
            log.exception("Page %d failed unexpectedly", self._number)
            message = "The service failed on this page; its log has the cause. Please report it."
            self._warnings.append(PageWarning("internal_error", message))
        return replace(
            self._page,
            warnings=tuple(dict.fromkeys(self._warnings)),
            prompt_tokens=sum(made.prompt_tokens for made in self._attempts),
            output_tokens=sum(made.output_tokens for made in self._attempts),
        )

    async def _read(self) -> None:
        raster = await self._rasterise(self._options.rotate.degrees)
        self._page = Page(
            self._number,
            PageStatus.FAILED,
            raster.width,
            raster.height,
            raster.rotation,
            dpi=raster.dpi,
        )
        self._ink = raster.ink
        self._warnings += raster.warnings
        if not raster.slices:
            status = PageStatus.PARTIAL if raster.warnings else PageStatus.BLANK
            self._page = replace(self._page, status=status)
            return
        # The answer to a user's own prompt need not resemble the page.
        self._layer = TextLayer("" if self._options.prompt else raster.text_layer)
        whole = len(raster.slices) == 1
        parts = await _all(self._read_with_retries(part, whole) for part in raster.slices)

        blocks = [block for part in parts for block in part.blocks]
        text = visible_text(blocks)
        faults = [part.fault for part in parts if part.fault]
        if not whole and self._layer.is_missing_from(text):
            faults.append(Fault.MISMATCH)
        self._warnings += [fault.warning for fault in faults]
        if self._layer.is_dwarfed_by(text):
            self._warnings.append(EXTRA_TEXT)
        if self._options.images is Images.EMBED:
            blocks = await self._with_crops(blocks)

        status = PageStatus.PARTIAL if faults or raster.warnings else PageStatus.OK
        if not blocks and Fault.TIMEOUT in faults:
            status = PageStatus.FAILED
        score = confidence([logprob for part in parts for logprob in part.logprobs])
        self._page = replace(self._page, status=status, blocks=tuple(blocks), confidence=score)

    async def _rasterise(self, rotation: int | None, split: bool = False) -> Raster:
        with metrics.STAGE_SECONDS.labels("rasterise").time():
            return await self._ingestor.rasterise(
                self._source, self._number, self._model.target, rotation, split
            )

    async def _read_with_retries(self, part: Slice, whole: bool) -> Attempt:
        first = best = await self._read_part(part, remedies.FIRST_READING, whole)
        if first.fault is None or self._settings.benchmark_tokens:
            return first
        kept, best_remedy = self._good_length(first, part), None
        max_tokens = remedies.tokens_for_retry(first, self._layer)
        ladder = remedies.remedies_for(first, self._model.dialect, self._unavailable_remedies())
        for remedy in ladder[: self._settings.max_retries]:
            metrics.RETRIES.labels(first.fault.value).inc()
            try:
                again = await self._read_part(part, replace(remedy, max_tokens=max_tokens), whole)
            except PageError:
                continue  # What we have is still worth returning, with its own warning.
            length = 0 if max_tokens and self._rambled(again) else self._good_length(again, part)
            cured = again.fault is None and length >= LEAST_KEPT * kept
            if cured or length > self._good_length(best, part):
                best, best_remedy = again, remedy
            if cured or again.fault is Fault.TIMEOUT or self._now() > self._patient_until:
                break
        if best_remedy:
            self._warnings.append(best_remedy.warning(first.fault))
        return best

    def _rambled(self, made: Attempt) -> bool:
        endless = made.fault is Fault.TOKEN_LIMIT
        return endless and self._layer.is_dwarfed_by(visible_text(made.blocks))

    def _good_length(self, made: Attempt, part: Slice) -> float:
        if invention.exceeds_the_ink(made.blocks, self._ink, part.box):
            return 0
        return len(visible_text(made.blocks)) * (SUSPECT if made.fault is Fault.INKLESS else 1)

    def _unavailable_remedies(self) -> list[Remedy]:
        asks_for_layout = self._options.mode is Mode.LAYOUT and not self._options.prompt
        available = {
            remedies.BAN: self._model.can_ban,
            remedies.PLAIN: self._model.dialect.has_plain_prompt and asks_for_layout,
        }
        return [remedy for remedy, usable in available.items() if not usable]

    async def _read_part(self, part: Slice, remedy: Remedy, whole: bool) -> Attempt:
        pieces = [part]
        if remedy.split:
            halves = (await self._rasterise(self._page.rotation, split=True)).slices
            pieces = [half for half in halves if _lies_in(half, part)]
        attempts = await _all(self._ask(piece, remedy) for piece in pieces)
        result = Attempt(
            blocks=[block for made in attempts for block in made.blocks],
            fault=next((made.fault for made in attempts if made.fault), None),
            loop=next((made.loop for made in attempts if made.loop), None),
            logprobs=[logprob for made in attempts for logprob in made.logprobs],
        )
        if not self._options.prompt:
            await self._remove_inventions(result, part)
        if result.fault is None:
            text = visible_text(result.blocks)
            if whole and self._layer.is_missing_from(text):
                result.fault = Fault.MISMATCH
            elif not text or not all(made.blocks for made in attempts):
                result.fault = Fault.NO_TEXT
        return result

    async def _remove_inventions(self, result: Attempt, part: Slice) -> None:
        repeats = Repeats(result.blocks)
        if result.fault is None and (allowed := await self._real_copies(repeats, part)):
            result.blocks, result.fault = repeats.limited_to(allowed), Fault.REPEATS
        blocks = invention.without_inkless(result.blocks, self._ink, part.box, self._layer)
        if blocks != result.blocks or invention.exceeds_the_ink(blocks, self._ink, part.box):
            result.blocks, result.fault = blocks, result.fault or Fault.INKLESS

    async def _real_copies(self, repeats: Repeats, part: Slice) -> dict[str, int]:
        """For each sentence that was written too often, how many copies to keep."""
        if refuted := repeats.refuted_by(self._layer):
            return refuted
        if doubtful := repeats.doubtful(self._layer):
            room = await self._ingestor.most_letters(
                self._source, self._number, self._model.target, self._page.rotation, part.box
            )
            if repeats.letter_count > room:
                return doubtful
        return {}

    async def _ask(self, piece: Slice, remedy: Remedy) -> Attempt:
        dialect, settings = self._model.dialect, self._settings
        mode = Mode.PLAIN if remedy.plain else self._options.mode
        ban = Ban(dialect.ban_size, dialect.ban_window, dialect.ban_exempt)
        limits = filter(None, (settings.max_output_tokens, remedy.max_tokens))
        generation = Generation(
            prompt=dialect.prompt(mode, self._options.prompt),
            image=piece.image,
            chat=dialect.chat,
            processor_args=dialect.processor_args(self._model.target.side),
            max_tokens=settings.benchmark_tokens or min(limits, default=None),
            ignore_eos=settings.benchmark_tokens is not None,
            temperature=remedies.RETRY_TEMPERATURE if remedy.sample else 0.0,
            repetition_penalty=remedies.RETRY_REPETITION_PENALTY if remedy.sample else 1.0,
            ban=ban if remedy.ban else None,
            logprobs=self._options.confidence,
        )
        async with self._passes:
            made = await attempt(
                self._model.engine,
                dialect,
                generation,
                piece,
                mode=mode,
                text_layer=self._layer.text,
                deadline=self._deadline,
            )
        self._attempts.append(made)
        return made

    async def _with_crops(self, blocks: list[Block]) -> list[Block]:
        figures = [
            index
            for index, block in enumerate(blocks)
            if block.type is BlockType.FIGURE and block.boxes
        ]
        if not figures:
            return blocks
        boxes = [blocks[index].boxes[0] for index in figures]
        try:
            crops = await self._ingestor.crop(
                self._source, self._number, self._model.target, self._page.rotation, boxes
            )
        except PageError as error:
            self._warnings.append(PageWarning("figures_missing", error.message))
            return blocks
        for index, crop in zip(figures, crops, strict=True):
            uri = "data:image/jpeg;base64," + base64.b64encode(crop).decode()
            blocks[index] = replace(blocks[index], image=uri)
        return blocks
