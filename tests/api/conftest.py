import pytest

from tests.support.fake_engine import FakeEngine, read_number
from tests.support.servers import server_thread, wait_until


@pytest.fixture(scope="module")
def settings():
    """Override in a module that needs other ones."""
    return {}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("service")


@pytest.fixture(scope="module")
def shared_engine():
    return FakeEngine()


@pytest.fixture(scope="module")
def client(folder, shared_engine, settings):
    with server_thread(folder, shared_engine, **settings) as client:
        yield client


@pytest.fixture
def engine(client, shared_engine):
    """The engine behind `client`, as new."""
    shared_engine.most_running = shared_engine.aborted = shared_engine.tokens = 0
    yield shared_engine
    shared_engine.answer, shared_engine.paused = read_number, False
    wait_until(lambda: shared_engine.running == 0)


@pytest.fixture
def spooled(folder):
    return lambda: list(folder.glob("spool/*/*"))
