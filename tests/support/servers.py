"""The service on a real loopback socket: in a process of its own, or in a thread of this one."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import uvicorn

from ocrserve.app import create_app
from ocrserve.settings import ENV_PREFIX, Settings
from tests.support.ports import reserve_port

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 120
"""Seconds. Generous, since it is only ever waited out by a test that fails."""
SMALL_PAGES = {"render_side": 512, "ingest_workers": 1, "line_reader": "cpu"}
"""Settings that keep a fake page cheap."""
FAKE_COMMAND = (sys.executable, "-m", "tests.support.fake_server")
REAL_COMMAND = (sys.executable, "-m", "ocrserve", "serve")


def wait_until(condition, timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def _is_ready(client):
    with suppress(httpx.TransportError):
        return client.get("/readyz").status_code == 200


def metric(client, sample):
    """The value of a sample such as `ocrserve_pages_total{status="ok"}`; 0 if it is absent."""
    lines = client.get("/metrics").text.splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(f"{sample} ")), 0.0)


class ServerProcess:
    """Settings are keywords. `folder` gets the log and, unless they say otherwise, all data."""

    def __init__(self, folder, command=FAKE_COMMAND, env=None, **settings):
        defaults = {"data_dir": folder / "data", "spool_dir": folder / "spool"}
        settings = defaults | (SMALL_PAGES if command == FAKE_COMMAND else {}) | settings
        settings.setdefault("port", reserve_port())
        flags = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in settings.items()
        ]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(ENV_PREFIX)}
        self.url = f"http://127.0.0.1:{settings['port']}"
        self.client = httpx.Client(base_url=self.url, timeout=None, trust_env=False)
        self.log_path = folder / f"server-{settings['port']}.log"
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                [*command, *flags], cwd=ROOT, env=inherited | (env or {}), stdout=log, stderr=log
            )

    @property
    def log(self):
        return self.log_path.read_text()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def wait_ready(self, timeout=PATIENCE):
        def settled():
            time.sleep(0.2)
            return self.process.poll() is not None or _is_ready(self.client)

        wait_until(settled, timeout)
        assert self.process.poll() is None, self.log
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        try:
            self.process.wait(PATIENCE / 4)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


@contextmanager
def server_thread(folder, engine, **settings):
    """Gives a client of a ready service whose engine the test can reach. One at a time."""
    defaults = {"data_dir": folder / "data", "spool_dir": folder / "spool", **SMALL_PAGES}
    app = create_app(Settings(**defaults | settings), engine)
    port = reserve_port()
    config = uvicorn.Config(
        app, port=port, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=5
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    url = f"http://127.0.0.1:{port}"
    try:
        with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
            wait_until(lambda: _is_ready(client))
            yield client
    finally:
        server.should_exit = True
        thread.join(PATIENCE)
