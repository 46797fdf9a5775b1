import json
import runpy
import sys

import openpyxl
import pytest

from tests.clients import book
from tests.support.documents import numbered_pdf
from tests.support.servers import ROOT


@pytest.fixture
def run(url, monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments), url])
        runpy.run_path(str(ROOT / "examples" / name))

    monkeypatch.setenv("OCRSERVE_API_KEY", book.KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return run


@pytest.mark.parametrize(("name", "readings"), [("mistral_sdk.py", 2), ("stream_pages.py", 1)])
def test_the_example_reads_a_pdf(name, readings, run, tmp_path, capsys):
    path = tmp_path / "scan.pdf"
    path.write_bytes(numbered_pdf([42]))
    run(name, path)
    assert capsys.readouterr().out.count("This is page 42") == readings


def test_invoices_to_a_workbook(run, tmp_path):
    (folder := tmp_path / "invoices").mkdir()
    (folder / "a.pdf").write_bytes(book.numbered_pdf([book.RICH, book.BROKEN]))
    (folder / "b.txt").write_text("words")
    run("invoices_to_workbook.py", folder, tmp_path / "all.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "all.xlsx").active.values
    assert [row[3:] for row in rows[:2]] == [("Item", "Cost"), ("Tea <b>", "4")]
    assert [(row[0], row[2]) for row in rows[2:]] == [
        ("a.pdf", "failed"),
        ("b.txt", "unsupported_type"),
    ]


def test_a_folder_to_chunks(run, tmp_path, capsys):
    (tmp_path / "deep").mkdir()
    (tmp_path / "a.pdf").write_bytes(numbered_pdf([1]))
    (tmp_path / "deep/b.pdf").write_bytes(numbered_pdf([2]))
    run("folder_to_chunks.py", tmp_path)
    chunks = map(json.loads, capsys.readouterr().out.splitlines())
    assert {chunk["file"]: (chunk["text"], chunk["pages"]) for chunk in chunks} == {
        "a.pdf": ("This is page 1", [1]),
        "deep/b.pdf": ("This is page 2", [1]),
    }
