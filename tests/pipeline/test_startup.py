"""The known image, and what a start shows of itself."""

import asyncio
import json
import logging
import os
import pty
import subprocess
import sys

import httpx
import pytest

from ocrserve.app import create_app
from ocrserve.engine import progress
from ocrserve.engine.base import Chunk
from ocrserve.errors import StartupError
from ocrserve.pipeline import Pipeline, known_image
from ocrserve.pipeline.known_image import TEXT, is_read_in
from ocrserve.settings import Settings
from ocrserve_vllm.preprocess import engine_input
from tests.support.fake_engine import FakeEngine, block


class Scripted(FakeEngine):
    def __init__(self, *answers):
        super().__init__()
        self.answers, self.asked = list(answers), []

    async def generate(self, generation):
        self.asked.append(generation)
        yield Chunk(self.answers.pop(0), 1, 1, finish="stop")


async def start(engine, folder, **settings):
    pipeline = Pipeline(Settings(spool_dir=folder, ingest_workers=1, **settings), engine)
    async with pipeline.running():
        await pipeline.wait_until_started()


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("river bank", "riverbank"),
        "# " + TEXT.upper().replace(".", "").replace("farmer", "former"),
        "\n\n".join(known_image.LINES),
    ],
)
def test_small_slips_are_accepted(text):
    assert is_read_in(text)


@pytest.mark.parametrize(
    "text",
    [
        *(TEXT.replace(" ", gap) for gap in ("", "Ġ", "▁", "_")),
        *(TEXT.replace(line, line.replace(" ", "")) for line in known_image.LINES[1:]),
        " ".join(reversed(known_image.LINES)),
        TEXT * 3,
        "",
    ],
)
def test_lost_spaces_lines_and_order_are_not(text):
    assert not is_read_in(text)


async def test_the_model_gets_six_tiles_with_text_in_each_however_small_pages_are(tmp_path):
    engine = Scripted(block(TEXT))
    await start(engine, tmp_path, render_side=256)
    [asked] = engine.asked
    tiles = engine_input(asked.image).tiles
    assert len(tiles) == 6 and all(tile.min() < 100 for tile in tiles)


async def test_the_plain_prompt_is_tried_before_giving_up(tmp_path, caplog):
    engine = Scripted(block("kq zz"), TEXT)
    await start(engine, tmp_path)
    assert ["Free OCR" in asked.prompt for asked in engine.asked] == [False, True]
    assert "only with the plain prompt" in caplog.text


async def test_the_witness_does_not_mend_it(tmp_path):
    half = block(TEXT[: len(TEXT) // 2])
    with pytest.raises(StartupError, match="--no-known-image"):
        await start(Scripted(half, half), tmp_path)


async def test_readyz_names_the_stage_and_a_skipped_check_claims_no_stand_in(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    loading, loaded = asyncio.Event(), asyncio.Event()

    class Slow(Scripted):
        async def start(self):
            progress.enter(progress.Stage.IMPORT)
            loading.set()
            await loaded.wait()
            return await super().start()

    folders = {"spool_dir": tmp_path, "data_dir": tmp_path / "data"}
    app = create_app(Settings(known_image=False, ingest_workers=1, **folders), Slow())
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://service")
    async with app.router.lifespan_context(app), client:
        await loading.wait()
        reply = await client.get("/readyz")
        loaded.set()
        await app.state.pipeline.wait_until_started()
        info = (await client.get("/info")).json()
    problem = reply.json()
    assert (reply.status_code, problem["code"]) == (503, "not_ready")
    assert problem["stage"] == "importing vLLM" and problem["seconds"] >= 0
    assert "Retry-After" in reply.headers and "Starting: importing vLLM" in caplog.text
    assert (info["ready"], info["stand_in"], info["known_image"]) == (True, False, False)
    assert info["line_reader"]["device"] == "cpu" and info["can_ban"]


SLOW_START = """
import asyncio, logging
from ocrserve import logs
from ocrserve.engine import progress

async def main():
    async with progress.StartProgress().shown():
        logging.getLogger("vllm").warning("Reset SSM cache type to float32")
        logging.getLogger("vllm").warning("The disk is slow")
        await asyncio.sleep(1.5)

progress.REMINDER_SECONDS = 1
logs.configure("auto", "info")
asyncio.run(main())
"""


def test_a_long_stage_is_logged_again_and_idle_warnings_are_not():
    log = subprocess.run([sys.executable, "-c", SLOW_START], capture_output=True, text=True).stderr
    warning, reminder, *_ = map(json.loads, log.splitlines())
    assert warning["message"] == "The disk is slow"
    assert (reminder["message"], reminder["stage"]) == ("Still loading the model", "load")


def test_a_terminal_shows_the_stage_and_the_seconds():
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", SLOW_START], stderr=theirs, check=True)
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert "Starting: loading the model (" in shown and shown.endswith("\x1b[K\r")
