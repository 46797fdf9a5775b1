"""One pass of the model over one image: ask, watch for a loop, parse."""

import asyncio
import math
from bisect import bisect_left, bisect_right
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from itertools import accumulate

from ocrserve import metrics
from ocrserve.dialects import Dialect, Parsed
from ocrserve.document import Block, Box
from ocrserve.engine.base import Generation
from ocrserve.ingest import Slice
from ocrserve.options import Mode
from ocrserve.pipeline.drafting import count_drafts, draft_for
from ocrserve.pipeline.judge import Fault
from ocrserve.pipeline.loops import Loop, LoopWatch
from ocrserve.pipeline.supervisor import Supervisor
from ocrserve.witness import Line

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
    text: str = ""
    """The raw answer, up to where it began to loop."""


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


def _blocks(
    dialect: Dialect, text: str, mode: Mode, tokens: list[tuple[int, float]], part: Box
) -> list[Block]:
    parsed = dialect.parse(text, mode)
    return [
        replace(block, boxes=tuple(_on_page(box, part) for box in block.boxes))
        for block in (_scored(parsed, tokens) if tokens else parsed.blocks)
    ]


async def attempt(
    engine: Supervisor,
    dialect: Dialect,
    generation: Generation,
    part: Slice,
    *,
    mode: Mode,
    text_layer: str,
    deadline: float,
    witness: Awaitable[Sequence[Line]] | None = None,
    known_lines: Sequence[Line] = (),
    run: Callable[..., Awaitable[list[Block]]] = asyncio.to_thread,
) -> Attempt:
    """Whatever goes wrong with the writing, what was written well comes back.

    `witness` gives the page's lines, from which the answer is drafted. It may be shared, may
    resolve while the model writes, and must not raise. Until then, `known_lines` serve.
    `run` calls the parser away from the event loop, which a large table would hold up.
    """
    if engine.drafting:
        draft = draft_for(dialect, generation.prompt, part.box, witness, known_lines)
        generation = replace(generation, draft=draft)
    result, watch = Attempt(), LoopWatch(text_layer)
    tokens: list[tuple[int, float]] = []
    with metrics.STAGE_SECONDS.labels("model").time():
        try:
            async with (
                asyncio.timeout_at(deadline),
                aclosing(engine.generate(generation)) as chunks,
            ):
                async for chunk in chunks:
                    result.prompt_tokens = chunk.prompt_tokens
                    result.output_tokens += chunk.tokens
                    tokens += chunk.logprobs
                    count_drafts(chunk)
                    if chunk.finish == "length" and not generation.ignore_eos:
                        result.fault = Fault.TOKEN_LIMIT
                    # A benchmark records the verdict, and still writes all its tokens.
                    if watch.feed(chunk.text) and not generation.ignore_eos:
                        break
        except TimeoutError:
            result.fault = Fault.TIMEOUT
    metrics.TOKENS.labels("prompt").inc(result.prompt_tokens)
    metrics.TOKENS.labels("output").inc(result.output_tokens)

    text = result.text = watch.good_text
    if watch.loop:
        result.fault, result.loop = Fault.LOOP, watch.loop
        metrics.LOOPS.inc()
        kept = bisect_left(list(accumulate(length for length, _ in tokens)), len(text))
        del tokens[kept + 1 :]
    with metrics.STAGE_SECONDS.labels("parse").time():
        result.blocks = await run(_blocks, dialect, text, mode, tokens, part.box)
    result.logprobs = [logprob for _, logprob in tokens]
    return result
