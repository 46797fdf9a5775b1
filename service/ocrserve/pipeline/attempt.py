"""One pass of the model over one image, as blocks on the page."""

import asyncio
import math
import time
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from ocrserve import metrics
from ocrserve.dialects import Dialect, Parsed
from ocrserve.document import Block, Box
from ocrserve.engine.base import Generation
from ocrserve.ingest import Slice
from ocrserve.options import Mode
from ocrserve.pipeline.answer import Answer
from ocrserve.pipeline.judge import Fault
from ocrserve.pipeline.loops import Loop, LoopWatch
from ocrserve.pipeline.supervisor import Supervisor

DECIMALS = 4


@dataclass
class Attempt:
    blocks: list[Block] = field(default_factory=list)
    """With boxes as fractions of the whole page."""
    fault: Fault | None = None
    loop: Loop | None = None
    logprobs: list[float] = field(default_factory=list)
    prompt_tokens: int = 0
    output_tokens: int = 0
    parse_seconds: float = 0.0
    empty_tables: list[Box] = field(default_factory=list)


def confidence(logprobs: Sequence[float]) -> float | None:
    """The geometric mean of the tokens' probabilities."""
    return round(math.exp(sum(logprobs) / len(logprobs)), DECIMALS) if logprobs else None


def _scored(parsed: Parsed, tokens: list[tuple[int, float]]) -> list[Block]:
    ends = list(accumulate(length for length, _ in tokens))
    logprobs = [logprob for _, logprob in tokens]
    return [
        replace(
            block,
            confidence=confidence(logprobs[bisect_right(ends, start) : bisect_left(ends, end) + 1]),
        )
        for block, (start, end) in zip(parsed.blocks, parsed.spans, strict=True)
    ]


def _on_page(box: Box, part: Box) -> Box:
    def between(start: float, end: float, share: float) -> float:
        # A slice that was padded reaches past the page's edges.
        return round(min(max(start + share * (end - start), 0.0), 1.0), DECIMALS)

    left, right = (between(*part[::2], share) for share in box[::2])
    top, bottom = (between(*part[1::2], share) for share in box[1::2])
    return left, top, right, bottom


def parse(answer: Answer) -> Attempt:
    """Whatever went wrong with the writing, what was written well comes back."""
    started, watch, tokens = time.monotonic(), answer.watch, answer.tokens
    loop, text = watch.feed(answer.ending), watch.good_text
    if loop:
        kept = bisect_left(list(accumulate(length for length, _ in tokens)), len(text))
        tokens = tokens[: kept + 1]
    parsed = answer.dialect.parse(text, answer.mode)
    blocks = [
        replace(block, boxes=tuple(_on_page(box, answer.part) for box in block.boxes))
        for block in (_scored(parsed, tokens) if tokens else parsed.blocks)
    ]
    return Attempt(
        blocks,
        fault=Fault.LOOP if loop else answer.fault,
        loop=loop,
        logprobs=[logprob for _, logprob in tokens],
        prompt_tokens=answer.prompt_tokens,
        output_tokens=answer.output_tokens,
        parse_seconds=time.monotonic() - started,
        empty_tables=[_on_page(box, answer.part) for box in parsed.empty_tables],
    )


def count(made: Attempt) -> None:
    """Apart from `parse`, since a worker's metrics reach nobody."""
    metrics.STAGE_SECONDS.labels("parse").observe(made.parse_seconds)
    if made.loop:
        metrics.LOOPS.inc()


async def attempt(
    engine: Supervisor,
    dialect: Dialect,
    generation: Generation,
    part: Slice,
    *,
    mode: Mode,
    text_layer: str,
    deadline: float,
) -> Attempt:
    answer = Answer(dialect, mode, part.box, LoopWatch(text_layer))
    await answer.take(engine, generation, deadline)
    made = await asyncio.to_thread(parse, answer)
    count(made)
    return made
