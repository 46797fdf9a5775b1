import runpy
import sys

import pytest

from tests.clients import book
from tests.support.documents import numbered_pdf
from tests.support.servers import ROOT


@pytest.mark.parametrize(("name", "readings"), [("mistral_sdk.py", 2), ("stream_pages.py", 1)])
def test_the_example_reads_a_pdf(name, readings, url, tmp_path, monkeypatch, capsys):
    path = tmp_path / "scan.pdf"
    path.write_bytes(numbered_pdf([42]))
    monkeypatch.setattr(sys, "argv", [name, str(path), url])
    monkeypatch.setenv("OCRSERVE_API_KEY", book.KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    runpy.run_path(str(ROOT / "examples" / name))
    assert capsys.readouterr().out.count("This is page 42") == readings
