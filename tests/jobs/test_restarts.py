from ocrserve.jobs.strikes import ENGINE_CRASH, LOST_PROCESS
from tests.jobs.helpers import (
    WatchedEngine,
    encrypted,
    expected,
    query,
    result,
    submit,
    texts,
    wait_for_job,
)
from tests.support.documents import numbered_pdf
from tests.support.servers import ServerProcess, server_thread, wait_until

FATAL = 3
STRIKES = "SELECT number, strikes FROM ocrserve_strikes WHERE strikes > 0 ORDER BY number"


def test_after_kill_9_a_job_resumes_and_no_finished_page_is_read_again(tmp_path):
    numbers = range(1, 41)
    with ServerProcess(tmp_path, seconds_per_page=0.5, page_window=2) as server:
        document = encrypted(numbered_pdf(numbers), "secret")
        job = submit(server.wait_ready().client, document, password="secret")
        wait_until(lambda: server.client.get(job).json()["pages_done"] >= 2)
        server.process.kill()
    finished = {number for (number,) in query(tmp_path, "SELECT number FROM ocrserve_pages")}
    assert len(finished) < len(numbers)

    engine = WatchedEngine()
    with server_thread(tmp_path, engine, takeover_timeout=2) as client:
        assert texts(result(client, job)) == expected(numbers)
    assert sorted(engine.read) == [number for number in numbers if number not in finished]


def test_a_drain_hands_pages_back_at_once_and_gives_no_strikes(tmp_path):
    with ServerProcess(tmp_path, seconds_per_page=600) as server:
        job = submit(server.wait_ready().client, [1, 2])
        wait_for_job(server.client, job, status="running")
    assert server.process.returncode == 0
    assert '"level": "error"' not in server.log
    assert query(tmp_path, STRIKES) == []
    with server_thread(tmp_path, WatchedEngine(), takeover_timeout=3600) as client:
        assert texts(result(client, job)) == expected([1, 2])


def test_a_page_that_kills_the_engine_fails_and_those_that_died_with_it_do_not(tmp_path):
    numbers, attempts, job = [1, 2, FATAL, 4], 3, None
    for death in range(1, attempts + 1):
        shared = death < attempts
        engine = WatchedEngine(held=numbers if shared else (), fatal=FATAL)
        with server_thread(tmp_path, engine, job_page_attempts=attempts) as client:
            job = job or submit(client, numbers)
            if shared:
                wait_until(lambda engine=engine: engine.holding == set(numbers))
                engine.held.remove(FATAL)
            wait_until(lambda engine=engine: not engine.alive)
        assert (FATAL, death * ENGINE_CRASH) in query(tmp_path, STRIKES)
        assert engine.most_running == 1

    engine = WatchedEngine(fatal=FATAL, seconds_per_page=0.1)
    with server_thread(tmp_path, engine, job_page_attempts=attempts) as client:
        document = result(client, job).json()
    assert engine.alive
    assert engine.most_running <= 1
    assert [page["status"] for page in document["pages"]] == ["ok", "ok", "failed", "ok"]
    assert document["pages"][2]["warnings"][0]["code"] == "engine_failed"
    assert document["status"] == "partial"


def test_an_isolated_page_is_struck_in_advance_and_cleared_by_an_ordinary_restart(tmp_path):
    with server_thread(tmp_path, WatchedEngine(held={1})) as client:
        job = submit(client, [1])
    isolated = 2 * ENGINE_CRASH
    query(tmp_path, f"INSERT INTO ocrserve_strikes SELECT id, 1, {isolated} FROM ocrserve_jobs")

    engine = WatchedEngine(held={1})
    with server_thread(tmp_path, engine):
        wait_until(lambda: engine.holding)
        assert query(tmp_path, STRIKES) == [(1, isolated + LOST_PROCESS)]
    assert query(tmp_path, STRIKES) == [(1, isolated)]
    with server_thread(tmp_path, WatchedEngine()) as client:
        assert texts(result(client, job)) == expected([1])


def test_a_page_whose_replica_vanished_gets_a_strike_and_is_read(tmp_path):
    with server_thread(tmp_path, WatchedEngine(held={1})) as client:
        job = submit(client, [1])
    query(tmp_path, "UPDATE workflow_status SET status = 'PENDING', executor_id = 'vanished'")
    engine = WatchedEngine(held={1})
    with server_thread(tmp_path, engine, takeover_timeout=1) as client:
        wait_until(lambda: query(tmp_path, STRIKES) == [(1, LOST_PROCESS)])
        engine.held.clear()
        assert texts(result(client, job)) == expected([1])


def test_pages_that_the_queue_has_lost_are_queued_again(tmp_path):
    engine = WatchedEngine(held={1, 2, 3}, page_window=1)
    with server_thread(tmp_path, engine, takeover_timeout=1) as client:
        job = submit(client, [1, 2, 3, 4, 5])
        wait_until(lambda: engine.holding)
        query(tmp_path, "DELETE FROM workflow_status WHERE workflow_uuid LIKE '%-4'")
        query(
            tmp_path,
            "UPDATE workflow_status SET status = 'PENDING', "
            "executor_id = (SELECT id FROM ocrserve_replicas) WHERE workflow_uuid LIKE '%-5'",
        )
        engine.held.clear()
        assert texts(result(client, job)) == expected([1, 2, 3, 4, 5])
    assert sorted(engine.read) == [1, 2, 3, 4, 5]
