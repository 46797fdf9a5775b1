"""A key alone may use everything, and a newcomer is served at once."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from ocrserve.pipeline.admission import UPLOADS_PER_READING
from ocrserve.settings import Settings
from tests.support.documents import number_on, numbered_pdf
from tests.support.fake_engine import read_number
from tests.support.raw_http import begin_post
from tests.support.servers import metric, wait_until

# A key may hold any sign, so a name cannot be written into it.
BUSY, NEW = {"X-API-Key": "busy:secret"}, {"X-API-Key": "new=secret="}
WINDOW, REQUESTS, PAGES = 2, 4, 3
ONE_PAGE = numbered_pdf([1000])


@pytest.fixture(scope="module")
def settings():
    return {
        "api_keys": "busy:secret,new=secret=",
        "api_key_names": "archive, front-desk",
        "max_requests": REQUESTS,
        "page_window": WINDOW,
    }


def post(client, key, document=ONE_PAGE):
    return client.post("/ocr", content=document, headers=key)


def test_one_keys_readings_neither_refuse_nor_delay_anothers(client, engine):
    order = []
    engine.answer = lambda g: order.append(number_on(g.image)) or read_number(g)
    engine.paused = True
    with ThreadPoolExecutor(2 * REQUESTS) as pool:
        document = numbered_pdf(range(PAGES))
        replies = [pool.submit(post, client, BUSY, document) for _ in range(REQUESTS)]
        waiting = REQUESTS * PAGES - WINDOW
        wait_until(lambda: metric(client, "ocrserve_pages_queued") == waiting)
        wait_until(lambda: engine.running == WINDOW)
        assert post(client, BUSY).status_code == 429

        replies += [pool.submit(post, client, NEW) for _ in range(REQUESTS // 2)]
        wait_until(lambda: metric(client, "ocrserve_pages_queued") == waiting + REQUESTS // 2)
        assert post(client, NEW).status_code == 429, "it has its half"
        engine.paused = False
    assert {reply.result().status_code for reply in replies} == {200}
    assert order.index(1000) < 2 * WINDOW


def test_a_fast_page_does_not_wait_for_the_models_slots(client, engine):
    engine.paused = True
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(post, client, BUSY, numbered_pdf(range(PAGES)))
        try:
            wait_until(lambda: engine.running == WINDOW)
            assert client.post("/ocr?mode=fast", content=ONE_PAGE, headers=BUSY).status_code == 200
        finally:
            engine.paused = False
    assert slow.result().status_code == 200


def test_one_keys_idle_uploads_do_not_refuse_anothers(client, spooled):
    headers = {"Content-Length": 99, **BUSY}
    count = REQUESTS * UPLOADS_PER_READING
    idle = [begin_post(client, body=b"%PDF", headers=headers) for _ in range(count)]
    wait_until(lambda: len(spooled()) == count)
    assert (post(client, BUSY).status_code, post(client, NEW).status_code) == (429, 200)
    for connection in idle:
        connection.close()
    wait_until(lambda: post(client, BUSY).status_code == 200)


def test_names_are_in_logs_and_metrics_and_keys_are_not(client, caplog):
    pages = 'ocrserve_key_pages_total{key="front-desk"}'
    before = metric(client, pages)
    with caplog.at_level(logging.INFO, "ocrserve.access"):
        post(client, {"X-API-Key": "wrong-secret"})
        post(client, NEW)
        wait_until(lambda: any(r.fields.get("key") == "front-desk" for r in caplog.records))
    assert metric(client, pages) == before + 1
    assert metric(client, 'ocrserve_key_requests_total{key="front-desk",status="200"}') >= 1
    assert "secret" not in client.get("/metrics").text + str([r.fields for r in caplog.records])


@pytest.mark.parametrize("names", ["one", "one,two,three", "one,b"])
def test_names_must_match_the_keys_and_be_none_of_them(names):
    with pytest.raises(ValidationError):
        Settings(api_keys="a,b", api_key_names=names)
