"""An Office file goes every way that a PDF does."""

import pypdfium2
import pytest

from ocrserve.cli import main
from ocrserve.office import problem, service
from tests.office.samples import docx, paragraph
from tests.support.fake_engine import FakeEngine
from tests.support.servers import server_thread

pytestmark = pytest.mark.skipif(bool(reason := problem()), reason=str(reason))

TEXT = "The harbour dues are 48,250 pounds"
LETTER = docx(paragraph(TEXT))


@pytest.fixture
def conversions(monkeypatch):
    real, folders = service._exit_status, []

    def counted(command, folder):
        folders.append(folder)
        return real(command, folder)

    monkeypatch.setattr(service, "_exit_status", counted)
    return folders


def test_it_is_converted_once_for_a_request_or_a_job(tmp_path, conversions):
    with server_thread(tmp_path, FakeEngine(), office=True, min_free_mb=0) as client:
        pdf = client.post("/ocr?mode=fast&format=pdf", content=LETTER).content
        assert TEXT in pypdfium2.PdfDocument(pdf)[0].get_textpage().get_text_range()
        assert len(conversions) == 1
        job = client.post("/jobs?mode=fast", content=LETTER).json()["id"]
        assert client.get(f"/jobs/{job}?wait=60").json()["status"] == "succeeded"
        assert TEXT in client.get(f"/jobs/{job}/result?format=text").text
        assert client.get(f"/jobs/{job}/result?format=pdf").content.startswith(b"%PDF")
        assert len(conversions) == 2


def test_the_command_reads_it_and_leaves_it_as_it_is(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("ocrserve.logs.configure", lambda *_: None)
    (path := tmp_path / "letter.docx").write_bytes(LETTER)
    flags = ["--office", "--mode=fast", "--ingest-workers=1", "--line-reader=off", "-o", "-"]
    assert main(["read", str(tmp_path), *flags]) == 0
    assert TEXT in capsys.readouterr().out and path.read_bytes() == LETTER
