"""Three processes on a real PostgreSQL and a real S3 server."""

import random
import time
from contextlib import ExitStack

import psycopg

from ocrserve.jobs.replica import capacity
from tests.jobs.helpers import expected, post, result, submit, texts
from tests.support.servers import ServerProcess, metric, wait_until

REPLICAS, WINDOW = 3, 2
ROUNDS, PAGES = 3, 50


class Cluster(ExitStack):
    def __init__(self, folder, **settings):
        super().__init__()
        self._folder, self._settings = folder, settings | {"journal": folder / "journal"}
        (folder / "journal").touch()
        self.replicas = [self._start() for _ in range(REPLICAS)]

    def _start(self):
        return self.enter_context(ServerProcess(self._folder, **self._settings))

    def clients(self):
        clients = [replica.wait_ready().client for replica in self.replicas]
        wait_until(lambda: all(metric(client, "ocrserve_job_store_up") for client in clients))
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
