"""Formats and options, through each route that takes them."""

import json

import httpx
import pytest

from tests.support.documents import numbered_page, numbered_pdf, pdf, text_page
from tests.support.fake_engine import block, read_number
from tests.support.servers import wait_until

SHORT = numbered_pdf([1, 2])
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@pytest.fixture(scope="module")
def settings():
    return {"min_free_mb": 0}


def by_request(client, document, **options):
    return client.post("/ocr", files={"file": ("März 1.pdf", document)}, data=options)


def by_job(client, document, **options):
    submitted = client.post("/jobs", files={"file": ("März 1.pdf", document)}, data=options)
    job = submitted.headers["location"]
    wait_until(lambda: client.get(job).json()["status"] == "succeeded")
    return client.get(f"{job}/result")


def by_stream(client, document, **options):
    *pages, _ = by_request(client, document, stream="true", **options).text.splitlines()
    return httpx.Response(200, json={"pages": [json.loads(page) for page in pages]})


@pytest.mark.parametrize("read", [by_request, by_job])
@pytest.mark.parametrize(
    ("format", "media_type", "suffix", "start"),
    [
        ("chunks", "application/json", "json", b"{"),
        ("xlsx", XLSX, "xlsx", b"PK"),
        ("hocr", "html", "hocr", b"<"),
        ("pdf", "application/pdf", "pdf", b"%PDF"),
        ("markdown", "text/markdown; charset=utf-8", "md", b"This is"),
    ],
)
def test_media_type_and_file_name(client, read, format, media_type, suffix, start):
    reply = read(client, SHORT, format=format)
    assert reply.content.startswith(start) and media_type in reply.headers["content-type"]
    assert reply.headers["x-ocr-status"] == "ok"
    assert int(reply.headers["content-length"]) == len(reply.content)
    disposition = reply.headers["content-disposition"]
    assert 'filename="M_rz 1.' in disposition and "filename*=utf-8''M%C3%A4rz%201." in disposition
    assert disposition.endswith(suffix)
    documented = client.get("/openapi.json").json()["paths"]["/ocr"]["post"]["responses"]["200"]
    assert reply.headers["content-type"].partition(";")[0] in documented["content"]


@pytest.mark.parametrize("read", [by_request, by_job, by_stream])
def test_options_take_effect(client, engine, read):
    footer = "Pay to account 4711"
    document = pdf([f"{numbered_page(n)}\n{text_page([footer], top=40)}" for n in (1, 2)])
    engine.answer = lambda g: read_number(g) + block(footer, "footer", (100, 935, 400, 960))

    def pages(**options):
        return read(client, document, **options).json()["pages"]

    usual = pages()
    assert [footer in page["markdown"] for page in usual] == [True, False]
    assert usual[0]["verified_by"] == "text_layer" and "words" not in usual[0]["blocks"][0]
    assert all(footer in page["markdown"] for page in pages(margins="keep"))
    assert pages(verify="false")[0].get("verified_by") is None
    loaded = client.put("/process", content=document).json()
    assert [footer in page["page_content"] for page in loaded] == [True, False]
    tokens = engine.tokens
    first = pages(mode="fast", words="true")[0]["blocks"][0]
    assert [word["text"] for word in first["words"]] == ["This", "is", "page", "1"]
    assert (first["source"], engine.tokens) == ("text_layer", tokens)


@pytest.mark.parametrize("read", [by_request, by_job])
def test_chunk_size(client, read):
    chunks = read(client, SHORT, format="chunks", chunk_size="20").json()["chunks"]
    assert len(chunks) > 1 and all(len(chunk["text"]) <= 20 for chunk in chunks)
