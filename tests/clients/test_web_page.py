import io
import json
import os

import pikepdf
import pypdfium2
import pytest
from playwright.sync_api import expect

from tests.clients import book
from tests.clients.book import numbered_pdf
from tests.clients.browser import EXECUTABLE, chromium
from tests.support.documents import number_on, numbered_png
from tests.support.fake_engine import FakeEngine
from tests.support.servers import PATIENCE, wait_until

MILLISECONDS = PATIENCE * 1000
PHONE = {"width": 360, "height": 740}
GIVE_FILE = """([kind, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "given.png"));
  dispatchEvent(kind === "drop"
    ? new DragEvent(kind, { dataTransfer: data })
    : new ClipboardEvent(kind, { clipboardData: data }));
}"""


@pytest.fixture(scope="module")
def browser():
    if EXECUTABLE is None:
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("Chromium is not on PATH: apt-get install chromium")
    expect.set_options(timeout=MILLISECONDS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, url):
    """Every test also shows that the page broke no rule and asked no other host."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(MILLISECONDS)
    page = context.new_page()
    complaints, requests = [], []
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    expect(page.locator("#model")).to_have_text("fake on cuda")
    yield page
    context.close()
    assert [text for text in complaints if "responded with a status of 4" not in text] == []
    assert all(request.removeprefix("blob:").startswith((url, "data:")) for request in requests)


def answer(page, title, text):
    field = page.get_by_role("textbox", name=title)
    field.fill(text)
    field.press("Enter")


def choose(page, data, key=book.KEY):
    page.set_input_files("#file", {"name": "scan.pdf", "mimeType": "", "buffer": data})
    answer(page, "API key", key)


def read(page, numbers):
    choose(page, numbered_pdf(numbers))
    expect(page.locator("#export")).to_be_visible()


def download(page, label):
    page.get_by_text("Export").click()
    with page.expect_download() as started:
        page.get_by_role("button", name=f"Download {label}").click()
    return started.value.path().read_bytes()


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
    page.get_by_role("button", name="New file").focus()
    page.keyboard.press("Tab")
    expect(title).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".box.linked")).to_have_attribute("data-label", "text")

    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_markup_read_from_a_page_stays_text_and_flagged_pages_stand_out(page):
    read(page, [book.HOSTILE, book.BROKEN, book.LOOPING])
    expect(page.locator("#page-1 .rendered")).to_contain_text(book.SCRIPT)
    assert page.locator(".rendered script, .rendered img").count() == 0
    assert page.evaluate("window.ran") is None
    expect(page.locator("#flagged a")).to_have_text(["Page 2", "Page 3"])
    expect(page.locator(".badge")).to_have_text(["", "Failed", "May be incomplete"])
    expect(page.locator("#page-2 .warnings")).to_have_text(book.BROKEN_REASON)


def test_exports_match_the_api_and_read_nothing_again(page, client, pages_read):
    numbers = [book.RICH, book.BROKEN]
    read(page, numbers)
    labels = ["Markdown", "Plain text", "JSON", "HTML", "Searchable PDF"]
    markdown, text, as_json, html, pdf = (download(page, label) for label in labels)
    page.get_by_text("Export").click()
    page.get_by_role("button", name="Copy Markdown").click()
    expect(page.locator("#toast")).to_have_text("Markdown copied.")
    assert page.evaluate("navigator.clipboard.readText()") == markdown.decode()
    assert sorted(pages_read) == numbers

    direct = client.post("/ocr", content=numbered_pdf(numbers)).json()
    assert markdown.decode() == direct["markdown"]
    assert json.loads(as_json)["pages"] == direct["pages"]
    assert b"Item\tCost" in text and b"data:image/jpeg" in html
    assert len(pypdfium2.PdfDocument(pdf)) == 2


def test_pages_appear_as_they_finish_and_a_stop_leaves_no_hidden_gap(page, engine, monkeypatch):
    quick, held = FakeEngine(), FakeEngine()
    quick.known_text, held.known_text, held.paused = None, None, True

    def hold_the_second(generation):
        return (held if number_on(generation.image) == 2 else quick).generate(generation)

    monkeypatch.setattr(engine, "generate", hold_the_second)
    choose(page, numbered_pdf([1, 2]))
    expect(page.locator("#page-1 .rendered")).to_have_text("This is page 1")
    expect(page.locator("#status")).to_have_text("Reading: 1 of 2 pages done")
    wait_until(lambda: held.running)
    page.get_by_role("button", name="Stop").click()
    wait_until(lambda: held.aborted)
    assert b"Page 2 could not be read: The reading was stopped" in download(page, "Markdown")
    assert len(pypdfium2.PdfDocument(download(page, "Searchable PDF"))) == 2


def test_key_and_password_are_asked_for_and_files_dropped_and_pasted(page):
    locked = io.BytesIO()
    with pikepdf.open(io.BytesIO(numbered_pdf([5]))) as pdf:
        pdf.save(locked, encryption=pikepdf.Encryption(user="sesame", owner="sesame"))
    choose(page, locked.getvalue(), key="wrong")
    expect(page.get_by_role("dialog")).to_contain_text("That key was not accepted")
    answer(page, "API key", book.KEY)
    answer(page, "PDF password", "sesame")
    expect(page.locator(".rendered")).to_have_text("This is page 5")
    for number, kind in enumerate(["drop", "paste"], 6):
        page.evaluate(GIVE_FILE, [kind, list(numbered_png(number))])
        expect(page.locator(".rendered")).to_have_text(f"This is page {number}")
    page.evaluate(GIVE_FILE, ["drop", list(b"words")])
    expect(page.get_by_role("alert")).to_contain_text("Send a PDF")


def test_the_policy_allows_no_inline_code_and_no_other_host(client):
    policy = client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "require-trusted-types-for 'script'" in policy
    assert not any(word in policy for word in ("unsafe", "http", "*"))


@pytest.mark.parametrize(
    "pages",
    [
        [],
        [{"number": 0, "status": "ok"}],
        [{"number": 2, "status": "ok"}],
        [{"number": 1, "status": "ok", "rotation": 45}],
        [{"number": 1, "status": "ok"}] * 2,
    ],
)
def test_an_impossible_export_is_refused(client, pages):
    document = {"id": "", "model": "", "filename": "", "page_count": 1, "seconds": 0}
    line = json.dumps({"document": document | {"pages": pages}}).encode()
    reply = client.post("/ui/export?format=pdf", content=line + b"\n" + numbered_pdf([1]))
    assert reply.status_code in (400, 422)


@pytest.mark.parametrize("route", ["/ui/read", "/ui/export?format=text"])
def test_the_routes_need_a_key(client, route):
    assert client.post(route, headers={"Authorization": ""}).status_code == 401
