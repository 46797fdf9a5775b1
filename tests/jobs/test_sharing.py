"""Keys share the queue, and a job's cost does not grow with what else is queued."""

import sqlalchemy as sa

from ocrserve.jobs.queue import PAGES_PER_TURN
from ocrserve.storage.folder_store import FolderStore
from tests.jobs.helpers import (
    WatchedEngine,
    expected,
    post,
    query,
    refusal,
    result,
    submit,
    texts,
    wait_for_job,
)
from tests.support.servers import metric, server_thread, wait_until

FIRST, SECOND, THIRD = ({"X-API-Key": key} for key in ("first", "second", "third"))
KEYS = {"api_keys": "first,second,third"}


def _count_copies(monkeypatch):
    copied, copy_to = [], FolderStore.copy_to

    def counted(store, key, path):
        copied.append(key)
        copy_to(store, key, path)

    monkeypatch.setattr(FolderStore, "copy_to", counted)
    return copied


def _claimed(folder):
    return query(folder, "SELECT count(*) FROM workflow_status WHERE status = 'PENDING'")[0][0]


def test_a_newcomer_gets_the_next_slot_and_a_key_alone_gets_them_all(tmp_path):
    engine = WatchedEngine(held=range(100, 900), page_window=2)
    with server_thread(tmp_path, engine, **KEYS) as client:
        for hundred in range(100, 900, 100):
            submit(client, range(hundred, hundred + 5), FIRST)
        wait_until(lambda: len(engine.holding) == 2)
        claimed = _claimed(tmp_path)
        job = submit(client, [7], SECOND)
        wait_for_job(client, job, SECOND, status="running")
        assert _claimed(tmp_path) == claimed + 1
        engine.held.remove(freed := min(engine.holding))
        wait_for_job(client, job, SECOND, status="succeeded")
        assert engine.read == [freed, 7]


def test_a_key_with_many_jobs_gets_no_more_than_a_key_with_one(tmp_path):
    many, one = range(100, 148), range(500, 548)
    engine = WatchedEngine(held={*many, *one}, page_window=4, seconds_per_page=0.05)
    with server_thread(tmp_path, engine, **KEYS) as client:
        for start in many[::6]:
            submit(client, range(start, start + 6), FIRST)
        submit(client, one, SECOND)
        engine.held.clear()
        wait_until(lambda: len(engine.read) >= 60)
    # Free room goes to a key at random, so the shares are even only on the whole.
    assert 12 <= sum(number in one for number in engine.read[:60]) <= 48


def test_a_full_queue_refuses_only_the_keys_that_are_over_their_share(tmp_path):
    engine = WatchedEngine(held={1})
    with server_thread(tmp_path, engine, max_queued_pages=12, **KEYS) as client:
        large, _ = submit(client, [1] * 8, FIRST), submit(client, [1] * 4, FIRST)
        assert refusal(post(client, [1], FIRST)) == (429, "overloaded")
        submit(client, [1] * 4, SECOND)
        submit(client, [1] * 2, SECOND)
        assert refusal(post(client, [1], SECOND)) == (429, "overloaded")
        submit(client, [1], THIRD)
        wait_until(lambda: metric(client, "ocrserve_job_pages_queued") == 19)

        client.delete(large, headers=FIRST)
        submit(client, [1], FIRST)
        engine.held.clear()
        wait_until(lambda: metric(client, "ocrserve_job_pages_queued") == 0)
        assert query(tmp_path, "SELECT pages FROM ocrserve_backlog") == [(0,)] * 3


def test_an_upload_is_copied_only_once_its_page_has_a_slot(tmp_path, monkeypatch):
    copied, engine = _count_copies(monkeypatch), WatchedEngine(held={1}, page_window=2)
    with server_thread(tmp_path, engine) as client:
        jobs = [submit(client, [1]) for _ in range(6)]
        wait_until(lambda: len(client.get("/jobs?status=running").json()["jobs"]) == 4)
        wait_until(lambda: len(copied) >= 2 and engine.holding)
        assert len(copied) == 2
        engine.held.clear()
        assert [texts(result(client, job)) for job in jobs] == [expected([1])] * 6
        wait_until(lambda: not any((tmp_path / "spool").glob("*/*")))


def test_long_jobs_that_take_turns_are_each_copied_once(tmp_path, monkeypatch):
    copied, engine = _count_copies(monkeypatch), WatchedEngine(held=range(1, 7), page_window=4)
    with server_thread(tmp_path, engine, render_side=256) as client:
        pages = PAGES_PER_TURN + 1
        jobs = [submit(client, [n] * pages, rotate="0", verify="false") for n in range(1, 7)]
        engine.held.clear()
        for job in jobs:
            wait_for_job(client, job, status="succeeded")
    assert 1 in engine.read[engine.read.index(6) :]
    assert sorted(copied) == [job.lstrip("/") for job in jobs]


def test_the_database_does_no_more_for_a_submission_when_the_queue_is_long(tmp_path):
    """SQLite's count of its own steps stands for time, which a test cannot measure."""
    steps = []

    def count_steps(connection, _):
        connection.set_progress_handler(lambda: steps.append(None), 100)

    sa.event.listen(sa.Engine, "connect", count_steps)
    try:
        with server_thread(tmp_path, WatchedEngine(held={1}), takeover_timeout=3600) as client:
            wait_for_job(client, submit(client, [1]), status="running")
            query(
                tmp_path,
                """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
                INSERT INTO ocrserve_jobs (id, owner, status, options, page_count, pages_total,
                    pages_done, pages_failed, first_turn, created_at)
                SELECT printf('%032x', i), 'anonymous', 'queued', '{}', 1, 1, 0, 0, 1, i FROM n""",
            )
            steps.clear()
            job = submit(client, [2])
            client.get(job, params={"wait": 1.5})  # Long enough for the background tasks too.
            client.get("/jobs")
            assert 0 < 100 * len(steps) < 50000
    finally:
        sa.event.remove(sa.Engine, "connect", count_steps)
