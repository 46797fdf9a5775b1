import asyncio
import io
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pikepdf

from ocrserve.errors import EngineFailed
from tests.support.documents import number_on, numbered_pdf
from tests.support.fake_engine import FakeEngine, read_number
from tests.support.servers import wait_until

STORE_UP = "ocrserve_job_store_up"
STORED = Path(__file__).parent / "stored"


class WatchedEngine(FakeEngine):
    """Notes the pages that it finishes. It keeps those in `held`, and `fatal` kills it."""

    def __init__(self, held=(), fatal=None, **options):
        super().__init__(self._answer, **options)
        self.held, self.fatal = set(held), fatal
        self.holding, self.read = set(), []

    def _answer(self, generation):
        number = number_on(generation.image)
        if number == self.fatal:
            self.alive = False
            raise EngineFailed("The engine died.")
        self.read.append(number)
        return read_number(generation)

    async def generate(self, generation):
        number = None if self.known_text else number_on(generation.image)
        try:
            self.holding |= self.held & {number}
            while number in self.held:
                await asyncio.sleep(0.01)
        finally:
            self.holding.discard(number)
        async for chunk in super().generate(generation):
            yield chunk


def post(client, document, headers=None, **options):
    document = document if isinstance(document, bytes) else numbered_pdf(document)
    return client.post("/jobs", files={"file": ("a.pdf", document)}, data=options, headers=headers)


def submit(client, document, headers=None, **options):
    """`document` is a file's bytes, or the numbers that its pages carry. Gives the job's path."""
    reply = post(client, document, headers, **options)
    assert reply.status_code == 202, reply.text
    return reply.headers["Location"]


def wait_for_job(client, job, headers=None, **wanted):
    def reached():
        state = client.get(job, headers=headers).json()
        return state if wanted.items() <= state.items() else None

    return wait_until(reached)


def result(client, job, **query):
    wait_for_job(client, job, status="succeeded")
    reply = client.get(f"{job}/result", params=query)
    assert reply.status_code == 200, reply.text
    return reply


def texts(reply):
    return [page["markdown"] for page in reply.json()["pages"]]


def expected(numbers):
    return [f"This is page {number}" for number in numbers]


def refusal(reply):
    assert reply.headers["Content-Type"] == "application/problem+json", reply.text
    return reply.status_code, reply.json()["code"]


def encrypted(document, password):
    out = io.BytesIO()
    with pikepdf.open(io.BytesIO(document)) as pdf:
        pdf.save(out, encryption=pikepdf.Encryption(user=password, owner=password))
    return out.getvalue()


def query(folder, statement):
    """Runs a statement on the database of the service whose folder this is."""
    with (
        closing(sqlite3.connect(folder / "data" / "jobs.sqlite", timeout=30)) as database,
        database,
    ):
        return database.execute(statement).fetchall()


def copy_stored(version, folder):
    shutil.copytree(STORED / f"format-{version}", folder / "data")


def stored_bytes(folder):
    """Read by another process: to close a file here would drop SQLite's locks on it."""
    command = ["find", folder, "-type", "f", "-exec", "cat", "{}", "+"]
    return subprocess.run(command, capture_output=True).stdout


def uploads(folder):
    return sorted(path.name for path in (folder / "data" / "blobs" / "jobs").glob("*"))
