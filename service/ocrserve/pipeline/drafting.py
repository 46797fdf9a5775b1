"""A page's draft, and the check at start-up that drafts leave the model's answer as it is."""

import asyncio
import logging
import math
from bisect import bisect_right
from collections.abc import Awaitable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from itertools import accumulate

from rapidfuzz.distance import Prefix

from ocrserve import metrics
from ocrserve.dialects import DIALECTS, Dialect
from ocrserve.dialects.draft_scripts import notation_of, write_script
from ocrserve.document import Box
from ocrserve.engine import progress
from ocrserve.engine.base import Chunk, Draft, EngineInfo, Generation
from ocrserve.errors import PageError
from ocrserve.options import Mode
from ocrserve.pipeline import known_image
from ocrserve.pipeline.supervisor import Supervisor
from ocrserve.witness import Line
from ocrserve_vllm.drafts.script import START_MARK

CHECKED_TOKENS = 48
ROUNDING = {"float32": 0.02}
HALF_PRECISION_ROUNDING = 0.5
"""How far a log-probability may move: four steps of bf16 at the size of a confident logit."""

log = logging.getLogger(__name__)


def draft_for(
    dialect: Dialect,
    prompt: str,
    part: Box,
    witness: Awaitable[Sequence[Line]] | None,
    known_lines: Sequence[Line] = (),
) -> Draft:
    plain = dialect.has_plain_prompt and prompt == dialect.prompt(Mode.PLAIN)
    notation = notation_of(dialect, plain)

    def script(lines: Sequence[Line]) -> str:
        return write_script(notation, part, lines or known_lines)

    return Draft(script, None if witness is None else asyncio.ensure_future(witness))


def count_drafts(chunk: Chunk) -> None:
    if chunk.drafted:
        metrics.DRAFT_TOKENS.labels("accepted").inc(chunk.accepted)
        metrics.DRAFT_TOKENS.labels("rejected").inc(chunk.drafted - chunk.accepted)


@dataclass
class _Answer:
    text: str = ""
    tokens: list[tuple[int, float]] = field(default_factory=list)
    accepted: int = 0


async def _read(engine: Supervisor, generation: Generation) -> _Answer:
    answer = _Answer()
    async with engine.guard(), aclosing(engine.generate(generation)) as chunks:
        async for chunk in chunks:
            answer.text += chunk.text
            answer.tokens += chunk.logprobs
            answer.accepted += chunk.accepted
    return answer


def _distance(plain: _Answer, drafted: _Answer) -> float:
    """How far the log-probabilities moved, up to and with the first token that differs."""
    common = Prefix.similarity(plain.text, drafted.text)
    compared = bisect_right(list(accumulate(length for length, _ in plain.tokens)), common) + 1
    pairs = zip(plain.tokens[:compared], drafted.tokens, strict=False)
    moves = [abs(one - other) for (_, one), (_, other) in pairs]
    if plain.text != drafted.text and compared <= len(plain.tokens):
        # Rounding can only break a tie. The rival had at most the probability that was left.
        logprob = plain.tokens[compared - 1][1]
        moves.append(logprob - math.log(-math.expm1(logprob)) if logprob < 0 else math.inf)
    return math.inf if any(map(math.isnan, moves)) else max(moves, default=0.0)


async def _disagreement(engine: Supervisor, info: EngineInfo) -> str | None:
    progress.enter(progress.Stage.KNOWN_IMAGE)
    dialect, image = DIALECTS[info.architecture], known_image.draw()
    generation = Generation(
        prompt=dialect.prompt(Mode.LAYOUT),
        image=dialect.tiler(max(image.size))(image) if info.takes_views else image,
        chat=dialect.chat,
        processor_args=dialect.processor_args(max(image.size)),
        max_tokens=CHECKED_TOKENS,
        logprobs=True,
    )
    try:
        plain = await _read(engine, generation)
        # The answer itself is the script, so that whole drafts are accepted.
        draft = Draft(lambda _: START_MARK + plain.text)
        drafted = await _read(engine, replace(generation, draft=draft))
    except PageError as error:
        return f"they could not be checked. {error.message}"
    distance = _distance(plain, drafted)
    if distance > ROUNDING.get(info.dtype, HALF_PRECISION_ROUNDING):
        return f"they change the known image's log-probabilities by up to {distance:.2g}"
    log.info(
        "Drafts are on: they gave %d of the known image's %d tokens, and moved none by over %.2g",
        drafted.accepted, len(drafted.tokens), distance,
    )  # fmt: skip
    return None


async def start_drafts(engine: Supervisor, info: EngineInfo) -> EngineInfo:
    """Let pages be drafted if the engine can and passes the check. Returns `info` as it now is."""
    if info.drafts and (reason := await _disagreement(engine, info)):
        info = replace(info, drafts=False, drafts_fallback_reason=reason)
    if info.drafts_fallback_reason:
        log.warning("Drafts are off: %s", info.drafts_fallback_reason)
    engine.drafting = info.drafts
    metrics.DRAFTS_ACTIVE.set(info.drafts)
    metrics.DRAFTS_FALLBACK.set(info.drafts_fallback_reason is not None)
    return info
