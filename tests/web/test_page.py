"""Reading, showing and exporting, in Chromium."""

import io
import json

import openpyxl
import pypdfium2
import pytest
from playwright.sync_api import expect

from ocrserve.api.operations import Starting
from ocrserve.api.problems import problem_of
from ocrserve.engine.progress import Stage
from ocrserve.errors import NotReady
from tests.clients import book
from tests.clients.book import numbered_pdf
from tests.support.documents import numbered_png
from tests.web.steps import (
    PASSWORD,
    answer,
    choose,
    download,
    export,
    give,
    locked_pdf,
    read,
)


def test_boxes_and_text_are_shown_and_linked(page):
    read(page, [book.RICH])
    box, title = page.locator(".box.title"), page.locator(".rendered .title")
    expect(title).to_have_text("A title")
    expect(page.locator(".box")).to_have_count(8)
    expect(page.locator(".rendered td").nth(2)).to_have_text("Tea <b>")
    expect(page.locator(".rendered math")).to_be_visible()
    picture = page.locator(".paper img")
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    paper, drawn = picture.bounding_box(), box.bounding_box()
    assert (drawn["x"] - paper["x"]) / paper["width"] == pytest.approx(0.1, abs=0.005)
    assert (drawn["y"] - paper["y"]) / paper["height"] == pytest.approx(0.1, abs=0.005)
    assert drawn["width"] / paper["width"] == pytest.approx(0.5, abs=0.005)

    box.hover()
    expect(page.locator(".rendered .linked")).to_have_text("A title")
    page.locator(".rendered .table").hover()
    expect(page.locator(".box.linked")).to_have_attribute("data-label", "table")
    page.locator("#settings summary").focus()
    page.keyboard.press("Tab")
    expect(page.locator(".rendered .header")).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".box.linked")).to_have_attribute("data-label", "title")


def test_markup_read_from_a_page_stays_text_and_flagged_pages_stand_out(page):
    read(page, [book.HOSTILE, book.BROKEN, book.LOOPING])
    expect(page.locator("#page-1 .rendered")).to_contain_text(book.SCRIPT)
    assert page.locator(".rendered script, .rendered img").count() == 0
    assert page.evaluate("window.ran") is None
    expect(page.locator("#flagged a")).to_have_text(["Page 2", "Page 3"])
    expect(page.locator(".badge")).to_have_text(["", "Failed", "May be incomplete or wrong"])
    expect(page.locator("#page-2 .warnings")).to_have_text(book.BROKEN_REASON)


def test_exports_match_the_api_and_read_nothing_again(page, client, pages_read):
    numbers = [book.RICH, book.BROKEN]
    read(page, numbers)
    labels = ["Plain text", "JSON", "HTML", "Searchable PDF", "Excel tables", "RAG chunks", "hOCR"]
    text, as_json, html, pdf, xlsx, chunks, hocr = (download(page, label) for label in labels)
    export(page, "Copy Plain text")
    expect(page.locator("#toast")).to_have_text("Plain text copied.")
    assert page.evaluate("navigator.clipboard.readText()") == text.decode()
    assert sorted(pages_read) == numbers

    def direct(query):
        return client.post(f"/ocr?{query}", files={"file": ("scan.pdf", numbered_pdf(numbers))})

    assert text == direct("format=text").content
    assert html == direct("format=html&images=embed").content
    assert hocr == direct("format=hocr").content
    assert json.loads(as_json)["pages"] == direct("images=embed").json()["pages"]
    assert json.loads(chunks)["chunks"] == direct("format=chunks").json()["chunks"]
    assert ("Tea <b>", "4") in openpyxl.load_workbook(io.BytesIO(xlsx)).worksheets[0].values
    assert len(pypdfium2.PdfDocument(pdf)) == 2


def test_the_fast_mode_asks_no_model_and_marks_no_doubt(page, pages_read):
    page.get_by_label("Mode").select_option("fast")
    read(page, [7])
    expect(page.locator(".rendered")).to_have_text("This is page 7")
    expect(page.locator("#status")).to_contain_text("fast mode")
    assert pages_read == [] and page.locator("mark").count() == 0


def test_the_stage_of_a_start_is_shown(tab, client):
    problem = dict(problem_of(NotReady("The model is loading.")))
    starting = Starting(**problem, stage=Stage.LOAD, seconds=42).model_dump_json()
    tab.route("**/readyz", lambda route: route.fulfill(status=NotReady.status, body=starting))
    tab.goto(str(client.base_url))
    expect(tab.locator(".model")).to_have_text("Starting: loading the model… 42 s")
    tab.unroute("**/readyz")
    expect(tab.locator(".model")).to_have_text("fake on cuda")


def test_key_and_password_are_asked_for_and_files_dropped_and_pasted(page):
    page.on("dialog", lambda question: question.accept())
    choose(page, locked_pdf([5]), key="wrong")
    expect(page.get_by_role("dialog")).to_contain_text("That key was not accepted")
    answer(page, "API key", book.KEY)
    answer(page, "PDF password", PASSWORD)
    expect(page.locator(".rendered")).to_have_text("This is page 5")
    for number, kind in enumerate(["drop", "paste"], 6):
        give(page, kind, numbered_png(number))
        expect(page.locator(".rendered")).to_have_text(f"This is page {number}")
    give(page, "drop", b"words")
    expect(page.get_by_role("alert")).to_contain_text("Send a PDF")


def test_the_policy_allows_no_inline_code_and_no_other_host(client):
    policy = client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "require-trusted-types-for 'script'" in policy
    assert not any(word in policy for word in ("unsafe", "http", "*"))


def exported(client, pages, format):
    document = {"id": "", "model": "", "filename": "", "page_count": 1, "seconds": 0}
    line = json.dumps({"document": document | {"pages": pages}}).encode()
    return client.post(f"/ui/export?format={format}", content=line + b"\n" + numbered_pdf([1]))


def page_with(**block):
    return {"number": 1, "status": "ok", "blocks": [{"type": "table", "content": "a"} | block]}


@pytest.mark.parametrize(
    "pages",
    [
        [],
        [{"number": 0, "status": "ok"}],
        [{"number": 2, "status": "ok"}],
        [{"number": 1, "status": "ok", "rotation": 45}],
        [{"number": 1, "status": "ok"}] * 2,
        [page_with(words=[{"text": "a", "box": [0, 0, 1e300, 1]}])],
    ],
)
def test_an_impossible_export_is_refused(client, pages):
    assert exported(client, pages, "pdf").status_code in (400, 422)


def test_an_export_takes_a_table_from_its_content_and_only_boxes_from_its_cells(client):
    box = [0.1, 0.1, 0.2, 0.2]
    cells = [
        {"row": 0, "column": 0, "row_span": 10**9, "text": "other", "box": box},
        {"row": 10**9, "column": -1, "text": "far"},
    ]
    reply = exported(client, [page_with(cells=cells)], "json").json()
    assert reply["pages"][0]["blocks"][0]["cells"] == [
        {"row": 0, "column": 0, "row_span": 1, "column_span": 1, "text": "a", "box": box}
    ]


@pytest.mark.parametrize("route", ["/ui/read", "/ui/export?format=text"])
def test_the_routes_need_a_key(client, route):
    assert client.post(route, headers={"Authorization": ""}).status_code == 401
