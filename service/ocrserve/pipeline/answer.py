"""The model's raw answer, taken from the engine and stopped if it loops."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, field

from ocrserve import metrics
from ocrserve.dialects import Dialect
from ocrserve.document import Box
from ocrserve.engine.base import Chunk, Generation
from ocrserve.options import Mode
from ocrserve.pipeline.drafting import count_drafts
from ocrserve.pipeline.faults import Fault
from ocrserve.pipeline.loops import LoopWatch
from ocrserve.pipeline.supervisor import Supervisor


@dataclass
class Answer:
    """Holds all that a worker needs to parse it."""

    dialect: Dialect
    mode: Mode
    part: Box
    watch: LoopWatch
    ending: str = ""
    """The last chunk. With nothing left to stop, the event loop need not search it for a loop."""
    tokens: list[tuple[int, float]] = field(default_factory=list)
    fault: Fault | None = None
    prompt_tokens: int = 0
    output_tokens: int = 0

    async def take(self, engine: Supervisor, generation: Generation, deadline: float) -> None:
        with metrics.STAGE_SECONDS.labels("model").time():
            try:
                async with (
                    asyncio.timeout_at(deadline),
                    aclosing(engine.generate(generation)) as chunks,
                ):
                    async for chunk in chunks:
                        self._add(chunk)
                        if generation.ignore_eos:
                            continue  # A benchmark records the verdict, and writes all its tokens.
                        if chunk.finish == "length":
                            self.fault = Fault.TOKEN_LIMIT
                        if self.watch.loop:
                            break
            except TimeoutError:
                self.fault = Fault.TIMEOUT
        metrics.TOKENS.labels("prompt").inc(self.prompt_tokens)
        metrics.TOKENS.labels("output").inc(self.output_tokens)

    def _add(self, chunk: Chunk) -> None:
        self.prompt_tokens = chunk.prompt_tokens
        self.output_tokens += chunk.tokens
        self.tokens += chunk.logprobs
        count_drafts(chunk)
        if chunk.finish:
            self.ending = chunk.text
        else:
            self.watch.feed(chunk.text)
