"""Our side: the whole service on a socket, with every check on, and its decoder alone."""

import asyncio
import socket
import time
from collections import Counter
from typing import Any

import httpx
import uvicorn

from benchmarks.sides.job import ALONE_REPEATS, WARM_UP_PAGES, WARM_UP_TOKENS, Job
from ocrserve import logs
from ocrserve.app import create_app
from ocrserve.dialects import DIALECTS, Dialect
from ocrserve.engine.base import Ban, Generation
from ocrserve.engine.vllm_engine import VllmEngine
from ocrserve.pipeline.loops import LoopWatch
from ocrserve.settings import Settings

BANNED_SHARE = 0.03


class Engine(VllmEngine):
    """Also takes token ids in place of an image, to run the decoder alone."""

    def _prompt(self, generation: Generation, request_id: str) -> dict[str, Any]:
        if isinstance(generation.image, list):
            return {"prompt_token_ids": generation.image}
        return super()._prompt(generation, request_id)


async def decode(
    engine: Engine, prompt: list[int], tokens: int, ban: Ban | None = None
) -> tuple[int, bool]:
    """The number of tokens written, and whether they looped."""
    watch, written = LoopWatch(), 0
    generation = Generation("", prompt, max_tokens=tokens, ignore_eos=True, ban=ban)
    async for chunk in engine.generate(generation):
        written += chunk.tokens
        watch.feed(chunk.text)
    return written, watch.loop is not None


async def run_decoder(job: Job, engine: Engine, dialect: Dialect) -> None:
    ban = Ban(dialect.ban_size, dialect.ban_window, dialect.ban_exempt)
    await decode(engine, job.text_prompts(1)[0], ban.window, ban)
    prompts, every = job.text_prompts(job.stock_pages), round(1 / BANNED_SHARE)
    bans = [None if index % every else ban for index in range(len(prompts))]
    with job.timed("decoder", len(prompts)) as notes:
        results = await asyncio.gather(
            *(decode(engine, ids, job.tokens, ban) for ids, ban in zip(prompts, bans, strict=True))
        )
        notes |= {"banned": bans.count(ban), "looped": sum(looped for _, looped in results)}
    job.check_lengths([written for written, _ in results])


async def post(
    job: Job, client: httpx.AsyncClient, pages: int, scans: bool = False, **options: str
) -> dict[str, Any]:
    document = job.scans(pages) if scans else job.document(pages)
    started, busy = time.perf_counter(), time.thread_time()
    response = await client.post("/ocr", files={"file": ("pages.pdf", document)}, data=options)
    seconds, busy = time.perf_counter() - started, time.thread_time() - busy
    reply = response.raise_for_status().json()
    usage = reply["usage"]
    # No page can exceed the limit, so this total means that every page reached it.
    job.check_lengths([usage["output_tokens"] / pages])
    verdicts = Counter(warning["code"] for page in reply["pages"] for warning in page["warnings"])
    return {
        "pages": len(reply["pages"]),
        "seconds": seconds,
        "prompt_tokens": usage["prompt_tokens"] // pages,
        "event_loop_busy": round(busy / seconds, 2),
        "verdicts": verdicts,
    }


async def measure(job: Job, client: httpx.AsyncClient, engine: Engine, dialect: Dialect) -> None:
    job.record("info", (await client.get("/info")).json())
    if job.on_cpu:
        await decode(engine, job.text_prompts(1)[0][:16], WARM_UP_TOKENS)
        job.record("service", await post(job, client, job.pages))
        return
    await post(job, client, 2 * WARM_UP_PAGES)
    job.record("service", await post(job, client, job.pages))
    seconds = [(await post(job, client, 1))["seconds"] for _ in range(ALONE_REPEATS)]
    job.record("alone", {"pages": 1, "seconds": min(seconds), "each": seconds})
    await run_decoder(job, engine, dialect)
    await post(job, client, WARM_UP_PAGES, scans=True)
    job.record("scans", await post(job, client, job.stock_pages, scans=True))
    job.record("unrotated", await post(job, client, job.stock_pages, scans=True, rotate="0"))


async def serve(job: Job, measure: Any = measure) -> None:
    settings = Settings(
        model=job.model,
        stand_in=True,
        benchmark_tokens=job.tokens,
        engine_args=job.engine_args,
        render_side=job.render_side if job.on_cpu else None,
        data_dir=job.scratch / "data",
    )
    logs.configure("text", "info")
    engine = Engine(settings, tuple(DIALECTS))
    app = create_app(settings, engine)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            async with httpx.AsyncClient(base_url=url, timeout=None, trust_env=False) as client:
                await client.get("/healthz")
                pipeline = app.state.pipeline
                await pipeline.wait_until_started()
                await measure(job, client, engine, DIALECTS[pipeline.info.architecture])
        finally:
            server.should_exit = True
            await running


if __name__ == "__main__":
    orders = Job()
    orders.wait_for_device()
    asyncio.run(serve(orders))
