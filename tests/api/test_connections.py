"""Connections to the real process: slow, silent, upgraded, and caught by a drain."""

import http.client
import json
import shutil
import subprocess
import time

import psutil
import pytest

from ocrserve.server import LAST_REPLIES_SECONDS
from tests.support.articles import articles_pdf
from tests.support.documents import numbered_pdf
from tests.support.raw_http import begin_post, connect, json_reply
from tests.support.servers import PATIENCE, ServerProcess, wait_until

CLIENT_TIMEOUT = 2
PAGES = 40
LONG, LONG_REPLY = articles_pdf(range(PAGES)), "/ocr?images=embed"
SMALL_BUFFER = 16 * 1024
CHEAP_ARTICLES = {"articles": True, "repeat_after": 1, "render_side": 1024, "line_reader": "off"}


@pytest.fixture(scope="module")
def server(folder):
    with ServerProcess(folder, client_timeout=CLIENT_TIMEOUT, **CHEAP_ARTICLES) as server:
        yield server.wait_ready()


def is_held(server, connection):
    port = connection.getsockname()[1]
    held = psutil.Process(server.process.pid).net_connections()
    return any(each.raddr and each.raddr.port == port for each in held)


def begin_download(server, target=LONG_REPLY):
    connection = begin_post(server.client, target, LONG, receive_buffer=SMALL_BUFFER)
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return connection, reply


def read_slowly(reply, seconds):
    body, until = b"", time.monotonic() + seconds
    while time.monotonic() < until:
        body += reply.read(SMALL_BUFFER)
        time.sleep(0.05)
    assert not reply.isclosed(), "the reply was too short to test with"
    return body + reply.read()


def test_clients_that_never_finish_a_request_are_dropped(server):
    probe = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
    silent, half, second, dripping, idle = (connect(server.client) for _ in range(5))
    half.sendall(probe[:20])
    for reused in (second, idle):
        reused.sendall(probe)
        assert json_reply(reused.dup())[0] == 200
    second.sendall(probe[:20])
    refused = begin_post(server.client, "/ocr?nonsense=1", b"%PDF", {"Content-Length": 99})
    assert json_reply(refused.dup())[0] == 422
    refused.sendall(b"-")
    dripping.sendall(b"GET /healthz HTTP/1.1\r\nX-Long: ")
    with pytest.raises(ConnectionError):
        wait_until(lambda: dripping.sendall(b"a"))
    for connection in (silent, half, second, refused):
        assert connection.recv(1) == b""
    idle.sendall(probe)  # Keep-alive has its own, longer limit.
    assert json_reply(idle)[0] == 200


def test_clients_that_stop_reading_are_dropped(server, spooled):
    stalled = [begin_download(server, LONG_REPLY + more) for more in ("", "&stream=true")]
    assert is_held(server, stalled[-1][0])
    wait_until(lambda: not any(is_held(server, connection) for connection, _ in stalled))
    assert spooled() == []
    for _, reply in stalled:
        with pytest.raises((ConnectionError, http.client.IncompleteRead)):
            reply.read()


def test_reply_that_breaks_off_is_an_error_on_http_1_0_too(server, spooled):
    with connect(server.client, SMALL_BUFFER) as connection:
        head = f"POST {LONG_REPLY} HTTP/1.0\r\nContent-Length: {len(LONG)}\r\n\r\n"
        connection.sendall(head.encode() + LONG)
        assert b"200 OK" in connection.recv(SMALL_BUFFER)
        for file in spooled():
            file.unlink()
        with pytest.raises(ConnectionResetError):
            while connection.recv(SMALL_BUFFER):
                pass


def test_slow_reader_is_not_dropped(server):
    _, reply = begin_download(server)
    assert len(json.loads(read_slowly(reply, 2 * CLIENT_TIMEOUT))["pages"]) == PAGES


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_offering_http2_keeps_its_body(server, tmp_path):
    (tmp_path / "a.pdf").write_bytes(LONG)
    command = ["curl", "-sS", "--noproxy", "*", "--http2", "-F", "file=@a.pdf", "-F", "pages=1"]
    reply = subprocess.check_output([*command, f"{server.url}/ocr"], cwd=tmp_path)
    assert json.loads(reply)["markdown"].startswith("This is page 0")
    assert "WebSocket" not in server.log


def test_longest_prompt_fits_in_a_url(server):
    reply = server.client.post("/ocr", params={"prompt": "读" * 2000, "pages": 1}, content=LONG)
    assert reply.status_code == 200


def test_drain_waits_for_a_slow_download_and_refuses_jobs(tmp_path):
    with ServerProcess(tmp_path, **CHEAP_ARTICLES) as server:
        _, reply = begin_download(server.wait_ready())
        server.process.terminate()
        wait_until(lambda: server.client.get("/readyz").status_code == 503)
        assert server.client.post("/jobs", content=numbered_pdf([1])).json()["code"] == "not_ready"
        assert len(json.loads(read_slowly(reply, LAST_REPLIES_SECONDS + 1))["pages"]) == PAGES
        assert server.process.wait(PATIENCE) == 0


def test_drain_that_runs_out_answers_an_upload_with_a_503(tmp_path):
    with ServerProcess(tmp_path, drain_timeout=0.2) as server:
        client = server.wait_ready().client
        uploading = begin_post(client, body=b"%PDF", headers={"Content-Length": 99})
        wait_until(lambda: list(tmp_path.glob("spool/*/*")))
        server.process.terminate()
        status, problem = json_reply(uploading)
        assert (status, problem["code"]) == (503, "not_ready")
        assert server.process.wait(PATIENCE) == 0
    assert "Traceback" not in server.log
