"""The contract of POST /ocr."""

import base64
import io
import json
import math
import re

import pikepdf
import pytest
from PIL import Image

from ocrserve.api import stream
from ocrserve.errors import PageError
from tests.support.documents import number_on, numbered_pdf, numbered_png
from tests.support.fake_engine import LOGPROB, PROMPT_TOKENS, block, read_number
from tests.support.servers import metric

PDF = numbered_pdf([11, 12, 13])
READ = {"source": "model", "doubts": []}


def post(client, document=PDF, name="a.pdf", **fields):
    return client.post("/ocr", files={"file": (name, document)}, data=fields)


def assert_problem(reply, status, code, mentions=""):
    assert (reply.status_code, reply.json()["code"]) == (status, code)
    assert reply.headers["content-type"] == "application/problem+json"
    assert mentions in reply.json()["detail"]


def refuse(*numbers):
    def answer(generation):
        if number_on(generation.image) in numbers:
            raise PageError("engine_refused", "Refused.")
        return read_number(generation)

    return answer


def test_reply_has_the_documented_shape(client):
    reply = post(client, pages="2")
    body = reply.json()
    assert body.pop("id") == reply.headers["x-request-id"]
    assert body["usage"].pop("seconds") > 0
    assert body["usage"].pop("output_tokens") > 0
    box = pytest.approx([0.1, 0.09, 0.9, 0.13], abs=0.001)
    assert body == {
        "model": "fake",
        "filename": "a.pdf",
        "status": "ok",
        "page_count": 3,
        "markdown": "This is page 12",
        "usage": {"pages": 1, "prompt_tokens": PROMPT_TOKENS},
        "pages": [
            {
                "number": 2,
                "status": "ok",
                "width": pytest.approx(362, abs=2),
                "height": pytest.approx(512, abs=2),
                "rotation": 0,
                "markdown": "This is page 12",
                "blocks": [{"type": "text", "content": "This is page 12", "boxes": [box], **READ}],
                "verified_by": "text_layer",
                "dpi": pytest.approx(43.8, abs=0.2),
                "warnings": [],
            }
        ],
    }


@pytest.mark.parametrize(
    "declared", ["application/x-www-form-urlencoded", "image/png", "multipart/form-data", ""]
)
def test_raw_body_is_the_document_whatever_its_declared_type(client, declared):
    reply = client.post("/ocr?pages=3", content=PDF, headers={"content-type": declared})
    assert reply.json()["markdown"] == "This is page 13"


@pytest.mark.parametrize(
    ("typed", "media_type"),
    [("markdown", "text/markdown"), ("TEXT", "text/plain"), (" Html", "text/html")],
)
def test_other_formats(client, typed, media_type):
    reply = post(client, format=typed, pages="1 - 2")
    assert reply.headers["content-type"] == f"{media_type}; charset=utf-8"
    assert reply.headers["x-ocr-status"] == "ok"
    assert re.findall(r"This is page (\d+)", reply.text) == ["11", "12"]


@pytest.mark.parametrize(
    ("sent", "reported"),
    [
        ("发票 №1.pdf", "发票 №1.pdf"),
        ('say "hi"; 100%.txt', 'say "hi"; 100%.txt'),
        ("../../a.pdf", "a.pdf"),
        ("C:\\scans\\a.pdf", "a.pdf"),
        ("x" * 400, "x" * 255),
        (None, None),
    ],
)
def test_any_file_name(client, sent, reported):
    assert post(client, name=sent, pages="1").json()["filename"] == reported


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"formt": "json"}, "formt"),
        ({"format": "docx"}, "format"),
        ({"pages": "0"}, "pages"),
        ({"pages": "4"}, "pages"),
        ({"rotate": "45"}, "rotate"),
        ({"stream": "maybe"}, "stream"),
        ({"stream": "true", "format": "pdf"}, "stream"),
        ({"mode": ["plain", "layout"]}, "mode"),
    ],
)
def test_bad_option_is_named(client, fields, named):
    assert_problem(post(client, **fields), 422, "invalid_option", repr(named))


def test_bad_uploads_get_a_remedy(client):
    assert_problem(post(client, b""), 422, "empty_file", "curl -F")
    assert_problem(client.post("/ocr"), 422, "empty_file", "curl -F")
    assert_problem(post(client, b"just some words"), 415, "unsupported_type")
    assert_problem(post(client, b"%PDF-1.4\n%%EOF"), 422, "unreadable_document")
    for document in (PDF, PDF * 100):
        misnamed = client.post("/ocr", files={"document": document})
        assert_problem(misnamed, 422, "invalid_option", "'file'")
    two = client.post("/ocr", files=[("file", PDF), ("file", PDF)])
    assert_problem(two, 422, "invalid_option", "one document")
    assert_problem(client.get("/ocr"), 405, "method_not_allowed", "POST /ocr")
    assert_problem(client.get("/nothing"), 404, "not_found", "/docs")


def test_cut_off_form_is_refused_not_read(client):
    body = b'--x\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + PDF
    headers = {"content-type": "multipart/form-data; boundary=x"}
    assert_problem(client.post("/ocr", content=body, headers=headers), 400, "bad_request")


def test_password(client):
    locked = io.BytesIO()
    pikepdf.open(io.BytesIO(PDF)).save(locked, encryption=pikepdf.Encryption(user="pä ss"))
    assert_problem(post(client, locked.getvalue()), 422, "password_required")
    assert_problem(post(client, locked.getvalue(), password="no"), 422, "wrong_password")
    assert post(client, locked.getvalue(), password="pä ss").json()["status"] == "ok"


def test_mode_and_prompt_reach_the_model(client, engine):
    prompts = []
    engine.answer = lambda generation: prompts.append(generation.prompt) or "Some words"
    plain = post(client, pages="1", mode="plain", verify="false").json()
    post(client, pages="1", prompt="<image> Describe <image> it.")
    assert plain["pages"][0]["blocks"] == [
        {"type": "text", "content": "Some words", "boxes": [], **READ}
    ]
    assert "Free OCR" in prompts[0]
    assert prompts[1].count("<image>") == 1 and "Describe" in prompts[1]


def test_figures_are_embedded_on_request(client, engine):
    engine.answer = lambda _: block("", "image", (0, 0, 499, 249)) + block("Caption")
    assert "image" not in post(client, numbered_png(1)).json()["pages"][0]["blocks"][0]
    page = post(client, numbered_png(1), images="embed").json()["pages"][0]
    uri = page["blocks"][0]["image"]
    crop = Image.open(io.BytesIO(base64.b64decode(uri.removeprefix("data:image/jpeg;base64,"))))
    assert crop.width / crop.height == pytest.approx(2 * page["width"] / page["height"], rel=0.03)
    assert uri in page["markdown"]


def test_confidence(client):
    page = post(client, pages="1", confidence="True").json()["pages"][0]
    expected = pytest.approx(math.exp(LOGPROB), abs=1e-3)
    assert (page["confidence"], page["blocks"][0]["confidence"]) == (expected, expected)


def test_one_failed_page_keeps_its_place_and_shows_in_every_format(client, engine):
    engine.answer = refuse(12)
    failed_before = metric(client, 'ocrserve_pages_total{status="failed"}')
    body = post(client).json()
    assert [page["status"] for page in body["pages"]] == ["ok", "failed", "ok"]
    assert body["pages"][1]["warnings"] == [{"code": "engine_refused", "message": "Refused."}]
    assert body["status"] == "partial"
    assert metric(client, 'ocrserve_pages_total{status="failed"}') == failed_before + 1
    for format in ("markdown", "text", "html"):
        reply = post(client, format=format)
        assert reply.headers["x-ocr-status"] == "partial" and "Refused." in reply.text


def test_every_page_failed(client, engine):
    engine.answer = refuse(11, 12, 13)
    assert_problem(post(client), 422, "no_page_readable", "Refused.")
    last = json.loads(post(client, stream="true").text.splitlines()[-1])
    assert (last["type"], last["error"]["code"]) == ("error", "no_page_readable")


def test_stream_has_keep_alives_then_pages_in_order_then_a_summary(client, engine, monkeypatch):
    monkeypatch.setattr(stream, "KEEP_ALIVE_SECONDS", 0.05)
    engine.paused = True
    with client.stream("POST", "/ocr?stream=true", content=PDF) as reply:
        lines = map(json.loads, reply.iter_lines())
        assert next(lines) == {"type": "keepalive"}
        engine.paused = False
        *pages, summary = (line for line in lines if line["type"] != "keepalive")
    assert reply.headers["content-type"] == "application/x-ndjson"
    assert [page["markdown"] for page in pages] == [f"This is page {n}" for n in (11, 12, 13)]
    assert (summary["type"], summary["status"], summary["usage"]["pages"]) == ("summary", "ok", 3)


def test_docs_need_no_other_host(client):
    page = client.get("/docs").text
    assert "://" not in page
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert [client.get(asset).status_code for asset in assets] == [200] * 3


def test_info(client):
    info = client.get("/info").json()
    assert (info["model"], info["dialect"], info["stand_in"]) == ("fake", "deepseek-ocr-2", False)
    assert info["limits"]["max_upload_mb"] == 200
