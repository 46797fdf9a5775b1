"""An outage makes jobs wait. It never fails a page, and never keeps the process from exiting."""

import errno
import json
import shutil
import socket
import time
from contextlib import contextmanager

import httpx
import pytest

from ocrserve.jobs import maintenance
from ocrserve.storage import folder_store
from tests.jobs.helpers import (
    STORE_UP,
    WatchedEngine,
    copy_stored,
    encrypted,
    expected,
    post,
    query,
    refusal,
    result,
    submit,
    texts,
    wait_for_job,
)
from tests.jobs.services import BUCKET
from tests.support.documents import numbered_pdf
from tests.support.servers import ServerProcess, metric, server_thread, wait_until

CLAIMED = "SELECT count(*) FROM workflow_status WHERE status = 'PENDING'"
FOR_EVER = {"retention_days": 365_000}


@contextmanager
def _unmounted(blobs):
    away = blobs.rename(blobs.with_name("away"))
    blobs.mkdir()
    yield
    blobs.rmdir()  # Fails if anything was written into the empty mount point.
    away.rename(blobs)


def _upload(client, **form):
    reply = client.post("/v1/files", files={"file": ("a.pdf", numbered_pdf([1]))}, data=form)
    assert reply.status_code == 200, reply.text
    return reply.json()["id"]


def test_an_emptied_store_fails_no_page_and_takes_nothing_in(tmp_path, caplog):
    engine = WatchedEngine(held={1}, page_window=1)
    with server_thread(tmp_path, engine, takeover_timeout=1) as client:
        jobs = [submit(client, [number]) for number in range(1, 7)]
        jobs.append(submit(client, encrypted(numbered_pdf([7]), "x"), password="x"))
        file = _upload(client)
        wait_until(lambda: engine.holding)
        with _unmounted(tmp_path / "data" / "blobs"):
            engine.held.clear()
            wait_until(lambda: metric(client, STORE_UP) == 0)
            wait_for_job(client, jobs[0], status="succeeded")
            wait_until(lambda: query(tmp_path, CLAIMED) == [(0,)])
            refused = [post(client, [8]), client.get(f"/v1/files/{file}"), client.delete(jobs[1])]
            assert set(map(refusal, refused)) == {(503, "storage_unavailable")}
            assert texts(result(client, jobs[0])) == expected([1])
            assert "markers/" in caplog.text
        assert [texts(result(client, job))[0] for job in jobs] == expected(range(1, 8))
        assert metric(client, STORE_UP) == 1
    assert sorted(engine.read) == [*range(1, 8)]


@pytest.mark.parametrize("cure", ["mounted", "given up"])
def test_a_store_of_format_1_is_told_from_an_empty_one(tmp_path, caplog, cure):
    copy_stored(1, tmp_path)
    blobs, engine = tmp_path / "data" / "blobs", WatchedEngine()
    away = blobs.rename(tmp_path / "away")
    with server_thread(tmp_path, engine, **FOR_EVER) as client:
        wait_until(lambda: "markers/accepted" in caplog.text)
        assert refusal(post(client, [9])) == (503, "storage_unavailable")
        assert (metric(client, STORE_UP), blobs.exists()) == (0, False)
        half_done = "/jobs/" + client.get("/jobs").json()["jobs"][0]["id"]
        if cure == "mounted":
            away.rename(blobs)
            assert texts(result(client, half_done)) == expected([1, 2, 3, 4])
        else:
            (blobs / "markers").mkdir(parents=True)
            (blobs / "markers" / "accepted").touch()
            wait_for_job(client, half_done, status="succeeded", pages_failed=2, pages_flagged=2)


def test_a_missing_bucket_is_an_outage(tmp_path, s3_url):
    with server_thread(tmp_path, WatchedEngine(held={1}), blob_url=s3_url) as client:
        job = submit(client, [1])
    elsewhere = s3_url.replace(BUCKET, "no-such-bucket")
    with server_thread(tmp_path, WatchedEngine(), blob_url=elsewhere) as client:
        wait_until(lambda: metric(client, STORE_UP) == 0)
        assert refusal(post(client, [2])) == (503, "storage_unavailable")
        assert client.get(job).json()["pages_done"] == 0
    with server_thread(tmp_path, WatchedEngine(), blob_url=s3_url) as client:
        assert texts(result(client, job)) == expected([1])


def test_a_lost_spool_fails_no_page_and_shows_in_readiness(tmp_path):
    spool, engine = tmp_path / "spool", WatchedEngine(held={1, 2, 3}, page_window=1)
    with server_thread(tmp_path, engine) as client:
        job = submit(client, [1, 2, 3], images="embed")
        wait_until(lambda: engine.holding)
        spool.rename(tmp_path / "cleared")
        spool.write_text("a file where the folder should be")
        engine.held.clear()
        for reply in (client.get("/readyz"), client.post("/ocr", content=numbered_pdf([9]))):
            assert refusal(reply) == (503, "storage_unavailable")
        wait_until(lambda: not engine.holding and metric(client, "ocrserve_pages_running") == 0)

        spool.unlink()
        assert texts(result(client, job)) == expected([1, 2, 3])
        shutil.rmtree(spool)
        assert texts(client.post("/ocr", content=numbered_pdf([9]))) == expected([9])
        assert client.get("/readyz").status_code == 200


def test_a_full_spool_makes_a_job_wait_and_its_pdf_a_507(tmp_path, monkeypatch):
    tries = []

    def full(*_):
        tries.append(None)
        raise OSError(errno.ENOSPC, "No space left on device")

    with server_thread(tmp_path, WatchedEngine()) as client:
        result(client, done := submit(client, [1]))
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "copyfile", full)
            job = submit(client, [2])
            wait_until(lambda: len(tries) > 1)
            refused = client.get(f"{done}/result?format=pdf")
        assert refusal(refused) == (507, "storage_full")
        assert "OCRSERVE_SPOOL_DIR" in refused.json()["detail"]
        assert texts(result(client, job)) == expected([2])


@pytest.mark.parametrize(
    "loss", ["DELETE FROM workflow_status", "UPDATE workflow_status SET status = 'ERROR'"]
)
def test_a_lost_workflow_is_made_again_while_the_queue_is_busy(tmp_path, loss):
    busy = range(1, 9)
    engine = WatchedEngine(held=busy, page_window=2)
    with server_thread(tmp_path, engine, takeover_timeout=1) as client:
        submit(client, busy)
        wait_until(lambda: len(engine.holding) == 2)
        job = submit(client, [99])
        its = f"WHERE workflow_uuid = '{job.removeprefix('/jobs/')}-1'"
        assert query(tmp_path, f"{loss} {its} RETURNING 1")
        wait_until(
            lambda: query(tmp_path, f"SELECT status FROM workflow_status {its}") == [("ENQUEUED",)]
        )
        engine.held.clear()
        assert texts(result(client, job)) == expected([99])


def test_an_upload_survives_a_delete_that_removes_its_folder(tmp_path, monkeypatch):
    make_folder, deleted = folder_store.make_folder, []

    def make_and_lose(folder):
        make_folder(folder)
        if folder.parent.name == "owners" and not deleted:
            deleted.append(httpx.delete(f"{client.base_url}/v1/files/{only}", trust_env=False))
            assert not folder.exists()

    with server_thread(tmp_path, WatchedEngine()) as client:
        only = _upload(client)
        monkeypatch.setattr(folder_store, "make_folder", make_and_lose)
        second = _upload(client)
        assert deleted[0].status_code == 200
        assert [file["id"] for file in client.get("/v1/files").json()["data"]] == [second]


def test_a_file_is_erased_at_its_expiry_though_nobody_asks_for_it(tmp_path, monkeypatch):
    monkeypatch.setattr(maintenance, "SWEEP_SECONDS", 0.1)
    files = tmp_path / "data" / "blobs" / "files"
    with server_thread(tmp_path, WatchedEngine()) as client:
        brief, lasting = _upload(client, expiry=1), _upload(client)
    record = json.loads((files / f"{brief}.json").read_text())
    assert record["expires_at"] - record["created_at"] == 3600
    (files / f"{brief}.json").write_text(json.dumps(record | {"expires_at": int(time.time()) + 4}))
    with server_thread(tmp_path, WatchedEngine()):
        wait_until(lambda: not any(files.rglob(f"{brief}*")))
        assert len([*files.rglob(f"{lasting}*")]) == 3


def _exits_cleanly(server):
    server.process.terminate()
    assert server.process.wait(60) == 0, server.log


def test_a_frozen_database_does_not_keep_the_process_from_exiting(tmp_path, postgres):
    url = postgres.new_database()
    with ServerProcess(tmp_path, database_url=url, seconds_per_page=0.2, page_window=2) as server:
        job = submit(server.wait_ready().client, range(1, 61))
        wait_until(lambda: server.client.get(job).json()["pages_done"])
        with postgres.frozen():
            assert refusal(server.client.get(job)) == (503, "storage_unavailable")
            _exits_cleanly(server)


def test_a_silent_s3_does_not_keep_the_process_from_exiting(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "AWS_ACCESS_KEY_ID": "ocr",
            "AWS_SECRET_ACCESS_KEY": "only-for-tests",
            "AWS_REGION": "us-east-1",
            "NO_PROXY": "127.0.0.1",
        }
        with ServerProcess(tmp_path, env=env, blob_url="s3://documents/x") as server:
            silent.settimeout(60)
            with silent.accept()[0]:  # The sweep at start-up, which would wait for minutes.
                _exits_cleanly(server.wait_ready())
