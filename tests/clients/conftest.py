import pytest

from tests.clients import book
from tests.support.fake_engine import FakeEngine
from tests.support.servers import server_thread

LIMITS = {"max_upload_mb": 3, "max_requests": 2, "max_retries": 0, "min_free_mb": 0}
LIMITS |= {"line_reader": "off"}  # It is slow, and no client depends on it.


@pytest.fixture(scope="module")
def engine():
    return FakeEngine(book.Counting())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("service")


@pytest.fixture(scope="module")
def client(folder, engine):
    """Of a service that needs a key, which the client sends."""
    with server_thread(folder, engine, api_keys=[book.KEY, book.OTHER_KEY], **LIMITS) as client:
        client.headers["Authorization"] = f"Bearer {book.KEY}"
        yield client


@pytest.fixture(scope="module")
def url(client):
    return str(client.base_url).rstrip("/")


@pytest.fixture
def pages_read(engine):
    """The numbers on the pages that the engine is given during this test."""
    engine.answer.numbers.clear()
    yield engine.answer.numbers
    engine.paused = False
