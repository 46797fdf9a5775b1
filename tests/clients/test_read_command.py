import io
import json
import os
import re
import socket
from urllib.parse import unquote

import httpx
import openpyxl
import pikepdf
import pypdfium2
import pytest
from PIL import Image

from ocrserve.cli import main
from ocrserve.cli.batch import local, remote
from ocrserve.errors import EngineFailed, Overloaded
from tests.clients import book
from tests.clients.book import numbered_pdf
from tests.office.samples import docx, paragraph
from tests.support.documents import numbered_png
from tests.support.fake_engine import FakeEngine
from tests.support.servers import metric

IN_PROCESS = ["--render-side=512", "--ingest-workers=1", "--max-retries=0", "--line-reader=off"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("ocrserve.logs.configure", lambda *_: None)
    monkeypatch.setattr(remote, "PAUSES", (0, 0))
    monkeypatch.setattr(Overloaded, "retry_after", 1)


@pytest.fixture
def read(url):
    return lambda *words: main(["read", *words, "--url", url, "--api-key", book.KEY])


@pytest.fixture
def put(tmp_path):
    def put(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return put


def results(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(str(path) for path in files if path.parts[0] != ".ocrserve")


@pytest.mark.parametrize("in_process", [False, True])
def test_a_tree_is_mirrored(in_process, read, put, tmp_path, monkeypatch, capsys):
    put("in/a.pdf", numbered_pdf([1, 2]))
    put("in/a.png", numbered_png(3))
    put("in/bad.pdf", b"not a PDF")
    put("in/notes.txt", b"words")
    put("in/deep/my (2) fig.pdf", numbered_pdf([book.RICH]))
    put("in/no-suffix", numbered_pdf([4]))
    monkeypatch.setattr(local, "VllmEngine", lambda *_: FakeEngine(book.answer))
    code = main(["read", "in", *IN_PROCESS]) if in_process else read("in", "--jobs=2")

    out = tmp_path / "ocr-output"
    assert code == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "ocr-output"]
    assert results(out) == [
        "a.pdf.md",
        "a.png.md",
        "deep/my (2) fig.pdf.figures/page-1-figure-1.jpg",
        "deep/my (2) fig.pdf.figures/page-1-figure-2.jpg",
        "deep/my (2) fig.pdf.md",
        "no-suffix.md",
    ]
    assert (out / "a.pdf.md").read_text() == "This is page 1\n\nThis is page 2\n"
    assert (out / "a.png.md").read_text() == "This is page 3\n"
    links = re.findall(r"!\[Figure\]\((\S+)\)", (out / "deep/my (2) fig.pdf.md").read_text())
    assert [Image.open(out / "deep" / unquote(link)).format for link in links] == ["JPEG"] * 2
    said = capsys.readouterr().err
    assert "bad.pdf: FAILED. The file is of no type" in said
    assert "notes.txt: skipped." in said
    assert re.search(r"Read 4 files \(5 pages\) in .* s, 1 failed, 1 ignored", said)


@pytest.mark.parametrize("in_process", [False, True])
@pytest.mark.parametrize("pdf", [[], ["-f", "pdf"]])
def test_several_formats_come_from_one_reading(
    in_process, pdf, read, put, engine, pages_read, tmp_path, monkeypatch, capsys
):
    put("a.pdf", numbered_pdf([book.RICH]))
    monkeypatch.setattr(local, "VllmEngine", lambda *_: FakeEngine(engine.answer))
    words = ["a.pdf", "-f", "md,json,chunks", "-f", "xlsx", "-f", "hocr", *pdf]
    for _ in range(2):
        assert (main(["read", *words, *IN_PROCESS]) if in_process else read(*words)) == 0
    assert pages_read == [book.RICH]
    assert "finished earlier: a.pdf" in capsys.readouterr().err
    out = tmp_path / "ocr-output"
    assert "a.pdf.figures/page-1-figure-1.jpg" in (out / "a.pdf.md").read_text()
    assert not re.search('"image"|"words"', (out / "a.pdf.json").read_text())
    chunks = json.loads((out / "a.pdf.chunks.json").read_text())["chunks"]
    assert chunks[-1]["headings"] == ["A title"]
    assert ("Item", "Cost") in openpyxl.load_workbook(out / "a.pdf.xlsx").active.values
    assert "ocr_page" in (out / "a.pdf.hocr").read_text()
    assert (out / "a.pdf.pdf").exists() == bool(pdf)


def test_standard_input_is_read_and_printed(read, monkeypatch, capsys, tmp_path):
    for words in ([], ["-o", "out"]):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(numbered_pdf([9]))))
        assert read("-", *words) == 0
    assert capsys.readouterr().out == (tmp_path / "out/stdin.md").read_text() == "This is page 9\n"


@pytest.mark.parametrize(("words", "level"), [([], "warning"), (["--log-level=error"], "error")])
def test_the_engine_logs_as_quietly_as_the_command(words, level, put, monkeypatch):
    put("a.pdf", numbered_pdf([6]))
    given = []

    def engine(settings, _):
        given.append((settings.log_format, settings.log_level))
        return FakeEngine(book.answer)

    monkeypatch.setattr(local, "VllmEngine", engine)
    assert main(["read", "a.pdf", *words, *IN_PROCESS]) == 0
    assert given == [("text", level)]


def test_fast_mode_starts_no_model(put, monkeypatch, capsys):
    put("a.pdf", numbered_pdf([6]))
    monkeypatch.delattr(local, "VllmEngine")
    assert main(["read", "a.pdf", "--mode=fast", "-o", "-", *IN_PROCESS]) == 0
    assert "This is page 6" in capsys.readouterr().out


def test_an_office_file_is_skipped_in_a_folder_and_refused_by_name(read, put, capsys):
    put("in/a.pdf", numbered_pdf([1]))
    put("in/b.docx", docx(paragraph("A letter")))
    assert read("in") == 0
    assert re.search("b.docx: skipped.*--office", capsys.readouterr().err)
    assert main(["read", "in"]) == 0
    assert re.search("b.docx: skipped.*--office", capsys.readouterr().err)
    assert read("in/b.docx") == 1


def test_a_password_is_asked_for_by_its_flag(read, tmp_path, capsys):
    with pikepdf.open(io.BytesIO(numbered_pdf([1]))) as pdf:
        pdf.save(tmp_path / "a.pdf", encryption=pikepdf.Encryption(user="word", owner="word"))
    for words in ([], ["--password=wrong"]):
        assert read("a.pdf", *words) == 1
        assert "--password" in capsys.readouterr().err
    assert read("a.pdf", "--password=word", "-f", "pdf,text") == 0


def test_a_broken_signature_is_told(read, tmp_path, capsys):
    with pikepdf.open(io.BytesIO(numbered_pdf([1, 2]))) as pdf:
        signature = pikepdf.Dictionary(FT=pikepdf.Name.Sig, V={"/ByteRange": [0, 1, 2, 3]})
        pdf.Root.AcroForm = pikepdf.Dictionary(Fields=[pdf.make_indirect(signature)])
        pdf.save(tmp_path / "a.pdf")
    assert read("a.pdf", "-f", "pdf", "--pages=1") == 0
    assert "a.pdf: It is digitally signed" in capsys.readouterr().err


def test_the_help_leaves_out_the_servers_settings(capsys):
    with pytest.raises(SystemExit):
        main(["read", "--help"])
    shown = capsys.readouterr().out
    assert "--chunk-size" in shown and "--max-upload-mb" not in shown


def test_a_rerun_reads_only_what_changed(read, put, tmp_path, pages_read):
    for number, name in enumerate(["same", "changed", "lost"], 1):
        put(f"in/{name}.pdf", numbered_pdf([number]))
    assert read("in", "--jobs=1") == 0
    put("in/changed.pdf", numbered_pdf([22]))
    (tmp_path / "ocr-output/lost.pdf.md").unlink()
    pages_read.clear()
    assert read("in", "--jobs=1") == 0
    assert pages_read == [22, 3]
    for again in ("--force", "--rotate=0"):
        pages_read.clear()
        assert read("in/same.pdf", again) == 0
        assert pages_read == [1]


def test_flagged_pages_set_the_exit_code_on_every_run(read, put, tmp_path, pages_read, capsys):
    put("a.pdf", numbered_pdf([1, book.BROKEN]))
    assert read("a.pdf") == 3
    assert book.BROKEN_REASON in (tmp_path / "ocr-output/a.pdf.md").read_text()
    capsys.readouterr()
    assert main(["read", "a.pdf"]) == 3  # With nothing to read, no model is loaded.
    assert f"a.pdf: Page 2 could not be read: {book.BROKEN_REASON}" in capsys.readouterr().err
    assert read("a.pdf", "--retry-flagged") == 3
    assert pages_read.count(1) == 2


def test_results_are_not_read_as_inputs(read, put, tmp_path, pages_read):
    put("a.pdf", numbered_pdf([book.RICH]))
    for format in ("markdown", "pdf", "pdf"):
        assert read(".", "-o", ".", "-f", format) == 0
    assert pages_read == [book.RICH] * 2
    with pypdfium2.PdfDocument(tmp_path / "a.pdf.pdf") as searchable:
        assert len(searchable) == 1


def test_nothing_else_is_overwritten(read, put, capsys):
    for name in ("x/a.pdf", "y/a.pdf", "x/b.pdf"):
        put(name, numbered_pdf([1]))
    own = put("ocr-output/b.pdf.md", b"my notes")
    assert read("x", "--jobs=1") == 1
    assert own.read_bytes() == b"my notes"
    assert read("y") == 1
    assert "is the result of" in capsys.readouterr().err
    assert read("x/a.pdf", "y/a.pdf", "--jobs=1") == 0
    assert {"x/a.pdf.md", "y/a.pdf.md"} <= set(results(own.parent))


def test_a_failed_write_leaves_the_old_result_whole(read, put, tmp_path, monkeypatch):
    put("a.pdf", numbered_pdf([1]))
    assert read("a.pdf") == 0
    put("a.pdf", numbered_pdf([22]))
    replace = os.replace

    def fail_on_result(source, target):
        if target == tmp_path / "ocr-output/a.pdf.md":
            raise OSError("No space left")
        replace(source, target)

    with monkeypatch.context() as patched:
        patched.setattr(os, "replace", fail_on_result)
        assert read("a.pdf") == 1
    assert results(tmp_path / "ocr-output") == ["a.pdf.md"]
    assert (tmp_path / "ocr-output/a.pdf.md").read_text() == "This is page 1\n"
    assert read("a.pdf") == 0
    assert (tmp_path / "ocr-output/a.pdf.md").read_text() == "This is page 22\n"


def test_printed_json_is_what_the_service_gives(read, put, client, capsys):
    path = put("a.pdf", numbered_pdf([1, book.RICH, book.LOOPING]))
    assert read("a.pdf", "-o", "-", "-f", "json", "--pages=2-", "--confidence") == 3
    printed = json.loads(capsys.readouterr().out)
    files = {"file": ("a.pdf", path.read_bytes())}
    direct = client.post("/ocr?pages=2-&confidence=true", files=files).json()
    for reply in (printed, direct):
        del reply["id"], reply["usage"]["seconds"]
    assert printed == direct


def test_429s_are_waited_out(read, put, client, engine, pages_read, monkeypatch, tmp_path):
    for number in range(1, 4):
        put(f"in/{number}.pdf", numbered_pdf([number]))
    refused = 'ocrserve_rejections_total{code="overloaded"}'
    before, engine.paused = metric(client, refused), True
    monkeypatch.setattr(
        "ocrserve.cli.batch.report.Report.note", lambda *_: setattr(engine, "paused", False)
    )
    assert read("in") == 0
    assert metric(client, refused) > before
    assert sorted(pages_read) == [1, 2, 3]


def test_a_stream_that_is_cut_short_is_not_a_result(read, put, tmp_path, monkeypatch):
    put("a.pdf", numbered_pdf([1, 2]))
    whole, tries = httpx.Response.aiter_bytes, []

    async def cut(response):
        body = b"".join([data async for data in whole(response)])
        if response.url.path == "/ocr":
            tries.append(response)
        if len(tries) == 1:
            raise httpx.ReadError("reset")
        yield body.splitlines(keepends=True)[0] if len(tries) == 2 else body

    monkeypatch.setattr(httpx.Response, "aiter_bytes", cut)
    assert read("a.pdf") == 0
    assert len(tries) == 3
    assert (tmp_path / "ocr-output/a.pdf.md").read_text() == "This is page 1\n\nThis is page 2\n"


def test_a_dead_engine_stops_the_run_and_keeps_what_is_done(put, tmp_path, monkeypatch, capsys):
    for number in range(1, 4):
        put(f"in/{number}.pdf", numbered_pdf([number]))
    answer = book.Counting()

    def die_on_the_second(generation):
        if answer.numbers:
            raise EngineFailed("The engine died.")
        return answer(generation)

    monkeypatch.setattr(local, "VllmEngine", lambda *_: FakeEngine(die_on_the_second))
    assert main(["read", "in", "--jobs=1", *IN_PROCESS]) == 1
    assert results(tmp_path / "ocr-output") == ["1.pdf.md"]
    assert "2 left for a rerun" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["a.pdf", "--api-key=wrong"], "needs a valid key"),
        (["a.pdf", "--pages=x"], "such as 1-3"),
        (["a.pdf", "--model=other"], "the service's own settings apply"),
        (["a.pdf", "-o", "a.pdf/out"], "choose another --output"),
        (["a.pdf", "-o", "-", "-f", "json,text"], "Only one format"),
        (["missing.pdf"], "No such file"),
    ],
)
def test_mistakes_are_explained(url, put, capsys, words, remedy):
    put("a.pdf", numbered_pdf([1]))
    assert main(["read", *words, "--url", url]) == 1
    assert remedy in capsys.readouterr().err


def test_a_wrong_url_is_explained(put, capsys):
    put("a.pdf", numbered_pdf([1]))
    with socket.socket() as ours:  # Bound and not listening, so it refuses.
        ours.bind(("127.0.0.1", 0))
        assert main(["read", "a.pdf", "--url", f"127.0.0.1:{ours.getsockname()[1]}"]) == 1
    assert "Cannot reach" in capsys.readouterr().err
