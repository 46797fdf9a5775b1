import os
import subprocess
import sys

import pytest

from ocrserve.errors import StartupError
from ocrserve.jobs import Jobs
from ocrserve.jobs.retention import DAY_SECONDS
from ocrserve.settings import Settings
from tests.jobs.helpers import (
    STORE_UP,
    WatchedEngine,
    expected,
    post,
    refusal,
    result,
    stored_bytes,
    submit,
    texts,
    uploads,
    wait_for_job,
)
from tests.support.documents import numbered_pdf
from tests.support.servers import metric, server_thread, wait_until


def _ocr_works(client):
    return texts(client.post("/ocr", content=numbered_pdf([9]))) == expected([9])


def test_a_service_without_jobs_pays_nothing_for_them(tmp_path):
    with server_thread(tmp_path, WatchedEngine()) as client:
        assert _ocr_works(client)
        assert metric(client, STORE_UP) == 1
    assert not (tmp_path / "data").exists()
    check = "import sys, ocrserve.app; sys.exit(len({'dbos', 'sqlalchemy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_an_unusable_data_folder_stops_only_jobs_and_only_while_it_lasts(tmp_path):
    (tmp_path / "data").write_text("a file where the folder should be")
    with server_thread(tmp_path, WatchedEngine()) as client:
        assert _ocr_works(client)
        assert refusal(post(client, [1])) == (503, "storage_unavailable")
        assert metric(client, STORE_UP) == 0
        (tmp_path / "data").unlink()
        assert texts(result(client, submit(client, [1]))) == expected([1])
        wait_until(lambda: metric(client, STORE_UP) == 1)


def test_a_database_that_is_down_stops_only_jobs_and_loses_no_reading(tmp_path, postgres):
    url, engine = postgres.new_database(), WatchedEngine(held={2, 3})
    postgres.crash()
    with server_thread(tmp_path, engine, database_url=url) as client:
        assert _ocr_works(client)
        assert refusal(post(client, [1])) == (503, "storage_unavailable")

        postgres.start()
        job = submit(client, [1, 2, 3, 4])
        wait_for_job(client, job, pages_done=2)
        wait_until(lambda: engine.holding == {2, 3})
        postgres.crash()
        engine.held.remove(2)
        assert refusal(client.get(job)) == (503, "storage_unavailable")
        wait_until(lambda: metric(client, STORE_UP) == 0 and 2 in engine.read)
        assert _ocr_works(client)
        assert client.get("/readyz").status_code == 200

        postgres.start()
        engine.held.clear()
        assert texts(result(client, job)) == expected([1, 2, 3, 4])
        assert sorted(engine.read) == [1, 2, 3, 4, 9, 9]


def test_a_full_disk_refuses_new_jobs_and_finishes_accepted_ones(tmp_path):
    with server_thread(tmp_path, WatchedEngine(held={1})) as client:
        job = submit(client, [1])
    with server_thread(tmp_path, WatchedEngine(), min_free_mb=2**40) as client:
        assert refusal(post(client, [2])) == (507, "storage_full")
        assert texts(result(client, job)) == expected([1])
        assert len(client.get("/jobs").json()["jobs"]) == len(uploads(tmp_path)) == 1


def test_retention_erases_ended_jobs_and_old_files_but_no_unread_job(tmp_path):
    blobs = tmp_path / "data" / "blobs"
    left_behind = [blobs / "files" / "old", blobs / "jobs" / ("0" * 32), blobs / "unfinished" / "x"]
    for path in left_behind:
        path.parent.mkdir(parents=True)
        path.touch()
        os.utime(path, (0, 0))
    engine = WatchedEngine(held={1})
    with server_thread(tmp_path, engine, retention_days=1 / DAY_SECONDS) as client:
        unread = submit(client, [1])
        os.utime(blobs / unread.lstrip("/"), (0, 0))
        ended = submit(client, [2222])
        wait_until(lambda: client.get(ended).status_code == 404)
        assert engine.read == [2222]
        wait_until(lambda: b"This is page 2222" not in stored_bytes(tmp_path / "data"))
        assert not any(path.exists() for path in left_behind)
        assert uploads(tmp_path) == [unread.removeprefix("/jobs/")]
        assert client.get(unread).json()["status"] == "running"


@pytest.mark.parametrize("url", ["mysql://u:hunter2@db/x", "postgresql://u:hunter2/x@db/x", "db"])
def test_a_malformed_database_url_stops_start_up_without_quoting_it(url):
    with pytest.raises(StartupError, match="OCRSERVE_DATABASE_URL") as raised:
        Jobs(Settings(database_url=url), pipeline=None)
    assert "hunter2" not in str(raised.value)
