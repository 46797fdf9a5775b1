"""The service under load, over real sockets, with the tests' paced fake engine.

    python -m benchmarks.load [crowd] [soak] [long-pdf]

crowd     200 clients at once get only right answers or 429s, and /healthz stays quick
soak      memory over 5,000 pages
long-pdf  peak memory for a PDF of 1,000 pages against one of 100

Memory is the resident set of the service and its rasterisers together.
"""

import argparse
import json
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path

import psutil

from ocrserve.settings import MEGABYTE
from tests.support.documents import numbered_pdf
from tests.support.servers import ServerProcess

CLIENTS, CROWD_SECONDS, CROWD_PAGES = 200, 30, 3
SOAK_PAGES, SOAK_DOCUMENT_PAGES, SOAK_CLIENTS, SOAK_SAMPLES = 5000, 25, 4, 10
PDF_PAGES = (100, 1000)
SAMPLE_SECONDS = 0.02
PACE = {"seconds_per_page": 0.5, "page_window": 32, "ingest_workers": 2, "log_level": "warning"}


@contextmanager
def service(**settings: object) -> Iterator[ServerProcess]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder), **PACE | settings) as server,
    ):
        yield server.wait_ready()


def connect(url: str) -> HTTPConnection:
    # The standard library's client: 200 of httpx's would be the heavier half of the load.
    return HTTPConnection(url.removeprefix("http://"))


def read(connection: HTTPConnection, numbers: Sequence[int]) -> str:
    """Post these pages, and say how it went. After a 429, wait as it asks."""
    connection.request("POST", "/ocr", numbered_pdf(numbers))
    reply = connection.getresponse()
    body = json.load(reply)
    if reply.status == HTTPStatus.TOO_MANY_REQUESTS:
        time.sleep(int(reply.headers["Retry-After"]))
        return "429"
    expected = [f"This is page {number}" for number in numbers]
    return "right" if [page["markdown"] for page in body.get("pages", [])] == expected else "WRONG"


def resident_megabytes(server: ServerProcess) -> float:
    processes = [psutil.Process(server.process.pid), *server.children()]
    return round(sum(process.memory_info().rss for process in processes) / MEGABYTE, 1)


def health_milliseconds(url: str, seconds: float) -> list[float]:
    connection, times = connect(url), []
    until = time.monotonic() + seconds
    while (start := time.monotonic()) < until:
        connection.request("GET", "/healthz")
        assert json.load(connection.getresponse()) == {"status": "ok"}
        times.append((time.monotonic() - start) * 1000)
        time.sleep(SAMPLE_SECONDS)
    return times


def crowd() -> dict[str, object]:
    # The probe has a process of its own, or it would time the clients' turns at the GIL.
    with service() as server, ProcessPoolExecutor(1) as prober:
        health = prober.submit(health_milliseconds, server.url, CROWD_SECONDS)
        until = time.monotonic() + CROWD_SECONDS

        def client(index: int) -> list[str]:
            connection, outcomes = connect(server.url), []
            while time.monotonic() < until:
                first = index * 1000 + len(outcomes) * CROWD_PAGES
                outcomes.append(read(connection, range(first, first + CROWD_PAGES)))
            return outcomes

        with ThreadPoolExecutor(CLIENTS) as pool:
            replies = Counter(one for many in pool.map(client, range(CLIENTS)) for one in many)
        centiles = statistics.quantiles(health.result(), n=100)
    return {
        "replies": dict(replies),
        "healthz_ms": {"p50": round(centiles[49], 1), "p99": round(centiles[98], 1)},
    }


def soak() -> dict[str, object]:
    replies: Counter[str] = Counter()
    megabytes, step = {}, SOAK_PAGES // SOAK_SAMPLES
    with service(seconds_per_page=0.1) as server, ThreadPoolExecutor(SOAK_CLIENTS) as pool:

        def document(first: int) -> str:
            return read(connect(server.url), range(first, first + SOAK_DOCUMENT_PAGES))

        for done in range(0, SOAK_PAGES, step):
            replies.update(pool.map(document, range(done, done + step, SOAK_DOCUMENT_PAGES)))
            megabytes[done + step] = resident_megabytes(server)
    return {"replies": dict(replies), "megabytes_after_pages": megabytes}


def peak_megabytes(pages: int) -> float:
    # Pages of the model's real size, since their pixels are what could pile up.
    with service(render_side=2304) as server:
        outcome: list[str] = []
        client = threading.Thread(
            target=lambda: outcome.append(read(connect(server.url), range(pages)))
        )
        client.start()
        peak = 0.0
        while client.is_alive():
            peak = max(peak, resident_megabytes(server))
            time.sleep(SAMPLE_SECONDS * 5)
    assert outcome == ["right"], outcome
    return peak


def long_pdf() -> dict[str, object]:
    short, long = map(peak_megabytes, PDF_PAGES)
    peaks = dict(zip(PDF_PAGES, (short, long), strict=True))
    return {"peak_megabytes": peaks, "ratio": round(long / short, 2)}


PARTS: dict[str, Callable[[], dict[str, object]]] = {
    "crowd": crowd,
    "soak": soak,
    "long-pdf": long_pdf,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="default: all")
    for name in parser.parse_args().parts or PARTS:
        print(json.dumps({name: PARTS[name]()}), flush=True)


if __name__ == "__main__":
    main()
