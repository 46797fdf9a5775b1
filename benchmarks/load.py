"""The service under load, over real sockets, with the tests' paced fake engine.

    python -m benchmarks.load [crowd] [soak] [long-pdf] [replies] [--pages N]

crowd     200 clients at once get only right answers or 429s, and /healthz stays quick
soak      memory over 5,000 pages
long-pdf  peak memory for a PDF of 1,000 pages against one of a tenth of that
replies   memory and /healthz while 2,000 pages are sent, by each route and in each format

Pages are A4 at the model's real size, with about 450 words, a table and a photograph each.
Memory is the resident set of the service and its workers together. In `replies`, 20 pages are
really read and the others are copies of them, since it measures what comes after the reading.
"""

import argparse
import base64
import json
import os
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection
from multiprocessing import Manager
from pathlib import Path

import psutil

from ocrserve.options import Format
from ocrserve.settings import MEGABYTE
from tests.support.articles import articles_pdf
from tests.support.servers import ServerProcess

CLIENTS, CROWD_SECONDS, CROWD_PAGES = 200, 30, 3
SOAK_DOCUMENT_PAGES, SOAK_CLIENTS, SOAK_SAMPLES = 25, 4, 10
PAGES_REALLY_READ = 20
SAMPLE_SECONDS = 0.02
PROBES_PER_MEMORY_SAMPLE = 5
SETTINGS = {
    "articles": True,
    "render_side": 2304,
    "seconds_per_page": 0.5,
    "page_window": 32,
    "ingest_workers": 2,
    "log_level": "warning",
}

Figures = dict[str, object]


@contextmanager
def service(**settings: object) -> Iterator[ServerProcess]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder), **SETTINGS | settings) as server,
    ):
        yield server.wait_ready()


def connect(url: str) -> HTTPConnection:
    # The standard library's client: 200 of httpx's would be the heavier half of the load.
    return HTTPConnection(url.removeprefix("http://"))


def read(url: str, numbers: Sequence[int], document: bytes | None = None) -> str:
    """Post these pages, and say how it went. After a 429, wait as it asks."""
    connection = connect(url)
    connection.request("POST", "/ocr", document or articles_pdf(numbers))
    reply = connection.getresponse()
    body = json.load(reply)
    if reply.status == HTTPStatus.TOO_MANY_REQUESTS:
        time.sleep(int(reply.headers["Retry-After"]))
        return "429"
    titles = [page["blocks"][0]["content"] for page in body.get("pages", []) if page["blocks"]]
    right = titles == [f"This is page {number}" for number in numbers] and body["status"] == "ok"
    return "right" if right else "WRONG"


def resident_megabytes(pid: int) -> int:
    service, size = psutil.Process(pid), 0
    for process in (service, *service.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            size += process.memory_info().rss
    return round(size / MEGABYTE)


def probe(url: str, pid: int, stop: threading.Event) -> Figures:
    connection, times, peak = connect(url), [], 0
    while len(times) < 2 or not stop.is_set():
        if len(times) % PROBES_PER_MEMORY_SAMPLE == 0:
            peak = max(peak, resident_megabytes(pid))
        start = time.monotonic()
        connection.request("GET", "/healthz")
        assert json.load(connection.getresponse()) == {"status": "ok"}
        times.append((time.monotonic() - start) * 1000)
        time.sleep(SAMPLE_SECONDS)
    centiles = statistics.quantiles(times, n=100, method="inclusive")
    health = {"p50": round(centiles[49]), "p99": round(centiles[98]), "max": round(max(times))}
    return {"peak_megabytes": peak, "healthz_ms": health}


@contextmanager
def watching(server: ServerProcess) -> Iterator[Figures]:
    """The figures are filled in on the way out."""
    figures: Figures = {}
    # The probe has a process of its own, or it would time the clients' turns at the GIL.
    with Manager() as manager, ProcessPoolExecutor(1) as prober:
        stop, started = manager.Event(), time.monotonic()
        probing = prober.submit(probe, server.url, server.process.pid, stop)
        try:
            yield figures
        finally:
            stop.set()
        figures |= probing.result()
    figures |= {"seconds": round(time.monotonic() - started), "load": round(os.getloadavg()[0], 1)}


def crowd(pages: int = CROWD_PAGES) -> Iterator[Figures]:
    numbers = [range(index * pages, (index + 1) * pages) for index in range(CLIENTS)]
    documents = [articles_pdf(each) for each in numbers]
    with service() as server, watching(server) as figures:
        until = time.monotonic() + CROWD_SECONDS

        def client(index: int) -> list[str]:
            outcomes = []
            while time.monotonic() < until:
                outcomes.append(read(server.url, numbers[index], documents[index]))
            return outcomes

        with ThreadPoolExecutor(CLIENTS) as pool:
            replies = Counter(one for many in pool.map(client, range(CLIENTS)) for one in many)
    yield {"replies": replies, **figures}


def soak(pages: int = 5000) -> Iterator[Figures]:
    replies: Counter[str] = Counter()
    megabytes, step = {}, pages // SOAK_SAMPLES
    with service(seconds_per_page=0.1) as server, ThreadPoolExecutor(SOAK_CLIENTS) as pool:
        for done in range(0, pages, step):
            numbers = range(done, done + step)
            starts = range(0, step, SOAK_DOCUMENT_PAGES)
            documents = [numbers[start : start + SOAK_DOCUMENT_PAGES] for start in starts]
            replies.update(pool.map(partial(read, server.url), documents))
            megabytes[done + step] = resident_megabytes(server.process.pid)
    yield {"replies": replies, "megabytes_after_pages": megabytes}


def long_pdf(pages: int = 1000) -> Iterator[Figures]:
    for count in (pages // 10, pages):
        document = articles_pdf(range(count))
        with service() as server, watching(server) as figures:
            outcome = read(server.url, range(count), document)
        yield {"pages": count, "reply": outcome, **figures}


def download(url: str, method: str, target: str, body: bytes | None = None) -> int:
    """The reply's size."""
    connection = connect(url)
    connection.request(method, target, body)
    reply = connection.getresponse()
    assert reply.status == HTTPStatus.OK, reply.read()
    return sum(map(len, iter(partial(reply.read, MEGABYTE), b"")))


def replies(pages: int = 2000) -> Iterator[Figures]:
    document = articles_pdf(range(pages))
    uri = "data:application/pdf;base64," + base64.b64encode(document).decode()
    mistral = json.dumps({"document": {"document_url": uri}, "include_image_base64": True})
    options = "images=embed&words=true"
    with service(repeat_after=PAGES_REALLY_READ) as server:
        # The workers grow as they read their first pages, which is not the reply's doing.
        download(server.url, "POST", f"/ocr?{options}&pages=1-{PAGES_REALLY_READ}", document)
        before = resident_megabytes(server.process.pid)
        job = server.client.post(f"/jobs?{options}", content=document).headers["location"]
        while not server.client.get(job).json()["finished_at"]:
            time.sleep(1)
        yield {"pages": pages, "megabytes_before": before}
        for method, target, body in [
            ("POST", f"/ocr?{options}", document),
            ("POST", f"/ocr?{options}&stream=true", document),
            ("POST", "/v1/ocr", mistral.encode()),
            ("PUT", "/process", document),
            *(("GET", f"{job}/result?format={format}", None) for format in Format),
        ]:
            with watching(server) as figures:
                size = download(server.url, method, target, body)
            name = target.replace(job, "/jobs/{id}")
            yield {"request": name, "reply_megabytes": round(size / MEGABYTE, 1), **figures}


PARTS: dict[str, Callable[..., Iterator[Figures]]] = {
    "crowd": crowd,
    "soak": soak,
    "long-pdf": long_pdf,
    "replies": replies,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="default: all")
    parser.add_argument("--pages", type=int, help="instead of the part's own number")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        for figures in PARTS[name](arguments.pages) if arguments.pages else PARTS[name]():
            print(json.dumps({name: figures}), flush=True)


if __name__ == "__main__":
    main()
