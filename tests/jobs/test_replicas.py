"""Three processes on a real PostgreSQL and a real S3 server."""

import random
import time
from contextlib import ExitStack

import psycopg

from ocrserve.jobs.replica import capacity
from tests.jobs.helpers import STORE_UP, expected, post, result, submit, texts
from tests.support.servers import ServerProcess, metric, wait_until

REPLICAS, WINDOW = 3, 2
ROUNDS, PAGES = 3, 50


class Cluster(ExitStack):
    def __init__(self, folder, mounts=(None,) * REPLICAS, **settings):
        super().__init__()
        self._folder, self._settings = folder, settings | {"journal": folder / "journal"}
        (folder / "journal").touch()
        self.replicas = [self._start(mount) for mount in mounts]

    def _start(self, mount=None):
        own = {"blob_url": mount} if mount else {}
        return self.enter_context(ServerProcess(self._folder, **self._settings | own))

    def clients(self):
        clients = [replica.wait_ready().client for replica in self.replicas]
        wait_until(lambda: all(metric(client, STORE_UP) for client in clients))
        return clients

    def replace(self, index):
        self.replicas[index].process.kill()
        self.replicas[index] = self._start()

    def readings(self):
        """A page's number and a process id for each time that an engine finished a page."""
        lines = (self._folder / "journal").read_text().splitlines()
        return [tuple(map(int, line.split())) for line in lines]

    def wait_until_all_read(self, numbers):
        wait_until(lambda: len({pid for n, pid in self.readings() if n in numbers}) == REPLICAS)


def test_jobs_survive_killed_replicas_and_a_crashed_database(tmp_path, postgres, s3_url):
    url, dice, jobs = postgres.new_database(), random.Random(6), {}
    settings = {"database_url": url, "blob_url": s3_url, "takeover_timeout": 6}
    with Cluster(tmp_path, seconds_per_page=1, page_window=WINDOW, **settings) as cluster:
        for round in range(ROUNDS):
            numbers = range(round * PAGES + 1, (round + 1) * PAGES + 1)
            jobs[submit(dice.choice(cluster.clients()), numbers)] = numbers
            cluster.wait_until_all_read(numbers)
            time.sleep(dice.random())
            cluster.replace(victim := dice.randrange(REPLICAS))
            if round:
                postgres.crash()
                assert post(cluster.replicas[victim - 1].client, [1]).status_code == 503
                postgres.start()

        for client in cluster.clients():
            for job, numbers in jobs.items():
                assert texts(result(client, job)) == expected(numbers)
                assert client.get(job).json()["pages_done"] == PAGES
        assert any("Taking over" in log.read_text() for log in tmp_path.glob("*.log"))
        # Only a page that a replica held when it was killed, or seemed dead, may be read twice.
        read_twice = len(cluster.readings()) - ROUNDS * PAGES
        assert 0 <= read_twice <= (ROUNDS + REPLICAS) * capacity(WINDOW)
    with psycopg.connect(url) as database:
        [(rows,)] = database.execute("SELECT count(*) FROM ocrserve_pages")
    assert rows == ROUNDS * PAGES


def test_jobs_survive_a_badly_mounted_replica_a_lost_store_and_a_frozen_database(
    tmp_path, postgres
):
    url, store, empty = postgres.new_database(), tmp_path / "store", tmp_path / "empty"
    mounts = [tmp_path / f"mount-{index}" for index in range(REPLICAS)]

    def mount(folder, *indices):
        for index in indices:
            (tmp_path / "link").symlink_to(folder)
            (tmp_path / "link").replace(mounts[index])

    def stores_up():
        return [metric(client, STORE_UP) for client in clients]

    store.mkdir(), empty.mkdir(), mount(store, 0, 1, 2)
    settings = {"database_url": url, "takeover_timeout": 6, "page_window": WINDOW}
    with Cluster(tmp_path, mounts, seconds_per_page=0.5, **settings) as cluster:
        clients, jobs = cluster.clients(), {}

        def submit_pages(first, pages_a_job):
            for start in range(first, first + 24, pages_a_job):
                numbers = range(start, start + pages_a_job)
                jobs[submit(clients[0], numbers)] = numbers

        def finish():
            # Through a replica other than the one that took the job, and may have ended it.
            states = [clients[1].get(job, params={"wait": 120}).json() for job in jobs]
            assert {(state["status"], state["pages_flagged"]) for state in states} == {
                ("succeeded", 0)
            }

        mount(empty, 2)
        submit_pages(1, 24)
        finish()
        wait_until(lambda: stores_up() == [1, 1, 0])
        assert cluster.replicas[2].process.pid not in {pid for _, pid in cluster.readings()}

        mount(store, 2)
        submit_pages(25, 2)
        mount(empty, 0, 1, 2)
        wait_until(lambda: stores_up() == [0, 0, 0])
        assert post(clients[2], [1]).status_code == 503
        mount(store, 0, 1, 2)
        finish()

        submit_pages(49, 24)
        wait_until(lambda: len(cluster.readings()) > 50)
        with postgres.frozen():
            wait_until(lambda: stores_up() == [0, 0, 0])
            assert [client.get("/readyz").status_code for client in clients] == [200] * REPLICAS
        finish()

        for job, numbers in jobs.items():
            assert texts(result(clients[2], job)) == expected(numbers)
        # Only a page that was in an engine throughout an outage may be read twice.
        assert len(cluster.readings()) - 72 <= REPLICAS * WINDOW
        assert not any(empty.iterdir())
    with psycopg.connect(url) as database:
        assert database.execute("SELECT count(*) FROM ocrserve_pages").fetchone() == (72,)
        assert database.execute("SELECT pages FROM ocrserve_backlog").fetchall() == [(0,)]


def test_a_delete_on_one_replica_frees_the_engines_of_all(tmp_path, postgres):
    settings = {"database_url": postgres.new_database(), "blob_url": tmp_path / "shared"}
    with Cluster(tmp_path, seconds_per_page=600, page_window=WINDOW, **settings) as cluster:
        clients = cluster.clients()

        def running():
            return [metric(client, "ocrserve_pages_running") for client in clients]

        job = submit(clients[0], range(1, 31))
        wait_until(lambda: running() == [WINDOW] * REPLICAS)
        assert clients[1].delete(job).status_code == 204
        wait_until(lambda: running() == [0] * REPLICAS)
        wait_until(lambda: not any((tmp_path / "spool").glob("*/*")))
        assert clients[2].get(job).json()["status"] == "cancelled"
        assert not any((tmp_path / "shared" / "jobs").iterdir())
