"""One part of a page, which is most often the whole page: ask, judge and mend, retry."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from ocrserve import metrics
from ocrserve.boxes import WHOLE_PAGE
from ocrserve.dialects import Dialect
from ocrserve.document import Box, Origin
from ocrserve.engine.base import Ban, Generation
from ocrserve.errors import PageError
from ocrserve.ingest import Ingestor, Slice, Survey, Target, View
from ocrserve.judge import Finding, Verdict, judge, locate, transcribe
from ocrserve.lines import LineReader
from ocrserve.options import Mode, Options
from ocrserve.pipeline import remedies
from ocrserve.pipeline.answer import Answer
from ocrserve.pipeline.attempt import Attempt, count, parse
from ocrserve.pipeline.drafting import draft_for
from ocrserve.pipeline.faults import Fault
from ocrserve.pipeline.loops import LoopWatch
from ocrserve.pipeline.remedies import Outcome, Remedy
from ocrserve.pipeline.supervisor import Supervisor
from ocrserve.settings import Settings
from ocrserve.witness import Line, Witness, within

PATIENCE = 0.25
"""The share of its deadline after which a page that one retry did not cure gets no more."""

T = TypeVar("T")
Judging = Callable[[Attempt], Verdict]
Scanned = tuple[Line, ...] | None
"""The line reader's lines for a part. None if it was needed, and is off or has failed."""


@dataclass(frozen=True)
class Model:
    """The running model, and how it wants its pages."""

    engine: Supervisor
    dialect: Dialect
    target: Target
    can_ban: bool


@dataclass(frozen=True)
class Readers:
    """All that takes part in reading a page. Without a model, only `mode=fast` can be read."""

    model: Model | None
    target: Target
    ingestor: Ingestor
    line_reader: LineReader
    settings: Settings


@dataclass(frozen=True)
class PageTask:
    readers: Readers
    options: Options
    survey: Survey
    started: float
    """By the event loop's clock."""
    words: bool = True
    """Whether anyone wants the blocks' word boxes."""
    attempts: list[Attempt] = field(default_factory=list)
    """Every pass of the model so far, for its tokens."""

    @property
    def model(self) -> Model:
        assert self.readers.model is not None
        return self.readers.model


def wants_witness(options: Options) -> bool:
    """The answer to a user's own prompt need not resemble the page."""
    is_wanted = options.verify or options.needs_words
    return options.mode is Mode.FAST or (not options.prompt and is_wanted)


async def read_part(task: PageTask, box: Box) -> Outcome:
    view = await task.readers.ingestor.view(task.survey, box)
    beside = asyncio.ensure_future(_witness(task, task.survey, view, box))
    try:
        late_lines = None if view.unread is None else _lines_of(beside)
        answer = await _ask(task, view.slice, remedies.FIRST_READING, late_lines)
        witness = await beside
    finally:
        beside.cancel()
    first = await _in_worker(task, _parse_and_judge, answer, _judging(task, witness))
    _record(task, first.reading)
    if task.readers.settings.benchmark_tokens:
        return first
    if Finding.MISMATCH in first.verdict.findings:
        first, witness = await _second_opinion(task, first, witness)
    return await _retry(task, first, witness)


async def scanned_lines(task: PageTask, box: Box) -> Scanned:
    return await _read_lines(task, await task.readers.ingestor.view(task.survey, box))


async def transcribed(task: PageTask, parts: Sequence[Scanned]) -> Outcome:
    """`mode=fast` lays out the whole page, since lines and paragraphs run across its parts."""
    survey, complete = task.survey, None not in parts
    read = (line for part in parts for line in part or ())
    whole = survey.witness((*survey.lines, *read), complete=complete)
    return Outcome(Attempt(), await _in_worker(task, transcribe, whole, survey.links, task.words))


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The results in order. The first failure stops the rest, and is raised by itself."""
    items = list(work)
    if len(items) == 1:  # Most pages have one part, and a task costs turns of the event loop.
        return [await items[0]]
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(item) for item in items]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]


async def _witness(task: PageTask, survey: Survey, view: View, box: Box) -> Witness:
    """The PDF's own lines, and what the line reader makes of the ink that those do not explain."""
    # The model sees only this part of a line, and would get the rest put back a second time.
    typed = survey.lines if box == WHOLE_PAGE else tuple(within(survey.lines, box))
    scanned = await _read_lines(task, view)
    return survey.witness(typed + (scanned or ()), box, scanned is not None)


async def _read_lines(task: PageTask, view: View) -> Scanned:
    if view.unread is None:
        return ()
    if (reader := task.readers.line_reader).device != "off":
        with metrics.STAGE_SECONDS.labels("line_reader").time(), suppress(PageError):
            return await reader.read(view.unread, view.slice.box, task.survey.drawing.source.path)
    return None


def _lines_of(witness: asyncio.Future[Witness]) -> asyncio.Future[Sequence[Line]]:
    """For drafts. There are none if the witness fails, or has nothing that the survey lacked."""
    lines: asyncio.Future[Sequence[Line]] = asyncio.get_running_loop().create_future()

    def deliver(done: asyncio.Future[Witness]) -> None:
        found = () if done.cancelled() or done.exception() else done.result().lines
        lines.set_result(found if any(line.source is Origin.LINE_READER for line in found) else ())

    witness.add_done_callback(deliver)
    return lines


async def _in_worker(task: PageTask, function: Callable[..., T], *args: Any) -> T:
    owner = task.survey.drawing.source.path
    with metrics.STAGE_SECONDS.labels("judge").time():
        return await task.readers.ingestor.run(function, *args, owner=owner)


def _judging(task: PageTask, witness: Witness) -> Judging:
    if not wants_witness(task.options):
        return _as_read
    given: dict[str, Any] = {"witness": witness, "links": task.survey.links, "words": task.words}
    if not task.options.verify:
        return partial(_located, **given)
    return partial(_judged, model_is_stronger=task.model.dialect.outreads_line_reader, **given)


def _as_read(reading: Attempt) -> Verdict:
    return Verdict(reading.blocks)


def _located(reading: Attempt, **given: Any) -> Verdict:
    return locate(reading.blocks, **given)


def _judged(reading: Attempt, **given: Any) -> Verdict:
    return judge(reading.blocks, empty_tables=reading.empty_tables, **given)


def _parse_and_judge(answer: Answer, judging: Judging) -> Outcome:
    """In one call, since each visit to a worker wakes the event loop and moves the blocks twice."""
    reading = parse(answer)
    return Outcome(reading, judging(reading))


async def _judge(task: PageTask, reading: Attempt, witness: Witness) -> Verdict:
    return await _in_worker(task, _judging(task, witness), reading)


async def _second_opinion(
    task: PageTask, first: Outcome, witness: Witness
) -> tuple[Outcome, Witness]:
    """A text layer can be wrong in ways that only the print shows."""
    survey = task.survey.without_layer()
    view = await task.readers.ingestor.view(survey, witness.area)
    printed = await _witness(task, survey, view, witness.area)
    verdict = await _judge(task, first.reading, printed)
    if verdict.confirmed > max(first.verdict.confirmed, verdict.errors):
        return Outcome(first.reading, verdict), printed
    return first, witness


async def _retry(task: PageTask, first: Outcome, witness: Witness) -> Outcome:
    if first.cause is None:
        return first
    settings, best = task.readers.settings, first
    region = remedies.failed_region(first, witness)
    ladder = remedies.remedies_for(first, task.model.dialect, _unavailable(task, region, witness))
    for remedy in ladder[: settings.max_retries]:
        metrics.RETRIES.labels(str(first.cause)).inc()
        try:
            passes = await _ask_again(task, region, remedy, witness)
            reading = remedies.spliced(first.reading, passes, region, witness.area)
            again = Outcome(reading, await _judge(task, reading, witness))
        except PageError:
            continue  # What we have is still worth returning, with its own warning.
        if remedies.is_better(again, best) and not remedies.drops_a_line(again, best, witness):
            best = replace(again, retried=remedy.warning(first.cause))
        elapsed = asyncio.get_running_loop().time() - task.started
        if best.cause is None or elapsed > PATIENCE * settings.page_timeout:
            break
    return best


def _unavailable(task: PageTask, region: Box, witness: Witness) -> list[Remedy]:
    asks_for_layout = task.options.mode is Mode.LAYOUT and not task.options.prompt
    available = {
        remedies.BAN: task.model.can_ban,
        remedies.PLAIN: task.model.dialect.has_plain_prompt and asks_for_layout,
        remedies.CLOSE_UP: region != witness.area,
    }
    return [remedy for remedy, usable in available.items() if not usable]


async def _ask_again(task: PageTask, region: Box, remedy: Remedy, witness: Witness) -> Attempt:
    ingestor = task.readers.ingestor
    lines: asyncio.Future[Sequence[Line]] = asyncio.get_running_loop().create_future()
    lines.set_result(witness.lines)

    async def ask(box: Box) -> Attempt:
        piece = (await ingestor.view(task.survey, box)).slice
        limited = replace(remedy, max_tokens=remedies.token_limit(witness, box))
        answer = await _ask(task, piece, limited, lines)
        made = await ingestor.run(parse, answer, owner=task.survey.drawing.source.path)
        _record(task, made)
        if remedy.plain:
            made.blocks = [replace(block, boxes=(box,)) for block in made.blocks]
        return made

    boxes = await ingestor.split(task.survey, region) if remedy.split else (region,)
    passes = await together(map(ask, boxes))
    return Attempt(
        blocks=[block for made in passes for block in made.blocks],
        fault=next((made.fault for made in passes if made.fault), None),
        loop=next((made.loop for made in passes if made.loop), None),
        logprobs=[logprob for made in passes for logprob in made.logprobs],
        empty_tables=[box for made in passes for box in made.empty_tables],
    )


async def _ask(
    task: PageTask, piece: Slice, remedy: Remedy, lines: Awaitable[Sequence[Line]] | None
) -> Answer:
    """The answer is drafted from `lines`, and from the survey's while there are none."""
    model, settings, options = task.model, task.readers.settings, task.options
    dialect = model.dialect
    mode = Mode.PLAIN if remedy.plain else options.mode
    limits = filter(None, (settings.max_output_tokens, remedy.max_tokens))
    generation = Generation(
        prompt=dialect.prompt(mode, options.prompt),
        image=piece.image,
        chat=dialect.chat,
        processor_args=dialect.processor_args(model.target.side),
        max_tokens=settings.benchmark_tokens or min(limits, default=None),
        ignore_eos=settings.benchmark_tokens is not None,
        temperature=remedies.RETRY_TEMPERATURE if remedy.sample else 0.0,
        repetition_penalty=remedies.RETRY_REPETITION_PENALTY if remedy.sample else 1.0,
        ban=Ban(dialect.ban_size, dialect.ban_window, dialect.ban_exempt) if remedy.ban else None,
        logprobs=options.confidence,
    )
    if model.engine.drafting:
        draft = draft_for(dialect, generation.prompt, piece.box, lines, task.survey.lines)
        generation = replace(generation, draft=draft)
    watch = LoopWatch("\n".join(line.text for line in task.survey.lines))
    answer = Answer(dialect, mode, piece.box, watch)
    await answer.take(model.engine, generation, task.started + settings.page_timeout)
    return answer


def _record(task: PageTask, made: Attempt) -> None:
    count(made)
    task.attempts.append(made)
    # A picture is an answer: pressed for text, the model would make some up.
    if not made.blocks:
        made.fault = made.fault or Fault.NO_TEXT
