"""What jobs cost, and how they scale, with a paced fake engine: `python -m benchmarks.jobs`.

Every time runs from the start of the upload to the job's end. Needs `.ci/job-tools`.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.jobs.helpers import expected, submit, texts
from tests.jobs.services import Postgres
from tests.support.documents import numbered_pdf
from tests.support.servers import ServerProcess, metric, wait_until

SMALL_PAGES = {"render_side": 256, "log_level": "warning"}
OPTIONS = {"rotate": "0"}
FAST_ENGINE = {"page_window": 64, "seconds_per_page": 0.25}
"""256 pages/s, so that the service is the limit."""
SLOW_ENGINE = {"page_window": 8, "seconds_per_page": 1.0}
"""8 pages/s, so that two cores can feed three of them."""
SHORT, LONG, SHARED = 200, 2000, 600
POLL_SECONDS = 0.5
IDLE_SECONDS = 10


class Run(NamedTuple):
    pages: int
    seconds: float
    accepted_after: float
    service_cpu: float
    """Of the replicas' main processes: without the rasterisers and PostgreSQL."""

    def __str__(self) -> str:
        return (
            f"{self.pages:5} pages {self.seconds:6.1f} s {self.pages / self.seconds:6.1f} pages/s, "
            f"202 after {self.accepted_after:.2f} s, "
            f"{1000 * self.service_cpu / self.pages:.1f} ms of service CPU a page"
        )


def cpu_seconds(servers: list[ServerProcess]) -> float:
    return sum(sum(psutil.Process(server.process.pid).cpu_times()[:2]) for server in servers)


def run_job(servers: list[ServerProcess], pages: int) -> Run:
    client, numbers = servers[0].client, range(1, pages + 1)
    document = numbered_pdf(numbers)
    cpu, started = cpu_seconds(servers), time.time()
    job = submit(client, document, **OPTIONS)
    accepted_after = time.time() - started
    while not (ended := client.get(job).json()["finished_at"]):
        time.sleep(POLL_SECONDS)
    seconds = datetime.fromisoformat(ended).timestamp() - started
    run = Run(pages, seconds, accepted_after, cpu_seconds(servers) - cpu)
    assert texts(client.get(f"{job}/result")) == expected(numbers)
    return run


def run_ocr(server: ServerProcess, pages: int) -> str:
    document = numbered_pdf(range(1, pages + 1))
    cpu, started = cpu_seconds([server]), time.time()
    server.client.post("/ocr", content=document, params=OPTIONS).raise_for_status()
    seconds, cpu = time.time() - started, cpu_seconds([server]) - cpu
    return f"{pages / seconds:.1f} pages/s, {1000 * cpu / pages:.1f} ms of service CPU a page"


@contextmanager
def replicas(count: int, **settings: object) -> Iterator[list[ServerProcess]]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers = [
            stack.enter_context(ServerProcess(Path(folder), **SMALL_PAGES | settings))
            for _ in range(count)
        ]
        for server in servers:
            client = server.wait_ready().client
            wait_until(lambda client=client: metric(client, "ocrserve_job_store_up"))
        run_job(servers, count * 2 * SLOW_ENGINE["page_window"])  # Warms every process up.
        yield servers


def bookkeeping(name: str, **settings: object) -> None:
    with replicas(1, **FAST_ENGINE | settings) as servers:
        # A short job on either side, so that a drift in the machine's speed shows as such.
        before, long, after = (run_job(servers, pages) for pages in (SHORT, LONG, SHORT))
        ratio = (long.seconds / LONG) / ((before.seconds + after.seconds) / (2 * SHORT))
        print(name, before, long, after, sep="\n  ")
        print(f"  time a page, {LONG} over {SHORT}: {ratio:.2f}")
        print(f"  /ocr, {SHARED} pages: {run_ocr(servers[0], SHARED)}")
        cpu = cpu_seconds(servers)
        time.sleep(IDLE_SECONDS)
        print(f"  idle: {(cpu_seconds(servers) - cpu) / IDLE_SECONDS:.1%} of a core")


def scaling(postgres: Postgres) -> None:
    seconds = []
    for count in (1, 3):
        with replicas(count, **SLOW_ENGINE, database_url=postgres.new_database()) as servers:
            run = run_job(servers, SHARED)
        print(f"Replicas: {count}\n  {run}")
        seconds.append(run.seconds)
    print(f"  speed-up: {seconds[0] / seconds[1]:.2f}")


def main() -> None:
    parts = ("sqlite", "postgres", "replicas")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    chosen = parser.parse_args().only or parts
    print(f"{psutil.cpu_count()} cores, load {psutil.getloadavg()[0]:.1f}")
    if "sqlite" in chosen:
        bookkeeping("SQLite")
    if {"postgres", "replicas"} & set(chosen):
        with Postgres() as postgres:
            if "postgres" in chosen:
                bookkeeping("PostgreSQL", database_url=postgres.new_database())
            if "replicas" in chosen:
                scaling(postgres)


if __name__ == "__main__":
    main()
