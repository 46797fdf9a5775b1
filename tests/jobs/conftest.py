import os
import threading
import uuid

import pytest

from tests.jobs.services import BUCKET, Postgres, WebhookReceiver, s3_server


@pytest.fixture(scope="module")
def _postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(_postgres):
    _postgres.start()
    return _postgres


@pytest.fixture(scope="module")
def _s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as variables:
        yield variables


@pytest.fixture
def s3_url(_s3, monkeypatch):
    """An empty prefix in a bucket, with the environment set to reach it and nothing else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in _s3.items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/{uuid.uuid4().hex}"


@pytest.fixture
def receiver():
    with WebhookReceiver() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
