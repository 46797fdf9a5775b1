"""A job's result: every format and option, loaded as it is sent, and a PDF rendered once."""

import io
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from ocrserve.api import jobs as routes
from ocrserve.document import Block, BlockType, Page, PageStatus
from ocrserve.jobs import records
from ocrserve.jobs.results import PAGES_PER_QUERY
from tests.jobs.helpers import (
    WatchedEngine,
    encrypted,
    expected,
    query,
    refusal,
    result,
    submit,
    texts,
    wait_for_job,
)
from tests.support.documents import numbered_pdf
from tests.support.servers import metric, server_thread, wait_until


def _comparable(reply):
    assert reply.status_code == 200, reply.text
    kind = reply.headers["Content-Type"]
    if "json" in kind:
        body = reply.json()
        del body["id"], body["usage"]["seconds"]
        return body
    if "spreadsheet" in kind:
        return [[*sheet.values] for sheet in openpyxl.load_workbook(io.BytesIO(reply.content))]
    return reply.text


def test_a_result_takes_every_format_and_option_that_ocr_does(tmp_path):
    document, submitted = numbered_pdf([1, 2]), {"words": "true", "chunk_size": "14"}
    changes = [{"format": name} for name in ("json", "chunks", "xlsx", "hocr")]
    changes += [{"words": "false"}, {"format": "chunks", "chunk_size": "500"}]
    changes += [{"format": "md", "margins": "KEEP"}]
    with server_thread(tmp_path, WatchedEngine()) as client:
        job, seen = submit(client, document, **submitted), []
        for change in changes:
            direct = client.post(
                "/ocr", files={"file": ("a.pdf", document)}, data=submitted | change
            )
            seen.append(_comparable(result(client, job, **change)))
            assert seen[-1] == _comparable(direct)
        assert seen[0] != seen[4] and seen[1] != seen[5]
        for wrong in ("margins=wide", "words=some", "chunk_size=0"):
            assert refusal(client.get(f"{job}/result?{wrong}")) == (422, "invalid_option")


def test_a_fast_job_needs_no_model(tmp_path):
    with server_thread(tmp_path, engine := WatchedEngine()) as client:
        ours = result(client, submit(client, [1, 2], mode="fast"))
        direct = client.post("/ocr?mode=fast", files={"file": ("a.pdf", numbered_pdf([1, 2]))})
    assert _comparable(ours) == _comparable(direct)
    assert [text.lstrip("# ") for text in texts(ours)] == expected([1, 2])
    assert engine.read == []


def test_pages_are_loaded_as_they_are_sent_and_not_once_the_client_has_left(tmp_path, monkeypatch):
    loaded, decode, total = [], records.decode_page, 50 * PAGES_PER_QUERY
    figure = Block(BlockType.FIGURE, "", image="data:image/jpeg;base64," + "A" * 250_000)
    stored = records.encode_page(Page(0, PageStatus.OK, blocks=(figure,))).removeprefix(
        '{"number":0'
    )
    with server_thread(tmp_path, WatchedEngine()) as client:
        result(client, job := submit(client, [1]))
        query(
            tmp_path,
            f"""WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < {total})
            INSERT INTO ocrserve_pages SELECT id, i, '{{"number":' || i || '{stored}'
            FROM n, ocrserve_jobs""",
        )
        monkeypatch.setattr(records, "decode_page", lambda text: loaded.append(0) or decode(text))
        replies = 'ocrserve_request_seconds_count{route="/jobs/{id}/result"}'
        before = metric(client, replies)
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as leaver:
            leaver.sendall(f"GET {job}/result HTTP/1.1\r\nHost: test\r\n\r\n".encode())
            assert leaver.recv(12) == b"HTTP/1.1 200"
            # A writer may go through the pages once before it writes the first.
            wait_until(lambda: b"base64" in leaver.recv(100_000))
            early = len(loaded) // total * total
        wait_until(lambda: metric(client, replies) > before)
        assert 0 < len(loaded) - early < total / 2
        assert len(client.get(f"{job}/result").json()["pages"]) == total


@pytest.fixture
def renders(monkeypatch):
    calls, write_pdf = [], routes.write_pdf
    monkeypatch.setattr(routes, "write_pdf", lambda *args: calls.append(0) or write_pdf(*args))
    return calls


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_a_pdf_is_rendered_once_and_its_download_resumes_after_a_restart(tmp_path, renders):
    # Encrypted, since that makes each rendering's bytes differ.
    document, results = (
        encrypted(numbered_pdf([1, 2]), "x"),
        tmp_path / "data" / "blobs" / "results",
    )
    with server_thread(tmp_path, WatchedEngine()) as client:
        result(client, job := submit(client, document, password="x", pages="2"))
        pdf = f"{job}/result?format=pdf&password=x"
        with ThreadPoolExecutor(3) as pool:
            whole, *others = pool.map(client.get, [pdf] * 3)
        assert [other.content for other in others] == [whole.content] * 2
    with server_thread(tmp_path, WatchedEngine()) as client:
        rest = client.get(pdf, headers={"Range": "bytes=500-", "If-Range": whole.headers["ETag"]})
        assert (rest.status_code, rest.content) == (206, whole.content[500:])
        assert refusal(client.get(f"{job}/result?format=pdf")) == (422, "password_required")
        (part := tmp_path / "part.pdf").write_bytes(whole.content[:500])
        curl = ["curl", "-fsS", "--noproxy", "*", "-C", "-", "-o", part, f"{client.base_url}{pdf}"]
        subprocess.run(curl, check=True)
        assert (part.read_bytes(), len(renders)) == (whole.content, 1)

        next(results.glob("*/*")).unlink()
        again = client.get(pdf, headers={"Range": "bytes=500-", "If-Range": whole.headers["ETag"]})
        assert (again.status_code, again.content[:4], len(renders)) == (200, b"%PDF", 2)
        client.delete(job)
        assert not any(results.iterdir())


def test_a_pdf_that_may_change_is_never_sent_in_part(tmp_path):
    engine, resume = WatchedEngine(held={2}), {"Range": "bytes=500-"}
    with server_thread(tmp_path, engine) as client:
        wait_for_job(client, job := submit(client, [1, 2]), pages_done=1)
        replies = [client.get(f"{job}/result?format=pdf&partial=true", headers=resume)]
        engine.held.clear()
        result(client, other := submit(client, [3]))
        result(client, job)
        replies.append(client.get(f"{job}/result?format=pdf&partial=true", headers=resume))
    with server_thread(tmp_path, WatchedEngine(), min_free_mb=2**40) as client:
        replies.append(client.get(f"{other}/result?format=pdf", headers=resume))
    assert [(reply.status_code, reply.content[:4]) for reply in replies] == [(200, b"%PDF")] * 3
