"""A real PDF's outline, links, tables and words come out the same, whichever way it is read."""

import io
import json
import re

import openpyxl
import pytest
from reportlab.pdfgen.canvas import Canvas

from ocrserve.cli import main
from ocrserve.client import Client
from ocrserve.render import SUFFIXES
from tests.clients import book

FORMATS = ("markdown", "html", "text", "chunks", "xlsx", "hocr")
HEADER = ("Date", "Text", "Debit", "Credit")
ROWS = [
    (f"{day:02}.03.2026", f"Voyage {day}", *(f"{day}6,90", None)[:: 1 if day % 3 else -1])
    for day in range(1, 11)
]
PROSE = "The harbour master keeps a record of every vessel that enters and of those that"
TERMS = "https://example.org/terms"


def statement():
    file = io.BytesIO()
    canvas = Canvas(file, (595, 420))

    def line(text, y, size=11, level=None, url=None):
        canvas.setFont("Helvetica" if size == 11 else "Helvetica-Bold", size)
        canvas.drawString(60, y, text)
        if level is not None:
            canvas.bookmarkPage(text)
            canvas.addOutlineEntry(text, text, level)
        if url:
            canvas.linkURL(url, (60, y - 2, 60 + canvas.stringWidth(text), y + size))

    def table(rows, top):
        canvas.setFont("Helvetica", 11)
        for number, row in enumerate([HEADER, *rows]):
            for x, text in zip((60, 180, 340, 460), row, strict=True):
                canvas.drawString(x, top - 18 * number, text or "")

    line("Statement for March", 360, 24)
    line("Bookings", 315, 14, level=0)
    line("Please read our terms of business.", 285, url=TERMS)
    line("This one runs a script.", 250, url="javascript:alert(1)")
    line("Voyages", 210, 14, level=1)
    table(ROWS[:6], 175)
    canvas.showPage()
    table(ROWS[6:], 360)
    line("Notes", 110, 14, level=0)
    line(PROSE, 70)
    canvas.showPage()
    line("leave during daylight.", 360)
    canvas.save()
    return file.getvalue()


def comparable(format, content):
    """Without what differs between two readings: an id, and times."""
    if format == "xlsx":
        return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(content)}
    return json.load(content)["chunks"] if format == "chunks" else content.read().decode().strip()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    (path := tmp_path_factory.mktemp("inputs") / "statement.pdf").write_bytes(statement())
    return path


@pytest.fixture(scope="module")
def service(url):
    with Client(url, book.KEY) as service:
        yield service


@pytest.fixture(scope="module")
def results(service, path):
    outputs = {format: service.convert(path, format, mode="fast") for format in FORMATS}
    return {name: comparable(name, io.BytesIO(output.content)) for name, output in outputs.items()}


def test_it_is_one_document(results):
    markdown = results["markdown"]
    headings = ["# Statement for March", "## Bookings", "### Voyages", "## Notes"]
    assert re.findall("^#.*", markdown, re.M) == headings
    assert re.findall(r"\[(.*)\]\((.*)\)", markdown) == [
        ("Please read our terms of business.", TERMS)
    ]
    assert f"{PROSE} leave during daylight." in markdown
    assert results["xlsx"] == {"Table 1, pages 1-2": [HEADER, *ROWS]}
    assert [(chunk["headings"][1:], chunk["pages"]) for chunk in results["chunks"]] == [
        (["Bookings"], [1]),
        (["Bookings", "Voyages"], [1, 2]),
        (["Notes"], [2, 3]),
    ]
    assert results["hocr"].count('class="ocrx_word"') == len(results["text"].split())


def test_a_job_gives_the_same(service, path, results):
    job = service.wait(service.submit(path, mode="fast"))
    for format in FORMATS:
        content = io.BytesIO(service.download(job, format).content)
        assert comparable(format, content) == results[format]


@pytest.mark.parametrize("in_process", [False, True])
def test_the_command_gives_the_same(in_process, url, path, results, tmp_path, monkeypatch):
    monkeypatch.setattr("ocrserve.logs.configure", lambda *_: None)
    here = ["--render-side=512", "--ingest-workers=1", "--line-reader=off"]
    flags = here if in_process else ["--url", url, "--api-key", book.KEY]
    wanted = ["--mode=fast", "-f", ",".join(FORMATS), "-o", str(tmp_path)]
    assert main(["read", str(path), *wanted, *flags]) == 0
    for format in FORMATS:
        with (tmp_path / f"{path.name}{SUFFIXES[format]}").open("rb") as content:
            assert comparable(format, content) == results[format]
