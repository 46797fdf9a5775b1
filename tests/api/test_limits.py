"""Keys, limits, admission, and clients that are slow or gone."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ocrserve.settings import MEGABYTE
from tests.support.documents import number_on, numbered_pdf
from tests.support.fake_engine import read_number
from tests.support.raw_http import begin_post, json_reply
from tests.support.servers import metric, wait_until

KEY = {"X-API-Key": "second"}
WINDOW, MAX_PAGES = 4, 40
ONE_PAGE, LONG = numbered_pdf([1000]), numbered_pdf(range(1, MAX_PAGES + 1))


@pytest.fixture(scope="module")
def settings():
    return {
        "api_keys": "first, second",
        "max_upload_mb": 1,
        "max_pages": MAX_PAGES,
        "max_requests": 2,
        "page_window": WINDOW,
    }


@pytest.fixture(autouse=True)
def nothing_is_left_behind(client, engine, spooled):
    yield
    engine.paused = False
    wait_until(lambda: not spooled())
    wait_until(lambda: metric(client, "ocrserve_pages_running") == 0)
    assert metric(client, "ocrserve_pages_queued") == 0


def post(client, document):
    return client.post("/ocr", content=document, headers=KEY)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer third"}, 401),
        ({"X-API-Key": "é".encode()}, 401),
        ({"Authorization": "bearer first"}, 200),
        (KEY, 200),
    ],
)
def test_keys(client, headers, status):
    assert client.post("/ocr", content=ONE_PAGE, headers=headers).status_code == status


def test_probes_need_no_key(client):
    for route in ("/healthz", "/readyz", "/metrics", "/info"):
        reply = client.get(route)
        assert reply.status_code == 200 and "second," not in reply.text


def test_key_and_declared_size_are_checked_before_any_body_is_sent(client):
    status, problem = json_reply(begin_post(client, headers={"Content-Length": 100}))
    assert (status, problem["code"]) == (401, "unauthorized")
    status, problem = json_reply(begin_post(client, headers={"Content-Length": 10**10, **KEY}))
    assert (status, problem["code"]) == (413, "file_too_large")


def test_undeclared_size_is_refused_before_the_body_ends(client):
    size = MEGABYTE + 1
    chunk = f"{size:x}\r\n".encode() + bytes(size) + b"\r\n"
    connection = begin_post(client, body=chunk, headers={"Transfer-Encoding": "chunked", **KEY})
    assert json_reply(connection)[1]["code"] == "file_too_large"


def test_file_of_exactly_the_limit_gets_in_as_a_form(client):
    document = b" " * 100 + ONE_PAGE
    document = document.replace(b"%%EOF", b"%%EOF" + b"\n" * (MEGABYTE - len(document)))
    assert client.post("/ocr", files={"file": document}, headers=KEY).status_code == 200
    assert client.post("/ocr", files={"file": document + b"\n"}, headers=KEY).status_code == 413


def test_page_limit_counts_the_pages_asked_for(client):
    document = numbered_pdf(range(MAX_PAGES + 1))
    assert post(client, document).json()["code"] == "too_many_pages"
    assert client.post("/ocr?pages=2", content=document, headers=KEY).status_code == 200


def test_window_is_filled_never_exceeded_and_shared(client, engine):
    order = []
    engine.answer = lambda g: order.append(number_on(g.image)) or read_number(g)
    engine.paused = True
    with ThreadPoolExecutor() as pool:
        long = pool.submit(post, client, LONG)
        wait_until(lambda: engine.running == WINDOW)
        short = pool.submit(post, client, ONE_PAGE)
        wait_until(lambda: metric(client, "ocrserve_pages_queued") == MAX_PAGES - WINDOW + 1)

        refused = post(client, ONE_PAGE)
        assert (refused.status_code, refused.json()["code"]) == (429, "overloaded")
        assert int(refused.headers["retry-after"]) > 0
        engine.paused = False
    assert short.result().json()["markdown"] == "This is page 1000"
    assert order.index(1000) < 2 * WINDOW
    texts = [page["markdown"] for page in long.result().json()["pages"]]
    assert texts == [f"This is page {number}" for number in range(1, MAX_PAGES + 1)]
    assert engine.most_running == WINDOW


@pytest.mark.parametrize("target", ["/ocr", "/ocr?stream=true"])
def test_disconnect_aborts_the_pages(client, engine, target):
    engine.paused = True
    with begin_post(client, target, LONG, {"Content-Length": len(LONG), **KEY}):
        wait_until(lambda: engine.running == WINDOW)
    wait_until(lambda: engine.running == 0)
    assert (engine.aborted, engine.tokens) == (WINDOW, 0)


def test_slow_uploaders_hold_no_place_of_a_reading(client, spooled):
    slow = [begin_post(client, body=b"%PDF", headers={"Content-Length": 99, **KEY}) for _ in "abc"]
    wait_until(lambda: len(spooled()) == len(slow))
    assert post(client, ONE_PAGE).status_code == 200
    for connection in slow:
        connection.close()
