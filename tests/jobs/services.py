"""Servers on loopback: PostgreSQL and S3, which `.ci/job-tools` installs, and one for webhooks."""

import base64
import json
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest
from standardwebhooks import Webhook

from tests.support.ports import reserve_port
from tests.support.servers import ROOT, wait_until

BUCKET = "documents"
WEBHOOK_SECRET = "whsec_" + base64.b64encode(b"a key that is only for the tests").decode()


def _tool(name, *folders):
    tools = Path(os.environ.get("OCRSERVE_TOOLS_DIR", ROOT / ".tools")) / "bin"
    path = os.pathsep.join(map(str, [tools, *folders, os.environ["PATH"]]))
    if found := shutil.which(name, path=path):
        return Path(found)
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up(f"{name} is not installed; .ci/job-tools installs it")


class Postgres:
    def __init__(self):
        self._bin = _tool("initdb", *Path("/usr/lib/postgresql").glob("*/bin")).resolve().parent
        self._port = reserve_port()
        self._process = None
        # Not pytest's folder, which only we may enter: PostgreSQL refuses to run as root.
        self._folder = Path(tempfile.mkdtemp(prefix="ocrserve-postgres-"))
        self._as_owner = {"cwd": self._folder}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        options = ["--username=ocr", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        command = [self._bin / "initdb", *options, "data"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._as_owner)
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def url(self, database):
        return f"postgresql://ocr@127.0.0.1:{self._port}/{database}"

    def new_database(self):
        name = f"jobs_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        if self._process is not None:
            return
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self._port), "-k", ""]
        log = self._folder / "log"
        with log.open("a") as output:
            command = [self._bin / "postgres", *options]
            self._process = subprocess.Popen(command, stderr=output, **self._as_owner)

        def answers():
            assert self._process.poll() is None, log.read_text()
            with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
                return True

        wait_until(answers)

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing answers on them."""
        processes = [psutil.Process(self._process.pid)]
        processes[0].suspend()
        try:
            processes += processes[0].children()
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def crash(self):
        """An immediate shutdown, after which PostgreSQL recovers from its log."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        self.server.calls.append((body, dict(self.headers), status))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


class WebhookReceiver(ThreadingHTTPServer):
    """Notes every call, and answers it with `status`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        self.calls, self.status = [], 204
        url = f"http://127.0.0.1:{self.server_port}/hook?token=hidden"
        self.settings = {"webhook_url": url, "webhook_secret": WEBHOOK_SECRET}

    def accepted(self):
        """The events that it answered with 204, each verified."""
        verify = Webhook(WEBHOOK_SECRET).verify
        return [verify(body, headers) for body, headers, status in self.calls if status == 204]


@contextmanager
def s3_server(folder):
    """Gives the AWS_* variables that reach it. It checks signatures, and has the bucket BUCKET."""
    weed = _tool("weed")
    keys = {"accessKey": "ocr", "secretKey": "only-for-tests"}
    identity = {"name": "ocr", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = {name: reserve_port() for name in names}
    flags = ports | {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": folder,
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 32,
        "volume.minFreeSpace": "100MiB",
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [weed, "server", *(f"-{name}={value}" for name, value in flags.items())]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"

    def stores():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(httpx.TransportError), httpx.Client(trust_env=False) as client:
            # Through the filer, where a folder under /buckets is a bucket.
            first = f"http://127.0.0.1:{ports['filer.port']}/buckets/{BUCKET}/first"
            return client.get(endpoint) and client.put(first, content=b"-").is_success

    try:
        wait_until(stores)
        yield {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": keys["accessKey"],
            "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
            "AWS_REGION": "us-east-1",
            "NO_PROXY": "127.0.0.1",
        }
    finally:
        process.kill()
        process.wait()
        for port in ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()
