"""Knowing when a job ends: `?wait=`, `pages_flagged` and the webhook."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from ocrserve.errors import StartupError
from ocrserve.jobs import Jobs, webhook
from ocrserve.settings import Settings
from tests.jobs.helpers import WatchedEngine, post, query, refusal, result, submit, wait_for_job
from tests.jobs.services import WEBHOOK_SECRET as SECRET
from tests.support.documents import numbered_pdf
from tests.support.servers import ServerProcess, metric, server_thread, wait_until

OUTBOX = "SELECT count(*) FROM ocrserve_webhooks"


def test_wait_answers_when_the_job_ends_or_the_time_is_up(tmp_path):
    engine = WatchedEngine(held={1, 2})
    with server_thread(tmp_path, engine) as client, ThreadPoolExecutor(2) as pool:
        job, doomed = submit(client, [1]), submit(client, [2])
        waiting = [pool.submit(client.get, f"{path}?wait=3600") for path in (job, doomed)]
        started = time.monotonic()
        assert client.get(f"{job}?wait=0.5").json()["finished_at"] is None
        assert time.monotonic() - started >= 0.5
        assert not any(request.done() for request in waiting)

        client.delete(doomed)
        engine.held.clear()
        assert [each.result().json()["status"] for each in waiting] == ["succeeded", "cancelled"]
        assert client.get(f"{job}?wait=3600").json()["pages_flagged"] == 0
        for wrong in ("wait=-1", "wait=soon", "wait=nan", "wait=3601", "wiat=1"):
            assert refusal(client.get(f"{job}?{wrong}")) == (422, "invalid_option")


def test_the_webhook_is_signed_and_tells_of_every_end(tmp_path, receiver):
    with server_thread(tmp_path, WatchedEngine(held={2}), **receiver.settings) as client:
        state = wait_for_job(client, job := submit(client, [1]), status="succeeded")
        client.delete(job)
        client.delete(submit(client, [2]))
        wait_until(lambda: len(receiver.calls) == 2 and query(tmp_path, OUTBOX) == [(0,)])
    events = {event["type"]: event for event in receiver.accepted()}
    assert set(events) == {"job.succeeded", "job.cancelled"}
    assert events["job.succeeded"]["data"] == state
    assert events["job.succeeded"]["timestamp"] == state["finished_at"]
    with pytest.raises(WebhookVerificationError):
        Webhook(b"another key").verify(*receiver.calls[0][:2])


def test_a_webhook_is_retried_and_outlives_a_killed_process(tmp_path, receiver):
    receiver.status = 500
    with ServerProcess(tmp_path, **receiver.settings) as server:
        job = submit(server.wait_ready().client, [1])
        wait_until(lambda: "again in 2 s" in server.log)
        server.process.kill()
    assert "hidden" not in server.log
    receiver.status = 204
    with server_thread(tmp_path, WatchedEngine(), **receiver.settings):
        wait_until(lambda: query(tmp_path, OUTBOX) == [(0,)])
    assert [event["data"]["id"] for event in receiver.accepted()] == [job.removeprefix("/jobs/")]
    assert len(receiver.calls) >= 3
    assert len({headers["webhook-id"] for _, headers, _ in receiver.calls}) == 1


def test_a_redirect_is_not_followed_and_the_retries_end(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(webhook, "ATTEMPTS", 2)
    receiver.status, abandoned = 307, 'ocrserve_webhooks_total{outcome="abandoned"}'
    with server_thread(tmp_path, WatchedEngine(), **receiver.settings) as client:
        before = metric(client, abandoned)
        result(client, submit(client, [1]))
        wait_until(lambda: metric(client, abandoned) == before + 1)
    assert (len(receiver.calls), query(tmp_path, OUTBOX)) == (2, [(0,)])


@pytest.mark.parametrize(
    ("url", "secret", "named"),
    [
        ("127.0.0.1/hook", SECRET, "OCRSERVE_WEBHOOK_URL must"),
        ("http://127.0.0.1/hook", None, "OCRSERVE_WEBHOOK_SECRET"),
        ("http://127.0.0.1/hook", "whsec_x", "OCRSERVE_WEBHOOK_SECRET"),
    ],
)
def test_a_webhook_that_could_not_be_sent_stops_start_up(url, secret, named):
    with pytest.raises(StartupError, match=named):
        Jobs(Settings(webhook_url=url, webhook_secret=secret), pipeline=None)


def test_a_drain_answers_those_who_wait_and_refuses_new_jobs(tmp_path):
    with ServerProcess(tmp_path, seconds_per_page=600) as server, ThreadPoolExecutor(2) as pool:
        client = server.wait_ready().client
        job = submit(client, [1])
        waiting = pool.submit(client.get, f"{job}?wait=3600")
        pool.submit(client.post, "/ocr", content=numbered_pdf([2]))  # It keeps the drain going.
        wait_until(lambda: metric(client, "ocrserve_pages_running") == 2)
        server.process.terminate()
        assert waiting.result(60).json()["status"] == "running"
        assert refusal(post(client, [3])) == (503, "not_ready")
        server.process.terminate()
