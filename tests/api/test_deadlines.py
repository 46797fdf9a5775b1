import pytest

from tests.support.documents import numbered_pdf, numbered_png
from tests.support.fake_engine import FakeEngine, block
from tests.support.raw_http import begin_post, json_reply
from tests.support.servers import metric, server_thread, wait_until


def test_page_deadline_fails_the_page_and_frees_the_engine(tmp_path):
    engine = FakeEngine()
    with server_thread(tmp_path, engine, page_timeout=0.5, stand_in=True) as client:
        engine.known_text, engine.paused = None, True
        problem = client.post("/ocr?verify=false", content=numbered_pdf([1])).json()
        mended = client.post("/ocr", content=numbered_pdf([1])).json()["pages"][0]
    assert (mended["status"], mended["warnings"][-1]["code"]) == ("partial", "page_timeout")
    assert problem["code"] == "no_page_readable" and "PAGE_TIMEOUT" in problem["detail"]
    assert engine.running == 0


@pytest.fixture(scope="module")
def settings():
    return {"client_timeout": 2}


def test_request_deadline(tmp_path):
    engine = FakeEngine()
    with server_thread(tmp_path, engine, request_timeout=0.5) as client:
        engine.paused = True
        reply = client.post("/ocr", content=numbered_pdf([1]))
        assert (reply.status_code, reply.json()["code"], engine.running) == (504, "timeout", 0)


def test_stalled_upload_is_ended(client, spooled):
    status, problem = json_reply(begin_post(client, body=b"%PDF", headers={"Content-Length": 99}))
    assert (status, problem["code"], spooled()) == (408, "upload_timeout", [])


def test_reader_that_stops_reading_is_dropped(client, engine, spooled):
    # Page-sized figures soon fill the sockets' buffers.
    figures = "".join(block("", "image", (0, top, 999, 999)) for top in range(60))
    engine.answer = lambda _: figures + block("Words")
    dropped = 'ocrserve_requests_total{method="POST",route="/ocr",status="499"}'
    before = metric(client, dropped)
    with begin_post(client, "/ocr?stream=true&images=embed", numbered_pdf(range(200))):
        wait_until(lambda: metric(client, dropped) > before)
        assert (engine.running, spooled()) == (0, [])
    assert client.post("/ocr", content=numbered_png(1)).status_code == 200
