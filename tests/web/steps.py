"""What a person does on the web page."""

import io
from dataclasses import replace

import pikepdf
from playwright.sync_api import expect

from ocrserve.pipeline import Pipeline
from tests.clients import book

SETTINGS = {"max_upload_mb": 3, "max_retries": 0, "min_free_mb": 0, "line_reader": "off"}
PASSWORD = "sesame"
_GIVE_FILE = """([kind, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "given.png"));
  dispatchEvent(kind === "drop"
    ? new DragEvent(kind, { dataTransfer: data })
    : new ClipboardEvent(kind, { clipboardData: data }));
}"""


def locked_pdf(numbers):
    locked = io.BytesIO()
    with pikepdf.open(io.BytesIO(book.numbered_pdf(numbers))) as pdf:
        pdf.save(locked, encryption=pikepdf.Encryption(user=PASSWORD, owner=PASSWORD))
    return locked.getvalue()


def change_pages(monkeypatch, **fields):
    """Every page that the service reads comes out with these fields."""
    read_page = Pipeline.read_page

    async def read_and_change(*arguments, **more):
        return replace(await read_page(*arguments, **more), **fields)

    monkeypatch.setattr(Pipeline, "read_page", read_and_change)


def button(page, name):
    return page.get_by_role("button", name=name)


def answer(page, title, text):
    field = page.get_by_role("textbox", name=title)
    field.fill(text)
    field.press("Enter")


def choose(page, data, key=book.KEY):
    page.set_input_files("#file", {"name": "scan.pdf", "mimeType": "", "buffer": data})
    if key:
        answer(page, "API key", key)


def give(page, kind, data):
    """`kind` is `drop` or `paste`."""
    page.evaluate(_GIVE_FILE, [kind, list(data)])


def read(page, numbers):
    choose(page, book.numbered_pdf(numbers))
    expect(page.locator("#export")).to_be_visible()


def export(page, action):
    page.locator("#export summary").click()
    button(page, action).click()


def download(page, label):
    with page.expect_download() as started:
        export(page, f"Download {label}")
    return started.value.path().read_bytes()


def show_markdown(page):
    page.locator("#view").get_by_text("Markdown").click()
