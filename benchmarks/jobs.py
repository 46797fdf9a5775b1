"""What jobs cost, and how they scale, with a paced fake engine: `python -m benchmarks.jobs`.

sqlite, postgres  the service's work for each page of a short job and of one ten times as long
replicas          one job on one replica and on three
queue             the time of a submission with nothing queued and with 99,000 jobs queued

Pages are A4 at the model's real size, with about 450 words, a table and a photograph each, and
are checked against their witness. A job's time runs from the start of its upload to its end.
Needs `.ci/job-tools`.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import psutil
import sqlalchemy as sa

from tests.jobs.helpers import STORE_UP, expected, submit
from tests.jobs.services import Postgres
from tests.support.articles import articles_pdf
from tests.support.servers import ServerProcess, metric, wait_until

SETTINGS = {"articles": True, "render_side": 2304, "ingest_workers": 2, "log_level": "warning"}
FAST_ENGINE = {"page_window": 64, "seconds_per_page": 0.25}
"""256 pages/s, so that the service is the limit."""
SLOW_ENGINE = {"page_window": 2, "seconds_per_page": 4.0}
"""Half a page a second, so that two cores can feed three of them."""
SHORT, SHARED_PAGES, WARM_UP_PAGES = 200, 60, 4
QUEUED_JOBS, SUBMISSIONS = 99_000, 30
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
    document = articles_pdf(numbers)
    cpu, started = cpu_seconds(servers), time.time()
    job = submit(client, document)
    accepted_after = time.time() - started
    state = client.get(job, params={"wait": 3600}).json()
    seconds = datetime.fromisoformat(state["finished_at"]).timestamp() - started
    run = Run(pages, seconds, accepted_after, cpu_seconds(servers) - cpu)
    read = client.get(f"{job}/result").json()["pages"]
    assert [page["blocks"][0]["content"] for page in read] == expected(numbers)
    assert state["pages_flagged"] == 0
    return run


def run_ocr(server: ServerProcess, pages: int) -> str:
    document = articles_pdf(range(1, pages + 1))
    cpu, started = cpu_seconds([server]), time.time()
    server.client.post("/ocr", content=document).raise_for_status()
    seconds, cpu = time.time() - started, cpu_seconds([server]) - cpu
    return f"{pages / seconds:.1f} pages/s, {1000 * cpu / pages:.1f} ms of service CPU a page"


@contextmanager
def replicas(count: int, **settings: object) -> Iterator[list[ServerProcess]]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers = [
            stack.enter_context(ServerProcess(Path(folder), **SETTINGS | settings))
            for _ in range(count)
        ]
        for server in servers:
            client = server.wait_ready().client
            wait_until(lambda client=client: metric(client, STORE_UP))
        yield servers
    print(f"  load {psutil.getloadavg()[0]:.1f}")


def bookkeeping(name: str, short: int, **settings: object) -> None:
    with replicas(1, **FAST_ENGINE | settings) as servers:
        run_job(servers, WARM_UP_PAGES)
        # A short job on either side, so that a drift in the machine's speed shows as such.
        before, long, after = (run_job(servers, pages) for pages in (short, 10 * short, short))
        ratio = (long.seconds / 10) / ((before.seconds + after.seconds) / 2)
        print(name, before, long, after, sep="\n  ")
        print(f"  time a page, {long.pages} over {short}: {ratio:.2f}")
        print(f"  /ocr, {3 * short} pages: {run_ocr(servers[0], 3 * short)}")
        cpu = cpu_seconds(servers)
        time.sleep(IDLE_SECONDS)
        print(f"  idle: {(cpu_seconds(servers) - cpu) / IDLE_SECONDS:.1%} of a core")


def scaling(postgres: Postgres) -> None:
    seconds = []
    for count in (1, 3):
        with replicas(count, **SLOW_ENGINE, database_url=postgres.new_database()) as servers:
            run_job(servers, count * WARM_UP_PAGES)
            run = run_job(servers, SHARED_PAGES)
            print(f"Replicas: {count}\n  {run}")
        seconds.append(run.seconds)
    print(f"  speed-up: {seconds[0] / seconds[1]:.2f}")


def fill_queue(url: str) -> None:
    """Copies the newest job and its workflow, since submitting so many would take an hour."""
    engine, ids = sa.create_engine(url), [f"{number:032x}" for number in range(QUEUED_JOBS)]
    schema = None if engine.dialect.name == "sqlite" else "dbos"
    with engine.begin() as connection:
        for name, key, suffix, where in (
            ("ocrserve_jobs", "id", "", None),
            ("workflow_status", "workflow_uuid", "-1", schema),
        ):
            table = sa.Table(name, sa.MetaData(), schema=where, autoload_with=connection)
            newest = connection.execute(table.select().order_by(table.c[key].desc())).first()
            row = {column: value for column, value in newest._mapping.items() if value is not None}
            connection.execute(table.insert(), [row | {key: id + suffix} for id in ids])
        connection.execute(sa.text(f"UPDATE ocrserve_backlog SET pages = pages + {QUEUED_JOBS}"))
    engine.dispose()


def queue(name: str, **settings: object) -> None:
    document = articles_pdf([1])
    with tempfile.TemporaryDirectory() as data:
        stalled = {"seconds_per_page": 3600, "page_window": 1, "stall_timeout": 3600}
        url = str(settings.get("database_url", f"sqlite:///{data}/jobs.sqlite"))
        with replicas(1, **stalled | settings, data_dir=data) as [server]:

            def submissions() -> str:
                cpu, seconds = cpu_seconds([server]), []
                for _ in range(SUBMISSIONS):
                    started = time.monotonic()
                    submit(server.client, document)
                    seconds.append(time.monotonic() - started)
                cpu = (cpu_seconds([server]) - cpu) / SUBMISSIONS
                return f"{1000 * statistics.median(seconds):.0f} ms ({1000 * cpu:.0f} ms of CPU)"

            submissions()  # Opens the database, and fills the engine.
            print(f"{name}: a submission takes\n  {submissions()} with {SUBMISSIONS} jobs queued")
            fill_queue(url.replace("postgresql:", "postgresql+psycopg:"))
            wait_until(lambda: metric(server.client, "ocrserve_job_pages_queued") > QUEUED_JOBS)
            print(f"  {submissions()} with {QUEUED_JOBS}")


def main() -> None:
    parts = ("sqlite", "postgres", "replicas", "queue")
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--pages", type=int, default=SHORT, help="of the short job")
    arguments = parser.parse_args()
    chosen = arguments.only or parts
    print(f"{psutil.cpu_count()} cores, load {psutil.getloadavg()[0]:.1f}")
    if "sqlite" in chosen:
        bookkeeping("SQLite", arguments.pages)
    if set(chosen) - {"sqlite"}:
        with Postgres() as postgres:
            if "postgres" in chosen:
                bookkeeping("PostgreSQL", arguments.pages, database_url=postgres.new_database())
            if "replicas" in chosen:
                scaling(postgres)
            if "queue" in chosen:
                queue("SQLite")
                queue("PostgreSQL", database_url=postgres.new_database())


if __name__ == "__main__":
    main()
