"""A long document's JSON, which is written while it is read."""

import asyncio
import os
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from ocrserve.api import early
from ocrserve.pipeline.assembly import PAGES_IN_MEMORY
from ocrserve.render.json_reply import EarlyJson
from tests.support.documents import number_on, numbered_pdf
from tests.support.fake_engine import block
from tests.support.raw_http import begin_post, json_reply
from tests.support.servers import wait_until

NUMBERS = range(100, 100 + 3 * PAGES_IN_MEMORY + 1)
LONG = numbered_pdf(NUMBERS)


@pytest.fixture(autouse=True)
def nothing_is_left(folder):
    def left():
        links = Path("/proc/self/fd").iterdir()
        files = [link for link in links if str(folder) in os.path.realpath(link)]
        deleted = [file for file in files if os.path.realpath(file).endswith("(deleted)")]
        return deleted + [each for each in threading.enumerate() if each.name == "early-json"]

    yield
    wait_until(lambda: not left())


@pytest.fixture
def taken(monkeypatch):
    """The numbers of the pages that have reached the writer."""
    numbers, take = [], EarlyJson.take

    def noting(writer, pages):
        take(writer, (numbers.append(page.number) or page for page in pages))

    monkeypatch.setattr(EarlyJson, "take", noting)
    return numbers


@pytest.mark.parametrize("client_stays", [True, False])
def test_pages_are_written_before_the_last_is_read(
    client, engine, taken, monkeypatch, client_stays
):
    released, generate = threading.Event(), engine.generate

    async def holding_the_last(generation):
        while number_on(generation.image) == NUMBERS[-1] and not released.is_set():
            await asyncio.sleep(0.01)
        async for chunk in generate(generation):
            yield chunk

    monkeypatch.setattr(engine, "generate", holding_the_last)
    with begin_post(client, body=LONG) as connection:
        wait_until(lambda: len(taken) == len(NUMBERS) - 1)
        if client_stays:
            released.set()
            status, reply = json_reply(connection)
            assert (status, len(reply["pages"])) == (200, len(NUMBERS))


def test_reply_is_that_of_a_document_written_at_the_end(client, engine, taken, monkeypatch):
    def headed(generation):
        number = number_on(generation.image)
        numbering = "1" if number == NUMBERS[-1] else "1.1"  # The last page demotes the others.
        return block(f"## {numbering} Part {number}", "sub_title") + block(f"“Page” {number}")

    def read():
        reply = client.post("/ocr?verify=false", content=LONG, headers={"X-Request-ID": "a"})
        document = reply.json()
        del document["usage"]["seconds"]
        return document, reply.headers["X-OCR-Status"], reply.headers["Content-Disposition"]

    engine.answer = headed
    written_early = read()
    monkeypatch.setattr(early, "is_worth_it", lambda *_: False)
    assert written_early == read()
    assert len(taken) == len(NUMBERS)
    assert written_early[0]["markdown"].startswith("### 1.1 Part 100")


def test_reply_with_figures_is_not_kept_on_disk(client, engine, taken):
    assert len(client.post("/ocr?images=embed", content=LONG).json()["pages"]) == len(NUMBERS)
    assert not taken


def test_spool_that_fills_is_a_507(client, engine, monkeypatch):
    def full_file(dir):
        return Path("/dev/full").open("r+b")

    monkeypatch.setattr(early, "tempfile", SimpleNamespace(TemporaryFile=full_file))
    reply = client.post("/ocr", content=LONG)
    assert (reply.status_code, reply.json()["code"]) == (507, "storage_full")
