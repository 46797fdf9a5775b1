"""Requests as people and their libraries really send them."""

import base64
import gzip
import io
import re

import aiohttp
import httpx
import pikepdf
import pytest
from playwright.sync_api import expect

from tests.clients.browser import EXECUTABLE, chromium
from tests.support.documents import numbered_pdf
from tests.support.servers import PATIENCE, wait_until

MAX_PAGES = 2
PDF = numbered_pdf([11, 12])


@pytest.fixture(scope="module")
def settings():
    return {"max_pages": MAX_PAGES, "min_free_mb": 0}


def mistral(client, document, **params):
    url = "data:application/pdf;base64," + base64.b64encode(document).decode()
    return client.post("/v1/ocr", json={"document": {"document_url": url}}, params=params)


@pytest.mark.parametrize("declared", ["multipart/form-data", "application/json", "application/pdf"])
def test_form_whose_content_type_was_set_by_hand(client, declared):
    fields = {"format": "text", "pages": "2"}
    body = httpx.Request("POST", "/", data=fields, files={"file": PDF}).read()
    reply = client.post("/ocr", content=body, headers={"Content-Type": declared})
    assert reply.text.strip() == "This is page 12"


@pytest.mark.parametrize("route", ["POST /ocr", "POST /jobs", "PUT /process", "POST /v1/ocr"])
def test_compressed_body_is_refused_by_its_encodings_name(client, route):
    headers = {"Content-Encoding": "GZIP"}
    reply = client.request(*route.split(), content=gzip.compress(PDF), headers=headers)
    assert reply.status_code == 415 and "Content-Encoding: gzip" in reply.json()["detail"]


def test_encoding_that_is_no_compression_is_ignored(client):
    assert client.post("/ocr", content=PDF, headers={"Content-Encoding": "utf-8"}).is_success


@pytest.mark.parametrize("name", ["发票 №1.pdf", "my scan (1).pdf", "50%20off.pdf"])
async def test_file_name_is_the_same_from_aiohttp_and_httpx(client, name):
    form = aiohttp.FormData()
    form.add_field("file", PDF, filename=name)
    async with aiohttp.request("POST", f"{client.base_url}/ocr", data=form) as reply:
        assert (await reply.json())["filename"] == name
    assert client.post("/ocr", files={"file": (name, PDF)}).json()["filename"] == name


@pytest.mark.parametrize(
    "sent",
    [
        {"files": {"file": (None, "scan.pdf")}},
        {"files": {"file": (None, "~/扫描/My Scan.JPEG")}},
        {"content": "./scan.pdf"},
        {"content": "file=@scan.pdf"},
    ],
)
def test_forgotten_at_sign_gets_a_hint(client, sent):
    assert "put @ before the path" in client.post("/ocr", **sent).json()["detail"]


def test_names_work_in_any_case(client):
    reply = client.post("/ocr?PAGES=2", files={"File": PDF}, data={"Format": "Text"})
    assert reply.text.strip() == "This is page 12"
    assert "twice" in client.post("/ocr?mode=plain&Mode=layout", content=PDF).json()["detail"]
    job = client.post("/jobs?Pages=1", content=PDF).headers["location"]
    wait_until(lambda: client.get(job).json()["status"] == "succeeded")
    assert client.get(f"{job}/result?FORMAT=TEXT").text.strip() == "This is page 11"
    assert len(client.get("/jobs?Limit=1").json()["jobs"]) == 1


def test_unknown_parameter_is_refused_on_every_route_of_ours(client):
    paths = client.get("/openapi.json").json()["paths"]
    ours = [path for path in paths if not re.match(r"/v1/|/$|/ui/static/", path)]
    assert {"/process", "/jobs/{id}", "/info"} < set(ours)
    for path in ours:
        for method in paths[path]:
            problem = client.request(method, path, params={"fromat": "text"}).json()
            assert (problem["status"], "'fromat'" in problem["detail"]) == (422, True), path
    assert client.get("/?utm_source=mail").is_success
    assert mistral(client, PDF, **{"api-version": "1"}).is_success
    assert "JSON body" in mistral(client, PDF, pages="0").json()["detail"]


def test_remedy_names_what_the_route_has(client):
    def details(document):
        replies = (
            client.post("/ocr", content=document),
            client.put("/process", content=document),
            mistral(client, document),
        )
        return [reply.json()["detail"] for reply in replies]

    ours, process, theirs = details(numbered_pdf(range(MAX_PAGES + 1)))
    assert all(detail.startswith("That is 3 pages") for detail in (ours, process, theirs))
    assert "pages=" in ours and "pages=" not in process + theirs
    assert "Split" in process and '"pages": [0' in theirs

    locked = io.BytesIO()
    pikepdf.open(io.BytesIO(PDF)).save(locked, encryption=pikepdf.Encryption(user="a"))
    ours, *others = details(locked.getvalue())
    others.append(client.post("/v1/files", files={"file": locked.getvalue()}).json()["detail"])
    assert "`password`" in ours
    assert all("a copy" in detail and "`password`" not in detail for detail in others)


@pytest.mark.parametrize(
    ("headers", "start"),
    [
        ({"Host": "ocr.example", "X-Forwarded-Proto": "https"}, "https://ocr.example/"),
        ({"X-Forwarded-Proto": "https, http", "X-Forwarded-Host": "a.test"}, "https://a.test/"),
        ({"Forwarded": 'for=x;Proto=https;host="a.test:8443", proto=http'}, "https://a.test:8443/"),
        ({"X-Forwarded-Proto": "javascript", "X-Forwarded-Host": "a/b"}, "http://127.0.0.1:"),
    ],
)
def test_signed_url_leads_through_the_proxy(client, headers, start):
    file = client.post("/v1/files", files={"file": PDF}).json()["id"]
    # uvicorn by itself believes a proxy only on 127.0.0.1.
    transport = httpx.HTTPTransport(local_address="127.0.0.2")
    with httpx.Client(base_url=client.base_url, transport=transport) as proxy:
        assert proxy.get(f"/v1/files/{file}/url", headers=headers).json()["url"].startswith(start)


def test_operation_ids_are_short_unique_names(client):
    paths = client.get("/openapi.json").json()["paths"]
    ids = [operation["operationId"] for path in paths.values() for operation in path.values()]
    assert len(set(ids)) == len(ids) and {"ocr", "submit_job", "mistral_ocr"} < set(ids)
    assert all(re.fullmatch(r"[a-z]+(_[a-z]+){0,2}", id) for id in ids)


@pytest.mark.skipif(not EXECUTABLE, reason="needs Chromium")
def test_try_it_out_works_with_its_own_defaults(client):
    upload = {"name": "a.pdf", "mimeType": "application/pdf", "buffer": PDF}
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(f"{client.base_url}/docs")
        for id, status in (("ocr", 200), ("submit_job", 202), ("upload_file", 200)):
            operation = page.locator(f".opblock[id$='-{id}']")
            operation.locator(".opblock-summary-control").click()
            operation.get_by_role("button", name="Try it out").click()
            operation.locator("input[type=file]").set_input_files(upload)
            operation.get_by_role("button", name="Execute").click()
            shown = operation.locator(".live-responses-table tbody")
            expect(shown).to_contain_text("a.pdf", timeout=PATIENCE * 1000)
            expect(shown.locator(".response-col_status")).to_have_text(str(status))
