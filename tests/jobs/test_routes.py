"""One service on SQLite, shared by tests that each have pages of their own."""

import io
from concurrent.futures import ThreadPoolExecutor

import pikepdf
import pypdfium2
import pytest

from ocrserve.jobs.ledger import QUEUED_AHEAD
from tests.jobs.helpers import (
    WatchedEngine,
    encrypted,
    expected,
    post,
    query,
    refusal,
    result,
    stored_bytes,
    submit,
    texts,
    uploads,
    wait_for_job,
)
from tests.support.documents import numbered_pdf, numbered_png
from tests.support.servers import metric, server_thread, wait_until

WINDOW, MAX_QUEUED = 2, QUEUED_AHEAD + 40
OTHER, LISTER = {"X-API-Key": "other"}, {"X-API-Key": "lister"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("routes")


@pytest.fixture(scope="module")
def engine():
    return WatchedEngine(page_window=WINDOW)


@pytest.fixture(scope="module")
def client(folder, engine):
    settings = {"api_keys": "mine,other,lister", "max_queued_pages": MAX_QUEUED}
    settings["takeover_timeout"] = 3600  # So that no repair of the queue hides a fault.
    with server_thread(folder, engine, **settings) as client:
        client.headers["X-API-Key"] = "mine"
        yield client


@pytest.fixture(autouse=True)
def _free_the_engine(engine):
    yield
    engine.held.clear()
    engine.read.clear()


def test_a_job_gives_what_ocr_gives(client):
    document, options = numbered_pdf([11, 12, 13, 14]), {"pages": "1,3-", "confidence": "true"}
    accepted = post(client, document, **options)
    assert accepted.status_code == 202
    job = accepted.headers["Location"]
    assert job == f"/jobs/{accepted.json()['id']}"
    assert accepted.json().items() >= {"status": "queued", "pages_total": 3}.items()

    state = wait_for_job(client, job, status="succeeded")
    assert (state["pages_done"], state["pages_failed"], state["error"]) == (3, 0, None)
    assert state["created_at"] <= state["started_at"] <= state["finished_at"] < state["expires_at"]

    def ocr(format):
        data = options | {"format": format}
        return client.post("/ocr", files={"file": ("a.pdf", document)}, data=data)

    ours, theirs = result(client, job).json(), ocr("json").json()
    for reply in (ours, theirs):
        del reply["id"], reply["usage"]["seconds"]
    assert ours == theirs
    for format in ("md", "text", "html"):
        assert result(client, job, format=format).text == ocr(format).text
    with pypdfium2.PdfDocument(result(client, job, format="pdf").content) as searchable:
        assert len(searchable) == 3


def test_the_submitted_format_is_the_default_and_a_raw_image_is_taken(client):
    reply = client.post("/jobs?format=text", content=numbered_png(21))
    assert result(client, reply.headers["Location"]).text.strip() == "This is page 21"


@pytest.mark.parametrize(
    ("document", "options", "error"),
    [
        (b"", {}, (422, "empty_file")),
        (b"just some words", {}, (415, "unsupported_type")),
        (numbered_pdf([1]), {"pages": "2"}, (422, "invalid_option")),
        (numbered_pdf([1]), {"stream": "true"}, (422, "invalid_option")),
        (encrypted(numbered_pdf([1]), "x"), {}, (422, "password_required")),
    ],
    ids=["empty", "text", "pages", "stream", "locked"],
)
def test_a_bad_submission_is_refused_at_once(client, folder, document, options, error):
    before = uploads(folder)
    assert refusal(post(client, document, **options)) == error
    assert uploads(folder) == before


@pytest.mark.parametrize("query", ["format=doc", "partial=maybe", "fromat=text"])
def test_a_bad_option_of_a_result_is_named(client, query):
    job = submit(client, [1])
    reply = client.get(f"{job}/result?{query}")
    assert refusal(reply) == (422, "invalid_option")
    assert query.partition("=")[0] in reply.json()["detail"]
    result(client, job)


def test_finished_pages_can_be_fetched_and_never_pass_for_the_whole(client, engine):
    engine.held = {31, 32, 33}
    job = submit(client, [31, 32, 33])
    for format in ("json", "markdown", "text", "html"):
        assert client.get(f"{job}/result?partial=true&format={format}").status_code == 200
    engine.held = {32}
    wait_for_job(client, job, status="running", pages_done=2)
    assert refusal(client.get(f"{job}/result")) == (409, "job_not_finished")

    partial = client.get(f"{job}/result?partial=true")
    assert texts(partial) == expected([31, 33])
    assert partial.json()["status"] == partial.headers["X-OCR-Status"] == "partial"
    assert partial.headers["X-Job-Status"] == "running"
    wait_until(lambda: metric(client, "ocrserve_job_pages_queued") == 1)
    assert metric(client, "ocrserve_job_queue_age_seconds") > 0

    engine.held.clear()
    assert result(client, job, partial=True).json()["status"] == "ok"
    wait_until(lambda: metric(client, "ocrserve_job_queue_age_seconds") == 0)


def test_delete_frees_the_engine_and_erases_everything(client, engine, folder):
    engine.held = set(range(401, 440))
    job = submit(client, range(401, 440), prompt="a telling prompt")
    wait_until(lambda: len(engine.holding) == WINDOW)
    first = min(engine.holding)  # Pages that are taken together reach the engine in any order.
    text = f"This is page {first}".encode()
    engine.held.remove(first)
    wait_for_job(client, job, pages_done=1)
    wait_until(lambda: len(engine.holding) == WINDOW)
    assert text in stored_bytes(folder / "data")

    assert client.delete(job).status_code == 204
    assert client.get(job).json().items() >= {"status": "cancelled", "filename": None}.items()
    assert refusal(client.get(f"{job}/result?partial=true")) == (404, "not_found")
    assert texts(result(client, submit(client, [41]))) == expected([41])
    assert (engine.holding, engine.read) == (set(), [first, 41])
    wait_until(lambda: not any((folder / "spool").glob("*/*")))
    for trace in (text, b"a telling prompt"):
        assert trace not in stored_bytes(folder / "data")
    wait_until(lambda: query(folder, "SELECT count(*) FROM workflow_status") == [(0,)])


def test_a_deleted_result_is_gone(client, folder):
    job = submit(client, [5151])
    result(client, job)
    assert client.delete(job).status_code == 204
    assert refusal(client.get(job)) == refusal(client.delete(job)) == (404, "not_found")
    assert b"This is page 5151" not in stored_bytes(folder / "data")


def test_a_repeated_submission_is_one_job(client, engine, folder):
    key, before = {"Idempotency-Key": "order 7"}, uploads(folder)
    with ThreadPoolExecutor(4) as pool:
        [job] = set(pool.map(lambda _: submit(client, [61], key), range(4)))
    result(client, job)
    assert submit(client, [61], key) == job
    assert engine.read == [61]
    assert len(uploads(folder)) == len(before) + 1

    assert refusal(post(client, [62], key)) == (409, "idempotency_conflict")
    assert refusal(post(client, [61], key, mode="plain")) == (409, "idempotency_conflict")
    theirs = submit(client, [61], key | OTHER)
    assert theirs != job
    wait_for_job(client, theirs, OTHER, status="succeeded")


def test_a_job_is_visible_only_to_its_key(client):
    job = submit(client, [71])
    for method, path in [("GET", job), ("GET", f"{job}/result"), ("DELETE", job)]:
        assert refusal(client.request(method, path, headers=OTHER)) == (404, "not_found")
        assert client.request(method, path, headers={"X-API-Key": "none"}).status_code == 401
    assert job.removeprefix("/jobs/") not in client.get("/jobs", headers=OTHER).text
    assert client.get("/jobs", headers={"X-API-Key": "none"}).status_code == 401
    assert post(client, [1], {"X-API-Key": "none"}).status_code == 401
    assert refusal(client.get("/jobs/no%00such")) == (404, "not_found")
    assert texts(result(client, job)) == expected([71])


def test_the_list_is_paged_newest_first(client):
    made = [submit(client, [number], LISTER) for number in range(81, 86)]
    for job in made:
        wait_for_job(client, job, LISTER, status="succeeded")
    pages, cursor = [], ""
    while cursor is not None:
        page = client.get("/jobs", params={"limit": 2, "cursor": cursor}, headers=LISTER).json()
        pages.append([f"/jobs/{job['id']}" for job in page["jobs"]])
        cursor = page["next_cursor"]
    assert pages == [[made[4], made[3]], [made[2], made[1]], [made[0]]]
    assert client.get("/jobs?status=running", headers=LISTER).json()["jobs"] == []
    for wrong in ("limit=0", "cursor=x", "status=done"):
        assert refusal(client.get(f"/jobs?{wrong}")) == (422, "invalid_option")


def test_a_full_queue_refuses_new_jobs_and_a_small_job_overtakes_a_large(client, engine, folder):
    numbers, key = range(1001, 1000 + MAX_QUEUED), {"Idempotency-Key": "large"}
    engine.held = set(numbers)
    large = submit(client, numbers, key)
    refused = post(client, [91, 92])
    assert refusal(refused) == (429, "overloaded")
    assert "Retry-After" in refused.headers
    small = submit(client, [91])
    assert submit(client, numbers, key) == large
    assert query(folder, "SELECT count(*) FROM workflow_status")[0][0] < len(numbers)

    engine.held.clear()
    assert texts(result(client, large)) == expected(numbers)
    assert texts(result(client, small)) == expected([91])
    assert engine.read.index(91) < len(numbers) / 2


def test_a_waiting_client_goes_before_a_job(client, engine):
    engine.held = {101, 102, 103, 104}
    job = submit(client, [101, 102, 103, 104])
    wait_until(lambda: len(engine.holding) == WINDOW)
    with ThreadPoolExecutor(1) as pool:
        direct = pool.submit(client.post, "/ocr", content=numbered_pdf([109]))
        wait_until(lambda: metric(client, "ocrserve_pages_queued") == 1)
        engine.held.remove(freed := min(engine.holding))
        assert direct.result().status_code == 200
    assert engine.read == [freed, 109]
    engine.held.clear()
    result(client, job)


def test_a_password_is_never_in_the_clear_and_is_gone_at_the_end(client, engine, folder):
    password = "correct hörse battery"
    engine.held = {111}
    job = submit(client, encrypted(numbered_pdf([111]), password), password=password)
    [(sealed,)] = query(folder, "SELECT max(sealed_password) FROM ocrserve_jobs")
    assert sealed.encode() in stored_bytes(folder / "data")
    assert b"rse battery" not in stored_bytes(folder / "data")

    engine.held.clear()
    assert texts(result(client, job)) == expected([111])
    wait_until(lambda: sealed.encode() not in stored_bytes(folder / "data"))
    pdf = f"{job}/result?format=pdf"
    assert refusal(client.get(pdf)) == (422, "password_required")
    assert refusal(client.get(f"{pdf}&password=guess")) == (422, "wrong_password")
    searchable = result(client, job, format="pdf", password=password).content
    with pikepdf.open(io.BytesIO(searchable), password=password) as opened:
        assert opened.is_encrypted


def test_a_job_whose_document_is_lost_fails_and_says_why(client, engine, folder):
    engine.held = set(range(121, 131))
    ahead, job = submit(client, range(121, 131)), submit(client, [131, 132])
    (folder / "data" / "blobs" / job.lstrip("/")).unlink()
    engine.held.clear()

    state = wait_for_job(client, job, status="failed")
    assert state["pages_failed"] == 2
    assert "OCRSERVE_BLOB_URL" in state["error"]["detail"]
    assert refusal(client.get(f"{job}/result")) == (422, "no_page_readable")
    result(client, ahead)
