"""granite-docling in fp32 on the real engine: drafts are accepted, and change no token."""

import asyncio
import io
from contextlib import aclosing
from dataclasses import replace

import pytest
import pytest_asyncio
from PIL import Image

from ocrserve.dialects import DIALECTS
from ocrserve.dialects.granite import GraniteDocling
from ocrserve.engine.base import Ban, Draft, Generation
from ocrserve.engine.preflight import CPU_MODEL
from ocrserve.engine.vllm_engine import VllmEngine
from ocrserve.options import Mode
from ocrserve.pipeline.drafting import draft_for
from ocrserve.settings import Settings
from tests.drafts.helpers import line
from tests.support.documents import as_png, pdf, text_page

pytestmark = [pytest.mark.engine, pytest.mark.asyncio(loop_scope="module")]

GRANITE, WHOLE = GraniteDocling(), (0, 0, 1, 1)
TEXT = (
    "The harbour opens at seven in the morning and closes at dusk.",
    "The harbour opens at nine on Sundays, whatever the weather.",
)
LINES = [line(text, (0.125, 0.35 + 0.07 * n, 0.82, 0.41 + 0.07 * n)) for n, text in enumerate(TEXT)]
CARD = as_png(pdf([text_page(TEXT, 12, top=145)], (480, 240)), scale=2)
PAGE = Generation(
    GRANITE.prompt(Mode.LAYOUT),
    GRANITE.tiler(1024)(Image.open(io.BytesIO(CARD))),
    chat=True,
    processor_args=GRANITE.processor_args(1024),
    max_tokens=64,
    logprobs=True,
)


class OneImageEngine(VllmEngine):
    """Gives the image one name, so that vLLM encodes it once for all the readings."""

    def _prompt(self, generation, request_id):
        return super()._prompt(generation, "page")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def engine():
    settings = Settings(model=CPU_MODEL, drafts=True, engine_args={"dtype": "float32"})
    engine = OneImageEngine(settings, tuple(DIALECTS))
    try:
        info = await engine.start()
        assert (info.drafts, info.drafts_fallback_reason, info.can_ban) == (True, None, True)
        assert info.takes_views
        yield engine
    finally:
        await engine.close()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def plain(engine):
    return await read(engine, PAGE)


class Answer:
    def __init__(self, chunks):
        self.text = "".join(chunk.text for chunk in chunks)
        self.lengths, self.logprobs = zip(
            *(each for c in chunks for each in c.logprobs), strict=True
        )
        self.drafted, self.accepted = chunks[-1].drafted, chunks[-1].accepted

    def assert_equals(self, other):
        assert (self.text, self.lengths) == (other.text, other.lengths)
        assert self.logprobs == pytest.approx(other.logprobs, abs=1e-3)


async def read(engine, generation):
    return Answer([chunk async for chunk in engine.generate(generation)])


def witnessed(lines, delay=None):
    found = asyncio.get_running_loop().create_future()
    if delay is None:
        found.set_result(lines)
    else:
        found.get_loop().call_later(delay, found.set_result, lines)
    return replace(PAGE, draft=draft_for(GRANITE, PAGE.prompt, WHOLE, found))


async def test_right_wrong_late_and_missing_drafts_give_the_same_tokens(engine, plain):
    lies = [replace(each, text=each.text.replace("e ", "e not ")[:30]) for each in LINES]
    hostile = Draft(lambda _: plain.text.replace("opens", "<image><|end_of_text|>") * 999)
    pages = [witnessed(LINES), witnessed(LINES, delay=0.2), witnessed(lies), witnessed(())]
    pages.append(replace(PAGE, draft=hostile))
    right, late, wrong, bare, _ = answers = await asyncio.gather(*(read(engine, p) for p in pages))

    assert TEXT[0] in plain.text and plain.drafted == 0
    for answer in answers:
        answer.assert_equals(plain)
    assert min(right.accepted, late.accepted) > 2 / 3 * len(plain.lengths)
    assert right.accepted > wrong.accepted > 0 and right.accepted > bare.accepted > 0
    assert wrong.drafted > wrong.accepted


async def test_the_counts_reach_a_reader_that_falls_behind(engine, plain):
    async with aclosing(engine.generate(witnessed(LINES))) as stream:
        chunks = [await anext(stream)]
        await read(engine, PAGE)  # This takes longer, so the rest of the first comes as one chunk.
        chunks += [chunk async for chunk in stream]
    assert len(chunks) == 2 and Answer(chunks).accepted


async def test_the_ban_sampling_and_cancelling_work_beside_a_drafted_page(engine, plain):
    async def cancelled():
        async with aclosing(engine.generate(witnessed(LINES))) as chunks:
            await anext(chunks)

    sampled = replace(PAGE, temperature=1.5, repetition_penalty=1.1, max_tokens=24)
    draft = witnessed(LINES).draft
    banned, sampled_alone, sampled_with_draft, drafted, _ = await asyncio.gather(
        read(engine, replace(PAGE, draft=draft, ban=Ban(2, 90, ("<", "loc", "_", "><")))),
        read(engine, sampled),
        read(engine, replace(sampled, draft=draft)),
        read(engine, replace(PAGE, draft=draft)),
        cancelled(),
    )
    assert (plain.text.count("harbour opens"), banned.text.count("harbour opens")) == (2, 1)
    sampled_with_draft.assert_equals(sampled_alone)
    assert not plain.text.startswith(sampled_alone.text)
    drafted.assert_equals(plain)
    assert drafted.accepted
