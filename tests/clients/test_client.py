"""Each test runs on both clients: the sync one is driven from a thread."""

import asyncio
import io
import json
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pypdfium2
import pytest

from ocrserve.client import AsyncClient, Client, ConnectionFailed, ReadOptions, ServiceError
from ocrserve.document import BlockType
from ocrserve.errors import Overloaded
from ocrserve.options import Options
from ocrserve.pipeline import searchable
from tests.clients import book
from tests.clients.book import numbered_pdf


class InThreads:
    """The sync client with the async one's manners."""

    def __init__(self, *arguments, **keywords):
        self._client = Client(*arguments, **keywords)

    def __getattr__(self, name):
        method = getattr(self._client, name)
        return method if name in ("stream", "jobs") else partial(asyncio.to_thread, method)


async def listed(items):
    if hasattr(items, "__aiter__"):
        return [item async for item in items]
    return await asyncio.to_thread(list, items)


@pytest.fixture(params=[InThreads, AsyncClient])
async def connect(request, url, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("OCRSERVE_API_KEY", book.KEY)
    monkeypatch.setattr(Overloaded, "retry_after", 1)
    made = []

    def connect(url=url, **keywords):
        made.append(request.param(url, **keywords))
        return made[-1]

    yield connect
    for client in made:
        await client.close()


def test_it_imports_nothing_heavy():
    program = "import sys, ocrserve.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"torch", "vllm", "numpy", "cv2", "PIL", "pypdfium2", "fastapi", "dbos", "sqlalchemy"}
    assert "httpx" in loaded and not heavy & set(loaded)


def test_it_names_every_option():
    assert set(ReadOptions.__annotations__) == set(Options.model_fields) - {"format", "stream"}


async def test_reading_a_path_bytes_or_a_file(connect, tmp_path):
    client, content = connect(), numbered_pdf([1, book.RICH])
    (path := tmp_path / "März.pdf").write_bytes(content)
    result = await client.read(path, pages=2, confidence=True)
    assert (result.filename, result.status, result.page_count) == ("März.pdf", "ok", 2)
    table = next(block for block in result.pages[0].blocks if block.type is BlockType.TABLE)
    assert [cell.text for cell in table.cells] == ["Item", "Cost", "Tea <b>", "4"]
    for file in (str(path), content, io.BytesIO(content)):
        assert (await client.read(file, pages="1")).markdown.strip() == "This is page 1"


async def test_other_formats(connect):
    client, content = connect(), numbered_pdf([7, book.BROKEN])
    output = await client.convert(content, "text")
    assert "This is page 7" in output.text and output.status == "partial"
    cut = await client.chunks(content)
    assert [(chunk.text, chunk.pages) for chunk in cut.chunks] == [("This is page 7", (1,))]
    assert book.BROKEN_REASON in cut.notices[0]


async def test_a_stream(connect):
    stream = connect().stream(numbered_pdf([5, book.BROKEN]))
    assert [(page.number, page.status) for page in await listed(stream)] == [
        (1, "ok"),
        (2, "failed"),
    ]
    assert (stream.total, stream.summary.status) == (2, "partial")
    with pytest.raises(ServiceError) as caught:
        await listed(connect().stream(numbered_pdf([book.BROKEN])))
    assert caught.value.code == "no_page_readable"


async def test_a_job(connect, engine, pages_read):
    client, engine.paused = connect(), True
    job = await client.submit(numbered_pdf([8, book.BROKEN]))
    with pytest.raises(TimeoutError):
        await client.wait(job, timeout=0.1)
    engine.paused = False
    job = await client.wait(job)
    assert (job.status, job.pages_done, job.pages_flagged) == ("succeeded", 2, 1)
    assert (await client.result(job.id)).pages[0].markdown == "This is page 8"
    assert len(pypdfium2.PdfDocument((await client.download(job, "pdf")).content)) == 2
    assert job in await listed(client.jobs())
    await client.delete(job)
    with pytest.raises(ServiceError, match="not_found"):
        await client.job(job)


@pytest.mark.parametrize(
    ("key", "content", "options", "code", "status"),
    [
        ("wrong", b"x", {}, "unauthorized", 401),
        (None, b"words", {}, "unsupported_type", 415),
        (None, numbered_pdf([1]), {"page": 1}, "invalid_option", 422),
    ],
)
async def test_errors_carry_their_code(connect, key, content, options, code, status):
    with pytest.raises(ServiceError) as caught:
        await connect(api_key=key).read(content, **options)
    assert (caught.value.code, caught.value.status) == (code, status)
    assert caught.value.request_id and caught.value.detail in str(caught.value)


async def test_a_spool_that_fills_while_a_pdf_is_written_is_a_507(connect, monkeypatch):
    def full_folder(**where):
        folder = tempfile.mkdtemp(**where)
        Path(folder, searchable._RESULT).symlink_to("/dev/full")
        return folder

    monkeypatch.setattr(searchable, "tempfile", SimpleNamespace(mkdtemp=full_folder))
    with pytest.raises(ServiceError) as caught:
        await connect(retries=0).convert(numbered_pdf([1, 2]), "pdf", pages=1)
    assert (caught.value.status, caught.value.code) == (507, "storage_full")


async def test_429s_are_waited_out(connect, engine, pages_read):
    waits, engine.paused = [], True

    def on_wait(error):
        waits.append(error.code)
        engine.paused = False

    client = connect(on_wait=on_wait)
    results = await asyncio.gather(*(client.read(io.BytesIO(numbered_pdf([n]))) for n in (1, 2, 3)))
    assert [result.markdown.split()[-1] for result in results] == ["1", "2", "3"]
    assert set(waits) == {"overloaded"}


@contextmanager
def answering(*replies):
    """A server of our own that gives these statuses, headers and bodies. Also its requests."""
    pending, requests = iter(replies), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            requests.append(self.headers)
            status, headers, body = next(pending)
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


async def test_patience_has_an_end(connect):
    with (
        answering((429, {"Retry-After": "60"}, "")) as (url, _),
        pytest.raises(ServiceError) as got,
    ):
        await connect(url, patience=30).read(b"x")
    assert (got.value.status, got.value.retry_after) == (429, 60)


async def test_a_submission_is_sent_again_under_the_same_key(connect):
    with answering(*[(502, {}, "<html>")] * 2) as (url, requests), pytest.raises(ServiceError):
        await connect(url, retries=1).submit(b"x")
    first, second = (request["Idempotency-Key"] for request in requests)
    assert first and first == second


async def test_a_reply_that_is_cut_short_or_not_ours(connect):
    page = json.dumps({"type": "page", "number": 1, "status": "ok", "markdown": "a\u2028b"})
    with answering((200, {}, f"{page}\n"), (200, {}, "<html>")) as (url, _):
        with pytest.raises(ConnectionFailed, match="ended before"):
            await listed(connect(url).stream(b"x"))
        with pytest.raises(ServiceError, match="unexpected_reply"):
            await connect(url).read(b"x")


async def test_no_service(connect):
    with socket.socket() as ours:  # Bound and not listening, so it refuses.
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionFailed, match="unreachable"):
            await connect(f"127.0.0.1:{ours.getsockname()[1]}", retries=0).read(b"x")
