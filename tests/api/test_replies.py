"""Replies that are written as they are sent."""

import base64
import http.client
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from ocrserve import render
from ocrserve.api.streamed import BATCH_BYTES
from ocrserve.errors import StorageUnavailable
from ocrserve.pipeline import searchable
from ocrserve.pipeline.assembly import PAGES_IN_MEMORY
from tests.support.documents import numbered_pdf, numbered_png
from tests.support.raw_http import begin_post
from tests.support.servers import metric, wait_until

NUMBERS = range(100, 100 + 2 * PAGES_IN_MEMORY + 1)
TEXTS = [f"This is page {number}" for number in NUMBERS]
LONG, SHORT = numbered_pdf(NUMBERS), numbered_pdf([1, 2])


def test_long_document_comes_back_whole_on_every_route(client, spooled):
    url = "data:application/pdf;base64," + base64.b64encode(LONG).decode()
    mistral = client.post("/v1/ocr", json={"document": {"document_url": url}})
    for reply in (client.post("/ocr", content=LONG), mistral):
        assert [page["markdown"] for page in reply.json()["pages"]] == TEXTS
    assert [page["page_content"] for page in client.put("/process", content=LONG).json()] == TEXTS
    wait_until(lambda: not spooled())


def test_pages_wait_on_disk_and_writing_waits_for_the_reader(client, monkeypatch, spooled):
    written, closed = [], threading.Event()

    def endless(document, options):
        try:
            while True:
                written.append(BATCH_BYTES)
                yield bytes(BATCH_BYTES)
        finally:
            closed.set()

    monkeypatch.setattr(render, "write", endless)
    left = 'ocrserve_requests_total{method="POST",route="/ocr",status="499"}'
    before = metric(client, left)
    with (
        begin_post(client, "/ocr?format=markdown", body=LONG) as connection,
        http.client.HTTPResponse(connection) as reply,
    ):
        reply.begin()
        assert reply.read(BATCH_BYTES) == bytes(BATCH_BYTES)
        wait_until(lambda: any(TEXTS[-1].encode() in f.read_bytes() for f in spooled()))
        assert len(spooled()) == 2, "the upload and the pages"
    wait_until(lambda: closed.is_set() and not spooled() and metric(client, left) > before)
    assert sum(written) < 32 * 2**20, "no more than the sockets hold"


def test_writer_that_has_sent_nothing_yet_stops_when_the_client_leaves(client, monkeypatch):
    begun, ended, given_up = threading.Event(), threading.Event(), threading.Event()

    def silent(document, options):
        begun.set()
        try:
            while not given_up.wait(0.05):
                list(document.pages)
        finally:
            ended.set()
        yield b""

    monkeypatch.setattr(render, "write", silent)
    with begin_post(client, body=SHORT):
        wait_until(begun.is_set)
    try:
        wait_until(ended.is_set)
    finally:
        given_up.set()  # Or its upload would stay in the spool, and fail later tests too.


@pytest.mark.parametrize("written", ["1.picture", "1.json", "base.pdf", "searchable.pdf"])
def test_spool_that_fills_while_a_pdf_is_written_is_a_507(client, monkeypatch, spooled, written):
    def folder_with_a_full_file(**where):
        folder = tempfile.mkdtemp(**where)
        Path(folder, written).symlink_to("/dev/full")
        return folder

    monkeypatch.setattr(searchable, "tempfile", SimpleNamespace(mkdtemp=folder_with_a_full_file))
    reply = client.post("/ocr?format=pdf&verify=false", content=numbered_png(1))
    assert (reply.status_code, reply.json()["code"]) == (507, "storage_full")
    wait_until(lambda: not spooled())


@pytest.mark.parametrize("sent", [0, BATCH_BYTES])
def test_reply_that_breaks_off_never_looks_whole(client, monkeypatch, sent):
    def breaking(document, options):
        yield bytes(sent)
        raise StorageUnavailable("The store is down. Try again.")

    monkeypatch.setattr(render, "write", breaking)
    if sent:
        with pytest.raises(httpx.TransportError):
            client.post("/ocr", content=SHORT)
    else:
        assert client.post("/ocr", content=SHORT).json()["code"] == "storage_unavailable"
